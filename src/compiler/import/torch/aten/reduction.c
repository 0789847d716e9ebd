/* Reductions and scans. The result's shape says whether reduced axes are kept. */
#include <math.h>

#include "base/text.h"
#include "compiler/import/torch/aten/common.h"
#include "compiler/ir/rearrange.h"
#include "compiler/ir/statistics.h"

static wick_axes reduced_axes(wick_aten_call *call, const wick_node *x) {
  wick_aten_ignore(call, "keepdim dtype");
  return wick_aten_axes(call, "dim", x);
}

/* How many elements of `x` went into each of `reduced`. */
static double group_size(const wick_node *x, const wick_node *reduced) {
  return (double)wick_size(x) / (double)WICK_MAX(wick_size(reduced), 1);
}

static wick_node *reduce(wick_aten_call *call) {
  wick_node *x = wick_aten_promoted_self(call);
  return wick_aten_shaped(call, wick_reduce(call->b, call->op->data, x, reduced_axes(call, x)));
}

/* Undoes a broadcast. It returns its argument itself if there is nothing to undo. */
static wick_node *sum_to_size(wick_aten_call *call) {
  wick_node *x = wick_aten_promoted_self(call);
  wick_shape shape = wick_aten_result_shape(call);
  wick_aten_ignore(call, "size");
  wick_axes axes = 0;
  for (int axis = 0, added = wick_rank(x) - shape.rank; axis < wick_rank(x); axis++)
    axes |= axis < added || shape.dims[axis - added] == 1 ? WICK_AXIS(axis) : 0;
  return wick_aten_shaped(call, wick_reduce(call->b, &wick_op_sum, x, axes));
}

/* Whether any element is true, or none is false. Here an empty list reduces nothing. */
static wick_node *quantify(wick_aten_call *call, bool all) {
  wick_builder *b = call->b;
  wick_node *x = wick_truth(b, wick_aten_self(call));
  wick_axes axes = reduced_axes(call, x);
  if (wick_aten_has(call, "dim") && wick_aten_ints(call, "dim").count == 0)
    axes = 0;
  x = wick_reduce(b, &wick_op_any, all ? wick_unary(b, &wick_op_not, x) : x, axes);
  x = wick_aten_shaped(call, all ? wick_unary(b, &wick_op_not, x) : x);
  return wick_cast(b, x, wick_aten_result_dtype(call));
}

static wick_node *any(wick_aten_call *call) {
  return quantify(call, false);
}

static wick_node *all(wick_aten_call *call) {
  return quantify(call, true);
}

/* The sum or the mean of what is not NaN. */
static wick_node *reduce_numbers(wick_aten_call *call) {
  wick_builder *b = call->b;
  wick_node *x = wick_aten_promoted_self(call), *is_number = wick_binary(b, &wick_op_eq, x, x);
  wick_axes axes = reduced_axes(call, x);
  x = wick_reduce(b, &wick_op_sum, wick_where(b, is_number, x, wick_scalar_like(b, x, 0)), axes);
  if (call->op->data == &wick_op_mean)
    x = wick_div(b, x, wick_reduce(b, &wick_op_sum, wick_cast(b, is_number, WICK_F32), axes));
  return wick_aten_shaped(call, x);
}

static wick_node *trace(wick_aten_call *call) {
  wick_node *x = wick_aten_promoted_self(call);
  wick_aten_expect(call, wick_rank(x) == 2);
  x = wick_diagonal(call->b, x, 0, 1);
  return wick_aten_shaped(call, wick_reduce(call->b, &wick_op_sum, x, WICK_AXIS(0)));
}

static wick_node *count_nonzero(wick_aten_call *call) {
  wick_builder *b = call->b;
  wick_node *x = wick_cast(b, wick_truth(b, wick_aten_self(call)), wick_aten_result_dtype(call));
  return wick_aten_shaped(call, wick_reduce(b, &wick_op_sum, x, reduced_axes(call, x)));
}

