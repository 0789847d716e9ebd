/* The walk through a stream, and the registers that mean the same in every family. */
#include "ethosu/decoder.h"

enum { KERNEL_QUEUE = 2, MAX_MAP_BYTES = WICK_NPU_MAX_BYTES / 4 };

/* Memory */

wick_npu_span wick_npu_span_of(wick_npu_decoder *d, const char *subject, int region, int64_t start,
                               int64_t end) {
  wick_npu_loader *loader = d->loader;
  const size_t sizes[] = {loader->binary->constants_size, loader->binary->scratch_size,
                          loader->binary->fast_scratch_size, WICK_NPU_TABLES_SIZE};
  if (start < 0 || (region <= WICK_NPU_TABLES && (uint64_t)end > sizes[region]))
    wick_npu_invalid(loader, subject, "reaches outside its region");
  if (end > WICK_NPU_MAX_BYTES)
    wick_npu_unsupported(loader, "a region of more than 1 GiB");
  if (loader->failed)
    return (wick_npu_span){0};
  if (loader->program.extents[region] < end)
    loader->program.extents[region] = (uint32_t)end;
  return (wick_npu_span){region, (uint32_t)start, (uint32_t)(end - start)};
}

int wick_npu_region_of(wick_npu_decoder *d, wick_npu_code code) {
  int region = field(d, code, 0, 3);
  if (region < WICK_NPU_REGIONS)
    return region;
  wick_npu_invalid(d->loader, wick_npu_code_name(code),
                   "names a region that the runtime does not give to the driver");
  return 0;
}

wick_npu_streams wick_npu_streams_of(wick_npu_decoder *d, const char *subject, wick_npu_code region,
                                     const wick_npu_stream_registers *r, int count) {
  wick_npu_streams streams = {count};
  for (int i = 0; i < count; i++) {
    int64_t start = address_of(d, r[i].base), length = get(d, r[i].length).payload;
    require_aligned(d, subject, start | length, WICK_NPU_ALIGNMENT);
    if (!length)
      bad_value(d, r[i].length);
    streams.spans[i] =
        wick_npu_span_of(d, subject, wick_npu_region_of(d, region), start, start + length);
  }
  return streams;
}

/* Feature maps */

#define MAP_REGISTERS(MAP, bit)                                                                    \
  {                                                                                                \
    "the " #MAP, NPU_##MAP##_PRECISION, NPU_##MAP##_ZERO_POINT, NPU_##MAP##_REGION,                \
        NPU_##MAP##_WIDTH0_M1, NPU_##MAP##_BASE0, bit                                              \
  }
const wick_npu_map_registers wick_npu_ifm = MAP_REGISTERS(IFM, 2),
                             wick_npu_ifm2 = MAP_REGISTERS(IFM2, 2),
                             wick_npu_ofm = MAP_REGISTERS(OFM, 1);

wick_npu_map wick_npu_typed_map(wick_npu_decoder *d, const wick_npu_map_registers *r,
                                wick_npu_shape shape) {
  static const wick_dtype types[] = {WICK_I8, WICK_I16, WICK_I32, WICK_I64};
  wick_dtype type = types[field(d, r->precision, r->first_precision_bit, 2)];
  bool is_signed = field(d, r->precision, 0, 1);
  if (!is_signed && type != WICK_I8)
    wick_npu_unsupported(d->loader, "an unsigned feature map of more than 8 bits");
  if (type == WICK_I64 && d->model->product != WICK_ETHOS_U85)
    wick_npu_unsupported(d->loader, "a feature map of 64 bits");
  return (wick_npu_map){r->name, .type = is_signed ? type : WICK_U8, .height = shape.height,
                        .width = shape.width, .depth = shape.depth};
}

int32_t wick_npu_zero_point_of(wick_npu_decoder *d, const wick_npu_map_registers *r,
                               wick_dtype type) {
  if (wick_dtype_size(type) > 2)
    return 0;
  int32_t zero_point = number_of(d, r->zero_point, type);
  if (zero_point < wick_npu_least(type) || zero_point > wick_npu_greatest(type))
    bad_value(d, r->zero_point);
  return zero_point;
}

/* Tiles 0 and 2 lie to the left of 1 and 3. Each column has its own dividing row. */
static wick_npu_tile tile_of(wick_npu_decoder *d, const wick_npu_map_registers *r,
                             const wick_npu_map *map, int i) {
  bool right = i & 1, lower = i & 2;
  int x = (int)wick_saturate(value_of(d, r->width0) + 1, 0, map->width);
  int y = (int)wick_saturate(value_of(d, r->width0 + 1 + right) + 1, 0, map->height);
  return (wick_npu_tile){.y = lower ? y : 0,
                         .x = right ? x : 0,
                         .height = lower ? map->height - y : y,
                         .width = right ? map->width - x : x};
}

