#include "compiler/quantize/moments.h"

#include <stdlib.h>

#include "compiler/ir/matrices.h"
#include "compiler/policy/policy.h"

enum { LANES = 8 };

void wick_add_multiple(float *sums, const float *x, float factor, size_t count) {
  size_t i = 0;
  for (; i + LANES <= count; i += LANES)
    wick_add_lanes(sums + i, x + i, factor, LANES);
  wick_add_lanes(sums + i, x + i, factor, count - i);
}

/* X' X for each group. */
static float *multiply_out(wick_context *ctx, wick_patches patches, int64_t groups) {
  wick_context *scratch = wick_context_child(ctx);
  wick_type type = {WICK_F32,
                    WICK_SHAPE((int64_t)patches.count, groups, (int64_t)patches.width / groups)};
  wick_tensor rows = {type, patches.rows};
  wick_tensor left = wick_tensor_permute(scratch, rows, WICK_SHAPE(1, 2, 0));
  wick_tensor right = wick_tensor_permute(scratch, rows, WICK_SHAPE(1, 0, 2));
  float *products = wick_multiply_matrices(ctx, left, right).data;
  wick_context_destroy(scratch);
  return products;
}

/* Cholesky's, in place. Row k becomes column k of L, from the diagonal on, and then the lower
 * triangle becomes L itself. Returns false if rounding has left the matrix indefinite. */
static bool try_to_factorize(float *h, size_t size, size_t rows) {
  double mean = 0;
  for (size_t k = 0; k < size; k++)
    mean += h[k * size + k] / (double)size;
  double for_few = WICK_DAMPING_FOR_FEW * (double)size / (double)rows;
  for (size_t k = 0; k < size; k++)
    h[k * size + k] += (float)((WICK_DAMPING + for_few) * mean);
  for (size_t k = 0; k < size; k++) {
    float *row = h + k * size;
    for (size_t j = 0; j < k; j++)
      wick_add_multiple(row + k, h + j * size + k, -row[j], size - k);
    if (!isnormal(row[k]) || row[k] < 0)
      return false;
    float root = sqrtf(row[k]);
    for (size_t j = k; j < size; j++)
      h[j * size + k] = row[j] /= root;
  }
  return true;
}

static void factorize(float *h, size_t size, size_t rows) {
  if (!try_to_factorize(h, size, rows))
    for (size_t i = 0; i < size * size; i++)
      h[i] = i % (size + 1) == 0;
}

static int least_variance_first(const void *a, const void *b) {
  const float *x = *(const float *const *)a, *y = *(const float *const *)b;
  return *x != *y ? (*x > *y ? 1 : -1) : (x > y) - (x < y);
}

/* The last column is rounded first, while most others are left to make up for it. */
const uint32_t *wick_factorize_by_variance(wick_context *ctx, float *covariance, size_t size,
                                           size_t rows) {
  wick_context *scratch = wick_context_child(ctx);
  const float *unsorted = wick_duplicate(scratch, covariance, size * size * sizeof(float));
  const float **diagonal = WICK_NEW(scratch, const float *, size);
  for (size_t k = 0; k < size; k++)
    diagonal[k] = unsorted + k * (size + 1);
  qsort((void *)diagonal, size, sizeof *diagonal, least_variance_first);
  uint32_t *order = WICK_NEW(ctx, uint32_t, size);
  for (size_t k = 0; k < size; k++)
    order[k] = (uint32_t)((size_t)(diagonal[k] - unsorted) / (size + 1));
  for (size_t k = 0; k < size; k++)
    for (size_t j = 0; j < size; j++)
      covariance[k * size + j] = unsorted[order[k] * size + order[j]];
  wick_context_destroy(scratch);
  factorize(covariance, size, rows);
  return order;
}

wick_moments wick_find_moments(wick_context *ctx, const wick_node *conv, wick_patches patches,
                               bool with_factors) {
  float *mean = WICK_NEW(ctx, float, patches.width);
  for (size_t row = 0; row < patches.count; row++)
    wick_add_multiple(mean, patches.rows + row * patches.width, 1 / (float)patches.count,
                      patches.width);
  for (size_t i = 0; i < patches.width; i++)
    if (!(fabsf(mean[i]) < WICK_HUGE))
      return (wick_moments){0};
  if (!with_factors)
    return (wick_moments){mean};

  for (size_t row = 0; row < patches.count; row++)
    wick_add_multiple(patches.rows + row * patches.width, mean, -1, patches.width);
  size_t groups = (size_t)conv->attrs.groups, size = patches.width / groups;
  float *factors = multiply_out(ctx, patches, conv->attrs.groups);
  for (float *h = factors; h < factors + groups * size * size; h += size * size)
    factorize(h, size, patches.count);
  return (wick_moments){mean, factors};
}
