#include "compiler/quantize/fit.h"

#include <math.h>

#include "compiler/ir/ops/ops.h"
#include "compiler/policy/policy.h"
#include "compiler/quantize/covariance.h"
#include "compiler/quantize/given.h"
#include "compiler/quantize/twins.h"
#include "compiler/quantize/vocabulary.h"

/* Layers that share weights, as the steps of a recurrence do, must round them alike, to
 * be stored once. */
static bool shares_weights(const wick_node *conv) {
  size_t layers = 0;
  WICK_EACH(user, conv->in[1]->users)
    layers += !wick_is_embedding(*user);
  return layers > 1;
}

static size_t filter_size(const wick_node *conv) {
  return (size_t)conv->op->terms(conv);
}

static bool compensates(const wick_node *conv, wick_techniques techniques,
                        wick_weight_format format) {
  bool is_cheap = filter_size(conv) <= WICK_SMALL_FILTER &&
                  filter_size(conv) * (size_t)conv->attrs.groups <= WICK_SMALL_PATCH;
  return (techniques.compensate || (techniques.correct_bias && (format.bits == 4 || is_cheap))) &&
         filter_size(conv) <= WICK_WIDEST_COVARIANCE;
}

static wick_patches new_patches(wick_context *ctx, const wick_node *conv, size_t samples,
                                bool for_covariance) {
  size_t size = filter_size(conv), width = size * (size_t)conv->attrs.groups;
  size_t rows = for_covariance ? WICK_MIN(WICK_MAX(WICK_ROWS_PER_COLUMN * size, WICK_FEWEST_ROWS),
                                          WICK_MOST_ROWS)
                               : WICK_ROWS_FOR_MEAN;
  size_t pixels = (size_t)wick_elements_between(conv->type.shape, 0, 3);
  rows = samples * WICK_MIN(pixels, (rows + samples - 1) / samples);
  /* The mean of a few rows would add more error than it takes away. */
  if (rows < WICK_FEWEST_ROWS_FOR_MEAN)
    return (wick_patches){0};
  return (wick_patches){WICK_NEW(ctx, float, rows *width), rows, width};
}

/* The largest outputs are the ones that matter, as are the largest operands of a comparison, and
 * state gathers what each call clips. */
static bool *find_unclipped(wick_context *ctx, const wick_graph *graph) {
  bool *is_whole = WICK_NEW(ctx, bool, graph->id_limit);
  WICK_EACH_NODE_BACKWARDS(node, graph) {
    is_whole[node->id] |= wick_has(node, WICK_PINNED) || !wick_computes(node);
    for (int i = 0; i < node->in_count && is_whole[node->id]; i++)
      is_whole[node->in[i]->id] |= wick_has(node, WICK_PINNED) || wick_selects(node);
    for (int i = 0; i < node->in_count && !wick_is_float(node); i++)
      is_whole[node->in[i]->id] = true;
  }
  return is_whole;
}

/* Returns, by id, the values whose levels are the data's own. */
static bool *keep_lattices(wick_context *ctx, const wick_fit *fit, wick_samples samples) {
  bool *is_exact = WICK_NEW(ctx, bool, fit->graph->id_limit);
  for (size_t i = 0; i < fit->graph->inputs.count; i++) {
    const wick_node *node = fit->graph->inputs.items[i];
    wick_range range = fit->choices[node->id].range;
    if (node->type.dtype != WICK_F32 || !wick_fit_lattice(&range, samples, i))
      continue;
    for (; node; node = wick_only_user(node)) {
      bool adds_values = node->in_count > 1 || (WICK_IS(node, pad) && node->attrs.value != 0);
      if (node->in_count && (!wick_selects(node) || adds_values))
        break;
      fit->choices[node->id].clipped = range;
      is_exact[node->id] = true;
    }
  }
  return is_exact;
}

