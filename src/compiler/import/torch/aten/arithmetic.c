/* Elementwise operators on several tensors: arithmetic, comparisons, logic and choices. */
#include <float.h>
#include <math.h>

#include "base/text.h"
#include "compiler/import/torch/aten/common.h"
#include "compiler/ir/statistics.h"

/* On bool, PyTorch's arithmetic is logic. */
static wick_node *combine(wick_builder *b, const wick_op *op, wick_node *x, wick_node *y) {
  if (x->type.dtype == WICK_BOOL && (op == &wick_op_add || op == &wick_op_maximum))
    op = &wick_op_or;
  if (x->type.dtype == WICK_BOOL && (op == &wick_op_mul || op == &wick_op_minimum))
    op = &wick_op_and;
  return wick_binary(b, op, x, y);
}

static wick_node *apply(wick_aten_call *call, const wick_op *op) {
  wick_node *x = wick_aten_promoted_self(call);
  return combine(call->b, op, x, wick_aten_promoted(call, "other|exponent"));
}

static wick_node *binary(wick_aten_call *call) {
  return apply(call, call->op->data);
}

static wick_node *multiply(wick_aten_call *call) {
  bool first = wick_aten_is_complex(call, "self"), second = wick_aten_is_complex(call, "other");
  return first || second ? wick_aten_complex_product(call) : apply(call, &wick_op_mul);
}

/* first op alpha * second */
static wick_node *weighted(wick_aten_call *call, const wick_op *op, const char *first,
                           const char *second) {
  if (wick_aten_is_complex(call, first) != wick_aten_is_complex(call, second))
    wick_aten_refuse(call, "adding a real and a complex number", "work on .real and .imag");
  wick_node *x = wick_aten_promoted(call, first), *y = wick_aten_promoted(call, second);
  if (wick_aten_real(call, "alpha", 1) != 1)
    y = combine(call->b, &wick_op_mul, y, wick_aten_promoted(call, "alpha"));
  return combine(call->b, op, x, y);
}

static wick_node *add_or_sub(wick_aten_call *call) {
  return weighted(call, call->op->data, "self", "other");
}

static wick_node *rsub(wick_aten_call *call) {
  return weighted(call, &wick_op_sub, "other", "self");
}

static wick_node *divide(wick_aten_call *call) {
  const char *mode = wick_aten_text(call, "rounding_mode");
  wick_aten_expect(call, !mode || wick_same(mode, "floor") || wick_same(mode, "trunc"));
  return apply(call, !mode                      ? &wick_op_div
                     : wick_same(mode, "floor") ? &wick_op_floor_div
                                                : &wick_op_trunc_div);
}

static wick_node *floored_remainder(wick_aten_call *call) {
  wick_node *x = wick_aten_promoted_self(call);
  return wick_floored_remainder(call->b, x, wick_aten_promoted(call, "other"));
}

static wick_node *power(wick_aten_call *call) {
  if (wick_aten_is_tensor(call, "exponent"))
    return apply(call, &wick_op_pow);
  return wick_power(call->b, wick_aten_promoted_self(call), wick_aten_real(call, "exponent", 1));
}

/* self + value * (tensor1 op tensor2) */
static wick_node *add_combination(wick_aten_call *call) {
  wick_node *x = wick_aten_promoted_self(call), *first = wick_aten_promoted(call, "tensor1");
  wick_node *y = wick_binary(call->b, call->op->data, first, wick_aten_promoted(call, "tensor2"));
  return wick_add(call->b, x, wick_scale(call->b, y, wick_aten_real(call, "value", 1)));
}

static wick_node *lerp(wick_aten_call *call) {
  wick_builder *b = call->b;
  wick_node *start = wick_aten_promoted_self(call);
  wick_node *distance = wick_sub(b, wick_aten_promoted(call, "end"), start);
  return wick_add(b, start, wick_mul(b, distance, wick_aten_promoted(call, "weight")));
}

