#include "compiler/legalize/integer_bounds.h"

#include <float.h>

#include "compiler/ir/ops/rules.h"

static wick_bound range_of(wick_dtype dtype) {
  if (wick_dtype_is_float(dtype))
    return (wick_bound){-FLT_MAX, FLT_MAX};
  return (wick_bound){(double)wick_dtype_min(dtype), (double)wick_dtype_max(dtype)};
}

static double magnitude(wick_bound x) {
  return fmax(-x.low, x.high);
}

static wick_bound sum(wick_bound x, wick_bound y) {
  return (wick_bound){x.low + y.low, x.high + y.high};
}

static wick_bound with_zero(wick_bound x) {
  return wick_bound_hull(x, (wick_bound){0, 0});
}

static wick_bound rounded(wick_bound x) {
  return (wick_bound){floor(x.low), ceil(x.high)};
}

static wick_bound least(wick_bound x, wick_bound y) {
  return (wick_bound){fmin(x.low, y.low), fmin(x.high, y.high)};
}

static wick_bound greatest(wick_bound x, wick_bound y) {
  return (wick_bound){fmax(x.low, y.low), fmax(x.high, y.high)};
}

/* A whole divisor is never less than 1 in size. */
static wick_bound quotient(wick_bound x, wick_bound y) {
  if (y.low < 0)
    return (wick_bound){-magnitude(x), magnitude(x)};
  double least = fmax(y.low, 1), most = fmax(y.high, 1);
  return (wick_bound){floor(x.low / (x.low < 0 ? least : most)),
                      trunc(x.high / (x.high < 0 ? most : least))};
}

static wick_bound powers_of_two(wick_bound exponent) {
  return (wick_bound){exp2(exponent.low), exp2(exponent.high)};
}

/* No bitwise operator sets a bit above the highest of its operands. */
static wick_bound same_bits(wick_bound x, wick_bound y) {
  wick_bound both = wick_bound_hull(x, y);
  double top = exp2(ceil(log2(fmax(-both.low, both.high + 1))));
  return (wick_bound){both.low < 0 ? -top : 0, top - 1};
}

static wick_bound masked(wick_bound x, wick_bound y) {
  if (x.low < 0 && y.low < 0)
    return same_bits(x, y);
  return (wick_bound){0, fmin(x.low < 0 ? INFINITY : x.high, y.low < 0 ? INFINITY : y.high)};
}

static wick_bound floored_rest(wick_bound divisor) {
  return with_zero((wick_bound){divisor.low + 1, divisor.high - 1});
}

/* Each use of an operand has its rank raised anew. */
static bool same_operand(const wick_node *a, const wick_node *b) {
  if (a == b || a->op != b->op || !wick_type_equal(a->type, b->type))
    return a == b;
  return WICK_IS(a, reshape) ? a->in[0] == b->in[0] : wick_same_constant(a, b);
}

wick_node *wick_modulus_of(const wick_node *node) {
  if (!WICK_IS(node, sub) || wick_is_float(node) || !WICK_IS(node->in[1], mul))
    return NULL;
  const wick_node *whole = node->in[1]->in[0];
  wick_node *divisor = node->in[1]->in[1];
  bool matches = WICK_IS(whole, floor_div) && same_operand(whole->in[0], node->in[0]) &&
                 same_operand(whole->in[1], divisor);
  return matches ? divisor : NULL;
}

static wick_bound of_integers(const wick_node *node, wick_bound x, wick_bound y) {
  if (WICK_IS(node, floor_div) || WICK_IS(node, trunc_div))
    return quotient(x, y);
  if (WICK_IS(node, remainder))
    return floored_rest(y);
  if (WICK_IS(node, fmod))
    return (wick_bound){x.low < 0 ? 1 - magnitude(y) : 0, x.high > 0 ? magnitude(y) - 1 : 0};
  if (WICK_IS(node, pow)) {
    double most = pow(fmax(magnitude(x), 1), fmax(y.high, 0));
    return (wick_bound){x.low < 0 ? -most : 0, most};
  }
  if (WICK_IS(node, shift_left))
    return wick_bound_product(x, powers_of_two(y));
  if (WICK_IS(node, shift_right) && y.low >= 0)
    return quotient(x, powers_of_two(y));
  if (WICK_IS(node, and))
    return masked(x, y);
  if (WICK_IS(node, or) || WICK_IS(node, xor))
    return same_bits(x, y);
  if (WICK_IS(node, not ) && node->type.dtype == WICK_I64)
    return (wick_bound){-x.high - 1, -x.low - 1};
  return WICK_UNBOUNDED;
}