static wick_statistics want_statistics(wick_context *ctx, const wick_fit *fit,
                                       wick_techniques techniques, const bool *is_whole,
                                       wick_samples picked) {
  size_t count = fit->graph->id_limit;
  const wick_callers *callers = wick_find_callers(ctx, fit->graph);
  wick_range *ranges = WICK_NEW(ctx, wick_range, count);
  wick_statistics wanted = {ranges, WICK_NEW(ctx, uint64_t *, count),
                            WICK_NEW(ctx, wick_patches, count)};
  WICK_EACH_NODE(node, fit->graph) {
    const wick_choice *choice = &fit->choices[node->id];
    size_t samples = wick_count_calls(picked.items, picked.count, callers[node->id]);
    ranges[node->id] = choice->range;
    if (techniques.clip && node->type.dtype == WICK_F32 && choice->bits <= 8 &&
        !is_whole[node->id] && !wick_follows_user(node) &&
        isnormal((choice->range.high - choice->range.low) / WICK_BINS) &&
        (double)samples * (double)wick_size(node) >= WICK_FEWEST_TO_CLIP)
      wanted.histograms[node->id] = WICK_NEW(ctx, uint64_t, WICK_BINS);
    if (techniques.suit_transformer && wick_mixes_one_pixel(node))
      continue;
    if (techniques.correct_bias && wick_needs_weights(node) && !shares_weights(node) &&
        !WICK_IS(node->in[0], constant) && !fit->twins[node->id] && samples > 0)
      wanted.patches[node->id] =
          new_patches(ctx, node, samples, compensates(node, techniques, choice->format));
  }
  return wanted;
}

static void use_statistics(wick_fit *fit, const wick_statistics *wanted,
                           wick_techniques techniques) {
  WICK_EACH_NODE(node, fit->graph) {
    wick_choice *choice = &fit->choices[node->id];
    const uint64_t *histogram = wanted->histograms[node->id];
    const wick_node *user = wick_only_user(node);
    choice->averaged = choice->clipped =
        histogram ? wick_least_error_range(choice->range, histogram, 1) : choice->clipped;
    /* An average thins out what was clipped, but a coarse one adds a whole rounding error. */
    if (histogram && user && wick_scale_rule_of(user) == WICK_AVERAGES) {
      double taps = (double)(user->attrs.window.kernel[0] * user->attrs.window.kernel[1]);
      choice->averaged =
          wick_least_error_range(choice->range, histogram, 1 + taps * WICK_SHARE_OF_TAPS);
    }
    if (wanted->patches[node->id].rows)
      fit->moments[node->id] = wick_find_moments(fit->ctx, node, wanted->patches[node->id],
                                                 compensates(node, techniques, choice->format));
  }
}

/* Whether it sums products over channels. Axis 1 of a weight or a matrix counts those. */
static bool mixes_channels(const wick_node *node) {
  return node->op->terms && wick_dim(node->in[1], 1) > 1;
}

/* A transformer keeps a few huge channels in its residual stream, and a norm allows no
 * equalisation. */
void wick_widen_residuals(wick_context *ctx, const wick_graph *graph, wick_choice *choices) {
  bool *is_multiplied = WICK_NEW(ctx, bool, graph->id_limit);
  bool *is_residual = WICK_NEW(ctx, bool, graph->id_limit);
  WICK_EACH_NODE_BACKWARDS(node, graph) {
    bool is_norm = wick_has(node, WICK_NORMALIZES);
    for (int i = 0; i < node->in_count; i++) {
      size_t id = node->in[i]->id;
      is_multiplied[id] |= mixes_channels(node) || (wick_selects(node) && is_multiplied[node->id]);
      is_residual[id] |= is_norm || (is_residual[node->id] && !mixes_channels(node));
    }
    if (is_residual[node->id] && !is_multiplied[node->id])
      choices[node->id].bits = 16;
  }
}

/* Logits that tie are decided by their order, and there are too few to cost anything. The same goes
 * for a last layer's results if few samples have shown how far they reach. */
