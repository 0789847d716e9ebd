/* Reductions, and products of matrices. The NPU sums along its channels, and pools along its other
 * two axes. */
#include <string.h>

#include "compiler/codegen/ethosu/select/selector.h"

enum { POSITION_BITS = 7 };

/* ---- By halves ---- */

/* Combines one half of an axis with the other, until one index is left. It takes any type and axis,
 * and computes fewer values in all than `x` has. */
static void fold(wick_eu_selector *s, wick_eu_layer last, wick_eu_array x, int axis,
                 wick_eu_array result) {
  int64_t length = x.shape.dims[axis], half = length / 2;
  /* An extreme may take the middle twice. A sum adds it at the end. */
  bool has_rest = last.function == WICK_NPU_ADD && length % 2;
  int64_t kept = has_rest ? half : length - half;
  wick_eu_layer step = wick_eu_layer_for(s, last.function);
  if (length == 1) {
    wick_eu_array neutral = wick_eu_number(s->net, x.type, x.shape.rank, 0);
    wick_eu_sweep(s->net, last, &x, last.function == WICK_NPU_ADD ? &neutral : &x, &result);
    return;
  }
  wick_eu_array a = wick_eu_part(x, axis, 0, kept), b = wick_eu_part(x, axis, half, kept);
  if (length == 2) {
    wick_eu_sweep(s->net, last, &a, &b, &result);
    return;
  }
  wick_eu_array next =
      wick_eu_new_array(s->net, x.type, wick_eu_with_length(x.shape, axis, length - half));
  wick_eu_array pairs = wick_eu_part(next, axis, 0, kept);
  wick_eu_sweep(s->net, step, &a, &b, &pairs);
  if (has_rest)
    wick_eu_copy(s, wick_eu_part(x, axis, length - 1, 1), wick_eu_part(next, axis, half, 1));
  fold(s, last, next, axis, result);
}

/* ---- By windows ---- */

/* As images, with a window over the axis. */
static wick_eu_window as_images(wick_eu_selector *s, wick_eu_array *x, wick_eu_array *result,
                                int axis, int64_t tallest) {
  wick_shape shape = x->shape;
  int64_t length = shape.dims[axis];
  wick_eu_window w = {{1, 1}, {1, 1}, {1, 1}};
  if (shape.rank == 4 && shape.dims[0] == 1 && (axis == 2 || (axis == 1 && length <= tallest))) {
    w.kernel[axis - 1] = length;
    return w;
  }
  int64_t outer = wick_elements_between(shape, 0, axis);
  int64_t inner = wick_elements_between(shape, axis + 1, shape.rank);
  *x = wick_eu_reshaped(s, *x, WICK_SHAPE(1, outer, length, inner));
  *result = wick_eu_reshaped(s, *result, WICK_SHAPE(1, outer, 1, inner));
  w.kernel[1] = length;
  return w;
}

/* Whether as_images() can view a result where it lies. */
static bool is_flat(wick_eu_array result, int axis) {
  int64_t outer = wick_elements_between(result.shape, 0, axis);
  return wick_eu_try_reshape(&result, WICK_SHAPE(outer, wick_elements(result.shape) / outer)) &&
         wick_eu_is_contiguous(&result, 1);
}

/* A max pool, or a convolution with ones whose channels all have the layer's scale. */
static void reduce_by_window(wick_eu_selector *s, wick_eu_layer layer, wick_eu_array x, int axis,
                             wick_eu_array result) {
  wick_eu_array dense = result;
  if (!is_flat(result, axis)) {
    dense = wick_eu_new_array(s->net, result.type, result.shape);
    dense.zero_point = result.zero_point;
  }
  bool sums = layer.function == WICK_NPU_DEPTHWISE;
  wick_eu_array images = dense;
  wick_eu_window w =
      as_images(s, &x, &images, axis, sums ? WICK_NPU_KERNEL_HEIGHT : WICK_EU_POOL_HEIGHT);
  if (sums) {
    size_t channels = (size_t)x.shape.dims[3],
           size = channels * (size_t)(w.kernel[0] * w.kernel[1]);
    wick_eu_channel_scale *scales = WICK_NEW(s->ctx, wick_eu_channel_scale, channels);
    for (size_t c = 0; c < channels; c++)
      scales[c] = (wick_eu_channel_scale){0, (int32_t)layer.scale.multiplier, layer.scale.shift};
    wick_eu_filter ones = {memset(WICK_NEW(s->ctx, int8_t, size), 1, size),
                           WICK_I8,
                           0,
                           (int)channels,
                           (int)w.kernel[0],
                           (int)w.kernel[1]};
    wick_eu_set_filter(s->net, &layer, ones, scales);
  }
  wick_eu_slide(s, layer, w, x, images);
  wick_eu_copy(s, dense, result);
}

