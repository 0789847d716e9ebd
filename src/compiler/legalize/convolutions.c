/* Fits NHWC convolutions to the target. Each rule removes one obstacle, and what it builds comes
 * round again. */
#include "compiler/ir/evaluate.h"
#include "compiler/legalize/passes.h"
#include "compiler/legalize/pieces.h"
#include "compiler/target/cost.h"

/* Weights that are computed at run time */

/* Each pixel's window, as channels: [N, H, W, taps * C]. */
static wick_node *windows_as_channels(wick_builder *b, wick_window_op s) {
  const wick_window *w = &s.window;
  wick_node *x = s.x;
  for (int i = 1; i >= 0; i--) {
    int64_t span = (s.outputs[i] - 1) * w->stride[i] + wick_window_reach(w, i);
    x = wick_cut(b, x, 1 + i, -w->before[i], span, 0);
    wick_nodes taps = {0};
    for (int64_t k = 0; k < w->kernel[i]; k++)
      WICK_PUSH(b->ctx, &taps,
                wick_slice_by(b, x, 1 + i, k * w->dilation[i], s.outputs[i], w->stride[i]));
    x = wick_concat(b, taps.items, (int)taps.count, 3);
  }
  return x;
}

static wick_node *multiply_windows(wick_builder *b, const wick_node *node) {
  wick_window_op s = wick_window_op_of(node);
  int64_t inputs = wick_dim(s.weight, 1), taps = s.window.kernel[0] * s.window.kernel[1];
  int64_t pixels = wick_elements_between(node->type.shape, 0, 3);
  if (s.window.kernel[0] + s.window.kernel[1] > WICK_MOST_PIECES)
    return NULL;
  wick_node *x =
      wick_reshape(b, windows_as_channels(b, s), WICK_SHAPE(pixels, taps, s.groups, inputs));
  x = wick_reshape(b, wick_move_axis(b, x, 2, 0), WICK_SHAPE(s.groups, pixels, taps * inputs));
  wick_node *weight =
      wick_reshape(b, s.weight, WICK_SHAPE(s.groups, wick_dim(node, 3) / s.groups, inputs, taps));
  weight = wick_regroup(b, wick_transpose(b, weight, 1, 3), 1, 3, WICK_SHAPE(taps * inputs));
  wick_node *y = wick_transpose(b, wick_matmul(b, x, weight), 0, 1);
  return wick_add(b, wick_reshape(b, y, node->type.shape), s.bias);
}

static wick_node *add_bias_apart(wick_builder *b, const wick_node *node) {
  wick_window_op s = wick_window_op_of(node);
  s.bias = NULL;
  return wick_add(b, wick_build_window_op(b, s), node->in[2]);
}

/* Groups */

/* How many groups to run as one convolution, with zeros off the diagonal. */
static int64_t groups_to_merge(const wick_target *target, const wick_node *node) {
  int64_t groups = node->attrs.groups, best = 1;
  const int64_t *weight = node->in[1]->type.shape.dims;
  double windows = (double)(wick_elements_between(node->type.shape, 0, 3) * weight[2] * weight[3]);
  double least = 0;
  for (int64_t n = 1; n <= groups && target->npu; n++) {
    double cycles =
        (double)wick_divide_up(groups, n) *
        wick_convolution_cycles(target->npu, windows, n * weight[1], n * weight[0] / groups);
    if (n == 1 || cycles < least) {
      best = n;
      least = cycles;
    }
  }
  return best;
}

static wick_node *split_groups(wick_builder *b, const wick_node *node) {
  int64_t groups = node->attrs.groups, merged = groups_to_merge(b->graph->target, node);
  int64_t inputs = wick_dim(node->in[1], 1), outputs = wick_dim(node, 3) / groups;
  wick_nodes parts = {0};
  for (int64_t first = 0; first < groups; first += merged) {
    int64_t count = WICK_MIN(merged, groups - first);
    wick_nodes blocks = {0};
    for (int64_t i = 0; i < count; i++) {
      wick_node *block = wick_slice(b, node->in[1], 0, (first + i) * outputs, outputs);
      WICK_PUSH(b->ctx, &blocks, wick_cut(b, block, 1, -i * inputs, count * inputs, 0));
    }
    wick_window_op s = wick_window_op_of(node);
    s.groups = 1;
    s.weight = wick_concat(b, blocks.items, (int)count, 0);
    s.bias = wick_slice(b, s.bias, 0, first * outputs, count * outputs);
    s.x = wick_slice(b, s.x, 3, first * inputs, count * inputs);
    WICK_PUSH(b->ctx, &parts, wick_build_window_op(b, s));
  }
  return wick_concat(b, parts.items, (int)parts.count, 3);
}

/* Strides */

