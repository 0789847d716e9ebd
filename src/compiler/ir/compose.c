#include "compiler/ir/compose.h"

#include <math.h>

void wick_expect(wick_builder *b, bool holds) {
  if (!holds)
    wick_fail_at(b->ctx, b->origin, WICK_BAD_INPUT,
                 "the operator's arguments do not fit together, so the file is damaged; export the "
                 "model again");
}

void wick_refuse(wick_builder *b, const char *what, const char *cure) {
  wick_fail_at(b->ctx, b->origin, WICK_UNSUPPORTED, "%s is not supported; %s", what, cure);
}

wick_axes wick_axes_from(int first, int rank) {
  return (WICK_AXIS(rank) - 1) & ~(WICK_AXIS(first) - 1);
}

int wick_widen(wick_builder *b) {
  int bits = b->bits;
  b->bits = 16;
  return bits;
}

wick_node *wick_scale(wick_builder *b, wick_node *x, double factor) {
  return factor == 1 ? x : wick_with_scalar(b, &wick_op_mul, x, factor);
}

wick_node *wick_plus(wick_builder *b, wick_node *x, double term) {
  return wick_with_scalar(b, &wick_op_add, x, term);
}

wick_node *wick_is_nan(wick_builder *b, wick_node *x) {
  return wick_binary(b, &wick_op_ne, x, x);
}

wick_node *wick_one_minus(wick_builder *b, wick_node *x) {
  return wick_sub(b, wick_scalar_like(b, x, 1), x);
}

/* PyTorch has the same special cases. */
wick_node *wick_power(wick_builder *b, wick_node *x, double exponent) {
  if (exponent == 1)
    return x;
  if (exponent == 2 || exponent == 3)
    return wick_mul(b, exponent == 2 ? x : wick_mul(b, x, x), x);
  if (wick_is_float(x) && (exponent == -1 || fabs(exponent) == 0.5))
    return wick_unary(b,
                      exponent == -1 ? &wick_op_reciprocal
                      : exponent < 0 ? &wick_op_rsqrt
                                     : &wick_op_sqrt,
                      x);
  return wick_with_scalar(b, &wick_op_pow, x, exponent);
}

/* On integers, the stock runtime's kernel gives the sign of the dividend instead of the divisor. */
wick_node *wick_floored_remainder(wick_builder *b, wick_node *x, wick_node *y) {
  if (wick_is_float(x))
    return wick_binary(b, &wick_op_remainder, x, y);
  return wick_sub(b, x, wick_mul(b, wick_binary(b, &wick_op_floor_div, x, y), y));
}

wick_node *wick_truth(wick_builder *b, wick_node *x) {
  return x->type.dtype == WICK_BOOL ? x : wick_with_scalar(b, &wick_op_ne, x, 0);
}

wick_node *wick_ramp(wick_builder *b, wick_dtype dtype, int64_t count, int64_t first,
                     int64_t step) {
  wick_tensor ramp = wick_zeroed(b, dtype, WICK_SHAPE(count));
  for (int64_t i = 0; i < count; i++)
    wick_tensor_set_int(&ramp, i, (int64_t)((uint64_t)first + (uint64_t)i * (uint64_t)step));
  return wick_constant(b, ramp);
}

wick_node *wick_position_map(wick_builder *b, wick_shape shape) {
  return wick_reshape(b, wick_ramp(b, WICK_I64, wick_elements(shape), 0, 1), shape);
}

wick_node *wick_identity_matrix(wick_builder *b, wick_dtype dtype, int64_t order) {
  wick_tensor matrix = wick_zeroed(b, dtype, WICK_SHAPE(order, order));
  for (int64_t i = 0; i < order; i++)
    wick_tensor_set(&matrix, i * (order + 1), 1);
  return wick_constant(b, matrix);
}

wick_node *wick_lower_triangle(wick_builder *b, int64_t rows, int64_t columns, int64_t diagonal) {
  wick_tensor mask = wick_zeroed(b, WICK_BOOL, WICK_SHAPE(rows, columns));
  for (int64_t i = 0; i < rows * columns; i++)
    wick_tensor_set_int(&mask, i, i % columns - i / columns <= diagonal);
  return wick_constant(b, mask);
}

wick_node *wick_triangle(wick_builder *b, wick_node *x, int64_t diagonal, bool upper) {
  diagonal = WICK_MAX(diagonal, -INT64_MAX);
  wick_node *lower = wick_lower_triangle(b, wick_dim(x, -2), wick_dim(x, -1), diagonal - upper);
  wick_node *zero = wick_scalar_like(b, x, 0);
  return wick_where(b, lower, upper ? zero : x, upper ? x : zero);
}

wick_shape wick_joint_shape(wick_shape a, wick_shape b) {
  wick_shape joint = a.rank > b.rank ? a : b, shorter = a.rank > b.rank ? b : a;
  int64_t *aligned = joint.dims + joint.rank - shorter.rank;
  for (int axis = 0; axis < shorter.rank; axis++)
    if (aligned[axis] == 1)
      aligned[axis] = shorter.dims[axis];
  return joint;
}

