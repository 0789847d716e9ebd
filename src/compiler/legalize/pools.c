/* Fits pools to the target. */
#include <math.h>

#include "compiler/legalize/passes.h"
#include "compiler/legalize/pieces.h"

static bool is_still(const wick_node *pool, int axis) {
  return pool->attrs.window.kernel[axis] == 1 && wick_stride_of(pool, axis) == 1 &&
         wick_dim(pool, 1 + axis) == wick_dim(pool->in[0], 1 + axis);
}

/* `s` along one axis of `x`, leaving the other as it is. */
static wick_node *slide_along(wick_builder *b, wick_window_op s, wick_node *x, int axis) {
  int other = 1 - axis;
  s.x = x;
  s.outputs[other] = wick_dim(x, 1 + other);
  s.window.kernel[other] = s.window.stride[other] = 1;
  s.window.before[other] = 0;
  return wick_build_window_op(b, s);
}

/* Unpadded windows along axis 1 of [outer, length, inner]. */
static wick_node *pool_lines(wick_builder *b, const wick_op *op, wick_node *x, int64_t kernel,
                             int64_t stride) {
  int64_t outputs = (wick_dim(x, 1) - kernel) / stride + 1;
  if (kernel == 1)
    return wick_slice_by(b, x, 1, 0, outputs, stride);
  wick_window_op s = {op, wick_raise_rank(b, x, 4), .outputs = {wick_dim(x, 0), outputs},
                      .window = {.kernel = {1, kernel}, .stride = {1, stride}}};
  return wick_squeeze(b, wick_build_window_op(b, s), WICK_AXIS(0));
}

/* In rows as long as the dilation, each window's taps are one below another. */
static wick_node *fold_dilation(wick_builder *b, wick_window_op s, wick_node *lines, int axis) {
  int64_t d = s.window.dilation[axis], rows = wick_divide_up(wick_dim(lines, 1), d);
  wick_node *y = wick_cut(b, lines, 1, 0, rows * d, -INFINITY);
  y = wick_regroup(b, y, 1, 3, WICK_SHAPE(rows, d * wick_dim(y, 2)));
  y = wick_reshape_along(b, pool_lines(b, s.op, y, s.window.kernel[axis], 1), lines, 1);
  return wick_slice_by(b, y, 1, 0, s.outputs[axis], s.window.stride[axis]);
}

/* Windows that do not overlap each get a row to themselves, and then need no stride. */
static wick_node *isolate_windows(wick_builder *b, wick_window_op s, wick_node *lines, int axis) {
  int64_t stride = s.window.stride[axis], kernel = s.window.kernel[axis];
  wick_node *y = wick_cut(b, lines, 1, 0, s.outputs[axis] * stride, 0);
  y = wick_regroup(b, y, 0, 2, WICK_SHAPE(wick_dim(y, 0) * s.outputs[axis], stride));
  return pool_lines(b, s.op, wick_slice(b, y, 1, 0, kernel), kernel, 1);
}

/* For an unpadded pool that works along `axis` alone. */
static wick_node *fit_one_axis(wick_builder *b, const wick_node *node, int axis) {
  wick_window_op s = wick_window_op_of(node);
  int64_t kernel = s.window.kernel[axis], stride = wick_stride_of(node, axis);
  wick_node *lines = wick_reshape(b, s.x, wick_around(s.x->type.shape, 1 + axis));
  lines = wick_slice(b, lines, 1, 0,
                     (s.outputs[axis] - 1) * stride + wick_window_reach(&s.window, axis));
  if (s.window.dilation[axis] > 1 && kernel > 1)
    return fold_dilation(b, s, lines, axis);
  if (wick_overstrided_axis(b->graph->target, node) < 0)
    return axis == 0 ? pool_lines(b, s.op, lines, kernel, stride) : NULL;
  if (kernel <= stride)
    return isolate_windows(b, s, wick_reshape(b, s.x, wick_around(s.x->type.shape, 1 + axis)),
                           axis);
  int64_t common = wick_gcd(kernel, stride);
  if (common == 1)
    return wick_build_subsampled(b, s, axis);
  return pool_lines(b, s.op, pool_lines(b, s.op, lines, common, common), kernel / common,
                    stride / common);
}

