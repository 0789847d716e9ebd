#include "compiler/ir/matrices.h"

#include <math.h>

#include "compiler/ir/evaluate.h"
#include "compiler/ir/ops/ops.h"

wick_tensor wick_multiply_matrices(wick_context *ctx, wick_tensor left, wick_tensor right) {
  wick_context *scratch = wick_context_child(ctx);
  wick_builder b = wick_builder_at_end(wick_graph_new(scratch));
  wick_node *x = wick_raise_rank(&b, wick_input(&b, "left", left.type), 3);
  wick_node *y = wick_raise_rank(&b, wick_input(&b, "right", right.type), 3);
  wick_output(&b, "product", wick_matmul(&b, x, y));
  const wick_tensor *result =
      wick_evaluate(wick_evaluator_new(scratch, b.graph), (wick_tensor[]){left, right}, NULL, NULL);
  wick_tensor product = {left.type,
                         wick_duplicate(ctx, result->data, wick_type_bytes(result->type))};
  product.type.shape.dims[left.type.shape.rank - 1] = wick_dim(y, 2);
  wick_context_destroy(scratch);
  return product;
}

wick_tensor wick_transposed(wick_context *ctx, wick_tensor matrix) {
  return wick_tensor_permute(ctx, matrix,
                             matrix.type.shape.rank == 2 ? WICK_SHAPE(1, 0) : WICK_SHAPE(0, 2, 1));
}

/* ---- Hadamard matrices ----
 *
 * Paley's has order p + 1, for a prime p that is 3 modulo 4. Sylvester's doubles an order. Together
 * they reach the usual widths of transformers: 384, 576, 640, 768, 896 and 960 among them. */

static bool is_prime(int64_t n) {
  for (int64_t divisor = 2; divisor * divisor <= n; divisor++)
    if (n % divisor == 0)
      return false;
  return true;
}

/* The order from which doubling reaches `order`, or 0 if there is none. */
static int64_t seed_order(int64_t order) {
  int64_t seed = order;
  while (seed % 2 == 0)
    seed /= 2;
  while (seed > 1 && seed <= order && !(seed % 4 == 0 && is_prime(seed - 1)))
    seed *= 2;
  return seed <= order ? seed : 0;
}

int64_t wick_hadamard_order(int64_t size) {
  int64_t order = size;
  while (order > 1 && (size % order != 0 || !seed_order(order)))
    order--;
  return order;
}

typedef struct hadamard {
  int64_t seed;
  const bool *is_square; /* modulo seed - 1, with 0 among them */
} hadamard;

static bool is_negative(hadamard h, int64_t row, int64_t column) {
  int64_t i = row % h.seed, j = column % h.seed, prime = h.seed - 1;
  bool negative = i > 0 && (j == 0 || !h.is_square[(j - i + prime) % prime]);
  for (int64_t both = row / h.seed & column / h.seed; both; both /= 2)
    negative ^= both & 1;
  return negative;
}

/* Follows the rotation by the reflection that takes the image of a row of ones back to that. */
static void keep_means(wick_context *ctx, float *matrix, int64_t size) {
  double *normal = WICK_NEW(ctx, double, (size_t)size), squares = 0;
  for (int64_t i = 0; i < size * size; i++)
    normal[i % size] += matrix[i] - 1 / (double)size;
  for (int64_t j = 0; j < size; j++)
    squares += normal[j] * normal[j];
  for (float *row = matrix; row < matrix + size * size && squares > 0x1p-20; row += size) {
    double along = 0;
    for (int64_t j = 0; j < size; j++)
      along += row[j] * normal[j];
    for (int64_t j = 0; j < size; j++)
      row[j] = (float)(row[j] - 2 * along / squares * normal[j]);
  }
}

/* Rows and columns have random signs, or a constant offset would gather in one element. */
wick_tensor wick_hadamard_rotation(wick_context *ctx, int64_t size, bool keeps_means) {
  int64_t order = wick_hadamard_order(size), seed = seed_order(order);
  bool *is_square = WICK_NEW(ctx, bool, (size_t)seed);
  for (int64_t i = 0; i < seed - 1; i++)
    is_square[i * i % (seed - 1)] = true;
  wick_tensor signs = wick_tensor_new(ctx, WICK_F32, WICK_SHAPE(2, size));
  wick_fill_randomly(&signs, 1);
  wick_tensor rotation = wick_tensor_new(ctx, WICK_F32, WICK_SHAPE(size, size));
  const float *of_row = signs.data, *of_column = of_row + size;
  float *entries = rotation.data, magnitude = (float)(1 / sqrt((double)order));
  for (int64_t i = 0; i < size; i++)
    for (int64_t first = i / order * order, j = first; j < first + order; j++) {
      bool negative = is_negative((hadamard){seed, is_square}, i - first, j - first);
      entries[i * size + j] =
          negative ^ (of_row[i] < 0) ^ (of_column[j] < 0) ? -magnitude : magnitude;
    }
  if (keeps_means)
    keep_means(ctx, rotation.data, size);
  return rotation;
}
