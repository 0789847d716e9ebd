#include "base/tensor.h"

#include <assert.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/text.h"

static const struct {
  const char *name;
  int64_t min, max;
} dtypes[] = {
    [WICK_U8] = {"u8", 0, UINT8_MAX},
    [WICK_I8] = {"i8", INT8_MIN, INT8_MAX},
    [WICK_I16] = {"i16", INT16_MIN, INT16_MAX},
    [WICK_I32] = {"i32", INT32_MIN, INT32_MAX},
    [WICK_I64] = {"i64", INT64_MIN, INT64_MAX},
    [WICK_F16] = {"f16"},
    [WICK_F32] = {"f32"},
    [WICK_F64] = {"f64"},
    [WICK_BOOL] = {"bool", 0, 1},
    [WICK_BF16] = {"bf16"},
};

const char *wick_dtype_name(wick_dtype dtype) {
  return wick_dtype_size(dtype) ? dtypes[dtype].name : "unknown";
}

bool wick_dtype_named(const char *name, wick_dtype *dtype) {
  for (size_t i = 0; i < WICK_COUNT(dtypes); i++)
    if (wick_same(dtypes[i].name, name)) {
      *dtype = (wick_dtype)i;
      return true;
    }
  return false;
}

bool wick_dtype_is_float(wick_dtype dtype) {
  return dtype == WICK_F32 || dtype == WICK_F64 || dtype == WICK_F16 || dtype == WICK_BF16;
}

int64_t wick_dtype_min(wick_dtype dtype) {
  return dtypes[dtype].min;
}

int64_t wick_dtype_max(wick_dtype dtype) {
  return dtypes[dtype].max;
}

bool wick_shape_is_valid(wick_shape shape) {
  if (shape.rank < 0 || shape.rank > WICK_MAX_RANK)
    return false;
  int64_t elements = 1;
  for (int axis = 0; axis < shape.rank; axis++) {
    if (shape.dims[axis] < 0 || shape.dims[axis] > WICK_MAX_ELEMENTS / elements)
      return false;
    elements *= WICK_MAX(shape.dims[axis], 1);
  }
  return true;
}

bool wick_shape_equal(wick_shape a, wick_shape b) {
  return a.rank == b.rank && memcmp(a.dims, b.dims, (size_t)a.rank * sizeof *a.dims) == 0;
}

int64_t wick_elements_between(wick_shape shape, int first, int end) {
  int64_t product = 1;
  for (int axis = first; axis < end; axis++)
    product *= shape.dims[axis];
  return product;
}

int64_t wick_elements(wick_shape shape) {
  return wick_elements_between(shape, 0, shape.rank);
}

wick_shape wick_dense_strides(wick_shape shape) {
  wick_shape strides = {shape.rank};
  for (int axis = 0; axis < shape.rank; axis++)
    strides.dims[axis] = wick_elements_between(shape, axis + 1, shape.rank);
  return strides;
}

const char *wick_shape_text(wick_context *ctx, wick_shape shape) {
  wick_text text = {ctx};
  for (int axis = 0; axis < shape.rank; axis++)
    wick_print(&text, "%s%" PRId64, axis ? "x" : "", shape.dims[axis]);
  return wick_text_string(&text);
}

bool wick_type_equal(wick_type a, wick_type b) {
  return a.dtype == b.dtype && wick_shape_equal(a.shape, b.shape);
}

size_t wick_type_bytes(wick_type type) {
  return (size_t)wick_elements(type.shape) * wick_dtype_size(type.dtype);
}

const char *wick_type_text(wick_context *ctx, wick_type type) {
  return wick_format(ctx, "%s<%s>", wick_dtype_name(type.dtype), wick_shape_text(ctx, type.shape));
}

wick_tensor wick_tensor_new(wick_context *ctx, wick_dtype dtype, wick_shape shape) {
  if (!wick_shape_is_valid(shape))
    wick_fail(ctx, WICK_UNSUPPORTED, "a tensor is past the limit of %d axes and %d elements",
              WICK_MAX_RANK, WICK_MAX_ELEMENTS);
  wick_type type = {dtype, shape};
  return (wick_tensor){type, wick_alloc(ctx, wick_type_bytes(type), 1)};
}

