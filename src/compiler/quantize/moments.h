/* The mean and covariance of what a convolution reads, which guide the rounding of its weights. */
#ifndef WICK_QUANTIZE_MOMENTS_H
#define WICK_QUANTIZE_MOMENTS_H

#include "compiler/ir/graph.h"

/* Windows of a convolution's input. Each row is laid out as [channels, height, width]. */
typedef struct wick_patches {
  float *rows;
  size_t count, width;
} wick_patches;

/* What is known of a convolution's input. */
typedef struct wick_moments {
  const float *mean;     /* of a patch; NULL if nothing is known */
  const float *factors;  /* for each group, L where L L' is the patches' covariance; may be NULL */
  const uint32_t *order; /* the column that each row of L is for; NULL if that is its own */
  float crest;           /* the largest element, in multiples of a typical one; 0 if not known */
} wick_moments;

/* Consumes the patches. */
wick_moments wick_find_moments(wick_context *ctx, const wick_node *conv, wick_patches patches,
                               bool with_factors);
/* Turns a covariance of that many rows into its `factors`, and returns their `order`. */
const uint32_t *wick_factorize_by_variance(wick_context *ctx, float *covariance, size_t size,
                                           size_t rows);

/* sums += x * factor. The second is for a fixed `count`, and becomes vector code. */
void wick_add_multiple(float *sums, const float *x, float factor, size_t count);

static inline void wick_add_lanes(float *restrict sums, const float *restrict x, float factor,
                                  size_t count) {
  for (size_t i = 0; i < count; i++)
    sums[i] += factor * x[i];
}

#endif
