#include "compiler/ir/evaluate.h"

#include <string.h>

#include "compiler/ir/binding.h"
#include "compiler/ir/joint.h"
#include "compiler/ir/ops/ops.h"
#include "simulator/kernels/floating.h"

enum { ALIGNMENT = 64, LONGEST_LOOP = 1 << 20 };

typedef struct step {
  const wick_node *node;
  wick_binding binding;
  const wick_fast_call *fast;
  struct wick_evaluator *body, *other;
} step;

struct wick_evaluator {
  wick_context *ctx;
  /* A copy in which every node has a kernel. An output with a payload is a tap: it stands where
   * that node of the original graph has its value. */
  const wick_graph *graph;
  const wick_nodes *outputs;
  const size_t *offsets; /* by id */
  size_t arena_size;
  const wick_callers *callers;

  void **data; /* by id */
  WICK_LIST(step) steps;
  void *scratch;
  wick_tensor *results;
  bool state_is_pending;
  int method; /* of the latest run */
};

static wick_graph *tapped_copy(wick_context *ctx, const wick_graph *graph, wick_nodes *outputs) {
  wick_node **copies;
  wick_graph *copy = wick_clone(ctx, graph, &copies);
  WICK_EACH(output, copy->outputs)
    WICK_PUSH(ctx, outputs, *output);
  WICK_EACH_NODE(node, graph) {
    if (WICK_IS(node, store) || WICK_IS(node, delegate))
      wick_fail_at(ctx, node->origin, WICK_UNSUPPORTED, "a graph with a %s cannot be evaluated",
                   node->op->name);
    copies[node->id]->attrs.in_place = false;
    if (WICK_IS(node, constant) || WICK_IS(node, output) || WICK_IS(node, write_back) ||
        wick_has(node, WICK_TUPLE))
      continue;
    wick_builder b = wick_builder_after(copy, copies[node->id]);
    wick_build(&b, &wick_op_output, &copies[node->id], 1, &(wick_attrs){.payload = node});
  }
  wick_rewrite(copy, wick_make_callable);
  wick_sweep(copy);
  return copy;
}

static const wick_node *memory_owner(const wick_node *node) {
  while (WICK_IS(node, reshape) || WICK_IS(node, output))
    node = node->in[0];
  return node;
}

static bool outlives_run(const wick_node *user) {
  return WICK_IS(user, output) && !user->attrs.payload;
}

typedef struct slot {
  size_t size, offset, busy_until;
} slot;

/* The last node that needs each owner's memory, by id. */
static size_t *find_last_uses(wick_context *ctx, const wick_graph *graph) {
  size_t *last = WICK_NEW(ctx, size_t, graph->id_limit);
  WICK_EACH_NODE(node, graph) {
    last[node->id] = WICK_IS(node, state) || WICK_IS(node, write_back) ? SIZE_MAX : node->id;
    for (int i = 0; i < node->in_count; i++) {
      size_t *use = &last[memory_owner(node->in[i])->id];
      *use = WICK_MAX(*use, outlives_run(node) ? SIZE_MAX : node->id);
    }
  }
  return last;
}