static wick_node *hypotenuse(wick_aten_call *call) {
  wick_builder *b = call->b;
  wick_node *x = wick_aten_promoted_self(call), *y = wick_aten_promoted(call, "other");
  int bits = wick_widen(b);
  wick_node *squares = wick_mul(b, x, x);
  squares = wick_add(b, squares, wick_mul(b, y, y));
  b->bits = bits;
  return wick_unary(b, &wick_op_sqrt, squares);
}

static const double natural = 1, binary_base = M_LN2;

static wick_node *logaddexp(wick_aten_call *call) {
  wick_builder *b = call->b;
  double unit = *(const double *)call->op->data;
  wick_node *x = wick_aten_promoted_self(call), *y = wick_aten_promoted(call, "other");
  x = wick_scale(b, x, unit);
  return wick_scale(b, wick_log_add_exp(b, x, wick_scale(b, y, unit)), 1 / unit);
}

/* A zero's sign shows in its reciprocal. */
static wick_node *is_negative(wick_builder *b, wick_node *x) {
  wick_node *below = wick_with_scalar(b, &wick_op_lt, x, 0);
  wick_node *inverse = wick_unary(b, &wick_op_reciprocal, x);
  return wick_binary(b, &wick_op_or, below, wick_with_scalar(b, &wick_op_lt, inverse, 0));
}

static wick_node *sign_bit(wick_aten_call *call) {
  return is_negative(call->b, wick_aten_operand(call, "self", WICK_F32));
}

static wick_node *copy_sign(wick_aten_call *call) {
  wick_builder *b = call->b;
  wick_node *size = wick_unary(b, &wick_op_abs, wick_aten_promoted_self(call));
  wick_node *flips = is_negative(b, wick_aten_promoted(call, "other"));
  return wick_where(b, flips, wick_unary(b, &wick_op_neg, size), size);
}

static wick_node *times_power_of_two(wick_aten_call *call) {
  wick_builder *b = call->b;
  wick_node *x = wick_aten_promoted_self(call), *exponent = wick_aten_promoted(call, "other");
  return wick_mul(b, x, wick_binary(b, &wick_op_pow, wick_scalar_like(b, exponent, 2), exponent));
}

/* A minimum or maximum that prefers any number to NaN. */
static wick_node *extreme_number(wick_aten_call *call) {
  wick_builder *b = call->b;
  wick_node *x = wick_aten_promoted_self(call), *y = wick_aten_promoted(call, "other");
  wick_node *first = wick_where(b, wick_is_nan(b, x), y, x);
  return combine(b, call->op->data, first, wick_where(b, wick_is_nan(b, y), x, y));
}

static wick_node *heaviside(wick_aten_call *call) {
  wick_builder *b = call->b;
  wick_node *x = wick_aten_promoted_self(call);
  wick_node *step = wick_cast(b, wick_with_scalar(b, &wick_op_gt, x, 0), x->type.dtype);
  wick_node *is_zero = wick_with_scalar(b, &wick_op_eq, x, 0);
  return wick_where(b, is_zero, wick_aten_promoted(call, "values"), step);
}

/* x * log(y), where a factor of 0 hides all but a NaN that was given. */
static wick_node *times_logarithm(wick_aten_call *call) {
  wick_builder *b = call->b;
  wick_node *x = wick_aten_promoted_self(call), *y = wick_aten_promoted(call, "other");
  wick_node *hides = wick_with_scalar(b, &wick_op_eq, x, 0);
  hides = wick_binary(b, &wick_op_and, hides, wick_binary(b, &wick_op_eq, y, y));
  y = wick_where(b, hides, wick_scalar_like(b, y, 1), y);
  return wick_mul(b, x, wick_unary(b, call->op->data, y));
}

/* A bound is a number, a tensor or None. */
static wick_node *clamp(wick_aten_call *call) {
  wick_builder *b = call->b;
  wick_node *x = wick_aten_promoted_self(call);
  if (!wick_aten_is_tensor(call, "min") && !wick_aten_is_tensor(call, "max")) {
    double low = wick_aten_real(call, "min", -INFINITY),
           high = wick_aten_real(call, "max", INFINITY);
    if (!isunordered(low, high))
      return wick_clamp(b, x, fmin(low, high), high);
  }
  if (wick_aten_has(call, "min"))
    x = combine(b, &wick_op_maximum, x, wick_aten_promoted(call, "min"));
  if (wick_aten_has(call, "max"))
    x = combine(b, &wick_op_minimum, x, wick_aten_promoted(call, "max"));
  return x;
}

