/* Evaluating single nodes at compile time. */
#include "compiler/ir/binding.h"
#include "compiler/ir/evaluate.h"
#include "compiler/ir/ops/ops.h"

static bool has_call(wick_context *ctx, const wick_node *node) {
  wick_call call;
  return wick_describe_call(ctx, node, &call);
}

static bool is_pure(const wick_node *node) {
  return (node->op->call || node->op->expand) && !wick_has(node, WICK_TUPLE) &&
         !node->attrs.in_place;
}

static wick_node *compute(wick_builder *b, const wick_node *node) {
  if (WICK_IS(node, reshape))
    return wick_constant(b, (wick_tensor){node->type, node->in[0]->attrs.tensor.data});
  if (WICK_IS(node, permute))
    return wick_constant(b,
                         wick_tensor_permute(b->ctx, node->in[0]->attrs.tensor, node->attrs.order));
  if (!has_call(b->ctx, node))
    return wick_fold(b, node->op->expand(b, node));
  wick_tensor result = wick_zeroed(b, node->type.dtype, node->type.shape);
  if (wick_size(node) > 0) {
    wick_context *scratch = wick_context_child(b->ctx);
    wick_binding binding = wick_bind(scratch, node, NULL, result.data);
    wick_invoke(scratch, &binding);
    wick_context_destroy(scratch);
  }
  return wick_constant(b, result);
}

/* A view of a constant keeps the integers that the model gave it. */
static wick_node *fold_operator(wick_builder *b, const wick_node *node) {
  wick_node *folded = compute(b, node);
  const wick_node *x = node->in_count == 1 ? node->in[0] : NULL;
  if (folded && x && x->given && wick_has(node, WICK_VIEW)) {
    folded->quant = x->quant;
    folded->given = x->given;
  }
  return folded;
}

wick_node *wick_fold(wick_builder *b, wick_node *node) {
  if (WICK_IS(node, constant))
    return node;
  if (!is_pure(node))
    return NULL;
  wick_node on_constants = *node;
  on_constants.in = WICK_NEW(b->ctx, wick_node *, (size_t)node->in_count);
  for (int i = 0; i < node->in_count; i++) {
    on_constants.in[i] = wick_fold(b, node->in[i]);
    if (!on_constants.in[i])
      return NULL;
  }
  return fold_operator(b, &on_constants);
}

wick_node *wick_fold_rule(wick_builder *b, wick_node *node) {
  if (!is_pure(node))
    return NULL;
  if (wick_size(node) == 0)
    return wick_filled(b, node->type, 0);
  for (int i = 0; i < node->in_count; i++)
    if (!WICK_IS(node->in[i], constant))
      return NULL;
  return fold_operator(b, node);
}

wick_node *wick_make_callable(wick_builder *b, wick_node *node) {
  wick_node *folded = wick_fold_rule(b, node);
  if (folded || !node->op->expand || has_call(b->ctx, node))
    return folded;
  return node->op->expand(b, node);
}
