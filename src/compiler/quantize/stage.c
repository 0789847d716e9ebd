#include "compiler/quantize/stage.h"

#include <math.h>

#include "base/text.h"
#include "compiler/interface.h"
#include "compiler/quantize/given.h"
#include "compiler/quantize/recipe.h"
#include "compiler/quantize/search.h"

enum { FEW_SAMPLES = 8 };
/* In multiplications, for the samples of each pass after the first. By effort. */
static const double WORK_PER_PASS[] = {5e8, 4e9, 4e10};
/* In dB. A plainer method must beat a better one by this, as the samples are few. */
static const double CLEAR_LEAD = 1;
/* In dB. Below the first, wider values are tried, and they are kept if they gain the second. */
static const double GOOD_SQNR = 30, WORTH_CYCLES = 2;

static bool needs_scales(const wick_graph *graph) {
  WICK_EACH_NODE(node, graph)
    for (int i = -1; i < node->in_count && (wick_is_on_npu(node) || node->integer_io); i++)
      if (wick_is_float(i < 0 ? node : node->in[i]))
        return true;
  return false;
}

static bool keeps_given_scales(const wick_compilation *c) {
  if (!wick_has_given_scales(c->graph))
    return false;
  const wick_node *unbounded = wick_complete_scales(c->graph);
  if (unbounded && !c->options->calibration)
    wick_fail_at(c->ctx,
                 unbounded->origin || !unbounded->users.count ? unbounded->origin
                                                              : unbounded->users.items[0]->origin,
                 WICK_BAD_INPUT,
                 "the model is quantized, but leaves this value in float; quantize it too, or add "
                 "--calibration with typical inputs");
  if (!unbounded && (c->options->quant || c->options->min_sqnr > 0))
    wick_tell(c->ctx, WICK_WARNING,
              "the model is quantized already and keeps its scales, so --quant and --min-sqnr do "
              "nothing; give the float model to use them");
  return !unbounded;
}

static void open_data(wick_compilation *c) {
  if (!c->options->calibration)
    wick_fail(c->ctx, WICK_BAD_INPUT,
              "%s computes in integers, so it needs calibration data to choose their scales; save "
              "a hundred or so typical inputs with numpy.savez('data.npz', %s=samples) and add "
              "--calibration data.npz",
              c->target.name, c->graph->inputs.count ? c->graph->inputs.items[0]->attrs.name : "x");
  c->data = wick_open_model_data(c, c->options->calibration);
  size_t samples = wick_dataset_count(c->data);
  if (samples < FEW_SAMPLES)
    wick_tell(c->ctx, WICK_WARNING,
              "there %s only %zu calibration sample%s, so real inputs may be clipped; give a "
              "hundred or so",
              samples == 1 ? "is" : "are", samples, samples == 1 ? "" : "s");
}

/* A graph that needs no scales may still narrow its inputs, which reading a sample checks. */
static void check_data(wick_compilation *c) {
  bool has_int64 = false;
  WICK_EACH(input, c->graph->inputs)
    has_int64 |= (*input)->type.dtype == WICK_I64;
  if (!has_int64 || !c->options->calibration || c->target.kind == WICK_TARGET_CPU)
    return;
  c->data = wick_open_model_data(c, c->options->calibration);
  for (size_t i = 0; i < wick_dataset_count(c->data); i++) {
    wick_context *scratch = wick_context_child(c->ctx);
    wick_read_sample(scratch, c, WICK_ALL_SAMPLES, i, &(wick_samples){0});
    wick_context_destroy(scratch);
  }
}

typedef struct stage {
  wick_compilation *c;
  wick_context *scratch;
  wick_pool *pool;
  wick_effort effort;
  bool holds_out;
  wick_calibration calibration;
  wick_exam exam;
} stage;

