/* Independent roundings add their noise, and layers add their cycles. So each way to lower a
 * precision is rated once, by the noise that it adds for each cycle that it saves. In that order
 * they form a path from the most precise program to the fastest, and bisection finds how far along
 * it the real integers still keep the SQNR. */
#include "compiler/quantize/search.h"

#include <math.h>
#include <stdlib.h>

#include "base/text.h"

enum { PROBED_RUNG = 7, FURTHER_TRIES = 8, BLOCKING_SHARE = 8 };
/* Vela's time grows with the weights, so a model with more than this is priced at fewer rungs. */
enum { MANY_WEIGHTS = 2 << 20, FINE_STRIDE = 2, COARSE_STRIDE = 6 };
static const double WORK_FOR_PROBES = 6e10;
/* Vela fetches a layer's weights while earlier layers run, so bytes cost more than they show. */
static const double CYCLES_PER_BYTE = 0.01;
/* A smaller share of the cycles is not worth any accuracy. */
static const double LEAST_GAIN = 0.005;

/* Narrows a layer to 8 bits, takes a convolution's weights to `rung`, or without a suspect makes an
 * average coarse. */
typedef struct step {
  const wick_suspect *suspect;
  int rung;
  double rate; /* noise for each cycle */
  size_t serial;
  const wick_node *average;
  bool is_left_out;
} step;

typedef struct searcher {
  const wick_compilation *c;
  wick_context *ctx;
  wick_pool *pool;
  const wick_fit *fit;
  const wick_exam *fitted, *held_out;
  size_t count; /* of nodes */
  WICK_LIST(step) path;
  const wick_choice *start; /* of the path */
  int trials;
  int stride; /* between the rungs that are priced */
} searcher;

typedef struct price {
  double total, *by_node;
} price;

static double weight_bytes(const wick_node *conv, int rung) {
  return (double)wick_size(conv->in[1]) * (1 - rung / 16.0);
}

/* For a target without Vela: a small NPU, with its weights in flash. */
static void guess_price(const wick_graph *graph, const wick_choice *choices, price *p) {
  enum { MACS_PER_CYCLE = 64, ELEMENTS_PER_CYCLE = 2 };
  WICK_EACH_NODE(node, graph) {
    if (!wick_is_on_npu(node))
      continue;
    double depth = node->weights ? (double)wick_elements_between(node->in[1]->type.shape, 1, 4) : 0;
    double cycles = (double)wick_size(node) * (depth / MACS_PER_CYCLE + 1.0 / ELEMENTS_PER_CYCLE) *
                    (node->in[0]->quant.dtype == WICK_I16 ? 2 : 1);
    if (node->weights)
      cycles = fmax(cycles, weight_bytes(node, choices[node->id].grid.rung));
    p->total += p->by_node[node->id] = cycles;
  }
}

static price price_of(const searcher *s, const wick_choice *choices) {
  price p = {0, WICK_NEW(s->ctx, double, s->count)};
  wick_context *scratch = wick_context_child(s->ctx);
  wick_graph *graph = wick_apply_choices(scratch, s->fit, choices);
  wick_plan plan = {0};
  if (s->c->vela)
    plan = wick_make_plan(s->c, scratch, graph, false);
  else
    guess_price(graph, choices, &p);
  WICK_EACH(partition, plan.partitions) {
    p.total += (double)partition->vela->cycles;
    WICK_EACH(layer, partition->vela->layers) {
      size_t index = (size_t)layer->tosa_operator;
      const wick_node *node = index < partition->tosa->operators.count
                                  ? partition->tosa->operators.items[index]->tag
                                  : NULL;
      if (node)
        p.by_node[node->id] += (double)layer->cycles;
    }
  }
  wick_context_destroy(scratch);
  return p;
}

static wick_choice *copy_choices(const searcher *s, const wick_choice *choices) {
  return wick_duplicate(s->ctx, choices, s->count * sizeof *choices);
}

