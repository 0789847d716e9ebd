/* From a placed and quantized graph to TOSA partitions and the host graph that calls them. */
#ifndef WICK_LOWER_PARTITION_H
#define WICK_LOWER_PARTITION_H

#include "compiler/ir/graph.h"
#include "formats/tosa/graph.h"

typedef struct wick_partition {
  wick_tosa_graph *tosa; /* each operator's tag is the node that it was lowered from */
  /* By id, each node's value in `tosa`, if it has one: NULL for another partition's nodes. */
  wick_tosa_tensor **tensors;
  wick_node *delegate;              /* in the host graph */
  wick_nodes arguments;             /* the node behind each input of `tosa` */
  const struct wick_target *target; /* the graph's, or the one beside that */
  int method;                       /* of a joint graph */
} wick_partition;

typedef struct wick_partitioning {
  wick_graph *host; /* delegates, CPU operators, and conversions between floats and integers */
  WICK_LIST(wick_partition) partitions;
} wick_partitioning;

/* Makes as few partitions as the fallbacks and repairs allow. Their delegates have no payloads
 * yet, and are numbered from `first_number`. The graph stays as it is. */
wick_partitioning wick_partition_graph(wick_context *ctx, const wick_graph *graph, int method,
                                       size_t first_number);

/* By id: whether the host holds that float value as its integers. */
const bool *wick_find_integer_values(wick_context *ctx, const wick_graph *graph);

#endif
