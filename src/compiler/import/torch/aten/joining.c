/* Operators that join, repeat, pad or shuffle elements into memory of their own. */
#include "base/text.h"
#include "compiler/import/torch/aten/common.h"
#include "compiler/ir/rearrange.h"

/* The tensors that have elements, in the result's dtype. PyTorch lets an empty one have
 * any rank. */
static wick_nodes parts_of(wick_aten_call *call) {
  wick_nodes given = wick_aten_tensors(call, "tensors"), parts = {0};
  WICK_EACH(part, given) {
    wick_aten_expect(call, *part);
    if (wick_size(*part))
      WICK_PUSH(call->b->ctx, &parts, wick_cast(call->b, *part, wick_aten_result_dtype(call)));
  }
  return parts;
}

static wick_node *join(wick_aten_call *call, wick_nodes parts, int axis) {
  return parts.count ? wick_concat(call->b, parts.items, (int)parts.count, axis)
                     : wick_filled(call->b, call->types[0], 0);
}

static int result_axis(wick_aten_call *call) {
  return wick_aten_wrap_axis(call, wick_aten_int(call, "dim", 0),
                             wick_aten_result_shape(call).rank);
}

static wick_node *cat(wick_aten_call *call) {
  return join(call, parts_of(call), result_axis(call));
}

static wick_node *stack(wick_aten_call *call) {
  wick_nodes parts = parts_of(call);
  int axis = result_axis(call);
  WICK_EACH(part, parts)
    *part = wick_regroup(call->b, *part, axis, axis, WICK_SHAPE(1));
  return join(call, parts, axis);
}

static wick_node *join_raised(wick_aten_call *call, int axis) {
  wick_nodes parts = parts_of(call);
  WICK_EACH(part, parts)
    *part = wick_raise_rank(call->b, *part, wick_aten_result_shape(call).rank);
  return join(call, parts, axis);
}

static wick_node *hstack(wick_aten_call *call) {
  return join_raised(call, wick_aten_result_shape(call).rank > 1);
}

static wick_node *vstack(wick_aten_call *call) {
  return join_raised(call, 0);
}

/* Vectors become columns. */
static wick_node *join_along_last(wick_aten_call *call, int axis) {
  wick_nodes parts = parts_of(call);
  WICK_EACH(part, parts)
    if (wick_rank(*part) <= axis)
      *part = wick_unsqueeze(call->b, wick_raise_rank(call->b, *part, axis), axis);
  return join(call, parts, axis);
}

static wick_node *column_stack(wick_aten_call *call) {
  return join_along_last(call, 1);
}

static wick_node *dstack(wick_aten_call *call) {
  return join_along_last(call, 2);
}

static wick_node *block_diagonal(wick_aten_call *call) {
  wick_nodes blocks = wick_aten_tensors(call, "tensors");
  int64_t start = 0, width = wick_aten_result_shape(call).dims[1];
  WICK_EACH(block, blocks) {
    wick_aten_expect(call, *block && wick_rank(*block) <= 2);
    wick_node *x = wick_raise_rank(call->b, *block, 2);
    x = wick_cast(call->b, x, wick_aten_result_dtype(call));
    *block = wick_pad_axis(call->b, x, 1, start, width - start - wick_dim(x, 1), 0);
    start += wick_dim(x, 1);
  }
  return join(call, blocks, 0);
}

static wick_node *repeat(wick_aten_call *call) {
  wick_shape shape = wick_aten_result_shape(call);
  wick_node *x = wick_raise_rank(call->b, wick_aten_self(call), shape.rank);
  wick_aten_ignore(call, "repeats dims");
  for (int axis = shape.rank - 1; axis >= 0; axis--)
    x = wick_repeat_to(call->b, x, axis, shape.dims[axis], false);
  return x;
}

static wick_node *repeat_interleave(wick_aten_call *call) {
  wick_node *x = wick_aten_self(call);
  wick_aten_ignore(call, "repeats output_size");
  if (!wick_aten_has(call, "dim"))
    x = wick_flatten(call->b, x);
  int axis = wick_aten_axis(call, "dim", 0, x);
  return wick_repeat_to(call->b, x, axis, wick_aten_result_shape(call).dims[axis], true);
}

