/* No integer stands for NaN or an infinity. A test for one, as in nan_to_num(), would never see it
 * on an integer NPU, so the path from where it arises stays in float. A table needs no such help
 * with what arises inside it, as its entries are computed in float. */
#include <math.h>

#include "compiler/ir/ops/ops.h"
#include "compiler/legalize/passes.h"

typedef bool node_test(const wick_node *node);

/* Whether it holds of the node, or of a step of its table. */
static bool holds_within(const wick_node *node, node_test *holds) {
  if (!WICK_IS(node, function))
    return holds(node);
  WICK_EACH_NODE(step, node->attrs.body)
    if (!WICK_IS(step, input) && holds(step))
      return true;
  return false;
}

static bool tests_for_non_finite(const wick_node *node) {
  if (node->type.dtype != WICK_BOOL || node->in_count != 2 || !wick_is_float(node->in[0]))
    return false;
  double value;
  for (int i = 0; i < 2; i++)
    if (wick_is_uniform(node->in[i], &value) && isinf(value))
      return true;
  return node->in[0] == node->in[1];
}

/* Whether it can give NaN or an infinity although its operands hold none. */
static bool is_source(const wick_node *node) {
  static const wick_op *const partial[] = {
      &wick_op_div,   &wick_op_floor_div,  &wick_op_trunc_div, &wick_op_remainder, &wick_op_fmod,
      &wick_op_pow,   &wick_op_reciprocal, &wick_op_sqrt,      &wick_op_rsqrt,     &wick_op_log,
      &wick_op_log1p, &wick_op_exp,        &wick_op_expm1,     &wick_op_sinh,      &wick_op_cosh,
      &wick_op_asin,  &wick_op_acos,       &wick_op_acosh,     &wick_op_atanh,
  };
  if (!wick_is_float(node) || WICK_IS(node, constant))
    return false;
  for (size_t i = 0; i < WICK_COUNT(partial); i++)
    if (node->op == partial[i])
      return true;
  for (int i = 0; i < node->in_count && wick_has(node, WICK_ELEMENTWISE | WICK_MOVES); i++)
    if (WICK_IS(node->in[i], constant) && !wick_is_finite_constant(node->in[i]))
      return true;
  return (WICK_IS(node, input) && !node->integer_io && !wick_is_quantized(node)) ||
         (WICK_IS(node, pad) && !isfinite(node->attrs.value)) ||
         (wick_has(node, WICK_NORMALIZES) && node->attrs.epsilon == 0);
}

static bool hands_on(const wick_node *node) {
  return wick_is_float(node) &&
         (wick_has(node, WICK_ELEMENTWISE | WICK_MOVES) || WICK_IS(node, softmax) ||
          WICK_IS(node, log_softmax) || wick_falls_back(node));
}

static bool reads_any(const wick_node *node, const bool *among) {
  for (int i = 0; i < node->in_count; i++)
    if (among[node->in[i]->id])
      return true;
  return false;
}

static bool has_test(const wick_graph *graph) {
  WICK_EACH_NODE(node, graph)
    if (holds_within(node, tests_for_non_finite))
      return true;
  return false;
}

static void keep_non_finite(wick_graph *graph) {
  if (!graph->target->is_quantized || wick_predates(graph, 2) || !has_test(graph))
    return;
  wick_context *scratch = wick_context_child(graph->ctx);
  bool *may_hold = WICK_NEW(scratch, bool, graph->id_limit);
  bool *is_kept = WICK_NEW(scratch, bool, graph->id_limit);
  WICK_EACH_NODE(node, graph) {
    bool reads_one = reads_any(node, may_hold);
    may_hold[node->id] = (reads_one && hands_on(node)) || holds_within(node, is_source);
    is_kept[node->id] = reads_one && holds_within(node, tests_for_non_finite);
    /* What a test decides is to replace the value before anything rounds it. */
    bool is_logic = node->type.dtype == WICK_BOOL && wick_has(node, WICK_ELEMENTWISE);
    is_kept[node->id] |= (is_logic || (WICK_IS(node, where) && reads_one)) &&
                         node->in[0]->type.dtype == WICK_BOOL && is_kept[node->in[0]->id];
  }
  WICK_EACH_NODE_BACKWARDS(node, graph) {
    if (!is_kept[node->id] || !wick_computes(node))
      continue;
    for (int i = 0; i < node->in_count; i++)
      is_kept[node->in[i]->id] |= may_hold[node->in[i]->id];
    if (!wick_falls_back(node))
      node->placement = wick_beyond_limit(
          "the model tests this value for NaN or infinity, which no integer stands for",
          "if none can arise, leave the test out; else clean the input outside the model, or add "
          "an epsilon to the divisor");
  }
  wick_context_destroy(scratch);
}

const wick_pass wick_pass_keep_non_finite = {
    .name = "keep-non-finite",
    .summary = "leaves to the CPU the path from a NaN or an infinity to a test for it",
    .run = keep_non_finite,
    .requires_before = {&wick_pass_separate_masks, &wick_pass_fuse_tables},
};