/* Applies an operator along `dim`, or along all elements in order if there is none. */
static wick_node *along(wick_aten_call *call, const wick_op *op, wick_node *x) {
  wick_aten_ignore(call, "keepdim dtype half_to_float");
  int axis = wick_aten_axis(call, "dim", 0, x);
  if (wick_rank(x) == 0 || !wick_aten_has(call, "dim"))
    x = wick_flatten(call->b, x);
  return wick_aten_shaped(call, wick_along(call->b, op, x, axis));
}

static wick_node *scan(wick_aten_call *call) {
  return along(call, call->op->data, wick_aten_promoted_self(call));
}

/* A row that is all minus infinity gives zeros. */
static wick_node *safe_softmax(wick_aten_call *call) {
  wick_builder *b = call->b;
  wick_node *x = wick_aten_promoted_self(call), *y = along(call, &wick_op_softmax, x);
  wick_node *counts = wick_with_scalar(b, &wick_op_ne, x, -INFINITY);
  counts = wick_reduce(b, &wick_op_any, counts, reduced_axes(call, x));
  return wick_where(b, counts, y, wick_scalar_like(b, y, 0));
}

static wick_node *position(wick_aten_call *call) {
  return along(call, call->op->data, wick_aten_self(call));
}

static wick_node *extreme_and_position(wick_aten_call *call) {
  const wick_op *op = call->op->data == &wick_op_amax ? &wick_op_argmax : &wick_op_argmin;
  if (wick_aten_wants(call, 1))
    wick_aten_give(call, 1, along(call, op, wick_aten_self(call)));
  return reduce(call);
}

static wick_node *both_extremes(wick_aten_call *call) {
  wick_node *x = wick_aten_self(call);
  wick_aten_give(call, 1, wick_reduce(call->b, &wick_op_amax, x, reduced_axes(call, x)));
  return reduce(call);
}

/* The second result, if there is one, is the mean. */
static wick_node *spread(wick_aten_call *call, bool as_deviation) {
  wick_builder *b = call->b;
  wick_node *x = wick_aten_self(call);
  wick_axes axes = reduced_axes(call, x);
  double correction = wick_aten_real(call, "correction", wick_aten_bool(call, "unbiased", true));
  int bits = wick_widen(b);
  wick_node *mean = wick_reduce(b, &wick_op_mean, x, axes), *distance = wick_sub(b, x, mean);
  wick_node *variance = wick_reduce(b, &wick_op_mean, wick_mul(b, distance, distance), axes);
  double count = group_size(x, mean);
  variance = wick_scale(b, variance, count / fmax(count - correction, 0));
  b->bits = bits;
  wick_aten_give(call, 1, mean);
  return wick_aten_shaped(call, as_deviation ? wick_unary(b, &wick_op_sqrt, variance) : variance);
}

static wick_node *variance(wick_aten_call *call) {
  return spread(call, false);
}

static wick_node *deviation(wick_aten_call *call) {
  return spread(call, true);
}

static wick_node *vector_norm(wick_aten_call *call) {
  wick_node *x = wick_aten_promoted_self(call);
  return wick_aten_shaped(
      call, wick_p_norm(call->b, x, reduced_axes(call, x), wick_aten_real(call, "ord|p", 2)));
}

/* The largest or the least sum of magnitudes in a column (1 and -1) or a row (the infinities). */
static wick_node *matrix_norm(wick_aten_call *call) {
  wick_builder *b = call->b;
  wick_node *x = wick_aten_promoted_self(call);
  wick_ints named = wick_aten_ints(call, "dim");
  wick_aten_ignore(call, "keepdim dtype");
  wick_aten_expect(call, named.count == 0 || named.count == 2);
  wick_axes axes[2];
  for (int i = 0; i < 2; i++)
    axes[i] =
        WICK_AXIS(wick_aten_wrap_axis(call, named.count ? named.items[i] : i - 2, wick_rank(x)));
  const char *name = wick_aten_has(call, "ord") ? wick_aten_text(call, "ord") : "fro";
  if (wick_same(name, "fro"))
    return wick_aten_shaped(call, wick_p_norm(b, x, axes[0] | axes[1], 2));
  double order = name ? 2 : wick_aten_real(call, "ord", 2);
  if (fabs(order) == 2)
    wick_aten_refuse(call, "a norm of singular values", "use the Frobenius norm");
  x = wick_p_norm(b, x, axes[isinf(order) != 0], 1);
  return wick_aten_shaped(
      call, wick_reduce(b, order > 0 ? &wick_op_amax : &wick_op_amin, x, axes[!isinf(order)]));
}

