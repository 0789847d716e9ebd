#include "compiler/import/tflite/fixed_point.h"

#include <math.h>

#include "base/warnings.h"
#include "runtime/integer/fixed_point.h"

enum { WIDE_ENTRIES = 513, MIDDLE_ENTRY = 256 };

wick_multiplier wick_tfl_multiplier(double ratio) {
  return wick_multiplier_for(ratio, 31);
}

static bool are_native(wick_quant x, wick_quant y, wick_quant result) {
  return wick_tfl_is_native(x) && wick_tfl_is_native(y) && wick_tfl_is_native(result);
}

wick_node *wick_tfl_sum(wick_builder *b, const wick_op *op, wick_node *x, wick_node *y,
                        wick_quant result) {
  wick_quant first = wick_quant_of(x), second = wick_quant_of(y);
  wick_node *sum = wick_binary(b, op, x, y);
  if (!are_native(first, second, result) || first.dtype != second.dtype)
    return sum;
  int headroom = first.dtype == WICK_I16 ? 15 : 20;
  double unit = 2 * (double)fmaxf(first.scale, second.scale);
  wick_given given = {
      .result = result,
      .multiplier = wick_tfl_multiplier(unit / ldexp(result.scale, headroom)),
      .terms = {wick_tfl_multiplier(first.scale / unit), wick_tfl_multiplier(second.scale / unit)},
      .headroom = headroom};
  return wick_prescribe(b->ctx, sum, given);
}

wick_node *wick_tfl_prescribe_product(wick_context *ctx, wick_node *mul, wick_quant result) {
  wick_quant first = wick_quant_of(mul->in[0]), second = wick_quant_of(mul->in[1]);
  if (!are_native(first, second, result) || first.dtype != second.dtype)
    return mul;
  wick_multiplier by = wick_tfl_multiplier((double)first.scale * second.scale / result.scale);
  return wick_prescribe(ctx, mul, (wick_given){.result = result, .multiplier = by});
}

wick_node *wick_tfl_product(wick_builder *b, wick_node *x, wick_node *y, wick_quant result) {
  return wick_tfl_prescribe_product(b->ctx, wick_mul(b, x, y), result);
}

static wick_node *build_swish(wick_builder *b, wick_node *x, double unused) {
  (void)unused;
  return wick_mul(b, x, wick_unary(b, &wick_op_sigmoid, x));
}

wick_node *wick_tfl_swish(wick_builder *b, wick_node *x, const wick_node *gate, wick_quant result) {
  wick_quant from = wick_quant_of(x), between = wick_quant_of(gate);
  bool is_rounded = WICK_IS(gate, dequantize) && WICK_IS(gate->in[0], quantize);
  const wick_node *curve = is_rounded ? gate->in[0]->in[0] : gate;
  if (!WICK_IS(curve, sigmoid) || curve->in[0] != x || !are_native(from, between, result) ||
      from.dtype != WICK_I8 || between.dtype != WICK_I8 || result.dtype != WICK_I8 ||
      gate->in[0]->attrs.scale != between.scale ||
      gate->in[0]->attrs.zero_point != between.zero_point)
    return NULL;
  wick_multiplier by = wick_tfl_multiplier((double)from.scale * between.scale / result.scale);
  int8_t *table = WICK_NEW(b->ctx, int8_t, 256);
  for (int i = INT8_MIN; i <= INT8_MAX; i++) {
    int64_t steps = i - from.zero_point;
    int32_t open = wick_quantize_value(1 / (1 + exp((double)-steps * from.scale)), between);
    steps = wick_apply_scale(steps * (open - between.zero_point), by.value, by.shift,
                             WICK_ROUND_DOUBLE);
    table[i - INT8_MIN] = (int8_t)wick_saturate(steps + result.zero_point, INT8_MIN, INT8_MAX);
  }
  return wick_prescribe_table(b, x, build_swish, 0, table, result);
}

wick_node *wick_tfl_rescale(wick_builder *b, wick_node *x, wick_quant result) {
  wick_quant from = wick_quant_of(x);
  if (!are_native(from, from, result) || wick_quant_equal(from, result))
    return x;
  return wick_rescale_to(b, x, wick_tfl_multiplier((double)from.scale / result.scale), result);
}

