/* The Ethos-U emulator on a PC: memory and errors through a context, and the tuned kernels. */
#ifndef WICK_SIMULATOR_ETHOSU_EMULATOR_H
#define WICK_SIMULATOR_ETHOSU_EMULATOR_H

#include "base/list.h"
#include "base/text.h"
#include "ethosu/npu.h"

struct wick_pool;

/* Fails with the offset of the first faulty command. Run the result with wick_npu_run(). `pool` may
 * be NULL. A .pte does not say how much fast scratch it needs: give SIZE_MAX, then ask
 * wick_npu_extent(). */
wick_npu *wick_emulator_load(wick_context *ctx, const wick_npu_binary *binary,
                             struct wick_pool *pool);

/* Checks a fresh binary without running it, and gives it new commands if it lacks a wait, a lower
 * BLOCKDEP or room for an operand. Returns NULL, or the first other fault. What is not emulated
 * passes. */
const char *wick_vet_ethosu(wick_context *ctx, wick_npu_binary *binary);

/* Corrects the header before a stream, whose commands now take `size` bytes. */
void wick_set_stream_size(uint8_t *first_command, size_t size);

/* Appends a line for each command of `cmd_data`. Never fails on a stream: damage is shown in place.
 */
void wick_disassemble_ethosu(wick_text *text, wick_bytes cmd_data);

#endif
