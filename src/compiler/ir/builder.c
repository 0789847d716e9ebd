#include "compiler/ir/builder.h"

#include <assert.h>

#include "base/text.h"
#include "compiler/ir/attrs.h"
#include "compiler/ir/ops/ops.h"

/* One operator can expand to any number of nodes, as a recurrent layer does. */
enum { MOST_NODES = 1000000 };

wick_builder wick_builder_at_end(wick_graph *graph) {
  return (wick_builder){graph->ctx, graph};
}

wick_builder wick_builder_before(wick_graph *graph, wick_node *node) {
  return (wick_builder){graph->ctx, graph,           node,       node->origin,
                        node->bits, node->placement, node->given};
}

wick_builder wick_builder_after(wick_graph *graph, wick_node *node) {
  wick_builder b = wick_builder_before(graph, node);
  b.position = node->next;
  return b;
}

void wick_require(wick_context *ctx, const wick_node *node, bool holds, const char *what) {
  if (holds)
    return;
  wick_text operands = {ctx};
  for (int i = 0; i < node->in_count; i++)
    wick_print(&operands, "%s%s", i ? ", " : "", wick_type_text(ctx, node->in[i]->type));
  wick_fail_at(ctx, node->origin, WICK_BAD_INPUT, "%s(%s) needs %s", node->op->name,
               wick_text_string(&operands), what);
}

/* An empty axis counts as one, as it does for the runtime. */
static void limit_size(const wick_builder *b, wick_type type) {
  wick_type extent = type;
  for (int axis = 0; axis < type.shape.rank; axis++)
    extent.shape.dims[axis] = WICK_MAX(type.shape.dims[axis], 1);
  if (wick_type_bytes(extent) > WICK_MAX_TENSOR_BYTES)
    wick_fail_at(b->ctx, b->origin, WICK_UNSUPPORTED,
                 "a tensor of %s is past the limit of 2 GiB; export the model with smaller shapes",
                 wick_type_text(b->ctx, type));
}

wick_tensor wick_zeroed(const wick_builder *b, wick_dtype dtype, wick_shape shape) {
  if (wick_shape_is_valid(shape))
    limit_size(b, (wick_type){dtype, shape});
  return wick_tensor_new(b->ctx, dtype, shape);
}

wick_node *wick_build(wick_builder *b, const wick_op *op, wick_node *const *operands, int count,
                      const wick_attrs *attrs) {
  if (b->graph->id_limit >= MOST_NODES)
    wick_fail_at(b->ctx, b->origin, WICK_UNSUPPORTED,
                 "expanded, the model is past the limit of %d nodes; export it with shorter "
                 "sequences, and carry the state from call to call",
                 MOST_NODES);
  wick_node *node = WICK_NEW(b->ctx, wick_node, 1);
  node->op = op;
  node->in = wick_duplicate(b->ctx, operands, (size_t)count * sizeof(wick_node *));
  node->in_count = count;
  node->origin = b->origin;
  node->bits = b->bits;
  node->placement = b->placement;
  node->given = b->given;
  if (attrs)
    node->attrs = *attrs;
  wick_fill_defaults(&node->attrs);

  wick_require(b->ctx, node, op->operands == count || op->operands == WICK_VARIADIC,
               "another number of operands");
  node->type = op->infer(b->ctx, node);
  wick_require(b->ctx, node, wick_shape_is_valid(node->type.shape),
               "a result of at most 8 axes and 2^31 - 1 elements");
  limit_size(b, node->type);

  wick_link(b->graph, node, b->position);
  if (WICK_IS(node, input))
    WICK_PUSH(b->ctx, &b->graph->inputs, node);
  if (WICK_IS(node, output))
    WICK_PUSH(b->ctx, &b->graph->outputs, node);
  return node;
}

