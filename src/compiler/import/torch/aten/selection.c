/* Operators that pick elements by their values, and so give padded results. */
#include <math.h>

#include "compiler/import/torch/aten/common.h"
#include "compiler/ir/rearrange.h"

/* For each element of a 1-D mask, how many up to there are true, less 1. */
static wick_node *ordinals(wick_builder *b, wick_node *mask) {
  wick_node *seen = wick_along(b, &wick_op_cumsum, wick_cast(b, mask, WICK_I32), 0);
  return wick_clamp(b, wick_with_scalar(b, &wick_op_sub, seen, 1), 0, INFINITY);
}

/* Adds each of `values` to its slot. There are as many slots as values. */
static wick_node *tally(wick_builder *b, wick_node *slots, wick_node *values, double start) {
  return wick_put(b, wick_filled(b, values->type, start), slots, values, 0, true);
}

wick_node *wick_aten_unless_padding(wick_aten_call *call, wick_node *mask) {
  wick_builder *b = call->b;
  if (!call->rows)
    return mask;
  wick_node *places = wick_ramp(b, WICK_I64, wick_dim(mask, 0), 0, 1);
  wick_node *counts = wick_binary(b, &wick_op_lt, places, call->rows);
  return wick_binary(b, &wick_op_and, mask, wick_lay_along(b, counts, 0, wick_rank(mask)));
}

/* Where `mask` holds, among all its elements; and then -1. Counts them for the result. */
static wick_node *true_positions(wick_aten_call *call, wick_node *mask) {
  wick_builder *b = call->b;
  mask = wick_flatten(b, wick_aten_unless_padding(call, wick_truth(b, mask)));
  wick_node *flags = wick_cast(b, mask, WICK_I32);
  call->rows = wick_cast(b, wick_reduce(b, &wick_op_sum, flags, WICK_AXIS(0)), WICK_I64);
  wick_node *numbers = wick_mul(b, flags, wick_ramp(b, WICK_I32, wick_size(mask), 1, 1));
  return tally(b, ordinals(b, mask), numbers, -1);
}

/* The padding repeats the last row of `x`. */
static wick_node *rows_at(wick_builder *b, wick_node *x, wick_node *positions) {
  return wick_take(b, x, wick_from_front(b, positions, wick_dim(x, 0)), 0);
}

/* One of the coordinates that `positions` stand for. */
static wick_node *coordinates(wick_aten_call *call, wick_node *positions, wick_shape shape,
                              int axis) {
  wick_builder *b = call->b;
  int64_t stride = wick_elements_between(shape, axis + 1, shape.rank);
  wick_node *x = positions;
  if (stride > 1)
    x = wick_with_scalar(b, &wick_op_floor_div, x, (double)stride);
  if (axis > 0)
    x = wick_with_scalar(b, &wick_op_remainder, x, (double)shape.dims[axis]);
  x = wick_cast(b, x, WICK_I64);
  wick_node *filling = wick_scalar_like(b, x, (double)wick_aten_int(call, "fill_value", -1));
  return wick_where(b, wick_with_scalar(b, &wick_op_lt, positions, 0), filling, x);
}

static wick_node *nonzero(wick_aten_call *call) {
  wick_builder *b = call->b;
  wick_node *x = wick_aten_at_least_1d(call, "self"), *columns[WICK_MAX_RANK];
  wick_shape shape = wick_aten_result_shape(call);
  wick_aten_ignore(call, "size");
  wick_aten_expect(call, shape.rank == 2);
  if (wick_elements(shape) == 0)
    return wick_filled(b, call->types[0], 0);
  wick_node *positions = wick_pad_axis(b, true_positions(call, x), 0, 0, shape.dims[0], -1);
  positions = wick_lay_along(b, wick_slice(b, positions, 0, 0, shape.dims[0]), 0, 2);
  for (int axis = 0; axis < wick_rank(x); axis++)
    columns[axis] = coordinates(call, positions, x->type.shape, axis);
  return wick_concat(b, columns, wick_rank(x), 1);
}

static wick_node *nonzero_by_axis(wick_aten_call *call) {
  wick_node *x = wick_aten_at_least_1d(call, "self|condition"),
            *positions = true_positions(call, x);
  for (int axis = 1; axis < wick_rank(x); axis++)
    wick_aten_give(call, axis, coordinates(call, positions, x->type.shape, axis));
  return coordinates(call, positions, x->type.shape, 0);
}

