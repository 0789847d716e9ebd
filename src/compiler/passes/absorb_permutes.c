/* A permute that only shuffles a layer's channels can shuffle its weights instead. */
#include "compiler/ir/evaluate.h"
#include "compiler/ops/ops.h"
#include "compiler/passes/pass.h"

static wick_node *behind_reshape(wick_node *x) {
  return WICK_IS(x, reshape) ? x->in[0] : x;
}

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

static wick_node *absorb_before(wick_builder *b, const wick_node *layer) {
  const wick_node *permute = behind_reshape(layer->in[0]);
  wick_node *places =
      WICK_IS(permute, permute) ? shuffle_of(b, permute, wick_dim(layer->in[0], 3), true) : NULL;
  if (!places)
    return NULL;
  wick_node *x = wick_reshape(b, permute->in[0], layer->in[0]->type.shape);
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

static wick_node *absorb_permute(wick_builder *b, wick_node *node) {
  if (is_dense_layer(node))
    return absorb_before(b, node);
  wick_node *shuffled = WICK_IS(node, permute) ? shuffle_outputs(b, node->in[0], node) : NULL;
  return shuffled ? wick_reshape(b, shuffled, node->type.shape) : NULL;
}

const wick_pass wick_pass_absorb_permutes = {
    .name = "absorb-permutes",
    .summary = "folds a shuffle of channels, such as a flattening's, into a layer's weights",
    .rule = absorb_permute,
};
