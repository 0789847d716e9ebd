/* Resizing an image, and sampling it at given points. Coordinates are computed in float32 and in
 * PyTorch's order of operations, since a rounding can pick another pixel. */
#include <math.h>

#include "support/element.h"
#include "support/image.h"
#include "support/window.h"

typedef struct resizing {
  float steps[2]; /* in the input, for one pixel of the result */
  bool aligns_corners;
} resizing;

/* `factors` is empty if the result's size was given instead. */
static bool read_steps(resizing *r, const wick_k_view *self, const wick_k_view *out,
                       const wick_rt_list *factors) {
  if (!wick_k_are_images(self, out) || (factors->count != 0 && factors->count != 2))
    return false;
  for (int axis = 0; axis < 2; axis++) {
    int32_t from = self->sizes[self->rank - 2 + axis], to = out->sizes[out->rank - 2 + axis];
    r->steps[axis] = (float)from / (float)to;
    if (factors->count) {
      wick_rt_value factor = wick_k_item(factors, axis);
      if (factor.kind != WICK_RT_DOUBLE || wick_k_truncate(from * factor.as.real) != to)
        return false;
      r->steps[axis] = (float)(1 / factor.as.real);
    }
    if (r->aligns_corners)
      r->steps[axis] = to > 1 ? (float)(from - 1) / (float)(to - 1) : 0;
  }
  return true;
}

/* The last of `size` pixels that is not past `position`. */
static int32_t pixel_at(float position, int32_t size) {
  return position >= (float)(size - 1) ? size - 1 : position > 0 ? (int32_t)position : 0;
}

static int32_t nearest_source(const wick_k_planes *planes, const resizing *r, int axis, int32_t i) {
  return pixel_at((float)i * r->steps[axis], planes->in.sizes[axis]);
}

static void nearest(const wick_k_planes *planes, int32_t y, int32_t x, const void *settings) {
  int32_t from = wick_k_pixel(&planes->in, nearest_source(planes, settings, 0, y),
                              nearest_source(planes, settings, 1, x));
  wick_k_move_row(&planes->out, wick_k_pixel(&planes->out, y, x), 0, &planes->in, from, 0, 1);
}

WICK_K_DEFINE(aten, upsample_nearest2d, vec_out) {
  resizing r = {0};
  wick_k_view self, out;
  wick_rt_list factors = {0};
  return wick_k_parse(call, "T-L?O", &self, &factors, &out) &&
         read_steps(&r, &self, &out, &factors) &&
         wick_k_each_pixel(call, &self, &out, &out, nearest, &r);
}

/* Two neighbouring pixels, and the share of the second. */
typedef struct blend {
  int32_t first, second;
  float share;
} blend;

static blend find_blend(const wick_k_planes *planes, const resizing *r, int axis, int32_t i) {
  int32_t size = planes->in.sizes[axis];
  if (size == planes->out.sizes[axis])
    return (blend){i, i, 0};
  float position =
      r->aligns_corners ? r->steps[axis] * (float)i : r->steps[axis] * ((float)i + 0.5f) - 0.5f;
  int32_t first = pixel_at(position, size);
  float share = position - (float)first;
  return (blend){first, first + (first < size - 1), share < 0 ? 0 : share > 1 ? 1 : share};
}

static void bilinear(const wick_k_planes *planes, int32_t y, int32_t x, const void *settings) {
  blend down = find_blend(planes, settings, 0, y), across = find_blend(planes, settings, 1, x);
  const float *in = wick_k_floats(&planes->in);
  float rows[2];
  for (int i = 0; i < 2; i++) {
    int32_t row = i ? down.second : down.first;
    rows[i] = (1 - across.share) * in[wick_k_pixel(&planes->in, row, across.first)] +
              across.share * in[wick_k_pixel(&planes->in, row, across.second)];
  }
  wick_k_floats(&planes->out)[wick_k_pixel(&planes->out, y, x)] =
      (1 - down.share) * rows[0] + down.share * rows[1];
}

WICK_K_DEFINE(aten, upsample_bilinear2d, vec_out) {
  resizing r;
  wick_k_view self, out;
  wick_rt_list factors = {0};
  return wick_k_parse(call, "T-bL?O", &self, &r.aligns_corners, &factors, &out) &&
         self.dtype == WICK_F32 && read_steps(&r, &self, &out, &factors) &&
         wick_k_each_pixel(call, &self, &out, &out, bilinear, &r);
}

/* PyTorch's numbers for grid_sample's modes. */
enum { BILINEAR, NEAREST, BICUBIC };
enum { ZEROS, BORDER, REFLECTION };

