/* Elementwise arithmetic on quantized values, floats and int32. */
#include <math.h>

#include "base/text.h"
#include "compiler/ir/quant.h"
#include "compiler/lower/arithmetic.h"
#include "compiler/lower/given.h"

static wick_tosa_opcode opcode_of(const wick_node *node) {
  return wick_lowering_of(node->op)->opcode;
}

static wick_placement limit_arithmetic(wick_context *ctx, const wick_target *target,
                                       const wick_node *node) {
  (void)ctx, (void)target;
  if (node->type.dtype != WICK_F32 && node->type.dtype != WICK_I32)
    return wick_beyond_limit("TOSA computes on int32 and floats alone",
                             "convert the operands to one of those");
  return WICK_ACCEPTED;
}

/* What has not become a table by now has no integer form. */
static wick_placement limit_unquantized(wick_context *ctx, const wick_target *target,
                                        const wick_node *node) {
  if (wick_is_float(node) && target->is_quantized)
    return wick_beyond_limit(
        wick_format(ctx, "an integer NPU has no %s, and no table holds this one", node->op->name),
        "simplify it");
  return limit_arithmetic(ctx, target, node);
}

static wick_placement limit_float(wick_context *ctx, const wick_target *target,
                                  const wick_node *node) {
  if (!wick_is_float(node))
    return wick_beyond_limit(wick_format(ctx, "TOSA has no %s of integers", node->op->name),
                             "convert them to float");
  return limit_unquantized(ctx, target, node);
}

static wick_lowered lower_plain(wick_lowerer *l, const wick_node *node) {
  wick_tosa_tensor *x = wick_operand_as(l, node->in[0], node->quant);
  wick_tosa_tensor *y = node->in_count > 1 ? wick_operand_as(l, node->in[1], node->quant) : NULL;
  return (wick_lowered){wick_apply(l, opcode_of(node), x, y)};
}

static wick_lowered lower_sum(wick_lowerer *l, const wick_node *node) {
  if (!wick_is_quantized(node))
    return lower_plain(l, node);
  if (wick_follows_given(node, node->op))
    return wick_given_sum(l, node, opcode_of(node));
  wick_lowered in[2];
  wick_two_operands(l, node, in);
  return l->target->forms->sums_by_short_multipliers
             ? wick_short_sum(l, opcode_of(node), in[0], in[1])
             : wick_scaled_sum(l, opcode_of(node), in[0], in[1]);
}

static wick_lowered lower_mul(wick_lowerer *l, const wick_node *node) {
  if (!wick_is_quantized(node))
    return lower_plain(l, node);
  if (wick_follows_given(node, node->op))
    return wick_given_product(l, node);
  double factor;
  wick_lowered in[2];
  if (wick_is_uniform(node->in[1], &factor) && factor > 0 && isfinite(factor) &&
      wick_size(node->in[0]) == wick_size(node)) {
    in[0] = wick_operand(l, node->in[0], node->quant.dtype);
    in[0].quant.scale = (float)(in[0].quant.scale * factor);
    return in[0];
  }
  wick_two_operands(l, node, in);
  return wick_scaled_product(l, in[0], in[1]);
}

/* A divisor that was rounded to 0 counts as one step. */
static double inverse_of_steps(double steps) {
  return steps == 0 ? 1 : 1 / steps;
}

static wick_lowered lower_div(wick_lowerer *l, const wick_node *node) {
  wick_lowered x = wick_operand(l, node->in[0], WICK_I16);
  wick_lowered y = wick_operand(l, node->in[1], WICK_I16);
  if (!wick_is_quantized(node)) {
    y.tensor = wick_apply(l, WICK_TOSA_RECIPROCAL, y.tensor, NULL);
    return (wick_lowered){wick_apply(l, WICK_TOSA_MUL, x.tensor, y.tensor)};
  }
  if (y.quant.dtype == WICK_I16 || node->quant.dtype == WICK_I16)
    return wick_divide(l, x, wick_as_int32(l, y), node->quant);
  /* The reciprocals of 255 levels fit 16 bits. A table's jump from -1 to 1 has to fit them too. */
  float step = y.quant.scale;
  wick_quant fraction = {WICK_I16, (y.quant.zero_point == INT8_MIN ? 1.0F : 2.001F) / INT16_MAX};
  y.quant.scale = 1;
  y = wick_tabulated(l, wick_as_int16(l, y), inverse_of_steps, fraction);
  y.quant.scale /= step;
  return wick_scaled_product(l, x, y);
}

static wick_lowered lower_extreme(wick_lowerer *l, const wick_node *node) {
  if (!wick_is_quantized(node))
    return lower_plain(l, node);
  wick_lowered in[2];
  for (int i = 0; i < 2; i++)
    in[i] =
        wick_as_int32(l, (wick_lowered){wick_operand_as(l, node->in[i], node->quant), node->quant});
  return (wick_lowered){wick_apply(l, opcode_of(node), in[0].tensor, in[1].tensor), in[0].quant};
}

