/* Rounding a convolution's weights. With the mean of its input, the bias takes up the mean error.
 * With the covariance too, each weight's error is passed on to those that are still to be rounded,
 * as far as their inputs predict its input: GPTQ, which is Babai's nearest-plane rounding. */
#include "compiler/quantize/weights.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "compiler/ir/ops/ops.h"
#include "compiler/quantize/vocabulary.h"

enum { BUNDLE = 16, SCALE_TRIALS = 8 };
/* The bias shares the accumulator with the products, in units of both scales. That of 16-bit inputs
 * has at least this factor more room. */
static const double LARGEST_BIAS = 0x1p30, WIDE_ACCUMULATOR = 128;

bool wick_needs_weights(const wick_node *node) {
  return WICK_IS(node, conv) && wick_is_delegated(node);
}

/* One output channel, in one scale. */
typedef struct filter {
  const float *real;
  float scale;
  int8_t *values;
  float error; /* squared, and as the covariance weighs it if that is known */
} filter;

/* What the filters of one group have in common. */
typedef struct rounder {
  size_t count;
  float levels;
  const float *factor;
  const uint32_t *order;
  float (*errors)[BUNDLE]; /* room for `count` */
} rounder;

static float nearest(float x, float levels) {
  return wick_round(x < -levels ? -levels : x > levels ? levels : isnan(x) ? 0 : x);
}

static void round_to_nearest(const rounder *r, filter *f) {
  float total = 0, inverse = 1 / f->scale;
  for (size_t k = 0; k < r->count; k++) {
    float level = nearest(f->real[k] * inverse, r->levels), error = f->real[k] - level * f->scale;
    f->values[k] = (int8_t)level;
    total += error * error;
  }
  f->error = total;
}

/* What the errors of the columns after `k` come to in that one, for each filter. */
static void sum_carries(const rounder *r, size_t k, float *carries) {
  const float *column = r->factor + k * r->count;
  float sums[BUNDLE] = {0};
  for (size_t j = r->count - 1; j > k; j--)
#pragma GCC unroll 4
    for (size_t i = 0; i < BUNDLE; i += BUNDLE / 4)
      wick_add_lanes(sums + i, r->errors[j] + i, column[j], BUNDLE / 4);
  memcpy(carries, sums, sizeof sums);
}

/* Up to BUNDLE filters go side by side, so that their sums are vectors that stay in registers. */
static void round_filters(const rounder *r, filter *filters, size_t count) {
  for (filter *f = filters; f < filters + count; f++) {
    f->error = 0;
    if (!r->factor)
      round_to_nearest(r, f);
  }
  for (size_t k = r->count; r->factor && k-- > 0;) {
    float carries[BUNDLE], pivot = r->factor[k * r->count + k];
    sum_carries(r, k, carries);
    size_t column = r->order ? r->order[k] : k;
    for (size_t i = 0; i < count; i++) {
      filter *f = &filters[i];
      float level = nearest((f->real[column] + carries[i] / pivot) * (1 / f->scale), r->levels);
      float error = f->real[column] - level * f->scale, left = error * pivot + carries[i];
      f->values[column] = (int8_t)level;
      f->error += left * left;
      r->errors[k][i] = error;
    }
  }
}

/* With few levels, clipping the largest weights buys finer steps for the rest. */
static float least_error_scale(rounder r, filter f, float finest) {
  filter trials[SCALE_TRIALS], *best = trials;
  for (int i = 0; i < SCALE_TRIALS; i++)
    trials[i] =
        (filter){f.real, fmaxf(f.scale * (1 - 0.5F * (float)i / SCALE_TRIALS), finest), f.values};
  /* A transformer's layers are too large to try each scale with compensation. */
  r.factor = r.order ? NULL : r.factor;
  round_filters(&r, trials, SCALE_TRIALS);
  for (filter *trial = trials; trial < trials + SCALE_TRIALS; trial++)
    best = trial->error < best->error ? trial : best;
  return best->scale;
}

static float largest_of(const float *weights, size_t count) {
  float largest = 0;
  for (size_t i = 0; i < count; i++)
    largest = fabsf(weights[i]) > largest ? fabsf(weights[i]) : largest;
  return largest;
}

static bool lies_on_steps(const float *weights, size_t count, float step) {
  for (size_t i = 0; i < count; i++) {
    float level = weights[i] / step, whole = nearest(level, -INT8_MIN);
    if (!(fabsf(level - whole) < 0x1p-10F) || whole > INT8_MAX)
      return false;
  }
  return true;
}

/* The step of weights that need no rounding, or 0: an average's, an interpolation's, or those that
 * were rounded before. The coarsest compresses best, but a bias wants the finest. */
static float exact_step(const float *weights, size_t count, bool is_finest) {
  enum { MOST = -INT8_MIN };
  float largest = largest_of(weights, count);
  for (int i = 0; i < MOST && isnormal(largest / MOST); i++) {
    float step = largest / (float)(is_finest ? MOST - i : i + 1);
    if (lies_on_steps(weights, count, step))
      return step;
  }
  return 0;
}

bool wick_has_exact_weights(const wick_node *conv) {
  const float *weights = conv->in[1]->attrs.tensor.data;
  size_t size = (size_t)wick_size(conv->in[1]), count = size / (size_t)wick_dim(conv->in[1], 0);
  for (const float *row = weights; row < weights + size; row += count)
    if (largest_of(row, count) > 0 && exact_step(row, count, false) == 0)
      return false;
  return true;
}

double wick_weight_bytes(const wick_node *conv, int step) {
  return (double)wick_size(conv->in[1]) * (1 - step / 16.0);
}