wick_node *wick_rebuild(wick_builder *b, const wick_node *node, wick_node *const *operands,
                        const wick_attrs *attrs) {
  wick_builder like = *b;
  like.origin = node->origin ? node->origin : b->origin;
  like.bits = node->bits;
  like.given = node->given;
  like.placement = node->placement.where == WICK_UNPLACED ? b->placement : node->placement;
  wick_node *copy =
      wick_build(&like, node->op, operands, node->in_count, attrs ? attrs : &node->attrs);
  copy->quant = node->quant;
  copy->weights = node->weights;
  copy->rows = node->rows;
  copy->packing = node->packing;
  copy->integer_io = node->integer_io;
  copy->unsigned_io = node->unsigned_io;
  return copy;
}

static wick_node *copy_node(wick_builder *b, const wick_node *node, wick_node **copies) {
  wick_node **operands = WICK_NEW(b->ctx, wick_node *, (size_t)node->in_count);
  for (int i = 0; i < node->in_count; i++)
    operands[i] = copies[node->in[i]->id];
  return copies[node->id] = wick_rebuild(b, node, operands, NULL);
}

bool wick_may_merge(const wick_graph *graph, const wick_node *a, const wick_node *b) {
  return wick_falls_back(a) == wick_falls_back(b) || wick_predates(graph, 2);
}

static bool skips_float(const wick_node *x, size_t first_built, int depth) {
  WICK_EACH(user, x->users)
    if ((*user)->id >= first_built)
      return false;
  if (wick_falls_back(x) && wick_computes(x) && !wick_has(x, WICK_MOVES))
    return true;
  for (int i = 0; i < x->in_count && depth > 0; i++)
    if (skips_float(x->in[i], first_built, depth - 1))
      return true;
  return false;
}

bool wick_may_absorb(const wick_graph *graph, const wick_node *node, size_t first_built) {
  enum { LONGEST_PATTERN = 12 };
  return wick_falls_back(node) || wick_predates(graph, 2) ||
         !skips_float(node, first_built, LONGEST_PATTERN);
}

wick_graph *wick_clone(wick_context *ctx, const wick_graph *graph, wick_node ***copies) {
  wick_builder b = wick_builder_at_end(wick_graph_new(ctx));
  b.graph->target = graph->target;
  b.graph->recipe_version = graph->recipe_version;
  b.graph->removed = graph->removed;
  wick_node **by_id = WICK_NEW(ctx, wick_node *, graph->id_limit);
  WICK_EACH_NODE(node, graph)
    copy_node(&b, node, by_id);
  for (size_t i = 0; i < graph->inputs.count; i++)
    b.graph->inputs.items[i] = by_id[graph->inputs.items[i]->id];
  for (size_t i = 0; i < graph->outputs.count; i++)
    b.graph->outputs.items[i] = by_id[graph->outputs.items[i]->id];
  if (copies)
    *copies = by_id;
  return b.graph;
}

/* A scale that the model gave must reach the node that computes the values, as views come
 * and go. */
static void hand_down(wick_quant quant, wick_node *node) {
  for (; quant.scale != 0 && node->quant.scale == 0; node = node->in[0]) {
    node->quant = quant;
    if (!WICK_IS(node, reshape) && !WICK_IS(node, permute))
      break;
  }
}

bool wick_rewrite(wick_graph *graph, wick_rule *rule) {
  bool changed = false;
  for (wick_node *node = wick_live_from(graph->first); node;) {
    wick_erase_if_dead(graph, node);
    wick_node *mark = node->previous, *result = NULL;
    if (!node->erased) {
      wick_builder b = wick_builder_before(graph, node);
      result = rule(&b, node);
    }
    if (result && result != node) {
      assert(wick_type_equal(result->type, node->type));
      result->bits = WICK_MAX(result->bits, node->bits);
      hand_down(node->quant, result);
      wick_replace(graph, node, result);
    }
    for (wick_node *built = node->previous; built != mark; built = built->previous)
      wick_erase_if_dead(graph, built);
    changed |= result != NULL;
    node = wick_live_from(!result ? node->next : mark ? mark->next : graph->first);
  }
  return changed;
}
