/* Comparisons, logic and selection. A U55 has no bool, so there a truth is an int8 0 or 1,
 * and all of these are built from arithmetic and tables. */
#include <math.h>

#include "compiler/lower/arithmetic.h"

static bool has_bools(const wick_lowerer *l) {
  return l->target->limits->has_bools;
}

static wick_tosa_tensor *plain_operand(wick_lowerer *l, const wick_node *node, int index) {
  return wick_operand_as(l, node->in[index], node->in[index]->quant);
}

static wick_tosa_tensor *map_int8(wick_lowerer *l, wick_tosa_tensor *x, wick_tensor table) {
  return WICK_TOSA_ADD_OP(l->tosa, WICK_TOSA_TABLE, NULL, WICK_TOSA_INT8, x->shape, x,
                          wick_lower_constant(l, table));
}

wick_lowered wick_test_sign(wick_lowerer *l, wick_tosa_tensor *x, unsigned signs) {
  wick_tensor table = wick_tensor_new(l->ctx, WICK_I8, WICK_SHAPE(UINT8_MAX + 1));
  for (int value = INT8_MIN; value <= INT8_MAX; value++) {
    unsigned sign = value < 0 ? WICK_BELOW : value == 0 ? WICK_LEVEL : WICK_ABOVE;
    wick_tensor_set_int(&table, value - INT8_MIN, (signs & sign) != 0);
  }
  return (wick_lowered){map_int8(l, x, table), WICK_WHOLE(WICK_I8)};
}

wick_lowered wick_truth_operand(wick_lowerer *l, const wick_node *x) {
  wick_tosa_tensor *truth =
      WICK_IS(x, constant)
          ? wick_lower_constant(l, wick_tensor_cast(l->ctx, x->attrs.tensor, WICK_I8))
          : wick_cast_tensor(l, l->tensors[x->id], WICK_TOSA_INT8);
  return (wick_lowered){truth, WICK_WHOLE(WICK_I8)};
}

static wick_lowered falsehood_operand(wick_lowerer *l, const wick_node *x) {
  if (!WICK_IS(x, constant))
    return wick_test_sign(l, wick_truth_operand(l, x).tensor, WICK_LEVEL);
  wick_tensor opposite = wick_tensor_new(l->ctx, WICK_I8, x->type.shape);
  for (int64_t i = 0; i < wick_size(x); i++)
    wick_tensor_set_int(&opposite, i, !wick_tensor_get_int(&x->attrs.tensor, i));
  return (wick_lowered){wick_lower_constant(l, opposite), WICK_WHOLE(WICK_I8)};
}

/* Comparisons */

static unsigned signs_that_pass(const wick_node *node) {
  bool below = WICK_IS(node, lt) || WICK_IS(node, le) || WICK_IS(node, ne);
  bool level = WICK_IS(node, le) || WICK_IS(node, eq) || WICK_IS(node, ge);
  bool above = WICK_IS(node, gt) || WICK_IS(node, ge) || WICK_IS(node, ne);
  return (below ? WICK_BELOW : 0U) | (level ? WICK_LEVEL : 0U) | (above ? WICK_ABOVE : 0U);
}

/* A constant is rounded as `quant` would round it, but never saturated. */
static wick_tosa_tensor *levels_in(wick_lowerer *l, const wick_node *x, wick_quant quant) {
  if (!WICK_IS(x, constant))
    return wick_as_int32(l, wick_operand(l, x, quant.dtype)).tensor;
  wick_tensor levels = wick_tensor_new(l->ctx, WICK_I32, x->type.shape);
  for (int64_t i = 0; i < wick_size(x); i++) {
    double level = nearbyint(wick_tensor_get(&x->attrs.tensor, i) / quant.scale);
    wick_tensor_set(&levels, i, fmin(fmax(level, -UINT16_MAX), UINT16_MAX));
  }
  return wick_lower_constant(l, levels);
}

/* An int8 with the sign of x - y. It is 0 where rounding alone could have parted them. */
static wick_tosa_tensor *quantized_difference(wick_lowerer *l, const wick_node *node) {
  const wick_node *x = node->in[0], *y = node->in[1];
  if (WICK_IS(x, constant) || WICK_IS(y, constant)) {
    wick_quant quant = (WICK_IS(x, constant) ? y : x)->quant;
    wick_tosa_tensor *first = levels_in(l, x, quant);
    wick_tosa_tensor *steps = wick_apply(l, WICK_TOSA_SUB, first, levels_in(l, y, quant));
    return wick_requantize(l, (wick_lowered){steps, WICK_WHOLE(WICK_I32)}, WICK_WHOLE(WICK_I8));
  }
  wick_lowered in[2];
  wick_two_operands(l, node, in);
  /* Just under both steps together, so that neighbours in one scale still differ. */
  wick_quant to = {WICK_I8, 0.99F * (x->quant.scale + y->quant.scale)};
  return wick_requantize(l, wick_scaled_sum(l, WICK_TOSA_SUB, in[0], in[1]), to);
}

