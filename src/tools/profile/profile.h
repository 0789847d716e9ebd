/* Where a compiled program's time goes, by the timing model. */
#ifndef WICK_PROFILE_PROFILE_H
#define WICK_PROFILE_PROFILE_H

#include "formats/json.h"
#include "simulator/program/cortex_m.h"
#include "simulator/timing/cpu.h"
#include "simulator/timing/npu.h"
#include "wick/program.h"
#include "wick/runtime.h"

/* The NPU operations that are stripes or slices of one layer. A program holds no layers' names. */
typedef struct wick_profiled_layer {
  const wick_npu_operation *op; /* the first */
  wick_npu_shape shape;         /* of the whole result */
  int64_t cycles, macs, operations;
  double busy[WICK_BOUND_LATENCY];
} wick_profiled_layer;

typedef WICK_LIST(wick_profiled_layer) wick_profiled_layers;

/* An instruction of a .pte, or an operator of a .tflite. */
typedef struct wick_profiled_step {
  uint32_t index;
  const char *name;
  const char *type;   /* of a kernel's result; or NULL */
  wick_cpu_work work; /* without a kernel if the CPU's part cannot be timed */
  int64_t cpu_cycles;
  wick_npu_timing npu; /* without a model if it does not call the NPU */
  wick_profiled_layers layers;
  wick_cm_summaries commands;       /* of a Cortex-M delegate; `cpu_cycles` counts them */
  const wick_rt_counters *measured; /* on a board; or NULL */
} wick_profiled_step;

typedef struct wick_profile_result {
  const wick_npu_model *model; /* NULL if there is no NPU call */
  const char *cpu;             /* NULL if the program names none */
  const char *system_config, *memory_mode;
  bool assumes_system; /* neither the file nor the user named one */
  wick_npu_system system;
  bool has_jumps, allows_io_in_scratch, has_float_ports, is_measured;
  const wick_rt_file *file; /* of a .pte */
  WICK_LIST(wick_profiled_step) steps;

  /* Over all steps. */
  int64_t npu_cycles, cpu_cycles, mac_cycles;
  int64_t beats[WICK_MEMORIES][WICK_DIRECTIONS];
  size_t untimed_steps;
} wick_profile_result;

wick_profile_result wick_profile_file(wick_context *ctx, const char *path,
                                      const wick_profile_options *options);
/* The same, of a file in memory. */
wick_profile_result wick_profile_program(wick_context *ctx, const char *file_name, wick_bytes bytes,
                                         const wick_profile_options *options);

wick_profiled_layers wick_group_layers(wick_context *ctx, const wick_npu_timing *timing);
/* "depthwise 3x3, stride 2" */
const char *wick_layer_kind(wick_context *ctx, const wick_npu_operation *op);

/* Gives the steps what wick_rt_run_timed() printed into a log. */
void wick_read_measurements(wick_context *ctx, const char *path, wick_profile_result *profile);

typedef WICK_LIST(const char *) wick_hints;

/* Cheap ways to save time, the most promising first. */
wick_hints wick_find_hints(wick_context *ctx, const wick_profile_result *profile);

const char *wick_profile_text(wick_context *ctx, const wick_profile_result *profile);
const char *wick_profile_json(wick_context *ctx, const wick_profile_result *profile);

/* "968,000 cycles, 1.936 ms at 500 MHz: NPU 424,000 + CPU 544,000" */
const char *wick_total_time_text(wick_context *ctx, const wick_profile_result *profile);
/* Adds `cycles`, `milliseconds`, `cpu.cycles`, `npu.beats` and `hints`. `npu` must be there. */
void wick_describe_totals(wick_context *ctx, json_t *root, const wick_profile_result *profile);

#endif
