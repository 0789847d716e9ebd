/* block-dependencies BINARY.npz: prints, for each operation of a U55's or U65's stream but the
 * first, the BLOCKDEP that it has and the one that Wick's own code generator would give it. Each
 * must cover whole tensors. */
#include <stdio.h>

#include "compiler/codegen/ethosu/stream/hazards.h"
#include "formats/data/npy.h"
#include "simulator/timing/npu.h"

typedef struct request {
  wick_context *ctx;
  const char *path;
} request;

static wick_bytes bytes_of(wick_context *ctx, const wick_named_tensors *arrays, const char *name) {
  const wick_tensor *tensor = wick_find_tensor(arrays, name);
  if (!tensor)
    wick_fail(ctx, WICK_BAD_INPUT, "there is no array '%s'", name);
  size_t size = wick_type_bytes(tensor->type);
  return (wick_bytes){wick_duplicate(ctx, tensor->data, size), size};
}

static void list(void *argument) {
  const request *r = argument;
  wick_named_tensors arrays = wick_read_npz(r->ctx, r->path);
  wick_bytes code = bytes_of(r->ctx, &arrays, "cmd_data");
  wick_bytes constants = bytes_of(r->ctx, &arrays, "weight_data");
  wick_npu_system system; /* any will do to decode the stream */
  wick_arm_system("Ethos_U65_High_End", "Shared_Sram", &system);
  wick_npu_timing timing = {0};
  const char *problem = wick_time_npu(
      r->ctx, &(wick_npu_binary){code.data, code.size, constants.data, constants.size}, &system,
      &timing);
  if (problem)
    wick_fail(r->ctx, WICK_BAD_INPUT, "%s", problem);
  wick_eu_placed_operation previous = {0};
  WICK_EACH(timed, timing.operations) {
    const wick_npu_operation *op = timed->op;
    if (op->function == WICK_NPU_DMA)
      continue;
    wick_eu_placed_operation next = {*op, {op->ifm.extent, op->ifm2.extent, op->ofm.extent}};
    if (previous.op.shape.depth)
      printf("%d %d\n", op->block_dependency, wick_eu_block_dependency(&previous, &next));
    previous = next;
  }
}

int main(int argc, char **argv) {
  wick_context *ctx = argc == 2 ? wick_context_create(NULL, NULL) : NULL;
  if (!ctx) {
    fputs("usage: block-dependencies BINARY.npz\n", stderr);
    return 2;
  }
  wick_status status = wick_try(ctx, list, &(request){ctx, argv[1]});
  if (status != WICK_OK)
    fprintf(stderr, "%s\n", wick_failure(ctx));
  wick_context_destroy(ctx);
  return status != WICK_OK;
}
