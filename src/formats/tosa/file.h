/* TOSA 1.0 files. */
#ifndef WICK_FORMATS_TOSA_FILE_H
#define WICK_FORMATS_TOSA_FILE_H

#include "formats/tosa/graph.h"

/* Equal graphs give equal bytes. Fails if the file would pass 2 GiB. */
wick_bytes wick_tosa_write(wick_context *ctx, const wick_tosa_graph *graph);

/* Whether the bytes carry TOSA's identifier. */
bool wick_is_tosa(wick_bytes file);
/* Checks the file's structure; wick_tosa_verify() checks its operators. The graph may borrow from
 * `file`. */
wick_tosa_graph *wick_tosa_read(wick_context *ctx, wick_bytes file);

/* For `wick inspect`: the inputs, the outputs and each operator. Both end in a newline. */
const char *wick_tosa_describe(wick_context *ctx, const wick_tosa_graph *graph);
const char *wick_tosa_describe_json(wick_context *ctx, const wick_tosa_graph *graph);

#endif
