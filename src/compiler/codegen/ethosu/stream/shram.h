/* How an operation's blocks share the NPU's own memory. */
#ifndef WICK_CODEGEN_ETHOSU_STREAM_SHRAM_H
#define WICK_CODEGEN_ETHOSU_STREAM_SHRAM_H

#include "ethosu/operation.h"

static const wick_npu_shape WICK_EU_LARGEST_BLOCK = {32, 64, 128};
enum { WICK_EU_TABLE_SLOT = 256 };

/* The smallest NPUs set no memory aside for tables: an operation without one takes it for blocks.
 */
static inline bool wick_eu_blocks_take_tables(const wick_npu_model *model) {
  return model->shram_kib == 16;
}

/* Gives the operation that block, and what follows from it and from `part_kernel_first`. Returns
 * whether it fits. */
bool wick_eu_set_block(const wick_npu_model *model, wick_npu_operation *op, wick_npu_shape block);

/* The input channels that one job holds, with their padding. */
int wick_eu_job_depth(const wick_npu_operation *op);

#endif
