#include "kernels.h"

const wick_rt_kernel *const wick_rt_all_kernels[] = {
#define WICK_KERNEL(file, space, name, overload) &wick_rt_##space##_##name##_##overload,
#include "kernels.def"
#undef WICK_KERNEL
    NULL};