/* Widens [*start, *end) by `steps` of `stride`. */
static void reach(int64_t *start, int64_t *end, int steps, int64_t stride) {
  if (stride < 0)
    *start += steps * stride;
  else
    *end += steps * stride;
}

typedef struct strides {
  int64_t row, pixel, brick;
} strides;

/* Gives `map`, which has its tiles but not their offsets, its place. */
static void place_tiles(wick_npu_decoder *d, wick_npu_map *map, int region, const int64_t *starts,
                        strides s) {
  int size = (int)wick_dtype_size(map->type), alignment = map->bricked ? WICK_NPU_ALIGNMENT : size;
  if ((int64_t)map->height * map->width > MAX_MAP_BYTES / size / map->depth)
    wick_npu_unsupported(d->loader, "a feature map of more than 256 MiB");
  require_aligned(d, map->name, s.row | s.pixel | s.brick, alignment);
  int64_t first = map->tile_count ? INT64_MAX : 0, last = 0;
  for (int i = 0; i < map->tile_count && !d->loader->failed; i++) {
    wick_npu_tile *tile = &map->tiles[i];
    int64_t start = starts[i], end = start + size;
    require_aligned(d, map->name, start, alignment);
    tile->offset = (uint32_t)start;
    reach(&start, &end, tile->height - 1, s.row);
    reach(&start, &end, tile->width - 1, s.pixel);
    reach(&start, &end, (map->depth - 1) / WICK_BRICK, s.brick);
    reach(&start, &end, (map->depth - 1) % WICK_BRICK, size);
    first = start < first ? start : first;
    last = end > last ? end : last;
  }
  map->extent = wick_npu_span_of(d, map->name, region, first, last);
  /* A stride that is ever taken lies within the extent, so it fits. */
  map->row = map->height > 1 ? (int32_t)s.row : 0;
  map->pixel = map->width > 1 ? (int32_t)s.pixel : 0;
  map->brick = (int32_t)s.brick;
}

void wick_npu_place_map(wick_npu_decoder *d, const wick_npu_map_registers *r, wick_npu_map *map) {
  int brick_size = WICK_BRICK * (int)wick_dtype_size(map->type);
  if (field(d, r->precision, 7, 1))
    bad_value(d, r->precision);
  map->bricked = field(d, r->precision, 6, 1);
  strides s = {.pixel = stride_of(d, r->base0 + 4)};
  s.row = stride_of(d, r->base0 + 5);
  s.brick = map->bricked ? stride_of(d, r->base0 + 6) : brick_size;
  if (map->bricked && s.pixel != brick_size && map->width > 1)
    wick_npu_unsupported(d->loader, "an NHCWB16 feature map with gaps between its pixels");
  if (s.brick < brick_size || s.brick > WICK_NPU_MAX_BYTES)
    bad_value(d, r->base0 + 6);

  int64_t starts[4];
  for (int i = 0; i < 4; i++) {
    wick_npu_tile tile = tile_of(d, r, map, i);
    if (tile.height && tile.width) {
      starts[map->tile_count] = address_of(d, r->base0 + i);
      map->tiles[map->tile_count++] = tile;
    }
  }
  place_tiles(d, map, wick_npu_region_of(d, r->region), starts, s);
}

void wick_npu_place_at(wick_npu_decoder *d, wick_npu_map *map, int region, int64_t start,
                       int64_t row, int64_t pixel) {
  if (map->width > 1 && (pixel > WICK_NPU_MAX_BYTES || pixel < -WICK_NPU_MAX_BYTES))
    wick_npu_invalid(d->loader, map->name, "reaches outside its region");
  map->tiles[map->tile_count++] = (wick_npu_tile){.height = map->height, .width = map->width};
  place_tiles(d, map, region, &start,
              (strides){row, pixel, WICK_BRICK * (int64_t)wick_dtype_size(map->type)});
}

wick_npu_map wick_npu_input_of(wick_npu_decoder *d, const wick_npu_map_registers *r,
                               wick_npu_shape shape) {
  wick_npu_map map = wick_npu_typed_map(d, r, shape);
  map.zero_point = wick_npu_zero_point_of(d, r, map.type);
  wick_npu_place_map(d, r, &map);
  return map;
}

