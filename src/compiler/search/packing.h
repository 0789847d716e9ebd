/* Choosing among forms of a layer that give the same integers. */
#ifndef WICK_SEARCH_PACKING_H
#define WICK_SEARCH_PACKING_H

#include "compiler/assemble/assemble.h"

/* Sets `packing` wherever the target's code generator finds that it pays. */
void wick_choose_packing(wick_context *ctx, const wick_backend *backend, wick_graph *quantized,
                         bool has_sram_budget);

/* A packed convolution's result cannot be streamed by rows. So under an SRAM budget this unpacks
 * them, unless the whole program both fits and is faster with them. */
void wick_fit_packing(wick_context *ctx, const wick_method *quantized, const wick_backend *backend,
                      wick_assembly_settings settings);

#endif
