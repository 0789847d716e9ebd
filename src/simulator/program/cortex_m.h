/* What the commands of a Cortex-M delegate do, and what they cost. */
#ifndef WICK_SIMULATOR_PROGRAM_CORTEX_M_H
#define WICK_SIMULATOR_PROGRAM_CORTEX_M_H

#include "base/list.h"
#include "simulator/timing/cortex_m.h"

typedef struct wick_cm_summary {
  const char *kernel;
  const char *text; /* "conv_helium8 to 25x5x64, of 64 terms" */
  wick_cm_work work;
  int64_t cycles;
} wick_cm_summary;

typedef WICK_LIST(wick_cm_summary) wick_cm_summaries;

/* Of a sound program. */
wick_cm_summaries wick_cm_summarize(wick_context *ctx, const wick_cm_header *program);
/* A line for each command, with the places of its operands. */
const char *wick_cm_listing(wick_context *ctx, wick_bytes program);

#endif
