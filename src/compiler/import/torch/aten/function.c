/* Activations and other functions of one tensor. They are spelled out in full: for an integer NPU,
 * a later pass makes one table of each. */
#include <float.h>
#include <math.h>

#include "base/text.h"
#include "compiler/import/torch/aten/common.h"
#include "compiler/ir/activations.h"

static wick_node *unary(wick_aten_call *call) {
  return wick_unary(call->b, call->op->data, wick_aten_promoted_self(call));
}

static wick_node *rounding(wick_aten_call *call) {
  wick_builder *b = call->b;
  wick_node *x = wick_aten_self(call);
  double decimals = (double)wick_aten_int(call, "decimals", 0), unit = pow(10, fabs(decimals));
  if (!wick_is_float(x))
    return x;
  if (decimals == 0)
    return wick_unary(b, call->op->data, x);
  x = wick_with_scalar(b, decimals > 0 ? &wick_op_mul : &wick_op_div, x, unit);
  x = wick_unary(b, call->op->data, x);
  return wick_with_scalar(b, decimals > 0 ? &wick_op_div : &wick_op_mul, x, unit);
}

static wick_node *magnitude(wick_aten_call *call) {
  return wick_aten_is_complex(call, "self")
             ? wick_aten_complex_magnitude(call)
             : wick_unary(call->b, &wick_op_abs, wick_aten_self(call));
}

static wick_node *square(wick_aten_call *call) {
  wick_node *x = wick_aten_promoted_self(call);
  return wick_mul(call->b, x, x);
}

static wick_node *fraction(wick_aten_call *call) {
  wick_node *x = wick_aten_self(call);
  return wick_sub(call->b, x, wick_unary(call->b, &wick_op_trunc, x));
}

static const double ln_2 = M_LN2, ln_10 = M_LN10;

static wick_node *logarithm(wick_aten_call *call) {
  wick_node *natural = wick_unary(call->b, &wick_op_log, wick_aten_promoted_self(call));
  return wick_with_scalar(call->b, &wick_op_div, natural, *(const double *)call->op->data);
}

static wick_node *power_of_two(wick_aten_call *call) {
  wick_node *x = wick_aten_promoted_self(call);
  return wick_binary(call->b, &wick_op_pow, wick_scalar_like(call->b, x, 2), x);
}

static wick_node *entropy(wick_aten_call *call) {
  wick_builder *b = call->b;
  wick_node *x = wick_aten_promoted_self(call);
  wick_node *logarithm = wick_unary(b, &wick_op_log, wick_clamp(b, x, FLT_TRUE_MIN, INFINITY));
  wick_node *y = wick_unary(b, &wick_op_neg, wick_mul(b, x, logarithm));
  wick_node *is_negative = wick_with_scalar(b, &wick_op_lt, x, 0);
  return wick_where(b, is_negative, wick_scalar_like(b, x, -INFINITY), y);
}

static const double degree = M_PI / 180, per_degree = 180 / M_PI;

static wick_node *convert_angle(wick_aten_call *call) {
  return wick_scale(call->b, wick_aten_promoted_self(call), *(const double *)call->op->data);
}

/* The quotient is 1 well before the angle reaches 0. */
static wick_node *sinc(wick_aten_call *call) {
  wick_builder *b = call->b;
  wick_node *x = wick_unary(b, &wick_op_abs, wick_aten_promoted_self(call));
  x = wick_clamp(b, wick_scale(b, x, M_PI), 1e-10, INFINITY);
  return wick_div(b, wick_unary(b, &wick_op_sin, x), x);
}

static wick_node *logit(wick_aten_call *call) {
  wick_builder *b = call->b;
  wick_node *x = wick_aten_promoted_self(call);
  double margin = wick_aten_real(call, "eps", -1);
  if (margin > 0.5) { /* the bounds cross, and the lower is tried first */
    wick_node *is_low = wick_with_scalar(b, &wick_op_lt, x, margin);
    x = wick_clamp(b, x, -INFINITY, 1 - (float)margin);
    x = wick_where(b, is_low, wick_scalar_like(b, x, margin), x);
  } else if (margin >= 0) {
    x = wick_clamp(b, x, margin, 1 - (float)margin);
  }
  return wick_unary(b, &wick_op_log, wick_div(b, x, wick_one_minus(b, x)));
}