/* ---- Sums ---- */

static void sum_channels(wick_eu_selector *s, wick_eu_layer layer, wick_eu_array x,
                         wick_eu_array result) {
  layer.function = WICK_NPU_REDUCE_SUM;
  layer.accumulator_bits = x.type == WICK_I16 ? 40 : 32;
  x = wick_eu_with_channels(s, x);
  wick_eu_sweep_pixels(s->net, layer, &x, &result);
}

void wick_eu_select_sum(wick_eu_selector *s, const wick_tosa_operator *op) {
  enum { MOST_TAPS = 4096, MOST_ONES = 1 << 16 };
  const wick_tosa_tensor *input = operand(op, 0);
  wick_shape shape = input->shape;
  int axis = op->attributes.axis;
  int64_t length = shape.dims[axis], inner = wick_elements_between(shape, axis + 1, shape.rank);
  wick_eu_widening term = wick_eu_widening_of(input);
  bool by_channels = inner == 1 && length <= WICK_NPU_AXIS;
  bool is_narrow = term.source && wick_eu_is_unit(term.scale) &&
                   !(by_channels && term.zero_point && s->net->is_conservative);
  bool by_window = is_narrow && length <= MOST_TAPS && length * inner <= MOST_ONES;
  wick_eu_array x = is_narrow && (by_channels || by_window) ? wick_eu_source_of(s, term, shape)
                                                            : wick_eu_operand(s, input);

  const wick_tosa_operator *rescale =
      by_channels || by_window ? wick_eu_next_rescale(s, op->output, false) : NULL;
  wick_eu_layer layer = wick_eu_layer_for(s, by_window ? WICK_NPU_DEPTHWISE : WICK_NPU_ADD);
  layer.scale = wick_eu_scale_of(rescale, 0);
  wick_eu_array result = wick_eu_absorb_tail(s, &layer, op->output, rescale);
  if (by_channels) {
    x.shape.rank = result.shape.rank = axis + 1;
    sum_channels(s, layer, x, result);
  } else if (by_window) {
    reduce_by_window(s, layer, x, axis, result);
  } else {
    fold(s, layer, x, axis, result);
  }
}

/* ---- Extremes ---- */

/* -1 - x reverses the order of the integers, and none of them overflows. */
static void complement(wick_eu_selector *s, wick_eu_layer layer, wick_eu_array x,
                       wick_eu_array result) {
  wick_eu_array minus_one = wick_eu_number(s->net, x.type, x.shape.rank, -1);
  layer.function = WICK_NPU_SUB;
  wick_eu_sweep(s->net, layer, &minus_one, &x, &result);
}

void wick_eu_select_extreme(wick_eu_selector *s, const wick_tosa_operator *op) {
  int axis = op->attributes.axis;
  bool is_maximum = op->opcode == WICK_TOSA_REDUCE_MAX;
  wick_eu_array x = wick_eu_operand(s, operand(op, 0));
  wick_eu_layer layer = wick_eu_layer_for(s, WICK_NPU_MAX_POOL), pool = layer;
  wick_eu_array result = wick_eu_absorb_tail(s, &layer, op->output, NULL);
  if (x.type == WICK_I32 || x.shape.dims[axis] > WICK_NPU_AXIS) {
    layer.function = is_maximum ? WICK_NPU_MAX : WICK_NPU_MIN;
    fold(s, layer, x, axis, result);
  } else if (is_maximum) {
    reduce_by_window(s, layer, x, axis, result);
  } else {
    wick_eu_array opposite = wick_eu_new_array(s->net, x.type, x.shape);
    wick_eu_array largest = wick_eu_new_array(s->net, x.type, result.shape);
    complement(s, pool, x, opposite);
    reduce_by_window(s, pool, opposite, axis, largest);
    complement(s, layer, largest, result);
  }
}

/* Each value gets its distance from the end as seven further bits, so the largest of those keys is
 * the first of the largest values. A table takes the bits out again. */