static wick_accuracy sit(const searcher *s, const wick_choice *choices, const wick_exam *exam) {
  wick_context *scratch = wick_context_child(s->ctx);
  wick_accuracy accuracy =
      wick_sit_exam(s->c->ctx, s->c, s->pool, wick_apply_choices(scratch, s->fit, choices), exam);
  wick_context_destroy(scratch);
  return accuracy;
}

/* With room for the samples' own spread, since the next will be other ones. */
static bool passes(searcher *s, const wick_choice *choices) {
  double wanted = s->c->options->min_sqnr;
  wick_tell(s->ctx, WICK_PROGRESS, "searching for %g dB: trial %d", wanted, ++s->trials);
  wick_accuracy held = sit(s, choices, s->held_out);
  return held.assured_sqnr >= wanted &&
         (s->fitted == s->held_out || sit(s, choices, s->fitted).assured_sqnr >= wanted);
}

static void set_rung(wick_choice *choices, const wick_node *conv, int rung) {
  WICK_EACH(user, conv->in[1]->users)
    if (!choices[(*user)->id].grid_is_fixed)
      choices[(*user)->id].grid.rung = rung;
}

static void take_step(const searcher *s, const step *next, wick_choice *choices) {
  if (next->average)
    choices[next->average->id].is_coarse = true;
  else if (next->suspect->conv)
    set_rung(choices, next->suspect->conv, next->rung);
  else
    WICK_EACH(member, next->suspect->layer->members)
      choices[(*member)->id].bits = s->fit->choices[(*member)->id].bits;
}

static void add_step(searcher *s, const wick_suspect *suspect, int rung, double rate) {
  size_t serial = s->path.count;
  WICK_PUSH(s->ctx, &s->path, (step){suspect, rung, rate, serial});
}

/* A wide value slows those that write it and those that read it about twofold. */
static void add_narrowing(searcher *s, const wick_suspect *suspect, price base) {
  double cycles = 1;
  bool is_narrow = false;
  WICK_EACH(member, suspect->layer->members) {
    is_narrow |= s->fit->choices[(*member)->id].bits <= 8;
    cycles += base.by_node[(*member)->id] / 4 + (double)wick_size(*member) / 16;
    WICK_EACH(user, (*member)->users)
      cycles += base.by_node[(*user)->id];
  }
  if (is_narrow)
    add_step(s, suspect, 0, suspect->noise / cycles);
}

/* Noise grows with the square of the step. Only the rungs on the lower hull of noise and cycles can
 * ever be the best. */
static void add_rungs(searcher *s, const wick_suspect *suspect, const price *prices) {
  const wick_node *conv = suspect->conv;
  double cycles[WICK_RUNGS], noise[WICK_RUNGS];
  for (int r = 0; r < WICK_RUNGS; r++) {
    const price *below = &prices[r / s->stride], *above = below + (r % s->stride != 0);
    double share = (double)(r % s->stride) / s->stride;
    cycles[r] = CYCLES_PER_BYTE * weight_bytes(conv, r);
    WICK_EACH(user, conv->in[1]->users)
      cycles[r] += (1 - share) * below->by_node[(*user)->id] + share * above->by_node[(*user)->id];
    noise[r] = ldexp(suspect->noise * (double)conv->in[1]->users.count, r - PROBED_RUNG);
  }
  for (int from = 0, best = 0; from < WICK_RUNGS - 1; from = best) {
    double least = INFINITY;
    for (int to = from + 1; to < WICK_RUNGS; to++) {
      double rate = (noise[to] - noise[from]) / (cycles[from] - cycles[to]);
      if (cycles[to] < cycles[from] && rate < least) {
        least = rate;
        best = to;
      }
    }
    if (best == from)
      return;
    add_step(s, suspect, best, least);
  }
}

