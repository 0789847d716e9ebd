/* For any processor. */
#define LANES 4
#define ROWS 3
#define PANELS 2
#define TARGET
#define KEEP_LOOPS
#include "simulator/kernels/variants/vectors.h"

#include "simulator/kernels/variants/portable.h"

#define VARIANT wick_simd_portable
#define NAME "portable"
#include "simulator/kernels/variants/loops.h"
