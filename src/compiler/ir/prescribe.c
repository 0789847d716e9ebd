#include "compiler/ir/prescribe.h"

static const wick_given only_scales = {0};

wick_node *wick_real_of(wick_builder *b, wick_node *x, wick_quant quant) {
  wick_node *real = wick_dequantize(b, x, quant);
  real->given = &only_scales;
  return real;
}

wick_node *wick_round_to(wick_builder *b, wick_node *x, wick_quant quant) {
  return wick_real_of(b, wick_quantize(b, x, quant), quant);
}

wick_quant wick_quant_of(const wick_node *x) {
  while (!wick_is_quantized(x) && wick_has(x, WICK_MOVES))
    x = x->in[0];
  return WICK_IS(x, dequantize) ? wick_stated_quant(x) : x->quant;
}

wick_node *wick_give_scale(wick_node *x, wick_quant quant) {
  if (!WICK_IS(x, dequantize)) {
    x->quant = quant;
    x->given = x->given ? x->given : &only_scales;
  }
  return x;
}

wick_node *wick_prescribe(wick_context *ctx, wick_node *node, wick_given given) {
  given.op = node->op;
  for (int i = 0; i < WICK_MIN(node->in_count, 2); i++)
    given.operands[i] = wick_quant_of(node->in[i]);
  node->given = wick_duplicate(ctx, &given, sizeof given);
  node->quant = given.result;
  return node;
}

wick_node *wick_prescribe_table(wick_builder *b, wick_node *x, wick_function_builder *f,
                                double parameter, const int8_t table[256], wick_quant result) {
  wick_builder body = wick_builder_at_end(wick_graph_new(b->ctx));
  body.origin = b->origin;
  wick_node *element = wick_input(&body, "x", (wick_type){WICK_F32, WICK_SCALAR_SHAPE});
  wick_output(&body, "y", f(&body, element, parameter));
  wick_node *y = wick_build(b, &wick_op_function, &x, 1, &(wick_attrs){.body = body.graph});
  return wick_prescribe(b->ctx, y, (wick_given){.result = result, .table = table});
}

wick_node *wick_prescribe_curve(wick_context *ctx, const wick_node *x, wick_node *y,
                                wick_given_curve curve, wick_quant result) {
  wick_given given = {&wick_op_function, {wick_quant_of(x)}, result, .curve = curve};
  y->given = wick_duplicate(ctx, &given, sizeof given);
  return wick_give_scale(y, result);
}

const wick_given wick_given_float = {.is_float = true};

wick_node *wick_rescale_to(wick_builder *b, wick_node *x, wick_multiplier by, wick_quant quant) {
  wick_range reach = wick_reach_of(quant);
  return wick_prescribe(b->ctx, wick_clamp(b, x, reach.low, reach.high),
                        (wick_given){.result = quant, .multiplier = by});
}
