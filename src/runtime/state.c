/* State by name. It is a file of its own, so only firmware that asks for it pays for it. */
#include "method.h"

wick_rt_status wick_rt_state(wick_rt_method *method, const char *name, wick_rt_tensor *tensor) {
  wick_fb *fb = &method->file.fb;
  for (uint32_t id = 0; method->phase == WICK_RT_READY && id < method->values.count; id++) {
    wick_pte_kind kind;
    wick_fb_table table = wick_rt_value_table(method, id, &kind);
    if (kind != WICK_PTE_TENSOR)
      continue;
    wick_fb_table extra = wick_fb_child(fb, table, PTE_TENSOR_EXTRA);
    if (!extra || !wick_rt_same(wick_fb_string(fb, extra, PTE_EXTRA_NAME), name))
      continue;
    wick_rt_value value;
    wick_rt_stored_value(method, id, &value);
    if (value.kind != WICK_RT_TENSOR || value.as.tensor.read_only)
      break;
    *tensor = value.as.tensor;
    return WICK_RT_OK;
  }
  return WICK_RT_BAD_CALL;
}
