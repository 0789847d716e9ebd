/* The range that each value needs. Going backwards from the outputs, each user says between which
 * bounds it can tell values apart: a ReLU above 0, an exponential above -12 or so, and so a
 * softmax's input down to 12 or so below the lowest peak of any row. A mask then saturates
 * harmlessly. */
#include <math.h>
#include <stdlib.h>

#include "compiler/quantize/quantizer.h"

static const wick_range EVERYTHING = {-INFINITY, INFINITY};
/* Room for rounding at the point where a function turns flat, and for unseen data. */
static const float FLAT_MARGIN = 0.125F;
/* Values down to here, with none between them and a mask's, are not that mask's tail. */
static const float LOWEST_UNMASKED = -1000;

enum { EVEN_POINTS = 1024, POINTS_PER_OCTAVE = 8, OCTAVES = 16, FINEST_OCTAVE = -2 };

typedef struct ranger {
  wick_context *ctx;
  wick_extremes *extremes;
  wick_range *needs;
  wick_choice *choices;
  bool may_widen;
} ranger;

static float clamped(float x, wick_range range) {
  return x < range.low ? range.low : x > range.high ? range.high : x;
}

static float low_without_masks(const wick_extremes *e) {
  return e->unmasked_low > LOWEST_UNMASKED && isfinite(e->unmasked_low) ? e->unmasked_low
                                                                        : e->all.low;
}

static int ascending(const void *a, const void *b) {
  return (*(const float *)a > *(const float *)b) - (*(const float *)a < *(const float *)b);
}

/* Closer than a table's own, and reaching out to any mask. */
static wick_tensor test_points(wick_context *ctx, const wick_extremes *e) {
  wick_range all = {fmaxf(e->all.low, -WICK_HUGE), fminf(e->all.high, WICK_HUGE)};
  wick_range even = {fmaxf(low_without_masks(e), e->finite.low), e->finite.high};
  int count = EVEN_POINTS + 2 * (POINTS_PER_OCTAVE * OCTAVES + 1);
  wick_tensor points = wick_tensor_new(ctx, WICK_F32, WICK_SHAPE(count));
  float *x = points.data;
  for (int i = 0; i < EVEN_POINTS; i++)
    *x++ = clamped(even.low + (even.high - even.low) * (float)i / (EVEN_POINTS - 1), all);
  for (int i = 0; i < POINTS_PER_OCTAVE * OCTAVES; i++) {
    float magnitude = ldexpf(1 + (float)(i % POINTS_PER_OCTAVE) / POINTS_PER_OCTAVE,
                             FINEST_OCTAVE + i / POINTS_PER_OCTAVE);
    *x++ = clamped(magnitude, all);
    *x++ = clamped(-magnitude, all);
  }
  x[0] = all.low;
  x[1] = all.high;
  qsort(points.data, (size_t)count, sizeof(float), ascending);
  return points;
}

/* Between the ends at which the function is flat to within its result's precision. */
static wick_range function_need(const ranger *r, const wick_node *function) {
  const wick_extremes *e = &r->extremes[function->in[0]->id];
  const wick_choice *result = &r->choices[function->id];
  if (function->type.dtype != WICK_F32 || !(e->finite.low < e->finite.high))
    return EVERYTHING;
  wick_context *scratch = wick_context_child(r->ctx);
  wick_tensor points = test_points(scratch, e);
  const float *x = points.data, *y = wick_apply_to_tensor(scratch, function, points)->data;
  wick_range seen = result->range, need = EVERYTHING;
  float tolerance = ldexpf(seen.high - seen.low, r->may_widen || result->bits > 8 ? -17 : -10);
  int64_t last = points.type.shape.dims[0] - 1, low = 0, high = last;
  while (low < last && fabsf(clamped(y[low + 1], seen) - clamped(y[0], seen)) <= tolerance)
    low++;
  while (high > 0 && fabsf(clamped(y[high - 1], seen) - clamped(y[last], seen)) <= tolerance)
    high--;
  if (low < high && x[low] > x[0])
    need.low = x[low] - FLAT_MARGIN * fabsf(x[low]);
  if (low < high && x[high] < x[last])
    need.high = x[high] + FLAT_MARGIN * fabsf(x[high]);
  wick_context_destroy(scratch);
  return need;
}

/* So far below a row's peak that all its elements together would be lost in the result's rounding.
 * The peak of a row that is all mask is of no interest. */
static wick_range softmax_need(const ranger *r, const wick_node *softmax) {
  float peak = r->extremes[softmax->id].lowest_peak;
  float levels = ldexpf(1, r->may_widen || r->choices[softmax->id].bits > 8 ? 17 : 10);
  float depth = logf(levels * (float)wick_dim(softmax, softmax->attrs.axis));
  return peak > LOWEST_UNMASKED && isfinite(peak) ? (wick_range){fminf(peak, 0) - depth, INFINITY}
                                                  : EVERYTHING;
}

