/* Only extremes, counts and copies are gathered on threads, so no result depends on which thread
 * had which sample. */
#include "compiler/quantize/calibrate.h"

#include <math.h>

#include "compiler/ir/joint.h"
#include "compiler/ir/ops/ops.h"
#include "compiler/policy/policy.h"
#include "simulator/kernels/floating.h"

enum { BATCH_PER_THREAD = 4, LANES = 8 };

static wick_extremes nothing_seen(void) {
  wick_extremes e = {WICK_NO_VALUES, WICK_NO_VALUES, WICK_NO_VALUES, INFINITY,
                     .first_nan = SIZE_MAX};
  for (int i = 0; i < WICK_TAIL; i++)
    e.tails[i] = WICK_NO_VALUES;
  return e;
}

static void widen(wick_range *range, wick_range by) {
  range->low = by.low < range->low ? by.low : range->low;
  range->high = by.high > range->high ? by.high : range->high;
}

/* Of samples that reach equally far, the first counts, whichever was seen first. */
static void add_to_tails(wick_extremes *e, wick_range range, size_t sample) {
  float record = wick_magnitude(e->tails[0]);
  if (wick_magnitude(range) > record ||
      (wick_magnitude(range) == record && sample < e->widest_sample))
    e->widest_sample = sample;
  for (wick_range *tail = e->tails; tail < e->tails + WICK_TAIL; tail++) {
    wick_range inner = {fmaxf(tail->low, range.low), fminf(tail->high, range.high)};
    widen(tail, range);
    range = inner;
  }
}

static void see_values(wick_extremes *e, const float *values, size_t count, size_t sample) {
  wick_range range = WICK_NO_VALUES;
  if (wick_widen_range(wick_best_simd(), values, count, &range.low, &range.high) &&
      wick_magnitude(range) < -WICK_MASKED_BELOW) {
    widen(&e->all, range);
    widen(&e->unmasked, range);
  } else {
    range = WICK_NO_VALUES;
    for (const float *x = values; x < values + count; x++) {
      e->first_nan = isnan(*x) ? WICK_MIN(e->first_nan, sample) : e->first_nan;
      widen(&e->all, (wick_range){*x, *x});
      if (fabsf(*x) < WICK_HUGE)
        widen(&range, (wick_range){*x, *x});
      widen(&e->unmasked, (wick_range){*x > WICK_MASKED_BELOW ? *x : INFINITY,
                                       *x < -WICK_MASKED_BELOW ? *x : -INFINITY});
    }
  }
  widen(&e->finite, range);
  add_to_tails(e, range, sample);
}

static inline void see_lanes(float *restrict lows, float *restrict highs, const float *restrict x,
                             size_t count) {
  for (size_t i = 0; i < count; i++) {
    lows[i] = x[i] < lows[i] ? x[i] : lows[i];
    highs[i] = x[i] > highs[i] ? x[i] : highs[i];
  }
}

/* Runs of a fixed length become vector code. */
static void see_row(wick_extremes *e, const float *row, size_t channels) {
  size_t c = 0;
  for (; c + LANES <= channels; c += LANES)
    see_lanes(e->lows + c, e->highs + c, row + c, LANES);
  see_lanes(e->lows + c, e->highs + c, row + c, channels - c);
}

static void see_peaks(wick_extremes *e, const wick_node *softmax, const float *values) {
  wick_shape shape = softmax->type.shape;
  int64_t length = shape.dims[softmax->attrs.axis];
  int64_t inner = wick_elements_between(shape, softmax->attrs.axis + 1, shape.rank);
  for (int64_t row = 0; row * length < wick_elements(shape); row++) {
    const float *x = values + row / inner * length * inner + row % inner;
    float peak = -INFINITY;
    for (int64_t i = 0; i < length; i++)
      peak = x[i * inner] > peak ? x[i * inner] : peak;
    if (peak > WICK_MASKED_BELOW && peak < e->lowest_peak)
      e->lowest_peak = peak;
  }
}

wick_extremes wick_extremes_of(const wick_tensor *constant) {
  wick_extremes e = nothing_seen();
  see_values(&e, constant->data, (size_t)wick_elements(constant->type.shape), 0);
  return e;
}

static wick_extremes *new_extremes(wick_context *ctx, const wick_graph *graph,
                                   wick_regions regions) {
  wick_extremes *table = WICK_NEW(ctx, wick_extremes, graph->id_limit);
  for (size_t id = 0; id < graph->id_limit; id++)
    table[id] = nothing_seen();
  WICK_EACH(region, regions.list)
    WICK_EACH(member, region->members) {
      wick_extremes *e = &table[(*member)->id];
      e->lows = WICK_NEW(ctx, float, region->channels);
      e->highs = WICK_NEW(ctx, float, region->channels);
    }
  return table;
}

