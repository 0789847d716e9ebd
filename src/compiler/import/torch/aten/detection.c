/* torchvision's operators on boxes, each of which is a row of left, top, right and bottom. */
#include <float.h>
#include <math.h>

#include "compiler/import/torch/aten/common.h"
#include "compiler/ir/placement.h"

static wick_node *columns(wick_builder *b, wick_node *boxes, int first, int count) {
  return wick_slice(b, boxes, 1, first, count);
}

/* ---- Non-maximum suppression ---- */

static wick_node *area(wick_builder *b, wick_node *sides) {
  wick_node *width = columns(b, sides, 0, 1);
  return wick_flatten(b, wick_mul(b, width, columns(b, sides, 1, 1)));
}

/* The intersection over the union of each box with number `chosen`. */
static wick_node *overlaps(wick_builder *b, wick_node *boxes, wick_node *chosen) {
  wick_node *low = columns(b, boxes, 0, 2), *high = columns(b, boxes, 2, 2);
  wick_node *areas = area(b, wick_sub(b, high, low));
  low = wick_binary(b, &wick_op_maximum, low, wick_take(b, low, chosen, 0));
  high = wick_binary(b, &wick_op_minimum, high, wick_take(b, high, chosen, 0));
  wick_node *shared = area(b, wick_clamp(b, wick_sub(b, high, low), 0, INFINITY));
  wick_node *both = wick_add(b, wick_take(b, areas, chosen, 0), areas);
  return wick_div(b, shared, wick_sub(b, both, shared));
}

/* The loop's operands. It renews those before the boxes. */
enum { KEPT, COUNT, IS_LEFT, BOXES, SCORES, OPERANDS };

static wick_builder start_body(const wick_builder *outer, wick_node *const *operands,
                               wick_node **inputs) {
  static const char *const names[OPERANDS] = {"kept", "count", "is_left", "boxes", "scores"};
  wick_builder b = wick_builder_at_end(wick_graph_new(outer->ctx));
  b.origin = outer->origin;
  for (int i = 0; i < OPERANDS; i++)
    inputs[i] = wick_input(&b, names[i], operands[i]->type);
  return b;
}

static wick_graph *is_any_left(const wick_builder *outer, wick_node *const *operands) {
  wick_node *in[OPERANDS];
  wick_builder b = start_body(outer, operands, in);
  wick_node *any = wick_reduce(&b, &wick_op_any, in[IS_LEFT], WICK_AXIS(0));
  wick_output(&b, "goes_on", wick_reshape(&b, any, WICK_SCALAR_SHAPE));
  return b.graph;
}

static wick_graph *keep_the_best(const wick_builder *outer, wick_node *const *operands,
                                 double threshold) {
  wick_node *in[OPERANDS];
  wick_builder body = start_body(outer, operands, in), *b = &body;
  wick_node *places = wick_ramp(b, WICK_I32, wick_size(in[KEPT]), 0, 1);
  wick_node *scores = wick_clamp(b, in[SCORES], -FLT_MAX, INFINITY);
  scores = wick_where(b, in[IS_LEFT], scores, wick_scalar_like(b, scores, -INFINITY));
  wick_node *best = wick_cast(b, wick_along(b, &wick_op_argmax, scores, 0), WICK_I32);
  wick_node *goes = wick_with_scalar(b, &wick_op_gt, overlaps(b, in[BOXES], best), threshold);
  goes = wick_binary(b, &wick_op_or, goes, wick_binary(b, &wick_op_eq, places, best));
  wick_output(b, "kept",
              wick_where(b, wick_binary(b, &wick_op_eq, places, in[COUNT]), best, in[KEPT]));
  wick_output(b, "count", wick_with_scalar(b, &wick_op_add, in[COUNT], 1));
  wick_output(b, "is_left",
              wick_binary(b, &wick_op_and, in[IS_LEFT], wick_unary(b, &wick_op_not, goes)));
  return b->graph;
}

