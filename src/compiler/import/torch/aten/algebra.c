/* Linear algebra on small matrices, as in a Kalman filter or a homography. Elimination is spelled
 * out a column at a time, on [batch, rows, columns]. */
#include <math.h>

#include "base/text.h"
#include "compiler/import/torch/aten/common.h"
#include "compiler/ir/activations.h"
#include "compiler/ir/placement.h"
#include "compiler/ir/statistics.h"

enum { ROWS = 1, COLUMNS = 2, MAX_ORDER = 64 };

static wick_node *stacked(wick_builder *b, wick_node *x) {
  int64_t batch = wick_elements_between(x->type.shape, 0, wick_rank(x) - 2);
  return wick_regroup(b, x, 0, wick_rank(x) - 2, WICK_SHAPE(batch));
}

static wick_node *flipped(wick_builder *b, wick_node *x) {
  return wick_transpose(b, x, wick_rank(x) - 2, wick_rank(x) - 1);
}

static wick_node *square_matrix(wick_aten_call *call, const char *name) {
  wick_node *x = wick_aten_tensor(call, name);
  wick_aten_expect(call, wick_rank(x) >= 2 && wick_dim(x, -1) == wick_dim(x, -2));
  return x;
}

static void require_small(wick_builder *b, const wick_node *matrix) {
  wick_expect(b, wick_size(matrix) > 0);
  if (wick_dim(matrix, -1) > MAX_ORDER)
    wick_refuse(b, wick_format(b->ctx, "linear algebra on over %d rows", MAX_ORDER),
                "do it outside the model");
}

static wick_node *identity_like(wick_builder *b, const wick_node *x) {
  require_small(b, x);
  return wick_broadcast(b, wick_identity_matrix(b, x->type.dtype, wick_dim(x, -1)), x->type.shape);
}

/* Returns what to put back in `b->placement`. */
static wick_placement begin_in_float(wick_builder *b, const wick_node *matrix) {
  require_small(b, matrix);
  wick_placement outer = b->placement;
  b->placement = wick_fall_back(WICK_KEPT_IN_FLOAT, "linear algebra needs the precision of float",
                                "make the matrix constant");
  return outer;
}

/* LAPACK's `info`: the first step that failed, counted from 1, or else 0. */
static wick_node *first_failure(wick_builder *b, wick_node *has_failed) {
  wick_node *flags = wick_pad_axis(b, wick_cast(b, has_failed, WICK_F32), COLUMNS, 1, 0, 0);
  return wick_cast(b, wick_along(b, &wick_op_argmax, flags, COLUMNS), WICK_I32);
}

/* ---- Gauss-Jordan elimination ---- */

typedef struct elimination {
  wick_node *solution;
  wick_node *pivots; /* [batch, 1, rows], each negated if it took a swap */
} elimination;

/* Swaps row `k` with the one from there on whose first element is largest. */
static wick_node *swap_in_largest(wick_builder *b, wick_node *m, int64_t k, wick_node **sign) {
  int64_t rows = wick_dim(m, ROWS);
  wick_node *candidates = wick_slice(b, wick_slice(b, m, COLUMNS, 0, 1), ROWS, k, rows - k);
  wick_node *chosen = wick_along(b, &wick_op_argmax, wick_unary(b, &wick_op_abs, candidates), ROWS);
  wick_node *swapped = wick_scalar_like(b, m, -1);
  *sign = wick_where(b, wick_truth(b, chosen), swapped, *sign);
  wick_node *own = wick_slice(b, m, ROWS, k, 1);
  chosen = wick_with_scalar(b, &wick_op_add, chosen, (double)k);
  wick_node *largest = wick_gather(b, m, wick_broadcast(b, chosen, own->type.shape), ROWS);
  wick_node *places = wick_lay_along(b, wick_ramp(b, WICK_I64, rows, 0, 1), ROWS, 3);
  m = wick_where(b, wick_binary(b, &wick_op_eq, places, chosen), own, m);
  return wick_insert(b, m, largest, ROWS, k, 1);
}

