/* Pooling in one to three dimensions, and im2col, which slides the same kind of window. */
#include "compiler/import/torch/aten/common.h"
#include "compiler/ir/sliding.h"

static const int one = 1, two = 2, three = 3;

static int spatial_rank(wick_aten_call *call, const wick_node *x) {
  int rank = *(const int *)call->op->data;
  wick_aten_expect(call, wick_rank(x) == rank + 1 || wick_rank(x) == rank + 2);
  return rank;
}

/* The size of the result along one of its last `rank` axes. */
static int64_t stops(wick_aten_call *call, int rank, int i) {
  wick_shape shape = wick_aten_result_shape(call);
  wick_aten_expect(call, shape.rank > rank && shape.dims[shape.rank - rank + i] > 0);
  return shape.dims[shape.rank - rank + i];
}

static void read_slides(wick_aten_call *call, int rank, wick_slide *slides) {
  wick_shape kernel = wick_aten_sizes(call, "kernel_size", rank, 0);
  wick_shape stride = wick_aten_sizes(call, "stride", rank, 0);
  wick_shape dilation = wick_aten_sizes(call, "dilation", rank, 1);
  wick_shape padding = wick_aten_sizes(call, "padding", rank, 0);
  for (int i = 0; i < rank; i++) {
    wick_aten_expect(call, kernel.dims[i] > 0 && dilation.dims[i] > 0);
    slides[i] = (wick_slide){kernel.dims[i], stride.dims[i] ? stride.dims[i] : kernel.dims[i],
                             dilation.dims[i], padding.dims[i], padding.dims[i]};
  }
}

/* Pads further where ceil_mode lets the last window hang over. */
static void cover_result(wick_aten_call *call, const wick_node *x, int rank, wick_slide *slides) {
  wick_aten_ignore(call, "ceil_mode");
  for (int i = 0; i < rank; i++) {
    wick_slide *s = &slides[i];
    int64_t reach = (stops(call, rank, i) - 1) * s->stride + (s->kernel - 1) * s->dilation + 1;
    s->after = WICK_MAX(s->after, reach - s->before - wick_dim(x, i - rank));
  }
}

static wick_node *avg_pool(wick_aten_call *call) {
  wick_builder *b = call->b;
  wick_node *x = wick_aten_self(call);
  int rank = spatial_rank(call, x);
  wick_slide slides[3];
  read_slides(call, rank, slides);
  if (wick_aten_bool(call, "count_include_pad", true))
    x = wick_pad_first(b, x, rank, slides, 0);
  cover_result(call, x, rank, slides);

  double factor = 1;
  if (wick_aten_has(call, "divisor_override")) {
    x = wick_pad_first(b, x, rank, slides, 0);
    factor = 1 / (double)wick_aten_int(call, "divisor_override", 1);
    for (int i = 0; i < rank; i++)
      factor *= (double)slides[i].kernel;
  }
  return wick_aten_shaped(
      call, wick_scale(b, wick_pool_slides(b, &wick_op_avg_pool, x, rank, slides), factor));
}

static wick_node *max_pool(wick_aten_call *call) {
  wick_node *x = wick_aten_self(call);
  int rank = spatial_rank(call, x);
  wick_slide slides[3];
  read_slides(call, rank, slides);
  cover_result(call, x, rank, slides);
  if (wick_aten_wants(call, 1))
    wick_aten_give(call, 1, wick_positions_of_maxima(call->b, x, rank, slides));
  return wick_aten_shaped(call, wick_pool_slides(call->b, &wick_op_max_pool, x, rank, slides));
}

static wick_node *im2col(wick_aten_call *call) {
  wick_node *x = wick_aten_self(call);
  wick_slide slides[3];
  int rank = spatial_rank(call, x);
  read_slides(call, rank, slides);
  return wick_aten_shaped(call, wick_taps_by_stops(call->b, x, rank, slides, 0));
}

/* The inverse of im2col, which adds where windows overlap. */
static wick_node *col2im(wick_aten_call *call) {
  wick_builder *b = call->b;
  wick_shape plane = WICK_SHAPE(stops(call, 2, 0), stops(call, 2, 1));
  wick_slide slides[2];
  read_slides(call, 2, slides);
  wick_aten_ignore(call, "output_size");
  wick_node *map =
      wick_taps_by_stops(b, wick_position_map(b, plane), 2, slides, (double)wick_elements(plane));
  map = wick_flatten(b, map);
  return wick_fill_planes(b, wick_aten_result_shape(call), wick_aten_self(call), map, true);
}

static wick_node *max_unpool(wick_aten_call *call) {
  wick_node *positions = wick_aten_tensor(call, "indices");
  wick_shape shape = positions->type.shape;
  wick_aten_ignore(call, "output_size stride padding");
  int first = shape.rank - spatial_rank(call, positions);
  int64_t planes = wick_elements_between(shape, 0, first);
  positions = wick_reshape(call->b, positions,
                           WICK_SHAPE(planes, wick_elements_between(shape, first, shape.rank)));
  shape = wick_aten_result_shape(call);
  shape = WICK_SHAPE(planes, 1, wick_elements_between(shape, first, shape.rank));
  return wick_aten_shaped(call,
                          wick_fill_planes(call->b, shape, wick_aten_self(call), positions, false));
}

