/* Operators that rearrange elements in a fixed pattern. */
#include "compiler/ir/quant.h"
#include "compiler/lower/lower.h"
#include "compiler/target/windows.h"

enum { LONGEST_CONCAT = 64, MOST_TILES = 16 };

static wick_lowered moved(const wick_node *node, wick_tosa_tensor *tensor) {
  return (wick_lowered){tensor, node->quant};
}

static wick_tosa_tensor *source(wick_lowerer *l, const wick_node *node) {
  return wick_operand_as(l, node->in[0], node->quant);
}

static wick_lowered lower_reshape(wick_lowerer *l, const wick_node *node) {
  return moved(node, wick_lower_reshape(l, source(l, node), node->type.shape));
}

static wick_lowered lower_permute(wick_lowerer *l, const wick_node *node) {
  return moved(node, wick_lower_transpose(l, source(l, node), node->attrs.order));
}

static wick_lowered lower_slice(wick_lowerer *l, const wick_node *node) {
  wick_shape start = {wick_rank(node)};
  start.dims[node->attrs.axis] = node->attrs.start;
  wick_lowered x = wick_operand(l, node->in[0], node->quant.dtype);
  return (wick_lowered){wick_lower_slice(l, x.tensor, start, node->type.shape), x.quant};
}

/* The NPU works on two columns at once, so the axes before `axis` become its width. */
static wick_tosa_tensor *tile(wick_lowerer *l, wick_tosa_tensor *x, int axis, int64_t count) {
  wick_shape result = x->shape;
  int64_t outer = wick_elements_between(result, 0, axis);
  result.dims[axis] *= count;
  if (l->target->npu && outer > 1) {
    x = wick_lower_reshape(l, x, WICK_SHAPE(outer, wick_elements(x->shape) / outer));
    axis = 1;
  }
  wick_shape times = x->shape, shape = x->shape;
  for (int i = 0; i < times.rank; i++)
    times.dims[i] = i == axis ? count : 1;
  shape.dims[axis] *= count;
  x = WICK_TOSA_ADD_OP(l->tosa, WICK_TOSA_TILE, NULL, x->dtype, shape, x,
                       wick_tosa_shape(l->tosa, times.dims, times.rank));
  return wick_lower_reshape(l, x, result);
}

/* Each tile is an operation, so many are made as tiles of tiles. The last axis comes
 * first, as its copies are the slowest. */
static wick_lowered lower_broadcast(wick_lowerer *l, const wick_node *node) {
  wick_tosa_tensor *x = source(l, node);
  for (int axis = wick_rank(node) - 1; axis >= 0; axis--)
    while (x->shape.dims[axis] < wick_dim(node, axis)) {
      int64_t count = wick_divide_up(wick_dim(node, axis), x->shape.dims[axis]);
      int64_t divisor = wick_divisor_up_to(count, MOST_TILES);
      x = tile(l, x, axis,
               !l->target->forms->nests_tiles ? count
               : divisor > 1                  ? divisor
                                              : MOST_TILES);
    }
  return moved(node, wick_lower_slice(l, x, (wick_shape){wick_rank(node)}, node->type.shape));
}

wick_tosa_tensor *wick_lower_concat(wick_lowerer *l, wick_tosa_tensor **parts, int count,
                                    int axis) {
  if (count == 1)
    return parts[0];
  if (count > LONGEST_CONCAT) {
    int groups = (count + LONGEST_CONCAT - 1) / LONGEST_CONCAT;
    wick_tosa_tensor **joined = WICK_NEW(l->ctx, wick_tosa_tensor *, (size_t)groups);
    for (int i = 0, start = 0; i < groups; i++) {
      int size = (count - start) / (groups - i);
      joined[i] = wick_lower_concat(l, parts + start, size, axis);
      start += size;
    }
    return wick_lower_concat(l, joined, groups, axis);
  }
  wick_shape shape = parts[0]->shape;
  for (int i = 1; i < count; i++)
    shape.dims[axis] += parts[i]->shape.dims[axis];
  return wick_tosa_add(l->tosa, WICK_TOSA_CONCAT, &(wick_tosa_attributes){.axis = axis},
                       parts[0]->dtype, shape, parts, (size_t)count);
}

static wick_lowered lower_concat(wick_lowerer *l, const wick_node *node) {
  wick_tosa_tensor **parts = WICK_NEW(l->ctx, wick_tosa_tensor *, (size_t)node->in_count);
  for (int i = 0; i < node->in_count; i++)
    parts[i] = wick_operand_as(l, node->in[i], node->quant);
  return moved(node, wick_lower_concat(l, parts, node->in_count, node->attrs.axis));
}

static wick_lowered lower_pad(wick_lowerer *l, const wick_node *node) {
  int64_t amounts[WICK_MAX_RANK][2];
  for (int axis = 0; axis < wick_rank(node); axis++) {
    amounts[axis][0] = node->attrs.before.dims[axis];
    amounts[axis][1] = node->attrs.after.dims[axis];
  }
  double value = node->attrs.value;
  if (wick_is_quantized(node))
    value = wick_quantize_value(value, node->quant);
  else if (!wick_is_float(node))
    value = (double)wick_to_integer(value, node->type.dtype);
  if (node->type.dtype == WICK_U8)
    value = (int8_t)(uint8_t)value;
  wick_tosa_tensor *x = source(l, node);
  wick_tosa_tensor *padding = wick_tosa_shape(l->tosa, (int64_t *)amounts, 2 * wick_rank(node));
  return moved(node, WICK_TOSA_ADD_OP(l->tosa, WICK_TOSA_PAD, NULL, x->dtype, node->type.shape, x,
                                      padding, wick_tosa_scalar(l->tosa, x->dtype, value)));
}

static wick_placement limit_flip(wick_context *ctx, const wick_target *target,
                                 const wick_node *node) {
  (void)ctx;
  if (!target->limits->has_int32_movement && node->type.dtype == WICK_I32)
    return wick_beyond_limit("this NPU cannot reverse so long an axis of int32",
                             "flip it as a float");
  return WICK_ACCEPTED;
}

/* A U55 reverses only the height or the width. */
static wick_lowered lower_flip(wick_lowerer *l, const wick_node *node) {
  wick_shape shape = node->type.shape;
  int axis = node->attrs.axis;
  wick_shape view = WICK_SHAPE(1, wick_elements_between(shape, 0, axis), shape.dims[axis],
                               wick_elements_between(shape, axis + 1, shape.rank));
  wick_tosa_tensor *x = wick_lower_reshape(l, source(l, node), view);
  x = WICK_TOSA_ADD_OP(l->tosa, WICK_TOSA_REVERSE, &(wick_tosa_attributes){.axis = 2}, x->dtype,
                       view, x);
  return moved(node, wick_lower_reshape(l, x, shape));
}

const wick_lowering wick_lower_movement[] = {
    {&wick_op_copy, lower_reshape},
    {&wick_op_reshape, lower_reshape},
    {&wick_op_permute, lower_permute},
    {&wick_op_slice, lower_slice},
    {&wick_op_broadcast, lower_broadcast},
    {&wick_op_concat, lower_concat},
    {&wick_op_pad, lower_pad},
    {&wick_op_flip, lower_flip, limit_flip},
    {0},
};
