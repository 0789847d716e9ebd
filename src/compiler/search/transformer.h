/* Language and speech models, for which a usable result comes before cycles. */
#ifndef WICK_SEARCH_TRANSFORMER_H
#define WICK_SEARCH_TRANSFORMER_H

#include "compiler/search/techniques.h"

/* Both ask of a placed graph, and hold only if wick_suits_transformers() does of its target. */

/* Whether it has attention and norms. */
bool wick_is_transformer(const wick_graph *graph);
/* Whether it has norms, and goes from tokens to their scores. */
bool wick_is_language_model(wick_context *ctx, const wick_graph *graph);

/* In place of wick_choose_techniques(). Values get 16 bits wherever that shows, at any price. */
wick_candidate wick_fit_transformer(wick_context *ctx, const wick_tester *tester,
                                    const wick_calibration *calibration,
                                    const wick_test_set *fitted,
                                    const wick_search_settings *settings);
/* Its cycles, as a multiple of those before it was widened. */
double wick_price_of_widening(wick_context *ctx, const wick_backend *backend,
                              const wick_candidate *candidate);

#endif
