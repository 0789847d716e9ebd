/* What a model is compiled for. */
#ifndef WICK_COMPILER_TARGETS_TARGET_H
#define WICK_COMPILER_TARGETS_TARGET_H

#include "base/list.h"
#include "wick/compile.h"

/* The example systems that come with Vela. */
#define WICK_ARM_VELA_CONFIG "Arm/vela.ini"

typedef enum wick_target_kind {
  WICK_TARGET_CPU,
  WICK_TARGET_TOSA_INT,
  WICK_TARGET_TOSA_FP,
  WICK_TARGET_ETHOS_U
} wick_target_kind;

typedef enum wick_npu_family {
  WICK_FAMILY_NONE,
  WICK_FAMILY_U55,
  WICK_FAMILY_U65,
  WICK_FAMILY_U85
} wick_npu_family;

typedef struct wick_target {
  const char *name;
  wick_target_kind kind;
  wick_npu_family family;
  int macs;               /* multiply-accumulates per cycle; 0 without an NPU */
  const char *tosa_spec;  /* "TOSA-1.0+INT+int16+int4+u55"; NULL for the CPU */
  wick_compile_spec spec; /* with an NPU's defaults filled in */
} wick_target;

static inline bool wick_is_quantized_target(const wick_target *target) {
  return target->kind == WICK_TARGET_TOSA_INT || target->kind == WICK_TARGET_ETHOS_U;
}

/* The U65 has the U55's operators and limits. */
static inline bool wick_has_u55_limits(const wick_target *target) {
  return target->family == WICK_FAMILY_U55 || target->family == WICK_FAMILY_U65;
}

/* Fails on an unknown target, and on settings that it cannot take. The result borrows
 * from `spec`. */
wick_target wick_target_parse(wick_context *ctx, const wick_compile_spec *spec);

/* Each target in turn, with its default settings. Returns false past the last. */
bool wick_target_at(size_t index, wick_target *target);

typedef struct wick_target_entry {
  const char *key, *value;
} wick_target_entry;

/* What a delegate records of its target, with ExecuTorch's keys. */
typedef struct wick_target_record {
  const char *backend; /* "EthosUBackend" or "TOSABackend" */
  WICK_LIST(wick_target_entry) entries;
} wick_target_record;

/* With `as_tosa`, of an Ethos-U target's partitions that are left uncompiled. */
wick_target_record wick_target_describe(wick_context *ctx, const wick_target *target, bool as_tosa);

#endif
