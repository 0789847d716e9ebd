/* Each operation sets the registers that Vela's API would, and to the same values, whether or not
 * the emulator needs them. */
#include "compiler/codegen/ethosu/stream/writer.h"

#include <string.h>

#include "compiler/codegen/ethosu/stream/operation.h"
#include "compiler/codegen/ethosu/stream/shram.h"
#include "ethosu/decoder.h"

enum { LONGEST_STREAM = 1 << 24 };

/* ---- Commands ---- */

static void put(wick_eu_writer *w, wick_npu_code code, int parameter) {
  WICK_PUSH(w->ctx, &w->words, wick_npu_encode(code, parameter & 0xffff));
}

static void set_long(wick_eu_writer *w, wick_npu_code code, int parameter, uint32_t payload) {
  wick_npu_command *known = &w->registers[code];
  if (known->code == code && known->parameter == (uint16_t)parameter && known->payload == payload)
    return;
  *known = (wick_npu_command){code, (uint16_t)parameter, payload};
  put(w, code, parameter);
  if (code >= NPU_FIRST_WITH_PAYLOAD)
    WICK_PUSH(w->ctx, &w->words, payload);
}

static void set(wick_eu_writer *w, wick_npu_code code, int parameter) {
  set_long(w, code, parameter, 0);
}

/* Or a stride, which may be negative. Both have 40 bits. */
static void set_address(wick_eu_writer *w, wick_npu_code code, int64_t address) {
  set_long(w, code, address < 0 ? 0xff : 0, (uint32_t)address);
}

static void set_shape(wick_eu_writer *w, wick_npu_code width, wick_npu_shape shape) {
  set(w, width, shape.width - 1);
  set(w, width + 1, shape.height - 1);
  set(w, width + 2, shape.depth - 1);
}

/* ---- Feature maps ---- */

static int rounding_bits(wick_rounding rounding) {
  return rounding == WICK_ROUND_DOUBLE ? 0 : 2 << 14;
}

static void set_map(wick_eu_writer *w, const wick_npu_map_registers *r, const wick_npu_map *map,
                    int further_precision) {
  int size = wick_eu_size_of(map->type);
  set(w, r->precision,
      (map->type != WICK_U8) | size / 2 << r->first_precision_bit | map->bricked << 6 |
          further_precision);
  set(w, r->zero_point, map->zero_point);
  if (map->is_scalar)
    return;
  set(w, r->region, map->extent.region);
  for (int i = 0; i < 4; i++)
    set_address(w, r->base0 + i, i % 2 ? 0 : map->tiles[i / 2].offset);
  set_address(w, r->base0 + 4, map->pixel);
  set_address(w, r->base0 + 5, map->row);
  set_address(w, r->base0 + 6, map->bricked ? map->brick : size);
  set(w, r->width0, map->width - 1);
  set(w, r->width0 + 1, map->tiles[0].height - 1);
  set(w, r->width0 + 2, map->tiles[0].height - 1);
}

static void set_ifm(wick_eu_writer *w, const wick_npu_map *map, int further_precision) {
  set_map(w, &wick_npu_ifm, map, further_precision);
  set(w, NPU_IFM_DEPTH_M1, map->depth - 1);
}

static void set_output(wick_eu_writer *w, const wick_npu_operation *op, bool has_global_scale) {
  enum { FIRST_TABLE = 16 };
  const wick_npu_activation *a = &op->activation;
  bool rounds = has_global_scale || op->function == WICK_NPU_SHR ||
                wick_npu_kind_of(op) != WICK_NPU_ELEMENTWISE;
  set_map(w, &wick_npu_ofm, &op->ofm,
          has_global_scale << 8 | (rounds ? rounding_bits(op->scale.rounding) : 0));
  set_shape(w, NPU_OFM_WIDTH_M1, op->shape);
  set(w, NPU_ACTIVATION,
      a->table_kind ? FIRST_TABLE + (int)a->table_span.offset / WICK_EU_TABLE_SLOT : 0);
  set(w, NPU_ACTIVATION_MIN, WICK_MAX(a->min, INT16_MIN));
  set(w, NPU_ACTIVATION_MAX, WICK_MIN(a->max, INT16_MAX));
}

static void set_scale(wick_eu_writer *w, wick_npu_code code, wick_npu_scale scale) {
  set_long(w, code, scale.shift, scale.multiplier);
}

/* ---- Convolutions and pools ---- */

