/* Cutting a file's calls to other shapes. Along the first axis that differs, the calls are one
 * stream; along any further one, each is cropped or repeated. */
#ifndef WICK_FORMATS_DATA_EXCERPT_H
#define WICK_FORMATS_DATA_EXCERPT_H

#include "formats/data/dataset.h"

/* Consecutive calls of a dataset, all of one shape. */
typedef struct wick_call_range {
  wick_dataset *data;
  const wick_data_spec *spec;
  size_t first, count;
} wick_call_range;

/* Whether `from` has each of the inputs, and differs in at most one axis of each. */
bool wick_can_excerpt(const wick_data_spec *from, const wick_data_spec *to);
/* At least one. With state, the excerpts follow on each other. Without, a call gives one at most.
 */
size_t wick_count_excerpts(wick_call_range range, const wick_data_spec *to);
wick_sample wick_read_excerpt(wick_context *ctx, wick_call_range range, const wick_data_spec *to,
                              size_t index);

#endif
