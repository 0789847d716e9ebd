/* Pooling in two dimensions, in any dim order. */
#include <math.h>

#include "support/element.h"
#include "support/image.h"
#include "support/window.h"

typedef struct pooling {
  wick_k_ints taps, stride, padding, dilation;
  bool rounds_up, counts_padding;
  int64_t divisor; /* 0 to count the window's elements */
  wick_k_window windows[2];
} pooling;

static bool read_windows(pooling *p, const wick_k_view *self, const wick_k_view *out) {
  if (!wick_k_are_images(self, out) || !wick_k_is_number(self))
    return false;
  for (int axis = 0; axis < 2; axis++) {
    wick_k_window *w = &p->windows[axis];
    *w = (wick_k_window){.dilation = 1};
    if (!wick_k_per_axis(&p->taps, axis, 2, 1, &w->taps))
      return false;
    w->stride = w->taps;
    if (!wick_k_per_axis(&p->stride, axis, 2, 1, &w->stride) ||
        !wick_k_per_axis(&p->padding, axis, 2, 0, &w->padding) ||
        !wick_k_per_axis(&p->dilation, axis, 2, 1, &w->dilation))
      return false;

    /* Rounding up is as if the image were almost a stride longer. */
    int32_t size = self->sizes[self->rank - 2 + axis];
    int64_t reach = (int64_t)size + (p->rounds_up ? w->stride - 1 : 0);
    int32_t travel = reach > INT32_MAX ? -1 : wick_k_travel(w, (int32_t)reach);
    if (travel < 0)
      return false;
    int32_t stops = travel / w->stride + 1;
    if (p->rounds_up && (stops - 1) * w->stride >= size + w->padding)
      stops--; /* no window starts in the padding after the image */
    if (stops != out->sizes[out->rank - 2 + axis])
      return false;
  }
  return true;
}

static void store_mean(const wick_k_planes *planes, int32_t y, int32_t x, wick_k_range rows,
                       wick_k_range columns, double divisor) {
  double total = 0;
  for (int32_t i = rows.first; i < rows.end; i++)
    for (int32_t j = columns.first; j < columns.end; j++)
      total += wick_k_get_real(&planes->in, wick_k_pixel(&planes->in, i, j));
  wick_k_set_real(&planes->out, wick_k_pixel(&planes->out, y, x), total / divisor);
}

static void average(const wick_k_planes *planes, int32_t y, int32_t x, const void *settings) {
  const pooling *p = settings;
  wick_k_range covered[2];
  double area = 1;
  for (int axis = 0; axis < 2; axis++) {
    const wick_k_window *w = &p->windows[axis];
    int32_t size = planes->in.sizes[axis], first = (axis ? x : y) * w->stride - w->padding;
    int32_t end = first + w->taps < size + w->padding ? first + w->taps : size + w->padding;
    covered[axis] = (wick_k_range){first < 0 ? 0 : first, end < size ? end : size};
    area *= p->counts_padding ? end - first : covered[axis].end - covered[axis].first;
  }
  store_mean(planes, y, x, covered[0], covered[1], p->divisor ? (double)p->divisor : area);
}

WICK_K_DEFINE(aten, avg_pool2d, out) {
  pooling p = {0};
  wick_k_view self, out;
  return wick_k_parse(call, "TIIIbbi?O", &self, &p.taps, &p.stride, &p.padding, &p.rounds_up,
                      &p.counts_padding, &p.divisor, &out) &&
         read_windows(&p, &self, &out) && wick_k_each_pixel(call, &self, &out, &out, average, &p);
}

static wick_k_range share(const wick_k_planes *planes, int axis, int64_t i) {
  int32_t size = planes->in.sizes[axis], parts = planes->out.sizes[axis];
  return (wick_k_range){(int32_t)(i * size / parts), (int32_t)(((i + 1) * size - 1) / parts + 1)};
}

static void adaptive_average(const wick_k_planes *planes, int32_t y, int32_t x,
                             const void *settings) {
  (void)settings;
  wick_k_range rows = share(planes, 0, y), columns = share(planes, 1, x);
  store_mean(planes, y, x, rows, columns, (rows.end - rows.first) * (columns.end - columns.first));
}

WICK_K_DEFINE(aten, _adaptive_avg_pool2d, out) {
  wick_k_view self, out;
  return wick_k_parse(call, "T-O", &self, &out) && wick_k_are_images(&self, &out) &&
         wick_k_is_float(&self) &&
         wick_k_each_pixel(call, &self, &out, &out, adaptive_average, NULL);
}

static void maximum(const wick_k_planes *planes, int32_t y, int32_t x, const void *settings) {
  const wick_k_window *down = ((const pooling *)settings)->windows, *across = down + 1;
  const wick_k_view *in = &planes->in;
  int32_t top = y * down->stride - down->padding, left = x * across->stride - across->padding;
  wick_k_range rows = wick_k_inside(top, down->dilation, down->taps, in->sizes[0]);
  wick_k_range columns = wick_k_inside(left, across->dilation, across->taps, in->sizes[1]);
  double peak = -INFINITY;
  int32_t index = -1, peak_at = 0;
  for (int32_t ky = rows.first; ky < rows.end; ky++)
    for (int32_t kx = columns.first; kx < columns.end; kx++) {
      int32_t i = top + ky * down->dilation, j = left + kx * across->dilation;
      double value = wick_k_get_real(in, wick_k_pixel(in, i, j));
      if (value > peak || isnan(value) || index < 0)
        peak = value, index = i * in->sizes[1] + j, peak_at = wick_k_pixel(in, i, j);
    }
  int32_t to = wick_k_pixel(&planes->out, y, x);
  if (wick_k_is_float(in) || index < 0)
    wick_k_set_real(&planes->out, to, peak);
  else
    wick_k_set_int(&planes->out, to, wick_k_get_int(in, peak_at));
  wick_k_set_int(&planes->indices, wick_k_pixel(&planes->indices, y, x), index);
}

WICK_K_DEFINE(aten, max_pool2d_with_indices, out) {
  pooling p = {0};
  wick_k_view self, out, indices;
  return wick_k_parse(call, "TIIIIbOO", &self, &p.taps, &p.stride, &p.padding, &p.dilation,
                      &p.rounds_up, &out, &indices) &&
         read_windows(&p, &self, &out) && wick_k_is_number(&indices) &&
         wick_k_each_pixel(call, &self, &out, &indices, maximum, &p);
}
