/* From operations to a command stream: the reverse of ethosu/decode.c. */
#ifndef WICK_CODEGEN_ETHOSU_STREAM_WRITER_H
#define WICK_CODEGEN_ETHOSU_STREAM_WRITER_H

#include "base/list.h"
#include "compiler/codegen/ethosu/stream/hazards.h"

typedef struct wick_eu_writer {
  wick_context *ctx;
  const wick_npu_model *model;
  WICK_LIST(uint32_t) words;
  wick_npu_command registers[NPU_CODE_COUNT]; /* the command that last set each */
  wick_eu_queue kernels, transfers;
  wick_eu_placed_operation previous; /* the latest that is no DMA */
} wick_eu_writer;

wick_eu_writer *wick_eu_start_stream(wick_context *ctx, const wick_npu_model *model);

/* Both add whatever waits and BLOCKDEP it takes to keep the order. The first returns the offset of
 * the command that starts the operation. */
uint32_t wick_eu_write_operation(wick_eu_writer *w, const wick_eu_placed_operation *placed);
void wick_eu_write_transfer(wick_eu_writer *w, wick_npu_span from, int region, uint32_t offset);

/* The driver's payload. */
wick_bytes wick_eu_finish_stream(wick_context *ctx, wick_eu_writer *w);

#endif
