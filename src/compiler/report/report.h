/* What a compilation did, for people and for programs. */
#ifndef WICK_REPORT_REPORT_H
#define WICK_REPORT_REPORT_H

#include "compiler/compilation.h"

/* Vela's figures over all partitions, which run one after another and share their scratch. */
typedef struct wick_npu_totals {
  int64_t cycles, macs, clock_hz, sram_bytes, dram_bytes, flash_bytes;
} wick_npu_totals;

wick_npu_totals wick_total_npu(const wick_plan *plan);

/* One node for each layer and reason that keeps the CPU busy. A reshape is free, so it is not. */
wick_nodes wick_find_fallbacks(wick_context *ctx, const wick_graph *graph);
/* A few lines for each, or nothing. */
const char *wick_fallbacks_text(wick_context *ctx, const wick_graph *graph);

const char *wick_summary_text(wick_context *ctx, const wick_compilation *c);
const char *wick_timings_text(wick_context *ctx, const wick_compilation *c);
const char *wick_report_json(wick_context *ctx, const wick_compilation *c);

#endif
