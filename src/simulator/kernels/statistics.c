#include "simulator/kernels/floating.h"

#include "simulator/kernels/microkernels.h"

bool wick_widen_range(const wick_simd *simd, const float *values, size_t count, float *min,
                      float *max) {
  return simd->widen_range(values, count, min, max);
}

void wick_count_in_bins(const wick_simd *simd, const float *values, size_t count, float low,
                        float bins_per_unit, uint64_t *bins, int bin_count) {
  enum { RUN = 64 * WICK_MAX_LANES };
  int32_t found[RUN];
  /* After a ReLU half of the values share the bin of 0. Counted in memory, each of them would wait
   * for the one before. */
  simd->find_bins(&(float){0}, 1, low, bins_per_unit, (float)(bin_count - 1), found);
  int32_t crowded = found[0];
  for (size_t done = 0; done < count; done += RUN) {
    size_t run = WICK_MIN(count - done, RUN), others = 0;
    simd->find_bins(values + done, run, low, bins_per_unit, (float)(bin_count - 1), found);
    for (size_t i = 0; i < run; i++) {
      int32_t bin = found[others] = found[i];
      others += bin != crowded;
    }
    bins[crowded] += run - others;
    for (size_t i = 0; i < others; i++)
      bins[found[i]]++;
  }
}
