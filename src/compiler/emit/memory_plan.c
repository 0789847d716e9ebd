/* Gives the steps' storage its place in the arena, and measures the result. */
#include <stdlib.h>

#include "base/text.h"
#include "compiler/emit/steps.h"
#include "compiler/ir/ops/ops.h"
#include "formats/pte/metadata.h"

enum { WORD_BYTES = 4, SHARED_ALIGNMENT = 16 };

static bool takes_memory(const wick_storage *storage) {
  return !storage->merged_into && !storage->is_shared && storage->buffer.size;
}

/* When every size is a multiple of the widest element, so is every offset. */
static uint64_t granule_of(const wick_step_list *list) {
  uint64_t granule = WORD_BYTES;
  WICK_EACH(step, list->steps)
    WICK_EACH(value, step->writes)
      granule = WICK_MAX(granule, wick_dtype_size(value->tensor.type.dtype));
  WICK_EACH(value, list->state)
    granule = WICK_MAX(granule, wick_dtype_size(value->tensor.type.dtype));
  return granule;
}

static void measure_steps(wick_context *ctx, wick_memory_plan *plan) {
  uint64_t *change = WICK_NEW(ctx, uint64_t, plan->steps.count + 1), live = 0;
  WICK_EACH(buffer, plan->buffers) {
    change[buffer->first] += buffer->size;
    change[buffer->last + 1] -= buffer->size;
  }
  for (size_t i = 0; i < plan->steps.count; i++) {
    live += change[i];
    plan->steps.items[i].live_bytes = live;
    if (live > plan->lower_bound) {
      plan->lower_bound = live;
      plan->peak_step = i;
    }
  }
}

static int largest_first(const void *a, const void *b) {
  const wick_buffer *x = *(const wick_buffer *const *)a, *y = *(const wick_buffer *const *)b;
  return x->size != y->size ? (x->size < y->size ? 1 : -1) : (x > y) - (x < y);
}

void wick_complete_plan(wick_context *ctx, wick_memory_plan *plan) {
  measure_steps(ctx, plan);
  plan->arena_bytes =
      wick_allocate_buffers(ctx, plan->buffers.items, plan->buffers.count, plan->lower_bound);
  WICK_EACH(buffer, plan->buffers)
    if (buffer->first <= plan->peak_step && plan->peak_step <= buffer->last)
      WICK_PUSH(ctx, &plan->at_peak, buffer);
  if (plan->at_peak.count)
    qsort(plan->at_peak.items, plan->at_peak.count, sizeof *plan->at_peak.items, largest_first);
}

static void share_state(wick_context *ctx, wick_memory_plan *plan, wick_storage *state) {
  const char *name = state->buffer.node->attrs.name;
  state->is_shared = true;
  WICK_EACH(known, plan->shared)
    if (name && known->node->attrs.name && wick_same(name, known->node->attrs.name)) {
      state->buffer.offset = known->offset;
      return;
    }
  state->buffer.offset = plan->shared_bytes;
  plan->shared_bytes += state->buffer.size + -state->buffer.size % SHARED_ALIGNMENT;
  plan->state_bytes = plan->shared_bytes;
  WICK_PUSH(ctx, &plan->shared, state->buffer);
}

static void add_method(wick_context *ctx, wick_memory_plan *plan, const wick_step_list *list,
                       uint64_t granule) {
  WICK_EACH(storage, list->storages)
    if (takes_memory(*storage)) {
      wick_buffer buffer = (*storage)->buffer;
      buffer.size += -buffer.size % granule;
      plan->state_bytes += WICK_IS(buffer.node, state) && buffer.first == 0 ? buffer.size : 0;
      buffer.first += plan->steps.count;
      buffer.last += plan->steps.count;
      WICK_PUSH(ctx, &plan->buffers, buffer);
    }
  WICK_EACH(step, list->steps)
    WICK_PUSH(ctx, &plan->steps, (wick_memory_step){step->node});
}

wick_memory_plan wick_plan_steps(wick_context *ctx, const wick_step_list *lists, size_t count) {
  wick_memory_plan plan = {0};
  uint64_t granule = 0;
  for (size_t i = 0; i < count; i++) {
    granule = WICK_MAX(granule, granule_of(&lists[i]));
    WICK_EACH(value, lists[i].state)
      if (count > 1)
        share_state(ctx, &plan, value->storage);
  }
  for (size_t i = 0; i < count; i++)
    add_method(ctx, &plan, &lists[i], granule);
  wick_complete_plan(ctx, &plan);

  const wick_buffer *placed = plan.buffers.items;
  for (size_t i = 0; i < count; i++)
    WICK_EACH(storage, lists[i].storages)
      if (takes_memory(*storage))
        (*storage)->buffer.offset = placed++->offset;
  return plan;
}

const wick_step_list *wick_list_all_steps(wick_context *ctx, const wick_module *host) {
  wick_step_list *lists = WICK_NEW(ctx, wick_step_list, host->methods.count);
  for (size_t i = 0; i < host->methods.count; i++)
    lists[i] = wick_list_steps(ctx, host->methods.items[i].graph);
  return lists;
}

wick_memory_plan wick_plan_memory(wick_context *ctx, const wick_module *host) {
  return wick_plan_steps(ctx, wick_list_all_steps(ctx, host), host->methods.count);
}

static int lowest_first(const void *a, const void *b) {
  uint64_t x = ((const wick_buffer *)a)->offset, y = ((const wick_buffer *)b)->offset;
  return (x > y) - (x < y);
}

uint64_t wick_place_scratch(wick_context *ctx, const wick_memory_plan *plan, uint64_t bytes) {
  size_t *delegates_before = WICK_NEW(ctx, size_t, plan->steps.count + 1);
  for (size_t i = 0; i < plan->steps.count; i++) {
    const wick_node *node = plan->steps.items[i].node;
    delegates_before[i + 1] = delegates_before[i] + (node && WICK_IS(node, delegate));
  }
  WICK_LIST(wick_buffer) live = {0};
  WICK_EACH(buffer, plan->buffers)
    if (delegates_before[buffer->last + 1] > delegates_before[buffer->first])
      WICK_PUSH(ctx, &live, *buffer);
  if (live.count)
    qsort(live.items, live.count, sizeof *live.items, lowest_first);
  uint64_t offset = 0;
  WICK_EACH(buffer, live)
    if (buffer->offset < offset + wick_in_cache_lines(bytes))
      offset = WICK_MAX(offset, wick_in_cache_lines(buffer->offset + buffer->size));
  return offset;
}
