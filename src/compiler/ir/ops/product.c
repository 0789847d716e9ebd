/* Matrix products. */
#include "compiler/ir/ops/support.h"

static wick_type infer_matmul(wick_context *ctx, const wick_node *node) {
  const wick_node *x = node->in[0], *y = node->in[1];
  REQUIRE(wick_rank(x) == 3 && wick_rank(y) == 3 && x->type.dtype == y->type.dtype &&
              wick_dim(x, 0) == wick_dim(y, 0) && wick_dim(x, 2) == wick_dim(y, 1),
          "[B, M, K] and [B, K, N] of one dtype");
  return (wick_type){x->type.dtype, WICK_SHAPE(wick_dim(x, 0), wick_dim(x, 1), wick_dim(y, 2))};
}

static bool call_matmul(wick_call *call, const wick_node *node) {
  return wick_call_kernel(call, "aten::bmm.out", "vvr", node->in[0], node->in[1]);
}

static int64_t terms_of_matmul(const wick_node *node) {
  return wick_dim(node->in[0], 2);
}

static wick_bound bound_matmul(wick_context *ctx, const wick_node *node, const wick_bound *bounds) {
  (void)ctx;
  wick_bound term = wick_bound_product(bounds[node->in[0]->id], bounds[node->in[1]->id]);
  return wick_bound_times(term, (double)terms_of_matmul(node));
}

const wick_op wick_op_matmul = {"matmul",
                                2,
                                "",
                                0,
                                infer_matmul,
                                call_matmul,
                                .rules = {bound_matmul},
                                .terms = terms_of_matmul};

wick_node *wick_matmul(wick_builder *b, wick_node *x, wick_node *y) {
  return wick_build(b, &wick_op_matmul, WICK_OPERANDS(x, y), NULL);
}

static wick_type infer_linear(wick_context *ctx, const wick_node *node) {
  const wick_node *weight = node->in[1];
  wick_type type = node->in[0]->type;
  REQUIRE(type.shape.rank > 0 && wick_rank(weight) == 2 && weight->type.dtype == type.dtype &&
              wick_dim(weight, 1) == wick_dim(node->in[0], -1),
          "[..., K] and a weight [N, K] of one dtype");
  REQUIRE(wick_type_equal(node->in[2]->type, (wick_type){type.dtype, {1, {wick_dim(weight, 0)}}}),
          "a bias [N]");
  type.shape.dims[type.shape.rank - 1] = wick_dim(weight, 0);
  return type;
}

static wick_node *expand_linear(wick_builder *b, const wick_node *node) {
  wick_node *x = node->in[0];
  int64_t rows = wick_elements_between(x->type.shape, 0, wick_rank(x) - 1);
  x = wick_reshape(b, x, WICK_SHAPE(1, rows, wick_dim(x, -1)));
  x = wick_matmul(b, x, wick_raise_rank(b, wick_transpose(b, node->in[1], 0, 1), 3));
  if (!wick_is_all(node->in[2], 0))
    x = wick_add(b, x, node->in[2]);
  return wick_reshape(b, x, node->type.shape);
}

const wick_op wick_op_linear = {"linear", 3, "", 0, infer_linear, .expand = expand_linear};

wick_node *wick_linear(wick_builder *b, wick_node *x, wick_node *weight, wick_node *bias) {
  if (!bias)
    bias = wick_filled(b, (wick_type){x->type.dtype, {1, {weight->type.shape.dims[0]}}}, 0);
  return wick_build(b, &wick_op_linear, WICK_OPERANDS(x, weight, bias), NULL);
}
