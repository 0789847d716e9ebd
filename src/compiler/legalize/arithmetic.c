/* Builds the arithmetic that a target lacks from what it has. On an integer target, each function
 * of one value is a table before this pass, and those that it builds become tables after it. */
#include <math.h>

#include "compiler/ir/evaluate.h"
#include "compiler/ir/ops/ops.h"
#include "compiler/legalize/functions.h"
#include "compiler/legalize/passes.h"

enum { WIDE = 16 };

/* Reductions */

/* Combines the two halves of an axis until one element is left. */
static wick_node *reduce_by_halves(wick_builder *b, const wick_node *node, const wick_op *op) {
  wick_node *x = node->in[0];
  for (int axis = 0; axis < wick_rank(x); axis++)
    while (node->attrs.axes & WICK_AXIS(axis) && wick_dim(x, axis) > 1) {
      int64_t length = wick_dim(x, axis), half = length / 2;
      wick_node *first = wick_slice(b, x, axis, 0, half);
      wick_node *parts[2] = {wick_binary(b, op, first, wick_slice(b, x, axis, half, half))};
      parts[1] = wick_slice(b, x, axis, 2 * half, length % 2);
      x = wick_concat(b, parts, 2, axis);
    }
  return x;
}

/* For integers; decompose_cumsum.c has the sums of floats. Each round doubles the number of
 * elements that every sum covers. */
static wick_node *scan_by_doubling(wick_builder *b, wick_node *x, int axis) {
  for (int64_t shift = 1, length = wick_dim(x, axis); shift < length; shift *= 2)
    x = wick_add(b, x,
                 wick_pad_axis(b, wick_slice(b, x, axis, 0, length - shift), axis, shift, 0, 0));
  return x;
}

/* The least position at which the extreme occurs. */
static wick_node *find_position(wick_builder *b, const wick_node *node) {
  wick_node *x = node->in[0];
  int axis = node->attrs.axis;
  wick_shape along = x->type.shape;
  for (int i = 0; i < along.rank; i++)
    along.dims[i] = i == axis ? along.dims[i] : 1;
  wick_tensor positions = wick_tensor_new(b->ctx, WICK_I32, along);
  for (int64_t i = 0; i < along.dims[axis]; i++)
    wick_tensor_set_int(&positions, i, i);
  const wick_op *extreme = WICK_IS(node, argmax) ? &wick_op_amax : &wick_op_amin;
  wick_node *is_hit = wick_binary(b, &wick_op_eq, x, wick_reduce(b, extreme, x, WICK_AXIS(axis)));
  wick_node *none = wick_scalar_like(b, x, (double)along.dims[axis]);
  x = wick_where(b, is_hit, wick_constant(b, positions), none);
  return wick_reduce(b, &wick_op_amin, x, WICK_AXIS(axis));
}

/* Division */

/* Whether `rest` is not 0 and has another sign than `y`. */
static wick_node *opposes(wick_builder *b, wick_node *rest, wick_node *y) {
  wick_node *is_left = wick_with_scalar(b, &wick_op_ne, rest, 0);
  wick_node *is_negative = wick_with_scalar(b, &wick_op_lt, rest, 0);
  wick_node *differs =
      wick_binary(b, &wick_op_xor, is_negative, wick_with_scalar(b, &wick_op_lt, y, 0));
  return wick_binary(b, &wick_op_and, is_left, differs);
}

static wick_node *rest_of(wick_builder *b, wick_node *x, wick_node *y, wick_node *quotient) {
  return wick_sub(b, x, wick_mul(b, quotient, y));
}

/* A quotient that may be 1 too large, made right. */
static wick_node *round_down(wick_builder *b, wick_node *x, wick_node *y, wick_node *quotient) {
  wick_node *is_over = opposes(b, rest_of(b, x, y, quotient), y);
  return wick_sub(b, quotient, wick_cast(b, is_over, x->type.dtype));
}

static wick_node *divide_integers(wick_builder *b, wick_node *x, wick_node *y) {
  double divisor;
  if (wick_is_uniform(y, &divisor) && divisor > 0 && ldexp(1, ilogb(divisor)) == divisor &&
      wick_size(y) == 1)
    return wick_with_scalar(b, &wick_op_shift_right, x, ilogb(divisor));
  if (!wick_widest_limits(b->graph->target)->has_integer_division)
    return NULL;
  return round_down(b, x, y, wick_binary(b, &wick_op_trunc_div, x, y));
}

