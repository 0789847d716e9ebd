/* One run of the compiler: what its stages hand to one another. compile.c has their order. */
#ifndef WICK_COMPILER_COMPILATION_H
#define WICK_COMPILER_COMPILATION_H

#include "compiler/emit/emit.h"
#include "compiler/ir/text.h"
#include "compiler/lower/partition.h"
#include "compiler/passes/pass.h"
#include "compiler/quantize/accuracy.h"
#include "compiler/quantize/quantize.h"
#include "formats/data/dataset.h"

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
  wick_accuracy accuracy;
  wick_pte_metadata metadata;
  wick_plan plan;
  wick_emitted emitted;
  size_t verified_samples;

  WICK_LIST(wick_timing) timings;
  double stage_start;
} wick_compilation;

/* The graphs of a .pt2, before any pass, or of a text file. */
wick_graphs wick_load_graphs(wick_context *ctx, const char *path, wick_strings input_shapes);

/* The passes that take a functional graph to the form in which `target` wants it. */
const wick_pass *const *wick_pipeline_for(const wick_target *target);

/* Lets Vela choose among forms of a layer that give the same integers, and notes the choice. */
void wick_tune(const wick_compilation *c, wick_graph *graph);

/* Partitions a placed and quantized graph, which stays as it is, and compiles the partitions. Only
 * the final plan is fitted to memory, and leaves files in the folder to keep. */
wick_plan wick_make_plan(const wick_compilation *c, wick_context *ctx, const wick_graph *graph,
                         bool is_final);

/* Fails if the emulator finds a fault in a partition's binary, other than a wait that it
 * can add. */
void wick_vet_binary(wick_context *ctx, const char *name, wick_vela_result *result);
/* Fails unless the options allow --verify. */
void wick_require_verifiable(const wick_compilation *c);
/* Runs the emitted program on a few calibration samples, or with --verify on many, and fails if a
 * call of the NPU gives anything but what its TOSA does. */
void wick_verify_binaries(wick_compilation *c);

/* The stages before quantization, given the target too. `wick compare` runs them again, so they
 * depend on the model and the options alone. */
void wick_prepare_graph(wick_compilation *c);
/* Records how long the stage that has just ended took. */
void wick_end_stage(wick_compilation *c, const char *stage);

/* Fills in the compilation, given its context, path and options. */
void wick_run_compiler(wick_compilation *c);

#endif
