/* --min-sqnr. */
#ifndef WICK_QUANTIZE_SEARCH_H
#define WICK_QUANTIZE_SEARCH_H

#include "compiler/quantize/measure.h"

/* Changes the fit's choices to the fastest that keep the SQNR on both exams, or fails. Only
 * `fitted` guides the search. Returns what they reach on `held_out`.
 *
 * If `blockers` is not NULL and weights stand in the way, it receives their convolutions instead of
 * a failure. */
wick_accuracy wick_search_precisions(const wick_compilation *c, wick_pool *pool, wick_fit *fit,
                                     const wick_exam *fitted, const wick_exam *held_out,
                                     wick_positions *blockers);

#endif