wick_shape wick_spliced(wick_builder *b, wick_shape shape, int first, int end, wick_shape sizes) {
  if (first < 0 || first > end || end > shape.rank)
    wick_fail_at(b->ctx, b->origin, WICK_BAD_INPUT,
                 "a tensor has too few axes, so the file is damaged; export the model again");
  wick_shape spliced = {shape.rank - (end - first) + sizes.rank};
  if (spliced.rank > WICK_MAX_RANK)
    wick_fail_at(b->ctx, b->origin, WICK_UNSUPPORTED,
                 "this needs a tensor of more than %d axes; merge some with reshape() first",
                 WICK_MAX_RANK);
  for (int axis = 0; axis < spliced.rank; axis++)
    spliced.dims[axis] = axis < first                ? shape.dims[axis]
                         : axis < first + sizes.rank ? sizes.dims[axis - first]
                                                     : shape.dims[axis - spliced.rank + shape.rank];
  return spliced;
}

wick_node *wick_regroup(wick_builder *b, wick_node *x, int first, int end, wick_shape sizes) {
  return wick_reshape(b, x, wick_spliced(b, x->type.shape, first, end, sizes));
}

wick_node *wick_resize_axis(wick_builder *b, wick_node *x, int axis, int64_t length) {
  int64_t size = wick_dim(x, axis);
  return length < size ? wick_slice(b, x, axis, 0, length)
                       : wick_pad_axis(b, x, axis, 0, length - size, 0);
}

wick_node *wick_flatten(wick_builder *b, wick_node *x) {
  return wick_reshape(b, x, WICK_SHAPE(wick_size(x)));
}

wick_node *wick_lay_along(wick_builder *b, wick_node *x, int axis, int rank) {
  wick_shape shape = {rank};
  for (int i = 0; i < rank; i++)
    shape.dims[i] = i == axis ? wick_size(x) : 1;
  return wick_reshape(b, x, shape);
}

/* All axes of a stack of matrices but the last two. */
static wick_shape batch_shape(const wick_node *x) {
  wick_shape shape = x->type.shape;
  shape.rank -= 2;
  return shape;
}

static wick_node *as_batch(wick_builder *b, wick_node *x, wick_shape batch) {
  x = wick_broadcast(b, x, wick_spliced(b, x->type.shape, 0, wick_rank(x) - 2, batch));
  return wick_regroup(b, x, 0, batch.rank, WICK_SHAPE(wick_elements(batch)));
}

wick_node *wick_product(wick_builder *b, wick_node *x, wick_node *y) {
  if (wick_rank(y) < 2) {
    wick_node *column = wick_product(b, x, wick_lay_along(b, y, 0, 2));
    return wick_squeeze(b, column, WICK_AXIS(wick_rank(column) - 1));
  }
  if (wick_rank(x) < 2) {
    wick_node *row = wick_product(b, wick_lay_along(b, x, 1, 2), y);
    return wick_squeeze(b, row, WICK_AXIS(wick_rank(row) - 2));
  }
  wick_shape batch = wick_joint_shape(batch_shape(x), batch_shape(y));
  wick_shape shape =
      wick_spliced(b, batch, batch.rank, batch.rank, WICK_SHAPE(wick_dim(x, -2), wick_dim(y, -1)));
  if (wick_elements(batch_shape(y)) == 1) { /* every row meets the same matrix */
    int64_t rows = wick_elements_between(x->type.shape, 0, wick_rank(x) - 1);
    x = wick_reshape(b, x, WICK_SHAPE(1, rows, wick_dim(x, -1)));
    y = wick_regroup(b, y, 0, wick_rank(y) - 2, WICK_SHAPE(1));
  } else {
    x = as_batch(b, x, batch);
    y = as_batch(b, y, batch);
  }
  return wick_reshape(b, wick_matmul(b, x, y), shape);
}

wick_node *wick_linear_plus(wick_builder *b, wick_node *x, wick_node *weight, wick_node *bias) {
  if (!bias || wick_shape_equal(bias->type.shape, WICK_SHAPE(wick_dim(weight, 0))))
    return wick_linear(b, x, weight, bias);
  return wick_add(b, wick_linear(b, x, weight, NULL), bias);
}

wick_node *wick_diagonal(wick_builder *b, wick_node *x, int axis, int other) {
  int rank = wick_rank(x);
  int64_t rows = wick_dim(x, axis), columns = wick_dim(x, other);
  x = wick_move_axis(b, x, axis, rank - 1);
  x = wick_move_axis(b, x, other - (other > axis), rank - 1);
  x = wick_regroup(b, x, rank - 2, rank, WICK_SHAPE(rows * columns));
  return wick_slice_by(b, x, rank - 2, 0, WICK_MIN(rows, columns), columns + 1);
}
