/* What the float graph's values are like. Tables are by node id, which a clone shares. */
#ifndef WICK_QUANTIZE_CALIBRATE_H
#define WICK_QUANTIZE_CALIBRATE_H

#include "compiler/ir/joint.h"
#include "compiler/quantize/equalize.h"
#include "compiler/quantize/weights.h"
#include "compiler/quantize/workers.h"

/* Over every sample of the split. The regions' members get extremes by channel too. */
wick_extremes *wick_find_extremes(wick_context *ctx, const wick_graph *graph, wick_workers *workers,
                                  const wick_sample_source *source, wick_split split,
                                  wick_regions regions);
wick_extremes wick_extremes_of(const wick_tensor *constant);

enum { WICK_BINS = 512 };

/* The caller allocates the histograms and patches that it wants; either table may be NULL. */
typedef struct wick_statistics {
  const wick_range *ranges; /* that the histograms cover */
  uint64_t **histograms;
  wick_patches *patches; /* `count` is a multiple of the number of samples that run it */
} wick_statistics;

/* How many of the samples run a node that has those callers. */
size_t wick_count_calls(const wick_sample *samples, size_t count, wick_callers callers);

void wick_collect_statistics(wick_context *ctx, const wick_graph *graph, wick_workers *workers,
                             wick_samples samples, const wick_statistics *wanted);

#endif