/* Models have few of these, so each is simply tried. */
static void add_averages(searcher *s, const wick_graph *graph, price base) {
  double noise = NAN;
  WICK_EACH_NODE(node, graph) {
    if (!WICK_IS(node, avg_pool) || !wick_is_on_npu(node) ||
        wick_quant_equal(node->quant, node->in[0]->quant))
      continue;
    if (isnan(noise))
      noise = pow(10, -sit(s, s->fit->choices, s->fitted).sqnr / 10);
    wick_choice *choices = copy_choices(s, s->fit->choices);
    choices[node->id].is_coarse = true;
    double saved = base.total - price_of(s, choices).total;
    if (saved <= 0)
      continue;
    add_step(s, NULL, 0, (pow(10, -sit(s, choices, s->fitted).sqnr / 10) - noise) / saved);
    s->path.items[s->path.count - 1].average = node;
  }
}

static int cheapest_first(const void *a, const void *b) {
  const step *x = a, *y = b;
  return x->rate != y->rate ? (x->rate > y->rate ? 1 : -1)
                            : (x->serial > y->serial) - (x->serial < y->serial);
}

static void find_path(searcher *s, bool with_widths) {
  const wick_fit *fit = s->fit;
  wick_graph *graph = wick_apply_choices(s->ctx, fit, fit->choices);
  wick_suspects all = wick_list_suspects(s->ctx, graph, wick_find_layers(s->ctx, graph));
  wick_suspects suspects = {0};
  WICK_EACH(suspect, all) {
    const wick_choice *choice = suspect->conv ? &fit->choices[suspect->conv->id] : NULL;
    if (choice ? choice->grid_is_fixed || choice->grid.bits != 8 : !with_widths)
      continue;
    if (choice)
      suspect->weights = wick_weights_for(fit, suspect->conv, (wick_grid){8, PROBED_RUNG});
    WICK_PUSH(s->ctx, &suspects, *suspect);
  }
  wick_tell(s->ctx, WICK_PROGRESS, "rating %zu roundings", suspects.count);
  wick_find_noise(s->ctx, s->pool, graph, s->fitted, suspects, WORK_FOR_PROBES);

  price prices[WICK_RUNGS / FINE_STRIDE + 1];
  wick_choice *choices = copy_choices(s, fit->choices);
  for (int i = 0, count = WICK_RUNGS / s->stride + 1; i < count; i++) {
    wick_tell(s->ctx, WICK_PROGRESS, "pricing weights: %d of %d", i + 1, count);
    WICK_EACH(suspect, suspects)
      if (suspect->conv)
        set_rung(choices, suspect->conv, i * s->stride);
    prices[i] = price_of(s, choices);
    wick_tell(s->ctx, WICK_DETAIL, "all weights at rung %d: %.0f cycles", i * s->stride,
              prices[i].total);
  }
  WICK_EACH(suspect, suspects)
    if (suspect->conv)
      add_rungs(s, suspect, prices);
    else
      add_narrowing(s, suspect, prices[0]);
  add_averages(s, graph, prices[0]);
  if (s->path.count)
    qsort(s->path.items, s->path.count, sizeof(step), cheapest_first);
}

/* Takes the steps before `end` that are not left out. */
static wick_choice *walk(const searcher *s, size_t end) {
  wick_choice *choices = copy_choices(s, s->start);
  for (size_t i = 0; i < end; i++)
    if (!s->path.items[i].is_left_out)
      take_step(s, &s->path.items[i], choices);
  return choices;
}

static void leave_out(const searcher *s, step *blocked) {
  for (step *later = blocked; later < s->path.items + s->path.count; later++)
    later->is_left_out |=
        later == blocked || (later->suspect && later->suspect == blocked->suspect);
}

/* Returns the end of the longest walk that passes. A step that fails may be followed by smaller
 * ones that do not. */
static size_t go_furthest(searcher *s) {
  size_t reached = 0, failed = s->path.count + 1;
  while (failed - reached > 1) {
    size_t middle = (reached + failed) / 2;
    *(passes(s, walk(s, middle)) ? &reached : &failed) = middle;
  }
  for (size_t i = reached, tries = 0; i < s->path.count && tries < FURTHER_TRIES; i++) {
    if (s->path.items[i].is_left_out)
      continue;
    if (tries++ > 0 && passes(s, walk(s, i + 1)))
      reached = i + 1;
    else
      leave_out(s, &s->path.items[i]);
  }
  return reached;
}

