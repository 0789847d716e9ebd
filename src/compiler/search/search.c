#include "compiler/search/search.h"

#include <math.h>

#include "base/warnings.h"
#include "compiler/edit/survey.h"
#include "compiler/ir/ops/ops.h"
#include "compiler/legalize/fallbacks.h"
#include "compiler/quantize/given.h"
#include "compiler/quantize/input_ranges.h"
#include "compiler/quantize/sample_checks.h"
#include "compiler/search/blame.h"
#include "compiler/search/packing.h"
#include "compiler/search/precision.h"
#include "compiler/search/recipe.h"
#include "compiler/search/transformer.h"
#include "compiler/search/widen.h"

typedef struct searcher {
  wick_context *ctx, *scratch;
  const wick_method *method;
  wick_sample_source *samples;
  const wick_search_settings *settings;
  wick_stopwatch *clock;
  wick_tester tester;
  wick_quantized result;
} searcher;

/* A placed graph, calibrated and fitted. */
typedef struct attempt {
  wick_graph *graph;
  wick_recipe_head head;
  const wick_extremes *extremes;
  wick_candidate best;
  bool widens_freely; /* it is fitted as a transformer */
} attempt;

static bool needs_scales(const wick_graph *graph) {
  WICK_EACH_NODE(node, graph)
    for (int i = -1; i < node->in_count && (wick_is_delegated(node) || node->integer_io); i++)
      if (wick_is_float(i < 0 ? node : node->in[i]))
        return true;
  return false;
}

/* The placed graph gives the same, and runs faster. But a test does not take that on trust. */
static wick_test_set test_set_of(const searcher *s, wick_split split) {
  bool only_guides =
      split == WICK_FITTED_SAMPLES && wick_count_samples(s->samples, WICK_HELD_OUT_SAMPLES) > 0;
  wick_tell(s->ctx, WICK_PROGRESS, "running the float model");
  wick_samples picked =
      wick_pick_samples(s->ctx, s->samples, split, WICK_WORK_PER_PASS(s->settings->effort));
  return wick_make_test_set(s->ctx, s->method->imported,
                            only_guides ? s->method->graph : s->method->imported, s->tester.pool,
                            picked);
}

/* ---- Models that need no calibration ---- */

static void test_on_all_samples(searcher *s) {
  if (s->samples && !s->result.tests.samples.count)
    s->result.tests = test_set_of(s, WICK_ALL_SAMPLES);
  s->result.accuracy.held_out = true;
}

static bool keeps_given_scales(searcher *s) {
  wick_graph *graph = s->method->graph;
  if (!wick_has_given_scales(graph))
    return false;
  test_on_all_samples(s);
  const wick_node *unknown = wick_complete_scales(graph, s->result.tests.samples);
  if (unknown && !s->samples)
    wick_fail_at(s->ctx,
                 unknown->origin || !unknown->users.count ? unknown->origin
                                                          : unknown->users.items[0]->origin,
                 WICK_BAD_INPUT,
                 "the model is quantized, but leaves this value in float; quantize it too, or add "
                 "--calibration with typical inputs");
  if (!unknown && (s->settings->quant.has_scheme || s->settings->quant.min_sqnr > 0))
    wick_warn(s->ctx, (wick_concern){WICK_SPOILS_NOTHING},
              "the model is quantized already and keeps its scales, so --quant and --min-sqnr do "
              "nothing; give the float model to use them");
  return !unknown;
}

/* ---- Calibration ---- */

static void require_samples(const searcher *s) {
  const wick_graph *graph = s->method->graph;
  if (!s->samples)
    wick_fail(s->ctx, WICK_BAD_INPUT,
              "%s computes in integers, so it needs calibration data to choose their scales; save "
              "a hundred or so typical inputs with numpy.savez('data.npz', %s=samples) and add "
              "--calibration %s",
              graph->target->name,
              graph->inputs.count ? wick_port_name(graph->inputs.items[0]) : "x",
              s->method->joined ? "METHOD=data.npz for each method" : "data.npz");
}

