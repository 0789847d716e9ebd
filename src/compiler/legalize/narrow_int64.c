/* TOSA 1.0 has no int64. Values keep that type at the graph's interface, between casts, and
 * wherever int32 might not hold them. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/text.h"
#include "base/warnings.h"
#include "compiler/ir/evaluate.h"
#include "compiler/ir/ops/ops.h"
#include "compiler/legalize/int64_plan.h"
#include "compiler/legalize/integer_bounds.h"
#include "compiler/legalize/passes.h"

static bool is_wide(const wick_node *x) {
  return x->type.dtype == WICK_I64;
}

/* The index of the first element that int32 cannot hold, or -1. */
static int64_t first_too_large(const wick_tensor *tensor) {
  const int64_t *values = tensor->data;
  for (int64_t i = 0, count = wick_elements(tensor->type.shape); i < count; i++)
    if (values[i] < INT32_MIN || values[i] > INT32_MAX)
      return i;
  return -1;
}

static wick_node *narrowed_tensor(wick_builder *b, const wick_node *x) {
  wick_attrs attrs = x->attrs;
  attrs.tensor = wick_tensor_cast(b->ctx, attrs.tensor, WICK_I32);
  return wick_rebuild(b, x, NULL, &attrs);
}

/* As "_zero_point_3" is. Its user never wrote it, and could not change it. */
static bool is_made_by_a_tool(const wick_node *buffer) {
  const char *dot = strrchr(buffer->attrs.name, '.'), *name = dot ? dot + 1 : buffer->attrs.name;
  return name[0] == '_' || wick_starts_with(name, "lifted_tensor_");
}

/* If not, narrowing it can change nothing. */
static bool is_read_as_int64(const wick_node *buffer) {
  WICK_EACH(user, buffer->users)
    if (WICK_IS(*user, write_back) ? (*user)->in[1] == buffer
                                   : !WICK_IS(*user, cast) || is_wide(*user))
      return true;
  return false;
}

static void narrow_buffer(wick_graph *graph, wick_node *buffer) {
  const wick_origin *origin = buffer->origin ? buffer->origin : buffer->users.items[0]->origin;
  const wick_tensor *tensor = &buffer->attrs.tensor;
  int64_t culprit = first_too_large(tensor);
  if (culprit >= 0)
    wick_fail_at(graph->ctx, origin, WICK_UNSUPPORTED,
                 "int64 buffer '%s' holds %" PRId64 ", which does not fit the int32 of this "
                 "target; make it smaller or a float, or compile with --target cpu",
                 buffer->attrs.name, wick_tensor_get_int(tensor, culprit));
  if (!is_made_by_a_tool(buffer) || is_read_as_int64(buffer))
    wick_warn(graph->ctx, (wick_concern){.origin = origin, .subject = buffer->attrs.name},
              "int64 buffer '%s' is narrowed to int32", buffer->attrs.name);

  wick_builder b = wick_builder_before(graph, buffer);
  wick_node *narrow = narrowed_tensor(&b, buffer), *wide = wick_cast(&b, narrow, WICK_I64);
  wick_nodes write_backs = {0};
  WICK_EACH(user, buffer->users)
    if (WICK_IS(*user, write_back) && (*user)->in[0] == buffer &&
        !(write_backs.count && write_backs.items[write_backs.count - 1] == *user))
      WICK_PUSH(graph->ctx, &write_backs, *user);
  WICK_EACH(old, write_backs) {
    b = wick_builder_before(graph, *old);
    wick_node *value = wick_cast(&b, (*old)->in[1], WICK_I32);
    wick_write_back(&b, narrow, value)->attrs.method = (*old)->attrs.method;
  }
  wick_replace(graph, buffer, wide);
  WICK_EACH(old, write_backs)
    wick_erase(graph, *old);
}

/* `x` as int32, if that takes no new cast. */
static wick_node *already_narrow(wick_builder *b, wick_node *x) {
  if (WICK_IS(x, constant) && first_too_large(&x->attrs.tensor) < 0)
    return narrowed_tensor(b, x);
  if (WICK_IS(x, cast) && !is_wide(x->in[0]) && !wick_is_float(x->in[0]))
    return wick_cast(b, x->in[0], WICK_I32);
  return NULL;
}

static wick_node *narrow_operator(wick_builder *b, wick_node *node) {
  wick_node *folded = wick_fold_rule(b, node);
  if (folded || wick_has(node, WICK_PINNED | WICK_TUPLE) || WICK_IS(node, result))
    return folded;
  if (wick_falls_back(node) && !wick_predates(b->graph, 2))
    return NULL;
  bool changed = is_wide(node) && (WICK_IS(node, argmax) || WICK_IS(node, argmin));
  wick_node **operands = WICK_NEW(b->ctx, wick_node *, (size_t)node->in_count);
  for (int i = 0; i < node->in_count; i++) {
    wick_node *x = node->in[i];
    operands[i] = is_wide(x) ? already_narrow(b, x) : x;
    if (!operands[i] && (wick_may_stay_int64(node) || WICK_IS(x, constant)))
      return NULL;
    if (!operands[i])
      operands[i] = wick_cast(b, x, WICK_I32);
    changed |= operands[i] != x;
  }
  if (!changed)
    return NULL;
  wick_attrs attrs = node->attrs;
  if (is_wide(node))
    attrs.dtype = WICK_I32;
  return wick_cast(b, wick_rebuild(b, node, operands, &attrs), node->type.dtype);
}

/* x // y * y may lie below int32 although x does not. Rounded towards zero, it cannot. */
static wick_node *remainder_without_overflow(wick_builder *b, wick_node *node) {
  wick_node *y = wick_modulus_of(node);
  double divisor;
  if (!y || !is_wide(node) || wick_falls_back(node) || wick_falls_back(node->in[1]->in[0]) ||
      (wick_is_uniform(y, &divisor) && ldexp(1, ilogb(divisor)) == divisor))
    return NULL;
  wick_node *x = node->in[0];
  wick_node *rest = wick_sub(b, x, wick_mul(b, wick_binary(b, &wick_op_trunc_div, x, y), y));
  /* A rest whose sign is not the divisor's is one divisor short. */
  wick_node *signed_rest = wick_mul(b, rest, wick_clamp(b, y, -1, 1));
  wick_node *is_short = wick_cast(b, wick_with_scalar(b, &wick_op_lt, signed_rest, 0), WICK_I64);
  return wick_add(b, rest, wick_mul(b, is_short, y));
}

static void narrow_int64(wick_graph *graph) {
  wick_sweep(graph);
  bool narrows_all = wick_predates(graph, 2);
  WICK_EACH_NODE(node, graph)
    if ((WICK_IS(node, constant) || (WICK_IS(node, state) && narrows_all)) && is_wide(node) &&
        node->attrs.name)
      narrow_buffer(graph, node);
  if (!narrows_all) {
    wick_rewrite(graph, wick_fold_rule);
    wick_nodes states = wick_plan_int64(graph);
    WICK_EACH(state, states)
      narrow_buffer(graph, *state);
    wick_rewrite(graph, remainder_without_overflow);
  }
  wick_rewrite(graph, narrow_operator);
}

const wick_pass wick_pass_narrow_int64 = {
    .name = "narrow-int64",
    .summary = "makes int32 of the int64 buffers and arithmetic that it can hold",
    .run = narrow_int64,
};
