/* Resizing and sampling images.
 *
 * Resize has many ways to place and weigh its samples. Where they come to what the IR's `resize`
 * does, it becomes that. Otherwise each axis is a selection of elements, or a linear layer. */
#include <math.h>

#include "compiler/import/onnx/ops/call.h"
#include "compiler/ir/prescribe.h"
#include "compiler/ir/resample.h"

typedef enum filter { NEAREST, LINEAR, CUBIC } filter;
typedef enum rounding { TIES_DOWN, TIES_UP, DOWN, UP } rounding;
typedef enum placing {
  HALF_PIXEL,
  HALF_PIXEL_SYMMETRIC,
  PYTORCH_HALF_PIXEL,
  ALIGN_CORNERS,
  ASYMMETRIC,
  HALF_PIXEL_FOR_NEAREST,
  CROP
} placing;

typedef struct method {
  filter filter;
  rounding rounding;
  placing placing;
  double cubic_a, outside;
  bool antialias, excludes_outside;
} method;

/* Along one axis. */
typedef struct stretch {
  int64_t from, to;
  float zoom, start, end; /* the last two are CROP's, as shares of the axis */
} stretch;

/* Where element `k` of the result lies in the input. In float, as ties depend on it. */
static float source_of(const method *m, stretch s, int64_t k) {
  float at = (float)k, last = (float)(s.from - 1), centred = (at + 0.5F) / s.zoom - 0.5F;
  switch (m->placing) {
  case HALF_PIXEL: return centred;
  case HALF_PIXEL_SYMMETRIC:
    return (float)s.from / 2 * (1 - (float)s.to / (s.zoom * (float)s.from)) + centred;
  case PYTORCH_HALF_PIXEL: return s.to > 1 ? centred : 0;
  case ALIGN_CORNERS: return s.to > 1 ? at * last / (float)(s.to - 1) : 0;
  case ASYMMETRIC: return at / s.zoom;
  case HALF_PIXEL_FOR_NEAREST: return (at + 0.5F) / s.zoom;
  default:
    return s.to > 1 ? s.start * last + at * (s.end - s.start) * last / (float)(s.to - 1)
                    : (s.start + s.end) / 2 * last;
  }
}

static int64_t within(stretch s, double position) {
  return (int64_t)fmax(fmin(position, (double)(s.from - 1)), 0);
}

static int64_t nearest_to(const method *m, stretch s, int64_t k) {
  const double near_tie = 1e-6; /* a zoom that is rounded to float must not break one */
  double at = source_of(m, s, k);
  switch (m->rounding) {
  case TIES_DOWN: return within(s, ceil(at - 0.5 - near_tie));
  case TIES_UP: return within(s, floor(at + 0.5 + near_tie));
  case DOWN: return within(s, floor(at));
  default: return within(s, ceil(at));
  }
}

/* Antialiasing widens the kernel by as much as the axis shrinks. */
static void weigh(const method *m, stretch s, int64_t k, float *shares) {
  double at = fmax(fmin(source_of(m, s, k), (double)s.from), -1), total = 0;
  double width = m->antialias ? fmin(1 / fmin(s.zoom, 1), (double)s.from) : 1;
  double radius = width * (m->filter == CUBIC ? 2 : 1);
  for (int64_t i = (int64_t)ceil(at - radius); (double)i <= at + radius; i++) {
    double distance = ((double)i - at) / width;
    double share =
        m->filter == CUBIC ? wick_cubic(distance, m->cubic_a) : fmax(1 - fabs(distance), 0);
    if (m->excludes_outside && (i < 0 || i >= s.from))
      continue;
    shares[within(s, (double)i)] += (float)share;
    total += share;
  }
  for (int64_t i = 0; total != 0 && i < s.from; i++)
    shares[i] /= (float)total;
}

static bool is_unchanged(const method *m, stretch s) {
  return s.from == s.to && s.zoom == 1 && m->placing != HALF_PIXEL_FOR_NEAREST &&
         (m->placing != CROP || (s.start == 0 && s.end == 1));
}

