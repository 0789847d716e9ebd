/* TOSA computes on int32, so a quantized operator is a rescale of each operand, the operator, and a
 * rescale of its result. The forms here are those that an NPU does in one operation. */
#include "compiler/lower/arithmetic.h"

#include <math.h>

#include "compiler/ir/quant.h"
#include "compiler/policy/policy.h"

/* How far left the NPU shifts the operand of a sum that has the larger scale. */
enum { INT8_SUM_SHIFT = 19, INT16_SUM_SHIFT = 14 };

static wick_shape joint_shape(const wick_tosa_tensor *x, const wick_tosa_tensor *y) {
  wick_shape shape = x->shape;
  for (int axis = 0; y && axis < shape.rank; axis++)
    shape.dims[axis] = WICK_MAX(shape.dims[axis], y->shape.dims[axis]);
  return shape;
}

wick_tosa_tensor *wick_apply(wick_lowerer *l, wick_tosa_opcode opcode, wick_tosa_tensor *x,
                             wick_tosa_tensor *y) {
  wick_tosa_tensor *operands[3] = {x, y};
  if (opcode == WICK_TOSA_MUL)
    operands[2] = wick_tosa_scalar(l->tosa, WICK_TOSA_INT8, 0);
  if (opcode == WICK_TOSA_NEGATE)
    operands[1] = operands[2] = wick_tosa_scalar(l->tosa, x->dtype, 0);
  bool compares =
      opcode == WICK_TOSA_EQUAL || opcode == WICK_TOSA_GREATER || opcode == WICK_TOSA_GREATER_EQUAL;
  size_t count = operands[2] ? 3 : y ? 2 : 1;
  return wick_tosa_add(l->tosa, opcode, NULL, compares ? WICK_TOSA_BOOL : x->dtype,
                       joint_shape(x, y), operands, count);
}

wick_tosa_tensor *wick_number_like(wick_lowerer *l, const wick_tosa_tensor *x, double value) {
  wick_shape ones = x->shape;
  for (int axis = 0; axis < ones.rank; axis++)
    ones.dims[axis] = 1;
  return wick_lower_reshape(l, wick_tosa_scalar(l->tosa, x->dtype, value), ones);
}

wick_tosa_tensor *wick_apply_number(wick_lowerer *l, wick_tosa_opcode opcode, wick_tosa_tensor *x,
                                    double y) {
  return wick_apply(l, opcode, x, wick_number_like(l, x, y));
}

wick_tosa_tensor *wick_clamp_int32(wick_lowerer *l, wick_tosa_tensor *x, double low, double high) {
  if (low > INT32_MIN)
    x = wick_apply_number(l, WICK_TOSA_MAXIMUM, x, low);
  return high < INT32_MAX ? wick_apply_number(l, WICK_TOSA_MINIMUM, x, high) : x;
}

wick_tosa_tensor *wick_shift_rounding(wick_lowerer *l, wick_tosa_tensor *x,
                                      wick_tosa_tensor *places) {
  return WICK_TOSA_ADD_OP(l->tosa, WICK_TOSA_ARITHMETIC_RIGHT_SHIFT,
                          &(wick_tosa_attributes){.round = true}, x->dtype, joint_shape(x, places),
                          x, places);
}

wick_tosa_tensor *wick_cast_tensor(wick_lowerer *l, wick_tosa_tensor *x, wick_tosa_dtype dtype) {
  return x->dtype == dtype ? x
                           : WICK_TOSA_ADD_OP(l->tosa, WICK_TOSA_CAST, NULL, dtype, x->shape, x);
}

wick_lowered wick_converted(wick_lowerer *l, wick_lowered x, wick_quant to) {
  return (wick_lowered){wick_requantize(l, x, to), to};
}

/* Each of the 256 levels then falls on an entry of a 16-bit table. */
wick_lowered wick_as_int16(wick_lowerer *l, wick_lowered x) {
  if (x.quant.dtype == WICK_I16)
    return x;
  return wick_converted(l, x, (wick_quant){WICK_I16, x.quant.scale / 128});
}

