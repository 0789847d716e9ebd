/* From a schedule to its command stream and constants. */
#ifndef WICK_CODEGEN_ETHOSU_BINARY_H
#define WICK_CODEGEN_ETHOSU_BINARY_H

#include "compiler/codegen/codegen.h"
#include "compiler/codegen/ethosu/schedule/schedule.h"

/* Encodes the schedule's weights, and fetches them within the capacity by their true sizes. Then
 * times up to `rounds` other blocks for each layer, and keeps the fastest. */
wick_executable wick_eu_write_binary(wick_context *ctx, wick_eu_schedule *s, int64_t capacity,
                                     int rounds);

#endif
