/* Cross-layer equalisation and outlier smoothing, which are one rewrite. A tensor has one scale, so
 * its narrow channels get few levels. The constants that produce such a channel can stretch it, and
 * those that read it can shrink it back, as long as all between commutes with a positive factor. */
#include <math.h>

#include "compiler/lower/lower.h"
#include "compiler/quantize/quantizer.h"

enum { STEPS_PER_OCTAVE = 4, MOST_OCTAVES = 24 };
/* Margins for unseen data, as factors. find_room() says what each is for. */
static const double SPARE_ROOM = 1.25, SPARE_FOR_FEW = 8, SPREAD_PER_REACH = 3;

static bool is_own_constant(const wick_node *x) {
  return WICK_IS(x, constant) && x->users.count == 1 && x->quant.scale == 0;
}

static bool is_channel_constant(const wick_node *x, const wick_node *user) {
  return is_own_constant(x) && wick_dim(x, -1) == wick_dim(user, -1);
}

/* Whether its constants can change the factors between its first operand and its result. */
static bool absorbs(const wick_node *node) {
  double bias;
  if (WICK_IS(node, conv))
    return wick_needs_weights(node) && is_own_constant(node->in[1]) &&
           (wick_dim(node->in[1], 1) == 1 || !wick_has_exact_weights(node)) &&
           (is_own_constant(node->in[2]) || (wick_is_uniform(node->in[2], &bias) && bias == 0));
  return WICK_IS(node, mul) && is_channel_constant(node->in[1], node) &&
         wick_dim(node->in[0], -1) == wick_dim(node, -1);
}

static bool is_sum(const wick_node *node) {
  return WICK_IS(node, add) || WICK_IS(node, sub);
}

/* Whether factors on that operand's channels come out as the same factors on the result's. */
static bool passes(const wick_node *node, int index) {
  const wick_node *x = node->in[index];
  const wick_attrs *a = &node->attrs;
  int last = wick_rank(node) - 1;
  if (wick_rank(x) == 0 || wick_dim(x, -1) != wick_dim(node, -1))
    return false;
  if (WICK_IS(x, constant))
    return is_sum(node) && is_own_constant(x);
  if (WICK_IS(node, clamp))
    return a->low == 0 && a->high > 0;
  if (WICK_IS(node, mul))
    return index == (wick_size(node->in[1]) > wick_size(node->in[0]));
  if (WICK_IS(node, avg_pool) || WICK_IS(node, max_pool) || WICK_IS(node, resize))
    return a->nhwc;
  if (WICK_IS(node, mean) || WICK_IS(node, sum) || WICK_IS(node, amax))
    return !(a->axes & WICK_AXIS(last));
  if (WICK_IS(node, permute))
    return a->order.dims[last] == last;
  return is_sum(node) || WICK_IS(node, reshape) || WICK_IS(node, slice) || WICK_IS(node, concat) ||
         (WICK_IS(node, pad) && a->value == 0);
}

static size_t find_root(size_t *parents, size_t id) {
  while (parents[id] != id)
    id = parents[id] = parents[parents[id]];
  return id;
}

static bool may_stretch(const wick_node *node) {
  return node->type.dtype == WICK_F32 && wick_rank(node) > 0 && wick_dim(node, -1) > 1 &&
         wick_is_on_npu(node) && node->quant.scale == 0;
}

/* Joins the values that must share their factors. Returns, by id, those that can have none. */
static bool *join_values(wick_context *ctx, const wick_graph *graph, size_t *parents) {
  bool *is_fixed = WICK_NEW(ctx, bool, graph->id_limit);
  WICK_EACH_NODE(node, graph) {
    parents[node->id] = node->id;
    bool is_free = may_stretch(node);
    if (is_free && absorbs(node))
      continue;
    int passed = 0;
    for (int i = 0; i < node->in_count; i++) {
      const wick_node *x = node->in[i];
      bool joins = is_free && passes(node, i);
      passed += joins;
      is_fixed[x->id] |= !joins;
      if (joins && !WICK_IS(x, constant))
        parents[find_root(parents, x->id)] = find_root(parents, node->id);
    }
    is_fixed[node->id] = !is_free || passed < (WICK_IS(node, mul) ? 1 : node->in_count);
  }
  return is_fixed;
}

wick_regions wick_find_regions(wick_context *ctx, const wick_graph *graph) {
  wick_context *scratch = wick_context_child(ctx);
  size_t *parents = WICK_NEW(scratch, size_t, graph->id_limit);
  size_t *numbers = WICK_NEW(scratch, size_t, graph->id_limit); /* of a root's region, from 1 */
  bool *is_fixed = join_values(scratch, graph, parents);
  WICK_EACH_NODE(node, graph)
    is_fixed[find_root(parents, node->id)] |= is_fixed[node->id];
  wick_regions regions = {0};
  WICK_EACH_NODE(node, graph) {
    size_t root = find_root(parents, node->id);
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
    double spare = SPARE_ROOM + SPARE_FOR_FEW / sqrt((double)samples * sqrt(pixels));
    for (size_t c = 0; c < region->channels; c++)
      room[c] = fmin(room[c], 1 / (spare * fmax(e->highs[c] / high, -e->lows[c] / low)));
  }
  /* A channel that a ReLU has hardly let through may yet reach as far as it varies. */
  WICK_EACH(member, region->members) {
    const wick_extremes *e = &extremes[(*member)->id];
    for (size_t c = 0; c < region->channels && wick_follows_user(*member); c++)
      room[c] = fmin(room[c], SPREAD_PER_REACH * widest / ((double)e->highs[c] - e->lows[c]));
  }
  return room;
}