static void widen_logits(const wick_fit *fit, size_t samples) {
  WICK_EACH(output, fit->graph->outputs) {
    const wick_node *node = (*output)->in[0];
    while (wick_has(node, WICK_VIEW))
      node = node->in[0];
    if (wick_size(node) > WICK_MOST_WIDE_LOGITS)
      continue;
    if (WICK_IS(node, softmax) || WICK_IS(node, log_softmax))
      fit->choices[node->in[0]->id].bits = 16;
    else if (wick_needs_weights(node) && samples < WICK_SETTLED_SAMPLES && !(*output)->integer_io)
      fit->choices[node->id].bits = 16;
  }
}

/* The best of thousands of tokens is seldom one 8-bit step ahead of the next. */
static void widen_token_scores(const wick_fit *fit) {
  const bool *is_score = wick_find_token_scores(fit->ctx, fit->graph);
  WICK_EACH_NODE(node, fit->graph)
    if (is_score && is_score[node->id])
      fit->choices[node->id].bits = 16;
}

/* Widening what has been rounded to 8 bits would give the caller nothing. */
static void widen_outputs(const wick_fit *fit) {
  WICK_EACH(output, fit->graph->outputs)
    if ((*output)->integer_io > 8)
      fit->choices[(*output)->in[0]->id].bits = 16;
}

static void choose(const wick_quant_settings *settings, wick_fit *fit, wick_techniques techniques,
                   const wick_extremes *extremes, size_t samples) {
  WICK_EACH_NODE(node, fit->graph) {
    wick_choice *choice = &fit->choices[node->id];
    choice->bits = extremes[node->id].keeps_growing ? 16 : wick_bits_of(settings, node);
    /* Where legalization asks for 16 bits it may need them all, and a table has few entries. */
    choice->spares_a_bit = node->bits <= 8 || wick_may_widen_all(settings);
    WICK_EACH(user, node->users)
      choice->spares_a_bit &= !WICK_IS(*user, function);
    if (wick_needs_weights(node))
      choice->format = wick_weight_format_of(settings, node, &choice->format_is_fixed);
    choice->has_narrow_rows = techniques.suit_transformer && wick_suits_narrow_rows(fit->ctx, node);
  }
  if (techniques.widen_residuals)
    wick_widen_residuals(fit->ctx, fit->graph, fit->choices);
  widen_logits(fit, samples);
  widen_token_scores(fit);
  widen_outputs(fit);
  wick_choose_ranges(fit->graph, extremes, settings->min_sqnr > 0 || techniques.suit_transformer,
                     fit->choices);
  WICK_EACH_NODE(node, fit->graph) {
    wick_range *range = &fit->choices[node->id].range;
    if (extremes[node->id].keeps_growing)
      *range = (wick_range){range->low * WICK_GROWTH_HEADROOM, range->high * WICK_GROWTH_HEADROOM};
  }
  wick_find_joins(fit->graph, fit->choices);
}

/* A weight's error is multiplied by its input, so a layer that reads a massive activation spreads
 * errors that are far larger than the other channels' values. One of few neurons, as those have
 * been split off, has few weights to save on. */
static void spare_massive_layers(const wick_fit *fit) {
  WICK_EACH_NODE(node, fit->graph) {
    if (!wick_needs_weights(node) || fit->choices[node->id].format_is_fixed)
      continue;
    if (fit->moments[node->id].crest > WICK_MASSIVE_ACTIVATION ||
        WICK_MIN(wick_dim(node, -1), node->op->terms(node)) < WICK_FEW_NEURONS)
      fit->choices[node->id].format.bits = 8;
  }
}

