/* Convolutions and pools, which are NHWC by now. */
#include <math.h>
#include <string.h>

#include "compiler/ir/quant.h"
#include "compiler/lower/arithmetic.h"
#include "compiler/lower/embeddings.h"
#include "compiler/lower/given.h"
#include "compiler/target/windows.h"

/* TOSA wants the last window to end exactly where the padded image does. */
static wick_tosa_tensor *fit_window(wick_lowerer *l, const wick_node *node, wick_tosa_tensor *x,
                                    wick_tosa_attributes *attributes) {
  const wick_window *w = &node->attrs.window;
  wick_shape used = x->shape;
  for (int i = 0; i < 2; i++) {
    int64_t overhang = wick_overhang(node, i);
    used.dims[1 + i] += WICK_MIN(overhang, 0);
    attributes->kernel[i] = (int32_t)w->kernel[i];
    attributes->stride[i] = (int32_t)wick_stride_of(node, i);
    attributes->dilation[i] = w->kernel[i] > 1 ? (int32_t)w->dilation[i] : 1;
    attributes->pad[2 * i] = (int32_t)w->before[i];
    attributes->pad[2 * i + 1] = (int32_t)WICK_MAX(overhang, 0);
  }
  return wick_lower_slice(l, x, (wick_shape){4}, used);
}

/* Legalization leaves only these. */
static wick_placement limit_window(wick_context *ctx, const wick_target *target,
                                   const wick_node *node) {
  (void)ctx;
  bool is_pool = !WICK_IS(node, conv);
  if (node->type.dtype != WICK_F32)
    return wick_beyond_limit("it works on integers that are not quantized",
                             "convert them to float");
  if (!is_pool && !WICK_IS(node->in[1], constant))
    return wick_beyond_limit("its kernel is too large for weights that are computed at run time",
                             "make them parameters");
  if (wick_oversized_axis(target, &node->attrs.window, is_pool) >= 0)
    return wick_beyond_limit("its window is more than 8192 long", "pool in two steps");
  return WICK_ACCEPTED;
}

/* From OIHW to OHWI, or to a depthwise convolution's [H, W, channels, multiplier]. */
static wick_tosa_tensor *lower_weight(wick_lowerer *l, const wick_node *conv) {
  wick_tensor weight = conv->in[1]->attrs.tensor;
  wick_tosa_dtype dtype = WICK_TOSA_FP32;
  if (conv->weights) {
    weight = (wick_tensor){{WICK_I8, weight.type.shape}, (void *)conv->weights->values};
    dtype = conv->weights->bits == 4 ? WICK_TOSA_INT4 : WICK_TOSA_INT8;
  }
  int64_t *dims = weight.type.shape.dims;
  if (wick_is_depthwise_conv(conv)) {
    dims[1] = dims[0] / conv->attrs.groups;
    dims[0] = conv->attrs.groups;
  }
  weight = wick_tensor_permute(
      l->ctx, weight, wick_is_depthwise_conv(conv) ? WICK_SHAPE(2, 3, 0, 1) : WICK_TO_NHWC);
  return wick_tosa_constant(l->tosa, dtype, weight.type.shape, weight.data);
}

static wick_tosa_dtype accumulator_of(wick_lowered x) {
  return x.quant.scale == 0          ? WICK_TOSA_FP32
         : x.quant.dtype == WICK_I16 ? WICK_TOSA_INT48
                                     : WICK_TOSA_INT32;
}

/* The sums under the node's window. The bias is in their units. */
static wick_tosa_tensor *filter(wick_lowerer *l, const wick_node *node, wick_lowered x,
                                wick_tosa_tensor *weight, wick_tensor bias) {
  wick_tosa_attributes attributes = {0};
  wick_tosa_tensor *operands[5] = {fit_window(l, node, x.tensor, &attributes), weight};
  operands[2] = wick_tosa_constant(l->tosa, accumulator_of(x), bias.type.shape, bias.data);
  operands[3] = wick_zero_point(l, x);
  operands[4] =
      wick_tosa_scalar(l->tosa, weight->dtype, node->weights ? node->weights->zero_point : 0);
  bool is_dense = WICK_IS(node, conv) && !wick_is_depthwise_conv(node);
  return wick_tosa_add(l->tosa, is_dense ? WICK_TOSA_CONV2D : WICK_TOSA_DEPTHWISE_CONV2D,
                       &attributes, accumulator_of(x), node->type.shape, operands,
                       WICK_COUNT(operands));
}

static wick_tensor zero_bias(wick_lowerer *l, wick_lowered x, int64_t channels) {
  return wick_tensor_new(l->ctx, wick_tosa_storage(accumulator_of(x)), WICK_SHAPE(channels));
}

static wick_lowered filter_as_given(wick_lowerer *l, const wick_node *node, wick_lowered x,
                                    wick_tosa_tensor *weight) {
  int64_t channels = wick_dim(node, 3), count = 1;
  bool has_long_value = false;
  wick_multiplier *by = WICK_NEW(l->ctx, wick_multiplier, (size_t)channels);
  wick_tensor bias = zero_bias(l, x, channels);
  for (int64_t c = 0; c < channels; c++) {
    by[c] = node->weights->filters[c].multiplier;
    wick_tensor_set_int(&bias, c, node->weights->filters[c].bias);
    if (by[c].value != by[0].value || by[c].shift != by[0].shift)
      count = channels;
    has_long_value |= by[c].value > INT16_MAX;
  }
  wick_lowered sums = {filter(l, node, x, weight, bias), {WICK_I32}};
  if (sums.tensor->dtype == WICK_TOSA_INT48 && has_long_value)
    sums.tensor = wick_rescale_by(l, sums, &(wick_multiplier){1 << 14, 14}, 1, false, sums.quant);
  return (wick_lowered){wick_rescale_by(l, sums, by, count, true, node->quant), node->quant};
}

