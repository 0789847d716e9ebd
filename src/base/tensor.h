/* Shapes, types and dense row-major tensors on the host. */
#ifndef WICK_BASE_TENSOR_H
#define WICK_BASE_TENSOR_H

#include "base/context.h"
#include "wick/types.h"

/* No tensor may have more elements, so that sizes in bytes never overflow. */
#define WICK_MAX_ELEMENTS INT32_MAX
/* Of a tensor in a model, and of those that are needed at once: no program could hold more. */
#define WICK_MAX_TENSOR_BYTES ((size_t)INT32_MAX)

/* Also serves for other short lists with an entry per axis: permutations, strides, padding. */
typedef struct wick_shape {
  int rank;
  int64_t dims[WICK_MAX_RANK];
} wick_shape;

#define WICK_SHAPE(...)                                                                            \
  ((wick_shape){sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t), {__VA_ARGS__}})
#define WICK_SCALAR_SHAPE ((wick_shape){0})

typedef struct wick_type {
  wick_dtype dtype;
  wick_shape shape;
} wick_type;

typedef struct wick_tensor {
  wick_type type;
  void *data;
} wick_tensor;

/* "f32", "i8", "bool", ... */
const char *wick_dtype_name(wick_dtype dtype);
bool wick_dtype_named(const char *name, wick_dtype *dtype);
bool wick_dtype_is_float(wick_dtype dtype);
/* The extremes of an integer or bool type. */
int64_t wick_dtype_min(wick_dtype dtype);
int64_t wick_dtype_max(wick_dtype dtype);
/* Truncates to an integer dtype, and keeps to its range. NaN gives 0. */
int64_t wick_to_integer(double value, wick_dtype dtype);

/* No dimension is negative, and the rank and size are within the limits above. */
bool wick_shape_is_valid(wick_shape shape);
bool wick_shape_equal(wick_shape a, wick_shape b);
int64_t wick_elements(wick_shape shape);
/* The product of the dimensions from `first` up to, but not including, `end`. */
int64_t wick_elements_between(wick_shape shape, int first, int end);
/* In elements. */
wick_shape wick_dense_strides(wick_shape shape);
/* "1x3x32x32" */
const char *wick_shape_text(wick_context *ctx, wick_shape shape);

bool wick_type_equal(wick_type a, wick_type b);
size_t wick_type_bytes(wick_type type);
/* "f32<1x3x32x32>" */
const char *wick_type_text(wick_context *ctx, wick_type type);

/* Zeroed. Fails on an invalid shape. */
wick_tensor wick_tensor_new(wick_context *ctx, wick_dtype dtype, wick_shape shape);

/* Elements by flat index, in any dtype. Setting an integer from a double truncates and saturates.
 * f16 and bf16 can be read but not written. */
double wick_tensor_get(const wick_tensor *tensor, int64_t index);
int64_t wick_tensor_get_int(const wick_tensor *tensor, int64_t index);
void wick_tensor_set(const wick_tensor *tensor, int64_t index, double value);
void wick_tensor_set_int(const wick_tensor *tensor, int64_t index, int64_t value);

/* Repeatable test data: floats in [-1, 1), and integers 0 or 1, which any axis of two can take. */
void wick_fill_randomly(const wick_tensor *tensor, uint64_t seed);

/* Shares the data if it already has that dtype. */
wick_tensor wick_tensor_cast(wick_context *ctx, wick_tensor tensor, wick_dtype dtype);
/* A dense copy of the elements that `strides` reach from `first`. */
wick_tensor wick_tensor_gather(wick_context *ctx, wick_type type, const void *first,
                               wick_shape strides);
/* Of the same rank: each axis is cut at its end, or padded there with zeros. */
wick_tensor wick_tensor_resized(wick_context *ctx, wick_tensor tensor, wick_shape shape);
/* Axis i of the result is axis order.dims[i] of `tensor`. */
wick_tensor wick_tensor_permute(wick_context *ctx, wick_tensor tensor, wick_shape order);

#endif
