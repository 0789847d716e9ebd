/* A copy that transposes moves each element in a burst of its own. A convolution does better: it
 * reads rows as pixels of one channel, under an upright window whose tap i goes to channel i, and
 * so writes a run of channels for each column. */
#include "compiler/codegen/ethosu/select/selector.h"

/* More rows take more multiplications for each element, and fewer take more bursts. With fewer
 * elements than the last, a layer costs more than it saves. */
enum { ROWS = 16, FEWEST_ROWS = 4, FEWEST_ELEMENTS = 64 };

static int contiguous_axis(const wick_eu_array *x) {
  for (int axis = x->shape.rank; axis--;)
    if (x->shape.dims[axis] > 1 && wick_eu_is_contiguous(x, axis))
      return axis;
  return -1;
}

static void turn_rows(wick_eu_selector *s, wick_eu_array from, wick_eu_array to, int rows,
                      int columns) {
  int count = (int)from.shape.dims[rows];
  int8_t *identity = WICK_NEW(s->ctx, int8_t, (size_t)(count * count));
  wick_eu_channel_scale *scales = WICK_NEW(s->ctx, wick_eu_channel_scale, (size_t)count);
  for (int i = 0; i < count; i++) {
    identity[i * count + i] = 1;
    scales[i].multiplier = 1;
  }
  wick_eu_layer layer = wick_eu_layer_for(s, WICK_NPU_CONV);
  wick_eu_set_filter(s->net, &layer, (wick_eu_filter){identity, WICK_I8, 0, count, count, 1, 1},
                     scales);
  layer.window.height = count;
  if (s->net->is_conservative && from.type == WICK_I16)
    layer.accumulator_bits = 40;
  layer.views[WICK_EU_IFM] = wick_eu_view_of(&from, rows, columns, -1);
  layer.views[WICK_EU_OFM] = wick_eu_view_of(&to, -1, columns, rows);
  WICK_PUSH(s->ctx, &s->net->layers, layer);
}

/* Takes the axes from `axis` on in pieces: the rows some at a time, and all but the columns one by
 * one. */
static void turn(wick_eu_selector *s, wick_eu_array from, wick_eu_array to, int rows, int columns,
                 int axis) {
  if (axis == from.shape.rank) {
    turn_rows(s, from, to, rows, columns);
    return;
  }
  int64_t length = from.shape.dims[axis];
  int64_t step = axis == rows ? ROWS : axis == columns ? WICK_NPU_AXIS : 1;
  for (int64_t at = 0; at < length; at += step) {
    int64_t count = WICK_MIN(step, length - at);
    turn(s, wick_eu_part(from, axis, at, count), wick_eu_part(to, axis, at, count), rows, columns,
         axis + 1);
  }
}

/* Lengthens an axis by any other that carries on from it on both sides. */
static void extend(wick_eu_array *from, wick_eu_array *to, int axis) {
  for (int other = from->shape.rank; other--;) {
    int64_t length = from->shape.dims[axis];
    if (other == axis || from->strides.dims[other] != length * from->strides.dims[axis] ||
        to->strides.dims[other] != length * to->strides.dims[axis])
      continue;
    from->shape.dims[axis] = to->shape.dims[axis] = length * from->shape.dims[other];
    from->shape.dims[other] = to->shape.dims[other] = 1;
  }
}

bool wick_eu_transpose(wick_eu_selector *s, wick_eu_array from, wick_eu_array to) {
  int columns = contiguous_axis(&from), rows = contiguous_axis(&to);
  if (columns < 0 || rows < 0 || columns == rows || to.strides.dims[columns] < 0)
    return false;
  extend(&from, &to, columns);
  extend(&from, &to, rows);
  int64_t height = WICK_MIN(from.shape.dims[rows], ROWS);
  if (height < FEWEST_ROWS || height * from.shape.dims[columns] < FEWEST_ELEMENTS)
    return false;
  turn(s, from, to, rows, columns, 0);
  return true;
}
