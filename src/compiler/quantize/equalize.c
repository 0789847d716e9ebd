/* Cross-layer equalisation and outlier smoothing, which are one rewrite. A tensor has one scale, so
 * its narrow channels get few levels. The constants that produce such a channel can stretch it, and
 * those that read it can shrink it back, as long as all between commutes with a positive factor. */
#include "compiler/quantize/equalize.h"

#include <math.h>

#include "base/disjoint_sets.h"
#include "compiler/ir/ops/ops.h"
#include "compiler/policy/policy.h"
#include "compiler/quantize/twins.h"

enum { STEPS_PER_OCTAVE = 4, MOST_OCTAVES = 24 };

/* Weights that need no rounding would lose that, unless each channel has its own filter. */
static bool absorbs(const wick_node *node) {
  return node->in_count > 0 && wick_gain_rule_of(node, 0) == WICK_GAIN_ABSORBED &&
         !(wick_needs_weights(node) && wick_dim(node->in[1], 1) > 1 &&
           wick_has_exact_weights(node));
}

static bool may_stretch(const wick_node *node) {
  return node->type.dtype == WICK_F32 && wick_rank(node) > 0 && wick_dim(node, -1) > 1 &&
         wick_is_delegated(node) && node->quant.scale == 0;
}

/* The first recipes stretched channels across a ReLU6 too. */
static wick_gain_rule gain_rule(const wick_graph *graph, const wick_node *node, int index) {
  if (wick_predates(graph, 2) && WICK_IS(node, clamp) && node->attrs.low == 0 &&
      node->attrs.high > 0)
    return WICK_GAIN_PASSES;
  return wick_gain_rule_of(node, index);
}

/* Joins the values that must share their factors. Returns, by id, those that can have none. */
static bool *join_values(wick_context *ctx, const wick_graph *graph, wick_sets sets) {
  bool *is_fixed = WICK_NEW(ctx, bool, graph->id_limit);
  WICK_EACH_NODE(node, graph) {
    bool is_free = may_stretch(node);
    if (is_free && absorbs(node))
      continue;
    is_fixed[node->id] = !is_free;
    for (int i = 0; i < node->in_count; i++) {
      const wick_node *x = node->in[i];
      wick_gain_rule rule = is_free ? gain_rule(graph, node, i) : WICK_GAIN_BLOCKED;
      bool joins = rule == WICK_GAIN_PASSES || rule == WICK_GAIN_ADDS;
      is_fixed[x->id] |= !joins;
      is_fixed[node->id] |= !joins && rule != WICK_GAIN_INDEPENDENT;
      if (joins && !WICK_IS(x, constant))
        wick_join_sets(sets, x->id, node->id);
    }
  }
  const wick_node **twins = wick_find_twins(ctx, graph);
  WICK_EACH_NODE(node, graph)
    if (twins[node->id]) {
      wick_join_sets(sets, node->id, twins[node->id]->id);
      wick_join_sets(sets, node->in[0]->id, twins[node->id]->in[0]->id);
    }
  return is_fixed;
}

wick_regions wick_find_regions(wick_context *ctx, const wick_graph *graph) {
  wick_context *scratch = wick_context_child(ctx);
  wick_sets sets = wick_sets_new(scratch, graph->id_limit);
  size_t *numbers = WICK_NEW(scratch, size_t, graph->id_limit); /* of a root's region, from 1 */
  bool *is_fixed = join_values(scratch, graph, sets);
  WICK_EACH_NODE(node, graph)
    is_fixed[wick_set_of(sets, node->id)] |= is_fixed[node->id];
  wick_regions regions = {0};
  WICK_EACH_NODE(node, graph) {
    size_t root = wick_set_of(sets, node->id);
    if (is_fixed[root])
      continue;
    if (!numbers[root]) {
      size_t channels = (size_t)wick_dim(node, -1);
      WICK_PUSH(ctx, &regions.list, (wick_region){{0}, channels, regions.channels});
      regions.channels += channels;
      numbers[root] = regions.list.count;
    }
    WICK_PUSH(ctx, &regions.list.items[numbers[root] - 1].members, node);
  }
  wick_context_destroy(scratch);
  return regions;
}

/* A convolution's weight, as [outputs, inputs of a group, taps]. */
typedef struct kernel {
  size_t outputs, inputs, taps, outputs_per_group;
} kernel;

static kernel kernel_of(const wick_node *conv) {
  const int64_t *dims = conv->in[1]->type.shape.dims;
  return (kernel){(size_t)dims[0], (size_t)dims[1], (size_t)(dims[2] * dims[3]),
                  (size_t)(dims[0] / conv->attrs.groups)};
}

/* Adds each input channel's share of the energy of each filter. */
static void weigh_inputs(wick_context *ctx, const wick_node *conv, double *energy) {
  kernel k = kernel_of(conv);
  const float *w = conv->in[1]->attrs.tensor.data;
  float *row = WICK_NEW(ctx, float, k.inputs);
  for (size_t o = 0; o < k.outputs; o++) {
    double total = 0;
    for (size_t i = 0; i < k.inputs; i++) {
      row[i] = 0;
      for (size_t tap = 0; tap < k.taps; tap++, w++)
        row[i] += *w * *w;
      total += row[i];
    }
    double *group = energy + o / k.outputs_per_group * k.inputs, share = total > 0 ? 1 / total : 0;
    for (size_t i = 0; i < k.inputs; i++)
      group[i] += row[i] * share;
  }
}