/* How many pixels to fold into one: what leaves a stride that fits, with the fewest multiplies. */
static int64_t pixels_to_fold(const wick_window_op *s, int axis) {
  const wick_window *w = &s->window;
  int64_t best = 0, least = INT64_MAX;
  for (int64_t left = 1; left <= WICK_NPU_STRIDE; left++) {
    int64_t fold = w->stride[axis] / left;
    int64_t lead = wick_round_up(w->before[axis], fold) - w->before[axis];
    int64_t cost = wick_divide_up(lead + w->kernel[axis], fold) *
                   wick_round_up(fold * wick_dim(s->x, 3), WICK_NPU_INPUT_BLOCK);
    if (w->stride[axis] % left == 0 && cost < least) {
      best = fold;
      least = cost;
    }
  }
  return best;
}

/* Space to depth, of the image and the kernel alike. Along the width it is only a reshape. */
static wick_node *fold_stride(wick_builder *b, wick_window_op s, int axis) {
  wick_window *w = &s.window;
  int64_t fold = pixels_to_fold(&s, axis), before = wick_divide_up(w->before[axis], fold);
  int64_t lead = before * fold - w->before[axis];
  int64_t taps = wick_divide_up(lead + w->kernel[axis], fold), channels = fold * wick_dim(s.x, 3);
  w->stride[axis] /= fold;
  w->before[axis] = before;

  int64_t length = WICK_MAX((s.outputs[axis] - 1) * w->stride[axis] + taps - before, 1);
  length = WICK_MIN(length, wick_divide_up(wick_dim(s.x, 1 + axis), fold));
  wick_node *x = wick_cut(b, s.x, 1 + axis, 0, length * fold, 0);
  x = wick_regroup(b, x, 1 + axis, 2 + axis, WICK_SHAPE(length, fold));
  s.x = wick_regroup(b, wick_move_axis(b, x, 2 + axis, 3), 3, 5, WICK_SHAPE(channels));

  wick_node *weight = wick_cut(b, s.weight, 2 + axis, -lead, taps * fold, 0);
  weight = wick_regroup(b, weight, 2 + axis, 3 + axis, WICK_SHAPE(taps, fold));
  s.weight = wick_regroup(b, wick_move_axis(b, weight, 3 + axis, 1), 1, 3, WICK_SHAPE(channels));
  return wick_build_window_op(b, s);
}

static wick_node *shorten_stride(wick_builder *b, const wick_node *node, int axis) {
  wick_window_op s = wick_window_op_of(node);
  wick_window *w = &s.window;
  int64_t reach = wick_window_reach(w, axis);
  if (s.groups == 1 && w->dilation[axis] == 1)
    return fold_stride(b, s, axis);
  if (reach >= w->stride[axis])
    return wick_build_subsampled(b, s, axis);
  /* No window reads the pixels in between. */
  s.x =
      wick_cut_runs(b, s.x, 1 + axis,
                    (wick_strided_runs){-w->before[axis], s.outputs[axis], w->stride[axis], reach});
  w->before[axis] = 0;
  w->stride[axis] = reach;
  return wick_build_window_op(b, s);
}

/* Sizes */

/* Halves the weight along one of its axes. The two sums keep 16 bits until they meet. */
static wick_node *split_terms(wick_builder *b, const wick_node *node, int axis) {
  wick_window_op halves[2] = {wick_window_op_of(node), wick_window_op_of(node)};
  int64_t length = wick_dim(node->in[1], axis), cuts[3] = {0, length / 2, length};
  wick_node *sums[2];
  halves[1].bias = NULL;
  for (int i = 0; i < 2; i++) {
    wick_window_op *s = &halves[i];
    s->weight = wick_slice(b, s->weight, axis, cuts[i], cuts[i + 1] - cuts[i]);
    if (axis == 1)
      s->x = wick_slice(b, s->x, 3, cuts[i], cuts[i + 1] - cuts[i]);
    else
      s->window.before[axis - 2] -= cuts[i] * s->window.dilation[axis - 2];
    sums[i] = wick_build_window_op(b, *s);
    sums[i]->bits = 16;
  }
  return wick_add(b, sums[0], sums[1]);
}

static bool leaves_alone(const wick_node *node, int axis) {
  const wick_window *w = &node->attrs.window;
  return w->kernel[axis] == 1 && w->before[axis] == 0 &&
         wick_dim(node, 1 + axis) == wick_dim(node->in[0], 1 + axis) &&
         wick_stride_of(node, axis) == 1;
}

