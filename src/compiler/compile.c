#include "compiler/compilation.h"

void wick_run_compiler(wick_compilation *c) {
  c->target = wick_target_parse(c->ctx, &c->options->spec);
  if (c->target.kind != WICK_TARGET_CPU)
    wick_fail(c->ctx, WICK_UNSUPPORTED, "only --target cpu can be compiled for");
  c->graph = wick_load_graphs(c->ctx, c->model_path, c->options->input_shapes).items[0];
  c->graph->target = &c->target;
  wick_run_pass(c->graph, &wick_pass_functionalize);
  wick_run_pipeline(c->graph, wick_pipeline_for(&c->target));
  c->plan.host = c->graph;
  wick_run_pass(c->plan.host, &wick_pass_expand_for_cpu);
  if (!c->options->no_reinplace)
    wick_run_pass(c->plan.host, &wick_pass_reinplace);
  c->emitted = wick_emit(c->ctx, c->plan.host, &c->metadata);
}
