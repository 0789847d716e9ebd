/* Kernels that reduce or scan along axes. Reals accumulate in double, integers in int64_t. */
#include <math.h>

#include "support/arguments.h"
#include "support/element.h"
#include "support/walk.h"

/* A tensor as groups of elements, one for each element of the result. */
typedef struct groups {
  wick_k_view starts;  /* each group's first element, in the shape of the result */
  wick_k_view members; /* one group; its offset slides */
  wick_k_walk walk;    /* over the members */
  int32_t size;
  double correction; /* taken from the size by a variance */
} groups;

static void make_groups(const wick_k_view *self, wick_k_axes axes, groups *g) {
  g->starts = wick_k_without_axes(self, axes);
  g->members = wick_k_without_axes(self, ~axes);
  g->size = wick_k_count(&g->members);
  wick_k_walk_rows(&g->walk, WICK_K_VIEWS(&g->members));
}

/* Drops a result's kept axes, and checks that it has an element for each group. */
static bool fit_result(const groups *g, wick_k_axes axes, bool keeps_axes, wick_k_view *result) {
  if (keeps_axes) {
    for (int axis = 0; axis < result->rank; axis++)
      if (axes >> axis & 1 && result->sizes[axis] != 1)
        return false;
    *result = wick_k_without_axes(result, axes);
  }
  return wick_k_is_number(&g->members) && wick_k_is_number(result) &&
         wick_k_same_sizes(&g->starts, result);
}

/* Visits the position `at` of each member of the current group. Must run to its end. */
#define EACH_MEMBER(at, g)                                                                         \
  while (wick_k_next(&(g)->walk))                                                                  \
    for (int32_t i_ = 0, at; i_ < (g)->walk.length && ((at) = member(g, i_), true); i_++)

static inline int32_t member(const groups *g, int32_t i) {
  return g->walk.at[0] + i * g->walk.step[0];
}

/* Stores the current group's result at `to`. */
typedef void reducer(groups *g, const wick_k_view *out, int32_t to);

static double real_sum(groups *g) {
  double total = 0;
  EACH_MEMBER(at, g) total += wick_k_get_real(&g->members, at);
  return total;
}

/* An integer result makes PyTorch convert each element first. */
static int64_t get_as(const wick_k_view *view, int32_t at, const wick_k_view *out) {
  return out->dtype == WICK_BOOL ? wick_k_get_real(view, at) != 0 : wick_k_get_int(view, at);
}

static void sum(groups *g, const wick_k_view *out, int32_t to) {
  if (wick_k_is_float(out)) {
    wick_k_set_real(out, to, real_sum(g));
    return;
  }
  int64_t total = 0;
  EACH_MEMBER(at, g) total = wick_k_add(total, get_as(&g->members, at, out));
  wick_k_set_int(out, to, total);
}

static void mean(groups *g, const wick_k_view *out, int32_t to) {
  wick_k_set_real(out, to, real_sum(g) / g->size);
}

static void product(groups *g, const wick_k_view *out, int32_t to) {
  if (wick_k_is_float(out)) {
    double total = 1;
    EACH_MEMBER(at, g) total *= wick_k_get_real(&g->members, at);
    wick_k_set_real(out, to, total);
    return;
  }
  int64_t total = 1;
  EACH_MEMBER(at, g) total = wick_k_multiply(total, get_as(&g->members, at, out));
  wick_k_set_int(out, to, total);
}

static void variance(groups *g, const wick_k_view *out, int32_t to) {
  double centre = real_sum(g) / g->size, total = 0;
  EACH_MEMBER(at, g) {
    double distance = wick_k_get_real(&g->members, at) - centre;
    total += distance * distance;
  }
  wick_k_set_real(out, to, total / (g->size > g->correction ? g->size - g->correction : 0));
}

static void any(groups *g, const wick_k_view *out, int32_t to) {
  bool found = false;
  EACH_MEMBER(at, g) found |= wick_k_get_real(&g->members, at) != 0;
  wick_k_set_int(out, to, found);
}

