/* From an exported model to the IR. */
#ifndef WICK_TORCH_IMPORT_H
#define WICK_TORCH_IMPORT_H

#include "compiler/ir/graph.h"
#include "formats/pt2/pt2.h"
#include "wick/session.h"

/* The graph is imperative, with views, `copy` and `store`: run `functionalize` on it first. It
 * borrows the model's weights and origins. Every float is f32.
 * `input_shapes` fix the sizes of a model with dynamic shapes: "x=1x3x96x96". `state` has the names
 * of buffers that other methods write, or is NULL. */
wick_graph *wick_import_pt2(wick_context *ctx, const wick_pt2 *model, wick_strings input_shapes,
                            const wick_map *state);
/* Adds their names to a set. */
void wick_list_written_buffers(wick_context *ctx, const wick_pt2 *model, wick_map *names);

typedef struct wick_user_input {
  const char *name;
  const wick_pt2_meta *meta;
  const char *option; /* that gave it a shape, or NULL */
  wick_shape shape;
} wick_user_input;

typedef WICK_LIST(wick_user_input) wick_user_inputs;

/* The tensors that forward() takes. */
wick_user_inputs wick_list_user_inputs(wick_context *ctx, const wick_pt2 *model);

#endif