/* Values take turns in slots, the most recently used first, which keeps a run within the caches. */
static void plan_memory(wick_evaluator *e) {
  const wick_graph *graph = e->graph;
  size_t *last = find_last_uses(e->ctx, graph), *chosen = WICK_NEW(e->ctx, size_t, graph->id_limit);
  WICK_LIST(slot) slots = {0};
  WICK_PUSH(e->ctx, &slots, (slot){.busy_until = SIZE_MAX}); /* for nodes without memory */
  WICK_EACH_NODE(node, graph) {
    if (memory_owner(node) != node || WICK_IS(node, constant))
      continue;
    bool from_start = WICK_IS(node, input) || WICK_IS(node, state) || WICK_IS(node, write_back);
    size_t birth = from_start ? 0 : WICK_IS(node, result) ? node->in[0]->id : node->id, best = 0;
    for (size_t i = 1; i < slots.count; i++)
      if (slots.items[i].busy_until < birth &&
          (!best || slots.items[i].busy_until > slots.items[best].busy_until))
        best = i;
    if (!best) {
      best = slots.count;
      WICK_PUSH(e->ctx, &slots, (slot){0});
    }
    slots.items[best].size = WICK_MAX(slots.items[best].size, wick_type_bytes(node->type));
    slots.items[best].busy_until = last[node->id];
    chosen[node->id] = best;
  }
  WICK_EACH(s, slots) {
    s->offset = e->arena_size;
    e->arena_size += (s->size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
  }
  if (e->arena_size > WICK_MAX_TENSOR_BYTES)
    wick_fail(e->ctx, WICK_UNSUPPORTED,
              "running the model in float takes %zu MiB, past the limit of 2 GiB; export it with "
              "smaller shapes",
              e->arena_size >> 20);
  for (size_t id = 0; id < graph->id_limit; id++)
    chosen[id] = slots.items[chosen[id]].offset;
  e->offsets = chosen;
}

static wick_evaluator *inner(wick_context *ctx, const wick_graph *graph, const wick_evaluator *e) {
  return e ? wick_evaluator_fork(ctx, e) : wick_evaluator_new(ctx, graph);
}

/* `original` lends its preparation, if there is one. */
static void bind_steps(wick_evaluator *e, const wick_evaluator *original) {
  wick_context *ctx = e->ctx;
  uint8_t *arena = wick_alloc(ctx, e->arena_size, 1);
  e->data = WICK_NEW(ctx, void *, e->graph->id_limit);
  WICK_EACH_NODE(node, e->graph) {
    const wick_node *owner = memory_owner(node);
    e->data[node->id] =
        WICK_IS(owner, constant) ? owner->attrs.tensor.data : arena + e->offsets[owner->id];
  }
  size_t scratch = 0;
  WICK_EACH_NODE(node, e->graph) {
    step s = original ? original->steps.items[e->steps.count] : (step){node};
    if (WICK_IS(node, cond) || WICK_IS(node, while)) {
      s.body = inner(ctx, node->attrs.body, s.body);
      s.other = inner(ctx, node->attrs.other, s.other);
    } else if (node->op->call && !WICK_IS(node, reshape)) {
      s.binding = wick_bind(ctx, node, e->data, NULL);
      if (!original)
        s.fast = wick_prepare_fast_call(ctx, wick_best_simd(), s.binding.kernel, &s.binding.args,
                                        s.binding.constants);
      scratch = WICK_MAX(scratch, s.fast ? wick_fast_call_scratch(s.fast, NULL) : 0);
    }
    WICK_PUSH(ctx, &e->steps, s);
  }
  e->scratch = wick_alloc(ctx, scratch, 1);
  e->results = WICK_NEW(ctx, wick_tensor, e->outputs->count);
  wick_evaluator_reset(e);
}

wick_evaluator *wick_evaluator_new(wick_context *ctx, const wick_graph *graph) {
  wick_evaluator *e = WICK_NEW(ctx, wick_evaluator, 1);
  wick_nodes *outputs = WICK_NEW(ctx, wick_nodes, 1);
  *e = (wick_evaluator){ctx, tapped_copy(ctx, graph, outputs), outputs};
  e->callers = wick_find_callers(ctx, e->graph);
  plan_memory(e);
  bind_steps(e, NULL);
  return e;
}

wick_evaluator *wick_evaluator_fork(wick_context *ctx, const wick_evaluator *original) {
  wick_evaluator *e = WICK_NEW(ctx, wick_evaluator, 1);
  *e = (wick_evaluator){ctx,
                        original->graph,
                        original->outputs,
                        original->offsets,
                        original->arena_size,
                        original->callers};
  bind_steps(e, original);
  return e;
}

static void fill(const wick_evaluator *e, const wick_node *node, const void *data) {
  memmove(e->data[node->id], data, wick_type_bytes(node->type));
}

void wick_evaluator_reset(wick_evaluator *e) {
  e->state_is_pending = false;
  WICK_EACH(s, e->steps)
    if (WICK_IS(s->node, state))
      fill(e, s->node, s->node->attrs.tensor.data);
}

static void run_control_flow(const wick_evaluator *e, const step *s) {
  const wick_node *node = s->node;
  wick_context *scratch = wick_context_child(e->ctx);
  wick_tensor *values = WICK_NEW(scratch, wick_tensor, (size_t)node->in_count);
  for (int i = 0; i < node->in_count; i++) {
    wick_type type = node->in[i]->type;
    values[i] = (wick_tensor){
        type, wick_duplicate(scratch, e->data[node->in[i]->id], wick_type_bytes(type))};
  }
  const wick_tensor *results = values;
  if (WICK_IS(node, cond))
    results =
        wick_evaluate(wick_tensor_get_int(values, 0) ? s->body : s->other, values + 1, NULL, NULL);
  for (int turn = 0;
       WICK_IS(node, while) && wick_tensor_get_int(wick_evaluate(s->other, values, NULL, NULL), 0);
       turn++) {
    if (turn == LONGEST_LOOP)
      wick_fail_at(e->ctx, node->origin, WICK_UNSUPPORTED, "a loop is still running after %d turns",
                   LONGEST_LOOP);
    const wick_tensor *next = wick_evaluate(s->body, values, NULL, NULL);
    for (size_t i = 0; i < s->body->outputs->count; i++)
      memcpy(values[i].data, next[i].data, wick_type_bytes(next[i].type));
  }
  WICK_EACH(result, node->users)
    fill(e, *result, results[(*result)->attrs.index].data);
  wick_context_destroy(scratch);
}

static bool runs(const wick_evaluator *e, const wick_node *node) {
  return wick_is_called(e->callers[node->id], e->method);
}

/* State changes when the next run begins, so that outputs that are views of it stay as
 * they were. */
static void commit_state(const wick_evaluator *e) {
  WICK_EACH(s, e->steps)
    if (WICK_IS(s->node, write_back) && WICK_IS(s->node->in[0], state) && runs(e, s->node))
      fill(e, s->node->in[0], e->data[s->node->id]);
}

const wick_tensor *wick_evaluate_method(wick_evaluator *e, int method, const wick_tensor *inputs,
                                        wick_observer *observer, void *user) {
  if (e->state_is_pending)
    commit_state(e);
  e->method = method;
  for (size_t i = 0; i < e->graph->inputs.count; i++)
    if (runs(e, e->graph->inputs.items[i]))
      fill(e, e->graph->inputs.items[i], inputs[i].data);
  WICK_EACH(s, e->steps) {
    const wick_node *node = s->node;
    if (!runs(e, node))
      continue;
    if (s->fast)
      wick_run_fast_call(s->fast, &s->binding.args, e->scratch, NULL);
    else if (s->binding.kernel)
      wick_invoke(e->ctx, &s->binding);
    else if (s->body)
      run_control_flow(e, s);
    else if (WICK_IS(node, write_back))
      fill(e, node, e->data[node->in[1]->id]);
    else if (WICK_IS(node, output) && node->attrs.payload && observer)
      observer(user, node->attrs.payload, e->data[node->id]);
  }
  e->state_is_pending = true;
  for (size_t i = 0; i < e->outputs->count; i++) {
    const wick_node *output = e->outputs->items[i];
    e->results[i] = (wick_tensor){output->type, runs(e, output) ? e->data[output->id] : NULL};
  }
  return e->results;
}

const wick_tensor *wick_evaluate(wick_evaluator *e, const wick_tensor *inputs,
                                 wick_observer *observer, void *user) {
  return wick_evaluate_method(e, 0, inputs, observer, user);
}

const wick_tensor *wick_apply_to_tensor(wick_context *ctx, const wick_node *function,
                                        wick_tensor points) {
  wick_builder b = wick_builder_at_end(wick_graph_new(ctx));
  wick_node *x = wick_input(&b, "x", points.type);
  wick_output(&b, "y", wick_rebuild(&b, function, &x, NULL));
  return wick_evaluate(wick_evaluator_new(ctx, b.graph), &points, NULL, NULL);
}
