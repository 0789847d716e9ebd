/* Finds softmax, magnitudes and the norms in their decomposed spellings. An integer NPU computes
 * each whole with far more precision than it could step by step. */
#include <math.h>

#include "compiler/ir/ops/ops.h"
#include "compiler/legalize/passes.h"

static bool same_value(wick_node *x, wick_node *y) {
  if (!wick_type_equal(x->type, y->type))
    return false;
  x = wick_unreshaped(x);
  y = wick_unreshaped(y);
  if (x == y || x->op != y->op || !(WICK_IS(x, sub) || WICK_IS(x, mean)))
    return x == y;
  return x->attrs.axes == y->attrs.axes && same_value(x->in[0], y->in[0]) &&
         (x->in_count == 1 || same_value(x->in[1], y->in[1]));
}

/* Whether `node` is op(x, number), for a finite number that is not negative. */
static bool has_number(const wick_node *node, const wick_op *op, double *number) {
  return node->op == op && wick_size(node->in[0]) == wick_size(node) &&
         wick_is_uniform(node->in[1], number) && *number >= 0 && isfinite(*number);
}

/* Whether `node` is op(x) over some axes. */
static bool reduces(const wick_node *node, const wick_op *op, wick_node *x) {
  return node->op == op && same_value(node->in[0], x);
}

/* -1 unless there is exactly one. */
static int only_axis(wick_axes axes) {
  for (int axis = 0; axis < WICK_MAX_RANK; axis++)
    if (axes == WICK_AXIS(axis))
      return axis;
  return -1;
}

/* Norms */

/* x, if `node` is x * x. */
static wick_node *squared(wick_builder *b, wick_node *node) {
  wick_node *square = wick_unreshaped(node);
  double exponent;
  bool is_square = (WICK_IS(square, mul) && same_value(square->in[0], square->in[1])) ||
                   (has_number(square, &wick_op_pow, &exponent) && exponent == 2);
  return is_square ? wick_reshape(b, square->in[0], node->type.shape) : NULL;
}

static wick_node *hypot_of_terms(wick_builder *b, wick_node *sum, double epsilon);

/* A value whose square is `term`. */
static wick_node *leg_of(wick_builder *b, wick_node *term) {
  wick_node *leg = term->quant.scale == 0 ? squared(b, term) : NULL;
  return leg ? leg : hypot_of_terms(b, term, 0);
}

/* sqrt(sum + epsilon), if the sum adds squares one by one. Each needs twice its root's bits. */
static wick_node *hypot_of_terms(wick_builder *b, wick_node *sum, double epsilon) {
  if (!WICK_IS(sum, add) || sum->quant.scale != 0 || wick_predates(b->graph, 2))
    return NULL;
  wick_node *first = leg_of(b, sum->in[0]), *second = first ? leg_of(b, sum->in[1]) : NULL;
  if (!second)
    return NULL;
  return wick_build(b, &wick_op_hypot, WICK_OPERANDS(first, second),
                    &(wick_attrs){.epsilon = epsilon});
}

static wick_node *rms_of_terms(wick_builder *b, wick_node *total, double epsilon) {
  wick_node *x = WICK_IS(total, mean) || WICK_IS(total, sum) ? squared(b, total->in[0]) : NULL;
  if (!x || total->quant.scale != 0 || wick_size(x) == 0)
    return NULL;
  return wick_build(b, &wick_op_rms, &x, 1,
                    &(wick_attrs){.axes = total->attrs.axes, .epsilon = epsilon});
}

/* sqrt(node), if it is gain * a sum of squares + epsilon, or such a sum with a lower bound. */
static wick_node *root_of_squares(wick_builder *b, wick_node *node) {
  double number, gain = 1, epsilon = 0;
  if (WICK_IS(node, clamp) && node->attrs.low >= 0 && node->attrs.high == INFINITY) {
    wick_node *root = root_of_squares(b, node->in[0]);
    return root ? wick_clamp(b, root, sqrt(node->attrs.low), INFINITY) : NULL;
  }
  if (has_number(node, &wick_op_add, &number)) {
    epsilon = number;
    node = node->in[0];
  }
  for (; has_number(node, &wick_op_mul, &number) && number > 0; node = node->in[0])
    gain *= number;
  if (WICK_IS(node, sum) && wick_size(node) > 0)
    gain *= (double)wick_size(node->in[0]) / (double)wick_size(node);
  wick_node *root = WICK_IS(node, add) ? hypot_of_terms(b, node, epsilon / gain)
                                       : rms_of_terms(b, node, epsilon / gain);
  return !root || gain == 1 ? root : wick_with_scalar(b, &wick_op_mul, root, sqrt(gain));
}

