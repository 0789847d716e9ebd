/* put(x, i, v) overwrites x when nothing needs the old x afterwards. On a state, the new value is
 * then already where its write-back would copy it.
 *
 * The graph is no longer functional after this pass, so it comes last. */
#include "compiler/ir/rearrange.h"
#include "compiler/passes/pass.h"

#define END_OF_CALL SIZE_MAX

typedef struct facts {
  size_t position;
  size_t last_read;        /* of the node, or of any view of it */
  const wick_node *holder; /* the node whose memory it shares: itself, unless it is a reshape */
  bool written_back;
} facts;

static facts *gather_facts(wick_context *ctx, const wick_graph *graph) {
  facts *of = WICK_NEW(ctx, facts, graph->id_limit);
  size_t position = 0;
  WICK_EACH_NODE(node, graph) {
    of[node->id].position = position++;
    of[node->id].holder = WICK_IS(node, reshape) ? of[node->in[0]->id].holder : node;
  }
  WICK_EACH_NODE_BACKWARDS(node, graph) {
    bool writes_back = WICK_IS(node, write_back);
    size_t read = writes_back || WICK_IS(node, output) ? END_OF_CALL : of[node->id].position;
    if (wick_has(node, WICK_VIEW))
      read = WICK_MAX(read, of[node->id].last_read);
    if (writes_back)
      of[node->in[0]->id].written_back = true;
    for (int i = writes_back; i < node->in_count; i++)
      of[node->in[i]->id].last_read = WICK_MAX(of[node->in[i]->id].last_read, read);
  }
  return of;
}

static bool may_overwrite(const facts *of, const wick_node *put) {
  const wick_node *old = of[put->in[0]->id].holder;
  bool outlives_call = WICK_IS(old, input) || WICK_IS(old, state);
  if (WICK_IS(old, constant) || (outlives_call && !of[old->id].written_back))
    return false;
  return of[old->id].last_read == of[put->id].position && of[put->in[1]->id].holder != old &&
         of[put->in[2]->id].holder != old;
}

/* ExecuTorch's index_put_ refuses an index that counts from the end. One that is out of range stays
 * so, and is still an error. */
static wick_node *count_from_start(wick_builder *b, wick_node *indices, int64_t length) {
  if (!WICK_IS(indices, constant))
    return wick_from_front(b, indices, length);
  wick_tensor counted = wick_tensor_new(b->ctx, indices->type.dtype, indices->type.shape);
  for (int64_t i = 0; i < wick_size(indices); i++) {
    int64_t index = wick_tensor_get_int(&indices->attrs.tensor, i);
    wick_tensor_set_int(&counted, i, index < 0 ? index + length : index);
  }
  return wick_constant(b, counted);
}

static void reinplace(wick_graph *graph) {
  wick_context *scratch = wick_context_child(graph->ctx);
  const facts *of = gather_facts(scratch, graph);
  wick_nodes chosen = {0};
  WICK_EACH_NODE(node, graph)
    if (WICK_IS(node, put) && !node->attrs.accumulate && !node->attrs.in_place &&
        may_overwrite(of, node))
      WICK_PUSH(scratch, &chosen, node);

  WICK_EACH(item, chosen) {
    wick_node *put = *item;
    wick_builder b = wick_builder_before(graph, put);
    int64_t length = wick_dim(put, put->attrs.axis);
    wick_set_operand(graph, put, 1, count_from_start(&b, put->in[1], length));
    put->attrs.in_place = true;
  }
  wick_context_destroy(scratch);
}

const wick_pass wick_pass_reinplace = {
    .name = "reinplace",
    .summary = "lets an indexed write overwrite a value that nothing reads afterwards",
    .run = reinplace,
    .enters_bodies = true,
};
