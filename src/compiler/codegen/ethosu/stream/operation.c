#include "compiler/codegen/ethosu/stream/operation.h"

#include "compiler/codegen/ethosu/stream/shram.h"

wick_eu_rows wick_eu_rows_of_view(const wick_eu_layer *layer, int view, wick_eu_rows result) {
  int height = layer->views[view].shape.height;
  if (view == WICK_EU_OFM)
    return result;
  if (height == 1)
    return (wick_eu_rows){0, 1};
  if (layer->upscales)
    return (wick_eu_rows){result.start / 2, (result.end + 1) / 2};
  const wick_kernel_window *w = &layer->window;
  int end = (result.end - 1) * w->stride_y + wick_eu_reach(w->height, w->dilation_y);
  return (wick_eu_rows){WICK_MAX(result.start * w->stride_y - layer->pad_top, 0),
                        WICK_MIN(end - layer->pad_top, height)};
}

int64_t wick_eu_row_bytes(const wick_eu_buffer *buffer, bool is_bricked) {
  return is_bricked
             ? wick_round_up(buffer->depth, WICK_BRICK) * buffer->width * buffer->element_size
             : buffer->row_size;
}

int64_t wick_eu_placed_bytes(const wick_eu_buffer *buffer, wick_eu_place place) {
  return wick_eu_aligned(wick_eu_row_bytes(buffer, place.is_bricked) *
                         (place.ring_rows ? place.ring_rows : buffer->rows));
}

/* ---- Maps ---- */

static wick_npu_map map_of(const wick_eu_view *view, wick_eu_place place, wick_eu_rows rows,
                           int first_channel, int channels) {
  const wick_eu_buffer *b = view->buffer;
  int size = wick_eu_size_of(view->type);
  wick_npu_map map = {.extent.region = place.region,
                      .type = view->type,
                      .zero_point = view->zero_point,
                      .height = rows.end - rows.start,
                      .width = view->shape.width,
                      .depth = channels,
                      .bricked = place.is_bricked,
                      .row = (int32_t)view->row,
                      .pixel = (int32_t)view->pixel,
                      .brick = WICK_BRICK * size,
                      .is_scalar = view->is_scalar,
                      .scalar = view->scalar};
  if (!b)
    return map;
  int64_t offset = view->offset + rows.start * view->row + (int64_t)first_channel * size;
  int64_t row = offset / b->row_size, within = offset % b->row_size;
  int64_t row_bytes = wick_eu_row_bytes(b, place.is_bricked);
  if (b->has_rows || place.is_bricked)
    map.row = (int32_t)row_bytes;
  if (place.is_bricked) {
    int64_t pixel_size = (int64_t)b->depth * size;
    map.pixel = WICK_BRICK * size;
    map.brick = map.pixel * b->width;
    within = within / pixel_size * map.pixel + within % pixel_size / map.pixel * map.brick;
  }
  row = place.ring_rows ? row % place.ring_rows : row;
  int above = place.ring_rows ? WICK_MIN(map.height, place.ring_rows - (int)row) : map.height;
  map.tiles[map.tile_count++] =
      (wick_npu_tile){(uint32_t)(place.offset + row * row_bytes + within), 0, 0, above, map.width};
  if (above < map.height)
    map.tiles[map.tile_count++] =
        (wick_npu_tile){(uint32_t)(place.offset + within), above, 0, map.height - above, map.width};
  return map;
}

static wick_npu_map map_of_piece(wick_eu_piece p, int index, const wick_eu_place *places,
                                 bool takes_all_channels) {
  const wick_eu_view *view = &p.layer->views[index];
  wick_eu_rows rows =
      wick_eu_rows_of_view(p.layer, index, (wick_eu_rows){p.first_row, p.first_row + p.rows});
  bool is_whole = takes_all_channels || view->shape.depth == 1;
  return map_of(view, places[index], rows, is_whole ? 0 : p.first_channel,
                is_whole ? view->shape.depth : p.channels);
}

/* ---- Sums as convolutions ---- */

