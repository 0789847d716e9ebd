/* Operators on batches of images. */
#include <math.h>

#include "compiler/ops/support.h"

int wick_channel_axis(const wick_node *image_op) {
  return image_op->attrs.nhwc ? 3 : 1;
}

int wick_spatial_axis(const wick_node *image_op, int which) {
  return (image_op->attrs.nhwc ? 1 : 2) + which;
}

wick_node *wick_switch_layout(wick_builder *b, const wick_node *image_op) {
  wick_attrs attrs = image_op->attrs;
  wick_shape order = attrs.nhwc ? WICK_TO_NCHW : WICK_TO_NHWC;
  attrs.nhwc = !attrs.nhwc;
  attrs.shape = wick_permuted(image_op->type.shape, order);
  wick_node *operands[3] = {wick_permute(b, image_op->in[0], order)};
  for (int i = 1; i < image_op->in_count; i++)
    operands[i] = image_op->in[i];
  return wick_permute(b, wick_rebuild(b, image_op, operands, &attrs), wick_inverse_order(order));
}

static wick_type infer_image(wick_context *ctx, const wick_node *node) {
  REQUIRE(wick_rank(node->in[0]) == 4, "a batch of images");
  return node->in[0]->type;
}

static int64_t reach(const wick_window *window, int which) {
  return (window->kernel[which] - 1) * window->dilation[which] + 1;
}

static void require_window(wick_context *ctx, const wick_node *node, int which) {
  const wick_window *w = &node->attrs.window;
  REQUIRE(is_positive(w->kernel[which]) && is_positive(w->stride[which]) &&
              is_positive(w->dilation[which]) && is_amount(reach(w, which)),
          "a positive kernel, stride and dilation");
}

static wick_type infer_slide(wick_context *ctx, const wick_node *node) {
  wick_type type = infer_image(ctx, node);
  const wick_window *w = &node->attrs.window;
  for (int i = 0; i < 2; i++) {
    require_window(ctx, node, i);
    REQUIRE(is_amount(w->before[i]) && is_amount(w->after[i]), "no negative padding");
    int64_t *length = &type.shape.dims[wick_spatial_axis(node, i)];
    int64_t room = w->before[i] + *length + w->after[i] - reach(w, i);
    REQUIRE(room >= 0, "a kernel no larger than the padded image");
    *length = room / w->stride[i] + 1;
  }
  return type;
}

/* Whether PyTorch's padding, which is the same on both sides, gives the same result. */
static bool pads_evenly(const wick_node *node) {
  const wick_window *w = &node->attrs.window;
  for (int i = 0; i < 2; i++) {
    int axis = wick_spatial_axis(node, i);
    int64_t room = wick_dim(node->in[0], axis) + 2 * w->before[i] - reach(w, i);
    if (room < 0 || room / w->stride[i] + 1 != wick_dim(node, axis))
      return false;
    if (!WICK_IS(node, conv) && w->before[i] > w->kernel[i] / 2)
      return false;
  }
  return true;
}

/* `node` without padding of its own, on `x` padded with `value`. */
static wick_node *pad_explicitly(wick_builder *b, const wick_node *node, wick_node *x,
                                 double value) {
  wick_attrs attrs = node->attrs;
  wick_shape before = {4}, after = {4};
  for (int i = 0; i < 2; i++) {
    before.dims[wick_spatial_axis(node, i)] = attrs.window.before[i];
    after.dims[wick_spatial_axis(node, i)] = attrs.window.after[i];
    attrs.window.before[i] = attrs.window.after[i] = 0;
  }
  wick_node *operands[3] = {wick_pad(b, x, before, after, value)};
  for (int i = 1; i < node->in_count; i++)
    operands[i] = node->in[i];
  return wick_rebuild(b, node, operands, &attrs);
}

/* Convolutions */

