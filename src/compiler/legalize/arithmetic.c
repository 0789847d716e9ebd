#include "compiler/ops/ops.h"
#include "compiler/passes/pass.h"

static wick_node *legalize_arithmetic(wick_builder *b, wick_node *node) {
  if (!WICK_IS(node, div))
    return NULL;
  wick_builder wide = *b;
  wide.bits = 16;
  return wick_mul(b, node->in[0], wick_unary(&wide, &wick_op_reciprocal, node->in[1]));
}

const wick_pass wick_pass_legalize_arithmetic = {
    .name = "legalize-arithmetic",
    .summary = "builds the arithmetic that the target lacks from what it has",
    .rule = legalize_arithmetic,
};
