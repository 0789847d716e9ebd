#include "compiler/legalize/pieces.h"

wick_node *wick_reshape_along(wick_builder *b, wick_node *x, const wick_node *like, int axis) {
  wick_shape shape = like->type.shape;
  shape.dims[axis] = wick_size(x) / (wick_size(like) / wick_dim(like, axis));
  return wick_reshape(b, x, shape);
}

wick_node *wick_cut(wick_builder *b, wick_node *x, int axis, int64_t start, int64_t length,
                    double fill) {
  int64_t first = WICK_MAX(start, 0), end = WICK_MIN(start + length, wick_dim(x, axis));
  wick_type type = x->type;
  type.shape.dims[axis] = length;
  if (end <= first)
    return wick_filled(b, type, fill);
  return wick_pad_axis(b, wick_slice(b, x, axis, first, end - first), axis, first - start,
                       start + length - end, fill);
}

/* With `step` elements to a row, the runs are some columns. Where whole rows fill the axis, only
 * those columns are ever copied. */
wick_node *wick_cut_runs(wick_builder *b, wick_node *x, int axis, wick_strided_runs runs) {
  int64_t column = runs.start % runs.step;
  column = column >= 0 && column + runs.length <= runs.step ? column : 0;
  int64_t start = runs.start - column, span = runs.count * runs.step;
  wick_node *rows = x;
  if (start < 0 || start % runs.step || wick_dim(x, axis) % runs.step ||
      start + span > wick_dim(x, axis)) {
    rows = wick_cut(b, x, axis, start, span, 0);
    start = 0;
  }
  wick_shape view = wick_around(rows->type.shape, axis);
  int64_t inner = view.dims[2];
  view.dims[1] /= runs.step;
  view.dims[2] *= runs.step;
  rows = wick_slice(b, wick_reshape(b, rows, view), 1, start / runs.step, runs.count);
  return wick_reshape_along(b, wick_slice(b, rows, 2, column * inner, runs.length * inner), x,
                            axis);
}

wick_node *wick_interleave(wick_builder *b, wick_nodes parts, int axis) {
  wick_node *joined = wick_concat(b, parts.items, (int)parts.count, axis + 1);
  return wick_reshape_along(b, joined, parts.items[0], axis);
}

wick_node *wick_mix_channels(wick_builder *b, wick_node *x, wick_tensor matrix) {
  const int64_t *dims = matrix.type.shape.dims;
  matrix.type.shape = WICK_SHAPE(dims[0], dims[1], 1, 1);
  return wick_convolve(b, &wick_op_conv, x, wick_constant(b, matrix), NULL,
                       &(wick_attrs){.nhwc = true});
}

wick_window_op wick_window_op_of(const wick_node *node) {
  bool has_weight = node->in_count > 1;
  return (wick_window_op){node->op,
                          node->in[0],
                          has_weight ? node->in[1] : NULL,
                          has_weight ? node->in[2] : NULL,
                          node->attrs.groups,
                          {wick_dim(node, 1), wick_dim(node, 2)},
                          node->attrs.window};
}

wick_node *wick_build_window_op(wick_builder *b, wick_window_op s) {
  wick_window *w = &s.window;
  for (int i = 0; i < 2; i++) {
    w->kernel[i] = s.weight ? wick_dim(s.weight, 2 + i) : w->kernel[i];
    w->stride[i] = s.outputs[i] > 1 ? WICK_MAX(w->stride[i], 1) : 1;
    w->dilation[i] = w->kernel[i] > 1 ? WICK_MAX(w->dilation[i], 1) : 1;
    int64_t span = (s.outputs[i] - 1) * w->stride[i] + wick_window_reach(w, i);
    int64_t first = WICK_MAX(-w->before[i], 0);
    int64_t end = WICK_MIN(span - w->before[i], wick_dim(s.x, 1 + i));
    if (end <= first) { /* all that it reads is a convolution's padding */
      s.x = wick_cut(b, s.x, 1 + i, -w->before[i], span, 0);
      w->before[i] = 0;
    } else {
      s.x = wick_slice(b, s.x, 1 + i, first, end - first);
      w->before[i] += first;
    }
    w->after[i] = span - w->before[i] - wick_dim(s.x, 1 + i);
  }
  wick_attrs attrs = {.window = *w, .groups = s.groups, .nhwc = true};
  return s.weight ? wick_convolve(b, s.op, s.x, s.weight, s.bias, &attrs)
                  : wick_build(b, s.op, &s.x, 1, &attrs);
}

wick_node *wick_build_subsampled(wick_builder *b, wick_window_op s, int axis) {
  int64_t stride = wick_divisor_up_to(s.window.stride[axis], WICK_NPU_STRIDE);
  wick_strided_runs kept = {0, s.outputs[axis], s.window.stride[axis] / stride, 1};
  s.window.stride[axis] = stride;
  /* A convolution's padding can fill the last row of the runs, which saves a copy. */
  s.outputs[axis] = s.weight ? kept.count * kept.step : (kept.count - 1) * kept.step + 1;
  return wick_cut_runs(b, wick_build_window_op(b, s), 1 + axis, kept);
}
