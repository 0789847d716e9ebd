/* A knapsack: each layer's rounding has its noise, and a guess of what 16 bits for it would cost.
 * The guesses are rough, so code is generated for each choice, and the next is sized by what that
 * one took. */
#include "compiler/search/widen.h"

#include <math.h>
#include <stdlib.h>

#include "base/text.h"
#include "compiler/ir/op.h"
#include "compiler/quantize/vocabulary.h"
#include "compiler/search/blame.h"
#include "compiler/search/precision.h"

typedef struct item {
  const wick_layer *layer;
  double noise, cycles;
} item;

typedef struct widener {
  wick_context *ctx;
  const wick_tester *tester;
  const wick_test_set *fitted;
  const wick_search_settings *settings;
  const wick_fit *fit;
  wick_price base;
  double most_slowdown;
  WICK_LIST(item) items; /* the most noise for each cycle first */

  /* The best so far. */
  const wick_choice *choices;
  wick_accuracy accuracy;
  double cycles;
} widener;

typedef struct trial {
  widener *w;
  const wick_choice *choices;
  bool must_be_faster;
  double slowdown; /* of the whole inference, or of the NPU by Vela's estimate if that is more */
  bool fits;
} trial;

/* Under a budget for SRAM, the program may not grow at all. */
static void run_trial(void *argument) {
  trial *t = argument;
  widener *w = t->w;
  wick_price price = wick_price_choices(w->ctx, w->tester->backend, w->fit, t->choices);
  double own = (price.cycles + price.cpu_cycles) / (w->base.cycles + w->base.cpu_cycles);
  double velas = w->base.vela_cycles > 0 ? price.vela_cycles / w->base.vela_cycles : own;
  t->slowdown = fmax(own, velas);
  if (!(t->slowdown <= w->most_slowdown) || (t->must_be_faster && fmin(own, velas) >= 1) ||
      (w->settings->has_sram_budget && price.sram_bytes > w->base.sram_bytes))
    return;
  wick_context *scratch = wick_context_child(w->ctx);
  wick_accuracy accuracy = wick_measure_accuracy(
      w->fit->ctx, w->tester, wick_apply_choices(scratch, w->fit, t->choices), w->fitted);
  wick_context_destroy(scratch);
  t->fits = true;
  wick_tell(w->ctx, WICK_DETAIL, "with more 16-bit values: %s in %.0f cycles",
            wick_sqnr_text(w->ctx, accuracy.sqnr), price.cycles);
  double lead = price.cycles > w->cycles ? WICK_CLEAR_LEAD / 2 : 0;
  bool is_enough = w->accuracy.sqnr >= WICK_WIDENING_GOAL && price.cycles > w->cycles;
  if (accuracy.sqnr > w->accuracy.sqnr + lead && !is_enough) {
    w->choices = t->choices;
    w->accuracy = accuracy;
    w->cycles = price.cycles;
  }
}

static trial try_choices(widener *w, const wick_choice *choices, bool must_be_faster) {
  trial t = {w, choices, must_be_faster, INFINITY};
  wick_try_option(w->ctx, run_trial, &t);
  return t;
}

static int most_useful_first(const void *a, const void *b) {
  const item *x = a, *y = b;
  double first = x->noise / x->cycles, second = y->noise / y->cycles;
  return first != second ? (first < second ? 1 : -1)
                         : (x->layer > y->layer) - (x->layer < y->layer);
}

static void rate_layers(widener *w) {
  wick_graph *graph = wick_apply_choices(w->ctx, w->fit, w->fit->choices);
  wick_layers layers = wick_find_layers(w->ctx, graph);
  wick_noise_sources sources = {0};
  WICK_EACH(layer, layers.list) {
    bool is_narrow = false;
    WICK_EACH(member, layer->members)
      is_narrow |=
          (*member)->quant.dtype == WICK_I8 && wick_is_quantized(*member) && !(*member)->integer_io;
    if (is_narrow)
      WICK_PUSH(w->ctx, &sources, (wick_noise_source){layer});
  }
  wick_tell(w->ctx, WICK_PROGRESS, "rating %zu roundings", sources.count);
  wick_find_noise(w->ctx, w->tester->pool, graph, w->fitted, sources, WICK_WORK_FOR_BLAME);
  WICK_EACH(source, sources)
    if (source->noise > 0)
      WICK_PUSH(w->ctx, &w->items,
                (item){source->layer, source->noise,
                       wick_guess_widening(w->base, source->layer->members)});
  if (w->items.count)
    qsort(w->items.items, w->items.count, sizeof(item), most_useful_first);
}

/* Takes what fits into `allowance`, until little noise is left. Stores what that is guessed to
 * cost.
 */
static wick_choice *fill_knapsack(const widener *w, double allowance, double *spent) {
  wick_choice *choices = wick_copy_choices(w->ctx, w->fit);
  double left = 0;
  WICK_EACH(it, w->items)
    left += it->noise;
  *spent = 0;
  WICK_EACH(it, w->items) {
    if (left < pow(10, -WICK_WIDENING_GOAL / 10) || *spent + it->cycles > allowance)
      continue;
    left -= it->noise;
    *spent += it->cycles;
    WICK_EACH(member, it->layer->members)
      choices[(*member)->id].bits = 16;
  }
  return choices;
}

