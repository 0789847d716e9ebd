/* The range that each value needs. Going backwards from the outputs, each user says between which
 * bounds it can tell values apart: a ReLU above 0, an exponential above -12 or so, and so a
 * softmax's input down to 12 or so below the lowest peak of any row. A mask then saturates
 * harmlessly. */
#include <math.h>

#include "compiler/ir/ops/ops.h"
#include "compiler/policy/policy.h"
#include "compiler/quantize/choices.h"

static wick_choice choose_range(const wick_extremes *e, wick_range need, wick_choice choice) {
  choice.low_saturates = need.low > e->all.low;
  choice.high_saturates = need.high < e->all.high;
  float low = fmaxf(e->all.low, need.low), high = fminf(e->all.high, need.high);
  /* Adding zero makes the sign of a zero the same, whichever was seen first. */
  choice.range = (wick_range){fminf(fabsf(low) < WICK_HUGE ? low : e->finite.low, 0) + 0.0F,
                              fmaxf(fabsf(high) < WICK_HUGE ? high : e->finite.high, 0) + 0.0F};
  choice.averaged = choice.clipped = choice.range;
  bool has_high_masks = choice.high_saturates && wick_has_high_masks(e);
  choice.magnitude =
      fmaxf(fmaxf(-e->unmasked.low, has_high_masks ? e->unmasked.high : e->finite.high), 0);
  return choice;
}

void wick_clamp_constant(wick_context *ctx, wick_node *constant, wick_range range) {
  wick_tensor tensor = wick_tensor_new(ctx, WICK_F32, constant->type.shape);
  for (int64_t i = 0; i < wick_size(constant); i++)
    ((float *)tensor.data)[i] =
        wick_clamp_to(((const float *)constant->attrs.tensor.data)[i], range);
  constant->attrs.tensor = tensor;
}

/* Only where that gains a bit or more, as with a mask. */
static void narrow_constant(wick_graph *graph, wick_node *constant, wick_range all,
                            wick_choice *choice) {
  wick_range range = choice->range;
  if ((choice->low_saturates || choice->high_saturates) &&
      wick_magnitude(all) > 2 * (range.high - range.low))
    wick_clamp_constant(graph->ctx, constant, range);
  else
    choice->low_saturates = choice->high_saturates = false;
}

static bool is_only_weight(const wick_node *constant) {
  WICK_EACH(user, constant->users)
    if (!WICK_IS(*user, conv))
      return false;
  return true;
}

/* Calibration sees neither constants nor outputs. */
static wick_extremes *complete_extremes(wick_context *ctx, const wick_graph *graph,
                                        const wick_extremes *seen) {
  wick_extremes *extremes = wick_duplicate(ctx, seen, graph->id_limit * sizeof *seen);
  WICK_EACH_NODE(node, graph) {
    if (WICK_IS(node, constant) && node->type.dtype == WICK_F32 && !is_only_weight(node))
      extremes[node->id] = wick_extremes_of(&node->attrs.tensor);
    if (WICK_IS(node, output))
      extremes[node->id] = extremes[node->in[0]->id];
  }
  return extremes;
}

void wick_choose_ranges(wick_graph *graph, const wick_extremes *extremes, bool may_widen,
                        wick_choice *choices) {
  wick_context *scratch = wick_context_child(graph->ctx);
  extremes = complete_extremes(scratch, graph, extremes);
  wick_range *needs = WICK_NEW(scratch, wick_range, graph->id_limit);
  WICK_EACH_NODE(node, graph)
    needs[node->id] = WICK_NO_VALUES;
  WICK_EACH_NODE_BACKWARDS(node, graph) {
    wick_choice *choice = &choices[node->id];
    /* State is read again by later calls, which may need any of it. */
    if (node->users.count == 0 || WICK_IS(node, state))
      needs[node->id] = WICK_ALL_VALUES;
    if (node->type.dtype == WICK_F32)
      *choice = choose_range(&extremes[node->id], needs[node->id], *choice);
    if (WICK_IS(node, constant) && node->type.dtype == WICK_F32)
      narrow_constant(graph, node, extremes[node->id].all, choice);
    /* A quarter of a step cannot show. 16 bits have a sign, and a float has 24. */
    int precision = wick_falls_back(node) ? 26 : may_widen || choice->bits > 8 ? 17 : 10;
    wick_demand demand = {scratch, extremes, needs[node->id], choice->range, precision};
    for (int i = 0; i < node->in_count; i++) {
      wick_range need = wick_need_of(&demand, node, i), *all = &needs[node->in[i]->id];
      all->low = isnan(need.low) ? -INFINITY : fminf(all->low, need.low);
      all->high = isnan(need.high) ? INFINITY : fmaxf(all->high, need.high);
    }
  }
  wick_context_destroy(scratch);
}

/* The squared error, in units of one bin, of keeping the bins from `first` to `last`. */
static double clipping_error(const uint64_t *histogram, int first, int last, double rounded) {
  double step = (last - first + 1) / 255.0, error = 0;
  for (int bin = 0; bin < first; bin++)
    error += (double)histogram[bin] * (first - bin - 0.5) * (first - bin - 0.5);
  for (int bin = last + 1; bin < WICK_BINS; bin++)
    error += (double)histogram[bin] * (bin - last - 0.5) * (bin - last - 0.5);
  return error + rounded * step * step / 12;
}

