#include "compiler/lower/lower.h"
#include "compiler/passes/pass.h"

/* These have recipes in fixed point. In float, their plain decompositions serve. */
static bool is_whole_only_in_integers(const wick_node *node) {
  for (const wick_lowering *lowering = wick_lower_normalization; lowering->op; lowering++)
    if (lowering->op == node->op)
      return true;
  return false;
}

/* A linear layer with a constant weight waits for `rewrite-conv`. */
static wick_node *expand_composite(wick_builder *b, wick_node *node) {
  bool stays = is_whole_only_in_integers(node)
                   ? wick_is_quantized_target(b->graph->target)
                   : wick_lowering_of(node->op) ||
                         (WICK_IS(node, linear) && WICK_IS(node->in[1], constant)) ||
                         wick_has(node, WICK_IMAGE);
  return node->op->expand && !stays ? node->op->expand(b, node) : NULL;
}

const wick_pass wick_pass_expand_composites = {
    .name = "expand-composites",
    .summary = "decomposes the operators that TOSA lacks",
    .rule = expand_composite,
};
