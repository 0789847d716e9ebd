/* Tuned stand-ins for the runtime's float kernels, and the statistics that calibration takes.
 * Results depend on neither the processor nor the number of threads. `simd` is wick_best_simd()
 * outside tests. */
#ifndef WICK_SIMULATOR_KERNELS_FLOATING_H
#define WICK_SIMULATOR_KERNELS_FLOATING_H

#include "base/pool.h"
#include "simulator/kernels/variant.h"
#include "wick/kernel.h"

/* One call of a kernel, made ready. It never changes, so threads can share it. */
typedef struct wick_fast_call wick_fast_call;

/* Prepares to stand in for `kernel` on `args`, which must have passed its check. Bit i of
 * `constants` says that argument i is a tensor whose data is there now and will never change; no
 * other data is read. Returns NULL if the portable kernel should run instead. */
const wick_fast_call *wick_prepare_fast_call(wick_context *ctx, const wick_simd *simd,
                                             const wick_rt_kernel *kernel, const wick_rt_list *args,
                                             uint32_t constants);

/* The bytes of scratch memory that a run needs. `pool` may be NULL, here and below. */
size_t wick_fast_call_scratch(const wick_fast_call *call, const wick_pool *pool);
/* `args` differ from those at preparation only in their tensors' data. `scratch` is aligned as by
 * wick_alloc(). Allocates nothing and cannot fail. */
void wick_run_fast_call(const wick_fast_call *call, const wick_rt_list *args, void *scratch,
                        wick_pool *pool);

/* Widens [*min, *max] to hold the finite values. Returns whether all of them were finite. */
bool wick_widen_range(const wick_simd *simd, const float *values, size_t count, float *min,
                      float *max);

/* Counts each value in bin (value - low) * bins_per_unit, rounded down and clamped to the
 * `bin_count` bins, which are at most 2^24. NaN counts in the first. */
void wick_count_in_bins(const wick_simd *simd, const float *values, size_t count, float low,
                        float bins_per_unit, uint64_t *bins, int bin_count);

#endif
