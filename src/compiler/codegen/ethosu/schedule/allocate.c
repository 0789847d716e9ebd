/* Gives the buffers their addresses. Step 0 is the caller's, and each stage is one step. */
#include "compiler/codegen/ethosu/schedule/schedule.h"
#include "compiler/memory/arena.h"
#include "compiler/policy/policy.h"

typedef struct allocator {
  wick_context *ctx;
  wick_eu_schedule *s;
  size_t *steps;                /* by layer, from -1 up to one past the last */
  const wick_eu_group **trails; /* by buffer: the group in which it follows another */
  bool *leads;                  /* likewise */
  WICK_LIST(wick_buffer) blocks;
  WICK_LIST(size_t) owners; /* of each block */
} allocator;

static void add_block(allocator *a, const wick_eu_buffer *buffer, int64_t offset) {
  wick_buffer block = {.size = (uint64_t)wick_eu_placed_bytes(buffer, a->s->places[buffer->index]),
                       .offset = (uint64_t)offset,
                       .first = a->steps[buffer->first],
                       .last = a->steps[buffer->last]};
  WICK_PUSH(a->ctx, &a->blocks, block);
  WICK_PUSH(a->ctx, &a->owners, buffer->index);
}

/* A buffer that nothing follows, and above it each of those that led to it. */
static void add_chain(allocator *a, const wick_eu_buffer *buffer) {
  size_t first = a->blocks.count;
  int64_t offset = 0;
  add_block(a, buffer, offset);
  for (const wick_eu_group *group; (group = a->trails[buffer->index]);) {
    buffer = group->leader;
    offset += group->lead;
    add_block(a, buffer, offset);
    a->blocks.items[first].companions++;
  }
}

static int64_t peak_of(const allocator *a, size_t steps) {
  int64_t *changes = WICK_NEW(a->ctx, int64_t, steps + 1), live = 0, peak = 0;
  WICK_EACH(block, a->blocks) {
    changes[block->first] += (int64_t)block->size;
    changes[block->last + 1] -= (int64_t)block->size;
  }
  for (size_t step = 0; step < steps; step++)
    peak = WICK_MAX(peak, live += changes[step]);
  return peak;
}

/* Adds blocks that no buffer owns, and returns the most that a stage then needs. */
static int64_t reserve_room(allocator *a) {
  int64_t peak = 0;
  WICK_EACH(stage, a->s->stages) {
    size_t step = a->steps[stage->group->first];
    int64_t size = stage->held_bytes / WICK_EU_ALIGNMENT * WICK_EU_ALIGNMENT;
    if (size)
      WICK_PUSH(a->ctx, &a->blocks, (wick_buffer){.size = (uint64_t)size, .first = step, step});
    peak = WICK_MAX(peak, wick_eu_stage_bytes(stage) + size);
  }
  return peak;
}

static void fill_region(allocator *a, int region, int64_t capacity) {
  wick_eu_schedule *s = a->s;
  a->blocks.count = a->owners.count = 0;
  WICK_EACH(each, s->layout->net->buffers) {
    const wick_eu_buffer *buffer = *each;
    if (s->places[buffer->index].region == region && buffer->first <= buffer->last &&
        !a->leads[buffer->index])
      add_chain(a, buffer);
  }
  bool is_fast = region == s->layout->machine->fast_region;
  int64_t least = is_fast ? s->planned_bytes : peak_of(a, s->stages.count + 2);
  if (is_fast && s->tactic.reserves)
    least = WICK_MAX(least, reserve_room(a));
  int64_t enough = least + least / WICK_TOLERATED_FRAGMENTATION;
  enough = is_fast ? WICK_MIN(enough, capacity) : enough;
  wick_allocate_buffers(a->ctx, a->blocks.items, a->blocks.count, (uint64_t)enough);
  s->region_bytes[region] = 0;
  for (size_t i = 0; i < a->owners.count; i++) {
    const wick_buffer *block = &a->blocks.items[i];
    s->places[a->owners.items[i]].offset = (int64_t)block->offset;
    s->region_bytes[region] =
        WICK_MAX(s->region_bytes[region], (int64_t)(block->offset + block->size));
  }
}

void wick_eu_allocate(wick_eu_schedule *s, int64_t capacity) {
  const wick_eu_network *net = s->layout->net;
  wick_context *scratch = wick_context_child(s->ctx);
  allocator a = {scratch, s, WICK_NEW(scratch, size_t, net->layers.count + 2) + 1,
                 WICK_NEW(scratch, const wick_eu_group *, net->buffers.count),
                 WICK_NEW(scratch, bool, net->buffers.count)};
  s->places = wick_duplicate(s->ctx, s->layout->places, net->buffers.count * sizeof *s->places);
  WICK_EACH(stage, s->stages) {
    const wick_eu_group *group = stage->group;
    stage->steps = wick_eu_unroll(s->ctx, s->layout, group, s->places);
    for (int layer = group->first; layer < group->end; layer++)
      a.steps[layer] = 1 + (size_t)(stage - s->stages.items);
    if (stage->trails) {
      a.trails[group->follower->index] = group;
      a.leads[group->leader->index] = true;
    }
  }
  a.steps[net->layers.count] = s->stages.count + 1;
  fill_region(&a, WICK_NPU_SCRATCH, capacity);
  fill_region(&a, WICK_NPU_FAST_SCRATCH, capacity);
  wick_context_destroy(scratch);
}
