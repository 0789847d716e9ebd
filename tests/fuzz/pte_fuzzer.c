/* The input is a .pte or a compiled .tflite. A checksum is put right first, so that a mutation
 * reaches the loader, the kernels and the delegates. */
#include "base/port.h"
#include "fuzz.h"
#include "simulator/program/describe.h"
#include "simulator/program/engine.h"
#include "tools/profile/profile.h"

static void run(wick_context *ctx, const wick_contents *contents, bool portable) {
  wick_engine *engine = wick_engine_load(ctx, contents, &(wick_engine_options){NULL, portable});
  wick_port_forms inputs = contents->metadata.inputs, outputs = contents->metadata.outputs;
  wick_tensor *tensors = WICK_NEW(ctx, wick_tensor, inputs.count);
  for (size_t i = 0; i < inputs.count; i++) {
    wick_type type = wick_port_exported_type(&inputs.items[i]);
    tensors[i] = wick_tensor_new(ctx, type.dtype, type.shape);
    if (type.dtype == WICK_F32)
      wick_fill_randomly(&tensors[i], i);
  }
  bool raw = false;
  const wick_tensor *results =
      wick_engine_run(engine, wick_convert_inputs(ctx, inputs, tensors, &raw));
  for (size_t i = 0; i < outputs.count; i++) {
    wick_tensor output = wick_port_to_exported(ctx, &outputs.items[i], results[i]);
    wick_duplicate(ctx, output.data, wick_type_bytes(output.type));
  }
  wick_engine_reset(engine);
}

static void describe_and_run(wick_context *ctx, wick_bytes input) {
  const wick_contents *contents =
      wick_read_contents(ctx, "input", fuzz_mend_checksum(ctx, input), NULL);
  wick_describe_pte(ctx, wick_read_all_contents(ctx, contents), false);
  wick_describe_pte_json(ctx, contents, false);
  wick_profile_result profile =
      wick_profile_program(ctx, "input", contents->bytes, &(wick_profile_options){0});
  wick_profile_text(ctx, &profile);
  run(ctx, contents, true);
  if (contents->delegates.count == 0) /* a delegate would do the same again */
    run(ctx, contents, false);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  fuzz_try(describe_and_run, data, size);
  return 0;
}
