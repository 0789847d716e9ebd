/* What the fuzz targets share. A target may refuse any input, but may not crash, leak, hang, or
 * report a bug of Wick's own. */
#ifndef WICK_TESTS_FUZZ_H
#define WICK_TESTS_FUZZ_H

#include "base/list.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

typedef void fuzz_step(wick_context *ctx, wick_bytes input);

/* Runs a step in a fresh context. The input is as from wick_read_file(). */
void fuzz_try(fuzz_step *step, const uint8_t *data, size_t size);
/* The path of a file that holds `bytes` until `ctx` is destroyed. */
const char *fuzz_file(wick_context *ctx, wick_bytes bytes);
/* A copy of a .pte whose checksum holds. */
wick_bytes fuzz_mend_checksum(wick_context *ctx, wick_bytes input);
/* Ignores messages. With no listener at all, they would not even be formatted. */
wick_listener fuzz_listen;
/* Ends the process with a finding. */
_Noreturn void fuzz_report(const char *finding);

#endif
