/* TOSA's convolutions and pools are NHWC, and it has no linear layer. */
#include "compiler/ir/ops/ops.h"
#include "compiler/legalize/passes.h"

/* The rows become an image, as the NPU reads a layer's weights once for a block of pixels. */
static wick_node *linear_as_conv(wick_builder *b, const wick_node *node) {
  wick_node *x = node->in[0], *weight = node->in[1];
  int64_t rows = wick_size(x) / wick_dim(x, -1), width = wick_rank(x) > 1 ? wick_dim(x, -2) : 1;
  x = wick_reshape(b, x, WICK_SHAPE(1, rows / width, width, wick_dim(x, -1)));
  weight = wick_reshape(b, weight, WICK_SHAPE(wick_dim(weight, 0), wick_dim(weight, 1), 1, 1));
  x = wick_convolve(b, &wick_op_conv, x, weight, node->in[2], &(wick_attrs){.nhwc = true});
  return wick_reshape(b, x, node->type.shape);
}

static bool filters_columns(const wick_node *node) {
  const wick_window *w = &node->attrs.window;
  return WICK_IS(node, conv) && !node->attrs.nhwc && wick_size(node->in[1]) == w->kernel[0] &&
         wick_dim(node, 3) > 1 && w->stride[1] == 1 && !w->before[1] && !w->after[1];
}

/* One filter down each column of a one-channel image would use a single lane of the NPU. With the
 * columns as channels and the batch as the height, it is a depthwise convolution. */
static wick_node *columns_as_channels(wick_builder *b, const wick_node *node) {
  const wick_window *w = &node->attrs.window;
  wick_node *x = node->in[0];
  int64_t columns = wick_dim(x, 3);
  wick_attrs attrs = {.nhwc = true, .groups = columns};
  attrs.window = (wick_window){.stride = {1, w->stride[0]},
                               .dilation = {1, w->dilation[0]},
                               .before = {0, w->before[0]},
                               .after = {0, w->after[0]}};
  x = wick_reshape(b, x, WICK_SHAPE(1, wick_dim(x, 0), wick_dim(x, 2), columns));
  wick_node *weight = wick_reshape(b, node->in[1], WICK_SHAPE(w->kernel[0]));
  weight = wick_broadcast(b, weight, WICK_SHAPE(columns, 1, 1, w->kernel[0]));
  wick_node *bias = wick_broadcast(b, node->in[2], WICK_SHAPE(columns));
  return wick_reshape(b, wick_convolve(b, &wick_op_conv, x, weight, bias, &attrs),
                      node->type.shape);
}

static wick_node *rewrite_conv(wick_builder *b, wick_node *node) {
  /* The CPU has a product of f64, but no convolution. */
  if (WICK_IS(node, linear) && wick_size(node->in[0]) > 0 && node->type.dtype != WICK_F64)
    return linear_as_conv(b, node);
  if (filters_columns(node))
    return columns_as_channels(b, node);
  return wick_has(node, WICK_IMAGE) && !node->attrs.nhwc ? wick_switch_layout(b, node) : NULL;
}

const wick_pass wick_pass_rewrite_conv = {
    .name = "rewrite-conv",
    .summary = "makes convolutions, linear layers and pools NHWC, between permutes",
    .rule = rewrite_conv,
    .requires_before = {&wick_pass_expand_composites},
};
