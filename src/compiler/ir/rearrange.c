#include "compiler/ir/rearrange.h"

wick_node *wick_repeat_to(wick_builder *b, wick_node *x, int axis, int64_t length, bool each) {
  int64_t size = wick_dim(x, axis);
  if (size == length || size == 0)
    return x;
  wick_shape shape = x->type.shape;
  shape.dims[axis] = length;
  if (size == 1)
    return wick_broadcast(b, x, shape);
  x = wick_regroup(b, x, axis + each, axis + each, WICK_SHAPE(1));
  return wick_reshape(b, wick_repeat_to(b, x, axis + each, length / size, each), shape);
}

static int64_t bound_within(int64_t bound, int64_t size, int64_t least, int64_t most) {
  return WICK_MIN(WICK_MAX(bound < 0 ? bound + size : bound, least), most);
}

wick_node *wick_python_slice(wick_builder *b, wick_node *x, int axis, int64_t start, int64_t end,
                             int64_t step) {
  wick_expect(b, step != 0);
  int64_t size = wick_dim(x, axis), backwards = step < 0;
  int64_t stride = WICK_MIN(backwards ? -WICK_MAX(step, -INT32_MAX) : step, INT32_MAX);
  start = bound_within(start, size, -backwards, size - backwards);
  end = bound_within(end, size, -backwards, size - backwards);
  int64_t span = backwards ? start - end : end - start, count = (span + stride - 1) / stride;
  if (span <= 0)
    return wick_slice(b, x, axis, 0, 0);
  x = wick_slice_by(b, x, axis, backwards ? start - (count - 1) * stride : start, count, stride);
  return backwards ? wick_flip(b, x, axis) : x;
}

wick_node *wick_crop(wick_builder *b, wick_node *x, int axis, int64_t before, int64_t after) {
  int64_t start = WICK_MAX(-before, 0);
  return wick_slice(b, x, axis, start, wick_dim(x, axis) - start + WICK_MIN(after, 0));
}

/* The `amount` elements that padding puts before `x`, or after it. */
static wick_node *margin(wick_builder *b, wick_node *x, int axis, int64_t amount, bool is_after,
                         wick_border border) {
  int64_t size = wick_dim(x, axis), skipped = border == WICK_REFLECT;
  if (amount <= 0)
    return wick_slice(b, x, axis, 0, 0);
  if (border == WICK_REPLICATE)
    return wick_repeat_to(b, wick_slice(b, x, axis, is_after ? size - 1 : 0, 1), axis, amount,
                          true);
  if (border == WICK_WRAP)
    return wick_slice(b, x, axis, is_after ? 0 : size - amount, amount);
  return wick_flip(b, wick_slice(b, x, axis, is_after ? size - skipped - amount : skipped, amount),
                   axis);
}

wick_node *wick_extend(wick_builder *b, wick_node *x, int axis, int64_t before, int64_t after,
                       wick_border border) {
  wick_node *parts[3];
  parts[1] = wick_crop(b, x, axis, before, after);
  wick_node *source = border == WICK_WRAP ? parts[1] : x;
  parts[0] = margin(b, source, axis, before, false, border);
  parts[2] = margin(b, source, axis, after, true, border);
  return wick_concat(b, parts, 3, axis);
}

wick_node *wick_shuffle_pixels(wick_builder *b, wick_node *x, wick_shape image, int64_t block,
                               bool is_block_major) {
  const int64_t *d = image.dims, channels = d[1] / block / block;
  x = wick_reshape(b, x,
                   is_block_major ? WICK_SHAPE(d[0], block, block, channels, d[2], d[3])
                                  : WICK_SHAPE(d[0], channels, block, block, d[2], d[3]));
  return wick_permute(b, x,
                      is_block_major ? WICK_SHAPE(0, 3, 4, 1, 5, 2) : WICK_SHAPE(0, 1, 4, 2, 5, 3));
}

wick_node *wick_unshuffle_pixels(wick_builder *b, wick_node *x, wick_shape image, int64_t block,
                                 bool is_block_major) {
  const int64_t *d = image.dims;
  x = wick_reshape(b, x, WICK_SHAPE(d[0], d[1], d[2] / block, block, d[3] / block, block));
  return wick_permute(b, x,
                      is_block_major ? WICK_SHAPE(0, 3, 5, 1, 2, 4) : WICK_SHAPE(0, 1, 3, 5, 2, 4));
}

