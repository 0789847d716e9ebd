/* Convolution in one or two dimensions, in float32 and any dim order. */
#include "support/arguments.h"
#include "support/rows.h"
#include "support/walk.h"
#include "support/window.h"

enum { N = WICK_K_N, C = WICK_K_C, H = WICK_K_H, W = WICK_K_W };

/* The window stops once for each pixel of `stops`, and its taps lie on `taps`. Those are the result
 * and the input, or the other way round if the convolution is transposed. Either way the weight's
 * axes are a channel of `stops`, a channel of `taps` within the group, and the window's. */
typedef struct convolution {
  wick_k_view stops, taps, weight;
  wick_k_window down, across;
  int32_t groups;
  bool transposed;
} convolution;

static int32_t origin(const wick_k_window *w, int32_t stop, int32_t tap) {
  return stop * w->stride - w->padding + tap * w->dilation;
}

/* Adds what one plane of the input gives to one plane of the result, tap by tap. */
static void convolve_planes(const convolution *c, float *stops, float *taps, const float *weight) {
  const int32_t *stop_strides = c->stops.strides, *tap_strides = c->taps.strides;
  for (int32_t ky = 0; ky < c->down.taps; ky++) {
    wick_k_range rows =
        wick_k_inside(origin(&c->down, 0, ky), c->down.stride, c->stops.sizes[H], c->taps.sizes[H]);
    for (int32_t kx = 0; kx < c->across.taps; kx++) {
      wick_k_range columns = wick_k_inside(origin(&c->across, 0, kx), c->across.stride,
                                           c->stops.sizes[W], c->taps.sizes[W]);
      int32_t length = columns.end - columns.first;
      int32_t tap_step = length > 1 ? c->across.stride * tap_strides[W] : 0;
      float factor = weight[ky * c->weight.strides[H] + kx * c->weight.strides[W]];
      for (int32_t y = rows.first; length > 0 && y < rows.end; y++) {
        float *stop = stops + y * stop_strides[H] + columns.first * stop_strides[W];
        float *tap = taps + origin(&c->down, y, ky) * tap_strides[H] +
                     origin(&c->across, columns.first, kx) * tap_strides[W];
        if (c->transposed)
          wick_k_add_scaled(tap, tap_step, stop, stop_strides[W], factor, length);
        else
          wick_k_add_scaled(stop, stop_strides[W], tap, tap_step, factor, length);
      }
    }
  }
}

/* The same for all of a group's planes of `taps`, pixel by pixel, with channels innermost. */
static void convolve_pixels(const convolution *c, float *stops, float *taps, const float *weight) {
  const int32_t *tap_strides = c->taps.strides, *weight_strides = c->weight.strides;
  int32_t depth = c->weight.sizes[C];
  for (int32_t y = 0; y < c->stops.sizes[H]; y++) {
    wick_k_range rows =
        wick_k_inside(origin(&c->down, y, 0), c->down.dilation, c->down.taps, c->taps.sizes[H]);
    for (int32_t x = 0; x < c->stops.sizes[W]; x++) {
      wick_k_range columns = wick_k_inside(origin(&c->across, x, 0), c->across.dilation,
                                           c->across.taps, c->taps.sizes[W]);
      float *stop = stops + y * c->stops.strides[H] + x * c->stops.strides[W];
      for (int32_t ky = rows.first; ky < rows.end; ky++)
        for (int32_t kx = columns.first; kx < columns.end; kx++) {
          float *tap = taps + origin(&c->down, y, ky) * tap_strides[H] +
                       origin(&c->across, x, kx) * tap_strides[W];
          const float *factors = weight + ky * weight_strides[H] + kx * weight_strides[W];
          if (c->transposed)
            wick_k_add_scaled(tap, tap_strides[C], factors, weight_strides[C], *stop, depth);
          else
            *stop += wick_k_dot(tap, tap_strides[C], factors, weight_strides[C], depth);
        }
    }
  }
}

static bool is_pointwise(const wick_k_window *w) {
  return w->taps == 1 && w->stride == 1 && w->padding == 0;
}

static bool has_adjacent_rows(const wick_k_view *image) {
  return image->strides[H] == (int64_t)image->strides[W] * image->sizes[W];
}

