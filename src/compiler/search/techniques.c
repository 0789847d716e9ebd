/* Clipping and equalisation help most models and harm a few, so the integers decide. */
#include "compiler/search/techniques.h"

#include <math.h>

#include "base/text.h"
#include "compiler/ir/op.h"

typedef struct chooser {
  wick_context *ctx;
  const wick_tester *tester;
  const wick_calibration *calibration;
  const wick_test_set *fitted;
  const wick_search_settings *settings;
  wick_candidate latest;
  int trials;
} chooser;

static void measure_latest(void *argument) {
  chooser *c = argument;
  wick_fit *fit = c->latest.fit;
  wick_graph *quantized = wick_apply_choices(fit->ctx, fit, fit->choices);
  c->latest.accuracy = wick_measure_accuracy(fit->ctx, c->tester, quantized, c->fitted);
}

/* Where TOSA leaves a result undefined, as for an overflow, the NPU's would be silently wrong. */
static wick_candidate try_techniques(chooser *c, wick_techniques techniques, bool may_fail) {
  wick_context *ctx = wick_context_child(c->ctx);
  wick_candidate *it = &c->latest;
  wick_tell(ctx, WICK_PROGRESS, "quantizing: trial %d", ++c->trials);
  it->fit = wick_fit_graph(ctx, c->calibration, &c->settings->quant, techniques);
  it->accuracy = (wick_accuracy){.sqnr = -INFINITY};
  wick_status status = wick_try(ctx, measure_latest, c);
  if (status != WICK_OK && !(may_fail && status == WICK_BAD_INPUT))
    wick_fail_trial(ctx, status);
  wick_tell(ctx, WICK_DETAIL, "%s equalisation, %s ranges%s: %s",
            techniques.equalize ? "with" : "without", techniques.clip ? "clipped" : "full",
            techniques.widen_residuals ? ", wide residuals" : "",
            wick_sqnr_text(ctx, it->accuracy.sqnr));
  return *it;
}

/* In dB: how far apart two figures may be by the choice of samples alone. */
static double doubt_of(const wick_candidate *a, const wick_candidate *b) {
  if (!a->accuracy.worst || !b->accuracy.worst)
    return 0;
  return 10 * log10(1 + hypot(a->accuracy.worst->uncertainty, b->accuracy.worst->uncertainty));
}

/* `challenger` wins by `lead` dB, and beyond doubt, or not at all. The loser is destroyed. */
static wick_candidate better_of(wick_candidate holder, wick_candidate challenger, double lead) {
  lead = fmax(lead, doubt_of(&holder, &challenger));
  bool wins = !holder.accuracy.samples || challenger.accuracy.sqnr > holder.accuracy.sqnr + lead;
  wick_context_destroy((wins ? holder : challenger).fit->ctx);
  return wins ? challenger : holder;
}

static bool has_narrow_norm(const chooser *c) {
  WICK_EACH_NODE(node, c->calibration->graph)
    if (wick_has(node, WICK_NORMALIZES) && wick_is_delegated(node) &&
        wick_bits_of(&c->settings->quant, node) <= 8)
      return true;
  return false;
}

wick_candidate wick_choose_techniques(wick_context *ctx, const wick_tester *tester,
                                      const wick_calibration *calibration,
                                      const wick_test_set *fitted,
                                      const wick_search_settings *settings) {
  chooser *c = &(chooser){ctx, tester, calibration, fitted, settings};
  if (settings->effort == WICK_EFFORT_FAST)
    return try_techniques(c, (wick_techniques){0}, false);
  bool is_thorough = settings->effort == WICK_EFFORT_HIGH;
  bool can_equalize = calibration->regions.channels > 0;
  wick_techniques all = {.equalize = can_equalize,
                         .clip = true,
                         .correct_bias = true,
                         .compensate = is_thorough || settings->quant.min_sqnr > 0};
  wick_candidate best = try_techniques(c, all, true);
  if (best.accuracy.sqnr < WICK_GOOD_SQNR && has_narrow_norm(c)) {
    all.widen_residuals = true;
    wick_candidate wide = try_techniques(c, all, true);
    best = better_of(best, wide, WICK_WORTH_CYCLES);
    all.widen_residuals = best.fit == wide.fit;
    if (all.widen_residuals && !is_thorough)
      return best;
  }
  wick_candidate plain = try_techniques(c, (wick_techniques){0}, best.accuracy.samples > 0);
  if (plain.accuracy.sqnr < best.accuracy.sqnr - WICK_CLEAR_LEAD / 2 && !is_thorough)
    return better_of(best, plain, INFINITY);
  all.clip = false;
  best = better_of(best, try_techniques(c, all, true), WICK_CLEAR_LEAD / 2);
  all.equalize = false;
  if (can_equalize)
    best = better_of(best, try_techniques(c, all, true), WICK_CLEAR_LEAD);
  return better_of(best, plain, WICK_CLEAR_LEAD);
}
