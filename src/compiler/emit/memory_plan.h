/* Where in the arena each of the CPU's tensors lies, and when. */
#ifndef WICK_EMIT_MEMORY_PLAN_H
#define WICK_EMIT_MEMORY_PLAN_H

#include "compiler/ir/module.h"
#include "compiler/memory/arena.h"

typedef struct wick_memory_step {
  const wick_node *node; /* NULL for the first and the last, when the caller has the arena */
  uint64_t live_bytes;
} wick_memory_step;

typedef struct wick_memory_plan {
  uint64_t arena_bytes; /* inputs, outputs and a single method's state included */
  uint64_t lower_bound; /* the most bytes that are live at one step */
  uint64_t state_bytes;
  WICK_LIST(wick_buffer) buffers;
  WICK_LIST(wick_memory_step) steps;
  size_t peak_step;
  WICK_LIST(const wick_buffer *) at_peak; /* largest first */
  /* Of several methods: the buffer that holds their state, and what is where in it. */
  uint64_t shared_bytes;
  WICK_LIST(wick_buffer) shared;
} wick_memory_plan;

/* Of host graphs, whose delegates need no payloads yet. */
wick_memory_plan wick_plan_memory(wick_context *ctx, const wick_module *host);

/* The lowest place at which NPU scratch overlaps nothing that is in use during a delegate, nor
 * shares a cache line with it. The scratch may reach past the arena's end. */
uint64_t wick_place_scratch(wick_context *ctx, const wick_memory_plan *plan, uint64_t bytes);

#endif
