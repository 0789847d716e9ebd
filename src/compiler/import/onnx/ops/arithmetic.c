/* Elementwise arithmetic, logic and casts. */
#include <float.h>
#include <math.h>

#include "compiler/import/onnx/ops/call.h"

static wick_node *unary(wick_onnx_call *call) {
  return wick_unary(call->b, call->op->data, wick_onnx_input(call, 0));
}

static wick_node *both(wick_onnx_call *call, const wick_op *op) {
  wick_node *x = wick_onnx_input(call, 0);
  return wick_binary(call->b, op, x, wick_onnx_input(call, 1));
}

static wick_node *binary(wick_onnx_call *call) {
  return both(call, call->op->data);
}

static wick_node *variadic(wick_onnx_call *call) {
  wick_nodes all = wick_onnx_all_inputs(call);
  wick_node *result = all.items[0];
  for (size_t i = 1; i < all.count; i++)
    result = wick_binary(call->b, call->op->data, result, all.items[i]);
  return result;
}

static wick_node *mean(wick_onnx_call *call) {
  wick_node *sum = variadic(call);
  return wick_with_scalar(call->b, &wick_op_div, sum, (double)call->inputs.count);
}

static wick_node *divide(wick_onnx_call *call) {
  return both(call, wick_is_float(wick_onnx_input(call, 0)) ? &wick_op_div : &wick_op_trunc_div);
}

static wick_node *modulo(wick_onnx_call *call) {
  if (wick_onnx_int(call, "fmod", 0))
    return both(call, &wick_op_fmod);
  wick_node *x = wick_onnx_input(call, 0);
  return wick_floored_remainder(call->b, x, wick_onnx_input(call, 1));
}

/* The result has the base's dtype, whatever the exponent's. */
static wick_node *power(wick_onnx_call *call) {
  wick_builder *b = call->b;
  wick_node *x = wick_onnx_input(call, 0), *y = wick_onnx_input(call, 1);
  wick_dtype dtype = x->type.dtype, common = wick_is_float(y) ? WICK_F32 : dtype;
  x = wick_cast(b, x, common);
  double exponent;
  if (wick_size(y) == 1 && wick_is_uniform(y, &exponent))
    x = wick_power(b, wick_raise_rank(b, x, wick_rank(y)), exponent);
  else
    x = wick_binary(b, &wick_op_pow, x, wick_cast(b, y, common));
  return wick_cast(b, x, dtype);
}

static wick_node *shift(wick_onnx_call *call) {
  bool is_right = wick_onnx_choice(call, "direction", "LEFT RIGHT");
  return both(call, is_right ? &wick_op_shift_right : &wick_op_shift_left);
}

static wick_node *where(wick_onnx_call *call) {
  wick_nodes in = wick_onnx_all_inputs(call);
  wick_expect(call->b, in.count == 3);
  return wick_where(call->b, in.items[0], in.items[1], in.items[2]);
}

static wick_node *is_nan(wick_onnx_call *call) {
  wick_node *x = wick_onnx_input(call, 0);
  return wick_is_nan(call->b, x);
}

static wick_node *is_infinite(wick_onnx_call *call) {
  wick_builder *b = call->b;
  wick_node *x = wick_onnx_input(call, 0);
  bool below = wick_onnx_int(call, "detect_negative", 1);
  bool above = wick_onnx_int(call, "detect_positive", 1);
  if (!below && !above)
    return wick_with_scalar(b, &wick_op_gt, x, INFINITY);
  x = below && above ? wick_unary(b, &wick_op_abs, x) : x;
  return wick_with_scalar(b, &wick_op_eq, x, above ? INFINITY : -INFINITY);
}

/* Gives NaN if the bound is only known when the model runs. Exporters write the largest float for
 * no bound. */
static double clip_bound(wick_onnx_call *call, const char *name, size_t index, double outwards) {
  const wick_node *given = wick_onnx_nonempty(call, index);
  double bound = wick_onnx_real(call, name, outwards);
  if (given && !(wick_size(given) == 1 && wick_is_uniform(given, &bound)))
    return NAN;
  return fabs(bound) >= FLT_MAX && bound * outwards > 0 ? outwards : bound;
}

