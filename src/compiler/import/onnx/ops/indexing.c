/* Reading and writing at positions that tensors hold. Any index may count from the end. */
#include "compiler/import/onnx/ops/call.h"
#include "compiler/ir/rearrange.h"

static wick_node *indices_of(const wick_onnx_call *call, size_t index) {
  wick_node *indices = wick_onnx_input(call, index);
  wick_expect(call->b, indices->type.dtype == WICK_I64 || indices->type.dtype == WICK_I32);
  return indices;
}

/* Constant indices stay a constant, and are checked now. */
static wick_node *from_front(const wick_onnx_call *call, wick_node *indices, int64_t size) {
  wick_builder *b = call->b;
  if (!WICK_IS(indices, constant))
    return wick_from_front(b, indices, size);
  wick_onnx_allow_constant(call->scope, (wick_type){WICK_I64, indices->type.shape});
  wick_tensor wrapped = wick_zeroed(b, WICK_I64, indices->type.shape);
  for (int64_t i = 0; i < wick_size(indices); i++) {
    int64_t index = wick_tensor_get_int(&indices->attrs.tensor, i);
    if (index < -size || index >= size)
      wick_fail_at(b->ctx, b->origin, WICK_BAD_INPUT,
                   "the index %lld is outside an axis of length %lld; if --input-shape chose the "
                   "sizes, the model does not work with them",
                   (long long)index, (long long)size);
    wick_tensor_set_int(&wrapped, i, index < 0 ? index + size : index);
  }
  return wick_constant(b, wrapped);
}

static wick_node *gather(wick_onnx_call *call) {
  wick_builder *b = call->b;
  wick_node *x = wick_onnx_input(call, 0), *indices = indices_of(call, 1);
  int axis = wick_onnx_axis(call, 0, wick_rank(x));
  wick_shape shape = wick_spliced(b, x->type.shape, axis, axis + 1, indices->type.shape);
  indices = wick_flatten(b, from_front(call, indices, wick_dim(x, axis)));
  return wick_reshape(b, wick_take(b, x, indices, axis), shape);
}

static wick_node *gather_elements(wick_onnx_call *call) {
  wick_node *x = wick_onnx_input(call, 0), *indices = indices_of(call, 1);
  int axis = wick_onnx_axis(call, 0, wick_rank(x));
  indices = from_front(call, indices, wick_dim(x, axis));
  return wick_gather(call->b, wick_cropped_like(call->b, x, indices, axis), indices, axis);
}

static wick_node *gather_points(wick_onnx_call *call) {
  wick_node *x = wick_onnx_input(call, 0), *indices = indices_of(call, 1);
  return wick_gather_points(call->b, x, indices, (int)wick_onnx_int(call, "batch_dims", 0));
}

/* PyTorch exports x[a:b, c:d] = y as the list of every point in that box. */
typedef struct box {
  wick_shape start, length, step;
} box;

static bool find_box(const wick_node *x, const wick_node *indices, box *found) {
  if (!WICK_IS(indices, constant) || wick_size(indices) == 0)
    return false;
  int rank = (int)wick_dim(indices, -1);
  int64_t count = wick_size(indices) / rank, run = 1;
  const wick_tensor *points = &indices->attrs.tensor;
  for (int64_t i = 0; i < count * rank; i++)
    if ((uint64_t)wick_tensor_get_int(points, i) >= (uint64_t)wick_dim(x, (int)(i % rank)))
      return false;
  *found = (box){{rank}, {rank}, {rank}};
  for (int axis = rank - 1; axis >= 0; axis--) {
    int64_t start = wick_tensor_get_int(points, axis);
    int64_t span = wick_tensor_get_int(points, (count - 1) * rank + axis) - start;
    int64_t step = span && run < count ? wick_tensor_get_int(points, run * rank + axis) - start : 1;
    if (step < 1 || span < 0)
      return false;
    int64_t length = span / step + 1;
    for (int64_t i = 0; i < count; i++)
      if (wick_tensor_get_int(points, i * rank + axis) != start + i / run % length * step)
        return false;
    found->start.dims[axis] = start;
    found->length.dims[axis] = length;
    found->step.dims[axis] = step;
    run *= length;
  }
  return run == count;
}

static wick_node *insert_box(wick_builder *b, wick_node *x, wick_node *part, const box *at,
                             int axis) {
  if (axis == at->start.rank)
    return part;
  int64_t start = at->start.dims[axis], step = at->step.dims[axis];
  wick_node *band = wick_slice_by(b, x, axis, start, at->length.dims[axis], step);
  return wick_insert(b, x, insert_box(b, band, part, at, axis + 1), axis, start, step);
}

static bool accumulates(const wick_onnx_call *call) {
  return wick_onnx_choice(call, "reduction", "none add");
}

static wick_node *scatter_points(wick_onnx_call *call) {
  wick_builder *b = call->b;
  wick_node *x = wick_onnx_input(call, 0), *indices = indices_of(call, 1), *merged = x;
  wick_node *values = wick_onnx_input(call, 2),
            *positions = wick_merge_points(b, &merged, indices, 0);
  values =
      wick_reshape(b, values, wick_spliced(b, merged->type.shape, 0, 1, positions->type.shape));
  box at;
  if (!accumulates(call) && find_box(x, indices, &at))
    return insert_box(b, x, wick_regroup(b, values, 0, 1, at.length), &at, 0);
  return wick_reshape(b, wick_put(b, merged, positions, values, 0, accumulates(call)),
                      x->type.shape);
}