wick_fit *wick_fit_graph(wick_context *ctx, const wick_calibration *calibration,
                         const wick_quant_settings *settings, wick_techniques techniques) {
  wick_context *scratch = wick_context_child(ctx);
  size_t count = calibration->graph->id_limit;
  wick_fit *fit = WICK_NEW(ctx, wick_fit, 1);
  *fit = (wick_fit){ctx,
                    calibration->graph,
                    wick_clone(ctx, calibration->graph, NULL),
                    .choices = WICK_NEW(ctx, wick_choice, count),
                    .moments = WICK_NEW(ctx, wick_moments, count),
                    .weights = wick_alloc(ctx, count, sizeof *fit->weights)};
  wick_extremes *extremes =
      wick_duplicate(scratch, calibration->extremes, count * sizeof *extremes);
  if (techniques.equalize) {
    fit->gain_count = calibration->regions.channels;
    fit->gains = wick_choose_gains(ctx, calibration->regions, extremes, calibration->sample_count);
    fit->factors = wick_equalize(fit->graph, calibration->regions, fit->gains, extremes);
  }
  fit->twins = wick_find_twins(ctx, fit->graph);
  choose(settings, fit, techniques, extremes, calibration->sample_count);
  bool *is_whole = find_unclipped(scratch, fit->graph);
  const bool *is_exact = keep_lattices(scratch, fit, calibration->picked);
  for (size_t id = 0; id < count; id++)
    is_whole[id] |= is_exact[id];
  if (techniques.clip || techniques.correct_bias) {
    wick_statistics wanted =
        want_statistics(scratch, fit, techniques, is_whole, calibration->picked);
    wick_workers *workers = techniques.equalize && fit->gain_count
                                ? wick_workers_new(scratch, fit->graph, calibration->pool)
                                : calibration->workers;
    wick_collect_statistics(scratch, fit->graph, workers, calibration->picked, &wanted);
    use_statistics(fit, &wanted, techniques);
  }
  if (techniques.suit_transformer) {
    wick_accumulate_moments(ctx, fit->graph, calibration->source, fit->choices, fit->moments);
    spare_massive_layers(fit);
  }
  wick_add_headroom(fit->graph, extremes, calibration->sample_count, is_exact, fit->choices);
  wick_context_destroy(scratch);
  return fit;
}

const wick_weights *wick_weights_for(const wick_fit *fit, const wick_node *conv,
                                     wick_weight_format format) {
  const wick_node *twin = fit->twins[conv->id];
  size_t id = twin && fit->choices[twin->id].format.bits == format.bits ? twin->id : conv->id;
  const wick_weights **stored = &fit->weights[id][format.step];
  if (!*stored && format.bits == 8 && format.step == 0)
    *stored = wick_given_weights(fit->ctx, conv);
  if (!*stored || !((*stored)->filters || wick_weights_fit(conv, *stored)))
    *stored = wick_quantize_weights(fit->ctx, conv, format, fit->moments[id]);
  return *stored;
}

wick_choice *wick_copy_choices(wick_context *ctx, const wick_fit *fit) {
  return wick_duplicate(ctx, fit->choices, fit->graph->id_limit * sizeof *fit->choices);
}

wick_choice *wick_all_wide(wick_context *ctx, const wick_fit *fit) {
  wick_choice *choices = wick_copy_choices(ctx, fit);
  for (size_t id = 0; id < fit->graph->id_limit; id++)
    choices[id].bits = 16;
  return choices;
}

wick_graph *wick_apply_choices(wick_context *ctx, const wick_fit *fit, const wick_choice *choices) {
  wick_graph *graph = wick_clone(ctx, fit->graph, NULL);
  choices = wick_agree_on_choices(ctx, fit->graph, fit->twins, choices);
  wick_choose_scales(graph, choices);
  WICK_EACH_NODE(node, graph)
    if (wick_needs_weights(node))
      wick_attach_weights(ctx, node, wick_weights_for(fit, node, choices[node->id].format));
  wick_attach_tied_rows(graph);
  WICK_EACH_NODE(node, graph)
    if (choices[node->id].has_narrow_rows && !node->rows) {
      const wick_weights **stored = fit->weights[node->id];
      node->rows = *stored = *stored ? *stored : wick_quantize_rows(fit->ctx, node->in[0]);
    }
  return graph;
}