static double from_half(uint16_t bits) {
  int exponent = bits >> 10 & 31, fraction = bits & 1023;
  double magnitude = exponent == 31  ? (fraction ? NAN : INFINITY)
                     : exponent == 0 ? ldexp(fraction, -24)
                                     : ldexp(1024 + fraction, exponent - 25);
  return bits >> 15 ? -magnitude : magnitude;
}

static double from_brain_float(uint16_t bits) {
  uint32_t widened = (uint32_t)bits << 16;
  float value;
  memcpy(&value, &widened, sizeof value);
  return value;
}

int64_t wick_to_integer(double value, wick_dtype dtype) {
  if (dtype == WICK_BOOL)
    return value != 0;
  if (value >= (double)wick_dtype_max(dtype))
    return wick_dtype_max(dtype);
  if (value <= (double)wick_dtype_min(dtype))
    return wick_dtype_min(dtype);
  return isnan(value) ? 0 : (int64_t)value;
}

double wick_tensor_get(const wick_tensor *tensor, int64_t index) {
  switch (tensor->type.dtype) {
  case WICK_F16: return from_half(((const uint16_t *)tensor->data)[index]);
  case WICK_BF16: return from_brain_float(((const uint16_t *)tensor->data)[index]);
  case WICK_F32: return ((const float *)tensor->data)[index];
  case WICK_F64: return ((const double *)tensor->data)[index];
  default: return (double)wick_tensor_get_int(tensor, index);
  }
}

int64_t wick_tensor_get_int(const wick_tensor *tensor, int64_t index) {
  switch (tensor->type.dtype) {
  case WICK_BOOL: return ((const uint8_t *)tensor->data)[index] != 0;
  case WICK_U8: return ((const uint8_t *)tensor->data)[index];
  case WICK_I8: return ((const int8_t *)tensor->data)[index];
  case WICK_I16: return ((const int16_t *)tensor->data)[index];
  case WICK_I32: return ((const int32_t *)tensor->data)[index];
  case WICK_I64: return ((const int64_t *)tensor->data)[index];
  default: return wick_to_integer(wick_tensor_get(tensor, index), WICK_I64);
  }
}

void wick_tensor_set(const wick_tensor *tensor, int64_t index, double value) {
  assert(tensor->type.dtype != WICK_F16 && tensor->type.dtype != WICK_BF16);
  if (tensor->type.dtype == WICK_F32)
    ((float *)tensor->data)[index] = (float)value;
  else if (tensor->type.dtype == WICK_F64)
    ((double *)tensor->data)[index] = value;
  else
    wick_tensor_set_int(tensor, index, wick_to_integer(value, tensor->type.dtype));
}

void wick_tensor_set_int(const wick_tensor *tensor, int64_t index, int64_t value) {
  switch (tensor->type.dtype) {
  case WICK_BOOL: ((uint8_t *)tensor->data)[index] = value != 0; break;
  case WICK_U8:
  case WICK_I8: ((uint8_t *)tensor->data)[index] = (uint8_t)value; break;
  case WICK_I16: ((uint16_t *)tensor->data)[index] = (uint16_t)value; break;
  case WICK_I32: ((uint32_t *)tensor->data)[index] = (uint32_t)value; break;
  case WICK_I64: ((int64_t *)tensor->data)[index] = value; break;
  default: wick_tensor_set(tensor, index, (double)value);
  }
}

void wick_fill_randomly(const wick_tensor *tensor, uint64_t seed) {
  bool is_float = wick_dtype_is_float(tensor->type.dtype);
  uint64_t state = seed * 0x9E3779B97F4A7C15U;
  for (int64_t i = 0, count = wick_elements(tensor->type.shape); i < count; i++) {
    state = state * 6364136223846793005U + 1442695040888963407U;
    double unit = ldexp((double)(state >> 40), -24);
    wick_tensor_set(tensor, i, is_float ? 2 * unit - 1 : 2 * unit);
  }
}