/* A state is tested as the whole run leaves it, if that is short enough to repeat. */
static wick_test_set held_out_set(const searcher *s) {
  size_t fitted = wick_count_samples(s->samples, WICK_FITTED_SAMPLES);
  if (wick_has_state(s->method->graph) && s->result.fitted.samples.count == fitted) {
    wick_test_set run = test_set_of(s, WICK_ALL_SAMPLES);
    run.warms_up = true;
    if (run.samples.count > fitted)
      return run;
  }
  return test_set_of(s, WICK_HELD_OUT_SAMPLES);
}

/* The samples at the ends of an input's range are always fitted to, so no sample is out of range.
 */
static void split_samples(searcher *s, const bool *sets_range) {
  if (s->settings->quant.min_sqnr > 0)
    wick_hold_out(s->ctx, s->samples, WICK_HELD_OUT_ONE_IN_FOR_SEARCH, sets_range);
  else if (wick_count_samples(s->samples, WICK_ALL_SAMPLES) >= WICK_FEW_SAMPLES)
    wick_hold_out(s->ctx, s->samples, WICK_HELD_OUT_ONE_IN, sets_range);
  s->result.fitted = s->result.tests = test_set_of(s, WICK_FITTED_SAMPLES);
  s->result.accuracy.held_out = wick_count_samples(s->samples, WICK_HELD_OUT_SAMPLES) > 0;
  if (!s->result.accuracy.held_out)
    return;
  s->result.tests = held_out_set(s);
  /* More samples tell parts apart better. The parts come from the float model alone. */
  s->result.tests.parts = s->result.fitted.parts;
}

static bool may_change_weights(const searcher *s, const attempt *a) {
  return s->settings->effort != WICK_EFFORT_FAST && !wick_has_given_scales(a->graph);
}

static void fit_attempt(const searcher *s, attempt *a) {
  wick_context *scratch = wick_context_child(s->ctx);
  wick_calibration found = {a->graph, s->tester.pool,
                            wick_workers_new(scratch, a->graph, s->tester.pool)};
  if (may_change_weights(s, a) && !a->widens_freely)
    found.regions = wick_find_regions(scratch, a->graph);
  found.extremes = a->extremes = wick_find_extremes(s->scratch, a->graph, found.workers, s->samples,
                                                    WICK_FITTED_SAMPLES, found.regions);
  found.sample_count = wick_fewest_calls(s->samples, WICK_FITTED_SAMPLES);
  found.picked = s->result.fitted.samples;
  found.source = s->samples;
  wick_end_lap(s->clock, "calibrate");
  a->best = (a->widens_freely ? wick_fit_transformer : wick_choose_techniques)(
      s->ctx, &s->tester, &found, &s->result.fitted, s->settings);
  wick_end_lap(s->clock, "quantize");
  wick_context_destroy(scratch);
}

static attempt start_attempt(const searcher *s, wick_graph *graph, wick_edits edits) {
  wick_sweep(graph);
  return (attempt){graph, {s->settings->recorded_options, edits, wick_fingerprint(graph)}};
}

/* ---- Floats on the CPU ---- */

static double wanted_sqnr(const searcher *s) {
  return fmax(WICK_WANTED_SQNR, s->settings->quant.min_sqnr);
}

static void keep_if_better(const searcher *s, attempt *a, attempt other) {
  fit_attempt(s, &other);
  bool wins = other.best.accuracy.sqnr > a->best.accuracy.sqnr + WICK_WORTH_A_CHANGE;
  wick_context_destroy((wins ? a : &other)->best.fit->ctx);
  *a = wins ? other : *a;
}

/* Keeps the edits if they are more than it has, and worth it. */
static void try_edits(const searcher *s, attempt *a, wick_edits edits) {
  if (edits.count == a->head.edits.count)
    return;
  attempt edited = start_attempt(s, wick_apply_edits(s->ctx, s->method->simplified, edits), edits);
  edited.widens_freely = a->widens_freely;
  if (!s->settings->no_fallback || !wick_find_fallbacks(s->scratch, edited.graph).count)
    keep_if_better(s, a, edited);
}

