/* `wick bundle`: a program and its part of the runtime, as C files. */
#ifndef WICK_TOOLS_BUNDLE_BUNDLE_H
#define WICK_TOOLS_BUNDLE_BUNDLE_H

#include "base/text.h"
#include "runtime/cortex_m/program.h"
#include "simulator/program/contents.h"
#include "tools/bundle/sources.h"
#include "wick/bundle.h"

/* Returns a few lines for a terminal. */
const char *wick_write_bundle(wick_context *ctx, const char *path,
                              const wick_bundle_options *options);

/* ---- Shared by the files of this folder ---- */

/* Marks the files that may be overwritten. */
#define WICK_BUNDLE_NOTICE "Written by `wick bundle`, which overwrites it."

typedef struct wick_bundle_test {
  wick_bytes data; /* as wick_rt_test has it */
  size_t calls;
  double tolerance;
} wick_bundle_test;

typedef struct wick_bundle_plan {
  wick_context *ctx;
  const wick_bundle_options *options;
  wick_all_contents methods;
  const wick_contents *contents; /* of the first, with the operators, delegates and sizes of all */
  const char *name, *upper_name;
  wick_bytes image; /* what goes into flash: `padding` bytes, then the program */
  size_t padding;
  size_t arena_size, scratch_size, fast_scratch_size;
  bool holds_scratch; /* the arena does */
  bool io_in_scratch;
  bool calls[WICK_CM_KERNEL_COUNT];
  wick_bundle_test *tests; /* for each method */
} wick_bundle_plan;

/* Whether the firmware picks methods by their numbers, and has a buffer for their state. */
static inline bool wick_has_method_table(const wick_bundle_plan *plan) {
  return plan->methods.count > 1 || plan->contents->metadata.shared_state_size;
}

/* plan.c: fails if the program and the options do not go together. */
wick_bundle_plan wick_plan_bundle(wick_context *ctx, const char *path,
                                  const wick_bundle_options *options);

/* self_test.c: runs `reference`, whose inputs and outputs are those of the bundled method.
 * Without data at `path`, on pseudo-random numbers. */
wick_bundle_test wick_record_test(wick_context *ctx, const wick_contents *reference,
                                  const char *path, const wick_bundle_options *options);

/* cmsis_pack.c: adds the pack and its description to the folder. Returns a line of the summary. */
const char *wick_write_cmsis_pack(const wick_bundle_plan *plan, wick_sources sources,
                                  wick_source example);

/* prechecked.c: defines `plan`. Fails unless the program is all on the NPU. */
void wick_print_prechecked(wick_text *text, const wick_bundle_plan *plan);

/* generate.c */
/* A C string literal that is also safe inside a comment, whatever the model called something. */
const char *wick_c_string(wick_context *ctx, const char *name);
/* With an underscore for whatever cannot be in a C name. */
const char *wick_c_name(wick_context *ctx, const char *text, int (*to_case)(int));
/* Defines an array in the section that the NPU reads. */
void wick_print_placed_words(wick_text *text, const wick_bundle_plan *plan, const char *name,
                             wick_bytes bytes);
const char *wick_bundle_header(const wick_bundle_plan *plan);
const char *wick_bundle_code(const wick_bundle_plan *plan);
/* The embedded file that defines a kernel. */
const char *wick_kernel_file(const wick_rt_kernel *kernel);
const char *wick_cm_kernel_file(wick_cm_kernel_id kernel);

#endif
