/* The scales of integer inputs and outputs. ExecuTorch keeps each number as a method that returns
 * it, with a name such as "input0_scale" or "forward_output1_zp". */
#include <string.h>

#include "method.h"

static bool is_getter(const char *name, const char *method_name, const char *port, uint32_t index,
                      const char *suffix) {
  const char *rest = wick_rt_after(name, method_name);
  if (rest && *rest == '_')
    name = rest + 1;
  else if (!wick_rt_same(method_name, "forward"))
    return false;
  rest = wick_rt_after(name, port);
  if (!rest || *rest == '_')
    return false;
  uint32_t number = 0;
  while (*rest >= '0' && *rest <= '9')
    number = number * 10 + (uint32_t)(*rest++ - '0');
  return number == index && wick_rt_same(rest, suffix);
}

/* The bits of the number that a getter returns, or 0. */
static uint64_t call_getter(wick_rt_file *file, wick_fb_table getter, wick_pte_kind kind) {
  wick_fb *fb = &file->fb;
  uint32_t id = wick_fb_u32_at(fb, wick_fb_list(fb, getter, PTE_METHOD_OUTPUTS, 4), 0);
  wick_fb_table value = wick_rt_item(file, getter, PTE_METHOD_VALUES, id);
  if (wick_fb_u8(fb, value, PTE_UNION_TAG) != kind)
    return 0;
  return wick_fb_u64(fb, wick_fb_child(fb, value, PTE_UNION_BODY), PTE_FIRST);
}

/* `file` is a copy, so that damage in another method does not count against this one. */
static wick_rt_quantization quantization_of(wick_rt_file file, wick_fb_table plan, const char *port,
                                            uint32_t index) {
  wick_rt_quantization result = {0};
  wick_fb *fb = &file.fb;
  const char *method_name = wick_fb_string(fb, plan, PTE_METHOD_NAME);
  wick_fb_vector methods = wick_fb_list(fb, file.root, PTE_PROGRAM_METHODS, 4);
  for (uint32_t i = 0; i < methods.count; i++) {
    wick_fb_table getter = wick_fb_table_at(fb, methods, i);
    const char *name = wick_fb_string(fb, getter, PTE_METHOD_NAME);
    if (is_getter(name, method_name, port, index, "_scale")) {
      uint64_t bits = call_getter(&file, getter, WICK_PTE_DOUBLE);
      memcpy(&result.scale, &bits, sizeof bits);
    } else if (is_getter(name, method_name, port, index, "_zp")) {
      result.zero_point = (int32_t)call_getter(&file, getter, WICK_PTE_INT);
    }
  }
  return result;
}

wick_rt_quantization wick_rt_input_quantization(wick_rt_method *method, uint32_t index) {
  return quantization_of(method->file, method->plan, "input", index);
}

wick_rt_quantization wick_rt_output_quantization(wick_rt_method *method, uint32_t index) {
  return quantization_of(method->file, method->plan, "output", index);
}
