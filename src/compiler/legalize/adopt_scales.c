/* dequantize(quantize(x)) says how x is to be held. That becomes an annotation of x. */
#include <math.h>

#include "compiler/ir/ops/ops.h"
#include "compiler/legalize/passes.h"

/* With a scale of 0 if the NPU has no such integers. */
static wick_quant quant_in(const wick_node *node) {
  wick_dtype dtype = wick_stated_quant(node).dtype;
  int64_t zero_point = node->attrs.zero_point + (dtype == WICK_U8 ? INT8_MIN : 0);
  bool fits = dtype == WICK_I16 ? zero_point == 0
                                : (dtype == WICK_I8 || dtype == WICK_U8) &&
                                      zero_point >= INT8_MIN && zero_point <= INT8_MAX;
  if (!fits || !isnormal((float)node->attrs.scale))
    return (wick_quant){0};
  return (wick_quant){dtype == WICK_U8 ? WICK_I8 : dtype, (float)node->attrs.scale,
                      (int32_t)zero_point};
}

static bool overwrites_state(const wick_graph *graph, const wick_node *user, const wick_node *x) {
  return WICK_IS(x, state) && WICK_IS(user, write_back) && user->in[1] != x &&
         !wick_predates(graph, 2);
}

static bool is_only_quantized(const wick_graph *graph, const wick_node *x, wick_quant quant) {
  WICK_EACH(user, x->users)
    if (!overwrites_state(graph, *user, x) &&
        (!WICK_IS(*user, quantize) || !wick_quant_equal(quant_in(*user), quant)))
      return false;
  return x->quant.scale == 0;
}

static wick_node *adopt_scale(wick_builder *b, wick_node *node) {
  if (!WICK_IS(node, dequantize) || node->quant.scale != 0)
    return NULL;
  const wick_node *rounded = node->in[0];
  wick_quant quant = quant_in(node);
  if (quant.scale == 0 || WICK_IS(rounded, constant))
    return NULL;
  if (!WICK_IS(rounded, quantize) || !wick_quant_equal(quant_in(rounded), quant)) {
    node->quant = quant;
    return node;
  }
  wick_node *x = rounded->in[0];
  if (WICK_IS(x, constant))
    return NULL;
  /* A symmetric range lacks one level, which is not worth an operator. */
  const wick_attrs *range = &rounded->attrs;
  wick_dtype dtype = rounded->type.dtype;
  bool is_whole =
      range->high - range->low >= (double)(wick_dtype_max(dtype) - wick_dtype_min(dtype) - 1);
  if (node->given && (wick_falls_back(x) || (WICK_IS(x, input) && !x->integer_io)))
    b->placement = wick_fall_back(WICK_CONVERTS_PORT, "it quantizes a float of the CPU's", NULL);
  if (!is_whole || !(wick_quant_equal(x->quant, quant) || is_only_quantized(b->graph, x, quant)))
    x = wick_clamp(b, x, (range->low - (double)range->zero_point) * range->scale,
                   (range->high - (double)range->zero_point) * range->scale);
  x->given = x->given ? x->given : node->given;
  node->quant = quant;
  return x;
}

/* An input gets the width that --io asks for, and room for the outputs that are tied to it. */
static void fit_ports(wick_graph *graph) {
  WICK_EACH(input, graph->inputs) {
    wick_dtype dtype = (*input)->integer_io == 8 ? WICK_I8 : WICK_I16;
    if ((*input)->integer_io && wick_is_quantized(*input) && (*input)->quant.dtype != dtype)
      (*input)->quant = wick_quant_for(wick_reach_of((*input)->quant), dtype);
  }
  WICK_EACH(output, graph->outputs) {
    wick_node *input = wick_tied_input(graph, *output), *value = (*output)->in[0];
    while (!wick_is_quantized(value) && wick_scale_rule_of(value) == WICK_SELECTS)
      value = value->in[0];
    if (input && wick_is_quantized(input) && wick_is_quantized(value) &&
        !wick_is_quantized(*output) && !wick_quant_equal(input->quant, value->quant))
      input->quant =
          wick_quant_for(wick_range_hull(wick_reach_of(input->quant), wick_reach_of(value->quant)),
                         input->quant.dtype);
  }
  WICK_EACH(output, graph->outputs)
    if (wick_tied_input(graph, *output))
      (*output)->quant = wick_tied_input(graph, *output)->quant;
}

/* ---- The float operators of a quantized model ---- */

static bool is_given_float(const wick_node *node) {
  return node->given && node->given->is_float && wick_computes(node);
}

static bool converts_bytes(const wick_node *node, const wick_op *op) {
  return node->op == op && quant_in(node).scale != 0 && quant_in(node).dtype == WICK_I8;
}

/* The one 8-bit value that the node is an elementwise function of, or NULL. */
static const wick_node *find_argument(const wick_node *node, const wick_node **arguments) {
  if (converts_bytes(node, &wick_op_dequantize))
    return node;
  if (!is_given_float(node) || !wick_has(node, WICK_ELEMENTWISE) || WICK_IS(node, quantize))
    return NULL;
  const wick_node *common = NULL;
  for (int i = 0; i < node->in_count; i++) {
    const wick_node *x = node->in[i], *argument = arguments[x->id];
    if (wick_size(x) == 1 && WICK_IS(wick_unreshaped(node->in[i]), constant))
      continue;
    if (!argument || (common && common != argument))
      return NULL;
    common = argument;
  }
  return common;
}

static void keep_floats(wick_graph *graph) {
  wick_context *scratch = wick_context_child(graph->ctx);
  const wick_node **arguments = WICK_NEW(scratch, const wick_node *, graph->id_limit);
  bool *is_in_table = WICK_NEW(scratch, bool, graph->id_limit);
  WICK_EACH_NODE(node, graph)
    arguments[node->id] = find_argument(node, arguments);
  WICK_EACH_NODE_BACKWARDS(node, graph) {
    is_in_table[node->id] = arguments[node->id] && !WICK_IS(node, dequantize);
    WICK_EACH(user, node->users)
      is_in_table[node->id] &= is_in_table[(*user)->id] || converts_bytes(*user, &wick_op_quantize);
  }
  WICK_EACH_NODE(node, graph)
    if (is_given_float(node) && !is_in_table[node->id] && !WICK_IS(node, quantize) &&
        !WICK_IS(node, dequantize) && !wick_falls_back(node))
      node->placement = wick_fall_back(
          WICK_KEPT_IN_FLOAT, "the model is quantized, but this needs the precision of float",
          "quantize it to 8 bits too");
  wick_context_destroy(scratch);
}

static void adopt_scales(wick_graph *graph) {
  if (graph->target->is_quantized)
    keep_floats(graph);
  WICK_EACH_NODE(node, graph)
    if (!graph->target->is_quantized && node->given && wick_is_float(node))
      node->quant = (wick_quant){0};
  if (graph->target->is_quantized && wick_rewrite(graph, adopt_scale) && !wick_predates(graph, 2))
    fit_ports(graph);
}

const wick_pass wick_pass_adopt_scales = {
    .name = "adopt-scales",
    .summary = "keeps the scales of a model that is already quantized, as annotations",
    .run = adopt_scales,
};
