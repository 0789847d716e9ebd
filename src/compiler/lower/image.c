/* Convolutions and pools, which are NHWC by now. */
#include <inttypes.h>
#include <math.h>

#include "base/text.h"
#include "compiler/lower/lower.h"
#include "compiler/quantize/quantize.h"

enum { U55_STRIDE = 3, U55_KERNEL_HEIGHT = 64, U55_KERNEL_AREA = 4096, U55_PADDED_AVERAGE = 8 };

/* TOSA wants the last window to end exactly where the padded image does. */
static wick_tosa_tensor *fit_window(wick_lowerer *l, const wick_node *node, wick_tosa_tensor *x,
                                    wick_tosa_attributes *attributes) {
  const wick_window *w = &node->attrs.window;
  wick_shape used = x->shape;
  for (int i = 0; i < 2; i++) {
    int64_t stride = wick_dim(node, 1 + i) > 1 ? w->stride[i] : 1;
    int64_t end = (wick_dim(node, 1 + i) - 1) * stride + (w->kernel[i] - 1) * w->dilation[i] + 1 -
                  w->before[i];
    used.dims[1 + i] = WICK_MIN(used.dims[1 + i], end);
    attributes->kernel[i] = (int32_t)w->kernel[i];
    attributes->stride[i] = (int32_t)stride;
    attributes->dilation[i] = w->kernel[i] > 1 ? (int32_t)w->dilation[i] : 1;
    attributes->pad[2 * i] = (int32_t)w->before[i];
    attributes->pad[2 * i + 1] = (int32_t)(end - used.dims[1 + i]);
  }
  return wick_lower_slice(l, x, (wick_shape){4}, used);
}

static const char *limit_window(wick_context *ctx, const wick_target *target,
                                const wick_node *node) {
  const wick_window *w = &node->attrs.window;
  if (!wick_is_float(node))
    return "it works on integers that are not quantized; convert them to float";
  for (int i = 0; i < 2 && wick_has_u55_limits(target); i++)
    if (w->stride[i] > U55_STRIDE && wick_dim(node, 1 + i) > 1)
      return wick_format(ctx,
                         "its stride is %" PRId64 " and this NPU's limit is %d; use a smaller one",
                         w->stride[i], U55_STRIDE);
  return NULL;
}

static bool is_depthwise(const wick_node *conv) {
  return conv->attrs.groups > 1 && wick_dim(conv->in[1], 1) == 1;
}

static const char *limit_conv(wick_context *ctx, const wick_target *target, const wick_node *node) {
  const int64_t *kernel = node->attrs.window.kernel;
  if (!WICK_IS(node->in[1], constant) || !WICK_IS(node->in[2], constant))
    return "its weights are computed at run time; make them parameters";
  if (node->attrs.groups > 1 && !is_depthwise(node))
    return "TOSA has no grouped convolution; use one group, or one for each channel";
  if (wick_has_u55_limits(target) &&
      (kernel[0] > U55_KERNEL_HEIGHT || kernel[0] * kernel[1] > U55_KERNEL_AREA))
    return wick_format(ctx,
                       "this NPU's kernels have at most %d rows and %d taps; use a smaller one",
                       U55_KERNEL_HEIGHT, U55_KERNEL_AREA);
  return limit_window(ctx, target, node);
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
  if (is_depthwise(conv)) {
    dims[1] = dims[0] / conv->attrs.groups;
    dims[0] = conv->attrs.groups;
  }
  weight = wick_tensor_permute(l->ctx, weight,
                               is_depthwise(conv) ? WICK_SHAPE(2, 3, 0, 1) : WICK_TO_NHWC);
  return wick_tosa_constant(l->tosa, dtype, weight.type.shape, weight.data);
}

static wick_lowered lower_conv(wick_lowerer *l, const wick_node *node) {
  wick_tosa_attributes attributes = {0};
  wick_lowered x = wick_operand(l, node->in[0], node->quant.dtype);
  wick_tosa_tensor *operands[5] = {fit_window(l, node, x.tensor, &attributes)};
  operands[1] = lower_weight(l, node);

  wick_tosa_dtype sums = !node->weights              ? WICK_TOSA_FP32
                         : x.quant.dtype == WICK_I16 ? WICK_TOSA_INT48
                                                     : WICK_TOSA_INT32;
  wick_tensor bias = node->in[2]->attrs.tensor;
  int64_t channels = wick_dim(node, 3);
  double *scales = WICK_NEW(l->ctx, double, (size_t)channels);
  if (node->weights)
    bias = wick_tensor_new(l->ctx, wick_tosa_storage(sums), bias.type.shape);
  for (int64_t c = 0; c < channels && node->weights; c++) {
    scales[c] = (double)x.quant.scale * node->weights->scales[c];
    wick_tensor_set(&bias, c, nearbyint(node->weights->bias[c] / scales[c]));
  }
  operands[2] = wick_tosa_constant(l->tosa, sums, bias.type.shape, bias.data);
  operands[3] = wick_zero_point(l, x);
  operands[4] = wick_tosa_scalar(l->tosa, operands[1]->dtype, 0);

  wick_tosa_tensor *y =
      wick_tosa_add(l->tosa, is_depthwise(node) ? WICK_TOSA_DEPTHWISE_CONV2D : WICK_TOSA_CONV2D,
                    &attributes, sums, node->type.shape, operands, WICK_COUNT(operands));
  return (wick_lowered){node->weights ? wick_rescale_channels(l, y, scales, node->quant) : y,
                        node->quant};
}

static const char *limit_pool(wick_context *ctx, const wick_target *target, const wick_node *node) {
  const wick_window *w = &node->attrs.window;
  for (int i = 0; i < 2; i++) {
    if (w->dilation[i] > 1)
      return "TOSA has no dilated pool; use a dilation of 1";
    if (w->before[i] >= w->kernel[i] || w->after[i] >= w->kernel[i])
      return "its padding is as large as its kernel; pad less";
    if (WICK_IS(node, avg_pool) && wick_has_u55_limits(target) && (w->before[i] || w->after[i]) &&
        WICK_MAX(w->kernel[0], w->kernel[1]) > U55_PADDED_AVERAGE)
      return "this NPU pads an average of at most 8x8; count the padding, or use none";
  }
  return limit_window(ctx, target, node);
}

static wick_lowered lower_pool(wick_lowerer *l, const wick_node *node) {
  wick_tosa_attributes attributes = {0};
  wick_lowered x = wick_operand(l, node->in[0], node->quant.dtype);
  wick_tosa_tensor *operands[3] = {fit_window(l, node, x.tensor, &attributes)};
  bool averages = WICK_IS(node, avg_pool);
  if (averages)
    operands[1] = operands[2] = wick_zero_point(l, x);
  x.tensor =
      wick_tosa_add(l->tosa, averages ? WICK_TOSA_AVG_POOL2D : WICK_TOSA_MAX_POOL2D, &attributes,
                    x.tensor->dtype, node->type.shape, operands, averages ? 3 : 1);
  return x;
}

const wick_lowering wick_lower_image[] = {
    {&wick_op_conv, lower_conv, limit_conv},
    {&wick_op_avg_pool, lower_pool, limit_pool},
    {&wick_op_max_pool, lower_pool, limit_pool},
    {0},
};
