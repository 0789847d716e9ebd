/* Every variant that this processor can run, against the scalar kernels, bit for bit. */
#include "support.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/tensor.h"
#include "simulator/kernels/float_conv.h"
#include "simulator/kernels/floating.h"
#include "simulator/kernels/integer.h"

/* WICK_SIMD_ROUNDS=100 makes a longer search. */
static int trials(int usual) {
  const char *rounds = getenv("WICK_SIMD_ROUNDS");
  return usual * (rounds ? (int)strtol(rounds, NULL, 10) : 1);
}

extern const wick_simd wide_portable_simd;

static const wick_simd *variant(int index) {
  return index == 0 ? &wide_portable_simd : wick_simd_variant(index - 1);
}

#define EACH_VARIANT(simd) for (int v_ = 0; ((simd) = variant(v_)); v_++)

static int between(uint64_t *seed, int64_t low, int64_t high) {
  return (int)(low + next_random(seed) % (high - low + 1));
}

static bool one_in(uint64_t *seed, int n) {
  return between(seed, 1, n) == 1;
}

static int any_of(uint64_t *seed, wick_dtype type) {
  return between(seed, wick_dtype_min(type), wick_dtype_max(type));
}

/* Sometimes only the extremes, where a saturating instruction would show. */
static void *random_array(wick_context *ctx, uint64_t *seed, wick_dtype type, size_t count) {
  void *data = wick_alloc(ctx, count, wick_dtype_size(type));
  int style = between(seed, 0, 7);
  for (size_t i = 0; i < count; i++)
    if (type == WICK_F32)
      ((float *)data)[i] = (float)between(seed, -99999, 99999) / 777;
    else if (style > 2)
      wick_store_int(data, type, i, any_of(seed, type));
    else
      wick_store_int(data, type, i,
                     style == 0 || (style == 1 && one_in(seed, 2)) ? wick_dtype_min(type)
                                                                   : wick_dtype_max(type));
  return data;
}

static void expect_same(const wick_simd *simd, int trial, const void *actual, const void *expected,
                        size_t size) {
  if (memcmp(actual, expected, size) != 0)
    fail_msg("%s differs from the scalar kernel in trial %d", wick_simd_name(simd), trial);
}

/* Mostly spreads values of `bits` bits over the output's range; sometimes anything at all. */
static wick_rescale random_rescale(wick_context *ctx, uint64_t *seed, int channels, int bits,
                                   wick_dtype type) {
  int32_t *multipliers = WICK_NEW(ctx, int32_t, channels);
  int8_t *shifts = WICK_NEW(ctx, int8_t, channels);
  int style = between(seed, 0, 5), output_bits = type == WICK_I32 ? 24 : type == WICK_I16 ? 16 : 8;
  for (int c = 0; c < channels; c++) {
    int width = style == 0 || bits > 30 ? between(seed, 1, bits > 30 ? 15 : 31) : 31;
    multipliers[c] = (style == 1 ? 1 << 30 : between(seed, 1 << 30, INT32_MAX)) >> (31 - width);
    int shift = width + bits - output_bits + between(seed, -2, 2);
    shifts[c] = (int8_t)wick_saturate(style == 2 ? between(seed, 0, 63) : shift, 0, 63);
    if (one_in(seed, 100))
      multipliers[c] = 0;
  }
  wick_rescale rescale = {multipliers,
                          shifts,
                          channels > 1,
                          (wick_rounding)(between(seed, 0, 9) % 4),
                          any_of(seed, type == WICK_I32 ? WICK_I8 : type) / 2,
                          (int32_t)wick_dtype_min(type),
                          (int32_t)wick_dtype_max(type)};
  if (one_in(seed, 3)) {
    rescale.min = rescale.zero_point;
    rescale.max = between(seed, rescale.min, rescale.max);
  }
  if (type == WICK_I8 && one_in(seed, 5))
    rescale.table = random_array(ctx, seed, WICK_I8, 256);
  return rescale;
}

/* NHWC, NHWC with gaps, NCHW or NHCWB16, in exactly as much memory as it reaches. */
static wick_feature_map random_map(uint64_t *seed, int height, int width, int channels) {
  wick_feature_map map = wick_nhwc(NULL, height, width, channels);
  ptrdiff_t plane = (ptrdiff_t)height * width, brick = (ptrdiff_t)width * WICK_BRICK;
  ptrdiff_t row = (channels + WICK_BRICK - 1) / WICK_BRICK * brick;
  switch (between(seed, 0, 5)) {
  case 0: return wick_nhwc(NULL, height, width, channels + 3);
  case 1:
    return (wick_feature_map){NULL, height, width, map.batch, width, 1, WICK_BRICK * plane, plane};
  case 2: return (wick_feature_map){NULL, height, width, height * row, row, WICK_BRICK, brick, 1};
  default: return map;
  }
}

