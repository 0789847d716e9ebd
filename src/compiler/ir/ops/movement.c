/* Operators that rearrange elements in a fixed pattern. */
#include "compiler/ir/ops/support.h"

wick_shape wick_identity_order(int rank) {
  wick_shape order = {rank};
  for (int axis = 0; axis < rank; axis++)
    order.dims[axis] = axis;
  return order;
}

wick_shape wick_inverse_order(wick_shape order) {
  wick_shape inverse = {order.rank};
  for (int axis = 0; axis < order.rank; axis++)
    inverse.dims[order.dims[axis]] = axis;
  return inverse;
}

wick_shape wick_permuted(wick_shape shape, wick_shape order) {
  wick_shape result = {order.rank};
  for (int axis = 0; axis < order.rank; axis++)
    result.dims[axis] = shape.dims[order.dims[axis]];
  return result;
}

static bool differ_only_along(wick_type a, wick_type b, int axis) {
  a.shape.dims[axis] = b.shape.dims[axis];
  return wick_type_equal(a, b);
}

/* reshape */

static wick_type infer_reshape(wick_context *ctx, const wick_node *node) {
  wick_shape shape = node->attrs.shape;
  REQUIRE(wick_shape_is_valid(shape) && wick_elements(shape) == wick_size(node->in[0]),
          "a shape with as many elements");
  return (wick_type){node->in[0]->type.dtype, shape};
}

static bool call_reshape(wick_call *call, const wick_node *node) {
  return wick_call_kernel(call, "aten::view_copy.out", "vIr", node->in[0], node->type.shape.dims,
                          wick_rank(node));
}

const wick_op wick_op_reshape = {"reshape",
                                 1,
                                 "",
                                 WICK_MOVES | WICK_VIEW,
                                 infer_reshape,
                                 call_reshape,
                                 .rules = WICK_SELECTION_RULES(wick_gain_always_passes)};

wick_node *wick_reshape(wick_builder *b, wick_node *x, wick_shape shape) {
  if (wick_shape_equal(shape, x->type.shape))
    return x;
  return wick_build(b, &wick_op_reshape, &x, 1, &(wick_attrs){.shape = shape});
}

static wick_shape with_unit_axis(wick_builder *b, wick_shape shape, int axis) {
  if (shape.rank == WICK_MAX_RANK)
    wick_fail_at(b->ctx, b->origin, WICK_UNSUPPORTED, "a tensor is past the limit of %d axes",
                 WICK_MAX_RANK);
  for (int later = shape.rank++; later > axis; later--)
    shape.dims[later] = shape.dims[later - 1];
  shape.dims[axis] = 1;
  return shape;
}

wick_node *wick_raise_rank(wick_builder *b, wick_node *x, int rank) {
  wick_shape shape = x->type.shape;
  while (shape.rank < rank)
    shape = with_unit_axis(b, shape, 0);
  return wick_reshape(b, x, shape);
}

wick_node *wick_unsqueeze(wick_builder *b, wick_node *x, int axis) {
  wick_require(b->ctx, x, axis >= 0 && axis <= wick_rank(x), "a new axis in range");
  return wick_reshape(b, x, with_unit_axis(b, x->type.shape, axis));
}

wick_node *wick_squeeze(wick_builder *b, wick_node *x, wick_axes axes) {
  wick_shape shape = {0};
  for (int axis = 0; axis < wick_rank(x); axis++)
    if (!(axes & WICK_AXIS(axis)))
      shape.dims[shape.rank++] = wick_dim(x, axis);
  return wick_reshape(b, x, shape);
}

/* permute */

static wick_type infer_permute(wick_context *ctx, const wick_node *node) {
  wick_shape order = node->attrs.order;
  wick_axes seen = 0;
  REQUIRE(order.rank == wick_rank(node->in[0]), "an entry for each axis");
  for (int axis = 0; axis < order.rank; axis++)
    if (order.dims[axis] >= 0 && order.dims[axis] < order.rank)
      seen |= WICK_AXIS(order.dims[axis]);
  REQUIRE(seen == WICK_AXIS(order.rank) - 1, "each axis once");
  return (wick_type){node->in[0]->type.dtype, wick_permuted(node->in[0]->type.shape, order)};
}

static bool call_permute(wick_call *call, const wick_node *node) {
  return wick_call_kernel(call, "aten::permute_copy.out", "vIr", node->in[0],
                          node->attrs.order.dims, wick_rank(node));
}

