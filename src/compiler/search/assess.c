#include "compiler/search/assess.h"

#include <math.h>

#include "base/text.h"
#include "base/warnings.h"
#include "compiler/ir/op.h"
#include "compiler/search/blame.h"

typedef struct assessor {
  wick_context *ctx, *scratch;
  const wick_quantized *quantized;
  const wick_graph *graph;
  wick_bytes program;
  wick_tester tester;
  wick_trial *trial;
  wick_accuracy accuracy, fitted;
  const wick_test_set *decisive; /* that gave the figure */
} assessor;

static void run_program(void *argument) {
  assessor *a = argument;
  a->trial =
      wick_load_trial(a->scratch, a->graph, a->program, &(wick_engine_options){a->tester.pool});
  a->accuracy = wick_measure_trial(a->ctx, a->trial, &a->quantized->tests);
}

/* A binary that the emulator does not know is measured by its TOSA. */
static void measure(assessor *a) {
  const wick_quantized *q = a->quantized;
  wick_status status = wick_try(a->scratch, run_program, a);
  if (status == WICK_UNSUPPORTED) {
    a->trial = wick_start_trial(a->scratch, &a->tester, a->graph, (wick_nodes){0});
    a->accuracy = wick_measure_trial(a->ctx, a->trial, &q->tests);
  } else if (status != WICK_OK) {
    wick_fail_trial(a->ctx, status);
  }
  a->accuracy.held_out = q->accuracy.held_out;
  a->accuracy.layers = q->accuracy.layers;
  if (q->fit && q->accuracy.held_out)
    a->fitted = wick_measure_trial(a->ctx, a->trial, &q->fitted);
}

/* A classifier's error is in a few uncertain samples, which a small set is likely to miss. Fitting
 * can only flatter, so if the fitted samples come out worse, theirs is the truer figure. */
static wick_accuracy truer_accuracy(const assessor *a) {
  wick_accuracy truer = a->accuracy;
  if (a->fitted.samples && a->fitted.sqnr < truer.sqnr - WICK_CLEAR_LEAD) {
    truer = a->fitted;
    truer.harder_samples = a->fitted.samples;
    truer.samples = a->accuracy.samples;
    truer.held_out = true;
    truer.layers = a->accuracy.layers;
  }
  return truer;
}

static bool is_uncertain(const assessor *a, const wick_accuracy *told) {
  bool is_borne_out = a->fitted.samples && fabs(a->accuracy.sqnr - a->fitted.sqnr) < WICK_AGREEMENT;
  return told->worst->uncertainty > WICK_UNCERTAIN_NOISE && !is_borne_out;
}

static void warn_of_doubt(const assessor *a) {
  const wick_accuracy *accuracy = &a->quantized->accuracy;
  size_t count = accuracy->samples + accuracy->harder_samples;
  if (!accuracy->held_out)
    wick_tell(a->ctx, WICK_WARNING,
              "there %s only %zu calibration sample%s, too few to know the accuracy: real inputs "
              "may be clipped, and come out worse than the figure says; give a hundred or so",
              count == 1 ? "is" : "are", count, count == 1 ? "" : "s");
  else if (is_uncertain(a, accuracy))
    wick_tell(
        a->ctx, WICK_WARNING,
        "the error varies so much among the samples that %zu are too few to know the accuracy "
        "to within 3 dB; calibrate on more, or check with 'wick compare'",
        count);
}

typedef struct widening {
  const assessor *a;
  double sqnr;
} widening;

static void measure_widened(void *argument) {
  widening *w = argument;
  const assessor *a = w->a;
  const wick_fit *fit = a->quantized->fit;
  wick_graph *wide = wick_apply_choices(a->scratch, fit, wick_all_wide(a->scratch, fit));
  w->sqnr = wick_measure_accuracy(a->scratch, &a->tester, wide, a->decisive).sqnr;
}

/* Only what has been seen to help, or what removes the cause. NULL if there is no such thing. */
static const char *find_cure(const assessor *a) {
  const wick_accuracy *accuracy = &a->accuracy;
  const wick_node *output = a->graph->outputs.items[accuracy->worst - accuracy->outputs];
  if (a->fitted.samples &&
      a->fitted.sqnr > fmax(accuracy->sqnr + WICK_WORTH_A_CHANGE, WICK_POOR_SQNR))
    return wick_format(a->scratch,
                       "the samples that were fitted to reach %s: calibrate on more of them",
                       wick_sqnr_text(a->scratch, a->fitted.sqnr));
  widening w = {a, -INFINITY};
  if (a->quantized->fit)
    wick_try_option(a->scratch, measure_widened, &w);
  double goal = floor(fmin(w.sqnr - WICK_WORTH_A_CHANGE, WICK_GOOD_SQNR));
  if (goal > fmax(accuracy->sqnr, 0))
    return wick_format(a->scratch,
                       "16-bit activations reach %s: add --quant a16w8, or --min-sqnr %g to have "
                       "them only where they are needed",
                       wick_sqnr_text(a->scratch, w.sqnr), goal);
  if (output->integer_io && accuracy->worst->whole_sqnr > accuracy->sqnr + WICK_WORTH_A_CHANGE)
    return wick_format(a->scratch,
                       "one integer scale cannot hold all of that output: add --io %s=float",
                       output->attrs.name);
  return NULL;
}

static void warn_of_poor(const assessor *a) {
  const wick_fit *fit = a->quantized->fit;
  const char *cure = find_cure(a);
  const wick_graph *rounded = fit ? wick_apply_choices(a->scratch, fit, fit->choices) : NULL;
  const char *blame =
      rounded ? wick_blame_text(a->scratch, a->tester.pool, rounded, a->decisive) : "";
  wick_warn(a->ctx, (wick_concern){WICK_SPOILS_RESULTS}, "the SQNR is only %.1f dB in %s%s%s%s%s",
            a->accuracy.sqnr, wick_part_text(a->scratch, a->accuracy.worst), cure ? "; " : "",
            cure ? cure : "", blame[0] ? "; the worst layers:" : "", blame);
}

void wick_assess(wick_context *ctx, wick_quantized *quantized, wick_bytes program,
                 const wick_backend *backend, const wick_search_settings *settings) {
  if (!quantized->tests.samples.count || !quantized->tests.outputs)
    return;
  wick_context *scratch = wick_context_child(ctx);
  assessor a = {ctx,       scratch,
                quantized, quantized->joint.graph,
                program,   {backend, wick_pool_create(scratch, settings->threads)}};
  measure(&a);
  quantized->accuracy = truer_accuracy(&a);
  warn_of_doubt(&a);
  a.accuracy = quantized->accuracy;
  a.decisive = a.accuracy.harder_samples ? &quantized->fitted : &quantized->tests;
  if (a.accuracy.sqnr < (settings->quant.min_sqnr > 0
                             ? fmin(settings->quant.min_sqnr, WICK_POOR_SQNR)
                             : WICK_POOR_SQNR))
    warn_of_poor(&a);
  wick_context_destroy(scratch);
}