static bool reduce(const wick_rt_call *call, const wick_k_view *self, wick_k_axes axes,
                   bool keeps_axes, wick_k_view *out, reducer *function, double correction) {
  groups g = {.correction = correction};
  make_groups(self, axes, &g);
  if (!fit_result(&g, axes, keeps_axes, out))
    return false;
  wick_k_walk walk;
  wick_k_walk_elements(&walk, WICK_K_VIEWS(out, &g.starts));
  while (!call->check_only && wick_k_next(&walk)) {
    g.members.offset = walk.at[1];
    function(&g, out, walk.at[0]);
  }
  return true;
}

static const wick_k_axes all_axes = ~0u;

/* An empty list means every axis. */
static bool listed_axes(const wick_k_ints *list, int rank, wick_k_axes *axes) {
  *axes = all_axes;
  return list->count == 0 || wick_k_axis_set(list, rank, axes);
}

/* Each of these three takes a signature that reads just the arguments of its kind. */
static bool reduce_listed(const wick_rt_call *call, const char *signature, reducer *function) {
  wick_k_view self, out;
  wick_k_ints list = {0};
  bool keeps_axes;
  wick_k_axes axes;
  return wick_k_parse(call, signature, &self, &list, &keeps_axes, &out) &&
         listed_axes(&list, self.rank, &axes) &&
         reduce(call, &self, axes, keeps_axes, &out, function, 0);
}

static bool reduce_one(const wick_rt_call *call, const char *signature, reducer *function) {
  wick_k_view self, out;
  int64_t axis;
  bool keeps_axis;
  return wick_k_parse(call, signature, &self, &axis, &keeps_axis, &out) &&
         wick_k_wrap_axis(&axis, self.rank) &&
         reduce(call, &self, 1u << axis, keeps_axis, &out, function, 0);
}

static bool reduce_all(const wick_rt_call *call, const char *signature, reducer *function) {
  wick_k_view self, out;
  return wick_k_parse(call, signature, &self, &out) &&
         reduce(call, &self, all_axes, false, &out, function, 0);
}

WICK_K_DEFINE(aten, sum, IntList_out) {
  return reduce_listed(call, "TI?b-O", sum);
}

WICK_K_DEFINE(aten, mean, out) {
  return reduce_listed(call, "TI?b-O", mean);
}

WICK_K_DEFINE(aten, mean, dtype_out) {
  return reduce_all(call, "T-O", mean);
}

WICK_K_DEFINE(aten, prod, out) {
  return reduce_all(call, "T-O", product);
}

WICK_K_DEFINE(aten, prod, int_out) {
  return reduce_one(call, "Tib-O", product);
}

WICK_K_DEFINE(aten, any, all_out) {
  return reduce_all(call, "TO", any);
}

WICK_K_DEFINE(aten, any, out) {
  return reduce_one(call, "TibO", any);
}

/* Here None means every axis, and an empty list none. */
WICK_K_DEFINE(aten, any, dims_out) {
  wick_k_view self, out;
  wick_k_ints list = {.count = -1};
  bool keeps_axes;
  wick_k_axes axes = all_axes;
  return wick_k_parse(call, "TI?bO", &self, &list, &keeps_axes, &out) &&
         (list.count < 0 || wick_k_axis_set(&list, self.rank, &axes)) &&
         reduce(call, &self, axes, keeps_axes, &out, any, 0);
}

/* `unbiased`, a bool, is a correction of 0 or 1. */
static bool reduce_variance(const wick_rt_call *call) {
  wick_k_view self, out;
  wick_k_ints list = {0};
  wick_rt_value value = {WICK_RT_INT, .as.integer = 1};
  bool keeps_axes;
  wick_k_axes axes;
  if (!wick_k_parse(call, "TI?S?bO", &self, &list, &value, &keeps_axes, &out))
    return false;
  wick_k_view correction = wick_k_view_scalar(&value);
  return listed_axes(&list, self.rank, &axes) &&
         reduce(call, &self, axes, keeps_axes, &out, variance, wick_k_get_real(&correction, 0));
}