wick_range wick_least_error_range(wick_range range, const uint64_t *histogram, double roundings) {
  enum { STRIDE = 4 };
  float width = (range.high - range.low) / WICK_BINS;
  int zero = WICK_MIN((int)(-range.low / width), WICK_BINS - 1), first = 0, last = WICK_BINS - 1;
  double rounded = 0;
  for (int bin = 0; bin < WICK_BINS; bin++)
    rounded += bin == zero ? 0 : roundings * (double)histogram[bin];
  /* The error is convex in each end. */
  double least = clipping_error(histogram, first, last, rounded);
  for (;;) {
    double higher = first + STRIDE < (zero + 1) * 3 / 4
                        ? clipping_error(histogram, first + STRIDE, last, rounded)
                        : INFINITY;
    double lower = last - STRIDE > zero + (WICK_BINS - zero) / 4
                       ? clipping_error(histogram, first, last - STRIDE, rounded)
                       : INFINITY;
    if (fmin(higher, lower) >= least)
      break;
    least = fmin(higher, lower);
    first += higher < lower ? STRIDE : 0;
    last -= higher < lower ? 0 : STRIDE;
  }
  return (wick_range){fminf(range.low + (float)first * width, 0),
                      fmaxf(range.high - (float)(WICK_BINS - 1 - last) * width, 0)};
}

static bool lies_on_lattice(wick_samples samples, size_t input, float step) {
  WICK_EACH(sample, samples) {
    const wick_tensor *tensor = &sample->tensors[input];
    const float *x = tensor->data;
    for (int64_t i = 0, count = wick_elements(tensor->type.shape); i < count; i++)
      if (!(fabsf(x[i] / step - rintf(x[i] / step)) < 0.01F))
        return false;
  }
  return true;
}

/* Pixels and features often were bytes once. If the data does not reach both ends, a range from its
 * extremes would round every one of them. Spare levels go to both ends, in proportion. */
bool wick_fit_lattice(wick_range *range, wick_samples samples, size_t input) {
  enum { MOST_STEPS = 255, FEWEST_STEPS = 64 };
  for (int steps = MOST_STEPS; steps >= FEWEST_STEPS && range->high > range->low; steps--) {
    float step = (range->high - range->low) / (float)steps;
    if (!lies_on_lattice(samples, input, step))
      continue;
    float low = rintf(range->low / step * MOST_STEPS / (float)steps);
    if (steps < MOST_STEPS)
      *range = (wick_range){low * step, (low + MOST_STEPS) * step};
    return true;
  }
  return false;
}

/* The greatest of n samples' extremes grows with log n, by the mean gap among the outermost. */
static float headroom_of(const float *ends, size_t count, double growth) {
  float gaps = 0;
  for (size_t i = 0; i + 1 < count; i++)
    gaps += (ends[i] - ends[count - 1]) / (float)(count - 1);
  float share = gaps / ends[0] * (float)log(growth);
  return ends[0] > 0 && share > 0 ? fminf(1 + share, WICK_MOST_HEADROOM) : 1;
}

static float stretched(float end, float headroom, double bound) {
  double most = fmax(fabs(bound), fabsf(end));
  return copysignf((float)fmin(fabsf(end) * headroom, most), end);
}

void wick_add_headroom(const wick_graph *graph, const wick_extremes *extremes, size_t samples,
                       const bool *is_exact, wick_choice *choices) {
  wick_context *scratch = wick_context_child(graph->ctx);
  wick_bound *bounds = WICK_NEW(scratch, wick_bound, graph->id_limit);
  bool *remembers = WICK_NEW(scratch, bool, graph->id_limit);
  size_t count = WICK_MIN(samples, WICK_TAIL);
  WICK_EACH_NODE(node, graph) {
    /* A product's bound says little, and takes a pass over its weights. */
    bounds[node->id] = node->type.dtype != WICK_F32 || node->op->terms ||
                               (WICK_IS(node, constant) && is_only_weight(node))
                           ? WICK_UNBOUNDED
                           : wick_bound_of(scratch, node, bounds);
    remembers[node->id] = WICK_IS(node, state);
    for (int i = 0; i < node->in_count && !node->op->terms; i++)
      remembers[node->id] |= remembers[node->in[i]->id];
    if (node->type.dtype != WICK_F32 || WICK_IS(node, constant) || is_exact[node->id])
      continue;
    const wick_extremes *e = &extremes[(WICK_IS(node, output) ? node->in[0] : node)->id];
    float lows[WICK_TAIL], highs[WICK_TAIL];
    for (size_t i = 0; i < count; i++) {
      lows[i] = -e->tails[i].low;
      highs[i] = e->tails[i].high;
    }
    double settled = fmax(WICK_SETTLED_SAMPLES, WICK_SETTLED_VALUES / (double)wick_size(node));
    double growth =
        settled / (double)samples / (remembers[node->id] ? WICK_SHARE_OF_STATE_SAMPLES : 1);
    wick_choice *c = &choices[node->id];
    float below = c->low_saturates ? 1 : headroom_of(lows, count, growth);
    float above = c->high_saturates ? 1 : headroom_of(highs, count, growth);
    wick_range *ranges[] = {&c->range, &c->clipped, &c->averaged};
    for (size_t i = 0; i < WICK_COUNT(ranges); i++)
      *ranges[i] = (wick_range){stretched(ranges[i]->low, below, bounds[node->id].low),
                                stretched(ranges[i]->high, above, bounds[node->id].high)};
  }
  wick_context_destroy(scratch);
}
