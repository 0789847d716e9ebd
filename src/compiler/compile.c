#include "compiler/compile.h"

#include "base/text.h"
#include "compiler/assemble/budget.h"
#include "compiler/import/frontend.h"
#include "compiler/legalize/fallbacks.h"
#include "compiler/legalize/legalize.h"
#include "compiler/search/assess.h"
#include "compiler/search/packing.h"

void wick_legalize(wick_context *ctx, wick_method *joint, const wick_settings *s) {
  joint->graph->target = s->target;
  wick_shape_signature(ctx, joint, &s->signature);
  wick_mark_overrides(ctx, joint->graph, &s->search.quant);
  wick_legalize_method(ctx, joint);
  if (s->no_fallback)
    wick_refuse_fallbacks(ctx, joint->graph);
}

wick_compile_result wick_run_compiler(wick_context *ctx, const char *model_path,
                                      const wick_compile_options *options) {
  wick_stopwatch *clock = wick_stopwatch_start(ctx);
  const wick_settings *s = wick_parse_settings(ctx, options);
  wick_backend backend = wick_open_backend(ctx, s->target, s->container, &s->codegen);

  wick_model_files files =
      wick_name_model_files(ctx, wick_strings_after(ctx, model_path, options->more_models));
  wick_tell(ctx, WICK_PROGRESS, "reading the model");
  wick_method *joint = WICK_NEW(ctx, wick_method, 1);
  *joint = wick_import(ctx, files, s->input_shapes);
  if (joint->joined && s->container->has_one_method)
    wick_fail(ctx, WICK_UNSUPPORTED,
              "the model has %zu methods, and TFLite Micro runs one; write a .pte, or compile one "
              "method, at one --input-shape",
              joint->joined->methods.count);
  wick_end_lap(clock, "import");
  wick_tell(ctx, WICK_PROGRESS, "rewriting the graph for %s", s->target->name);
  wick_legalize(ctx, joint, s);
  wick_end_lap(clock, "passes");

  wick_sample_source *samples = wick_open_samples(ctx, joint, &s->data);
  wick_quantized quantized = wick_search(ctx, joint, samples, &backend, &s->search, clock);
  wick_join_integers(quantized.joint.graph);

  wick_assembly_settings assembly = s->assembly;
  assembly.recipe = quantized.recipe;
  wick_fit_packing(ctx, &quantized.joint, &backend, assembly);
  wick_verify_settings verify = s->verify;
  verify.data = samples;
  wick_verified verified =
      wick_assemble_and_repair(ctx, &quantized.joint, &backend, assembly, verify, clock);
  wick_check_board_size(ctx, &verified.assembly);
  if (s->no_fallback)
    wick_refuse_fallbacks(ctx, quantized.joint.graph);
  wick_tell(ctx, WICK_PROGRESS, "planning memory");
  wick_emitted emitted =
      s->container->write(ctx, &verified.assembly.host, &s->codegen.spec, quantized.recipe);
  wick_end_lap(clock, "emit");
  wick_tell(ctx, WICK_PROGRESS, "measuring the program");
  wick_assess(ctx, &quantized, emitted.program, &backend, &s->search);
  wick_end_lap(clock, "measure");
  wick_tell(ctx, WICK_PROGRESS, "%s", "");

  return (wick_compile_result){
      files.items[0].path, s,    backend, quantized, verified.assembly, emitted, verified.verdict,
      verified.repairs,    clock};
}
