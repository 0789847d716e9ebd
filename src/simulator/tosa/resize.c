#include <string.h>

#include "simulator/tosa/step.h"

/* Where an output row or column falls: `fraction / unit` of the way between two of the input's. */
typedef struct sample {
  int64_t neighbours[2], fraction, unit;
} sample;

static sample sample_at(const wick_tosa_operator *op, int64_t axis, int64_t place) {
  int64_t unit = operand_int(op, 1, 2 * axis), last = operand(op, 0)->shape.dims[axis + 1] - 1;
  /* The offset is at least -unit, so one more unit makes the division round down. */
  int64_t position = place * operand_int(op, 1, 2 * axis + 1) + operand_int(op, 2, axis) + unit;
  int64_t after = position / unit;
  return (sample){{WICK_MAX(after - 1, 0), WICK_MIN(after, last)}, position % unit, unit};
}

static int64_t nearest(sample s) {
  return s.neighbours[2 * s.fraction >= s.unit];
}

static int64_t weight(sample s, int side) {
  return side ? s.fraction : s.unit - s.fraction;
}

/* Integer results keep the factor y.unit * x.unit. */
static void interpolate(const wick_tensor *input, int64_t image, sample y, sample x,
                        const wick_tensor *output, int64_t first) {
  const int64_t *dims = input->type.shape.dims;
  int64_t corners[4], weights[4];
  for (int k = 0; k < 4; k++) {
    corners[k] = image + (y.neighbours[k / 2] * dims[2] + x.neighbours[k % 2]) * dims[3];
    weights[k] = weight(y, k / 2) * weight(x, k % 2);
  }
  for (int64_t c = 0; c < dims[3]; c++)
    if (input->type.dtype == WICK_F32) {
      double sum = 0;
      for (int k = 0; k < 4; k++)
        sum += (double)weights[k] * ((const float *)input->data)[corners[k] + c];
      ((float *)output->data)[first + c] = (float)(sum / (double)(y.unit * x.unit));
    } else {
      int64_t sum = 0;
      for (int k = 0; k < 4; k++)
        sum += weights[k] * wick_load_int(input->data, input->type.dtype, corners[k] + c);
      wick_store_int(output->data, output->type.dtype, first + c, sum);
    }
}

void wick_tosa_run_resize(const wick_tosa_executor *e, const wick_tosa_step *step) {
  const wick_tensor *input = input_of(e, step, 0), *output = output_of(e, step);
  const int64_t *from = input->type.shape.dims, *to = output->type.shape.dims;
  sample *columns = wick_pool_scratch(e->pool, (size_t)to[2] * sizeof *columns);
  for (int64_t column = 0; column < to[2]; column++)
    columns[column] = sample_at(step->op, 1, column);

  size_t pixel_size = (size_t)to[3] * wick_dtype_size(output->type.dtype);
  for (int64_t row = 0, first = 0; row < to[0] * to[1]; row++) {
    sample y = sample_at(step->op, 0, row % to[1]);
    int64_t image = row / to[1] * from[1] * from[2] * from[3];
    for (const sample *x = columns; x < columns + to[2]; x++, first += to[3])
      if (step->op->attributes.bilinear)
        interpolate(input, image, y, *x, output, first);
      else
        memcpy(element_at(output, first),
               element_at(input, image + (nearest(y) * from[2] + nearest(*x)) * from[3]),
               pixel_size);
  }
}
