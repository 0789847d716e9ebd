/* Operators on batches of images. */
#include <math.h>

#include "compiler/ir/ops/support.h"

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

static void require_window(wick_context *ctx, const wick_node *node, int which) {
  const wick_window *w = &node->attrs.window;
  REQUIRE(is_positive(w->kernel[which]) && is_positive(w->stride[which]) &&
              is_positive(w->dilation[which]) && is_amount(wick_window_reach(w, which)),
          "a positive kernel, stride and dilation");
}

static wick_type infer_slide(wick_context *ctx, const wick_node *node) {
  wick_type type = infer_image(ctx, node);
  const wick_window *w = &node->attrs.window;
  for (int i = 0; i < 2; i++) {
    require_window(ctx, node, i);
    REQUIRE(is_amount(w->before[i]) && is_amount(w->after[i]), "no negative padding");
    int64_t *length = &type.shape.dims[wick_spatial_axis(node, i)];
    int64_t room = w->before[i] + *length + w->after[i] - wick_window_reach(w, i);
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
    int64_t room = wick_dim(node->in[0], axis) + 2 * w->before[i] - wick_window_reach(w, i);
    if (room < 0 || room / w->stride[i] + 1 != wick_dim(node, axis))
      return false;
    if (!WICK_IS(node, conv) && w->before[i] > w->kernel[i] / 2)
      return false;
  }
  return true;
}

wick_node *wick_pad_explicitly(wick_builder *b, const wick_node *node, wick_node *x, double value) {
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
    REQUIRE(is_amount(w->before[i]) && w->after[i] <= INT32_MAX &&
                w->after[i] > w->before[i] - WICK_MAX(w->stride[i], w->dilation[i]),
            "an output padding below the stride or the dilation");
    int64_t *length = &type.shape.dims[wick_spatial_axis(node, i)];
    *length = (*length - 1) * w->stride[i] + wick_window_reach(w, i) - w->before[i] - w->after[i];
  }
  return type;
}

static bool call_conv(wick_call *call, const wick_node *node) {
  const wick_window *w = &node->attrs.window;
  bool transposed = WICK_IS(node, conv_transpose);
  int64_t output_padding[2] = {0};
  for (int i = 0; i < 2 && transposed; i++)
    output_padding[i] = w->before[i] - w->after[i];
  return (transposed ? WICK_MIN(output_padding[0], output_padding[1]) >= 0 : pads_evenly(node)) &&
         wick_call_kernel(call, "aten::convolution.out", "vvvIIIbIir", node->in[0], node->in[1],
                          node->in[2], w->stride, 2, w->before, 2, w->dilation, 2, transposed,
                          output_padding, 2, node->attrs.groups);
}

static wick_node *expand_conv(wick_builder *b, const wick_node *node) {
  return wick_pad_explicitly(b, node, node->in[0], 0);
}

/* PyTorch's crops no more at the end than at the start. */
static wick_node *expand_conv_transpose(wick_builder *b, const wick_node *node) {
  wick_attrs attrs = node->attrs;
  for (int i = 0; i < 2; i++)
    attrs.window.after[i] = WICK_MIN(attrs.window.after[i], attrs.window.before[i]);
  wick_node *y = wick_rebuild(b, node, node->in, &attrs);
  for (int i = 0; i < 2; i++)
    y = wick_slice(b, y, wick_spatial_axis(node, i), 0, wick_dim(node, wick_spatial_axis(node, i)));
  return y;
}

static int64_t terms_of_conv(const wick_node *node) {
  return wick_elements_between(node->in[1]->type.shape, 1, 4);
}

static wick_bound bound_conv(wick_context *ctx, const wick_node *node, const wick_bound *bounds) {
  (void)ctx;
  wick_bound x = bounds[node->in[0]->id], bound = {INFINITY, -INFINITY};
  if (!WICK_IS(node->in[1], constant) || !WICK_IS(node->in[2], constant) || !wick_is_bounded(x))
    return WICK_UNBOUNDED;
  const float *weights = node->in[1]->attrs.tensor.data, *bias = node->in[2]->attrs.tensor.data;
  x = wick_bound_hull(x, (wick_bound){0});
  for (int64_t c = 0, terms = terms_of_conv(node); c < wick_size(node->in[2]); c++) {
    wick_bound sum = {bias[c], bias[c]};
    for (int64_t i = 0; i < terms; i++) {
      wick_bound term = wick_bound_times(x, weights[c * terms + i]);
      sum = (wick_bound){sum.low + term.low, sum.high + term.high};
    }
    bound = wick_bound_hull(bound, sum);
  }
  return bound;
}

