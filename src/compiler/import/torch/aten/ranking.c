/* Operators that go by the order of values: sorting, ranks, running extremes and buckets. */
#include "base/text.h"
#include "base/warnings.h"
#include "compiler/import/torch/aten/common.h"

static wick_node *first_positions(wick_builder *b, wick_node *x, int axis, int64_t count,
                                  bool descending) {
  return wick_build(b, descending ? &wick_op_arg_largest : &wick_op_arg_smallest, &x, 1,
                    &(wick_attrs){.axis = axis, .length = count});
}

/* Where the first elements in sorted order are. The result's shape says how many. */
static wick_node *sorted_positions(wick_aten_call *call, int usual_axis, bool descending) {
  wick_node *x = wick_aten_at_least_1d(call, "self");
  wick_shape shape = wick_aten_result_shape(call);
  int axis = wick_aten_axis(call, "dim", usual_axis, x);
  wick_aten_ignore(call, "k sorted");
  if (wick_aten_bool(call, "stable", false))
    wick_warn(call->b->ctx, (wick_concern){WICK_SPOILS_NOTHING, call->b->origin},
              "this sort is stable on Wick's runtime, but not on the stock ExecuTorch runtime");
  return first_positions(call->b, x, axis, shape.rank ? shape.dims[axis] : 1, descending);
}

static wick_node *sorted_values(wick_aten_call *call, int usual_axis, bool descending) {
  wick_node *positions = sorted_positions(call, usual_axis, descending);
  wick_aten_give(call, 1, positions);
  wick_node *x = wick_aten_at_least_1d(call, "self");
  return wick_aten_shaped(call, wick_gather(call->b, x, positions, positions->attrs.axis));
}

static wick_node *topk(wick_aten_call *call) {
  return sorted_values(call, -1, wick_aten_bool(call, "largest", true));
}

static wick_node *sort(wick_aten_call *call) {
  return sorted_values(call, -1, wick_aten_bool(call, "descending", false));
}

static wick_node *sort_rows(wick_aten_call *call) {
  return sorted_values(call, 0, false);
}

static wick_node *argsort(wick_aten_call *call) {
  return wick_aten_shaped(call,
                          sorted_positions(call, -1, wick_aten_bool(call, "descending", false)));
}

/* ---- Ranks ---- */

static wick_node *position_of_rank(wick_builder *b, wick_node *x, int axis, int64_t rank) {
  return wick_slice(b, first_positions(b, x, axis, rank + 1, false), axis, rank, 1);
}

static wick_node *value_and_position(wick_aten_call *call, wick_node *x, wick_node *position,
                                     int axis) {
  wick_aten_ignore(call, "keepdim");
  wick_aten_give(call, 1, position);
  return wick_aten_shaped(call, wick_gather(call->b, x, position, axis));
}

static wick_node *kth_value(wick_aten_call *call) {
  wick_node *x = wick_aten_at_least_1d(call, "self");
  int axis = wick_aten_axis(call, "dim", -1, x);
  return value_and_position(
      call, x, position_of_rank(call->b, x, axis, wick_aten_count(call, "k", 0) - 1), axis);
}

/* NaN sorts last, and stands for every rank wherever it occurs. */
static wick_node *unless_nan(wick_builder *b, wick_node *x, wick_node *positions, int axis) {
  if (!wick_is_float(x))
    return positions;
  wick_node *last = first_positions(b, x, axis, 1, true), *largest = wick_gather(b, x, last, axis);
  return wick_where(b, wick_is_nan(b, largest), last, positions);
}

static const bool skips_nan = true, keeps_nan = false;

/* The rank of the largest element that is not NaN, or 0. */
static wick_node *last_number(wick_builder *b, wick_node *x, int axis) {
  wick_node *is_number = wick_cast(b, wick_binary(b, &wick_op_eq, x, x), WICK_I32);
  wick_node *count = wick_reduce(b, &wick_op_sum, is_number, WICK_AXIS(axis));
  return wick_clamp(b, wick_plus(b, count, -1), 0, INFINITY);
}

/* The lower of two middle values. */
static wick_node *median(wick_aten_call *call) {
  wick_builder *b = call->b;
  wick_node *x = wick_aten_self(call);
  if (wick_rank(x) == 0 || !wick_aten_has(call, "dim"))
    x = wick_flatten(b, x);
  int axis = wick_aten_axis(call, "dim", 0, x);
  if (*(const bool *)call->op->data) {
    wick_node *middle = wick_with_scalar(b, &wick_op_floor_div, last_number(b, x, axis), 2);
    wick_node *order = first_positions(b, x, axis, (wick_dim(x, axis) + 1) / 2, false);
    return value_and_position(call, x, wick_gather(b, order, middle, axis), axis);
  }
  wick_node *position = position_of_rank(b, x, axis, (wick_dim(x, axis) - 1) / 2);
  return value_and_position(call, x, unless_nan(b, x, position, axis), axis);
}

