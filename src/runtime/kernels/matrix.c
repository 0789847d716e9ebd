/* Matrix products. */
#include "support/arguments.h"
#include "support/element.h"
#include "support/rows.h"
#include "support/walk.h"

/* out += alpha * a @ b, on views of rank 2. */
static void add_product(const wick_k_view *out, const wick_k_view *a, const wick_k_view *b,
                        const wick_k_view *alpha) {
  int32_t rows = out->sizes[0], columns = out->sizes[1], depth = a->sizes[1];
  double real_alpha = wick_k_get_real(alpha, 0);
  for (int32_t i = 0; i < rows; i++)
    for (int32_t k = 0; k < depth; k++) {
      int32_t to = i * out->strides[0], left = i * a->strides[0] + k * a->strides[1];
      int32_t right = k * b->strides[0];
      if (out->dtype == WICK_F32) {
        wick_k_add_scaled(wick_k_floats(out) + to, out->strides[1], wick_k_floats(b) + right,
                          b->strides[1], (float)real_alpha * wick_k_floats(a)[left], columns);
        continue;
      }
      for (int32_t j = 0; j < columns; j++) {
        int32_t at = to + j * out->strides[1], from = right + j * b->strides[1];
        if (out->dtype == WICK_F64) {
          double term = real_alpha * wick_k_get_real(a, left) * wick_k_get_real(b, from);
          wick_k_set_real(out, at, wick_k_get_real(out, at) + term);
        } else {
          int64_t term = wick_k_multiply(wick_k_get_int(a, left), wick_k_get_int(b, from));
          term = wick_k_multiply(term, wick_k_get_int(alpha, 0));
          wick_k_set_int(out, at, wick_k_add(wick_k_get_int(out, at), term));
        }
      }
    }
}

static bool can_multiply(const wick_k_view *out, const wick_k_view *a, const wick_k_view *b,
                         int rank) {
  int row = rank - 2, column = rank - 1;
  return out->rank == rank && a->rank == rank && b->rank == rank && wick_k_is_number(out) &&
         a->dtype == out->dtype && b->dtype == out->dtype && a->sizes[row] == out->sizes[row] &&
         b->sizes[column] == out->sizes[column] && a->sizes[column] == b->sizes[row];
}

static bool clear(const wick_rt_call *call, const wick_k_view *out) {
  wick_rt_value value = {WICK_RT_INT, .as.integer = 0};
  wick_k_view zero = wick_k_view_scalar(&value);
  return wick_k_assign(call, out, &zero);
}

static bool multiply(const wick_rt_call *call, int rank) {
  wick_k_view a, b, out;
  if (!wick_k_parse(call, "TTO", &a, &b, &out) || !can_multiply(&out, &a, &b, rank))
    return false;
  int32_t batches = rank == 3 ? out.sizes[0] : 1;
  if (rank == 3 && (a.sizes[0] != batches || b.sizes[0] != batches))
    return false;
  if (call->check_only || wick_k_count(&out) == 0)
    return true;

  clear(call, &out);
  wick_rt_value value = {WICK_RT_INT, .as.integer = 1};
  wick_k_view one = wick_k_view_scalar(&value);
  wick_k_axes batch_axis = rank == 3;
  wick_k_view product = wick_k_without_axes(&out, batch_axis),
              left = wick_k_without_axes(&a, batch_axis),
              right = wick_k_without_axes(&b, batch_axis);
  for (int32_t i = 0; i < batches; i++) {
    product.offset = i * out.strides[0];
    left.offset = i * a.strides[0];
    right.offset = i * b.strides[0];
    add_product(&product, &left, &right, &one);
  }
  return true;
}

WICK_K_DEFINE(aten, mm, out) {
  return multiply(call, 2);
}

WICK_K_DEFINE(aten, bmm, out) {
  return multiply(call, 3);
}

WICK_K_DEFINE(aten, addmm, out) {
  wick_k_view self, a, b, out;
  wick_rt_value beta_value, alpha_value;
  if (!wick_k_parse(call, "TTTSSO", &self, &a, &b, &beta_value, &alpha_value, &out) ||
      !can_multiply(&out, &a, &b, 2) || !wick_k_assign(call, &out, &self))
    return false;
  if (call->check_only || wick_k_count(&out) == 0)
    return true;

  wick_k_view beta = wick_k_view_scalar(&beta_value), alpha = wick_k_view_scalar(&alpha_value);
  double factor = wick_k_get_real(&beta, 0);
  for (int32_t i = 0, count = wick_k_count(&out); factor != 1 && i < count; i++)
    if (wick_k_is_float(&out)) /* a beta of 0 hides even NaN */
      wick_k_set_real(&out, i, factor == 0 ? 0 : factor * wick_k_get_real(&out, i));
    else
      wick_k_set_int(&out, i, wick_k_multiply(wick_k_get_int(&beta, 0), wick_k_get_int(&out, i)));
  add_product(&out, &a, &b, &alpha);
  return true;
}