static size_t map_size(const wick_feature_map *map, int batch, int channels) {
  return wick_pixel_offset(map, batch - 1, map->height - 1, map->width - 1) +
         wick_channel_offset(map, channels - 1) + 1;
}

typedef struct layer {
  wick_filter filter;
  wick_image_sweep sweep;
  size_t weight_count, input_count, output_count;
} layer;

static wick_kernel_window random_window(uint64_t *seed) {
  if (one_in(seed, 3))
    return WICK_POINT_WINDOW;
  int sizes[6];
  for (int i = 0; i < 6; i++)
    sizes[i] = i < 2 || one_in(seed, 3) ? between(seed, 1, 3) : 1;
  return (wick_kernel_window){sizes[0], sizes[1], sizes[2], sizes[3], sizes[4], sizes[5]};
}

static layer make_layer(uint64_t *seed, wick_kernel_window window, int inputs, int outputs,
                        int groups, int height, int width) {
  int depth = inputs / groups, taps = window.height * window.width;
  layer l = {{window, inputs, outputs, groups}, .weight_count = (size_t)outputs * taps * depth};
  if (one_in(seed, 2))
    l.filter.strides = wick_ohwi_filter(NULL, window, depth, outputs).strides;
  else if (one_in(seed, 2))
    l.filter.strides = (__typeof__(l.filter.strides)){depth * taps, window.width, 1, taps};
  else
    l.filter.strides =
        (__typeof__(l.filter.strides)){1, window.width * depth * outputs, depth * outputs, outputs};

  /* Extents need not agree, so that windows reach past any edge, or lie wholly outside. */
  int slack[4];
  bool exact = one_in(seed, 2);
  for (int i = 0; i < 4; i++)
    slack[i] = exact ? 0 : between(seed, -1, 3);
  int rows = (height - 1) * window.stride_y + (window.height - 1) * window.dilation_y + 1;
  int columns = (width - 1) * window.stride_x + (window.width - 1) * window.dilation_x + 1;
  l.sweep = (wick_image_sweep){.batch = one_in(seed, 5) ? 2 : 1, slack[0], slack[1]};
  l.sweep.input = random_map(seed, WICK_MAX(1, rows - slack[0] - slack[2]),
                             WICK_MAX(1, columns - slack[1] - slack[3]), inputs);
  l.sweep.output = random_map(seed, height, width, outputs);
  l.input_count = map_size(&l.sweep.input, l.sweep.batch, inputs);
  l.output_count = map_size(&l.sweep.output, l.sweep.batch, outputs);
  return l;
}

/* The first few are large enough to be cut into rectangles, shared among threads, or not tiled. */
static layer random_layer(uint64_t *seed, int trial) {
  wick_kernel_window three = {3, 3, 1, 1, 1, 1};
  switch (trial) {
  case 0: return make_layer(seed, WICK_POINT_WINDOW, 16, 20, 1, 47, 43);
  case 1: return make_layer(seed, (wick_kernel_window){3, 3, 2, 1, 1, 1}, 64, 64, 64, 25, 24);
  case 2: return make_layer(seed, three, 40, 170, 1, 5, 6);
  case 3: return make_layer(seed, (wick_kernel_window){2, 3, 1, 50, 1, 1}, 33, 5, 1, 2, 90);
  case 4: return make_layer(seed, WICK_POINT_WINDOW, 5000, 18, 1, 1, 3);
  case 5: {
    layer sparse = make_layer(seed, three, 3, 4, 1, 2, 2);
    sparse.filter.window.dilation_y = sparse.filter.window.dilation_x = 1 << 30;
    return sparse;
  }
  default: break;
  }
  int size[2], groups = one_in(seed, 2) ? 1 : between(seed, 2, one_in(seed, 2) ? 3 : 37);
  for (int i = 0; i < 2; i++)
    size[i] = between(seed, 1, one_in(seed, 4) ? 9 : 4);
  int depth = groups > 3 ? 1 : between(seed, 1, 19);
  int outputs = groups > 3 ? 1 + one_in(seed, 4) : between(seed, 1, 70 / groups);
  wick_kernel_window window = random_window(seed);
  return make_layer(seed, window, depth * groups, outputs * groups, groups, size[0], size[1]);
}

