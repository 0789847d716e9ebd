/* What the targets take of windows and data movement. Legalization rewrites what is past these
 * limits, and placement leaves the rest to the CPU. docs/limits.md describes both. */
#ifndef WICK_LOWER_LIMITS_H
#define WICK_LOWER_LIMITS_H

#include "compiler/ir/graph.h"
#include "compiler/targets/target.h"

enum {
  WICK_NPU_AXIS = 65536,
  WICK_NPU_STRIDE = 3,
  WICK_NPU_DILATION = 2, /* Vela makes an operation for each phase of a larger one */
  WICK_NPU_PADDED_AVERAGE = 8,
  /* Of a filter or an average. More could overflow the accumulator. */
  WICK_MOST_TERMS = 65536,
  /* Each piece of a tensor is an NPU operation of its own. */
  WICK_MOST_PIECES = 1024,
};

static inline bool wick_is_npu(const wick_target *target) {
  return target->kind == WICK_TARGET_ETHOS_U;
}

static inline bool wick_can_gather(const wick_target *target) {
  return !wick_has_u55_limits(target);
}

static inline int64_t wick_divide_up(int64_t a, int64_t b) {
  return (a + b - 1) / b;
}

int64_t wick_gcd(int64_t a, int64_t b);
/* The largest divisor of `n` that is at most `limit`. */
int64_t wick_divisor_up_to(int64_t n, int64_t limit);

/* How many pixels a window spans along an axis. */
static inline int64_t wick_reach(const wick_window *w, int axis) {
  return (w->kernel[axis] - 1) * w->dilation[axis] + 1;
}

/* Of an NHWC convolution or pool. A window that stops only once has no stride to speak of. */
static inline int64_t wick_stride_of(const wick_node *node, int axis) {
  return wick_dim(node, 1 + axis) > 1 ? node->attrs.window.stride[axis] : 1;
}

/* The padding that its last window reaches; less than zero if pixels are left over. */
int64_t wick_overhang(const wick_node *node, int axis);
bool wick_is_padded(const wick_node *node);
bool wick_is_depthwise_conv(const wick_node *conv);
/* The axis along which a convolution's or a pool's kernel is too large, or -1. */
int wick_oversized_axis(const wick_target *target, const wick_window *w, bool is_pool);
/* An axis along which its stride is too large, or -1. */
int wick_overstrided_axis(const wick_target *target, const wick_node *node);

/* Restates a permute in the fewest axes: without those of length 1, and with neighbours that move
 * together as one, up to a length of `longest`. */
void wick_merge_moved_axes(wick_shape *shape, wick_shape *order, int64_t longest);

/* Whether a `put` changes a state where it lies, so that it is best left to the CPU. */
bool wick_updates_state(const wick_node *put);

/* Pixel i of a resize's result lies at (i * step + offset) / unit in its operand. */
typedef struct wick_ratio {
  int64_t unit, step, offset;
} wick_ratio;

/* Where PyTorch reads each pixel of the result along an axis, clamped to the image. */
const float *wick_resize_positions(wick_context *ctx, const wick_node *resize, int axis);
/* Fails unless small integers give those positions; for a nearest resize, once rounded. */
bool wick_resize_ratio(wick_context *ctx, const wick_node *resize, int axis, wick_ratio *ratio);

#endif
