/* Losses. An anomaly detector returns one as its score. */
#include <math.h>

#include "compiler/import/torch/aten/common.h"
#include "compiler/ir/activations.h"

enum { NONE, MEAN, SUM };

static wick_node *total(wick_builder *b, const wick_op *op, wick_node *x) {
  return wick_reduce(b, op, x, wick_axes_from(0, wick_rank(x)));
}

static wick_node *weighted(wick_aten_call *call, wick_node *x) {
  return wick_aten_has(call, "weight") ? wick_mul(call->b, x, wick_aten_promoted(call, "weight"))
                                       : x;
}

typedef struct elementwise_loss {
  wick_node *(*of)(wick_aten_call *call, wick_node *x, wick_node *target);
} elementwise_loss;

#define LOSS(of) (&(const elementwise_loss){of})

wick_node *wick_aten_reduced_loss(wick_aten_call *call, wick_node *losses) {
  wick_builder *b = call->b;
  int64_t reduction = wick_aten_int(call, "reduction", MEAN);
  int bits = wick_widen(b);
  if (reduction != NONE)
    losses = total(b, reduction == SUM ? &wick_op_sum : &wick_op_mean, losses);
  b->bits = bits;
  return wick_aten_shaped(call, losses);
}

static wick_node *reduced_loss(wick_aten_call *call) {
  wick_node *x = wick_aten_promoted_self(call), *target = wick_aten_promoted(call, "target");
  int bits = call->b->bits;
  x = wick_aten_reduced_loss(call, ((const elementwise_loss *)call->op->data)->of(call, x, target));
  call->b->bits = bits;
  return x;
}

static wick_node *squared_error(wick_aten_call *call, wick_node *x, wick_node *target) {
  x = wick_sub(call->b, x, target);
  wick_widen(call->b);
  return wick_mul(call->b, x, x);
}

static wick_node *absolute_error(wick_aten_call *call, wick_node *x, wick_node *target) {
  x = wick_sub(call->b, x, target);
  wick_widen(call->b);
  return wick_unary(call->b, &wick_op_abs, x);
}

/* Half the square of the error up to `knee`, and then a straight line. */
static wick_node *bent(wick_builder *b, wick_node *error, double knee) {
  wick_node *inner = wick_clamp(b, error, 0, knee);
  return wick_mul(b, inner, wick_sub(b, error, wick_scale(b, inner, 0.5)));
}

static wick_node *huber(wick_aten_call *call, wick_node *x, wick_node *target) {
  return bent(call->b, absolute_error(call, x, target), wick_aten_real(call, "delta", 1));
}

static wick_node *smooth_absolute_error(wick_aten_call *call, wick_node *x, wick_node *target) {
  wick_node *error = absolute_error(call, x, target);
  double knee = wick_aten_real(call, "beta", 1);
  return knee == 0 ? error : wick_scale(call->b, bent(call->b, error, knee), 1 / knee);
}

/* PyTorch keeps each logarithm above -100. */
static wick_node *binary_cross_entropy(wick_aten_call *call, wick_node *x, wick_node *target) {
  wick_builder *b = call->b;
  wick_node *yes = wick_clamp(b, wick_unary(b, &wick_op_log, x), -100, INFINITY);
  wick_node *no = wick_unary(b, &wick_op_log1p, wick_unary(b, &wick_op_neg, x));
  no = wick_clamp(b, no, -100, INFINITY);
  no = wick_mul(b, no, wick_with_scalar(b, &wick_op_sub, target, 1));
  return weighted(call, wick_sub(b, no, wick_mul(b, yes, target)));
}

/* log(1 + exp(-x)) */
static wick_node *surprise(wick_builder *b, wick_node *x) {
  return wick_softplus(b, wick_unary(b, &wick_op_neg, x), 1, 20);
}

static wick_node *cross_entropy_of_logits(wick_aten_call *call, wick_node *x, wick_node *target) {
  wick_builder *b = call->b;
  wick_node *loss = surprise(b, x);
  if (wick_aten_has(call, "pos_weight")) {
    wick_node *extra = wick_with_scalar(b, &wick_op_sub, wick_aten_promoted(call, "pos_weight"), 1);
    loss = wick_mul(b, loss, wick_with_scalar(b, &wick_op_add, wick_mul(b, extra, target), 1));
  }
  return weighted(call, wick_add(b, wick_mul(b, wick_one_minus(b, target), x), loss));
}

static wick_node *soft_margin(wick_aten_call *call, wick_node *x, wick_node *target) {
  return surprise(call->b, wick_mul(call->b, x, target));
}

static wick_node *divergence(wick_aten_call *call, wick_node *x, wick_node *target) {
  wick_builder *b = call->b;
  if (wick_aten_bool(call, "log_target", false)) {
    wick_node *gap = wick_sub(b, target, x);
    return wick_mul(b, gap, wick_unary(b, &wick_op_exp, target));
  }
  wick_node *is_zero = wick_with_scalar(b, &wick_op_eq, target, 0);
  wick_node *positive = wick_where(b, is_zero, wick_scalar_like(b, target, 1), target);
  return wick_mul(b, wick_sub(b, wick_unary(b, &wick_op_log, positive), x), target);
}