static void match_widths(wick_lowerer *l, wick_lowered *x, wick_lowered *y) {
  if (x->quant.dtype == WICK_I16 || y->quant.dtype == WICK_I16) {
    *x = wick_as_int16(l, *x);
    *y = wick_as_int16(l, *y);
  }
}

wick_lowered wick_scaled_sum(wick_lowerer *l, wick_tosa_opcode opcode, wick_lowered x,
                             wick_lowered y) {
  match_widths(l, &x, &y);
  /* A U55 takes equal multipliers only if they fit 16 bits. */
  bool is_small_shift = x.quant.dtype == WICK_I16 || x.quant.scale == y.quant.scale;
  wick_quant common = {WICK_I32, ldexpf(fmaxf(x.quant.scale, y.quant.scale),
                                        is_small_shift ? -INT16_SUM_SHIFT : -INT8_SUM_SHIFT)};
  wick_tosa_tensor *first = wick_requantize(l, x, common);
  return (wick_lowered){wick_apply(l, opcode, first, wick_requantize(l, y, common)), common};
}

/* The nearest to `ratio`, which is at most 1, of the fractions whose terms are at most `limit`.
 * Returns its relative error. */
static double nearest_fraction(double ratio, int limit, int terms[2]) {
  double least = INFINITY;
  for (int small = 1; nearbyint(small / ratio) <= limit; small++) {
    double large = nearbyint(small / ratio), error = fabs(small / (large * ratio) - 1);
    if (error < least) {
      least = error;
      terms[0] = (int)large;
      terms[1] = small;
    }
  }
  return least;
}

/* Multipliers that fit a weight are the fastest, and those of 15 bits come next. */
wick_lowered wick_short_sum(wick_lowerer *l, wick_tosa_opcode opcode, wick_lowered x,
                            wick_lowered y) {
  static const int limits[] = {UINT8_MAX, 1 << INT16_SUM_SHIFT};
  match_widths(l, &x, &y);
  bool is_second_larger = y.quant.scale > x.quant.scale;
  const wick_lowered *large = is_second_larger ? &y : &x, *small = is_second_larger ? &x : &y;
  for (size_t i = 0; i < WICK_COUNT(limits); i++) {
    int terms[2];
    double error =
        nearest_fraction((double)small->quant.scale / large->quant.scale, limits[i], terms);
    if (error * wick_most_steps(small->quant) > WICK_SUM_MULTIPLIER_ERROR)
      continue;
    wick_quant common = {WICK_I32, large->quant.scale / (float)terms[0]};
    wick_multiplier by[2] = {wick_multiplier_for(terms[is_second_larger], 31),
                             wick_multiplier_for(terms[!is_second_larger], 31)};
    wick_tosa_tensor *first = wick_rescale_by(l, x, &by[0], 1, false, common);
    return (wick_lowered){
        wick_apply(l, opcode, first, wick_rescale_by(l, y, &by[1], 1, false, common)), common};
  }
  return wick_scaled_sum(l, opcode, x, y);
}

wick_lowered wick_scaled_product(wick_lowerer *l, wick_lowered x, wick_lowered y) {
  match_widths(l, &x, &y);
  x = wick_as_int32(l, x);
  y = wick_as_int32(l, y);
  return (wick_lowered){wick_apply(l, WICK_TOSA_MUL, x.tensor, y.tensor),
                        {WICK_I32, x.quant.scale * y.quant.scale}};
}

void wick_two_operands(wick_lowerer *l, const wick_node *node, wick_lowered operands[2]) {
  bool is_wide = node->in[0]->quant.dtype == WICK_I16 || node->in[1]->quant.dtype == WICK_I16;
  for (int i = 0; i < 2; i++)
    operands[i] = wick_operand(l, node->in[i], is_wide ? WICK_I16 : WICK_I8);
}

double wick_most_steps(wick_quant quant) {
  return (double)WICK_MAX(wick_dtype_max(quant.dtype) - quant.zero_point,
                          quant.zero_point - wick_dtype_min(quant.dtype));
}
