/* One choice of memory order for the whole graph.
 *
 * A value may be held in any order of its axes. A permute then costs nothing: it only renames the
 * order. Most operators work in whichever order their operands come, so a real transpose is left
 * only where an operator that cannot meets a value held otherwise. A backward walk finds the order
 * that each value's consumers want, and a forward walk builds the graph anew. */
#include "compiler/ir/ops/ops.h"
#include "compiler/ir/shapes.h"
#include "compiler/passes/pass.h"

/* `node` is the value, permuted by `order`. */
typedef struct version {
  wick_shape order;
  wick_node *node;
} version;

typedef struct value {
  wick_shape wanted;
  WICK_LIST(version) versions; /* the first is the one computed; the rest are transposes of it */
} value;

typedef struct chooser {
  wick_builder b;
  value *values; /* by id in the old graph */
} chooser;

static bool is_flexible(const wick_node *node) {
  return wick_has(node, WICK_ELEMENTWISE | WICK_REDUCES | WICK_ALONG_AXIS) ||
         WICK_IS(node, slice) || WICK_IS(node, concat) || WICK_IS(node, pad) ||
         WICK_IS(node, broadcast) || WICK_IS(node, insert) || WICK_IS(node, normalize) ||
         WICK_IS(node, rms_normalize) || WICK_IS(node, masked_softmax) ||
         (WICK_IS(node, take) && WICK_IS(node->in[1], constant));
}

static wick_shape plain_order(const wick_node *node) {
  return wick_identity_order(wick_rank(node));
}

static wick_shape wanted_of_operand(const wick_node *node, wick_shape wanted, const wick_node *x) {
  wick_shape order;
  if (is_flexible(node) && wick_rank(x) == wick_rank(node))
    return wanted;
  if (WICK_IS(node, permute))
    return wick_permuted(node->attrs.order, wanted);
  if (!WICK_IS(node, reshape))
    return plain_order(x);
  wanted = wick_order_by_runs(wanted, node->type.shape, x->type.shape);
  return wick_reshape_order(wanted, node->type.shape, x->type.shape, &order) ? order
                                                                             : plain_order(x);
}

/* A value's first consumer decides. A write-back wants the order of its state, which is known only
 * after a first round. */
static void find_wanted_orders(const wick_graph *graph, value *values) {
  WICK_EACH_NODE(node, graph)
    values[node->id].wanted = plain_order(node);
  for (int round = 0; round < 2; round++)
    WICK_EACH_NODE_BACKWARDS(node, graph)
      if (WICK_IS(node, write_back) && WICK_IS(node->in[0], state))
        values[node->in[1]->id].wanted = values[node->in[0]->id].wanted;
      else
        for (int i = 0; i < node->in_count; i++)
          values[node->in[i]->id].wanted =
              wanted_of_operand(node, values[node->id].wanted, node->in[i]);
}

static const version *find_version(const chooser *c, const wick_node *x, wick_shape order) {
  WICK_EACH(v, c->values[x->id].versions)
    if (wick_orders_agree(x->type.shape, v->order, order))
      return v;
  return NULL;
}

static void add_version(chooser *c, const wick_node *x, wick_shape order, wick_node *node) {
  WICK_PUSH(c->b.ctx, &c->values[x->id].versions, (version){order, node});
}

static wick_node *in_order(chooser *c, const wick_node *x, wick_shape order) {
  const version *v = find_version(c, x, order);
  if (v)
    return wick_reshape(&c->b, v->node, wick_permuted(x->type.shape, order));
  /* A transpose that another name of this value made is shared by `merge-duplicates`. */
  v = c->values[x->id].versions.items;
  wick_node *held = wick_reshape(&c->b, v->node, wick_permuted(x->type.shape, v->order));
  wick_node *moved = wick_permute(&c->b, held, wick_permuted(wick_inverse_order(v->order), order));
  add_version(c, x, order, moved);
  return moved;
}

/* The elements to transpose, now or later, if `node` works in `order`. */
static int64_t cost_of(const chooser *c, const wick_node *node, wick_shape order) {
  bool is_wanted = wick_orders_agree(node->type.shape, order, c->values[node->id].wanted);
  int64_t cost = is_wanted ? 0 : wick_size(node);
  for (int i = 0; i < node->in_count; i++)
    if (!WICK_IS(node->in[i], constant) && !find_version(c, node->in[i], order))
      cost += wick_size(node->in[i]);
  return cost;
}

/* At equal cost a transpose is put off, so that it does not part a layer from its activation,
 * unless other users of the operand could share it. */
