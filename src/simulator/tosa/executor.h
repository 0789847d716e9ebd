/* Runs a TOSA graph on the PC. Integer results equal the reference model's, bit for bit. */
#ifndef WICK_SIMULATOR_TOSA_EXECUTOR_H
#define WICK_SIMULATOR_TOSA_EXECUTOR_H

#include "base/pool.h"
#include "formats/tosa/graph.h"

typedef struct wick_tosa_executor wick_tosa_executor;

typedef struct wick_tosa_options {
  wick_pool *pool; /* NULL for the calling thread alone */
} wick_tosa_options;

/* Verifies the graph, fuses operators, packs weights and plans memory. The executor belongs to
 * `ctx` and borrows the graph. `options` may be NULL. */
wick_tosa_executor *wick_tosa_prepare(wick_context *ctx, const wick_tosa_graph *graph,
                                      const wick_tosa_options *options);

/* One dense buffer for each input and output of the graph, in its order, with elements of type
 * wick_tosa_storage(). An output may share memory with an input. Fails with WICK_BAD_INPUT where
 * TOSA leaves the result undefined, as for an overflow or an index out of range. */
void wick_tosa_run(wick_tosa_executor *executor, const void *const *inputs, void *const *outputs);

/* Makes later runs take an int32 MUL or a CAST that overflows as undefined, where TOSA keeps the
 * low bits and an NPU may saturate. */
void wick_tosa_forbid_wrapping(wick_tosa_executor *executor, bool forbids);

#endif
