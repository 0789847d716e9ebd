/* The NPU sums only along the last axis, so each of the others would take a transpose. */
#include "compiler/ir/compose.h"
#include "compiler/legalize/passes.h"
#include "compiler/target/windows.h"

/* An NHWC view in which the reduced axes are a window, if they are neighbours and not the last. The
 * operand's own shape is best, as a reshaped tensor cannot be streamed. */
static bool find_window(const wick_node *node, wick_shape *view, wick_window *w) {
  wick_shape shape = node->in[0]->type.shape;
  int first = 0, end = shape.rank;
  while (first < end && wick_dim(node, first) == shape.dims[first])
    first++;
  while (first < end && wick_dim(node, end - 1) == shape.dims[end - 1])
    end--;
  int64_t outer = wick_elements_between(shape, 0, first);
  int64_t count = wick_elements_between(shape, first, end);
  int64_t inner = wick_elements_between(shape, end, shape.rank);
  if (count == 1 || inner == 1 || wick_size(node) != outer * inner)
    return false;
  *view = WICK_SHAPE(1, outer, count, inner);
  if (shape.rank == 4 && shape.dims[0] == 1 && end < 4)
    *view = shape;
  else if (outer == 1)
    *view = WICK_SHAPE(1, shape.dims[first], count / shape.dims[first], inner);
  bool spans_height = outer == 1, spans_width = view->dims[1] == outer || view->dims[3] == inner;
  *w = (wick_window){.kernel = {spans_height ? view->dims[1] : 1, spans_width ? view->dims[2] : 1},
                     .dilation = {1, 1}};
  return true;
}

static wick_node *pool_reduction(wick_builder *b, wick_node *node) {
  wick_shape view;
  wick_window w;
  if ((!WICK_IS(node, mean) && !WICK_IS(node, sum)) || !b->graph->target->forms->pools_reductions ||
      !wick_is_float(node) || wick_size(node->in[0]) == 0 || !find_window(node, &view, &w))
    return NULL;
  if (WICK_IS(node, sum) && wick_is_prescribed(node)) /* it would multiply the average's error */
    return NULL;
  if (wick_oversized_axis(b->graph->target, &w, true) >= 0 && w.kernel[1] == 1) {
    view = WICK_SHAPE(1, 1, view.dims[1], view.dims[2] * view.dims[3]);
    w = (wick_window){.kernel = {1, w.kernel[0]}, .dilation = {1, 1}};
  }
  if (wick_oversized_axis(b->graph->target, &w, true) >= 0)
    return NULL;
  wick_node *x = wick_reshape(b, node->in[0], view);
  x = wick_build(b, &wick_op_avg_pool, &x, 1, &(wick_attrs){.window = w, .nhwc = true});
  x = wick_scale(b, x, WICK_IS(node, sum) ? (double)(w.kernel[0] * w.kernel[1]) : 1);
  return wick_reshape(b, x, node->type.shape);
}

const wick_pass wick_pass_pool_reductions = {
    .name = "pool-reductions",
    .summary = "turns a mean or a sum over other axes than the last into one average pool",
    .rule = pool_reduction,
    .requires_before = {&wick_pass_choose_layout},
};
