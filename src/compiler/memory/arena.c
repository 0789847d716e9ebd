/* Packs buffers, each a rectangle of steps by bytes, into as short an arena as can be found.
 *
 * One round takes the buffers in some order and drops each to the lowest offset that is free for
 * its whole life. Some order gives the optimum, and largest first is usually close. So the buffers
 * that end above the lower bound are moved forward in the order, and another round is tried. */
#include "compiler/memory/arena.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { FEWEST_ROUNDS = 16, MOST_ROUNDS = 256, PLACEMENTS = 40000 };
enum { CLOSE_ENOUGH = 512 }; /* the search ends within one part in so many of the bound */

typedef struct range {
  uint64_t start, end;
} range;

/* In order, and neither overlapping nor touching. */
typedef WICK_LIST(range) ranges;

/* A node of a segment tree over the steps: the bytes in use throughout its span, as recorded here,
 * and those in use at some time within it, as recorded here or below. */
typedef struct span {
  ranges throughout, within;
} span;

typedef struct arena {
  wick_context *ctx;
  span *spans;       /* span i has the children 2i and 2i + 1 */
  size_t step_count; /* a power of two */
  WICK_LIST(const ranges *) obstacles;
} arena;

typedef struct entrant {
  wick_buffer *buffer;
  double priority;
  uint64_t offset, end;
} entrant;

