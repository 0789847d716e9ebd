/* Giving a few hidden neurons layers of their own, and so scales of their own. */
#ifndef WICK_EDIT_NEURONS_H
#define WICK_EDIT_NEURONS_H

#include "compiler/edit/edits.h"

/* Whether it is a linear layer, each of whose inputs follows from one result of earlier ones, with
 * nothing else reading what lies between. */
bool wick_reads_neurons(wick_context *ctx, const wick_graph *graph, const wick_node *layer);

/* Does nothing unless that holds, and the edit names some of its inputs but not all. */
void wick_split_neurons(wick_graph *graph, wick_node *layer, const wick_edit *edit);

#endif
