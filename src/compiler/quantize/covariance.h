/* The moments of what a transformer's layers read, over thousands of tokens. */
#ifndef WICK_QUANTIZE_COVARIANCE_H
#define WICK_QUANTIZE_COVARIANCE_H

#include "compiler/quantize/choices.h"

/* Whether wick_accumulate_moments() covers the node. */
bool wick_mixes_one_pixel(const wick_node *node);

/* Fills in `moments`, by id, from as many of the fitted samples as the weights' formats call for.
 */
void wick_accumulate_moments(wick_context *ctx, const wick_graph *graph,
                             const wick_sample_source *source, const wick_choice *choices,
                             wick_moments *moments);

#endif
