/* Local identities that make a graph smaller and give equal things one spelling. */
#include <math.h>
#include <string.h>

#include "compiler/ir/evaluate.h"
#include "compiler/ir/ops/ops.h"
#include "compiler/ir/shapes.h"
#include "compiler/passes/pass.h"

/* Movement */

static wick_node *simplify_reshape(wick_builder *b, wick_node *node) {
  wick_node *x = node->in[0];
  if (WICK_IS(x, reshape))
    return wick_reshape(b, x->in[0], node->type.shape);
  return wick_type_equal(x->type, node->type) ? x : NULL;
}

static wick_node *simplify_permute(wick_builder *b, wick_node *node) {
  wick_node *x = node->in[0];
  wick_shape order = node->attrs.order;
  if (WICK_IS(x, permute))
    return wick_permute(b, x->in[0], wick_permuted(x->attrs.order, order));
  if (wick_orders_agree(x->type.shape, order, wick_identity_order(order.rank)))
    return wick_reshape(b, x, node->type.shape);
  return NULL;
}

static wick_node *simplify_slice(wick_builder *b, wick_node *node) {
  const wick_attrs *s = &node->attrs;
  wick_node *x = node->in[0];
  if (wick_type_equal(x->type, node->type))
    return x;
  if (WICK_IS(x, slice) && x->attrs.axis == s->axis)
    return wick_slice_by(b, x->in[0], s->axis, x->attrs.start + s->start * x->attrs.step, s->length,
                         s->step * x->attrs.step);
  if (!WICK_IS(x, concat) || x->attrs.axis != s->axis)
    return NULL;
  int64_t start = s->start;
  wick_node *const *part = x->in;
  for (; start >= wick_dim(*part, s->axis); part++)
    start -= wick_dim(*part, s->axis);
  if (start + (s->length - 1) * s->step >= wick_dim(*part, s->axis))
    return NULL;
  return wick_slice_by(b, *part, s->axis, start, s->length, s->step);
}

static bool same_part(const wick_node *a, const wick_node *part_of_a, const wick_node *insert) {
  return WICK_IS(insert, insert) && a->attrs.axis == insert->attrs.axis &&
         a->attrs.start == insert->attrs.start && a->attrs.step == insert->attrs.step &&
         wick_type_equal(part_of_a->type, insert->in[1]->type);
}

/* As `x[a:b] += y` leaves them: a part that is read back, or overwritten, at once. */
static wick_node *read_inserted(wick_builder *b, wick_node *node) {
  (void)b;
  return same_part(node, node, node->in[0]) ? node->in[0]->in[1] : NULL;
}

static wick_node *simplify_insert(wick_builder *b, wick_node *node) {
  if (!same_part(node, node->in[1], node->in[0]))
    return NULL;
  return wick_rebuild(b, node, (wick_node *[]){node->in[0]->in[0], node->in[1]}, NULL);
}

static bool is_run(const wick_node *x, int axis) {
  return WICK_IS(x, slice) && x->attrs.axis == axis && x->attrs.step == 1;
}

/* Flattens nested joins and rejoins adjacent slices. A uniform constant at an end is padding. */
static wick_node *simplify_concat(wick_builder *b, wick_node *node) {
  int axis = node->attrs.axis, last = node->in_count - 1;
  wick_nodes parts = {0};
  bool changed = last == 0;
  for (int i = 0; i <= last; i++) {
    wick_node *x = node->in[i], *before = parts.count ? parts.items[parts.count - 1] : NULL;
    if (WICK_IS(x, concat) && x->attrs.axis == axis && wick_only_user(x)) {
      for (int j = 0; j < x->in_count; j++)
        WICK_PUSH(b->ctx, &parts, x->in[j]);
    } else if (before && is_run(before, axis) && is_run(x, axis) && before->in[0] == x->in[0] &&
               before->attrs.start + before->attrs.length == x->attrs.start) {
      parts.items[parts.count - 1] = wick_slice(b, x->in[0], axis, before->attrs.start,
                                                before->attrs.length + x->attrs.length);
    } else if (wick_size(x) > 0) {
      WICK_PUSH(b->ctx, &parts, x);
      continue;
    }
    changed = true;
  }
  if (changed)
    return wick_concat(b, parts.items, (int)parts.count, axis);
  double value;
  if (last != 1 || !wick_is_float(node))
    return NULL;
  if (wick_is_uniform(node->in[0], &value))
    return wick_pad_axis(b, node->in[1], axis, wick_dim(node->in[0], axis), 0, value);
  if (wick_is_uniform(node->in[1], &value))
    return wick_pad_axis(b, node->in[0], axis, 0, wick_dim(node->in[1], axis), value);
  return NULL;
}

