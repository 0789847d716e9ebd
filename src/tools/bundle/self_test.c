/* Records the calls that a board repeats. */
#include "base/port.h"
#include "base/text.h"
#include "simulator/program/engine.h"
#include "simulator/program/feed.h"
#include "tools/bundle/bundle.h"

enum { CALLS_WITH_STATE = 4, MAX_TEST_BYTES = 256 << 20 };

/* A board's libm may round a few units in the last place differently from this PC's. */
static const double LIBM_TOLERANCE = 1e-5;

static double next_fraction(uint64_t *seed) {
  *seed = *seed * 6364136223846793005U + 1442695040888963407U;
  return (double)(*seed >> 40) / (1 << 24);
}

/* An integer that is not quantized may be an index, for which only 0 is sure to be in range. */
static wick_tensor invent_input(wick_context *ctx, const wick_port_form *port, uint64_t *seed) {
  wick_dtype dtype = port->type.dtype;
  wick_tensor tensor = wick_tensor_new(ctx, dtype, port->type.shape);
  bool is_real = dtype == WICK_F32 || dtype == WICK_F64;
  if (!is_real && port->scale == 0 && dtype != WICK_BOOL)
    return tensor;
  double low = is_real ? -1 : (double)wick_dtype_min(dtype);
  double high = is_real ? 1 : (double)wick_dtype_max(dtype) + 1;
  for (int64_t i = 0, count = wick_elements(port->type.shape); i < count; i++) {
    double value = low + (high - low) * next_fraction(seed);
    if (is_real)
      wick_tensor_set(&tensor, i, value);
    else
      wick_tensor_set_int(&tensor, i, (int64_t)value);
  }
  return tensor;
}

static const wick_tensor *next_inputs(wick_context *ctx, wick_port_forms ports, wick_dataset *data,
                                      size_t call, uint64_t *seed) {
  if (data)
    return wick_convert_inputs(ctx, ports, wick_dataset_read(data, call).tensors, &(bool){false});
  wick_tensor *inputs = WICK_NEW(ctx, wick_tensor, ports.count);
  for (size_t i = 0; i < ports.count; i++)
    inputs[i] = invent_input(ctx, &ports.items[i], seed);
  return inputs;
}

static void append_tensors(wick_text *bytes, const wick_tensor *tensors, size_t count) {
  for (size_t i = 0; i < count; i++)
    wick_append(bytes, tensors[i].data, wick_type_bytes(tensors[i].type));
  if (bytes->size > MAX_TEST_BYTES)
    wick_fail(bytes->ctx, WICK_UNSUPPORTED, "the self-test passes %d MiB; ask for fewer --calls",
              MAX_TEST_BYTES >> 20);
}

static bool is_exact_everywhere(const wick_contents *contents) {
  WICK_EACH(op, contents->operators)
    if (op->calls && !wick_starts_with(op->name, "quantized_decomposed::") &&
        !wick_same(op->name, "aten::copy_"))
      return false;
  return true;
}

wick_bundle_test wick_record_test(wick_context *ctx, const wick_contents *reference,
                                  const char *path, const wick_bundle_options *options) {
  const wick_pte_metadata *metadata = &reference->metadata;
  wick_engine_options engine_options = {wick_pool_create(ctx, 0), .portable = true};
  wick_engine *engine = wick_engine_load(ctx, reference, &engine_options);
  wick_dataset *data =
      path ? wick_open_program_data(ctx, reference, path, options->images, false) : NULL;
  bool may_have_state = !reference->is_wicks || metadata->state.count;
  size_t calls = options->calls > 0 ? (size_t)options->calls
                 : may_have_state   ? CALLS_WITH_STATE
                                    : 1;
  if (data)
    calls = WICK_MIN(calls, wick_dataset_count(data));

  wick_text bytes = {ctx};
  uint64_t seed = 1;
  for (size_t call = 0; call < calls; call++) {
    wick_context *step = wick_context_child(ctx);
    const wick_tensor *inputs = next_inputs(step, metadata->inputs, data, call, &seed);
    append_tensors(&bytes, inputs, metadata->inputs.count);
    append_tensors(&bytes, wick_engine_run(engine, inputs), metadata->outputs.count);
    wick_context_destroy(step);
  }
  return (wick_bundle_test){{(const uint8_t *)bytes.data, bytes.size},
                            calls,
                            is_exact_everywhere(reference) ? 0 : LIBM_TOLERANCE};
}
