/* Intervals decide. They start from inputs, which are checked at run time, and from counters in
 * state, which draw a warning: both are taken to be within int32. An index is within its axis, or
 * PyTorch has no result to match. */
#include "compiler/legalize/int64_plan.h"

#include "compiler/ir/ops/rules.h"
#include "compiler/legalize/integer_bounds.h"

static const wick_bound INT32 = {INT32_MIN, INT32_MAX};
/* What a sum of a few int32 reaches. State that can jump further in one call is no counter. */
static const wick_bound COUNTER = {4.0 * INT32_MIN, 4.0 * INT32_MAX};
static const wick_bound ANY_INDEX = {-0x1p30, 0x1p30};

/* Tables are by id. */
typedef struct planner {
  wick_graph *graph;
  wick_bound *limits; /* that its use puts on a value */
  wick_bound *bounds; /* within those */
  bool *stays;        /* int64 */
} planner;

static bool is_wide(const wick_node *x) {
  return x->type.dtype == WICK_I64;
}

static bool writes_narrow_state(const planner *p, const wick_node *node) {
  return WICK_IS(node, write_back) && is_wide(node) && WICK_IS(node->in[0], state) &&
         !p->stays[node->in[0]->id];
}

/* ---- Bounds ---- */

static wick_bound overlap(wick_bound a, wick_bound b) {
  wick_bound both = {fmax(a.low, b.low), fmin(a.high, b.high)};
  return both.low <= both.high ? both : a;
}

static void limit(const planner *p, const wick_node *x, wick_bound bound) {
  for (; is_wide(x); x = x->in[0]) {
    p->limits[x->id] = overlap(p->limits[x->id], bound);
    if (!WICK_IS(x, reshape) && !WICK_IS(x, permute) && !WICK_IS(x, broadcast))
      break;
  }
}

/* where(i < 0, i + size, i), which is how an index comes to count from the front. */
static bool counts_from_front(const wick_node *node) {
  return WICK_IS(node, where) && WICK_IS(node->in[0], lt) && node->in[0]->in[0] == node->in[2] &&
         WICK_IS(node->in[1], add) && node->in[1]->in[0] == node->in[2] &&
         WICK_IS(node->in[1]->in[1], constant);
}

/* Whether the low 32 bits of its result follow from those of its operands. */
static bool is_modular(const wick_node *node) {
  return is_wide(node) && (WICK_IS(node, add) || WICK_IS(node, sub) || WICK_IS(node, mul) ||
                           WICK_IS(node, neg) || WICK_IS(node, sum) || WICK_IS(node, cumsum) ||
                           WICK_IS(node, where) || wick_has(node, WICK_MOVES));
}

static void limit_indices(const planner *p, wick_context *scratch) {
  bool *is_position = WICK_NEW(scratch, bool, p->graph->id_limit); /* or a term of one */
  WICK_EACH_NODE_BACKWARDS(node, p->graph) {
    for (int i = 0; i < node->in_count; i++) {
      bool is_index = wick_has(node, WICK_MOVES) && !wick_moves_operand(node, i);
      is_position[node->in[i]->id] |= is_index || (is_position[node->id] && is_modular(node));
      double length = is_index ? (double)wick_dim(node->in[0], node->attrs.axis) : 0;
      if (is_index)
        limit(p, node->in[i], (wick_bound){-length, length - 1});
    }
    if (is_position[node->id] && counts_from_front(node))
      limit(p, node->in[2], ANY_INDEX);
  }
}

static void find_bounds(const planner *p) {
  WICK_EACH_NODE(node, p->graph)
    p->bounds[node->id] = overlap(wick_integer_bound(node, p->bounds), p->limits[node->id]);
}

/* Returns whether it found any more. */
static bool find_wide_states(const planner *p) {
  bool found = false;
  find_bounds(p);
  WICK_EACH_NODE(node, p->graph)
    if (writes_narrow_state(p, node) && !wick_lies_within(p->bounds[node->in[1]->id], COUNTER)) {
      found = p->stays[node->in[0]->id] = true;
      p->limits[node->in[0]->id] = WICK_UNBOUNDED;
    }
  return found;
}

/* What is written to a narrow state is within int32, and the state holds nothing else. */
static void limit_states(const planner *p) {
  WICK_EACH_NODE(node, p->graph)
    if (writes_narrow_state(p, node)) {
      const wick_node *state = node->in[0];
      wick_bound held = wick_bound_of_tensor(&state->attrs.tensor);
      WICK_EACH(user, state->users)
        if (WICK_IS(*user, write_back) && (*user)->in[0] == state)
          held = wick_bound_hull(held, p->bounds[(*user)->in[1]->id]);
      limit(p, state, held);
      limit(p, node->in[1], INT32);
    }
}

