/* TOSA computes on int32, so a quantized operator is a rescale of each operand, the operator, and a
 * rescale of its result. The forms here are those that Vela merges into one NPU operation. */
#include <math.h>

#include "compiler/ir/evaluate.h"
#include "compiler/lower/lower.h"
#include "compiler/quantize/quantize.h"

static wick_tosa_tensor *apply(wick_lowerer *l, const wick_node *node, wick_tosa_tensor *x,
                               wick_tosa_tensor *y) {
  wick_tosa_opcode opcode = wick_lowering_of(node->op)->opcode;
  wick_tosa_tensor *operands[3] = {x, y};
  if (opcode == WICK_TOSA_MUL)
    operands[2] = wick_tosa_scalar(l->tosa, WICK_TOSA_INT8, 0);
  return wick_tosa_add(l->tosa, opcode, NULL, x->dtype, node->type.shape, operands,
                       opcode == WICK_TOSA_MUL ? 3 : 2);
}

static const char *limit_arithmetic(wick_context *ctx, const wick_target *target,
                                    const wick_node *node) {
  (void)ctx, (void)target;
  if (node->type.dtype != WICK_F32 && node->type.dtype != WICK_I32)
    return "TOSA computes on int32 and floats alone; convert the operands to one of those";
  return NULL;
}

static wick_lowered lower_plain(wick_lowerer *l, const wick_node *node) {
  wick_tosa_tensor *x = wick_operand_as(l, node->in[0], node->quant);
  return (wick_lowered){apply(l, node, x, wick_operand_as(l, node->in[1], node->quant))};
}

/* Both operands at one width, as the NPU reads them. */
static void get_operands(wick_lowerer *l, const wick_node *node, wick_lowered operands[2]) {
  wick_dtype width = WICK_I8;
  for (int i = 0; i < 2; i++)
    if (wick_is_quantized(node->in[i]) && node->in[i]->quant.dtype == WICK_I16)
      width = WICK_I16;
  for (int i = 0; i < 2; i++) {
    wick_lowered x = wick_operand(l, node->in[i], width);
    wick_quant wide = {WICK_I16, x.quant.scale / 128};
    operands[i] = x.quant.dtype == width ? x : (wick_lowered){wick_requantize(l, x, wide), wide};
  }
}

/* The NPU shifts the operand with the larger scale left by a fixed amount, and scales the other. */
static wick_lowered lower_sum(wick_lowerer *l, const wick_node *node) {
  if (!wick_is_quantized(node))
    return lower_plain(l, node);
  wick_lowered in[2];
  get_operands(l, node, in);
  bool is_small_shift = in[0].quant.dtype == WICK_I16 || in[0].quant.scale == in[1].quant.scale;
  float larger = fmaxf(in[0].quant.scale, in[1].quant.scale);
  wick_quant common = {WICK_I32, ldexpf(larger, is_small_shift ? -14 : -19)};
  wick_tosa_tensor *x = wick_requantize(l, in[0], common);
  return (wick_lowered){apply(l, node, x, wick_requantize(l, in[1], common)), common};
}

static wick_lowered lower_mul(wick_lowerer *l, const wick_node *node) {
  if (!wick_is_quantized(node))
    return lower_plain(l, node);
  double factor;
  wick_lowered in[2];
  if (wick_is_uniform(node->in[1], &factor) && factor > 0 && isfinite(factor) &&
      wick_size(node->in[0]) == wick_size(node)) {
    in[0] = wick_operand(l, node->in[0], node->quant.dtype);
    in[0].quant.scale = (float)(in[0].quant.scale * factor);
    return in[0];
  }
  get_operands(l, node, in);
  wick_lowered x = wick_as_int32(l, in[0]), y = wick_as_int32(l, in[1]);
  return (wick_lowered){apply(l, node, x.tensor, y.tensor),
                        {WICK_I32, x.quant.scale * y.quant.scale}};
}

static wick_lowered lower_extreme(wick_lowerer *l, const wick_node *node) {
  if (!wick_is_quantized(node))
    return lower_plain(l, node);
  wick_lowered in[2];
  for (int i = 0; i < 2; i++)
    in[i] =
        wick_as_int32(l, (wick_lowered){wick_operand_as(l, node->in[i], node->quant), node->quant});
  return (wick_lowered){apply(l, node, in[0].tensor, in[1].tensor), in[0].quant};
}

