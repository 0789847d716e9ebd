/* Trading SRAM against cycles, by asking Vela for several schedules of each partition. */
#ifndef WICK_PLAN_SCHEDULES_H
#define WICK_PLAN_SCHEDULES_H

#include "compiler/compilation.h"

/* All that lives in SRAM: the arena, with inputs, outputs and state, and the NPU's share. */
uint64_t wick_sram_bytes(const wick_plan *plan, const wick_memory_plan *arena);

/* Gives each partition Vela's default schedule. */
void wick_schedule_plainly(const wick_compilation *c, wick_context *ctx, wick_plan *plan);
/* Gives each partition the fastest schedule that fits the budget or, without one, the smallest that
 * is nearly as fast as any. Fails, naming what is live at the peak, if none fits. */
void wick_schedule_for_memory(const wick_compilation *c, wick_context *ctx, wick_plan *plan);

#endif
