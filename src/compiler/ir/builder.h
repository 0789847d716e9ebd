/* Adding nodes to a graph. ir/ops/ops.h has a function for each common operator.
 *
 * C leaves the order of a call's arguments open, and the order of nodes decides the program's
 * bytes: nest at most one building call in an argument list. */
#ifndef WICK_IR_BUILDER_H
#define WICK_IR_BUILDER_H

#include "compiler/ir/op.h"

struct wick_builder {
  wick_context *ctx;
  wick_graph *graph;
  wick_node *position; /* new nodes go before it, or at the end if NULL */
  /* New nodes inherit these. */
  const wick_origin *origin;
  int bits;
  wick_placement placement;
  const wick_given *given;
};

wick_builder wick_builder_at_end(wick_graph *graph);
/* For building what stands in for `node`, or what follows from it. */
wick_builder wick_builder_before(wick_graph *graph, wick_node *node);
wick_builder wick_builder_after(wick_graph *graph, wick_node *node);

/* For a constant's values. Fails before it allocates, if no node could hold them. */
wick_tensor wick_zeroed(const wick_builder *b, wick_dtype dtype, wick_shape shape);

/* Fails if the operands or attributes do not suit the operator. `attrs` may be NULL. */
wick_node *wick_build(wick_builder *b, const wick_op *op, wick_node *const *operands, int count,
                      const wick_attrs *attrs);
#define WICK_OPERANDS(...)                                                                         \
  (wick_node *[]){__VA_ARGS__}, (int)(sizeof((wick_node *[]){__VA_ARGS__}) / sizeof(wick_node *))

/* Like `node`, origin and annotations included, on other operands. NULL keeps its attributes. */
wick_node *wick_rebuild(wick_builder *b, const wick_node *node, wick_node *const *operands,
                        const wick_attrs *attrs);

/* Whether a rewrite may merge the two. What is to stay in float must not end up in integers. */
bool wick_may_merge(const wick_graph *graph, const wick_node *a, const wick_node *b);

/* The same for a replacement of `node` whose nodes have ids from `first_built`, and the operators
 * that it skips: those between `node` and the values that it reads. */
bool wick_may_absorb(const wick_graph *graph, const wick_node *node, size_t first_built);

/* Shares constants' data and bodies. If `copies` is not NULL, it gets each node's copy by id. */
wick_graph *wick_clone(wick_context *ctx, const wick_graph *graph, wick_node ***copies);

/* Returns what is to replace `node`, `node` itself if it changed in place, or NULL to decline. */
typedef wick_node *wick_rule(wick_builder *b, wick_node *node);

/* Offers each node to `rule`, in order, and then those that it builds, so a rule must not undo
 * itself. What a declining rule built is dropped. Returns whether anything changed. */
bool wick_rewrite(wick_graph *graph, wick_rule *rule);

#endif