static wick_node *nan_to_num(wick_aten_call *call) {
  wick_builder *b = call->b;
  wick_node *x = wick_aten_self(call), *y = x;
  const double from[] = {INFINITY, -INFINITY, NAN};
  const double to[] = {wick_aten_real(call, "posinf", FLT_MAX),
                       wick_aten_real(call, "neginf", -FLT_MAX), wick_aten_real(call, "nan", 0)};
  for (size_t i = 0; wick_is_float(x) && i < WICK_COUNT(from); i++) {
    wick_node *found =
        isnan(from[i]) ? wick_is_nan(b, x) : wick_with_scalar(b, &wick_op_eq, x, from[i]);
    y = wick_where(b, found, wick_scalar_like(b, x, to[i]), y);
  }
  return y;
}

static wick_node *relu(wick_aten_call *call) {
  return wick_clamp(call->b, wick_aten_self(call), 0, INFINITY);
}

static wick_node *relu6(wick_aten_call *call) {
  return wick_clamp(call->b, wick_aten_self(call), 0, 6);
}

static wick_node *hardtanh(wick_aten_call *call) {
  double low = wick_aten_real(call, "min_val", -1), high = wick_aten_real(call, "max_val", 1);
  return wick_clamp(call->b, wick_aten_self(call), fmin(low, high), high);
}

static wick_node *threshold(wick_aten_call *call) {
  wick_node *x = wick_aten_self(call);
  wick_node *low = wick_with_scalar(call->b, &wick_op_le, x, wick_aten_real(call, "threshold", 0));
  return wick_where(call->b, low, wick_aten_promoted(call, "value"), x);
}

static wick_node *leaky_relu(wick_aten_call *call) {
  return wick_leaky_relu(call->b, wick_aten_self(call),
                         wick_aten_real(call, "negative_slope", 0.01));
}

static wick_node *rrelu(wick_aten_call *call) {
  wick_aten_ignore(call, "training noise");
  double slope =
      (wick_aten_real(call, "lower", 0.125) + wick_aten_real(call, "upper", 1.0 / 3)) / 2;
  return wick_leaky_relu(call->b, wick_aten_self(call), slope);
}

static wick_node *prelu(wick_aten_call *call) {
  wick_node *x = wick_aten_self(call);
  return wick_prelu(call->b, x, wick_aten_tensor(call, "weight"), 1);
}

static wick_node *elu(wick_aten_call *call) {
  return wick_elu(call->b, wick_aten_self(call), wick_aten_real(call, "alpha", 1),
                  wick_aten_real(call, "scale", 1), wick_aten_real(call, "input_scale", 1));
}

static wick_node *selu(wick_aten_call *call) {
  return wick_elu(call->b, wick_aten_self(call), 1.6732632423543772, 1.0507009873554805, 1);
}

static wick_node *celu(wick_aten_call *call) {
  double alpha = wick_aten_real(call, "alpha", 1);
  return wick_elu(call->b, wick_aten_self(call), alpha, 1, 1 / alpha);
}

static wick_node *hardsigmoid(wick_aten_call *call) {
  return wick_hard_sigmoid(call->b, wick_aten_self(call));
}

static wick_node *hardswish(wick_aten_call *call) {
  return wick_hard_swish(call->b, wick_aten_self(call));
}

static wick_node *silu(wick_aten_call *call) {
  wick_node *x = wick_aten_self(call);
  return wick_mul(call->b, x, wick_unary(call->b, &wick_op_sigmoid, x));
}

static wick_node *gelu(wick_aten_call *call) {
  const char *approximation = wick_aten_text(call, "approximate");
  return wick_gelu(call->b, wick_aten_self(call), wick_same(approximation, "tanh"));
}

static wick_node *softplus(wick_aten_call *call) {
  return wick_softplus(call->b, wick_aten_self(call), wick_aten_real(call, "beta", 1),
                       wick_aten_real(call, "threshold", 20));
}

static wick_node *log_sigmoid(wick_aten_call *call) {
  return wick_softplus(call->b, wick_aten_self(call), -1, 20);
}