/* The elements of `sorted` at whole-numbered `ranks`. One list of those may serve all rows. */
static wick_node *at_ranks(wick_builder *b, wick_node *sorted, wick_node *ranks, int axis) {
  ranks = wick_cast(b, ranks, WICK_I32);
  return wick_size(ranks) == wick_dim(ranks, axis)
             ? wick_take(b, sorted, wick_flatten(b, ranks), axis)
             : wick_gather(b, sorted, ranks, axis);
}

static wick_node *quantile(wick_aten_call *call) {
  static const struct {
    const char *name;
    const wick_op *rounding;
  } picks[] = {{"lower", &wick_op_floor}, {"higher", &wick_op_ceil}, {"nearest", &wick_op_round}};
  wick_builder *b = call->b;
  wick_node *x = wick_aten_self(call);
  if (wick_rank(x) == 0 || !wick_aten_has(call, "dim"))
    x = wick_flatten(b, x);
  int axis = wick_aten_axis(call, "dim", 0, x);
  wick_aten_ignore(call, "keepdim");
  const char *how = wick_aten_text(call, "interpolation");
  wick_node *order = first_positions(b, x, axis, wick_dim(x, axis), false);
  bool skips = *(const bool *)call->op->data;
  wick_node *last = skips ? wick_cast(b, last_number(b, x, axis), WICK_F32)
                          : wick_scalar_like(b, x, (double)wick_dim(x, axis) - 1);
  wick_node *ranks = wick_lay_along(b, wick_aten_operand(call, "q", WICK_F32), axis, wick_rank(x));
  ranks = wick_mul(b, ranks, last);
  x = wick_gather(b, x, skips ? order : unless_nan(b, x, order, axis), axis);

  const wick_op *rounding = NULL;
  for (size_t i = 0; i < WICK_COUNT(picks); i++)
    rounding = wick_same(how, picks[i].name) ? picks[i].rounding : rounding;
  wick_node *whole = wick_unary(b, rounding ? rounding : &wick_op_floor, ranks);
  wick_node *y = at_ranks(b, x, whole, axis);
  if (!rounding) {
    wick_node *rise = wick_sub(b, at_ranks(b, x, wick_unary(b, &wick_op_ceil, ranks), axis), y);
    wick_node *share =
        wick_same(how, "midpoint") ? wick_scalar_like(b, x, 0.5) : wick_sub(b, ranks, whole);
    y = wick_add(b, y, wick_mul(b, rise, share));
  }
  return wick_aten_shaped(call, wick_move_axis(b, y, axis, 0));
}

/* ---- Running extremes ---- */

/* Each element's neighbour `distance` back, or itself where there is none. */
static wick_node *earlier(wick_builder *b, wick_node *x, int axis, int64_t distance) {
  wick_node *parts[2];
  parts[0] = wick_slice(b, x, axis, 0, distance);
  parts[1] = wick_slice(b, x, axis, 0, wick_dim(x, axis) - distance);
  return wick_concat(b, parts, 2, axis);
}

/* Each round doubles how far back an element has looked. Of equals, the last one counts. */
static wick_node *running_extreme(wick_aten_call *call) {
  wick_builder *b = call->b;
  wick_node *x = wick_aten_at_least_1d(call, "self");
  int axis = wick_aten_axis(call, "dim", 0, x);
  wick_node *at = wick_ramp(b, WICK_I64, wick_dim(x, axis), 0, 1);
  at = wick_broadcast(b, wick_lay_along(b, at, axis, wick_rank(x)), x->type.shape);
  for (int64_t distance = 1; distance < wick_dim(x, axis); distance *= 2) {
    wick_node *extreme = wick_binary(b, call->op->data, x, earlier(b, x, axis, distance));
    if (wick_aten_wants(call, 1)) {
      wick_node *stays = wick_binary(b, &wick_op_eq, extreme, x);
      stays = wick_binary(b, &wick_op_or, stays, wick_is_nan(b, x));
      at = wick_where(b, stays, at, earlier(b, at, axis, distance));
    }
    x = extreme;
  }
  wick_aten_give(call, 1, at);
  return wick_aten_shaped(call, x);
}

