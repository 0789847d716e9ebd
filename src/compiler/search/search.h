/* Post-training quantization: the loops that build and measure programs, to choose among the ways
 * to quantize a model. They annotate the float graph with scales and integer weights. They also
 * rescale constants, and may put a multiplication before a convolution. */
#ifndef WICK_SEARCH_SEARCH_H
#define WICK_SEARCH_SEARCH_H

#include "base/stopwatch.h"
#include "compiler/search/measure.h"

typedef struct wick_search_settings {
  wick_quant_settings quant;
  wick_effort effort;
  bool has_sram_budget, no_fallback;
  bool measures_layers;
  int threads;
  wick_bytes recorded_options; /* for the recipe */
} wick_search_settings;

typedef struct wick_quantized {
  wick_method joint;
  wick_bytes recipe; /* empty if nothing is quantized */
  /* If not 0, 16 bits were added at any price, and multiply the cycles by this. */
  double widening;
  /* For wick_assess(), which fills in the rest of the accuracy. */
  wick_accuracy accuracy; /* `held_out` and `layers` */
  wick_test_set tests;    /* empty if there is no data */
  const wick_fit *fit;    /* NULL if nothing was calibrated */
  wick_test_set fitted;   /* the samples that it was fitted to */
} wick_quantized;

/* The graph is placed, and comes back as it is if the target needs no scales. `samples` may be
 * NULL. */
wick_quantized wick_search(wick_context *ctx, const wick_method *joint, wick_sample_source *samples,
                           const wick_backend *backend, const wick_search_settings *settings,
                           wick_stopwatch *clock);

#endif
