/* Linear algebra at compile time, on f32 matrices. */
#ifndef WICK_IR_MATRICES_H
#define WICK_IR_MATRICES_H

#include "base/tensor.h"

/* [M, K] by [K, N], or a batch of each, on the tuned kernels. */
wick_tensor wick_multiply_matrices(wick_context *ctx, wick_tensor left, wick_tensor right);
/* Swaps the last two axes. */
wick_tensor wick_transposed(wick_context *ctx, wick_tensor matrix);

/* The largest divisor of `size` for which wick_hadamard_rotation() has a Hadamard matrix. */
int64_t wick_hadamard_order(int64_t size);
/* An orthogonal matrix that spreads each element of a row over that many. It is the same for each
 * call. With `keeps_means`, a row of ones times it is a row of ones. */
wick_tensor wick_hadamard_rotation(wick_context *ctx, int64_t size, bool keeps_means);

#endif