/* What decides type promotion: first the kind of number, then whether the operand has axes, is a
 * tensor of rank 0 or a plain number, and last the width. */
typedef struct claim {
  wick_dtype dtype;
  int strength;
} claim;

static claim claim_of(wick_aten_call *call, const char *name) {
  wick_dtype dtype = wick_aten_is_real(call, name) ? WICK_F32 : WICK_I64;
  int standing = 0;
  if (wick_aten_is_tensor(call, name)) {
    wick_node *x = wick_aten_tensor(call, name);
    dtype = x->type.dtype;
    standing = wick_rank(x) ? 2 : 1;
  }
  int kind = wick_dtype_is_float(dtype) ? 2 : dtype != WICK_BOOL;
  return (claim){dtype, 3 * kind + standing};
}

static wick_dtype common_dtype(claim a, claim b) {
  if (a.strength != b.strength || a.dtype == b.dtype)
    return a.strength > b.strength ? a.dtype : b.dtype;
  size_t a_size = wick_dtype_size(a.dtype), b_size = wick_dtype_size(b.dtype);
  return a_size == b_size ? WICK_I16 /* i8 with u8 */ : a_size > b_size ? a.dtype : b.dtype;
}

static wick_node *compare(wick_aten_call *call) {
  wick_dtype dtype = common_dtype(claim_of(call, "self"), claim_of(call, "other"));
  wick_node *x = wick_aten_operand(call, "self", dtype);
  wick_node *y = wick_aten_operand(call, "other", dtype);
  return wick_binary(call->b, call->op->data, x, y);
}

static wick_node *logical(wick_aten_call *call) {
  wick_node *x = wick_truth(call->b, wick_aten_self(call));
  wick_node *y = wick_truth(call->b, wick_aten_tensor(call, "other"));
  return wick_binary(call->b, call->op->data, x, y);
}

static wick_node *logical_not(wick_aten_call *call) {
  wick_node *x = wick_aten_self(call);
  return x->type.dtype == WICK_BOOL ? wick_unary(call->b, &wick_op_not, x)
                                    : wick_with_scalar(call->b, &wick_op_eq, x, 0);
}

static wick_node *is_nan(wick_aten_call *call) {
  wick_node *x = wick_aten_self(call);
  return wick_is_nan(call->b, x);
}

/* |self| op infinity */
static wick_node *compare_to_infinity(wick_aten_call *call) {
  wick_node *x = wick_aten_self(call);
  if (!wick_is_float(x))
    x = wick_cast(call->b, x, WICK_F32);
  return wick_with_scalar(call->b, call->op->data, wick_unary(call->b, &wick_op_abs, x), INFINITY);
}

static const double infinity = INFINITY, minus_infinity = -INFINITY;

static wick_node *equals(wick_aten_call *call) {
  wick_node *x = wick_aten_operand(call, "self", WICK_F32);
  return wick_with_scalar(call->b, &wick_op_eq, x, *(const double *)call->op->data);
}

static wick_node *is_close(wick_aten_call *call) {
  wick_builder *b = call->b;
  wick_node *x = wick_aten_operand(call, "self", WICK_F32);
  wick_node *y = wick_aten_operand(call, "other", WICK_F32);
  wick_node *room =
      wick_scale(b, wick_unary(b, &wick_op_abs, y), wick_aten_real(call, "rtol", 1e-5));
  room = wick_with_scalar(b, &wick_op_add, room, wick_aten_real(call, "atol", 1e-8));
  wick_node *gap = wick_unary(b, &wick_op_abs, wick_sub(b, x, y));
  wick_node *close = wick_binary(b, &wick_op_le, gap, wick_clamp(b, room, 0, FLT_MAX));
  close = wick_binary(b, &wick_op_or, close, wick_binary(b, &wick_op_eq, x, y));
  if (!wick_aten_bool(call, "equal_nan", false))
    return close;
  wick_node *both_nan = wick_is_nan(b, x);
  both_nan = wick_binary(b, &wick_op_and, both_nan, wick_is_nan(b, y));
  return wick_binary(b, &wick_op_or, close, both_nan);
}

