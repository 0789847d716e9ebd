/* Convolutions, dense layers, matrix products and pools. */
#include <math.h>

#include "compiler/import/tflite/fixed_point.h"
#include "compiler/ir/sliding.h"

enum { SAME, VALID };
/* The options of every operator with a window start so. */
enum { PADDING, STRIDE_WIDTH, STRIDE_HEIGHT };

/* ---- Weights ---- */

typedef struct layer {
  wick_node *x, *weights, *bias;
  wick_tfl_filters filters;
} layer;

static wick_node *real_bias(wick_tfl_call *call, size_t index, const wick_node *x,
                            const wick_node *weights) {
  wick_node *bias = wick_tfl_operand(call, index);
  if (wick_is_float(bias))
    return wick_flatten(call->b, bias);
  float unit = wick_quant_of(x).scale * wick_quant_of(weights).scale;
  if (unit == 0)
    wick_refuse(call->b, "a layer with these types", "convert the model to float32, int8 or 16x8");
  bias = wick_flatten(call->b, wick_cast(call->b, bias, WICK_F32));
  return wick_scale(call->b, bias, unit);
}

/* The bias is the operand after the other two, and the output channels lie along `axis`. */
static layer read_layer(wick_tfl_call *call, size_t x_at, int rank, int axis, bool may_be_wide) {
  wick_builder *b = call->b;
  size_t bias_at = WICK_MAX(x_at, 1) + 1;
  layer l = {wick_tfl_operand(call, x_at)};
  l.weights = wick_tfl_operand(call, 1);
  wick_expect(b, wick_rank(l.weights) == rank && wick_size(l.weights) > 0);
  const wick_tflite_tensor *stored = wick_tfl_value_of(call->scope, wick_tfl_input(call, 1)).stored;
  const wick_node *bias = wick_tfl_optional(call, bias_at) ? wick_tfl_operand(call, bias_at) : NULL;
  bool is_float = wick_tfl_input(call, x_at)->type == WICK_TFLITE_FLOAT32;
  if (is_float && wick_tfl_input(call, 1)->type == WICK_TFLITE_UINT8)
    wick_refuse(b, "a float layer with uint8 weights", "convert the model with TensorFlow 2");

  l.filters.operand = wick_quant_of(l.x);
  l.filters.result = wick_tfl_result_quant(call);
  bool is_exact = !is_float && wick_tfl_is_native(l.filters.operand) &&
                  l.filters.result.scale != 0 && wick_tfl_is_quantized(stored) &&
                  (!bias || (WICK_IS(bias, constant) && !wick_is_float(bias)));
  if (is_exact) {
    l.filters.has_wide_sums = may_be_wide && l.filters.operand.dtype == WICK_I16;
    wick_tfl_add_filters(b, &l.filters, stored, axis, bias);
    l.bias = wick_tfl_bias_of(b, &l.filters);
    return l;
  }
  if (is_float && !b->given && wick_tfl_is_quantized(stored) && stored->type != WICK_TFLITE_INT16 &&
      (stored->quantization.count == 1 || stored->quantization.axis == axis))
    wick_tfl_add_filters(b, &l.filters, stored, axis, NULL);
  l.bias = bias ? real_bias(call, bias_at, l.x, l.weights) : NULL;
  return l;
}

/* For 16-bit operands. Without a bias, an option names the type of the sums. */
static bool has_wide_sums(const wick_tfl_call *call, unsigned bias_type_field) {
  const wick_tflite_tensor *bias = wick_tfl_optional(call, 2);
  return (bias ? bias->type : wick_tfl_byte_option(call, bias_type_field)) != WICK_TFLITE_INT32;
}

/* ---- Windows ---- */

static int64_t positive_option(const wick_tfl_call *call, unsigned field, int32_t if_absent) {
  int32_t value = wick_tfl_int_option(call, field, if_absent);
  wick_expect(call->b, value > 0);
  return value;
}

/* Adds the strides, and the padding for an image of that shape. The odd pixel goes at the end. */
static wick_window slide_over(const wick_tfl_call *call, wick_shape image, wick_window w) {
  uint8_t padding = wick_tfl_byte_option(call, PADDING);
  wick_expect(call->b, image.rank == 4 && padding <= VALID);
  for (int i = 0; i < 2; i++) {
    int64_t length = image.dims[1 + i];
    w.stride[i] = positive_option(call, i == 0 ? STRIDE_HEIGHT : STRIDE_WIDTH, 0);
    int64_t last_start = (length - 1) / w.stride[i] * w.stride[i];
    int64_t reach = wick_reach((wick_slide){w.kernel[i], w.stride[i], w.dilation[i]});
    int64_t total = padding == SAME ? WICK_MAX(last_start + reach - length, 0) : 0;
    w.before[i] = total / 2;
    w.after[i] = total - total / 2;
  }
  return w;
}

