/* Memory is planned at compile time, so a dynamic size becomes a few static methods. */
#ifndef WICK_TORCH_SIZES_H
#define WICK_TORCH_SIZES_H

#include "compiler/import/torch/import.h"
#include "compiler/ir/module.h"

/* Adds the method `name`, or "NAME_SIZE" for each of its sizes. Those are the ones that the options
 * list, as in "x=1x8/1x16", or with no option some within the bounds that it was exported with. */
void wick_import_sizes(wick_context *ctx, const char *name, const wick_pt2 *model,
                       wick_strings input_shapes, const wick_map *state, wick_module *module);

#endif
