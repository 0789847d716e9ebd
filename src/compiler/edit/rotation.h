/* Turning a transformer's residual stream, so that no channel of it stands out. */
#ifndef WICK_EDIT_ROTATION_H
#define WICK_EDIT_ROTATION_H

#include "compiler/quantize/samples.h"

/* Whether a norm of the graph meets rows in which a few channels dwarf the rest. */
bool wick_has_outlier_channels(wick_context *ctx, const wick_graph *graph, wick_samples samples);

/* Rotates each residual stream of a simplified graph whose layers can take that into their weights.
 * The outputs stay as they were. */
void wick_rotate_streams(wick_graph *graph);

#endif
