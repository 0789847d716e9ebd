/* Resizing images. */
#include <math.h>

#include "compiler/import/tflite/importer.h"
#include "compiler/ir/rearrange.h"
#include "compiler/ir/resample.h"

enum { LONGEST_SIDE = 65535, LARGEST_MATRIX = 1 << 20 };
/* The integer kernel's positions are in these parts of a pixel, and 8-bit weights hold these. */
enum { FINE = 1024, COARSE = 64 };

/* Along one axis. */
typedef struct stretch {
  int64_t from, to;
  bool align_corners, half_pixel;
} stretch;

/* The option for half pixels follows that for corners. */
static wick_node *read_stretches(wick_tfl_call *call, unsigned corners_field, stretch s[2]) {
  wick_node *x = wick_tfl_operand(call, 0);
  wick_shape sizes = wick_tfl_known_shape(call, 1);
  wick_expect(call->b, wick_rank(x) == 4 && sizes.rank == 2 && wick_size(x) > 0);
  for (int i = 0; i < 2; i++) {
    s[i] = (stretch){wick_dim(x, 1 + i), sizes.dims[i], wick_tfl_byte_option(call, corners_field),
                     wick_tfl_byte_option(call, corners_field + 1)};
    wick_expect(call->b, s[i].to > 0);
    if (WICK_MAX(s[i].from, s[i].to) > LONGEST_SIDE)
      wick_refuse(call->b, "resizing a side of more than 65535 pixels", "use a smaller image");
    wick_tfl_spend_work(call->scope->importer, call->b, s[i].to / 256);
  }
  return x;
}

static wick_node *resize(wick_builder *b, wick_node *x, int64_t height, int64_t width,
                         wick_attrs attrs) {
  attrs.shape = WICK_SHAPE(wick_dim(x, 0), height, width, wick_dim(x, 3));
  attrs.nhwc = true;
  return wick_shape_equal(attrs.shape, x->type.shape)
             ? x
             : wick_build(b, &wick_op_resize, &x, 1, &attrs);
}

static bool spans_corners(stretch s) {
  return s.align_corners && s.to > 1;
}

static int64_t nearest_pixel(stretch s, int64_t i) {
  float step = (float)(s.from - spans_corners(s)) / (float)(s.to - spans_corners(s));
  float position = ((float)i + (s.half_pixel ? 0.5F : 0)) * step;
  return WICK_MIN((int64_t)(s.align_corners ? roundf(position) : floorf(position)), s.from - 1);
}

static wick_node *nearest(wick_tfl_call *call) {
  wick_builder *b = call->b;
  stretch s[2];
  wick_node *x = read_stretches(call, 0, s);
  wick_tensor sources[2];
  bool only_repeats = true;
  for (int axis = 0; axis < 2; axis++) {
    sources[axis] = wick_zeroed(b, WICK_I32, WICK_SHAPE(s[axis].to));
    int64_t factor = s[axis].to / s[axis].from;
    only_repeats &= wick_is_float(x) && factor > 0 && (factor & (factor - 1)) == 0 &&
                    s[axis].to == factor * s[axis].from;
    for (int64_t i = 0; i < s[axis].to; i++) {
      wick_tensor_set_int(&sources[axis], i, nearest_pixel(s[axis], i));
      only_repeats = only_repeats && nearest_pixel(s[axis], i) == i / factor;
    }
  }
  if (only_repeats)
    return resize(b, x, s[0].to, s[1].to, (wick_attrs){0});
  for (int axis = 1; axis >= 0; axis--)
    x = wick_take(b, x, wick_constant(b, sources[axis]), 1 + axis);
  return x;
}

/* ---- Bilinear ---- */

static int64_t fine_step(stretch s) {
  int64_t from = s.from - spans_corners(s), to = s.to - spans_corners(s);
  return (FINE * from + to / 2) / to;
}

/* Whether the integer kernel reads where a true resize does, in shares that 8 bits hold. */
static bool is_coarse(stretch s) {
  int64_t step = fine_step(s);
  return step * (s.to - spans_corners(s)) == FINE * (s.from - spans_corners(s)) &&
         step % (2 * FINE / COARSE) == 0;
}

