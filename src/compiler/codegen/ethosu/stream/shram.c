/* Two banks are for outputs, and the last two for tables. Inputs take banks from the start and
 * accumulators from the end, each for two blocks, and in groups whose size depends on the type. */
#include "compiler/codegen/ethosu/stream/shram.h"

#include "compiler/codegen/ethosu/network.h"
#include "ethosu/blocks.h"

enum { BANK = 1024, OUTPUT_BANKS = 2 };

static int group_of(const wick_npu_model *model, int bits) {
  static const int groups[][3] = {{2, 4, 4}, {2, 4, 8}, {4, 8, 12}, {8, 16, 20}};
  return groups[(model->macs > 32) + (model->macs > 64) + (model->macs > 128)]
               [(bits > 16) + (bits > 32)];
}

static int banks_for(const wick_npu_model *model, int64_t bytes, int bits) {
  return (int)wick_round_up(2 * wick_divide_up(bytes, BANK), group_of(model, bits));
}

int wick_eu_job_depth(const wick_npu_operation *op) {
  if (!wick_npu_mixes_channels(op))
    return op->block.depth;
  return (int)wick_round_up(WICK_MIN(op->ifm.depth, op->ifm_block_depth),
                            op->ifm.type == WICK_I16 ? 4 : 8);
}

static int64_t input_length(const wick_npu_operation *op, int outputs, int stride, int reach,
                            int unit) {
  int length = (outputs - 1) * stride + WICK_MIN(reach, WICK_NPU_SUB_KERNEL);
  return wick_round_up(op->upscale ? length / 2 + 1 : length, unit);
}

static int input_banks(const wick_npu_model *model, const wick_npu_operation *op) {
  const wick_kernel_window *w = &op->window;
  int size = wick_eu_size_of(op->ifm.type);
  int64_t height = input_length(op, op->block.height, w->stride_y,
                                wick_eu_reach(w->height, w->dilation_y), op->micro_block.height);
  int64_t width = input_length(op, op->block.width, w->stride_x,
                               wick_eu_reach(w->width, w->dilation_x), op->micro_block.width);
  return banks_for(model, height * width * wick_round_up(wick_eu_job_depth(op) * size, 8),
                   8 * size);
}

static int accumulator_banks(const wick_npu_model *model, const wick_npu_operation *op) {
  bool is_one_row = op->shape.height == 1 && op->window.height == 1 && op->micro_block.height == 2;
  int64_t count =
      (is_one_row ? 1 : op->block.height) * op->block.width * wick_round_up(op->block.depth, 8);
  return banks_for(model, count * op->accumulators.bits / 8, op->accumulators.bits);
}

bool wick_eu_set_block(const wick_npu_model *model, wick_npu_operation *op, wick_npu_shape block) {
  op->block = block;
  op->ifm_block_depth = !wick_npu_mixes_channels(op)                        ? block.depth
                        : op->ifm.type == WICK_I16 || op->part_kernel_first ? 16
                                                                            : 32;
  int end = model->shram_kib - (op->overwrites_tables ? 0 : WICK_NPU_TABLES_SIZE / BANK);
  int inputs = input_banks(model, op), input_end = OUTPUT_BANKS + inputs;
  if (wick_npu_kind_of(op) != WICK_NPU_ELEMENTWISE) {
    op->shram = (wick_npu_shram){0, input_end, end - accumulator_banks(model, op)};
    return input_end <= op->shram.accumulator_start;
  }
  /* Vela leaves room for a second operand even where there is none. */
  op->shram = (wick_npu_shram){input_end, end, end};
  return input_end + (op->ifm.is_scalar || op->ifm2.is_scalar ? 0 : inputs) <= end;
}
