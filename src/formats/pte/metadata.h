/* What Wick knows of a program beyond ExecuTorch's schema.
 *
 * It is stored as JSON in the file's named data, which the stock runtime exposes and otherwise
 * ignores. Scales and zero points are stored again as ExecuTorch's constant methods
 * ("input0_scale", "input0_zp"), where firmware can read them without a JSON parser. Each method
 * has metadata of its own. */
#ifndef WICK_FORMATS_PTE_METADATA_H
#define WICK_FORMATS_PTE_METADATA_H

#include "base/port.h"
#include "formats/json.h"
#include "wick/compile.h"

#define WICK_METADATA_KEY "wick.metadata"
#define WICK_LAYERS_KEY "wick.layers"
#define WICK_METADATA_VERSION 1

typedef struct wick_pte_metadata {
  wick_port_forms inputs, outputs, state;
  wick_compile_spec spec; /* `keep_folder` is not stored, and only the name of `vela_config` */
  const char *tosa_spec;  /* "TOSA-1.0+INT+int16", or NULL */
  const char *npu;        /* "ethos-u55-128" if the delegates are Vela's, else NULL */
  /* As planned; the NPU's are the largest over the delegates. */
  uint64_t arena_size, scratch_size, fast_scratch_size;
  bool places_scratch; /* it may lie at `scratch_offset` in the arena, and that saves memory */
  uint64_t scratch_offset;
  wick_bytes layers; /* the per-layer table of `wick compare`, in that command's format; or empty */
  const char *cpu;   /* "cortex-m55" if it may use Wick's own kernels, else NULL */
  uint64_t shared_state_size; /* among several methods, state lies outside the arena */
  const char *size_of;        /* these two are as in wick_method */
  bool takes_padding;
} wick_pte_metadata;

/* WICK_METADATA_KEY for "forward", and "KEY.METHOD" for any other. */
const char *wick_metadata_key(wick_context *ctx, const char *method);

/* Rounds up to whole lines of a Cortex-M's data cache. */
static inline uint64_t wick_in_cache_lines(uint64_t bytes) {
  return bytes + -bytes % 32;
}

/* The size of an arena that holds the scratch too. */
static inline uint64_t wick_arena_with_scratch(const wick_pte_metadata *metadata) {
  return WICK_MAX(metadata->arena_size,
                  metadata->scratch_offset + wick_in_cache_lines(metadata->scratch_size));
}

/* To and from JSON, without `layers`. */
void wick_metadata_to_json(wick_context *ctx, const wick_pte_metadata *metadata, json_t *object);
wick_bytes wick_metadata_encode(wick_context *ctx, const wick_pte_metadata *metadata);
wick_pte_metadata wick_metadata_decode(wick_context *ctx, const char *file_name, wick_bytes json);

#endif
