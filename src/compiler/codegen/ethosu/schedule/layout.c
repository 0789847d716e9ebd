/* The format and memory of each buffer, and what a piece of a layer costs in them. */
#include <math.h>

#include "compiler/codegen/ethosu/schedule/schedule.h"
#include "compiler/codegen/ethosu/stream/weights.h"
#include "compiler/policy/policy.h"

/* ---- Costs ---- */

void wick_eu_places_of(const wick_eu_place *by_buffer, const wick_eu_layer *layer,
                       wick_eu_place places[WICK_EU_VIEWS]) {
  for (int i = 0; i < WICK_EU_VIEWS; i++)
    places[i] =
        layer->views[i].buffer ? by_buffer[layer->views[i].buffer->index] : (wick_eu_place){0};
}

int64_t wick_eu_constant_bytes(const wick_npu_model *model, wick_eu_piece piece) {
  int64_t bytes = wick_eu_has_weights(piece)
                      ? wick_eu_estimate_parcel(model, piece.layer->filter, true, piece.channels)
                      : 0;
  for (int i = WICK_EU_IFM; i <= WICK_EU_IFM2; i++) {
    const wick_eu_buffer *buffer = piece.layer->views[i].buffer;
    bytes += buffer && buffer->parcel ? wick_eu_aligned(buffer->size) : 0;
  }
  return bytes;
}

const wick_eu_block *wick_eu_price(wick_eu_machine *m, wick_eu_piece piece,
                                   const wick_eu_place places[WICK_EU_VIEWS], bool fetched,
                                   wick_eu_block_limits limits) {
  int region = fetched && m->can_prefetch ? m->fast_region : WICK_NPU_CONSTANTS;
  piece.first_channel = 0;
  wick_npu_operation op = wick_eu_operation_of(m->model, piece, places);
  wick_npu_map *inputs[] = {[WICK_EU_IFM] = &op.ifm, [WICK_EU_IFM2] = &op.ifm2};
  for (int i = WICK_EU_IFM; i <= WICK_EU_IFM2; i++)
    if (piece.layer->views[i].buffer && piece.layer->views[i].buffer->parcel)
      inputs[i]->extent.region = region;
  if (wick_eu_has_weights(piece)) {
    int64_t weights = wick_eu_estimate_parcel(m->model, piece.layer->filter, false, piece.channels);
    int64_t scales = wick_eu_estimate_parcel(m->model, NULL, true, piece.channels);
    op.weights = (wick_npu_streams){1, {{region, 0, (uint32_t)weights}}};
    op.scales = (wick_npu_streams){1, {{region, 0, (uint32_t)scales}}};
  }
  return wick_eu_rank_blocks(m, &op, limits, 1)->items;
}

wick_eu_piece wick_eu_stripe_of(wick_eu_machine *m, const wick_eu_layer *layer, int rows,
                                const wick_eu_place places[WICK_EU_VIEWS], bool fetched,
                                double *cycles) {
  wick_npu_shape shape = layer->views[WICK_EU_OFM].shape;
  /* One from the middle, as most are. */
  wick_eu_piece piece = {layer, (shape.height - rows) / 4 * 2, rows, 0, shape.depth};
  const wick_eu_block *block = wick_eu_price(m, piece, places, fetched, (wick_eu_block_limits){0});
  *cycles = block->cycles + block->latency;
  if (!wick_eu_can_filter(layer, places))
    return piece;
  wick_eu_piece row = {layer, 0, 1, 0, shape.depth, .is_filtered = true};
  block = wick_eu_price(m, row, places, fetched, (wick_eu_block_limits){0});
  double filtered = rows * (block->cycles + WICK_COMMAND_CYCLES) + block->latency +
                    (double)wick_eu_constant_bytes(m->model, row) * rows / shape.height;
  if (filtered >= *cycles)
    return piece;
  *cycles = filtered;
  return row;
}

/* ---- Layouts ---- */

int64_t wick_eu_sram_bytes(const wick_eu_layout *layout, const wick_eu_buffer *buffer,
                           wick_eu_place place) {
  return place.region == layout->machine->fast_region ? wick_eu_placed_bytes(buffer, place) : 0;
}

