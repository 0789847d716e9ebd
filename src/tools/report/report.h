/* What a compilation did, for people and for programs. docs/guide/speed-and-memory.md describes
 * each form. */
#ifndef WICK_REPORT_REPORT_H
#define WICK_REPORT_REPORT_H

#include "compiler/compile.h"
#include "compiler/legalize/fallbacks.h"
#include "tools/profile/profile.h"

/* One instruction of the CPU or one operation of the NPU, and the memory that is in use then. */
typedef struct wick_timeline_entry {
  const wick_node *node; /* NULL if the caller has the arena, or the code generator does not say */
  const char *runs_on;   /* "caller", "cpu" or "npu" */
  int64_t arena_bytes, npu_bytes, cycles, macs;
  const double *busy; /* of an NPU operation's units; or NULL */
} wick_timeline_entry;

/* What the NPU spends on one module, or on one line of a module that calls functions. */
typedef struct wick_layer_cost {
  const wick_timeline_entry *slowest;
  int64_t cycles, macs, operations, sram_bytes;
  double busy[WICK_BOUND_LATENCY];
} wick_layer_cost;

/* One call of one of several methods. */
typedef struct wick_method_cost {
  const wick_method *method;
  wick_profile_result profile;
  double sqnr; /* of its worst output */
} wick_method_cost;

/* The figures that every form of the report draws on. */
typedef struct wick_findings {
  const wick_compile_result *c;
  const wick_graph *graph; /* quantized */
  wick_fallbacks fallbacks, joins, port_conversions;
  size_t npu_operators, cpu_operators;
  size_t conversions; /* between floats and integers, on the CPU */
  wick_cost npu;
  bool is_timed; /* it is for a board, or stands for a program that is */
  wick_step_costs cpu_steps;
  wick_profile_result profile; /* its totals are those of the two above */
  bool scratch_in_sram;
  int64_t arena_bytes, scratch_bytes, fast_scratch_bytes;
  int64_t sram_bytes;                /* all that lives there */
  WICK_LIST(wick_layer_cost) layers; /* in the order that they start */
  WICK_LIST(wick_timeline_entry) timeline;
  /* Empty if there is one. The cycles above are then of one call of each. */
  WICK_LIST(wick_method_cost) methods;
} wick_findings;

wick_findings wick_gather_findings(wick_context *ctx, const wick_compile_result *c);

const char *wick_summary_text(wick_context *ctx, const wick_findings *found);
const char *wick_timings_text(wick_context *ctx, const wick_compile_result *c);

/* The document belongs to `ctx`. */
json_t *wick_report_document(wick_context *ctx, const wick_findings *found);
/* In ASCII, so that no name can reach a terminal or a page as anything but text. */
const char *wick_report_text(wick_context *ctx, const json_t *document, bool indented);
/* Adds `op`, `module` and `source` to an object. */
void wick_describe_origin(wick_context *ctx, json_t *object, const char *op,
                          const wick_origin *origin);

/* `report` is the document of the same findings. */
const char *wick_report_page(wick_context *ctx, const wick_findings *found, json_t *report);

#endif