/* TOSA multiplies by a reciprocal, which can leave a whole quotient just short. So this rounds to
 * the nearest and lets the remainder decide. */
static wick_node *divide_floats(wick_builder *b, const wick_node *node) {
  wick_node *x = node->in[0], *y = node->in[1], *quotient = wick_div(b, x, y);
  bool floors = WICK_IS(node, floor_div);
  if (b->graph->target->is_quantized)
    return wick_unary(b, floors ? &wick_op_floor : &wick_op_trunc, quotient);
  if (floors)
    return round_down(b, x, y, wick_unary(b, &wick_op_round, quotient));
  x = wick_unary(b, &wick_op_abs, x);
  x = wick_binary(b, &wick_op_floor_div, x, wick_unary(b, &wick_op_abs, y));
  return wick_mul(b, x, wick_unary(b, &wick_op_sign, quotient));
}

static wick_node *expand_remainder(wick_builder *b, const wick_node *node) {
  const wick_op *divide = WICK_IS(node, remainder) ? &wick_op_floor_div : &wick_op_trunc_div;
  return rest_of(b, node->in[0], node->in[1], wick_binary(b, divide, node->in[0], node->in[1]));
}

/* Integers and bools */

static bool is_narrow(wick_dtype dtype) {
  return dtype == WICK_BOOL || dtype == WICK_U8 || dtype == WICK_I8 || dtype == WICK_I16;
}

/* TOSA computes on int32. Casting back wraps, as the narrow operator would have. */
static wick_node *compute_in_int32(wick_builder *b, const wick_node *node) {
  bool is_logic = WICK_IS(node, and) || WICK_IS(node, or) || WICK_IS(node, xor) ||
                  WICK_IS(node, not ) || WICK_IS(node, where) || WICK_IS(node, any);
  if (is_logic && node->type.dtype == WICK_BOOL)
    return NULL;
  wick_node *operands[3];
  for (int i = 0; i < node->in_count; i++)
    operands[i] =
        WICK_IS(node, where) && i == 0 ? node->in[0] : wick_cast(b, node->in[i], WICK_I32);
  return wick_cast(b, wick_rebuild(b, node, operands, NULL), node->type.dtype);
}

static wick_node *legalize_int32(wick_builder *b, const wick_node *node) {
  wick_node *x = node->in[0];
  if (WICK_IS(node, sign))
    return wick_clamp(b, x, -1, 1);
  if (WICK_IS(node, floor) || WICK_IS(node, ceil) || WICK_IS(node, round) || WICK_IS(node, trunc))
    return x;
  if (WICK_IS(node, pow) && wick_size(x) == wick_size(node))
    return wick_expand_whole_power(b, x, node->in[1]);
  if (WICK_IS(node, floor_div))
    return divide_integers(b, x, node->in[1]);
  if (WICK_IS(node, remainder) || WICK_IS(node, fmod))
    return expand_remainder(b, node);
  if (WICK_IS(node, cumsum))
    return scan_by_doubling(b, x, node->attrs.axis);
  if (WICK_IS(node, prod))
    return reduce_by_halves(b, node, &wick_op_mul);
  if ((WICK_IS(node, amax) || WICK_IS(node, amin)) && !b->graph->target->limits->has_int32_movement)
    return reduce_by_halves(b, node, WICK_IS(node, amax) ? &wick_op_maximum : &wick_op_minimum);
  if ((WICK_IS(node, argmax) || WICK_IS(node, argmin)) && node->type.dtype == WICK_I32)
    return find_position(b, node);
  return NULL;
}

/* Small integers stand for themselves, so their floats are exact. */
static void quantize_exactly(wick_node *cast) {
  switch (cast->in[0]->type.dtype) {
  case WICK_BOOL: cast->quant = (wick_quant){WICK_I8, 1.0F / UINT8_MAX, INT8_MIN}; break;
  case WICK_U8: cast->quant = (wick_quant){WICK_I8, 1, INT8_MIN}; break;
  case WICK_I8:
  case WICK_I16: cast->quant = (wick_quant){cast->in[0]->type.dtype, 1, 0}; break;
  default: cast->bits = WIDE;
  }
}

