/* RESCALE, alone and in the chains that quantized networks are made of. A chain is fused only if no
 * input can break a rule inside it, so a fused kernel has nothing to check. */
#include <inttypes.h>

#include "simulator/tosa/step.h"

/* The kernels have no uint16: such a value is its int16 with the top bit flipped, plus this. */
enum { UINT16_MIDDLE = 32768 };

static wick_dtype side_type(const wick_tosa_tensor *tensor, bool is_unsigned) {
  return is_unsigned && tensor->dtype == WICK_TOSA_INT8 ? WICK_U8
                                                        : wick_tosa_storage(tensor->dtype);
}

static wick_int_rescale kernel_of(wick_context *ctx, const wick_tosa_operator *op) {
  const wick_tosa_attributes *a = &op->attributes;
  wick_dtype output_type = side_type(op->output, a->output_unsigned);
  wick_rescale rescale = {.multipliers =
                              wick_tensor_cast(ctx, wick_tosa_view(operand(op, 1)), WICK_I32).data,
                          .shifts = operand(op, 2)->data,
                          .per_channel = a->per_channel,
                          .rounding = a->double_round ? WICK_ROUND_DOUBLE : WICK_ROUND_SINGLE,
                          .zero_point = rescale_zero_point(op, 4, a->output_unsigned),
                          .min = a->output_unsigned ? 0 : (int32_t)wick_dtype_min(output_type),
                          .max = a->output_unsigned ? (1 << wick_tosa_bits(op->output->dtype)) - 1
                                                    : (int32_t)wick_dtype_max(output_type)};
  return (wick_int_rescale){side_type(operand(op, 0), a->input_unsigned), output_type,
                            rescale_zero_point(op, 3, a->input_unsigned),
                            (int)operand(op, 1)->shape.dims[0], rescale};
}

wick_tosa_tail wick_tosa_tail_from(const wick_tosa_executor *e, const wick_tosa_operator *rescale) {
  wick_tosa_tail tail = {rescale, rescale->output, kernel_of(e->ctx, rescale)};
  if (rescale->attributes.output_unsigned)
    return tail;
  const wick_tosa_operator *clamp = wick_tosa_sole_reader(e, tail.output, WICK_TOSA_CLAMP);
  if (clamp) {
    tail.kernel.rescale.min = (int32_t)clamp->attributes.min;
    tail.kernel.rescale.max = (int32_t)clamp->attributes.max;
    tail.output = clamp->output;
  }
  const wick_tosa_operator *table = wick_tosa_sole_reader(e, tail.output, WICK_TOSA_TABLE);
  if (table && table->output->dtype == WICK_TOSA_INT8) {
    tail.kernel.rescale.table = operand(table, 1)->data;
    tail.output = table->output;
  }
  return tail;
}

bool wick_tosa_tail_accepts(const wick_tosa_tail *tail, int channel, int64_t value) {
  const wick_rescale *r = &tail->kernel.rescale;
  int i = r->per_channel ? channel : 0;
  if (tail->first->attributes.scale32 &&
      !wick_scale_32_is_defined(value, r->multipliers[i], r->shifts[i]))
    return false;
  int64_t scaled = wick_apply_scale(value, r->multipliers[i], r->shifts[i], r->rounding);
  return WICK_MIN(scaled, scaled + r->zero_point) >= INT32_MIN &&
         WICK_MAX(scaled, scaled + r->zero_point) <= INT32_MAX;
}

void wick_tosa_absorb(wick_tosa_executor *e, wick_tosa_step *step, const wick_tosa_tail *tail) {
  while (step->output != tail->output) {
    const wick_tosa_operator *next = e->usage[step->output->index].last_reader;
    e->steps[next->index].absorbed = true;
    step->output = next->output;
  }
}

/* For inputs from `min` to `max`, in every channel. */
static bool accepts_inputs(const wick_tosa_tail *tail, int64_t min, int64_t max) {
  for (int c = 0; c < tail->kernel.channels; c++)
    if (!wick_tosa_tail_accepts(tail, c, min - tail->kernel.input_zero_point) ||
        !wick_tosa_tail_accepts(tail, c, max - tail->kernel.input_zero_point))
      return false;
  return true;
}

static void run_unchecked(const wick_tosa_executor *e, const wick_tosa_step *step) {
  const wick_tosa_tail *tail = step->plan;
  wick_run_rescale(e->simd, &tail->kernel, input_of(e, step, 0)->data, output_of(e, step)->data,
                   (size_t)wick_elements(step->output->shape));
}

static void check_inputs(const wick_tosa_executor *e, const wick_tosa_tail *tail, const void *data,
                         int64_t count) {
  const wick_int_rescale *kernel = &tail->kernel;
  int64_t min = INT64_MAX, max = INT64_MIN;
  for (int64_t i = 0; i < count; i++) {
    int64_t value = wick_load_int(data, kernel->input_type, i);
    min = WICK_MIN(min, value);
    max = WICK_MAX(max, value);
  }
  if (accepts_inputs(tail, min, max))
    return;
  for (int64_t i = 0; i < count; i++) {
    int channel = (int)(i % kernel->channels);
    int64_t value = wick_load_int(data, kernel->input_type, i) - kernel->input_zero_point;
    if (!wick_tosa_tail_accepts(tail, channel, value))
      wick_tosa_undefined(e, tail->first, "%" PRId64 " is too large to scale by %d / 2^%d", value,
                          kernel->rescale.multipliers[channel], kernel->rescale.shifts[channel]);
  }
}