static void calibrate(stage *s) {
  wick_compilation *c = s->c;
  wick_calibration *found = &s->calibration;
  wick_share share = s->holds_out ? WICK_FITTED_SAMPLES : WICK_ALL_SAMPLES;
  found->crew = wick_crew_new(s->scratch, c->graph, s->pool);
  if (s->effort != WICK_EFFORT_FAST && !wick_has_given_scales(c->graph))
    found->regions = wick_find_regions(s->scratch, c->graph);
  found->extremes = wick_find_extremes(s->scratch, c, found->crew, share, found->regions);
  found->sample_count = wick_count_samples(c, share);
  found->picked = wick_pick_samples(s->scratch, c, share, WORK_PER_PASS[s->effort]);
  WICK_EACH_NODE(node, c->graph)
    if (found->extremes[node->id].keeps_growing)
      wick_tell(c->ctx, WICK_WARNING,
                "the state '%s' was still growing when the calibration data ended, so it has 16 "
                "bits and headroom, but will saturate in a much longer run; calibrate on a run as "
                "long as a real one, or reset or bound the state",
                node->attrs.name);
}

typedef struct candidate {
  const stage *stage;
  wick_fit *fit;
  wick_accuracy accuracy; /* with no samples if it could not run */
} candidate;

static void examine(void *argument) {
  candidate *it = argument;
  const stage *s = it->stage;
  wick_graph *quantized = wick_apply_choices(it->fit->ctx, it->fit, it->fit->choices);
  it->accuracy = wick_sit_exam(it->fit->ctx, s->c, s->pool, quantized, &s->exam);
}

/* Where TOSA leaves a result undefined, as for an overflow, the NPU's would be silently wrong. */
static candidate try_methods(stage *s, wick_methods methods, bool may_fail) {
  wick_context *ctx = wick_context_child(s->c->ctx);
  wick_exam *exam = s->exam.expected ? NULL : &s->exam;
  candidate it = {
      s, wick_fit_graph(ctx, s->c, s->pool, &s->calibration, methods, exam), {.sqnr = -INFINITY}};
  wick_status status = wick_try(ctx, examine, &it);
  if (status != WICK_OK && !(may_fail && status == WICK_BAD_INPUT))
    wick_fail(ctx, status, "%s%s", status == WICK_BAD_INPUT ? "on the calibration data, " : "",
              wick_format(ctx, "%s", wick_failure(ctx)));
  wick_tell(ctx, WICK_DETAIL, "%s equalisation, %s ranges%s: %s",
            methods.equalize ? "with" : "without", methods.clip ? "clipped" : "full",
            methods.widen_residuals ? ", wide residuals" : "",
            wick_sqnr_text(ctx, it.accuracy.sqnr));
  return it;
}

/* `challenger` wins by `lead` dB or not at all. The loser is destroyed. */
static candidate better_of(candidate holder, candidate challenger, double lead) {
  bool wins = !holder.accuracy.samples || challenger.accuracy.sqnr > holder.accuracy.sqnr + lead;
  wick_context_destroy((wins ? holder : challenger).fit->ctx);
  return wins ? challenger : holder;
}

static bool has_narrow_norm(const wick_compilation *c) {
  WICK_EACH_NODE(node, c->graph)
    if ((WICK_IS(node, normalize) || WICK_IS(node, rms_normalize)) && wick_is_on_npu(node) &&
        wick_bits_of(c, node) <= 8)
      return true;
  return false;
}

/* Clipping and equalisation help most models and harm a few, so the integers decide. */
static candidate choose_methods(stage *s) {
  if (s->effort == WICK_EFFORT_FAST)
    return try_methods(s, (wick_methods){0}, false);
  bool compensates = s->effort == WICK_EFFORT_HIGH || s->c->options->min_sqnr > 0;
  bool can_equalize = s->calibration.regions.channels > 0;
  wick_methods all = {can_equalize, true, true, compensates};
  candidate best = try_methods(s, all, true);
  if (best.accuracy.sqnr < GOOD_SQNR && has_narrow_norm(s->c)) {
    all.widen_residuals = true;
    candidate wide = try_methods(s, all, true);
    all.widen_residuals = wide.accuracy.sqnr > best.accuracy.sqnr + WORTH_CYCLES;
    best = better_of(best, wide, WORTH_CYCLES);
    if (all.widen_residuals && s->effort != WICK_EFFORT_HIGH)
      return best;
  }
  candidate plain = try_methods(s, (wick_methods){0}, best.accuracy.samples > 0);
  if (plain.accuracy.sqnr < best.accuracy.sqnr - CLEAR_LEAD / 2 && s->effort != WICK_EFFORT_HIGH)
    return better_of(best, plain, INFINITY);
  all.clip = false;
  best = better_of(best, try_methods(s, all, true), CLEAR_LEAD / 2);
  all.equalize = false;
  if (can_equalize)
    best = better_of(best, try_methods(s, all, true), CLEAR_LEAD);
  return better_of(best, plain, CLEAR_LEAD);
}

