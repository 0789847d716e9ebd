/* A permute that only shuffles a layer's channels can shuffle its weights instead. */
#include "compiler/ir/evaluate.h"
#include "compiler/ir/ops/ops.h"
#include "compiler/ir/shapes.h"
#include "compiler/passes/pass.h"

static bool is_dense_layer(const wick_node *x) {
  return WICK_IS(x, conv) && x->attrs.nhwc && x->attrs.groups == 1 && WICK_IS(x->in[1], constant) &&
         WICK_IS(x->in[2], constant);
}

/* If `permute` moves elements only within runs of `channels`, gives a tensor of where each element
 * of a run comes from, or with `inverse` where it goes. */
static wick_node *shuffle_of(wick_builder *b, const wick_node *permute, int64_t channels,
                             bool inverse) {
  wick_shape shape = permute->in[0]->type.shape, order = permute->attrs.order;
  int first = 0;
  while (order.dims[first] == first && first + 1 < order.rank)
    first++;
  int64_t moved = wick_elements_between(shape, first, shape.rank);
  if (channels % moved != 0)
    return NULL;
  for (int axis = 0; axis < first; axis++)
    shape.dims[axis] = 1;
  wick_tensor positions = wick_tensor_new(b->ctx, WICK_I32, shape);
  for (int64_t i = 0; i < moved; i++)
    wick_tensor_set_int(&positions, i, i);
  positions = wick_tensor_permute(b->ctx, positions, order);

  wick_tensor shuffle = wick_tensor_new(b->ctx, WICK_I32, WICK_SHAPE(channels));
  for (int64_t to = 0; to < channels; to++) {
    int64_t from = to / moved * moved + wick_tensor_get_int(&positions, to % moved);
    wick_tensor_set_int(&shuffle, inverse ? from : to, inverse ? to : from);
  }
  return wick_constant(b, shuffle);
}

/* The order that moves only the axes from `first` on, into the sequence that `order` gives them. */
static wick_shape among_last(wick_shape order, int first) {
  wick_shape inner = wick_identity_order(order.rank);
  for (int i = 0, place = first; i < order.rank; i++)
    if (order.dims[i] >= first)
      inner.dims[place++] = order.dims[i];
  return inner;
}

/* Only the last step of a permute, in which the axes of the channels find their order, is
 * absorbed. For a pixel unshuffle, what is left moves whole runs of channels. */
static wick_node *absorb_before(wick_builder *b, const wick_node *layer) {
  const wick_node *permute = wick_unreshaped(layer->in[0]);
  if (!WICK_IS(permute, permute) || wick_size(permute) == 0)
    return NULL;
  wick_shape shape = permute->type.shape, back = wick_inverse_order(permute->attrs.order);
  int64_t channels = wick_dim(layer->in[0], 3);
  int first = 0;
  while (channels % wick_elements_between(shape, first, shape.rank) != 0)
    first++;
  wick_shape undo = among_last(back, first);
  /* Where others read the whole permute, a part of it would be one more. */
  bool is_whole = wick_orders_agree(shape, undo, back);
  if (wick_orders_agree(shape, undo, wick_identity_order(shape.rank)) ||
      !(is_whole || (wick_only_user(permute) && wick_only_user(layer->in[0]))))
    return NULL;
  wick_node *x = wick_permute(b, permute->in[0], wick_permuted(permute->attrs.order, undo));
  wick_node *places = shuffle_of(b, wick_permute(b, x, wick_inverse_order(undo)), channels, true);
  x = wick_reshape(b, x, layer->in[0]->type.shape);
  wick_node *weight = wick_fold(b, wick_take(b, layer->in[1], places, 1));
  return wick_rebuild(b, layer, (wick_node *[]){x, weight, layer->in[2]}, NULL);
}

/* An activation between the two does not mind the order. */
static wick_node *shuffle_outputs(wick_builder *b, const wick_node *x, const wick_node *permute) {
  if (!wick_only_user(x))
    return NULL;
  if (WICK_IS(x, reshape) || (wick_has(x, WICK_ELEMENTWISE) && x->in_count == 1)) {
    wick_node *shuffled = shuffle_outputs(b, x->in[0], permute);
    return shuffled ? wick_rebuild(b, x, &shuffled, NULL) : NULL;
  }
  wick_node *sources = is_dense_layer(x) ? shuffle_of(b, permute, wick_dim(x, 3), false) : NULL;
  if (!sources)
    return NULL;
  wick_node *weight = wick_fold(b, wick_take(b, x->in[1], sources, 0));
  wick_node *bias = wick_fold(b, wick_take(b, x->in[2], sources, 0));
  return wick_rebuild(b, x, (wick_node *[]){x->in[0], weight, bias}, NULL);
}

/* A pixel shuffle moves pixels too, but far faster once the channels are in their final order. */
static wick_node *absorb_inner_part(wick_builder *b, const wick_node *node) {
  wick_node *x = node->in[0];
  wick_shape order = node->attrs.order;
  for (int first = 1; first < order.rank - 1; first++) {
    wick_shape inner = among_last(order, first);
    if (wick_orders_agree(x->type.shape, inner, wick_identity_order(order.rank)))
      break;
    wick_node part = *node;
    part.attrs.order = inner;
    wick_node *shuffled = shuffle_outputs(b, x, &part);
    if (shuffled)
      return wick_permute(b, wick_reshape(b, shuffled, wick_permuted(x->type.shape, inner)),
                          wick_permuted(wick_inverse_order(inner), order));
  }
  return NULL;
}

static wick_node *absorb_permute(wick_builder *b, wick_node *node) {
  if (is_dense_layer(node))
    return absorb_before(b, node);
  if (!WICK_IS(node, permute))
    return NULL;
  wick_node *shuffled = shuffle_outputs(b, node->in[0], node);
  return shuffled ? wick_reshape(b, shuffled, node->type.shape) : absorb_inner_part(b, node);
}

const wick_pass wick_pass_absorb_permutes = {
    .name = "absorb-permutes",
    .summary = "folds a shuffle of channels, such as a flattening's, into a layer's weights",
    .rule = absorb_permute,
    .requires_before = {&wick_pass_choose_layout},
};
