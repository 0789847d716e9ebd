/* The compressed format of a weight stream. ethosu/decompress.c describes it, and reads it back. */
#ifndef WICK_CODEGEN_ETHOSU_STREAM_COMPRESS_H
#define WICK_CODEGEN_ETHOSU_STREAM_COMPRESS_H

#include "base/list.h"

enum { WICK_EU_CODES = 512 };

/* A weight from -255 to 255, with its sign as the low bit. */
static inline uint16_t wick_eu_code_of(int weight) {
  return (uint16_t)(weight < 0 ? 1 - 2 * weight : 2 * weight);
}

/* At least one code, to a multiple of 16 bytes. */
wick_bytes wick_eu_compress(wick_context *ctx, const uint16_t *codes, size_t count);

/* About how many bits it takes for codes that occur so often. */
double wick_eu_compressed_bits(const uint32_t counts[WICK_EU_CODES]);

#endif