static void explain(const stage *s, const wick_fit *fit) {
  wick_compilation *c = s->c;
  bool is_poor = c->accuracy.sqnr < WICK_POOR_SQNR && !(c->options->min_sqnr > 0);
  wick_warn_of_joins(fit->graph, fit->choices);
  if (is_poor)
    wick_tell(c->ctx, WICK_WARNING,
              "the output's SQNR is only %.1f dB on the calibration data; add --min-sqnr DB, or "
              "--quant-override MODULE=16-bit for the worst layers:%s",
              c->accuracy.sqnr, wick_blame_text(s->scratch, s->pool, c->graph, &s->exam));
  if (!is_poor && !c->options->report_html && !c->options->layer_errors)
    return;
  wick_layer_meter *meter = wick_layer_meter_new(s->scratch, c, s->pool, c->graph, fit->choices);
  WICK_EACH(sample, s->exam.samples)
    wick_meter_sample(meter, sample);
  wick_read_meter(c->ctx, meter, &c->accuracy);
}

/* Returns false if it has changed the graph instead, which it does only once. */
static bool quantize(wick_compilation *c, wick_recipe_head *head) {
  wick_context *scratch = wick_context_child(c->ctx);
  bool searches = c->options->min_sqnr > 0;
  stage s = {c, scratch, wick_pool_create(scratch, c->options->threads), wick_effort_of(c),
             searches && wick_count_samples(c, WICK_HELD_OUT_SAMPLES) > 0};
  calibrate(&s);
  wick_end_stage(c, "calibrate");

  candidate best = choose_methods(&s);
  c->accuracy = best.accuracy;
  wick_end_stage(c, "quantize");
  if (searches) {
    wick_exam held = s.exam;
    if (s.holds_out)
      held = wick_take_survey(
          scratch, c->graph, s.calibration.crew,
          wick_pick_samples(scratch, c, WICK_HELD_OUT_SAMPLES, WORK_PER_PASS[s.effort]),
          &(wick_survey){0});
    bool is_first = head->smoothed.count == 0;
    c->accuracy = wick_search_precisions(c, s.pool, best.fit, &s.exam, &held,
                                         is_first ? &head->smoothed : NULL);
    c->accuracy.held_out = s.holds_out;
    wick_end_stage(c, "search");
    if (is_first && head->smoothed.count) {
      wick_context_destroy(best.fit->ctx);
      wick_context_destroy(scratch);
      wick_insert_smoothing(c->graph, head->smoothed);
      return false;
    }
  }
  c->graph = wick_apply_choices(c->ctx, best.fit, best.fit->choices);
  c->metadata.layers = wick_write_recipe(c, head, best.fit);
  explain(&s, best.fit);
  wick_context_destroy(scratch);
  return true;
}

void wick_quantize_graph(wick_compilation *c) {
  if (!wick_is_quantized_target(&c->target) || !needs_scales(c->graph)) {
    check_data(c);
    return;
  }
  wick_sweep(c->graph);
  wick_recipe_head head = {wick_fingerprint(c->graph)};
  if (!keeps_given_scales(c)) {
    open_data(c);
    if (!quantize(c, &head))
      quantize(c, &head);
    return;
  }
  check_data(c);
  wick_fit given = {.choices = WICK_NEW(c->ctx, wick_choice, c->graph->id_limit)};
  c->metadata.layers = wick_write_recipe(c, &head, &given);
}