/* Padded with -1. A round for each box that is kept needs no matrix of all overlaps. */
static wick_node *suppress(wick_aten_call *call) {
  wick_builder *b = call->b;
  wick_shape list = wick_aten_result_shape(call);
  wick_node *operands[OPERANDS];
  operands[KEPT] = wick_filled(b, (wick_type){WICK_I32, list}, -1);
  operands[COUNT] = wick_filled(b, (wick_type){WICK_I32, WICK_SHAPE(1)}, 0);
  operands[IS_LEFT] =
      wick_aten_unless_padding(call, wick_filled(b, (wick_type){WICK_BOOL, list}, 1));
  operands[BOXES] = wick_aten_operand(call, "dets", WICK_F32);
  operands[SCORES] = wick_aten_operand(call, "scores", WICK_F32);
  wick_aten_expect(call, list.rank == 1 && wick_shape_equal(operands[SCORES]->type.shape, list) &&
                             wick_rank(operands[BOXES]) == 2);
  wick_attrs attrs = {0};
  attrs.body = keep_the_best(b, operands, wick_aten_real(call, "iou_threshold", 0));
  attrs.other = is_any_left(b, operands);
  wick_node *loop = wick_build(b, &wick_op_while, operands, OPERANDS, &attrs);
  call->rows = wick_cast(b, wick_result(b, loop, COUNT, operands[COUNT]->type), WICK_I64);
  return wick_cast(b, wick_result(b, loop, KEPT, operands[KEPT]->type), WICK_I64);
}

/* ---- Pooling a box's region ---- */

typedef struct region_axis {
  wick_node *start, *end; /* [boxes, 1], in pixels */
  int64_t bins, pixels;
} region_axis;

typedef struct regions {
  wick_node *x, *boxes; /* a box starts with its image's number */
  wick_node *corners;   /* the boxes, in pixels */
  wick_node *images;    /* the number of each box's */
  wick_shape result;
  wick_placement outer;
} regions;

/* What is built from here to end_regions() stays in float. */
static regions begin_regions(wick_aten_call *call) {
  wick_builder *b = call->b;
  regions r = {wick_aten_self(call), .result = wick_aten_result_shape(call), .outer = b->placement};
  r.boxes = wick_aten_operand(call, "rois", WICK_F32);
  wick_aten_expect(call, wick_rank(r.x) == 4 && wick_rank(r.boxes) == 2 && r.result.rank == 4);
  wick_aten_ignore(call, "pooled_height pooled_width");
  b->placement = wick_fall_back(WICK_KEPT_IN_FLOAT, "a box's corners need the precision of float",
                                "make the boxes constant");
  r.corners = wick_scale(b, r.boxes, wick_aten_real(call, "spatial_scale", 1));
  return r;
}

static void end_regions(wick_builder *b, regions *r) {
  r->images = wick_cast(b, wick_flatten(b, columns(b, r->boxes, 0, 1)), WICK_I32);
  b->placement = r->outer;
}

/* Down (0) or across (1). */
static region_axis axis_of(wick_builder *b, const regions *r, int i) {
  wick_node *start = columns(b, r->corners, 2 - i, 1);
  return (region_axis){start, columns(b, r->corners, 4 - i, 1), r->result.dims[2 + i],
                       wick_dim(r->x, 2 + i)};
}

/* A single image broadcasts. */
static wick_node *image_of_each(wick_builder *b, const regions *r) {
  return wick_dim(r->x, 0) == 1 ? r->x : wick_take(b, r->x, r->images, 0);
}

/* [boxes, bins, pixels]: what each pixel gives to a bin, as the mean of linear interpolations at
 * `samples` points. With none given, a bin has as many as it is pixels wide. */
static wick_node *bin_shares(wick_builder *b, region_axis a, int64_t samples, bool is_aligned) {
  double last = (double)a.pixels - 1;
  wick_node *length = wick_sub(b, a.end, a.start);
  length = wick_raise_rank(b, is_aligned ? length : wick_clamp(b, length, 1, INFINITY), 2);
  wick_node *width = wick_with_scalar(b, &wick_op_div, length, (double)a.bins);
  wick_node *starts = wick_mul(b, width, wick_ramp(b, WICK_F32, a.bins, 0, 1));
  starts = wick_unsqueeze(b, wick_add(b, a.start, starts), 2);
  width = wick_unsqueeze(b, width, 2);
  wick_node *count = samples > 0 ? wick_scalar_like(b, width, (double)samples)
                                 : wick_unary(b, &wick_op_ceil, width);
  wick_node *divisor = wick_clamp(b, count, 1, INFINITY), *step = wick_div(b, width, divisor);

  /* However large the box, points are over half a pixel apart, so only so many reach the image. */
  wick_node *which = wick_ramp(b, WICK_F32, samples > 0 ? samples : 2 * a.pixels + 6, 0, 1);
  if (samples <= 0) {
    wick_node *outside = wick_clamp(b, wick_with_scalar(b, &wick_op_add, starts, 2), -INFINITY, 0);
    wick_node *skipped = wick_div(b, outside, wick_clamp(b, step, 0.5, INFINITY));
    which = wick_sub(b, which, wick_unary(b, &wick_op_ceil, skipped));
  }
  wick_node *at = wick_mul(b, wick_with_scalar(b, &wick_op_add, which, 0.5), step);
  at = wick_add(b, starts, at);
  wick_node *counts = wick_binary(b, &wick_op_eq, at, wick_clamp(b, at, -1, last + 1));
  counts = wick_binary(b, &wick_op_and, counts, wick_binary(b, &wick_op_lt, which, count));
  wick_node *weight = wick_div(b, wick_cast(b, counts, WICK_F32), divisor);

  at = wick_unsqueeze(b, wick_clamp(b, at, 0, last), 3);
  wick_node *distance = wick_sub(b, at, wick_ramp(b, WICK_F32, a.pixels, 0, 1));
  distance = wick_clamp(b, wick_unary(b, &wick_op_abs, distance), 0, 1);
  wick_node *nearness = wick_one_minus(b, distance);
  wick_node *shares = wick_mul(b, nearness, wick_unsqueeze(b, weight, 3));
  return wick_squeeze(b, wick_reduce(b, &wick_op_sum, shares, WICK_AXIS(2)), WICK_AXIS(2));
}