wick_tensor wick_tensor_cast(wick_context *ctx, wick_tensor tensor, wick_dtype dtype) {
  if (tensor.type.dtype == dtype)
    return tensor;
  wick_tensor result = wick_tensor_new(ctx, dtype, tensor.type.shape);
  bool from_float = wick_dtype_is_float(tensor.type.dtype);
  for (int64_t i = 0, count = wick_elements(tensor.type.shape); i < count; i++)
    if (from_float)
      wick_tensor_set(&result, i, wick_tensor_get(&tensor, i));
    else
      wick_tensor_set_int(&result, i, wick_tensor_get_int(&tensor, i));
  return result;
}

/* Copies the elements from `axis` inwards, and returns where the next one goes. */
static uint8_t *gather_axis(uint8_t *to, const uint8_t *from, const wick_type *type,
                            const wick_shape *strides, int axis) {
  int64_t size = (int64_t)wick_dtype_size(type->dtype);
  int64_t count = type->shape.dims[axis], step = strides->dims[axis] * size;
  if (axis + 1 < type->shape.rank) {
    for (int64_t i = 0; i < count; i++)
      to = gather_axis(to, from + i * step, type, strides, axis + 1);
    return to;
  }
  if (step == size)
    memcpy(to, from, (size_t)(count * size));
  else if (size == 1)
    for (int64_t i = 0; i < count; i++)
      to[i] = from[i * step];
  else if (size == 4) /* a constant size is a move, not a call */
    for (int64_t i = 0; i < count; i++)
      memcpy(to + i * 4, from + i * step, 4);
  else
    for (int64_t i = 0; i < count; i++)
      memcpy(to + i * size, from + i * step, (size_t)size);
  return to + count * size;
}

wick_tensor wick_tensor_gather(wick_context *ctx, wick_type type, const void *first,
                               wick_shape strides) {
  wick_tensor result = wick_tensor_new(ctx, type.dtype, type.shape);
  while (type.shape.rank > 0 && type.shape.dims[type.shape.rank - 1] == 1)
    type.shape.rank--; /* so that the innermost loop is a long one */
  if (type.shape.rank == 0)
    memcpy(result.data, first, wick_dtype_size(type.dtype));
  else if (wick_elements(type.shape) > 0)
    gather_axis(result.data, first, &type, &strides, 0);
  return result;
}

wick_tensor wick_tensor_permute(wick_context *ctx, wick_tensor tensor, wick_shape order) {
  wick_shape dense = wick_dense_strides(tensor.type.shape), strides = {order.rank};
  wick_type type = tensor.type;
  for (int axis = 0; axis < order.rank; axis++) {
    type.shape.dims[axis] = tensor.type.shape.dims[order.dims[axis]];
    strides.dims[axis] = dense.dims[order.dims[axis]];
  }
  return wick_tensor_gather(ctx, type, tensor.data, strides);
}

wick_tensor wick_tensor_resized(wick_context *ctx, wick_tensor tensor, wick_shape shape) {
  wick_tensor result = wick_tensor_new(ctx, tensor.type.dtype, shape);
  size_t size = wick_dtype_size(tensor.type.dtype);
  wick_shape strides = wick_dense_strides(tensor.type.shape);
  for (int64_t i = 0, count = wick_elements(shape); i < count; i++) {
    int64_t from = 0, rest = i;
    bool is_within = true;
    for (int axis = shape.rank; axis-- > 0; rest /= shape.dims[axis]) {
      is_within &= rest % shape.dims[axis] < tensor.type.shape.dims[axis];
      from += rest % shape.dims[axis] * strides.dims[axis];
    }
    if (is_within)
      memcpy((char *)result.data + (size_t)i * size, (char *)tensor.data + (size_t)from * size,
             size);
  }
  return result;
}
