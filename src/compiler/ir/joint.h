/* From import to partitioning, a module's methods lie side by side in one joint graph. They meet
 * only in their state, which thereby gets one layout, type and scale.
 *
 * Each input, output and write_back has the number of its method, from 1, and a port is named
 * "METHOD.NAME". In the graph of a single method, the number is 0. */
#ifndef WICK_IR_JOINT_H
#define WICK_IR_JOINT_H

#include "compiler/ir/module.h"

/* The methods are functional. States of one name become one. A single method stays as it is. */
wick_method wick_join_methods(wick_context *ctx, const wick_module *module);

/* 0 unless the graph is joint. */
int wick_last_method(const wick_graph *graph);

/* NOLINTBEGIN(bugprone-macro-parentheses): `method` is a declarator */
#define WICK_EACH_METHOD(method, graph)                                                            \
  for (int last_##method = wick_last_method(graph), method = last_##method > 0;                    \
       method <= last_##method; method++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* Where a method stands in its module or program. */
static inline size_t wick_method_index(int method) {
  return method ? (size_t)method - 1 : 0;
}

/* The methods that need a node, a bit for each. Method 0 needs all. */
typedef uint64_t wick_callers;

/* By id. An output with no method of its own, as a tap is, goes with the value that it shows. */
const wick_callers *wick_find_callers(wick_context *ctx, const wick_graph *graph);

static inline bool wick_is_called(wick_callers callers, int method) {
  return method == 0 || (callers >> method & 1);
}

/* As the method's caller knows it. */
const char *wick_port_name(const wick_node *port);

/* The name and signature of one of the joint's methods, with the joint's graph. */
wick_method wick_method_within(wick_context *ctx, const wick_method *joint, int method);
/* A copy of the nodes that the method needs. */
wick_graph *wick_extract_method(wick_context *ctx, const wick_graph *graph, int method);

#endif