double wick_tfl_start_of_sum(const wick_tfl_call *call) {
  const wick_tflite_tensor *first = wick_tfl_input(call, 0);
  wick_quant quant = wick_tfl_quant(call->b, first);
  double start = first->type == WICK_TFLITE_INT8 ? -quant.zero_point * (double)quant.scale : 0;
  if (start != 0)
    wick_warn(call->b->ctx, (wick_concern){.origin = call->b->origin},
              "TFLite Micro's int8 %s adds %g to every sum, and so does this program; for the "
              "true sums, give its operand a zero point of 0",
              call->op->name, start);
  return start;
}

/* ---- Functions of 16 bits ---- */

static double sigmoid_at(double entry) {
  return 0x1p16 / (1 + exp(-entry / 24));
}

/* One table serves sigmoid and tanh: 65536 * sigmoid(i / 24), less its value at 0. Each entry is
 * raised by half of the gap between the curve and the next chord. */
static const int16_t *sigmoid_table(wick_context *ctx, int16_t last) {
  int16_t *table = WICK_NEW(ctx, int16_t, WIDE_ENTRIES);
  for (int i = 1; i <= MIDDLE_ENTRY; i++) {
    double gap = sigmoid_at(i + 0.5) - (sigmoid_at(i) + sigmoid_at(i + 1)) / 2;
    double entry = i < MIDDLE_ENTRY - 1 ? round(sigmoid_at(i) + gap / 2) - 0x1p15 : last;
    table[MIDDLE_ENTRY + i] = (int16_t)entry;
    table[MIDDLE_ENTRY - i] = (int16_t)-entry;
  }
  return table;
}

/* To 3 * 4096 steps for each unit of the operand, by a multiplier of 15 bits that is truncated. */
static wick_multiplier position_multiplier(float step) {
  double ratio = 3 * 0x1p12 * step;
  int shift = 0;
  while (ldexp(ratio, shift) <= INT16_MAX / 2.0 && shift <= 30)
    shift++;
  return wick_tfl_multiplier(ldexp(floor(ldexp(ratio, shift)), -shift));
}

wick_node *wick_tfl_squash(wick_builder *b, const wick_op *op, wick_node *x, float step,
                           wick_quant result) {
  wick_quant from = wick_quant_of(x);
  wick_node *y = wick_unary(b, op, x);
  if (!are_native(from, from, result) || from.dtype != WICK_I16 || step > 1 ||
      !wick_quant_equal(result, (wick_quant){WICK_I16, 0x1p-15F}))
    return y;
  bool is_tanh = op == &wick_op_tanh;
  /* A sigmoid ends a step short of tanh. If it never gets there, the NPU need not load another. */
  bool ends_short = !is_tanh && step > 1.25F * 0x1p-12F;
  wick_given_curve curve = {sigmoid_table(b->ctx, (int16_t)(INT16_MAX - ends_short)),
                            position_multiplier(step), .spacing_bits = is_tanh ? 8 : 9,
                            .result_shift = is_tanh ? 0 : 1, .middle = is_tanh ? 0 : 1 << 14};
  return wick_prescribe_curve(b->ctx, x, y, curve, result);
}

/* In steps of 2^-15, from `low` to `high`. An entry makes up for half of its piece's error. */
static const int16_t *softmax_table(wick_context *ctx, float (*f)(float), float low, float high) {
  int16_t *table = WICK_NEW(ctx, int16_t, WIDE_ENTRIES);
  float step = (high - low) / (WIDE_ENTRIES - 1);
  for (int i = 0; i < WIDE_ENTRIES; i++) {
    float x = low + (float)i * step, entry = roundf(f(x) * 0x1p15F);
    float chord = roundf((f(low + (float)(i + 1) * step) * 0x1p15F + entry) / 2);
    if (i < WIDE_ENTRIES - 1)
      entry -= roundf((chord - roundf(f(x + step / 2) * 0x1p15F)) / 2);
    table[i] = (int16_t)fminf(entry, INT16_MAX);
  }
  return table;
}

static float exponential(float x) {
  return (float)exp(x);
}

static float inverse_of_one_plus(float x) {
  return 1 / (1 + x);
}

