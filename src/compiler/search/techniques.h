/* Choosing among the ways to fit scales and weights. */
#ifndef WICK_SEARCH_TECHNIQUES_H
#define WICK_SEARCH_TECHNIQUES_H

#include "compiler/search/measure.h"
#include "compiler/search/search.h"

typedef struct wick_candidate {
  wick_fit *fit;
  wick_accuracy accuracy;             /* with no samples if it could not run */
  const wick_choice *before_widening; /* NULL unless 16 bits were added at any price */
} wick_candidate;

wick_candidate wick_choose_techniques(wick_context *ctx, const wick_tester *tester,
                                      const wick_calibration *calibration,
                                      const wick_test_set *fitted,
                                      const wick_search_settings *settings);

#endif
