#include "compiler/lower/limits.h"

#include "compiler/ops/ops.h"

enum {
  TOSA_EXTENT = 8192, /* of a kernel or a stride, at level 8K */
  U55_FILTER_HEIGHT = 64,
  U55_FILTER_AREA = 4096,
  U55_POOL_HEIGHT = 256,
  FEW_PIXELS = 64,
};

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
  return (wick_dim(node, 1 + axis) - 1) * w->stride[axis] + wick_reach(w, axis) - w->before[axis] -
         wick_dim(node->in[0], 1 + axis);
}

bool wick_is_padded(const wick_node *node) {
  const int64_t *before = node->attrs.window.before;
  return before[0] || before[1] || wick_overhang(node, 0) > 0 || wick_overhang(node, 1) > 0;
}

bool wick_is_depthwise_conv(const wick_node *conv) {
  return conv->attrs.groups > 1 && wick_dim(conv->in[1], 1) == 1;
}

int wick_oversized_axis(const wick_target *target, const wick_window *w, bool is_pool) {
  for (int i = 0; i < 2; i++)
    if (w->kernel[i] > 1 && w->kernel[i] * w->dilation[i] > TOSA_EXTENT)
      return i;
  bool is_u55 = wick_has_u55_limits(target);
  int64_t height = w->dilation[0] > WICK_NPU_DILATION ? w->kernel[0] : wick_reach(w, 0);
  if (is_u55 && height > (is_pool ? U55_POOL_HEIGHT : U55_FILTER_HEIGHT))
    return 0;
  if (w->kernel[0] * w->kernel[1] > (is_u55 && !is_pool ? U55_FILTER_AREA : WICK_MOST_TERMS))
    return w->kernel[1] > w->kernel[0];
  return -1;
}

int wick_overstrided_axis(const wick_target *target, const wick_node *node) {
  /* Vela gives each pixel of such a pool an operation of its own, which is as fast as any form. */
  bool unrolls = !WICK_IS(node, conv) && !wick_is_padded(node) &&
                 wick_elements_between(node->type.shape, 0, 3) <= FEW_PIXELS;
  for (int i = 1; i >= 0; i--)
    if (wick_stride_of(node, i) > (wick_is_npu(target) && !unrolls ? WICK_NPU_STRIDE : TOSA_EXTENT))
      return i;
  return -1;
}

static bool keeps_place(const wick_node *node) {
  return WICK_IS(node, reshape) || WICK_IS(node, put);
}

static bool is_written_to(const wick_node *x, const wick_node *state) {
  WICK_EACH(user, x->users)
    if (WICK_IS(*user, write_back)
            ? (*user)->in[0] == state
            : keeps_place(*user) && (*user)->in[0] == x && is_written_to(*user, state))
      return true;
  return false;
}

bool wick_updates_state(const wick_node *put) {
  const wick_node *source = put;
  while (keeps_place(source))
    source = source->in[0];
  return WICK_IS(source, state) && is_written_to(put, source);
}