static wick_gain_rule gain_of_permute(const wick_node *node, int index) {
  (void)index;
  int last = wick_rank(node) - 1;
  return node->attrs.order.dims[last] == last ? WICK_GAIN_PASSES : WICK_GAIN_BLOCKED;
}

const wick_op wick_op_permute = {"permute",
                                 1,
                                 "order",
                                 WICK_MOVES | WICK_VIEW,
                                 infer_permute,
                                 call_permute,
                                 .rules = WICK_SELECTION_RULES(gain_of_permute)};

wick_node *wick_permute(wick_builder *b, wick_node *x, wick_shape order) {
  if (wick_shape_equal(order, wick_identity_order(wick_rank(x))))
    return x;
  return wick_build(b, &wick_op_permute, &x, 1, &(wick_attrs){.order = order});
}

static void require_axis(wick_builder *b, const wick_node *x, int axis) {
  if (axis < 0 || axis >= wick_rank(x))
    wick_fail_at(b->ctx, b->origin, WICK_BAD_INPUT, "%s has no axis %d",
                 wick_type_text(b->ctx, x->type), axis);
}

wick_node *wick_transpose(wick_builder *b, wick_node *x, int axis, int other) {
  require_axis(b, x, axis);
  require_axis(b, x, other);
  wick_shape order = wick_identity_order(wick_rank(x));
  order.dims[axis] = other;
  order.dims[other] = axis;
  return wick_permute(b, x, order);
}

wick_node *wick_move_axis(wick_builder *b, wick_node *x, int from, int to) {
  require_axis(b, x, from);
  require_axis(b, x, to);
  wick_shape order = {wick_rank(x)};
  for (int axis = 0, next = 0; axis < order.rank; axis++) {
    next += axis != to && next == from;
    order.dims[axis] = axis == to ? from : next++;
  }
  return wick_permute(b, x, order);
}

/* slice and insert */

static int64_t slice_end(const wick_attrs *attrs, int64_t length) {
  return attrs->start + (length ? (length - 1) * attrs->step + 1 : 0);
}

static void require_slice(wick_context *ctx, const wick_node *node, int64_t length) {
  const wick_attrs *attrs = &node->attrs;
  REQUIRE(is_amount(attrs->start) && is_amount(length) && is_positive(attrs->step) &&
              slice_end(attrs, length) <= wick_dim(node->in[0], attrs->axis),
          "a range within the axis");
}

static wick_type infer_slice(wick_context *ctx, const wick_node *node) {
  wick_type type = infer_along_axis(ctx, node);
  require_slice(ctx, node, node->attrs.length);
  type.shape.dims[node->attrs.axis] = node->attrs.length;
  return type;
}

static bool call_slice(wick_call *call, const wick_node *node) {
  const wick_attrs *attrs = &node->attrs;
  return wick_call_kernel(call, "aten::slice_copy.Tensor_out", "viiiir", node->in[0],
                          (int64_t)attrs->axis, attrs->start, slice_end(attrs, attrs->length),
                          attrs->step);
}

const wick_op wick_op_slice = {"slice",
                               1,
                               "axis start length step",
                               WICK_MOVES | WICK_VIEW,
                               infer_slice,
                               call_slice,
                               .rules = WICK_SELECTION_RULES(wick_gain_always_passes)};

wick_node *wick_slice_by(wick_builder *b, wick_node *x, int axis, int64_t start, int64_t length,
                         int64_t step) {
  require_axis(b, x, axis);
  step = length > 1 ? step : 1;
  if (start == 0 && step == 1 && length == wick_dim(x, axis))
    return x;
  return wick_build(b, &wick_op_slice, &x, 1,
                    &(wick_attrs){.axis = axis, .start = start, .length = length, .step = step});
}

wick_node *wick_slice(wick_builder *b, wick_node *x, int axis, int64_t start, int64_t length) {
  return wick_slice_by(b, x, axis, start, length, 1);
}

static wick_type infer_insert(wick_context *ctx, const wick_node *node) {
  wick_type type = infer_along_axis(ctx, node);
  REQUIRE(differ_only_along(type, node->in[1]->type, node->attrs.axis), "a part that fits");
  require_slice(ctx, node, wick_dim(node->in[1], node->attrs.axis));
  return type;
}

static bool call_insert(wick_call *call, const wick_node *node) {
  const wick_attrs *attrs = &node->attrs;
  int64_t end = slice_end(attrs, wick_dim(node->in[1], attrs->axis));
  return wick_call_kernel(call, "aten::slice_scatter.out", "vviiiir", node->in[0], node->in[1],
                          (int64_t)attrs->axis, attrs->start, end, attrs->step);
}

