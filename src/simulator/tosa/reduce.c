/* Reductions along an axis, and over the windows of a pool. */
#include <inttypes.h>

#include "simulator/tosa/step.h"

enum { LANES = 16 };

/* The elements that make one result. */
typedef struct patch {
  int64_t first, rows, row_stride, length, stride;
} patch;

#define EACH_INDEX(i, p)                                                                           \
  for (int64_t row = 0; row < (p).rows; row++)                                                     \
    for (int64_t left = (p).length, (i) = (p).first + row * (p).row_stride; left--;                \
         (i) += (p).stride)

static bool takes_sum(const wick_tosa_operator *op) {
  return op->opcode == WICK_TOSA_AVG_POOL2D || op->opcode == WICK_TOSA_REDUCE_SUM;
}

static bool takes_minimum(const wick_tosa_operator *op) {
  return op->opcode == WICK_TOSA_REDUCE_ALL || op->opcode == WICK_TOSA_REDUCE_MIN;
}

/* Inlined for each `dtype`, so that no loop tests it. */
__attribute__((always_inline)) static inline int64_t
fold_ints_of(wick_dtype dtype, const wick_tosa_operator *op, const void *data, patch p) {
  int64_t result = takes_sum(op) ? 0 : wick_load_int(data, dtype, p.first);
  if (takes_sum(op))
    EACH_INDEX(i, p)
      result += wick_load_int(data, dtype, i);
  else if (takes_minimum(op))
    EACH_INDEX(i, p)
      result = WICK_MIN(result, wick_load_int(data, dtype, i));
  else
    EACH_INDEX(i, p)
      result = WICK_MAX(result, wick_load_int(data, dtype, i));
  return result;
}

static int64_t fold_ints(const wick_tosa_operator *op, const wick_tensor *input, patch p) {
  switch (input->type.dtype) {
  case WICK_I32: return fold_ints_of(WICK_I32, op, input->data, p);
  case WICK_I16: return fold_ints_of(WICK_I16, op, input->data, p);
  default: return fold_ints_of(WICK_I8, op, input->data, p);
  }
}

static double fold_reals(const wick_tosa_operator *op, const float *data, patch p) {
  double result = 0;
  if (takes_sum(op)) {
    EACH_INDEX(i, p)
      result += data[i];
  } else if (op->opcode == WICK_TOSA_REDUCE_PRODUCT) {
    result = 1;
    EACH_INDEX(i, p)
      result *= data[i];
  } else {
    int sign = takes_minimum(op) ? -1 : 1;
    result = data[p.first];
    EACH_INDEX(i, p)
      result = wick_tosa_extreme(result, data[i], sign, op->attributes.ignore_nan);
  }
  return result;
}

static int64_t require_int32(const wick_tosa_executor *e, const wick_tosa_operator *op,
                             int64_t sum) {
  if (sum < INT32_MIN || sum > INT32_MAX)
    wick_tosa_undefined(e, op, "a sum, %" PRId64 ", does not fit int32", sum);
  return sum;
}

/* The first place that holds the maximum, or 0 if every value is an ignored NaN. */
static double place_of(const wick_tosa_operator *op, const wick_tensor *input, patch p,
                       double maximum) {
  if (isnan(maximum) && op->attributes.ignore_nan)
    return 0;
  for (int64_t place = 0;; place++) {
    double value = wick_tensor_get(input, p.first + place * p.stride);
    if (isnan(maximum) ? isnan(value) : value == maximum)
      return (double)place;
  }
}

void wick_tosa_run_reduce(const wick_tosa_executor *e, const wick_tosa_step *step) {
  const wick_tosa_operator *op = step->op;
  const wick_tensor *input = input_of(e, step, 0);
  wick_shape shape = input->type.shape;
  int axis = op->attributes.axis;
  int64_t outer = wick_elements_between(shape, 0, axis), length = shape.dims[axis];
  int64_t inner = wick_elements_between(shape, axis + 1, shape.rank);
  for (int64_t before = 0; before < outer; before++)
    for (int64_t after = 0; after < inner; after++) {
      patch p = {before * length * inner + after, 1, 0, length, inner};
      double result = input->type.dtype == WICK_F32
                          ? fold_reals(op, input->data, p)
                          : (double)require_int32(e, op, fold_ints(op, input, p));
      wick_tensor_set(output_of(e, step), before * inner + after,
                      op->opcode == WICK_TOSA_ARGMAX ? place_of(op, input, p, result) : result);
    }
}