static void set_window(wick_eu_writer *w, const wick_npu_operation *op) {
  const wick_kernel_window *k = &op->window;
  int x = k->stride_x - 1, y = k->stride_y - 1;
  set(w, NPU_IFM_PAD_TOP, op->pad_top);
  set(w, NPU_IFM_PAD_LEFT, op->pad_left);
  set(w, NPU_IFM_PAD_BOTTOM, wick_eu_pad_after(op, WICK_NPU_HEIGHT));
  set(w, NPU_IFM_PAD_RIGHT, wick_eu_pad_after(op, WICK_NPU_WIDTH));
  set(w, NPU_KERNEL_HEIGHT_M1, (k->height - 1) * k->dilation_y);
  set(w, NPU_KERNEL_WIDTH_M1, (k->width - 1) * k->dilation_x);
  set(w, NPU_KERNEL_STRIDE,
      x % 2 | y % 2 << 1 | op->part_kernel_first << 2 | (k->dilation_x - 1) << 3 |
          (k->dilation_y - 1) << 4 | x / 2 << 6 | y / 2 << 9);
}

/* A core without channels gets an empty stream. */
static void set_streams(wick_eu_writer *w, wick_npu_code region, const wick_npu_stream_registers *r,
                        const wick_npu_streams *streams) {
  set(w, region, streams->spans[0].region);
  for (int core = 0; core < w->model->weight_streams; core++) {
    bool is_idle = core >= streams->count;
    set_address(w, r[core].base, streams->spans[is_idle ? 0 : core].offset);
    set_address(w, r[core].length, is_idle ? 0 : streams->spans[core].size);
  }
}

static void set_convolution(wick_eu_writer *w, const wick_npu_operation *op) {
  static const wick_npu_stream_registers weights[] = {{NPU_WEIGHT_BASE, NPU_WEIGHT_LENGTH},
                                                      {NPU_WEIGHT1_BASE, NPU_WEIGHT1_LENGTH}};
  static const wick_npu_stream_registers scales[] = {{NPU_SCALE_BASE, NPU_SCALE_LENGTH},
                                                     {NPU_SCALE1_BASE, NPU_SCALE1_LENGTH}};
  set_output(w, op, false);
  set_streams(w, NPU_WEIGHT_REGION, weights, &op->weights);
  set_streams(w, NPU_SCALE_REGION, scales, &op->scales);
}

static void set_pool(wick_eu_writer *w, const wick_npu_operation *op) {
  bool is_scaled = op->function == WICK_NPU_SUM_POOL || op->function == WICK_NPU_REDUCE_SUM;
  set_output(w, op, is_scaled);
  if (is_scaled)
    set_scale(w, NPU_OFM_SCALE, op->scale);
}

/* ---- Elementwise operations ---- */

/* Returns what IFM_PRECISION has to say of them. */
static int set_operand_scales(wick_eu_writer *w, const wick_npu_operation *op) {
  bool has_long_scale = op->a_scale.early || op->b_scale.early;
  wick_npu_scale first = op->b_scale.early ? op->b_scale : op->a_scale;
  set_scale(w, NPU_OPA_SCALE, first);
  set_address(w, NPU_OPB_SCALE, has_long_scale ? 0 : op->b_scale.multiplier);
  return has_long_scale ? (op->a_scale.early ? 1 : 2) << 8 | rounding_bits(first.rounding) : 0;
}

/* Only IFM2 can be broadcast, so the operands may have to change places. */
static void set_elementwise(wick_eu_writer *w, const wick_npu_operation *op) {
  enum { REVERSED = 0x40, SCALAR = 0x80 };
  bool is_sum = op->function == WICK_NPU_ADD || op->function == WICK_NPU_SUB;
  bool is_reversed =
      op->ifm.is_scalar || !wick_npu_same_shape(wick_npu_shape_of(&op->ifm), op->shape);
  const wick_npu_map *second = is_reversed ? &op->ifm : &op->ifm2;
  set_ifm(w, is_reversed ? &op->ifm2 : &op->ifm, is_sum ? set_operand_scales(w, op) : 0);
  set_output(w, op, op->function <= WICK_NPU_SUB || op->function == WICK_NPU_ABS);
  set_scale(w, NPU_OFM_SCALE, op->scale);
  if (!second->depth)
    return;
  set_map(w, &wick_npu_ifm2, second, 0);
  int axes = (second->height != op->shape.height) | (second->width != op->shape.width) << 1 |
             (second->depth != op->shape.depth) << 2;
  set(w, NPU_IFM2_BROADCAST, (second->is_scalar ? SCALAR : axes) | (is_reversed ? REVERSED : 0));
  if (second->is_scalar)
    set(w, NPU_IFM2_SCALAR, second->scalar);
  else
    set(w, NPU_IFM2_IB_START, op->shram.ifm2_start);
}

/* ---- The stream ---- */

wick_eu_writer *wick_eu_start_stream(wick_context *ctx, const wick_npu_model *model) {
  wick_eu_writer *w = WICK_NEW(ctx, wick_eu_writer, 1);
  w->ctx = ctx;
  w->model = model;
  if (model->product == WICK_ETHOS_U65)
    set(w, NPU_PARALLEL_MODE, model->weight_streams - 1);
  return w;
}