/* With `step` slices to a row, the part is one column. */
static wick_node *insert_as_column(wick_builder *b, const wick_node *node) {
  wick_node *x = node->in[0], *part = node->in[1];
  int axis = node->attrs.axis;
  int64_t step = node->attrs.step, count = wick_dim(part, axis), column = node->attrs.start % step;
  int64_t start = node->attrs.start - column;
  int64_t length = WICK_MIN(count * step, wick_dim(x, axis) - start);
  int64_t outer = wick_elements_between(x->type.shape, 0, axis);
  int64_t inner = wick_elements_between(x->type.shape, axis + 1, wick_rank(x));
  wick_node *whole_rows =
      wick_pad_axis(b, wick_slice(b, x, axis, start, length), axis, 0, count * step - length, 0);
  wick_node *rows = wick_reshape(b, whole_rows, WICK_SHAPE(outer, count, step * inner));
  part = wick_reshape(b, part, WICK_SHAPE(outer, count, inner));
  rows = wick_reshape(b, wick_insert(b, rows, part, 2, column * inner, 1), whole_rows->type.shape);
  return wick_insert(b, x, wick_slice(b, rows, axis, 0, length), axis, start, 1);
}

static wick_node *expand_insert(wick_builder *b, const wick_node *node) {
  wick_node *x = node->in[0], *part = node->in[1];
  int axis = node->attrs.axis;
  if (node->attrs.step > 1 && wick_dim(part, axis) > 1)
    return insert_as_column(b, node);
  int64_t end = node->attrs.start + wick_dim(part, axis);
  wick_node *pieces[3] = {wick_slice(b, x, axis, 0, node->attrs.start), part};
  pieces[2] = wick_slice(b, x, axis, end, wick_dim(x, axis) - end);
  return wick_concat(b, pieces, 3, axis);
}

const wick_op wick_op_insert = {
    "insert",          2,
    "axis start step", WICK_MOVES,
    infer_insert,      call_insert,
    expand_insert,     .rules = {wick_within_operands, wick_need_same, wick_always_joins}};

wick_node *wick_insert(wick_builder *b, wick_node *x, wick_node *part, int axis, int64_t start,
                       int64_t step) {
  if (wick_type_equal(x->type, part->type))
    return part;
  return wick_build(b, &wick_op_insert, WICK_OPERANDS(x, part),
                    &(wick_attrs){.axis = axis, .start = start, .step = step});
}

/* broadcast */

static wick_type infer_broadcast(wick_context *ctx, const wick_node *node) {
  const wick_node *x = node->in[0];
  wick_shape shape = node->attrs.shape;
  REQUIRE(shape.rank == wick_rank(x), "a shape of the same rank");
  for (int axis = 0; axis < shape.rank; axis++)
    REQUIRE(wick_dim(x, axis) == 1 || wick_dim(x, axis) == shape.dims[axis],
            "a shape that only stretches axes of length 1");
  return (wick_type){x->type.dtype, shape};
}

static bool call_broadcast(wick_call *call, const wick_node *node) {
  return wick_call_kernel(call, "aten::expand_copy.out", "vIbr", node->in[0], node->type.shape.dims,
                          wick_rank(node), false);
}

const wick_op wick_op_broadcast = {"broadcast",
                                   1,
                                   "",
                                   WICK_MOVES | WICK_VIEW,
                                   infer_broadcast,
                                   call_broadcast,
                                   .rules = WICK_SELECTION_RULES(NULL)};

wick_node *wick_broadcast(wick_builder *b, wick_node *x, wick_shape shape) {
  x = wick_raise_rank(b, x, shape.rank);
  if (wick_shape_equal(shape, x->type.shape))
    return x;
  return wick_build(b, &wick_op_broadcast, &x, 1, &(wick_attrs){.shape = shape});
}

/* concat */

static wick_type infer_concat(wick_context *ctx, const wick_node *node) {
  REQUIRE(node->in_count > 0, "an operand");
  wick_type type = infer_along_axis(ctx, node);
  int axis = node->attrs.axis;
  for (int i = 1; i < node->in_count; i++) {
    REQUIRE(differ_only_along(type, node->in[i]->type, axis), "parts that fit together");
    type.shape.dims[axis] += wick_dim(node->in[i], axis);
  }
  return type;
}

static bool call_concat(wick_call *call, const wick_node *node) {
  return wick_call_kernel(call, "aten::cat.out", "Vir", node->in, node->in_count,
                          (int64_t)node->attrs.axis);
}