/* Whether the noise that they remove, beyond what the best choices do, would show. */
static bool is_worth_trying(const widener *w, const wick_choice *choices) {
  double removed = 0;
  WICK_EACH(it, w->items) {
    size_t id = it->layer->last->id;
    removed += it->noise * ((choices[id].bits > 8) - (w->choices[id].bits > 8));
  }
  return removed > WICK_BLOCKING_SHARE * pow(10, -fmax(w->accuracy.sqnr, 0) / 10);
}

bool wick_is_large(const wick_graph *graph) {
  return wick_work_per_sample(graph) > WICK_MUCH_WORK || graph->id_limit > WICK_MANY_NODES;
}

/* Seeks the largest allowance whose real cost is within the limit. */
static void widen_worst(widener *w) {
  double room = (w->most_slowdown - 1) * w->base.cycles;
  double fitting = 0, failing = INFINITY, allowance = room;

  rate_layers(w);
  for (int trials = WICK_WIDENING_TRIALS / (1 + wick_is_large(w->fit->graph)), rounds = 4 * trials;
       trials > 0 && rounds > 0; rounds--) {
    double spent;
    const wick_choice *choices = fill_knapsack(w, allowance, &spent);
    double real = 0;
    if (spent > fitting && spent < failing && is_worth_trying(w, choices)) {
      wick_tell(w->ctx, WICK_PROGRESS, "trying 16 bits: %d trials left", trials--);
      trial t = try_choices(w, choices, false);
      real = (t.slowdown - 1) * w->base.cycles;
      if (t.fits)
        fitting = spent;
      else
        failing = spent;
    }
    if (w->accuracy.sqnr >= WICK_WIDENING_GOAL)
      break;
    double aimed = real > 0 ? 0.9 * spent * room / real : 2 * allowance;
    bool is_between = aimed > 1.05 * fitting && aimed < 0.95 * failing;
    allowance = is_between ? aimed : isfinite(failing) ? (fitting + failing) / 2 : 1.5 * allowance;
  }
  wick_tell(w->ctx, WICK_PROGRESS, "%s", "");
}

typedef struct trade {
  const widener *w;
  wick_fit fit;
} trade;

static void search_trade(void *argument) {
  trade *t = argument;
  const widener *w = t->w;
  wick_search_precisions(w->ctx, w->tester, WICK_WANTED_SQNR, &t->fit, w->fitted, w->fitted, NULL);
}

/* Coarser weights are fetched sooner, which can pay for more 16-bit values. */
static void trade_weights_for_widths(widener *w) {
  trade t = {w, *w->fit};
  if (wick_try_option(w->ctx, search_trade, &t))
    try_choices(w, t.fit.choices, false);
}

static bool has_small_operations(const wick_graph *graph) {
  double nodes = 0, elements = 0;
  WICK_EACH_NODE(node, graph)
    if (wick_is_delegated(node) && !wick_has(node, WICK_VIEW)) {
      nodes++;
      elements += (double)wick_size(node);
    }
  return nodes <= WICK_MOST_NODES_TO_TRY && elements < WICK_SMALL_OPERATION * nodes;
}

/* 16 bits would double it, however few cycles they took. */
static bool has_plain_table(const wick_graph *graph) {
  WICK_EACH_NODE(node, graph)
    if (wick_is_embedding(node) && wick_size(node->in[0]) >= WICK_LARGE_TABLE &&
        wick_only_user(node->in[0]))
      return true;
  return false;
}

void wick_widen_by_default(wick_context *ctx, const wick_tester *tester,
                           const wick_test_set *fitted, const wick_search_settings *settings,
                           wick_candidate *candidate) {
  wick_fit *fit = candidate->fit;
  bool is_poor = candidate->accuracy.sqnr < WICK_WANTED_SQNR;
  bool may_be_free = fit->graph->target->npu && has_small_operations(fit->graph) &&
                     candidate->accuracy.sqnr < INFINITY &&
                     (is_poor || !has_plain_table(fit->graph));
  if (!is_poor && !may_be_free)
    return;
  widener w = {wick_context_child(ctx), tester, fitted, settings, fit};
  w.base = wick_price_choices(w.ctx, tester->backend, fit, fit->choices);
  w.most_slowdown =
      candidate->accuracy.worst->not_finite ? WICK_SLOWDOWN_FOR_FINITE : WICK_WIDENING_SLOWDOWN;
  w.choices = fit->choices;
  w.accuracy = candidate->accuracy;
  w.cycles = w.base.cycles;
  if (is_poor)
    widen_worst(&w);
  if (may_be_free)
    try_choices(&w, wick_all_wide(w.ctx, fit), !is_poor);
  if (w.accuracy.sqnr < WICK_FAIR_SQNR && !wick_is_large(fit->graph))
    trade_weights_for_widths(&w);
  fit->choices = wick_duplicate(fit->ctx, w.choices, fit->graph->id_limit * sizeof *w.choices);
  candidate->accuracy = w.accuracy;
  wick_context_destroy(w.ctx);
}