static wick_node *legalize_cast(wick_builder *b, wick_node *node) {
  wick_node *x = node->in[0];
  if (node->type.dtype == WICK_BOOL)
    return wick_with_scalar(b, &wick_op_ne, x, 0);
  if (wick_is_float(node) && b->graph->target->is_quantized && node->quant.scale == 0)
    quantize_exactly(node);
  return NULL;
}

/* Floats */

static bool is_positive_constant(const wick_node *x) {
  for (int64_t i = 0; WICK_IS(x, constant) && i < wick_size(x); i++)
    if (!(wick_tensor_get(&x->attrs.tensor, i) > 0))
      return false;
  return WICK_IS(x, constant);
}

static wick_node *legalize_power(wick_builder *b, const wick_node *node) {
  wick_node *x = node->in[0], *y = node->in[1];
  if (is_positive_constant(x))
    return wick_unary(b, &wick_op_exp, wick_mul(b, y, wick_unary(b, &wick_op_log, x)));
  if (b->graph->target->is_quantized)
    return NULL;
  wick_node *power = wick_size(x) == wick_size(node) ? wick_expand_whole_power(b, x, y) : NULL;
  return power ? power : wick_expand_power(b, x, y);
}

/* A divisor that many elements share is cheap to keep precise, back to the reduction that
 * made it. */
static void widen_divisor(wick_node *x) {
  if (!wick_has(x, WICK_ELEMENTWISE | WICK_REDUCES) && !WICK_IS(x, reshape))
    return;
  x->bits = WIDE;
  if (!wick_has(x, WICK_REDUCES))
    widen_divisor(x->in[0]);
}

/* Returns `result`, the last of the wide steps that stand for `node`, at that node's own width. */
static wick_node *at_width_of(const wick_node *node, wick_node *result) {
  if (result && result != node->in[0])
    result->bits = node->bits;
  return result;
}

static wick_node *legalize_float(wick_builder *b, const wick_node *node) {
  bool is_quantized = b->graph->target->is_quantized;
  if (WICK_IS(node, div) && wick_size(node->in[1]) < wick_size(node))
    widen_divisor(node->in[1]);
  b->bits = WIDE;
  return at_width_of(node,
                     WICK_IS(node, floor_div) || WICK_IS(node, trunc_div) ? divide_floats(b, node)
                     : WICK_IS(node, remainder) || WICK_IS(node, fmod) ? expand_remainder(b, node)
                     : WICK_IS(node, pow)                              ? legalize_power(b, node)
                     : WICK_IS(node, atan2) ? wick_expand_atan2(b, node->in[0], node->in[1])
                     : WICK_IS(node, prod) && is_quantized ? reduce_by_halves(b, node, &wick_op_mul)
                     : is_quantized                        ? NULL
                                                           : wick_expand_function(b, node));
}

static wick_node *legalize_arithmetic(wick_builder *b, wick_node *node) {
  if (!wick_has(node, WICK_ELEMENTWISE | WICK_REDUCES | WICK_ALONG_AXIS) || wick_falls_back(node) ||
      wick_has(node, WICK_MOVES) || wick_size(node->in[0]) == 0 || WICK_IS(node, quantize) ||
      WICK_IS(node, dequantize) || WICK_IS(node, arg_largest) || WICK_IS(node, arg_smallest))
    return NULL;
  wick_node *folded = wick_fold_rule(b, node);
  if (folded)
    return folded;
  wick_dtype dtype = node->in[WICK_IS(node, where)]->type.dtype;
  if (dtype == WICK_I64 || node->type.dtype == WICK_I64)
    return NULL;
  return WICK_IS(node, cast) ? legalize_cast(b, node)
         : is_narrow(dtype)  ? compute_in_int32(b, node)
         : dtype == WICK_I32 ? legalize_int32(b, node)
         : dtype == WICK_F32 ? legalize_float(b, node)
                             : NULL; /* the CPU takes f64 as it is */
}

const wick_pass wick_pass_legalize_arithmetic = {
    .name = "legalize-arithmetic",
    .summary = "builds the arithmetic that the target lacks from what it has",
    .rule = legalize_arithmetic,
    .requires_before = {&wick_pass_narrow_int64, &wick_pass_fuse_tables},
};