static wick_bound of_elementwise(const wick_node *node, const wick_bound *bounds) {
  wick_bound x = bounds[node->in[WICK_IS(node, where)]->id];
  wick_bound y = bounds[node->in[node->in_count - 1]->id];
  if (wick_modulus_of(node))
    return floored_rest(bounds[wick_modulus_of(node)->id]);
  if (WICK_IS(node, add) || WICK_IS(node, sub))
    return sum(x, wick_bound_times(y, WICK_IS(node, add) ? 1 : -1));
  if (WICK_IS(node, mul))
    return wick_bound_product(x, y);
  if (WICK_IS(node, neg))
    return wick_bound_times(x, -1);
  if (WICK_IS(node, abs))
    return (wick_bound){0, magnitude(x)};
  if (WICK_IS(node, minimum))
    return least(x, y);
  if (WICK_IS(node, maximum))
    return greatest(x, y);
  if (WICK_IS(node, clamp))
    return least(greatest(x, (wick_bound){node->attrs.low, node->attrs.low}),
                 (wick_bound){node->attrs.high, node->attrs.high});
  if (WICK_IS(node, where))
    return wick_bound_hull(x, y);
  if (WICK_IS(node, sign) || WICK_IS(node, sigmoid) || WICK_IS(node, tanh))
    return (wick_bound){-1, 1};
  if (WICK_IS(node, cast) || WICK_IS(node, floor) || WICK_IS(node, ceil) || WICK_IS(node, round) ||
      WICK_IS(node, trunc))
    return rounded(x);
  return wick_is_float(node) ? WICK_UNBOUNDED : of_integers(node, x, y);
}

static wick_bound of_move(const wick_node *node, const wick_bound *bounds) {
  wick_bound bound = bounds[node->in[0]->id];
  if (node->attrs.accumulate)
    return sum(bound, wick_bound_times(with_zero(bounds[node->in[2]->id]),
                                       (double)wick_size(node->in[1])));
  for (int i = 1; i < node->in_count; i++)
    if (wick_moves_operand(node, i))
      bound = wick_bound_hull(bound, bounds[node->in[i]->id]);
  wick_bound fill = {node->attrs.value, node->attrs.value};
  return WICK_IS(node, pad) ? wick_bound_hull(bound, fill) : bound;
}

static wick_bound of_any(const wick_node *node, const wick_bound *bounds) {
  if (WICK_IS(node, constant) && (!wick_is_float(node) || wick_size(node) == 1))
    return wick_bound_of_tensor(&node->attrs.tensor);
  if (!wick_computes(node) || node->type.dtype == WICK_BOOL)
    return WICK_UNBOUNDED;
  if (wick_has(node, WICK_ELEMENTWISE))
    return of_elementwise(node, bounds);
  if (wick_has(node, WICK_MOVES))
    return of_move(node, bounds);
  wick_bound x = bounds[node->in[0]->id];
  if (WICK_IS(node, argmax) || WICK_IS(node, argmin) || WICK_IS(node, arg_largest) ||
      WICK_IS(node, arg_smallest))
    return (wick_bound){0, (double)wick_dim(node->in[0], node->attrs.axis) - 1};
  if (WICK_IS(node, amax) || WICK_IS(node, amin))
    return x;
  if (WICK_IS(node, sum))
    return wick_bound_times(with_zero(x), wick_group_size(node));
  if (WICK_IS(node, cumsum))
    return wick_bound_times(with_zero(x), (double)wick_dim(node, node->attrs.axis));
  if (WICK_IS(node, prod)) {
    double most = pow(fmax(magnitude(x), 1), wick_group_size(node));
    return (wick_bound){-most, most};
  }
  return WICK_UNBOUNDED;
}

wick_bound wick_integer_bound(const wick_node *node, const wick_bound *bounds) {
  if (wick_has(node, WICK_TUPLE))
    return (wick_bound){0};
  wick_bound bound = of_any(node, bounds), all = range_of(node->type.dtype);
  return bound.low <= bound.high && wick_lies_within(bound, all) ? bound : all;
}
