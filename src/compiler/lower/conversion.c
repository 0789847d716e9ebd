/* A quantized model whose inputs or outputs are its integers. */
#include "compiler/lower/given.h"

static wick_placement limit_conversion(wick_context *ctx, const wick_target *target,
                                       const wick_node *node) {
  (void)ctx;
  const wick_attrs *attrs = &node->attrs;
  wick_dtype dtype = wick_stated_quant(node).dtype;
  if (!target->is_quantized)
    return wick_beyond_limit("this target has only floats",
                             "compile a quantized model for tosa-int or an NPU");
  if (wick_dtype_size(dtype) == 1
          ? attrs->zero_point < wick_dtype_min(dtype) || attrs->zero_point > wick_dtype_max(dtype)
          : attrs->zero_point != 0)
    return wick_beyond_limit("TOSA has no such zero point", "quantize to 8 bits, or symmetrically");
  if (WICK_IS(node, quantize) &&
      (attrs->low > (double)wick_dtype_min(dtype) || attrs->high < (double)wick_dtype_max(dtype)))
    return wick_beyond_limit("it uses only part of its integers' range", "quantize to all of it");
  return WICK_ACCEPTED;
}

static wick_lowered lower_quantize(wick_lowerer *l, const wick_node *node) {
  return (wick_lowered){wick_operand_as(l, node->in[0], wick_stated_quant(node))};
}

static wick_lowered lower_dequantize(wick_lowerer *l, const wick_node *node) {
  const wick_node *x = node->in[0];
  wick_lowered stored = {l->tensors[x->id], wick_stated_quant(node)};
  return wick_follows_given(node, node->op) ? wick_given_result(l, node, stored) : stored;
}

const wick_lowering wick_lower_conversion[] = {
    {&wick_op_quantize, lower_quantize, limit_conversion},
    {&wick_op_dequantize, lower_dequantize, limit_conversion},
    {0},
};
