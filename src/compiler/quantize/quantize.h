/* Post-training quantization. It only annotates the graph: lowering is right for any choice of
 * scales, and inserts a rescale wherever two neighbours disagree. */
#ifndef WICK_QUANTIZE_QUANTIZE_H
#define WICK_QUANTIZE_QUANTIZE_H

#include "compiler/ir/graph.h"
#include "formats/data/dataset.h"

/* Of a value's finite elements. It always holds zero. */
typedef struct wick_range {
  float low, high;
} wick_range;

typedef struct wick_calibration {
  wick_range *ranges; /* by id, in the graph or any clone of it */
  size_t samples;
} wick_calibration;

struct wick_compilation;
const wick_calibration *wick_calibrate(const struct wick_compilation *c);

/* Gives each f32 value a `quant`, unless it has one already, and each convolution its `weights`.
 * Activations are at least `bits` wide. */
void wick_choose_scales(wick_graph *graph, const wick_calibration *calibration, int bits);

/* i8 and u8 have a zero point; i16 has none. */
wick_quant wick_quant_for(wick_range range, wick_dtype dtype);
wick_range wick_range_of(const wick_tensor *tensor);
/* Rounds to nearest and saturates. NaN becomes zero. */
int32_t wick_quantize_value(double value, wick_quant quant);
wick_tensor wick_quantize_tensor(wick_context *ctx, const wick_tensor *tensor, wick_quant quant);

typedef struct wick_weights {
  const int8_t *values; /* laid out as the float weight is */
  const float *scales;  /* for each output channel */
  const float *bias;    /* as real numbers */
  int bits;             /* 8 or 4 */
} wick_weights;

/* With a scale for each output channel. The convolution's input must have its `quant`. */
const wick_weights *wick_quantize_weights(wick_context *ctx, const wick_node *conv, int bits);

#endif
