/* 16 bits where the user chose no scheme. */
#ifndef WICK_SEARCH_WIDEN_H
#define WICK_SEARCH_WIDEN_H

#include "compiler/search/search.h"
#include "compiler/search/techniques.h"

/* Gives 16 bits to the few values that do the harm in a poor candidate, as far as a little more
 * time allows, and to all values of any candidate that is then faster. Changes its choices and
 * accuracy.
 */
void wick_widen_by_default(wick_context *ctx, const wick_tester *tester,
                           const wick_test_set *fitted, const wick_search_settings *settings,
                           wick_candidate *candidate);

/* Whether trying each of its roundings, or generating its code, takes long. */
bool wick_is_large(const wick_graph *graph);

#endif
