#include <math.h>
#include <string.h>

#include "wick/runtime.h"

static float float_at(const uint8_t *bytes, size_t index) {
  float value;
  memcpy(&value, bytes + index * sizeof value, sizeof value);
  return value;
}

static bool matches(const wick_rt_tensor *output, const uint8_t *expected, float tolerance,
                    uint32_t *element) {
  size_t size = wick_dtype_size((wick_dtype)output->dtype);
  size_t count = wick_rt_tensor_bytes(output) / size;
  bool is_float = output->dtype == WICK_F32;
  float peak = 0;
  for (size_t i = 0; is_float && i < count; i++)
    if (isfinite(float_at(expected, i)) && fabsf(float_at(expected, i)) > peak)
      peak = fabsf(float_at(expected, i));

  for (*element = 0; *element < count; ++*element) {
    size_t i = *element;
    if (memcmp((const uint8_t *)output->data + i * size, expected + i * size, size) == 0)
      continue;
    if (!is_float)
      return false;
    /* Processors differ in the bits of a NaN. */
    float got = float_at(output->data, i), wanted = float_at(expected, i);
    if (!(isnan(got) && isnan(wanted)) && !(fabsf(got - wanted) <= tolerance * peak))
      return false;
  }
  return true;
}

wick_rt_status wick_rt_self_test(wick_rt_method *method, const wick_rt_test *test,
                                 wick_rt_mismatch *at) {
  const uint8_t *next = test->data;
  wick_rt_tensor tensor;
  *at = (wick_rt_mismatch){0};
  wick_rt_status status = wick_rt_reset(method);
  for (; status == WICK_RT_OK && at->call < test->calls; at->call++) {
    for (uint32_t i = 0; wick_rt_input(method, i, &tensor) == WICK_RT_OK; i++) {
      memcpy(tensor.data, next, wick_rt_tensor_bytes(&tensor));
      next += wick_rt_tensor_bytes(&tensor);
    }
    status = wick_rt_run(method);
    if (status != WICK_RT_OK)
      return status;
    for (at->output = 0; wick_rt_output(method, at->output, &tensor) == WICK_RT_OK; at->output++) {
      if (!matches(&tensor, next, test->tolerance, &at->element))
        return WICK_RT_WRONG_RESULT;
      next += wick_rt_tensor_bytes(&tensor);
    }
  }
  return status == WICK_RT_OK ? wick_rt_reset(method) : status;
}