/* Of a state's magnitude. */
typedef struct growth {
  float at_half_time, record;
  int late_records;
} growth;

typedef struct sweep {
  wick_samples batch;
  wick_extremes **tables; /* by thread */

  size_t first, count; /* the number of the batch's first sample, and of all */
  growth *growths;     /* by id */
} sweep;

typedef struct watcher {
  wick_extremes *table;
  growth *growths;
  size_t sample;
  bool is_late;
} watcher;

static void watch_growth(growth *g, wick_extremes *e, bool is_late) {
  float magnitude = wick_magnitude(e->all);
  g->late_records += is_late && magnitude > g->record;
  g->record = magnitude;
  g->at_half_time = is_late ? g->at_half_time : magnitude;
  e->keeps_growing =
      g->late_records >= WICK_GROWTH_RECORDS && magnitude > WICK_GROWTH_FACTOR * g->at_half_time;
}

static void watch_extremes(void *user, const wick_node *node, const void *data) {
  watcher *w = user;
  wick_extremes *e = &w->table[node->id];
  size_t count = (size_t)wick_size(node);
  if (node->type.dtype != WICK_F32)
    return;
  see_values(e, data, count, w->sample);
  WICK_EACH(reader, node->users)
    if (WICK_IS(*reader, softmax))
      see_peaks(&w->table[(*reader)->id], *reader, data);
  if (WICK_IS(node, state))
    watch_growth(&w->growths[node->id], e, w->is_late);
  for (size_t i = 0; e->lows && i < count; i += (size_t)wick_dim(node, -1))
    see_row(e, (const float *)data + i, (size_t)wick_dim(node, -1));
}

static void sweep_sample(void *user, const wick_worker *worker, size_t index) {
  const sweep *s = user;
  watcher w = {s->tables[worker->thread], s->growths, s->first + index,
               s->first + index >= s->count / 2};
  wick_evaluate_sample(worker->evaluator, &s->batch.items[index], watch_extremes, &w);
}

static void merge_extremes(const wick_graph *graph, wick_extremes *into,
                           const wick_extremes *from) {
  WICK_EACH_NODE(node, graph) {
    wick_extremes *e = &into[node->id];
    const wick_extremes *other = &from[node->id];
    widen(&e->all, other->all);
    widen(&e->finite, other->finite);
    widen(&e->unmasked, other->unmasked);
    for (int i = 0; i < WICK_TAIL; i++)
      add_to_tails(e, other->tails[i], other->widest_sample);
    e->first_nan = WICK_MIN(e->first_nan, other->first_nan);
    e->lowest_peak = fminf(e->lowest_peak, other->lowest_peak);
    if (e->lows) {
      see_row(e, other->lows, (size_t)wick_dim(node, -1));
      see_row(e, other->highs, (size_t)wick_dim(node, -1));
    }
  }
}

wick_extremes *wick_find_extremes(wick_context *ctx, const wick_graph *graph, wick_workers *workers,
                                  const wick_sample_source *source, wick_split split,
                                  wick_regions regions) {
  wick_context *scratch = wick_context_child(ctx);
  size_t threads = (size_t)wick_worker_count(workers), most = BATCH_PER_THREAD * threads;
  sweep s = {.tables = WICK_NEW(scratch, wick_extremes *, threads),

             .count = wick_count_samples(source, split),
             .growths = WICK_NEW(scratch, growth, graph->id_limit)};
  for (size_t i = 0; i < threads; i++)
    s.tables[i] = new_extremes(i ? scratch : ctx, graph, regions);

  for (; s.first < s.count; s.first += s.batch.count) {
    wick_tell(ctx, WICK_PROGRESS, "calibrating on sample %zu of %zu", s.first + 1, s.count);
    wick_context *batch = wick_context_child(scratch);
    s.batch = (wick_samples){0};
    for (size_t i = s.first; i < WICK_MIN(s.first + most, s.count); i++)
      wick_read_sample(batch, source, split, i, &s.batch);
    wick_run_sample_jobs(workers, s.batch.count, sweep_sample, &s);

    wick_context_destroy(batch);
  }
  wick_tell(ctx, WICK_PROGRESS, "%s", "");

  wick_extremes *table = s.tables[0];
  for (size_t i = 1; i < threads; i++)
    merge_extremes(graph, table, s.tables[i]);
  wick_context_destroy(scratch);
  return table;
}

