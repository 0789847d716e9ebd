/* The NPU has three axes, each of limited length, and its channels must be adjacent. An operator
 * without a window can have its axes merged and split to suit, and takes a layer for each index of
 * any that are left over. */
#include <string.h>

#include "compiler/codegen/ethosu/select/array.h"

/* A stride of 0 broadcasts. */
typedef struct axis {
  int64_t length, strides[WICK_EU_VIEWS];
} axis;

typedef struct sweep {
  wick_eu_network *net;
  wick_eu_layer layer;
  const wick_eu_array *arrays[WICK_EU_VIEWS];
  int count;
  axis axes[WICK_MAX_RANK + WICK_NPU_AXES + 1]; /* besides the depth, outermost first */
  axis depth;
  bool keeps_depths; /* of the arrays, which may differ */
} sweep;

static const axis UNIT = {1};

static axis axis_of(const sweep *s, int index) {
  axis a = {s->arrays[WICK_EU_OFM]->shape.dims[index]};
  for (int i = 0; i < WICK_EU_VIEWS; i++)
    if (s->arrays[i] && s->arrays[i]->shape.dims[index] > 1)
      a.strides[i] = s->arrays[i]->strides.dims[index];
  return a;
}

static axis take(sweep *s, int index) {
  axis a = s->axes[index];
  memmove(s->axes + index, s->axes + index + 1, (size_t)(--s->count - index) * sizeof a);
  return a;
}

static void insert(sweep *s, int index, axis a) {
  memmove(s->axes + index + 1, s->axes + index, (size_t)(s->count++ - index) * sizeof a);
  s->axes[index] = a;
}

static bool continues(axis outer, axis inner) {
  for (int i = 0; i < WICK_EU_VIEWS; i++)
    if (outer.strides[i] != inner.strides[i] * inner.length)
      return false;
  return true;
}

/* Leaves `a` that length, and returns the axis that steps over it. */
static axis split(axis *a, int64_t length) {
  axis outer = {a->length / length};
  for (int i = 0; i < WICK_EU_VIEWS; i++)
    outer.strides[i] = a->strides[i] * length;
  a->length = length;
  return outer;
}

static bool can_be_depth(const sweep *s, axis a) {
  for (int i = 0; i < WICK_EU_VIEWS; i++)
    if (a.strides[i] && a.strides[i] != wick_eu_size_of(s->arrays[i]->type))
      return false;
  return true;
}

/* Channels stay as they are if they fill a brick, since the layers beside this one can then keep
 * them in bricks. Fewer would leave the NPU idle, so those take in their neighbours. */
static void choose_depth(sweep *s) {
  for (int i = s->count; i-- && s->depth.length == 1;)
    if (can_be_depth(s, s->axes[i]))
      s->depth = take(s, i);
  bool is_flat = !s->count;
  while (s->depth.length > 1 && s->depth.length < WICK_BRICK && s->count &&
         continues(s->axes[s->count - 1], s->depth)) {
    s->depth.length *= take(s, s->count - 1).length;
    is_flat = true;
  }
  if (is_flat && s->count < 2 && s->depth.length > WICK_BRICK && s->depth.length % WICK_BRICK == 0)
    insert(s, s->count, split(&s->depth, WICK_BRICK));
  else if (is_flat && s->count == 1)
    insert(s, 1, UNIT);
}

/* Merges axes from the outside until two are left, and moves the longest two inside. */
static void choose_plane(sweep *s) {
  for (int i = 0; i + 1 < s->count && s->count > 2;)
    if (continues(s->axes[i], s->axes[i + 1])) {
      int64_t length = take(s, i).length;
      s->axes[i].length *= length;
    } else {
      i++;
    }
  for (int outer = 0; outer + 2 < s->count; outer++) {
    int shortest = outer;
    for (int i = outer + 1; i < s->count; i++)
      shortest = s->axes[i].length < s->axes[shortest].length ? i : shortest;
    insert(s, outer, take(s, shortest));
  }
  while (s->count < 2)
    insert(s, 0, UNIT);
}

