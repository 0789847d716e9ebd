/* One run of the compiler: what its stages hand to one another. compile.c has their order. */
#ifndef WICK_COMPILER_COMPILATION_H
#define WICK_COMPILER_COMPILATION_H

#include "compiler/emit/emit.h"
#include "compiler/ir/text.h"
#include "compiler/passes/pass.h"
#include "formats/data/dataset.h"
#include "formats/tosa/graph.h"

typedef struct wick_partition {
  wick_tosa_graph *tosa; /* each operator's tag is the node that it was lowered from */
  wick_bytes file;
  wick_node *delegate;          /* in the host graph */
  const wick_vela_result *vela; /* NULL unless the target is an Ethos-U */
} wick_partition;

/* A graph with one choice of precisions, made into delegates and CPU operators. */
typedef struct wick_plan {
  wick_graph *host;
  WICK_LIST(wick_partition) partitions;
} wick_plan;

typedef struct wick_timing {
  const char *stage;
  double seconds;
} wick_timing;

typedef struct wick_compilation {
  wick_context *ctx;
  const char *model_path;
  const wick_compile_options *options;
  wick_target target;
  wick_vela *vela;    /* NULL unless the target is an Ethos-U */
  wick_dataset *data; /* NULL without calibration */

  wick_graph *graph; /* in float; its nodes come to say where and how they run */
  wick_pte_metadata metadata;
  wick_plan plan;
  wick_emitted emitted;

  WICK_LIST(wick_timing) timings;
} wick_compilation;

static inline bool wick_is_quantized_target(const wick_target *target) {
  return target->kind == WICK_TARGET_TOSA_INT || target->kind == WICK_TARGET_ETHOS_U;
}

/* The graphs of a .pt2, before any pass, or of a text file. */
wick_graphs wick_load_graphs(wick_context *ctx, const char *path, wick_strings input_shapes);

/* The passes that take a functional graph to the form in which `target` wants it. */
const wick_pass *const *wick_pipeline_for(const wick_target *target);

/* Fills in the compilation, given its context, path and options. */
void wick_run_compiler(wick_compilation *c);

#endif
