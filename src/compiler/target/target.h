/* What a model is compiled for. targets.c has the rows. Code asks a target for a limit or a form,
 * and never for its name or family. */
#ifndef WICK_TARGET_TARGET_H
#define WICK_TARGET_TARGET_H

#include "compiler/target/limits.h"
#include "ethosu/stream.h"

/* Where TOSA can say a thing in several ways, those that suit a code generator. All but the last
 * give the same integers. */
typedef struct wick_forms {
  bool keeps_shapes;              /* reduce a tensor in the shape in which it was produced */
  bool sums_before_widening;      /* leave no int32 copy of what is only summed */
  bool sums_rows_by_kernel;       /* as a depthwise convolution with ones */
  bool pools_reductions;          /* a mean over other axes than the last is an average pool */
  bool unrolls_small_pools;       /* a pool with few results may have any stride */
  bool expands_depth_multiplier;  /* into a convolution with zeros */
  bool stacks_batches;            /* as one tall image */
  bool folds_dilation;            /* of a sequence, into rows */
  bool nests_tiles;               /* many copies are tiles of tiles */
  bool splits_transposes;         /* into slices and blocks */
  bool sums_by_short_multipliers; /* which round an operand's scale, but not its values */
} wick_forms;

/* A processor that Wick has kernels of its own for. */
typedef struct wick_cpu_model {
  const char *name;
  const char *flags; /* GCC's for it */
  bool has_helium;   /* or else only the DSP extension */
} wick_cpu_model;

typedef struct wick_target {
  const char *name;
  const char *description; /* of one that is no NPU */
  bool is_quantized;
  bool has_binaries; /* a board runs its partitions, which then have costs */
  /* Their scratch is memory like any other, so it takes the arena's place or lies over it. */
  bool has_plain_scratch;
  bool has_slow_matmul; /* it multiplies variable matrices far more slowly than it does weights */
  const wick_limits *limits;
  const wick_forms *forms;
  const wick_npu_model *npu;               /* or NULL */
  const char *tosa_spec;                   /* "TOSA-1.0+INT+int16+int4+u55" */
  const char *system_config, *memory_mode; /* an NPU's defaults */
  const struct wick_pass *const *pipeline; /* from a functional graph to a placed one */
  /* The first of those passes after which operators are no longer the model's own. May be NULL. */
  const struct wick_pass *first_decomposition;
  const struct wick_codegen *codegen;     /* NULL if nothing is delegated */
  const struct wick_codegen *own_codegen; /* Wick's own for an NPU, if it has one */
  /* If not NULL, the program may use Wick's own kernels, and the stock runtime cannot run it. */
  const wick_cpu_model *cpu;
  const struct wick_target *beside; /* that processor's own target, if there is an NPU too */
} wick_target;

/* Whether its partitions become integer kernels for its CPU. Only for wording a report. */
static inline bool wick_is_cortex_m(const wick_target *target) {
  return target->codegen && target->cpu && !target->npu;
}

/* Whether Wick writes its NPU's command streams, and not Vela. */
static inline bool wick_has_own_codegen(const wick_target *target) {
  return target->own_codegen && target->codegen == target->own_codegen;
}

/* Whether it can look tokens up, and multiplies variable matrices of 8 or 16 bits about as fast as
 * it does weights. */
static inline bool wick_suits_transformers(const wick_target *target) {
  return target->is_quantized && target->limits->has_gather && target->limits->has_matmul &&
         !target->has_slow_matmul;
}

/* What some part of it can do. */
static inline const wick_limits *wick_widest_limits(const wick_target *target) {
  return (target->beside ? target->beside : target)->limits;
}

static inline bool wick_has_binaries(const wick_target *target) {
  return target->has_binaries;
}

#endif
