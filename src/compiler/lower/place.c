/* Which nodes run on the NPU, and why the others do not. */
#include "compiler/lower/lower.h"
#include "compiler/lower/partition.h"
#include "compiler/passes/pass.h"

const char wick_follows_neighbours[] = "it only moves data for its neighbours on the CPU";

bool wick_computes(const wick_node *node) {
  return node->in_count > 0 && !wick_has(node, WICK_PINNED);
}

bool wick_is_on_npu(const wick_node *node) {
  return wick_computes(node) && !node->fallback;
}

typedef struct island {
  wick_nodes members;
  bool has_arithmetic, copies, borders_cpu;
} island;

static void reach(wick_context *ctx, island *found, wick_node *node, bool *seen) {
  /* A reshape costs nothing, and narrowed indices are there for the NPU. */
  bool narrows = WICK_IS(node, cast) && node->in[0]->type.dtype == WICK_I64;
  found->borders_cpu |= node->fallback && !WICK_IS(node, reshape) && !narrows;
  if (seen[node->id] || !wick_is_on_npu(node))
    return;
  seen[node->id] = true;
  WICK_PUSH(ctx, &found->members, node);
  found->has_arithmetic |= !wick_has(node, WICK_MOVES);
  found->copies |= !WICK_IS(node, reshape);
}

/* All the NPU nodes that are connected to `start`. */
static island explore(wick_context *ctx, wick_node *start, bool *seen) {
  island found = {0};
  reach(ctx, &found, start, seen);
  for (size_t next = 0; next < found.members.count; next++) {
    const wick_node *node = found.members.items[next];
    for (int i = 0; i < node->in_count; i++)
      reach(ctx, &found, node->in[i], seen);
    WICK_EACH(user, node->users)
      reach(ctx, &found, *user, seen);
  }
  return found;
}

static void place(wick_graph *graph) {
  WICK_EACH_NODE(node, graph)
    if (wick_is_on_npu(node))
      node->fallback = WICK_IS(node, result) ? node->in[0]->fallback
                                             : wick_broken_limit(graph->ctx, graph->target, node);

  /* A trip to the NPU would round such data for nothing. */
  wick_context *scratch = wick_context_child(graph->ctx);
  bool *seen = WICK_NEW(scratch, bool, graph->id_limit);
  WICK_EACH_NODE(node, graph) {
    island found = explore(scratch, node, seen);
    if (!found.has_arithmetic && (found.borders_cpu || !found.copies))
      WICK_EACH(member, found.members)
        (*member)->fallback = wick_follows_neighbours;
  }
  wick_context_destroy(scratch);
}

const wick_pass wick_pass_place = {
    .name = "place",
    .summary = "leaves to the CPU, with a reason, what the target cannot take",
    .run = place,
};
