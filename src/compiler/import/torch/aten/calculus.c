/* Integrals and derivatives of sampled functions. */
#include "compiler/import/torch/aten/common.h"
#include "compiler/ir/rearrange.h"

/* op(x[1:], x[:-1]) */
static wick_node *with_neighbours(wick_builder *b, const wick_op *op, wick_node *x, int axis) {
  wick_node *later = wick_crop(b, x, axis, -1, 0);
  return wick_binary(b, op, later, wick_crop(b, x, axis, 0, -1));
}

/* The areas under straight lines between neighbours, added up by the table's operator. */
static wick_node *trapezoids(wick_aten_call *call) {
  wick_builder *b = call->b;
  wick_node *y = wick_aten_promoted(call, "y"), *width;
  int axis = wick_aten_axis(call, "dim", -1, y);
  if (wick_aten_has(call, "x")) {
    wick_node *x = wick_aten_promoted(call, "x");
    x = wick_rank(x) == 1 ? wick_lay_along(b, x, axis, wick_rank(y))
                          : wick_raise_rank(b, x, wick_rank(y));
    width = with_neighbours(b, &wick_op_sub, x, axis);
  } else {
    width = wick_scalar_like(b, y, wick_aten_real(call, "dx", 1));
  }
  wick_node *sides = with_neighbours(b, &wick_op_add, y, axis);
  y = wick_mul(b, sides, wick_scale(b, width, 0.5));
  return wick_aten_shaped(call, call->op->data == &wick_op_sum
                                    ? wick_reduce(b, &wick_op_sum, y, WICK_AXIS(axis))
                                    : wick_along(b, &wick_op_cumsum, y, axis));
}

/* The slope of the parabola through each point and its neighbours. An end takes that of the line
 * to its neighbour, or of the next parabola. */
static wick_node *slopes(wick_builder *b, wick_node *y, wick_node *widths, int axis,
                         bool bends_ends) {
  wick_node *lines = wick_div(b, with_neighbours(b, &wick_op_sub, y, axis), widths);
  int64_t count = wick_dim(lines, axis);
  if (count == 1)
    return wick_repeat_to(b, lines, axis, 2, true);
  wick_node *bends = with_neighbours(b, &wick_op_sub, lines, axis);
  bends = wick_div(b, bends, with_neighbours(b, &wick_op_add, widths, axis));
  bends = bends_ends ? wick_extend(b, bends, axis, 1, 1, WICK_REPLICATE)
                     : wick_pad_axis(b, bends, axis, 1, 1, 0);
  wick_node *lead = wick_mul(b, widths, wick_crop(b, bends, axis, 0, -1));
  wick_node *lag = wick_mul(b, widths, wick_crop(b, bends, axis, -1, 0)), *parts[2];
  parts[0] = wick_slice(b, wick_sub(b, lines, lead), axis, 0, 1);
  parts[1] = wick_add(b, lines, lag);
  return wick_concat(b, parts, 2, axis);
}

/* `spacing` is one step, a step for each axis, or the coordinates along each. */
static wick_node *widths_along(wick_aten_call *call, const wick_node *y, int index, int axis) {
  wick_builder *b = call->b;
  if (wick_aten_is_tensor(call, "spacing")) {
    wick_nodes lists = wick_aten_tensors(call, "spacing");
    wick_aten_expect(call, (size_t)index < lists.count && lists.items[index]);
    wick_node *x =
        wick_lay_along(b, wick_cast(b, lists.items[index], WICK_F32), axis, wick_rank(y));
    return with_neighbours(b, &wick_op_sub, x, axis);
  }
  wick_reals steps = wick_aten_reals(call, "spacing");
  double step = steps.count ? steps.items[(size_t)index % steps.count] : 1;
  wick_node *x = wick_filled(b, (wick_type){WICK_F32, WICK_SHAPE(wick_dim(y, axis) - 1)}, step);
  return wick_lay_along(b, x, axis, wick_rank(y));
}

static wick_node *gradient(wick_aten_call *call) {
  wick_node *y = wick_aten_promoted_self(call);
  wick_ints axes = wick_aten_ints(call, "dim");
  bool bends_ends = wick_aten_int(call, "edge_order", 1) == 2;
  for (int i = 0; i < call->result_count; i++) {
    int axis = wick_aten_wrap_axis(call, (size_t)i < axes.count ? axes.items[i] : i, wick_rank(y));
    wick_aten_expect(call, wick_rank(y) > 0 && wick_dim(y, axis) > 1);
    wick_aten_give(call, i, slopes(call->b, y, widths_along(call, y, i, axis), axis, bends_ends));
  }
  return call->results[0];
}

const wick_aten_op wick_aten_calculus_ops[] = {
    {"trapezoid trapz", trapezoids, &wick_op_sum},
    {"cumulative_trapezoid", trapezoids, &wick_op_cumsum},
    {"gradient", gradient},
    {0},
};