/* With counts in a tensor and `output_size`: a place takes the first element that ends after it. */
static wick_node *repeat_by_counts(wick_aten_call *call) {
  wick_builder *b = call->b;
  wick_node *counts = wick_flatten(b, wick_aten_operand(call, "repeats", WICK_I32));
  wick_node *x = wick_aten_has(call, "self")
                     ? wick_aten_self(call)
                     : wick_ramp(b, wick_aten_result_dtype(call), wick_size(counts), 0, 1);
  x = wick_aten_has(call, "dim") ? x : wick_flatten(b, x);
  int axis = wick_aten_axis(call, "dim", 0, x);
  counts = wick_broadcast(b, counts, WICK_SHAPE(wick_dim(x, axis)));
  wick_node *places =
      wick_ramp(b, WICK_I32, wick_aten_result_size(call, "output_size", 0, axis), 0, 1);
  wick_node *ends = wick_along(b, &wick_op_cumsum, counts, 0);
  wick_node *is_over = wick_binary(b, &wick_op_le, ends, wick_lay_along(b, places, 0, 2));
  wick_node *source = wick_reduce(b, &wick_op_sum, wick_cast(b, is_over, WICK_I32), WICK_AXIS(1));
  return wick_take(b, x, wick_flatten(b, source), axis);
}

static wick_node *cartesian_product(wick_aten_call *call) {
  wick_builder *b = call->b;
  wick_nodes columns = wick_aten_tensors(call, "tensors");
  int64_t rows = wick_aten_result_shape(call).dims[0], period = rows;
  WICK_EACH(column, columns) {
    wick_aten_expect(call,
                     *column && wick_rank(*column) == 1 && wick_size(*column) > 0 && period > 0);
    wick_node *x = wick_repeat_to(b, *column, 0, period, true);
    period /= wick_size(*column);
    *column = wick_unsqueeze(b, wick_repeat_to(b, x, 0, rows, false), 1);
  }
  return wick_aten_shaped(call, wick_concat(b, columns.items, (int)columns.count, 1));
}

static wick_node *combinations(wick_aten_call *call) {
  wick_node *x = wick_aten_self(call);
  wick_node *choices =
      wick_combinations(call->b, wick_size(x), wick_aten_result_size(call, "r", 2, 1),
                        wick_aten_bool(call, "with_replacement", false));
  return wick_aten_shaped(call, wick_take(call->b, x, wick_flatten(call->b, choices), 0));
}

static wick_node *flip(wick_aten_call *call) {
  wick_node *x = wick_aten_self(call);
  wick_axes axes = wick_aten_ints(call, "dims").count ? wick_aten_axes(call, "dims", x) : 0;
  for (int axis = 0; axis < wick_rank(x); axis++)
    if (axes & WICK_AXIS(axis))
      x = wick_flip(call->b, x, axis);
  return x;
}

static wick_node *flip_rows(wick_aten_call *call) {
  return wick_flip(call->b, wick_aten_self(call), 0);
}

static wick_node *flip_columns(wick_aten_call *call) {
  return wick_flip(call->b, wick_aten_self(call), 1);
}

static wick_node *rotate(wick_aten_call *call) {
  wick_node *x = wick_aten_self(call);
  wick_ints plane = wick_aten_ints(call, "dims");
  wick_aten_expect(call, wick_rank(x) >= 2 && (plane.count == 0 || plane.count == 2));
  int from = plane.count ? wick_aten_wrap_axis(call, plane.items[0], wick_rank(x)) : 0;
  int to = plane.count ? wick_aten_wrap_axis(call, plane.items[1], wick_rank(x)) : 1;
  int64_t turns = (wick_aten_int(call, "k", 1) % 4 + 4) % 4;
  x = turns == 1 || turns == 2 ? wick_flip(call->b, x, to) : x;
  x = turns == 2 || turns == 3 ? wick_flip(call->b, x, from) : x;
  return turns % 2 ? wick_transpose(call->b, x, from, to) : x;
}

