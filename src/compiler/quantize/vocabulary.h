/* A language model looks tokens up in a table, and ends by giving each of its rows a score. */
#ifndef WICK_QUANTIZE_VOCABULARY_H
#define WICK_QUANTIZE_VOCABULARY_H

#include "compiler/ir/graph.h"

/* Whether it takes rows of a constant float table, by indices that are not constant. */
bool wick_is_embedding(const wick_node *node);
/* Whether it is an embedding whose table is better kept at 8 bits, with a scale for each row, than
 * widened with its results. */
bool wick_suits_narrow_rows(wick_context *ctx, const wick_node *node);

/* By id: those scores in a placed graph, and the floats that follow from them. NULL if it has none.
 */
const bool *wick_find_token_scores(wick_context *ctx, const wick_graph *graph);

#endif
