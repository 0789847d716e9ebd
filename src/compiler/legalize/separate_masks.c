/* Attention hides a score by making it hugely negative, and no scale holds both that and the other
 * scores. This takes such masks out of the scores and gives them to the softmax as bools. */
#include <math.h>

#include "compiler/ir/evaluate.h"
#include "compiler/ir/ops/ops.h"
#include "compiler/legalize/passes.h"
#include "compiler/policy/policy.h"

enum { DEEPEST = 12 };

/* Both broadcast to the value that they were split from. */
typedef struct masked {
  wick_node *visible; /* right wherever it is not hidden */
  wick_node *hidden;  /* NULL if nothing is */
} masked;

static masked split(wick_builder *b, wick_node *x, double hiding, int depth);

static bool hides_all(masked parts) {
  return parts.hidden && wick_is_all(parts.hidden, 1);
}

static wick_node *either(wick_builder *b, wick_node *x, wick_node *y) {
  return x && y ? wick_binary(b, &wick_op_or, x, y) : x ? x : y;
}

static wick_node *only_where(wick_builder *b, wick_node *condition, wick_node *hidden) {
  if (!hidden)
    return NULL;
  return wick_is_all(hidden, 1) ? condition : wick_binary(b, &wick_op_and, condition, hidden);
}

static masked split_constant(wick_builder *b, wick_node *x, double hiding) {
  wick_node *hidden = wick_fold(b, wick_with_scalar(b, &wick_op_le, x, hiding));
  if (wick_is_all(hidden, 0))
    return (masked){x};
  return (masked){wick_fold(b, wick_where(b, hidden, wick_scalar_like(b, x, 0), x)), hidden};
}

static masked split_where(wick_builder *b, wick_node *condition, masked yes, masked no) {
  wick_node *hidden = only_where(b, condition, yes.hidden);
  hidden = either(b, hidden, only_where(b, wick_unary(b, &wick_op_not, condition), no.hidden));
  return (masked){hides_all(yes)  ? no.visible
                  : hides_all(no) ? yes.visible
                                  : wick_where(b, condition, yes.visible, no.visible),
                  hidden};
}

static bool is_rearrangement(const wick_node *x) {
  return WICK_IS(x, reshape) || WICK_IS(x, permute) || WICK_IS(x, slice) || WICK_IS(x, broadcast);
}

static bool is_whole(const wick_node *x, int depth) {
  double value;
  if (depth++ == DEEPEST)
    return false;
  if (WICK_IS(x, add) || WICK_IS(x, sub))
    return is_whole(x->in[0], depth) && is_whole(x->in[1], depth);
  if (is_rearrangement(x) || WICK_IS(x, neg))
    return is_whole(x->in[0], depth);
  return (WICK_IS(x, cast) && !wick_is_float(x->in[0])) ||
         (wick_is_uniform(x, &value) && value == floor(value));
}

static masked split_product(wick_builder *b, wick_node *x, double hiding, int depth) {
  double factor = 0;
  wick_is_uniform(x->in[1], &factor);
  if (factor <= hiding && isfinite(factor) && is_whole(x->in[0], 0)) { /* (1 - mask) * -1e9 */
    wick_node *zero = wick_scalar_like(b, x, 0);
    return (masked){zero, wick_with_scalar(b, &wick_op_gt, x->in[0], 0.5)};
  }
  if (!(factor > 0))
    return (masked){x};
  masked inner = split(b, x->in[0], hiding / factor, depth);
  return (masked){wick_mul(b, inner.visible, x->in[1]), inner.hidden};
}

static wick_node *rearranged(wick_builder *b, const wick_node *move, wick_node *part) {
  double value;
  if (WICK_IS(move, broadcast))
    return part;
  if (wick_is_uniform(part, &value))
    return wick_raise_rank(b, wick_filled(b, (wick_type){part->type.dtype}, value),
                           wick_rank(move));
  part = wick_broadcast(b, part, move->in[0]->type.shape);
  return wick_build(b, move->op, &part, 1, &move->attrs);
}