static const char *limit_clamp(wick_context *ctx, const wick_target *target,
                               const wick_node *node) {
  (void)ctx, (void)target;
  return wick_is_float(node) ? NULL : "TOSA cannot clamp this type; clamp a float";
}

static wick_lowered lower_clamp(wick_lowerer *l, const wick_node *node) {
  wick_quant quant = node->quant;
  wick_tosa_tensor *x = wick_operand_as(l, node->in[0], quant);
  wick_tosa_attributes bounds = {.min = node->attrs.low, .max = node->attrs.high};
  if (wick_is_quantized(node)) {
    bounds.min = wick_quantize_value(bounds.min, quant);
    bounds.max = wick_quantize_value(bounds.max, quant);
    if (bounds.min == (double)wick_dtype_min(quant.dtype) &&
        bounds.max == (double)wick_dtype_max(quant.dtype))
      return (wick_lowered){x, quant};
  }
  return (wick_lowered){WICK_TOSA_ADD_OP(l->tosa, WICK_TOSA_CLAMP, &bounds, x->dtype, x->shape, x),
                        quant};
}

/* The function at every `step`th integer of `from`, in quantization `to`. */
static wick_tensor tabulate(wick_lowerer *l, const wick_node *function, wick_quant from,
                            wick_quant to) {
  bool is_wide = from.dtype == WICK_I16;
  int64_t count = is_wide ? 513 : 256, step = is_wide ? 128 : 1;
  wick_context *scratch = wick_context_child(l->ctx);
  wick_tensor points = wick_tensor_new(scratch, WICK_F32, WICK_SHAPE(count));
  for (int64_t i = 0; i < count; i++)
    wick_tensor_set(&points, i,
                    from.scale * (double)(wick_dtype_min(from.dtype) + i * step - from.zero_point));
  wick_builder b = wick_builder_at_end(wick_graph_new(scratch));
  wick_node *x = wick_input(&b, "x", points.type);
  wick_output(&b, "y", wick_rebuild(&b, function, &x, NULL));
  const wick_tensor *values =
      wick_evaluate(wick_evaluator_new(scratch, b.graph), &points, NULL, NULL);
  wick_tensor table = wick_quantize_tensor(l->ctx, values, to);
  wick_context_destroy(scratch);

  /* The NPU holds each slope in 16 bits. */
  int16_t *entries = table.data;
  for (int64_t i = count - 1; is_wide && i > 0; i--)
    entries[i - 1] =
        (int16_t)WICK_MIN(WICK_MAX(entries[i - 1], entries[i] - INT16_MAX), entries[i] + INT16_MAX);
  return table;
}

static wick_lowered lower_function(wick_lowerer *l, const wick_node *node) {
  wick_quant from = node->in[0]->quant, to = node->quant;
  if (from.dtype != WICK_I16 && to.dtype == WICK_I16)
    from = (wick_quant){WICK_I16, from.scale / 128};
  if (from.dtype == WICK_I16 && to.dtype != WICK_I16)
    to = (wick_quant){WICK_I16, to.scale / 128};
  wick_tosa_tensor *x = wick_operand_as(l, node->in[0], from);
  wick_tosa_tensor *table = wick_lower_constant(l, tabulate(l, node, from, to));
  if (from.dtype != WICK_I16)
    return (wick_lowered){
        WICK_TOSA_ADD_OP(l->tosa, WICK_TOSA_TABLE, NULL, x->dtype, x->shape, x, table), to};
  /* Interpolation adds seven bits of fraction. */
  x = WICK_TOSA_ADD_OP(l->tosa, WICK_TOSA_TABLE, NULL, WICK_TOSA_INT32, x->shape, x, table);
  return (wick_lowered){wick_requantize(l, (wick_lowered){x, {WICK_I32, to.scale / 128}}, to), to};
}

const wick_lowering wick_lower_elementwise[] = {
    {&wick_op_add, lower_sum, limit_arithmetic, WICK_TOSA_ADD},
    {&wick_op_sub, lower_sum, limit_arithmetic, WICK_TOSA_SUB},
    {&wick_op_mul, lower_mul, limit_arithmetic, WICK_TOSA_MUL},
    {&wick_op_minimum, lower_extreme, limit_arithmetic, WICK_TOSA_MINIMUM},
    {&wick_op_maximum, lower_extreme, limit_arithmetic, WICK_TOSA_MAXIMUM},
    {&wick_op_clamp, lower_clamp, limit_clamp},
    {&wick_op_function, lower_function},
    {0},
};