/* How far each channel can stretch before it leaves the range of any tensor that it is part of. */
static double *find_room(wick_context *ctx, const wick_region *region,
                         const wick_extremes *extremes, size_t samples) {
  double *room = WICK_NEW(ctx, double, region->channels), widest = 0;
  for (size_t c = 0; c < region->channels; c++)
    room[c] = INFINITY;
  WICK_EACH(member, region->members) {
    const wick_extremes *e = &extremes[(*member)->id];
    if (wick_follows_user(*member))
      continue;
    double span = (double)fmaxf(e->all.high, 0) - fminf(e->all.low, 0);
    double high = fmax(e->all.high, span / 4), low = fmax(-e->all.low, span / 4);
    widest = fmax(widest, span);
    /* The fewer values a channel has shown, the more room unseen ones need. */
    double pixels = (double)wick_size(*member) / (double)region->channels;
    double spare = WICK_SPARE_ROOM + WICK_SPARE_FOR_FEW / sqrt((double)samples * sqrt(pixels));
    for (size_t c = 0; c < region->channels; c++)
      room[c] = fmin(room[c], 1 / (spare * fmax(e->highs[c] / high, -e->lows[c] / low)));
  }
  /* A channel that a ReLU has hardly let through may yet reach as far as it varies. */
  WICK_EACH(member, region->members) {
    const wick_extremes *e = &extremes[(*member)->id];
    for (size_t c = 0; c < region->channels && wick_follows_user(*member); c++)
      room[c] = fmin(room[c], WICK_SPREAD_PER_REACH * widest / ((double)e->highs[c] - e->lows[c]));
  }
  return room;
}

/* Stretching a channel shrinks the weights that read it, and a filter that reads several channels
 * then has few levels for those. Going half the way, on a logarithmic scale, balances the two. */
static void choose_for_region(wick_context *ctx, const wick_region *region,
                              const wick_extremes *extremes, size_t samples, uint8_t *gains) {
  double *room = find_room(ctx, region, extremes, samples);
  double *energy = WICK_NEW(ctx, double, region->channels), heaviest = 0;
  WICK_EACH(member, region->members) {
    if (!(wick_magnitude(extremes[(*member)->id].all) < WICK_HUGE))
      return;
    WICK_EACH(user, (*member)->users)
      if (WICK_IS(*user, conv) && wick_dim((*user)->in[1], 1) > 1)
        weigh_inputs(ctx, *user, energy);
  }
  for (size_t c = 0; c < region->channels; c++)
    heaviest = fmax(heaviest, sqrt(energy[c]) / room[c]);
  for (size_t c = 0; c < region->channels; c++) {
    double factor = room[c] * (heaviest > 0 ? sqrt(sqrt(energy[c]) / room[c] / heaviest) : 1);
    if (isfinite(factor) && factor > 1)
      gains[c] = (uint8_t)(STEPS_PER_OCTAVE * fmin(log2(factor), MOST_OCTAVES));
  }
}

const uint8_t *wick_choose_gains(wick_context *ctx, wick_regions regions,
                                 const wick_extremes *extremes, size_t samples) {
  uint8_t *gains = WICK_NEW(ctx, uint8_t, regions.channels);
  wick_context *scratch = wick_context_child(ctx);
  WICK_EACH(region, regions.list)
    choose_for_region(scratch, region, extremes, samples, gains + region->offset);
  wick_context_destroy(scratch);
  return gains;
}

static void scale_extremes(wick_extremes *e, const float *factors, size_t channels) {
  wick_range range = {0};
  for (size_t c = 0; c < channels; c++)
    range = (wick_range){fminf(range.low, e->lows[c] * factors[c]),
                         fmaxf(range.high, e->highs[c] * factors[c])};
  e->all = e->finite = e->unmasked = range;
  e->lows = e->highs = NULL;
}

const float **wick_equalize(wick_graph *graph, wick_regions regions, const uint8_t *gains,
                            wick_extremes *extremes) {
  const float **factors_of = WICK_NEW(graph->ctx, const float *, graph->id_limit);
  WICK_EACH(region, regions.list) {
    float *factors = WICK_NEW(graph->ctx, float, region->channels);
    bool changes = false;
    for (size_t c = 0; c < region->channels; c++) {
      factors[c] = (float)exp2((double)gains[region->offset + c] / STEPS_PER_OCTAVE);
      changes |= factors[c] != 1;
    }
    for (size_t i = 0; i < region->members.count && changes; i++) {
      size_t id = region->members.items[i]->id;
      factors_of[id] = factors;
      if (extremes)
        scale_extremes(&extremes[id], factors, region->channels);
    }
  }
  WICK_EACH_NODE(node, graph) {
    const float *before = node->in_count ? factors_of[node->in[0]->id] : NULL;
    const float *after = factors_of[node->id];
    if ((before || after) && wick_gain_rule_of(node, 0) == WICK_GAIN_ABSORBED)
      node->op->rules.absorb(graph->ctx, node, before, after);
    for (int i = 0; i < node->in_count && after; i++)
      if (WICK_IS(node->in[i], constant) && wick_gain_rule_of(node, i) == WICK_GAIN_ADDS)
        wick_scale_channels(graph->ctx, node->in[i], NULL, after);
  }
  return factors_of;
}

void wick_insert_smoothing(wick_graph *graph, wick_positions convs) {
  WICK_EACH_NODE(node, graph)
    WICK_EACH(position, convs) {
      if (node->id != *position || !wick_needs_weights(node))
        continue;
      wick_builder b = wick_builder_before(graph, node);
      int64_t channels = wick_dim(node->in[0], -1);
      wick_node *ones = wick_filled(&b, (wick_type){WICK_F32, WICK_SHAPE(channels, 1, 1, 1)}, 1);
      wick_node *copy = wick_convolve(&b, &wick_op_conv, node->in[0], ones, NULL,
                                      &(wick_attrs){.groups = channels, .nhwc = true});
      wick_set_operand(graph, node, 0, copy);
    }
  wick_sweep(graph);
}
