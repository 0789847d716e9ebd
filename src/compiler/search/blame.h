/* Which rounding does the harm. */
#ifndef WICK_SEARCH_BLAME_H
#define WICK_SEARCH_BLAME_H

#include "compiler/search/layers.h"

/* One source of error: a layer's activations, or a convolution's weights. */
typedef struct wick_noise_source {
  const wick_layer *layer;
  const wick_node *conv;
  const wick_weights *weights;
  double noise; /* that it alone causes, as a share of the signal, summed over the parts */
} wick_noise_source;
typedef WICK_LIST(wick_noise_source) wick_noise_sources;

wick_noise_sources wick_list_noise_sources(wick_context *ctx, const wick_graph *quantized,
                                           wick_layers layers);
/* Runs the float graph with one source at a time rounded, on as many samples as `work` allows. */
void wick_find_noise(wick_context *ctx, wick_pool *pool, const wick_graph *quantized,
                     const wick_test_set *set, wick_noise_sources sources, double work);
/* A line for each of the few worst. Empty if finding them would take minutes. */
const char *wick_blame_text(wick_context *ctx, wick_pool *pool, const wick_graph *quantized,
                            const wick_test_set *set);

#endif