/* `s` slides down an image of one column as `node` does along its one row, or the reverse. */
static wick_window_op turned(wick_builder *b, const wick_node *node) {
  wick_window_op s = wick_window_op_of(node);
  const wick_window *w = &node->attrs.window;
  s.x = wick_regroup(b, s.x, 1, 3, WICK_SHAPE(wick_dim(s.x, 2), wick_dim(s.x, 1)));
  s.weight = wick_transpose(b, s.weight, 2, 3);
  for (int i = 0; i < 2; i++) {
    s.outputs[i] = wick_dim(node, 2 - i);
    s.window.stride[i] = w->stride[1 - i];
    s.window.dilation[i] = w->dilation[1 - i];
    s.window.before[i] = w->before[1 - i];
  }
  return s;
}

/* Cut into rows as long as the dilation, a sequence has each window's taps one below another. */
static wick_node *fold_dilation(wick_builder *b, const wick_node *node) {
  const wick_window *w = &node->attrs.window;
  int64_t d = w->dilation[1], length = wick_dim(node->in[0], 2);
  wick_window folded = {.kernel = {w->kernel[1], 1}, .dilation = {1, 1}};
  if (wick_oversized_axis(b->graph->target, &folded, false) >= 0)
    return NULL;
  if (d <= WICK_NPU_DILATION || w->kernel[1] == 1 || w->stride[1] > 1 || wick_dim(node, 1) > 1 ||
      !leaves_alone(node, 0) || length % d || w->before[1] % d || wick_dim(node, 2) % d)
    return NULL;
  wick_window_op s = turned(b, node);
  s.x = wick_regroup(b, s.x, 1, 3, WICK_SHAPE(length / d, d));
  s.outputs[0] /= d;
  s.outputs[1] = d;
  s.window.before[0] /= d;
  s.window.dilation[0] = 1;
  return wick_reshape(b, wick_build_window_op(b, s), node->type.shape);
}

/* Image by image, a batch would read the weights again for each. */
static wick_node *stack_batch(wick_builder *b, const wick_node *node) {
  wick_window_op s = wick_window_op_of(node);
  s.outputs[0] *= wick_dim(node, 0);
  if (wick_dim(node, 0) == 1 || !leaves_alone(node, 0) || s.outputs[0] > WICK_NPU_AXIS)
    return NULL;
  s.x = wick_regroup(b, s.x, 0, 2, WICK_SHAPE(1, s.outputs[0]));
  s.window.stride[0] = 1;
  return wick_reshape(b, wick_build_window_op(b, s), node->type.shape);
}

static wick_node *fit_kernel(wick_builder *b, const wick_node *node) {
  const wick_target *target = b->graph->target;
  int axis = wick_oversized_axis(target, &node->attrs.window, false);
  if (axis == 0 && target->limits->filter_height < WICK_TOSA_EXTENT && wick_dim(node, 2) == 1 &&
      leaves_alone(node, 1))
    return wick_reshape(b, wick_build_window_op(b, turned(b, node)), node->type.shape);
  if (axis >= 0)
    return split_terms(b, node, 2 + axis);
  bool overflows = wick_size(node->in[1]) / wick_dim(node, 3) > WICK_MOST_TERMS;
  return overflows && target->is_quantized ? split_terms(b, node, 1) : NULL;
}

static wick_node *legalize_convolution(wick_builder *b, wick_node *node) {
  const wick_target *target = b->graph->target;
  wick_node *result = wick_fold_rule(b, node); /* the weights that the rules build */
  if (result || !WICK_IS(node, conv) || !node->attrs.nhwc || !wick_is_float(node) ||
      wick_size(node->in[0]) == 0)
    return result;
  if (!WICK_IS(node->in[1], constant))
    return multiply_windows(b, node);
  if (!WICK_IS(node->in[2], constant))
    return add_bias_apart(b, node);
  /* One that reads only padding becomes its bias. */
  if (wick_overhang(node, 0) <= -wick_dim(node->in[0], 1) ||
      wick_overhang(node, 1) <= -wick_dim(node->in[0], 2))
    return wick_build_window_op(b, wick_window_op_of(node));

  bool multiplies_depth =
      target->forms->expands_depth_multiplier && wick_dim(node, 3) > node->attrs.groups;
  if (node->attrs.groups > 1 && (!wick_is_depthwise_conv(node) || multiplies_depth))
    return split_groups(b, node);
  int axis = wick_overstrided_axis(target, node);
  result = axis >= 0 ? shorten_stride(b, node, axis) : fit_kernel(b, node);
  if (!result && target->forms->stacks_batches)
    result = stack_batch(b, node);
  if (!result && target->forms->folds_dilation)
    result = fold_dilation(b, node);
  return result;
}

const wick_pass wick_pass_legalize_convolutions = {
    .name = "legalize-convolutions",
    .summary = "fits the groups, strides, kernels and weights of convolutions to the target",
    .rule = legalize_convolution,
    .requires_before = {&wick_pass_rewrite_conv},
    .requires_after = {&wick_pass_legalize_movement},
};
