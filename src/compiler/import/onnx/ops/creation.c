/* Operators whose results are constants. */
#include <math.h>
#include <string.h>

#include "compiler/import/onnx/ops/call.h"

static wick_tensor new_tensor(wick_onnx_call *call, wick_dtype dtype, wick_shape shape) {
  wick_onnx_allow_constant(call->scope, (wick_type){dtype, shape});
  return wick_zeroed(call->b, dtype, shape);
}

static wick_node *from_data(wick_onnx_call *call, wick_dtype dtype, wick_shape shape,
                            const void *data) {
  wick_tensor tensor = new_tensor(call, dtype, shape);
  if (data)
    memcpy(tensor.data, data, wick_type_bytes(tensor.type));
  return wick_constant(call->b, tensor);
}

static wick_node *constant(wick_onnx_call *call) {
  const wick_onnx_attribute *a;
  if ((a = wick_onnx_attribute_named(call, "value", WICK_ONNX_TENSOR)))
    return wick_onnx_give_value(call, wick_onnx_stored_value(call->scope, a->tensor));
  if ((a = wick_onnx_attribute_named(call, "value_float", WICK_ONNX_FLOAT)))
    return from_data(call, WICK_F32, WICK_SCALAR_SHAPE, &a->real);
  if ((a = wick_onnx_attribute_named(call, "value_int", WICK_ONNX_INT)))
    return from_data(call, WICK_I64, WICK_SCALAR_SHAPE, &a->integer);
  if ((a = wick_onnx_attribute_named(call, "value_floats", WICK_ONNX_FLOATS)))
    return from_data(call, WICK_F32, WICK_SHAPE((int64_t)a->reals.count), a->reals.items);
  if ((a = wick_onnx_attribute_named(call, "value_ints", WICK_ONNX_INTS)))
    return from_data(call, WICK_I64, WICK_SHAPE((int64_t)a->integers.count), a->integers.items);
  wick_refuse(call->b, "a constant that is sparse or holds strings",
              "use a dense tensor of numbers");
}

static wick_node *constant_of_shape(wick_onnx_call *call) {
  const wick_onnx_attribute *given = wick_onnx_attribute_named(call, "value", WICK_ONNX_TENSOR);
  wick_onnx_value value = {0};
  if (given)
    value = wick_onnx_stored_value(call->scope, given->tensor);
  else
    value.node = wick_filled(call->b, (wick_type){WICK_F32}, 0);
  value.node = wick_reshape(call->b, value.node, WICK_SCALAR_SHAPE);
  value.node = wick_broadcast(call->b, value.node, wick_onnx_known_shape(call, 0));
  return wick_onnx_give_value(call, value);
}

static int64_t clamped_axis(int64_t axis, int rank) {
  return WICK_MIN(WICK_MAX(axis < 0 ? axis + rank : axis, 0), rank);
}

static wick_node *shape_of(wick_onnx_call *call) {
  wick_shape shape = wick_onnx_input(call, 0)->type.shape;
  const wick_onnx_attribute *first = wick_onnx_attribute_named(call, "start", WICK_ONNX_INT);
  const wick_onnx_attribute *last = wick_onnx_attribute_named(call, "end", WICK_ONNX_INT);
  int64_t start = first ? clamped_axis(first->integer, shape.rank) : 0;
  int64_t end = last ? clamped_axis(last->integer, shape.rank) : shape.rank;
  return from_data(call, WICK_I64, WICK_SHAPE(WICK_MAX(end - start, 0)), shape.dims + start);
}

static wick_node *size_of(wick_onnx_call *call) {
  return wick_filled(call->b, (wick_type){WICK_I64}, (double)wick_size(wick_onnx_input(call, 0)));
}

static wick_node *range(wick_onnx_call *call) {
  wick_onnx_ignore(call, "stash_type");
  double start = wick_onnx_known_real(call, 0), limit = wick_onnx_known_real(call, 1);
  double step = wick_onnx_known_real(call, 2), count = ceil((limit - start) / step);
  wick_expect(call->b, isfinite(count));
  wick_shape shape = WICK_SHAPE((int64_t)fmin(fmax(count, 0), WICK_MAX_ELEMENTS));
  wick_tensor values = new_tensor(call, wick_onnx_input(call, 0)->type.dtype, shape);
  for (int64_t i = 0; i < shape.dims[0]; i++)
    wick_tensor_set(&values, i, start + (double)i * step);
  return wick_constant(call->b, values);
}

static wick_node *eye_like(wick_onnx_call *call) {
  const wick_node *x = wick_onnx_input(call, 0);
  wick_expect(call->b, wick_rank(x) == 2);
  int64_t diagonal = wick_onnx_int(call, "k", 0), columns = wick_dim(x, 1);
  wick_tensor eye =
      new_tensor(call, wick_onnx_dtype_attribute(call, "dtype", x->type.dtype), x->type.shape);
  for (int64_t i = 0; i < wick_size(x); i++)
    wick_tensor_set(&eye, i, i % columns - i / columns == diagonal);
  return wick_constant(call->b, eye);
}

/* Old exporters spell arange() with it. */
static wick_node *non_zero(wick_onnx_call *call) {
  const wick_tensor *x = wick_onnx_known(call, 0);
  wick_shape shape = x->type.shape, strides = wick_dense_strides(shape);
  int64_t size = wick_elements(shape), count = 0;
  for (int64_t i = 0; i < size; i++)
    count += wick_tensor_get(x, i) != 0;
  wick_tensor places = new_tensor(call, WICK_I64, WICK_SHAPE(shape.rank, count));
  for (int64_t i = 0, found = 0; i < size; i++) {
    if (wick_tensor_get(x, i) == 0)
      continue;
    for (int axis = 0; axis < shape.rank; axis++)
      wick_tensor_set_int(&places, axis * count + found, i / strides.dims[axis] % shape.dims[axis]);
    found++;
  }
  return wick_constant(call->b, places);
}

const wick_onnx_op wick_onnx_creation_ops[] = {
    {"Constant", constant},
    {"ConstantOfShape", constant_of_shape},
    {"Shape", shape_of, NULL, WICK_ONNX_RETYPES},
    {"Size", size_of, NULL, WICK_ONNX_RETYPES},
    {"Range", range},
    {"EyeLike", eye_like, NULL, WICK_ONNX_RETYPES},
    {"NonZero", non_zero},
    {0},
};
