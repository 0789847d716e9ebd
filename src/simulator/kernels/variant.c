#include "simulator/kernels/variant.h"

#include <stddef.h>

const wick_simd *wick_best_simd(void) {
  return NULL;
}
