/* The portable kernels, by symbol: aten::add.out is wick_rt_aten_add_out. */
#ifndef WICK_RUNTIME_KERNELS_H
#define WICK_RUNTIME_KERNELS_H

#include "wick/kernel.h"

#ifdef __cplusplus
extern "C" {
#endif

#define WICK_KERNEL(file, space, name, overload)                                                   \
  extern const wick_rt_kernel wick_rt_##space##_##name##_##overload;
#include "kernels.def"
#undef WICK_KERNEL

#ifdef __cplusplus
}
#endif

#endif
