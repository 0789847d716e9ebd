/* FFT2D and RFFT2D, in double precision. Neither direction divides by the length. */
#include <complex.h>

#include "simulator/tosa/step.h"

/* In place, radix 2. `sign` is that of the exponent. */
static void transform(double complex *x, int64_t length, int64_t stride, double sign) {
  for (int64_t i = 1, reversed = 0; i < length; i++) {
    int64_t bit = length / 2;
    for (; reversed & bit; bit /= 2)
      reversed ^= bit;
    reversed |= bit;
    if (i < reversed) {
      double complex swapped = x[i * stride];
      x[i * stride] = x[reversed * stride];
      x[reversed * stride] = swapped;
    }
  }
  for (int64_t half = 1; half < length; half *= 2)
    for (int64_t k = 0; k < half; k++) {
      double complex twiddle = cexp(sign * I * M_PI * (double)k / (double)half);
      for (int64_t i = k; i < length; i += 2 * half) {
        double complex odd = twiddle * x[(i + half) * stride];
        x[(i + half) * stride] = x[i * stride] - odd;
        x[i * stride] += odd;
      }
    }
}

void wick_tosa_run_fft(const wick_tosa_executor *e, const wick_tosa_step *step) {
  const wick_tosa_operator *op = step->op;
  const int64_t *dims = operand(op, 0)->shape.dims;
  int64_t height = dims[1], width = dims[2], kept = op->output->shape.dims[2];
  bool is_complex = op->opcode == WICK_TOSA_FFT2D;
  double sign = is_complex && op->attributes.inverse ? 1 : -1;
  const float *real_in = input_of(e, step, 0)->data;
  const float *imaginary_in = is_complex ? input_of(e, step, 1)->data : NULL;
  float *real_out = output_of(e, step)->data, *imaginary_out = e->values[op->imaginary->index].data;

  double complex *plane = wick_pool_scratch(e->pool, (size_t)(height * width) * sizeof *plane);
  for (int64_t n = 0; n < dims[0]; n++) {
    for (int64_t i = 0; i < height * width; i++)
      plane[i] = *real_in++ + (is_complex ? *imaginary_in++ * I : 0);
    for (int64_t y = 0; y < height; y++)
      transform(plane + y * width, width, 1, sign);
    for (int64_t x = 0; x < kept; x++)
      transform(plane + x, height, width, sign);
    for (int64_t y = 0; y < height; y++)
      for (int64_t x = 0; x < kept; x++) {
        *real_out++ = (float)creal(plane[y * width + x]);
        *imaginary_out++ = (float)cimag(plane[y * width + x]);
      }
  }
}
