#include "compiler/emit/pte/delegate.h"

#include <string.h>

#include "formats/pte/vela_writer.h"
#include "runtime/cortex_m/program.h"

static uint32_t word_of(wick_context *ctx, int64_t value) {
  if (value > UINT32_MAX)
    wick_fail(ctx, WICK_UNSUPPORTED, "the NPU would need over 4 GiB; split the model");
  return (uint32_t)value;
}

static const wick_vela_port *ports_of(wick_context *ctx, wick_executable_ports tensors) {
  wick_vela_port *ports = WICK_NEW(ctx, wick_vela_port, tensors.count), *port = ports;
  WICK_EACH(tensor, tensors) {
    *port = (wick_vela_port){.element_size = (uint32_t)tensor->element_size,
                             .offset = (uint32_t)tensor->offset,
                             .region = (uint32_t)tensor->region};
    for (int axis = 0; axis < WICK_VELA_RANK; axis++)
      port->shape[axis] = (uint32_t)tensor->shape[axis];
    port++;
  }
  return ports;
}

static wick_bytes pack(wick_context *ctx, const wick_executable *binary) {
  wick_vela_blob blob = {.payload = binary->code.data,
                         .weights = binary->constants.data,
                         .payload_size = word_of(ctx, (int64_t)binary->code.size),
                         .weights_size = word_of(ctx, (int64_t)binary->constants.size),
                         .scratch_size = word_of(ctx, binary->scratch_bytes),
                         .inputs = ports_of(ctx, binary->inputs),
                         .outputs = ports_of(ctx, binary->outputs),
                         .input_count = (uint32_t)binary->inputs.count,
                         .output_count = (uint32_t)binary->outputs.count};
  return wick_vela_write_blob(ctx, &blob);
}

static void add_spec(wick_context *ctx, wick_pte_delegate *delegate, const char *key,
                     const char *value) {
  if (value)
    WICK_PUSH(ctx, &delegate->specs, (wick_pte_spec){key, {(const uint8_t *)value, strlen(value)}});
}

wick_pte_delegate wick_pte_delegate_of(wick_context *ctx, const wick_target *target,
                                       const wick_executable *binary) {
  if (binary->format == WICK_EXECUTABLE_CORTEX_M)
    return (wick_pte_delegate){WICK_CM_BACKEND, binary->code};
  bool is_tosa = binary->format == WICK_EXECUTABLE_TOSA;
  wick_pte_delegate delegate = {is_tosa ? "TOSABackend" : WICK_VELA_BACKEND,
                                is_tosa ? binary->code : pack(ctx, binary),
                                .fast_scratch_size = (uint32_t)binary->fast_scratch_bytes};
  add_spec(ctx, &delegate, "tosa_spec", target->tosa_spec);
  add_spec(ctx, &delegate, "compile_flags", binary->flags);
  add_spec(ctx, &delegate, "output_format", is_tosa ? "tosa" : "vela");
  add_spec(ctx, &delegate, "target", target->npu ? target->npu->name : NULL);
  if (binary->system && binary->records_system)
    add_spec(ctx, &delegate, WICK_SYSTEM_KEY, wick_system_text(ctx, binary->system));
  return delegate;
}
