/* Respells what no builtin takes as it is, with builtins that do. Every rewrite is exact, but for
 * the order of a sum. What is left is refused when the file is written. */
#include <math.h>

#include "compiler/emit/tflite/draft.h"
#include "compiler/ir/compose.h"
#include "compiler/ir/evaluate.h"
#include "compiler/ir/shapes.h"

/* A put takes a pass over its whole operand for each. */
enum { MOST_PUT_INDICES = 16 };

static const wick_quant plain_bytes = {WICK_U8, 1, 0};

/* ---- Other dtypes ---- */

static wick_node *expand_cast(wick_builder *b, const wick_node *node) {
  wick_node *x = node->in[0];
  if (x->type.dtype == WICK_U8)
    return wick_cast(b, wick_dequantize(b, x, plain_bytes), node->type.dtype);
  if (node->type.dtype == WICK_BOOL)
    return wick_with_scalar(b, &wick_op_ne, x, 0);
  if (node->type.dtype == WICK_U8 && x->type.dtype == WICK_BOOL)
    return wick_quantize(b, wick_cast(b, x, WICK_F32), plain_bytes);
  return NULL;
}

static bool only_chooses(const wick_node *node) {
  return wick_has(node, WICK_MOVES) || WICK_IS(node, where) || WICK_IS(node, minimum) ||
         WICK_IS(node, maximum) || WICK_IS(node, amin) || WICK_IS(node, amax);
}

static bool only_compares(const wick_node *node) {
  return WICK_IS(node, eq) || WICK_IS(node, ne) || WICK_IS(node, lt) || WICK_IS(node, le) ||
         WICK_IS(node, gt) || WICK_IS(node, ge) || WICK_IS(node, argmax) || WICK_IS(node, argmin);
}

/* A float holds every integer of up to 16 bits. */
static wick_node *in_float(wick_builder *b, const wick_node *node) {
  wick_node **operands = WICK_NEW(b->ctx, wick_node *, (size_t)node->in_count);
  for (int i = 0; i < node->in_count; i++) {
    wick_node *x = node->in[i];
    bool is_data = wick_is_builtin_data(node, i);
    if (is_data && (wick_is_float(x) || wick_dtype_size(x->type.dtype) > sizeof(int16_t)))
      return NULL;
    operands[i] = is_data ? wick_cast(b, x, WICK_F32) : x;
  }
  wick_node *y = wick_rebuild(b, node, operands, NULL);
  return node->type.dtype == WICK_U8 ? wick_quantize(b, y, plain_bytes)
                                     : wick_cast(b, y, node->type.dtype);
}

/* c * x + (1 - c) * y */
static wick_node *select_integers(wick_builder *b, const wick_node *node) {
  wick_node *first = wick_cast(b, node->in[0], WICK_I32);
  wick_node *second = wick_cast(b, wick_unary(b, &wick_op_not, node->in[0]), WICK_I32);
  first = wick_mul(b, first, wick_cast(b, node->in[1], WICK_I32));
  second = wick_mul(b, second, wick_cast(b, node->in[2], WICK_I32));
  return wick_cast(b, wick_add(b, first, second), node->type.dtype);
}

/* Whether it is the sum in where(x < 0, x + size, x), which int32 holds wherever it is chosen. */
static bool wraps_index(const wick_node *sum) {
  const wick_node *choice = wick_only_user(sum);
  while (choice && WICK_IS(choice, reshape))
    choice = wick_only_user(choice);
  if (!choice || !WICK_IS(choice, where) || wick_draft_source(choice->in[1]) != sum)
    return false;
  const wick_node *test = wick_draft_source(choice->in[0]);
  double size;
  return WICK_IS(test, lt) && test->in[0] == sum->in[0] && wick_is_all(test->in[1], 0) &&
         wick_is_uniform(sum->in[1], &size) && size >= 0 && size <= INT32_MAX;
}

static wick_node *add_in_int32(wick_builder *b, const wick_node *node) {
  wick_node *x = wick_cast(b, node->in[0], WICK_I32), *y = wick_cast(b, node->in[1], WICK_I32);
  return wick_cast(b, wick_add(b, x, y), node->type.dtype);
}

static wick_node *in_other_dtype(wick_builder *b, const wick_node *node) {
  if (WICK_IS(node, cast))
    return expand_cast(b, node);
  if (WICK_IS(node, where) && (node->type.dtype == WICK_I32 || node->type.dtype == WICK_I64))
    return select_integers(b, node);
  if (WICK_IS(node, add) && node->type.dtype == WICK_I64 && wraps_index(node))
    return add_in_int32(b, node);
  if (WICK_IS(node, neg) && node->type.dtype == WICK_I32)
    return wick_with_scalar(b, &wick_op_mul, node->in[0], -1);
  return only_chooses(node) || only_compares(node) ? in_float(b, node) : NULL;
}

