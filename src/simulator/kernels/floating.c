#include "simulator/kernels/floating.h"

#include <math.h>
#include <stdlib.h>

const wick_fast_call *wick_prepare_fast_call(wick_context *ctx, const wick_simd *simd,
                                             const wick_rt_kernel *kernel, const wick_rt_list *args,
                                             uint32_t constants) {
  (void)ctx, (void)simd, (void)kernel, (void)args, (void)constants;
  return NULL;
}

size_t wick_fast_call_scratch(const wick_fast_call *call, const wick_pool *pool) {
  (void)call, (void)pool;
  return 0;
}

void wick_run_fast_call(const wick_fast_call *call, const wick_rt_list *args, void *scratch,
                        wick_pool *pool) {
  (void)call, (void)args, (void)scratch, (void)pool;
  abort(); /* no call is ever prepared */
}

bool wick_widen_range(const wick_simd *simd, const float *values, size_t count, float *min,
                      float *max) {
  (void)simd;
  bool finite = true;
  for (size_t i = 0; i < count; i++) {
    if (!isfinite(values[i])) {
      finite = false;
      continue;
    }
    *min = WICK_MIN(values[i], *min);
    *max = WICK_MAX(values[i], *max);
  }
  return finite;
}

void wick_count_in_bins(const wick_simd *simd, const float *values, size_t count, float low,
                        float bins_per_unit, uint64_t *bins, int bin_count) {
  (void)simd;
  for (size_t i = 0; i < count; i++) {
    float bin = (values[i] - low) * bins_per_unit;
    bins[bin > 0 ? (int)WICK_MIN(bin, (float)(bin_count - 1)) : 0]++;
  }
}