static wick_node *where(wick_aten_call *call) {
  wick_node *condition = wick_truth(call->b, wick_aten_tensor(call, "condition"));
  wick_node *x = wick_aten_promoted_self(call);
  return wick_where(call->b, condition, x, wick_aten_promoted(call, "other"));
}

static wick_node *masked_fill(wick_aten_call *call) {
  wick_node *mask = wick_truth(call->b, wick_aten_tensor(call, "mask")), *x = wick_aten_self(call);
  return wick_where(call->b, mask, wick_aten_promoted(call, "value"), x);
}

static wick_node *triangle(wick_aten_call *call, bool upper) {
  wick_node *x = wick_aten_self(call);
  wick_aten_expect(call, wick_rank(x) >= 2);
  return wick_triangle(call->b, x, wick_aten_int(call, "diagonal", 0), upper);
}

static wick_node *tril(wick_aten_call *call) {
  return triangle(call, false);
}

static wick_node *triu(wick_aten_call *call) {
  return triangle(call, true);
}

const wick_aten_op wick_aten_arithmetic_ops[] = {
    {"add", add_or_sub, &wick_op_add},
    {"sub subtract", add_or_sub, &wick_op_sub},
    {"rsub", rsub},
    {"mul multiply", multiply},
    {"div divide true_divide", divide},
    {"floor_divide", binary, &wick_op_floor_div},
    {"remainder", floored_remainder},
    {"fmod", binary, &wick_op_fmod},
    {"pow float_power", power},
    {"atan2 arctan2", binary, &wick_op_atan2},
    {"hypot", hypotenuse},
    {"logaddexp", logaddexp, &natural},
    {"logaddexp2", logaddexp, &binary_base},
    {"copysign", copy_sign},
    {"signbit", sign_bit},
    {"ldexp", times_power_of_two},
    {"addcmul", add_combination, &wick_op_mul},
    {"addcdiv", add_combination, &wick_op_div},
    {"lerp", lerp},
    {"minimum min.other", binary, &wick_op_minimum},
    {"maximum max.other", binary, &wick_op_maximum},
    {"fmin", extreme_number, &wick_op_minimum},
    {"fmax", extreme_number, &wick_op_maximum},
    {"heaviside", heaviside},
    {"xlogy special_xlogy", times_logarithm, &wick_op_log},
    {"special_xlog1py", times_logarithm, &wick_op_log1p},
    {"clamp clip clamp_min clamp_max", clamp},

    {"eq", compare, &wick_op_eq},
    {"ne not_equal", compare, &wick_op_ne},
    {"lt less", compare, &wick_op_lt},
    {"le less_equal", compare, &wick_op_le},
    {"gt greater", compare, &wick_op_gt},
    {"ge greater_equal", compare, &wick_op_ge},
    {"isnan", is_nan},
    {"isinf", compare_to_infinity, &wick_op_eq},
    {"isposinf", equals, &infinity},
    {"isneginf", equals, &minus_infinity},
    {"isclose", is_close},
    {"isfinite", compare_to_infinity, &wick_op_lt},

    {"logical_and", logical, &wick_op_and},
    {"logical_or", logical, &wick_op_or},
    {"logical_xor", logical, &wick_op_xor},
    {"logical_not", logical_not},
    {"bitwise_and __and__", binary, &wick_op_and},
    {"bitwise_or __or__", binary, &wick_op_or},
    {"bitwise_xor __xor__", binary, &wick_op_xor},
    {"bitwise_left_shift __lshift__", binary, &wick_op_shift_left},
    {"bitwise_right_shift __rshift__", binary, &wick_op_shift_right},

    {"where", where},
    {"masked_fill", masked_fill},
    {"tril", tril},
    {"triu", triu},
    {0},
};
