/* An NPU works on eight or more channels at once, so an image of one or three leaves most of it
 * idle. Packing reads each run of adjacent pixels as one pixel with more channels, which costs
 * nothing, and spreads the weights to match. The integers that come out are the same.
 *
 * A transpose to or from so few channels is slower still, as it writes single bytes. On runs of
 * pixels it is a convolution with weights of 0 and 1. */
#ifndef WICK_LOWER_PACKING_H
#define WICK_LOWER_PACKING_H

#include "compiler/lower/lower.h"

/* Whether a node is a quantized convolution or transpose of few channels; if so, how many. */
int64_t wick_few_channels(const wick_node *node);
/* Whether such a node can take its input in runs of `pixels`. */
bool wick_can_pack(const wick_node *node, int64_t pixels);

/* For a node with `packing`, or the activation that alone reads such a convolution. */
bool wick_is_packed(const wick_node *node);
wick_tosa_tensor *wick_lower_packed(wick_lowerer *l, const wick_node *node);

#endif