static wick_node *masked_select(wick_aten_call *call) {
  wick_builder *b = call->b;
  wick_node *x = wick_aten_self(call), *mask = wick_aten_tensor(call, "mask");
  wick_shape shape = wick_joint_shape(x->type.shape, mask->type.shape);
  wick_node *positions = true_positions(call, wick_broadcast(b, mask, shape));
  return rows_at(b, wick_flatten(b, wick_broadcast(b, x, shape)), positions);
}

wick_node *wick_aten_rows_where(wick_aten_call *call, wick_node *x, wick_node *mask) {
  wick_aten_expect(call, wick_rank(mask) <= wick_rank(x));
  x = wick_regroup(call->b, x, 0, wick_rank(mask), WICK_SHAPE(wick_size(mask)));
  return rows_at(call->b, x, true_positions(call, mask));
}

/* ---- Runs of equal elements ---- */

wick_node *wick_aten_starts_run(wick_builder *b, wick_node *x, int axis) {
  if (wick_dim(x, axis) == 1)
    return wick_filled(b, (wick_type){WICK_BOOL, x->type.shape}, 1);
  wick_node *later = wick_crop(b, x, axis, -1, 0);
  wick_node *differs = wick_binary(b, &wick_op_ne, later, wick_crop(b, x, axis, 0, -1));
  return wick_pad_axis(b, differs, axis, 1, 0, 1);
}

static wick_node *flat_self(wick_aten_call *call) {
  wick_node *x = wick_aten_self(call);
  if (wick_aten_has(call, "dim") && wick_rank(x) > 1)
    wick_aten_refuse(call, "unique() of whole rows", "number the rows, and leave out `dim`");
  wick_aten_ignore(call, "dim sorted return_inverse return_counts");
  if (call->rows && wick_aten_wants(call, 1) && wick_elements(call->types[1].shape) > 0)
    wick_aten_refuse(call, "return_inverse on a padded tensor", "compute it outside the model");
  return x;
}

/* The value of each run, and as further results each element's run and each run's length. `order`
 * says where the elements of `x` came from, if they were moved. */
static wick_node *runs(wick_aten_call *call, wick_node *x, wick_node *order) {
  wick_builder *b = call->b;
  wick_node *is_real = wick_filled(b, (wick_type){WICK_BOOL, x->type.shape}, 1);
  is_real = wick_flatten(b, wick_aten_unless_padding(call, is_real));
  wick_node *is_first = wick_aten_starts_run(b, wick_flatten(b, x), 0);
  wick_node *run = ordinals(b, is_first);
  wick_node *inverse = wick_cast(b, run, WICK_I64);
  inverse = order ? wick_put(b, inverse, order, inverse, 0, false) : inverse;
  wick_node *further[] = {inverse, tally(b, run, wick_cast(b, is_real, WICK_I64), 0)};
  for (int i = 1; i < call->result_count; i++) /* one that was not asked for is empty */
    wick_aten_give(call, i,
                   wick_elements(call->types[i].shape) > 0 ? further[i > 1]
                                                           : wick_filled(b, call->types[i], 0));
  wick_node *positions = true_positions(call, wick_reshape(b, is_first, x->type.shape));
  return rows_at(b, wick_flatten(b, x), positions);
}

static wick_node *unique_consecutive(wick_aten_call *call) {
  return runs(call, flat_self(call), NULL);
}

static wick_node *unique(wick_aten_call *call) {
  wick_builder *b = call->b;
  wick_node *x = flat_self(call), *flat = wick_flatten(b, x);
  if (call->rows)
    wick_aten_refuse(call, "unique() of a padded tensor", "compute it outside the model");
  wick_node *order =
      wick_build(b, &wick_op_arg_smallest, &flat, 1, &(wick_attrs){.length = wick_size(x)});
  return runs(call, wick_take(b, flat, order, 0), order);
}

const wick_aten_op wick_aten_selection_ops[] = {
    {"nonzero argwhere nonzero_static", nonzero},
    {"nonzero_numpy where.default", nonzero_by_axis},
    {"masked_select", masked_select},
    {"unique_consecutive", unique_consecutive},
    {"_unique _unique2 unique_dim", unique},
    {0},
};
