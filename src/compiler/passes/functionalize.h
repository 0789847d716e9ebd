/* Memory in an imperative graph, before `functionalize` turns it into values. */
#ifndef WICK_PASSES_FUNCTIONALIZE_H
#define WICK_PASSES_FUNCTIONALIZE_H

#include "compiler/ir/graph.h"

/* The node whose memory `node` is a view of, or else `node` itself. */
const wick_node *wick_owner_of(const wick_node *node);

#endif