/* The last steps often cost much accuracy and save next to nothing. */
static const wick_choice *turn_back(searcher *s, size_t end) {
  double allowed = (1 + LEAST_GAIN) * price_of(s, walk(s, end)).total;
  if (price_of(s, s->start).total <= allowed)
    return s->start;
  size_t first = 1, enough = end;
  while (first < enough) {
    size_t middle = (first + enough) / 2;
    if (price_of(s, walk(s, middle)).total <= allowed)
      enough = middle;
    else
      first = middle + 1;
  }
  return walk(s, enough < end && passes(s, walk(s, enough)) ? enough : end);
}

/* Those whose weights alone take a good part of the noise that is allowed. */
static void find_blockers(const searcher *s, const wick_choice *choices, wick_positions *blockers) {
  wick_graph *graph = wick_apply_choices(s->ctx, s->fit, choices);
  wick_suspects all = wick_list_suspects(s->ctx, graph, wick_find_layers(s->ctx, graph));
  wick_suspects convs = {0};
  WICK_EACH(suspect, all)
    if (suspect->conv && wick_dim(suspect->conv->in[1], 1) > 1)
      WICK_PUSH(s->ctx, &convs, *suspect);
  wick_find_noise(s->ctx, s->pool, graph, s->fitted, convs, WORK_FOR_PROBES);
  WICK_EACH(suspect, convs)
    if (suspect->noise > pow(10, -s->c->options->min_sqnr / 10) / BLOCKING_SHARE)
      WICK_PUSH(s->c->ctx, blockers, (uint32_t)suspect->conv->id);
}

/* The margin is a wish: if even these choices lack it, they need only reach the figure itself. */
static void require_enough(const searcher *s, const wick_choice *choices,
                           wick_positions *blockers) {
  double held = sit(s, choices, s->held_out).sqnr;
  double reached = fmin(held, sit(s, choices, s->fitted).sqnr);
  if (reached >= s->c->options->min_sqnr)
    return;
  if (blockers)
    find_blockers(s, choices, blockers);
  if (blockers && blockers->count)
    return;
  wick_tell(s->ctx, WICK_PROGRESS, "%s", "");
  wick_fail(s->ctx, WICK_NOT_MET,
            "--min-sqnr %g cannot be met: 16-bit activations throughout reach %.1f dB; ask for "
            "less, or keep the worst layers in float with --quant-override MODULE=float:%s",
            s->c->options->min_sqnr, floor(reached * 10) / 10,
            wick_blame_text(s->ctx, s->pool, wick_apply_choices(s->ctx, s->fit, choices),
                            held == reached ? s->held_out : s->fitted));
}

wick_accuracy wick_search_precisions(const wick_compilation *c, wick_pool *pool, wick_fit *fit,
                                     const wick_exam *fitted, const wick_exam *held_out,
                                     wick_positions *blockers) {
  searcher s = {c, wick_context_child(c->ctx), pool, fit, fitted, held_out, fit->graph->id_limit};
  int64_t weights = 0;
  WICK_EACH_NODE(node, fit->graph)
    weights += wick_needs_weights(node) ? wick_size(node->in[1]) : 0;
  s.stride = weights > MANY_WEIGHTS ? COARSE_STRIDE : FINE_STRIDE;
  wick_choice *start = copy_choices(&s, fit->choices);
  bool must_widen = !passes(&s, start);
  for (size_t id = 0; id < s.count && must_widen; id++)
    start[id].bits = 16;
  const wick_choice *best = s.start = start;
  if (must_widen && !passes(&s, start)) {
    require_enough(&s, start, blockers);
  } else {
    find_path(&s, must_widen);
    size_t end = go_furthest(&s);
    best = s.stride == FINE_STRIDE ? turn_back(&s, end) : walk(&s, end);
  }
  wick_tell(s.ctx, WICK_PROGRESS, "%s", "");
  wick_accuracy accuracy = sit(&s, best, held_out);
  fit->choices = wick_duplicate(fit->ctx, best, s.count * sizeof *best);
  wick_context_destroy(s.ctx);
  return accuracy;
}