/* `weights` are [O, I, H, W]. The dilation's width and height follow the activation's option. */
static wick_node *convolve(wick_tfl_call *call, const layer *l, wick_node *weights,
                           unsigned activation) {
  wick_window w = {.kernel = {wick_dim(weights, 2), wick_dim(weights, 3)}};
  w.dilation[1] = positive_option(call, activation + 1, 1);
  w.dilation[0] = positive_option(call, activation + 2, 1);
  wick_attrs attrs = {.window = slide_over(call, l->x->type.shape, w), .nhwc = true};
  attrs.groups = wick_dim(l->x, 3) / wick_dim(weights, 1);
  wick_node *y = wick_convolve(call->b, &wick_op_conv, l->x, weights, l->bias, &attrs);
  return wick_tfl_activate(call, wick_tfl_prescribe_layer(call->b->ctx, y, &l->filters),
                           activation);
}

static wick_node *conv_2d(wick_tfl_call *call) {
  enum { ACTIVATION = 3, BIAS_TYPE = 6 };
  layer l = read_layer(call, 0, 4, 0, has_wide_sums(call, BIAS_TYPE));
  return convolve(call, &l, wick_permute(call->b, l.weights, WICK_TO_NCHW), ACTIVATION);
}

static wick_node *depthwise_conv_2d(wick_tfl_call *call) {
  enum { ACTIVATION = 4 };
  const wick_tflite_tensor *bias = wick_tfl_optional(call, 2);
  layer l = read_layer(call, 0, 4, 3, !bias || bias->type != WICK_TFLITE_INT32);
  wick_expect(call->b, wick_dim(l.weights, 0) == 1);
  return convolve(call, &l, wick_permute(call->b, l.weights, WICK_SHAPE(3, 0, 1, 2)), ACTIVATION);
}

/* Its padding is that of the convolution that would go the other way. */
static wick_node *transpose_conv(wick_tfl_call *call) {
  enum { ACTIVATION = 3 };
  wick_builder *b = call->b;
  layer l = read_layer(call, 2, 4, 0, true);
  const wick_tflite_tensor *result = wick_tfl_output(call, 0);
  const wick_node *sizes = wick_tfl_operand(call, 0);
  /* TFLite Micro never reads the sizes, so a model may leave them open. */
  bool is_open = !WICK_IS(sizes, constant) && !call->scope->importer->is_resized;
  wick_shape shape = is_open ? result->shape : wick_tfl_known_shape(call, 0);
  wick_expect(b, wick_rank(l.x) == 4 && wick_shape_is_valid(shape));
  wick_window w = {{wick_dim(l.weights, 1), wick_dim(l.weights, 2)}, .dilation = {1, 1}};
  w = slide_over(call, shape, w);
  for (int i = 0; i < 2; i++) {
    int64_t whole = (wick_dim(l.x, 1 + i) - 1) * w.stride[i] + w.kernel[i];
    w.after[i] = whole - w.before[i] - shape.dims[1 + i];
  }
  wick_node *y = wick_convolve(b, &wick_op_conv_transpose, l.x,
                               wick_permute(b, l.weights, WICK_SHAPE(3, 0, 1, 2)), l.bias,
                               &(wick_attrs){.window = w, .nhwc = true});
  return wick_tfl_activate(call, wick_tfl_prescribe_layer(b->ctx, y, &l.filters), ACTIVATION);
}

/* ---- Products ---- */

/* The product of two variables gets 16 bits, until a bias joins it. */
static wick_node *multiply_and_add(wick_tfl_call *call, const layer *l, wick_node *x) {
  wick_builder *b = call->b;
  wick_node *y = wick_product(b, x, wick_transpose(b, l->weights, 0, 1));
  wick_range reach = wick_reach_of(l->filters.result);
  wick_quant wide = {WICK_I16, 4 * fmaxf(-reach.low, reach.high) / INT16_MAX};
  return l->bias ? wick_add(b, wick_give_scale(y, wide), l->bias) : y;
}

