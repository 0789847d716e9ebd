#include "compiler/quantize/given.h"

#include <math.h>

#include "compiler/ir/ops/ops.h"
#include "compiler/policy/policy.h"
#include "compiler/quantize/weights.h"

/* A cast of small integers has the scale that makes it exact, in any model. */
bool wick_has_given_scales(const wick_graph *graph) {
  WICK_EACH_NODE(node, graph)
    if (node->quant.scale != 0 &&
        (node->given ? !WICK_IS(node, constant) : wick_computes(node) && !WICK_IS(node, cast)))
      return true;
  return false;
}

/* Whether rounding commutes with it. */
static bool only_selects(const wick_node *node) {
  return wick_selects(node) || wick_scale_rule_of(node) == WICK_CLAMPS || WICK_IS(node, output);
}

static wick_bound span_of(wick_quant quant) {
  return (wick_bound){(double)(wick_dtype_min(quant.dtype) - quant.zero_point) * quant.scale,
                      (double)(wick_dtype_max(quant.dtype) - quant.zero_point) * quant.scale};
}

static wick_quant derive(const wick_node *node, const wick_quant *quants, wick_bound bound) {
  wick_quant before = node->in_count ? quants[node->in[0]->id] : (wick_quant){0};
  wick_dtype dtype = node->integer_io == 8 ? WICK_I8 : WICK_I16;
  bool stays_within = wick_scale_rule_of(node) != WICK_OWN_SCALE || WICK_IS(node, output);
  if (stays_within && before.scale != 0 && bound.low >= span_of(before).low &&
      bound.high <= span_of(before).high && (!node->integer_io || before.dtype == dtype))
    return before;
  if (!isfinite(bound.high - bound.low))
    return (wick_quant){0};
  return wick_quant_for((wick_range){fminf((float)bound.low, 0), fmaxf((float)bound.high, 0)},
                        dtype);
}

static bool needs_scale(const wick_node *node) {
  return wick_meets_delegate(node) || node->integer_io;
}

/* Spread over what each float input can hold. */
static wick_samples seeded_samples(wick_context *ctx, const wick_graph *graph,
                                   const wick_quant *quants) {
  enum { COUNT = 4 };
  wick_samples samples = {0};
  for (size_t s = 0; s < COUNT; s++) {
    wick_tensor *inputs = WICK_NEW(ctx, wick_tensor, graph->inputs.count);
    for (size_t i = 0; i < graph->inputs.count; i++) {
      const wick_node *input = graph->inputs.items[i];
      wick_bound span =
          quants[input->id].scale != 0 ? span_of(quants[input->id]) : (wick_bound){-1, 1};
      inputs[i] = wick_tensor_new(ctx, input->type.dtype, input->type.shape);
      if (input->type.dtype != WICK_F32)
        continue;
      wick_fill_randomly(&inputs[i], s * graph->inputs.count + i);
      for (float *x = inputs[i].data, *end = x + wick_size(input); x < end; x++)
        *x = (float)(*x < 0 ? -*x * span.low : *x * span.high);
    }
    WICK_PUSH(ctx, &samples, (wick_sample){"a seeded sample", inputs, s == 0});
  }
  return samples;
}

typedef struct usage {
  const wick_quant *quants;
  const bool *is_derived;
  int *votes; /* by id: the samples in which it takes few levels, less those in which it takes many
               */
} usage;

static void watch_usage(void *user, const wick_node *node, const void *data) {
  const usage *u = user;
  float largest = 0;
  for (int64_t i = 0; u->is_derived[node->id] && i < wick_size(node); i++)
    largest = fmaxf(largest, fabsf(((const float *)data)[i]));
  if (largest > 0)
    u->votes[node->id] += largest < WICK_FEWEST_DERIVED_LEVELS * u->quants[node->id].scale ? 1 : -1;
}

/* A bound holds for any input, and may lie so far out that real values round to nothing. */
static const wick_node *find_loose_bound(const wick_graph *graph, const wick_quant *quants,
                                         const bool *is_derived, wick_samples samples) {
  wick_context *scratch = wick_context_child(graph->ctx);
  usage u = {quants, is_derived, WICK_NEW(scratch, int, graph->id_limit)};
  wick_evaluator *evaluator = wick_evaluator_new(scratch, graph);
  if (!samples.count)
    samples = seeded_samples(scratch, graph, quants);
  WICK_EACH(sample, samples)
    wick_evaluate_sample(evaluator, sample, watch_usage, &u);
  const wick_node *loose = NULL;
  WICK_EACH_NODE_BACKWARDS(node, graph)
    loose = u.votes[node->id] > 0 ? node : loose;
  wick_context_destroy(scratch);
  return loose;
}

const wick_node *wick_complete_scales(wick_graph *graph, wick_samples samples) {
  wick_context *ctx = graph->ctx;
  wick_quant *quants = WICK_NEW(ctx, wick_quant, graph->id_limit);
  wick_bound *bounds = WICK_NEW(ctx, wick_bound, graph->id_limit);
  bool *is_derived = WICK_NEW(ctx, bool, graph->id_limit), derives = false;

  WICK_EACH_NODE_BACKWARDS(node, graph) {
    const wick_node *user = wick_only_user(node);
    quants[node->id] = node->quant;
    if (node->quant.scale == 0 && node->type.dtype == WICK_F32 && user && only_selects(user))
      quants[node->id] = quants[user->id];
  }
  WICK_EACH_NODE(node, graph) {
    wick_quant *quant = &quants[node->id];
    if (node->type.dtype != WICK_F32) {
      bounds[node->id] = (wick_bound){-INFINITY, INFINITY};
    } else if (quant->scale != 0 && !WICK_IS(node, constant)) {
      bounds[node->id] = span_of(*quant);
    } else {
      bounds[node->id] = wick_bound_of(ctx, node, bounds);
      *quant = !WICK_IS(node, constant) ? derive(node, quants, bounds[node->id])
               : node->given            ? node->quant
                                        : (wick_quant){0};
      if (WICK_IS(node, constant) || !needs_scale(node))
        continue;
      if (quant->scale == 0)
        return node;
      is_derived[node->id] = quant->dtype == WICK_I16;
      derives |= is_derived[node->id];
    }
  }
  const wick_node *loose = derives ? find_loose_bound(graph, quants, is_derived, samples) : NULL;
  if (loose) {
    WICK_EACH_NODE(node, graph)
      node->bits = is_derived[node->id] && wick_computes(node) ? 16 : node->bits;
    return loose;
  }
  WICK_EACH_NODE(node, graph) {
    node->quant = quants[node->id];
    if (wick_needs_weights(node))
      node->weights = wick_given_weights(ctx, node);
    if (wick_needs_weights(node) && !node->weights)
      node->weights = wick_quantize_weights(ctx, node, (wick_weight_format){8}, (wick_moments){0});
  }
  return NULL;
}
