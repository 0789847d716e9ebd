#include <math.h>

#include "compiler/quantize/quantize.h"

/* The bias shares the accumulator with the products, in units of both scales. */
static const double LARGEST_BIAS = 0x1p30;

/* Weights of one magnitude, such as a sum's ones, are exactly 1 and -1, unless a bias needs finer
 * steps than that. */
static float channel_scale(const float *weights, int64_t count, float bias, float input_scale,
                           int levels) {
  float largest = 0, smallest = INFINITY;
  for (int64_t i = 0; i < count; i++) {
    float magnitude = fabsf(weights[i]);
    largest = magnitude > largest ? magnitude : largest;
    smallest = magnitude > 0 && magnitude < smallest ? magnitude : smallest;
  }
  float scale = smallest == largest && bias == 0 ? largest : largest / (float)levels;
  scale = fmaxf(scale, (float)(fabsf(bias) / (LARGEST_BIAS * input_scale)));
  return isnormal(scale) ? scale : 1;
}

const wick_weights *wick_quantize_weights(wick_context *ctx, const wick_node *conv, int bits) {
  const wick_node *weight = conv->in[1];
  const float *real = weight->attrs.tensor.data, *bias = conv->in[2]->attrs.tensor.data;
  int64_t channels = wick_dim(weight, 0), count = wick_size(weight) / channels;
  int levels = (1 << (bits - 1)) - 1;
  int8_t *values = WICK_NEW(ctx, int8_t, (size_t)wick_size(weight));
  float *scales = WICK_NEW(ctx, float, (size_t)channels);
  for (int64_t c = 0; c < channels; c++) {
    scales[c] = channel_scale(real + c * count, count, bias[c], conv->in[0]->quant.scale, levels);
    for (int64_t i = c * count; i < (c + 1) * count; i++)
      values[i] = (int8_t)lrintf(real[i] / scales[c]);
  }
  wick_weights *weights = WICK_NEW(ctx, wick_weights, 1);
  *weights = (wick_weights){values, scales, bias, bits};
  return weights;
}