static wick_node *fully_connected(wick_tfl_call *call) {
  enum { ACTIVATION, WEIGHTS_FORMAT, KEEP_DIMS, BIAS_TYPE = 4 };
  wick_builder *b = call->b;
  if (wick_tfl_byte_option(call, WEIGHTS_FORMAT))
    wick_refuse(b, "a layer with shuffled weights", "convert the model with TensorFlow 2");
  layer l = read_layer(call, 0, 2, 0, has_wide_sums(call, BIAS_TYPE));
  int64_t terms = wick_dim(l.weights, 1);
  wick_node *x = l.x;
  if (!wick_tfl_byte_option(call, KEEP_DIMS) || wick_rank(x) == 0 || wick_dim(x, -1) != terms)
    x = wick_reshape(b, x, WICK_SHAPE(wick_size(x) / terms, terms));
  bool is_known = wick_tfl_value_of(call->scope, wick_tfl_input(call, 1)).is_known;
  wick_node *y = is_known || l.filters.result.scale == 0 ? wick_linear(b, x, l.weights, l.bias)
                                                         : multiply_and_add(call, &l, x);
  return wick_tfl_activate(call, wick_tfl_prescribe_layer(b->ctx, y, &l.filters), ACTIVATION);
}

static wick_node *matrices(wick_tfl_call *call, size_t index, bool transposed) {
  wick_node *x = wick_tfl_operand(call, index);
  wick_expect(call->b, wick_rank(x) >= 2);
  return transposed ? wick_transpose(call->b, x, wick_rank(x) - 2, wick_rank(x) - 1) : x;
}

static wick_node *batch_matmul(wick_tfl_call *call) {
  enum { TRANSPOSE_X, TRANSPOSE_Y };
  wick_builder *b = call->b;
  wick_node *x = matrices(call, 0, wick_tfl_byte_option(call, TRANSPOSE_X));
  bool is_transposed = wick_tfl_byte_option(call, TRANSPOSE_Y);
  const wick_tflite_tensor *stored = wick_tfl_value_of(call->scope, wick_tfl_input(call, 1)).stored;
  int rank = stored ? stored->shape.rank : 0;
  if (!wick_tfl_is_quantized(stored) || stored->type == WICK_TFLITE_INT16 || rank < 2 ||
      rank > wick_rank(x) || wick_elements_between(stored->shape, 0, rank - 2) != 1)
    return wick_product(b, x, matrices(call, 1, is_transposed));
  layer l = read_layer(call, 0, rank, rank - 1 - is_transposed, true);
  wick_node *weights =
      wick_regroup(b, matrices(call, 1, !is_transposed), 0, rank - 2, WICK_SCALAR_SHAPE);
  return wick_tfl_prescribe_layer(b->ctx, wick_linear(b, x, weights, l.bias), &l.filters);
}

/* ---- Pools ---- */

enum { POOL_WIDTH = 3, POOL_HEIGHT, POOL_ACTIVATION };

static wick_node *slide_pool(wick_tfl_call *call, const wick_op *op, wick_node *x) {
  wick_window w = {{positive_option(call, POOL_HEIGHT, 0)}, .dilation = {1, 1}};
  w.kernel[1] = positive_option(call, POOL_WIDTH, 0);
  wick_attrs attrs = {.window = slide_over(call, x->type.shape, w), .nhwc = true};
  return wick_build(call->b, op, &x, 1, &attrs);
}

/* An average's ties go away from the stored 0. */
static wick_node *pool(wick_tfl_call *call) {
  wick_node *y = slide_pool(call, call->builtin->data, wick_tfl_operand(call, 0));
  wick_given given = {.result = wick_tfl_result_quant(call),
                      .tie_origin =
                          wick_tfl_output(call, 0)->type == WICK_TFLITE_UINT8 ? INT8_MIN : 0};
  if (WICK_IS(y, avg_pool) && given.result.scale != 0)
    wick_prescribe(call->b->ctx, y, given);
  return wick_tfl_activate(call, y, POOL_ACTIVATION);
}

static wick_node *l2_pool(wick_tfl_call *call) {
  wick_node *squares = wick_power(call->b, wick_tfl_operand(call, 0), 2);
  wick_node *y = wick_unary(call->b, &wick_op_sqrt, slide_pool(call, &wick_op_avg_pool, squares));
  return wick_tfl_activate(call, y, POOL_ACTIVATION);
}

const wick_tfl_builtin wick_tfl_layers[] = {
    {WICK_TFLITE_OP_CONV_2D, conv_2d},
    {WICK_TFLITE_OP_DEPTHWISE_CONV_2D, depthwise_conv_2d},
    {WICK_TFLITE_OP_TRANSPOSE_CONV, transpose_conv},
    {WICK_TFLITE_OP_FULLY_CONNECTED, fully_connected},
    {WICK_TFLITE_OP_BATCH_MATMUL, batch_matmul},
    {WICK_TFLITE_OP_AVERAGE_POOL_2D, pool, &wick_op_avg_pool, WICK_TFL_KEEPS_INTEGERS},
    {WICK_TFLITE_OP_MAX_POOL_2D, pool, &wick_op_max_pool, WICK_TFL_KEEPS_INTEGERS},
    {WICK_TFLITE_OP_L2_POOL_2D, l2_pool},
    {0},
};
