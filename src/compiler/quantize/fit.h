/* From calibration's findings to choices, and from choices to a quantized graph. */
#ifndef WICK_QUANTIZE_FIT_H
#define WICK_QUANTIZE_FIT_H

#include "compiler/quantize/choices.h"
#include "compiler/quantize/overrides.h"

/* A float graph, with all that calibration found and all that has been chosen. */
typedef struct wick_fit {
  wick_context *ctx;
  const wick_graph *plain; /* as it was calibrated */
  wick_graph *graph;       /* equalised */
  const uint8_t *gains;
  size_t gain_count;
  const float **factors; /* what the gains come to, by id; may be NULL */
  wick_choice *choices;
  wick_moments *moments;
  const wick_weights *(*weights)[WICK_WEIGHT_STEPS]; /* those that have been needed so far */
  const wick_node **twins;                           /* as from wick_find_twins() */
} wick_fit;

typedef struct wick_techniques {
  bool equalize, clip, correct_bias, compensate;
  bool widen_residuals;
  /* Weights are fitted to thousands of tokens, and any value may be widened later. */
  bool suit_transformer;
} wick_techniques;

/* What is learnt from one pass over all the samples that are fitted to. */
typedef struct wick_calibration {
  const wick_graph *graph;
  wick_pool *pool;
  wick_workers *workers;
  wick_regions regions;
  const wick_extremes *extremes;
  size_t sample_count;
  wick_samples picked; /* those that later passes use */
  const wick_sample_source *source;
} wick_calibration;

/* Works on a clone of the graph, and borrows that. */
wick_fit *wick_fit_graph(wick_context *ctx, const wick_calibration *calibration,
                         const wick_quant_settings *settings, wick_techniques techniques);
/* From the fit's store. `conv` is a clone whose input has its `quant`. */
const wick_weights *wick_weights_for(const wick_fit *fit, const wick_node *conv,
                                     wick_weight_format format);

wick_choice *wick_copy_choices(wick_context *ctx, const wick_fit *fit);
/* The same, with 16 bits for every value. */
wick_choice *wick_all_wide(wick_context *ctx, const wick_fit *fit);
/* Gives 16 bits to all that leads to a norm, except what a product reads. */
void wick_widen_residuals(wick_context *ctx, const wick_graph *graph, wick_choice *choices);

/* A clone of the graph in which the choices have become scales and weights. It borrows from `fit`.
 */
wick_graph *wick_apply_choices(wick_context *ctx, const wick_fit *fit, const wick_choice *choices);

#endif
