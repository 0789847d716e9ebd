/* AVX-512 with VNNI. */
#include "simulator/kernels/microkernels.h"

#ifdef __x86_64__
#include <immintrin.h>

#define LANES 16
#define ROWS 7
#define PANELS 3
#define TARGET __attribute__((target("avx512f,avx512bw,avx512dq,avx512vl,avx512vnni")))
#include "simulator/kernels/variants/vectors.h"

static bool is_supported(void) {
  return __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
         __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512vnni");
}

#define SIGNED_BYTES false
INLINE ints dot_bytes(ints sum, ints inputs, ints weights) {
  return (ints)_mm512_dpbusd_epi32((__m512i)sum, (__m512i)inputs, (__m512i)weights);
}

INLINE ints dot_halves(ints sum, ints inputs, ints weights) {
  return (ints)_mm512_dpwssd_epi32((__m512i)sum, (__m512i)inputs, (__m512i)weights);
}

INLINE ints multiply_add_small(ints sum, ints inputs, ints weights) {
  return dot_halves(sum, inputs, weights);
}

INLINE floats fused_multiply_add(floats sum, floats inputs, floats weights) {
  return _mm512_fmadd_ps(inputs, weights, sum);
}

INLINE ints multiply_high(ints a, ints b, bool round) {
  __m512i even = _mm512_mul_epi32((__m512i)a, (__m512i)b);
  __m512i odd =
      _mm512_mul_epi32(_mm512_srli_epi64((__m512i)a, 32), _mm512_srli_epi64((__m512i)b, 32));
  if (round) {
    even += 1 << 30;
    odd += 1 << 30;
  }
  return (ints)_mm512_mask_blend_epi32(0xaaaa, _mm512_srli_epi64(even, 31),
                                       _mm512_slli_epi64(odd, 1));
}

INLINE ints clamp_ints(ints value, ints min, ints max) {
  return (ints)_mm512_min_epi32(_mm512_max_epi32((__m512i)value, (__m512i)min), (__m512i)max);
}

INLINE ints load_bytes(const uint8_t *from) {
  return (ints)_mm512_cvtepu8_epi32(_mm_loadu_si128((const void *)from));
}

INLINE void store_bytes(uint8_t *to, ints value) {
  _mm_storeu_si128((void *)to, _mm512_cvtepi32_epi8((__m512i)value));
}

#define VARIANT wick_simd_avx512
#define NAME "avx512-vnni"
#include "simulator/kernels/variants/loops.h"
#endif
