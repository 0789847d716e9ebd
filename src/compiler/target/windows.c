#include "compiler/target/windows.h"

#include "compiler/ir/ops/ops.h"

int64_t wick_gcd(int64_t a, int64_t b) {
  return b ? wick_gcd(b, a % b) : a < 0 ? -a : a;
}

int64_t wick_divisor_up_to(int64_t n, int64_t limit) {
  int64_t divisor = WICK_MIN(n, limit);
  while (n % divisor)
    divisor--;
  return divisor;
}

int64_t wick_overhang(const wick_node *node, int axis) {
  const wick_window *w = &node->attrs.window;
  return (wick_dim(node, 1 + axis) - 1) * w->stride[axis] + wick_window_reach(w, axis) -
         w->before[axis] - wick_dim(node->in[0], 1 + axis);
}

bool wick_is_padded(const wick_node *node) {
  const int64_t *before = node->attrs.window.before;
  return before[0] || before[1] || wick_overhang(node, 0) > 0 || wick_overhang(node, 1) > 0;
}

bool wick_is_pointwise_conv(const wick_node *node) {
  const wick_window *w = &node->attrs.window;
  return WICK_IS(node, conv) && node->attrs.nhwc && node->attrs.groups == 1 &&
         w->kernel[0] * w->kernel[1] == 1 && wick_stride_of(node, 0) == 1 &&
         wick_stride_of(node, 1) == 1 && !wick_is_padded(node) && wick_overhang(node, 0) == 0 &&
         wick_overhang(node, 1) == 0;
}

bool wick_is_depthwise_conv(const wick_node *conv) {
  return conv->attrs.groups > 1 && wick_dim(conv->in[1], 1) == 1;
}

int wick_oversized_axis(const wick_target *target, const wick_window *w, bool is_pool) {
  const wick_limits *limits = target->limits;
  for (int i = 0; i < 2; i++)
    if (w->kernel[i] > 1 && w->kernel[i] * w->dilation[i] > WICK_TOSA_EXTENT)
      return i;
  int64_t height = w->dilation[0] > WICK_NPU_DILATION ? w->kernel[0] : wick_window_reach(w, 0);
  if (height > (is_pool ? limits->pool_height : limits->filter_height))
    return 0;
  if (w->kernel[0] * w->kernel[1] > (is_pool ? WICK_MOST_TERMS : limits->filter_area))
    return w->kernel[1] > w->kernel[0];
  return -1;
}

int wick_overstrided_axis(const wick_target *target, const wick_node *node) {
  enum { FEW_PIXELS = 64 };
  bool unrolls = target->forms->unrolls_small_pools && wick_has(node, WICK_POOL) &&
                 !wick_is_padded(node) &&
                 wick_elements_between(node->type.shape, 0, 3) <= FEW_PIXELS;
  for (int i = 1; i >= 0; i--)
    if (wick_stride_of(node, i) > (unrolls ? WICK_TOSA_EXTENT : target->limits->stride))
      return i;
  return -1;
}