/* ---- Fewer axes ---- */

/* What comes before the axis becomes one axis, and so does what comes after. */
static wick_node *on_three_axes(wick_builder *b, const wick_node *node) {
  int axis = node->attrs.axis;
  wick_node **operands = WICK_NEW(b->ctx, wick_node *, (size_t)node->in_count);
  for (int i = 0; i < node->in_count; i++) {
    wick_node *x = node->in[i];
    operands[i] =
        wick_is_builtin_data(node, i) ? wick_reshape(b, x, wick_around(x->type.shape, axis)) : x;
  }
  wick_attrs attrs = node->attrs;
  attrs.axis = 1;
  return wick_reshape(b, wick_rebuild(b, node, operands, &attrs), node->type.shape);
}

/* Neighbouring axes merge where each operand is stretched along both or along neither. */
static wick_node *on_merged_axes(wick_builder *b, const wick_node *node) {
  wick_shape *shapes = WICK_NEW(b->ctx, wick_shape, (size_t)node->in_count);
  unsigned previous = ~0U;
  for (int axis = 0; axis < wick_rank(node); axis++) {
    if (wick_dim(node, axis) == 1)
      continue;
    unsigned stretched = 0;
    for (int i = 0; i < node->in_count; i++)
      stretched |= (unsigned)(wick_dim(node->in[i], axis) == 1) << i;
    for (int i = 0; i < node->in_count; i++) {
      if (stretched != previous)
        shapes[i].dims[shapes[i].rank++] = 1;
      shapes[i].dims[shapes[i].rank - 1] *= wick_dim(node->in[i], axis);
    }
    previous = stretched;
  }
  if (shapes[0].rank == wick_rank(node))
    return NULL;
  wick_node **operands = WICK_NEW(b->ctx, wick_node *, (size_t)node->in_count);
  for (int i = 0; i < node->in_count; i++)
    operands[i] = wick_reshape(b, node->in[i], shapes[i]);
  return wick_reshape(b, wick_rebuild(b, node, operands, NULL), node->type.shape);
}

static wick_node *on_fewer_axes(wick_builder *b, const wick_node *node) {
  if (wick_has(node, WICK_ELEMENTWISE))
    return on_merged_axes(b, node);
  bool has_axis = wick_has(node, WICK_ALONG_AXIS) || WICK_IS(node, slice) ||
                  WICK_IS(node, concat) || WICK_IS(node, take);
  return has_axis ? on_three_axes(b, node) : NULL;
}

/* ---- Other forms ---- */

static wick_node *concat_in_stages(wick_builder *b, const wick_node *node) {
  wick_nodes groups = {0};
  for (int first = 0; first < node->in_count; first += WICK_MOST_CONCATENATED) {
    int count = WICK_MIN(WICK_MOST_CONCATENATED, node->in_count - first);
    WICK_PUSH(b->ctx, &groups, wick_concat(b, node->in + first, count, node->attrs.axis));
  }
  return wick_concat(b, groups.items, (int)groups.count, node->attrs.axis);
}

static wick_node *reduce_in_stages(wick_builder *b, const wick_node *node) {
  wick_axes axes = node->attrs.axes, lowest = axes & -axes;
  return wick_reduce(b, node->op, wick_reduce(b, node->op, node->in[0], axes & ~lowest), lowest);
}

static wick_node *along_last_axis(wick_builder *b, const wick_node *node) {
  int axis = node->attrs.axis, last = wick_rank(node) - 1;
  wick_node *y = wick_along(b, node->op, wick_transpose(b, node->in[0], axis, last), last);
  return wick_transpose(b, y, axis, last);
}

static wick_node *quantize_then_clamp(wick_builder *b, const wick_node *node) {
  const wick_attrs *attrs = &node->attrs;
  wick_quant quant = wick_stated_quant(node);
  if (wick_dtype_size(quant.dtype) > sizeof(int16_t))
    return NULL;
  return wick_clamp(b, wick_quantize(b, node->in[0], quant), attrs->low, attrs->high);
}

static wick_node *as_plain_window(wick_builder *b, const wick_node *node) {
  const wick_window *w = &node->attrs.window;
  if (!node->attrs.nhwc)
    return wick_switch_layout(b, node);
  if (WICK_IS(node, avg_pool))
    return node->op->expand(b, node);
  if (WICK_IS(node, max_pool) && (w->dilation[0] != 1 || w->dilation[1] != 1))
    return NULL;
  return wick_pad_explicitly(b, node, node->in[0], WICK_IS(node, conv) ? 0 : -INFINITY);
}

