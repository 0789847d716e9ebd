/* What the lowerings of arithmetic are built from. docs/internals/lowering.md describes the
 * recipes. */
#ifndef WICK_LOWER_ARITHMETIC_H
#define WICK_LOWER_ARITHMETIC_H

#include "compiler/lower/lower.h"

/* The quantization of integers that stand for themselves. */
#define WICK_WHOLE(dtype) ((wick_quant){dtype, 1, 0})

/* One elementwise TOSA operator, which broadcasts. `y` is NULL if it has one operand. */
wick_tosa_tensor *wick_apply(wick_lowerer *l, wick_tosa_opcode opcode, wick_tosa_tensor *x,
                             wick_tosa_tensor *y);
wick_tosa_tensor *wick_apply_number(wick_lowerer *l, wick_tosa_opcode opcode, wick_tosa_tensor *x,
                                    double y);
/* One element, with the dtype and rank of `x`. */
wick_tosa_tensor *wick_number_like(wick_lowerer *l, const wick_tosa_tensor *x, double value);
/* Of int32. A bound that every int32 meets costs nothing. */
wick_tosa_tensor *wick_clamp_int32(wick_lowerer *l, wick_tosa_tensor *x, double low, double high);
/* x / 2^places, rounded to nearest: the only right shift that a U55 has. */
wick_tosa_tensor *wick_shift_rounding(wick_lowerer *l, wick_tosa_tensor *x,
                                      wick_tosa_tensor *places);
wick_tosa_tensor *wick_cast_tensor(wick_lowerer *l, wick_tosa_tensor *x, wick_tosa_dtype dtype);

/* Scaled integers. A sum or product of 8- or 16-bit operands is i32; together with the rescale that
 * narrows it, it is one NPU operation. */

wick_lowered wick_converted(wick_lowerer *l, wick_lowered x, wick_quant to);
/* The same numbers exactly, as i16. */
wick_lowered wick_as_int16(wick_lowerer *l, wick_lowered x);
/* `opcode` is ADD or SUB. */
wick_lowered wick_scaled_sum(wick_lowerer *l, wick_tosa_opcode opcode, wick_lowered x,
                             wick_lowered y);
/* The same by whole multipliers of few bits, where some are near enough to the scales. */
wick_lowered wick_short_sum(wick_lowerer *l, wick_tosa_opcode opcode, wick_lowered x,
                            wick_lowered y);
wick_lowered wick_scaled_product(wick_lowerer *l, wick_lowered x, wick_lowered y);
/* Operands 0 and 1. A constant takes the width of the other. */
void wick_two_operands(wick_lowerer *l, const wick_node *node, wick_lowered operands[2]);
/* No integer of an 8- or 16-bit quantization is further than this from its zero point. */
double wick_most_steps(wick_quant quant);

/* Reductions (reduction.c) */

/* An i32 that is at most `bound` from zero, for any input. */
typedef struct wick_bounded {
  wick_lowered value;
  double bound;
  double total_bound; /* if not 0, no sum of its elements passes this either */
} wick_bounded;

wick_bounded wick_bounded_int32(wick_lowerer *l, wick_lowered x);
/* Drops low bits, and only as late as it must, so that no sum passes 2^30. */
wick_bounded wick_sum_axes(wick_lowerer *l, wick_bounded x, wick_axes axes);
/* `opcode` is one of TOSA's REDUCE operators. */
wick_tosa_tensor *wick_reduce_axes(wick_lowerer *l, wick_tosa_opcode opcode, wick_tosa_tensor *x,
                                   wick_axes axes);

/* Tables (tables.c) */

typedef double wick_real_function(double x);

/* f(x) for an i16, in the i16 quantization `to`. */
wick_lowered wick_tabulated(wick_lowerer *l, wick_lowered x, wick_real_function *f, wick_quant to);
/* The same for an i32 whose integers are at least `least`, which is positive. The argument keeps a
 * relative precision of about `bits` bits however small it is. */
wick_lowered wick_tabulated_wide(wick_lowerer *l, wick_bounded x, double least, int bits,
                                 wick_real_function *f, wick_quant to);
/* The same in the upper half of the table that gave `below`, whose argument was never positive, so
 * that the NPU loads one table for both. Neither function is negative. */
wick_lowered wick_tabulated_above(wick_lowerer *l, wick_lowered below, wick_bounded x, double least,
                                  int bits, wick_real_function *f, wick_quant to);
/* x / y, or x / sqrt(y) for a positive y, to 14 bits for every i32 `y`. `x` has 8 or 16 bits. */
wick_lowered wick_divide(wick_lowerer *l, wick_lowered x, wick_lowered y, wick_quant to);
wick_lowered wick_divide_by_root(wick_lowerer *l, wick_lowered x, wick_lowered y, wick_quant to);

/* Truth (logic.c) */

enum { WICK_BELOW = 1, WICK_LEVEL = 2, WICK_ABOVE = 4 };

/* An int8 that is 1 where the int8 `x` has one of those `signs`, and else 0. */
wick_lowered wick_test_sign(wick_lowerer *l, wick_tosa_tensor *x, unsigned signs);
/* A bool operand as an int8 0 or 1. */
wick_lowered wick_truth_operand(wick_lowerer *l, const wick_node *x);

#endif