static wick_node *simplify_pad(wick_builder *b, wick_node *node) {
  const wick_node *x = node->in[0];
  if (!WICK_IS(x, pad) || x->attrs.value != node->attrs.value)
    return NULL;
  wick_shape before = node->attrs.before, after = node->attrs.after;
  for (int axis = 0; axis < before.rank; axis++) {
    before.dims[axis] += x->attrs.before.dims[axis];
    after.dims[axis] += x->attrs.after.dims[axis];
  }
  return wick_pad(b, x->in[0], before, after, node->attrs.value);
}

/* Constant indices at even, rising steps are a slice. */
static wick_node *simplify_take(wick_builder *b, wick_node *node) {
  if (!WICK_IS(node->in[1], constant))
    return NULL;
  const wick_tensor *indices = &node->in[1]->attrs.tensor;
  int64_t count = wick_size(node->in[1]), length = wick_dim(node->in[0], node->attrs.axis);
  for (int64_t i = 0; i < count; i++)
    if (wick_tensor_get_int(indices, i) < 0 || wick_tensor_get_int(indices, i) >= length)
      return NULL;
  int64_t start = wick_tensor_get_int(indices, 0);
  int64_t step = count > 1 ? wick_tensor_get_int(indices, 1) - start : 1;
  for (int64_t i = 0; i < count; i++)
    if (step <= 0 || wick_tensor_get_int(indices, i) != start + i * step)
      return NULL;
  return wick_slice_by(b, node->in[0], node->attrs.axis, start, count, step);
}

/* Arithmetic */

static wick_node *on_operands(wick_builder *b, const wick_node *node, wick_node **operands) {
  return wick_rebuild(b, node, operands, NULL);
}

/* An elementwise operator broadcasts for nothing. */
static wick_node *drop_broadcasts(wick_builder *b, wick_node *node) {
  wick_node *operands[3];
  bool changed = false;
  for (int i = 0; i < node->in_count; i++) {
    wick_node *x = node->in[i];
    double value;
    operands[i] = WICK_IS(x, broadcast) ? x->in[0] : x;
    if (wick_size(x) > 1 && wick_is_uniform(x, &value) && fabs(value) < 0x1p53)
      operands[i] = wick_scalar_like(b, x, value);
    changed |= operands[i] != x;
  }
  return changed ? wick_broadcast(b, on_operands(b, node, operands), node->type.shape) : NULL;
}

/* Reshapes go down past elementwise operators, so that those meet their producers. Where the other
 * operands would need a reshape instead, rank 4 wins, as that is what images have. */
static wick_node *sink_reshape(wick_builder *b, wick_node *node) {
  const wick_node *source = NULL;
  int variables = 0;
  for (int i = 0; i < node->in_count; i++) {
    const wick_node *x = node->in[i];
    variables += !WICK_IS(x, constant);
    if (WICK_IS(x, reshape) && wick_size(x) == wick_size(node) &&
        (!source || wick_rank(x->in[0]) == 4))
      source = x->in[0];
  }
  if (!source || (variables > 1 && (wick_rank(source) != 4 || wick_rank(node) == 4)))
    return NULL;
  wick_node *operands[3];
  for (int i = 0; i < node->in_count; i++) {
    wick_node *x = node->in[i];
    wick_shape shape;
    if (!wick_reshape_broadcast(x->type.shape, node->type.shape, source->type.shape, &shape))
      return NULL;
    operands[i] = wick_reshape(b, wick_unreshaped(x), shape);
  }
  return wick_reshape(b, on_operands(b, node, operands), node->type.shape);
}

static bool has_normal_reciprocals(const wick_node *c) {
  for (int64_t i = 0; i < wick_size(c); i++)
    if (!isnormal((float)(1 / wick_tensor_get(&c->attrs.tensor, i))))
      return false;
  return true;
}

static bool feeds_rounding(const wick_node *node) {
  WICK_EACH(user, node->users)
    if (WICK_IS(*user, floor) || WICK_IS(*user, ceil) || WICK_IS(*user, trunc) ||
        WICK_IS(*user, round) || !wick_is_float(*user))
      return true;
  return false;
}

static wick_node *simplify_with_constant(wick_builder *b, wick_node *node) {
  wick_node *x = node->in[0], *c = node->in[1];
  if (WICK_IS(x, constant) && wick_has(node, WICK_COMMUTES))
    return wick_binary(b, node->op, c, x);
  if (!WICK_IS(c, constant))
    return NULL;
  double value = NAN;
  wick_is_uniform(c, &value);
  if (((WICK_IS(node, add) || WICK_IS(node, sub)) && value == 0) ||
      ((WICK_IS(node, mul) || WICK_IS(node, div) || WICK_IS(node, pow)) && value == 1))
    return wick_broadcast(b, x, node->type.shape);
  if (!wick_is_float(node) || wick_size(x) != wick_size(node))
    return NULL;
  if (WICK_IS(node, sub))
    return wick_add(b, x, wick_unary(b, &wick_op_neg, c));
  /* The product may differ in its last bit, which rounding would turn into a whole step. */
  if (WICK_IS(node, div) && has_normal_reciprocals(c) && !feeds_rounding(node))
    return wick_mul(b, x, wick_unary(b, &wick_op_reciprocal, c));
  if (WICK_IS(node, maximum) && !isnan(value))
    return wick_clamp(b, x, value, INFINITY);
  if (WICK_IS(node, minimum) && !isnan(value))
    return wick_clamp(b, x, -INFINITY, value);
  return NULL;
}

