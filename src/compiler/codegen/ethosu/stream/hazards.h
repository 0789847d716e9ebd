/* What must hold an operation back from those before it. It is found from their addresses alone,
 * so it is safe whatever the schedule. */
#ifndef WICK_CODEGEN_ETHOSU_STREAM_HAZARDS_H
#define WICK_CODEGEN_ETHOSU_STREAM_HAZARDS_H

#include "compiler/codegen/ethosu/network.h"
#include "ethosu/operation.h"

enum { WICK_EU_QUEUE = 2, WICK_EU_MOST_SPANS = 12 };

/* The bytes that an operation or a DMA may touch. */
typedef struct wick_eu_footprint {
  int count, written; /* the first are written, and the rest read */
  wick_npu_span spans[WICK_EU_MOST_SPANS];
} wick_eu_footprint;

/* Those of one kind that may be under way, the latest first. */
typedef struct wick_eu_queue {
  int count;
  wick_eu_footprint footprints[WICK_EU_QUEUE];
} wick_eu_queue;

wick_eu_footprint wick_eu_footprint_of(const wick_npu_model *model, const wick_npu_operation *op);

/* The parameter of the wait that keeps `next` clear of the queue, which then forgets what that has
 * waited for; or -1 if it needs none. */
int wick_eu_wait_for(wick_eu_queue *queue, const wick_eu_footprint *next);
void wick_eu_enqueue(wick_eu_queue *queue, const wick_eu_footprint *next, int capacity);

/* With the whole of each buffer that it reads or writes a part of. */
typedef struct wick_eu_placed_operation {
  wick_npu_operation op;
  wick_npu_span buffers[WICK_EU_VIEWS];
} wick_eu_placed_operation;

/* BLOCKDEP, for an operation that follows `previous`. */
int wick_eu_block_dependency(const wick_eu_placed_operation *previous,
                             const wick_eu_placed_operation *next);

#endif
