/* Small compositions of operators, for front ends and passes alike. */
#ifndef WICK_IR_COMPOSE_H
#define WICK_IR_COMPOSE_H

#include "compiler/ir/ops/ops.h"

/* For what a model's own framework would have rejected, so that only a damaged file holds it. */
void wick_expect(wick_builder *b, bool holds);
/* `what` names a valid use that Wick does not support, and `cure` says what to write instead. */
_Noreturn void wick_refuse(wick_builder *b, const char *what, const char *cure);

/* The axes from `first` on. */
wick_axes wick_axes_from(int first, int rank);

/* Values built from here on are quantized to 16 bits. Returns what to put back in `b->bits`. */
int wick_widen(wick_builder *b);

/* `x` times a number; `x` itself if that is 1. */
wick_node *wick_scale(wick_builder *b, wick_node *x, double factor);
wick_node *wick_plus(wick_builder *b, wick_node *x, double term);
wick_node *wick_is_nan(wick_builder *b, wick_node *x);
wick_node *wick_one_minus(wick_builder *b, wick_node *x);
wick_node *wick_power(wick_builder *b, wick_node *x, double exponent);
/* With the sign of the divisor. */
wick_node *wick_floored_remainder(wick_builder *b, wick_node *x, wick_node *y);
/* x != 0 */
wick_node *wick_truth(wick_builder *b, wick_node *x);
/* A 1-D constant: first, first + step, ... */
wick_node *wick_ramp(wick_builder *b, wick_dtype dtype, int64_t count, int64_t first, int64_t step);
/* A constant whose elements count up from 0. */
wick_node *wick_position_map(wick_builder *b, wick_shape shape);
wick_node *wick_identity_matrix(wick_builder *b, wick_dtype dtype, int64_t order);
/* A constant mask of the elements whose column is at most `diagonal` past their row. */
wick_node *wick_lower_triangle(wick_builder *b, int64_t rows, int64_t columns, int64_t diagonal);
/* torch.tril() or torch.triu() */
wick_node *wick_triangle(wick_builder *b, wick_node *x, int64_t diagonal, bool upper);
/* The shape that two broadcast to. */
wick_shape wick_joint_shape(wick_shape a, wick_shape b);

/* Replaces axes `first` to `end` - 1 with axes of the given sizes. */
wick_shape wick_spliced(wick_builder *b, wick_shape shape, int first, int end, wick_shape sizes);
wick_node *wick_regroup(wick_builder *b, wick_node *x, int first, int end, wick_shape sizes);
/* Cuts the axis to `length`, or pads it with zeros. */
wick_node *wick_resize_axis(wick_builder *b, wick_node *x, int axis, int64_t length);
wick_node *wick_flatten(wick_builder *b, wick_node *x);
/* The elements of `x`, in order, along `axis` of a tensor of rank `rank`. */
wick_node *wick_lay_along(wick_builder *b, wick_node *x, int axis, int rank);
/* The elements whose positions along two axes are equal, along a new last axis. */
wick_node *wick_diagonal(wick_builder *b, wick_node *x, int axis, int other);
/* A linear layer whose bias, if any, broadcasts to its result. */
wick_node *wick_linear_plus(wick_builder *b, wick_node *x, wick_node *weight, wick_node *bias);
/* torch.matmul() */
wick_node *wick_product(wick_builder *b, wick_node *x, wick_node *y);

#endif