static wick_node *scatter_elements(wick_onnx_call *call) {
  wick_builder *b = call->b;
  wick_node *x = wick_onnx_input(call, 0), *indices = indices_of(call, 1);
  wick_node *values = wick_onnx_input(call, 2);
  int axis = wick_onnx_axis(call, 0, wick_rank(x));
  wick_expect(b, wick_rank(indices) == wick_rank(x) &&
                     wick_shape_equal(indices->type.shape, values->type.shape));
  indices = wick_cast(b, from_front(call, indices, wick_dim(x, axis)), WICK_I64);
  return wick_reshape(b, wick_put_elements(b, x, indices, values, axis, accumulates(call)),
                      x->type.shape);
}

/* Writes into a cache, from a position of its own for each of the batch. */
static wick_node *scatter_run(wick_onnx_call *call) {
  wick_builder *b = call->b;
  wick_node *cache = wick_onnx_ranked(call, 2), *values = wick_onnx_input(call, 1);
  int rank = wick_rank(cache), axis = wick_onnx_axis(call, -2, rank);
  bool wraps = wick_onnx_choice(call, "mode", "linear circular");
  wick_expect(b, wick_rank(values) == rank);
  if (!wick_onnx_optional(call, 2))
    return wick_insert(b, cache, values, axis, 0, 1);
  wick_node *places =
      wick_lay_along(b, wick_ramp(b, WICK_I64, wick_dim(values, axis), 0, 1), axis, rank);
  places = wick_add(b, places, wick_lay_along(b, indices_of(call, 2), 0, rank));
  if (wraps)
    places = wick_with_scalar(b, &wick_op_fmod, places, (double)wick_dim(cache, axis));
  if (wick_dim(cache, 0) == 1)
    return wick_put(b, cache, wick_flatten(b, places), values, axis, false);
  places = wick_broadcast(b, places, values->type.shape);
  return wick_reshape(b, wick_put_elements(b, cache, places, values, axis, false),
                      cache->type.shape);
}

static wick_node *compress(wick_onnx_call *call) {
  wick_builder *b = call->b;
  wick_node *x = wick_onnx_input(call, 0);
  x = wick_onnx_has(call, "axis") ? x : wick_flatten(b, x);
  wick_onnx_ints keeps = wick_onnx_known_ints(call, 1);
  wick_tensor kept = wick_zeroed(b, WICK_I64, WICK_SHAPE((int64_t)keeps.count));
  int64_t count = 0;
  for (size_t i = 0; i < keeps.count; i++)
    if (keeps.items[i])
      wick_tensor_set_int(&kept, count++, (int64_t)i);
  kept.type.shape = WICK_SHAPE(count);
  int axis = wick_onnx_axis(call, 0, wick_rank(x));
  return wick_take(b, x, from_front(call, wick_constant(b, kept), wick_dim(x, axis)), axis);
}

static wick_node *one_hot(wick_onnx_call *call) {
  wick_builder *b = call->b;
  wick_node *indices = wick_cast(b, wick_onnx_input(call, 0), WICK_I64);
  wick_node *values = wick_flatten(b, wick_onnx_input(call, 2));
  int64_t depth = wick_onnx_known_int(call, 1);
  int rank = wick_rank(indices) + 1, axis = wick_onnx_axis(call, -1, rank);
  wick_onnx_allow_constant(call->scope, (wick_type){WICK_I64, WICK_SHAPE(depth)});
  indices = wick_unsqueeze(b, wick_from_front(b, indices, depth), axis);
  wick_node *classes = wick_lay_along(b, wick_ramp(b, WICK_I64, depth, 0, 1), axis, rank);
  wick_node *is_hot = wick_binary(b, &wick_op_eq, indices, classes);
  wick_node *hot = wick_slice(b, values, 0, 1, 1);
  return wick_where(b, is_hot, hot, wick_slice(b, values, 0, 0, 1));
}

static wick_node *reverse_sequence(wick_onnx_call *call) {
  wick_builder *b = call->b;
  wick_node *x = wick_onnx_ranked(call, 2), *lengths = indices_of(call, 1);
  int rank = wick_rank(x);
  int batch = wick_onnx_wrap_axis(call, wick_onnx_int(call, "batch_axis", 1), 2);
  int time = wick_onnx_wrap_axis(call, wick_onnx_int(call, "time_axis", 0), 2);
  double length;
  if (wick_is_uniform(lengths, &length) && length == (double)wick_dim(x, time))
    return wick_flip(b, x, time);
  wick_node *steps = wick_lay_along(b, wick_ramp(b, WICK_I64, wick_dim(x, time), 0, 1), time, rank);
  lengths = wick_lay_along(b, wick_cast(b, lengths, WICK_I64), batch, rank);
  wick_node *mirrored = wick_sub(b, wick_with_scalar(b, &wick_op_sub, lengths, 1), steps);
  wick_node *sources = wick_where(b, wick_binary(b, &wick_op_lt, steps, lengths), mirrored, steps);
  return wick_gather(b, x, wick_broadcast(b, sources, x->type.shape), time);
}

const wick_onnx_op wick_onnx_indexing_ops[] = {
    {"Gather", gather},
    {"GatherElements", gather_elements},
    {"GatherND", gather_points},
    {"ScatterND", scatter_points},
    {"Scatter ScatterElements", scatter_elements},
    {"TensorScatter", scatter_run},
    {"Compress", compress},
    {"OneHot", one_hot, NULL, WICK_ONNX_RETYPES},
    {"ReverseSequence", reverse_sequence},
    {0},
};
