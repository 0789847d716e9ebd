/* Between real numbers and integers. Lowering is right for any choice of scales, and inserts a
 * rescale wherever two neighbours disagree. */
#ifndef WICK_IR_QUANT_H
#define WICK_IR_QUANT_H

#include <math.h>

#include "base/tensor.h"

/* A number this large stands for infinity, as finfo.min does. */
#define WICK_HUGE 1e30F

/* real = scale * (integer - zero_point). A scale of 0 means not quantized. */
typedef struct wick_quant {
  wick_dtype dtype;
  float scale;
  int32_t zero_point;
} wick_quant;

static inline bool wick_quant_equal(wick_quant a, wick_quant b) {
  return a.dtype == b.dtype && a.scale == b.scale && a.zero_point == b.zero_point;
}

typedef struct wick_range {
  float low, high;
} wick_range;

/* What nothing has been added to yet. */
#define WICK_NO_VALUES ((wick_range){INFINITY, -INFINITY})

/* How far it reaches from 0. */
static inline float wick_magnitude(wick_range range) {
  return fmaxf(-range.low, range.high);
}

static inline float wick_clamp_to(float x, wick_range range) {
  return x < range.low ? range.low : x > range.high ? range.high : x;
}

static inline wick_range wick_range_hull(wick_range a, wick_range b) {
  return (wick_range){a.low < b.low ? a.low : b.low, a.high > b.high ? a.high : b.high};
}

/* The range holds zero. i8 and u8 have a zero point; i16 has none. */
wick_quant wick_quant_for(wick_range range, wick_dtype dtype);
/* Of zero and the finite elements. */
wick_range wick_range_of(const wick_tensor *tensor);
/* The least and the greatest number that `quant` can stand for. */
wick_range wick_reach_of(wick_quant quant);
/* Rounds to nearest and saturates. NaN becomes zero. */
int32_t wick_quantize_value(double value, wick_quant quant);
wick_tensor wick_quantize_tensor(wick_context *ctx, const wick_tensor *tensor, wick_quant quant);

/* The least first, and -0 before 0, so that every C library gives one order. None is NaN. */
void wick_sort_floats(float *values, size_t count);

/* value / 2^shift */
typedef struct wick_multiplier {
  int32_t value;
  int shift;
} wick_multiplier;

/* With a value that fills `bits` bits, and a shift that TOSA allows. `ratio` is not negative. */
wick_multiplier wick_multiplier_for(double ratio, int bits);

typedef struct wick_weights {
  const int8_t *values; /* laid out as the float weight is */
  const float *scales;  /* for each output channel */
  const float *bias;    /* as real numbers */
  int bits;             /* 8 or 4 */
  int levels;           /* the largest magnitude among the values */
  /* Only a model that gives its weights has these. */
  int32_t zero_point;
  const struct wick_given_filter *filters; /* for each output channel; may be NULL */
} wick_weights;

#endif