static wick_node *rolled(wick_builder *b, wick_node *x, int axis, int64_t shift) {
  int64_t size = wick_dim(x, axis);
  shift = (shift % size + size) % size;
  wick_node *parts[2];
  parts[0] = wick_slice(b, x, axis, size - shift, shift);
  parts[1] = wick_slice(b, x, axis, 0, size - shift);
  return wick_concat(b, parts, 2, axis);
}

static wick_node *roll(wick_aten_call *call) {
  wick_builder *b = call->b;
  wick_node *x = wick_aten_self(call);
  wick_ints shifts = wick_aten_ints(call, "shifts"), axes = wick_aten_ints(call, "dims");
  if (axes.count == 0) {
    x = wick_flatten(b, x);
    WICK_PUSH(b->ctx, &axes, 0);
  }
  wick_aten_expect(call, shifts.count == axes.count);
  for (size_t i = 0; i < axes.count && wick_size(x) > 1; i++)
    x = rolled(b, x, wick_aten_wrap_axis(call, axes.items[i], wick_rank(x)), shifts.items[i]);
  return wick_aten_shaped(call, x);
}

static const int forwards = 1, backwards = -1;

/* Brings the frequency 0 to the middle, or back. */
static wick_node *shift_frequencies(wick_aten_call *call) {
  wick_node *x = wick_aten_self(call);
  int rank = wick_rank(x) - wick_aten_is_complex(call, "self");
  wick_ints axes = wick_aten_ints(call, "dim");
  for (int i = 0; i < (axes.count ? (int)axes.count : rank) && wick_size(x) > 1; i++) {
    int axis = axes.count ? wick_aten_wrap_axis(call, axes.items[i], rank) : i;
    x = rolled(call->b, x, axis, *(const int *)call->op->data * (wick_dim(x, axis) / 2));
  }
  return x;
}

static wick_border border_named(wick_aten_call *call, const char *mode) {
  if (wick_same(mode, "replicate"))
    return WICK_REPLICATE;
  wick_aten_expect(call, wick_same(mode, "circular") || wick_same(mode, "reflect"));
  return wick_same(mode, "circular") ? WICK_WRAP : WICK_REFLECT;
}

static wick_node *pad(wick_aten_call *call) {
  wick_node *x = wick_aten_self(call);
  wick_ints amounts = wick_aten_ints(call, "pad|padding");
  const char *mode = wick_aten_has(call, "mode") ? wick_aten_text(call, "mode") : call->op->data;
  double value = wick_aten_real(call, "value", 0);
  /* Any other value would also fill the imaginary parts. */
  int rank = wick_rank(x) - (value == 0 && wick_aten_is_complex(call, "self"));
  wick_aten_expect(call, mode && amounts.count % 2 == 0 && amounts.count <= 2u * rank);
  WICK_EACH(amount, amounts)
    wick_aten_expect(call, *amount >= -WICK_MAX_ELEMENTS && *amount <= WICK_MAX_ELEMENTS);

  wick_shape before = {wick_rank(x)}, after = before;
  for (size_t i = 0; i < amounts.count; i += 2) {
    int axis = rank - 1 - (int)i / 2;
    if (!wick_same(mode, "constant")) {
      x = wick_extend(call->b, x, axis, amounts.items[i], amounts.items[i + 1],
                      border_named(call, mode));
      continue;
    }
    x = wick_crop(call->b, x, axis, amounts.items[i], amounts.items[i + 1]);
    before.dims[axis] = WICK_MAX(amounts.items[i], 0);
    after.dims[axis] = WICK_MAX(amounts.items[i + 1], 0);
  }
  return wick_pad(call->b, x, before, after, value);
}

static wick_node *overwrite(wick_aten_call *call, const char *start_name) {
  wick_builder *b = call->b;
  wick_node *x = wick_aten_self(call), *part = wick_aten_promoted(call, "src");
  int axis = wick_aten_axis(call, "dim", 0, x);
  wick_aten_ignore(call, "end");
  if (wick_rank(part) < wick_rank(x))
    part = wick_regroup(b, part, axis, axis, WICK_SHAPE(1));
  int64_t step = wick_aten_int(call, "step", 1);
  return wick_insert(b, x, part, axis, wick_aten_start(call, start_name, wick_dim(x, axis)),
                     wick_dim(part, axis) > 1 ? step : 1);
}

