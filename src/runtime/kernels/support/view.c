#include "view.h"

bool wick_k_view_tensor(const wick_rt_value *value, wick_k_view *view) {
  if (value->kind != WICK_RT_TENSOR)
    return false;
  const wick_rt_tensor *tensor = &value->as.tensor;
  *view = (wick_k_view){
      .data = tensor->data, .rank = tensor->rank, .dtype = tensor->dtype, .present = true};
  int32_t stride = 1;
  for (int i = tensor->rank - 1; i >= 0; i--) {
    int axis = tensor->dim_order[i];
    int32_t size = tensor->sizes[axis];
    view->sizes[axis] = size;
    view->strides[axis] = stride;
    /* An empty tensor's other axes must not overflow either. */
    if (size > INT32_MAX / stride)
      return false;
    stride *= size ? size : 1;
  }
  return wick_dtype_size(tensor->dtype) != 0;
}

wick_k_view wick_k_view_scalar(wick_rt_value *scalar) {
  return (wick_k_view){.data = &scalar->as,
                       .dtype = scalar->kind == WICK_RT_DOUBLE ? WICK_F64 : WICK_I64,
                       .present = scalar->kind != WICK_RT_NONE,
                       .is_scalar = true};
}

int32_t wick_k_count(const wick_k_view *view) {
  int32_t count = 1;
  for (int axis = 0; axis < view->rank; axis++)
    count *= view->sizes[axis];
  return count;
}

bool wick_k_same_sizes(const wick_k_view *a, const wick_k_view *b) {
  bool same = a->rank == b->rank;
  for (int axis = 0; same && axis < a->rank; axis++)
    same = a->sizes[axis] == b->sizes[axis];
  return same;
}

bool wick_k_is_contiguous(const wick_k_view *view) {
  int32_t stride = 1;
  for (int axis = view->rank - 1; axis >= 0; axis--) {
    if (view->sizes[axis] > 1 && view->strides[axis] != stride)
      return false;
    stride *= view->sizes[axis];
  }
  return true;
}

int32_t wick_k_locate(const wick_k_view *view, int32_t position) {
  int32_t at = 0;
  for (int axis = view->rank - 1; axis >= 0 && position; axis--) {
    at += position % view->sizes[axis] * view->strides[axis];
    position /= view->sizes[axis];
  }
  return at;
}

bool wick_k_wrap_axis(int64_t *axis, int rank) {
  if (rank == 0)
    rank = 1;
  if (*axis < 0)
    *axis += rank;
  return *axis >= 0 && *axis < rank;
}

bool wick_k_broadcast(wick_k_view *view, const wick_k_view *like) {
  int added = like->rank - view->rank;
  if (added < 0)
    return false;
  for (int axis = like->rank - 1; axis >= 0; axis--) {
    int32_t size = axis >= added ? view->sizes[axis - added] : 1;
    if (size != 1 && size != like->sizes[axis])
      return false;
    view->strides[axis] = size == 1 ? 0 : view->strides[axis - added];
    view->sizes[axis] = like->sizes[axis];
  }
  view->rank = like->rank;
  return true;
}

bool wick_k_narrow(wick_k_view *view, int axis, int64_t start, int64_t length, int64_t step) {
  if (axis >= view->rank)
    return false;
  int32_t size = view->sizes[axis];
  if (start < 0 || start > size || length < 0 || length > size - start || step < 1)
    return false;
  if (length > 1 && (step > size || start + (length - 1) * step >= size))
    return false;
  if (length > 0)
    view->offset += (int32_t)start * view->strides[axis];
  if (length > 1)
    view->strides[axis] *= (int32_t)step;
  view->sizes[axis] = (int32_t)length;
  return true;
}

bool wick_k_insert_axis(wick_k_view *view, int axis, int32_t size) {
  if (view->rank == WICK_MAX_RANK || axis > view->rank)
    return false;
  for (int i = view->rank++; i > axis; i--) {
    view->sizes[i] = view->sizes[i - 1];
    view->strides[i] = view->strides[i - 1];
  }
  view->sizes[axis] = size;
  view->strides[axis] = 0;
  return true;
}

wick_k_view wick_k_without_axes(const wick_k_view *view, wick_k_axes axes) {
  wick_k_view rest = *view;
  rest.rank = 0;
  for (int axis = 0; axis < view->rank; axis++) {
    if (axes >> axis & 1)
      continue;
    rest.sizes[rest.rank] = view->sizes[axis];
    rest.strides[rest.rank++] = view->strides[axis];
  }
  return rest;
}

void wick_k_at_least_1d(wick_k_view *view) {
  if (view->rank == 0)
    wick_k_insert_axis(view, 0, 1);
}
