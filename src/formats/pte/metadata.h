/* What Wick knows of a program beyond ExecuTorch's schema.
 *
 * It is stored as JSON in the file's named data, which the stock runtime exposes and otherwise
 * ignores. Scales and zero points are stored again as ExecuTorch's constant methods
 * ("input0_scale", "input0_zp"), where firmware can read them without a JSON parser. */
#ifndef WICK_FORMATS_PTE_METADATA_H
#define WICK_FORMATS_PTE_METADATA_H

#include "base/list.h"
#include "base/tensor.h"
#include "formats/json.h"
#include "wick/compile.h"

#define WICK_METADATA_KEY "wick.metadata"
#define WICK_LAYERS_KEY "wick.layers"
#define WICK_METADATA_VERSION 1

/* An input, an output or a state buffer, and how it relates to the PyTorch model's tensor. */
typedef struct wick_pte_port {
  const char *name;
  wick_type type;            /* as the program holds it */
  wick_dtype exported_dtype; /* as the PyTorch model has it */
  /* Axis i of `type` is axis order.dims[i] of the exported tensor. Rank 0 means the same order. */
  wick_shape order;
  /* A stored q stands for r = scale * (q - zero_point). A scale of 0 means that r = q. */
  double scale;
  int32_t zero_point;
  /* Folded preprocessing: the exported tensor is (r - mean[c]) / std[c], where c runs along its
   * `channel_axis`. Both have `channel_count` items: none, one for all channels, or one each. */
  const double *mean, *std;
  int channel_count, channel_axis;
} wick_pte_port;

typedef WICK_LIST(wick_pte_port) wick_pte_ports;

typedef struct wick_pte_metadata {
  wick_pte_ports inputs, outputs, state;
  wick_compile_spec spec; /* `keep_folder` is not stored, and only the name of `vela_config` */
  const char *tosa_spec;  /* "TOSA-1.0+INT+int16", or NULL */
  const char *npu;        /* "ethos-u55-128" if the delegates are Vela's, else NULL */
  /* As planned; the NPU's are the largest over the delegates. */
  uint64_t arena_size, scratch_size, fast_scratch_size;
  wick_bytes layers; /* the per-layer table of `wick compare`, in that command's format; or empty */
} wick_pte_metadata;

/* The port's type in the PyTorch model. */
wick_type wick_port_exported_type(const wick_pte_port *port);

/* Whether the program holds it just as the PyTorch model does. */
bool wick_port_is_as_exported(const wick_pte_port *port);

/* To and from JSON, without `layers`. */
void wick_metadata_to_json(wick_context *ctx, const wick_pte_metadata *metadata, json_t *object);
wick_bytes wick_metadata_encode(wick_context *ctx, const wick_pte_metadata *metadata);
wick_pte_metadata wick_metadata_decode(wick_context *ctx, const char *file_name, wick_bytes json);

#endif
