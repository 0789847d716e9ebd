/* The emulator behind the interface of Arm's driver, so that the backend which a board runs is the
 * one that a PC runs. There is no global list of NPUs: a configuration names its own. */
#ifndef WICK_SIMULATOR_PROGRAM_NPU_H
#define WICK_SIMULATOR_PROGRAM_NPU_H

#include "base/pool.h"
#include "runtime/ethosu_core.h"
#include "runtime/vela_blob.h"

/* "ethos-u55-128" */
const char *wick_npu_name(wick_context *ctx, const wick_vela_stream *stream);

/* It becomes the NPU that the first blob was made for. `pool` may be NULL. */
struct ethosu_driver *wick_emulated_driver(wick_context *ctx, wick_pool *pool);

/* Checks a blob and decodes its weights, which must happen before the driver is asked to run it.
 * Returns how much of the fast scratch it uses; give SIZE_MAX if its size is unknown. */
size_t wick_driver_prepare(struct ethosu_driver *driver, const wick_vela_blob *blob,
                           size_t fast_scratch_size);

#endif
