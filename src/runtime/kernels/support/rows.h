/* The inner loops of matrix products and convolutions. Dense rows go in blocks of a fixed length,
 * which compilers turn into vector instructions without reordering any sum. */
#ifndef WICK_KERNELS_ROWS_H
#define WICK_KERNELS_ROWS_H

#include <stdint.h>

enum { WICK_K_BLOCK = 4 };

/* y += factor * x */
static inline void wick_k_add_scaled(float *y, int32_t y_step, const float *x, int32_t x_step,
                                     float factor, int32_t length) {
  int32_t i = 0;
  if (y_step == 1 && x_step == 1)
    for (; i <= length - WICK_K_BLOCK; i += WICK_K_BLOCK) {
      float sums[WICK_K_BLOCK];
      for (int j = 0; j < WICK_K_BLOCK; j++)
        sums[j] = y[i + j] + factor * x[i + j];
      for (int j = 0; j < WICK_K_BLOCK; j++)
        y[i + j] = sums[j];
    }
  for (; i < length; i++)
    y[i * y_step] += factor * x[i * x_step];
}

static inline float wick_k_dot(const float *a, int32_t a_step, const float *b, int32_t b_step,
                               int32_t length) {
  float sums[WICK_K_BLOCK] = {0};
  int32_t i = 0;
  if (a_step == 1 && b_step == 1)
    for (; i <= length - WICK_K_BLOCK; i += WICK_K_BLOCK)
      for (int j = 0; j < WICK_K_BLOCK; j++)
        sums[j] += a[i + j] * b[i + j];
  float total = (sums[0] + sums[1]) + (sums[2] + sums[3]);
  for (; i < length; i++)
    total += a[i * a_step] * b[i * b_step];
  return total;
}

#endif