/* The part of a window that lies inside the input, in channel 0. */
static patch window_at(const wick_tosa_operator *op, int64_t pixel) {
  const wick_tosa_attributes *a = &op->attributes;
  const int64_t *dims = operand(op, 0)->shape.dims;
  int64_t begin[2], size[2];
  for (ptrdiff_t axis = 1; axis >= 0; axis--) {
    int64_t places = op->output->shape.dims[axis + 1];
    int64_t start = pixel % places * a->stride[axis] - a->pad[2 * axis];
    begin[axis] = WICK_MAX(start, 0);
    size[axis] = WICK_MIN(start + a->kernel[axis], dims[axis + 1]) - begin[axis];
    pixel /= places;
  }
  return (patch){((pixel * dims[1] + begin[0]) * dims[2] + begin[1]) * dims[3], size[0],
                 dims[2] * dims[3], size[1], dims[3]};
}

/* Sums neighbouring int8 channels. Their number is fixed, so that the loop is vectorized. */
static void sum_lanes(const int8_t *restrict data, patch p, int32_t start, int32_t *restrict sums) {
  for (int lane = 0; lane < LANES; lane++)
    sums[lane] = start;
  EACH_INDEX(i, p)
    for (int lane = 0; lane < LANES; lane++)
      sums[lane] += data[i + lane];
}

static void average_ints(const wick_tosa_executor *e, const wick_tosa_step *step, patch p,
                         int64_t channels, void *pixel) {
  const wick_tosa_operator *op = step->op;
  const wick_tensor *input = input_of(e, step, 0);
  wick_dtype dtype = input->type.dtype;
  int64_t area = p.rows * p.length, start = -area * operand_int(op, 1, 0), c = 0;
  int32_t *sums = wick_pool_scratch(e->pool, (size_t)channels * sizeof *sums);
  if (dtype == WICK_I8 && area <= INT32_MAX / UINT8_MAX)
    for (; c + LANES <= channels; c += LANES, p.first += LANES)
      sum_lanes(input->data, p, (int32_t)start, sums + c);
  for (; c < channels; c++, p.first++)
    sums[c] = (int32_t)require_int32(e, op, start + fold_ints(op, input, p));

  /* TOSA divides by multiplying with a reciprocal of 31 bits, a little too large. */
  int bits = area == 1 ? 0 : 64 - __builtin_clzll((uint64_t)area - 1);
  int32_t multiplier = (int32_t)((((INT64_C(1) << 30) + 1) << bits) / area);
  int8_t shift = (int8_t)(30 + bits);
  wick_rescale divide = {&multiplier, &shift, .zero_point = (int32_t)operand_int(op, 2, 0),
                         .min = (int32_t)wick_dtype_min(dtype),
                         .max = (int32_t)wick_dtype_max(dtype)};
  wick_run_rescale(e->simd, &(wick_int_rescale){WICK_I32, dtype, 0, 1, divide}, sums, pixel,
                   (size_t)channels);
}

void wick_tosa_run_pool(const wick_tosa_executor *e, const wick_tosa_step *step) {
  const wick_tosa_operator *op = step->op;
  const wick_tosa_attributes *a = &op->attributes;
  const wick_tensor *input = input_of(e, step, 0), *output = output_of(e, step);
  int64_t channels = output->type.shape.dims[3];
  bool average = op->opcode == WICK_TOSA_AVG_POOL2D, real = input->type.dtype == WICK_F32;
  if (!average && input->type.dtype == WICK_I8) {
    wick_kernel_window window = {a->kernel[0], a->kernel[1], a->stride[0], a->stride[1], 1, 1};
    wick_image_sweep sweep = {image_of(input->type.shape, input->data),
                              image_of(output->type.shape, output->data),
                              (int)output->type.shape.dims[0], a->pad[0], a->pad[2]};
    wick_run_max_pool(e->simd, window, (int)channels, &sweep);
    return;
  }

  for (int64_t i = 0, pixels = wick_elements_between(output->type.shape, 0, 3); i < pixels; i++) {
    patch p = window_at(op, i);
    void *pixel = element_at(output, i * channels);
    double divisor = average ? (double)(p.rows * p.length) : 1;
    if (real)
      for (int64_t c = 0; c < channels; c++, p.first++)
        ((float *)pixel)[c] = (float)(fold_reals(op, input->data, p) / divisor);
    else if (average)
      average_ints(e, step, p, channels, pixel);
    else
      for (int64_t c = 0; c < channels; c++, p.first++)
        ((int16_t *)pixel)[c] = (int16_t)fold_ints(op, input, p);
  }
}