/* Solves a x = y. Each step drops the column that it has cleared. */
static elimination eliminate(wick_builder *b, wick_node *a, wick_node *y) {
  wick_placement outer = begin_in_float(b, a);
  wick_node *m = y ? stacked(b, wick_concat(b, WICK_OPERANDS(a, y), wick_rank(a) - 1))
                   : wick_pad_axis(b, stacked(b, a), COLUMNS, 0, 1, 0);
  wick_nodes pivots = {0};
  for (int64_t k = 0; k < wick_dim(m, ROWS); k++) {
    wick_node *sign = wick_scalar_like(b, m, 1);
    m = swap_in_largest(b, m, k, &sign);
    wick_node *column = wick_slice(b, m, COLUMNS, 0, 1), *pivot = wick_slice(b, column, ROWS, k, 1);
    WICK_PUSH(b->ctx, &pivots, wick_mul(b, pivot, sign));
    if (!y) { /* a singular matrix has a determinant, though no inverse */
      wick_node *one = wick_scalar_like(b, pivot, 1);
      pivot = wick_where(b, wick_truth(b, pivot), pivot, one);
    }
    m = wick_slice(b, m, COLUMNS, 1, wick_dim(m, COLUMNS) - 1);
    wick_node *row = wick_div(b, wick_slice(b, m, ROWS, k, 1), pivot);
    m = wick_insert(b, wick_sub(b, m, wick_mul(b, column, row)), row, ROWS, k, 1);
  }
  elimination result = {y ? wick_reshape(b, m, y->type.shape) : NULL};
  result.pivots = wick_concat(b, pivots.items, (int)pivots.count, COLUMNS);
  b->placement = outer;
  return result;
}

/* Their batches broadcast. */
static elimination solve_for(wick_builder *b, wick_node *a, wick_node *y) {
  wick_shape batches[] = {a->type.shape, y->type.shape};
  batches[0].rank -= 2;
  batches[1].rank -= 2;
  wick_shape batch = wick_joint_shape(batches[0], batches[1]);
  a = wick_broadcast(b, a, wick_spliced(b, a->type.shape, 0, batches[0].rank, batch));
  y = wick_broadcast(b, y, wick_spliced(b, y->type.shape, 0, batches[1].rank, batch));
  return eliminate(b, a, y);
}

static wick_node *solution_and_info(wick_aten_call *call, elimination e) {
  wick_aten_ignore(call, "check_errors");
  int last = call->result_count - 1;
  if (last > 0 && wick_aten_wants(call, last))
    wick_aten_give(call, last,
                   first_failure(call->b, wick_with_scalar(call->b, &wick_op_eq, e.pivots, 0)));
  return wick_aten_shaped(call, e.solution);
}

static wick_node *inverse(wick_aten_call *call) {
  wick_node *a = square_matrix(call, "self|A");
  return solution_and_info(call, eliminate(call->b, a, identity_like(call->b, a)));
}

static wick_node *tensor_inverse(wick_aten_call *call) {
  wick_node *a = wick_aten_self(call);
  int64_t order = llround(sqrt((double)wick_size(a)));
  wick_aten_ignore(call, "ind");
  a = wick_reshape(call->b, a, WICK_SHAPE(order, order));
  return solution_and_info(call, eliminate(call->b, a, identity_like(call->b, a)));
}

/* a x = y, or x a = y. */
static wick_node *solve_on_a_side(wick_aten_call *call, wick_node *a, wick_node *y) {
  wick_builder *b = call->b;
  wick_aten_expect(call, wick_rank(y) >= 2);
  if (wick_aten_bool(call, "left", true))
    return solution_and_info(call, solve_for(b, a, y));
  a = flipped(b, a);
  elimination e = solve_for(b, a, flipped(b, y));
  e.solution = flipped(b, e.solution);
  return solution_and_info(call, e);
}

static wick_node *solve(wick_aten_call *call) {
  wick_node *a = square_matrix(call, "A"), *y = wick_aten_tensor(call, "B");
  wick_shape vectors = a->type.shape;
  vectors.rank--;
  if (wick_rank(y) == 1 || wick_shape_equal(y->type.shape, vectors))
    y = wick_unsqueeze(call->b, y, wick_rank(y));
  return solve_on_a_side(call, a, y);
}

/* The axes in `dims` go to the end. */
static wick_node *tensor_solve(wick_aten_call *call) {
  wick_builder *b = call->b;
  wick_node *a = wick_aten_self(call),
            *y = wick_lay_along(b, wick_aten_tensor(call, "other"), 0, 2);
  wick_ints moved = wick_aten_ints(call, "dims");
  wick_shape order = {0};
  wick_axes last = moved.count ? wick_aten_axes(call, "dims", a) : 0;
  for (int axis = 0; axis < wick_rank(a); axis++)
    if (!(last & WICK_AXIS(axis)))
      order.dims[order.rank++] = axis;
  wick_aten_expect(call, (size_t)order.rank + moved.count == (size_t)wick_rank(a));
  WICK_EACH(axis, moved)
    order.dims[order.rank++] = wick_aten_wrap_axis(call, *axis, wick_rank(a));
  a = wick_reshape(b, wick_permute(b, a, order), WICK_SHAPE(wick_size(y), wick_size(y)));
  return solution_and_info(call, eliminate(b, a, y));
}

