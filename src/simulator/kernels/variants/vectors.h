/* The first half of a variant: vector types. A variant's file defines
 *
 *   LANES    32-bit lanes in a vector
 *   ROWS     pixels in a tile, and
 *   PANELS   vectors of channels in it: so many that its sums just stay in registers
 *   TARGET   the attribute that enables its instructions
 *
 * includes this file, defines the primitives that portable.h spells out, and includes loops.h. */
#include <string.h>

#include "simulator/kernels/microkernels.h"

typedef int32_t ints __attribute__((vector_size(4 * LANES)));
typedef uint32_t words __attribute__((vector_size(4 * LANES)));
typedef float floats __attribute__((vector_size(4 * LANES)));
typedef int8_t bytes __attribute__((vector_size(4 * LANES)));
typedef int16_t lane_halves __attribute__((vector_size(2 * LANES)));

#define INLINE TARGET static inline __attribute__((always_inline))

/* Unrolling is what keeps a tile in registers. Where it cannot, it only slows the build. */
#if defined(KEEP_LOOPS) || defined(__SANITIZE_ADDRESS__)
#define UNROLL
#else
#define UNROLL _Pragma("GCC unroll 8")
#endif
/* NOLINTNEXTLINE(bugprone-macro-parentheses): `index` is a declarator */
#define UNROLLED(index, count) UNROLL for (int index = 0; index < (count); index++)

INLINE ints load(const void *from) {
  ints value;
  memcpy(&value, from, sizeof value);
  return value;
}

INLINE void store(void *to, ints value) {
  memcpy(to, &value, sizeof value);
}

INLINE ints splat(int32_t value) {
  return (ints){0} + value;
}

INLINE ints choose(ints mask, ints yes, ints no) {
  return (mask & yes) | (~mask & no);
}