static wick_shape best_order(const chooser *c, const wick_node *node) {
  wick_shape best = c->values[node->id].wanted;
  int64_t least = cost_of(c, node, best);
  bool is_settled = least > 0 && !wick_only_user(node->in[0]) && !WICK_IS(node->in[0], constant);
  for (int i = 0; i < WICK_MIN(node->in_count, 4); i++) {
    wick_shape order = c->values[node->in[i]->id].versions.items[0].order;
    int64_t cost = WICK_IS(node->in[i], constant) ? INT64_MAX : cost_of(c, node, order);
    if (cost < least || (cost == least && !is_settled)) {
      best = order;
      least = cost;
      is_settled = true;
    }
  }
  return best;
}

static wick_attrs attrs_in_order(const wick_node *node, wick_shape order) {
  wick_attrs attrs = node->attrs;
  wick_shape place = wick_inverse_order(order);
  attrs.axis = (int)place.dims[attrs.axis];
  attrs.axes = 0;
  for (int axis = 0; axis < order.rank; axis++)
    if (node->attrs.axes & WICK_AXIS(axis))
      attrs.axes |= WICK_AXIS(place.dims[axis]);
  attrs.shape = wick_permuted(node->type.shape, order);
  attrs.before = wick_permuted(attrs.before, order);
  attrs.after = wick_permuted(attrs.after, order);
  return attrs;
}

static void rebuild(chooser *c, const wick_node *node) {
  bool follows_state = WICK_IS(node, write_back);
  wick_shape order = is_flexible(node) ? best_order(c, node)
                     : follows_state   ? c->values[node->in[0]->id].versions.items[0].order
                                       : plain_order(node);
  wick_attrs attrs = is_flexible(node) ? attrs_in_order(node, order) : node->attrs;
  if (WICK_IS(node, state) &&
      !wick_orders_agree(node->type.shape, order, c->values[node->id].wanted)) {
    order = c->values[node->id].wanted;
    attrs.tensor = wick_tensor_permute(c->b.ctx, attrs.tensor, order);
    attrs.order = attrs.order.rank ? wick_permuted(attrs.order, order) : order;
  }
  wick_node **operands = WICK_NEW(c->b.ctx, wick_node *, (size_t)node->in_count);
  for (int i = 0; i < node->in_count; i++) {
    bool follows = (is_flexible(node) || follows_state) && wick_moves_operand(node, i);
    operands[i] = in_order(c, node->in[i], follows ? order : plain_order(node->in[i]));
  }
  add_version(c, node, order, wick_rebuild(&c->b, node, operands, &attrs));
}

static void rename_view(chooser *c, const wick_node *node) {
  const wick_node *x = node->in[0];
  wick_shape order;
  WICK_EACH(v, c->values[x->id].versions)
    if (WICK_IS(node, permute))
      add_version(c, node, wick_permuted(wick_inverse_order(node->attrs.order), v->order), v->node);
    else if (wick_reshape_order(v->order, x->type.shape, node->type.shape, &order))
      add_version(c, node, order, v->node);
  if (c->values[node->id].versions.count > 0)
    return;
  /* The transpose that this reshape needs may as well give the order that is wanted of it. */
  wick_shape needed = wanted_of_operand(node, c->values[node->id].wanted, x);
  wick_reshape_order(needed, x->type.shape, node->type.shape, &order);
  add_version(c, node, order, in_order(c, x, needed));
}

/* A view that is about to be transposed is transposed at its source, where others can share it. */
static void hoist_transpose(chooser *c, const wick_node *view) {
  const wick_node *x = view->in[0];
  wick_shape wanted = c->values[view->id].wanted, order = wanted_of_operand(view, wanted, x);
  if (x->users.count > 1 && !is_flexible(view->users.items[0]) &&
      !wick_has(view->users.items[0], WICK_VIEW))
    in_order(c, x, order);
}

static void choose_layout(wick_graph *graph) {
  wick_sweep(graph);
  wick_context *scratch = wick_context_child(graph->ctx);
  chooser c = {wick_builder_at_end(wick_graph_new(graph->ctx)),
               WICK_NEW(scratch, value, graph->id_limit)};
  find_wanted_orders(graph, c.values);
  WICK_EACH_NODE(node, graph) {
    c.b.origin = node->origin;
    if (WICK_IS(node, permute) || WICK_IS(node, reshape)) {
      hoist_transpose(&c, node);
      rename_view(&c, node);
    } else {
      rebuild(&c, node);
    }
  }
  wick_graph *fresh = c.b.graph;
  for (size_t i = 0; i < graph->inputs.count; i++)
    fresh->inputs.items[i] = c.values[graph->inputs.items[i]->id].versions.items[0].node;
  for (size_t i = 0; i < graph->outputs.count; i++)
    fresh->outputs.items[i] = c.values[graph->outputs.items[i]->id].versions.items[0].node;
  fresh->target = graph->target;
  fresh->recipe_version = graph->recipe_version;
  fresh->precision = graph->precision;
  *graph = *fresh;
  wick_context_destroy(scratch);
}

const wick_pass wick_pass_choose_layout = {
    .name = "choose-layout",
    .summary = "holds each value in the order of axes that leaves the fewest transposes",
    .run = choose_layout,
};
