#ifndef WICK_TESTS_FUZZ_COMPILE_H
#define WICK_TESTS_FUZZ_COMPILE_H

#include "base/context.h"

/* Compiles a model for one of the targets that need no Vela, picked by `choice`. The compiler may
 * refuse the model, but the runtime has to accept what it emits. */
void fuzz_compile(wick_context *ctx, const char *path, size_t choice);

/* A choice that picks the integer target. */
enum { FUZZ_IN_INTEGERS = 4 };

/* The path of one random sample for a model. */
const char *fuzz_calibration(wick_context *ctx, const char *path);

#endif
