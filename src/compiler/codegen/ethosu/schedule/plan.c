/* The fastest way to cut a network into groups that each fit: a shortest path over its layers.
 *
 * Time depends on what came before in two ways, so a few paths are kept to each layer. Constants
 * can be fetched while earlier groups compute, as far as those leave room. And each result that
 * trails a trailing result starts lower still. */
#include <math.h>

#include "compiler/codegen/ethosu/schedule/schedule.h"
#include "compiler/policy/policy.h"

enum { MOST_PATHS = 5 };

typedef struct path {
  double cycles;
  double credit;              /* bytes of later constants that can be in SRAM by now */
  const wick_eu_buffer *tail; /* the latest follower, while it lives */
  int64_t span;               /* from its start to the end of the first that led to it */
  int64_t peak;
  const struct path *before;
  wick_eu_stage stage;
} path;

typedef struct paths {
  int count;
  path items[MOST_PATHS + 1];
} paths;

typedef struct planner {
  wick_eu_layout *layout;
  int64_t capacity;
  double rate;
  wick_eu_tactic tactic;
  paths *to;        /* by the layer that comes next */
  int64_t *to_come; /* likewise: the bytes of constants that are yet to be read */
} planner;

/* ---- Time ---- */

/* Adds the group's time, with that much room for constants. */
static void pass_time(const planner *p, path *next, wick_eu_group *group, double room) {
  const wick_eu_layer *layer = &p->layout->net->layers.items[group->first];
  double bytes = (double)group->constant_bytes,
         credit = fmin(next->credit, p->tactic.usable_room * room);
  double ahead = fmin(credit, bytes), fetching = (bytes - ahead) * p->rate, cycles = group->cycles;
  /* A lone layer can go through its channels in slices, and fetch each during the one before. */
  int depth = layer->views[WICK_EU_OFM].shape.depth;
  bool is_sliced = group->end - group->first == 1 && layer->filter &&
                   group->stripe == layer->views[WICK_EU_OFM].shape.height;
  double slice = is_sliced ? bytes * WICK_MIN(depth, WICK_BRICK) / depth : bytes;
  double held = fmin(bytes, 2 * slice);
  if (room >= held)
    cycles = fmax(cycles + fmax(slice - ahead, 0) * p->rate / 2, fetching);
  else
    cycles += fetching;
  next->stage.fetches = true;
  if (room < slice || cycles > WICK_WAIT_TO_READ_IN_PLACE * group->cycles) {
    double share = is_sliced || room >= slice ? 0 : room / bytes / 2;
    double slow = wick_eu_slow_cycles(p->layout, group) * (1 - share) + group->cycles * share;
    if (room < slice || slow < cycles) {
      next->stage.fetches = room >= held;
      cycles = slow;
      fetching = fmax(fetching, slow - group->cycles);
    }
  }
  next->stage.held_bytes = next->stage.fetches ? (int64_t)fmin(held, room) : 0;
  next->cycles += cycles;
  credit += fmax(cycles - fetching, 0) / p->rate - ahead;
  next->credit = fmin(fmin(credit, p->tactic.usable_room * fmax(room - slice, 0)),
                      (double)p->to_come[group->end]);
}

/* ---- Paths ---- */

static bool is_no_worse(const planner *p, const path *a, const path *b) {
  return a->cycles + fmax(b->credit - a->credit, 0) * p->rate <= b->cycles && a->span <= b->span;
}

static double prospect_of(const planner *p, const path *a) {
  return a->cycles - a->credit * p->rate / 2;
}

/* When there are too many, the one with the shortest span stays: the others may lead nowhere. */
static void offer(const planner *p, paths *all, const path *next) {
  int kept = 0;
  for (int i = 0; i < all->count; i++)
    if (is_no_worse(p, &all->items[i], next))
      return;
  for (int i = 0; i < all->count; i++)
    if (!is_no_worse(p, next, &all->items[i]))
      all->items[kept++] = all->items[i];
  all->items[kept++] = *next;
  if (kept > MOST_PATHS) {
    int shortest = 0, worst = -1;
    for (int i = 1; i < kept; i++)
      shortest = all->items[i].span < all->items[shortest].span ? i : shortest;
    for (int i = 0; i < kept; i++)
      if (i != shortest &&
          (worst < 0 || prospect_of(p, &all->items[i]) > prospect_of(p, &all->items[worst])))
        worst = i;
    all->items[worst] = all->items[--kept];
  }
  all->count = kept;
}

