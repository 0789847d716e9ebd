/* A gain and a shift for each channel are one depthwise convolution. That is one pass and one
 * rounding instead of two, and each gain has a scale of its own. Even a lone shift gains, as an
 * elementwise operator reads its constant from flash again for every row. */
#include "compiler/ir/evaluate.h"
#include "compiler/ir/ops/ops.h"
#include "compiler/ir/quant.h"
#include "compiler/legalize/passes.h"
#include "compiler/policy/policy.h"

enum { MANY_ROWS = 16 };

/* Whether it is op(x, c), where c is finite and varies along the last axis at most. */
static bool is_step(const wick_node *node, const wick_op *op) {
  if (node->op != op || node->type.dtype != WICK_F32 || wick_rank(node) == 0 ||
      wick_is_prescribed(node))
    return false;
  const wick_node *c = node->in[1];
  return wick_size(c) == wick_dim(c, -1) && wick_size(node->in[0]) == wick_size(node) &&
         wick_is_finite_constant(c);
}

static wick_node *as_list(wick_builder *b, wick_node *c, wick_shape shape) {
  c = wick_broadcast(b, wick_reshape(b, c, WICK_SHAPE(wick_size(c))), WICK_SHAPE(shape.dims[0]));
  return wick_fold(b, wick_reshape(b, c, shape));
}

/* One of `gain` and `shift` may be NULL. */
static wick_node *convolve(wick_builder *b, wick_node *x, wick_node *gain, wick_node *shift) {
  wick_shape shape = x->type.shape;
  int64_t channels = wick_dim(x, -1), width = shape.rank > 1 ? wick_dim(x, -2) : 1;
  int64_t height = wick_elements_between(shape, 0, WICK_MAX(shape.rank - 2, 0));
  if (wick_size(gain ? gain : shift) <= 1 ||
      WICK_MAX(WICK_MAX(height, width), channels) > WICK_NPU_AXIS)
    return NULL;
  x = wick_reshape(b, x, WICK_SHAPE(1, height, width, channels));
  wick_node *weight =
      as_list(b, gain ? gain : wick_scalar_like(b, x, 1), WICK_SHAPE(channels, 1, 1, 1));
  wick_node *bias = shift ? as_list(b, shift, WICK_SHAPE(channels)) : NULL;
  x = wick_convolve(b, &wick_op_conv, x, weight, bias,
                    &(wick_attrs){.groups = channels, .nhwc = true});
  return wick_reshape(b, x, shape);
}

static bool joins_shift(const wick_graph *graph, const wick_node *mul) {
  const wick_node *user = wick_only_user(mul);
  return user && is_step(user, &wick_op_add) && mul->quant.scale == 0 &&
         wick_may_merge(graph, mul, user);
}

/* A mask's huge numbers are for the quantizer to narrow, which it cannot do in a bias. */
static bool is_moderate(const wick_node *shift) {
  wick_range range = wick_range_of(&shift->attrs.tensor);
  return range.low > WICK_UNMASKED_ABOVE && range.high < -WICK_UNMASKED_ABOVE;
}

static wick_node *affine_to_depthwise(wick_builder *b, wick_node *node) {
  if (!b->graph->target->is_quantized || (wick_falls_back(node) && !wick_predates(b->graph, 2)))
    return NULL;
  if (is_step(node, &wick_op_mul))
    return joins_shift(b->graph, node) ? NULL : convolve(b, node->in[0], node->in[1], NULL);
  if (WICK_IS(node, add) && is_step(node->in[0], &wick_op_mul) &&
      joins_shift(b->graph, node->in[0]))
    return convolve(b, node->in[0]->in[0], node->in[0]->in[1], node->in[1]);
  bool is_reread = is_step(node, &wick_op_add) && wick_size(node) >= MANY_ROWS * wick_dim(node, -1);
  return is_reread && is_moderate(node->in[1]) ? convolve(b, node->in[0], NULL, node->in[1]) : NULL;
}

const wick_pass wick_pass_affine_to_depthwise = {
    .name = "affine-to-depthwise",
    .summary = "makes a depthwise convolution of a constant gain and shift for each channel",
    .rule = affine_to_depthwise,
    .requires_before = {&wick_pass_fold_affine, &wick_pass_choose_layout},
};
