#include "compiler/quantize/sample_checks.h"

#include <math.h>
#include <string.h>

#include "base/text.h"
#include "base/warnings.h"
#include "compiler/ir/ops/ops.h"
#include "compiler/policy/policy.h"

static const char *sample_name(wick_context *ctx, const wick_sample_source *source,
                               wick_split split, size_t index) {
  wick_samples one = {0};
  wick_read_sample(ctx, source, split, index, &one);
  return one.items[0].name;
}

static float furthest_in(wick_range range) {
  return -range.low > range.high ? range.low : range.high;
}

/* What the samples that have an input give it. */
typedef struct sightings {
  WICK_LIST(wick_range) ranges;
  WICK_LIST(size_t) samples;
  const void *first;
  bool varies;
} sightings;

static void see(wick_context *ctx, sightings *s, const wick_tensor *x, size_t sample) {
  if (!s->first)
    s->first = wick_duplicate(ctx, x->data, wick_type_bytes(x->type));
  s->varies |= memcmp(x->data, s->first, wick_type_bytes(x->type)) != 0;
  WICK_PUSH(ctx, &s->samples, sample);
  if (x->type.dtype == WICK_F32)
    WICK_PUSH(ctx, &s->ranges, wick_extremes_of(x).finite);
}

/* An additive mask has nothing above 0, and is meant to reach far. */
static bool check_ranges(wick_context *ctx, const wick_node *input, const sightings *seen,
                         const wick_sample_source *source, bool *sets_range) {
  const wick_range *ranges = seen->ranges.items;
  size_t count = seen->ranges.count, lowest = 0, highest = 0;
  for (size_t i = 0; i < count; i++) {
    lowest = ranges[i].low < ranges[lowest].low ? i : lowest;
    highest = ranges[i].high > ranges[highest].high ? i : highest;
  }
  wick_range all = {ranges[lowest].low, ranges[highest].high};
  lowest = seen->samples.items[lowest];
  highest = seen->samples.items[highest];
  sets_range[lowest] = sets_range[highest] = true;
  float *magnitudes = WICK_NEW(ctx, float, count);
  for (size_t i = 0; i < count; i++)
    magnitudes[i] = wick_magnitude(ranges[i]);
  wick_sort_floats(magnitudes, count);
  float usual = magnitudes[(count - 1) * 9 / 10];
  if (count < WICK_TAIL || !(usual > 0) || wick_magnitude(all) < WICK_OUTLIER_INPUT * usual ||
      (all.high <= 0 && all.low <= WICK_MASK_VALUE))
    return false;
  wick_warn(ctx, (wick_concern){.subject = input->attrs.name},
            "%s takes input '%s' to %g, where nine samples in ten stay within %.3g of 0; that sets "
            "its range and leaves the others few levels, so remove the sample if it is faulty",
            sample_name(ctx, source, WICK_ALL_SAMPLES, -all.low > all.high ? lowest : highest),
            input->attrs.name, furthest_in(all), usual);
  return true;
}

wick_input_findings wick_check_inputs(wick_context *ctx, const wick_graph *graph,
                                      const wick_sample_source *source) {
  wick_context *scratch = wick_context_child(ctx);
  size_t count = wick_count_samples(source, WICK_ALL_SAMPLES), inputs = graph->inputs.count;
  sightings *seen = WICK_NEW(scratch, sightings, inputs);
  bool *sets_range = WICK_NEW(ctx, bool, count);
  for (size_t s = 0; s < count; s++) {
    wick_context *step = wick_context_child(scratch);
    wick_samples one = {0};
    wick_read_sample(step, source, WICK_ALL_SAMPLES, s, &one);
    for (size_t i = 0; i < inputs; i++)
      if (graph->inputs.items[i]->attrs.method == one.items[0].method)
        see(scratch, &seen[i], &one.items[0].tensors[i], s);
    wick_context_destroy(step);
  }
  wick_input_findings found = {sets_range};
  for (size_t i = 0; i < inputs; i++) {
    const wick_node *input = graph->inputs.items[i];
    if (!input->users.count || wick_size(input) == 0)
      continue;
    if (!seen[i].varies && seen[i].samples.count > 1)
      wick_warn(ctx, (wick_concern){.subject = input->attrs.name},
                "input '%s' is the same in all %zu calibration samples, so the ranges and the "
                "accuracy hold for that value alone; calibrate on values that it takes in use",
                input->attrs.name, seen[i].samples.count);
    else if (input->type.dtype == WICK_F32)
      found.has_outlier |= check_ranges(scratch, input, &seen[i], source, sets_range);
  }
  wick_context_destroy(scratch);
  return found;
}

/* A NaN that a later `where` drops is harmless, so this is no error. */
void wick_warn_of_nan(wick_context *ctx, const wick_graph *graph, const wick_extremes *extremes,
                      const wick_sample_source *source) {
  const wick_node *first = NULL;
  size_t sample = SIZE_MAX;
  WICK_EACH_NODE(node, graph)
    if (extremes[node->id].first_nan < sample && wick_meets_delegate(node)) {
      first = node;
      sample = extremes[node->id].first_nan;
    }
  if (first)
    wick_warn(ctx, (wick_concern){WICK_SPOILS_RESULTS, first->origin},
              "the float model computes NaN here for %s, and integers cannot hold that; check "
              "the sample, unless the model discards this value",
              sample_name(ctx, source, WICK_FITTED_SAMPLES, sample));
}

void wick_check_extremes(wick_context *ctx, const wick_graph *graph, const wick_extremes *extremes,
                         const wick_sample_source *source) {
  WICK_EACH_NODE(node, graph) {
    const wick_extremes *e = &extremes[node->id];
    float usual = wick_magnitude(e->tails[2]);
    if (!wick_is_delegated(node) || node->type.dtype != WICK_F32 || !(usual > 0) ||
        wick_has_low_masks(e) || wick_magnitude(e->tails[0]) < WICK_OUTLIER_VALUE * usual)
      continue;
    wick_warn(ctx, (wick_concern){.origin = node->origin},
              "%s takes this value to %g, where all but two samples stay within %.3g of 0; that "
              "sets its range and leaves the others few levels, so remove the sample if it is "
              "faulty",
              sample_name(ctx, source, WICK_FITTED_SAMPLES, e->widest_sample),
              furthest_in(e->tails[0]), usual);
    return;
  }
}