bool wick_eu_can_filter(const wick_eu_layer *layer, const wick_eu_place places[WICK_EU_VIEWS]) {
  if (!layer->filter || !wick_eu_is_elementwise(layer))
    return false;
  wick_eu_piece first = {layer, 0, 1, 0, layer->views[WICK_EU_OFM].shape.depth};
  wick_npu_map a = map_of_piece(first, WICK_EU_IFM, places, false);
  wick_npu_map b = map_of_piece(first, WICK_EU_IFM2, places, false);
  return a.extent.region == b.extent.region && a.bricked == b.bricked && a.pixel == b.pixel &&
         a.brick == b.brick;
}

/* The second operand becomes the lower tile, as if a rolling buffer wrapped round to it. */
static void filter_operands(wick_npu_operation *op) {
  op->function = WICK_NPU_DEPTHWISE;
  op->window.height = op->ifm.height = op->ifm.tile_count = 2;
  op->ifm.tiles[1] = op->ifm2.tiles[0];
  op->ifm.tiles[1].y = 1;
  op->ifm2 = (wick_npu_map){0};
  op->a_scale = op->b_scale = (wick_npu_scale){1};
}

/* ---- Operations ---- */

int wick_eu_pad_after(const wick_npu_operation *op, int axis) {
  const wick_kernel_window *w = &op->window;
  return axis == WICK_NPU_HEIGHT ? (op->shape.height - 1) * w->stride_y - op->pad_top - op->height +
                                       wick_eu_reach(w->height, w->dilation_y)
                                 : (op->shape.width - 1) * w->stride_x - op->pad_left - op->width +
                                       wick_eu_reach(w->width, w->dilation_x);
}

static void place_window(wick_npu_operation *op, wick_eu_piece p) {
  op->upscale = p.layer->upscales ? WICK_NPU_UPSCALE_NEAREST : WICK_NPU_UPSCALE_NONE;
  op->height = op->upscale ? op->shape.height : op->ifm.height;
  op->width = op->upscale ? op->shape.width : op->ifm.width;
  op->pad_top = WICK_MAX(p.layer->pad_top - p.first_row * op->window.stride_y, 0);
  op->pad_left = p.layer->pad_left;
  op->padded = op->pad_top || op->pad_left || wick_eu_pad_after(op, WICK_NPU_HEIGHT) ||
               wick_eu_pad_after(op, WICK_NPU_WIDTH);
  if (op->function == WICK_NPU_AVERAGE_POOL && !op->padded)
    op->function = WICK_NPU_SUM_POOL;
}

wick_npu_operation wick_eu_operation_of(const wick_npu_model *model, wick_eu_piece piece,
                                        const wick_eu_place places[WICK_EU_VIEWS]) {
  const wick_eu_layer *layer = piece.layer;
  wick_dtype type = layer->views[WICK_EU_OFM].type;
  wick_npu_operation op = {
      .function = layer->function,
      .micro_block = model->micro_blocks[0],
      .accumulators.bits = layer->accumulator_bits,
      .overwrites_tables = wick_eu_blocks_take_tables(model) && !layer->table,
      .scale = layer->scale,
      .activation = {.min = WICK_MAX(layer->min, wick_npu_least(type)),
                     .max = WICK_MIN(layer->max, wick_npu_greatest(type))},
      .layout = {{WICK_NPU_HEIGHT, WICK_NPU_WIDTH, WICK_NPU_DEPTH}},
      .window = layer->window,
      .a_scale = layer->a_scale,
      .b_scale = layer->b_scale,
  };
  if (layer->table)
    op.activation.table_kind = type == WICK_I16 ? WICK_NPU_TABLE_16 : WICK_NPU_TABLE_8;
  op.ofm = map_of_piece(piece, WICK_EU_OFM, places, false);
  op.shape = wick_npu_shape_of(&op.ofm);
  op.ifm = map_of_piece(piece, WICK_EU_IFM, places, wick_npu_mixes_channels(&op));
  if (layer->views[WICK_EU_IFM2].shape.depth)
    op.ifm2 = map_of_piece(piece, WICK_EU_IFM2, places, false);
  if (piece.is_filtered)
    filter_operands(&op);
  if (wick_npu_kind_of(&op) != WICK_NPU_ELEMENTWISE)
    place_window(&op, piece);
  return op;
}