/* Adaptive pooling cuts an axis into parts, which overlap where a cut falls inside an element. */
typedef struct part {
  int64_t start, length;
} part;

static part part_of(int64_t size, int64_t parts, int64_t i) {
  int64_t start = i * size / parts;
  return (part){start, ((i + 1) * size + parts - 1) / parts - start};
}

static bool is_regular(int64_t size, int64_t parts, wick_slide *s) {
  *s = (wick_slide){part_of(size, parts, 0).length, part_of(size, parts, 1).start, 1};
  for (int64_t i = 1; i < parts; i++) {
    part p = part_of(size, parts, i);
    if (p.start != i * s->stride || p.length != s->kernel)
      return false;
  }
  return s->stride > 0;
}

static wick_node *adaptive_pool(wick_aten_call *call, const wick_op *pooling,
                                const wick_op *reduction) {
  wick_builder *b = call->b;
  wick_node *x = wick_aten_self(call);
  int rank = spatial_rank(call, x), first = wick_rank(x) - rank;
  wick_aten_ignore(call, "output_size");
  bool is_global = true;
  for (int i = 0; i < rank; i++)
    is_global &= stops(call, rank, i) == 1;
  if (is_global)
    return wick_reduce(b, reduction, x, wick_axes_from(first, wick_rank(x)));

  wick_slide slides[3];
  for (int i = 0; i < rank; i++) {
    int64_t size = wick_dim(x, first + i), count = stops(call, rank, i);
    if (is_regular(size, count, &slides[i]))
      continue;
    slides[i] = WICK_STILL;
    wick_nodes parts = {0};
    for (int64_t k = 0; k < count; k++) {
      part p = part_of(size, count, k);
      wick_node *elements = wick_slice(b, x, first + i, p.start, p.length);
      WICK_PUSH(b->ctx, &parts, wick_reduce(b, reduction, elements, WICK_AXIS(first + i)));
    }
    x = wick_concat(b, parts.items, (int)parts.count, first + i);
  }
  return wick_aten_shaped(call, wick_pool_slides(b, pooling, x, rank, slides));
}

static wick_node *adaptive_avg_pool(wick_aten_call *call) {
  return adaptive_pool(call, &wick_op_avg_pool, &wick_op_mean);
}

/* The last axis goes first, so that of equal maxima the earliest wins. */
static wick_node *adaptive_positions(wick_aten_call *call) {
  wick_builder *b = call->b;
  wick_node *x = wick_aten_self(call);
  int rank = spatial_rank(call, x), first = wick_rank(x) - rank;
  wick_node *at = wick_position_map(b, wick_spliced(b, x->type.shape, 0, first, WICK_SCALAR_SHAPE));
  at = wick_broadcast(b, at, x->type.shape);
  for (int axis = wick_rank(x) - 1; axis >= first; axis--) {
    wick_nodes winners = {0};
    for (int64_t k = 0, count = stops(call, rank, axis - first); k < count; k++) {
      part p = part_of(wick_dim(x, axis), count, k);
      wick_node *best =
          wick_along(b, &wick_op_argmax, wick_slice(b, x, axis, p.start, p.length), axis);
      WICK_PUSH(b->ctx, &winners, wick_plus(b, best, (double)p.start));
    }
    wick_node *chosen = wick_concat(b, winners.items, (int)winners.count, axis);
    x = wick_gather(b, x, chosen, axis);
    at = wick_gather(b, at, chosen, axis);
  }
  return wick_cast(b, at, WICK_I64);
}

static wick_node *adaptive_max_pool(wick_aten_call *call) {
  if (wick_aten_wants(call, 1))
    wick_aten_give(call, 1, adaptive_positions(call));
  return adaptive_pool(call, &wick_op_max_pool, &wick_op_amax);
}

const wick_aten_op wick_aten_pooling_ops[] = {
    {"avg_pool1d", avg_pool, &one},
    {"avg_pool2d", avg_pool, &two},
    {"avg_pool3d", avg_pool, &three},
    {"max_pool1d max_pool1d_with_indices", max_pool, &one},
    {"max_pool2d max_pool2d_with_indices", max_pool, &two},
    {"max_pool3d max_pool3d_with_indices", max_pool, &three},
    {"adaptive_avg_pool1d", adaptive_avg_pool, &one},
    {"adaptive_avg_pool2d _adaptive_avg_pool2d", adaptive_avg_pool, &two},
    {"adaptive_avg_pool3d _adaptive_avg_pool3d", adaptive_avg_pool, &three},
    {"adaptive_max_pool1d", adaptive_max_pool, &one},
    {"adaptive_max_pool2d", adaptive_max_pool, &two},
    {"adaptive_max_pool3d", adaptive_max_pool, &three},
    {"im2col", im2col, &two},
    {"col2im", col2im},
    {"max_unpool2d", max_unpool, &two},
    {"max_unpool3d", max_unpool, &three},
    {0},
};
