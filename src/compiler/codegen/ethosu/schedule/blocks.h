/* Choosing an operation's block and traversal.
 *
 * The timing model walks every block, which is too slow for hundreds of candidates. This takes its
 * rates and buses, and works out the steady state for each of the few shapes that blocks have. */
#ifndef WICK_CODEGEN_ETHOSU_SCHEDULE_BLOCKS_H
#define WICK_CODEGEN_ETHOSU_SCHEDULE_BLOCKS_H

#include "compiler/codegen/ethosu/network.h"
#include "simulator/timing/bus.h"

/* An NPU in its system. */
typedef struct wick_eu_machine {
  const wick_npu_model *model;
  const wick_npu_system *system;
  wick_bus buses[WICK_MEMORIES];
  int fast_region;   /* the one that lies in SRAM */
  bool can_prefetch; /* the constants are in a slower memory */
  double fetch_rate; /* a DMA's cycles for each byte of them */
  double fetch_latency;
  wick_map choices; /* by request */
} wick_eu_machine;

wick_eu_machine *wick_eu_open_machine(wick_context *ctx, const wick_npu_model *model,
                                      const wick_npu_system *system);

typedef struct wick_eu_block_limits {
  int least_depth, most_depth; /* 0 for any */
} wick_eu_block_limits;

typedef struct wick_eu_block {
  wick_npu_shape shape;
  bool part_kernel_first;
  double cycles;  /* once it is under way */
  double latency; /* more, if it has to wait for the operation before it */
} wick_eu_block;

typedef struct wick_eu_blocks {
  int count;
  wick_eu_block *items;
} wick_eu_blocks;

/* The best, in order: at least one, and at most `count`. The operation has the regions and sizes of
 * its weights and scales. */
const wick_eu_blocks *wick_eu_rank_blocks(wick_eu_machine *m, const wick_npu_operation *op,
                                          wick_eu_block_limits limits, int count);

#endif