wick_node *wick_combinations(wick_builder *b, int64_t size, int64_t count, bool may_repeat) {
  double ways = 1;
  for (int64_t i = 0; i < count; i++)
    ways = ways * (double)(may_repeat ? size + i : size - i) / (double)(i + 1);
  wick_expect(b, ways * (double)count <= WICK_MAX_ELEMENTS);
  wick_tensor table = wick_zeroed(b, WICK_I64, WICK_SHAPE((int64_t)ways, count));
  int64_t gap = !may_repeat, *row = table.data;
  for (int64_t done = 0, moved = 0; done < (int64_t)ways; done++, row += count) {
    for (int64_t i = 0; i < count; i++)
      row[i] = i > moved ? row[i - 1] + gap : done ? row[i - count] + (i == moved) : 0;
    for (moved = count - 1; moved > 0 && row[moved] == size - 1 - gap * (count - 1 - moved);)
      moved--;
  }
  return wick_constant(b, table);
}

wick_node *wick_from_front(wick_builder *b, wick_node *index, int64_t size) {
  wick_node *negative = wick_with_scalar(b, &wick_op_lt, index, 0);
  return wick_where(b, negative, wick_with_scalar(b, &wick_op_add, index, (double)size), index);
}

wick_node *wick_cropped_like(wick_builder *b, wick_node *x, const wick_node *like, int spared) {
  for (int axis = 0; axis < wick_rank(like); axis++)
    if (axis != spared)
      x = wick_slice(b, x, axis, 0, wick_dim(like, axis));
  return x;
}

wick_node *wick_merged_index(wick_builder *b, wick_node *const *indices, int count,
                             const int64_t *sizes) {
  wick_node *total = NULL;
  for (int i = 0; i < count; i++) {
    wick_node *index = wick_from_front(b, wick_cast(b, indices[i], WICK_I64), sizes[i]);
    total = total ? wick_add(b, wick_scale(b, total, (double)sizes[i]), index) : index;
  }
  return total;
}

wick_node *wick_merge_points(wick_builder *b, wick_node **x, wick_node *indices, int batch) {
  int last = wick_rank(indices) - 1;
  wick_expect(b, last >= batch && batch >= 0 && wick_dim(indices, last) >= 1 &&
                     batch + wick_dim(indices, last) <= wick_rank(*x));
  int count = batch + (int)wick_dim(indices, last);
  wick_node *coordinates[WICK_MAX_RANK];
  for (int i = 0; i < count; i++)
    coordinates[i] =
        i < batch ? wick_lay_along(b, wick_ramp(b, WICK_I64, wick_dim(*x, i), 0, 1), i, last + 1)
                  : wick_slice(b, indices, last, i - batch, 1);
  wick_shape shape = (*x)->type.shape;
  *x = wick_regroup(b, *x, 0, count, WICK_SHAPE(wick_elements_between(shape, 0, count)));
  return wick_flatten(b, wick_merged_index(b, coordinates, count, shape.dims));
}

wick_node *wick_gather_points(wick_builder *b, wick_node *x, wick_node *indices, int batch) {
  wick_node *positions = wick_merge_points(b, &x, indices, batch);
  wick_shape points = indices->type.shape;
  points.rank--;
  return wick_regroup(b, wick_take(b, x, positions, 0), 0, 1, points);
}

wick_node *wick_put_elements(wick_builder *b, wick_node *x, wick_node *index, wick_node *values,
                             int axis, bool accumulate) {
  int rank = wick_rank(x);
  wick_shape strides = wick_dense_strides(x->type.shape);
  wick_node *rest = wick_scalar_like(b, index, 0);
  for (int i = 0; i < rank; i++)
    if (i != axis) {
      wick_node *steps = wick_ramp(b, WICK_I64, wick_dim(index, i), 0, strides.dims[i]);
      rest = wick_add(b, rest, wick_lay_along(b, steps, i, rank));
    }
  index = wick_flatten(b, wick_add(b, wick_scale(b, index, (double)strides.dims[axis]), rest));
  values = wick_flatten(b, values);
  return wick_put(b, wick_flatten(b, x), index, values, 0, accumulate);
}
