#include "compiler/ir/joint.h"

#include <string.h>

#include "base/map.h"
#include "base/text.h"
#include "base/warnings.h"
#include "compiler/ir/ops/ops.h"

/* ---- Joining ---- */

typedef struct shared_state {
  wick_node *node;
  const char *method; /* the first that has it */
} shared_state;

typedef struct joiner {
  wick_builder b;
  wick_map states; /* by name */
  /* Of the method at hand. */
  const char *name;
  int number;
} joiner;

static const wick_origin *origin_within(const joiner *j, const wick_origin *origin) {
  if (!origin || !origin->node)
    return origin;
  wick_origin *copy = wick_duplicate(j->b.ctx, origin, sizeof *origin);
  copy->node = wick_format(j->b.ctx, "%s.%s", j->name, origin->node);
  return copy;
}

static wick_node *join_state(joiner *j, const wick_node *node) {
  wick_context *ctx = j->b.ctx;
  const char *name = node->attrs.name;
  const shared_state *known = name ? wick_map_get(&j->states, name) : NULL;
  if (!known) {
    shared_state first = {wick_rebuild(&j->b, node, NULL, NULL), j->name};
    if (name)
      wick_map_put(&j->states, name, wick_duplicate(ctx, &first, sizeof first));
    return first.node;
  }
  if (!wick_type_equal(known->node->type, node->type))
    wick_fail(ctx, WICK_BAD_INPUT,
              "the buffer '%s' is %s in method '%s', but %s in '%s'; methods share the buffers "
              "that have one name, so give it one type, or two names",
              wick_printable(ctx, name), wick_type_text(ctx, known->node->type), known->method,
              wick_type_text(ctx, node->type), j->name);
  if (memcmp(known->node->attrs.tensor.data, node->attrs.tensor.data,
             wick_type_bytes(node->type)) != 0)
    wick_warn(ctx, (wick_concern){.subject = name},
              "the buffer '%s' starts from other values in a later method, and the first method's "
              "count; export all methods before running any",
              name);
  return known->node;
}

/* A method that only reads a state has written it back, so that it did not become a constant. */
static bool changes_nothing(const wick_node *node) {
  return WICK_IS(node, write_back) && node->in[0] == node->in[1];
}

static wick_node *join_node(joiner *j, const wick_node *node, wick_node *const *copies) {
  wick_node **operands = WICK_NEW(j->b.ctx, wick_node *, (size_t)node->in_count);
  for (int i = 0; i < node->in_count; i++)
    operands[i] = copies[node->in[i]->id];
  wick_attrs attrs = node->attrs;
  attrs.method = wick_has(node, WICK_PINNED) ? j->number : 0;
  if (WICK_IS(node, input) || WICK_IS(node, output))
    attrs.name = wick_format(j->b.ctx, "%s.%s", j->name, attrs.name);
  wick_node *copy = wick_rebuild(&j->b, node, operands, &attrs);
  copy->origin = origin_within(j, node->origin);
  return copy;
}

static void join_method(joiner *j, const wick_graph *graph) {
  wick_node **copies = WICK_NEW(j->b.ctx, wick_node *, graph->id_limit);
  WICK_EACH(input, graph->inputs)
    copies[(*input)->id] = join_node(j, *input, copies);
  WICK_EACH_NODE(node, graph)
    if (!WICK_IS(node, input) && !WICK_IS(node, output) && !changes_nothing(node))
      copies[node->id] = WICK_IS(node, state) ? join_state(j, node) : join_node(j, node, copies);
  WICK_EACH(output, graph->outputs)
    join_node(j, *output, copies);
  if (wick_last_method(j->b.graph) != j->number)
    wick_fail(j->b.ctx, WICK_BAD_INPUT,
              "the method '%s' takes nothing, returns nothing and changes nothing; leave it out",
              j->name);
}

wick_method wick_join_methods(wick_context *ctx, const wick_module *module) {
  const wick_method *first = module->methods.items;
  if (module->methods.count == 1)
    return *first;
  joiner j = {wick_builder_at_end(wick_graph_new(ctx)), {ctx}};
  WICK_EACH(method, module->methods) {
    j.name = method->name;
    j.number++;
    join_method(&j, method->graph);
  }
  wick_sweep(j.b.graph);
  return (wick_method){.graph = j.b.graph,
                       .has_channels_last = first->has_channels_last,
                       .joined = wick_duplicate(ctx, module, sizeof *module)};
}

/* ---- Telling methods apart ---- */

int wick_last_method(const wick_graph *graph) {
  int last = 0;
  WICK_EACH_NODE(node, graph)
    last = WICK_MAX(last, node->attrs.method);
  return last;
}

const wick_callers *wick_find_callers(wick_context *ctx, const wick_graph *graph) {
  wick_callers *callers = WICK_NEW(ctx, wick_callers, graph->id_limit);
  WICK_EACH_NODE_BACKWARDS(node, graph) {
    if (node->attrs.method)
      callers[node->id] = (wick_callers)1 << node->attrs.method;
    for (int i = 0; i < node->in_count; i++)
      callers[node->in[i]->id] |= callers[node->id];
  }
  WICK_EACH_NODE(node, graph)
    if (!callers[node->id] && node->in_count)
      callers[node->id] = callers[node->in[0]->id];
  return callers;
}

const char *wick_port_name(const wick_node *port) {
  return port->attrs.method ? strchr(port->attrs.name, '.') + 1 : port->attrs.name;
}

static wick_port_forms ports_within(wick_context *ctx, wick_nodes nodes, wick_port_forms all,
                                    int method) {
  wick_port_forms own = {0};
  for (size_t i = 0; i < all.count; i++)
    if (nodes.items[i]->attrs.method == method)
      WICK_PUSH(ctx, &own, all.items[i]);
  return own;
}

wick_method wick_method_within(wick_context *ctx, const wick_method *joint, int method) {
  if (method == 0)
    return *joint;
  wick_method own = joint->joined ? joint->joined->methods.items[method - 1]
                                  : (wick_method){wick_format(ctx, "method_%d", method)};
  const wick_graph *graph = own.graph = joint->graph;
  own.signature.inputs = ports_within(ctx, graph->inputs, joint->signature.inputs, method);
  own.signature.outputs = ports_within(ctx, graph->outputs, joint->signature.outputs, method);
  return own;
}

wick_graph *wick_extract_method(wick_context *ctx, const wick_graph *graph, int method) {
  wick_graph *own = wick_clone(ctx, graph, NULL);
  if (method == 0)
    return own;
  const wick_callers *callers = wick_find_callers(ctx, own);
  WICK_EACH_NODE_BACKWARDS(node, own)
    if (!wick_is_called(callers[node->id], method))
      wick_erase(own, node);
  wick_sweep(own);
  return own;
}