static wick_gain_rule gain_of_conv(const wick_node *node, int index) {
  (void)index;
  bool owns_bias = wick_is_own_constant(node->in[2]) || wick_is_all(node->in[2], 0);
  bool owns_weight = wick_is_own_constant(node->in[1]) && !(node->given && node->given->filters);
  return node->attrs.nhwc && owns_weight && owns_bias ? WICK_GAIN_ABSORBED : WICK_GAIN_BLOCKED;
}

static void absorb_in_conv(wick_context *ctx, wick_node *node, const float *before,
                           const float *after) {
  wick_tensor *weight = &node->in[1]->attrs.tensor;
  float *w = weight->data = wick_duplicate(ctx, weight->data, wick_type_bytes(weight->type));
  const int64_t *dims = weight->type.shape.dims;
  for (int64_t o = 0; o < dims[0]; o++) {
    const float *group = before ? before + o / (dims[0] / node->attrs.groups) * dims[1] : NULL;
    for (int64_t i = 0; i < dims[1]; i++) {
      float factor = (after ? after[o] : 1) / (group ? group[i] : 1);
      for (int64_t tap = 0; tap < dims[2] * dims[3]; tap++)
        *w++ *= factor;
    }
  }
  wick_scale_channels(ctx, node->in[2], NULL, after);
}

#define WINDOW "kernel stride dilation pad_before pad_after nhwc"

const wick_op wick_op_conv = {
    .name = "conv",
    .operands = 3,
    .attrs = WINDOW " groups",
    .traits = WICK_IMAGE,
    .infer = infer_conv,
    .call = call_conv,
    .expand = expand_conv,
    .rules = {bound_conv, .gain = gain_of_conv, absorb_in_conv},
    .terms = terms_of_conv,
    .padding = &(const double){0},
};
const wick_op wick_op_conv_transpose = {
    "conv_transpose",     3,         WINDOW " groups",     WICK_IMAGE,
    infer_conv_transpose, call_conv, expand_conv_transpose};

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
  wick_node *share = wick_pad_explicitly(b, node, wick_filled(b, plane, 1), 0);
  return wick_div(b, wick_pad_explicitly(b, node, node->in[0], 0), share);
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
  return wick_pad_explicitly(b, node, node->in[0], lowest);
}

static wick_gain_rule gain_by_channel(const wick_node *node, int index) {
  (void)index;
  return node->attrs.nhwc ? WICK_GAIN_PASSES : WICK_GAIN_BLOCKED;
}

static wick_scale_rule scale_of_average(const wick_node *node) {
  (void)node;
  return WICK_AVERAGES;
}

const wick_op wick_op_avg_pool = {
    .name = "avg_pool",
    .operands = 1,
    .attrs = WINDOW,
    .traits = WICK_IMAGE | WICK_POOL,
    .infer = infer_avg_pool,
    .call = call_avg_pool,
    .expand = expand_avg_pool,
    .rules = {wick_within_operands, .scale = scale_of_average, gain_by_channel},
};

const wick_op wick_op_max_pool = {
    .name = "max_pool",
    .operands = 1,
    .attrs = WINDOW,
    .traits = WICK_IMAGE | WICK_POOL,
    .infer = infer_slide,
    .call = call_max_pool,
    .expand = expand_max_pool,
    .rules = {wick_within_operands, wick_need_above_results, wick_always_selects, gain_by_channel},
    .padding = &(const double){-INFINITY},
};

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

static wick_range need_of_resize(const wick_demand *demand, const wick_node *node, int index) {
  return node->attrs.bilinear ? WICK_ALL_VALUES : wick_need_same(demand, node, index);
}

static wick_scale_rule scale_of_resize(const wick_node *node) {
  return node->attrs.bilinear ? WICK_BLENDS : WICK_SELECTS;
}

const wick_op wick_op_resize = {
    .name = "resize",
    .operands = 1,
    .attrs = "bilinear align_corners zoom nhwc",
    .traits = WICK_IMAGE,
    .infer = infer_resize,
    .call = call_resize,
    .rules = {wick_within_operands, need_of_resize, scale_of_resize, gain_by_channel},
};