wick_node *wick_tfl_prescribe_softmax(wick_context *ctx, wick_node *softmax, double step,
                                      wick_quant result) {
  const float widest_gap = 10;
  if (wick_quant_of(softmax->in[0]).dtype != WICK_I16 || result.dtype != WICK_I16 ||
      fabsf(result.scale * 0x1p15F - 1) > 1e-3F || step <= 0 || step > 1)
    return softmax;
  wick_given given = {.result = result,
                      .multiplier = wick_tfl_multiplier(step / ((double)widest_gap / UINT16_MAX)),
                      .exponentials = softmax_table(ctx, exponential, -widest_gap, 0),
                      .reciprocals = softmax_table(ctx, inverse_of_one_plus, 0, 1)};
  return wick_prescribe(ctx, softmax, given);
}

/* ---- Layers ---- */

static wick_multiplier filter_multiplier(const wick_tfl_filters *filters, float scale) {
  wick_multiplier by =
      wick_tfl_multiplier((double)filters->operand.scale * scale / filters->result.scale);
  if (!filters->has_wide_sums)
    return by;
  int64_t shorter = ((int64_t)by.value + (1 << 15)) >> 16;
  return (wick_multiplier){(int32_t)WICK_MIN(shorter, INT16_MAX), WICK_MAX(by.shift - 16, 2)};
}

/* The kernels take a bias to be in the units of the sums, whatever its own scales say. */
static wick_given_filter filter_of(wick_builder *b, const wick_tfl_filters *filters, float scale,
                                   const wick_node *bias, int64_t channel) {
  wick_given_filter filter = {scale};
  if (filters->result.scale == 0)
    return filter;
  filter.bias = bias ? wick_tensor_get_int(&bias->attrs.tensor, channel) : 0;
  if (filter.bias < -(INT64_C(1) << 39) || filter.bias >= INT64_C(1) << 39)
    wick_refuse(b, "a bias of more than 40 bits", "give the layer's weights a coarser scale");
  filter.real_bias = (float)((double)filter.bias * filters->operand.scale * scale);
  filter.multiplier = filter_multiplier(filters, scale);
  return filter;
}

void wick_tfl_add_filters(wick_builder *b, wick_tfl_filters *filters,
                          const wick_tflite_tensor *weights, int axis, const wick_node *bias) {
  const wick_tflite_quantization *q = &weights->quantization;
  int64_t channels = weights->shape.dims[axis];
  wick_expect(b, q->count > 0 && (q->count == 1 || q->axis == axis));
  wick_expect(b, !bias || (WICK_IS(bias, constant) && wick_size(bias) == channels &&
                           (bias->type.dtype == WICK_I32 ||
                            (bias->type.dtype == WICK_I64 && filters->has_wide_sums))));
  if (weights->type == WICK_TFLITE_INT16)
    wick_refuse(b, "a layer with 16-bit weights", "quantize them to 8 bits");
  for (int64_t c = 0; c < channels; c++) {
    int32_t zero_point = (int32_t)q->zero_points[q->count > 1 ? c : 0] +
                         (weights->type == WICK_TFLITE_UINT8 ? INT8_MIN : 0);
    if (filters->list.count && zero_point != filters->weight_zero_point)
      wick_refuse(b, "a zero point for each channel of the weights", "quantize them symmetrically");
    filters->weight_zero_point = zero_point;
    WICK_PUSH(b->ctx, &filters->list,
              filter_of(b, filters, wick_tfl_scale_at(weights, c), bias, c));
  }
}

wick_node *wick_tfl_bias_of(wick_builder *b, const wick_tfl_filters *filters) {
  wick_tensor bias = wick_zeroed(b, WICK_F32, WICK_SHAPE((int64_t)filters->list.count));
  for (size_t c = 0; c < filters->list.count; c++)
    ((float *)bias.data)[c] = filters->list.items[c].real_bias;
  return wick_constant(b, bias);
}

wick_node *wick_tfl_prescribe_layer(wick_context *ctx, wick_node *layer,
                                    const wick_tfl_filters *filters) {
  if (!filters->list.count)
    return layer;
  return wick_prescribe(ctx, layer,
                        (wick_given){.result = filters->result,
                                     .filters = filters->list.items,
                                     .filter_count = filters->list.count,
                                     .weight_zero_point = filters->weight_zero_point});
}