/* Stretching a channel shrinks the weights that read it, and a filter that reads several channels
 * then has few levels for those. Going half the way, on a logarithmic scale, balances the two. */
static void choose_for_region(wick_context *ctx, const wick_region *region,
                              const wick_extremes *extremes, size_t samples, uint8_t *stretches) {
  double *room = find_room(ctx, region, extremes, samples);
  double *energy = WICK_NEW(ctx, double, region->channels), heaviest = 0;
  WICK_EACH(member, region->members) {
    if (!(fmaxf(-extremes[(*member)->id].all.low, extremes[(*member)->id].all.high) < WICK_HUGE))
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
      stretches[c] = (uint8_t)(STEPS_PER_OCTAVE * fmin(log2(factor), MOST_OCTAVES));
  }
}

const uint8_t *wick_choose_stretches(wick_context *ctx, wick_regions regions,
                                     const wick_extremes *extremes, size_t samples) {
  uint8_t *stretches = WICK_NEW(ctx, uint8_t, regions.channels);
  wick_context *scratch = wick_context_child(ctx);
  WICK_EACH(region, regions.list)
    choose_for_region(scratch, region, extremes, samples, stretches + region->offset);
  wick_context_destroy(scratch);
  return stretches;
}

static float *rewrite_constant(wick_context *ctx, wick_node *constant) {
  wick_tensor *tensor = &constant->attrs.tensor;
  return tensor->data = wick_duplicate(ctx, tensor->data, wick_type_bytes(tensor->type));
}

/* Here and below, NULL stands for factors of 1. */
static void scale_channels(wick_context *ctx, wick_node *constant, const float *before,
                           const float *after) {
  float *values = rewrite_constant(ctx, constant);
  for (int64_t i = 0, channels = wick_dim(constant, -1); i < wick_size(constant); i++)
    values[i] *= (after ? after[i % channels] : 1) / (before ? before[i % channels] : 1);
}

static void scale_conv(wick_context *ctx, wick_node *conv, const float *before,
                       const float *after) {
  kernel k = kernel_of(conv);
  float *w = rewrite_constant(ctx, conv->in[1]);
  for (size_t o = 0; o < k.outputs; o++) {
    const float *group = before ? before + o / k.outputs_per_group * k.inputs : NULL;
    for (size_t i = 0; i < k.inputs; i++) {
      float factor = (after ? after[o] : 1) / (group ? group[i] : 1);
      for (size_t tap = 0; tap < k.taps; tap++)
        *w++ *= factor;
    }
  }
  scale_channels(ctx, conv->in[2], NULL, after);
}

static void stretch_extremes(wick_extremes *e, const float *factors, size_t channels) {
  wick_range range = {0};
  for (size_t c = 0; c < channels; c++)
    range = (wick_range){fminf(range.low, e->lows[c] * factors[c]),
                         fmaxf(range.high, e->highs[c] * factors[c])};
  *e = (wick_extremes){range, range, range.low};
}

void wick_equalize(wick_graph *graph, wick_regions regions, const uint8_t *stretches,
                   wick_extremes *extremes) {
  wick_context *scratch = wick_context_child(graph->ctx);
  const float **factors_of = WICK_NEW(scratch, const float *, graph->id_limit);
  WICK_EACH(region, regions.list) {
    float *factors = WICK_NEW(scratch, float, region->channels);
    bool changes = false;
    for (size_t c = 0; c < region->channels; c++) {
      factors[c] = (float)exp2((double)stretches[region->offset + c] / STEPS_PER_OCTAVE);
      changes |= factors[c] != 1;
    }
    for (size_t i = 0; i < region->members.count && changes; i++) {
      size_t id = region->members.items[i]->id;
      factors_of[id] = factors;
      if (extremes)
        stretch_extremes(&extremes[id], factors, region->channels);
    }
  }
  WICK_EACH_NODE(node, graph) {
    const float *before = node->in_count ? factors_of[node->in[0]->id] : NULL;
    const float *after = factors_of[node->id];
    if ((before || after) && WICK_IS(node, conv))
      scale_conv(graph->ctx, node, before, after);
    else if ((before || after) && absorbs(node))
      scale_channels(graph->ctx, node->in[1], before, after);
    else
      for (int i = 0; i < node->in_count && after && is_sum(node); i++)
        if (WICK_IS(node->in[i], constant))
          scale_channels(graph->ctx, node->in[i], NULL, after);
  }
  wick_context_destroy(scratch);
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
      if (!wick_broken_limit(graph->ctx, graph->target, copy))
        wick_set_operand(graph, node, 0, copy);
    }
  wick_sweep(graph);
}
