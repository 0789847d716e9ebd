/* An embedding as 8-bit rows with a scale each, which may also be an output layer's weights. */
#ifndef WICK_LOWER_EMBEDDINGS_H
#define WICK_LOWER_EMBEDDINGS_H

#include "compiler/lower/lower.h"

/* For a `take` that has `rows`. The indices are [1, count]. */
wick_lowered wick_look_up_rows(wick_lowerer *l, const wick_node *take, wick_tosa_tensor *indices);

/* Whether the convolution's `weights` are the `rows` of an embedding. */
bool wick_is_tied(const wick_node *conv);
/* Such a convolution, with no second copy of them. */
wick_lowered wick_multiply_by_embedding(wick_lowerer *l, const wick_node *conv);

#endif