static wick_node *any_norm(wick_aten_call *call) {
  wick_axes axes = reduced_axes(call, wick_aten_self(call));
  return wick_aten_has(call, "ord") && axes & (axes - 1) ? matrix_norm(call) : vector_norm(call);
}

static wick_node *renorm(wick_aten_call *call) {
  wick_node *x = wick_aten_self(call);
  wick_axes axes = wick_axes_from(0, wick_rank(x)) & ~WICK_AXIS(wick_aten_axis(call, "dim", 0, x));
  return wick_limit_norm(call->b, x, axes, wick_aten_real(call, "p", 2),
                         wick_aten_real(call, "maxnorm", 0));
}

static wick_node *vector_dot(wick_aten_call *call) {
  wick_node *x = wick_aten_promoted(call, "x");
  x = wick_mul(call->b, x, wick_aten_promoted(call, "y"));
  wick_axes axes = wick_rank(x) ? WICK_AXIS(wick_aten_axis(call, "dim", -1, x)) : 0;
  return wick_aten_shaped(call, wick_reduce(call->b, &wick_op_sum, x, axes));
}

static wick_node *distance(wick_aten_call *call) {
  wick_node *x = wick_aten_promoted_self(call);
  x = wick_sub(call->b, x, wick_aten_promoted(call, "other"));
  return wick_aten_shaped(
      call, wick_p_norm(call->b, x, wick_axes_from(0, wick_rank(x)), wick_aten_real(call, "p", 2)));
}

wick_node *wick_aten_distance(wick_aten_call *call, const char *from, const char *to) {
  wick_builder *b = call->b;
  wick_node *x = wick_aten_promoted(call, from);
  x = wick_plus(b, wick_sub(b, x, wick_aten_promoted(call, to)), wick_aten_real(call, "eps", 1e-6));
  return wick_p_norm(b, x, WICK_AXIS(wick_rank(x)) >> 1, wick_aten_real(call, "p", 2));
}

static wick_node *pairwise_distance(wick_aten_call *call) {
  wick_aten_ignore(call, "keepdim");
  return wick_aten_shaped(call, wick_aten_distance(call, "x1", "x2"));
}

static wick_node *distances_between_rows(wick_aten_call *call) {
  wick_builder *b = call->b;
  wick_node *x = wick_aten_self(call), *sides[2];
  wick_aten_expect(call, wick_rank(x) == 2);
  wick_node *pairs = wick_combinations(b, wick_dim(x, 0), 2, false);
  for (int i = 0; i < 2; i++)
    sides[i] = wick_take(b, x, wick_flatten(b, wick_slice(b, pairs, 1, i, 1)), 0);
  x = wick_sub(b, sides[0], sides[1]);
  return wick_aten_shaped(call, wick_p_norm(b, x, WICK_AXIS(1), wick_aten_real(call, "p", 2)));
}

static wick_node *cross_distances(wick_aten_call *call) {
  wick_builder *b = call->b;
  wick_node *x = wick_aten_tensor(call, "x1"), *y = wick_aten_tensor(call, "x2");
  wick_aten_ignore(call, "compute_mode");
  x = wick_regroup(b, x, wick_rank(x) - 1, wick_rank(x) - 1, WICK_SHAPE(1));
  x = wick_sub(b, x, wick_regroup(b, y, wick_rank(y) - 2, wick_rank(y) - 2, WICK_SHAPE(1)));
  wick_axes last = WICK_AXIS(wick_rank(x) - 1);
  return wick_aten_shaped(call, wick_p_norm(b, x, last, wick_aten_real(call, "p", 2)));
}

