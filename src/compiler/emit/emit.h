/* From the final graph to an ExecuTorch program. */
#ifndef WICK_COMPILER_EMIT_EMIT_H
#define WICK_COMPILER_EMIT_EMIT_H

#include "compiler/ir/graph.h"
#include "compiler/targets/vela.h"
#include "formats/pte/writer.h"

/* The payload of a `delegate` node. Its operands are the partition's inputs, in order. It has one
 * `result` node for each output, numbered from 0, even for an output that nothing reads. */
typedef struct wick_delegate {
  wick_pte_delegate stored;
  uint64_t scratch_size;
  const char *npu;                  /* NULL for TOSA */
  size_t input_count, output_count; /* as Vela compiled it; not set for TOSA */
} wick_delegate;

const wick_delegate *wick_tosa_delegate(wick_context *ctx, const wick_target *target,
                                        wick_bytes tosa);
const wick_delegate *wick_ethosu_delegate(wick_context *ctx, const wick_target *target,
                                          const wick_vela_result *compiled);

/* A stretch of the arena, and the steps from `first` to `last` in which it is in use. */
typedef struct wick_buffer {
  const wick_node *node; /* the first value that it holds */
  uint64_t size, offset; /* in bytes; the size includes padding */
  size_t first, last;
} wick_buffer;

typedef struct wick_memory_step {
  const wick_node *node; /* NULL for the first and the last, when the caller has the arena */
  uint64_t live_bytes;
} wick_memory_step;

typedef struct wick_memory_plan {
  uint64_t arena_bytes; /* inputs, outputs and state included */
  uint64_t lower_bound; /* the most bytes that are live at one step */
  uint64_t state_bytes;
  WICK_LIST(wick_buffer) buffers;
  WICK_LIST(wick_memory_step) steps;
  size_t peak_step;
  WICK_LIST(const wick_buffer *) at_peak; /* largest first */
} wick_memory_plan;

typedef struct wick_emitted {
  wick_bytes program;
  wick_memory_plan memory;
  wick_pte_metadata metadata; /* as the program holds it */
} wick_emitted;

/* The graph has a target and has been expanded for the CPU; it is not changed.
 *
 * `metadata` may be NULL. Of it, only `layers` is read, and `inputs` and `outputs` if they are not
 * empty: for each port's exported dtype, order and preprocessing. The rest comes from the graph. */
wick_emitted wick_emit(wick_context *ctx, const wick_graph *graph,
                       const wick_pte_metadata *metadata);

/* The plan alone, for a search. */
wick_memory_plan wick_plan_memory(wick_context *ctx, const wick_graph *graph);

#endif
