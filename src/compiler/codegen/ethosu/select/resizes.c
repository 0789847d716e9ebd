/* Resizing to the nearest pixel: by the NPU's own doubling, or else by strided copies. */
#include "compiler/codegen/ethosu/select/selector.h"

static int64_t nearest_input(const wick_tosa_operator *op, int i, int64_t output) {
  int64_t unit = operand_int(op, 1, 2 * i);
  int64_t position = output * operand_int(op, 1, 2 * i + 1) + operand_int(op, 2, i);
  return wick_saturate((2 * position + 3 * unit) / (2 * unit) - 1, 0,
                       operand(op, 0)->shape.dims[1 + i] - 1);
}

/* The power of two by which each pixel is only repeated both ways, or else 0. */
static int64_t doubling_factor(const wick_tosa_operator *op) {
  const int64_t *from = operand(op, 0)->shape.dims, *to = op->output->shape.dims;
  int64_t factor = to[1] / from[1];
  if (factor < 2 || factor & (factor - 1) || from[3] > WICK_NPU_AXIS)
    return 0;
  for (int i = 0; i < 2; i++)
    for (int64_t output = 0; output < to[1 + i]; output++)
      if (to[1 + i] != factor * from[1 + i] || nearest_input(op, i, output) != output / factor)
        return 0;
  return factor;
}

static void double_images(wick_eu_selector *s, wick_eu_layer layer, wick_eu_array x,
                          wick_eu_array result) {
  layer.upscales = true;
  for (int64_t image = 0; image < x.shape.dims[0]; image++) {
    wick_eu_array from = wick_eu_part(x, 0, image, 1), to = wick_eu_part(result, 0, image, 1);
    layer.views[WICK_EU_IFM] = wick_eu_view_of(&from, 1, 2, 3);
    layer.views[WICK_EU_OFM] = wick_eu_view_of(&to, 1, 2, 3);
    WICK_PUSH(s->ctx, &s->net->layers, layer);
  }
}

/* Results that are a period apart have evenly spaced inputs, but at the clamped ends. */
static void resize_axis(wick_eu_selector *s, const wick_tosa_operator *op, int i, wick_eu_array x,
                        wick_eu_array result) {
  int64_t unit = operand_int(op, 1, 2 * i), ratio = operand_int(op, 1, 2 * i + 1);
  int64_t period = unit / wick_gcd(unit, ratio), step = ratio * period / unit;
  int64_t length = result.shape.dims[1 + i];
  for (int64_t phase = 0; phase < period; phase++)
    for (int64_t first = phase, count; first < length; first += count * period) {
      int64_t input = nearest_input(op, i, first);
      for (count = 1; first + count * period < length &&
                      nearest_input(op, i, first + count * period) == input + count * step;)
        count++;
      wick_eu_copy(s, wick_eu_stepped(x, 1 + i, input, count, step),
                   wick_eu_stepped(result, 1 + i, first, count, period));
    }
}

void wick_eu_select_resize(wick_eu_selector *s, const wick_tosa_operator *op) {
  if (op->attributes.bilinear)
    wick_eu_refuse(s, "this NPU resizes only to the nearest");
  wick_eu_array x = wick_eu_with_channels(s, wick_eu_operand(s, operand(op, 0)));
  wick_shape shape = op->output->shape;
  int64_t factor = doubling_factor(op);
  if (!factor) {
    wick_eu_array wide =
        wick_eu_new_array(s->net, x.type, wick_eu_with_length(x.shape, 2, shape.dims[2]));
    resize_axis(s, op, 1, x, wide);
    resize_axis(s, op, 0, wide, wick_eu_define(s, op->output, shape));
    return;
  }
  wick_eu_layer layer = wick_eu_layer_for(s, WICK_NPU_SUM_POOL);
  for (; factor > 2; factor /= 2) {
    const int64_t *dims = x.shape.dims;
    wick_eu_array larger =
        wick_eu_new_array(s->net, x.type, WICK_SHAPE(dims[0], 2 * dims[1], 2 * dims[2], dims[3]));
    double_images(s, layer, x, larger);
    x = larger;
  }
  wick_eu_array result = wick_eu_absorb_tail(s, &layer, op->output, NULL);
  double_images(s, layer, x, result);
}
