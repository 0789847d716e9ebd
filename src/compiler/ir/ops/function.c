/* A function of one value, applied to each element. */
#include "compiler/ir/evaluate.h"
#include "compiler/ir/ops/support.h"
#include "compiler/policy/policy.h"

enum { EVEN_POINTS = 1024, POINTS_PER_OCTAVE = 8, OCTAVES = 16, FINEST_OCTAVE = -2 };

/* The body is written for one element of rank 0. */
static wick_type infer_function(wick_context *ctx, const wick_node *node) {
  const wick_graph *body = node->attrs.body;
  wick_type element = {node->in[0]->type.dtype, WICK_SCALAR_SHAPE};
  REQUIRE(body && body->inputs.count == 1 && body->outputs.count == 1 &&
              wick_type_equal(body->inputs.items[0]->type, element) &&
              wick_type_equal(body->outputs.items[0]->type, element),
          "a body from one element to one element");
  WICK_EACH_NODE(step, body)
    REQUIRE(wick_rank(step) == 0 && (wick_has(step, WICK_ELEMENTWISE) || WICK_IS(step, constant) ||
                                     WICK_IS(step, input) || WICK_IS(step, output)),
            "an elementwise body");
  return node->in[0]->type;
}

static wick_node *expand_function(wick_builder *b, const wick_node *node) {
  const wick_graph *body = node->attrs.body;
  wick_node **values = WICK_NEW(b->ctx, wick_node *, body->id_limit);
  WICK_EACH_NODE(step, body) {
    wick_node *operands[3];
    for (int i = 0; i < step->in_count; i++)
      operands[i] = wick_raise_rank(b, values[step->in[i]->id], wick_rank(node));
    values[step->id] = WICK_IS(step, input)    ? node->in[0]
                       : WICK_IS(step, output) ? operands[0]
                                               : wick_rebuild(b, step, operands, NULL);
  }
  return wick_broadcast(b, values[body->outputs.items[0]->id], node->type.shape);
}

/* Found by sampling, at many more points than a table has entries. */
static wick_bound bound_function(wick_context *ctx, const wick_node *node,
                                 const wick_bound *bounds) {
  enum { POINTS = 4097 };
  wick_bound x = bounds[node->in[0]->id];
  if (!wick_is_bounded(x))
    return WICK_UNBOUNDED;
  wick_context *scratch = wick_context_child(ctx);
  wick_tensor points = wick_tensor_new(scratch, WICK_F32, WICK_SHAPE(POINTS));
  for (int i = 0; i < POINTS; i++)
    wick_tensor_set(&points, i, x.low + (x.high - x.low) * i / (POINTS - 1));
  wick_bound bound = wick_bound_of_tensor(wick_apply_to_tensor(scratch, node, points));
  wick_context_destroy(scratch);
  return bound;
}

static float low_without_masks(const wick_extremes *e) {
  return wick_has_low_masks(e) ? e->unmasked.low : e->all.low;
}

/* These lie closer together than a table's entries, and reach out to any mask. */
static wick_tensor test_points(wick_context *ctx, const wick_extremes *e) {
  wick_range all = {fmaxf(e->all.low, -WICK_HUGE), fminf(e->all.high, WICK_HUGE)};
  wick_range even = {fmaxf(low_without_masks(e), e->finite.low), e->finite.high};
  int count = EVEN_POINTS + 2 * (POINTS_PER_OCTAVE * OCTAVES + 1);
  wick_tensor points = wick_tensor_new(ctx, WICK_F32, WICK_SHAPE(count));
  float *x = points.data;
  for (int i = 0; i < EVEN_POINTS; i++)
    *x++ = wick_clamp_to(even.low + (even.high - even.low) * (float)i / (EVEN_POINTS - 1), all);
  for (int i = 0; i < POINTS_PER_OCTAVE * OCTAVES; i++) {
    float magnitude = ldexpf(1 + (float)(i % POINTS_PER_OCTAVE) / POINTS_PER_OCTAVE,
                             FINEST_OCTAVE + i / POINTS_PER_OCTAVE);
    *x++ = wick_clamp_to(magnitude, all);
    *x++ = wick_clamp_to(-magnitude, all);
  }
  x[0] = all.low;
  x[1] = all.high;
  wick_sort_floats(points.data, (size_t)count);
  return points;
}

/* Between the ends at which the function is flat to within its result's precision. */
static wick_range need_of_function(const wick_demand *demand, const wick_node *node, int index) {
  const wick_extremes *e = &demand->extremes[node->in[index]->id];
  if (!(e->finite.low < e->finite.high))
    return WICK_ALL_VALUES;
  wick_context *scratch = wick_context_child(demand->ctx);
  wick_tensor points = test_points(scratch, e);
  const float *x = points.data, *y = wick_apply_to_tensor(scratch, node, points)->data;
  wick_range held = demand->range, need = WICK_ALL_VALUES;
  float tolerance = ldexpf(held.high - held.low, -demand->precision);
  int64_t last = points.type.shape.dims[0] - 1, low = 0, high = last;
  float at_low = wick_clamp_to(y[0], held), at_high = wick_clamp_to(y[last], held);
  while (low < last && fabsf(wick_clamp_to(y[low + 1], held) - at_low) <= tolerance)
    low++;
  while (high > 0 && fabsf(wick_clamp_to(y[high - 1], held) - at_high) <= tolerance)
    high--;
  if (low < high && x[low] > x[0])
    need.low = x[low] - WICK_FLAT_MARGIN * fabsf(x[low]);
  if (low < high && x[high] < x[last])
    need.high = x[high] + WICK_FLAT_MARGIN * fabsf(x[high]);
  wick_context_destroy(scratch);
  return need;
}

const wick_op wick_op_function = {
    .name = "function",
    .operands = 1,
    .attrs = "body",
    .traits = WICK_ELEMENTWISE,
    .infer = infer_function,
    .expand = expand_function,
    .rules = {bound_function, need_of_function},
};
