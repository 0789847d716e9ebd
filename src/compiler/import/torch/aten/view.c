/* Operators whose results may share their argument's memory. */
#include "compiler/import/torch/aten/common.h"

/* A complex tensor's last axis holds the two parts of each number, and PyTorch does not
 * count it. */
static int visible_rank(wick_aten_call *call) {
  return wick_rank(wick_aten_self(call)) - wick_aten_is_complex(call, "self");
}

static int visible_axis(wick_aten_call *call, const char *name, int otherwise) {
  return wick_aten_wrap_axis(call, wick_aten_int(call, name, otherwise), visible_rank(call));
}

static wick_node *reshape(wick_aten_call *call) {
  wick_aten_ignore(call, "size shape sizes dim start_dim end_dim other");
  wick_aten_is_complex(call, "self");
  return wick_aten_shaped(call, wick_aten_self(call));
}

static wick_node *convert(wick_aten_call *call) {
  wick_aten_ignore(call, "dtype other");
  bool is_complex = wick_aten_is_complex(call, "self");
  bool gives_complex = wick_aten_result_shape(call).rank > visible_rank(call);
  if (is_complex && !gives_complex)
    wick_aten_refuse(call, "casting a complex tensor to a real type", "use .real");
  wick_node *x = wick_aten_promoted_self(call);
  int parts = wick_rank(x);
  return gives_complex && !is_complex
             ? wick_resize_axis(call->b, wick_unsqueeze(call->b, x, parts), parts, 2)
             : x;
}

static wick_node *expand(wick_aten_call *call) {
  wick_aten_ignore(call, "size implicit other");
  wick_aten_is_complex(call, "self");
  return wick_broadcast(call->b, wick_aten_self(call), wick_aten_result_shape(call));
}

/* Broadcasts what `build` makes of each tensor to its result. Returns the first. */
static wick_node *each_result(wick_aten_call *call,
                              wick_node *(*build)(wick_aten_call *call, wick_node *x, int index)) {
  wick_nodes tensors = wick_aten_tensors(call, "tensors");
  wick_aten_expect(call, tensors.count == (size_t)call->result_count);
  for (int i = 0; i < call->result_count; i++) {
    wick_aten_expect(call, tensors.items[i]);
    call->results[i] =
        wick_broadcast(call->b, build(call, tensors.items[i], i), call->types[i].shape);
  }
  return call->results[0];
}

static wick_node *itself(wick_aten_call *call, wick_node *x, int index) {
  (void)call, (void)index;
  return x;
}

static wick_node *grid_line(wick_aten_call *call, wick_node *x, int index) {
  const char *indexing = wick_aten_text(call, "indexing");
  bool swaps = indexing && *indexing == 'x' && index < 2 && call->result_count > 1;
  return wick_lay_along(call->b, x, swaps ? 1 - index : index, call->types[index].shape.rank);
}

static wick_node *in_result_shape(wick_aten_call *call, wick_node *x, int index) {
  return wick_reshape(call->b, x, call->types[index].shape);
}

static wick_node *reshape_each(wick_aten_call *call) {
  return each_result(call, in_result_shape);
}

static wick_node *broadcast_tensors(wick_aten_call *call) {
  return each_result(call, itself);
}

static wick_node *meshgrid(wick_aten_call *call) {
  return each_result(call, grid_line);
}

static wick_node *permute(wick_aten_call *call) {
  wick_node *x = wick_aten_self(call);
  wick_ints axes = wick_aten_ints(call, "dims");
  wick_shape order = wick_identity_order(wick_rank(x));
  wick_aten_expect(call, axes.count == (size_t)visible_rank(call));
  for (size_t i = 0; i < axes.count; i++)
    order.dims[i] = wick_aten_wrap_axis(call, axes.items[i], (int)axes.count);
  return wick_permute(call->b, x, order);
}

static wick_node *transpose(wick_aten_call *call) {
  wick_node *x = wick_aten_self(call);
  if (visible_rank(call) < 2) {
    wick_aten_ignore(call, "dim0 dim1 axis0 axis1");
    return x;
  }
  return wick_transpose(call->b, x, visible_axis(call, "dim0|axis0", -2),
                        visible_axis(call, "dim1|axis1", -1));
}

/* A complex tensor would also need conjugating. */
static wick_node *transpose_reals(wick_aten_call *call) {
  wick_node *x = wick_aten_self(call);
  return wick_rank(x) < 2 ? x : wick_transpose(call->b, x, wick_rank(x) - 2, wick_rank(x) - 1);
}

static wick_node *reverse_axes(wick_aten_call *call) {
  wick_node *x = wick_aten_self(call);
  wick_shape order = {wick_rank(x)};
  for (int axis = 0; axis < order.rank; axis++)
    order.dims[axis] = order.rank - 1 - axis;
  return wick_permute(call->b, x, order);
}