static void require_weights(wick_context *ctx, const wick_node *node, int64_t inputs,
                            int64_t outputs) {
  const wick_node *x = node->in[0], *weight = node->in[1];
  const int64_t *kernel = node->attrs.window.kernel;
  REQUIRE(wick_dim(weight, 0) % node->attrs.groups == 0 &&
              inputs == wick_dim(x, wick_channel_axis(node)),
          "a weight that suits the channels and groups");
  REQUIRE(wick_dim(weight, 2) == kernel[0] && wick_dim(weight, 3) == kernel[1],
          "a weight of the kernel's size");
  REQUIRE(weight->type.dtype == x->type.dtype &&
              wick_type_equal(node->in[2]->type, (wick_type){x->type.dtype, {1, {outputs}}}),
          "a weight and a bias of its dtype, for each channel");
}

static wick_type infer_conv(wick_context *ctx, const wick_node *node) {
  const wick_node *weight = node->in[1];
  wick_type type = infer_slide(ctx, node);
  REQUIRE(wick_rank(weight) == 4 && is_positive(node->attrs.groups), "a weight of rank 4");
  require_weights(ctx, node, wick_dim(weight, 1) * node->attrs.groups, wick_dim(weight, 0));
  type.shape.dims[wick_channel_axis(node)] = wick_dim(weight, 0);
  return type;
}

static wick_type infer_conv_transpose(wick_context *ctx, const wick_node *node) {
  const wick_node *weight = node->in[1];
  const wick_window *w = &node->attrs.window;
  wick_type type = infer_image(ctx, node);
  REQUIRE(wick_rank(weight) == 4 && is_positive(node->attrs.groups), "a weight of rank 4");
  require_weights(ctx, node, wick_dim(weight, 0), wick_dim(weight, 1) * node->attrs.groups);
  type.shape.dims[wick_channel_axis(node)] = wick_size(node->in[2]);
  for (int i = 0; i < 2; i++) {
    require_window(ctx, node, i);
    REQUIRE(is_amount(w->before[i]) && w->after[i] <= w->before[i] &&
                w->after[i] > w->before[i] - WICK_MAX(w->stride[i], w->dilation[i]),
            "an output padding below the stride or the dilation");
    int64_t *length = &type.shape.dims[wick_spatial_axis(node, i)];
    *length = (*length - 1) * w->stride[i] + reach(w, i) - w->before[i] - w->after[i];
  }
  return type;
}

static bool call_conv(wick_call *call, const wick_node *node) {
  const wick_window *w = &node->attrs.window;
  bool transposed = WICK_IS(node, conv_transpose);
  int64_t output_padding[2] = {0};
  for (int i = 0; i < 2 && transposed; i++)
    output_padding[i] = w->before[i] - w->after[i];
  return (transposed || pads_evenly(node)) &&
         wick_call_kernel(call, "aten::convolution.out", "vvvIIIbIir", node->in[0], node->in[1],
                          node->in[2], w->stride, 2, w->before, 2, w->dilation, 2, transposed,
                          output_padding, 2, node->attrs.groups);
}

static wick_node *expand_conv(wick_builder *b, const wick_node *node) {
  return pad_explicitly(b, node, node->in[0], 0);
}

#define WINDOW "kernel stride dilation pad_before pad_after nhwc"

const wick_op wick_op_conv = {"conv",     3,         WINDOW " groups", WICK_IMAGE,
                              infer_conv, call_conv, expand_conv};
const wick_op wick_op_conv_transpose = {
    "conv_transpose", 3, WINDOW " groups", WICK_IMAGE, infer_conv_transpose, call_conv};

wick_node *wick_convolve(wick_builder *b, const wick_op *op, wick_node *x, wick_node *weight,
                         wick_node *bias, const wick_attrs *attrs) {
  wick_attrs full = *attrs;
  const int64_t *dims = weight->type.shape.dims;
  full.window.kernel[0] = dims[2];
  full.window.kernel[1] = dims[3];
  if (!bias) {
    int64_t outputs = op == &wick_op_conv ? dims[0] : dims[1] * WICK_MAX(attrs->groups, 1);
    bias = wick_filled(b, (wick_type){x->type.dtype, WICK_SHAPE(outputs)}, 0);
  }
  return wick_build(b, op, WICK_OPERANDS(x, weight, bias), &full);
}

/* Pools */