static wick_node *cosine_similarity(wick_aten_call *call) {
  wick_builder *b = call->b;
  wick_node *sides[2];
  sides[0] = wick_aten_promoted(call, "x1");
  sides[1] = wick_aten_promoted(call, "x2");
  wick_shape joint = wick_joint_shape(sides[0]->type.shape, sides[1]->type.shape);
  int axis = wick_aten_wrap_axis(call, wick_aten_int(call, "dim", 1), joint.rank);
  for (int i = 0; i < 2; i++) {
    wick_node *x = wick_raise_rank(b, sides[i], joint.rank);
    wick_shape shape = x->type.shape;
    shape.dims[axis] = joint.dims[axis];
    sides[i] = wick_direction(b, wick_broadcast(b, x, shape), WICK_AXIS(axis),
                              wick_aten_real(call, "eps", 1e-8));
  }
  return wick_aten_shaped(call, wick_sum_of_products(b, sides[0], sides[1], WICK_AXIS(axis)));
}

static wick_node *logsumexp(wick_aten_call *call) {
  wick_node *x = wick_aten_promoted_self(call);
  return wick_aten_shaped(call, wick_log_sum_exp(call->b, x, reduced_axes(call, x)));
}

static wick_node *cumprod(wick_aten_call *call) {
  wick_node *x = wick_aten_promoted_self(call);
  wick_aten_ignore(call, "dtype");
  return wick_cumprod(call->b, x, wick_aten_axis(call, "dim", 0, x));
}

/* Each round doubles how many elements every result covers. */
static wick_node *running_log_sum_exp(wick_aten_call *call) {
  wick_builder *b = call->b;
  wick_node *x = wick_aten_at_least_1d(call, "self");
  int axis = wick_aten_axis(call, "dim", 0, x);
  for (int64_t shift = 1, size = wick_dim(x, axis); shift < size; shift *= 2) {
    wick_node *earlier = wick_slice(b, x, axis, 0, size - shift), *parts[2];
    parts[0] = wick_slice(b, x, axis, 0, shift);
    parts[1] = wick_log_add_exp(b, earlier, wick_slice(b, x, axis, shift, size - shift));
    x = wick_concat(b, parts, 2, axis);
  }
  return wick_aten_shaped(call, x);
}

const wick_aten_op wick_aten_reduction_ops[] = {
    {"sum", reduce, &wick_op_sum},
    {"sum_to_size", sum_to_size, NULL, WICK_MAYBE_ALIASES},
    {"mean", reduce, &wick_op_mean},
    {"nansum", reduce_numbers, &wick_op_sum},
    {"nanmean", reduce_numbers, &wick_op_mean},
    {"trace", trace},
    {"prod", reduce, &wick_op_prod},
    {"amax max.default", reduce, &wick_op_amax},
    {"amin min.default", reduce, &wick_op_amin},
    {"aminmax", both_extremes, &wick_op_amin},
    {"max.dim", extreme_and_position, &wick_op_amax},
    {"min.dim", extreme_and_position, &wick_op_amin},
    {"argmax", position, &wick_op_argmax},
    {"argmin", position, &wick_op_argmin},
    {"any", any},
    {"all", all},
    {"count_nonzero", count_nonzero},
    {"var var_mean", variance},
    {"std std_mean", deviation},
    {"linalg_vector_norm norm frobenius_norm", vector_norm},
    {"linalg_norm", any_norm},
    {"linalg_matrix_norm", matrix_norm},
    {"renorm", renorm},
    {"dist", distance},
    {"linalg_vecdot", vector_dot},
    {"pairwise_distance", pairwise_distance},
    {"pdist _pdist_forward", distances_between_rows},
    {"cdist _cdist_forward", cross_distances},
    {"cosine_similarity", cosine_similarity},
    {"logsumexp special_logsumexp", logsumexp},

    {"cumsum", scan, &wick_op_cumsum},
    {"cumprod", cumprod},
    {"logcumsumexp _logcumsumexp", running_log_sum_exp},
    {"softmax _softmax special_softmax", scan, &wick_op_softmax},
    {"_safe_softmax", safe_softmax},
    {"log_softmax _log_softmax special_log_softmax", scan, &wick_op_log_softmax},
    {0},
};