static float finest_scale(const wick_node *conv, float bias) {
  wick_quant input = conv->in[0]->quant;
  double room = LARGEST_BIAS * (input.dtype == WICK_I16 ? WIDE_ACCUMULATOR : 1);
  return (float)(fabsf(bias) / (room * input.scale));
}

bool wick_weights_fit(const wick_node *conv, const wick_weights *weights) {
  for (int64_t c = 0; c < wick_dim(conv->in[1], 0); c++)
    if (weights->scales[c] < finest_scale(conv, weights->bias[c]))
      return false;
  return true;
}

static float mean_error(const filter *f, const float *mean, size_t count) {
  float total = 0;
  for (size_t k = 0; k < count; k++)
    total += (f->real[k] - (float)f->values[k] * f->scale) * mean[k];
  return total;
}

typedef struct layer {
  const wick_node *conv;
  wick_weight_format format;
  float shared_scale; /* if the format has one */
  int8_t *values;
  float *scales, *bias;
} layer;

/* Sets the filter's scale. Returns whether it has to be rounded; if not, it sets the values too. */
static bool choose_scale(const layer *l, const rounder *r, filter *f, float bias) {
  wick_weight_format format = l->format;
  float finest = finest_scale(l->conv, bias);
  f->scale = format.bits == 8 && !format.step ? exact_step(f->real, r->count, bias != 0) : 0;
  if (f->scale > finest) {
    for (size_t k = 0; k < r->count; k++)
      f->values[k] = (int8_t)lrintf(f->real[k] / f->scale);
    return false;
  }
  f->scale =
      fmaxf(format.step ? l->shared_scale : largest_of(f->real, r->count) / r->levels, finest);
  f->scale = isnormal(f->scale) ? f->scale : 1;
  if (format.bits == 4 && !format.step)
    f->scale = least_error_scale(*r, *f, finest);
  return true;
}

/* The output channels from `first` up to `end`, which read the same inputs. */
static void quantize_group(const layer *l, const rounder *r, const float *mean, size_t first,
                           size_t end) {
  const float *real = l->conv->in[1]->attrs.tensor.data;
  for (size_t c = first; c < end;) {
    filter bundle[BUNDLE];
    size_t channels[BUNDLE], count = 0;
    for (; c < end && count < BUNDLE; c++) {
      filter *f = &bundle[count];
      *f = (filter){real + c * r->count, .values = l->values + c * r->count};
      channels[count] = c;
      count += choose_scale(l, r, f, l->bias[c]);
      l->scales[c] = f->scale;
    }
    round_filters(r, bundle, count);
    for (size_t i = 0; i < count && mean; i++)
      l->bias[channels[i]] += mean_error(&bundle[i], mean, r->count);
  }
}

const wick_weights *wick_quantize_weights(wick_context *ctx, const wick_node *conv,
                                          wick_weight_format format, wick_moments moments) {
  size_t channels = (size_t)wick_dim(conv->in[1], 0), size = (size_t)wick_size(conv->in[1]);
  size_t count = size / channels, groups = (size_t)conv->attrs.groups;
  rounder r = {count, format.bits == 4 ? 7 : 127, .order = moments.order};
  r.errors = moments.factors ? wick_alloc(ctx, count, sizeof *r.errors) : NULL;
  wick_range all = format.step ? wick_range_of(&conv->in[1]->attrs.tensor) : (wick_range){0};
  layer l = {conv, format, wick_magnitude(all) / r.levels * (float)exp2(0.5 * (format.step - 1))};
  l.values = WICK_NEW(ctx, int8_t, size);
  l.scales = WICK_NEW(ctx, float, channels);
  l.bias = wick_duplicate(ctx, conv->in[2]->attrs.tensor.data, channels * sizeof(float));
  for (size_t group = 0; group < groups; group++) {
    r.factor = moments.factors ? moments.factors + group * count * count : NULL;
    quantize_group(&l, &r, moments.mean ? moments.mean + group * count : NULL,
                   group * channels / groups, (group + 1) * channels / groups);
  }
  wick_weights *weights = WICK_NEW(ctx, wick_weights, 1);
  *weights = (wick_weights){l.values, l.scales, l.bias, format.bits};
  for (size_t i = 0; i < size; i++)
    weights->levels = WICK_MAX(weights->levels, abs(l.values[i]));
  return weights;
}

void wick_attach_weights(wick_context *ctx, wick_node *conv, const wick_weights *weights) {
  /* TOSA has 4-bit weights only for 8-bit activations. */
  wick_weights held = *weights;
  held.bits = conv->in[0]->quant.dtype == WICK_I16 ? 8 : held.bits;
  conv->weights = wick_duplicate(ctx, &held, sizeof held);
}

const wick_weights *wick_quantize_rows(wick_context *ctx, const wick_node *table) {
  size_t rows = (size_t)wick_dim(table, 0);
  rounder r = {(size_t)wick_size(table) / rows, INT8_MAX};
  int8_t *values = WICK_NEW(ctx, int8_t, rows * r.count);
  float *scales = WICK_NEW(ctx, float, rows);
  for (size_t i = 0; i < rows; i++) {
    const float *real = (const float *)table->attrs.tensor.data + i * r.count;
    float scale = largest_of(real, r.count) / r.levels;
    scales[i] = isnormal(scale) ? scale : 1;
    round_to_nearest(&r, &(filter){real, scales[i], values + i * r.count});
  }
  wick_weights weights = {values, scales, .bits = 8, .levels = INT8_MAX};
  return wick_duplicate(ctx, &weights, sizeof weights);
}

void wick_attach_tied_rows(const wick_graph *graph) {
  WICK_EACH_NODE(node, graph)
    for (size_t i = 0; node->weights && i < node->in[1]->users.count; i++) {
      wick_node *user = node->in[1]->users.items[i];
      if (wick_is_embedding(user) && !user->rows)
        user->rows = node->weights;
    }
}
