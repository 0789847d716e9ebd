#include "compiler/ir/activations.h"

#include <math.h>

wick_node *wick_by_limit(wick_builder *b, wick_node *x, double limit, wick_node *above,
                         wick_node *below) {
  return wick_where(b, wick_with_scalar(b, &wick_op_gt, x, limit), above, below);
}

/* Two operators suffice if no slope is above 1. */
static wick_node *leak(wick_builder *b, wick_node *x, wick_node *slope, bool is_gentle) {
  if (is_gentle)
    return wick_binary(b, &wick_op_maximum, x, wick_mul(b, x, slope));
  wick_node *negative = wick_mul(b, wick_clamp(b, x, -INFINITY, 0), slope);
  return wick_add(b, wick_clamp(b, x, 0, INFINITY), negative);
}

wick_node *wick_leaky_relu(wick_builder *b, wick_node *x, double slope) {
  return leak(b, x, wick_scalar_like(b, x, slope), slope > 0 && slope <= 1);
}

wick_node *wick_prelu(wick_builder *b, wick_node *x, wick_node *slopes, int axis) {
  bool is_gentle = WICK_IS(slopes, constant);
  for (int64_t i = 0; is_gentle && i < wick_size(slopes); i++)
    is_gentle = wick_tensor_get(&slopes->attrs.tensor, i) <= 1;
  if (wick_rank(slopes) == 1)
    slopes = wick_lay_along(b, slopes, axis, wick_rank(x));
  return leak(b, x, slopes, is_gentle);
}

wick_node *wick_elu(wick_builder *b, wick_node *x, double alpha, double scale, double input_scale) {
  wick_node *negative = wick_unary(b, &wick_op_expm1, wick_scale(b, x, input_scale));
  negative = wick_scale(b, negative, alpha * scale);
  return wick_by_limit(b, x, 0, wick_scale(b, x, scale), negative);
}

wick_node *wick_hard_sigmoid(wick_builder *b, wick_node *x) {
  return wick_with_scalar(b, &wick_op_div, wick_clamp(b, wick_plus(b, x, 3), 0, 6), 6);
}

wick_node *wick_hard_swish(wick_builder *b, wick_node *x) {
  return wick_mul(b, x, wick_hard_sigmoid(b, x));
}

wick_node *wick_gelu(wick_builder *b, wick_node *x, bool by_tanh) {
  wick_node *step;
  if (by_tanh) {
    wick_node *cubic = wick_mul(b, x, wick_plus(b, wick_scale(b, wick_mul(b, x, x), 0.044715), 1));
    step = wick_unary(b, &wick_op_tanh, wick_scale(b, cubic, sqrt(M_2_PI)));
  } else {
    step = wick_unary(b, &wick_op_erf, wick_scale(b, x, M_SQRT1_2));
  }
  return wick_mul(b, x, wick_scale(b, wick_plus(b, step, 1), 0.5));
}

wick_node *wick_softplus(wick_builder *b, wick_node *x, double beta, double limit) {
  wick_node *steep = wick_scale(b, x, beta);
  wick_node *curve = wick_unary(b, &wick_op_log1p, wick_unary(b, &wick_op_exp, steep));
  return wick_by_limit(b, steep, limit, x, wick_scale(b, curve, 1 / beta));
}

wick_node *wick_mish(wick_builder *b, wick_node *x) {
  return wick_mul(b, x, wick_unary(b, &wick_op_tanh, wick_softplus(b, x, 1, 20)));
}