static wick_node *slice_scatter(wick_aten_call *call) {
  return overwrite(call, "start");
}

static wick_node *select_scatter(wick_aten_call *call) {
  return overwrite(call, "index");
}

static wick_node *difference(wick_aten_call *call) {
  static const char *const names[] = {"prepend", "self", "append"};
  wick_builder *b = call->b;
  wick_node *parts[WICK_COUNT(names)];
  int count = 0, axis = wick_aten_axis(call, "dim", -1, wick_aten_self(call));
  for (size_t i = 0; i < WICK_COUNT(names); i++)
    if (wick_aten_has(call, names[i]))
      parts[count++] = wick_aten_promoted(call, names[i]);
  wick_node *x = wick_concat(b, parts, count, axis);
  for (int64_t n = wick_aten_int(call, "n", 1); n > 0 && wick_dim(x, axis) > 0; n--) {
    wick_node *later = wick_crop(b, x, axis, -1, 0);
    x = wick_binary(b, x->type.dtype == WICK_BOOL ? &wick_op_xor : &wick_op_sub, later,
                    wick_crop(b, x, axis, 0, -1));
  }
  return x;
}

/* One axis for the batch, then the channels, height and width. */
static wick_shape as_images(wick_aten_call *call, wick_shape shape) {
  wick_aten_expect(call, shape.rank >= 3);
  int64_t batch = wick_elements_between(shape, 0, shape.rank - 3);
  return wick_spliced(call->b, shape, 0, shape.rank - 3, WICK_SHAPE(batch));
}

static wick_node *pixel_shuffle(wick_aten_call *call) {
  wick_node *x = wick_aten_self(call);
  int64_t block = wick_aten_count(call, "upscale_factor", 0);
  return wick_aten_shaped(
      call, wick_shuffle_pixels(call->b, x, as_images(call, x->type.shape), block, false));
}

static wick_node *pixel_unshuffle(wick_aten_call *call) {
  wick_node *x = wick_aten_self(call);
  int64_t block = wick_aten_count(call, "downscale_factor", 0);
  return wick_aten_shaped(
      call, wick_unshuffle_pixels(call->b, x, as_images(call, x->type.shape), block, false));
}

static wick_node *channel_shuffle(wick_aten_call *call) {
  wick_node *x = wick_aten_self(call);
  int64_t groups = wick_aten_count(call, "groups", 0);
  x = wick_regroup(call->b, x, 1, 2, WICK_SHAPE(groups, wick_dim(x, 1) / groups));
  return wick_aten_shaped(call, wick_transpose(call->b, x, 1, 2));
}

const wick_aten_op wick_aten_joining_ops[] = {
    {"cat concat concatenate", cat},
    {"stack", stack},
    {"hstack", hstack},
    {"vstack row_stack", vstack},
    {"dstack", dstack},
    {"column_stack", column_stack},
    {"block_diag", block_diagonal},
    {"repeat tile", repeat},
    {"repeat_interleave.self_int", repeat_interleave},
    {"repeat_interleave", repeat_by_counts},
    {"cartesian_prod", cartesian_product},
    {"combinations", combinations},
    {"flip", flip},
    {"flipud", flip_rows},
    {"fliplr", flip_columns},
    {"rot90", rotate},
    {"roll", roll},
    {"fft_fftshift", shift_frequencies, &forwards},
    {"fft_ifftshift", shift_frequencies, &backwards},
    {"pad constant_pad_nd", pad, "constant"},
    {"reflection_pad1d reflection_pad2d reflection_pad3d", pad, "reflect"},
    {"replication_pad1d replication_pad2d replication_pad3d", pad, "replicate"},
    {"_pad_circular", pad, "circular"},
    {"slice_scatter", slice_scatter},
    {"select_scatter", select_scatter},
    {"diff", difference},
    {"pixel_shuffle", pixel_shuffle},
    {"pixel_unshuffle", pixel_unshuffle},
    {"channel_shuffle native_channel_shuffle", channel_shuffle},
    {0},
};
