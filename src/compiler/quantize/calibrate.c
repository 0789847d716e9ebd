#include "compiler/interface.h"
#include "compiler/ir/evaluate.h"
#include "compiler/ops/ops.h"
#include "compiler/quantize/quantize.h"
#include "simulator/kernels/floating.h"

static void observe(void *user, const wick_node *node, const void *data) {
  wick_range *range = (wick_range *)user + node->id;
  if (node->type.dtype == WICK_F32)
    wick_widen_range(wick_best_simd(), data, (size_t)wick_size(node), &range->low, &range->high);
}

const wick_calibration *wick_calibrate(const wick_compilation *c) {
  wick_context *ctx = c->ctx;
  const wick_graph *graph = c->graph;
  wick_dataset *data = c->data;
  wick_calibration *calibration = WICK_NEW(ctx, wick_calibration, 1);
  calibration->ranges = WICK_NEW(ctx, wick_range, graph->id_limit);
  calibration->samples = wick_dataset_count(data);

  wick_context *scratch = wick_context_child(ctx);
  wick_evaluator *evaluator = wick_evaluator_new(scratch, graph);
  for (size_t i = 0; i < calibration->samples; i++) {
    wick_tell(ctx, WICK_PROGRESS, "calibrating on sample %zu of %zu", i + 1, calibration->samples);
    wick_sample sample = wick_dataset_read(data, i);
    if (sample.starts_sequence)
      wick_evaluator_reset(evaluator);
    wick_evaluate(evaluator, wick_graph_inputs(scratch, c, sample.tensors), observe,
                  calibration->ranges);
  }
  wick_tell(ctx, WICK_PROGRESS, "%s", "");
  wick_context_destroy(scratch);
  return calibration;
}
