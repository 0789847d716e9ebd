/* Runs a .pte on a PC, in the runtime that a board uses. Tuned kernels stand in for portable ones,
 * the emulator for the NPU, and the TOSA executor runs `TOSABackend` delegates. */
#ifndef WICK_SIMULATOR_PROGRAM_ENGINE_H
#define WICK_SIMULATOR_PROGRAM_ENGINE_H

#include "base/pool.h"
#include "simulator/program/contents.h"

typedef struct wick_engine wick_engine;

typedef struct wick_engine_options {
  wick_pool *pool; /* NULL for the calling thread alone */
  bool portable;   /* use no tuned CPU kernel, and so round floats as a board does */
  /* NULL, or called in place of each delegate, which is then not loaded. It may fail. */
  void (*stand_in)(void *user, const wick_rt_delegate *call);
  void *user;
  wick_rt_buffer shared_state; /* by default, the engine has its own */
} wick_engine_options;

/* The engine belongs to `ctx`, and borrows the contents. `options` may be NULL. */
wick_engine *wick_engine_load(wick_context *ctx, const wick_contents *contents,
                              const wick_engine_options *options);

/* Takes a tensor for each of the metadata's inputs, of the type that the program holds. Returns its
 * outputs likewise; they last until the next run or reset. */
const wick_tensor *wick_engine_run(wick_engine *engine, const wick_tensor *inputs);
void wick_engine_reset(wick_engine *engine);

/* For reading the loaded method's values and instructions. */
wick_rt_method *wick_engine_method(wick_engine *engine);

/* What the emulator found the NPU to use, for a program that does not say. */
size_t wick_engine_fast_scratch_size(const wick_engine *engine);

#endif