WICK_K_DEFINE(aten, var, out) {
  return reduce_variance(call);
}

WICK_K_DEFINE(aten, var, correction_out) {
  return reduce_variance(call);
}

/* Negative, zero or positive as element a is below, equal to or above b. NaN is the greatest. */
static inline int compare(const wick_k_view *view, int32_t a, int32_t b) {
  if (!wick_k_is_float(view)) {
    int64_t x = wick_k_get_int(view, a), y = wick_k_get_int(view, b);
    return (x > y) - (x < y);
  }
  double x = wick_k_get_real(view, a), y = wick_k_get_real(view, b);
  return isunordered(x, y) ? !!isnan(x) - !!isnan(y) : (x > y) - (x < y);
}

enum { SMALLEST = -1, LARGEST = 1 };

/* The number, in row-major order, of the first extreme element. A NaN wins either way. */
static int32_t find_extreme(const wick_k_view *members, int32_t size, int end) {
  int32_t best = 0, best_at = 0;
  for (int32_t i = 1; i < size; i++) {
    int32_t at = members->rank == 1 ? i * members->strides[0] : wick_k_locate(members, i);
    if (isnan(wick_k_get_real(members, best_at)))
      break;
    if (compare(members, at, best_at) == end || isnan(wick_k_get_real(members, at)))
      best = i, best_at = at;
  }
  return best;
}

/* Either result may be NULL. */
static bool extremes(const wick_rt_call *call, const wick_k_view *self, wick_k_axes axes,
                     bool keeps_axes, wick_k_view *values, wick_k_view *indices, int end) {
  groups g;
  make_groups(self, axes, &g);
  if (g.size == 0 ||
      (values && (values->dtype != self->dtype || !fit_result(&g, axes, keeps_axes, values))) ||
      (indices && !fit_result(&g, axes, keeps_axes, indices)))
    return false;
  wick_k_walk walk;
  wick_k_walk_elements(
      &walk, WICK_K_VIEWS(&g.starts, values ? values : indices, indices ? indices : values));
  while (!call->check_only && wick_k_next(&walk)) {
    g.members.offset = walk.at[0];
    int32_t best = find_extreme(&g.members, g.size, end);
    if (values)
      wick_k_move_row(values, walk.at[1], 0, &g.members, wick_k_locate(&g.members, best), 0, 1);
    if (indices)
      wick_k_set_int(indices, walk.at[2], best);
  }
  return true;
}

static bool extreme_values(const wick_rt_call *call, int end) {
  wick_k_view self, out;
  wick_k_ints list;
  bool keeps_axes;
  wick_k_axes axes;
  return wick_k_parse(call, "TIbO", &self, &list, &keeps_axes, &out) &&
         listed_axes(&list, self.rank, &axes) &&
         extremes(call, &self, axes, keeps_axes, &out, NULL, end);
}

static bool extreme_value(const wick_rt_call *call, int end) {
  wick_k_view self, out;
  return wick_k_parse(call, "TO", &self, &out) &&
         extremes(call, &self, all_axes, false, &out, NULL, end);
}

static bool extreme_indices(const wick_rt_call *call, int end) {
  wick_k_view self, out;
  const int64_t none = INT64_MIN;
  int64_t axis = none;
  bool keeps_axes;
  return wick_k_parse(call, "Ti?bO", &self, &axis, &keeps_axes, &out) &&
         (axis == none || wick_k_wrap_axis(&axis, self.rank)) &&
         extremes(call, &self, axis == none ? all_axes : 1u << axis, keeps_axes, NULL, &out, end);
}

static bool extreme_values_and_indices(const wick_rt_call *call, int end) {
  wick_k_view self, values, indices;
  int64_t axis;
  bool keeps_axis;
  return wick_k_parse(call, "TibOO", &self, &axis, &keeps_axis, &values, &indices) &&
         wick_k_wrap_axis(&axis, self.rank) &&
         extremes(call, &self, 1u << axis, keeps_axis, &values, &indices, end);
}

WICK_K_DEFINE(aten, amax, out) {
  return extreme_values(call, LARGEST);
}

