/* A norm magnifies a small row, and its rounding errors with it. It computes on 16 bits anyway, so
 * its operand, and the sums that lead to that, are made at 16 bits in the first place. In a
 * transformer that is the residual stream. */
#include "compiler/ops/ops.h"
#include "compiler/passes/pass.h"
#include "compiler/targets/target.h"

enum { WIDE = 16 };

static bool is_norm(const wick_node *node) {
  return WICK_IS(node, normalize) || WICK_IS(node, rms_normalize);
}

/* Whether `x` reaches a product, which would take twice the cycles at 16 bits. */
static bool feeds_product(const wick_node *x) {
  WICK_EACH(user, x->users)
    if (wick_has(*user, WICK_IMAGE) || WICK_IS(*user, matmul) ||
        (wick_has(*user, WICK_MOVES) && feeds_product(*user)))
      return true;
  return false;
}

/* Whether it comes from an embedding or a state, which would take twice the memory. */
static bool is_stored(const wick_node *x) {
  if (WICK_IS(x, take) || WICK_IS(x, state))
    return true;
  return wick_has(x, WICK_MOVES) && is_stored(x->in[0]);
}

static void widen_norm_inputs(wick_graph *graph) {
  if (!wick_is_quantized_target(graph->target))
    return;
  wick_context *scratch = wick_context_child(graph->ctx);
  bool *is_wanted = WICK_NEW(scratch, bool, graph->id_limit);
  WICK_EACH_NODE_BACKWARDS(node, graph) {
    bool widens = is_wanted[node->id] && node->type.dtype == WICK_F32 && !WICK_IS(node, constant) &&
                  node->quant.scale == 0 && !feeds_product(node) && !is_stored(node);
    if (widens)
      node->bits = WIDE;
    bool passes_on = WICK_IS(node, add) || WICK_IS(node, sub) || wick_has(node, WICK_MOVES);
    for (int i = 0; i < node->in_count; i++)
      is_wanted[node->in[i]->id] |= is_norm(node) || (widens && passes_on);
  }
  wick_context_destroy(scratch);
}

const wick_pass wick_pass_widen_norm_inputs = {
    .name = "widen-norm-inputs",
    .summary = "asks for 16 bits in the sums that lead to a norm",
    .run = widen_norm_inputs,
};
