/* Resizing and sampling images. */
#include <math.h>

#include "compiler/import/torch/aten/common.h"
#include "compiler/ir/resample.h"

/* From the input to the result, along one spatial axis. */
typedef struct stretch {
  int64_t from, to;
  double zoom; /* the scale factor that was given, or 0 */
  bool align_corners;
} stretch;

static const stretch unchanged = {1, 1};

/* Returns how many spatial axes there are. */
static int read_stretches(wick_aten_call *call, const wick_node *x, stretch stretches[3]) {
  static const char *const names[] = {"scales_d", "scales_h", "scales_w|scales"};
  wick_shape shape = wick_aten_result_shape(call);
  int rank = wick_rank(x) - 2;
  wick_reals factors = wick_aten_reals(call, "scale_factors");
  wick_aten_ignore(call, "output_size");
  wick_aten_expect(call, rank >= 1 && rank <= 3 && shape.rank == wick_rank(x) &&
                             (factors.count == 0 || factors.count == (size_t)rank));
  for (int i = 0; i < rank; i++) {
    double zoom = factors.count ? factors.items[i] : wick_aten_real(call, names[3 - rank + i], 0);
    stretches[i] = (stretch){wick_dim(x, 2 + i), shape.dims[2 + i], zoom,
                             wick_aten_bool(call, "align_corners", false)};
    wick_aten_expect(call, stretches[i].from > 0 && zoom >= 0 && isfinite(zoom));
  }
  return rank;
}

static bool zoom_matters(stretch s) {
  return !s.align_corners && s.zoom != 0 && (double)s.from * s.zoom != (double)s.to;
}

static wick_node *resize_plane(wick_builder *b, wick_node *x, stretch down, stretch across,
                               bool bilinear) {
  wick_attrs attrs = {.shape = WICK_SHAPE(wick_dim(x, 0), wick_dim(x, 1), down.to, across.to),
                      .bilinear = bilinear,
                      .align_corners = down.align_corners || across.align_corners};
  if (zoom_matters(down) || zoom_matters(across)) {
    attrs.zoom[0] = down.zoom ? down.zoom : (double)down.to / (double)down.from;
    attrs.zoom[1] = across.zoom ? across.zoom : (double)across.to / (double)across.from;
  }
  if (wick_shape_equal(attrs.shape, x->type.shape) && (bilinear || attrs.zoom[0] == 0))
    return x;
  return wick_build(b, &wick_op_resize, &x, 1, &attrs);
}

/* For small images, PyTorch's nearest mode ignores the scale factor of an axis that comes out
 * exactly as long, or twice as long. */
static void take_shortcuts(stretch s[2]) {
  enum { SMALL = 128 };
  for (int i = 0; i < 2 && s[0].to + s[1].to <= SMALL; i++)
    if (s[i].to == s[i].from || s[i].to == 2 * s[i].from)
      s[i].zoom = 0;
}

static wick_node *resize(wick_aten_call *call, bool bilinear) {
  wick_builder *b = call->b;
  wick_node *x = wick_aten_self(call);
  stretch s[3];
  int rank = read_stretches(call, x, s);
  if (rank == 2 && !bilinear)
    take_shortcuts(s);
  if (rank == 1) {
    x = resize_plane(b, wick_unsqueeze(b, x, 2), unchanged, s[0], bilinear);
  } else if (rank == 2) {
    x = resize_plane(b, x, s[0], s[1], bilinear);
  } else {
    int64_t channels = wick_dim(x, 1), pixels = s[1].to * s[2].to;
    x = wick_regroup(b, x, 1, 3, WICK_SHAPE(channels * s[0].from));
    x = resize_plane(b, x, s[1], s[2], bilinear);
    x = wick_regroup(b, x, 1, 4, WICK_SHAPE(channels, s[0].from, pixels));
    x = resize_plane(b, x, s[0], (stretch){pixels, pixels}, bilinear);
  }
  return wick_aten_shaped(call, x);
}

static wick_node *nearest(wick_aten_call *call) {
  return resize(call, false);
}

static wick_node *linear(wick_aten_call *call) {
  return resize(call, true);
}

/* How far one pixel of the result is in the input. PyTorch rounds it to float. */
static float step_of(stretch s) {
  if (s.align_corners)
    return s.to > 1 ? (float)(s.from - 1) / (float)(s.to - 1) : 0;
  return s.zoom ? (float)(1 / s.zoom) : (float)s.from / (float)s.to;
}

static int64_t nearest_pixel(stretch s, double position) {
  return (int64_t)fmax(fmin(position, (double)(s.from - 1)), 0);
}

static wick_node *nearest_exact(wick_aten_call *call) {
  wick_builder *b = call->b;
  wick_node *x = wick_aten_self(call);
  stretch s[3];
  for (int i = 0, rank = read_stretches(call, x, s); i < rank; i++) {
    wick_tensor sources = wick_zeroed(b, WICK_I64, WICK_SHAPE(s[i].to));
    for (int64_t k = 0; k < s[i].to; k++)
      wick_tensor_set_int(&sources, k, nearest_pixel(s[i], ((float)k + 0.5f) * step_of(s[i])));
    x = wick_take(b, x, wick_constant(b, sources), 2 + i);
  }
  return x;
}

/* Each of these adds to `shares` what every input pixel gives to pixel `k` of the result. */
typedef struct filter {
  void (*weigh)(stretch s, int64_t k, float *shares);
} filter;

