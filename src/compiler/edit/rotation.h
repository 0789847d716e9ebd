/* Turning a transformer's residual stream, so that no channel of it stands out. */
#ifndef WICK_EDIT_ROTATION_H
#define WICK_EDIT_ROTATION_H

#include "compiler/ir/graph.h"

/* Whether it is a norm over the last axis, and so may read a residual stream. */
bool wick_is_row_norm(const wick_node *node);

/* Rotates each residual stream of a simplified graph whose layers can take that into their weights.
 * The outputs stay as they were. */
void wick_rotate_streams(wick_graph *graph);

#endif
