/* Passes, and lists of them. */
#ifndef WICK_PASSES_PASS_H
#define WICK_PASSES_PASS_H

#include "compiler/ir/builder.h"

typedef struct wick_pass {
  const char *name;
  const char *summary;
  /* One of these two. A pass that depends on the target finds it in the graph. */
  wick_rule *rule;
  void (*run)(wick_graph *graph);
  /* The passes that must come somewhere after this one. */
  const struct wick_pass *requires_after[3];
  bool enters_bodies; /* also runs on the branches and bodies of control flow */
} wick_pass;

#define WICK_PASS(name) extern const wick_pass wick_pass_##name;
#include "compiler/passes/passes.def"
#undef WICK_PASS

/* Pipelines end with NULL, as does this list. */
extern const wick_pass *const wick_all_passes[];

/* From names parted by commas. */
const wick_pass *const *wick_parse_pipeline(wick_context *ctx, const char *names);
/* Fails if a pass lacks one that it requires after it. */
void wick_check_pipeline(wick_context *ctx, const wick_pass *const *pipeline);
/* Checks the pipeline, then runs it and verifies the graph after each pass. */
void wick_run_pipeline(wick_graph *graph, const wick_pass *const *pipeline);
void wick_run_pass(wick_graph *graph, const wick_pass *pass);

#endif
