#include "simulator/ethosu/decode.h"

#include "base/text.h"
#include "ethosu/loader.h"

static void *allocate(void *ctx, size_t size) {
  return wick_alloc(ctx, size, 1);
}

const char *wick_decode_ethosu(wick_context *ctx, wick_bytes commands, wick_bytes constants,
                               wick_npu_program *program) {
  wick_npu_binary binary = {commands.data,  commands.size,      constants.data,
                            constants.size, WICK_NPU_MAX_BYTES, WICK_NPU_MAX_BYTES};
  wick_npu_fault fault;
  wick_npu_loader loader = {&binary, &(wick_npu_platform){allocate, NULL, ctx}, .fault = &fault};
  const char *problem = wick_npu_open_stream(commands.data, commands.size, &loader.program.stream);
  if (problem)
    return wick_format(ctx, "the command data %s", problem);
  if (!wick_npu_decode(&loader))
    return wick_format(ctx, "%s %s", fault.subject, fault.problem);
  *program = loader.program;
  return NULL;
}
