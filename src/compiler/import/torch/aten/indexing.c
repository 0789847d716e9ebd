/* Reading and writing at positions that tensors hold. */
#include <math.h>

#include "base/text.h"
#include "compiler/import/torch/aten/common.h"
#include "compiler/ir/rearrange.h"
#include "compiler/ir/statistics.h"

static wick_node *take_flat(wick_builder *b, wick_node *x, wick_node *index, int axis) {
  return wick_take(b, x, wick_flatten(b, index), axis);
}

static wick_node *embedding(wick_aten_call *call) {
  wick_aten_ignore(call, "padding_idx scale_grad_by_freq sparse");
  wick_node *table = wick_aten_tensor(call, "weight");
  return wick_aten_shaped(call, take_flat(call->b, table, wick_aten_tensor(call, "indices"), 0));
}

/* nn.Embedding(max_norm) shrinks the rows that it is about to read. */
static wick_node *shrink_rows(wick_aten_call *call) {
  wick_builder *b = call->b;
  wick_node *table = wick_aten_self(call);
  wick_aten_expect(call, wick_rank(table) == 2);
  wick_node *rows = wick_lay_along(b, wick_ramp(b, WICK_I64, wick_dim(table, 0), 0, 1), 0, 2);
  wick_node *indices = wick_flatten(b, wick_aten_operand(call, "indices", WICK_I64));
  wick_node *is_read =
      wick_reduce(b, &wick_op_any, wick_binary(b, &wick_op_eq, rows, indices), WICK_AXIS(1));
  wick_node *shrunk = wick_limit_norm(b, table, WICK_AXIS(1), wick_aten_real(call, "norm_type", 2),
                                      wick_aten_real(call, "max_norm", 0));
  return wick_where(b, is_read, shrunk, table);
}

static wick_node *index_select(wick_aten_call *call) {
  wick_node *x = wick_aten_at_least_1d(call, "self");
  int axis = wick_aten_axis(call, "dim", 0, x);
  return wick_aten_shaped(call, take_flat(call->b, x, wick_aten_tensor(call, "index"), axis));
}

static wick_node *take(wick_aten_call *call) {
  wick_node *x = wick_flatten(call->b, wick_aten_self(call));
  wick_node *index = wick_from_front(call->b, wick_aten_tensor(call, "index"), wick_size(x));
  return wick_aten_shaped(call, take_flat(call->b, x, index, 0));
}

static wick_node *gather(wick_aten_call *call) {
  wick_node *x = wick_aten_at_least_1d(call, "self"), *index = wick_aten_at_least_1d(call, "index");
  int axis = wick_aten_axis(call, "dim", 0, x);
  wick_aten_ignore(call, "sparse_grad");
  return wick_aten_shaped(
      call, wick_gather(call->b, wick_cropped_like(call->b, x, index, axis), index, axis));
}

static wick_node *take_along_dim(wick_aten_call *call) {
  wick_builder *b = call->b;
  wick_node *x = wick_aten_self(call), *index = wick_aten_tensor(call, "indices");
  if (!wick_aten_has(call, "dim"))
    return take_flat(b, wick_flatten(b, x), index, 0);
  int axis = wick_aten_axis(call, "dim", 0, x);
  wick_shape shape = wick_aten_result_shape(call);
  index = wick_broadcast(b, wick_from_front(b, index, wick_dim(x, axis)), shape);
  shape.dims[axis] = wick_dim(x, axis);
  return wick_gather(b, wick_broadcast(b, x, shape), index, axis);
}

/* x[indices], as in NumPy, with the indexed axes made neighbours. */
typedef struct selection {
  wick_node *x;
  wick_shape order; /* the permutation that gave `x` */
  int first, count; /* the indexed axes of `x` */
  wick_node *indices[WICK_MAX_RANK];
  wick_shape grid; /* what the indices broadcast to */
} selection;

static bool is_mask(const wick_node *index) {
  return index->type.dtype == WICK_BOOL || index->type.dtype == WICK_U8;
}

static selection read_selection(wick_aten_call *call) {
  wick_node *x = wick_aten_self(call);
  wick_nodes list = wick_aten_tensors(call, "indices");
  wick_aten_expect(call, list.count <= (size_t)wick_rank(x));
  selection s = {.order = {wick_rank(x)}};
  for (int axis = 0; axis < (int)list.count; axis++) {
    if (!list.items[axis])
      continue;
    if (is_mask(list.items[axis]))
      wick_aten_refuse(call, "indexing by a mask, whose result has no fixed size,",
                       "use torch.where() or masked_fill()");
    s.grid = wick_joint_shape(s.grid, list.items[axis]->type.shape);
    s.order.dims[s.count] = axis;
    s.indices[s.count++] = list.items[axis];
  }
  wick_aten_expect(call, s.count > 0);
  if (s.order.dims[s.count - 1] - s.order.dims[0] == s.count - 1) {
    s.first = (int)s.order.dims[0];
    s.order = wick_identity_order(wick_rank(x));
  } else {
    for (int axis = 0, place = s.count; axis < wick_rank(x); axis++)
      if (axis >= (int)list.count || !list.items[axis])
        s.order.dims[place++] = axis;
  }
  s.x = wick_permute(call->b, x, s.order);
  return s;
}

