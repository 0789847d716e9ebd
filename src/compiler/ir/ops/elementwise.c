/* Operators whose every result depends on one element of each operand. */
#include <math.h>

#include "compiler/ir/ops/support.h"

static wick_shape broadcast_shape(wick_context *ctx, const wick_node *node) {
  wick_shape shape = node->in[0]->type.shape;
  for (int i = 1; i < node->in_count; i++) {
    REQUIRE(wick_rank(node->in[i]) == shape.rank, "operands of one rank");
    for (int axis = 0; axis < shape.rank; axis++) {
      int64_t length = wick_dim(node->in[i], axis);
      REQUIRE(length == 1 || shape.dims[axis] == 1 || length == shape.dims[axis],
              "shapes that broadcast");
      shape.dims[axis] = length == 1 ? shape.dims[axis] : length;
    }
  }
  return shape;
}

/* The last two operands are the data. */
static wick_type infer_any(wick_context *ctx, const wick_node *node) {
  wick_dtype dtype = node->in[node->in_count - 1]->type.dtype;
  REQUIRE(node->in[WICK_MAX(node->in_count - 2, 0)]->type.dtype == dtype, "operands of one dtype");
  return (wick_type){dtype, broadcast_shape(ctx, node)};
}

static wick_type infer_float(wick_context *ctx, const wick_node *node) {
  REQUIRE(wick_is_float(node->in[0]), "floats");
  return infer_any(ctx, node);
}

static wick_type infer_bits(wick_context *ctx, const wick_node *node) {
  REQUIRE(!wick_is_float(node->in[0]), "integers or bools");
  return infer_any(ctx, node);
}

static wick_type infer_test(wick_context *ctx, const wick_node *node) {
  return (wick_type){WICK_BOOL, infer_any(ctx, node).shape};
}

static wick_type infer_where(wick_context *ctx, const wick_node *node) {
  REQUIRE(node->in[0]->type.dtype == WICK_BOOL, "a bool condition");
  return infer_any(ctx, node);
}

static wick_type infer_cast(wick_context *ctx, const wick_node *node) {
  return (wick_type){infer_declared(ctx, node).dtype, node->in[0]->type.shape};
}

static wick_type infer_quantize(wick_context *ctx, const wick_node *node) {
  const wick_attrs *attrs = &node->attrs;
  wick_type type = infer_cast(ctx, node);
  REQUIRE(node->in[0]->type.dtype == WICK_F32 && !wick_dtype_is_float(type.dtype) &&
              attrs->scale > 0,
          "f32, an integer dtype and a scale");
  REQUIRE(attrs->low >= (double)wick_dtype_min(type.dtype) && attrs->low <= attrs->high &&
              attrs->high <= fmin((double)wick_dtype_max(type.dtype), INT32_MAX),
          "bounds within its dtype");
  return type;
}

static wick_type infer_dequantize(wick_context *ctx, const wick_node *node) {
  REQUIRE(!wick_is_float(node->in[0]) && node->attrs.scale > 0, "integers and a scale");
  return (wick_type){WICK_F32, node->in[0]->type.shape};
}

static wick_type infer_dequantize_channels(wick_context *ctx, const wick_node *node) {
  wick_node *const *in = node->in;
  REQUIRE(!wick_is_float(in[0]) && node->attrs.axis >= 0 && node->attrs.axis < wick_rank(in[0]),
          "integers and one of their axes");
  wick_shape channels = WICK_SHAPE(wick_dim(in[0], node->attrs.axis));
  REQUIRE(wick_type_equal(in[1]->type, (wick_type){WICK_F64, channels}) &&
              wick_type_equal(in[2]->type, (wick_type){WICK_I64, channels}),
          "an f64 scale and an i64 zero point for each channel");
  return (wick_type){WICK_F32, in[0]->type.shape};
}

static bool call_plain(wick_call *call, const wick_node *node) {
  wick_node *const *in = node->in;
  switch (node->in_count) {
  case 1: return wick_call_kernel(call, node->op->kernel, "vr", in[0]);
  case 2: return wick_call_kernel(call, node->op->kernel, "vvr", in[0], in[1]);
  default: return wick_call_kernel(call, node->op->kernel, "vvvr", in[0], in[1], in[2]);
  }
}

static bool call_with_alpha(wick_call *call, const wick_node *node) {
  return wick_call_kernel(call, node->op->kernel, "vvir", node->in[0], node->in[1], (int64_t)1);
}

