/* Losses that ask for a margin between scores or distances. */
#include <math.h>

#include "compiler/import/torch/aten/common.h"
#include "compiler/ir/statistics.h"

static wick_node *plus_margin(wick_aten_call *call, wick_node *x, double usual) {
  x = wick_with_scalar(call->b, &wick_op_add, x, wick_aten_real(call, "margin", usual));
  return wick_clamp(call->b, x, 0, INFINITY);
}

/* `x` where the target is `value`, or where it is not; and elsewhere 0. */
static wick_node *for_targets(wick_aten_call *call, const wick_op *test, double value,
                              wick_node *x) {
  wick_builder *b = call->b;
  wick_node *holds = wick_with_scalar(b, test, wick_aten_promoted(call, "target"), value);
  return wick_where(b, holds, x, wick_scalar_like(b, x, 0));
}

static wick_node *ranking(wick_aten_call *call) {
  wick_node *lag = wick_aten_promoted(call, "input2");
  lag = wick_sub(call->b, lag, wick_aten_promoted(call, "input1"));
  lag = wick_mul(call->b, lag, wick_aten_promoted(call, "target"));
  return wick_aten_reduced_loss(call, plus_margin(call, lag, 0));
}

static wick_node *hinge_embedding(wick_aten_call *call) {
  wick_node *x = wick_aten_promoted_self(call);
  wick_node *apart = plus_margin(call, wick_unary(call->b, &wick_op_neg, x), 1);
  apart = for_targets(call, &wick_op_ne, 1, apart);
  return wick_aten_reduced_loss(call,
                                wick_add(call->b, apart, for_targets(call, &wick_op_ne, -1, x)));
}

static wick_node *cosine_embedding(wick_aten_call *call) {
  wick_builder *b = call->b;
  wick_node *sides[2];
  for (int i = 0; i < 2; i++) {
    wick_node *x = wick_aten_promoted(call, i ? "input2" : "input1");
    wick_axes last = WICK_AXIS(wick_rank(x)) >> 1;
    sides[i] = wick_mul(b, x, wick_inverse_length(b, &wick_op_sum, x, last, 1e-12));
  }
  wick_axes last = WICK_AXIS(wick_rank(sides[0])) >> 1;
  wick_node *cosine = wick_squeeze(b, wick_sum_of_products(b, sides[0], sides[1], last), last);
  wick_node *apart = wick_with_scalar(b, &wick_op_sub, cosine, wick_aten_real(call, "margin", 0));
  apart = for_targets(call, &wick_op_eq, -1, wick_clamp(b, apart, 0, INFINITY));
  wick_node *alike = for_targets(call, &wick_op_eq, 1, wick_one_minus(b, cosine));
  return wick_aten_reduced_loss(call, wick_add(b, apart, alike));
}

static wick_node *triplet(wick_aten_call *call) {
  wick_builder *b = call->b;
  wick_node *far = wick_aten_distance(call, "anchor", "negative");
  if (wick_aten_bool(call, "swap", false))
    far = wick_binary(b, &wick_op_minimum, far, wick_aten_distance(call, "positive", "negative"));
  wick_node *excess = wick_sub(b, wick_aten_distance(call, "anchor", "positive"), far);
  return wick_aten_reduced_loss(call, plus_margin(call, excess, 1));
}

static wick_node *multi_class(wick_aten_call *call) {
  wick_builder *b = call->b;
  wick_node *x = wick_raise_rank(b, wick_aten_promoted_self(call), 2);
  wick_node *target = wick_lay_along(b, wick_aten_operand(call, "target", WICK_I64), 0, 2);
  wick_node *loss = plus_margin(call, wick_sub(b, x, wick_gather(b, x, target, 1)), 1);
  loss = wick_power(b, loss, wick_aten_real(call, "p", 1));
  if (wick_aten_has(call, "weight")) {
    wick_node *weight = wick_flatten(b, wick_aten_promoted(call, "weight"));
    weight = wick_take(b, weight, wick_flatten(b, target), 0);
    loss = wick_mul(b, loss, wick_lay_along(b, weight, 0, 2));
  }
  wick_node *classes = wick_ramp(b, WICK_I64, wick_dim(x, 1), 0, 1);
  wick_node *is_rival = wick_binary(b, &wick_op_ne, target, classes);
  loss = wick_where(b, is_rival, loss, wick_scalar_like(b, loss, 0));
  return wick_aten_reduced_loss(call, wick_reduce(b, &wick_op_mean, loss, WICK_AXIS(1)));
}

/* A row of `target` lists classes, up to its first negative number. */
static wick_node *multi_label(wick_aten_call *call) {
  wick_builder *b = call->b;
  wick_node *x = wick_raise_rank(b, wick_aten_promoted_self(call), 2);
  wick_node *target = wick_raise_rank(b, wick_aten_operand(call, "target", WICK_I64), 2);
  wick_node *ends = wick_cast(b, wick_with_scalar(b, &wick_op_lt, target, 0), WICK_I32);
  wick_node *is_listed =
      wick_with_scalar(b, &wick_op_eq, wick_along(b, &wick_op_cumsum, ends, 1), 0);
  wick_node *classes = wick_ramp(b, WICK_I64, wick_dim(x, 1), 0, 1);
  wick_node *names = wick_binary(b, &wick_op_eq, wick_unsqueeze(b, target, 2), classes);
  names = wick_binary(b, &wick_op_and, names, wick_unsqueeze(b, is_listed, 2));
  wick_node *mentions = wick_reduce(b, &wick_op_sum, wick_cast(b, names, WICK_F32), WICK_AXIS(1));
  wick_node *is_rival = wick_with_scalar(b, &wick_op_eq, mentions, 0);

  wick_node *loss = wick_unsqueeze(b, x, 1);
  loss = plus_margin(call, wick_sub(b, loss, wick_unsqueeze(b, x, 2)), 1);
  loss = wick_where(b, is_rival, loss, wick_scalar_like(b, loss, 0));
  loss = wick_reduce(b, &wick_op_mean, loss, WICK_AXIS(2));
  return wick_aten_reduced_loss(call, wick_product(b, mentions, loss));
}

const wick_aten_op wick_aten_margin_ops[] = {
    {"margin_ranking_loss", ranking},
    {"hinge_embedding_loss", hinge_embedding},
    {"cosine_embedding_loss", cosine_embedding},
    {"triplet_margin_loss", triplet},
    {"multi_margin_loss", multi_class},
    {"multilabel_margin_loss multilabel_margin_loss_forward", multi_label},
    {0},
};