static wick_eu_view view_of(const sweep *s, int index, const axis *axes, int64_t offset) {
  wick_eu_array x = *s->arrays[index];
  int64_t own_depth = x.shape.rank ? x.shape.dims[x.shape.rank - 1] : 1;
  x.offset += offset;
  x.shape.rank = WICK_NPU_AXES;
  for (int i = 0; i < WICK_NPU_AXES; i++) {
    x.shape.dims[i] = axes[i].strides[index] ? axes[i].length : 1;
    x.strides.dims[i] = axes[i].strides[index];
  }
  if (s->keeps_depths)
    x.shape.dims[WICK_NPU_DEPTH] = own_depth;
  return wick_eu_view_of(&x, WICK_NPU_HEIGHT, WICK_NPU_WIDTH, WICK_NPU_DEPTH);
}

/* One operand of 8 or 16 bits can come from a register. */
static void take_scalar(wick_eu_layer *layer) {
  for (int i = WICK_EU_IFM2; i >= WICK_EU_IFM && layer->views[WICK_EU_IFM2].buffer; i--) {
    wick_eu_view *view = &layer->views[i];
    wick_npu_shape other = layer->views[WICK_EU_IFM2 - i].shape;
    if (!view->buffer->parcel || wick_npu_volume(view->shape) > 1 || view->type == WICK_I32 ||
        !wick_npu_same_shape(other, layer->views[WICK_EU_OFM].shape))
      continue;
    view->scalar = (int32_t)wick_load_int(view->buffer->parcel->data + view->offset, view->type, 0);
    view->is_scalar = true;
    view->buffer = NULL;
    return;
  }
}

/* Loops over the axes from `index` on, cutting the NPU's own three into pieces that it takes. */
static void add_layers(sweep *s, int index, const int64_t *offsets) {
  if (index == s->count) {
    wick_eu_layer layer = s->layer;
    for (int i = 0; i < WICK_EU_VIEWS; i++)
      if (s->arrays[i])
        layer.views[i] = view_of(s, i, s->axes + s->count - WICK_NPU_AXES, offsets[i]);
    take_scalar(&layer);
    WICK_PUSH(s->net->ctx, &s->net->layers, layer);
    return;
  }
  axis whole = s->axes[index];
  int64_t step = index < s->count - WICK_NPU_AXES ? 1 : WICK_NPU_AXIS, moved[WICK_EU_VIEWS];
  for (int64_t at = 0; at < whole.length; at += step) {
    for (int i = 0; i < WICK_EU_VIEWS; i++)
      moved[i] = offsets[i] + at * whole.strides[i];
    s->axes[index].length = WICK_MIN(step, whole.length - at);
    add_layers(s, index + 1, moved);
  }
  s->axes[index] = whole;
}

static void gather_axes(sweep *s, int rank) {
  for (int i = 0; i < rank; i++)
    if (axis_of(s, i).length > 1)
      insert(s, s->count, axis_of(s, i));
}

/* Whether an input's rows are closer than its pixels. Vela has only results so. */
static bool reads_across(const sweep *s) {
  const axis *row = &s->axes[s->count - 2], *pixel = row + 1;
  for (int i = WICK_EU_IFM; i <= WICK_EU_IFM2; i++)
    if (row->strides[i] > 0 && row->strides[i] < pixel->strides[i])
      return true;
  return false;
}

static void finish(sweep *s) {
  choose_plane(s);
  if (reads_across(s)) {
    axis row = take(s, s->count - 2);
    insert(s, s->count, row);
  }
  if (reads_across(s))
    insert(s, s->count - 1, UNIT);
  insert(s, s->count, s->depth);
  add_layers(s, 0, (int64_t[WICK_EU_VIEWS]){0});
}

void wick_eu_sweep(wick_eu_network *net, wick_eu_layer layer, const wick_eu_array *a,
                   const wick_eu_array *b, const wick_eu_array *result) {
  sweep s = {net, layer, {a, b, result}, .depth = UNIT};
  gather_axes(&s, result->shape.rank);
  choose_depth(&s);
  finish(&s);
}

void wick_eu_sweep_pixels(wick_eu_network *net, wick_eu_layer layer, const wick_eu_array *x,
                          const wick_eu_array *result) {
  sweep s = {net, layer, {x, NULL, result}, .depth = UNIT, .keeps_depths = true};
  gather_axes(&s, result->shape.rank - 1);
  finish(&s);
}
