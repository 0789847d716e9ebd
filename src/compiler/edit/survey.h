/* Finding, from the data, the edits that a model needs. The graphs are simplified ones. */
#ifndef WICK_EDIT_SURVEY_H
#define WICK_EDIT_SURVEY_H

#include "compiler/edit/edits.h"
#include "compiler/quantize/samples.h"

/* conversions.c. Appends the edits that bring float inputs whose channels lie far apart into one
 * scale, and that do the same for the outputs that are `wanted`, by position, and apply their
 * masks.
 */
void wick_find_conversions(wick_context *ctx, const wick_graph *graph, wick_samples samples,
                           const bool *wanted, wick_edits *edits);

/* dynamic_range.c. Appends those that keep logarithms and roots in float, with as much before them
 * as spans too many decades for integers. */
void wick_find_wide_ranges(wick_context *ctx, const wick_graph *graph, wick_samples samples,
                           wick_edits *edits);

/* outliers.c. Appends those that keep a transformer's outliers from taking all the levels. */
void wick_find_outliers(wick_context *ctx, const wick_graph *graph, wick_samples samples,
                        wick_edits *edits);

#endif
