#include "compiler/codegen/ethosu/network.h"

#include <limits.h>
#include <xxhash.h>

#include "compiler/codegen/ethosu/stream/weights.h"

/* ---- Constants ---- */

wick_eu_key wick_eu_key_of(const void *data, size_t size, uint64_t seed) {
  XXH128_hash_t hash = XXH3_128bits_withSeed(data, size, seed);
  wick_eu_key key = {0};
  for (int i = 0; i < 16; i++) {
    key.text[i] = (char)('a' + (hash.low64 >> 4 * i & 15));
    key.text[16 + i] = (char)('a' + (hash.high64 >> 4 * i & 15));
  }
  return key;
}

void wick_eu_remember(wick_map *map, wick_eu_key key, void *value) {
  wick_map_put(map, wick_duplicate(map->ctx, key.text, sizeof key.text), value);
}

/* Seeds, which keep equal bytes of different kinds apart. */
enum { OPERAND, SCALES, COEFFICIENTS };

wick_eu_buffer *wick_eu_new_buffer(wick_eu_network *net, int64_t size) {
  if (size > WICK_NPU_MAX_BYTES / 4)
    wick_fail(net->ctx, WICK_UNSUPPORTED, "a tensor takes more than 256 MiB");
  wick_eu_buffer *buffer = WICK_NEW(net->ctx, wick_eu_buffer, 1);
  *buffer = (wick_eu_buffer){net->buffers.count, size};
  WICK_PUSH(net->ctx, &net->buffers, buffer);
  return buffer;
}

static wick_eu_parcel *add_parcel(wick_eu_network *net, wick_eu_parcel parcel) {
  parcel.index = net->parcels.count;
  wick_eu_parcel *copy = wick_duplicate(net->ctx, &parcel, sizeof parcel);
  WICK_PUSH(net->ctx, &net->parcels, copy);
  return copy;
}

wick_eu_buffer *wick_eu_constant(wick_eu_network *net, const void *data, int64_t size) {
  wick_eu_key key = wick_eu_key_of(data, (size_t)size, OPERAND);
  wick_eu_buffer *buffer = wick_map_get(&net->constants, key.text);
  if (!buffer) {
    buffer = wick_eu_new_buffer(net, size);
    buffer->parcel = add_parcel(net, (wick_eu_parcel){.data = data, size});
    wick_eu_remember(&net->constants, key, buffer);
  }
  return buffer;
}

/* The steps of a recurrent layer have equal weights, which then need to be fetched only once. */
void wick_eu_set_filter(wick_eu_network *net, wick_eu_layer *layer, wick_eu_filter filter,
                        const wick_eu_channel_scale *scales) {
  wick_eu_key key = wick_eu_key_of(scales, (size_t)filter.outputs * sizeof *scales, SCALES);
  if (!wick_map_get(&net->constants, key.text))
    wick_eu_remember(&net->constants, key, (void *)scales);
  layer->channel_scales = wick_map_get(&net->constants, key.text);

  const int form[] = {filter.type,   filter.zero_point, filter.outputs,
                      filter.height, filter.width,      filter.inputs};
  size_t size = (size_t)wick_eu_weight_count(&filter) * wick_dtype_size(filter.type);
  key = wick_eu_key_of(filter.values, size, XXH3_64bits(form, sizeof form));
  wick_eu_filter *known = wick_map_get(&net->constants, key.text);
  if (!known) {
    filter.bytes = wick_eu_estimate_weights(&filter);
    filter.scales = layer->channel_scales;
    known = wick_duplicate(net->ctx, &filter, sizeof filter);
    wick_eu_remember(&net->constants, key, known);
  }
  known->has_other_scales |= known->scales != layer->channel_scales;
  layer->filter = known;
}