/* `full` adds Stirling's estimate of log(target!). */
static wick_node *poisson(wick_aten_call *call, wick_node *x, wick_node *target) {
  wick_builder *b = call->b;
  bool is_log = wick_aten_bool(call, "log_input", true);
  double least = wick_aten_real(call, "eps", 1e-8);
  wick_node *rate = is_log ? wick_unary(b, &wick_op_exp, x) : x;
  x = is_log ? x : wick_unary(b, &wick_op_log, wick_plus(b, x, least));
  wick_node *loss = wick_sub(b, rate, wick_mul(b, target, x));
  if (!wick_aten_bool(call, "full", false))
    return loss;
  wick_node *count = wick_clamp(b, target, 1, INFINITY), *half_up = wick_plus(b, count, 0.5);
  wick_node *estimate = wick_mul(b, half_up, wick_unary(b, &wick_op_log, count));
  estimate = wick_plus(b, wick_sub(b, estimate, count), log(2 * M_PI) / 2);
  return wick_add(b, loss, wick_by_limit(b, target, 1, estimate, wick_scalar_like(b, target, 0)));
}

/* ---- Over classes ---- */

/* What each class counts for at each place, from its probability or from the place's label. */
static wick_node *class_shares(wick_aten_call *call, const wick_node *x, int axis,
                               wick_node **counts) {
  wick_builder *b = call->b;
  wick_node *target = wick_aten_tensor(call, "target");
  int64_t ignored = wick_aten_int(call, "ignore_index", -100);
  if (wick_is_float(target))
    return target;
  target = wick_reshape(b, wick_cast(b, target, WICK_I64),
                        wick_spliced(b, x->type.shape, axis, axis + 1, WICK_SHAPE(1)));
  *counts = wick_cast(b, wick_with_scalar(b, &wick_op_ne, target, (double)ignored), WICK_F32);
  wick_node *classes = wick_ramp(b, WICK_I64, wick_dim(x, axis), 0, 1);
  classes = wick_lay_along(b, classes, axis, wick_rank(x));
  return wick_mul(b, wick_cast(b, wick_binary(b, &wick_op_eq, target, classes), WICK_F32), *counts);
}

static wick_node *negative_likelihood(wick_aten_call *call, wick_node *x) {
  wick_builder *b = call->b;
  int axis = wick_rank(x) > 1;
  wick_node *counts = NULL, *shares = class_shares(call, x, axis, &counts);
  wick_node *weight =
      wick_aten_has(call, "weight")
          ? wick_lay_along(b, wick_aten_promoted(call, "weight"), axis, wick_rank(x))
          : wick_scalar_like(b, x, 1);
  wick_node *mass = counts
                        ? total(b, &wick_op_sum, wick_mul(b, shares, weight))
                        : wick_scalar_like(b, x, (double)wick_size(x) / (double)wick_dim(x, axis));
  double smoothing = wick_aten_real(call, "label_smoothing", 0);
  if (smoothing > 0) {
    wick_node *even = wick_scale(b, counts ? counts : wick_scalar_like(b, x, 1),
                                 smoothing / (double)wick_dim(x, axis));
    shares = wick_add(b, wick_scale(b, shares, 1 - smoothing), even);
  }
  /* A class that does not count may have a likelihood of 0. */
  wick_node *is_unused = wick_with_scalar(b, &wick_op_eq, shares, 0);
  x = wick_where(b, is_unused, wick_scalar_like(b, x, 0), x);
  x = wick_mul(b, x, wick_mul(b, shares, weight));
  x = wick_unary(b, &wick_op_neg, wick_reduce(b, &wick_op_sum, x, WICK_AXIS(axis)));
  int64_t reduction = wick_aten_int(call, "reduction", MEAN);
  x = reduction == NONE ? x : total(b, &wick_op_sum, x);
  return wick_aten_shaped(call, reduction == MEAN ? wick_div(b, x, mass) : x);
}

static wick_node *nll_loss(wick_aten_call *call) {
  return negative_likelihood(call, wick_aten_at_least_1d(call, "self"));
}

static wick_node *cross_entropy(wick_aten_call *call) {
  wick_node *x = wick_aten_at_least_1d(call, "self");
  return negative_likelihood(call, wick_along(call->b, &wick_op_log_softmax, x, wick_rank(x) > 1));
}

const wick_aten_op wick_aten_loss_ops[] = {
    {"mse_loss", reduced_loss, LOSS(squared_error)},
    {"l1_loss", reduced_loss, LOSS(absolute_error)},
    {"huber_loss", reduced_loss, LOSS(huber)},
    {"smooth_l1_loss", reduced_loss, LOSS(smooth_absolute_error)},
    {"binary_cross_entropy", reduced_loss, LOSS(binary_cross_entropy)},
    {"binary_cross_entropy_with_logits", reduced_loss, LOSS(cross_entropy_of_logits)},
    {"soft_margin_loss", reduced_loss, LOSS(soft_margin)},
    {"kl_div", reduced_loss, LOSS(divergence)},
    {"poisson_nll_loss", reduced_loss, LOSS(poisson)},
    {"nll_loss nll_loss_nd nll_loss2d", nll_loss},
    {"cross_entropy_loss", cross_entropy},
    {0},
};
