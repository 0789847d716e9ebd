/* The input is a .tosa file. */
#include "formats/tosa/file.h"
#include "fuzz.h"
#include "simulator/tosa/executor.h"

static void **buffers_for(wick_context *ctx, const wick_tosa_tensors *tensors) {
  void **buffers = WICK_NEW(ctx, void *, tensors->count);
  for (size_t i = 0; i < tensors->count; i++) {
    wick_type type = wick_tosa_view(tensors->items[i]).type;
    wick_tensor tensor = wick_tensor_new(ctx, type.dtype, type.shape);
    wick_fill_randomly(&tensor, i);
    buffers[i] = tensor.data;
  }
  return buffers;
}

static void describe_and_run(wick_context *ctx, wick_bytes input) {
  const wick_tosa_graph *graph = wick_tosa_read(ctx, input);
  wick_tosa_describe(ctx, graph);
  wick_tosa_describe_json(ctx, graph);
  wick_tosa_executor *executor = wick_tosa_prepare(ctx, graph, NULL);
  void **inputs = buffers_for(ctx, &graph->inputs);
  wick_tosa_run(executor, (const void *const *)inputs, buffers_for(ctx, &graph->outputs));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  fuzz_try(describe_and_run, data, size);
  return 0;
}