static wick_lowered lower_clamp(wick_lowerer *l, const wick_node *node) {
  wick_quant quant = node->quant;
  wick_tosa_tensor *x =
      wick_follows_given(node, node->op)
          ? wick_given_result(l, node, wick_operand(l, node->in[0], quant.dtype)).tensor
          : wick_operand_as(l, node->in[0], quant);
  wick_tosa_attributes bounds = {.min = node->attrs.low, .max = node->attrs.high};
  if (!wick_is_float(node))
    return (wick_lowered){wick_clamp_int32(l, x, bounds.min, bounds.max)};
  if (wick_is_quantized(node)) {
    bounds.min = wick_quantize_value(bounds.min, quant);
    bounds.max = wick_quantize_value(bounds.max, quant);
    if (bounds.min == (double)wick_dtype_min(quant.dtype) &&
        bounds.max == (double)wick_dtype_max(quant.dtype))
      return (wick_lowered){x, quant};
  }
  return (wick_lowered){WICK_TOSA_ADD_OP(l->tosa, WICK_TOSA_CLAMP, &bounds, x->dtype, x->shape, x),
                        quant};
}

/* Every other power is a table, or has been built from other operators. */
static wick_placement limit_pow(wick_context *ctx, const wick_target *target,
                                const wick_node *node) {
  (void)ctx, (void)target, (void)node;
  return wick_beyond_limit("an integer NPU takes a power only if the exponent is one number or the "
                           "base is a positive constant",
                           "for a positive base, write exp(y * log(x))");
}

/* Integers */

static wick_placement limit_integer_division(wick_context *ctx, const wick_target *target,
                                             const wick_node *node) {
  if (!target->limits->has_integer_division)
    return wick_beyond_limit("this NPU cannot divide integers",
                             "divide by a power of two with //, or in float");
  return limit_unquantized(ctx, target, node);
}

enum { WIDEST_SHIFT = 31 };

static wick_placement limit_shift(wick_context *ctx, const wick_target *target,
                                  const wick_node *node) {
  const wick_node *places = node->in[1];
  double uniform;
  for (int64_t i = 0; WICK_IS(places, constant) && i < wick_size(places); i++)
    if ((uint64_t)wick_tensor_get_int(&places->attrs.tensor, i) > WIDEST_SHIFT)
      return wick_beyond_limit("TOSA shifts by 0 to 31 places", "shift by fewer");
  if (WICK_IS(node, shift_right) && !target->limits->has_truncating_shift &&
      !wick_is_uniform(places, &uniform))
    return wick_beyond_limit(
        "this NPU's right shift rounds, which only one constant amount can undo", "shift by that");
  return limit_arithmetic(ctx, target, node);
}

/* Taking off a half first undoes a U55's rounding. */
static wick_lowered lower_shift_right(wick_lowerer *l, const wick_node *node) {
  double places;
  if (l->target->limits->has_truncating_shift || !wick_is_uniform(node->in[1], &places))
    return lower_plain(l, node);
  double half = floor(ldexp(0.5, (int)places));
  wick_tosa_tensor *x = wick_operand_as(l, node->in[0], node->quant);
  x = wick_apply_number(l, WICK_TOSA_SUB, wick_clamp_int32(l, x, INT32_MIN + half, INFINITY), half);
  return (wick_lowered){wick_shift_rounding(l, x, wick_operand_as(l, node->in[1], node->quant))};
}

const wick_lowering wick_lower_elementwise[] = {
    {&wick_op_add, lower_sum, limit_arithmetic, WICK_TOSA_ADD},
    {&wick_op_sub, lower_sum, limit_arithmetic, WICK_TOSA_SUB},
    {&wick_op_mul, lower_mul, limit_arithmetic, WICK_TOSA_MUL},
    {&wick_op_div, lower_div, limit_arithmetic},
    {&wick_op_minimum, lower_extreme, limit_arithmetic, WICK_TOSA_MINIMUM},
    {&wick_op_maximum, lower_extreme, limit_arithmetic, WICK_TOSA_MAXIMUM},
    {&wick_op_clamp, lower_clamp, limit_arithmetic},
    {&wick_op_neg, lower_plain, limit_unquantized, WICK_TOSA_NEGATE},
    {&wick_op_abs, lower_plain, limit_unquantized, WICK_TOSA_ABS},
    {&wick_op_trunc_div, lower_plain, limit_integer_division, WICK_TOSA_INTDIV},
    {&wick_op_floor_div, NULL, limit_integer_division},
    {&wick_op_shift_left, lower_plain, limit_shift, WICK_TOSA_LOGICAL_LEFT_SHIFT},
    {&wick_op_shift_right, lower_shift_right, limit_shift, WICK_TOSA_ARITHMETIC_RIGHT_SHIFT},
    {&wick_op_ceil, lower_plain, limit_float, WICK_TOSA_CEIL},
    {&wick_op_floor, lower_plain, limit_float, WICK_TOSA_FLOOR},
    {&wick_op_exp, lower_plain, limit_float, WICK_TOSA_EXP},
    {&wick_op_log, lower_plain, limit_float, WICK_TOSA_LOG},
    {&wick_op_rsqrt, lower_plain, limit_float, WICK_TOSA_RSQRT},
    {&wick_op_reciprocal, lower_plain, limit_float, WICK_TOSA_RECIPROCAL},
    {&wick_op_erf, lower_plain, limit_float, WICK_TOSA_ERF},
    {&wick_op_sin, lower_plain, limit_float, WICK_TOSA_SIN},
    {&wick_op_cos, lower_plain, limit_float, WICK_TOSA_COS},
    {&wick_op_tanh, lower_plain, limit_float, WICK_TOSA_TANH},
    {&wick_op_sigmoid, lower_plain, limit_float, WICK_TOSA_SIGMOID},
    {&wick_op_pow, NULL, limit_pow},
    {0},
};
