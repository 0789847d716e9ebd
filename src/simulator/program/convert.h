/* Between a tensor as the PyTorch model has it and as a program holds it: quantized, in another
 * layout, or before folded preprocessing. Rounding is that of ExecuTorch's kernels, so a program
 * with integer inputs gives the results of the same program with float ones. */
#ifndef WICK_SIMULATOR_PROGRAM_CONVERT_H
#define WICK_SIMULATOR_PROGRAM_CONVERT_H

#include "formats/pte/metadata.h"

/* Both return `tensor` itself if the two forms are the same. */
wick_tensor wick_port_from_exported(wick_context *ctx, const wick_pte_port *port,
                                    wick_tensor tensor);
wick_tensor wick_port_to_exported(wick_context *ctx, const wick_pte_port *port, wick_tensor tensor);

/* The program's inputs from tensors that each have their port's exported type or its own, and are
 * taken as exported where they fit both, unless `raw`. Stores whether any was in the port's own. */
const wick_tensor *wick_convert_inputs(wick_context *ctx, wick_pte_ports ports,
                                       const wick_tensor *tensors, bool *raw);

#endif
