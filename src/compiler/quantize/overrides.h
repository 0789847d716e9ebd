/* The precision that the user asks for: --quant and --quant-override. */
#ifndef WICK_QUANTIZE_OVERRIDES_H
#define WICK_QUANTIZE_OVERRIDES_H

#include "compiler/quantize/weights.h"

typedef struct wick_precision {
  int activation_bits, weight_bits; /* 0 leaves them as they are */
  bool per_tensor, is_float;
} wick_precision;

typedef struct wick_override {
  const char *pattern; /* a module's path or type */
  wick_precision precision;
  const char *text; /* as it was given */
} wick_override;

typedef struct wick_quant_settings {
  wick_precision scheme;
  bool has_scheme; /* it is the user's, rather than the default */
  WICK_LIST(wick_override) overrides;
  double min_sqnr; /* 0 for none */
} wick_quant_settings;

/* Checks that each override matches, and annotates what it does. It comes before the passes. */
void wick_mark_overrides(wick_context *ctx, wick_graph *graph, const wick_quant_settings *settings);
/* After them, of each override that has nothing left to apply to. */
void wick_warn_of_idle_overrides(wick_graph *graph);

/* The `op` in the origin of a layer that only rotates a residual stream. */
extern const char wick_rotation_op[];

/* `is_fixed` receives whether a search must leave it alone. */
wick_weight_format wick_weight_format_of(const wick_quant_settings *settings, const wick_node *conv,
                                         bool *is_fixed);
int wick_bits_of(const wick_quant_settings *settings, const wick_node *node);
/* Whether any value may end up with 16 bits. */
bool wick_may_widen_all(const wick_quant_settings *settings);

#endif