typedef struct collector {
  const wick_statistics *wanted;
  wick_samples samples;
  uint64_t ***histograms; /* by thread, then id */
  const wick_callers *callers;
  size_t sample;
  int thread;
} collector;

size_t wick_count_calls(const wick_sample *samples, size_t count, wick_callers callers) {
  size_t calls = 0;
  for (size_t i = 0; i < count; i++)
    calls += wick_is_called(callers, samples[i].method);
  return calls;
}

static void copy_patch(const wick_node *conv, const float *image, int64_t pixel, float *row) {
  const wick_window *w = &conv->attrs.window;
  const int64_t *in = conv->in[0]->type.shape.dims, *out = conv->type.shape.dims;
  int64_t top = pixel / out[2] % out[1] * w->stride[0] - w->before[0];
  int64_t left = pixel % out[2] * w->stride[1] - w->before[1], taps = w->kernel[0] * w->kernel[1];
  image += pixel / (out[1] * out[2]) * in[1] * in[2] * in[3];
  for (int64_t tap = 0; tap < taps; tap++) {
    int64_t y = top + tap / w->kernel[1] * w->dilation[0];
    int64_t x = left + tap % w->kernel[1] * w->dilation[1];
    for (int64_t c = 0; c < in[3] && y >= 0 && y < in[1] && x >= 0 && x < in[2]; c++)
      row[c * taps + tap] = image[(y * in[2] + x) * in[3] + c];
  }
}

/* One from each of as many equal runs of pixels as the sample has rows. */
static void copy_patches(const collector *s, const wick_node *conv, const float *image) {
  wick_patches patches = s->wanted->patches[conv->id];
  wick_callers callers = s->callers[conv->id];
  size_t each = patches.count / wick_count_calls(s->samples.items, s->samples.count, callers);
  size_t earlier = wick_count_calls(s->samples.items, s->sample, callers);
  size_t pixels = (size_t)wick_elements_between(conv->type.shape, 0, 3);
  for (size_t i = 0, row = earlier * each; i < each; i++, row++) {
    size_t first = i * pixels / each, length = (i + 1) * pixels / each - first;
    size_t pixel = first + ((row + conv->id) * 2654435761U >> 8) % length;
    copy_patch(conv, image, (int64_t)pixel, patches.rows + row * patches.width);
  }
}

static void watch_details(void *user, const wick_node *node, const void *data) {
  const collector *s = user;
  uint64_t *histogram = s->histograms[s->thread][node->id];
  if (histogram) {
    wick_range range = s->wanted->ranges[node->id];
    wick_count_in_bins(wick_best_simd(), data, (size_t)wick_size(node), range.low,
                       WICK_BINS / (range.high - range.low), histogram, WICK_BINS);
  }
  WICK_EACH(reader, node->users)
    if (s->wanted->patches && s->wanted->patches[(*reader)->id].rows &&
        wick_is_called(s->callers[(*reader)->id], s->samples.items[s->sample].method))
      copy_patches(s, *reader, data);
}

static void collect_sample(void *user, const wick_worker *worker, size_t index) {
  collector s = *(const collector *)user;
  s.sample = index;
  s.thread = worker->thread;
  wick_evaluate_sample(worker->evaluator, &s.samples.items[index], watch_details, &s);
}

void wick_collect_statistics(wick_context *ctx, const wick_graph *graph, wick_workers *workers,
                             wick_samples samples, const wick_statistics *wanted) {
  size_t threads = (size_t)wick_worker_count(workers);
  wick_context *scratch = wick_context_child(ctx);
  collector s = {wanted, samples, WICK_NEW(scratch, uint64_t **, threads),
                 wick_find_callers(scratch, graph)};
  for (size_t t = 0; t < threads; t++) {
    s.histograms[t] = WICK_NEW(scratch, uint64_t *, graph->id_limit);
    for (size_t id = 0; wanted->histograms && id < graph->id_limit; id++)
      if (wanted->histograms[id])
        s.histograms[t][id] = WICK_NEW(scratch, uint64_t, WICK_BINS);
  }
  wick_run_sample_jobs(workers, samples.count, collect_sample, &s);
  for (size_t t = 0; t < threads; t++)
    for (size_t id = 0; wanted->histograms && id < graph->id_limit; id++)
      for (int bin = 0; wanted->histograms[id] && bin < WICK_BINS; bin++)
        wanted->histograms[id][bin] += s.histograms[t][id][bin];
  wick_context_destroy(scratch);
}
