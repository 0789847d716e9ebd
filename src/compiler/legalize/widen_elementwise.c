/* The NPU spends as long on a pixel of three channels as on one of sixteen. An elementwise operator
 * does not mind where one pixel ends, so it can take many as one. */
#include "compiler/ir/evaluate.h"
#include "compiler/ir/ops/ops.h"
#include "compiler/legalize/passes.h"

enum { LARGEST_CONSTANT = 64 << 10 };

/* For a large tensor with a short last axis, gives an image with 16 of those lines to a pixel. */
static bool widen_pixels(wick_shape shape, wick_shape *result) {
  enum { LINES = 16, SHORT = 8, LARGE = 256 };
  int64_t channels = shape.rank ? shape.dims[shape.rank - 1] : 0, size = wick_elements(shape);
  if (channels >= SHORT || size < LARGE || size / channels % LINES != 0)
    return false;
  int64_t pixels = size / channels / LINES, width = 1;
  for (int64_t divisor = 2; divisor * divisor <= pixels; divisor++)
    width = pixels % divisor == 0 ? divisor : width;
  *result = WICK_SHAPE(1, pixels / width, width, LINES * channels);
  return pixels / width <= WICK_NPU_AXIS;
}

/* NULL if `x` is a variable that is broadcast, or a constant that would grow too large. */
static wick_node *widened(wick_builder *b, wick_node *x, const wick_node *node, wick_shape wide) {
  if (wick_size(x) == wick_size(node) || wick_size(x) == 1) {
    wick_shape shape = wick_size(x) == 1 ? WICK_SHAPE(1, 1, 1, 1) : wide;
    x = wick_reshape(b, wick_unreshaped(x), shape);
    return WICK_IS(x, reshape) && WICK_IS(x->in[0], constant) ? wick_fold(b, x) : x;
  }
  int64_t channels = wick_dim(node, -1);
  if (!WICK_IS(x, constant))
    return NULL;
  if (wick_size(x) != channels || wick_dim(x, -1) != channels)
    return wick_size(node) > LARGEST_CONSTANT
               ? NULL
               : wick_fold(b, wick_reshape(b, wick_broadcast(b, x, node->type.shape), wide));
  x = wick_reshape(b, x, WICK_SHAPE(1, channels));
  x = wick_broadcast(b, x, WICK_SHAPE(wide.dims[3] / channels, channels));
  return wick_fold(b, wick_reshape(b, x, WICK_SHAPE(1, 1, 1, wide.dims[3])));
}

/* An activation is free where it follows its producer directly. */
static bool is_fused(const wick_node *node) {
  const wick_node *x = node->in[0];
  return node->in_count == 1 && wick_only_user(x) && wick_has(x, WICK_IMAGE | WICK_ELEMENTWISE);
}

static wick_node *widen_elementwise(wick_builder *b, wick_node *node) {
  wick_shape wide;
  if (!b->graph->target->npu || !wick_has(node, WICK_ELEMENTWISE) || !wick_is_float(node) ||
      is_fused(node) || !widen_pixels(node->type.shape, &wide))
    return NULL;
  wick_node *operands[3];
  for (int i = 0; i < node->in_count; i++) {
    operands[i] = widened(b, node->in[i], node, wide);
    if (!operands[i])
      return NULL;
  }
  return wick_reshape(b, wick_rebuild(b, node, operands, NULL), node->type.shape);
}

const wick_pass wick_pass_widen_elementwise = {
    .name = "widen-elementwise",
    .summary = "runs an elementwise operator on few channels over many pixels at once",
    .rule = widen_elementwise,
    .requires_before = {&wick_pass_choose_layout, &wick_pass_fuse_tables},
};
