/* Runs Wick's own code generator on any TOSA file, and writes its binary as Vela's raw format:
 *
 *   generate-ethosu GRAPH.tosa OUT.npz NPU SYSTEM MEMORY_MODE BUDGET [conservative]
 *
 * A budget of -1 is none. It prints the bytes of SRAM, the cycles and the seconds that it took. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/stopwatch.h"
#include "base/text.h"
#include "compiler/codegen/codegen.h"
#include "formats/data/npy.h"
#include "formats/file.h"
#include "formats/tosa/file.h"

enum { GRAPH = 1, OUT, NPU, SYSTEM, MEMORY_MODE, BUDGET, CONSERVATIVE };

typedef struct request {
  wick_context *ctx;
  int count;
  char **words;
  wick_named_tensors arrays;
} request;

static wick_tensor add_numbers(request *r, const char *prefix, const char *name, wick_shape shape) {
  wick_tensor tensor = wick_tensor_new(r->ctx, WICK_I64, shape);
  wick_named_tensor named = {wick_format(r->ctx, "%s_%s", prefix, name), tensor};
  WICK_PUSH(r->ctx, &r->arrays, named);
  return tensor;
}

static void add_bytes(request *r, const char *name, wick_bytes bytes) {
  wick_tensor tensor = {{WICK_U8, WICK_SHAPE((int64_t)bytes.size)}, (void *)bytes.data};
  WICK_PUSH(r->ctx, &r->arrays, (wick_named_tensor){name, tensor});
}

static void add_ports(request *r, const char *side, wick_executable_ports ports) {
  int64_t count = (int64_t)ports.count;
  int64_t *offsets = add_numbers(r, side, "offset", WICK_SHAPE(count)).data;
  int64_t *sizes = add_numbers(r, side, "elem_size", WICK_SHAPE(count)).data;
  int64_t *dims = add_numbers(r, side, "shape", WICK_SHAPE(count, WICK_TOSA_RANK)).data;
  WICK_EACH(port, ports) {
    *offsets++ = port->offset;
    *sizes++ = port->element_size;
    for (int axis = 0; axis < WICK_TOSA_RANK; axis++)
      *dims++ = port->shape[axis];
  }
}

static void generate(void *argument) {
  request *r = argument;
  wick_context *ctx = r->ctx;
  wick_codegen_input input = {.file = wick_read_file(ctx, r->words[GRAPH])};
  input.tosa = wick_tosa_read(ctx, input.file);
  wick_codegen_settings settings = {{r->words[NPU], NULL, r->words[SYSTEM], r->words[MEMORY_MODE]},
                                    .is_conservative = r->count > CONSERVATIVE};
  int64_t budget = strtoll(r->words[BUDGET], NULL, 10);
  wick_goal goal = {.effort = WICK_EFFORT_NORMAL, .has_budget = budget >= 0, .sram_bytes = budget};
  double start = wick_seconds();
  const wick_executable *binary =
      wick_codegen_ethosu.compile(ctx, wick_codegen_ethosu.open(ctx, &settings), &input, 1, goal);
  printf("%" PRId64 " %" PRId64 " %.4f\n", binary->cost.sram_bytes, binary->cost.cycles,
         wick_seconds() - start);

  add_bytes(r, "cmd_data", binary->code);
  add_bytes(r, "weight_data", binary->constants);
  *(int64_t *)add_numbers(r, "scratch", "size", WICK_SHAPE(1)).data = binary->scratch_bytes;
  *(int64_t *)add_numbers(r, "scratch_fast", "size", WICK_SHAPE(1)).data =
      binary->fast_scratch_bytes;
  add_ports(r, "input", binary->inputs);
  add_ports(r, "output", binary->outputs);
  wick_write_file(ctx, r->words[OUT], wick_npz_bytes(ctx, r->arrays.items, r->arrays.count));
}

int main(int argc, char **argv) {
  wick_context *ctx = argc > BUDGET ? wick_context_create(NULL, NULL) : NULL;
  if (!ctx) {
    fputs("usage: generate-ethosu GRAPH.tosa OUT.npz NPU SYSTEM MODE BUDGET [conservative]\n",
          stderr);
    return 2;
  }
  wick_status status = wick_try(ctx, generate, &(request){ctx, argc, argv});
  if (status != WICK_OK)
    fprintf(stderr, "%s\n", wick_failure(ctx));
  wick_context_destroy(ctx);
  return status != WICK_OK;
}