static size_t first_ending_from(const ranges *set, uint64_t address) {
  size_t low = 0;
  for (size_t high = set->count; low < high;) {
    size_t middle = (low + high) / 2;
    if (set->items[middle].end < address)
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}

static void add_range(wick_context *ctx, ranges *set, range added) {
  size_t first = first_ending_from(set, added.start), end = first;
  for (; end < set->count && set->items[end].start <= added.end; end++)
    added = (range){WICK_MIN(added.start, set->items[end].start),
                    WICK_MAX(added.end, set->items[end].end)};
  if (end == first)
    set->items = wick_reserve(ctx, set->items, sizeof added, &set->capacity, set->count + 1);
  if (end != first + 1)
    memmove(set->items + first + 1, set->items + end, (set->count - end) * sizeof added);
  set->items[first] = added;
  set->count = set->count + 1 - (end - first);
}

/* Span `index` covers `width` steps from `start`. */
static void find_obstacles(arena *a, const wick_buffer *buffer, size_t index, size_t start,
                           size_t width) {
  if (start > buffer->last || start + width <= buffer->first || !a->spans[index].within.count)
    return;
  bool covered = buffer->first <= start && start + width - 1 <= buffer->last;
  const ranges *set = covered ? &a->spans[index].within : &a->spans[index].throughout;
  if (set->count)
    WICK_PUSH(a->ctx, &a->obstacles, set);
  for (size_t half = 0; !covered && half < 2; half++)
    find_obstacles(a, buffer, 2 * index + half, start + half * width / 2, width / 2);
}

static void occupy(arena *a, const wick_buffer *buffer, range bytes, size_t index, size_t start,
                   size_t width) {
  if (start > buffer->last || start + width <= buffer->first)
    return;
  bool covered = buffer->first <= start && start + width - 1 <= buffer->last;
  add_range(a->ctx, &a->spans[index].within, bytes);
  if (covered)
    add_range(a->ctx, &a->spans[index].throughout, bytes);
  for (size_t half = 0; !covered && half < 2; half++)
    occupy(a, buffer, bytes, 2 * index + half, start + half * width / 2, width / 2);
}

static uint64_t free_offset_from(arena *a, const wick_buffer *buffer, uint64_t offset) {
  a->obstacles.count = 0;
  find_obstacles(a, buffer, 1, 0, a->step_count);
  uint64_t tried;
  do {
    tried = offset;
    WICK_EACH(obstacle, a->obstacles) {
      const ranges *set = *obstacle;
      for (size_t i = first_ending_from(set, offset);
           i < set->count && set->items[i].start < offset + buffer->size; i++)
        offset = set->items[i].end;
    }
  } while (offset != tried);
  return offset;
}

/* Each companion that finds its place taken moves them all up, until none does. */
static uint64_t lowest_free_offset(arena *a, const wick_buffer *first) {
  uint64_t offset = 0;
  for (size_t i = 0, settled = 0; settled <= first->companions; i++) {
    const wick_buffer *buffer = first + i % (first->companions + 1);
    uint64_t distance = buffer->offset - first->offset;
    uint64_t found = free_offset_from(a, buffer, offset + distance) - distance;
    settled = found == offset ? settled + 1 : 1;
    offset = found;
  }
  return offset;
}

static int by_priority(const void *a, const void *b) {
  const entrant *x = a, *y = b;
  if (x->buffer->is_fixed != y->buffer->is_fixed)
    return y->buffer->is_fixed ? 1 : -1;
  if (x->priority != y->priority)
    return x->priority < y->priority ? 1 : -1;
  return (x->buffer > y->buffer) - (x->buffer < y->buffer);
}

static uint64_t place_all(arena *a, entrant *entrants, size_t count) {
  for (size_t i = 0; i < 2 * a->step_count; i++)
    a->spans[i].throughout.count = a->spans[i].within.count = 0;
  qsort(entrants, count, sizeof *entrants, by_priority);
  uint64_t end = 0;
  for (entrant *next = entrants; next < entrants + count; next++) {
    next->offset =
        next->buffer->is_fixed ? next->buffer->offset : lowest_free_offset(a, next->buffer);
    next->end = 0;
    for (const wick_buffer *b = next->buffer; b <= next->buffer + next->buffer->companions; b++) {
      uint64_t start = next->offset + (b->offset - next->buffer->offset);
      occupy(a, b, (range){start, start + b->size}, 1, 0, a->step_count);
      next->end = WICK_MAX(next->end, start + b->size);
    }
    end = WICK_MAX(end, next->end);
  }
  return end;
}

/* From 1 to 2, and the same on every machine. Without it the rounds would fall into a cycle. */
static double next_boost(uint32_t *seed) {
  *seed = *seed * 1664525 + 1013904223;
  return 1 + (double)(*seed >> 16) / 65536;
}

uint64_t wick_allocate_buffers(wick_context *ctx, wick_buffer *buffers, size_t count,
                               uint64_t bound) {
  if (!count)
    return 0;
  arena a = {wick_context_child(ctx), .step_count = 1};
  entrant *entrants = WICK_NEW(a.ctx, entrant, count);
  size_t last_step = 0;
  for (size_t i = 0; i < count; i++)
    last_step = WICK_MAX(last_step, buffers[i].last);
  size_t entered = 0;
  for (wick_buffer *first = buffers; first < buffers + count; first += 1 + first->companions) {
    uint64_t size = 0;
    for (const wick_buffer *b = first; b <= first + first->companions; b++)
      size = WICK_MAX(size, b->offset - first->offset + b->size);
    /* What is always in use goes at the bottom, where it divides nothing. */
    bool always = first->first == 0 && first->last == last_step;
    entrants[entered++] = (entrant){first, always ? INFINITY : (double)size};
  }
  while (a.step_count <= last_step)
    a.step_count *= 2;
  a.spans = WICK_NEW(a.ctx, span, 2 * a.step_count);

  size_t rounds = WICK_MAX(FEWEST_ROUNDS, WICK_MIN(PLACEMENTS / count, MOST_ROUNDS));
  uint64_t shortest = UINT64_MAX;
  for (uint32_t seed = 0; rounds-- && shortest > bound + bound / CLOSE_ENOUGH;) {
    uint64_t end = place_all(&a, entrants, entered);
    for (entrant *placed = entrants; placed < entrants + entered; placed++) {
      for (size_t i = placed->buffer->companions + 1; end < shortest && i--;)
        placed->buffer[i].offset += placed->offset - placed->buffer->offset;
      if (placed->end > bound)
        placed->priority *= next_boost(&seed);
    }
    shortest = WICK_MIN(shortest, end);
  }
  wick_context_destroy(a.ctx);
  return shortest;
}
