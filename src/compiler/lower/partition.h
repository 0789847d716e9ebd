/* From a placed and quantized graph to TOSA partitions and the host graph that calls them. */
#ifndef WICK_LOWER_PARTITION_H
#define WICK_LOWER_PARTITION_H

#include "compiler/ir/graph.h"
#include "compiler/targets/vela.h"
#include "formats/tosa/graph.h"

typedef struct wick_partition {
  wick_tosa_graph *tosa; /* each operator's tag is the node that it was lowered from */
  /* By id, each node's value in `tosa`, if it has one: NULL for another partition's nodes. */
  wick_tosa_tensor **tensors;
  wick_node *delegate; /* in the host graph */
  wick_bytes file;
  wick_vela_job job;
  const wick_vela_result *vela; /* NULL unless the target is an Ethos-U */
} wick_partition;

typedef struct wick_plan {
  wick_graph *host; /* delegates, CPU operators, and conversions between floats and integers */
  WICK_LIST(wick_partition) partitions;
} wick_plan;

/* Makes as few partitions as the fallbacks allow. They have no files yet, and their delegates no
 * payloads. The graph stays as it is. */
wick_plan wick_partition_graph(wick_context *ctx, const wick_graph *graph);

/* Whether a node is an operator, rather than a constant or part of the interface. */
bool wick_computes(const wick_node *node);
bool wick_is_on_npu(const wick_node *node);
/* The `fallback` of a node that the NPU could take, but that is not worth the trip. */
extern const char wick_follows_neighbours[];

/* The integers that the caller sees of an input or output with `integer_io`. */
wick_quant wick_exposed_quant(const wick_node *port);

/* By id: whether the host holds that float value as its integers. */
const bool *wick_find_integer_values(wick_context *ctx, const wick_graph *graph);

#endif
