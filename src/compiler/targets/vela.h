/* Arm's Vela, which compiles TOSA to an Ethos-U command stream, run in child processes. */
#ifndef WICK_COMPILER_TARGETS_VELA_H
#define WICK_COMPILER_TARGETS_VELA_H

#include "compiler/targets/target.h"

enum { WICK_VELA_RANK = 6 };

typedef struct wick_vela wick_vela;

typedef struct wick_vela_job {
  wick_bytes tosa;
  /* If the spec has a keep_folder, NAME.tosa and Vela's files are left there. NULL for a trial. */
  const char *name;
  /* These three give way to the user's own Vela flags. */
  uint64_t arena_cache_size; /* 0 for the memory mode's own */
  bool optimise_size;
  bool allocate_greedily;
  bool may_fail; /* if Vela rejects the graph, say so in the result instead of failing */
} wick_vela_job;

/* An input or output, as it lies in NPU scratch. */
typedef struct wick_vela_tensor {
  int32_t shape[WICK_VELA_RANK]; /* padded on the left with ones */
  int32_t element_size, offset, region;
} wick_vela_tensor;

typedef WICK_LIST(wick_vela_tensor) wick_vela_tensors;

/* One NPU operation. A TOSA operator may give several, or be fused into another's. */
typedef struct wick_vela_layer {
  int64_t tosa_operator; /* an index in the block, constants counted; -1 if Vela does not say */
  int64_t cycles, macs, sram_bytes;
} wick_vela_layer;

typedef struct wick_vela_result {
  const char *failure; /* NULL on success */
  wick_bytes commands, weights;
  /* In the graph's order, but Vela drops an input that nothing reads. */
  wick_vela_tensors inputs, outputs;
  int64_t scratch_bytes;
  int64_t fast_scratch_bytes; /* 0 unless the memory mode has a separate cache */
  bool scratch_in_sram;
  /* What Vela aimed at. Unless scratch is in SRAM, the memory mode's own is the cache's real size,
   * which a job must not exceed. */
  int64_t arena_cache_size;

  /* Vela's estimates and its count of each memory. */
  int64_t cycles, macs, clock_hz;
  int64_t sram_bytes, dram_bytes, flash_bytes;
  WICK_LIST(wick_vela_layer) layers; /* in the order that they run */
} wick_vela_result;

/* Starts Vela and returns at once, so call it before other work, which then hides Vela's start-up.
 * It ends with `ctx`. Of `options`, it reads vela, threads and no_cache. */
wick_vela *wick_vela_start(wick_context *ctx, const wick_target *target,
                           const wick_compile_options *options);

/* Returns a result for each job. They belong to `ctx`. */
wick_vela_result *wick_vela_run(wick_context *ctx, wick_vela *vela, const wick_vela_job *jobs,
                                size_t count);

/* "5.2.0". Waits until Vela has started. */
const char *wick_vela_version(wick_vela *vela);

/* The job's own flags, then the user's. */
wick_strings wick_vela_flags(wick_context *ctx, const wick_compile_spec *spec,
                             const wick_vela_job *job);

/* The payload of an EthosUBackend delegate. */
wick_bytes wick_vela_pack(wick_context *ctx, const wick_vela_result *result);

#endif
