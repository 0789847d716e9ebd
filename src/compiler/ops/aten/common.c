#include "compiler/ops/aten/common.h"

const wick_aten_op *const wick_aten_families[] = {
#define WICK_ATEN_FAMILY(name) wick_aten_##name##_ops,
#include "compiler/ops/aten/families.def"
#undef WICK_ATEN_FAMILY
    NULL};

wick_node *wick_aten_shaped(wick_aten_call *call, wick_node *x) {
  return wick_reshape(call->b, x, wick_aten_result_shape(call));
}

wick_node *wick_aten_self(wick_aten_call *call) {
  return wick_aten_tensor(call, "self|input");
}

wick_node *wick_aten_promoted_self(wick_aten_call *call) {
  return wick_aten_promoted(call, "self|input");
}

wick_node *wick_aten_promoted(wick_aten_call *call, const char *name) {
  return wick_aten_operand(call, name, wick_aten_result_dtype(call));
}

int wick_aten_wrap_axis(wick_aten_call *call, int64_t axis, int rank) {
  rank = WICK_MAX(rank, 1);
  wick_aten_expect(call, axis >= -rank && axis < rank);
  return (int)(axis < 0 ? axis + rank : axis);
}

int wick_aten_axis(wick_aten_call *call, const char *name, int otherwise, const wick_node *x) {
  return wick_aten_wrap_axis(call, wick_aten_int(call, name, otherwise), wick_rank(x));
}

wick_axes wick_axes_from(int first, int rank) {
  return (WICK_AXIS(rank) - 1) & ~(WICK_AXIS(first) - 1);
}

wick_axes wick_aten_axes(wick_aten_call *call, const char *name, const wick_node *x) {
  wick_ints list = wick_aten_ints(call, name);
  wick_axes all = wick_axes_from(0, wick_rank(x)), axes = 0;
  WICK_EACH(axis, list)
    axes |= WICK_AXIS(wick_aten_wrap_axis(call, *axis, wick_rank(x)));
  return list.count ? axes & all : all;
}

int64_t wick_aten_start(wick_aten_call *call, const char *name, int64_t size) {
  int64_t start = wick_aten_int(call, name, 0);
  return start < 0 ? WICK_MAX(start + size, 0) : WICK_MIN(start, size);
}

int64_t wick_aten_count(wick_aten_call *call, const char *name, int64_t otherwise) {
  int64_t count = wick_aten_int(call, name, otherwise);
  wick_aten_expect(call, count > 0 && count <= WICK_MAX_ELEMENTS);
  return count;
}

wick_shape wick_aten_sizes(wick_aten_call *call, const char *name, int count, int64_t otherwise) {
  wick_ints list = wick_aten_ints(call, name);
  wick_aten_expect(call, list.count <= 1 || list.count == (size_t)count);
  wick_shape sizes = {count};
  for (int i = 0; i < count; i++) {
    sizes.dims[i] = list.count == 0 ? otherwise : list.items[list.count == 1 ? 0 : i];
    wick_aten_expect(call, sizes.dims[i] >= 0 && sizes.dims[i] <= WICK_MAX_ELEMENTS);
  }
  return sizes;
}

void wick_aten_expect(wick_aten_call *call, bool holds) {
  if (!holds)
    wick_fail_at(call->b->ctx, call->b->origin, WICK_BAD_INPUT,
                 "the operator's arguments do not fit together, so the file is damaged; export the "
                 "model again");
}

void wick_aten_refuse(wick_aten_call *call, const char *what, const char *cure) {
  wick_fail_at(call->b->ctx, call->b->origin, WICK_UNSUPPORTED, "%s is not supported; %s", what,
               cure);
}

void wick_aten_give(wick_aten_call *call, int index, wick_node *x) {
  if (index < call->result_count)
    call->results[index] = wick_reshape(call->b, x, call->types[index].shape);
}

bool wick_aten_wants(const wick_aten_call *call, int index) {
  return index < call->result_count && call->used[index];
}

int wick_widen(wick_builder *b) {
  int bits = b->bits;
  b->bits = 16;
  return bits;
}

wick_node *wick_scale(wick_builder *b, wick_node *x, double factor) {
  return factor == 1 ? x : wick_with_scalar(b, &wick_op_mul, x, factor);
}

wick_node *wick_truth(wick_builder *b, wick_node *x) {
  return x->type.dtype == WICK_BOOL ? x : wick_with_scalar(b, &wick_op_ne, x, 0);
}

wick_node *wick_ramp(wick_builder *b, wick_dtype dtype, int64_t count, int64_t first,
                     int64_t step) {
  wick_tensor ramp = wick_tensor_new(b->ctx, dtype, WICK_SHAPE(count));
  for (int64_t i = 0; i < count; i++)
    wick_tensor_set_int(&ramp, i, (int64_t)((uint64_t)first + (uint64_t)i * (uint64_t)step));
  return wick_constant(b, ramp);
}

wick_node *wick_position_map(wick_builder *b, wick_shape shape) {
  return wick_reshape(b, wick_ramp(b, WICK_I64, wick_elements(shape), 0, 1), shape);
}

wick_node *wick_lower_triangle(wick_builder *b, int64_t rows, int64_t columns, int64_t diagonal) {
  wick_tensor mask = wick_tensor_new(b->ctx, WICK_BOOL, WICK_SHAPE(rows, columns));
  for (int64_t i = 0; i < rows * columns; i++)
    wick_tensor_set_int(&mask, i, i % columns - i / columns <= diagonal);
  return wick_constant(b, mask);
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

wick_node *wick_flatten(wick_builder *b, wick_node *x) {
  return wick_reshape(b, x, WICK_SHAPE(wick_size(x)));
}

wick_node *wick_lay_along(wick_builder *b, wick_node *x, int axis, int rank) {
  wick_shape shape = {rank};
  for (int i = 0; i < rank; i++)
    shape.dims[i] = i == axis ? wick_size(x) : 1;
  return wick_reshape(b, x, shape);
}
