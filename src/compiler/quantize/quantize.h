/* Between real numbers and integers: what lowering needs of quantization. Lowering is right for any
 * choice of scales, and inserts a rescale wherever two neighbours disagree. stage.h makes the
 * choice.
 */
#ifndef WICK_QUANTIZE_QUANTIZE_H
#define WICK_QUANTIZE_QUANTIZE_H

#include "compiler/ir/graph.h"

typedef struct wick_range {
  float low, high;
} wick_range;

/* The range holds zero. i8 and u8 have a zero point; i16 has none. */
wick_quant wick_quant_for(wick_range range, wick_dtype dtype);
/* Of zero and the finite elements. */
wick_range wick_range_of(const wick_tensor *tensor);
/* The least and the greatest number that `quant` can stand for. */
wick_range wick_reach_of(wick_quant quant);
/* Rounds to nearest and saturates. NaN becomes zero. */
int32_t wick_quantize_value(double value, wick_quant quant);
wick_tensor wick_quantize_tensor(wick_context *ctx, const wick_tensor *tensor, wick_quant quant);

typedef struct wick_weights {
  const int8_t *values; /* laid out as the float weight is */
  const float *scales;  /* for each output channel */
  const float *bias;    /* as real numbers */
  int bits;             /* 8 or 4 */
  int levels;           /* the largest magnitude among the values */
} wick_weights;

/* The `fallback` of an output's last moves, where they join parts that each keep a scale of their
 * own. It is a choice, not a limit of the target. */
extern const char wick_joins_in_float[];
/* The `fallback` of a layer that the user asked to have in float. */
extern const char wick_kept_in_float[];

#endif