/* Sometimes mirrored, as for a transposed convolution. */
static void give_weights(wick_context *ctx, uint64_t *seed, layer *l, wick_dtype type) {
  const uint8_t *weights = random_array(ctx, seed, type, l->weight_count);
  if (one_in(seed, 5)) {
    weights += (l->filter.window.width - 1) * l->filter.strides.x * wick_dtype_size(type);
    l->filter.strides.x *= -1;
  }
  l->filter.weights = weights;
}

static wick_int_conv random_conv(wick_context *ctx, uint64_t *seed, layer *l) {
  static const wick_dtype inputs[] = {WICK_I8, WICK_I8, WICK_U8, WICK_I16};
  static const wick_dtype outputs[] = {WICK_I8, WICK_I8, WICK_I8, WICK_U8, WICK_I16, WICK_I32};
  wick_int_conv conv = {.input_type = inputs[between(seed, 0, 3)]};
  conv.weight_type = one_in(seed, 10) ? WICK_I16 : WICK_I8;
  give_weights(ctx, seed, l, conv.weight_type);
  conv.filter = l->filter;
  conv.input_zero_point = any_of(seed, conv.input_type);
  conv.weight_zero_point = one_in(seed, 5) ? any_of(seed, conv.weight_type) : 0;
  int bits = 1 + 8 * (int)(wick_dtype_size(conv.input_type) + wick_dtype_size(conv.weight_type));
  int64_t *bias = WICK_NEW(ctx, int64_t, l->filter.outputs);
  for (int o = 0; o < l->filter.outputs; o++)
    bias[o] = any_of(seed, one_in(seed, 50) ? WICK_I32 : WICK_I16);
  conv.bias = one_in(seed, 5) ? NULL : bias;
  if (one_in(seed, 4)) {
    conv.output_type = one_in(seed, 2) ? WICK_I32 : WICK_I64;
  } else {
    conv.output_type = outputs[between(seed, 0, 5)];
    int channels = one_in(seed, 4) ? 1 : l->filter.outputs;
    conv.rescale = random_rescale(ctx, seed, channels, bits, conv.output_type);
  }
  return conv;
}

/* Points the sweep at fresh memory that is not zero, so that a missing or stray store shows. */
static void *new_output(wick_context *ctx, wick_image_sweep *sweep, size_t size) {
  return sweep->output.data = memset(wick_alloc(ctx, size, 1), 0x5a, size);
}

static void integer_convolutions(wick_context *root) {
  wick_pool *pools[] = {wick_pool_create(root, 1), wick_pool_create(root, 3)};
  for (int trial = 0; trial < trials(500); trial++) {
    wick_context *ctx = wick_context_child(root);
    uint64_t seed = trial;
    layer l = random_layer(&seed, trial < 24 ? trial % 6 : trial);
    wick_int_conv conv = random_conv(ctx, &seed, &l);
    l.sweep.input.data = random_array(ctx, &seed, conv.input_type, l.input_count);
    size_t size = l.output_count * wick_dtype_size(conv.output_type);
    const void *expected = new_output(ctx, &l.sweep, size);
    wick_scalar_conv(&conv, &l.sweep);
    const wick_simd *simd;
    EACH_VARIANT(simd) {
      const wick_packed_conv *packed = wick_pack_conv(ctx, simd, &conv);
      for (int i = 0; i < (trial < 24 ? 2 : 1); i++) {
        new_output(ctx, &l.sweep, size);
        wick_run_conv(packed, &l.sweep, pools[i]);
        expect_same(simd, trial, l.sweep.output.data, expected, size);
      }
    }
    wick_context_destroy(ctx);
  }
}

/* K products of the extremes, where the sum is known without any kernel. */
static void sums_beyond_32_bits(wick_context *ctx) {
  wick_pool *pool = wick_pool_create(ctx, 1);
  const int depths[] = {511, 512, 513, 65000, 70000};
  for (size_t i = 0; i < WICK_COUNT(depths); i++) {
    int depth = depths[i];
    int16_t *input = WICK_NEW(ctx, int16_t, depth);
    for (int k = 0; k < depth; k++)
      input[k] = INT16_MIN;
    const int8_t *weights = memset(wick_alloc(ctx, depth, 1), INT8_MIN, depth);
    wick_int_conv conv = {wick_matrix_filter(weights, depth, 1), WICK_I16, WICK_I8, WICK_I64,
                          .bias = &(int64_t){7}};
    const wick_simd *simd;
    EACH_VARIANT(simd) {
      int64_t sum = 0;
      wick_image_sweep sweep = wick_matrix_sweep(input, &sum, 1, depth, 1);
      const wick_packed_conv *packed = wick_pack_conv(ctx, simd, &conv);
      wick_run_conv(packed, &sweep, pool);
      assert_int_equal(sum, depth * INT64_C(32768) * 128 + 7);
      assert_int_equal(wick_conv_bound(packed, 0), sum);
    }
  }
}

