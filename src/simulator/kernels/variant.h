/* The tuned kernels exist once for each instruction set. All variants give the same bits. */
#ifndef WICK_SIMULATOR_KERNELS_VARIANT_H
#define WICK_SIMULATOR_KERNELS_VARIANT_H

typedef struct wick_simd wick_simd;

/* The variants that this processor can run, fastest first; NULL past the last. */
const wick_simd *wick_simd_variant(int index);
const wick_simd *wick_best_simd(void);
/* "avx512-vnni", "avx2", "neon-dot", "neon" or "portable" */
const char *wick_simd_name(const wick_simd *simd);

#endif
