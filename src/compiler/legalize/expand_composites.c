#include "compiler/lower/lower.h"
#include "compiler/passes/pass.h"

/* A linear layer waits for `rewrite-conv`. */
static wick_node *expand_composite(wick_builder *b, wick_node *node) {
  if (!node->op->expand || wick_lowering_of(node->op) || WICK_IS(node, linear) ||
      WICK_IS(node, gather) || WICK_IS(node, prod) || wick_has(node, WICK_IMAGE) ||
      WICK_IS(node, argmax) || WICK_IS(node, argmin))
    return NULL;
  if (WICK_IS(node, softmax) || WICK_IS(node, log_softmax) || WICK_IS(node, normalize))
    b->bits = 16;
  wick_node *expanded = node->op->expand(b, node);
  expanded->bits = node->bits;
  return expanded;
}

const wick_pass wick_pass_expand_composites = {
    .name = "expand-composites",
    .summary = "decomposes the operators that TOSA lacks",
    .rule = expand_composite,
};