/* A channel that training has silenced has a tiny scale, and so a bias that nearly fills
 * 32 bits. */
static void rounding_a_huge_bias(wick_context *ctx) {
  wick_pool *pool = wick_pool_create(ctx, 1);
  int8_t zero = 0;
  wick_int_conv conv = {wick_matrix_filter(&zero, 1, 1),
                        WICK_I8,
                        WICK_I8,
                        WICK_I8,
                        .bias = &(int64_t){INT32_MAX - 1000},
                        .rescale = {&(int32_t){INT32_MAX}, &(int8_t){58}, .min = -128, .max = 127}};
  const wick_simd *simd;
  EACH_VARIANT(simd) {
    int8_t output = 0;
    wick_image_sweep sweep = wick_matrix_sweep(&zero, &output, 1, 1, 1);
    wick_run_conv(wick_pack_conv(ctx, simd, &conv), &sweep, pool);
    assert_int_equal(output, 16);
  }
}

static void float_convolutions(wick_context *root) {
  wick_pool *pools[] = {wick_pool_create(root, 1), wick_pool_create(root, 3)};
  for (int trial = 0; trial < trials(200); trial++) {
    wick_context *ctx = wick_context_child(root);
    uint64_t seed = trial;
    layer l = random_layer(&seed, trial < 12 ? trial % 6 : trial);
    give_weights(ctx, &seed, &l, WICK_F32);
    float *bias = one_in(&seed, 3) ? NULL : random_array(ctx, &seed, WICK_F32, l.filter.outputs);
    l.sweep.input.data = random_array(ctx, &seed, WICK_F32, l.input_count);
    size_t size = l.output_count * sizeof(float);
    const void *expected = new_output(ctx, &l.sweep, size);
    wick_scalar_float_conv(&l.filter, bias, &l.sweep);
    const wick_simd *simd;
    EACH_VARIANT(simd) {
      const wick_packed_float_conv *packed = wick_pack_float_conv(ctx, simd, &l.filter, bias);
      for (int i = 0; i < (trial < 12 ? 2 : 1); i++) {
        new_output(ctx, &l.sweep, size);
        wick_run_float_conv(packed, &l.sweep, pools[i]);
        expect_same(simd, trial, l.sweep.output.data, expected, size);
      }
    }
    wick_context_destroy(ctx);
  }
}

static void max_pools(wick_context *ctx) {
  for (int trial = 0; trial < trials(100); trial++) {
    uint64_t seed = trial;
    int channels = between(&seed, 1, 150);
    wick_kernel_window window = random_window(&seed);
    layer l = make_layer(&seed, window, channels, channels, channels, 3, 4);
    l.sweep.input.data = random_array(ctx, &seed, WICK_I8, l.input_count);
    const void *expected = new_output(ctx, &l.sweep, l.output_count);
    wick_scalar_max_pool(window, channels, &l.sweep);
    const wick_simd *simd;
    EACH_VARIANT(simd) {
      new_output(ctx, &l.sweep, l.output_count);
      wick_run_max_pool(simd, window, channels, &l.sweep);
      expect_same(simd, trial, l.sweep.output.data, expected, l.output_count);
    }
  }
}

static void additions(wick_context *ctx) {
  for (int trial = 0; trial < trials(300); trial++) {
    uint64_t seed = trial;
    int count = between(&seed, 0, 300), gain = between(&seed, 0, 24);
    wick_int_add add = {.subtract = one_in(&seed, 3)};
    for (int i = 0; i < 2; i++) {
      struct wick_addend *addend = i ? &add.a : &add.b;
      addend->zero_point = any_of(&seed, WICK_I8);
      addend->multiplier = between(&seed, 0, INT32_MAX);
      addend->shift = 31 - gain + between(&seed, 0, 2);
      addend->rounding = (wick_rounding)between(&seed, 0, 2);
    }
    add.rescale = random_rescale(ctx, &seed, 1, WICK_MIN(8 + gain, 30), WICK_I8);
    int8_t *a = random_array(ctx, &seed, WICK_I8, count), *expected = wick_alloc(ctx, count, 1);
    const int8_t *b = random_array(ctx, &seed, WICK_I8, count);
    wick_scalar_add(&add, a, b, expected, count);
    const wick_simd *simd;
    EACH_VARIANT(simd) {
      int8_t *in_place = wick_duplicate(ctx, a, count);
      wick_run_add(simd, &add, in_place, b, in_place, count);
      expect_same(simd, trial, in_place, expected, count);
    }
  }
}

