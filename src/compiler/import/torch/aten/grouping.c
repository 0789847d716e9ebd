/* Reductions over groups that indices pick out. */
#include <math.h>

#include "base/text.h"
#include "compiler/import/torch/aten/common.h"
#include "compiler/ir/rearrange.h"

typedef struct reduction {
  const char *name;
  const wick_op *pairwise, *whole;
  double neutral;
} reduction;

static const reduction reductions[] = {
    {"sum", &wick_op_add, &wick_op_sum, 0},
    {"mean", &wick_op_add, &wick_op_sum, 0},
    {"prod", &wick_op_mul, &wick_op_prod, 1},
    {"amax", &wick_op_maximum, &wick_op_amax, -INFINITY},
    {"amin", &wick_op_minimum, &wick_op_amin, INFINITY},
};

static const reduction *reduction_named(wick_aten_call *call, const char *name) {
  size_t i = 0;
  while (i < WICK_COUNT(reductions) && !wick_same(reductions[i].name, name))
    i++;
  wick_aten_expect(call, i < WICK_COUNT(reductions));
  return &reductions[i];
}

/* For an extreme, the other extreme of `values` does as well as an infinity, and has a scale. */
static wick_node *neutral_among(wick_builder *b, const reduction *r, wick_node *values) {
  if (isfinite(r->neutral))
    return wick_scalar_like(b, values, r->neutral);
  return wick_reduce(b, r->neutral < 0 ? &wick_op_amin : &wick_op_amax, values,
                     wick_axes_from(0, wick_rank(values)));
}

/* Keeps a NaN to its own group. */
static wick_node *without_nan(wick_builder *b, wick_node *x) {
  if (!wick_is_float(x))
    return x;
  wick_node *is_nan = wick_is_nan(b, x);
  return wick_where(b, is_nan, wick_scalar_like(b, x, 0), x);
}

/* Reduces `axis` of `values` over the places where `is_member` holds. */
static wick_node *reduce_members(wick_builder *b, const reduction *r, wick_node *is_member,
                                 wick_node *values, int axis) {
  wick_node *neutral = neutral_among(b, r, without_nan(b, values));
  wick_node *members = wick_where(b, is_member, values, neutral);
  return wick_squeeze(b, wick_reduce(b, r->whole, members, WICK_AXIS(axis)), WICK_AXIS(axis));
}

static wick_node *scattered_sum(wick_builder *b, wick_type type, wick_node *index,
                                wick_node *values, int axis) {
  wick_node *sums = wick_put_elements(b, wick_filled(b, type, 0), index, values, axis, true);
  return wick_reshape(b, sums, type.shape);
}

/* Sets each place of the result against each index along the axis. */
static wick_node *scattered(wick_builder *b, const reduction *r, wick_type type, wick_node *index,
                            wick_node *values, int axis) {
  if (r->whole == &wick_op_sum)
    return scattered_sum(b, type, index, values, axis);
  wick_node *places = wick_ramp(b, WICK_I64, type.shape.dims[axis], 0, 1);
  places = wick_lay_along(b, places, axis, type.shape.rank + 1);
  wick_node *is_member = wick_binary(b, &wick_op_eq, wick_unsqueeze(b, index, axis), places);
  wick_node *y = reduce_members(b, r, is_member, wick_unsqueeze(b, values, axis), axis + 1);
  for (int i = 0; i < type.shape.rank; i++)
    y = wick_resize_axis(b, y, i, type.shape.dims[i]);
  return y;
}

/* `index` has the shape of `values`. A place that it does not name keeps its value. */
static wick_node *reduce_into(wick_aten_call *call, const reduction *r, wick_node *x,
                              wick_node *index, wick_node *values, int axis) {
  wick_builder *b = call->b;
  bool includes_self = wick_aten_bool(call, "include_self", true);
  if (wick_size(index) == 0)
    return x;
  wick_node *ones = wick_filled(b, (wick_type){WICK_I32, index->type.shape}, 1);
  wick_node *counts = scattered_sum(b, (wick_type){WICK_I32, x->type.shape}, index, ones, axis);
  wick_node *y = scattered(b, r, x->type, index, values, axis);
  if (includes_self)
    y = wick_binary(b, r->pairwise, y, x);
  if (wick_same(r->name, "mean")) {
    wick_node *size = wick_with_scalar(b, &wick_op_add, counts, includes_self);
    size = wick_cast(b, wick_clamp(b, size, 1, INFINITY), x->type.dtype);
    y = wick_binary(b, wick_is_float(x) ? &wick_op_div : &wick_op_floor_div, y, size);
  }
  return wick_where(b, wick_truth(b, counts), y, x);
}

wick_node *wick_aten_scatter_by(wick_aten_call *call, const char *reduction_name) {
  wick_builder *b = call->b;
  wick_node *x = wick_aten_at_least_1d(call, "self");
  wick_node *index = wick_cast(b, wick_aten_at_least_1d(call, "index"), WICK_I64);
  wick_node *values = wick_aten_promoted(call, "src|value");
  values = wick_rank(values) ? values : wick_broadcast(b, values, index->type.shape);
  wick_aten_expect(call, wick_rank(index) == wick_rank(x) && wick_rank(values) == wick_rank(x));
  values = wick_cropped_like(b, values, index, -1);
  return wick_aten_shaped(call, reduce_into(call, reduction_named(call, reduction_name), x, index,
                                            values, wick_aten_axis(call, "dim", 0, x)));
}

