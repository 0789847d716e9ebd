/* Inputs and outputs that live in the NPU's scratch, where the delegate would copy them.
 *
 * That keeps the file's meaning if the delegate is the only instruction, and nothing that stays in
 * the arena shares memory with what has left it. */
#include "method.h"

/* How often `id` is in `list`, and where it last is. */
static uint32_t count_id(const wick_rt_list *list, uint32_t id, uint32_t *place) {
  uint32_t count = 0;
  for (uint32_t i = 0; i < list->count; i++)
    if (wick_rt_id_at(list, i) == id)
      count++, *place = i;
  return count;
}

static bool is_port(wick_rt_method *method, unsigned field, uint32_t id) {
  wick_rt_list ports = wick_rt_value_list(method, method->plan, field);
  uint32_t place;
  return count_id(&ports, id, &place) != 0;
}

bool wick_rt_is_in_scratch(wick_rt_method *method, uint32_t id) {
  return method->config->io_in_scratch &&
         (is_port(method, PTE_METHOD_INPUTS, id) || is_port(method, PTE_METHOD_OUTPUTS, id));
}

static bool find_only_call(wick_rt_method *method, wick_rt_delegate *call) {
  if (method->instructions.count != 1)
    return false;
  wick_pte_opcode opcode;
  wick_fb_table instruction = wick_rt_instruction_at(method, 0, &opcode);
  return opcode == WICK_PTE_DELEGATE && wick_rt_find_delegate(method, instruction, call) &&
         call->backend->locate;
}

static int32_t locate(const wick_rt_delegate *call, uint32_t id, bool is_output) {
  uint32_t place;
  return count_id(&call->args, id, &place) == 1 ? call->backend->locate(call, place, is_output)
                                                : -1;
}

void *wick_rt_place_in_scratch(wick_rt_method *method, uint32_t id) {
  wick_rt_delegate call;
  if (!find_only_call(method, &call))
    return NULL;
  return (uint8_t *)method->config->scratch.data +
         locate(&call, id, is_port(method, PTE_METHOD_OUTPUTS, id));
}

static bool locates_all(wick_rt_method *method, const wick_rt_delegate *call, unsigned field) {
  wick_rt_list ports = wick_rt_value_list(method, method->plan, field);
  for (uint32_t i = 0; i < ports.count; i++)
    if (locate(call, wick_rt_id_at(&ports, i), field == PTE_METHOD_OUTPUTS) < 0)
      return false;
  return true;
}

/* The backend has found every argument to be a tensor. */
static bool overlap(const wick_rt_list *args, uint32_t first, uint32_t second) {
  wick_rt_value a, b;
  args->get(args, first, &a);
  args->get(args, second, &b);
  uintptr_t distance = (uintptr_t)b.as.tensor.data - (uintptr_t)a.as.tensor.data;
  return distance < wick_rt_tensor_bytes(&a.as.tensor) ||
         -distance < wick_rt_tensor_bytes(&b.as.tensor);
}

bool wick_rt_check_scratch_io(wick_rt_method *method, bool has_slots) {
  wick_rt_delegate call;
  bool allowed = !has_slots && find_only_call(method, &call) &&
                 locates_all(method, &call, PTE_METHOD_INPUTS) &&
                 locates_all(method, &call, PTE_METHOD_OUTPUTS);
  bool needs_arena = false;
  for (uint32_t i = 0; allowed && i < call.args.count; i++) {
    if (wick_rt_is_in_scratch(method, wick_rt_id_at(&call.args, i)))
      continue;
    needs_arena = true;
    for (uint32_t j = 0; j < call.args.count; j++)
      if (wick_rt_is_in_scratch(method, wick_rt_id_at(&call.args, j)) && overlap(&call.args, i, j))
        allowed = false;
  }
  if (!allowed)
    wick_rt_fail(method, WICK_RT_UNSUPPORTED, "io_in_scratch");
  return needs_arena;
}