/* Windows that do not overlap each become a row of pixels. */
static wick_node *line_up_windows(wick_builder *b, const wick_node *node) {
  const wick_window *w = &node->attrs.window;
  wick_node *x = node->in[0];
  for (int i = 0; i < 2; i++)
    x = wick_cut_runs(b, x, 1 + i,
                      (wick_strided_runs){0, wick_dim(node, 1 + i), w->stride[i], w->kernel[i]});
  int64_t rows = wick_dim(node, 0) * wick_dim(node, 1), columns = wick_dim(node, 2);
  int64_t channels = wick_dim(node, 3), terms = w->kernel[0] * w->kernel[1];
  x = wick_reshape(b, x, WICK_SHAPE(rows, w->kernel[0], columns, w->kernel[1] * channels));
  x = wick_reshape(b, wick_transpose(b, x, 1, 2), WICK_SHAPE(rows * columns, terms, channels));
  return wick_reshape(b, pool_lines(b, node->op, x, terms, 1), node->type.shape);
}

/* Going one axis at a time would round an average twice. */
static wick_node *stride_in_one_pool(wick_builder *b, const wick_node *node, int axis) {
  const wick_window *w = &node->attrs.window;
  if (w->kernel[0] > w->stride[0] || w->kernel[1] > w->stride[1] ||
      w->kernel[0] * w->kernel[1] > WICK_TOSA_EXTENT)
    return wick_build_subsampled(b, wick_window_op_of(node), axis);
  return line_up_windows(b, node);
}

/* An average has fewer terms at the border, so each window there becomes a pool of its own. */
static wick_node *split_off_border(wick_builder *b, const wick_node *node, int axis) {
  const wick_window_op whole = wick_window_op_of(node);
  int64_t kernel = whole.window.kernel[axis], stride = wick_stride_of(node, axis);
  int64_t length = wick_dim(whole.x, 1 + axis), outputs = whole.outputs[axis];
  wick_nodes parts = {0};
  for (int64_t first = 0; first < outputs;) {
    int64_t start = first * stride - whole.window.before[axis];
    int64_t inner =
        start < 0 || start + kernel > length ? 1 : (length - start - kernel) / stride + 1;
    wick_window_op s = whole;
    s.outputs[axis] = WICK_MIN(inner, outputs - first);
    s.window.before[axis] = -WICK_MAX(start, 0);
    s.window.kernel[axis] = WICK_MIN(start + kernel, length) - WICK_MAX(start, 0);
    WICK_PUSH(b->ctx, &parts, wick_build_window_op(b, s));
    first += s.outputs[axis];
  }
  return wick_concat(b, parts.items, (int)parts.count, 1 + axis);
}

static bool needs_explicit_padding(const wick_target *target, const wick_node *node) {
  const wick_window *w = &node->attrs.window;
  for (int i = 0; i < 2; i++)
    if (WICK_MAX(w->before[i], wick_overhang(node, i)) >= w->kernel[i])
      return true;
  return WICK_IS(node, avg_pool) && wick_is_padded(node) &&
         WICK_MAX(w->kernel[0], w->kernel[1]) > target->limits->padded_average;
}

static wick_node *legalize_pool(wick_builder *b, wick_node *node) {
  if (!wick_has(node, WICK_POOL) || !node->attrs.nhwc || !wick_is_float(node) ||
      wick_size(node->in[0]) == 0 || WICK_IS(node->in[0], constant))
    return NULL;
  const wick_target *target = b->graph->target;
  const wick_window *w = &node->attrs.window;
  bool fits = wick_window_reach(w, 0) == w->kernel[0] && wick_window_reach(w, 1) == w->kernel[1] &&
              wick_overstrided_axis(target, node) < 0 && wick_oversized_axis(target, w, true) < 0;
  if (needs_explicit_padding(target, node) || (!fits && wick_is_padded(node)))
    return wick_is_prescribed(node)
               ? split_off_border(b, node, w->before[0] == 0 && wick_overhang(node, 0) <= 0)
               : node->op->expand(b, node);
  if (wick_is_prescribed(node) && wick_overstrided_axis(target, node) >= 0)
    return stride_in_one_pool(b, node, wick_overstrided_axis(target, node));
  if (fits)
    return NULL;
  if (!is_still(node, 0) && !is_still(node, 1)) {
    wick_window_op s = wick_window_op_of(node);
    return slide_along(b, s, slide_along(b, s, s.x, 0), 1);
  }
  wick_node *y = fit_one_axis(b, node, is_still(node, 0));
  return y ? wick_reshape(b, y, node->type.shape) : NULL;
}

const wick_pass wick_pass_legalize_pools = {
    .name = "legalize-pools",
    .summary = "fits the strides, dilations, kernels and padding of pools to the target",
    .rule = legalize_pool,
    .requires_before = {&wick_pass_rewrite_conv},
    .requires_after = {&wick_pass_legalize_movement},
};
