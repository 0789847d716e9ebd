/* A language model's output layer often has its embedding for weights. */
#ifndef WICK_LEGALIZE_SHARE_EMBEDDINGS_H
#define WICK_LEGALIZE_SHARE_EMBEDDINGS_H

#include "compiler/ir/graph.h"

/* NULL unless `take` looks rows up in a table that the target can also use as the weights of
 * `layer`, a linear layer or a convolution. Those have a gain on each column, which this returns.
 */
const float *wick_find_tie(wick_context *ctx, const wick_graph *graph, const wick_node *take,
                           const wick_node *layer);

#endif
