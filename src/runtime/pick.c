#include "wick/runtime.h"

wick_rt_method *wick_rt_pick(wick_rt_method *methods, uint32_t count, uint32_t input, uint32_t axis,
                             int32_t size) {
  wick_rt_method *best = NULL;
  int32_t least = INT32_MAX;
  for (wick_rt_method *method = methods; method < methods + count; method++) {
    wick_rt_tensor tensor;
    if (wick_rt_input(method, input, &tensor) == WICK_RT_OK && axis < tensor.rank &&
        tensor.sizes[axis] >= size && tensor.sizes[axis] < least) {
      least = tensor.sizes[axis];
      best = method;
    }
  }
  return best;
}