static void run_checked(const wick_tosa_executor *e, const wick_tosa_step *step) {
  wick_tosa_tail tail = *(const wick_tosa_tail *)step->plan;
  const void *input = input_of(e, step, 0)->data;
  int64_t count = wick_elements(step->output->shape);
  if (step->op->attributes.input_unsigned && tail.kernel.input_type == WICK_I16) {
    int32_t *widened = wick_pool_scratch(e->pool, (size_t)count * sizeof *widened);
    for (int64_t i = 0; i < count; i++)
      widened[i] = ((const uint16_t *)input)[i];
    input = widened;
    tail.kernel.input_type = WICK_I32;
  }
  check_inputs(e, &tail, input, count);

  void *output = output_of(e, step)->data;
  bool to_uint16 = step->op->attributes.output_unsigned && tail.kernel.output_type == WICK_I16;
  if (to_uint16) {
    tail.kernel.rescale.zero_point -= UINT16_MIDDLE;
    tail.kernel.rescale.min -= UINT16_MIDDLE;
    tail.kernel.rescale.max -= UINT16_MIDDLE;
  }
  wick_run_rescale(e->simd, &tail.kernel, input, output, (size_t)count);
  for (int64_t i = 0; to_uint16 && i < count; i++)
    ((uint16_t *)output)[i] ^= UINT16_MIDDLE;
}

static bool is_signed(const wick_tosa_operator *rescale) {
  return !rescale->attributes.input_unsigned && !rescale->attributes.output_unsigned;
}

void wick_tosa_prepare_rescale(wick_tosa_executor *e, wick_tosa_step *step) {
  wick_tosa_tail tail = wick_tosa_tail_from(e, step->op);
  wick_dtype type = tail.kernel.input_type;
  bool always_defined = is_signed(step->op) && type != WICK_I64 &&
                        accepts_inputs(&tail, wick_dtype_min(type), wick_dtype_max(type));
  step->run = always_defined ? run_unchecked : run_checked;
  step->plan = wick_duplicate(e->ctx, &tail, sizeof tail);
  wick_tosa_absorb(e, step, &tail);
}

static void run_add(const wick_tosa_executor *e, const wick_tosa_step *step) {
  wick_run_add(e->simd, step->plan, input_of(e, step, 0)->data, input_of(e, step, 1)->data,
               output_of(e, step)->data, (size_t)wick_elements(step->output->shape));
}

static bool is_plain_rescale(const wick_tosa_operator *op) {
  return op && op->opcode == WICK_TOSA_RESCALE && is_signed(op) && !op->attributes.per_channel;
}

/* Matches an input of `sum` that is rescaled from int8, and adds its largest size to *bound. */
static bool match_addend(const wick_tosa_executor *e, const wick_tosa_operator *sum, size_t index,
                         struct wick_addend *addend, int64_t *bound) {
  const wick_tosa_tensor *wide = operand(sum, index);
  if (!is_plain_rescale(wide->producer) || operand(wide->producer, 0)->dtype != WICK_TOSA_INT8 ||
      !wick_tosa_sole_reader(e, wide, sum->opcode) ||
      !wick_shape_equal(wide->shape, sum->output->shape))
    return false;
  wick_tosa_tail tail = wick_tosa_tail_from(e, wide->producer);
  const wick_rescale *r = &tail.kernel.rescale;
  *addend = (struct wick_addend){tail.kernel.input_zero_point, r->multipliers[0], r->shifts[0],
                                 r->rounding};
  *bound += wick_apply_scale(UINT8_MAX, addend->multiplier, addend->shift, WICK_ROUND_DOWN) + 1;
  return accepts_inputs(&tail, INT8_MIN, INT8_MAX);
}

void wick_tosa_fuse_add(wick_tosa_executor *e, wick_tosa_step *step) {
  const wick_tosa_operator *sum = step->op;
  if (sum->opcode != WICK_TOSA_ADD && sum->opcode != WICK_TOSA_SUB)
    return;
  const wick_tosa_operator *narrow = wick_tosa_sole_reader(e, sum->output, WICK_TOSA_RESCALE);
  wick_int_add add = {.subtract = sum->opcode == WICK_TOSA_SUB};
  int64_t bound = 0;
  if (!is_plain_rescale(narrow) || narrow->output->dtype != WICK_TOSA_INT8 ||
      !match_addend(e, sum, 0, &add.a, &bound) || !match_addend(e, sum, 1, &add.b, &bound))
    return;
  wick_tosa_tail tail = wick_tosa_tail_from(e, narrow);
  if (bound > INT32_MAX || !accepts_inputs(&tail, -bound, bound))
    return;

  add.rescale = tail.kernel.rescale;
  step->run = run_add;
  step->plan = wick_duplicate(e->ctx, &add, sizeof add);
  step->inputs = (wick_tosa_tensors){0};
  WICK_EACH(wide, sum->inputs) {
    e->steps[(*wide)->producer->index].absorbed = true;
    WICK_PUSH(e->ctx, &step->inputs, (*wide)->producer->inputs.items[0]);
  }
  wick_tosa_absorb(e, step, &tail);
}
