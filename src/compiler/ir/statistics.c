#include "compiler/ir/statistics.h"

#include <float.h>
#include <math.h>

wick_node *wick_sum_of_products(wick_builder *b, wick_node *x, wick_node *y, wick_axes axes) {
  int bits = wick_widen(b);
  wick_node *total = wick_reduce(b, &wick_op_sum, wick_mul(b, x, y), axes);
  b->bits = bits;
  return total;
}

wick_node *wick_p_norm(wick_builder *b, wick_node *x, wick_axes axes, double p) {
  if (p == 2)
    return wick_unary(b, &wick_op_sqrt, wick_sum_of_products(b, x, x, axes));
  if (p == 0)
    return wick_reduce(b, &wick_op_sum, wick_cast(b, wick_truth(b, x), x->type.dtype), axes);
  x = wick_unary(b, &wick_op_abs, x);
  if (p == 1 || isinf(p))
    return wick_reduce(b, p == 1 ? &wick_op_sum : p > 0 ? &wick_op_amax : &wick_op_amin, x, axes);
  int bits = wick_widen(b);
  x = wick_reduce(b, &wick_op_sum, wick_with_scalar(b, &wick_op_pow, x, p), axes);
  b->bits = bits;
  return wick_with_scalar(b, &wick_op_pow, x, 1 / p);
}

wick_node *wick_limit_norm(wick_builder *b, wick_node *x, wick_axes axes, double p, double limit) {
  wick_node *norm = wick_p_norm(b, x, axes, p);
  wick_node *divisor = wick_plus(b, wick_clamp(b, norm, limit, INFINITY), 1e-7);
  wick_node *gain = wick_div(b, wick_scalar_like(b, norm, limit), divisor);
  wick_node *is_past = wick_with_scalar(b, &wick_op_gt, norm, limit);
  return wick_mul(b, x, wick_where(b, is_past, gain, wick_scalar_like(b, gain, 1)));
}

wick_node *wick_direction(wick_builder *b, wick_node *x, wick_axes axes, double epsilon) {
  int bits = wick_widen(b);
  wick_node *square =
      wick_clamp(b, wick_sum_of_products(b, x, x, axes), epsilon * epsilon, INFINITY);
  wick_node *factor = wick_unary(b, &wick_op_rsqrt, square);
  b->bits = bits;
  return wick_mul(b, x, factor);
}

wick_node *wick_inverse_length(wick_builder *b, const wick_op *reduction, wick_node *x,
                               wick_axes axes, double epsilon) {
  int bits = wick_widen(b);
  wick_node *square = wick_reduce(b, reduction, wick_mul(b, x, x), axes);
  square = wick_with_scalar(b, &wick_op_add, square, epsilon);
  wick_node *inverse = wick_unary(b, &wick_op_rsqrt, square);
  b->bits = bits;
  return inverse;
}

wick_node *wick_normalize_groups(wick_builder *b, wick_node *x, int64_t groups, double epsilon) {
  wick_shape shape = x->type.shape;
  wick_expect(b, shape.rank >= 2 && groups > 0 && shape.dims[1] % groups == 0);
  int64_t pixels = wick_elements_between(shape, 2, shape.rank);
  x = wick_reshape(b, x, WICK_SHAPE(shape.dims[0], groups, shape.dims[1] / groups, pixels));
  return wick_reshape(b, wick_normalize(b, x, WICK_AXIS(2) | WICK_AXIS(3), epsilon), shape);
}

wick_node *wick_log_sum_exp(wick_builder *b, wick_node *x, wick_axes axes) {
  /* An infinite peak would give NaN. */
  wick_node *peak = wick_clamp(b, wick_reduce(b, &wick_op_amax, x, axes), -FLT_MAX, FLT_MAX);
  int bits = wick_widen(b);
  wick_node *total = wick_unary(b, &wick_op_exp, wick_sub(b, x, peak));
  total = wick_reduce(b, &wick_op_sum, total, axes);
  b->bits = bits;
  return wick_add(b, peak, wick_unary(b, &wick_op_log, total));
}

wick_node *wick_log_add_exp(wick_builder *b, wick_node *x, wick_node *y) {
  wick_node *high = wick_binary(b, &wick_op_maximum, x, y);
  wick_node *low = wick_binary(b, &wick_op_minimum, x, y);
  wick_node *gap = wick_sub(b, low, wick_clamp(b, high, -FLT_MAX, FLT_MAX));
  return wick_add(b, high, wick_unary(b, &wick_op_log1p, wick_unary(b, &wick_op_exp, gap)));
}

/* Each round doubles the number of elements that every product covers. */
wick_node *wick_cumprod(wick_builder *b, wick_node *x, int axis) {
  for (int64_t shift = 1, size = wick_dim(x, axis); shift < size; shift *= 2)
    x = wick_mul(b, x,
                 wick_pad_axis(b, wick_slice(b, x, axis, 0, size - shift), axis, shift, 0, 1));
  return x;
}

wick_node *wick_running_total(wick_builder *b, wick_node *x, int axis, wick_running how) {
  int64_t size = wick_dim(x, axis);
  x = how.is_reversed ? wick_flip(b, x, axis) : x;
  if (how.is_exclusive && size > 0)
    x = wick_pad_axis(b, wick_slice(b, x, axis, 0, size - 1), axis, 1, 0, how.multiplies);
  x = how.multiplies ? wick_cumprod(b, x, axis) : wick_along(b, &wick_op_cumsum, x, axis);
  return how.is_reversed ? wick_flip(b, x, axis) : x;
}
