/* Wraps a compiled partition as the payload of a `delegate` node. */
#include <string.h>

#include "compiler/emit/emit.h"

static wick_delegate *new_delegate(wick_context *ctx, const wick_target *target, bool as_tosa,
                                   wick_bytes blob) {
  wick_target_record record = wick_target_describe(ctx, target, as_tosa);
  wick_delegate *delegate = WICK_NEW(ctx, wick_delegate, 1);
  delegate->stored = (wick_pte_delegate){record.backend, blob};
  WICK_EACH(entry, record.entries) {
    wick_bytes value = {(const uint8_t *)entry->value, strlen(entry->value)};
    WICK_PUSH(ctx, &delegate->stored.specs, (wick_pte_spec){entry->key, value});
  }
  return delegate;
}

const wick_delegate *wick_tosa_delegate(wick_context *ctx, const wick_target *target,
                                        wick_bytes tosa) {
  return new_delegate(ctx, target, true, tosa);
}

const wick_delegate *wick_ethosu_delegate(wick_context *ctx, const wick_target *target,
                                          const wick_vela_result *compiled) {
  wick_delegate *delegate = new_delegate(ctx, target, false, wick_vela_pack(ctx, compiled));
  delegate->stored.fast_scratch_size = (uint32_t)compiled->fast_scratch_bytes;
  delegate->scratch_size = (uint64_t)compiled->scratch_bytes;
  delegate->npu = target->name;
  delegate->input_count = compiled->inputs.count;
  delegate->output_count = compiled->outputs.count;
  return delegate;
}