static bool call_rounding(wick_call *call, const wick_node *node) {
  return wick_call_kernel(call, node->op->kernel, "vvtr", node->in[0], node->in[1],
                          WICK_IS(node, floor_div) ? "floor" : "trunc");
}

/* `outwards` is the infinity that means no bound. */
static wick_arg clamp_bound(const wick_node *node, double bound, double outwards) {
  if (bound == outwards)
    return (wick_arg){WICK_ARG_NONE};
  if (wick_is_float(node))
    return (wick_arg){WICK_ARG_REAL, .real = bound};
  wick_dtype dtype = node->type.dtype;
  return (wick_arg){WICK_ARG_INT, bound >= (double)wick_dtype_max(dtype)   ? wick_dtype_max(dtype)
                                  : bound <= (double)wick_dtype_min(dtype) ? wick_dtype_min(dtype)
                                                                           : (int64_t)bound};
}

static bool call_clamp(wick_call *call, const wick_node *node) {
  wick_call_kernel(call, "aten::clamp.out", "vnnr", node->in[0]);
  call->args.items[1] = clamp_bound(node, node->attrs.low, -INFINITY);
  call->args.items[2] = clamp_bound(node, node->attrs.high, INFINITY);
  return true;
}

static bool call_cast(wick_call *call, const wick_node *node) {
  return wick_call_kernel(call, "aten::_to_copy.out", "vbnr", node->in[0], false);
}

static bool call_quantize(wick_call *call, const wick_node *node) {
  const wick_attrs *attrs = &node->attrs;
  return wick_call_kernel(call, "quantized_decomposed::quantize_per_tensor.out", "vdiiiir",
                          node->in[0], attrs->scale, attrs->zero_point, (int64_t)attrs->low,
                          (int64_t)attrs->high, (int64_t)attrs->dtype);
}

static bool call_dequantize(wick_call *call, const wick_node *node) {
  wick_dtype dtype = node->in[0]->type.dtype;
  return wick_call_kernel(call, "quantized_decomposed::dequantize_per_tensor.out", "vdiiiinr",
                          node->in[0], node->attrs.scale, node->attrs.zero_point,
                          wick_dtype_min(dtype), wick_dtype_max(dtype), (int64_t)dtype);
}

static bool call_dequantize_channels(wick_call *call, const wick_node *node) {
  wick_dtype dtype = node->in[0]->type.dtype;
  return wick_call_kernel(call, "quantized_decomposed::dequantize_per_channel.out", "vvviiiinr",
                          node->in[0], node->in[1], node->in[2], (int64_t)node->attrs.axis,
                          wick_dtype_min(dtype), wick_dtype_max(dtype), (int64_t)dtype);
}

/* Rules for the quantizer */

static wick_bound bound_sum(wick_context *ctx, const wick_node *node, const wick_bound *bounds) {
  (void)ctx;
  wick_bound x = bounds[node->in[0]->id], y = bounds[node->in[1]->id];
  if (!wick_is_bounded(x) || !wick_is_bounded(y))
    return WICK_UNBOUNDED;
  y = WICK_IS(node, sub) ? wick_bound_times(y, -1) : y;
  return (wick_bound){x.low + y.low, x.high + y.high};
}

/* The other operand may come to lie anywhere in its range, which holds zero. */
static wick_range need_of_sum(const wick_demand *demand, const wick_node *node, int index) {
  wick_range need = demand->need, other = demand->extremes[node->in[1 - index]->id].all;
  other = (wick_range){fminf(other.low, 0), fmaxf(other.high, 0)};
  if (WICK_IS(node, add))
    return (wick_range){need.low - other.high, need.high - other.low};
  return index == 0 ? (wick_range){need.low + other.low, need.high + other.high}
                    : (wick_range){other.low - need.high, other.high - need.low};
}

static wick_gain_rule gain_of_sum(const wick_node *node, int index) {
  (void)node, (void)index;
  return WICK_GAIN_ADDS;
}

static wick_bound bound_mul(wick_context *ctx, const wick_node *node, const wick_bound *bounds) {
  (void)ctx;
  return wick_bound_product(bounds[node->in[0]->id], bounds[node->in[1]->id]);
}