/* `x` with the indexed axes merged. */
static wick_node *merged(wick_builder *b, const selection *s) {
  int end = s->first + s->count;
  return wick_regroup(b, s->x, s->first, end,
                      WICK_SHAPE(wick_elements_between(s->x->type.shape, s->first, end)));
}

/* For each point of the grid, its position along the merged axis. */
static wick_node *merged_index(wick_builder *b, const selection *s) {
  return wick_merged_index(b, s->indices, s->count, s->x->type.shape.dims + s->first);
}

/* Whether the indices vary along separate axes of the grid, in order: x[rows[:, None], cols]. */
static bool is_separable(const selection *s) {
  int latest = -1;
  for (int i = 0; i < s->count; i++)
    for (int axis = 0, rank = wick_rank(s->indices[i]); axis < rank; axis++) {
      if (wick_dim(s->indices[i], axis) == 1)
        continue;
      if (axis + s->grid.rank - rank <= latest)
        return false;
      latest = axis + s->grid.rank - rank;
    }
  return true;
}

static wick_node *index_by_tensors(wick_aten_call *call) {
  wick_builder *b = call->b;
  wick_aten_is_complex(call, "self"); /* its parts are one more axis that is not indexed */
  wick_nodes list = wick_aten_tensors(call, "indices");
  if (list.count == 1 && list.items[0] && is_mask(list.items[0]))
    return wick_aten_rows_where(call, wick_aten_self(call), list.items[0]);
  selection s = read_selection(call);
  wick_node *x = s.x;
  if (call->rows) {
    wick_node *index = wick_cast(b, s.indices[0], WICK_I64);
    wick_node *from_end = wick_clamp(b, wick_add(b, index, call->rows), 0, INFINITY);
    from_end = wick_reshape(b, from_end, index->type.shape);
    s.indices[0] = wick_where(b, wick_with_scalar(b, &wick_op_lt, index, 0), from_end, index);
  }
  if (is_separable(&s)) {
    for (int i = 0, axis = s.first; i < s.count; i++, axis++)
      x = take_flat(b, x, wick_from_front(b, s.indices[i], wick_dim(x, axis)), axis);
  } else {
    x = merged(b, &s);
    x = take_flat(b, x, merged_index(b, &s), s.first);
  }
  return wick_aten_shaped(call, x);
}

/* x[:, mask] = value. Returns NULL for any other use of index_put. */
static wick_node *put_masked(wick_aten_call *call, wick_node *value, bool accumulate) {
  wick_builder *b = call->b;
  wick_node *x = wick_aten_self(call), *mask = NULL;
  wick_nodes list = wick_aten_tensors(call, "indices");
  int after = 0;
  for (size_t axis = 0; axis < list.count; axis++) {
    if (!list.items[axis])
      continue;
    if (mask || !is_mask(list.items[axis]))
      return NULL;
    mask = list.items[axis];
    after = wick_rank(x) - (int)axis - wick_rank(mask);
  }
  /* The value may vary only along the axes after the mask's. */
  if (!mask || after < 0 ||
      wick_elements_between(value->type.shape, 0, WICK_MAX(wick_rank(value) - after, 0)) != 1)
    return NULL;
  mask = wick_truth(b, mask);
  while (after-- > 0)
    mask = wick_unsqueeze(b, mask, wick_rank(mask));
  return wick_aten_shaped(call, wick_where(b, mask, accumulate ? wick_add(b, x, value) : value, x));
}

static wick_node *index_put(wick_aten_call *call) {
  wick_builder *b = call->b;
  wick_node *values = wick_aten_promoted(call, "values");
  bool accumulate = wick_aten_bool(call, "accumulate", false);
  wick_node *masked = put_masked(call, values, accumulate);
  if (masked)
    return masked;

  selection s = read_selection(call);
  wick_shape shape = wick_spliced(b, s.x->type.shape, s.first, s.first + s.count, s.grid);
  if (wick_rank(values) > shape.rank)
    values = wick_regroup(b, values, 0, wick_rank(values) - shape.rank, WICK_SCALAR_SHAPE);
  values = wick_regroup(b, wick_broadcast(b, values, shape), s.first, s.first + s.grid.rank,
                        WICK_SHAPE(wick_elements(s.grid)));
  wick_node *index = wick_flatten(b, s.count == 1 ? s.indices[0] : merged_index(b, &s));
  wick_node *y = wick_put(b, merged(b, &s), index, values, s.first, accumulate);
  return wick_permute(b, wick_reshape(b, y, s.x->type.shape), wick_inverse_order(s.order));
}