WICK_K_DEFINE(aten, amin, out) {
  return extreme_values(call, SMALLEST);
}

WICK_K_DEFINE(aten, max, unary_out) {
  return extreme_value(call, LARGEST);
}

WICK_K_DEFINE(aten, min, unary_out) {
  return extreme_value(call, SMALLEST);
}

WICK_K_DEFINE(aten, argmax, out) {
  return extreme_indices(call, LARGEST);
}

WICK_K_DEFINE(aten, argmin, out) {
  return extreme_indices(call, SMALLEST);
}

WICK_K_DEFINE(aten, max, dim_max) {
  return extreme_values_and_indices(call, LARGEST);
}

WICK_K_DEFINE(aten, min, dim_min) {
  return extreme_values_and_indices(call, SMALLEST);
}

WICK_K_DEFINE(aten, cumsum, out) {
  wick_k_view self, out;
  int64_t axis;
  if (!wick_k_parse(call, "Ti-O", &self, &axis, &out) || !wick_k_wrap_axis(&axis, self.rank) ||
      !wick_k_same_sizes(&self, &out) || !wick_k_is_number(&self) || !wick_k_is_number(&out))
    return false;
  wick_k_walk walk;
  wick_k_walk_lanes(&walk, (int)axis, WICK_K_VIEWS(&out, &self));
  while (!call->check_only && wick_k_next(&walk)) {
    double real = 0;
    int64_t integer = 0;
    for (int32_t i = 0; i < walk.length; i++) {
      int32_t to = walk.at[0] + i * walk.step[0], from = walk.at[1] + i * walk.step[1];
      if (wick_k_is_float(&out))
        wick_k_set_real(&out, to, real += wick_k_get_real(&self, from));
      else
        wick_k_set_int(&out, to, integer = wick_k_add(integer, get_as(&self, from, &out)));
    }
  }
  return true;
}

/* Whether position a of a lane sorts before position b. Equal elements keep their order. */
static bool precedes(const wick_k_view *lane, int32_t step, int32_t a, int32_t b, int end) {
  int order = compare(lane, a * step, b * step);
  return order == end || (order == 0 && a < b);
}

/* Selects k times over, which needs no memory but the results. They are always sorted. */
WICK_K_DEFINE(aten, topk, values) {
  wick_k_view self, values, indices;
  int64_t k, axis;
  bool largest;
  if (!wick_k_parse(call, "Tiib-OO", &self, &k, &axis, &largest, &values, &indices) ||
      !wick_k_wrap_axis(&axis, self.rank) || !wick_k_is_number(&self) ||
      values.dtype != self.dtype || !wick_k_is_number(&indices))
    return false;
  wick_k_at_least_1d(&self);
  wick_k_at_least_1d(&values);
  wick_k_at_least_1d(&indices);
  int32_t size = self.sizes[axis];
  if (!wick_k_narrow(&self, (int)axis, 0, k, 1) || !wick_k_same_sizes(&self, &values) ||
      !wick_k_same_sizes(&self, &indices))
    return false;

  int end = largest ? LARGEST : SMALLEST;
  wick_k_walk walk;
  wick_k_walk_lanes(&walk, (int)axis, WICK_K_VIEWS(&self, &values, &indices));
  while (!call->check_only && wick_k_next(&walk)) {
    self.offset = walk.at[0];
    for (int32_t rank = 0, previous = -1; rank < k; rank++) {
      int32_t best = -1;
      for (int32_t i = 0; i < size; i++)
        if ((previous < 0 || precedes(&self, walk.step[0], previous, i, end)) &&
            (best < 0 || precedes(&self, walk.step[0], i, best, end)))
          best = i;
      if (best < 0) /* a result overlaps the input */
        return false;
      wick_k_move_row(&values, walk.at[1] + rank * walk.step[1], 0, &self, best * walk.step[0], 0,
                      1);
      wick_k_set_int(&indices, walk.at[2] + rank * walk.step[2], best);
      previous = best;
    }
  }
  return true;
}
