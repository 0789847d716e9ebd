/* The two kinds of outlier that trained transformers have: channels of the residual stream, which
 * show in a norm's results, and massive neurons. */
#include <math.h>

#include "compiler/edit/neurons.h"
#include "compiler/edit/rotation.h"
#include "compiler/edit/survey.h"
#include "compiler/ir/ops/ops.h"
#include "compiler/policy/policy.h"

typedef struct survey {
  float **peaks; /* by id, and then by channel: of what the layers that can be split read */
  bool has_outlier_channels;
} survey;

/* A norm's results have a mean square of 1, so none passes the root of their number. */
static bool shows_outlier(const wick_node *norm, const void *data) {
  wick_range range = wick_range_of(&(wick_tensor){norm->type, (void *)data});
  double most = sqrt(WICK_OUTLIER_ENERGY * (double)wick_dim(norm, -1));
  return wick_magnitude(range) > fmin(WICK_OUTLIER_CHANNEL, most);
}

static void watch(void *user, const wick_node *node, const void *data) {
  survey *s = user;
  s->has_outlier_channels |= wick_is_row_norm(node) && shows_outlier(node, data);
  float *peaks = s->peaks[node->id];
  const float *x = data;
  for (int64_t left = peaks ? wick_size(node) : 0; left > 0; left -= wick_dim(node, -1))
    for (int64_t c = 0, width = wick_dim(node, -1); c < width; c++, x++)
      peaks[c] = fabsf(*x) > peaks[c] ? fabsf(*x) : peaks[c];
}

/* Layers with the same weights share their peaks, as they must be split alike to be stored once. */
static wick_nodes find_layers(wick_context *ctx, const wick_graph *graph, float **peaks) {
  wick_nodes layers = {0};
  WICK_EACH_NODE(node, graph) {
    if (!wick_reads_neurons(ctx, graph, node) || wick_dim(node->in[0], -1) <= WICK_FEW_NEURONS)
      continue;
    float **own = &peaks[node->in[0]->id];
    WICK_EACH(earlier, layers)
      if (!*own && wick_same_constant((*earlier)->in[1], node->in[1]))
        *own = peaks[(*earlier)->in[0]->id];
    if (!*own)
      *own = WICK_NEW(ctx, float, (size_t)wick_dim(node->in[0], -1));
    WICK_PUSH(ctx, &layers, node);
  }
  return layers;
}

/* Marks those that are far above all but the few largest. */
static void mark_massive(wick_context *ctx, const float *sizes, size_t count, bool *is_massive) {
  float *sorted = wick_duplicate(ctx, sizes, count * sizeof *sizes);
  wick_sort_floats(sorted, count);
  float usual = sorted[count - 1 - WICK_MIN(WICK_FEW_NEURONS / 2, count / 8)];
  for (size_t c = 0; c < count && usual > 0; c++)
    is_massive[c] |= sizes[c] > WICK_MASSIVE_NEURON * usual;
}

/* A neuron may be massive itself, or in what it adds to the result. */
static wick_edit split_for(wick_context *ctx, const wick_node *layer, const float *peaks) {
  size_t width = (size_t)wick_dim(layer->in[0], -1);
  const float *w = layer->in[1]->attrs.tensor.data;
  float *effects = WICK_NEW(ctx, float, width);
  for (int64_t row = 0; row < wick_dim(layer, -1); row++)
    for (size_t c = 0; c < width; c++, w++)
      effects[c] += *w * *w;
  for (size_t c = 0; c < width; c++)
    effects[c] = fmaxf(sqrtf(effects[c]) * peaks[c], 0);
  bool *is_massive = WICK_NEW(ctx, bool, width);
  mark_massive(ctx, peaks, width, is_massive);
  mark_massive(ctx, effects, width, is_massive);
  WICK_LIST(uint32_t) channels = {0};
  for (uint32_t c = 0; c < width; c++)
    if (is_massive[c])
      WICK_PUSH(ctx, &channels, c);
  return (wick_edit){WICK_EDIT_SPLITS_NEURONS, (uint32_t)layer->id,
                     .count = (uint32_t)channels.count, .channels = channels.items};
}

void wick_find_outliers(wick_context *ctx, const wick_graph *graph, wick_samples samples,
                        wick_edits *edits) {
  wick_context *scratch = wick_context_child(ctx);
  survey s = {WICK_NEW(scratch, float *, graph->id_limit)};
  wick_nodes layers = find_layers(scratch, graph, s.peaks);
  wick_evaluator *evaluator = wick_evaluator_new(scratch, graph);
  WICK_EACH(sample, samples)
    wick_evaluate_sample(evaluator, sample, watch, &s);
  size_t before = edits->count;
  WICK_EACH(layer, layers) {
    wick_edit split = split_for(ctx, *layer, s.peaks[(*layer)->in[0]->id]);
    if (split.count)
      WICK_PUSH(ctx, edits, split);
  }
  if (edits->count > before)
    wick_tell(ctx, WICK_DETAIL, "massive neurons in %zu of %zu layers", edits->count - before,
              layers.count);
  if (s.has_outlier_channels)
    WICK_PUSH(ctx, edits, (wick_edit){WICK_EDIT_ROTATES});
  wick_context_destroy(scratch);
}
