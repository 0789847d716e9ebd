/* Folding a gain and a shift for each channel into the weights of a neighbouring layer. New
 * constants are built each time, so weights that other layers share stay as they are. */
#include <math.h>

#include "compiler/ir/evaluate.h"
#include "compiler/ir/ops/ops.h"
#include "compiler/ir/shapes.h"
#include "compiler/passes/pass.h"

static bool is_layer(const wick_node *x) {
  return (WICK_IS(x, conv) || WICK_IS(x, conv_transpose) || WICK_IS(x, linear)) &&
         wick_is_float(x) && WICK_IS(x->in[1], constant) && WICK_IS(x->in[2], constant);
}

static int channel_axis(const wick_node *layer) {
  return WICK_IS(layer, linear) ? wick_rank(layer) - 1 : wick_channel_axis(layer);
}

/* `term` as a list of `count`, or NULL if it varies along another axis than `axis`. */
static wick_node *per_channel(wick_builder *b, wick_node *term, int axis, int64_t count) {
  if (wick_size(term) != wick_dim(term, axis))
    return NULL;
  return wick_broadcast(b, wick_reshape(b, term, WICK_SHAPE(wick_size(term))), WICK_SHAPE(count));
}

/* A layer's weight as [groups, outputs, inputs, taps]; if transposed, inputs before outputs. */
static wick_node *grouped_weight(wick_builder *b, const wick_node *layer) {
  wick_shape shape = layer->in[1]->type.shape;
  int64_t groups = layer->attrs.groups;
  return wick_reshape(b, layer->in[1],
                      WICK_SHAPE(groups, shape.dims[0] / groups, shape.dims[1],
                                 wick_elements_between(shape, 2, shape.rank)));
}

/* The grouped weight times `factors`, which run along the groups and `axis`. */
static wick_node *weight_times(wick_builder *b, const wick_node *layer, wick_node *factors,
                               int axis) {
  wick_node *weight = grouped_weight(b, layer);
  wick_shape shape = WICK_SHAPE(layer->attrs.groups, 1, 1, 1);
  shape.dims[axis] = wick_dim(weight, axis);
  return wick_mul(b, weight, wick_reshape(b, factors, shape));
}

static wick_node *with_weights(wick_builder *b, const wick_node *layer, wick_node *x,
                               wick_node *weight, wick_node *bias) {
  weight = wick_fold(b, wick_reshape(b, weight, layer->in[1]->type.shape));
  bias = wick_fold(b, bias);
  return wick_rebuild(b, layer, (wick_node *[]){x, weight, bias}, NULL);
}

/* layer(x, W, b) * gain + shift = layer(x, gain * W, gain * b + shift) */
static wick_node *fold_into_layer(wick_builder *b, const wick_node *layer, wick_affine terms) {
  int axis = channel_axis(layer);
  wick_node *gain = per_channel(b, terms.gain, axis, wick_dim(layer, axis));
  wick_node *shift = per_channel(b, terms.shift, axis, wick_dim(layer, axis));
  if (!gain || !shift)
    return NULL;
  wick_node *weight = wick_is_all(terms.gain, 1)
                          ? layer->in[1]
                          : weight_times(b, layer, gain, WICK_IS(layer, conv_transpose) ? 2 : 1);
  wick_node *bias = wick_add(b, wick_mul(b, layer->in[2], gain), shift);
  return with_weights(b, layer, layer->in[0], weight, bias);
}

/* Rewrites a term of `view` as one of the view's operand. NULL if that cannot be said. */
static wick_node *behind_view(wick_builder *b, const wick_node *view, wick_node *term) {
  wick_shape shape;
  if (WICK_IS(view, permute))
    return wick_fold(b, wick_permute(b, term, wick_inverse_order(view->attrs.order)));
  if (!wick_reshape_broadcast(term->type.shape, view->type.shape, view->in[0]->type.shape, &shape))
    return NULL;
  return wick_fold(b, wick_reshape(b, term, shape));
}

/* x * gain + shift, if x is a layer, perhaps behind views, that nothing else reads. */
static wick_node *fold_backwards(wick_builder *b, const wick_node *step, const wick_node *x,
                                 wick_affine terms) {
  if (!wick_only_user(x) || !terms.gain || !terms.shift || x->quant.scale != 0)
    return NULL;
  if (is_layer(x))
    return wick_may_merge(b->graph, x, step) ? fold_into_layer(b, x, terms) : NULL;
  if (!WICK_IS(x, reshape) && !WICK_IS(x, permute))
    return NULL;
  terms.gain = behind_view(b, x, terms.gain);
  terms.shift = behind_view(b, x, terms.shift);
  wick_node *folded = fold_backwards(b, step, x->in[0], terms);
  return folded ? wick_rebuild(b, x, &folded, NULL) : NULL;
}

static bool is_affine_step(const wick_node *node) {
  return (WICK_IS(node, mul) || WICK_IS(node, add)) && wick_is_float(node) &&
         wick_size(node->in[0]) == wick_size(node) && wick_is_finite_constant(node->in[1]);
}

/* QAT leaves a gain and a shift between a layer's rounding and its norm. That rounding also clips,
 * which the later layers were trained on, so the steps join the norm and not the layer. */
