/* Storing once the constants that several NPU binaries have in common. */
#ifndef WICK_EMIT_PTE_SHARED_WEIGHTS_H
#define WICK_EMIT_PTE_SHARED_WEIGHTS_H

#include "formats/pte/writer.h"

/* Gives some of the methods' delegates new blobs, which lie within each other. */
void wick_share_weights(wick_context *ctx, wick_pte *methods, size_t count);

#endif
