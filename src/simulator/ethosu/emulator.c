#include "simulator/ethosu/emulator.h"

#include <string.h>

#include "base/pool.h"
#include "ethosu/execution.h"
#include "simulator/kernels/integer.h"

typedef struct host {
  wick_context *ctx;
  wick_pool *pool;
} host;

static void *allocate(void *user, size_t size) {
  return wick_alloc(((host *)user)->ctx, size, 1);
}

static const void *pack(void *user, const wick_int_conv *conv) {
  return wick_pack_conv(((host *)user)->ctx, wick_best_simd(), conv);
}

static void conv(void *user, const void *packed, const wick_image_sweep *sweep) {
  wick_run_conv(packed, sweep, ((host *)user)->pool);
}

static void conv_once(void *user, const wick_int_conv *op, const wick_image_sweep *sweep) {
  host trial = {wick_context_child(((host *)user)->ctx)};
  conv(user, pack(&trial, op), sweep);
  wick_context_destroy(trial.ctx);
}

static void max_pool(wick_kernel_window window, int channels, const wick_image_sweep *sweep) {
  wick_run_max_pool(wick_best_simd(), window, channels, sweep);
}

static void add(const wick_int_add *op, const int8_t *a, const int8_t *b, int8_t *output,
                size_t count) {
  wick_run_add(wick_best_simd(), op, a, b, output, count);
}

static void rescale(const wick_int_rescale *op, const void *input, void *output, size_t count) {
  wick_run_rescale(wick_best_simd(), op, input, output, count);
}

static const wick_npu_kernels tuned_kernels = {pack, conv, conv_once, max_pool, add, rescale};

static const char *fault_text(wick_context *ctx, const wick_npu_fault *fault) {
  if (fault->offset == WICK_NPU_NO_COMMAND)
    return wick_format(ctx, "NPU binary: %s %s", fault->subject, fault->problem);
  return wick_format(ctx, "NPU command at offset 0x%x: %s %s", fault->offset, fault->subject,
                     fault->problem);
}

static _Noreturn void report(wick_context *ctx, const wick_npu_binary *binary,
                             const wick_npu_fault *fault) {
  wick_npu_stream stream;
  bool known = !wick_npu_open_stream(binary->commands, binary->commands_size, &stream);
  if (known && binary->accelerator && !wick_same(binary->accelerator, stream.model->name))
    wick_fail(ctx, WICK_BAD_INPUT,
              "the NPU command stream, from offset 0x0 on, was compiled for %s, not for %s; "
              "compile the model again",
              stream.model->name, binary->accelerator);
  if (fault->kind == WICK_NPU_INVALID)
    wick_fail(ctx, WICK_BAD_INPUT, "%s; `wick inspect` shows the commands", fault_text(ctx, fault));
  wick_fail(ctx, WICK_UNSUPPORTED,
            "%s; to run the model on this computer, compile with --delegate tosa",
            fault_text(ctx, fault));
}

wick_npu *wick_emulator_load(wick_context *ctx, const wick_npu_binary *binary, wick_pool *pool) {
  host *user = WICK_NEW(ctx, host, 1);
  *user = (host){ctx, pool ? pool : wick_pool_create(ctx, 1)};
  wick_npu_fault fault;
  wick_npu *npu =
      wick_npu_load(binary, &(wick_npu_platform){allocate, &tuned_kernels, user}, &fault);
  if (!npu)
    report(ctx, binary, &fault);
  return npu;
}

/* The word before the stream counts its words: the high byte, then the low two. */
void wick_set_stream_size(uint8_t *first_command, size_t size) {
  size_t words = size / 4;
  memcpy(first_command - 3, (uint8_t[]){words >> 16, words, words >> 8}, 3);
}

static void insert_command(wick_context *ctx, wick_npu_binary *binary, uint32_t offset,
                           uint32_t command) {
  wick_npu_stream stream;
  wick_npu_open_stream(binary->commands, binary->commands_size, &stream);
  size_t start = binary->commands_size - stream.size, at = start + offset;
  uint8_t *bytes = wick_alloc(ctx, binary->commands_size + sizeof command, 1);
  memcpy(bytes, binary->commands, at);
  memcpy(bytes + at, &command, sizeof command);
  memcpy(bytes + at + sizeof command, binary->commands + at, binary->commands_size - at);
  wick_set_stream_size(bytes + start, stream.size + sizeof command);
  binary->commands = bytes;
  binary->commands_size += sizeof command;
}

/* Gives a register another value for the operation at `offset`, which then comes a word later. */
static void set_for_operation(wick_context *ctx, wick_npu_binary *binary, uint32_t offset,
                              uint32_t setting) {
  wick_npu_stream stream;
  wick_npu_open_stream(binary->commands, binary->commands_size, &stream);
  uint32_t original = setting;
  for (uint32_t next = 0; next < offset;) {
    uint32_t word = stream.words[next / 4];
    if ((uint16_t)word == (uint16_t)setting)
      original = word;
    wick_npu_read_command(&stream, &next, &(wick_npu_command){0});
  }
  insert_command(ctx, binary, offset + 4, original);
  insert_command(ctx, binary, offset, setting);
}

const char *wick_vet_ethosu(wick_context *ctx, wick_npu_binary *binary) {
  for (;;) {
    wick_npu_fault fault;
    host trial = {wick_context_child(ctx)};
    bool sound = wick_npu_check(binary, &(wick_npu_platform){allocate, NULL, &trial}, &fault);
    wick_context_destroy(trial.ctx);
    if (sound || fault.kind == WICK_NPU_UNSUPPORTED)
      return NULL;
    if (fault.missing_command)
      insert_command(ctx, binary, fault.offset, fault.missing_command);
    else if (fault.settings[0])
      for (uint32_t i = 0; i < WICK_COUNT(fault.settings); i++)
        set_for_operation(ctx, binary, fault.offset + 4 * i, fault.settings[i]);
    else
      return fault_text(ctx, &fault);
  }
}