typedef struct sampler {
  int64_t interpolation, padding;
  bool aligns_corners;
} sampler;

/* The pixels along one axis that make up a sample. Those outside the image are left out. */
typedef struct footprint {
  int32_t pixels[4];
  float weights[4];
  int count;
} footprint;

static float apply_padding(const sampler *s, float position, int32_t size) {
  if (s->padding == ZEROS)
    return position;
  float last = (float)(size - 1);
  if (s->padding == REFLECTION && size > 1) {
    float edge = s->aligns_corners ? 0 : -0.5f, span = s->aligns_corners ? last : (float)size;
    float phase = fmodf(fabsf(position - edge), 2 * span);
    position = edge + (phase > span ? 2 * span - phase : phase);
  }
  return position > last ? last : position > 0 ? position : 0;
}

static void add_pixel(footprint *f, float pixel, int32_t size, float weight) {
  if (pixel >= 0 && pixel <= (float)(size - 1)) {
    f->pixels[f->count] = pixel_at(pixel, size);
    f->weights[f->count++] = weight;
  }
}

/* Keys' cubic convolution kernel, with a = -0.75. */
static float cubic(float distance) {
  const float a = -0.75f, d = fabsf(distance);
  return d <= 1 ? ((a + 2) * d - (a + 3)) * d * d + 1 : ((a * d - 5 * a) * d + 8 * a) * d - 4 * a;
}

/* `coordinate` runs from -1 to 1 across the image. */
static footprint find_footprint(const sampler *s, float coordinate, int32_t size) {
  footprint f = {0};
  float position = s->aligns_corners ? (coordinate + 1) * ((float)(size - 1) / 2)
                                     : (coordinate + 1) * ((float)size / 2) - 0.5f;
  if (s->interpolation != BICUBIC)
    position = apply_padding(s, position, size);
  float below = floorf(position), share = position - below;
  if (s->interpolation == NEAREST) {
    add_pixel(&f, rintf(position), size, 1);
  } else if (s->interpolation == BILINEAR) {
    add_pixel(&f, below, size, 1 - share);
    add_pixel(&f, below + 1, size, share);
  } else {
    for (int i = -1; i <= 2; i++)
      add_pixel(&f, apply_padding(s, below + (float)i, size), size, cubic(share - (float)i));
  }
  return f;
}

static float sample(const float *plane, const wick_k_view *image, const footprint *down,
                    const footprint *across) {
  float total = 0;
  for (int i = 0; i < down->count; i++)
    for (int j = 0; j < across->count; j++)
      total += down->weights[i] * across->weights[j] *
               plane[down->pixels[i] * image->strides[WICK_K_H] +
                     across->pixels[j] * image->strides[WICK_K_W]];
  return total;
}

WICK_K_DEFINE(aten, grid_sampler_2d, out) {
  sampler s;
  wick_k_view image, grid, out;
  if (!wick_k_parse(call, "TTiibO", &image, &grid, &s.interpolation, &s.padding, &s.aligns_corners,
                    &out) ||
      !wick_k_are_images(&image, &out) || image.rank != 4 || image.dtype != WICK_F32 ||
      grid.dtype != WICK_F32 || grid.rank != 4 || grid.sizes[3] != 2 ||
      (uint64_t)s.interpolation > BICUBIC || (uint64_t)s.padding > REFLECTION)
    return false;
  wick_k_view points = wick_k_without_axes(&grid, 1u << 3);
  wick_k_view pixels = wick_k_without_axes(&out, 1u << WICK_K_C);
  if (!wick_k_same_sizes(&points, &pixels))
    return false;
  wick_k_view batches = {.strides = {image.strides[WICK_K_N]}};
  wick_k_walk walk;
  wick_k_walk_elements(&walk, WICK_K_VIEWS(&pixels, &points, &batches));
  while (!call->check_only && wick_k_next(&walk)) {
    const float *point = wick_k_floats(&grid) + walk.at[1];
    footprint across = find_footprint(&s, point[0], image.sizes[WICK_K_W]);
    footprint down = find_footprint(&s, point[grid.strides[3]], image.sizes[WICK_K_H]);
    for (int32_t c = 0; c < out.sizes[WICK_K_C]; c++)
      wick_k_floats(&out)[walk.at[0] + c * out.strides[WICK_K_C]] = sample(
          wick_k_floats(&image) + walk.at[2] + c * image.strides[WICK_K_C], &image, &down, &across);
  }
  return true;
}
