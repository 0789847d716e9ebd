/* The arguments of a kernel, written as text:
 *
 *   f32[2,3]  a constant tensor    >i8[2,3]  a writable one    f32[1,2,3,4]c  channels last
 *   3  0.5  true  false  none  'floor'  ( a list ) */
#ifndef WICK_TESTS_KERNEL_CALL_H
#define WICK_TESTS_KERNEL_CALL_H

#include "base/tensor.h"
#include "wick/kernel.h"

enum { MAX_TEST_VALUES = 32 };

/* Plain data, so that a test can copy and damage it. A list's items follow it directly. */
typedef struct test_value {
  wick_rt_value value; /* of a tensor, less its sizes and dim order; of a list, only the count */
  int32_t sizes[WICK_MAX_RANK];
  uint8_t dim_order[WICK_MAX_RANK];
  uint32_t span; /* how many values after a list belong to it */
} test_value;

typedef struct test_call {
  test_value values[MAX_TEST_VALUES];
  uint32_t count;
} test_call;

/* Appends the repeated result, which no kernel reads. Tensors have no data yet. */
test_call parse_test_call(wick_context *ctx, const char *text);
bool invoke_kernel(const wick_rt_kernel *kernel, const test_call *call, bool check_only);

#endif
