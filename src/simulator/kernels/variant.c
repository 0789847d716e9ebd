#include "simulator/kernels/variant.h"

#include "simulator/kernels/microkernels.h"

static const wick_simd *const variants[] = {
#if defined(__x86_64__)
    &wick_simd_avx512, &wick_simd_avx2,
#elif defined(__aarch64__)
    &wick_simd_neon_dot, &wick_simd_neon,
#endif
    &wick_simd_portable};

const wick_simd *wick_simd_variant(int index) {
  for (size_t i = 0; i < sizeof variants / sizeof variants[0]; i++)
    if (variants[i]->is_supported() && index-- == 0)
      return variants[i];
  return NULL;
}

const wick_simd *wick_best_simd(void) {
  return wick_simd_variant(0);
}

const char *wick_simd_name(const wick_simd *simd) {
  return simd->name;
}