static wick_edits copy_edits(const searcher *s, wick_edits edits) {
  wick_edits copy = {0};
  WICK_EACH(edit, edits)
    WICK_PUSH(s->ctx, &copy, *edit);
  return copy;
}

/* Whether the inputs' and outputs' own rounding is a good part of the trouble. */
static bool ports_do_harm(const searcher *s, const wick_candidate *best) {
  wick_graph *graph = wick_apply_choices(s->scratch, best->fit, best->fit->choices);
  wick_layers layers = wick_find_layers(s->scratch, graph);
  wick_layer ports = {0};
  WICK_EACH_NODE(node, graph) {
    const wick_node *value = WICK_IS(node, output) ? node->in[0] : node;
    size_t number = layers.numbers[value->id];
    if (!(WICK_IS(node, input) || WICK_IS(node, output)) || number == SIZE_MAX)
      continue;
    if (wick_falls_back(value))
      return true;
    WICK_EACH(member, layers.list.items[number].members)
      WICK_PUSH(s->scratch, &ports.members, *member);
  }
  wick_noise_source source = {&ports};
  wick_find_noise(s->scratch, s->tester.pool, graph, &s->result.fitted,
                  (wick_noise_sources){&source, 1}, WICK_WORK_PER_PASS(s->settings->effort));
  return source.noise > WICK_BLOCKING_SHARE * pow(10, -fmax(best->accuracy.sqnr, 0) / 10);
}

/* Conversions come first, as they are cheap. */
static void try_floats(const searcher *s, attempt *a) {
  if (!(a->best.accuracy.sqnr < wanted_sqnr(s)) || wick_has_given_scales(a->graph))
    return;
  const wick_graph *graph = s->method->simplified;
  bool *is_poor = WICK_NEW(s->scratch, bool, graph->outputs.count);
  for (size_t i = 0; i < graph->outputs.count; i++)
    is_poor[i] = a->best.accuracy.outputs[i].sqnr < wanted_sqnr(s);
  wick_tell(s->ctx, WICK_PROGRESS, "looking for values to keep in float");
  wick_edits conversions = copy_edits(s, a->head.edits);
  if (ports_do_harm(s, &a->best))
    wick_find_conversions(s->ctx, graph, s->result.fitted.samples, is_poor, &conversions);
  try_edits(s, a, conversions);
  if (a->best.accuracy.sqnr >= wanted_sqnr(s))
    return;
  wick_edits edits = copy_edits(s, a->head.edits);
  wick_find_wide_ranges(s->ctx, graph, s->result.fitted.samples, &edits);
  try_edits(s, a, edits);
}

/* ---- Fourier transforms ---- */

static double total_cycles(const searcher *s, const attempt *a) {
  const wick_fit *fit = a->best.fit;
  wick_price price = wick_price_choices(s->scratch, s->tester.backend, fit, fit->choices);
  return price.cycles + price.cpu_cycles;
}

/* `a` has them as matrices of integers. Time decides, unless accuracy is short and differs. */
static void try_ffts(const searcher *s, attempt *a) {
  wick_edits edits = {0};
  WICK_EACH_NODE(node, s->method->simplified)
    if (wick_has(node, WICK_TRANSFORMS) && !wick_falls_back(node))
      WICK_PUSH(s->ctx, &edits, (wick_edit){WICK_EDIT_RUNS_FFT, (uint32_t)node->id});
  if (!edits.count || s->settings->no_fallback)
    return;
  WICK_EACH(edit, a->head.edits)
    if (wick_edit_is_for_outliers(edit))
      WICK_PUSH(s->ctx, &edits, *edit);
  attempt fft = start_attempt(s, wick_apply_edits(s->ctx, s->method->simplified, edits), edits);
  fft.widens_freely = a->widens_freely;
  fit_attempt(s, &fft);
  try_floats(s, &fft);
  double sqnr[] = {a->best.accuracy.sqnr, fft.best.accuracy.sqnr};
  bool accuracy_decides =
      fmin(sqnr[0], sqnr[1]) < wanted_sqnr(s) && fabs(sqnr[1] - sqnr[0]) > WICK_WORTH_A_CHANGE;
  bool wins = accuracy_decides ? sqnr[1] > sqnr[0] : total_cycles(s, &fft) < total_cycles(s, a);
  wick_tell(s->ctx, WICK_DETAIL, "with FFTs on the CPU: %s, against %s with matrices",
            wick_sqnr_text(s->scratch, sqnr[1]), wick_sqnr_text(s->scratch, sqnr[0]));
  wick_context_destroy((wins ? a : &fft)->best.fit->ctx);
  *a = wins ? fft : *a;
}

