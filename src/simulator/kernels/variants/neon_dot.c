/* NEON with the dot product of Armv8.2. */
#include "simulator/kernels/microkernels.h"

#ifdef __aarch64__
#ifdef __linux__
#include <sys/auxv.h>
#endif

#if defined(__ARM_FEATURE_DOTPROD)
#define TARGET
#elif defined(__clang__)
#define TARGET __attribute__((target("dotprod")))
#else
#define TARGET __attribute__((target("arch=armv8.2-a+dotprod")))
#endif
#include "simulator/kernels/variants/neon.h"

static bool is_supported(void) {
#if defined(__linux__)
  return getauxval(AT_HWCAP) & HWCAP_ASIMDDP;
#elif defined(__APPLE__)
  return true;
#else
  return false;
#endif
}

/* Before version 16, Clang has the intrinsic only if the whole file is built for Armv8.2. */
#define SIGNED_BYTES true
INLINE ints dot_bytes(ints sum, ints inputs, ints weights) {
  __asm__("sdot %0.4s, %1.16b, %2.16b" : "+w"(sum) : "w"(inputs), "w"(weights));
  return sum;
}

#define VARIANT wick_simd_neon_dot
#define NAME "neon-dot"
#include "simulator/kernels/variants/loops.h"
#endif