static bool suits_operator(const method *m, stretch s) {
  float step = (float)s.from / (float)s.to;
  if (m->filter == CUBIC || m->placing == CROP || (m->antialias && s.zoom < 1))
    return false;
  for (int64_t k = 0; k < s.to; k++) {
    bool agrees = m->filter == NEAREST
                      ? nearest_to(m, s, k) == within(s, floorf((float)k * step))
                      : fabsf(source_of(m, s, k) - (((float)k + 0.5F) * step - 0.5F)) <=
                                1e-6F * (float)s.from ||
                            m->placing == ALIGN_CORNERS;
    if (!agrees)
      return false;
  }
  return true;
}

/* Stretches `axis` and the next, as the two last of an image. */
static wick_node *resize_plane(wick_builder *b, const method *m, wick_node *x, int axis,
                               int64_t height, int64_t width) {
  wick_shape shape = x->type.shape;
  shape.dims[axis] = height;
  shape.dims[axis + 1] = width;
  bool is_planar = axis + 2 == shape.rank;
  if (shape.rank != 4 || axis == 0) {
    int64_t outer = wick_elements_between(shape, 0, axis);
    int64_t inner = wick_elements_between(shape, axis + 2, shape.rank);
    int64_t rows = wick_dim(x, axis), columns = wick_dim(x, axis + 1);
    x = wick_reshape(b, x,
                     is_planar ? WICK_SHAPE(1, outer, rows, columns)
                               : WICK_SHAPE(outer, rows, columns, inner));
  }
  x = is_planar ? x : wick_permute(b, x, WICK_TO_NCHW);
  wick_attrs attrs = {.shape = WICK_SHAPE(wick_dim(x, 0), wick_dim(x, 1), height, width),
                      .bilinear = m->filter == LINEAR,
                      .align_corners = m->filter == LINEAR && m->placing == ALIGN_CORNERS};
  x = wick_build(b, &wick_op_resize, &x, 1, &attrs);
  return wick_reshape(b, is_planar ? x : wick_permute(b, x, WICK_TO_NHWC), shape);
}

static wick_node *resample_axis(const wick_onnx_call *call, const method *m, wick_node *x, int axis,
                                stretch s) {
  wick_builder *b = call->b;
  wick_type type = m->filter == NEAREST ? (wick_type){WICK_I64, WICK_SHAPE(s.to)}
                                        : (wick_type){WICK_F32, WICK_SHAPE(s.to, s.from)};
  wick_onnx_allow_constant(call->scope, type);
  wick_tensor table = wick_zeroed(b, type.dtype, type.shape);
  for (int64_t k = 0; k < s.to; k++)
    if (m->filter == NEAREST)
      wick_tensor_set_int(&table, k, nearest_to(m, s, k));
    else
      weigh(m, s, k, (float *)table.data + k * s.from);
  return m->filter == NEAREST ? wick_take(b, x, wick_constant(b, table), axis)
                              : wick_blend_along(b, x, axis, table);
}

static wick_node *fill_outside(wick_builder *b, const method *m, wick_node *x, int axis,
                               stretch s) {
  wick_tensor is_outside = wick_zeroed(b, WICK_BOOL, WICK_SHAPE(s.to));
  bool any = false;
  for (int64_t k = 0; k < s.to; k++) {
    bool lies_outside = source_of(m, s, k) < 0 || source_of(m, s, k) > (float)(s.from - 1);
    wick_tensor_set_int(&is_outside, k, lies_outside);
    any |= lies_outside;
  }
  if (!any)
    return x;
  wick_node *mask = wick_lay_along(b, wick_constant(b, is_outside), axis, wick_rank(x));
  return wick_where(b, mask, wick_scalar_like(b, x, m->outside), x);
}

