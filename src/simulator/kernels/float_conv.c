#include "simulator/kernels/float_conv.h"

#include <math.h>
#include <string.h>

#include "simulator/kernels/tiling.h"

static void finish_panel(const void *owner, const wick_sums *sums) {
  const wick_simd *simd = owner;
  const wick_feature_map *map = sums->output;
  wick_panel to = sums->panel;
  float *first = (float *)to.data + wick_channel_offset(map, sums->first_channel);
  if (wick_is_contiguous(sums)) {
    to.data = first;
    simd->copy_panel(&to);
  } else if (map->brick == WICK_BRICK * map->channel && map->pixel == 1 && map->row == map->width &&
             to.offsets[to.pixels - 1] - to.offsets[0] == to.pixels - 1) {
    wick_transpose_words(first + to.offsets[0], map->channel, to.sums, simd->lanes, to.pixels,
                         to.lanes);
  } else {
    for (int lane = 0; lane < to.lanes; lane++) {
      float *plane = (float *)to.data + wick_channel_offset(map, sums->first_channel + lane);
      for (int p = 0; p < to.pixels; p++)
        memcpy(plane + to.offsets[p], to.sums + p * simd->lanes + lane, sizeof(float));
    }
  }
}

wick_tiling wick_plan_float_tiling(const wick_simd *simd, const wick_filter *filter) {
  wick_tiling tiling = wick_plan_tiling(simd, filter, WICK_FLOATS);
  tiling.input_size = sizeof(float);
  tiling.finish = finish_panel;
  tiling.owner = simd;
  return tiling;
}

size_t wick_packed_float_bytes(const wick_tiling *tiling) {
  return (wick_weight_count(tiling) + wick_start_count(tiling)) * sizeof(float);
}

/* Packs one tap of the `count` channels from `o` on, which begin a panel. */
static void pack_tap(const wick_tiling *tiling, float *packed, int o, int count, int y, int x) {
  const wick_filter *filter = &tiling->filter;
  int first, lanes = tiling->simd->lanes, depth = filter->inputs / filter->groups;
  float *to = packed + wick_weight_index(tiling, o, y, x, &first);
  const float *from = (const float *)filter->weights + wick_tap_offset(filter, o, y, x);
  ptrdiff_t input_step = filter->strides.input, output_step = filter->strides.output;
  if (count < lanes) /* whatever was there might be subnormal, and slow */
    memset(to, 0, sizeof(float) * depth * lanes);
  if (input_step == 1)
    wick_transpose_words(to, lanes, from, output_step, count, depth);
  else if (output_step == 1)
    for (ptrdiff_t i = 0; i < depth; i++)
      memcpy(to + i * lanes, from + i * input_step, count * sizeof(float));
  else
    for (ptrdiff_t i = 0; i < depth; i++)
      for (int lane = 0; lane < count; lane++)
        to[i * lanes + lane] = from[i * input_step + lane * output_step];
}

void wick_pack_floats(wick_tiling *tiling, const float *bias, void *memory) {
  const wick_filter *filter = &tiling->filter;
  float *weights = memory, *starts = weights + wick_weight_count(tiling);
  memset(starts, 0, wick_start_count(tiling) * sizeof(float));
  for (int o = 0, count; o < filter->outputs; o += count) {
    count = WICK_MIN(tiling->simd->lanes, tiling->group_outputs - o % tiling->group_outputs);
    if (bias)
      memcpy(starts + wick_start_index(tiling, o), bias + o, count * sizeof(float));
    for (int y = 0; y < filter->window.height; y++)
      for (int x = 0; x < filter->window.width; x++)
        pack_tap(tiling, weights, o, count, y, x);
  }
  tiling->weights = (const int32_t *)weights;
  tiling->starts = (const int32_t *)starts;
}

struct wick_packed_float_conv {
  wick_filter filter;
  const float *bias;
  wick_tiling tiling; /* without weights if the filter cannot be tiled */
};

const wick_packed_float_conv *wick_pack_float_conv(wick_context *ctx, const wick_simd *simd,
                                                   const wick_filter *filter, const float *bias) {
  wick_packed_float_conv *packed = WICK_NEW(ctx, wick_packed_float_conv, 1);
  *packed = (wick_packed_float_conv){*filter, bias};
  if (wick_can_tile(filter)) {
    packed->tiling = wick_plan_float_tiling(simd, filter);
    void *memory = wick_alloc(ctx, wick_packed_float_bytes(&packed->tiling), 1);
    wick_pack_floats(&packed->tiling, bias, memory);
  }
  return packed;
}

static float accumulate(const wick_filter *filter, const wick_image_sweep *sweep, int n, int y,
                        int x, int o, float sum) {
  const float *input = sweep->input.data, *weights = filter->weights;
  int depth = filter->inputs / filter->groups;
  int first = o / (filter->outputs / filter->groups) * depth;
  for (int ky = 0; ky < filter->window.height; ky++)
    for (int kx = 0; kx < filter->window.width; kx++) {
      ptrdiff_t pixel = 0, tap = wick_tap_offset(filter, o, ky, kx);
      bool inside = wick_find_tap(&filter->window, sweep, n, y, x, ky, kx, &pixel);
      for (int i = 0; i < depth; i++)
        sum = fmaf(inside ? input[pixel + wick_channel_offset(&sweep->input, first + i)] : 0,
                   weights[tap + i * filter->strides.input], sum);
    }
  return sum;
}

void wick_scalar_float_conv(const wick_filter *filter, const float *bias,
                            const wick_image_sweep *sweep) {
  const wick_feature_map *output = &sweep->output;
  float *data = output->data;
  for (int n = 0; n < sweep->batch; n++)
    for (int y = 0; y < output->height; y++)
      for (int x = 0; x < output->width; x++)
        for (int o = 0; o < filter->outputs; o++)
          data[wick_pixel_offset(output, n, y, x) + wick_channel_offset(output, o)] =
              accumulate(filter, sweep, n, y, x, o, bias ? bias[o] : 0);
}

void wick_run_float_conv(const wick_packed_float_conv *packed, const wick_image_sweep *sweep,
                         wick_pool *pool) {
  if (!packed->tiling.weights) {
    wick_scalar_float_conv(&packed->filter, packed->bias, sweep);
    return;
  }
  void *scratch = wick_pool_scratch(pool, wick_tiling_scratch(&packed->tiling, sweep, pool));
  wick_run_tiling(&packed->tiling, sweep, scratch, pool);
}
