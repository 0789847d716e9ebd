/* Interval arithmetic, operator by operator. */
#include <math.h>

#include "compiler/ir/evaluate.h"
#include "compiler/ops/ops.h"
#include "compiler/quantize/given.h"

enum { FUNCTION_POINTS = 4097 };
static const wick_bound UNBOUNDED = {-INFINITY, INFINITY}, NOTHING = {INFINITY, -INFINITY};

static wick_bound hull(wick_bound a, wick_bound b) {
  return (wick_bound){fmin(a.low, b.low), fmax(a.high, b.high)};
}

static wick_bound times(wick_bound a, double factor) {
  return (wick_bound){fmin(a.low * factor, a.high * factor), fmax(a.low * factor, a.high * factor)};
}

static wick_bound product(wick_bound a, wick_bound b) {
  return hull(times(a, b.low), times(a, b.high));
}

static wick_bound of_tensor(const wick_tensor *tensor) {
  wick_bound bound = NOTHING;
  for (int64_t i = 0, count = wick_elements(tensor->type.shape); i < count; i++) {
    double value = wick_tensor_get(tensor, i);
    if (isfinite(value))
      bound = hull(bound, (wick_bound){value, value});
  }
  return bound;
}

static wick_bound of_conv(const wick_node *conv, wick_bound x) {
  if (!WICK_IS(conv->in[1], constant) || !WICK_IS(conv->in[2], constant))
    return UNBOUNDED;
  const float *weights = conv->in[1]->attrs.tensor.data, *bias = conv->in[2]->attrs.tensor.data;
  int64_t channels = wick_size(conv->in[2]), count = wick_size(conv->in[1]) / channels;
  x = hull(x, (wick_bound){0});
  wick_bound bound = NOTHING;
  for (int64_t c = 0; c < channels; c++) {
    wick_bound sum = {bias[c], bias[c]};
    for (int64_t i = 0; i < count; i++) {
      wick_bound term = times(x, weights[c * count + i]);
      sum = (wick_bound){sum.low + term.low, sum.high + term.high};
    }
    bound = hull(bound, sum);
  }
  return bound;
}

/* A table has far fewer entries than these points. */
static wick_bound of_function(wick_context *ctx, const wick_node *function, wick_bound x) {
  wick_context *scratch = wick_context_child(ctx);
  wick_tensor points = wick_tensor_new(scratch, WICK_F32, WICK_SHAPE(FUNCTION_POINTS));
  for (int i = 0; i < FUNCTION_POINTS; i++)
    wick_tensor_set(&points, i, x.low + (x.high - x.low) * i / (FUNCTION_POINTS - 1));
  wick_bound bound = of_tensor(wick_apply_to_tensor(scratch, function, points));
  wick_context_destroy(scratch);
  return bound;
}

static wick_bound of_selection(const wick_node *node, const wick_bound *bounds) {
  wick_bound bound =
      WICK_IS(node, pad) ? (wick_bound){node->attrs.value, node->attrs.value} : NOTHING;
  for (int i = 0; i < node->in_count; i++)
    if (wick_is_float(node->in[i]))
      bound = hull(bound, bounds[node->in[i]->id]);
  return bound;
}

wick_bound wick_bound_of(wick_context *ctx, const wick_node *node, const wick_bound *bounds) {
  if (WICK_IS(node, constant))
    return of_tensor(&node->attrs.tensor);
  if (node->in_count == 0 || node->attrs.accumulate)
    return UNBOUNDED;
  if (wick_has(node, WICK_MOVES | WICK_PINNED) || WICK_IS(node, avg_pool) ||
      WICK_IS(node, max_pool) || WICK_IS(node, resize) || WICK_IS(node, mean) ||
      WICK_IS(node, amax) || WICK_IS(node, amin) || WICK_IS(node, minimum) ||
      WICK_IS(node, maximum) || WICK_IS(node, where))
    return of_selection(node, bounds);
  if (WICK_IS(node, cast) && wick_dtype_size(node->in[0]->type.dtype) <= 2)
    return (wick_bound){(double)wick_dtype_min(node->in[0]->type.dtype),
                        (double)wick_dtype_max(node->in[0]->type.dtype)};
  if (WICK_IS(node, softmax) || WICK_IS(node, masked_softmax))
    return (wick_bound){0, 1};

  wick_bound x = bounds[node->in[0]->id], y = bounds[node->in[node->in_count - 1]->id];
  double terms = 1;
  for (int axis = 0; axis < wick_rank(node->in[0]); axis++)
    terms *= node->attrs.axes & WICK_AXIS(axis) ? (double)wick_dim(node->in[0], axis) : 1;
  if (WICK_IS(node, normalize) || WICK_IS(node, rms_normalize))
    return (wick_bound){-sqrt(terms), sqrt(terms)};
  if (WICK_IS(node, clamp))
    return (wick_bound){fmin(fmax(x.low, node->attrs.low), node->attrs.high),
                        fmin(fmax(x.high, node->attrs.low), node->attrs.high)};
  if (!isfinite(x.high - x.low) || !isfinite(y.high - y.low))
    return UNBOUNDED;
  if (WICK_IS(node, add))
    return (wick_bound){x.low + y.low, x.high + y.high};
  if (WICK_IS(node, sub))
    return (wick_bound){x.low - y.high, x.high - y.low};
  if (WICK_IS(node, mul))
    return product(x, y);
  if (WICK_IS(node, div) && y.low * y.high > 0)
    return product(x, (wick_bound){1 / y.high, 1 / y.low});
  if (WICK_IS(node, rms))
    return (wick_bound){0, sqrt(product(x, x).high + node->attrs.epsilon)};
  if (WICK_IS(node, sum))
    return times(x, terms);
  if (WICK_IS(node, matmul))
    return times(product(x, y), (double)wick_dim(node->in[0], 2));
  if (WICK_IS(node, log_softmax))
    return (wick_bound){x.low - x.high - log((double)wick_dim(node, node->attrs.axis)), 0};
  if (WICK_IS(node, conv))
    return of_conv(node, x);
  return WICK_IS(node, function) ? of_function(ctx, node, x) : UNBOUNDED;
}