/* Rows and columns are blended apart, by a matrix each. */
static wick_node *roi_align(wick_aten_call *call) {
  wick_builder *b = call->b;
  bool is_aligned = wick_aten_bool(call, "aligned", false);
  int64_t samples = wick_aten_int(call, "sampling_ratio", -1);
  regions r = begin_regions(call);
  r.corners = wick_with_scalar(b, &wick_op_sub, r.corners, is_aligned ? 0.5 : 0);
  wick_node *shares[2];
  for (int i = 0; i < 2; i++)
    shares[i] = wick_unsqueeze(b, bin_shares(b, axis_of(b, &r, i), samples, is_aligned), 1);
  end_regions(b, &r);

  wick_node *x = wick_product(b, shares[0], image_of_each(b, &r));
  return wick_product(b, x, wick_transpose(b, shares[1], 2, 3));
}

/* [boxes, bins, pixels]: whether a bin touches a pixel. The corners are whole, and both count. */
static wick_node *bin_members(wick_builder *b, region_axis a) {
  wick_node *length = wick_clamp(b, wick_plus(b, wick_sub(b, a.end, a.start), 1), 1, INFINITY);
  wick_node *width = wick_with_scalar(b, &wick_op_div, length, (double)a.bins), *is_within[2];
  wick_node *pixels = wick_ramp(b, WICK_F32, a.pixels, 0, 1);
  for (int side = 0; side < 2; side++) {
    wick_node *edge = wick_mul(b, width, wick_ramp(b, WICK_F32, a.bins, side, 1));
    edge = wick_add(b, a.start, wick_unary(b, side ? &wick_op_ceil : &wick_op_floor, edge));
    is_within[side] =
        wick_binary(b, side ? &wick_op_lt : &wick_op_ge, pixels, wick_unsqueeze(b, edge, 2));
  }
  return wick_binary(b, &wick_op_and, is_within[0], is_within[1]);
}

/* Each bin's maximum, or 0 if it is empty. */
static wick_node *roi_pool(wick_aten_call *call) {
  wick_builder *b = call->b;
  regions r = begin_regions(call);
  wick_node *half = wick_scale(b, wick_unary(b, &wick_op_sign, r.corners), 0.5), *members[2];
  r.corners = wick_unary(b, &wick_op_trunc, wick_add(b, r.corners, half));
  for (int i = 0; i < 2; i++)
    members[i] = bin_members(b, axis_of(b, &r, i));
  end_regions(b, &r);

  wick_node *least = wick_reduce(b, &wick_op_amin, r.x, wick_axes_from(0, 4)), *is_filled[2];
  wick_node *x = image_of_each(b, &r);
  for (int i = 1; i >= 0; i--) { /* a round pools the last axis, and puts it before the other */
    wick_node *is_member = wick_regroup(b, members[i], 1, 1, WICK_SHAPE(1, 1));
    x = wick_where(b, is_member, wick_unsqueeze(b, x, 3), least);
    x = wick_squeeze(b, wick_reduce(b, &wick_op_amax, x, WICK_AXIS(4)), WICK_AXIS(4));
    x = wick_transpose(b, x, 2, 3);
    is_filled[i] = wick_unsqueeze(b, wick_reduce(b, &wick_op_any, members[i], WICK_AXIS(2)), 1);
  }
  wick_node *has_pixels =
      wick_binary(b, &wick_op_and, is_filled[0], wick_transpose(b, is_filled[1], 2, 3));
  return wick_where(b, has_pixels, x, wick_scalar_like(b, x, 0));
}

const wick_aten_op wick_aten_detection_ops[] = {
    {"torchvision::nms", suppress},
    {"torchvision::roi_align", roi_align},
    {"torchvision::roi_pool", roi_pool},
    {0},
};