/* ---- Decisions ---- */

static bool fits(const planner *p, const wick_node *x) {
  return !is_wide(x) || wick_lies_within(p->bounds[x->id], INT32);
}

/* A value that may not fit is narrowed only inside a run of modular operators whose ends all do. */
static bool must_stay(const planner *p, const wick_node *node) {
  if (wick_falls_back(node) || (!fits(p, node) && !is_modular(node)))
    return true;
  if (is_wide(node) && (WICK_IS(node, shift_left) || WICK_IS(node, shift_right)) &&
      !wick_lies_within(p->bounds[node->in[1]->id], (wick_bound){0, 31}))
    return true;
  for (int i = 0; i < node->in_count; i++)
    if (!fits(p, node->in[i]) && (!is_modular(node) || p->stays[node->in[i]->id]))
      return true;
  for (size_t i = 0; i < node->users.count && !fits(p, node); i++)
    if (p->stays[node->users.items[i]->id])
      return true;
  return false;
}

static bool keep_if_needed(const planner *p, const wick_node *node) {
  if (p->stays[node->id] || !must_stay(p, node))
    return false;
  return p->stays[node->id] = true;
}

static void decide(const planner *p) {
  for (bool changed = true; changed;) {
    changed = false;
    WICK_EACH_NODE(node, p->graph)
      changed |= keep_if_needed(p, node);
    WICK_EACH_NODE_BACKWARDS(node, p->graph)
      changed |= keep_if_needed(p, node);
  }
}

bool wick_may_stay_int64(const wick_node *node) {
  /* int64 indices are what the CPU's kernels prefer. */
  return WICK_IS(node, cast) || WICK_IS(node, reshape) || (WICK_IS(node, put) && !is_wide(node));
}

static bool casts_operands(const planner *p, const wick_node *node) {
  return writes_narrow_state(p, node) || (wick_computes(node) && !wick_has(node, WICK_TUPLE) &&
                                          !p->stays[node->id] && !wick_may_stay_int64(node));
}

/* An input needs its check if the bound of a narrowed operand would be another without it. */
static void mark_inputs(const planner *p, wick_context *scratch) {
  wick_bound *unchecked = WICK_NEW(scratch, wick_bound, p->graph->id_limit);
  WICK_EACH_NODE(node, p->graph)
    unchecked[node->id] =
        WICK_IS(node, state) ? p->bounds[node->id] : wick_integer_bound(node, unchecked);
  bool *is_relied_on = WICK_NEW(scratch, bool, p->graph->id_limit);
  WICK_EACH_NODE_BACKWARDS(node, p->graph) {
    bool is_assumed =
        is_relied_on[node->id] && !wick_lies_within(unchecked[node->id], p->bounds[node->id]);
    for (int i = 0; i < node->in_count; i++)
      is_relied_on[node->in[i]->id] |=
          is_assumed || (is_wide(node->in[i]) && casts_operands(p, node));
    if (WICK_IS(node, input))
      node->attrs.narrowed |= is_assumed;
  }
}

wick_nodes wick_plan_int64(wick_graph *graph) {
  wick_sweep(graph);
  wick_context *scratch = wick_context_child(graph->ctx);
  size_t count = graph->id_limit;
  planner p = {graph, WICK_NEW(scratch, wick_bound, count), WICK_NEW(scratch, wick_bound, count),
               WICK_NEW(scratch, bool, count)};
  WICK_EACH_NODE(node, graph)
    p.limits[node->id] =
        is_wide(node) && (WICK_IS(node, input) || WICK_IS(node, state)) ? INT32 : WICK_UNBOUNDED;
  limit_indices(&p, scratch);
  while (find_wide_states(&p)) {
  }
  limit_states(&p);
  find_bounds(&p);
  decide(&p);
  mark_inputs(&p, scratch);

  wick_nodes states = {0};
  WICK_EACH_NODE(node, graph) {
    if (WICK_IS(node, state) && is_wide(node) && !p.stays[node->id])
      WICK_PUSH(graph->ctx, &states, node);
    if (p.stays[node->id] && wick_computes(node) && !wick_falls_back(node) &&
        !wick_has(node, WICK_TUPLE) && !WICK_IS(node, cast))
      node->placement = wick_beyond_limit("its int64 values can leave int32, and TOSA has no int64",
                                          "if they are small, clamp them or compute in int32");
  }
  wick_context_destroy(scratch);
  return states;
}
