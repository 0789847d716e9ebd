/* The form in which a program's caller sees its inputs and outputs: --io, --layout, --input-mean
 * and
 * --input-std. */
#ifndef WICK_COMPILER_INTERFACE_H
#define WICK_COMPILER_INTERFACE_H

#include "compiler/compilation.h"

/* Rewrites the ends of the functional graph as the options ask, and records in the metadata how
 * each relates to the exported tensor. The graph's inputs stay real numbers. */
void wick_shape_interface(wick_compilation *c);

/* Data for the model as it was exported; an input with a folded mean may be raw bytes instead. */
wick_dataset *wick_open_model_data(const wick_compilation *c, const char *path);
/* A sample of such data, as the graph's inputs. */
const wick_tensor *wick_graph_inputs(wick_context *ctx, const wick_compilation *c,
                                     const wick_tensor *sample);

#endif