void wick_eu_select_argmax(wick_eu_selector *s, const wick_tosa_operator *op) {
  wick_shape shape = operand(op, 0)->shape;
  int length = (int)shape.dims[op->attributes.axis];
  if (operand(op, 0)->dtype != WICK_TOSA_INT8 || length > 1 << POSITION_BITS ||
      wick_elements_between(shape, op->attributes.axis + 1, shape.rank) > 1)
    wick_eu_refuse(s, "this NPU finds a position only along a short last axis of int8");
  shape = WICK_SHAPE(wick_elements(shape) / length, length);
  wick_eu_array x =
      wick_eu_with_channels(s, wick_eu_reshaped(s, wick_eu_operand(s, operand(op, 0)), shape));

  int16_t *weights = WICK_NEW(s->ctx, int16_t, (size_t)length);
  wick_eu_channel_scale *scales = WICK_NEW(s->ctx, wick_eu_channel_scale, (size_t)length);
  for (int c = 0; c < length; c++) {
    weights[c] = 1 << POSITION_BITS;
    scales[c] = (wick_eu_channel_scale){length - 1 - c, 1, 0};
  }
  wick_eu_layer layer = wick_eu_layer_for(s, WICK_NPU_DEPTHWISE);
  wick_eu_set_filter(s->net, &layer, (wick_eu_filter){weights, WICK_I16, 0, length, 1, 1}, scales);
  wick_eu_array keys = wick_eu_new_array(s->net, WICK_I16, shape);
  wick_eu_sweep_pixels(s->net, layer, &x, &keys);

  int32_t bases[WICK_EU_PIECES], slopes[WICK_EU_PIECES];
  for (int i = 0; i < WICK_EU_PIECES; i++) {
    bases[i] = length - 1;
    slopes[i] = -(1 << POSITION_BITS);
  }
  layer = wick_eu_layer_for(s, WICK_NPU_MAX_POOL);
  layer.table = wick_eu_wide_table(s, bases, slopes);
  wick_eu_array positions = wick_eu_new_array(s->net, WICK_I16, wick_eu_with_length(shape, 1, 1));
  reduce_by_window(s, layer, keys, 1, positions);
  wick_eu_widen(s, positions, wick_eu_define(s, op->output, positions.shape));
}

/* ---- Matrices ---- */

/* Only constants can be weights. So each row of one side is multiplied by all those of the other,
 * and the products are summed. The side with fewer rows is taken one by one. */
void wick_eu_select_matmul(wick_eu_selector *s, const wick_tosa_operator *op) {
  if (op->output->dtype != WICK_TOSA_INT32 || operand(op, 0)->shape.dims[2] > WICK_NPU_AXIS)
    wick_eu_refuse(s, "this NPU multiplies only matrices of int8, with up to 65536 terms");
  const wick_shape swap = WICK_SHAPE(0, 2, 1);
  wick_eu_array sides[2] = {wick_eu_array_of(s, operand(op, 0))};
  sides[1] = wick_eu_permuted(wick_eu_array_of(s, operand(op, 1)), swap);
  for (int i = 0; i < 2; i++) {
    sides[i] = wick_eu_with_channels(s, sides[i]);
    sides[i].zero_point = (int32_t)operand_int(op, 2 + (size_t)i, 0);
  }
  const wick_tosa_operator *rescale = wick_eu_next_rescale(s, op->output, false);
  wick_eu_layer sum = wick_eu_layer_for(s, WICK_NPU_REDUCE_SUM);
  sum.scale = wick_eu_scale_of(rescale, 0);
  wick_eu_array result = wick_eu_absorb_tail(s, &sum, op->output, rescale);

  int few = sides[1].shape.dims[1] < sides[0].shape.dims[1];
  if (!few)
    result = wick_eu_permuted(result, swap);
  for (int64_t i = 0; i < sides[few].shape.dims[1]; i++) {
    wick_eu_array row = wick_eu_part(sides[few], 1, i, 1);
    wick_eu_array products = wick_eu_new_array(s->net, WICK_I32, sides[!few].shape);
    wick_eu_sweep(s->net, wick_eu_layer_for(s, WICK_NPU_MUL), &sides[!few], &row, &products);
    sum_channels(s, sum, products, wick_eu_part(result, 2, i, 1));
  }
}