const wick_op wick_op_concat = {
    "concat",
    WICK_VARIADIC,
    "axis",
    WICK_MOVES,
    infer_concat,
    call_concat,
    .rules = {wick_within_operands, wick_need_same, wick_always_joins, wick_gain_always_passes}};

wick_node *wick_concat(wick_builder *b, wick_node *const *parts, int count, int axis) {
  wick_nodes kept = {0};
  for (int i = 0; i < count; i++) {
    require_axis(b, parts[i], axis);
    if (wick_dim(parts[i], axis) > 0 || (i == count - 1 && kept.count == 0))
      WICK_PUSH(b->ctx, &kept, parts[i]);
  }
  if (kept.count == 1)
    return kept.items[0];
  return wick_build(b, &wick_op_concat, kept.items, (int)kept.count, &(wick_attrs){.axis = axis});
}

/* pad */

static wick_type infer_pad(wick_context *ctx, const wick_node *node) {
  wick_type type = node->in[0]->type;
  wick_shape before = node->attrs.before, after = node->attrs.after;
  REQUIRE(before.rank == type.shape.rank && after.rank == before.rank, "amounts for each axis");
  for (int axis = 0; axis < before.rank; axis++) {
    REQUIRE(is_amount(before.dims[axis]) && is_amount(after.dims[axis]), "no negative amount");
    type.shape.dims[axis] += before.dims[axis] + after.dims[axis];
  }
  return type;
}

static bool call_pad(wick_call *call, const wick_node *node) {
  static const char kernel[] = "aten::constant_pad_nd.out";
  int64_t amounts[2 * WICK_MAX_RANK];
  int count = 0;
  for (int axis = wick_rank(node) - 1; axis >= 0; axis--) {
    amounts[count++] = node->attrs.before.dims[axis];
    amounts[count++] = node->attrs.after.dims[axis];
  }
  double value = node->attrs.value;
  if (wick_is_float(node))
    return wick_call_kernel(call, kernel, "vIdr", node->in[0], amounts, count, value);
  return wick_call_kernel(call, kernel, "vIir", node->in[0], amounts, count,
                          wick_to_integer(value, node->type.dtype));
}

static wick_bound bound_pad(wick_context *ctx, const wick_node *node, const wick_bound *bounds) {
  wick_bound fill = {node->attrs.value, node->attrs.value};
  return wick_bound_hull(fill, wick_within_operands(ctx, node, bounds));
}

/* Every scale holds zero. */
static wick_scale_rule scale_of_pad(const wick_node *node) {
  return node->attrs.value == 0 ? WICK_SELECTS : WICK_JOINS;
}

static wick_gain_rule gain_of_pad(const wick_node *node, int index) {
  (void)index;
  return node->attrs.value == 0 ? WICK_GAIN_PASSES : WICK_GAIN_BLOCKED;
}

const wick_op wick_op_pad = {"pad",
                             1,
                             "before after value",
                             WICK_MOVES,
                             infer_pad,
                             call_pad,
                             .rules = {bound_pad, wick_need_same, scale_of_pad, gain_of_pad}};

wick_node *wick_pad(wick_builder *b, wick_node *x, wick_shape before, wick_shape after,
                    double value) {
  wick_shape none = {wick_rank(x)};
  if (wick_shape_equal(before, none) && wick_shape_equal(after, none))
    return x;
  return wick_build(b, &wick_op_pad, &x, 1,
                    &(wick_attrs){.before = before, .after = after, .value = value});
}

wick_node *wick_pad_axis(wick_builder *b, wick_node *x, int axis, int64_t before, int64_t after,
                         double value) {
  require_axis(b, x, axis);
  wick_shape befores = {wick_rank(x)}, afters = befores;
  befores.dims[axis] = before;
  afters.dims[axis] = after;
  return wick_pad(b, x, befores, afters, value);
}

/* flip */

static bool call_flip(wick_call *call, const wick_node *node) {
  return wick_call_kernel(call, "aten::flip.out", "vIr", node->in[0], &(int64_t){node->attrs.axis},
                          1);
}

const wick_op wick_op_flip = {"flip",
                              1,
                              "axis",
                              WICK_MOVES | WICK_ALONG_AXIS,
                              infer_along_axis,
                              call_flip,
                              .rules = WICK_SELECTION_RULES(NULL)};

wick_node *wick_flip(wick_builder *b, wick_node *x, int axis) {
  require_axis(b, x, axis);
  if (wick_dim(x, axis) <= 1)
    return x;
  return wick_build(b, &wick_op_flip, &x, 1, &(wick_attrs){.axis = axis});
}
