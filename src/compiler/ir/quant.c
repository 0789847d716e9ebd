#include "compiler/ir/quant.h"

#include <stdlib.h>

#include "simulator/kernels/floating.h"

/* For a value that was always zero, or as good as. */
static const double NARROWEST_RANGE = 0x1p-40, DEFAULT_RANGE = 1;

wick_quant wick_quant_for(wick_range range, wick_dtype dtype) {
  double low = range.low, high = range.high;
  if (high - low < NARROWEST_RANGE)
    high = DEFAULT_RANGE;
  double least = (double)wick_dtype_min(dtype), most = (double)wick_dtype_max(dtype);
  if (wick_dtype_size(dtype) > 1)
    return (wick_quant){dtype, (float)(fmax(-low, high) / most)};
  double scale = (high - low) / (most - least);
  return (wick_quant){dtype, (float)scale, (int32_t)lround(least - low / scale)};
}

wick_range wick_range_of(const wick_tensor *tensor) {
  wick_range range = {0};
  wick_widen_range(wick_best_simd(), tensor->data, (size_t)wick_elements(tensor->type.shape),
                   &range.low, &range.high);
  return range;
}

int32_t wick_quantize_value(double value, wick_quant quant) {
  double level = nearbyint(isnan(value) ? 0 : value / quant.scale) + quant.zero_point;
  return (int32_t)fmin(fmax(level, (double)wick_dtype_min(quant.dtype)),
                       (double)wick_dtype_max(quant.dtype));
}

wick_tensor wick_quantize_tensor(wick_context *ctx, const wick_tensor *tensor, wick_quant quant) {
  wick_tensor result = wick_tensor_new(ctx, quant.dtype, tensor->type.shape);
  for (int64_t i = 0, count = wick_elements(tensor->type.shape); i < count; i++)
    wick_tensor_set_int(&result, i, wick_quantize_value(wick_tensor_get(tensor, i), quant));
  return result;
}

wick_range wick_reach_of(wick_quant quant) {
  return (wick_range){quant.scale * (float)(wick_dtype_min(quant.dtype) - quant.zero_point),
                      quant.scale * (float)(wick_dtype_max(quant.dtype) - quant.zero_point)};
}

static int least_first(const void *a, const void *b) {
  float x = *(const float *)a, y = *(const float *)b;
  return x != y ? (x > y) - (x < y) : (signbit(y) != 0) - (signbit(x) != 0);
}

void wick_sort_floats(float *values, size_t count) {
  qsort(values, count, sizeof *values, least_first);
}

wick_multiplier wick_multiplier_for(double ratio, int bits) {
  enum { LEAST_SHIFT = 2, GREATEST_SHIFT = 62 };
  int exponent;
  if (llround(ldexp(frexp(ratio, &exponent), bits)) >> bits)
    exponent++;
  int shift = WICK_MAX(WICK_MIN(bits - exponent, GREATEST_SHIFT), LEAST_SHIFT);
  return (wick_multiplier){(int32_t)llround(fmin(ldexp(ratio, shift), ldexp(1, bits) - 1)), shift};
}
