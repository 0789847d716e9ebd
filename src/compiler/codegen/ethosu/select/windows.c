/* Sliding windows, and pools. The NPU has small strides, dilations and paddings, so each axis of a
 * window may be cut into pieces that have. */
#include "compiler/codegen/ethosu/select/selector.h"

enum { MOST_PADDING = 127, MOST_PADDED_AVERAGE = 8 };

wick_eu_window wick_eu_window_of(const wick_tosa_attributes *attributes, int64_t height,
                                 int64_t width) {
  wick_eu_window w = {{height, width}};
  for (int i = 0; i < 2; i++) {
    w.stride[i] = attributes->stride[i];
    w.dilation[i] = w.kernel[i] > 1 ? WICK_MAX(attributes->dilation[i], 1) : 1;
    w.pad[i] = attributes->pad[2 * i];
  }
  return w;
}

/* Some of the results along one axis, and the inputs under them. */
typedef struct piece {
  int64_t first, count, step;
  int64_t first_input, inputs, input_step;
  int stride, dilation, pad_before, pad_after;
} piece;

typedef WICK_LIST(piece) pieces;

/* Results that are a period apart read inputs that are a dilation apart. So a large dilation takes
 * a piece for each phase, and a large stride one for each result. */
static pieces cut_axis(wick_context *ctx, const wick_eu_window *w, int i, int64_t inputs,
                       int64_t results) {
  int64_t input_step = w->dilation[i] > WICK_NPU_DILATION ? w->dilation[i] : 1;
  if (w->kernel[i] == 1 && !w->pad[i] && w->stride[i] > WICK_NPU_STRIDE)
    input_step = w->stride[i];
  int64_t period = input_step / wick_gcd(input_step, w->stride[i]);
  int64_t stride = w->stride[i] * period / input_step;
  int64_t dilation = input_step > 1 ? 1 : w->dilation[i], reach = (w->kernel[i] - 1) * dilation + 1;
  int64_t most = stride > WICK_NPU_STRIDE ? 1 : WICK_MAX((WICK_NPU_AXIS - reach) / stride + 1, 1);
  pieces all = {0};
  for (int64_t phase = 0; phase < WICK_MIN(period, results); phase++)
    for (int64_t first = phase; first < results; first += most * period) {
      piece p = {first, WICK_MIN(most, wick_divide_up(results - first, period)), period};
      int64_t start = first * w->stride[i] - w->pad[i], span = (p.count - 1) * stride + reach;
      p.pad_before = (int)wick_divide_up(WICK_MAX(-start, 0), input_step);
      p.first_input = start + p.pad_before * input_step;
      p.inputs = WICK_MIN(span - p.pad_before,
                          wick_divide_up(WICK_MAX(inputs - p.first_input, 0), input_step));
      p.input_step = input_step;
      p.pad_after = (int)(span - p.pad_before - p.inputs);
      p.stride = p.count > 1 ? (int)stride : 1;
      p.dilation = (int)dilation;
      WICK_PUSH(ctx, &all, p);
    }
  return all;
}

/* Every window must touch the image, so that any stripe of the result has an input. */
static bool has_too_much_padding(pieces all, int64_t kernel) {
  WICK_EACH(p, all)
    if (p->inputs <= 0 ||
        WICK_MAX(p->pad_before, p->pad_after) > WICK_MIN((kernel - 1) * p->dilation, MOST_PADDING))
      return true;
  return false;
}

static wick_eu_array padded(wick_eu_selector *s, const wick_eu_layer *layer, wick_eu_window *w,
                            wick_eu_array x, wick_shape result) {
  wick_shape shape = x.shape, before = WICK_SHAPE(0, w->pad[0], w->pad[1], 0);
  for (int i = 0; i < 2; i++) {
    int64_t span =
        (result.dims[1 + i] - 1) * w->stride[i] + (w->kernel[i] - 1) * w->dilation[i] + 1;
    shape.dims[1 + i] = WICK_MAX(span, w->pad[i] + x.shape.dims[1 + i]);
    w->pad[i] = 0;
  }
  wick_eu_array whole = wick_eu_new_array(s->net, x.type, shape);
  wick_eu_pad(s, x, whole, before,
              layer->function == WICK_NPU_MAX_POOL ? wick_npu_least(x.type) : x.zero_point);
  whole.zero_point = x.zero_point;
  return whole;
}

static void add_piece(wick_eu_selector *s, wick_eu_layer layer, const piece *rows,
                      const piece *columns, wick_eu_array x, wick_eu_array result) {
  const piece *both[] = {rows, columns};
  for (int i = 0; i < 2; i++) {
    x = wick_eu_stepped(x, 1 + i, both[i]->first_input, both[i]->inputs, both[i]->input_step);
    result = wick_eu_stepped(result, 1 + i, both[i]->first, both[i]->count, both[i]->step);
  }
  layer.views[WICK_EU_IFM] = wick_eu_view_of(&x, 1, 2, 3);
  layer.views[WICK_EU_OFM] = wick_eu_view_of(&result, 1, 2, 3);
  layer.window.stride_y = rows->stride;
  layer.window.stride_x = columns->stride;
  layer.window.dilation_y = rows->dilation;
  layer.window.dilation_x = columns->dilation;
  layer.pad_top = rows->pad_before;
  layer.pad_left = columns->pad_before;
  WICK_PUSH(s->ctx, &s->net->layers, layer);
}