static bool uses(const wick_eu_layer *layer, const wick_eu_buffer *buffer) {
  return layer->views[0].buffer == buffer || layer->views[1].buffer == buffer ||
         layer->views[2].buffer == buffer;
}

/* Of the first few layers that use the buffer. */
static double cycles_around(const wick_eu_layout *layout, const wick_eu_buffer *buffer) {
  double total = 0, cycles;
  for (int i = buffer->first; i <= WICK_MIN(buffer->last, buffer->first + WICK_EU_LONGEST_GROUP);
       i++) {
    const wick_eu_layer *layer = &layout->net->layers.items[i];
    if (!uses(layer, buffer))
      continue;
    wick_eu_place places[WICK_EU_VIEWS];
    wick_eu_places_of(layout->places, layer, places);
    wick_eu_stripe_of(layout->machine, layer, layer->views[WICK_EU_OFM].shape.height, places, true,
                      &cycles);
    total += cycles;
  }
  return total;
}

/* Bricks are read and written in longer bursts, but an unfilled one takes time and room too. */
static void choose_format(wick_eu_layout *layout, const wick_eu_buffer *buffer, bool is_tight) {
  wick_eu_place *place = &layout->places[buffer->index];
  int64_t waste = wick_round_up(buffer->depth, WICK_BRICK) - buffer->depth;
  if (!place->is_bricked || waste * WICK_TOLERATED_BRICK_WASTE <= buffer->depth)
    return;
  double bricked = is_tight ? INFINITY : cycles_around(layout, buffer);
  place->is_bricked = false;
  place->is_bricked = !is_tight && bricked < cycles_around(layout, buffer);
}

static void count_bytes(wick_eu_layout *layout) {
  int layers = (int)layout->net->layers.count;
  int64_t *born = WICK_NEW(layout->ctx, int64_t, (size_t)layers + 1),
          *before = layout->bytes_before;
  WICK_EACH(each, layout->net->buffers) {
    const wick_eu_buffer *buffer = *each;
    if (buffer->parcel || buffer->first > buffer->last)
      continue;
    int64_t bytes = wick_eu_sram_bytes(layout, buffer, layout->places[buffer->index]);
    born[buffer->first < 0 ? layers : buffer->first] += bytes;
    before[buffer->first + 1] += bytes;
    before[buffer->last + 1] -= bytes;
  }
  layout->whole_bytes = born[layers];
  for (int i = 0; i < layers; i++) {
    const wick_eu_layer *layer = &layout->net->layers.items[i];
    wick_eu_piece whole = {layer, .channels = layer->views[WICK_EU_OFM].shape.depth};
    before[i + 1] += before[i];
    layout->whole_bytes = WICK_MAX(layout->whole_bytes, before[i] + born[i]);
    layout->constant_bytes += wick_eu_constant_bytes(layout->machine->model, whole) +
                              (layer->table ? layer->table->size : 0);
  }
}

wick_eu_layout *wick_eu_lay_out(wick_context *ctx, wick_eu_machine *machine, wick_eu_network *net,
                                bool is_tight, int64_t spill_bytes) {
  wick_eu_layout *layout = WICK_NEW(ctx, wick_eu_layout, 1);
  *layout = (wick_eu_layout){ctx, machine, net, WICK_NEW(ctx, wick_eu_place, net->buffers.count),
                             WICK_NEW(ctx, int64_t, net->layers.count + 2)};
  WICK_EACH(each, net->buffers) {
    const wick_eu_buffer *buffer = *each;
    bool is_slow = buffer->is_input || buffer->is_output || buffer->size > spill_bytes;
    int region = buffer->parcel ? WICK_NPU_CONSTANTS
                 : is_slow      ? WICK_NPU_SCRATCH
                                : machine->fast_region;
    layout->places[buffer->index] = (wick_eu_place){region, .is_bricked = buffer->width > 1};
  }
  WICK_EACH(buffer, net->buffers)
    choose_format(layout, *buffer, is_tight);
  count_bytes(layout);
  return layout;
}

bool wick_eu_same_layout(const wick_eu_layout *a, const wick_eu_layout *b) {
  for (size_t i = 0; i < a->net->buffers.count; i++)
    if (a->places[i].region != b->places[i].region ||
        a->places[i].is_bricked != b->places[i].is_bricked)
      return false;
  return true;
}