static wick_node *move_axes(wick_aten_call *call) {
  wick_node *x = wick_aten_self(call);
  wick_ints from = wick_aten_ints(call, "source"), to = wick_aten_ints(call, "destination");
  wick_aten_expect(call, from.count == to.count);
  wick_shape order = {wick_rank(x)};
  wick_axes moved = 0, placed = 0;
  for (size_t i = 0; i < from.count; i++) {
    int place = wick_aten_wrap_axis(call, to.items[i], order.rank);
    order.dims[place] = wick_aten_wrap_axis(call, from.items[i], order.rank);
    moved |= WICK_AXIS(order.dims[place]);
    placed |= WICK_AXIS(place);
  }
  for (int place = 0, axis = 0; place < order.rank; place++) {
    while (moved & WICK_AXIS(axis))
      axis++;
    if (!(placed & WICK_AXIS(place)))
      order.dims[place] = axis++;
  }
  return wick_permute(call->b, x, order);
}

/* The result's shape gives the length. */
static wick_node *slice(wick_aten_call *call) {
  wick_node *x = wick_aten_self(call);
  int axis = visible_axis(call, "dim", 0);
  wick_aten_ignore(call, "end length");
  int64_t start = wick_aten_start(call, "start", wick_dim(x, axis));
  int64_t length = wick_aten_result_shape(call).dims[axis];
  return wick_slice_by(call->b, x, axis, start, length, wick_aten_int(call, "step", 1));
}

static wick_node *select_position(wick_aten_call *call) {
  wick_node *x = wick_aten_self(call);
  int axis = visible_axis(call, "dim", 0);
  int64_t index = wick_aten_start(call, "index", wick_dim(x, axis));
  return wick_aten_shaped(call, wick_slice(call->b, x, axis, index, 1));
}

/* The results' shapes say where to cut. */
static wick_node *split_along(wick_aten_call *call, int axis) {
  wick_node *x = wick_aten_self(call);
  wick_aten_ignore(call, "split_size split_sizes chunks sections indices");
  int64_t start = 0;
  for (int i = 0; i < call->result_count; i++) {
    wick_shape shape = call->types[i].shape;
    int64_t length = shape.rank < wick_rank(x) ? 1 : shape.dims[axis];
    wick_aten_give(call, i, wick_slice(call->b, x, axis, start, length));
    start += length;
  }
  if (start != wick_dim(x, axis))
    wick_aten_refuse(call, "a split into parts that overlap", "use slices");
  return call->results[0];
}

static wick_node *split(wick_aten_call *call) {
  return split_along(call, wick_aten_axis(call, "dim", 0, wick_aten_self(call)));
}

static wick_node *split_columns(wick_aten_call *call) {
  return split_along(call, wick_rank(wick_aten_self(call)) > 1);
}

static wick_node *split_depth(wick_aten_call *call) {
  return split_along(call, wick_aten_wrap_axis(call, 2, wick_rank(wick_aten_self(call))));
}

/* Replaces `axis` with two: `count` windows, `step` apart, of `size` elements each. */
static wick_node *windows(wick_builder *b, wick_node *x, int axis, int64_t count, int64_t size,
                          int64_t step) {
  if (count == 1 || size == 1) {
    x = wick_slice_by(b, x, axis, 0, count * size, count == 1 ? 1 : step);
    return wick_regroup(b, x, axis, axis + 1, WICK_SHAPE(count, size));
  }
  if (size <= step && step <= wick_dim(x, axis) / count) {
    x = wick_slice(b, x, axis, 0, count * step);
    x = wick_regroup(b, x, axis, axis + 1, WICK_SHAPE(count, step));
    return wick_slice(b, x, axis + 1, 0, size);
  }
  /* No view has these elements. Join whole windows, or like positions of all, whichever
   * are fewer. */
  bool by_windows = count <= size;
  wick_nodes parts = {0};
  for (int64_t i = 0; i < WICK_MIN(count, size); i++) {
    wick_node *part = by_windows ? wick_slice(b, x, axis, i * step, size)
                                 : wick_slice_by(b, x, axis, i, count, step);
    wick_shape shape = by_windows ? WICK_SHAPE(1, size) : WICK_SHAPE(count, 1);
    WICK_PUSH(b->ctx, &parts, wick_regroup(b, part, axis, axis + 1, shape));
  }
  return wick_concat(b, parts.items, (int)parts.count, axis + !by_windows);
}

