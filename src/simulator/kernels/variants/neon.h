/* The primitives that both NEON variants share. */
#include <arm_neon.h>

#define LANES 4
#define ROWS 6
#define PANELS 4
#include "simulator/kernels/variants/vectors.h"

INLINE ints dot_halves(ints sum, ints inputs, ints weights) {
  int16x8_t a = (int16x8_t)inputs, b = (int16x8_t)weights;
  int32x4_t low = vmull_s16(vget_low_s16(a), vget_low_s16(b));
  return (ints)((words)sum + (words)vpaddq_s32(low, vmull_high_s16(a, b)));
}

INLINE ints multiply_add_small(ints sum, ints inputs, ints weights) {
  return (ints)((words)sum + (words)(inputs * weights));
}

INLINE floats fused_multiply_add(floats sum, floats inputs, floats weights) {
  return vfmaq_f32(sum, inputs, weights);
}

/* These saturate only if both operands are INT32_MIN, and no multiplier is negative. */
INLINE ints multiply_high(ints a, ints b, bool round) {
  return round ? vqrdmulhq_s32(a, b) : vqdmulhq_s32(a, b);
}

INLINE ints clamp_ints(ints value, ints min, ints max) {
  return vminq_s32(vmaxq_s32(value, min), max);
}

INLINE ints load_bytes(const uint8_t *from) {
  uint32_t packed;
  memcpy(&packed, from, sizeof packed);
  return (ints)vmovl_u16(vget_low_u16(vmovl_u8((uint8x8_t)vdup_n_u32(packed))));
}

INLINE void store_bytes(uint8_t *to, ints value) {
  int16x4_t halves = vmovn_s32(value);
  int8x8_t packed = vmovn_s16(vcombine_s16(halves, halves));
  memcpy(to, &packed, LANES);
}