/* The least of the commonest values, and where it last occurs: the end of the first longest run. */
static wick_node *mode(wick_aten_call *call) {
  wick_builder *b = call->b;
  wick_node *x = wick_aten_at_least_1d(call, "self");
  int axis = wick_aten_axis(call, "dim", -1, x);
  wick_node *order = first_positions(b, x, axis, wick_dim(x, axis), false);
  wick_node *is_first = wick_aten_starts_run(b, wick_gather(b, x, order, axis), axis);
  wick_node *places = wick_ramp(b, WICK_I32, wick_dim(x, axis), 0, 1);
  places = wick_lay_along(b, places, axis, wick_rank(x));
  wick_node *start = wick_mul(b, places, wick_cast(b, is_first, WICK_I32));
  for (int64_t distance = 1; distance < wick_dim(x, axis); distance *= 2)
    start = wick_binary(b, &wick_op_maximum, start, earlier(b, start, axis, distance));
  wick_node *end = wick_along(b, &wick_op_argmax, wick_sub(b, places, start), axis);
  return value_and_position(call, x, wick_gather(b, order, end, axis), axis);
}

/* ---- Searches, which compare each value with each of a list ---- */

static wick_dtype compared_dtype(wick_aten_call *call, const char *name) {
  bool is_real = wick_aten_is_tensor(call, name) ? wick_is_float(wick_aten_tensor(call, name))
                                                 : wick_aten_is_real(call, name);
  return is_real ? WICK_F32 : WICK_I64;
}

/* The values and the list, in one dtype. */
static void read_search(wick_aten_call *call, const char *values, const char *list,
                        wick_node **sides) {
  bool is_real = compared_dtype(call, values) == WICK_F32 || compared_dtype(call, list) == WICK_F32;
  sides[0] = wick_aten_operand(call, values, is_real ? WICK_F32 : WICK_I64);
  sides[1] = wick_aten_operand(call, list, is_real ? WICK_F32 : WICK_I64);
  sides[0] = wick_unsqueeze(call->b, sides[0], wick_rank(sides[0]));
}

/* Counts the boundaries that are not past the value, so NaN comes last. Their order is moot. */
static wick_node *bucketize(wick_aten_call *call) {
  wick_builder *b = call->b;
  wick_node *sides[2];
  read_search(call, "self", "boundaries|sorted_sequence", sides);
  wick_aten_ignore(call, "out_int32 sorter");
  bool is_right = wick_same(wick_aten_text(call, "side"), "right");
  is_right |= wick_aten_bool(call, "right", false);
  if (wick_rank(sides[1]) > 1)
    sides[1] = wick_unsqueeze(b, sides[1], wick_rank(sides[1]) - 1);
  wick_node *past = wick_binary(b, is_right ? &wick_op_lt : &wick_op_le, sides[0], sides[1]);
  wick_node *before = wick_cast(b, wick_unary(b, &wick_op_not, past), WICK_I32);
  wick_node *count = wick_reduce(b, &wick_op_sum, before, WICK_AXIS(wick_rank(before) - 1));
  return wick_aten_shaped(call, wick_cast(b, count, wick_aten_result_dtype(call)));
}

static wick_node *is_in(wick_aten_call *call) {
  wick_builder *b = call->b;
  wick_node *sides[2];
  read_search(call, "elements|element", "test_elements|test_element", sides);
  wick_aten_ignore(call, "assume_unique");
  wick_node *found = wick_binary(b, &wick_op_eq, sides[0], wick_flatten(b, sides[1]));
  found = wick_reduce(b, &wick_op_any, found, WICK_AXIS(wick_rank(found) - 1));
  if (wick_aten_bool(call, "invert", false))
    found = wick_unary(b, &wick_op_not, found);
  return wick_aten_shaped(call, found);
}

const wick_aten_op wick_aten_ranking_ops[] = {
    {"topk", topk},
    {"sort", sort},
    {"msort", sort_rows},
    {"argsort", argsort},
    {"kthvalue", kth_value},
    {"median", median, &keeps_nan},
    {"nanmedian", median, &skips_nan},
    {"quantile", quantile, &keeps_nan},
    {"nanquantile", quantile, &skips_nan},
    {"mode", mode},
    {"cummax", running_extreme, &wick_op_maximum},
    {"cummin", running_extreme, &wick_op_minimum},
    {"bucketize searchsorted", bucketize},
    {"isin", is_in},
    {0},
};
