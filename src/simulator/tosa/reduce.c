/* Reductions along an axis, and over the windows of a pool. A double holds every int32 exactly, so
 * one loop serves all types. */
#include "simulator/tosa/step.h"

/* Channels whose accumulators are kept at once. */
enum { LANES = 256 };

/* Folds `count` consecutive elements, from `first`, each into its own accumulator. */
static void accumulate(const wick_tosa_executor *e, const wick_tosa_operator *op,
                       const wick_tensor *input, int64_t first, int count, double *results) {
  wick_dtype dtype = input->type.dtype == WICK_BOOL ? WICK_U8 : input->type.dtype;
  bool ignore_nan = op->attributes.ignore_nan;
  for (int i = 0; i < count; i++) {
    double value = dtype == WICK_F32 ? ((const float *)input->data)[first + i]
                                     : (double)wick_load_int(input->data, dtype, first + i);
    switch (op->opcode) {
    case WICK_TOSA_AVG_POOL2D:
    case WICK_TOSA_REDUCE_SUM: results[i] += value; break;
    case WICK_TOSA_REDUCE_PRODUCT: results[i] *= value; break;
    case WICK_TOSA_REDUCE_ALL:
    case WICK_TOSA_REDUCE_MIN:
      results[i] = wick_tosa_extreme(results[i], value, -1, ignore_nan);
      break;
    default: results[i] = wick_tosa_extreme(results[i], value, 1, ignore_nan); break;
    }
    if (dtype != WICK_F32 && (results[i] < INT32_MIN || results[i] > INT32_MAX))
      wick_tosa_undefined(e, op, "a sum, %.0f, does not fit int32", results[i]);
  }
}

/* What the first element replaces, or joins without a change. */
static double identity_of(const wick_tosa_operator *op) {
  switch (op->opcode) {
  case WICK_TOSA_AVG_POOL2D:
  case WICK_TOSA_REDUCE_SUM: return 0;
  case WICK_TOSA_REDUCE_PRODUCT: return 1;
  case WICK_TOSA_REDUCE_ALL:
  case WICK_TOSA_REDUCE_MIN: return op->attributes.ignore_nan ? NAN : INFINITY;
  default: return op->attributes.ignore_nan ? NAN : -INFINITY;
  }
}

static void fill(double *results, int count, double value) {
  for (int i = 0; i < count; i++)
    results[i] = value;
}

/* The first place that holds the maximum, or 0 if every value is an ignored NaN. */
static double place_of(const wick_tosa_operator *op, const wick_tensor *input, int64_t first,
                       int64_t stride, double maximum) {
  if (isnan(maximum) && op->attributes.ignore_nan)
    return 0;
  for (int64_t place = 0;; place++) {
    double value = wick_tensor_get(input, first + place * stride);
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
  double results[LANES];
  for (int64_t row = 0; row < outer; row++)
    for (int64_t lane = 0; lane < inner; lane += LANES) {
      int count = (int)WICK_MIN(inner - lane, LANES);
      int64_t first = row * length * inner + lane;
      fill(results, count, identity_of(op));
      for (int64_t k = 0; k < length; k++)
        accumulate(e, op, input, first + k * inner, count, results);
      for (int i = 0; i < count; i++) {
        if (op->opcode == WICK_TOSA_ARGMAX)
          results[i] = place_of(op, input, first + i, inner, results[i]);
        wick_tensor_set(output_of(e, step), row * inner + lane + i, results[i]);
      }
    }
}

/* The part of a window that lies inside the input: rows, then columns. */
typedef struct region {
  int64_t batch, begin[2], end[2];
} region;

static region window_at(const wick_tosa_operator *op, int64_t pixel) {
  const wick_tosa_attributes *a = &op->attributes;
  region window;
  for (ptrdiff_t axis = 1; axis >= 0; axis--) {
    int64_t places = op->output->shape.dims[axis + 1];
    int64_t begin = pixel % places * a->stride[axis] - a->pad[2 * axis];
    window.begin[axis] = WICK_MAX(begin, 0);
    window.end[axis] = WICK_MIN(begin + a->kernel[axis], operand(op, 0)->shape.dims[axis + 1]);
    pixel /= places;
  }
  window.batch = pixel;
  return window;
}

/* TOSA divides integers by multiplying with a reciprocal of 31 bits, a little too large. Storing
 * the result saturates it. */
static void average_ints(const wick_tosa_operator *op, int64_t area, double *sums, int count) {
  int bits = area == 1 ? 0 : 64 - __builtin_clzll((uint64_t)area - 1);
  int64_t multiplier = (((INT64_C(1) << 30) + 1) << bits) / area;
  int64_t offset = area * operand_int(op, 1, 0), zero_point = operand_int(op, 2, 0);
  for (int i = 0; i < count; i++) {
    int64_t mean =
        wick_apply_scale((int64_t)sums[i] - offset, multiplier, 30 + bits, WICK_ROUND_SINGLE);
    sums[i] = (double)(mean + zero_point);
  }
}

static void pool_window(const wick_tosa_executor *e, const wick_tosa_step *step, region window,
                        int64_t channel, int count, double *results) {
  const wick_tosa_operator *op = step->op;
  const wick_tensor *input = input_of(e, step, 0);
  const int64_t *dims = input->type.shape.dims;
  fill(results, count, identity_of(op));
  for (int64_t y = window.begin[0]; y < window.end[0]; y++)
    for (int64_t x = window.begin[1]; x < window.end[1]; x++)
      accumulate(e, op, input, ((window.batch * dims[1] + y) * dims[2] + x) * dims[3] + channel,
                 count, results);
  if (op->opcode == WICK_TOSA_MAX_POOL2D)
    return;
  int64_t area = (window.end[0] - window.begin[0]) * (window.end[1] - window.begin[1]);
  if (input->type.dtype != WICK_F32) {
    average_ints(op, area, results, count);
    return;
  }
  for (int i = 0; i < count; i++)
    results[i] /= (double)area;
}

static wick_feature_map image_of(const wick_tensor *tensor) {
  const int64_t *dims = tensor->type.shape.dims;
  return wick_nhwc(tensor->data, (int)dims[1], (int)dims[2], (int)dims[3]);
}

void wick_tosa_run_pool(const wick_tosa_executor *e, const wick_tosa_step *step) {
  const wick_tosa_attributes *a = &step->op->attributes;
  const wick_tensor *output = output_of(e, step);
  int64_t channels = output->type.shape.dims[3];
  if (step->op->opcode == WICK_TOSA_MAX_POOL2D && output->type.dtype == WICK_I8) {
    wick_window window = {a->kernel[0], a->kernel[1], a->stride[0], a->stride[1], 1, 1};
    wick_sweep sweep = {image_of(input_of(e, step, 0)), image_of(output),
                        (int)output->type.shape.dims[0], a->pad[0], a->pad[2]};
    wick_run_max_pool(e->simd, window, (int)channels, &sweep);
    return;
  }

  double results[LANES];
  int64_t pixels = wick_elements_between(output->type.shape, 0, 3);
  for (int64_t pixel = 0; pixel < pixels; pixel++)
    for (int64_t channel = 0; channel < channels; channel += LANES) {
      int count = (int)WICK_MIN(channels - channel, LANES);
      pool_window(e, step, window_at(step->op, pixel), channel, count, results);
      for (int i = 0; i < count; i++)
        wick_tensor_set(output, pixel * channels + channel + i, results[i]);
    }
}