/* ---- Transformers ---- */

/* With a8w8 or --min-sqnr, the user has said what 16 bits are worth. */
static bool may_widen_freely(const wick_quant_settings *quant) {
  bool asks_for_bytes =
      quant->has_scheme && quant->scheme.activation_bits == 8 && quant->scheme.weight_bits == 8;
  return !asks_for_bytes && quant->min_sqnr == 0;
}

/* The result is yet to be fitted. */
static attempt as_transformer(const searcher *s, attempt a) {
  wick_edits edits = copy_edits(s, a.head.edits);
  wick_tell(s->ctx, WICK_PROGRESS, "looking for outliers");
  wick_find_outliers(s->ctx, s->method->simplified, s->result.fitted.samples, &edits);
  if (edits.count > a.head.edits.count)
    a = start_attempt(s, wick_apply_edits(s->ctx, s->method->simplified, edits), edits);
  a.widens_freely = may_widen_freely(&s->settings->quant);
  return a;
}

/* Whether it is a transformer that is poor enough to get what it takes. */
static bool needs_rescue(const searcher *s, const attempt *a) {
  return a->best.accuracy.sqnr < WICK_FAIR_SQNR && may_change_weights(s, a) &&
         may_widen_freely(&s->settings->quant) && !s->settings->has_sram_budget &&
         wick_is_transformer(a->graph);
}

/* A large transformer is spared the search within the usual allowance, which would take long. */
static void widen(const searcher *s, attempt *a) {
  if (!s->settings->quant.has_scheme && !(needs_rescue(s, a) && wick_is_large(a->graph)))
    wick_widen_by_default(s->ctx, &s->tester, &s->result.fitted, s->settings, &a->best);
  if (needs_rescue(s, a))
    keep_if_better(s, a, as_transformer(s, *a));
}

/* ---- Precision ---- */

/* If weights keep the search from its goal, it runs again with their inputs smoothed. */
static void search_precisions(const searcher *s, attempt *a) {
  double min_sqnr = s->settings->quant.min_sqnr;
  const wick_test_set *held = s->result.accuracy.held_out ? &s->result.tests : &s->result.fitted;
  wick_search_precisions(s->ctx, &s->tester, min_sqnr, a->best.fit, &s->result.fitted, held,
                         &a->head.smoothed);
  if (!a->head.smoothed.count)
    return;
  wick_end_lap(s->clock, "search");
  wick_insert_smoothing(a->graph, a->head.smoothed);
  fit_attempt(s, a);
  wick_search_precisions(s->ctx, &s->tester, min_sqnr, a->best.fit, &s->result.fitted, held, NULL);
}

static void warn_of_growth(const searcher *s, const attempt *a) {
  WICK_EACH_NODE(node, a->graph)
    if (a->extremes[node->id].keeps_growing)
      wick_warn(s->ctx, (wick_concern){.subject = node->attrs.name},
                "the state '%s' was still growing when the calibration data ended, so it has 16 "
                "bits and headroom, but will saturate in a much longer run; calibrate on a run as "
                "long as a real one, or reset or bound the state",
                node->attrs.name);
}