static wick_node *scatter_reduce(wick_aten_call *call) {
  return wick_aten_scatter_by(call, wick_aten_text(call, "reduce"));
}

static wick_node *index_reduce(wick_aten_call *call) {
  wick_builder *b = call->b;
  wick_node *x = wick_aten_at_least_1d(call, "self");
  wick_node *values = wick_aten_at_least_1d(call, "source");
  wick_aten_expect(call, wick_rank(values) == wick_rank(x));
  int axis = wick_aten_axis(call, "dim", 0, x);
  wick_node *index = wick_aten_operand(call, "index", WICK_I64);
  index = wick_broadcast(b, wick_lay_along(b, index, axis, wick_rank(x)), values->type.shape);
  const reduction *r = reduction_named(call, wick_aten_text(call, "reduce"));
  return wick_aten_shaped(call, reduce_into(call, r, x, index, values, axis));
}

/* Counts of the values in equal bins. The last bin includes its upper edge. */
static wick_node *histogram(wick_aten_call *call) {
  wick_builder *b = call->b;
  wick_node *x = wick_lay_along(b, wick_aten_promoted_self(call), 0, 2);
  double low = wick_aten_real(call, "min", 0), high = wick_aten_real(call, "max", 0);
  int64_t bins = wick_aten_result_size(call, "bins", 100, 0);
  if (!(low < high))
    wick_aten_refuse(call, "a histogram over the data's own range", "give min and max");
  wick_node *is_within = wick_binary(b, &wick_op_eq, x, wick_clamp(b, x, low, high));
  x = wick_scale(b, wick_with_scalar(b, &wick_op_sub, x, low), (double)bins);
  x = wick_unary(b, &wick_op_floor, wick_with_scalar(b, &wick_op_div, x, high - low));
  x = wick_clamp(b, x, 0, (double)bins - 1);
  x = wick_binary(b, &wick_op_eq, x, wick_ramp(b, WICK_F32, bins, 0, 1));
  x = wick_cast(b, wick_binary(b, &wick_op_and, x, is_within), WICK_F32);
  return wick_aten_shaped(call, wick_reduce(b, &wick_op_sum, x, WICK_AXIS(0)));
}

/* What a negative `padding_idx` does. */
static const bool counts_from_end = true, means_none = false;

/* [bags, indices]: whether an index lies between a bag's offset and the next. */
static wick_node *bag_members(wick_aten_call *call, wick_node *indices, int64_t rows) {
  wick_builder *b = call->b;
  int64_t bags = wick_aten_result_shape(call).dims[0], count = wick_size(indices);
  wick_node *offsets = wick_flatten(b, wick_aten_operand(call, "offsets", WICK_I64));
  offsets = wick_lay_along(b, wick_pad_axis(b, offsets, 0, 0, 1, (double)count), 0, 2);
  wick_node *reached = wick_binary(b, &wick_op_le, offsets, wick_ramp(b, WICK_I64, count, 0, 1));
  wick_node *started = wick_slice(b, reached, 0, 0, bags);
  wick_node *members = wick_binary(b, &wick_op_xor, started, wick_slice(b, reached, 0, 1, bags));
  int64_t padding = wick_aten_int(call, "padding_idx", rows);
  padding += padding < 0 && *(const bool *)call->op->data ? rows : 0;
  if (padding < 0 || padding >= rows)
    return members;
  return wick_binary(b, &wick_op_and, members,
                     wick_with_scalar(b, &wick_op_ne, indices, (double)padding));
}

static wick_node *embedding_bag(wick_aten_call *call) {
  enum { SUM, MEAN, MAX };
  wick_builder *b = call->b;
  wick_aten_ignore(call, "scale_grad_by_freq sparse include_last_offset");
  wick_node *table = wick_aten_tensor(call, "weight");
  wick_aten_expect(call, wick_rank(table) == 2 && wick_aten_result_shape(call).rank == 2);
  wick_node *indices = wick_flatten(b, wick_aten_tensor(call, "indices"));
  wick_node *rows = wick_take(b, table, indices, 0);
  wick_node *members = bag_members(call, indices, wick_dim(table, 0));
  int64_t mode = wick_aten_int(call, "mode", SUM);
  if (mode == MAX) {
    wick_node *is_member = wick_unsqueeze(b, members, 2);
    wick_node *largest =
        reduce_members(b, reduction_named(call, "amax"), is_member, wick_unsqueeze(b, rows, 0), 1);
    wick_node *has_members = wick_reduce(b, &wick_op_any, members, WICK_AXIS(1));
    return wick_where(b, has_members, largest, wick_scalar_like(b, largest, 0));
  }
  wick_node *shares = wick_cast(b, members, WICK_F32);
  if (mode == MEAN)
    shares = wick_div(
        b, shares, wick_clamp(b, wick_reduce(b, &wick_op_sum, shares, WICK_AXIS(1)), 1, INFINITY));
  if (wick_aten_has(call, "per_sample_weights"))
    shares = wick_mul(b, shares, wick_flatten(b, wick_aten_tensor(call, "per_sample_weights")));
  return wick_product(b, shares, rows);
}

const wick_aten_op wick_aten_grouping_ops[] = {
    {"scatter_reduce", scatter_reduce},
    {"index_reduce", index_reduce},
    {"histc", histogram},
    {"embedding_bag", embedding_bag, &counts_from_end},
    {"_embedding_bag _embedding_bag_forward_only", embedding_bag, &means_none},
    {0},
};