/* Operations */

int wick_npu_dma_length(wick_npu_decoder *d) {
  int64_t length = address_of(d, NPU_DMA0_LEN);
  if (!length)
    bad_value(d, NPU_DMA0_LEN);
  /* Placing it refuses a length that is too great. */
  return (int)wick_saturate(length, 1, WICK_NPU_MAX_BYTES);
}

void wick_npu_decode_clamp(wick_npu_decoder *d, wick_npu_operation *op, wick_dtype type) {
  int32_t least = wick_npu_least(type), greatest = wick_npu_greatest(type);
  wick_npu_activation *a = &op->activation;
  a->min = (int32_t)wick_saturate(number_of(d, NPU_ACTIVATION_MIN, type), least, greatest);
  a->max = (int32_t)wick_saturate(number_of(d, NPU_ACTIVATION_MAX, type), least, greatest);
  if (a->min > a->max)
    bad_value(d, NPU_ACTIVATION_MAX);
}

/* One axis of a window. The IFM's extent has no register: it is what the outputs need. */
typedef struct window_axis {
  int size, stride, dilation, pad_before, pad_after, extent;
} window_axis;

static window_axis axis_of(wick_npu_decoder *d, bool vertical, int outputs) {
  wick_npu_code kernel = vertical ? NPU_KERNEL_HEIGHT_M1 : NPU_KERNEL_WIDTH_M1;
  int reach_m1 = value_of(d, kernel);
  window_axis axis = {.stride = 1 + field(d, NPU_KERNEL_STRIDE, vertical, 1) +
                                2 * field(d, NPU_KERNEL_STRIDE, vertical ? 9 : 6, 1),
                      .dilation = 1 + field(d, NPU_KERNEL_STRIDE, 3 + vertical, 1),
                      .pad_before = value_of(d, vertical ? NPU_IFM_PAD_TOP : NPU_IFM_PAD_LEFT),
                      .pad_after = value_of(d, vertical ? NPU_IFM_PAD_BOTTOM : NPU_IFM_PAD_RIGHT)};
  if (axis.stride > 3)
    bad_value(d, NPU_KERNEL_STRIDE);
  if (reach_m1 % axis.dilation)
    bad_value(d, kernel);
  axis.size = reach_m1 / axis.dilation + 1;
  axis.extent = (outputs - 1) * axis.stride + reach_m1 + 1 - axis.pad_before - axis.pad_after;
  axis.extent = axis.extent < 0 ? 0 : axis.extent;
  return axis;
}

wick_npu_shape wick_npu_decode_window(wick_npu_decoder *d, wick_npu_operation *op) {
  window_axis y = axis_of(d, true, op->shape.height), x = axis_of(d, false, op->shape.width);
  op->window = (wick_kernel_window){y.size, x.size, y.stride, x.stride, y.dilation, x.dilation};
  op->height = y.extent;
  op->width = x.extent;
  op->pad_top = y.pad_before;
  op->pad_left = x.pad_before;
  op->padded = y.pad_before || y.pad_after || x.pad_before || x.pad_after;
  op->part_kernel_first = op->function == WICK_NPU_CONV && field(d, NPU_KERNEL_STRIDE, 2, 1);
  if (wick_npu_kind_of(op) == WICK_NPU_POOL && (y.dilation > 1 || x.dilation > 1))
    bad_value(d, NPU_KERNEL_STRIDE);
  if (field(d, NPU_KERNEL_STRIDE, 5, 1))
    wick_npu_unsupported(d->loader, "a kernel decomposed into 4x4 parts");
  if (op->function == WICK_NPU_REDUCE_SUM && op->shape.depth != 1)
    bad_value(d, NPU_OFM_DEPTH_M1);
  if (op->function == WICK_NPU_REDUCE_SUM && (op->padded || y.size > 1 || x.size > 1))
    wick_npu_unsupported(d->loader, "a REDUCE_SUM over a window");

  op->upscale = (wick_npu_upscale)value_of(d, NPU_IFM_UPSCALE);
  if (op->upscale > WICK_NPU_UPSCALE_ZEROS)
    bad_value(d, NPU_IFM_UPSCALE);
  int factor = op->upscale ? 2 : 1;
  return (wick_npu_shape){wick_npu_parts(y.extent, factor), wick_npu_parts(x.extent, factor),
                          wick_npu_mixes_channels(op) ? value_of(d, NPU_IFM_DEPTH_M1) + 1
                                                      : op->shape.depth};
}