static wick_node *unfold(wick_aten_call *call) {
  wick_node *x = wick_aten_at_least_1d(call, "self");
  int axis = wick_aten_axis(call, "dimension", 0, x);
  int64_t size = wick_aten_int(call, "size", 0), step = wick_aten_int(call, "step", 0);
  wick_aten_expect(call, size > 0 && size <= wick_dim(x, axis) && step > 0);
  x = windows(call->b, x, axis, (wick_dim(x, axis) - size) / step + 1, size, step);
  return wick_aten_shaped(call, wick_move_axis(call->b, x, axis + 1, wick_rank(x) - 1));
}

/* The first of the two axes is `usual` unless it is given, and the second the one after. */
static wick_node *offset_diagonal(wick_aten_call *call, wick_node *x, int usual) {
  int axis = wick_aten_axis(call, "dim1", usual, x),
      other = wick_aten_axis(call, "dim2", usual + 1, x);
  int64_t offset = WICK_MAX(wick_aten_int(call, "offset|diagonal", 0), -INT64_MAX);
  wick_aten_expect(call, axis != other);
  int shifted = offset < 0 ? axis : other;
  int64_t start = WICK_MIN(offset < 0 ? -offset : offset, wick_dim(x, shifted));
  x = wick_slice(call->b, x, shifted, start, wick_dim(x, shifted) - start);
  return wick_diagonal(call->b, x, axis, other);
}

static wick_node *diagonal(wick_aten_call *call) {
  return offset_diagonal(call, wick_aten_self(call), 0);
}

/* The diagonal of a map of positions says where to write. */
static wick_node *with_diagonal(wick_aten_call *call, wick_node *x, wick_node *values, int usual) {
  wick_builder *b = call->b;
  wick_node *map = wick_position_map(b, x->type.shape);
  wick_node *positions = wick_flatten(b, offset_diagonal(call, map, usual));
  values = wick_flatten(b, values);
  return wick_aten_shaped(call, wick_put(b, wick_flatten(b, x), positions, values, 0, false));
}

static wick_node *diagonal_scatter(wick_aten_call *call) {
  wick_node *x = wick_aten_self(call);
  return with_diagonal(call, x, wick_aten_promoted(call, "src"), 0);
}

static wick_node *diag_embed(wick_aten_call *call) {
  wick_node *zeros = wick_filled(call->b, call->types[0], 0);
  return with_diagonal(call, zeros, wick_aten_self(call), -2);
}

static wick_node *last_diagonal(wick_aten_call *call) {
  return offset_diagonal(call, wick_aten_tensor(call, "A"), -2);
}

static wick_node *diag(wick_aten_call *call) {
  return wick_rank(wick_aten_self(call)) == 1 ? diag_embed(call) : diagonal(call);
}

const wick_aten_op wick_aten_view_ops[] = {
    {"view view_as _unsafe_view unflatten squeeze unsqueeze alias detach lift_fresh positive "
     "atleast_1d.default atleast_2d.default atleast_3d.default resolve_conj resolve_neg "
     "view_as_real view_as_complex",
     reshape, NULL, WICK_ALIASES},
    {"reshape reshape_as flatten ravel contiguous", reshape, NULL, WICK_MAYBE_ALIASES},
    {"clone dim_order_ops::_clone_dim_order", reshape},
    {"to type_as", convert, NULL, WICK_MAYBE_ALIASES},
    {"_to_copy dim_order_ops::_to_dim_order_copy", convert},
    {"expand expand_as broadcast_to", expand, NULL, WICK_ALIASES},
    {"broadcast_tensors", broadcast_tensors, NULL, WICK_ALIASES},
    {"atleast_1d atleast_2d atleast_3d", reshape_each, NULL, WICK_ALIASES},
    {"meshgrid", meshgrid, NULL, WICK_ALIASES},
    {"permute", permute, NULL, WICK_ALIASES},
    {"transpose swapaxes swapdims t mT", transpose, NULL, WICK_ALIASES},
    {"matrix_H mH adjoint", transpose_reals, NULL, WICK_ALIASES},
    {"numpy_T", reverse_axes, NULL, WICK_ALIASES},
    {"movedim moveaxis", move_axes, NULL, WICK_ALIASES},
    {"slice narrow.default", slice, NULL, WICK_ALIASES},
    {"select", select_position, NULL, WICK_ALIASES},
    {"split split_with_sizes chunk tensor_split unbind unsafe_split unsafe_split_with_sizes "
     "unsafe_chunk vsplit",
     split, NULL, WICK_ALIASES},
    {"hsplit", split_columns, NULL, WICK_ALIASES},
    {"dsplit", split_depth, NULL, WICK_ALIASES},
    {"unfold", unfold, NULL, WICK_ALIASES},
    {"diagonal", diagonal, NULL, WICK_ALIASES},
    {"linalg_diagonal", last_diagonal, NULL, WICK_ALIASES},
    {"diagonal_scatter", diagonal_scatter},
    {"diag_embed diagflat", diag_embed},
    {"diag", diag},
    {0},
};
