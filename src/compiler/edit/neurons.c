/* In a language model, a few neurons fire thousands of times as strongly as the rest, for a few
 * tokens. One scale cannot hold both kinds of value, one table both kinds of argument, or one
 * filter both kinds of weight. With S those neurons and R the rest:
 *
 *   f(x U') D' = f(x U[R]') D[:, R]' + f(x U[S]') D[:, S]' */
#include "compiler/edit/neurons.h"

#include "compiler/ir/evaluate.h"
#include "compiler/ir/ops/ops.h"

static bool is_layer(const wick_node *node) {
  return WICK_IS(node, linear) && wick_layer_channel_axis(node) >= 0 &&
         node->type.dtype == WICK_F32;
}

static bool has_width(const wick_node *x, int64_t width) {
  return wick_rank(x) > 0 && wick_dim(x, -1) == width;
}

static bool is_by_channel(const wick_node *node, int64_t width) {
  return !wick_falls_back(node) && (wick_has(node, WICK_ELEMENTWISE) ||
                                    (WICK_IS(node, reshape) && has_width(node->in[0], width)));
}

/* What has to be split with the layer, from last to first. Empty if something there cannot be. */
static wick_nodes find_neurons(wick_context *ctx, const wick_graph *graph, const wick_node *layer) {
  int64_t width = wick_dim(layer->in[0], -1);
  bool *is_inside = WICK_NEW(ctx, bool, graph->id_limit);
  wick_nodes found = {0};
  is_inside[layer->in[0]->id] = true;
  size_t pending = 1;
  for (wick_node *node = layer->in[0]; pending > 0; node = node->previous) {
    if (!is_inside[node->id])
      continue;
    pending--;
    WICK_EACH(user, node->users)
      if (*user != layer && (!is_inside[(*user)->id] || is_layer(*user)))
        return (wick_nodes){0};
    if (!is_layer(node) && !is_by_channel(node, width))
      return (wick_nodes){0};
    WICK_PUSH(ctx, &found, node);
    for (int i = 0; i < node->in_count && !is_layer(node); i++) {
      const wick_node *x = node->in[i];
      bool is_new = has_width(x, width) && !WICK_IS(x, constant) && !is_inside[x->id];
      is_inside[x->id] |= is_new;
      pending += is_new;
    }
  }
  return found;
}

bool wick_reads_neurons(wick_context *ctx, const wick_graph *graph, const wick_node *layer) {
  wick_context *scratch = wick_context_child(ctx);
  bool reads = is_layer(layer) && find_neurons(scratch, graph, layer).count > 0;
  wick_context_destroy(scratch);
  return reads;
}

static wick_node *pick(wick_builder *b, wick_node *constant, wick_node *indices, int axis) {
  return wick_fold(b, wick_take(b, constant, indices, axis));
}

/* `parts` has that of each operand that was split, by id. */
static wick_node *part_of(wick_builder *b, const wick_node *node, wick_node *indices,
                          wick_node *const *parts) {
  wick_node *operands[3];
  for (int i = 0; i < node->in_count; i++) {
    wick_node *x = node->in[i];
    if (is_layer(node))
      operands[i] = i == 0 ? x : pick(b, x, indices, 0);
    else if (!has_width(x, wick_dim(node, -1)))
      operands[i] = x;
    else
      operands[i] = WICK_IS(x, constant) ? pick(b, x, indices, wick_rank(x) - 1) : parts[x->id];
  }
  wick_attrs attrs = node->attrs;
  if (WICK_IS(node, reshape))
    attrs.shape.dims[attrs.shape.rank - 1] = wick_size(indices);
  return wick_rebuild(b, node, operands, &attrs);
}

/* What the neurons that are chosen, or else those that are not, add to the layer's result. */
static wick_node *share_of(wick_builder *b, wick_node *layer, wick_nodes neurons,
                           const bool *is_chosen, bool of_chosen) {
  WICK_LIST(int32_t) channels = {0};
  for (int32_t c = 0; c < wick_dim(layer->in[0], -1); c++)
    if (is_chosen[c] == of_chosen)
      WICK_PUSH(b->ctx, &channels, c);
  wick_type type = {WICK_I32, WICK_SHAPE((int64_t)channels.count)};
  wick_node *indices = wick_constant(b, (wick_tensor){type, channels.items});
  wick_node **parts = WICK_NEW(b->ctx, wick_node *, b->graph->id_limit);
  for (size_t i = neurons.count; i-- > 0;)
    parts[neurons.items[i]->id] = part_of(b, neurons.items[i], indices, parts);
  wick_node *weight = pick(b, layer->in[1], indices, 1);
  return wick_linear(b, parts[layer->in[0]->id], weight, of_chosen ? NULL : layer->in[2]);
}

void wick_split_neurons(wick_graph *graph, wick_node *layer, const wick_edit *edit) {
  wick_nodes neurons = is_layer(layer) ? find_neurons(graph->ctx, graph, layer) : (wick_nodes){0};
  size_t width = neurons.count ? (size_t)wick_dim(layer->in[0], -1) : 0;
  if (edit->count == 0 || edit->count >= width)
    return;
  bool *is_chosen = WICK_NEW(graph->ctx, bool, width);
  for (uint32_t i = 0; i < edit->count; i++)
    is_chosen[edit->channels[i] % width] = true;
  wick_builder b = wick_builder_before(graph, layer);
  wick_node *rest = share_of(&b, layer, neurons, is_chosen, false);
  wick_replace(graph, layer, wick_add(&b, rest, share_of(&b, layer, neurons, is_chosen, true)));
}