static wick_range need_of_mul(const wick_demand *demand, const wick_node *node, int index) {
  double factor;
  if (index != 0 || !wick_is_uniform(node->in[1], &factor) || factor == 0)
    return WICK_ALL_VALUES;
  float a = (float)(demand->need.low / factor), b = (float)(demand->need.high / factor);
  return factor > 0 ? (wick_range){a, b} : (wick_range){b, a};
}

/* A constant for each channel absorbs a gain. Otherwise the larger operand carries it. */
static wick_gain_rule gain_of_mul(const wick_node *node, int index) {
  const wick_node *x = node->in[0], *y = node->in[1];
  int64_t channels = wick_dim(node, -1);
  if (wick_is_own_constant(y) && wick_dim(y, -1) == channels && wick_dim(x, -1) == channels)
    return WICK_GAIN_ABSORBED;
  return index == (wick_size(y) > wick_size(x)) ? WICK_GAIN_PASSES : WICK_GAIN_INDEPENDENT;
}

static void absorb_in_mul(wick_context *ctx, wick_node *node, const float *before,
                          const float *after) {
  wick_scale_channels(ctx, node->in[1], before, after);
}

static wick_bound bound_div(wick_context *ctx, const wick_node *node, const wick_bound *bounds) {
  (void)ctx;
  wick_bound y = bounds[node->in[1]->id];
  if (!wick_is_bounded(y) || !(y.low * y.high > 0))
    return WICK_UNBOUNDED;
  return wick_bound_product(bounds[node->in[0]->id], (wick_bound){1 / y.high, 1 / y.low});
}

static wick_bound bound_hypot(wick_context *ctx, const wick_node *node, const wick_bound *bounds) {
  (void)ctx;
  wick_bound x = bounds[node->in[0]->id], y = bounds[node->in[1]->id];
  double squares = wick_bound_product(x, x).high + wick_bound_product(y, y).high;
  return (wick_bound){0, sqrt(squares + node->attrs.epsilon)};
}

static wick_bound bound_clamp(wick_context *ctx, const wick_node *node, const wick_bound *bounds) {
  (void)ctx;
  wick_bound x = bounds[node->in[0]->id];
  return (wick_bound){fmin(fmax(x.low, node->attrs.low), node->attrs.high),
                      fmin(fmax(x.high, node->attrs.low), node->attrs.high)};
}

static wick_range need_of_clamp(const wick_demand *demand, const wick_node *node, int index) {
  (void)index;
  wick_range ends = {(float)node->attrs.low, (float)node->attrs.high};
  return (wick_range){wick_clamp_to(demand->need.low, ends),
                      wick_clamp_to(demand->need.high, ends)};
}

static wick_scale_rule scale_of_clamp(const wick_node *node) {
  (void)node;
  return WICK_CLAMPS;
}

/* Any other bound would have to differ by channel. */
static wick_gain_rule gain_of_clamp(const wick_node *node, int index) {
  (void)index;
  bool is_relu = node->attrs.low == 0 && node->attrs.high == INFINITY;
  return is_relu ? WICK_GAIN_PASSES : WICK_GAIN_BLOCKED;
}

static wick_bound bound_cast(wick_context *ctx, const wick_node *node, const wick_bound *bounds) {
  (void)ctx, (void)bounds;
  wick_dtype from = node->in[0]->type.dtype;
  if (wick_dtype_size(from) > 2)
    return WICK_UNBOUNDED;
  return (wick_bound){(double)wick_dtype_min(from), (double)wick_dtype_max(from)};
}

/* The operators */

#define WITH_RULES(name, operands, traits, infer, call, aten, ...)                                 \
  const wick_op wick_op_##name = {#name,        operands, "",   WICK_ELEMENTWISE | (traits),       \
                                  infer,        call,     NULL, "aten::" aten,                     \
                                  {__VA_ARGS__}}
#define ELEMENTWISE(...) WITH_RULES(__VA_ARGS__, NULL)
#define UNARY(name, infer) ELEMENTWISE(name, 1, 0, infer, call_plain, #name ".out")
#define STEEP(name) ELEMENTWISE(name, 1, WICK_STEEP_AT_ZERO, infer_float, call_plain, #name ".out")

WITH_RULES(add, 2, WICK_COMMUTES, infer_any, call_with_alpha, "add.out", bound_sum, need_of_sum,
           .gain = gain_of_sum);
WITH_RULES(sub, 2, 0, infer_any, call_with_alpha, "sub.out", bound_sum, need_of_sum,
           .gain = gain_of_sum);
