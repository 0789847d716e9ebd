#include "compiler/ir/shapes.h"

#include "compiler/ir/ops/ops.h"

wick_shape wick_around(wick_shape shape, int axis) {
  return WICK_SHAPE(wick_elements_between(shape, 0, axis), shape.dims[axis],
                    wick_elements_between(shape, axis + 1, shape.rank));
}

/* A reshape regroups runs of adjacent axes. These are each axis's run, or -1 for a length of 1. */
typedef struct axis_runs {
  int from[WICK_MAX_RANK], to[WICK_MAX_RANK];
} axis_runs;

static axis_runs match_runs(wick_shape from, wick_shape to) {
  axis_runs runs;
  int64_t seen_from = 1, seen_to = 1;
  for (int i = 0, j = 0, run = -1; i < from.rank || j < to.rank;)
    if (i < from.rank && from.dims[i] == 1) {
      runs.from[i++] = -1;
    } else if (j < to.rank && to.dims[j] == 1) {
      runs.to[j++] = -1;
    } else if (i < from.rank && (seen_from <= seen_to || j == to.rank)) {
      run += seen_from == seen_to;
      seen_from *= from.dims[i];
      runs.from[i++] = run;
    } else {
      seen_to *= to.dims[j];
      runs.to[j++] = run;
    }
  return runs;
}

bool wick_reshape_broadcast(wick_shape part, wick_shape from, wick_shape to, wick_shape *result) {
  axis_runs runs = match_runs(from, to);
  unsigned varying = 0, stretched = 0;
  for (int axis = 0; axis < from.rank; axis++)
    if (runs.from[axis] >= 0 && part.dims[axis] == 1)
      stretched |= 1U << runs.from[axis];
    else if (runs.from[axis] >= 0)
      varying |= 1U << runs.from[axis];
  *result = to;
  for (int axis = 0; axis < to.rank; axis++)
    if (runs.to[axis] >= 0 && stretched >> runs.to[axis] & 1)
      result->dims[axis] = 1;
  return !(varying & stretched);
}

int wick_same_axis(wick_shape from, int axis, wick_shape to) {
  int64_t inner = wick_elements_between(from, axis + 1, from.rank);
  for (int other = to.rank - 1; other >= 0; other--)
    if (to.dims[other] == from.dims[axis] && wick_elements_between(to, other + 1, to.rank) == inner)
      return other;
  return -1;
}

static wick_shape without_unit_axes(wick_shape order, wick_shape shape) {
  wick_shape kept = {0};
  for (int i = 0; i < order.rank; i++)
    if (shape.dims[order.dims[i]] != 1)
      kept.dims[kept.rank++] = order.dims[i];
  return kept;
}

bool wick_orders_agree(wick_shape shape, wick_shape order, wick_shape other) {
  return wick_shape_equal(without_unit_axes(order, shape), without_unit_axes(other, shape));
}

bool wick_reshape_order(wick_shape order, wick_shape from, wick_shape to, wick_shape *result) {
  axis_runs runs = match_runs(from, to);
  *result = (wick_shape){0};
  for (int axis = 0; axis < to.rank; axis++)
    if (runs.to[axis] < 0)
      result->dims[result->rank++] = axis;
  order = without_unit_axes(order, from);
  unsigned placed = 0;
  for (int i = 0; i < order.rank; i++) {
    int run = runs.from[order.dims[i]];
    if (placed >> run & 1) {
      if (runs.from[order.dims[i - 1]] != run || order.dims[i - 1] > order.dims[i])
        return false;
      continue;
    }
    placed |= 1U << run;
    for (int axis = 0; axis < to.rank; axis++)
      if (runs.to[axis] == run)
        result->dims[result->rank++] = axis;
  }
  return true;
}

wick_shape wick_order_by_runs(wick_shape order, wick_shape from, wick_shape to) {
  axis_runs runs = match_runs(from, to);
  wick_shape result = {0};
  for (int i = 0; i < order.rank; i++) {
    int run = runs.from[order.dims[i]], later = i + 1;
    while (later < order.rank && runs.from[order.dims[later]] != run)
      later++;
    for (int axis = 0; axis < from.rank && later == order.rank; axis++)
      if (runs.from[axis] == run)
        result.dims[result.rank++] = axis;
  }
  return result;
}

void wick_merge_moved_axes(wick_shape *shape, wick_shape *order, int64_t longest) {
  wick_shape places = wick_inverse_order(*order), merged = {0}, moved = {0};
  int64_t becomes[WICK_MAX_RANK];
  for (int axis = 0, last = -1; axis < shape->rank; axis++) {
    int64_t length = shape->dims[axis];
    becomes[axis] = -1;
    if (length == 1)
      continue;
    int64_t next = last < 0 ? order->rank : places.dims[last] + 1;
    while (next < order->rank && shape->dims[order->dims[next]] == 1)
      next++;
    if (next == places.dims[axis] && merged.dims[merged.rank - 1] * length <= longest)
      merged.dims[merged.rank - 1] *= length;
    else
      merged.dims[becomes[axis] = merged.rank++] = length;
    last = axis;
  }
  for (int i = 0; i < order->rank; i++)
    if (becomes[order->dims[i]] >= 0)
      moved.dims[moved.rank++] = becomes[order->dims[i]];
  *shape = merged;
  *order = moved;
}
