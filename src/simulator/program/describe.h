/* What `wick inspect` says of a .pte. Both end in a newline. */
#ifndef WICK_SIMULATOR_PROGRAM_DESCRIBE_H
#define WICK_SIMULATOR_PROGRAM_DESCRIBE_H

#include "simulator/program/contents.h"

/* With `commands`, each delegate's NPU commands or TOSA operators follow. */
const char *wick_describe_pte(wick_context *ctx, wick_all_contents methods, bool commands);
const char *wick_describe_pte_json(wick_context *ctx, const wick_contents *contents, bool commands);

#endif
