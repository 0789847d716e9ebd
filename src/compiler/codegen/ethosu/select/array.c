#include "compiler/codegen/ethosu/select/array.h"

wick_eu_array wick_eu_dense(wick_eu_buffer *buffer, wick_dtype type, wick_shape shape) {
  wick_eu_array x = {buffer, 0, type, 0, shape, wick_dense_strides(shape)};
  for (int axis = 0; axis < shape.rank; axis++)
    x.strides.dims[axis] *= wick_eu_size_of(type);
  return x;
}

wick_eu_array wick_eu_new_array(wick_eu_network *net, wick_dtype type, wick_shape shape) {
  int64_t size = wick_elements(shape) * wick_eu_size_of(type);
  return wick_eu_dense(wick_eu_new_buffer(net, size), type, shape);
}

wick_eu_array wick_eu_constant_array(wick_eu_network *net, wick_tensor values) {
  wick_eu_buffer *buffer =
      wick_eu_constant(net, values.data, (int64_t)wick_type_bytes(values.type));
  return wick_eu_dense(buffer, values.type.dtype, values.type.shape);
}

wick_eu_array wick_eu_number(wick_eu_network *net, wick_dtype type, int rank, int64_t value) {
  wick_shape ones = {rank};
  for (int axis = 0; axis < rank; axis++)
    ones.dims[axis] = 1;
  void *data = wick_alloc(net->ctx, 1, wick_dtype_size(type));
  wick_store_int(data, type, 0, value);
  return wick_eu_constant_array(net, (wick_tensor){{type, ones}, data});
}

wick_eu_array wick_eu_stepped(wick_eu_array x, int axis, int64_t first, int64_t count,
                              int64_t step) {
  x.offset += first * x.strides.dims[axis];
  x.shape.dims[axis] = count;
  x.strides.dims[axis] *= step;
  return x;
}

wick_eu_array wick_eu_part(wick_eu_array x, int axis, int64_t first, int64_t count) {
  return wick_eu_stepped(x, axis, first, count, 1);
}

wick_eu_array wick_eu_permuted(wick_eu_array x, wick_shape order) {
  wick_eu_array y = x;
  for (int axis = 0; axis < order.rank; axis++) {
    y.shape.dims[axis] = x.shape.dims[order.dims[axis]];
    y.strides.dims[axis] = x.strides.dims[order.dims[axis]];
  }
  return y;
}

/* From the last axis, each new one takes its length out of a run of evenly spaced elements. */
bool wick_eu_try_reshape(wick_eu_array *x, wick_shape shape) {
  wick_shape strides = {shape.rank};
  int64_t stride = wick_eu_size_of(x->type), left = 1;
  int from = x->shape.rank;
  for (int axis = shape.rank; axis--;) {
    while (left % shape.dims[axis]) {
      from--;
      if (x->shape.dims[from] == 1)
        continue;
      if (left == 1)
        stride = x->strides.dims[from];
      else if (x->strides.dims[from] != stride * left)
        return false;
      left *= x->shape.dims[from];
    }
    strides.dims[axis] = stride;
    stride *= shape.dims[axis];
    left /= shape.dims[axis];
  }
  x->shape = shape;
  x->strides = strides;
  return true;
}

bool wick_eu_same_elements(const wick_eu_array *a, const wick_eu_array *b) {
  bool same = a->buffer == b->buffer && a->offset == b->offset;
  for (int axis = 0; same && axis < a->shape.rank; axis++)
    same = a->shape.dims[axis] == 1 || a->strides.dims[axis] == b->strides.dims[axis];
  return same;
}

bool wick_eu_is_contiguous(const wick_eu_array *x, int axis) {
  return x->shape.dims[axis] == 1 || x->strides.dims[axis] == wick_eu_size_of(x->type);
}

static int length_of(const wick_eu_array *x, int axis) {
  return axis < 0 ? 1 : (int)x->shape.dims[axis];
}

wick_eu_view wick_eu_view_of(const wick_eu_array *x, int height, int width, int depth) {
  wick_npu_shape shape = {length_of(x, height), length_of(x, width), length_of(x, depth)};
  int64_t pixel =
      shape.width > 1 ? x->strides.dims[width] : (int64_t)shape.depth * wick_eu_size_of(x->type);
  int64_t row = shape.height > 1 ? x->strides.dims[height] : shape.width * WICK_MAX(pixel, -pixel);
  return (wick_eu_view){x->buffer, x->offset, row, pixel, shape, x->type, x->zero_point};
}
