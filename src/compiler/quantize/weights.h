/* Rounding a convolution's weights. */
#ifndef WICK_QUANTIZE_WEIGHTS_H
#define WICK_QUANTIZE_WEIGHTS_H

#include "compiler/quantize/moments.h"

/* To nearest, for magnitudes below 2^22: the sum has no bits left for a fraction. */
static inline float wick_round(float x) {
  return x + 0x1.8p23F - 0x1.8p23F;
}

typedef struct wick_weight_format {
  int bits; /* 8 or 4 */
  /* 0 gives each channel a scale of its own. 1 gives them all the largest channel's, and each
   * further step makes that coarser by the square root of 2, so that the weights compress better.
   */
  int step;
} wick_weight_format;
enum { WICK_WEIGHT_STEPS = 13 };

bool wick_needs_weights(const wick_node *node);
/* Whether 8 bits hold every weight as it is. */
bool wick_has_exact_weights(const wick_node *conv);
/* Roughly what its weights compress to, at that step of their format. */
double wick_weight_bytes(const wick_node *conv, int step);
/* The convolution's input must have its `quant`. */
const wick_weights *wick_quantize_weights(wick_context *ctx, const wick_node *conv,
                                          wick_weight_format format, wick_moments moments);
/* Whether the bias still fits the accumulator, now that the input's scale may be another. */
bool wick_weights_fit(const wick_node *conv, const wick_weights *weights);
void wick_attach_weights(wick_context *ctx, wick_node *conv, const wick_weights *weights);

/* A table for an embedding's `rows`. */
const wick_weights *wick_quantize_rows(wick_context *ctx, const wick_node *table);
/* Gives each embedding the weights of the layer that it is tied to, which has them by now. */
void wick_attach_tied_rows(const wick_graph *graph);

#endif