static void wait_for(wick_eu_writer *w, wick_npu_code code, const wick_eu_footprint *next) {
  int parameter = wick_eu_wait_for(code == NPU_DMA_WAIT ? &w->transfers : &w->kernels, next);
  if (parameter >= 0)
    put(w, code, parameter);
}

static void put_start(wick_eu_writer *w, wick_npu_function function) {
  function = function == WICK_NPU_SUM_POOL ? WICK_NPU_AVERAGE_POOL : function;
  if (function < WICK_NPU_MAX_POOL)
    put(w, NPU_ELEMENTWISE, (int)function);
  else if (function < WICK_NPU_CONV)
    put(w, NPU_POOL, (int)function - WICK_NPU_MAX_POOL);
  else
    put(w, function == WICK_NPU_CONV ? NPU_CONV : NPU_DEPTHWISE, 0);
}

uint32_t wick_eu_write_operation(wick_eu_writer *w, const wick_eu_placed_operation *placed) {
  const wick_npu_operation *op = &placed->op;
  wick_npu_kind kind = wick_npu_kind_of(op);
  if (kind == WICK_NPU_ELEMENTWISE) {
    set_elementwise(w, op);
  } else {
    set_ifm(w, &op->ifm, 0);
    set_window(w, op);
    (kind == WICK_NPU_POOL ? set_pool : set_convolution)(w, op);
  }
  set(w, NPU_IFM_UPSCALE, (int)op->upscale);
  set_shape(w, NPU_OFM_BLK_WIDTH_M1, op->block);
  set(w, NPU_IFM_IB_END, op->shram.ifm_end);
  set(w, NPU_AB_START, op->shram.accumulator_start);
  set(w, NPU_ACC_FORMAT,
      kind == WICK_NPU_ELEMENTWISE ? op->ifm.type == WICK_I16 : op->accumulators.bits == 40);
  set(w, NPU_BLOCKDEP,
      w->previous.op.shape.depth ? wick_eu_block_dependency(&w->previous, placed) : 0);
  w->previous = *placed;

  wick_eu_footprint footprint = wick_eu_footprint_of(w->model, op);
  wait_for(w, NPU_DMA_WAIT, &footprint);
  wick_eu_enqueue(&w->kernels, &footprint, WICK_EU_QUEUE);
  put_start(w, op->function);
  return 4 * (uint32_t)(w->words.count - 1);
}

void wick_eu_write_transfer(wick_eu_writer *w, wick_npu_span from, int region, uint32_t offset) {
  enum { SHRAM_REGION = 0x103 };
  bool is_table = region == WICK_NPU_TABLES;
  int64_t start = is_table ? w->model->shram_kib * 1024 - WICK_NPU_TABLES_SIZE : 0;
  set(w, NPU_DMA0_SRC_REGION, from.region);
  set_address(w, NPU_DMA0_SRC, from.offset);
  set(w, NPU_DMA0_DST_REGION, is_table ? SHRAM_REGION : region);
  set_address(w, NPU_DMA0_DST, start + offset);
  set_address(w, NPU_DMA0_LEN, from.size);

  wick_eu_footprint footprint = {2, 1, {{region, offset, from.size}, from}};
  wait_for(w, NPU_DMA_WAIT, &footprint);
  wait_for(w, NPU_KERNEL_WAIT, &footprint);
  wick_eu_enqueue(&w->transfers, &footprint, w->model->dma_queue);
  put(w, NPU_DMA_START, 0);
}

wick_bytes wick_eu_finish_stream(wick_context *ctx, wick_eu_writer *w) {
  enum { CONFIG_REVISION = 1 << 20, ARCHITECTURE = 0x10066001 }; /* version 1.0.6 */
  const wick_npu_model *model = w->model;
  put(w, NPU_STOP, 0xffff);
  if (4 * w->words.count >= LONGEST_STREAM)
    wick_fail(ctx, WICK_UNSUPPORTED, "its command stream would pass the NPU's 16 MiB");
  uint32_t count = (uint32_t)w->words.count, log2_macs = 0;
  while (1 << log2_macs < model->macs)
    log2_macs++;
  uint32_t header[] = {0,
                       WICK_VELA_CONFIG | CONFIG_REVISION,
                       log2_macs | (uint32_t)(model->weight_streams * model->shram_kib) << 8 |
                           (uint32_t)model->product << 28,
                       ARCHITECTURE,
                       WICK_VELA_NOP,
                       WICK_VELA_NOP,
                       WICK_VELA_NOP,
                       WICK_VELA_COMMANDS | (count >> 16) << 8 | count << 16};
  memcpy(header, "COP1", sizeof *header);
  uint32_t *payload = WICK_NEW(ctx, uint32_t, WICK_COUNT(header) + count);
  memcpy(payload, header, sizeof header);
  memcpy(payload + WICK_COUNT(header), w->words.items, count * sizeof *payload);
  return (wick_bytes){(const uint8_t *)payload, sizeof header + count * sizeof *payload};
}
