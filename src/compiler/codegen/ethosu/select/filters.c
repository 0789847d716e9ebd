/* Convolutions, with the rescales that follow them. */
#include <string.h>

#include "compiler/codegen/ethosu/select/selector.h"
#include "compiler/codegen/ethosu/stream/weights.h"

enum { INPUT, WEIGHTS, BIAS, INPUT_ZERO_POINT, WEIGHT_ZERO_POINT };
enum { BIAS_BITS = 40 };

static wick_eu_filter filter_of(const wick_eu_selector *s, const wick_tosa_operator *op) {
  const wick_tosa_tensor *weights = operand(op, WEIGHTS);
  if (!weights->data || !operand(op, BIAS)->data)
    wick_eu_refuse(s, "this NPU needs constant weights and biases");
  const int64_t *dims = weights->shape.dims;
  wick_eu_filter f = {weights->data, WICK_I8, (int32_t)operand_int(op, WEIGHT_ZERO_POINT, 0),
                      (int)op->output->shape.dims[3]};
  bool is_depthwise = op->opcode == WICK_TOSA_DEPTHWISE_CONV2D;
  f.height = (int)dims[!is_depthwise];
  f.width = (int)dims[1 + !is_depthwise];
  f.inputs = is_depthwise ? 0 : (int)dims[3];
  return f;
}

/* A depth multiplier becomes a dense filter, in which each output reads one input. */
static wick_eu_filter spread(wick_context *ctx, wick_eu_filter f, int inputs) {
  int64_t taps = (int64_t)f.height * f.width;
  size_t size = (size_t)(f.outputs * taps * inputs);
  int8_t *values = memset(WICK_NEW(ctx, int8_t, size), f.zero_point, size);
  for (int o = 0; o < f.outputs; o++)
    for (int64_t tap = 0; tap < taps; tap++)
      values[(o * taps + tap) * inputs + o / (f.outputs / inputs)] =
          ((const int8_t *)f.values)[tap * f.outputs + o];
  f.values = values;
  f.inputs = inputs;
  return f;
}

static int64_t bias_of(const wick_tosa_operator *op, int channel) {
  return operand_int(op, BIAS, wick_elements(operand(op, BIAS)->shape) > 1 ? channel : 0);
}

/* Whether 32 bits hold every sum of int16 inputs, with its bias. */
static bool has_small_sums(const wick_tosa_operator *op, const wick_eu_filter *f) {
  int64_t taps = wick_eu_weight_count(f) / f->outputs;
  const int8_t *values = f->values;
  for (int o = 0; o < f->outputs; o++) {
    int64_t sum = 0, bias = bias_of(op, o);
    for (int64_t i = 0; i < taps; i++) {
      int weight = values[f->inputs ? o * taps + i : i * f->outputs + o] - f->zero_point;
      sum += WICK_MAX(weight, -weight);
    }
    if (sum * -INT16_MIN + WICK_MAX(bias, -bias) > INT32_MAX)
      return false;
  }
  return true;
}

/* 40-bit accumulators are slower, and take only short multipliers. TOSA reaches a long one through
 * int32, in two rescales. Returns the last that the layer does, which may be NULL. */
static const wick_tosa_operator *choose_accumulators(wick_eu_selector *s, wick_eu_layer *layer,
                                                     const wick_tosa_operator *op,
                                                     const wick_eu_filter *f) {
  const wick_tosa_operator *rescale = wick_eu_next_rescale(s, op->output, true);
  if (op->output->dtype != WICK_TOSA_INT48 || !rescale)
    return rescale;
  if (s->net->is_conservative || !has_small_sums(op, f)) {
    layer->accumulator_bits = 40;
    return rescale;
  }
  const wick_tosa_operator *second = wick_eu_next_rescale(s, rescale->output, true);
  if (!second || rescale->output->dtype != WICK_TOSA_INT32 || rescale->attributes.per_channel ||
      !wick_eu_is_unit(wick_eu_scale_of(rescale, 0)))
    return rescale;
  s->values[rescale->output->index].is_absorbed = true;
  return second;
}

