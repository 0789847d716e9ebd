/* The compiler's stage of post-training quantization. It annotates the float graph with scales and
 * integer weights, and changes little else: the values of some constants, and for --min-sqnr
 * perhaps a multiplication before a convolution. */
#ifndef WICK_QUANTIZE_STAGE_H
#define WICK_QUANTIZE_STAGE_H

#include "compiler/compilation.h"

/* Checks the options, and marks what overrides ask for. It comes before the passes. */
void wick_apply_settings(const wick_compilation *c);

/* Quantizes the placed graph if the target needs that. Fills in `data`, `accuracy` and the
 * metadata's `layers`. */
void wick_quantize_graph(wick_compilation *c);

#endif
