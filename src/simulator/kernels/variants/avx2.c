/* AVX2 with FMA. Its product of bytes saturates, so integers are multiplied as halves. */
#include "simulator/kernels/microkernels.h"

#ifdef __x86_64__
#include <immintrin.h>

#define LANES 8
#define ROWS 6
#define PANELS 2
#define TARGET __attribute__((target("avx2,fma")))
#include "simulator/kernels/variants/vectors.h"

static bool is_supported(void) {
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
}

INLINE ints dot_halves(ints sum, ints inputs, ints weights) {
  return (ints)((words)sum + (words)_mm256_madd_epi16((__m256i)inputs, (__m256i)weights));
}

INLINE ints multiply_add_small(ints sum, ints inputs, ints weights) {
  return dot_halves(sum, inputs, weights);
}

INLINE floats fused_multiply_add(floats sum, floats inputs, floats weights) {
  return _mm256_fmadd_ps(inputs, weights, sum);
}

INLINE ints multiply_high(ints a, ints b, bool round) {
  __m256i even = _mm256_mul_epi32((__m256i)a, (__m256i)b);
  __m256i odd =
      _mm256_mul_epi32(_mm256_srli_epi64((__m256i)a, 32), _mm256_srli_epi64((__m256i)b, 32));
  if (round) {
    even += 1 << 30;
    odd += 1 << 30;
  }
  return (ints)_mm256_blend_epi32(_mm256_srli_epi64(even, 31), _mm256_slli_epi64(odd, 1), 0xaa);
}

INLINE ints clamp_ints(ints value, ints min, ints max) {
  return (ints)_mm256_min_epi32(_mm256_max_epi32((__m256i)value, (__m256i)min), (__m256i)max);
}

INLINE ints load_bytes(const uint8_t *from) {
  int64_t packed;
  memcpy(&packed, from, sizeof packed);
  return (ints)_mm256_cvtepu8_epi32(_mm_cvtsi64_si128(packed));
}

INLINE void store_bytes(uint8_t *to, ints value) {
  __m256i quads = _mm256_shuffle_epi8((__m256i)value, _mm256_set1_epi32(0x0c080400));
  __m128i packed =
      _mm_unpacklo_epi32(_mm256_castsi256_si128(quads), _mm256_extracti128_si256(quads, 1));
  memcpy(to, &packed, LANES);
}

#define VARIANT wick_simd_avx2
#define NAME "avx2"
#include "simulator/kernels/variants/loops.h"
#endif
