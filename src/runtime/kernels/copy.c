/* Kernels that copy, convert or fill whole tensors. A result's own type and dim order say what the
 * dtype, dim order and memory format arguments ask for. */
#include <math.h>

#include "support/arguments.h"
#include "support/element.h"
#include "support/walk.h"

static bool duplicate(const wick_rt_call *call, const char *signature) {
  wick_k_view self, out;
  return wick_k_parse(call, signature, &self, &out) && wick_k_move(call, &out, &self);
}

static bool convert(const wick_rt_call *call) {
  wick_k_view self, out;
  return wick_k_parse(call, "T--O", &self, &out) && wick_k_same_sizes(&self, &out) &&
         wick_k_assign(call, &out, &self);
}

WICK_K_DEFINE(aten, alias_copy, out) {
  return duplicate(call, "TO");
}

WICK_K_DEFINE(aten, clone, out) {
  return duplicate(call, "T-O");
}

WICK_K_DEFINE(dim_order_ops, _clone_dim_order, out) {
  return duplicate(call, "T--O");
}

WICK_K_DEFINE(aten, _to_copy, out) {
  return convert(call);
}

WICK_K_DEFINE(dim_order_ops, _to_dim_order_copy, out) {
  return convert(call);
}

WICK_K_DEFINE(aten, copy, out) {
  wick_k_view self, source, out;
  return wick_k_parse(call, "TT-O", &self, &source, &out) && self.dtype == out.dtype &&
         wick_k_same_sizes(&self, &out) && wick_k_assign(call, &out, &source);
}

WICK_K_DEFINE(aten, copy_, ) {
  wick_k_view self, source;
  return wick_k_parse(call, "OT-", &self, &source) && wick_k_assign(call, &self, &source);
}

static bool fill(const wick_rt_call *call, const wick_k_view *out, wick_rt_value value) {
  wick_k_view source = wick_k_view_scalar(&value);
  return wick_k_assign(call, out, &source);
}

static bool has_sizes(const wick_k_view *view, const wick_k_ints *sizes) {
  bool same = view->rank == sizes->count;
  for (int axis = 0; same && axis < view->rank; axis++)
    same = view->sizes[axis] == sizes->items[axis];
  return same;
}

static bool fill_sized(const wick_rt_call *call, const char *signature, int value) {
  wick_k_ints sizes;
  wick_k_view out;
  return wick_k_parse(call, signature, &sizes, &out) && has_sizes(&out, &sizes) &&
         fill(call, &out, (wick_rt_value){WICK_RT_INT, .as.integer = value});
}

static bool fill_like(const wick_rt_call *call, const char *signature) {
  wick_k_view self, out;
  wick_rt_value value;
  return wick_k_parse(call, signature, &self, &value, &out) && wick_k_same_sizes(&self, &out) &&
         fill(call, &out, value);
}

WICK_K_DEFINE(aten, zeros, out) {
  return fill_sized(call, "IO", 0);
}

WICK_K_DEFINE(aten, ones, out) {
  return fill_sized(call, "IO", 1);
}

/* Zeroed, so that equal inputs give equal outputs. */
WICK_K_DEFINE(aten, empty, out) {
  return fill_sized(call, "I-O", 0);
}

WICK_K_DEFINE(dim_order_ops, _empty_dim_order, out) {
  return fill_sized(call, "I-O", 0);
}

WICK_K_DEFINE(aten, full, out) {
  wick_k_ints sizes;
  wick_rt_value value;
  wick_k_view out;
  return wick_k_parse(call, "ISO", &sizes, &value, &out) && has_sizes(&out, &sizes) &&
         fill(call, &out, value);
}

WICK_K_DEFINE(aten, full_like, out) {
  return fill_like(call, "TS-O");
}

WICK_K_DEFINE(aten, fill, Scalar_out) {
  return fill_like(call, "TSO");
}

WICK_K_DEFINE(aten, scalar_tensor, out) {
  wick_rt_value value;
  wick_k_view out;
  return wick_k_parse(call, "SO", &value, &out) && out.rank == 0 && fill(call, &out, value);
}

static bool arange(const wick_rt_call *call, const wick_k_view *out, wick_rt_value start_value,
                   wick_rt_value end_value, wick_rt_value step_value) {
  wick_k_view start = wick_k_view_scalar(&start_value), end = wick_k_view_scalar(&end_value),
              step = wick_k_view_scalar(&step_value);
  double first = wick_k_get_real(&start, 0), distance = wick_k_get_real(&step, 0);
  if (out->rank != 1 || !wick_k_is_number(out) ||
      out->sizes[0] != ceil((wick_k_get_real(&end, 0) - first) / distance))
    return false;
  for (int32_t i = 0; !call->check_only && i < out->sizes[0]; i++)
    if (wick_k_is_float(out))
      wick_k_set_real(out, i, first + i * distance);
    else
      wick_k_set_int(
          out, i,
          wick_k_add(wick_k_get_int(&start, 0), wick_k_multiply(i, wick_k_get_int(&step, 0))));
  return true;
}

WICK_K_DEFINE(aten, arange, out) {
  wick_rt_value start = {WICK_RT_INT, .as.integer = 0}, end, step = {WICK_RT_INT, .as.integer = 1};
  wick_k_view out;
  return wick_k_parse(call, "SO", &end, &out) && arange(call, &out, start, end, step);
}

WICK_K_DEFINE(aten, arange, start_out) {
  wick_rt_value start, end, step;
  wick_k_view out;
  return wick_k_parse(call, "SSSO", &start, &end, &step, &out) &&
         arange(call, &out, start, end, step);
}