static wick_node *put_slices(wick_aten_call *call, bool accumulate) {
  wick_builder *b = call->b;
  wick_node *x = wick_aten_at_least_1d(call, "self"), *index = wick_aten_at_least_1d(call, "index");
  int axis = wick_aten_axis(call, "dim", 0, x);
  wick_shape shape = wick_spliced(b, x->type.shape, axis, axis + 1, WICK_SHAPE(wick_size(index)));
  wick_node *values = wick_aten_promoted(call, "source|value");
  values = wick_broadcast(b, wick_scale(b, values, wick_aten_real(call, "alpha", 1)), shape);
  return wick_aten_shaped(call, wick_put(b, x, index, values, axis, accumulate));
}

static wick_node *index_copy(wick_aten_call *call) {
  return put_slices(call, false);
}

static wick_node *index_add(wick_aten_call *call) {
  return put_slices(call, true);
}

static wick_node *put_elements(wick_aten_call *call, bool accumulate) {
  wick_builder *b = call->b;
  wick_node *x = wick_aten_at_least_1d(call, "self");
  wick_node *index = wick_cast(b, wick_aten_at_least_1d(call, "index"), WICK_I64);
  int axis = wick_aten_axis(call, "dim", 0, x), rank = wick_rank(x);
  wick_aten_expect(call, wick_rank(index) == rank);
  wick_node *values = wick_aten_promoted(call, "src|value");
  values = wick_rank(values) ? wick_cropped_like(b, values, index, -1)
                             : wick_broadcast(b, values, index->type.shape);
  return wick_aten_shaped(call, wick_put_elements(b, x, index, values, axis, accumulate));
}

static wick_node *scatter(wick_aten_call *call) {
  const char *reduction = wick_aten_text(call, "reduce");
  if (reduction && !wick_same(reduction, "add"))
    return wick_aten_scatter_by(call, "prod");
  return put_elements(call, reduction != NULL);
}

static wick_node *scatter_add(wick_aten_call *call) {
  return put_elements(call, true);
}

static wick_node *put_flat(wick_aten_call *call) {
  wick_builder *b = call->b;
  wick_node *x = wick_flatten(b, wick_aten_self(call));
  wick_node *index = wick_flatten(b, wick_aten_tensor(call, "index"));
  wick_node *values = wick_flatten(b, wick_aten_tensor(call, "source"));
  return wick_aten_shaped(
      call, wick_put(b, x, index, values, 0, wick_aten_bool(call, "accumulate", false)));
}

/* The places that the mask picks take the source's elements in order. */
static wick_node *masked_scatter(wick_aten_call *call) {
  wick_builder *b = call->b;
  wick_shape shape = wick_aten_result_shape(call);
  wick_node *mask = wick_broadcast(b, wick_truth(b, wick_aten_tensor(call, "mask")), shape);
  wick_node *source = wick_flatten(b, wick_aten_tensor(call, "source"));
  wick_node *taken =
      wick_along(b, &wick_op_cumsum, wick_cast(b, wick_flatten(b, mask), WICK_I32), 0);
  wick_node *index = wick_clamp(b, wick_with_scalar(b, &wick_op_sub, taken, 1), 0, INFINITY);
  wick_node *values = wick_aten_shaped(call, wick_take(b, source, index, 0));
  return wick_where(b, mask, values, wick_aten_self(call));
}

static wick_node *one_hot(wick_aten_call *call) {
  wick_builder *b = call->b;
  wick_node *x = wick_aten_self(call);
  wick_aten_ignore(call, "num_classes");
  x = wick_regroup(b, x, wick_rank(x), wick_rank(x), WICK_SHAPE(1));
  int64_t classes = wick_aten_result_shape(call).dims[wick_rank(x) - 1];
  x = wick_binary(b, &wick_op_eq, x, wick_ramp(b, x->type.dtype, classes, 0, 1));
  return wick_cast(b, x, wick_aten_result_dtype(call));
}

const wick_aten_op wick_aten_indexing_ops[] = {
    {"embedding", embedding},
    {"embedding_renorm", shrink_rows},
    {"index_select", index_select},
    {"take", take},
    {"gather", gather},
    {"take_along_dim", take_along_dim},
    {"index _unsafe_index", index_by_tensors},
    {"index_put _unsafe_index_put", index_put},
    {"index_copy index_fill", index_copy},
    {"index_add", index_add},
    {"scatter", scatter},
    {"scatter_add", scatter_add},
    {"put", put_flat},
    {"masked_scatter", masked_scatter},
    {"one_hot", one_hot},
    {0},
};