/* y + step, saturating. */
static wick_tosa_tensor *neighbour(wick_lowerer *l, wick_tosa_tensor *y, double step) {
  if (!y->data)
    return wick_apply_number(l, WICK_TOSA_ADD,
                             wick_clamp_int32(l, y, INT32_MIN - step, INT32_MAX - step), step);
  wick_tensor values = wick_tosa_view(y), moved = wick_tensor_new(l->ctx, WICK_I32, y->shape);
  for (int64_t i = 0; i < wick_elements(y->shape); i++)
    wick_tensor_set(&moved, i, wick_tensor_get(&values, i) + step);
  return wick_lower_constant(l, moved);
}

/* The sign of x - y, which itself might overflow. */
static wick_tosa_tensor *int32_difference(wick_lowerer *l, wick_tosa_tensor *x,
                                          wick_tosa_tensor *y) {
  x = wick_apply(l, WICK_TOSA_MAXIMUM, x, neighbour(l, y, -1));
  x = wick_apply(l, WICK_TOSA_MINIMUM, x, neighbour(l, y, 1));
  return wick_requantize(l,
                         (wick_lowered){wick_apply(l, WICK_TOSA_SUB, x, y), WICK_WHOLE(WICK_I32)},
                         WICK_WHOLE(WICK_I8));
}

static wick_placement limit_comparison(wick_context *ctx, const wick_target *target,
                                       const wick_node *node) {
  (void)ctx, (void)target;
  if (!wick_is_float(node->in[0]) && node->in[0]->type.dtype != WICK_I32)
    return wick_beyond_limit("TOSA compares int32 and floats alone",
                             "convert the operands to one of those");
  return WICK_ACCEPTED;
}

static wick_lowered lower_comparison(wick_lowerer *l, const wick_node *node) {
  wick_tosa_tensor *difference;
  if (wick_is_quantized(node->in[0]) || wick_is_quantized(node->in[1])) {
    difference = quantized_difference(l, node);
  } else {
    wick_tosa_tensor *x = plain_operand(l, node, 0), *y = plain_operand(l, node, 1);
    bool swaps = WICK_IS(node, lt) || WICK_IS(node, le);
    if (has_bools(l)) {
      x = wick_apply(l, wick_lowering_of(node->op)->opcode, swaps ? y : x, swaps ? x : y);
      return (wick_lowered){WICK_IS(node, ne) ? wick_apply(l, WICK_TOSA_LOGICAL_NOT, x, NULL) : x};
    }
    difference = int32_difference(l, x, y);
  }
  wick_tosa_tensor *truth = wick_test_sign(l, difference, signs_that_pass(node)).tensor;
  return (wick_lowered){wick_cast_tensor(l, truth, wick_held_dtype(l, node))};
}

/* Logic */

static wick_placement limit_logic(wick_context *ctx, const wick_target *target,
                                  const wick_node *node) {
  (void)ctx;
  if (node->type.dtype == WICK_BOOL || (WICK_IS(node, not ) && node->type.dtype == WICK_I32))
    return WICK_ACCEPTED;
  if (!target->limits->has_bitwise)
    return wick_beyond_limit("this NPU has no bitwise operators on integers",
                             "use bools, shifts or arithmetic");
  if (!target->is_quantized)
    return wick_beyond_limit("TOSA's float profile has no bitwise operators on integers",
                             "use bools");
  return WICK_ACCEPTED;
}

static wick_lowered lower_not(wick_lowerer *l, const wick_node *node) {
  if (node->type.dtype == WICK_BOOL && !has_bools(l))
    return falsehood_operand(l, node->in[0]);
  wick_tosa_tensor *x = plain_operand(l, node, 0);
  return (wick_lowered){node->type.dtype == WICK_BOOL
                            ? wick_apply(l, WICK_TOSA_LOGICAL_NOT, x, NULL)
                            : wick_apply(l, WICK_TOSA_SUB, wick_number_like(l, x, -1), x)};
}