/* Its shares need 10 bits, so this is the sum of two blends: the coarse shares, and the rest. */
static wick_node *blend_finely(wick_tfl_call *call, wick_node *x, int axis, stretch s,
                               wick_quant wide) {
  wick_builder *b = call->b;
  wick_type type = {WICK_F32, WICK_SHAPE(s.to, s.from)};
  int64_t step = fine_step(s), offset = s.half_pixel ? step / 2 - FINE / 2 : 0;
  wick_node *parts[2];
  for (int part = 0; part < 2; part++) {
    wick_tfl_spend_bytes(call->scope->importer, b, type);
    wick_tensor shares = wick_zeroed(b, type.dtype, type.shape);
    for (int64_t i = 0; i < s.to; i++) {
      int64_t position = WICK_MIN(WICK_MAX(i * step + offset, 0), (s.from - 1) * FINE);
      int64_t pixel = i * s.from + position / FINE, rest = position % (FINE / COARSE);
      int64_t share = part ? rest : position % FINE - rest;
      wick_tensor_set(&shares, pixel, (double)((part ? 0 : FINE) - share) / FINE);
      if (share)
        wick_tensor_set(&shares, pixel + 1, (double)share / FINE);
    }
    parts[part] = wick_give_scale(wick_blend_along(b, x, axis, shares), wide);
  }
  return wick_add(b, parts[0], parts[1]);
}

/* 2, 4 or 8 if the result has that many pixels from each of the operand's on. Otherwise 0. */
static int64_t simple_factor(stretch s) {
  for (int64_t factor = 2; factor <= 8 && !s.half_pixel; factor *= 2)
    if (s.to - s.align_corners == factor * (s.from - s.align_corners))
      return factor;
  return 0;
}

/* An average of repeated pixels is their blend, and it rounds as the kernel does. */
static wick_node *average_repeats(wick_tfl_call *call, wick_node *x, stretch s, wick_quant result) {
  wick_builder *b = call->b;
  int64_t n = simple_factor(s), after = s.align_corners ? 0 : n - 1;
  x = resize(b, x, n * wick_dim(x, 1), n * wick_dim(x, 2), (wick_attrs){0});
  x = wick_round_to(b, x, result);
  wick_attrs attrs = {.window = {.kernel = {n, n}, .after = {after, after}}, .nhwc = true};
  return wick_prescribe(b->ctx, wick_build(b, &wick_op_avg_pool, &x, 1, &attrs),
                        (wick_given){.result = result});
}

static wick_node *bilinear(wick_tfl_call *call) {
  wick_builder *b = call->b;
  stretch s[2];
  wick_node *x = read_stretches(call, 2, s);
  wick_expect(b, !(s[0].align_corners && s[0].half_pixel) && wick_is_float(x));
  wick_quant result = wick_tfl_result_quant(call);
  if (result.scale != 0 && simple_factor(s[0]) && simple_factor(s[0]) == simple_factor(s[1]))
    return average_repeats(call, x, s[0], result);
  if (result.scale != 0 && result.dtype == WICK_I8 && !(is_coarse(s[0]) && is_coarse(s[1])) &&
      WICK_MAX(s[0].from * s[0].to, s[1].from * s[1].to) <= LARGEST_MATRIX) {
    wick_quant wide = {WICK_I16, result.scale / 128};
    x = wick_give_scale(blend_finely(call, x, 2, s[1], wide), wide);
    return blend_finely(call, x, 1, s[0], wide);
  }
  wick_attrs attrs = {.bilinear = true, .align_corners = !s[0].half_pixel};
  if (s[0].align_corners || s[0].half_pixel)
    return resize(b, x, s[0].to, s[1].to, attrs);
  /* With neither option, the corners meet one pixel past the end of both images. */
  for (int axis = 1; axis <= 2; axis++)
    x = wick_extend(b, x, axis, 0, 1, WICK_REPLICATE);
  x = resize(b, x, s[0].to + 1, s[1].to + 1, attrs);
  return wick_crop(b, wick_crop(b, x, 1, 0, -1), 2, 0, -1);
}

const wick_tfl_builtin wick_tfl_resizes[] = {
    {WICK_TFLITE_OP_RESIZE_NEAREST_NEIGHBOR, nearest, NULL, WICK_TFL_KEEPS_INTEGERS},
    {WICK_TFLITE_OP_RESIZE_BILINEAR, bilinear, NULL, WICK_TFL_KEEPS_INTEGERS},
    {0},
};
