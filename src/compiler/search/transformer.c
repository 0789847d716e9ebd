/* A transformer has a thousand roundings, each of which does a little harm, and trying one takes a
 * run of the whole model. So they are widened by kind. The widest choice shows what the weights
 * allow, and narrower ones are taken for as long as they come near it.
 *
 * Nothing is equalised. That moves a value's outliers into the weights, which have fewer bits. */
#include "compiler/search/transformer.h"

#include <math.h>

#include "base/text.h"
#include "compiler/ir/ops/ops.h"
#include "compiler/quantize/vocabulary.h"

static bool has_delegated_norms(const wick_graph *graph) {
  WICK_EACH_NODE(node, graph)
    if (wick_has(node, WICK_NORMALIZES) && wick_is_delegated(node))
      return wick_suits_transformers(graph->target);
  return false;
}

bool wick_is_transformer(const wick_graph *graph) {
  bool has_softmax = false;
  WICK_EACH_NODE(node, graph) {
    has_softmax |= WICK_IS(node, softmax) || WICK_IS(node, masked_softmax);
    if (has_softmax && WICK_IS(node, matmul))
      return has_delegated_norms(graph);
  }
  return false;
}

bool wick_is_language_model(wick_context *ctx, const wick_graph *graph) {
  return has_delegated_norms(graph) && wick_find_token_scores(ctx, graph);
}

/* ---- Tiers ---- */

/* Most of the multiplications read a norm's result, which has the same size in every row. */
static wick_choice *all_but_normalized(wick_context *ctx, const wick_fit *fit) {
  wick_choice *choices = wick_all_wide(ctx, fit);
  WICK_EACH_NODE(node, fit->graph) {
    if (!wick_needs_weights(node) || wick_dim(node->in[1], 1) == 1)
      continue;
    const wick_node *source = node->in[0];
    while (source->in_count == 1 && wick_selects(source))
      source = source->in[0];
    for (const wick_node *x = node; wick_has(source, WICK_NORMALIZES) && x != source;) {
      x = x->in[0];
      choices[x->id].bits = fit->choices[x->id].bits;
    }
  }
  return choices;
}

static wick_choice *only_residuals(wick_context *ctx, const wick_fit *fit) {
  wick_choice *choices = wick_copy_choices(ctx, fit);
  wick_widen_residuals(ctx, fit->graph, choices);
  return choices;
}

static const struct {
  const char *name;
  wick_choice *(*choose)(wick_context *ctx, const wick_fit *fit);
} tiers[] = {
    {"16 bits throughout", wick_all_wide},
    {"16 bits, but for the results of norms", all_but_normalized},
    {"16 bits in the residual stream", only_residuals},
    {"8 bits", wick_copy_choices},
};

typedef struct trial {
  const wick_tester *tester;
  const wick_test_set *fitted;
  const wick_fit *fit;
  wick_choice *choices;
  wick_accuracy accuracy;
} trial;

static void run_trial(void *argument) {
  trial *t = argument;
  wick_context *scratch = wick_context_child(t->fit->ctx);
  t->accuracy = wick_measure_accuracy(t->fit->ctx, t->tester,
                                      wick_apply_choices(scratch, t->fit, t->choices), t->fitted);
  wick_context_destroy(scratch);
}

/* Only a tier after the first may have an undefined result, as for an overflow. */
static trial try_tier(trial t, size_t tier) {
  wick_context *ctx = t.fit->ctx;
  wick_tell(ctx, WICK_PROGRESS, "trying %s", tiers[tier].name);
  t.choices = tiers[tier].choose(ctx, t.fit);
  t.accuracy = (wick_accuracy){.sqnr = -INFINITY};
  wick_status status = wick_try(ctx, run_trial, &t);
  wick_tell(ctx, WICK_PROGRESS, "%s", "");
  if (status != WICK_OK && !(tier > 0 && status == WICK_BAD_INPUT))
    wick_fail_trial(ctx, status);
  wick_tell(ctx, WICK_DETAIL, "with %s: %s", tiers[tier].name,
            wick_sqnr_text(ctx, t.accuracy.sqnr));
  return t;
}

/* No figure is good enough for tokens' scores. Most of their size is an offset that no softmax
 * sees, and what counts is the gap between the best two. */
static double needed_sqnr(const wick_fit *fit, double widest) {
  double near = widest - WICK_CLEAR_LEAD;
  return wick_find_token_scores(fit->ctx, fit->graph) ? near : fmin(near, WICK_WIDENING_GOAL);
}

wick_candidate wick_fit_transformer(wick_context *ctx, const wick_tester *tester,
                                    const wick_calibration *calibration,
                                    const wick_test_set *fitted,
                                    const wick_search_settings *settings) {
  wick_techniques techniques = {.clip = true, .correct_bias = true, .suit_transformer = true};
  wick_fit *fit =
      wick_fit_graph(wick_context_child(ctx), calibration, &settings->quant, techniques);
  trial best = try_tier((trial){tester, fitted, fit}, 0);
  if (settings->quant.scheme.activation_bits > 8)
    return (wick_candidate){fit, best.accuracy};
  double needed = needed_sqnr(fit, best.accuracy.sqnr);
  for (size_t tier = 1; tier < WICK_COUNT(tiers); tier++) {
    trial narrower = try_tier(best, tier);
    if (!(narrower.accuracy.sqnr >= needed))
      break;
    best = narrower;
    if (tier + 1 == WICK_COUNT(tiers))
      return (wick_candidate){fit, best.accuracy};
  }
  wick_candidate widened = {fit, best.accuracy, fit->choices};
  fit->choices = best.choices;
  return widened;
}

double wick_price_of_widening(wick_context *ctx, const wick_backend *backend,
                              const wick_candidate *candidate) {
  const wick_fit *fit = candidate->fit;
  wick_tell(ctx, WICK_PROGRESS, "pricing 16 bits");
  wick_price narrow = wick_price_choices(ctx, backend, fit, candidate->before_widening);
  wick_price wide = wick_price_choices(ctx, backend, fit, fit->choices);
  wick_tell(ctx, WICK_PROGRESS, "%s", "");
  return (wide.cycles + wide.cpu_cycles) / (narrow.cycles + narrow.cpu_cycles);
}