static void weigh_bicubic(stretch s, int64_t k, float *shares) {
  float position = s.align_corners ? step_of(s) * (float)k : step_of(s) * ((float)k + 0.5f) - 0.5f;
  for (int tap = -1; tap <= 2; tap++) {
    double pixel = floorf(position) + (float)tap;
    shares[nearest_pixel(s, pixel)] += (float)wick_cubic(position - pixel, -0.75);
  }
}

/* Antialiasing widens the kernel by as much as the image shrinks, and cuts it at the edges. */
static void weigh_widened(stretch s, int64_t k, float *shares, bool is_cubic) {
  double step = step_of(s), centre = step * ((double)k + 0.5), total = 0;
  for (int64_t i = 0; i < s.from; i++) {
    double distance = ((double)i + 0.5 - centre) / fmax(step, 1);
    total += shares[i] =
        (float)(is_cubic ? wick_cubic(distance, -0.5) : fmax(1 - fabs(distance), 0));
  }
  for (int64_t i = 0; total != 0 && i < s.from; i++)
    shares[i] /= (float)total;
}

static void weigh_smooth_linear(stretch s, int64_t k, float *shares) {
  weigh_widened(s, k, shares, false);
}

static void weigh_smooth_cubic(stretch s, int64_t k, float *shares) {
  weigh_widened(s, k, shares, true);
}

static const filter bicubic = {weigh_bicubic}, smooth_linear = {weigh_smooth_linear},
                    smooth_cubic = {weigh_smooth_cubic};

/* No NPU has these filters, but along each axis they are a linear layer. */
static wick_node *filtered(wick_aten_call *call) {
  wick_builder *b = call->b;
  const filter *f = call->op->data;
  wick_node *x = wick_aten_self(call);
  if (!wick_is_float(x))
    wick_aten_refuse(call, "this interpolation of integers", "call .float() first");
  stretch s[3];
  for (int i = 0, rank = read_stretches(call, x, s); i < rank; i++) {
    if (s[i].from == s[i].to && !zoom_matters(s[i]))
      continue;
    wick_tensor shares = wick_zeroed(b, WICK_F32, WICK_SHAPE(s[i].to, s[i].from));
    for (int64_t k = 0; k < s[i].to; k++)
      f->weigh(s[i], k, (float *)shares.data + k * s[i].from);
    x = wick_blend_along(b, x, 2 + i, shares);
  }
  return x;
}

static wick_node *sample_plane(wick_aten_call *call, wick_node *x, wick_node *grid) {
  wick_attrs attrs = {.interpolation = wick_aten_int(call, "interpolation_mode", 0),
                      .border = wick_aten_int(call, "padding_mode", 0),
                      .align_corners = wick_aten_bool(call, "align_corners", false)};
  return wick_build(call->b, &wick_op_grid_sample, WICK_OPERANDS(x, grid), &attrs);
}

/* A volume has each of its planes sampled. Sampling an identity matrix gives their shares. */
static wick_node *grid_sample(wick_aten_call *call) {
  wick_builder *b = call->b;
  wick_node *x = wick_aten_self(call), *grid = wick_aten_tensor(call, "grid");
  if (wick_rank(x) == 4)
    return sample_plane(call, x, grid);
  wick_aten_expect(call, wick_rank(x) == 5 && wick_rank(grid) == 5);
  int64_t batch = wick_dim(x, 0), channels = wick_dim(x, 1), depth = wick_dim(x, 2);
  int64_t points = wick_elements_between(grid->type.shape, 1, 4);
  grid = wick_regroup(b, grid, 1, 4, WICK_SHAPE(1, points));
  x = wick_regroup(b, x, 1, 3, WICK_SHAPE(channels * depth));
  x = sample_plane(call, x, wick_slice(b, grid, 3, 0, 2));
  wick_node *identity = wick_unsqueeze(b, wick_identity_matrix(b, WICK_F32, depth), 1);
  identity = wick_broadcast(b, identity, WICK_SHAPE(batch, depth, 1, depth));
  grid = wick_pad_axis(b, wick_slice(b, grid, 3, 2, 1), 3, 0, 1, 0);
  wick_node *shares = wick_transpose(b, sample_plane(call, identity, grid), 1, 2);
  x = wick_mul(b, wick_reshape(b, x, WICK_SHAPE(batch, channels, depth, points)), shares);
  return wick_aten_shaped(call, wick_reduce(b, &wick_op_sum, x, WICK_AXIS(2)));
}

static wick_node *affine_grid(wick_aten_call *call) {
  wick_shape shape = wick_aten_result_shape(call);
  wick_aten_ignore(call, "size");
  wick_aten_expect(call, shape.rank >= 4);
  shape.rank--;
  return wick_affine_grid(call->b, wick_aten_tensor(call, "theta"),
                          wick_spliced(call->b, shape, 0, 1, WICK_SCALAR_SHAPE),
                          wick_aten_bool(call, "align_corners", false));
}

const wick_aten_op wick_aten_resize_ops[] = {
    {"upsample_nearest1d upsample_nearest2d upsample_nearest3d", nearest},
    {"upsample_linear1d upsample_bilinear2d upsample_trilinear3d", linear},
    {"_upsample_nearest_exact1d _upsample_nearest_exact2d _upsample_nearest_exact3d",
     nearest_exact},
    {"upsample_bicubic2d", filtered, &bicubic},
    {"_upsample_bilinear2d_aa", filtered, &smooth_linear},
    {"_upsample_bicubic2d_aa", filtered, &smooth_cubic},
    {"grid_sampler grid_sampler_2d grid_sampler_3d", grid_sample},
    {"affine_grid_generator", affine_grid},
    {0},
};
