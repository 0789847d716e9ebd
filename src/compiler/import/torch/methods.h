/* The methods of PyTorch's files: one for each exported program, or for each of its sizes. */
#ifndef WICK_TORCH_METHODS_H
#define WICK_TORCH_METHODS_H

#include "compiler/import/frontend.h"

/* A buffer that any method writes is state in all that read it. */
wick_module wick_import_torch(wick_context *ctx, wick_model_files files, wick_strings input_shapes);

#endif
