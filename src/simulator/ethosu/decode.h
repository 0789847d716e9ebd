/* A command stream's operations, for those who only read them. */
#ifndef WICK_SIMULATOR_ETHOSU_DECODE_H
#define WICK_SIMULATOR_ETHOSU_DECODE_H

#include "base/list.h"
#include "ethosu/operation.h"

/* Takes any amount of scratch for granted, and does not check how the stream uses memory. Returns
 * NULL, or why it cannot be decoded. */
const char *wick_decode_ethosu(wick_context *ctx, wick_bytes commands, wick_bytes constants,
                               wick_npu_program *program);

#endif