/* A power of a magnitude other than its square, as in a compressed spectrum. */
static wick_node *raise_power(wick_builder *b, wick_node *node) {
  double exponent;
  if (!has_number(node, &wick_op_pow, &exponent) || exponent >= 1 || wick_predates(b->graph, 2))
    return NULL;
  wick_node *root = root_of_squares(b, node->in[0]);
  return !root || exponent == 0.5 ? root : wick_with_scalar(b, &wick_op_pow, root, 2 * exponent);
}

/* A table of 1/x or 1/sqrt(x) is too coarse for small x. A quotient is not. */
static wick_node *raise_product(wick_builder *b, wick_node *node) {
  for (int i = 0; i < 2; i++) {
    wick_node *factor = node->in[i], *inverse = wick_unreshaped(factor), *x = node->in[1 - i];
    if (WICK_IS(x, constant) || inverse->quant.scale != 0)
      continue;
    wick_node *divisor = WICK_IS(inverse, reciprocal) ? inverse->in[0]
                         : WICK_IS(inverse, rsqrt)    ? root_of_squares(b, inverse->in[0])
                                                      : NULL;
    if (divisor)
      return wick_div(b, x, wick_reshape(b, divisor, factor->type.shape));
  }
  return NULL;
}

static wick_node *raise_norm(wick_builder *b, wick_node *x, wick_node *divisor) {
  double gain = 1;
  if (has_number(divisor, &wick_op_mul, &gain) && gain > 0)
    divisor = divisor->in[0];
  else
    gain = 1;
  if (!reduces(divisor, &wick_op_rms, x))
    return NULL;
  bool is_centred = WICK_IS(x, sub) && reduces(x->in[1], &wick_op_mean, x->in[0]) &&
                    x->in[1]->attrs.axes == divisor->attrs.axes;
  x = wick_build(b, is_centred ? &wick_op_normalize : &wick_op_rms_normalize,
                 is_centred ? x->in : &x, 1, &divisor->attrs);
  return gain == 1 ? x : wick_with_scalar(b, &wick_op_mul, x, 1 / gain);
}

/* Softmax */

/* The axis, if `total` is the sum of exp(x) along one. Else -1. */
static int axis_of_total(const wick_node *total, wick_node *x) {
  bool matches =
      WICK_IS(total, sum) && WICK_IS(total->in[0], exp) && same_value(total->in[0]->in[0], x);
  return matches ? only_axis(total->attrs.axes) : -1;
}

static wick_node *raise_quotient(wick_builder *b, wick_node *node) {
  wick_node *x = node->in[0];
  int axis = WICK_IS(x, exp) ? axis_of_total(node->in[1], x->in[0]) : -1;
  return axis < 0 ? raise_norm(b, x, node->in[1]) : wick_along(b, &wick_op_softmax, x->in[0], axis);
}

static wick_node *raise_difference(wick_builder *b, wick_node *node) {
  int axis = WICK_IS(node->in[1], log) ? axis_of_total(node->in[1]->in[0], node->in[0]) : -1;
  return axis < 0 ? NULL : wick_along(b, &wick_op_log_softmax, node->in[0], axis);
}

/* A softmax subtracts the peak itself. */
static wick_node *drop_peak(wick_builder *b, wick_node *node) {
  wick_node *x = node->in[0];
  if (!WICK_IS(x, sub) || !reduces(x->in[1], &wick_op_amax, x->in[0]) ||
      !(x->in[1]->attrs.axes & WICK_AXIS(node->attrs.axis)))
    return NULL;
  return wick_rebuild(b, node, x->in, NULL);
}

static wick_node *composite_for(wick_builder *b, wick_node *node) {
  if (WICK_IS(node, softmax) || WICK_IS(node, log_softmax))
    return drop_peak(b, node);
  if (WICK_IS(node, log) && WICK_IS(node->in[0], softmax))
    return wick_along(b, &wick_op_log_softmax, node->in[0]->in[0], node->in[0]->attrs.axis);
  return WICK_IS(node, sqrt)  ? root_of_squares(b, node->in[0])
         : WICK_IS(node, pow) ? raise_power(b, node)
         : WICK_IS(node, mul) ? raise_product(b, node)
         : WICK_IS(node, div) ? raise_quotient(b, node)
         : WICK_IS(node, sub) ? raise_difference(b, node)
                              : NULL;
}

static wick_node *raise_composite(wick_builder *b, wick_node *node) {
  if (!b->graph->target->is_quantized || !wick_is_float(node) ||
      (node->given && wick_is_quantized(node)))
    return NULL;
  size_t first_built = b->graph->id_limit;
  wick_node *whole = composite_for(b, node);
  return whole && wick_may_absorb(b->graph, node, first_built) ? whole : NULL;
}

const wick_pass wick_pass_raise_composites = {
    .name = "raise-composites",
    .summary = "makes one operator of a softmax, a magnitude or a norm that is spelled out",
    .rule = raise_composite,
    .requires_before = {&wick_pass_simplify, &wick_pass_merge_duplicates},
};
