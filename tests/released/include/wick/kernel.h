/* The interface between the runtime and its CPU kernels. Freestanding.
 *
 * A kernel has the name and the arguments of the ExecuTorch kernel that it stands for. It reads
 * them through a list, so the executor decodes them straight from the .pte and keeps no copy in
 * RAM, and the compiler calls the same kernels to fold constants and to calibrate. */
#ifndef WICK_KERNEL_H
#define WICK_KERNEL_H

#include <stdbool.h>
#include <stdint.h>

#include "wick/types.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct wick_rt_tensor {
  void *data;               /* not to be touched during a check */
  const int32_t *sizes;     /* `rank` of them, none negative; their product fits an int32_t */
  const uint8_t *dim_order; /* the axes from outermost to innermost in memory: a permutation */
  uint8_t rank;             /* at most WICK_MAX_RANK */
  uint8_t dtype;            /* a wick_dtype */
  bool read_only;           /* a constant: no kernel accepts it as a result */
} wick_rt_tensor;

typedef struct wick_rt_value wick_rt_value;

typedef struct wick_rt_list {
  /* Stores item `index`, which is below `count`. */
  void (*get)(const struct wick_rt_list *list, uint32_t index, wick_rt_value *item);
  const void *owner, *items; /* for `get` alone */
  uint32_t count;
} wick_rt_list;

typedef enum wick_rt_kind {
  WICK_RT_NONE,
  WICK_RT_INT,
  WICK_RT_BOOL,
  WICK_RT_DOUBLE,
  WICK_RT_STRING,
  WICK_RT_TENSOR,
  WICK_RT_LIST
} wick_rt_kind;

struct wick_rt_value {
  wick_rt_kind kind;
  union {
    int64_t integer; /* also a bool, as 0 or 1 */
    double real;
    const char *string;
    wick_rt_tensor tensor;
    wick_rt_list list;
  } as;
};

typedef struct wick_rt_call {
  /* Every argument of the operator's schema, `out` tensors included, then the result again. */
  wick_rt_list args;
  /* Only check kinds, types and shapes. A kernel that passes touches no memory outside its tensors
   * when run, and then fails only on bad data, such as an index out of range. */
  bool check_only;
} wick_rt_call;

typedef struct wick_rt_kernel {
  const char *name;     /* "aten::add" */
  const char *overload; /* "out" */
  bool (*call)(const wick_rt_call *call);
} wick_rt_kernel;

/* Every kernel that Wick has, up to a NULL. Firmware lists only those that its models need. */
extern const wick_rt_kernel *const wick_rt_all_kernels[];

#ifdef __cplusplus
}
#endif

#endif
