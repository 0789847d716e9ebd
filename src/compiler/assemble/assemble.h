/* From a placed and quantized graph to compiled partitions and the host graphs that call them. */
#ifndef WICK_ASSEMBLE_ASSEMBLE_H
#define WICK_ASSEMBLE_ASSEMBLE_H

#include "compiler/emit/container.h"
#include "compiler/lower/partition.h"

/* All that comes after quantization. */
typedef struct wick_backend {
  const wick_target *target;
  const wick_container *container;
  /* Without one, partitions stay TOSA, as the target's generator would get it. */
  wick_generator *generator;
  wick_generator *beside; /* for the target beside it, if there is one */
} wick_backend;

/* The generator ends with `ctx`. */
wick_backend wick_open_backend(wick_context *ctx, const wick_target *target,
                               const wick_container *container,
                               const wick_codegen_settings *settings);

typedef struct wick_assembly_settings {
  bool is_trial; /* as in wick_goal */
  /* Built as if to ship, only to see whether it is right: it leaves no files, and may be over
   * budget. */
  bool is_probe;
  bool ships_tosa; /* the program holds TOSA, and the binaries only say what it would cost */
  bool no_reinplace;
  wick_effort effort;
  uint64_t sram_budget;  /* 0 for none */
  bool io_in_scratch;    /* as in wick_rt_config */
  bool scratch_in_arena; /* as in wick_bundle_options */
  wick_bytes recipe;     /* that the program is to hold, and that adds to its size */
} wick_assembly_settings;

typedef struct wick_assembly {
  const wick_graph *graph; /* that it was assembled from */
  wick_module host;
  WICK_LIST(wick_partition) partitions;
  const wick_executable *binaries; /* one for each partition */
  uint64_t program_sram_bytes;     /* 0 unless the memory mode puts the program in SRAM */
  bool has_io_in_scratch;
  bool needs_no_arena;         /* all that it would hold lies in scratch */
  uint64_t shared_bytes;       /* that scratch in the arena saves */
  uint64_t tensor_arena_bytes; /* TFLite Micro's, which takes the place of arena and scratch */
} wick_assembly;

/* The graph stays as it is. Fails, naming what is live at the peak, if the budget is not met. A
 * binary that the generator refused, or that has a fault, has a `failure` and must not ship. */
wick_assembly wick_assemble(wick_context *ctx, const wick_method *joint,
                            const wick_backend *backend, wick_assembly_settings settings);

/* A partition, as the target's code generator is to get it. Rewrites its TOSA. */
wick_codegen_input wick_prepare_partition(wick_context *ctx, const wick_partition *partition);

/* The first of an NPU's if there is one, or else the first; or NULL. It tells of the memories. */
const wick_executable *wick_main_binary(const wick_assembly *assembly);

/* Over all partitions, which run one after another and share their scratch. No operations. The
 * cycles of integer kernels are not in it: they are among the host's steps. */
wick_cost wick_total_cost(const wick_assembly *assembly);

#endif
