#include "compiler/import/torch/aten/common.h"

const wick_aten_op *const wick_aten_families[] = {
#define WICK_ATEN_FAMILY(name) wick_aten_##name##_ops,
#include "compiler/import/torch/aten/families.def"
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

wick_node *wick_aten_at_least_1d(wick_aten_call *call, const char *name) {
  wick_node *x = wick_aten_tensor(call, name);
  return wick_rank(x) ? x : wick_flatten(call->b, x);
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

int64_t wick_aten_result_size(wick_aten_call *call, const char *name, int64_t otherwise, int axis) {
  int64_t count = wick_aten_count(call, name, otherwise);
  wick_shape shape = wick_aten_result_shape(call);
  wick_aten_expect(call, axis < shape.rank && shape.dims[axis] == count);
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
  wick_expect(call->b, holds);
}

void wick_aten_refuse(wick_aten_call *call, const char *what, const char *cure) {
  wick_refuse(call->b, what, cure);
}

void wick_aten_give(wick_aten_call *call, int index, wick_node *x) {
  if (index < call->result_count)
    call->results[index] = wick_reshape(call->b, x, call->types[index].shape);
}

bool wick_aten_wants(const wick_aten_call *call, int index) {
  return index < call->result_count && call->used[index];
}