static wick_lowered lower_conv(wick_lowerer *l, const wick_node *node) {
  if (node->weights && wick_is_tied(node))
    return wick_multiply_by_embedding(l, node);
  wick_lowered x = wick_operand(l, node->in[0], node->quant.dtype);
  wick_tosa_tensor *weight = lower_weight(l, node);
  if (!node->weights)
    return (wick_lowered){filter(l, node, x, weight, node->in[2]->attrs.tensor)};
  if (node->weights->filters)
    return filter_as_given(l, node, x, weight);
  int64_t channels = wick_dim(node, 3);
  double *scales = WICK_NEW(l->ctx, double, (size_t)channels);
  wick_tensor bias = zero_bias(l, x, channels);
  for (int64_t c = 0; c < channels; c++) {
    scales[c] = (double)x.quant.scale * node->weights->scales[c];
    wick_tensor_set(&bias, c, nearbyint(node->weights->bias[c] / scales[c]));
  }
  wick_tosa_tensor *sums = filter(l, node, x, weight, bias);
  return (wick_lowered){wick_rescale_channels(l, sums, scales, node->quant), node->quant};
}

static wick_lowered pool(wick_lowerer *l, const wick_node *node, wick_lowered x) {
  wick_tosa_attributes attributes = {0};
  wick_tosa_tensor *operands[3] = {fit_window(l, node, x.tensor, &attributes)};
  bool averages = WICK_IS(node, avg_pool);
  if (averages)
    operands[1] = operands[2] = wick_zero_point(l, x);
  x.tensor =
      wick_tosa_add(l->tosa, averages ? WICK_TOSA_AVG_POOL2D : WICK_TOSA_MAX_POOL2D, &attributes,
                    x.tensor->dtype, node->type.shape, operands, averages ? 3 : 1);
  return x;
}

static wick_lowered lower_max_pool(wick_lowerer *l, const wick_node *node) {
  return pool(l, node, wick_operand(l, node->in[0], node->quant.dtype));
}

static wick_lowered average_by_ones(wick_lowerer *l, const wick_node *node, wick_lowered x) {
  const int64_t *kernel = node->attrs.window.kernel;
  int64_t channels = wick_dim(node, 3);
  wick_tensor ones =
      wick_tensor_new(l->ctx, WICK_I8, WICK_SHAPE(kernel[0], kernel[1], channels, 1));
  memset(ones.data, 1, wick_type_bytes(ones.type));
  wick_tosa_tensor *sums =
      filter(l, node, x, wick_lower_constant(l, ones), zero_bias(l, x, channels));
  float unit = x.quant.scale / (float)(kernel[0] * kernel[1]);
  return (wick_lowered){sums, {WICK_I32, unit}};
}

/* The NPU computes several pixels at a time, so one large window leaves most of it idle. The
 * columns are summed first, side by side; 16 bits hold their sums exactly. */
static wick_lowered average_by_columns(wick_lowerer *l, const wick_node *node, wick_lowered x) {
  wick_node columns = *node, row = *node;
  columns.attrs.window.kernel[1] = columns.attrs.window.stride[1] = 1;
  columns.type.shape.dims[2] = node->attrs.window.kernel[1];
  row.attrs.window.kernel[0] = 1;
  row.in = &(wick_node *){&columns};
  wick_lowered sums = average_by_ones(l, &columns, x);
  wick_quant exact = {WICK_I16, sums.quant.scale / 2};
  return average_by_ones(l, &row, (wick_lowered){wick_requantize(l, sums, exact), exact});
}

static bool is_one_large_window(const wick_node *node) {
  const int64_t *kernel = node->attrs.window.kernel;
  return wick_dim(node, 1) * wick_dim(node, 2) == 1 && kernel[0] >= 4 && kernel[0] <= 64 &&
         kernel[1] >= 4;
}

/* AVG_POOL2D is the fastest, but rounds to the scale of its operand. For another scale, a
 * convolution with ones rounds only once; where that does not fit, 16 bits are nearly as good. */
static wick_lowered lower_avg_pool(wick_lowerer *l, const wick_node *node) {
  wick_lowered x = wick_operand(l, node->in[0], node->quant.dtype);
  bool fits_filter = !wick_is_padded(node) &&
                     wick_oversized_axis(l->target, &node->attrs.window, false) < 0 &&
                     WICK_MAX(wick_stride_of(node, 0), wick_stride_of(node, 1)) <= WICK_NPU_STRIDE;
  if (wick_follows_given(node, &wick_op_mean) && fits_filter && x.quant.dtype == WICK_I8)
    return wick_given_result(l, node, average_by_ones(l, node, x));
  if (wick_follows_given(node, node->op)) {
    wick_lowered stored = {x.tensor, {.zero_point = node->given->tie_origin}};
    return (wick_lowered){pool(l, node, stored).tensor, x.quant};
  }
  if (wick_quant_equal(x.quant, node->quant))
    return pool(l, node, x);
  if (fits_filter)
    return x.quant.dtype == WICK_I8 && is_one_large_window(node) ? average_by_columns(l, node, x)
                                                                 : average_by_ones(l, node, x);
  if (node->quant.scale < x.quant.scale)
    x = wick_as_int16(l, x);
  return pool(l, node, x);
}

const wick_lowering wick_lower_image[] = {
    {&wick_op_conv, lower_conv, limit_window},
    {&wick_op_avg_pool, lower_avg_pool, limit_window},
    {&wick_op_max_pool, lower_max_pool, limit_window},
    {0},
};