static wick_node *stretch_all(const wick_onnx_call *call, const method *m, wick_node *x,
                              const stretch *all) {
  wick_builder *b = call->b;
  for (int axis = 0, rank = wick_rank(x); axis < rank; axis++) {
    stretch s = all[axis];
    if (is_unchanged(m, s))
      continue;
    if (!suits_operator(m, s)) {
      x = resample_axis(call, m, x, axis, s);
    } else if (axis + 1 == rank) {
      x = resize_plane(b, m, wick_unsqueeze(b, x, axis), axis, 1, s.to);
      x = wick_squeeze(b, x, WICK_AXIS(axis));
    } else if (suits_operator(m, all[axis + 1])) {
      x = resize_plane(b, m, x, axis, s.to, all[axis + 1].to);
      axis++;
    } else {
      x = resize_plane(b, m, x, axis, s.to, wick_dim(x, axis + 1));
    }
  }
  for (int axis = 0; m->placing == CROP && axis < wick_rank(x); axis++)
    x = fill_outside(b, m, x, axis, all[axis]);
  return x;
}

static method read_method(const wick_onnx_call *call) {
  int mode = wick_onnx_choice(call, "mode", "nearest linear cubic bilinear");
  method m = {mode > CUBIC ? LINEAR : (filter)mode, DOWN, ASYMMETRIC};
  if (wick_onnx_before(call, 11))
    return m;
  m.rounding = (rounding)wick_onnx_choice(call, "nearest_mode",
                                          "round_prefer_floor round_prefer_ceil floor ceil");
  m.placing = (placing)wick_onnx_choice(
      call, "coordinate_transformation_mode",
      "half_pixel half_pixel_symmetric pytorch_half_pixel align_corners asymmetric "
      "tf_half_pixel_for_nn tf_crop_and_resize");
  m.cubic_a = wick_onnx_real(call, "cubic_coeff_a", -0.75);
  m.outside = wick_onnx_real(call, "extrapolation_value", 0);
  m.antialias = wick_onnx_int(call, "antialias", 0) && m.filter != NEAREST;
  m.excludes_outside = wick_onnx_int(call, "exclude_outside", 0);
  return m;
}

static const float *known_floats(const wick_onnx_call *call, size_t index, int count) {
  const wick_tensor *known = wick_onnx_known(call, index);
  wick_expect(call->b, known->type.dtype == WICK_F32 && wick_elements(known->type.shape) == count);
  return known->data;
}

static void set_zoom(wick_builder *b, stretch *s, float zoom, float length) {
  wick_expect(b, zoom > 0 && length >= 1 && length < (float)INT32_MAX);
  s->zoom = zoom;
  s->to = (int64_t)length;
}

static void read_sizes(const wick_onnx_call *call, wick_shape axes, stretch *all) {
  enum { STRETCH, NOT_LARGER, NOT_SMALLER };
  int policy = wick_onnx_choice(call, "keep_aspect_ratio_policy", "stretch not_larger not_smaller");
  wick_shape sizes = wick_onnx_known_shape(call, 3);
  wick_expect(call->b, sizes.rank == axes.rank);
  float common = policy == NOT_LARGER ? INFINITY : 0;
  for (int i = 0; i < axes.rank; i++) {
    stretch *s = &all[axes.dims[i]];
    set_zoom(call->b, s, (float)sizes.dims[i] / (float)s->from, (float)sizes.dims[i]);
    s->to = sizes.dims[i];
    common = policy == NOT_LARGER ? fminf(common, s->zoom) : fmaxf(common, s->zoom);
  }
  for (int i = 0; policy != STRETCH && i < axes.rank; i++) {
    stretch *s = &all[axes.dims[i]];
    set_zoom(call->b, s, common, roundf(common * (float)s->from));
  }
}

