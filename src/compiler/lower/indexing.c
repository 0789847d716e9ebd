/* Reading and writing rows by their indices. */
#include "base/text.h"
#include "compiler/lower/arithmetic.h"
#include "compiler/lower/embeddings.h"
#include "compiler/target/windows.h"

static wick_placement limit_indexing(wick_context *ctx, const wick_target *target,
                                     const wick_node *node) {
  if (node->attrs.accumulate)
    return wick_beyond_limit("TOSA cannot add at indices", "multiply by a one-hot matrix instead");
  if (target->limits->has_gather)
    return WICK_ACCEPTED;
  if (WICK_IS(node->in[1], constant))
    return wick_beyond_limit(
        wick_format(ctx, "this NPU cannot index, and these indices make more than %d slices",
                    WICK_MOST_PIECES),
        "use a regular pattern, or an Ethos-U85");
  return wick_beyond_limit("this NPU cannot use indices that are computed at run time",
                           "make them constant, index outside the model, or use an Ethos-U85");
}

/* (index + length) % length, in the operators that every profile has. */
static wick_tosa_tensor *from_front(wick_lowerer *l, wick_tosa_tensor *indices, int64_t length) {
  wick_tosa_tensor *n = wick_tosa_scalar(l->tosa, WICK_TOSA_INT32, (double)length);
  n = wick_lower_reshape(l, n, WICK_SHAPE(1, 1));
  indices = wick_apply(l, WICK_TOSA_ADD, indices, n);
  wick_tosa_tensor *turns = wick_apply(l, WICK_TOSA_INTDIV, indices, n);
  return wick_apply(l, WICK_TOSA_SUB, indices, wick_apply(l, WICK_TOSA_MUL, turns, n));
}

/* The axes up to the indexed one become one list of rows, so that a single operation serves. These
 * are the node's indices into that list. */
static wick_tosa_tensor *row_indices(wick_lowerer *l, const wick_node *node) {
  const wick_node *x = node->in[0], *given = node->in[1];
  int64_t length = wick_dim(x, node->attrs.axis), count = wick_size(given);
  int64_t outer = wick_elements_between(x->type.shape, 0, node->attrs.axis);
  if (WICK_IS(given, constant)) {
    wick_tensor rows = wick_tensor_new(l->ctx, WICK_I32, WICK_SHAPE(1, outer * count));
    for (int64_t i = 0; i < outer * count; i++) {
      int64_t index = wick_tensor_get_int(&given->attrs.tensor, i % count);
      wick_tensor_set_int(&rows, i, i / count * length + index + (index < 0 ? length : 0));
    }
    return wick_lower_constant(l, rows);
  }
  wick_tosa_tensor *rows =
      wick_lower_reshape(l, wick_operand_as(l, given, given->quant), WICK_SHAPE(1, count));
  if (WICK_IS(node, put))
    rows = from_front(l, rows, length);
  if (outer == 1)
    return rows;
  wick_tensor firsts = wick_tensor_new(l->ctx, WICK_I32, WICK_SHAPE(outer, 1));
  for (int64_t i = 0; i < outer; i++)
    wick_tensor_set_int(&firsts, i, i * length);
  rows = wick_apply(l, WICK_TOSA_ADD, rows, wick_lower_constant(l, firsts));
  return wick_lower_reshape(l, rows, WICK_SHAPE(1, outer * count));
}

static wick_shape as_rows(const wick_node *x, int axis) {
  return WICK_SHAPE(1, wick_elements_between(x->type.shape, 0, axis + 1),
                    wick_elements_between(x->type.shape, axis + 1, wick_rank(x)));
}

/* GATHER and SCATTER take no bool. */
static wick_lowered lower_indexing(wick_lowerer *l, const wick_node *node) {
  wick_tosa_tensor *operands[3] = {NULL, row_indices(l, node)};
  if (node->rows)
    return wick_look_up_rows(l, node, operands[1]);
  bool is_bool = false;
  for (int i = 0; i < node->in_count; i += 2) {
    wick_tosa_tensor *x = wick_operand_as(l, node->in[i], node->quant);
    is_bool = x->dtype == WICK_TOSA_BOOL;
    operands[i] = wick_lower_reshape(l, is_bool ? wick_cast_tensor(l, x, WICK_TOSA_INT8) : x,
                                     as_rows(node->in[i], node->attrs.axis));
  }
  wick_tosa_tensor *y =
      wick_tosa_add(l->tosa, wick_lowering_of(node->op)->opcode, NULL, operands[0]->dtype,
                    as_rows(node, node->attrs.axis), operands, (size_t)node->in_count);
  y = wick_lower_reshape(l, is_bool ? wick_cast_tensor(l, y, WICK_TOSA_BOOL) : y, node->type.shape);
  return (wick_lowered){y, node->quant};
}

/* `legalize-movement` makes a take of each gather that the target can run. */
static wick_placement limit_gather(wick_context *ctx, const wick_target *target,
                                   const wick_node *node) {
  wick_placement placement = limit_indexing(ctx, target, node);
  return placement.where == WICK_FALLS_BACK
             ? placement
             : wick_beyond_limit("its indices are out of range", "correct them");
}

const wick_lowering wick_lower_indexing[] = {
    {&wick_op_take, lower_indexing, limit_indexing, WICK_TOSA_GATHER},
    {&wick_op_put, lower_indexing, limit_indexing, WICK_TOSA_SCATTER},
    {&wick_op_gather, NULL, limit_gather},
    {0},
};
