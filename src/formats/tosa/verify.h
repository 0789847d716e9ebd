/* Checks a graph against TOSA 1.0: the types that its INT and FP profiles allow (fp32, with the
 * int16, int4, double rounding and FFT extensions), its ERROR_IF rules, and the limits of
 * level 8K. */
#ifndef WICK_FORMATS_TOSA_VERIFY_H
#define WICK_FORMATS_TOSA_VERIFY_H

#include "formats/tosa/graph.h"

/* Fails with WICK_BAD_INPUT, naming the operator and the rule. */
void wick_tosa_verify(wick_context *ctx, const wick_tosa_graph *graph);

#endif
