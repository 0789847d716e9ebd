/* Matrix products, and attention. */
#include <math.h>

#include "compiler/import/torch/aten/common.h"
#include "compiler/ir/attention.h"
#include "compiler/ir/rearrange.h"

static wick_node *matmul(wick_aten_call *call) {
  wick_node *y = wick_aten_tensor(call, "other|mat2|vec|tensor");
  return wick_product(call->b, wick_aten_self(call), y);
}

static wick_node *outer(wick_aten_call *call) {
  wick_node *column = wick_lay_along(call->b, wick_aten_promoted_self(call), 0, 2);
  return wick_mul(call->b, column, wick_aten_promoted(call, "vec2"));
}

/* Each element of the first scales a block that is the second. */
static wick_node *kronecker(wick_aten_call *call) {
  wick_shape shape = wick_aten_result_shape(call);
  wick_node *sides[2];
  for (int i = 0; i < 2; i++) {
    sides[i] = wick_raise_rank(call->b, wick_aten_promoted(call, i ? "other" : "self"), shape.rank);
    for (int axis = 0; axis < shape.rank; axis++)
      sides[i] = wick_repeat_to(call->b, sides[i], axis, shape.dims[axis], i == 0);
  }
  return wick_mul(call->b, sides[0], sides[1]);
}

/* The three components, starting from number `first`. */
static wick_node *cycled(wick_builder *b, wick_node *x, int axis, int first) {
  return wick_slice(b, wick_extend(b, x, axis, 0, first, WICK_WRAP), axis, first, 3);
}

static wick_node *cross_along(wick_aten_call *call, int usual_axis) {
  wick_builder *b = call->b;
  wick_node *x = wick_aten_promoted_self(call), *y = wick_aten_promoted(call, "other"), *terms[2];
  int axis = wick_aten_axis(call, "dim", usual_axis, x);
  wick_aten_expect(call, wick_rank(x) > 0 && wick_rank(x) == wick_rank(y));
  for (int i = 0; i < 2; i++) {
    terms[i] = cycled(b, x, axis, 1 + i);
    terms[i] = wick_mul(b, terms[i], cycled(b, y, axis, 2 - i));
  }
  return wick_sub(b, terms[0], terms[1]);
}

static wick_node *cross(wick_aten_call *call) {
  wick_node *x = wick_aten_self(call);
  int first_of_three = 0;
  while (first_of_three + 1 < wick_rank(x) && wick_dim(x, first_of_three) != 3)
    first_of_three++;
  return cross_along(call, first_of_three);
}

static wick_node *linalg_cross(wick_aten_call *call) {
  return cross_along(call, -1);
}

static wick_node *linear(wick_aten_call *call) {
  wick_node *weight = wick_raise_rank(call->b, wick_aten_tensor(call, "weight"), 2);
  wick_node *bias = wick_aten_optional_tensor(call, "bias");
  return wick_aten_shaped(call, wick_linear_plus(call->b, wick_aten_self(call), weight, bias));
}

/* beta * self + alpha * product. A beta of 0 hides even NaN. */
static wick_node *plus_self(wick_aten_call *call, wick_node *product) {
  wick_node *addend = wick_aten_promoted_self(call);
  double beta = wick_aten_real(call, "beta", 1);
  product = wick_scale(call->b, product, wick_aten_real(call, "alpha", 1));
  return beta == 0 ? product : wick_add(call->b, product, wick_scale(call->b, addend, beta));
}

static wick_node *add_product(wick_aten_call *call) {
  wick_builder *b = call->b;
  wick_node *addend = wick_aten_self(call), *x = wick_aten_tensor(call, "mat1|batch1|mat");
  wick_node *y = wick_aten_tensor(call, "mat2|batch2|vec");
  double alpha = wick_aten_real(call, "alpha", 1), beta = wick_aten_real(call, "beta", 1);
  if (wick_rank(y) == 2 && wick_rank(addend) == 1 && alpha == 1 && beta == 1)
    return wick_linear_plus(b, x, wick_transpose(b, y, 0, 1), addend); /* a decomposed nn.Linear */
  return plus_self(call, wick_product(b, x, y));
}

static wick_node *add_outer_product(wick_aten_call *call) {
  wick_node *column = wick_lay_along(call->b, wick_aten_promoted(call, "vec1"), 0, 2);
  return plus_self(call, wick_mul(call->b, column, wick_aten_promoted(call, "vec2")));
}

static wick_node *add_all_products(wick_aten_call *call) {
  wick_node *x = wick_aten_tensor(call, "batch1");
  x = wick_product(call->b, x, wick_aten_tensor(call, "batch2"));
  return plus_self(call,
                   wick_aten_shaped(call, wick_reduce(call->b, &wick_op_sum, x, WICK_AXIS(0))));
}

static wick_node *chain_product(wick_aten_call *call) {
  wick_nodes factors = wick_aten_tensors(call, "tensors");
  wick_node *product = NULL;
  WICK_EACH(factor, factors) {
    wick_aten_expect(call, *factor);
    product = product ? wick_product(call->b, product, *factor) : *factor;
  }
  wick_aten_expect(call, product);
  return product;
}

static wick_node *attention(wick_aten_call *call) {
  wick_attention a = {wick_aten_tensor(call, "query")};
  a.key = wick_aten_tensor(call, "key");
  a.mask = wick_aten_optional_tensor(call, "attn_mask");
  wick_aten_expect(call, wick_rank(a.query) >= 2 && wick_rank(a.key) >= 2);
  wick_aten_ignore(call, "dropout_p");
  a.scale = wick_aten_real(call, "scale", 1 / sqrt(wick_dim(a.query, -1)));
  a.is_causal = wick_aten_bool(call, "is_causal", false);
  a.is_grouped = wick_aten_bool(call, "enable_gqa", false);
  a.value = wick_aten_tensor(call, "value");
  return wick_attend(call->b, &a);
}

const wick_aten_op wick_aten_product_ops[] = {
    {"matmul linalg_matmul mm bmm mv dot vdot", matmul},
    {"outer ger", outer},
    {"kron", kronecker},
    {"cross", cross},
    {"linalg_cross", linalg_cross},
    {"linear", linear},
    {"addmm baddbmm addmv", add_product},
    {"addr", add_outer_product},
    {"addbmm", add_all_products},
    {"linalg_multi_dot", chain_product},
    {"scaled_dot_product_attention _scaled_dot_product_flash_attention_for_cpu", attention},
    {0},
};