static wick_node *clip(wick_onnx_call *call) {
  wick_builder *b = call->b;
  wick_node *x = wick_onnx_input(call, 0);
  double low = clip_bound(call, "min", 1, -INFINITY), high = clip_bound(call, "max", 2, INFINITY);
  if (isnan(low))
    x = wick_binary(b, &wick_op_maximum, x, wick_onnx_input(call, 1));
  x = wick_clamp(b, x, isnan(low) ? -INFINITY : low, isnan(high) ? INFINITY : high);
  return isnan(high) ? wick_binary(b, &wick_op_minimum, x, wick_onnx_input(call, 2)) : x;
}

static wick_node *cast(wick_onnx_call *call) {
  wick_onnx_ignore(call, "saturate round_mode"); /* of 8-bit floats */
  wick_expect(call->b, wick_onnx_int(call, "to", 0) != 0);
  wick_node *x = wick_onnx_input(call, 0);
  return wick_cast(call->b, x, wick_onnx_dtype_attribute(call, "to", WICK_F32));
}

static wick_node *cast_like(wick_onnx_call *call) {
  wick_onnx_ignore(call, "saturate round_mode");
  if (wick_onnx_input_value(call, 1).element)
    wick_refuse(call->b, "a cast to integers of that width", "use int8, int16 or int32");
  wick_node *x = wick_onnx_input(call, 0);
  return wick_cast(call->b, x, wick_onnx_input(call, 1)->type.dtype);
}

const wick_onnx_op wick_onnx_arithmetic_ops[] = {
    {"Abs", unary, &wick_op_abs},
    {"Acos", unary, &wick_op_acos},
    {"Acosh", unary, &wick_op_acosh},
    {"Asin", unary, &wick_op_asin},
    {"Asinh", unary, &wick_op_asinh},
    {"Atan", unary, &wick_op_atan},
    {"Atanh", unary, &wick_op_atanh},
    {"Ceil", unary, &wick_op_ceil},
    {"Cos", unary, &wick_op_cos},
    {"Cosh", unary, &wick_op_cosh},
    {"Erf", unary, &wick_op_erf},
    {"Exp", unary, &wick_op_exp},
    {"Expm1", unary, &wick_op_expm1},
    {"Floor", unary, &wick_op_floor},
    {"Log", unary, &wick_op_log},
    {"Log1p", unary, &wick_op_log1p},
    {"Neg", unary, &wick_op_neg},
    {"Not BitwiseNot", unary, &wick_op_not},
    {"Reciprocal", unary, &wick_op_reciprocal},
    {"Round", unary, &wick_op_round},
    {"Sigmoid", unary, &wick_op_sigmoid},
    {"Sign", unary, &wick_op_sign},
    {"Sin", unary, &wick_op_sin},
    {"Sinh", unary, &wick_op_sinh},
    {"Sqrt", unary, &wick_op_sqrt},
    {"Tan", unary, &wick_op_tan},
    {"Tanh", unary, &wick_op_tanh},
    {"Add", binary, &wick_op_add},
    {"Sub", binary, &wick_op_sub},
    {"Mul", binary, &wick_op_mul},
    {"And BitwiseAnd", binary, &wick_op_and},
    {"Or BitwiseOr", binary, &wick_op_or},
    {"Xor BitwiseXor", binary, &wick_op_xor},
    {"Equal", binary, &wick_op_eq},
    {"Greater", binary, &wick_op_gt},
    {"GreaterOrEqual", binary, &wick_op_ge},
    {"Less", binary, &wick_op_lt},
    {"LessOrEqual", binary, &wick_op_le},
    {"Max", variadic, &wick_op_maximum},
    {"Min", variadic, &wick_op_minimum},
    {"Sum", variadic, &wick_op_add},
    {"Mean", mean, &wick_op_add},
    {"Div", divide},
    {"Mod", modulo},
    {"Pow", power},
    {"BitShift", shift},
    {"Where", where},
    {"IsNaN", is_nan},
    {"IsInf", is_infinite},
    {"Clip", clip},
    {"Cast", cast, NULL, WICK_ONNX_RETYPES},
    {"CastLike", cast_like, NULL, WICK_ONNX_RETYPES},
    {0},
};