static void rescales(wick_context *ctx) {
  for (int trial = 0; trial < trials(1500); trial++) {
    uint64_t seed = trial;
    wick_int_rescale op = {trial % 4, trial / 4 % 4, .channels = one_in(&seed, 8) ? 3 : 1};
    int count = op.channels * between(&seed, 0, 100);
    int bits = op.input_type == WICK_I32 ? between(&seed, 2, 32) : 8 << (op.input_type == WICK_I16);
    void *input = random_array(ctx, &seed, op.input_type, count);
    for (int i = 0; i < count && op.input_type == WICK_I32; i++)
      ((int32_t *)input)[i] >>= 32 - bits;
    op.input_zero_point = op.input_type == WICK_I32 ? 0 : any_of(&seed, op.input_type);
    op.rescale = random_rescale(ctx, &seed, op.channels, WICK_MIN(bits, 30), op.output_type);
    size_t size = count * wick_dtype_size(op.output_type);
    void *expected = wick_alloc(ctx, size, 1);
    wick_scalar_rescale(&op, input, expected, count);
    const wick_simd *simd;
    EACH_VARIANT(simd) {
      void *actual = wick_alloc(ctx, size, 1);
      wick_run_rescale(simd, &op, input, actual, count);
      expect_same(simd, trial, actual, expected, size);
    }
  }
}

static void rounding_modes(wick_context *ctx) {
  (void)ctx;
  /* value / 4, as single, double, down and to zero round it */
  const int cases[][5] = {{6, 2, 2, 1, 1},      {-6, -1, -2, -2, -1}, {5, 1, 2, 1, 1},
                          {-5, -1, -1, -2, -1}, {-7, -2, -2, -2, -1}, {-8, -2, -2, -2, -2}};
  for (size_t i = 0; i < WICK_COUNT(cases); i++)
    for (int mode = 0; mode < 4; mode++)
      assert_int_equal(wick_apply_scale(cases[i][0], 1 << 30, 32, mode), cases[i][1 + mode]);
  assert_int_equal(wick_apply_scale(-3, 1 << 30, 31, WICK_ROUND_DOUBLE), -1);
  assert_int_equal(wick_apply_scale(-3, 5, 0, WICK_ROUND_SINGLE), -15);
  assert_true(wick_scale_32_is_defined(-8, 1, 4));
  assert_false(wick_scale_32_is_defined(8, 1, 4));
}

static void statistics(wick_context *ctx) {
  enum { BINS = 37 };
  const float specials[] = {NAN, -NAN, INFINITY, -INFINITY, 0, 3e38f};
  for (int trial = 0; trial < trials(100); trial++) {
    uint64_t seed = trial, expected[BINS] = {0};
    int count = trial < 40 ? trial : between(&seed, 0, 2500);
    float *values = random_array(ctx, &seed, WICK_F32, count), low = INFINITY, high = -INFINITY;
    bool finite = true;
    for (int i = 0; i < count; i++) {
      if (trial % 2 && one_in(&seed, 9))
        values[i] = specials[between(&seed, 0, 5)];
      finite &= isfinite(values[i]) != 0;
      low = isfinite(values[i]) ? fminf(low, values[i]) : low;
      high = isfinite(values[i]) ? fmaxf(high, values[i]) : high;
      expected[(int)fminf(fmaxf((values[i] + 90) * 0.2f, 0), BINS - 1)]++;
    }
    const wick_simd *simd;
    EACH_VARIANT(simd) {
      float min = INFINITY, max = -INFINITY;
      uint64_t bins[BINS] = {0};
      bool first_half = wick_widen_range(simd, values, count / 2, &min, &max);
      bool second_half = wick_widen_range(simd, values + count / 2, (count + 1) / 2, &min, &max);
      assert_true((first_half && second_half) == finite && min == low && max == high);
      wick_count_in_bins(simd, values, count, -90, 0.2f, bins, BINS);
      expect_same(simd, trial, bins, expected, sizeof bins);
    }
  }
}

int main(void) {
  const wick_simd *simd;
  EACH_VARIANT(simd) print_message("variant: %s\n", wick_simd_name(simd));
  const struct CMUnitTest tests[] = {
      TEST(rounding_modes),
      TEST(integer_convolutions),
      TEST(sums_beyond_32_bits),
      TEST(max_pools),
      TEST(additions),
      TEST(rescales),
      TEST(statistics),
      TEST(float_convolutions),
      TEST(rounding_a_huge_bias),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
