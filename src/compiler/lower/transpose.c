/* Transposes, in the shapes that an NPU does fastest. */
#include "compiler/lower/limits.h"
#include "compiler/lower/lower.h"

enum { FEW_SLICES = 16, U55_INT32_AXIS = 16384, U85_BLOCK = 128, U85_NARROW_BLOCK = 16 };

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

static wick_tosa_tensor *transpose(wick_lowerer *l, wick_tosa_tensor *x, wick_shape order) {
  wick_tosa_attributes attributes = {0};
  for (int axis = 0; axis < order.rank; axis++)
    attributes.perms[axis] = (int32_t)order.dims[axis];
  return WICK_TOSA_ADD_OP(l->tosa, WICK_TOSA_TRANSPOSE, &attributes, x->dtype,
                          wick_permuted(x->shape, order), x);
}

static wick_tosa_tensor *part_of(wick_lowerer *l, wick_tosa_tensor *x, int axis, int64_t first,
                                 int64_t length) {
  wick_shape start = {x->shape.rank}, size = x->shape;
  start.dims[axis] = first;
  size.dims[axis] = length;
  return wick_lower_slice(l, x, start, size);
}

/* [A, B, C, D] to [A, C, B, D] in one pass over the data, where Vela would take three. */
static wick_tosa_tensor *swap_by_slices(wick_lowerer *l, wick_tosa_tensor *x, const int64_t *d) {
  bool cuts_rows = d[1] <= d[2];
  int count = (int)WICK_MIN(d[1], d[2]), axis = cuts_rows ? 1 : 2;
  x = wick_lower_reshape(
      l, x, cuts_rows ? WICK_SHAPE(d[0], d[1] * d[2], d[3]) : WICK_SHAPE(d[0], d[1], d[2] * d[3]));
  int64_t length = x->shape.dims[axis] / count;
  wick_tosa_tensor *parts[FEW_SLICES];
  for (int i = 0; i < count; i++)
    parts[i] = part_of(l, x, axis, i * length, length);
  return wick_lower_concat(l, parts, count, 3 - axis);
}

/* Vela swaps two axes at a time, in views that merge the others. */
static bool u55_takes(wick_shape shape, int64_t longest) {
  int64_t fewest = INT64_MAX, largest = 0;
  for (int i = 0; i < shape.rank; i++) {
    largest = WICK_MAX(largest, shape.dims[i]);
    for (int j = 0; j < i; j++)
      fewest = WICK_MIN(fewest, shape.dims[i] * shape.dims[j]);
  }
  return (shape.rank <= 3 ? largest : wick_elements(shape) / fewest) <= longest;
}

static wick_tosa_tensor *transpose_for_npu(wick_lowerer *l, wick_tosa_tensor *x, wick_shape order);

static wick_tosa_tensor *transpose_halves(wick_lowerer *l, wick_tosa_tensor *x, wick_shape order) {
  int axis = 0;
  for (int i = 1; i < order.rank; i++)
    axis = x->shape.dims[i] > x->shape.dims[axis] ? i : axis;
  int64_t length = x->shape.dims[axis], cuts[3] = {0, length / 2, length};
  wick_tosa_tensor *halves[2];
  for (int i = 0; i < 2; i++)
    halves[i] = transpose_for_npu(l, part_of(l, x, axis, cuts[i], cuts[i + 1] - cuts[i]), order);
  return wick_lower_concat(l, halves, 2, (int)wick_inverse_order(order).dims[axis]);
}

static wick_tosa_tensor *transpose_for_npu(wick_lowerer *l, wick_tosa_tensor *x, wick_shape order) {
  bool is_u55 = wick_has_u55_limits(l->target);
  int64_t longest = !is_u55                       ? WICK_MAX_ELEMENTS
                    : x->dtype == WICK_TOSA_INT32 ? U55_INT32_AXIS
                                                  : WICK_NPU_AXIS;
  wick_shape shape = x->shape, result = wick_permuted(shape, order);
  wick_merge_moved_axes(&shape, &order, longest);
  const int64_t *d = shape.dims;
  if (wick_shape_equal(order, wick_identity_order(order.rank)))
    return wick_lower_reshape(l, x, result);
  if (wick_shape_equal(order, WICK_SHAPE(0, 2, 1, 3)) && WICK_MIN(d[1], d[2]) <= FEW_SLICES)
    return wick_lower_reshape(l, swap_by_slices(l, x, d), result);

  /* A U85 is very slow to turn a few long rows, unless they come in blocks. */
  int64_t block = shape.rank == 2 ? wick_divisor_up_to(d[1], U85_BLOCK) : 0;
  if (!is_u55 && block >= U85_NARROW_BLOCK && d[0] < U85_BLOCK && d[1] > U85_BLOCK) {
    shape = WICK_SHAPE(d[0], d[1] / block, block);
    order = WICK_SHAPE(1, 2, 0);
  }
  x = wick_lower_reshape(l, x, shape);
  x = u55_takes(shape, longest) ? transpose(l, x, order) : transpose_halves(l, x, order);
  return wick_lower_reshape(l, x, result);
}

wick_tosa_tensor *wick_lower_transpose(wick_lowerer *l, wick_tosa_tensor *x, wick_shape order) {
  return wick_is_npu(l->target) ? transpose_for_npu(l, x, order) : transpose(l, x, order);
}
