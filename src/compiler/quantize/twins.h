/* Methods of one model run the same layers. A program can hold such a layer's weights once only if
 * they are quantized alike in each, between the same scales. */
#ifndef WICK_QUANTIZE_TWINS_H
#define WICK_QUANTIZE_TWINS_H

#include "compiler/quantize/choices.h"

/* By id: for a convolution of a joint graph, the first in another method that has the same
 * constants; else NULL. */
const wick_node **wick_find_twins(wick_context *ctx, const wick_graph *graph);

/* A copy of `choices` in which twins agree, with room for the values of both. */
const wick_choice *wick_agree_on_choices(wick_context *ctx, const wick_graph *graph,
                                         const wick_node *const *twins, const wick_choice *choices);

#endif