/* Commands */

/* The lengths in three registers, which give the width first. */
static wick_npu_shape shape_from(wick_npu_decoder *d, wick_npu_code width) {
  wick_npu_shape shape = {.width = value_of(d, width) + 1};
  shape.height = value_of(d, width + 1) + 1;
  shape.depth = value_of(d, width + 2) + 1;
  return shape;
}

static bool is_in_chain(const wick_npu_decoder *d) {
  return d->last_kernel && wick_npu_is_chained(&d->last_kernel->ofm);
}

/* An operation starts only when its queue has room. A chain takes one place. */
static void enqueue(wick_npu_decoder *d, wick_npu_operation *op, bool is_dma) {
  int *open = is_dma ? &d->open_transfers : &d->open_kernels;
  op->head = is_in_chain(d) ? d->last_kernel->head : op;
  if (op->head == op)
    *open = wick_npu_lesser(*open, (is_dma ? d->model->dma_queue : KERNEL_QUEUE) - 1);
  else if (is_dma)
    wick_npu_invalid(d->loader, "the DMA", "interrupts a chain");
  op->open_transfers = d->open_transfers;
  op->open_kernels = op->head == op ? d->open_kernels : op->head->open_kernels;
  *open += op->head == op;
}

static void add_operation(wick_npu_decoder *d, wick_npu_command command) {
  wick_npu_loader *loader = d->loader;
  wick_npu_program *program = &loader->program;
  wick_npu_operation *op = wick_npu_allocate(loader, sizeof *op);
  if (!op)
    return;
  op->previous = program->last;
  if (program->last)
    program->last->next = op;
  else
    program->first = op;
  program->last = op;
  op->offset = loader->offset;
  op->layout = (wick_npu_layout){{WICK_NPU_HEIGHT, WICK_NPU_WIDTH, WICK_NPU_DEPTH}};

  bool is_dma = command.code == NPU_DMA_START;
  enqueue(d, op, is_dma);
  if (!is_dma) {
    op->shape = shape_from(d, NPU_OFM_WIDTH_M1);
    op->block = shape_from(d, NPU_OFM_BLK_WIDTH_M1);
    op->ifm_block_depth = op->block.depth;
    op->block_dependency = value_of(d, NPU_BLOCKDEP);
    op->a_scale = op->b_scale = op->scale = (wick_npu_scale){1};
  }
  if (d->model->product == WICK_ETHOS_U85)
    wick_npu_decode_u85(d, command, op);
  else
    wick_npu_decode_u55(d, command, op);
  if (op->ofm.tile_count && op->ofm.extent.region == WICK_NPU_CONSTANTS)
    wick_npu_invalid(loader, "the operation", "writes to the constants");
  if (!is_dma && !loader->failed && wick_npu_check_block(loader, op))
    d->last_kernel = op;
}

static void obey(wick_npu_decoder *d, wick_npu_command command) {
  switch (command.code) {
  case NPU_CONV:
  case NPU_DEPTHWISE:
  case NPU_POOL:
  case NPU_ELEMENTWISE:
  case NPU_RESIZE:
  case NPU_DMA_START: add_operation(d, command); break;
  case NPU_DMA_WAIT:
    d->open_transfers = wick_npu_lesser(d->open_transfers, command.parameter);
    break;
  case NPU_KERNEL_WAIT:
    if (is_in_chain(d))
      wick_npu_invalid(d->loader, "the KERNEL_WAIT", "interrupts a chain");
    d->open_kernels = wick_npu_lesser(d->open_kernels, command.parameter);
    break;
  case NPU_BRANCH: wick_npu_unsupported(d->loader, "a branch"); break;
  case NPU_IRQ:
  case NPU_PMU_MASK: break;
  default: d->registers[command.code] = command; break;
  }
}

bool wick_npu_decode(wick_npu_loader *loader) {
  const wick_npu_stream *stream = &loader->program.stream;
  wick_npu_decoder d = {loader, stream->model};
  for (uint32_t next = 0; next < stream->size && !loader->failed;) {
    wick_npu_command command;
    loader->offset = next;
    const char *problem = wick_npu_read_command(stream, &next, &command);
    if (problem)
      return wick_npu_invalid(loader, "the command", problem);
    if (command.code == NPU_STOP)
      return !is_in_chain(&d) || wick_npu_invalid(loader, "the STOP", "interrupts a chain");
    obey(&d, command);
  }
  return wick_npu_invalid(loader, "the stream", "ends without a STOP");
}
