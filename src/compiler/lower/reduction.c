/* Reductions, one axis at a time, and products of two variables. */
#include "compiler/lower/lower.h"

static const char *limit_to_floats(wick_context *ctx, const wick_target *target,
                                   const wick_node *node) {
  (void)ctx, (void)target;
  return wick_is_float(node) ? NULL
                             : "it works on integers that are not quantized; convert them to float";
}

static wick_lowered lower_reduce(wick_lowerer *l, const wick_node *node) {
  wick_tosa_opcode opcode = wick_lowering_of(node->op)->opcode;
  wick_lowered x = wick_operand(l, node->in[0], node->quant.dtype);
  if (opcode == WICK_TOSA_REDUCE_SUM && wick_is_quantized(node))
    x = wick_as_int32(l, x);
  for (int axis = wick_rank(node) - 1; axis >= 0; axis--) {
    wick_shape shape = x.tensor->shape;
    shape.dims[axis] = 1;
    if (node->attrs.axes & WICK_AXIS(axis))
      x.tensor = WICK_TOSA_ADD_OP(l->tosa, opcode, &(wick_tosa_attributes){.axis = axis},
                                  x.tensor->dtype, shape, x.tensor);
  }
  if (!WICK_IS(node, mean))
    return x;
  double share = (double)wick_size(node) / (double)wick_size(node->in[0]);
  x.quant.scale = (float)(x.quant.scale * share);
  if (!wick_is_quantized(node)) {
    wick_shape ones = node->type.shape;
    for (int axis = 0; axis < ones.rank; axis++)
      ones.dims[axis] = 1;
    wick_tosa_tensor *factor =
        wick_lower_reshape(l, wick_tosa_scalar(l->tosa, WICK_TOSA_FP32, share), ones);
    x.tensor = WICK_TOSA_ADD_OP(l->tosa, WICK_TOSA_MUL, NULL, WICK_TOSA_FP32, node->type.shape,
                                x.tensor, factor, wick_tosa_scalar(l->tosa, WICK_TOSA_INT8, 0));
  }
  return x;
}

static wick_lowered lower_matmul(wick_lowerer *l, const wick_node *node) {
  wick_lowered x = wick_operand(l, node->in[0], WICK_I8), y = wick_operand(l, node->in[1], WICK_I8);
  wick_tosa_tensor *operands[4] = {x.tensor, y.tensor, wick_zero_point(l, x)};
  operands[3] = wick_zero_point(l, y);
  wick_tosa_dtype sums = wick_is_quantized(node) ? WICK_TOSA_INT32 : WICK_TOSA_FP32;
  return (wick_lowered){wick_tosa_add(l->tosa, WICK_TOSA_MATMUL, NULL, sums, node->type.shape,
                                      operands, WICK_COUNT(operands)),
                        {WICK_I32, x.quant.scale * y.quant.scale}};
}

const wick_lowering wick_lower_reduction[] = {
    {&wick_op_sum, lower_reduce, limit_to_floats, WICK_TOSA_REDUCE_SUM},
    {&wick_op_mean, lower_reduce, limit_to_floats, WICK_TOSA_REDUCE_SUM},
    {&wick_op_amax, lower_reduce, limit_to_floats, WICK_TOSA_REDUCE_MAX},
    {&wick_op_amin, lower_reduce, limit_to_floats, WICK_TOSA_REDUCE_MIN},
    {&wick_op_matmul, lower_matmul, limit_to_floats},
    {0},
};