static wick_lowered lower_logic(wick_lowerer *l, const wick_node *node) {
  wick_lowered x = {plain_operand(l, node, 0), WICK_WHOLE(WICK_I8)};
  wick_lowered y = {plain_operand(l, node, 1), WICK_WHOLE(WICK_I8)};
  wick_tosa_opcode opcode = wick_lowering_of(node->op)->opcode;
  if (node->type.dtype != WICK_BOOL)
    opcode = WICK_IS(node, and)  ? WICK_TOSA_BITWISE_AND
             : WICK_IS(node, or) ? WICK_TOSA_BITWISE_OR
                                 : WICK_TOSA_BITWISE_XOR;
  if (has_bools(l))
    return (wick_lowered){wick_apply(l, opcode, x.tensor, y.tensor)};
  if (WICK_IS(node, and))
    return wick_converted(l, wick_scaled_product(l, x, y), x.quant);
  y = wick_scaled_sum(l, WICK_IS(node, or) ? WICK_TOSA_ADD : WICK_TOSA_SUB, x, y);
  return wick_test_sign(l, wick_requantize(l, y, x.quant), WICK_BELOW | WICK_ABOVE);
}

/* Selection */

/* Operand `index` of a `where` in the places where it is chosen, and 0 in the others. */
static wick_lowered chosen_part(wick_lowerer *l, const wick_node *node, int index) {
  wick_lowered chosen =
      index == 1 ? wick_truth_operand(l, node->in[0]) : falsehood_operand(l, node->in[0]);
  const wick_node *x = node->in[index];
  if (node->type.dtype == WICK_I32) {
    wick_tosa_tensor *factor = wick_as_int32(l, chosen).tensor;
    return (wick_lowered){wick_apply(l, WICK_TOSA_MUL, plain_operand(l, node, index), factor)};
  }
  wick_quant to = wick_is_quantized(node) ? node->quant : WICK_WHOLE(WICK_I8);
  wick_lowered value = {NULL, wick_is_quantized(x) ? x->quant : to};
  value.tensor =
      wick_is_float(x) ? wick_operand_as(l, x, value.quant) : plain_operand(l, node, index);
  return wick_converted(l, wick_scaled_product(l, value, chosen), to);
}

static wick_placement limit_where(wick_context *ctx, const wick_target *target,
                                  const wick_node *node) {
  (void)ctx, (void)target;
  wick_dtype dtype = node->type.dtype;
  if (dtype != WICK_F32 && dtype != WICK_I32 && dtype != WICK_BOOL)
    return wick_beyond_limit("this selects among narrow integers", "convert them to int32");
  return WICK_ACCEPTED;
}

static wick_lowered lower_where(wick_lowerer *l, const wick_node *node) {
  for (int kept = 1; kept <= 2 && (wick_is_quantized(node) || !has_bools(l)); kept++)
    if (wick_is_all(node->in[3 - kept], 0) && wick_size(node->in[3 - kept]) == 1)
      return chosen_part(l, node, kept);
  if (has_bools(l)) {
    wick_tosa_tensor *operands[3] = {plain_operand(l, node, 0)};
    for (int i = 1; i < 3; i++)
      operands[i] = wick_operand_as(l, node->in[i], node->quant);
    return (wick_lowered){wick_tosa_add(l->tosa, WICK_TOSA_SELECT, NULL, operands[1]->dtype,
                                        node->type.shape, operands, 3),
                          node->quant};
  }
  wick_lowered x = chosen_part(l, node, 1), y = chosen_part(l, node, 2);
  if (node->type.dtype == WICK_I32)
    return (wick_lowered){wick_apply(l, WICK_TOSA_ADD, x.tensor, y.tensor)};
  return wick_converted(l, wick_scaled_sum(l, WICK_TOSA_ADD, x, y), x.quant);
}

const wick_lowering wick_lower_logic[] = {
    {&wick_op_eq, lower_comparison, limit_comparison, WICK_TOSA_EQUAL},
    {&wick_op_ne, lower_comparison, limit_comparison, WICK_TOSA_EQUAL},
    {&wick_op_lt, lower_comparison, limit_comparison, WICK_TOSA_GREATER},
    {&wick_op_le, lower_comparison, limit_comparison, WICK_TOSA_GREATER_EQUAL},
    {&wick_op_gt, lower_comparison, limit_comparison, WICK_TOSA_GREATER},
    {&wick_op_ge, lower_comparison, limit_comparison, WICK_TOSA_GREATER_EQUAL},
    {&wick_op_and, lower_logic, limit_logic, WICK_TOSA_LOGICAL_AND},
    {&wick_op_or, lower_logic, limit_logic, WICK_TOSA_LOGICAL_OR},
    {&wick_op_xor, lower_logic, limit_logic, WICK_TOSA_LOGICAL_XOR},
    {&wick_op_not, lower_not, limit_logic},
    {&wick_op_where, lower_where, limit_where},
    {0},
};