/* Images whose windows are one row high are the rows of one image. */
static void stack_rows(wick_eu_window *w, wick_eu_array *x, wick_eu_array *result) {
  if (x->shape.dims[1] > 1 || w->kernel[0] > 1 || w->pad[0] || result->shape.dims[1] > 1)
    return;
  *x = wick_eu_permuted(*x, WICK_SHAPE(1, 0, 2, 3));
  *result = wick_eu_permuted(*result, WICK_SHAPE(1, 0, 2, 3));
  w->stride[0] = 1;
}

static bool is_pointwise(const wick_eu_window *w, wick_shape from, wick_shape to) {
  return w->kernel[0] == 1 && w->kernel[1] == 1 && !w->pad[0] && !w->pad[1] &&
         from.dims[1] == to.dims[1] && from.dims[2] == to.dims[2] &&
         (w->stride[0] == 1 || to.dims[1] == 1) && (w->stride[1] == 1 || to.dims[2] == 1);
}

void wick_eu_slide(wick_eu_selector *s, wick_eu_layer layer, wick_eu_window window, wick_eu_array x,
                   wick_eu_array result) {
  x = wick_eu_with_channels(s, x);
  if (WICK_MAX(x.shape.dims[3], result.shape.dims[3]) > WICK_NPU_AXIS) {
    if (layer.filter)
      wick_eu_refuse(s, "it has more than 65536 channels");
    int64_t half = x.shape.dims[3] / 2, rest = x.shape.dims[3] - half;
    wick_eu_slide(s, layer, window, wick_eu_part(x, 3, 0, half), wick_eu_part(result, 3, 0, half));
    wick_eu_slide(s, layer, window, wick_eu_part(x, 3, half, rest),
                  wick_eu_part(result, 3, half, rest));
    return;
  }
  if (is_pointwise(&window, x.shape, result.shape)) {
    wick_eu_sweep_pixels(s->net, layer, &x, &result);
    return;
  }
  stack_rows(&window, &x, &result);
  pieces rows = cut_axis(s->ctx, &window, 0, x.shape.dims[1], result.shape.dims[1]);
  pieces columns = cut_axis(s->ctx, &window, 1, x.shape.dims[2], result.shape.dims[2]);
  if (has_too_much_padding(rows, window.kernel[0]) ||
      has_too_much_padding(columns, window.kernel[1])) {
    x = padded(s, &layer, &window, x, result.shape);
    wick_eu_slide(s, layer, window, x, result);
    return;
  }
  int64_t height = (window.kernel[0] - 1) * rows.items->dilation + 1;
  if (height > (layer.filter ? WICK_NPU_KERNEL_HEIGHT : WICK_EU_POOL_HEIGHT) ||
      window.kernel[0] * window.kernel[1] > WICK_MOST_TERMS)
    wick_eu_refuse(s, "its window is too large for this NPU");
  layer.window.height = (int)window.kernel[0];
  layer.window.width = (int)window.kernel[1];
  for (int64_t image = 0; image < x.shape.dims[0]; image++)
    WICK_EACH(row, rows)
      WICK_EACH(column, columns)
        add_piece(s, layer, row, column, wick_eu_part(x, 0, image, 1),
                  wick_eu_part(result, 0, image, 1));
}

/* TOSA's own reciprocal. Where a window has padding, the NPU divides by itself instead. */
static wick_npu_scale reciprocal_of(int64_t count) {
  int bits = 0;
  while (INT64_C(1) << bits < count)
    bits++;
  return (wick_npu_scale){(uint32_t)((((INT64_C(1) << 30) + 1) << bits) / count), 30 + bits};
}

void wick_eu_select_pool(wick_eu_selector *s, const wick_tosa_operator *op) {
  const wick_tosa_attributes *a = &op->attributes;
  bool averages = op->opcode == WICK_TOSA_AVG_POOL2D;
  wick_eu_array x = wick_eu_operand(s, operand(op, 0));
  wick_eu_layer layer = wick_eu_layer_for(s, averages ? WICK_NPU_AVERAGE_POOL : WICK_NPU_MAX_POOL);
  wick_eu_array result = wick_eu_absorb_tail(s, &layer, op->output, NULL);
  if (averages) {
    if ((a->pad[0] || a->pad[1] || a->pad[2] || a->pad[3]) &&
        WICK_MAX(a->kernel[0], a->kernel[1]) > MOST_PADDED_AVERAGE)
      wick_eu_refuse(s, "this NPU has no padded average over more than 8x8");
    x.zero_point = (int32_t)operand_int(op, 1, 0);
    result.zero_point = (int32_t)operand_int(op, 2, 0);
    layer.scale = reciprocal_of((int64_t)a->kernel[0] * a->kernel[1]);
  }
  wick_eu_window window = wick_eu_window_of(a, a->kernel[0], a->kernel[1]);
  window.dilation[0] = window.dilation[1] = 1;
  wick_eu_slide(s, layer, window, x, result);
}
