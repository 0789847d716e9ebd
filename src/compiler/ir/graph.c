#include "compiler/ir/graph.h"

#include <assert.h>

#include "compiler/ir/op.h"

wick_graph *wick_graph_new(wick_context *ctx) {
  wick_graph *graph = WICK_NEW(ctx, wick_graph, 1);
  graph->ctx = ctx;
  return graph;
}

/* Erased nodes stay linked until a sweep, so that no loop loses its place. */
wick_node *wick_live_from(wick_node *node) {
  while (node && node->erased)
    node = node->next;
  return node;
}

wick_node *wick_live_until(wick_node *node) {
  while (node && node->erased)
    node = node->previous;
  return node;
}

static void link_between(wick_graph *graph, wick_node *previous, wick_node *node, wick_node *next) {
  node->previous = previous;
  node->next = next;
  *(previous ? &previous->next : &graph->first) = node;
  *(next ? &next->previous : &graph->last) = node;
}

void wick_link(wick_graph *graph, wick_node *node, wick_node *position) {
  node->id = graph->id_limit++;
  link_between(graph, position ? position->previous : graph->last, node, position);
  for (int i = 0; i < node->in_count; i++) {
    assert(!node->in[i]->erased);
    WICK_PUSH(graph->ctx, &node->in[i]->users, node);
  }
}

static void drop_use(wick_node *value, const wick_node *user) {
  size_t i = value->users.count - 1;
  while (value->users.items[i] != user)
    i--;
  value->users.items[i] = value->users.items[--value->users.count];
}

static bool is_dead(const wick_node *node) {
  return !node->erased && node->users.count == 0 && !wick_has(node, WICK_PINNED);
}

void wick_erase(wick_graph *graph, wick_node *node) {
  assert(node->users.count == 0);
  WICK_PUSH(graph->ctx, &graph->doomed, node);
  while (graph->doomed.count > 0) {
    node = graph->doomed.items[--graph->doomed.count];
    node->erased = true;
    for (int i = 0; i < node->in_count; i++) {
      drop_use(node->in[i], node);
      if (is_dead(node->in[i]))
        WICK_PUSH(graph->ctx, &graph->doomed, node->in[i]);
    }
  }
}

void wick_erase_if_dead(wick_graph *graph, wick_node *node) {
  if (is_dead(node))
    wick_erase(graph, node);
}

static void move_use(wick_graph *graph, wick_node *node, int index, wick_node *operand) {
  assert(!operand->erased);
  drop_use(node->in[index], node);
  node->in[index] = operand;
  WICK_PUSH(graph->ctx, &operand->users, node);
}

void wick_set_operand(wick_graph *graph, wick_node *node, int index, wick_node *operand) {
  wick_node *former = node->in[index];
  move_use(graph, node, index, operand);
  wick_erase_if_dead(graph, former);
}

void wick_replace(wick_graph *graph, wick_node *node, wick_node *with) {
  assert(node != with);
  for (size_t use = node->users.count; use-- > 0;) {
    wick_node *user = node->users.items[use];
    if (user == with)
      continue;
    int index = 0;
    while (user->in[index] != node)
      index++;
    move_use(graph, user, index, with);
  }
  wick_erase_if_dead(graph, node);
}

static void drop_erased(wick_nodes *nodes) {
  size_t kept = 0;
  WICK_EACH(node, *nodes)
    if (!(*node)->erased)
      nodes->items[kept++] = *node;
  nodes->count = kept;
}

void wick_sweep(wick_graph *graph) {
  WICK_EACH_NODE_BACKWARDS(node, graph)
    wick_erase_if_dead(graph, node);
  wick_node *node = wick_live_from(graph->first);
  graph->first = graph->last = NULL;
  graph->id_limit = 0;
  for (wick_node *next; node; node = next) {
    next = wick_live_from(node->next);
    node->id = graph->id_limit++;
    link_between(graph, graph->last, node, NULL);
  }
  drop_erased(&graph->inputs);
  drop_erased(&graph->outputs);
}

wick_node *wick_only_user(const wick_node *node) {
  return node->users.count == 1 ? node->users.items[0] : NULL;
}
