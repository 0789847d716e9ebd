/* The tuned kernels exist once for each instruction set. All variants give the same bits. */
#ifndef WICK_SIMULATOR_KERNELS_VARIANT_H
#define WICK_SIMULATOR_KERNELS_VARIANT_H

typedef struct wick_simd wick_simd;

/* The fastest variant that this processor can run. */
const wick_simd *wick_best_simd(void);

#endif
