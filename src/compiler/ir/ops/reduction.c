/* Reductions and scans. */
#include "compiler/ir/ops/support.h"

static wick_type infer_reduce(wick_context *ctx, const wick_node *node) {
  wick_type type = node->in[0]->type;
  REQUIRE(node->attrs.axes && node->attrs.axes < WICK_AXIS(type.shape.rank), "axes in range");
  REQUIRE(!(WICK_IS(node, mean) || WICK_IS(node, rms)) || wick_is_float(node->in[0]), "floats");
  REQUIRE(!WICK_IS(node, any) || type.dtype == WICK_BOOL, "bools");
  for (int axis = 0; axis < type.shape.rank; axis++)
    if (node->attrs.axes & WICK_AXIS(axis))
      type.shape.dims[axis] = 1;
  return type;
}

wick_shape wick_list_axes(wick_axes axes) {
  wick_shape list = {0};
  for (int axis = 0; axis < WICK_MAX_RANK; axis++)
    if (axes & WICK_AXIS(axis))
      list.dims[list.rank++] = axis;
  return list;
}

static bool call_reduce(wick_call *call, const wick_node *node) {
  wick_shape axes = wick_list_axes(node->attrs.axes);
  bool takes_dtype = WICK_IS(node, sum) || WICK_IS(node, mean);
  return wick_call_kernel(call, node->op->kernel, takes_dtype ? "vIbnr" : "vIbr", node->in[0],
                          axes.dims, axes.rank, true);
}

static bool call_prod(wick_call *call, const wick_node *node) {
  wick_shape axes = wick_list_axes(node->attrs.axes);
  return axes.rank == 1 && wick_call_kernel(call, "aten::prod.int_out", "vibir", node->in[0],
                                            axes.dims[0], true, (int64_t)node->type.dtype);
}

static wick_node *expand_prod(wick_builder *b, const wick_node *node) {
  wick_shape axes = wick_list_axes(node->attrs.axes);
  wick_node *x = node->in[0];
  for (int i = 0; i < axes.rank; i++)
    x = wick_reduce(b, node->op, x, WICK_AXIS(axes.dims[i]));
  return x;
}

static wick_bound bound_sum(wick_context *ctx, const wick_node *node, const wick_bound *bounds) {
  (void)ctx;
  return wick_bound_times(bounds[node->in[0]->id], wick_group_size(node));
}

static wick_gain_rule gain_of_reduction(const wick_node *node, int index) {
  (void)index;
  return node->attrs.axes & WICK_AXIS(wick_rank(node) - 1) ? WICK_GAIN_BLOCKED : WICK_GAIN_PASSES;
}

#define REDUCTION(name, aten, ...)                                                                 \
  const wick_op wick_op_##name = {#name,       1,    "axes",        WICK_REDUCES, infer_reduce,    \
                                  call_reduce, NULL, "aten::" aten, {__VA_ARGS__}}

REDUCTION(sum, "sum.IntList_out", bound_sum, .gain = gain_of_reduction);
REDUCTION(mean, "mean.out", wick_within_operands, .gain = gain_of_reduction);
REDUCTION(amax, "amax.out", wick_within_operands, wick_need_above_results, wick_always_selects,
          gain_of_reduction);
REDUCTION(amin, "amin.out", wick_within_operands, wick_need_same, wick_always_selects);
REDUCTION(any, "any.dims_out", NULL);
const wick_op wick_op_prod = {"prod",       1,         "axes",     WICK_REDUCES,
                              infer_reduce, call_prod, expand_prod};

static wick_node *expand_rms(wick_builder *b, const wick_node *node) {
  wick_node *x = node->in[0];
  x = wick_reduce(b, &wick_op_mean, wick_mul(b, x, x), node->attrs.axes);
  return wick_unary(b, &wick_op_sqrt, wick_with_scalar(b, &wick_op_add, x, node->attrs.epsilon));
}

static wick_bound bound_rms(wick_context *ctx, const wick_node *node, const wick_bound *bounds) {
  (void)ctx;
  wick_bound x = bounds[node->in[0]->id];
  return (wick_bound){0, sqrt(wick_bound_product(x, x).high + node->attrs.epsilon)};
}

const wick_op wick_op_rms = {"rms",
                             1,
                             "axes epsilon",
                             WICK_REDUCES,
                             infer_reduce,
                             .expand = expand_rms,
                             .rules = {bound_rms}};

wick_node *wick_reduce(wick_builder *b, const wick_op *op, wick_node *x, wick_axes axes) {
  for (int axis = 0; axis < wick_rank(x); axis++)
    if (wick_dim(x, axis) == 1)
      axes &= ~WICK_AXIS(axis);
  return axes ? wick_build(b, op, &x, 1, &(wick_attrs){.axes = axes}) : x;
}

static wick_type infer_position(wick_context *ctx, const wick_node *node) {
  wick_dtype dtype = node->attrs.dtype == WICK_I32 ? WICK_I32 : WICK_I64;
  wick_type type = {dtype, infer_along_axis(ctx, node).shape};
  type.shape.dims[node->attrs.axis] = 1;
  return type;
}

static bool call_position(wick_call *call, const wick_node *node) {
  return node->type.dtype == WICK_I64 &&
         wick_call_kernel(call, WICK_IS(node, argmax) ? "aten::argmax.out" : "aten::argmin.out",
                          "vibr", node->in[0], (int64_t)node->attrs.axis, true);
}

static wick_node *narrow_position(wick_builder *b, const wick_node *node) {
  return wick_cast(b, wick_along(b, node->op, node->in[0], node->attrs.axis), node->type.dtype);
}

static bool call_cumsum(wick_call *call, const wick_node *node) {
  return wick_call_kernel(call, "aten::cumsum.out", "viir", node->in[0], (int64_t)node->attrs.axis,
                          (int64_t)node->type.dtype);
}

const wick_op wick_op_argmax = {"argmax",        1,
                                "axis",          WICK_ALONG_AXIS,
                                infer_position,  call_position,
                                narrow_position, .rules = {.need = wick_need_unmasked}};
const wick_op wick_op_argmin = {"argmin",        1,
                                "axis",          WICK_ALONG_AXIS,
                                infer_position,  call_position,
                                narrow_position, .rules = {.need = wick_need_unmasked}};
const wick_op wick_op_cumsum = {"cumsum",         1,          "axis", WICK_ALONG_AXIS,
                                infer_along_axis, call_cumsum};

wick_node *wick_along(wick_builder *b, const wick_op *op, wick_node *x, int axis) {
  return wick_build(b, op, &x, 1, &(wick_attrs){.axis = axis});
}