static wick_node *in_other_form(wick_builder *b, const wick_node *node) {
  if (wick_has(node, WICK_IMAGE))
    return as_plain_window(b, node);
  if (WICK_IS(node, cast))
    return expand_cast(b, node);
  if (WICK_IS(node, quantize))
    return quantize_then_clamp(b, node);
  if (WICK_IS(node, concat))
    return concat_in_stages(b, node);
  return wick_has(node, WICK_REDUCES) ? reduce_in_stages(b, node) : along_last_axis(b, node);
}

/* ---- Other operators ---- */

/* The kernels give their second input unless the first is beyond it, so a NaN passes. */
static wick_node *expand_clamp(wick_builder *b, const wick_node *node) {
  wick_node *y = node->in[0];
  bool is_float = wick_is_float(node);
  if (node->attrs.low >
      (is_float ? -INFINITY : (double)wick_dtype_min(wick_draft_type(node).dtype)))
    y = wick_binary(b, &wick_op_maximum, wick_scalar_like(b, y, node->attrs.low), y);
  if (node->attrs.high <
      (is_float ? INFINITY : (double)wick_dtype_max(wick_draft_type(node).dtype)))
    y = wick_binary(b, &wick_op_minimum, wick_scalar_like(b, y, node->attrs.high), y);
  return y;
}

static wick_node *expand_dequantize_channels(wick_builder *b, const wick_node *node) {
  int axis = node->attrs.axis;
  wick_node *scales = wick_lay_along(b, wick_cast(b, node->in[1], WICK_F32), axis, wick_rank(node));
  wick_node *zero_points =
      wick_lay_along(b, wick_cast(b, node->in[2], WICK_F32), axis, wick_rank(node));
  return wick_mul(b, wick_sub(b, wick_cast(b, node->in[0], WICK_F32), zero_points), scales);
}

static wick_node *counting(wick_builder *b, const wick_node *x, int axis, int64_t first) {
  return wick_lay_along(b, wick_ramp(b, WICK_I32, wick_dim(x, axis), first, 1), axis, wick_rank(x));
}

/* Each index selects its slice, whether it counts from the start or from the end. */
static wick_node *expand_put(wick_builder *b, const wick_node *node) {
  wick_node *y = node->in[0];
  int axis = node->attrs.axis;
  if (wick_size(node->in[1]) > MOST_PUT_INDICES)
    return NULL;
  wick_node *indices = wick_cast(b, node->in[1], WICK_I32);
  wick_node *forwards = counting(b, y, axis, 0);
  wick_node *backwards = counting(b, y, axis, -wick_dim(y, axis));
  for (int64_t i = 0; i < wick_size(indices); i++) {
    wick_node *index = wick_slice(b, indices, 0, i, 1);
    wick_node *from_start = wick_binary(b, &wick_op_eq, forwards, index);
    wick_node *from_end = wick_binary(b, &wick_op_eq, backwards, index);
    wick_node *is_hit = wick_binary(b, &wick_op_or, from_start, from_end);
    wick_node *value = wick_slice(b, node->in[2], axis, i, 1);
    y = wick_where(b, is_hit, node->attrs.accumulate ? wick_add(b, y, value) : value, y);
  }
  return y;
}

static wick_node *with_other_operators(wick_builder *b, const wick_node *node) {
  wick_node *x = node->in[0];
  if (WICK_IS(node, clamp))
    return expand_clamp(b, node);
  if (WICK_IS(node, dequantize_channels))
    return expand_dequantize_channels(b, node);
  if (WICK_IS(node, put))
    return expand_put(b, node);
  if (WICK_IS(node, copy))
    return x;
  if (WICK_IS(node, reciprocal))
    return wick_div(b, wick_scalar_like(b, x, 1), x);
  if (WICK_IS(node, xor) && x->type.dtype == WICK_BOOL)
    return wick_binary(b, &wick_op_ne, x, node->in[1]);
  if (WICK_IS(node, any))
    return wick_reduce(b, &wick_op_amax, wick_cast(b, x, WICK_BOOL), node->attrs.axes);
  return WICK_IS(node, insert) || WICK_IS(node, prod) ? node->op->expand(b, node) : NULL;
}

static wick_node *expand_for_micro(wick_builder *b, wick_node *node) {
  wick_node *callable = wick_make_callable(b, node);
  if (callable || !wick_computes(node) || wick_has(node, WICK_TUPLE) || !wick_size(node))
    return callable;
  switch (wick_judge_builtin(node)) {
  case WICK_NO_BUILTIN: return with_other_operators(b, node);
  case WICK_BUILTIN_LACKS_DTYPE: return in_other_dtype(b, node);
  case WICK_BUILTIN_LACKS_RANK: return on_fewer_axes(b, node);
  case WICK_BUILTIN_LACKS_FORM: return in_other_form(b, node);
  default: return NULL;
  }
}

const wick_pass wick_pass_expand_for_micro = {
    .name = "expand-for-micro",
    .summary = "respells what no builtin of TFLite Micro takes",
    .rule = expand_for_micro,
};
