/* What a program keeps of its quantization, so that `wick compare` can rebuild its layers from the
 * float model. An NPU's binary shows nothing between its inputs and its outputs. */
#ifndef WICK_QUANTIZE_RECIPE_H
#define WICK_QUANTIZE_RECIPE_H

#include "compiler/quantize/quantizer.h"

/* Of a swept graph's operators, shapes and constants. */
uint32_t wick_fingerprint(const wick_graph *graph);

/* Of the graph as the passes left it. */
typedef struct wick_recipe_head {
  uint32_t fingerprint;
  wick_positions smoothed;
} wick_recipe_head;

/* c->graph is quantized. */
wick_bytes wick_write_recipe(const wick_compilation *c, const wick_recipe_head *head,
                             const wick_fit *fit);

/* Given the context, the model's path and the program's spec, compiles as far as a quantized graph.
 * Its scales are the program's, but its weights are rounded to nearest, as better ways need the
 * calibration data. Returns the choices, or NULL if the program came from another model. */
const wick_choice *wick_follow_recipe(wick_compilation *c, wick_compile_spec spec,
                                      wick_bytes recipe);

#endif