static masked split(wick_builder *b, wick_node *x, double hiding, int depth) {
  masked parts = {x};
  if (depth++ == DEEPEST || x->quant.scale != 0)
    return parts;
  if (WICK_IS(x, constant))
    return split_constant(b, x, hiding);
  if (WICK_IS(x, mul)) {
    parts = split_product(b, x, hiding, depth);
  } else if (WICK_IS(x, add) || WICK_IS(x, where)) {
    masked first = split(b, x->in[x->in_count - 2], hiding, depth);
    masked second = split(b, x->in[x->in_count - 1], hiding, depth);
    if (WICK_IS(x, where)) {
      parts = split_where(b, x->in[0], first, second);
    } else {
      parts.visible = wick_add(b, first.visible, second.visible);
      parts.hidden = either(b, first.hidden, second.hidden);
    }
  } else if (is_rearrangement(x) && (parts = split(b, x->in[0], hiding, depth)).hidden) {
    parts.visible = rearranged(b, x, parts.visible);
    parts.hidden = rearranged(b, x, parts.hidden);
  }
  return parts.hidden ? parts : (masked){x};
}

static bool feeds_softmax(const wick_node *x) {
  WICK_EACH(user, x->users)
    if (WICK_IS(*user, softmax) || (WICK_IS(*user, reshape) && feeds_softmax(*user)))
      return true;
  return false;
}

/* PyTorch gives zeros for a row whose scores are all -inf. Only the mask can make them so. */
static wick_node *guard_by_mask(wick_builder *b, wick_node *node) {
  if (!WICK_IS(node, any))
    return NULL;
  const wick_node *rows = node->in[0];
  bool is_reshaped = WICK_IS(rows, reshape) && !wick_predates(b->graph, 2);
  const wick_node *negation = is_reshaped ? rows->in[0] : rows;
  if (!WICK_IS(negation, not ))
    return NULL;
  const wick_node *test = negation->in[0];
  if (!WICK_IS(test, eq) || !wick_is_all(test->in[1], -INFINITY) || !feeds_softmax(test->in[0]))
    return NULL;
  wick_node *hidden = split(b, test->in[0], -INFINITY, 0).hidden;
  if (!hidden)
    return wick_filled(b, node->type, 1);
  if (is_reshaped)
    hidden = wick_reshape(b, wick_broadcast(b, hidden, test->type.shape), rows->type.shape);
  wick_node *seen =
      wick_reduce(b, &wick_op_any, wick_unary(b, &wick_op_not, hidden), node->attrs.axes);
  return wick_broadcast(b, seen, node->type.shape);
}

/* A softmax gives NaN for such a row, and a model may test for that instead. */
static wick_node *test_by_mask(wick_builder *b, wick_node *node) {
  if ((!WICK_IS(node, ne) && !WICK_IS(node, eq)) || node->in[0] != node->in[1] ||
      !WICK_IS(node->in[0], softmax) || wick_predates(b->graph, 2))
    return NULL;
  const wick_node *softmax = node->in[0];
  wick_node *hidden = split(b, softmax->in[0], -INFINITY, 0).hidden;
  if (!hidden)
    return NULL;
  wick_node *seen = wick_reduce(b, &wick_op_any, wick_unary(b, &wick_op_not, hidden),
                                WICK_AXIS(softmax->attrs.axis));
  return wick_broadcast(b, WICK_IS(node, eq) ? seen : wick_unary(b, &wick_op_not, seen),
                        node->type.shape);
}

static wick_node *mask_softmax(wick_builder *b, wick_node *node) {
  if (!WICK_IS(node, softmax))
    return NULL;
  size_t first_built = b->graph->id_limit;
  masked scores = split(b, node->in[0], WICK_MASK_VALUE, 0);
  if (!scores.hidden)
    return NULL;
  wick_node *visible = wick_broadcast(b, scores.visible, node->type.shape);
  wick_node *whole =
      wick_build(b, &wick_op_masked_softmax, WICK_OPERANDS(visible, scores.hidden), &node->attrs);
  return wick_may_absorb(b->graph, node, first_built) ? whole : NULL;
}

static void separate_masks(wick_graph *graph) {
  if (!graph->target->is_quantized)
    return;
  wick_rewrite(graph, guard_by_mask);
  wick_rewrite(graph, test_by_mask);
  wick_rewrite(graph, mask_softmax);
}

const wick_pass wick_pass_separate_masks = {
    .name = "separate-masks",
    .summary = "takes the hugely negative scores of a mask out of a softmax's operand",
    .run = separate_masks,
    .requires_before = {&wick_pass_raise_composites},
    .requires_after = {&wick_pass_simplify},
};
