#include "compiler/quantize/given.h"

#include <math.h>

#include "compiler/lower/partition.h"
#include "compiler/ops/ops.h"
#include "compiler/quantize/quantize.h"

bool wick_has_given_scales(const wick_graph *graph) {
  WICK_EACH_NODE(node, graph)
    if (node->quant.scale != 0 && wick_computes(node))
      return true;
  return false;
}

/* The step of weights that were rounded before: the finest on which they all lie, or 0. */
static float find_grid(const float *weights, int64_t count) {
  float largest = 0;
  for (int64_t i = 0; i < count; i++)
    largest = fmaxf(largest, fabsf(weights[i]));
  for (int levels = 128; levels > 0 && isnormal(largest / 128); levels--) {
    float step = largest / (float)levels;
    int64_t i = 0;
    while (i < count && fabsf(remainderf(weights[i], step)) < step / 1024 &&
           weights[i] / step < (float)INT8_MAX + 0.5F)
      i++;
    if (i == count)
      return step;
  }
  return 0;
}

/* Channels that lie on no grid, or whose bias needs a coarser one, are rounded as usual. */
static const wick_weights *keep_weights(wick_context *ctx, const wick_node *conv) {
  const float *real = conv->in[1]->attrs.tensor.data;
  int64_t channels = wick_size(conv->in[2]), count = wick_size(conv->in[1]) / channels;
  wick_weights weights = *wick_quantize_weights(ctx, conv, 8);
  int8_t *values = wick_duplicate(ctx, weights.values, (size_t)(channels * count));
  float *scales = wick_duplicate(ctx, weights.scales, (size_t)channels * sizeof(float));
  for (int64_t c = 0; c < channels; c++) {
    float step = find_grid(real + c * count, count);
    if (step < scales[c] * 0.99F)
      continue;
    scales[c] = step;
    for (int64_t i = c * count; i < (c + 1) * count; i++)
      values[i] = (int8_t)lrintf(real[i] / step);
  }
  weights.values = values;
  weights.scales = scales;
  return wick_duplicate(ctx, &weights, sizeof weights);
}

static bool only_selects(const wick_node *node) {
  return (wick_has(node, WICK_MOVES) && !node->attrs.accumulate) || WICK_IS(node, clamp) ||
         WICK_IS(node, max_pool) || WICK_IS(node, output);
}

static wick_bound span_of(wick_quant quant) {
  return (wick_bound){(double)(wick_dtype_min(quant.dtype) - quant.zero_point) * quant.scale,
                      (double)(wick_dtype_max(quant.dtype) - quant.zero_point) * quant.scale};
}

static wick_quant derive(const wick_node *node, const wick_quant *quants, wick_bound bound) {
  wick_quant before = node->in_count ? quants[node->in[0]->id] : (wick_quant){0};
  wick_dtype dtype = node->integer_io == 8 ? WICK_I8 : WICK_I16;
  bool averages = WICK_IS(node, avg_pool) || WICK_IS(node, resize);
  if ((only_selects(node) || averages) && before.scale != 0 && bound.low >= span_of(before).low &&
      bound.high <= span_of(before).high && (!node->integer_io || before.dtype == dtype))
    return before;
  if (!isfinite(bound.high - bound.low))
    return (wick_quant){0};
  return wick_quant_for((wick_range){fminf((float)bound.low, 0), fmaxf((float)bound.high, 0)},
                        dtype);
}

static bool needs_scale(const wick_node *node) {
  WICK_EACH(user, node->users)
    if (wick_is_on_npu(*user))
      return true;
  return wick_is_on_npu(node) || node->integer_io;
}

const wick_node *wick_complete_scales(wick_graph *graph) {
  wick_context *ctx = graph->ctx;
  wick_quant *quants = WICK_NEW(ctx, wick_quant, graph->id_limit);
  wick_bound *bounds = WICK_NEW(ctx, wick_bound, graph->id_limit);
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
      *quant = WICK_IS(node, constant) ? (wick_quant){0} : derive(node, quants, bounds[node->id]);
      if (quant->scale == 0 && !WICK_IS(node, constant) && needs_scale(node))
        return node;
    }
  }
  WICK_EACH_NODE(node, graph) {
    node->quant = quants[node->id];
    if (WICK_IS(node, conv) && wick_is_on_npu(node))
      node->weights = keep_weights(ctx, node);
  }
  return NULL;
}
