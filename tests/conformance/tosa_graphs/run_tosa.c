/* run_tosa GRAPH.tosa COPY.tosa < INPUTS > OUTPUTS
 *
 * Gives the conformance tests the TOSA reader, writer and executor without a .pte around them. The
 * streams hold the tensors' bytes one after another. */
#include <stdio.h>

#include "formats/file.h"
#include "formats/tosa/file.h"
#include "simulator/tosa/executor.h"

typedef struct job {
  wick_context *ctx;
  const char *graph_path, *copy_path;
} job;

static size_t size_of(const wick_tosa_tensor *tensor) {
  return wick_type_bytes(wick_tosa_view(tensor).type);
}

static void **buffers_for(wick_context *ctx, const wick_tosa_tensors *tensors) {
  void **buffers = WICK_NEW(ctx, void *, tensors->count);
  for (size_t i = 0; i < tensors->count; i++)
    buffers[i] = wick_alloc(ctx, size_of(tensors->items[i]), 1);
  return buffers;
}

static void run(void *argument) {
  const job *j = argument;
  wick_context *ctx = j->ctx;
  const wick_tosa_graph *graph = wick_tosa_read(ctx, wick_read_file(ctx, j->graph_path));
  wick_tosa_executor *executor =
      wick_tosa_prepare(ctx, graph, &(wick_tosa_options){wick_pool_create(ctx, 2)});
  wick_write_file(ctx, j->copy_path, wick_tosa_write(ctx, graph));

  void **inputs = buffers_for(ctx, &graph->inputs), **outputs = buffers_for(ctx, &graph->outputs);
  for (size_t i = 0; i < graph->inputs.count; i++)
    if (!fread(inputs[i], size_of(graph->inputs.items[i]), 1, stdin))
      wick_fail(ctx, WICK_IO_ERROR, "input %zu is cut short", i);
  /* Twice, so that anything a run leaves behind shows. */
  for (int round = 0; round < 2; round++)
    wick_tosa_run(executor, (const void *const *)inputs, outputs);
  for (size_t i = 0; i < graph->outputs.count; i++)
    if (!fwrite(outputs[i], size_of(graph->outputs.items[i]), 1, stdout))
      wick_fail(ctx, WICK_IO_ERROR, "cannot write output %zu", i);
}

int main(int argc, char **argv) {
  wick_context *ctx = argc == 3 ? wick_context_create(NULL, NULL) : NULL;
  if (!ctx)
    return 2;
  wick_status status = wick_try(ctx, run, &(job){ctx, argv[1], argv[2]});
  if (status != WICK_OK)
    fprintf(stderr, "error: %s\n", wick_failure(ctx));
  wick_context_destroy(ctx);
  return status != WICK_OK;
}
