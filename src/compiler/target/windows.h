/* Convolutions' and pools' windows, against a target's limits. */
#ifndef WICK_TARGET_WINDOWS_H
#define WICK_TARGET_WINDOWS_H

#include "compiler/ir/graph.h"
#include "compiler/target/target.h"

static inline int64_t wick_divide_up(int64_t a, int64_t b) {
  return (a + b - 1) / b;
}

static inline int64_t wick_round_up(int64_t n, int64_t block) {
  return wick_divide_up(n, block) * block;
}

int64_t wick_gcd(int64_t a, int64_t b);
/* The largest divisor of `n` that is at most `limit`. */
int64_t wick_divisor_up_to(int64_t n, int64_t limit);

/* Of an NHWC convolution or pool. A window that stops only once has no stride to speak of. */
static inline int64_t wick_stride_of(const wick_node *node, int axis) {
  return wick_dim(node, 1 + axis) > 1 ? node->attrs.window.stride[axis] : 1;
}

/* The padding that its last window reaches; less than zero if pixels are left over. */
int64_t wick_overhang(const wick_node *node, int axis);
/* Whether any window reaches its padding. */
bool wick_is_padded(const wick_node *node);
/* Whether it is a convolution that multiplies each pixel by one matrix. */
bool wick_is_pointwise_conv(const wick_node *node);
bool wick_is_depthwise_conv(const wick_node *conv);
/* The axis along which a convolution's or a pool's kernel is too large, or -1. */
int wick_oversized_axis(const wick_target *target, const wick_window *w, bool is_pool);
/* An axis along which its stride is too large, or -1. */
int wick_overstrided_axis(const wick_target *target, const wick_node *node);

#endif