WITH_RULES(mul, 2, WICK_COMMUTES, infer_any, call_plain, "mul.out", bound_mul, need_of_mul,
           .gain = gain_of_mul, absorb_in_mul);
WITH_RULES(div, 2, 0, infer_float, call_plain, "div.out", bound_div);
ELEMENTWISE(floor_div, 2, 0, infer_any, call_rounding, "div.out_mode");
ELEMENTWISE(trunc_div, 2, 0, infer_any, call_rounding, "div.out_mode");
ELEMENTWISE(remainder, 2, 0, infer_any, call_plain, "remainder.Tensor_out");
ELEMENTWISE(fmod, 2, 0, infer_any, call_plain, "fmod.Tensor_out");
ELEMENTWISE(pow, 2, 0, infer_any, call_plain, "pow.Tensor_Tensor_out");
ELEMENTWISE(atan2, 2, 0, infer_float, call_plain, "atan2.out");
WITH_RULES(minimum, 2, WICK_COMMUTES, infer_any, call_plain, "minimum.out", wick_within_operands,
           wick_need_same);
WITH_RULES(maximum, 2, WICK_COMMUTES, infer_any, call_plain, "maximum.out", wick_within_operands,
           wick_need_same);
ELEMENTWISE(eq, 2, WICK_COMMUTES, infer_test, call_plain, "eq.Tensor_out");
ELEMENTWISE(ne, 2, WICK_COMMUTES, infer_test, call_plain, "ne.Tensor_out");
ELEMENTWISE(lt, 2, 0, infer_test, call_plain, "lt.Tensor_out");
ELEMENTWISE(le, 2, 0, infer_test, call_plain, "le.Tensor_out");
ELEMENTWISE(gt, 2, 0, infer_test, call_plain, "gt.Tensor_out");
ELEMENTWISE(ge, 2, 0, infer_test, call_plain, "ge.Tensor_out");
ELEMENTWISE(and, 2, WICK_COMMUTES, infer_bits, call_plain, "bitwise_and.Tensor_out");
ELEMENTWISE(or, 2, WICK_COMMUTES, infer_bits, call_plain, "bitwise_or.Tensor_out");
ELEMENTWISE(xor, 2, WICK_COMMUTES, infer_bits, call_plain, "bitwise_xor.Tensor_out");
ELEMENTWISE(not, 1, 0, infer_bits, call_plain, "bitwise_not.out");
ELEMENTWISE(shift_left, 2, 0, infer_bits, call_plain, "bitwise_left_shift.Tensor_out");
ELEMENTWISE(shift_right, 2, 0, infer_bits, call_plain, "bitwise_right_shift.Tensor_out");
WITH_RULES(where, 3, 0, infer_where, call_plain, "where.self_out", wick_within_operands,
           wick_need_same);
UNARY(neg, infer_any);
UNARY(abs, infer_any);
UNARY(sign, infer_any);
UNARY(ceil, infer_any);
UNARY(floor, infer_any);
UNARY(round, infer_any);
UNARY(trunc, infer_any);
UNARY(exp, infer_float);
UNARY(expm1, infer_float);
STEEP(log);
STEEP(log1p);
STEEP(sqrt);
STEEP(rsqrt);
STEEP(reciprocal);
UNARY(erf, infer_float);
UNARY(sin, infer_float);
UNARY(cos, infer_float);
UNARY(tan, infer_float);
UNARY(asin, infer_float);
UNARY(acos, infer_float);
UNARY(atan, infer_float);
UNARY(sinh, infer_float);
UNARY(cosh, infer_float);
UNARY(tanh, infer_float);
UNARY(asinh, infer_float);
UNARY(acosh, infer_float);
UNARY(atanh, infer_float);
UNARY(sigmoid, infer_float);

static wick_node *expand_hypot(wick_builder *b, const wick_node *node) {
  wick_node *sum = wick_mul(b, node->in[0], node->in[0]);
  sum = wick_add(b, sum, wick_mul(b, node->in[1], node->in[1]));
  if (node->attrs.epsilon != 0)
    sum = wick_with_scalar(b, &wick_op_add, sum, node->attrs.epsilon);
  return wick_unary(b, &wick_op_sqrt, sum);
}