static void convolve(convolution *c) {
  /* Longer rows run faster. */
  if (is_pointwise(&c->down) && is_pointwise(&c->across) && !c->transposed &&
      has_adjacent_rows(&c->stops) && has_adjacent_rows(&c->taps)) {
    c->stops.sizes[W] = c->taps.sizes[W] *= c->taps.sizes[H];
    c->stops.sizes[H] = c->taps.sizes[H] = 1;
  }
  int32_t depth = c->weight.sizes[C], per_group = c->weight.sizes[N] / c->groups;
  bool by_pixels = depth > c->stops.sizes[W] * 4LL || (c->taps.strides[C] == 1 && depth > 4);
  for (int32_t n = 0; n < c->stops.sizes[N]; n++)
    for (int32_t channel = 0; channel < c->stops.sizes[C]; channel++) {
      float *stops = wick_k_floats(&c->stops) + n * c->stops.strides[N];
      stops += channel * c->stops.strides[C];
      float *taps = wick_k_floats(&c->taps) + n * c->taps.strides[N];
      taps += channel / per_group * depth * c->taps.strides[C];
      const float *weight = wick_k_floats(&c->weight) + channel * c->weight.strides[N];
      if (by_pixels)
        convolve_pixels(c, stops, taps, weight);
      for (int32_t i = 0; !by_pixels && i < depth; i++)
        convolve_planes(c, stops, taps + i * c->taps.strides[C], weight + i * c->weight.strides[C]);
    }
}

typedef struct geometry {
  wick_k_ints stride, padding, dilation, output_padding;
} geometry;

/* Reads the window along spatial axis `axis` of `rank`, and checks the sizes along it. */
static bool read_window(const convolution *c, const geometry *g, int axis, int rank,
                        wick_k_window *w) {
  int32_t extra = 0, stops = c->stops.sizes[H + axis], size = c->taps.sizes[H + axis];
  *w = (wick_k_window){c->weight.sizes[H + axis], .stride = 1, .dilation = 1};
  if (w->taps == 0 || !wick_k_per_axis(&g->stride, axis, rank, 1, &w->stride) ||
      !wick_k_per_axis(&g->padding, axis, rank, 0, &w->padding) ||
      !wick_k_per_axis(&g->dilation, axis, rank, 1, &w->dilation) ||
      (c->transposed && !wick_k_per_axis(&g->output_padding, axis, rank, 0, &extra)))
    return false;
  int32_t travel = wick_k_travel(w, size);
  return travel >= 0 && (c->transposed ? travel == (int64_t)(stops - 1) * w->stride + extra
                                       : stops == travel / w->stride + 1);
}

WICK_K_DEFINE(aten, convolution, out) {
  convolution c = {.down = {.taps = 1, .stride = 1, .dilation = 1}};
  geometry g;
  wick_k_view input, bias = {0}, out;
  int64_t groups;
  if (!wick_k_parse(call, "TTT?IIIbIiO", &input, &c.weight, &bias, &g.stride, &g.padding,
                    &g.dilation, &c.transposed, &g.output_padding, &groups, &out))
    return false;
  int rank = out.rank - 2;
  c.stops = c.transposed ? input : out;
  c.taps = c.transposed ? out : input;
  c.groups = (int32_t)groups;
  if (rank < 1 || rank > 2 || input.rank != out.rank || c.weight.rank != out.rank ||
      input.dtype != WICK_F32 || c.weight.dtype != WICK_F32 || out.dtype != WICK_F32 ||
      groups < 1 || groups > INT32_MAX || input.sizes[N] != out.sizes[N] ||
      c.weight.sizes[N] != c.stops.sizes[C] || c.weight.sizes[N] % c.groups ||
      c.weight.sizes[C] * groups != c.taps.sizes[C] ||
      (rank == 2 && !read_window(&c, &g, 0, rank, &c.down)) ||
      !read_window(&c, &g, rank - 1, rank, &c.across))
    return false;

  wick_rt_value zero = {WICK_RT_INT, .as.integer = 0};
  if (!bias.present)
    bias = wick_k_view_scalar(&zero);
  else if (bias.rank != 1)
    return false;
  for (int axis = 0; axis < rank; axis++)
    wick_k_insert_axis(&bias, bias.rank, 1);
  if (!wick_k_assign(call, &out, &bias))
    return false;
  if (call->check_only || wick_k_count(&input) == 0 || wick_k_count(&out) == 0)
    return true;

  if (rank == 1) {
    wick_k_insert_axis(&c.stops, H, 1);
    wick_k_insert_axis(&c.taps, H, 1);
    wick_k_insert_axis(&c.weight, H, 1);
  }
  convolve(&c);
  return true;
}