static wick_node *simplify_clamp(wick_builder *b, wick_node *node) {
  const wick_node *x = node->in[0];
  if (!WICK_IS(x, clamp) || !wick_only_user(x) || !wick_may_merge(b->graph, node, x) ||
      (x->given && wick_is_quantized(x)))
    return NULL;
  double low = node->attrs.low, high = node->attrs.high;
  return wick_clamp(b, x->in[0], fmin(fmax(x->attrs.low, low), high),
                    fmin(fmax(x->attrs.high, low), high));
}

static bool holds_all_of(wick_dtype wide, wick_dtype narrow) {
  if (wick_dtype_is_float(wide))
    return wick_dtype_size(wide) > wick_dtype_size(narrow);
  return !wick_dtype_is_float(narrow) && wick_dtype_min(wide) <= wick_dtype_min(narrow) &&
         wick_dtype_max(wide) >= wick_dtype_max(narrow);
}

static wick_node *simplify_cast(wick_builder *b, wick_node *node) {
  wick_node *x = node->in[0];
  if (WICK_IS(x, cast) && holds_all_of(x->type.dtype, x->in[0]->type.dtype))
    return wick_cast(b, x->in[0], node->type.dtype);
  return x->type.dtype == node->type.dtype ? x : NULL;
}

static wick_node *simplify_where(wick_builder *b, wick_node *node) {
  double chosen;
  if (WICK_IS(node->in[0], not ))
    return wick_where(b, node->in[0]->in[0], node->in[2], node->in[1]);
  if (wick_is_uniform(node->in[0], &chosen))
    return wick_broadcast(b, node->in[chosen != 0 ? 1 : 2], node->type.shape);
  return NULL;
}

/* Whether each matrix of the batch is the same constant one; if so, returns that. */
static wick_node *shared_matrix(wick_builder *b, wick_node *batch) {
  if (!WICK_IS(batch, constant))
    return NULL;
  const char *data = batch->attrs.tensor.data;
  size_t all = wick_type_bytes(batch->type), one = all / (size_t)wick_dim(batch, 0);
  if (memcmp(data, data + one, all - one) != 0)
    return NULL;
  return wick_squeeze(b, wick_slice(b, batch, 0, 0, 1), WICK_AXIS(0));
}

/* A product with a constant is a linear layer, which an NPU runs as a convolution. */
static wick_node *simplify_matmul(wick_builder *b, wick_node *node) {
  wick_node *weight = shared_matrix(b, node->in[1]);
  if (weight)
    return wick_linear(b, node->in[0], wick_transpose(b, weight, 0, 1), NULL);
  weight = shared_matrix(b, node->in[0]);
  if (!weight)
    return NULL;
  wick_node *product = wick_linear(b, wick_transpose(b, node->in[1], 1, 2), weight, NULL);
  return wick_transpose(b, product, 1, 2);
}

static const struct {
  const wick_op *op;
  wick_rule *rule;
} rules[] = {
    {&wick_op_reshape, simplify_reshape}, {&wick_op_permute, simplify_permute},
    {&wick_op_slice, simplify_slice},     {&wick_op_concat, simplify_concat},
    {&wick_op_pad, simplify_pad},         {&wick_op_take, simplify_take},
    {&wick_op_clamp, simplify_clamp},     {&wick_op_cast, simplify_cast},
    {&wick_op_slice, read_inserted},      {&wick_op_insert, simplify_insert},
    {&wick_op_where, simplify_where},     {&wick_op_matmul, simplify_matmul},
};

static wick_node *simplify(wick_builder *b, wick_node *node) {
  wick_node *result = wick_fold_rule(b, node);
  for (size_t i = 0; i < WICK_COUNT(rules) && !result; i++)
    if (rules[i].op == node->op)
      result = rules[i].rule(b, node);
  if (result || !wick_has(node, WICK_ELEMENTWISE))
    return result;
  result = drop_broadcasts(b, node);
  if (!result && node->in_count == 2 && !wick_is_prescribed(node))
    result = simplify_with_constant(b, node);
  return result ? result : sink_reshape(b, node);
}

const wick_pass wick_pass_simplify = {
    .name = "simplify",
    .summary = "folds constants and applies local identities",
    .rule = simplify,
    .enters_bodies = true,
};