static wick_node *triangular_matrix(wick_aten_call *call, const char *name) {
  wick_builder *b = call->b;
  wick_node *a = square_matrix(call, name);
  bool is_upper = wick_aten_bool(call, "upper", true);
  bool has_unit_diagonal = wick_aten_bool(call, "unitriangular", false);
  a = wick_triangle(b, a, is_upper ? has_unit_diagonal : -has_unit_diagonal, is_upper);
  a = has_unit_diagonal ? wick_add(b, a, identity_like(b, a)) : a;
  return wick_aten_bool(call, "transpose", false) ? flipped(b, a) : a;
}

static wick_node *solve_triangular(wick_aten_call *call) {
  wick_node *a = triangular_matrix(call, "self");
  return solve_on_a_side(call, a, wick_aten_tensor(call, "B"));
}

/* The older form has its arguments the other way round, and also returns the matrix. */
static wick_node *triangular_solve(wick_aten_call *call) {
  wick_node *a = triangular_matrix(call, "A"), *y = wick_aten_self(call);
  wick_aten_expect(call, wick_rank(y) >= 2);
  if (wick_aten_wants(call, 1))
    wick_aten_give(call, 1,
                   wick_broadcast(call->b, wick_aten_tensor(call, "A"), call->types[1].shape));
  return solve_for(call->b, a, y).solution;
}

static wick_node *determinant(wick_aten_call *call) {
  wick_node *pivots = eliminate(call->b, square_matrix(call, "self|A"), NULL).pivots;
  return wick_aten_shaped(call, wick_reduce(call->b, &wick_op_prod, pivots, WICK_AXIS(COLUMNS)));
}

/* The sign and the logarithm of the magnitude; or, as one result, the logarithm. */
static wick_node *log_determinant(wick_aten_call *call) {
  wick_builder *b = call->b;
  wick_node *pivots = eliminate(b, square_matrix(call, "self|A"), NULL).pivots;
  wick_node *logarithm = wick_unary(b, &wick_op_log, wick_unary(b, &wick_op_abs, pivots));
  logarithm = wick_reduce(b, &wick_op_sum, logarithm, WICK_AXIS(COLUMNS));
  wick_node *sign = wick_unary(b, &wick_op_sign, pivots);
  sign = wick_reduce(b, &wick_op_prod, sign, WICK_AXIS(COLUMNS));
  if (call->result_count == 1)
    return wick_aten_shaped(call, wick_add(b, logarithm, wick_unary(b, &wick_op_log, sign)));
  wick_aten_give(call, 1, logarithm);
  return wick_aten_shaped(call, sign);
}

/* ---- Cholesky's factor ---- */

static wick_node *cholesky(wick_aten_call *call) {
  wick_builder *b = call->b;
  wick_node *m = stacked(b, square_matrix(call, "self"));
  bool is_upper = wick_aten_bool(call, "upper", false);
  wick_aten_ignore(call, "check_errors");
  wick_placement outer = begin_in_float(b, m);
  m = is_upper ? flipped(b, m) : m;
  wick_nodes columns = {0};
  for (int64_t k = 0, order = wick_dim(m, ROWS); k < order; k++) {
    int64_t left = order - k - 1;
    wick_node *column = wick_slice(b, m, COLUMNS, 0, 1);
    column = wick_div(b, column, wick_unary(b, &wick_op_sqrt, wick_slice(b, column, ROWS, 0, 1)));
    WICK_PUSH(b->ctx, &columns, wick_pad_axis(b, column, ROWS, k, 0, 0));
    if (left == 0)
      break;
    wick_node *below = wick_slice(b, column, ROWS, 1, left);
    m = wick_slice(b, wick_slice(b, m, ROWS, 1, left), COLUMNS, 1, left);
    m = wick_sub(b, m, wick_mul(b, below, flipped(b, below)));
  }
  wick_node *factor = wick_concat(b, columns.items, (int)columns.count, COLUMNS);
  if (wick_aten_wants(call, 1)) {
    wick_node *roots = wick_unsqueeze(b, wick_diagonal(b, factor, ROWS, COLUMNS), ROWS);
    wick_node *is_positive = wick_with_scalar(b, &wick_op_gt, roots, 0);
    wick_aten_give(call, 1, first_failure(b, wick_unary(b, &wick_op_not, is_positive)));
  }
  b->placement = outer;
  return wick_aten_shaped(call, is_upper ? flipped(b, factor) : factor);
}

