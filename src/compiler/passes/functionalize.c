/* Turns writes to memory into new values.
 *
 * Each owner of memory has a current value. A store to a view is undone, one view at a time, into a
 * new value for the owner; a view that is read afterwards is replayed on that value. What a state
 * or an input holds at the end is written back, and a state that nothing writes is a constant. */
#include "compiler/passes/functionalize.h"

#include "compiler/ir/compose.h"
#include "compiler/passes/pass.h"

/* What is known of a node of the imperative graph. */
typedef struct memory {
  struct memory *owner, *source; /* a view has a source */
  wick_node *value;              /* in the new graph, as of `version` */
  size_t version;                /* the number of writes to the owner */
  wick_node *initial;            /* its first value; for a view, the pattern to replay */
  wick_node *final;              /* given by a write_back of the imperative graph */
  bool written;
  const wick_origin *last_writer;
} memory;

/* PyTorch has views that the IR spells with `take`, such as a row chosen by data. */
static bool is_view(const wick_node *node) {
  return wick_has(node, WICK_VIEW) || WICK_IS(node, take) || WICK_IS(node, flip);
}

const wick_node *wick_owner_of(const wick_node *node) {
  while (is_view(node))
    node = node->in[0];
  return node;
}

/* Indices keep the values that they had when the view was taken. */
static wick_node *replay(wick_builder *b, const wick_node *view, wick_node *source) {
  wick_node *operands[] = {source, view->in_count > 1 ? view->in[1] : NULL};
  return wick_rebuild(b, view, operands, NULL);
}

static wick_node *current(wick_builder *b, memory *m) {
  if (m->version != m->owner->version) {
    m->value = replay(b, m->initial, current(b, m->source));
    m->version = m->owner->version;
  }
  return m->value;
}

/* What the source of a view holds once the view holds `value`. */
static wick_node *invert(wick_builder *b, memory *m, wick_node *value) {
  const wick_node *view = m->initial;
  const wick_attrs *attrs = &view->attrs;
  if (WICK_IS(view, permute))
    return wick_permute(b, value, wick_inverse_order(attrs->order));
  if (WICK_IS(view, flip))
    return replay(b, view, value);
  if (WICK_IS(view, slice))
    return wick_insert(b, current(b, m->source), value, attrs->axis, attrs->start, attrs->step);
  if (WICK_IS(view, take))
    return wick_put(b, current(b, m->source), view->in[1], value, attrs->axis, false);
  return wick_reshape(b, value, view->in[0]->type.shape);
}

/* Whether some view on the way may show an element twice, so that it has no inverse. */
static bool may_repeat(const memory *m) {
  for (; m->source; m = m->source) {
    const wick_node *view = m->initial;
    if (WICK_IS(view, broadcast) || (WICK_IS(view, take) && WICK_IS(view->in[1], constant)))
      return true;
  }
  return false;
}

/* The index in its owner of each element of a view. */
static wick_node *positions(wick_builder *b, const memory *m) {
  if (m->source)
    return replay(b, m->initial, positions(b, m->source));
  wick_tensor all = wick_tensor_new(b->ctx, WICK_I32, m->value->type.shape);
  for (int64_t i = 0; i < wick_size(m->value); i++)
    wick_tensor_set_int(&all, i, i);
  return wick_constant(b, all);
}

static wick_node *scatter(wick_builder *b, const memory *target, wick_node *value) {
  wick_node *whole = target->owner->value, *indices = wick_flatten(b, positions(b, target));
  value = wick_flatten(b, value);
  return wick_reshape(b, wick_put(b, wick_flatten(b, whole), indices, value, 0, false),
                      whole->type.shape);
}

static void store(wick_builder *b, memory *target, wick_node *value) {
  memory *owner = target->owner;
  if (may_repeat(target))
    value = scatter(b, target, value);
  else
    for (memory *m = target; m->source; m = m->source) {
      m->value = value; /* so reading back what was written costs nothing */
      m->version = owner->version + 1;
      value = invert(b, m, value);
    }
  owner->value = value;
  owner->version++;
  owner->last_writer = b->origin;
}

static wick_node *translate(wick_builder *b, memory *memories, const wick_node *node) {
  if (WICK_IS(node, copy))
    return current(b, &memories[node->in[0]->id]);
  if (WICK_IS(node, state) && !memories[node->id].written) {
    wick_node *constant = wick_constant(b, node->attrs.tensor);
    constant->attrs.name = node->attrs.name;
    return constant;
  }
  wick_node **operands = WICK_NEW(b->ctx, wick_node *, (size_t)node->in_count);
  for (int i = 0; i < node->in_count; i++)
    operands[i] = current(b, &memories[node->in[i]->id]);
  return wick_rebuild(b, node, operands, NULL);
}

static void visit(wick_builder *b, memory *memories, const wick_node *node) {
  memory *m = &memories[node->id];
  memory *first = node->in_count ? &memories[node->in[0]->id] : NULL;
  b->origin = node->origin;
  m->owner = m;
  if (WICK_IS(node, store)) {
    m->value = current(b, &memories[node->in[1]->id]);
    store(b, first, m->value);
  } else if (WICK_IS(node, write_back)) {
    first->final = m->value = current(b, &memories[node->in[1]->id]);
    first->last_writer = node->origin;
  } else {
    m->initial = m->value = translate(b, memories, node);
  }
  if (is_view(node)) {
    m->source = first;
    m->owner = first->owner;
    m->version = m->owner->version;
  }
}

static void functionalize(wick_graph *graph) {
  wick_context *scratch = wick_context_child(graph->ctx);
  memory *memories = WICK_NEW(scratch, memory, graph->id_limit);
  WICK_EACH_NODE(node, graph)
    if (WICK_IS(node, store) || WICK_IS(node, write_back))
      memories[wick_owner_of(node->in[0])->id].written = true;

  wick_graph *functional = wick_graph_new(graph->ctx);
  functional->target = graph->target;
  wick_builder b = wick_builder_at_end(functional);
  WICK_EACH_NODE(node, graph)
    visit(&b, memories, node);
  WICK_EACH_NODE(node, graph) {
    const memory *m = &memories[node->id];
    b.origin = m->last_writer;
    if (m->written && (WICK_IS(node, state) || WICK_IS(node, input)))
      wick_write_back(&b, m->initial, m->final ? m->final : m->value);
  }
  *graph = *functional;
  wick_sweep(graph);
  wick_context_destroy(scratch);
}

const wick_pass wick_pass_functionalize = {
    .name = "functionalize",
    .summary = "turns views and in-place writes into values, and written buffers into state",
    .run = functionalize,
    .enters_bodies = true,
};