/* What `user` needs of its operand number `index`. NaN stands for no bound. */
static wick_range need_of(const ranger *r, const wick_node *user, int index) {
  if (WICK_IS(user, function))
    return function_need(r, user);
  if (user->type.dtype != WICK_F32)
    return EVERYTHING;
  wick_range need = r->needs[user->id];
  wick_range other = user->in_count == 2 ? r->extremes[user->in[1 - index]->id].all : EVERYTHING;
  double factor;
  if (WICK_IS(user, clamp)) {
    wick_range bounds = {(float)user->attrs.low, (float)user->attrs.high};
    return (wick_range){clamped(need.low, bounds), clamped(need.high, bounds)};
  }
  if (WICK_IS(user, amax) || WICK_IS(user, max_pool))
    return (wick_range){fmaxf(need.low, fminf(r->extremes[user->id].all.low, 0)), need.high};
  if (wick_selects(user) || WICK_IS(user, where) || WICK_IS(user, minimum) ||
      WICK_IS(user, maximum))
    return need;
  if (WICK_IS(user, softmax))
    return softmax_need(r, user);
  /* The other operand may come to lie anywhere in its range, which holds zero. */
  other = (wick_range){fminf(other.low, 0), fmaxf(other.high, 0)};
  if (WICK_IS(user, add))
    return (wick_range){need.low - other.high, need.high - other.low};
  if (WICK_IS(user, sub))
    return index == 0 ? (wick_range){need.low + other.low, need.high + other.high}
                      : (wick_range){other.low - need.high, other.high - need.low};
  if (WICK_IS(user, mul) && index == 0 && wick_is_uniform(user->in[1], &factor) && factor != 0) {
    float a = (float)(need.low / factor), b = (float)(need.high / factor);
    return factor > 0 ? (wick_range){a, b} : (wick_range){b, a};
  }
  return EVERYTHING;
}

static wick_choice choose_range(const wick_extremes *e, wick_range need, wick_choice choice) {
  choice.low_saturates = need.low > e->all.low;
  choice.high_saturates = need.high < e->all.high;
  float low = fmaxf(e->all.low, need.low), high = fminf(e->all.high, need.high);
  /* Adding zero makes the sign of a zero the same, whichever was seen first. */
  choice.range = (wick_range){fminf(fabsf(low) < WICK_HUGE ? low : e->finite.low, 0) + 0.0F,
                              fmaxf(fabsf(high) < WICK_HUGE ? high : e->finite.high, 0) + 0.0F};
  choice.averaged = choice.clipped = choice.range;
  choice.magnitude = fmaxf(fmaxf(-e->unmasked_low, e->finite.high), 0);
  return choice;
}

void wick_clamp_constant(wick_context *ctx, wick_node *constant, wick_range range) {
  wick_tensor tensor = wick_tensor_new(ctx, WICK_F32, constant->type.shape);
  for (int64_t i = 0; i < wick_size(constant); i++)
    ((float *)tensor.data)[i] = clamped(((const float *)constant->attrs.tensor.data)[i], range);
  constant->attrs.tensor = tensor;
}

/* Only where that gains a bit or more, as with a mask. */
static void narrow_constant(wick_graph *graph, wick_node *constant, wick_range all,
                            wick_choice *choice) {
  wick_range range = choice->range;
  if ((choice->low_saturates || choice->high_saturates) &&
      fmaxf(-all.low, all.high) > 2 * (range.high - range.low))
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

void wick_choose_ranges(wick_graph *graph, const wick_extremes *extremes, bool may_widen,
                        wick_choice *choices) {
  wick_context *scratch = wick_context_child(graph->ctx);
  ranger r = {scratch, wick_duplicate(scratch, extremes, graph->id_limit * sizeof *extremes),
              WICK_NEW(scratch, wick_range, graph->id_limit), choices, may_widen};
  WICK_EACH_NODE(node, graph) {
    wick_extremes *e = &r.extremes[node->id];
    r.needs[node->id] = (wick_range){INFINITY, -INFINITY};
    if (WICK_IS(node, constant) && node->type.dtype == WICK_F32 && !is_only_weight(node))
      *e = wick_extremes_of(&node->attrs.tensor);
    if (WICK_IS(node, output))
      *e = r.extremes[node->in[0]->id];
  }
  WICK_EACH_NODE_BACKWARDS(node, graph) {
    /* State is read again by later calls, which may need any of it. */
    if (node->users.count == 0 || WICK_IS(node, state))
      r.needs[node->id] = EVERYTHING;
    if (node->type.dtype == WICK_F32)
      choices[node->id] = choose_range(&r.extremes[node->id], r.needs[node->id], choices[node->id]);
    if (WICK_IS(node, constant) && node->type.dtype == WICK_F32)
      narrow_constant(graph, node, r.extremes[node->id].all, &choices[node->id]);
    for (int i = 0; i < node->in_count; i++) {
      wick_range need = need_of(&r, node, i), *all = &r.needs[node->in[i]->id];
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
