/* From filters and scales to the streams that the NPU reads. */
#ifndef WICK_CODEGEN_ETHOSU_STREAM_WEIGHTS_H
#define WICK_CODEGEN_ETHOSU_STREAM_WEIGHTS_H

#include "compiler/codegen/ethosu/network.h"

enum { WICK_EU_SCALE_BYTES = 10 };

static inline int64_t wick_eu_weight_count(const wick_eu_filter *f) {
  return (int64_t)f->outputs * f->height * f->width * WICK_MAX(f->inputs, 1);
}

/* Encoding is slow, so schedules are compared by these. Both are in bytes, and err upwards. */
double wick_eu_estimate_weights(const wick_eu_filter *filter);
int64_t wick_eu_estimate_parcel(const wick_npu_model *model, const wick_eu_filter *filter,
                                bool has_scales, int channels);

/* Gives it its data, size and spans, unless it has them. */
void wick_eu_encode_parcel(const wick_eu_network *net, wick_eu_parcel *parcel);

#endif