wick_eu_parcel *wick_eu_coefficients(wick_eu_network *net, wick_eu_parcel wanted) {
  const wick_eu_weight_order *order = &wanted.order;
  const intptr_t form[] = {(intptr_t)wanted.filter, (intptr_t)wanted.channel_scales,
                           wanted.first_channel,    wanted.channels,
                           order->block_depth,      order->input_size,
                           order->dilation_y,       order->dilation_x,
                           order->part_kernel_first};
  wick_eu_key key = wick_eu_key_of(form, sizeof form, COEFFICIENTS);
  wick_eu_parcel *parcel = wick_map_get(&net->constants, key.text);
  if (!parcel) {
    wanted.size = wick_eu_estimate_parcel(net->model, wanted.filter, wanted.channel_scales != NULL,
                                          wanted.channels);
    parcel = add_parcel(net, wanted);
    wick_eu_remember(&net->constants, key, parcel);
  }
  return parcel;
}

/* ---- Buffers ---- */

typedef struct strides {
  int64_t row, pixel; /* the first that any view takes; 0 if none does */
  int element_size;
  bool breaks_rows, breaks_bricks;
} strides;

static void note_strides(strides *s, const wick_eu_view *view) {
  if (!s->row && view->shape.height > 1)
    s->row = view->row;
  if (!s->pixel && view->shape.width > 1)
    s->pixel = view->pixel;
  s->element_size = wick_eu_size_of(view->type);
}

static void check_view(strides *s, const wick_eu_view *view) {
  wick_npu_shape shape = view->shape;
  int size = wick_eu_size_of(view->type);
  int64_t row = s->row > 0 ? s->row : view->buffer->size, channels = (int64_t)shape.depth * size;
  s->breaks_rows |= s->row < 0 || view->buffer->size % row || view->pixel < 0 ||
                    (shape.height > 1 && view->row != row) ||
                    view->offset % row + (shape.width - 1) * view->pixel + channels > row;
  s->breaks_bricks |= s->breaks_rows || s->pixel <= 0 || row % s->pixel ||
                      size != s->element_size || (shape.width > 1 && view->pixel != s->pixel) ||
                      view->offset % s->pixel % (WICK_BRICK * size) ||
                      view->offset % s->pixel + channels > s->pixel;
}

static void settle(wick_eu_buffer *buffer, const strides *s, int layers) {
  if (buffer->is_input)
    buffer->first = -1;
  if (buffer->is_output)
    buffer->last = layers;
  buffer->has_rows = s->row > 0 && !s->breaks_rows;
  buffer->row_size = buffer->has_rows ? s->row : buffer->size;
  buffer->rows = (int)(buffer->size / buffer->row_size);
  if (s->breaks_bricks || buffer->parcel || buffer->is_input || buffer->is_output ||
      s->pixel <= WICK_BRICK * s->element_size)
    return;
  buffer->width = (int)(buffer->row_size / s->pixel);
  buffer->depth = (int)(s->pixel / s->element_size);
  buffer->element_size = s->element_size;
}

void wick_eu_survey_buffers(wick_eu_network *net) {
  strides *all = WICK_NEW(net->ctx, strides, net->buffers.count);
  WICK_EACH(buffer, net->buffers) {
    (*buffer)->first = INT_MAX;
    (*buffer)->last = -1;
  }
  WICK_EACH(layer, net->layers)
    for (const wick_eu_view *view = layer->views; view < layer->views + WICK_EU_VIEWS; view++)
      if (view->buffer) {
        view->buffer->last = (int)(layer - net->layers.items);
        view->buffer->first = WICK_MIN(view->buffer->first, view->buffer->last);
        note_strides(&all[view->buffer->index], view);
      }
  WICK_EACH(layer, net->layers) {
    for (const wick_eu_view *view = layer->views; view < layer->views + WICK_EU_VIEWS; view++)
      if (view->buffer)
        check_view(&all[view->buffer->index], view);
    /* The NPU cannot sum the channels of bricks of int32, nor of any with two cores. */
    const wick_eu_view *ifm = &layer->views[WICK_EU_IFM];
    if (layer->function == WICK_NPU_REDUCE_SUM &&
        (ifm->type == WICK_I32 || net->model->weight_streams > 1))
      all[ifm->buffer->index].breaks_bricks = true;
  }
  WICK_EACH(buffer, net->buffers)
    settle(*buffer, &all[(*buffer)->index], (int)net->layers.count);
}
