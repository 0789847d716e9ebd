/* An output such as cat(boxes, scores) has parts from 0 to 640 and from 0 to 1. In one scale the
 * scores would round to nothing, so each part leaves the NPU in its own, and the CPU joins them. */
#include <math.h>

#include "base/warnings.h"
#include "compiler/ir/ops/ops.h"
#include "compiler/policy/policy.h"
#include "compiler/quantize/choices.h"

void wick_join_in_float(wick_node *node) {
  node->placement = wick_fall_back(
      WICK_JOINS_OUTPUT, "it joins parts of an output whose ranges are too far apart for one scale",
      "return them separately");
}

static bool only_moves(const wick_node *node) {
  return wick_has(node, WICK_VIEW) || WICK_IS(node, concat) || WICK_IS(node, copy) ||
         WICK_IS(node, flip);
}

static double span_of(const wick_choice *choices, const wick_node *node) {
  return (double)choices[node->id].range.high - choices[node->id].range.low;
}

typedef struct part_finder {
  bool *is_seen;
  const wick_choice *choices;
  double *narrowest; /* by id: the least span of a part, once seen */
} part_finder;

static double narrowest_part(const part_finder *t, const wick_node *node) {
  double *least = &t->narrowest[node->id];
  if (t->is_seen[node->id])
    return *least;
  t->is_seen[node->id] = true;
  *least = INFINITY;
  for (int i = 0; i < node->in_count && only_moves(node); i++)
    *least = fmin(*least, narrowest_part(t, node->in[i]));
  if (!only_moves(node) && span_of(t->choices, node) > 0)
    *least = span_of(t->choices, node);
  return *least;
}

static bool loses_part(const part_finder *t, const wick_node *node, int bits) {
  return only_moves(node) && node->quant.scale == 0 &&
         ldexp(narrowest_part(t, node), bits > 8 ? 15 : 8) <
             WICK_FEWEST_LEVELS * span_of(t->choices, node);
}

/* By the measure of 8 bits at any width, so that more bits are never worse. */
static void join_in_float(const part_finder *t, const wick_node *node, wick_choice *choices) {
  if (choices[node->id].joins_in_float || !loses_part(t, node, 8))
    return;
  choices[node->id].joins_in_float = true;
  for (int i = 0; i < node->in_count; i++)
    join_in_float(t, node->in[i], choices);
}

static part_finder new_finder(const wick_graph *graph, const wick_choice *choices) {
  return (part_finder){WICK_NEW(graph->ctx, bool, graph->id_limit), choices,
                       WICK_NEW(graph->ctx, double, graph->id_limit)};
}

void wick_find_joins(const wick_graph *graph, wick_choice *choices) {
  part_finder t = new_finder(graph, choices);
  WICK_EACH(output, graph->outputs)
    if ((*output)->type.dtype == WICK_F32 && !(*output)->integer_io)
      join_in_float(&t, (*output)->in[0], choices);
}

void wick_warn_of_joins(const wick_graph *graph, const wick_choice *choices) {
  part_finder t = new_finder(graph, choices);
  WICK_EACH(output, graph->outputs) {
    const wick_node *value = (*output)->in[0];
    const char *name = (*output)->attrs.name;
    if ((*output)->integer_io && loses_part(&t, value, (*output)->integer_io))
      wick_warn(graph->ctx, (wick_concern){WICK_SPOILS_RESULTS, value->origin},
                "%s spans %.3g, so its one integer scale rounds a part that spans %.3g to almost "
                "nothing; return the parts separately, or add --io %s=float",
                name, span_of(choices, value), narrowest_part(&t, value), name);
  }
}