const wick_op wick_op_hypot = {"hypot",
                               2,
                               "epsilon",
                               WICK_ELEMENTWISE,
                               infer_float,
                               .expand = expand_hypot,
                               .rules = {bound_hypot}};
const wick_op wick_op_clamp = {
    "clamp",
    1,
    "low high",
    WICK_ELEMENTWISE,
    infer_any,
    call_clamp,
    .rules = {bound_clamp, need_of_clamp, scale_of_clamp, gain_of_clamp}};
const wick_op wick_op_cast = {
    "cast", 1, "", WICK_ELEMENTWISE, infer_cast, call_cast, .rules = {bound_cast}};
const wick_op wick_op_quantize = {
    "quantize", 1, "scale zero_point low high", WICK_ELEMENTWISE, infer_quantize, call_quantize};
const wick_op wick_op_dequantize = {
    "dequantize", 1, "scale zero_point", WICK_ELEMENTWISE, infer_dequantize, call_dequantize};
const wick_op wick_op_dequantize_channels = {
    "dequantize_channels", 3, "axis", 0, infer_dequantize_channels, call_dequantize_channels};

static wick_node *build_aligned(wick_builder *b, const wick_op *op, wick_node **operands,
                                int count) {
  int rank = 0;
  for (int i = 0; i < count; i++)
    rank = WICK_MAX(rank, wick_rank(operands[i]));
  for (int i = 0; i < count; i++)
    operands[i] = wick_raise_rank(b, operands[i], rank);
  return wick_build(b, op, operands, count, NULL);
}

wick_node *wick_unary(wick_builder *b, const wick_op *op, wick_node *x) {
  return wick_build(b, op, &x, 1, NULL);
}

wick_node *wick_binary(wick_builder *b, const wick_op *op, wick_node *x, wick_node *y) {
  return build_aligned(b, op, WICK_OPERANDS(x, y));
}

wick_node *wick_with_scalar(wick_builder *b, const wick_op *op, wick_node *x, double y) {
  return wick_binary(b, op, x, wick_scalar_like(b, x, y));
}

wick_node *wick_add(wick_builder *b, wick_node *x, wick_node *y) {
  return wick_binary(b, &wick_op_add, x, y);
}

wick_node *wick_sub(wick_builder *b, wick_node *x, wick_node *y) {
  return wick_binary(b, &wick_op_sub, x, y);
}

wick_node *wick_mul(wick_builder *b, wick_node *x, wick_node *y) {
  return wick_binary(b, &wick_op_mul, x, y);
}

wick_node *wick_div(wick_builder *b, wick_node *x, wick_node *y) {
  return wick_binary(b, &wick_op_div, x, y);
}

wick_node *wick_clamp(wick_builder *b, wick_node *x, double low, double high) {
  if (low == -INFINITY && high == INFINITY)
    return x;
  /* As in PyTorch, the upper bound wins. */
  return wick_build(b, &wick_op_clamp, &x, 1, &(wick_attrs){.low = fmin(low, high), .high = high});
}

wick_node *wick_where(wick_builder *b, wick_node *condition, wick_node *x, wick_node *y) {
  return build_aligned(b, &wick_op_where, WICK_OPERANDS(condition, x, y));
}

wick_node *wick_cast(wick_builder *b, wick_node *x, wick_dtype dtype) {
  if (x->type.dtype == dtype)
    return x;
  return wick_build(b, &wick_op_cast, &x, 1, &(wick_attrs){.dtype = dtype});
}

wick_node *wick_quantize(wick_builder *b, wick_node *x, wick_quant quant) {
  wick_attrs attrs = {.dtype = quant.dtype, .scale = quant.scale, .zero_point = quant.zero_point};
  attrs.low = (double)wick_dtype_min(quant.dtype);
  attrs.high = (double)wick_dtype_max(quant.dtype);
  return wick_build(b, &wick_op_quantize, &x, 1, &attrs);
}

wick_node *wick_dequantize(wick_builder *b, wick_node *x, wick_quant quant) {
  return wick_build(b, &wick_op_dequantize, &x, 1,
                    &(wick_attrs){.scale = quant.scale, .zero_point = quant.zero_point});
}

wick_quant wick_stated_quant(const wick_node *node) {
  const wick_node *integers = WICK_IS(node, quantize) ? node : node->in[0];
  return (wick_quant){integers->type.dtype, (float)node->attrs.scale,
                      (int32_t)node->attrs.zero_point};
}
