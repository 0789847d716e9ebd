/* The AVX-512 variant's vectors, tiles and unsigned bytes over the portable primitives. With it a
 * processor that lacks AVX-512 tests all of that variant but its few intrinsics. */
#define LANES 16
#define ROWS 7
#define PANELS 3
#define TARGET
#define SIGNED_BYTES false
#define KEEP_LOOPS
#include "simulator/kernels/variants/vectors.h"

#include "simulator/kernels/variants/portable.h"

#define VARIANT wide_portable_simd
#define NAME "wide-portable"
#include "simulator/kernels/variants/loops.h"