static void convolve(wick_eu_selector *s, const wick_tosa_operator *op, wick_eu_filter f,
                     wick_eu_window window, wick_eu_array x) {
  wick_eu_layer layer = wick_eu_layer_for(s, f.inputs ? WICK_NPU_CONV : WICK_NPU_DEPTHWISE);
  const wick_tosa_operator *rescale = choose_accumulators(s, &layer, op, &f);
  wick_eu_channel_scale *scales = WICK_NEW(s->ctx, wick_eu_channel_scale, (size_t)f.outputs);
  for (int c = 0; c < f.outputs; c++) {
    wick_npu_scale scale = wick_eu_scale_of(rescale, c);
    scales[c] = (wick_eu_channel_scale){bias_of(op, c), (int32_t)scale.multiplier, scale.shift};
    if (wick_npu_sign_extend((uint64_t)scales[c].bias, BIAS_BITS) != scales[c].bias)
      wick_eu_refuse(s, "a bias has more than 40 bits");
    layer.scale.rounding = scale.rounding;
  }
  wick_eu_set_filter(s->net, &layer, f, scales);
  x.zero_point = (int32_t)operand_int(op, INPUT_ZERO_POINT, 0);
  wick_eu_array result = wick_eu_absorb_tail(s, &layer, op->output, rescale);
  wick_eu_slide(s, layer, window, x, result);
}

void wick_eu_select_filter(wick_eu_selector *s, const wick_tosa_operator *op) {
  wick_eu_filter f = filter_of(s, op);
  wick_eu_array x = wick_eu_operand(s, operand(op, INPUT));
  if (!f.inputs && f.outputs > x.shape.dims[3])
    f = spread(s->ctx, f, (int)x.shape.dims[3]);
  convolve(s, op, f, wick_eu_window_of(&op->attributes, f.height, f.width), x);
}

/* The reversed filter, over the image with gaps between its pixels. */
void wick_eu_select_transposed_filter(wick_eu_selector *s, const wick_tosa_operator *op) {
  wick_eu_filter f = filter_of(s, op);
  int64_t taps = (int64_t)f.height * f.width;
  int8_t *reversed = WICK_NEW(s->ctx, int8_t, (size_t)wick_eu_weight_count(&f));
  for (int64_t i = 0; i < f.outputs * taps; i++)
    memcpy(reversed + i * f.inputs,
           (const int8_t *)f.values + (i / taps * taps + taps - 1 - i % taps) * f.inputs,
           (size_t)f.inputs);
  f.values = reversed;

  const wick_tosa_attributes *a = &op->attributes;
  wick_eu_array x = wick_eu_operand(s, operand(op, INPUT));
  wick_shape shape = x.shape;
  for (int i = 0; i < 2; i++)
    shape.dims[1 + i] = (shape.dims[1 + i] - 1) * a->stride[i] + 1;
  wick_eu_array spaced = wick_eu_new_array(s->net, x.type, shape), pixels = spaced;
  for (int i = 0; i < 2; i++) {
    for (int phase = 1; phase < a->stride[i] && x.shape.dims[1 + i] > 1; phase++)
      wick_eu_repeat(s, wick_eu_number(s->net, x.type, 4, operand_int(op, INPUT_ZERO_POINT, 0)),
                     wick_eu_stepped(pixels, 1 + i, phase, x.shape.dims[1 + i] - 1, a->stride[i]));
    pixels = wick_eu_stepped(pixels, 1 + i, 0, x.shape.dims[1 + i], a->stride[i]);
  }
  wick_eu_copy(s, x, pixels);
  wick_eu_window window = {
      {f.height, f.width}, {1, 1}, {1, 1}, {f.height - 1 + a->pad[0], f.width - 1 + a->pad[2]}};
  convolve(s, op, f, window, spaced);
}