static wick_node *join_steps(wick_builder *b, const wick_node *norm, wick_affine terms) {
  wick_node *x = norm->in[0];
  for (; is_affine_step(x) && wick_only_user(x) && x->quant.scale == 0 &&
         wick_may_merge(b->graph, x, norm) &&
         wick_size(x->in[1]) == wick_dim(x->in[1], norm->attrs.axis);
       x = x->in[0]) {
    wick_node *product = wick_mul(b, terms.gain, x->in[1]);
    if (WICK_IS(x, mul))
      terms.gain = wick_fold(b, product);
    else
      terms.shift = wick_fold(b, wick_add(b, terms.shift, product));
  }
  if (x == norm->in[0] || x->quant.scale == 0 || wick_predates(b->graph, 2))
    return NULL;
  return wick_add(b, wick_mul(b, x, terms.gain), terms.shift);
}

static wick_node *fold_batch_norm(wick_builder *b, wick_node *node) {
  if (!WICK_IS(node, batch_norm) || !wick_only_user(node->in[0]))
    return NULL;
  wick_affine terms = wick_batch_norm_terms(b, node);
  terms.gain = wick_fold(b, terms.gain);
  terms.shift = wick_fold(b, terms.shift);
  if (is_affine_step(node->in[0]) && terms.gain && terms.shift)
    return join_steps(b, node, terms);
  return fold_backwards(b, node, node->in[0], terms);
}

const wick_pass wick_pass_fold_bn = {
    .name = "fold-bn",
    .summary = "folds a batch norm into the convolution or linear layer before it",
    .rule = fold_batch_norm,
    .requires_before = {&wick_pass_simplify},
    .enters_bodies = true,
};

static wick_node *fold_step_backwards(wick_builder *b, const wick_node *node) {
  wick_node *neutral = wick_scalar_like(b, node, WICK_IS(node, mul) ? 0 : 1);
  return fold_backwards(b, node, node->in[0],
                        WICK_IS(node, mul) ? (wick_affine){node->in[1], neutral}
                                           : (wick_affine){neutral, node->in[1]});
}

/* Below half a step of an input whose scale is given. The first recipes folded such a shift into a
 * padded layer, although that changes the border. */
static bool is_slight(const wick_node *shift) {
  const wick_node *x = shift->in[0];
  while (WICK_IS(x, permute))
    x = x->in[0];
  bool is_within = x->integer_io != 0;
  for (int64_t i = 0; i < wick_size(shift->in[1]) && is_within; i++)
    is_within = fabs(wick_tensor_get(&shift->in[1]->attrs.tensor, i)) <= 0.501 * x->quant.scale;
  return is_within;
}

static bool takes_step(const wick_graph *graph, const wick_node *layer, const wick_node *step) {
  bool is_padded = wick_has_padding(&layer->attrs.window);
  return is_layer(layer) && !WICK_IS(layer, conv_transpose) && wick_may_merge(graph, layer, step) &&
         wick_size(step->in[1]) == wick_dim(step->in[1], channel_axis(layer)) &&
         !(WICK_IS(step, add) && is_padded && !(wick_predates(graph, 2) && is_slight(step)));
}

/* layer(x * gain, W, b) = layer(x, W * gain, b), and layer(x + shift, W, b) = layer(x, W, b + W *
 * shift) without padding. This only pays if the step then goes, so all its users must take it. */
static wick_node *fold_step_forwards(wick_builder *b, const wick_node *layer) {
  const wick_node *step = layer->in[0];
  if (!is_affine_step(step) || step->quant.scale != 0)
    return NULL;
  WICK_EACH(user, step->users)
    if (!takes_step(b->graph, *user, step))
      return NULL;
  int axis = channel_axis(layer);
  wick_node *product =
      weight_times(b, layer, per_channel(b, step->in[1], axis, wick_dim(step, axis)), 2);
  if (WICK_IS(step, mul))
    return with_weights(b, layer, step->in[0], product, layer->in[2]);
  wick_node *sums = wick_reduce(b, &wick_op_sum, product, WICK_AXIS(2) | WICK_AXIS(3));
  wick_node *bias = wick_add(b, layer->in[2], wick_reshape(b, sums, layer->in[2]->type.shape));
  return with_weights(b, layer, step->in[0], layer->in[1], bias);
}

/* An epsilon keeps a logarithm or a root finite. In a bias it would be rounded away. */
static bool is_epsilon(const wick_graph *graph, const wick_node *step) {
  const wick_node *user = wick_only_user(step);
  return user && WICK_IS(step, add) && wick_size(step->in[1]) == 1 &&
         wick_has(user, WICK_STEEP_AT_ZERO) && !wick_predates(graph, 2);
}

static wick_node *fold_backwards_rule(wick_builder *b, wick_node *node) {
  return is_affine_step(node) && !is_epsilon(b->graph, node) ? fold_step_backwards(b, node) : NULL;
}

static wick_node *fold_forwards_rule(wick_builder *b, wick_node *node) {
  return is_layer(node) ? fold_step_forwards(b, node) : NULL;
}

static void fold_affine(wick_graph *graph) {
  wick_rewrite(graph, fold_backwards_rule);
  while (wick_rewrite(graph, fold_forwards_rule)) {
  }
}

const wick_pass wick_pass_fold_affine = {
    .name = "fold-affine",
    .summary = "folds constant gains and shifts into the layer before or after them",
    .run = fold_affine,
    .requires_before = {&wick_pass_simplify},
    .enters_bodies = true,
};
