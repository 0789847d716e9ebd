#include "compiler/lower/lower.h"

#include "base/text.h"
#include "compiler/lower/limits.h"
#include "compiler/lower/packing.h"

enum { HIGHEST_RANK = 6 };

static const wick_lowering *const families[] = {
    wick_lower_movement, wick_lower_elementwise, wick_lower_image,  wick_lower_reduction,
    wick_lower_tables,   wick_lower_logic,       wick_lower_casts,  wick_lower_normalization,
    wick_lower_product,  wick_lower_conversion,  wick_lower_resize, wick_lower_indexing};

const wick_lowering *wick_lowering_of(const wick_op *op) {
  for (size_t i = 0; i < WICK_COUNT(families); i++)
    for (const wick_lowering *lowering = families[i]; lowering->op; lowering++)
      if (lowering->op == op)
        return lowering;
  return NULL;
}

/* TOSA has no unsigned type, but these do not mind what an int8's bits mean. */
static bool takes_bytes(const wick_node *node) {
  return WICK_IS(node, cast) || wick_has(node, WICK_MOVES);
}

static const char *broken_type_limit(wick_context *ctx, const wick_node *node, wick_type type) {
  if (type.dtype == WICK_I64)
    return "TOSA has no int64; give the model int32 inputs and outputs to avoid the cast";
  if (!wick_tosa_dtype_of(type.dtype) && !(type.dtype == WICK_U8 && takes_bytes(node)))
    return wick_format(ctx, "TOSA has no %s; compute in float32 or a signed integer",
                       wick_dtype_name(type.dtype));
  if (type.shape.rank > HIGHEST_RANK)
    return wick_format(ctx, "a tensor has %d axes and the limit is %d; merge some", type.shape.rank,
                       HIGHEST_RANK);
  return wick_elements(type.shape) == 0 ? "TOSA has no empty tensors; leave them out" : NULL;
}

const char *wick_broken_limit(wick_context *ctx, const wick_target *target, const wick_node *node) {
  if (WICK_IS(node, put) && wick_updates_state(node))
    return "by design, the CPU writes to a state in place, where the NPU would copy all of it; "
           "nothing needs to change";
  const wick_lowering *lowering = wick_lowering_of(node->op);
  if (!lowering)
    return wick_format(
        ctx, "%s has no such operator; compute it outside the model, or from other operators",
        target->name);
  const char *broken = wick_has(node, WICK_TUPLE) ? NULL : broken_type_limit(ctx, node, node->type);
  for (int i = 0; i < node->in_count && !broken; i++)
    broken = broken_type_limit(ctx, node, node->in[i]->type);
  if (broken)
    return broken;
  return lowering->limit ? lowering->limit(ctx, target, node) : NULL;
}

void wick_lower_node(wick_lowerer *l, const wick_node *node) {
  l->tosa->tag = node;
  l->tosa->stem = node->origin && node->origin->node ? node->origin->node : node->op->name;
  wick_lowered result = wick_is_packed(node)
                            ? (wick_lowered){wick_lower_packed(l, node), node->quant}
                            : wick_lowering_of(node->op)->lower(l, node);
  l->tensors[node->id] = wick_requantize(l, result, node->quant);
}

wick_tosa_tensor *wick_behind_reshapes(wick_tosa_tensor *tensor) {
  while (tensor->producer && tensor->producer->opcode == WICK_TOSA_RESHAPE)
    tensor = tensor->producer->inputs.items[0];
  return tensor;
}
