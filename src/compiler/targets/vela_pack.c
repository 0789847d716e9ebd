/* ExecuTorch's container for Vela's output: named blocks, each aligned to 16 bytes. */
#include <string.h>

#include "base/text.h"
#include "compiler/targets/vela.h"

enum { NAME_BYTES = 16, RESERVED_BYTES = 12, BLOCK_ALIGNMENT = 16 };

static const uint8_t zeros[BLOCK_ALIGNMENT];

static void put_word(wick_text *out, int64_t value) {
  if (value > UINT32_MAX)
    wick_fail(out->ctx, WICK_UNSUPPORTED, "the NPU would need over 4 GiB; split the model");
  for (int shift = 0; shift < 32; shift += 8)
    wick_append(out, &(uint8_t){(uint8_t)((uint32_t)value >> shift)}, 1);
}

static void put_block(wick_text *out, const char *name, const void *data, size_t size) {
  wick_append(out, name, strlen(name));
  wick_append(out, zeros, NAME_BYTES - strlen(name));
  put_word(out, (int64_t)size);
  wick_append(out, zeros, RESERVED_BYTES);
  wick_append(out, data, size);
  wick_append(out, zeros, -size % BLOCK_ALIGNMENT);
}

static void put_tensors(wick_text *out, const char *name, wick_vela_tensors tensors) {
  wick_text table = {out->ctx};
  put_word(&table, (int64_t)tensors.count);
  WICK_EACH(tensor, tensors) {
    for (int axis = 0; axis < WICK_VELA_RANK; axis++)
      put_word(&table, tensor->shape[axis]);
    put_word(&table, tensor->element_size);
    put_word(&table, tensor->offset);
    put_word(&table, tensor->region);
  }
  put_block(out, name, table.data, table.size);
}

wick_bytes wick_vela_pack(wick_context *ctx, const wick_vela_result *result) {
  /* In Vela's .npz, which ExecuTorch packs, no weights become one zero byte. */
  wick_bytes weights = result->weights.size ? result->weights : (wick_bytes){zeros, 1};
  wick_text out = {ctx}, scratch_size = {ctx};
  put_word(&scratch_size, result->scratch_bytes);

  put_block(&out, "vela_bin_stream", zeros, 0);
  put_block(&out, "cmd_data", result->commands.data, result->commands.size);
  put_block(&out, "weight_data", weights.data, weights.size);
  put_block(&out, "scratch_size", scratch_size.data, scratch_size.size);
  put_tensors(&out, "inputs", result->inputs);
  put_tensors(&out, "outputs", result->outputs);
  put_block(&out, "vela_end_stream", zeros, 0);
  return (wick_bytes){(const uint8_t *)out.data, out.size};
}