static wick_node *mish(wick_aten_call *call) {
  return wick_mish(call->b, wick_aten_self(call));
}

static wick_node *hardshrink(wick_aten_call *call) {
  wick_builder *b = call->b;
  wick_node *x = wick_aten_self(call), *size = wick_unary(b, &wick_op_abs, x);
  wick_node *small = wick_with_scalar(b, &wick_op_le, size, wick_aten_real(call, "lambd", 0.5));
  return wick_where(b, small, wick_scalar_like(b, x, 0), x);
}

static wick_node *softshrink(wick_aten_call *call) {
  wick_node *x = wick_aten_self(call);
  double limit = wick_aten_real(call, "lambd", 0.5);
  return wick_sub(call->b, x, wick_clamp(call->b, x, -limit, limit));
}

static wick_node *glu(wick_aten_call *call) {
  wick_builder *b = call->b;
  wick_node *x = wick_aten_self(call);
  int axis = wick_aten_axis(call, "dim", -1, x);
  int64_t half = wick_dim(x, axis) / 2;
  wick_node *gate = wick_unary(b, &wick_op_sigmoid, wick_slice(b, x, axis, half, half));
  return wick_mul(b, wick_slice(b, x, axis, 0, half), gate);
}

const wick_aten_op wick_aten_function_ops[] = {
    {"neg negative", unary, &wick_op_neg},
    {"abs absolute", magnitude},
    {"sign sgn", unary, &wick_op_sign},
    {"bitwise_not", unary, &wick_op_not},
    {"square", square},
    {"ceil", rounding, &wick_op_ceil},
    {"floor", rounding, &wick_op_floor},
    {"round", rounding, &wick_op_round},
    {"trunc fix", rounding, &wick_op_trunc},
    {"frac", fraction},
    {"nan_to_num", nan_to_num},

    {"exp", unary, &wick_op_exp},
    {"exp2 special_exp2", power_of_two},
    {"expm1 special_expm1", unary, &wick_op_expm1},
    {"log", unary, &wick_op_log},
    {"log1p special_log1p", unary, &wick_op_log1p},
    {"log2", logarithm, &ln_2},
    {"log10", logarithm, &ln_10},
    {"sqrt", unary, &wick_op_sqrt},
    {"rsqrt", unary, &wick_op_rsqrt},
    {"reciprocal", unary, &wick_op_reciprocal},
    {"erf special_erf", unary, &wick_op_erf},
    {"special_entr", entropy},
    {"deg2rad", convert_angle, &degree},
    {"rad2deg", convert_angle, &per_degree},
    {"sinc special_sinc", sinc},
    {"logit special_logit", logit},
    {"sin", unary, &wick_op_sin},
    {"cos", unary, &wick_op_cos},
    {"tan", unary, &wick_op_tan},
    {"asin arcsin", unary, &wick_op_asin},
    {"acos arccos", unary, &wick_op_acos},
    {"atan arctan", unary, &wick_op_atan},
    {"sinh", unary, &wick_op_sinh},
    {"cosh", unary, &wick_op_cosh},
    {"tanh", unary, &wick_op_tanh},
    {"asinh arcsinh", unary, &wick_op_asinh},
    {"acosh arccosh", unary, &wick_op_acosh},
    {"atanh arctanh", unary, &wick_op_atanh},

    {"relu", relu},
    {"relu6", relu6},
    {"hardtanh", hardtanh},
    {"threshold", threshold},
    {"leaky_relu", leaky_relu},
    {"rrelu rrelu_with_noise rrelu_with_noise_functional", rrelu},
    {"prelu _prelu_kernel", prelu},
    {"elu", elu},
    {"selu", selu},
    {"celu", celu},
    {"sigmoid special_expit", unary, &wick_op_sigmoid},
    {"log_sigmoid", log_sigmoid},
    {"hardsigmoid", hardsigmoid},
    {"hardswish", hardswish},
    {"silu", silu},
    {"gelu", gelu},
    {"softplus", softplus},
    {"mish", mish},
    {"hardshrink", hardshrink},
    {"softshrink", softshrink},
    {"glu", glu},
    {0},
};