static void measure_layers(searcher *s, const wick_fit *fit, const wick_graph *quantized) {
  wick_tell(s->ctx, WICK_PROGRESS, "measuring each layer");
  wick_layer_meter *meter = wick_layer_meter_new(s->scratch, &s->tester, fit, quantized);
  WICK_EACH(sample, s->result.tests.samples)
    wick_meter_sample(meter, sample);
  wick_read_meter(s->ctx, meter, &s->result.accuracy);
}

static wick_graph *calibrate_and_quantize(searcher *s, attempt a) {
  const wick_search_settings *settings = s->settings;
  wick_tell(s->ctx, WICK_PROGRESS, "checking the samples");
  wick_input_findings inputs = wick_check_inputs(s->scratch, a.graph, s->samples);
  split_samples(s, inputs.sets_range);
  if (may_change_weights(s, &a) && wick_is_language_model(s->scratch, a.graph))
    a = as_transformer(s, a);
  fit_attempt(s, &a);
  wick_warn_of_nan(s->ctx, a.graph, a.extremes, s->samples);
  try_floats(s, &a);
  try_ffts(s, &a);
  if (settings->quant.min_sqnr > 0)
    search_precisions(s, &a);
  else if (settings->effort != WICK_EFFORT_FAST && !a.widens_freely)
    widen(s, &a);
  if (a.best.before_widening && wick_has_binaries(a.graph->target))
    s->result.widening = wick_price_of_widening(s->scratch, s->tester.backend, &a.best);
  wick_end_lap(s->clock, "search");

  const wick_fit *fit = s->result.fit = a.best.fit;
  wick_graph *quantized = wick_apply_choices(s->ctx, fit, fit->choices);
  s->result.recipe = wick_write_recipe(s->ctx, &a.head, fit, quantized);
  warn_of_growth(s, &a);
  if (!inputs.has_outlier)
    wick_check_extremes(s->ctx, a.graph, a.extremes, s->samples);
  wick_warn_of_joins(fit->graph, fit->choices);
  if (settings->measures_layers || a.best.accuracy.sqnr < WICK_POOR_SQNR)
    measure_layers(s, fit, quantized);
  return quantized;
}

static wick_graph *quantize(searcher *s) {
  wick_graph *graph = s->method->graph;
  if (!needs_scales(graph)) {
    if (s->settings->quant.has_scheme || s->settings->quant.min_sqnr > 0)
      wick_warn(s->ctx, (wick_concern){WICK_SPOILS_NOTHING},
                "no float reaches %s, so --quant and --min-sqnr do nothing", graph->target->name);
    test_on_all_samples(s);
    return graph;
  }
  attempt a = start_attempt(s, graph, (wick_edits){0});
  if (keeps_given_scales(s)) {
    wick_fit given = {.choices = WICK_NEW(s->ctx, wick_choice, graph->id_limit)};
    s->result.recipe = wick_write_recipe(s->ctx, &a.head, &given, graph);
    return graph;
  }
  require_samples(s);
  return calibrate_and_quantize(s, a);
}

wick_quantized wick_search(wick_context *ctx, const wick_method *joint, wick_sample_source *samples,
                           const wick_backend *backend, const wick_search_settings *settings,
                           wick_stopwatch *clock) {
  wick_method method = *joint;
  searcher s = {ctx, wick_context_child(ctx), &method, samples, settings, clock, {backend}};
  if (backend->target->is_quantized) {
    s.tester.pool = wick_pool_create(s.scratch, settings->threads);
    method.graph = quantize(&s);
  }
  if (s.result.fit)
    method.signature = wick_with_input_ranges(ctx, &method, s.result.fit->choices);
  wick_context_destroy(s.scratch);
  if (backend->target->npu && settings->effort != WICK_EFFORT_FAST) {
    wick_choose_packing(ctx, backend, method.graph, settings->has_sram_budget);
    wick_end_lap(clock, "pack");
  }
  s.result.joint = method;
  return s.result;
}