static int64_t bytes_of(const planner *p, const wick_eu_buffer *buffer) {
  return wick_eu_placed_bytes(buffer, p->layout->places[buffer->index]);
}

static void extend(const planner *p, const path *before, wick_eu_group *group, bool trails) {
  path next = *before;
  int64_t bytes = group->bytes - (trails ? group->saved_bytes : 0), drift = 0;
  if (trails) {
    int64_t leader = bytes_of(p, group->leader), follower = bytes_of(p, group->follower);
    next.tail = group->follower;
    next.span =
        WICK_MAX(group->lead + (before->tail == group->leader ? before->span : leader), follower);
    drift = group->lead ? next.span - WICK_MAX(group->lead + leader, follower) : 0;
  }
  if (bytes + drift > p->capacity)
    return;
  if (next.tail && next.tail->last < group->end) {
    next.tail = NULL;
    next.span = 0;
  }
  next.peak = WICK_MAX(next.peak, bytes + drift);
  next.before = before;
  next.stage = (wick_eu_stage){group, trails};
  pass_time(p, &next, group, p->tactic.optimism * (double)(p->capacity - bytes));
  offer(p, &p->to[group->end], &next);
}

/* Stripes take long to try, so they wait until some capacity leaves a layer short of room. */
static void find_groups(wick_eu_layout *layout, int64_t capacity) {
  size_t layers = layout->net->layers.count;
  bool with_stripes =
      capacity < layout->whole_bytes + WICK_MIN(layout->constant_bytes, layout->whole_bytes);
  if (layout->groups && (layout->has_stripes || !with_stripes))
    return;
  if (!layout->groups)
    layout->groups = WICK_NEW(layout->ctx, wick_eu_groups, layers);
  for (size_t i = 0; i < layers; i++)
    wick_eu_find_groups(layout, (int)i, with_stripes);
  layout->has_stripes = with_stripes;
}

static void follow(wick_eu_schedule *s, const path *last) {
  s->stages.count = 0;
  s->planned_bytes = last->peak;
  for (const path *at = last; at->before; at = at->before)
    WICK_PUSH(s->ctx, &s->stages, at->stage);
  for (size_t i = 0, j = s->stages.count; i + 1 < j; i++) {
    wick_eu_stage stage = s->stages.items[--j];
    s->stages.items[j] = s->stages.items[i];
    s->stages.items[i] = stage;
  }
}

bool wick_eu_plan(wick_eu_schedule *s, int64_t capacity) {
  wick_eu_layout *layout = s->layout;
  size_t layers = layout->net->layers.count;
  find_groups(layout, capacity);
  wick_context *scratch = wick_context_child(s->ctx);
  planner p = {layout,
               capacity,
               layout->machine->fetch_rate,
               s->tactic,
               WICK_NEW(scratch, paths, layers + 1),
               WICK_NEW(scratch, int64_t, layers + 1)};
  for (size_t i = layers; i--;)
    p.to_come[i] = p.to_come[i + 1] + layout->groups[i].items->constant_bytes;
  p.to[0].count = 1;
  for (size_t last = 0; last < layers; last++)
    WICK_EACH(group, layout->groups[last]) {
      const paths *from = &p.to[group->first];
      for (const path *before = from->items; before < from->items + from->count; before++) {
        if (group->follower)
          extend(&p, before, group, true);
        if (group == layout->groups[last].items || group->end - group->first > 1)
          extend(&p, before, group, false);
      }
    }
  const path *best = NULL;
  for (const path *end = p.to[layers].items; end < p.to[layers].items + p.to[layers].count; end++)
    best = !best || end->cycles < best->cycles ? end : best;
  if (best)
    follow(s, best);
  wick_context_destroy(scratch);
  return best;
}
