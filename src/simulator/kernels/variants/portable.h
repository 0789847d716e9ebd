/* The primitives of a variant, in plain C. The others compute the same with their instructions. */
#include <math.h>

static bool is_supported(void) {
  return true;
}

#define EACH_LANE(expression)                                                                      \
  ints result;                                                                                     \
  for (int l = 0; l < LANES; l++)                                                                  \
    result[l] = (int32_t)(expression);                                                             \
  return result

/* Optional: four products of bytes in each lane, the inputs unsigned unless SIGNED_BYTES. */
#ifdef SIGNED_BYTES
INLINE ints dot_bytes(ints sum, ints inputs, ints weights) {
  bytes a = (bytes)inputs, b = (bytes)weights;
  words result = (words)sum;
  for (int i = 0; i < 4 * LANES; i++)
    result[i / 4] += (uint32_t)((SIGNED_BYTES ? a[i] : (uint8_t)a[i]) * b[i]);
  return (ints)result;
}
#endif

INLINE ints dot_halves(ints sum, ints inputs, ints weights) {
  words a = (words)inputs, b = (words)weights;
  words low = (words)((ints)(a << 16) >> 16) * (words)((ints)(b << 16) >> 16);
  return (ints)((words)sum + low + (words)(inputs >> 16) * (words)(weights >> 16));
}

/* Each input is from 0 to 255, and each weight fits 16 bits. */
INLINE ints multiply_add_small(ints sum, ints inputs, ints weights) {
  return (ints)((words)sum + (words)(inputs * weights));
}

INLINE floats fused_multiply_add(floats sum, floats inputs, floats weights) {
  for (int l = 0; l < LANES; l++)
    sum[l] = fmaf(inputs[l], weights[l], sum[l]);
  return sum;
}

INLINE ints multiply_high(ints a, ints b, bool round) {
  EACH_LANE(((int64_t)a[l] * b[l] + (round ? 1 << 30 : 0)) >> 31)
    ;
}

INLINE ints clamp_ints(ints value, ints min, ints max) {
  return choose(value < min, min, choose(value > max, max, value));
}

INLINE ints load_bytes(const uint8_t *from) {
  EACH_LANE(from[l])
    ;
}

INLINE void store_bytes(uint8_t *to, ints value) {
  for (int l = 0; l < LANES; l++)
    to[l] = (uint8_t)value[l];
}
