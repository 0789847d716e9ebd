#include "compiler/codegen/ethosu/search.h"

#include <math.h>

#include "compiler/codegen/ethosu/binary.h"
#include "compiler/policy/policy.h"

/* A quick search takes the first. */
static const wick_eu_tactic tactics[] = {WICK_TACTICS};

static void add_layout(wick_eu_search *search, wick_eu_layout *layout) {
  WICK_EACH(known, search->layouts)
    if (wick_eu_same_layout(*known, layout))
      return;
  WICK_PUSH(search->ctx, &search->layouts, layout);
}

wick_eu_search *wick_eu_start_search(wick_context *ctx, wick_eu_machine *m, wick_eu_network *net) {
  wick_eu_search *search = WICK_NEW(ctx, wick_eu_search, 1);
  *search = (wick_eu_search){ctx, .least_bytes = -1};
  add_layout(search, wick_eu_lay_out(ctx, m, net, false, INT64_MAX));
  add_layout(search, wick_eu_lay_out(ctx, m, net, true, INT64_MAX));
  const wick_eu_layout *first = search->layouts.items[0];
  if (m->fast_region != WICK_NPU_SCRATCH) {
    for (int64_t share = 2; share <= WICK_LEAST_SPILLED_SHARE; share *= 2)
      add_layout(search, wick_eu_lay_out(ctx, m, net, false, first->whole_bytes / share));
    add_layout(search, wick_eu_lay_out(ctx, m, net, false, 0));
  }
  search->whole_bytes = first->whole_bytes;
  search->ample_bytes = first->whole_bytes + first->whole_bytes / 2 +
                        (m->can_prefetch ? first->constant_bytes + WICK_NPU_TABLES_SIZE : 0);
  return search;
}

static wick_eu_schedule *new_schedule(wick_context *ctx, wick_eu_layout *layout,
                                      wick_eu_tactic tactic) {
  wick_context *own = wick_context_child(ctx);
  return wick_duplicate(own, &(wick_eu_schedule){own, layout, tactic}, sizeof(wick_eu_schedule));
}

static int64_t buffer_bytes(const wick_eu_schedule *s) {
  return s->region_bytes[s->layout->machine->fast_region];
}

/* Buffers may not pack as tightly as the plan expects, which then has to leave more room. */
static bool plan_and_allocate(wick_eu_schedule *s, int64_t capacity) {
  int64_t planned = capacity;
  for (int round = 0; round < WICK_MOST_REPLANS && wick_eu_plan(s, planned); round++) {
    wick_eu_allocate(s, capacity);
    if (buffer_bytes(s) <= capacity)
      return true;
    planned = s->planned_bytes - WICK_MAX((buffer_bytes(s) - capacity) / 2, 1);
  }
  return false;
}

/* Bisects for the least plan, which is not always the one that packs best. */
static void find_least(wick_eu_search *search, wick_eu_layout *layout) {
  wick_eu_schedule *s = new_schedule(search->ctx, layout, *tactics);
  int64_t low = -1, high = layout->whole_bytes;
  while (high - low > WICK_EU_ALIGNMENT) {
    int64_t middle = low + (high - low) / 2;
    if (wick_eu_plan(s, middle))
      high = s->planned_bytes;
    else
      low = middle;
  }
  for (int round = 0; round < WICK_MOST_REPLANS; round++, high += high / 32 + 1) {
    if (search->least_bytes >= 0 && high >= search->least_bytes)
      break;
    if (!wick_eu_plan(s, high))
      continue;
    wick_eu_allocate(s, 0);
    if (search->least_bytes < 0 || buffer_bytes(s) < search->least_bytes) {
      search->least_bytes = buffer_bytes(s);
      search->least_layout = layout;
      search->least_plan = high;
    }
  }
  wick_context_destroy(s->ctx);
}

int64_t wick_eu_least_bytes(wick_eu_search *search) {
  if (search->least_bytes < 0)
    for (size_t i = search->layouts.count; i-- && search->least_bytes;)
      find_least(search, search->layouts.items[i]);
  return search->least_bytes;
}

static void complete(wick_eu_schedule *s, int64_t capacity) {
  wick_eu_list_commands(s, capacity);
  wick_eu_prefetch(s, capacity);
}

/* Leaves the faster in `best`. Returns whether that is `other`. */
static bool keep_faster(wick_eu_schedule **best, wick_eu_schedule *other) {
  bool wins = !*best || other->cycles < (*best)->cycles;
  wick_eu_schedule *loser = wins ? *best : other;
  *best = wins ? other : *best;
  if (loser)
    wick_context_destroy(loser->ctx);
  return wins;
}

/* NULL if the buffers do not fit. */
static wick_eu_schedule *try_schedule(wick_context *ctx, wick_eu_layout *layout,
                                      wick_eu_tactic tactic, int64_t capacity) {
  wick_eu_schedule *s = new_schedule(ctx, layout, tactic);
  if (plan_and_allocate(s, capacity)) {
    complete(s, capacity);
    return s;
  }
  wick_context_destroy(s->ctx);
  return NULL;
}

/* Estimates are off by a few percent, so the timing model decides among the closest. That takes
 * their weights to be encoded, which for a large network would be most of its compile time. */
static wick_eu_schedule *try_tactics(wick_context *ctx, wick_eu_schedule *first, int64_t capacity) {
  wick_eu_schedule *all[WICK_COUNT(tactics)] = {first}, *best = NULL;
  size_t count = 1;
  double least = first->cycles;
  for (size_t i = 1; i < WICK_COUNT(tactics); i++) {
    wick_eu_schedule *s = try_schedule(ctx, first->layout, tactics[i], capacity);
    bool is_new = s;
    for (size_t known = 0; known < count && is_new; known++)
      is_new = all[known]->cycles != s->cycles;
    if (is_new) {
      all[count++] = s;
      least = WICK_MIN(least, s->cycles);
    } else if (s) {
      wick_context_destroy(s->ctx);
    }
  }
  bool is_timed = count > 1 && first->layout->constant_bytes <= WICK_MOST_RETIMED_BYTES;
  for (size_t i = 0; i < count; i++) {
    wick_eu_schedule *s = all[i];
    if (is_timed)
      s->cycles = s->cycles > least * WICK_CLOSE_ESTIMATES
                      ? INFINITY
                      : (double)wick_eu_write_binary(s->ctx, s, capacity, 0).cost.cycles;
    keep_faster(&best, s);
  }
  return best;
}

wick_eu_schedule *wick_eu_best_schedule(wick_context *ctx, wick_eu_search *search, int64_t capacity,
                                        bool is_quick) {
  wick_eu_schedule *best = NULL;
  /* Each layout is smaller and slower than those before, so the first few that fit are enough. */
  for (size_t i = 0, losers = 0; i < search->layouts.count && losers < 2; i++) {
    wick_eu_schedule *s = try_schedule(ctx, search->layouts.items[i], *tactics, capacity);
    losers += s && !keep_faster(&best, s);
    if (s && capacity >= 2 * search->whole_bytes)
      break;
  }
  if (!best) {
    capacity = WICK_MAX(capacity, wick_eu_least_bytes(search));
    best = new_schedule(ctx, search->least_layout, *tactics);
    wick_eu_plan(best, search->least_plan);
    wick_eu_allocate(best, 0);
    complete(best, capacity);
  }
  return is_quick || !best->layout->machine->can_prefetch ? best : try_tactics(ctx, best, capacity);
}