static void read_zooms(const wick_onnx_call *call, wick_shape axes, stretch *all) {
  const wick_onnx_attribute *listed = wick_onnx_attribute_named(call, "scales", WICK_ONNX_FLOATS);
  wick_expect(call->b, !listed || listed->reals.count == (size_t)axes.rank);
  wick_onnx_ignore(call, "keep_aspect_ratio_policy");
  const float *zooms = listed ? listed->reals.items
                              : known_floats(call, wick_onnx_before(call, 11) ? 1 : 2, axes.rank);
  for (int i = 0; i < axes.rank; i++) {
    stretch *s = &all[axes.dims[i]];
    set_zoom(call->b, s, zooms[i], zooms[i] * (float)s->from);
  }
}

static wick_node *resize(wick_onnx_call *call) {
  wick_builder *b = call->b;
  wick_node *x = wick_onnx_input(call, 0);
  int rank = wick_rank(x);
  wick_expect(b, wick_size(x) > 0);
  method m = read_method(call);
  stretch all[WICK_MAX_RANK];
  for (int axis = 0; axis < rank; axis++)
    all[axis] = (stretch){wick_dim(x, axis), wick_dim(x, axis), 1, 0, 1};
  wick_shape axes = wick_onnx_axis_list(call, WICK_ONNX_NO_INPUT, rank, (size_t)rank);
  (wick_onnx_nonempty(call, 3) ? read_sizes : read_zooms)(call, axes, all);
  for (int i = 0; i < axes.rank; i++) {
    stretch *s = &all[axes.dims[i]];
    wick_onnx_allow_constant(call->scope, (wick_type){WICK_I64, WICK_SHAPE(s->to)});
    if (m.placing == CROP) {
      const float *region = known_floats(call, 1, 2 * axes.rank);
      s->start = region[i], s->end = region[axes.rank + i];
    }
    /* Opset 10 leaves this open, and ONNX Runtime rounds up where it shrinks an axis. */
    if (wick_onnx_before(call, 11) && s->zoom < 1)
      m.rounding = UP;
  }
  if (m.filter == NEAREST || wick_is_float(x))
    return stretch_all(call, &m, x, all);
  wick_quant quant = wick_onnx_quant_behind(x);
  quant = quant.scale != 0 ? quant : (wick_quant){x->type.dtype, 1};
  m.outside = (m.outside - quant.zero_point) * quant.scale;
  return wick_quantize(b, stretch_all(call, &m, wick_real_of(b, x, quant), all), quant);
}

static wick_node *grid_sample(wick_onnx_call *call) {
  wick_node *x = wick_onnx_input(call, 0);
  if (wick_rank(x) != 4)
    wick_refuse(call->b, "GridSample on other than two spatial axes",
                "sample each plane by itself");
  wick_attrs attrs = {.align_corners = wick_onnx_int(call, "align_corners", 0)};
  attrs.interpolation = wick_onnx_choice(call, "mode",
                                         wick_onnx_before(call, 20) ? "bilinear nearest bicubic"
                                                                    : "linear nearest cubic");
  attrs.border = wick_onnx_choice(call, "padding_mode", "zeros border reflection");
  return wick_build(call->b, &wick_op_grid_sample, WICK_OPERANDS(x, wick_onnx_input(call, 1)),
                    &attrs);
}

static wick_node *affine_grid(wick_onnx_call *call) {
  wick_shape size = wick_onnx_known_shape(call, 1);
  if (size.rank != 4)
    wick_refuse(call->b, "AffineGrid for a volume", "make a grid for each plane");
  wick_onnx_allow_constant(call->scope,
                           (wick_type){WICK_F32, WICK_SHAPE(size.dims[2], size.dims[3], 3)});
  return wick_affine_grid(call->b, wick_onnx_input(call, 0), WICK_SHAPE(size.dims[2], size.dims[3]),
                          wick_onnx_int(call, "align_corners", 0));
}

const wick_onnx_op wick_onnx_resize_ops[] = {
    {"Resize Upsample", resize},
    {"GridSample", grid_sample},
    {"AffineGrid", affine_grid},
    {0},
};
