/* The stages of the compiler, in order. */
#include <time.h>

#include "base/text.h"
#include "compiler/interface.h"
#include "compiler/quantize/given.h"
#include "compiler/report/report.h"

enum { FEW_SAMPLES = 8 };

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static void end_stage(wick_compilation *c, const char *stage) {
  double start = c->stage_start;
  c->stage_start = now();
  WICK_PUSH(c->ctx, &c->timings, (wick_timing){stage, c->stage_start - start});
}

static void import(wick_compilation *c) {
  wick_graphs graphs = wick_load_graphs(c->ctx, c->model_path, c->options->input_shapes);
  if (graphs.count > 1)
    wick_fail(c->ctx, WICK_BAD_INPUT, "'%s' holds several graphs; compile one at a time",
              c->model_path);
  c->graph = graphs.items[0];
  c->graph->target = &c->target;
  wick_run_pass(c->graph, &wick_pass_functionalize);
  wick_shape_interface(c);
}

static bool needs_scales(const wick_graph *graph) {
  WICK_EACH_NODE(node, graph)
    for (int i = -1; i < node->in_count && (wick_is_on_npu(node) || node->integer_io); i++)
      if (wick_is_float(i < 0 ? node : node->in[i]))
        return true;
  return false;
}

static bool keeps_given_scales(const wick_compilation *c) {
  if (!wick_has_given_scales(c->graph))
    return false;
  const wick_node *unbounded = wick_complete_scales(c->graph);
  if (unbounded && !c->options->calibration)
    wick_fail_at(c->ctx,
                 unbounded->origin || !unbounded->users.count ? unbounded->origin
                                                              : unbounded->users.items[0]->origin,
                 WICK_BAD_INPUT,
                 "the model is quantized, but leaves this value in float; quantize it too, or add "
                 "--calibration with typical inputs");
  return !unbounded;
}

static void calibrate(wick_compilation *c) {
  if (!c->options->calibration)
    wick_fail(c->ctx, WICK_BAD_INPUT,
              "%s computes in integers, so it needs calibration data to choose their scales; save "
              "a hundred or so typical inputs with numpy.savez('data.npz', %s=samples) and add "
              "--calibration data.npz",
              c->target.name, c->graph->inputs.count ? c->graph->inputs.items[0]->attrs.name : "x");
  c->data = wick_open_model_data(c, c->options->calibration);
  size_t samples = wick_dataset_count(c->data);
  if (samples < FEW_SAMPLES)
    wick_tell(c->ctx, WICK_WARNING,
              "there %s only %zu calibration sample%s, so real inputs may be clipped; give a "
              "hundred or so",
              samples == 1 ? "is" : "are", samples, samples == 1 ? "" : "s");
  c->calibration = wick_calibrate(c);
}

void wick_run_compiler(wick_compilation *c) {
  c->stage_start = now();
  c->target = wick_target_parse(c->ctx, &c->options->spec);
  if (c->options->verify)
    wick_require_verifiable(c);
  if (c->target.kind == WICK_TARGET_ETHOS_U)
    c->vela = wick_vela_start(c->ctx, &c->target, c->options);
  import(c);
  end_stage(c, "import");

  wick_run_pipeline(c->graph, wick_pipeline_for(&c->target));
  if (c->options->no_fallback)
    wick_refuse_fallbacks(c->ctx, c->graph);
  end_stage(c, "passes");

  if (wick_is_quantized_target(&c->target) && needs_scales(c->graph) && !keeps_given_scales(c)) {
    calibrate(c);
    end_stage(c, "calibrate");
    wick_choose_scales(c->graph, c->calibration, 8);
    end_stage(c, "quantize");
  }

  if (c->options->no_fallback) /* again, since the quantizer may leave a join in float */
    wick_refuse_fallbacks(c->ctx, c->graph);

  if (c->vela && !wick_same(c->options->effort, "fast")) {
    wick_tune(c, c->graph);
    end_stage(c, "tune");
  }

  c->plan = wick_make_plan(c, c->ctx, c->graph, true);
  end_stage(c, c->vela ? "lower, Vela" : "lower");

  c->emitted = wick_emit(c->ctx, c->plan.host, &c->metadata);
  end_stage(c, "emit");

  if (c->options->verify) {
    c->verified_samples = wick_verify_binaries(c);
    end_stage(c, "verify");
  }
}