static wick_type infer_avg_pool(wick_context *ctx, const wick_node *node) {
  const int64_t *dilation = node->attrs.window.dilation;
  REQUIRE(dilation[0] == 1 && dilation[1] == 1, "no dilation");
  return infer_slide(ctx, node);
}

static bool call_avg_pool(wick_call *call, const wick_node *node) {
  const wick_window *w = &node->attrs.window;
  return pads_evenly(node) &&
         wick_call_kernel(call, "aten::avg_pool2d.out", "vIIIbbnr", node->in[0], w->kernel, 2,
                          w->stride, 2, w->before, 2, false, false);
}

/* Pooling an image of ones in the same way gives the share of each window that is not padding. */
static wick_node *expand_avg_pool(wick_builder *b, const wick_node *node) {
  wick_type plane = node->in[0]->type;
  plane.shape.dims[0] = plane.shape.dims[wick_channel_axis(node)] = 1;
  wick_node *share = pad_explicitly(b, node, wick_filled(b, plane, 1), 0);
  return wick_div(b, pad_explicitly(b, node, node->in[0], 0), share);
}

static bool call_max_pool(wick_call *call, const wick_node *node) {
  const wick_window *w = &node->attrs.window;
  return pads_evenly(node) &&
         wick_call_kernel(call, "aten::max_pool2d_with_indices.out", "vIIIIbrs", node->in[0],
                          w->kernel, 2, w->stride, 2, w->before, 2, w->dilation, 2, false,
                          (wick_type){WICK_I64, node->type.shape});
}

static wick_node *expand_max_pool(wick_builder *b, const wick_node *node) {
  double lowest = wick_is_float(node) ? -INFINITY : (double)wick_dtype_min(node->type.dtype);
  return pad_explicitly(b, node, node->in[0], lowest);
}

const wick_op wick_op_avg_pool = {
    "avg_pool", 1, WINDOW, WICK_IMAGE, infer_avg_pool, call_avg_pool, expand_avg_pool};
const wick_op wick_op_max_pool = {"max_pool",     1, WINDOW, WICK_IMAGE, infer_slide, call_max_pool,
                                  expand_max_pool};

wick_node *wick_pool2d(wick_builder *b, const wick_op *op, wick_node *x, wick_window window) {
  return wick_build(b, op, &x, 1, &(wick_attrs){.window = window});
}

/* resize */

static wick_type infer_resize(wick_context *ctx, const wick_node *node) {
  wick_type type = infer_image(ctx, node);
  for (int i = 0; i < 2; i++) {
    int axis = wick_spatial_axis(node, i);
    double zoom = node->attrs.zoom[i];
    int64_t length = node->attrs.shape.dims[axis];
    REQUIRE(length > 0 && type.shape.dims[axis] > 0, "an image that is not empty");
    REQUIRE((zoom == 0) == (node->attrs.zoom[0] == 0) &&
                (zoom == 0 || floor(zoom * (double)type.shape.dims[axis]) == (double)length),
            "a zoom for both axes or neither, which gives its shape");
    type.shape.dims[axis] = length;
  }
  REQUIRE(wick_shape_equal(type.shape, node->attrs.shape), "the same batch and channels");
  return type;
}

static bool call_resize(wick_call *call, const wick_node *node) {
  const wick_attrs *attrs = &node->attrs;
  const int64_t *size = &node->type.shape.dims[wick_spatial_axis(node, 0)];
  if (attrs->bilinear)
    wick_call_kernel(call, "aten::upsample_bilinear2d.vec_out", "vIbDr", node->in[0], size, 2,
                     attrs->align_corners, attrs->zoom, 2);
  else
    wick_call_kernel(call, "aten::upsample_nearest2d.vec_out", "vIDr", node->in[0], size, 2,
                     attrs->zoom, 2);
  /* The kernel takes the size or the zoom, never both. */
  call->args.items[attrs->zoom[0] == 0 ? call->args.count - 2 : 1] = (wick_arg){WICK_ARG_NONE};
  return true;
}

const wick_op wick_op_resize = {
    "resize", 1, "bilinear align_corners zoom nhwc", WICK_IMAGE, infer_resize, call_resize};
