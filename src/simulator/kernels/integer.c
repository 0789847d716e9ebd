#include "simulator/kernels/integer.h"

#include <stdlib.h>

struct wick_packed_conv {
  wick_int_conv conv;
};

const wick_packed_conv *wick_pack_conv(wick_context *ctx, const wick_simd *simd,
                                       const wick_int_conv *conv) {
  (void)simd;
  return wick_duplicate(ctx, conv, sizeof *conv);
}

int64_t wick_conv_bound(const wick_packed_conv *packed, int channel) {
  const wick_int_conv *conv = &packed->conv;
  const wick_filter *f = &conv->filter;
  int64_t sum = 0;
  for (int y = 0; y < f->window.height; y++)
    for (int x = 0; x < f->window.width; x++)
      for (int i = 0; i < f->inputs / f->groups; i++)
        sum += llabs(wick_load_int(f->weights, conv->weight_type,
                                   channel * f->strides.output + y * f->strides.y +
                                       x * f->strides.x + i * f->strides.input) -
                     conv->weight_zero_point);
  return sum * (conv->input_type == WICK_I16 ? 65535 : 255) +
         (conv->bias ? llabs(conv->bias[channel]) : 0);
}

void wick_run_conv(const wick_packed_conv *packed, const wick_sweep *sweep, wick_pool *pool) {
  (void)pool;
  wick_scalar_conv(&packed->conv, sweep);
}

void wick_run_max_pool(const wick_simd *simd, wick_window window, int channels,
                       const wick_sweep *sweep) {
  (void)simd;
  wick_scalar_max_pool(window, channels, sweep);
}

void wick_run_add(const wick_simd *simd, const wick_int_add *add, const int8_t *a, const int8_t *b,
                  int8_t *output, size_t count) {
  (void)simd;
  wick_scalar_add(add, a, b, output, count);
}

void wick_run_rescale(const wick_simd *simd, const wick_int_rescale *op, const void *input,
                      void *output, size_t count) {
  (void)simd;
  wick_scalar_rescale(op, input, output, count);
}
