/* NEON, as every 64-bit Arm processor has it. */
#include "simulator/kernels/microkernels.h"

#ifdef __aarch64__
#define TARGET
#include "simulator/kernels/variants/neon.h"

static bool is_supported(void) {
  return true;
}

#define VARIANT wick_simd_neon
#define NAME "neon"
#include "simulator/kernels/variants/loops.h"
#endif