/* Solves with the matrix whose factor is given: for `self`, or else for the identity. */
static wick_node *solve_by_factor(wick_aten_call *call) {
  wick_builder *b = call->b;
  bool is_upper = wick_aten_bool(call, "upper", false), has_sides = wick_aten_has(call, "input2");
  wick_node *lower = square_matrix(call, has_sides ? "input2" : "self");
  lower = wick_triangle(b, is_upper ? flipped(b, lower) : lower, 0, false);
  wick_node *y = has_sides ? wick_aten_self(call) : identity_like(b, lower);
  wick_aten_expect(call, wick_rank(y) >= 2);
  y = solve_for(b, lower, y).solution;
  return wick_aten_shaped(call, solve_for(b, flipped(b, lower), y).solution);
}

/* ---- Powers ---- */

static wick_node *matrix_power(wick_aten_call *call) {
  wick_builder *b = call->b;
  wick_node *base = square_matrix(call, "self"), *power = NULL;
  int64_t exponent = wick_aten_int(call, "n", 1);
  if (exponent < 0)
    base = eliminate(b, base, identity_like(b, base)).solution;
  for (; exponent; exponent /= 2, base = exponent ? wick_product(b, base, base) : base)
    if (exponent % 2)
      power = power ? wick_product(b, power, base) : base;
  return power ? power : identity_like(b, base);
}

/* Halves each matrix until its norm is at most 1, sums Taylor's series, and squares as often. */
static wick_node *matrix_exponential(wick_aten_call *call) {
  enum { TERMS = 10, MOST_HALVINGS = 24 };
  wick_builder *b = call->b;
  wick_node *a = stacked(b, square_matrix(call, "self")), *identity = identity_like(b, a);
  wick_placement outer = begin_in_float(b, a);
  wick_node *norm = wick_p_norm(b, a, WICK_AXIS(ROWS) | WICK_AXIS(COLUMNS), 2);
  wick_node *halvings = wick_scale(b, wick_unary(b, &wick_op_log, norm), M_LOG2E);
  halvings = wick_clamp(b, wick_unary(b, &wick_op_ceil, halvings), 0, MOST_HALVINGS);
  a = wick_div(b, a, wick_binary(b, &wick_op_pow, wick_scalar_like(b, a, 2), halvings));
  wick_node *y = identity;
  for (int k = TERMS; k > 0; k--)
    y = wick_add(b, identity, wick_scale(b, wick_matmul(b, a, y), 1.0 / k));
  for (int k = 0; k < MOST_HALVINGS; k++)
    y = wick_by_limit(b, halvings, k, wick_matmul(b, y, y), y);
  b->placement = outer;
  return wick_aten_shaped(call, y);
}

/* torch.vander() has its highest power first, unless told otherwise. */
static wick_node *vandermonde(wick_aten_call *call) {
  wick_builder *b = call->b;
  wick_shape shape = wick_aten_result_shape(call);
  wick_aten_ignore(call, "N");
  wick_aten_expect(call, shape.rank >= 2);
  int last = shape.rank - 1;
  wick_node *x = wick_aten_promoted(call, "x");
  x = wick_broadcast(b, wick_unsqueeze(b, wick_raise_rank(b, x, last), last), shape);
  x = wick_resize_axis(b, wick_pad_axis(b, x, last, 1, 0, 1), last, shape.dims[last]);
  x = wick_cumprod(b, x, last);
  return wick_aten_bool(call, "increasing", *(const bool *)call->op->data) ? x
                                                                           : wick_flip(b, x, last);
}

static const bool increasing = true, decreasing = false;

const wick_aten_op wick_aten_algebra_ops[] = {
    {"inverse linalg_inv linalg_inv_ex", inverse},
    {"linalg_tensorinv", tensor_inverse},
    {"linalg_solve linalg_solve_ex _linalg_solve_ex", solve},
    {"linalg_solve_triangular", solve_triangular},
    {"triangular_solve", triangular_solve},
    {"linalg_tensorsolve", tensor_solve},
    {"det linalg_det _linalg_det", determinant},
    {"logdet slogdet linalg_slogdet _linalg_slogdet", log_determinant},
    {"cholesky linalg_cholesky linalg_cholesky_ex", cholesky},
    {"cholesky_solve cholesky_inverse", solve_by_factor},
    {"matrix_power linalg_matrix_power", matrix_power},
    {"matrix_exp linalg_matrix_exp", matrix_exponential},
    {"vander", vandermonde, &decreasing},
    {"linalg_vander", vandermonde, &increasing},
    {0},
};
