/* Building up the description of a program. */
#include "formats/pte/writer.h"

#include <assert.h>
#include <string.h>

#include "base/text.h"

static wick_pte_id add_value(wick_pte *pte, wick_pte_value value) {
  WICK_PUSH(pte->ctx, &pte->values, value);
  return (wick_pte_id)pte->values.count - 1;
}

/* Nothing that Wick emits changes a scalar, so equal ones are one value. */
static wick_pte_id add_scalar(wick_pte *pte, wick_pte_kind kind, int64_t bits) {
  pte->scalars.ctx = pte->ctx;
  const char *key = wick_format(pte->ctx, "%d %lld", kind, (long long)bits);
  wick_pte_id *id = wick_map_get(&pte->scalars, key);
  if (!id) {
    id = WICK_NEW(pte->ctx, wick_pte_id, 1);
    *id = add_value(pte, (wick_pte_value){kind, .bits = bits});
    wick_map_put(&pte->scalars, key, id);
  }
  return *id;
}

static wick_pte_id add_list(wick_pte *pte, wick_pte_kind kind, const void *items, size_t count,
                            size_t item_size) {
  const void *copy = wick_duplicate(pte->ctx, items, count * item_size);
  return add_value(pte, (wick_pte_value){kind, .items = copy, .count = count});
}

wick_pte_id wick_pte_none(wick_pte *pte) {
  return add_scalar(pte, WICK_PTE_NONE, 0);
}

wick_pte_id wick_pte_int(wick_pte *pte, int64_t value) {
  return add_scalar(pte, WICK_PTE_INT, value);
}

wick_pte_id wick_pte_bool(wick_pte *pte, bool value) {
  return add_scalar(pte, WICK_PTE_BOOL, value);
}

wick_pte_id wick_pte_double(wick_pte *pte, double value) {
  int64_t bits;
  memcpy(&bits, &value, sizeof bits);
  return add_scalar(pte, WICK_PTE_DOUBLE, bits);
}

wick_pte_id wick_pte_string(wick_pte *pte, const char *value) {
  return add_list(pte, WICK_PTE_STRING, value, strlen(value) + 1, 1);
}

wick_pte_id wick_pte_ints(wick_pte *pte, const int64_t *items, size_t count) {
  int64_t *ids = WICK_NEW(pte->ctx, int64_t, count);
  for (size_t i = 0; i < count; i++)
    ids[i] = wick_pte_int(pte, items[i]);
  return add_value(pte, (wick_pte_value){WICK_PTE_INTS, .items = ids, .count = count});
}

wick_pte_id wick_pte_doubles(wick_pte *pte, const double *items, size_t count) {
  return add_list(pte, WICK_PTE_DOUBLES, items, count, sizeof *items);
}

wick_pte_id wick_pte_tensors(wick_pte *pte, const wick_pte_id *items, size_t count) {
  return add_list(pte, WICK_PTE_TENSORS, items, count, sizeof *items);
}

wick_pte_id wick_pte_optional_tensors(wick_pte *pte, const wick_pte_id *items, size_t count) {
  return add_list(pte, WICK_PTE_OPTIONAL_TENSORS, items, count, sizeof *items);
}

wick_pte_id wick_pte_constant(wick_pte *pte, wick_tensor tensor) {
  return add_value(pte, (wick_pte_value){WICK_PTE_TENSOR, .tensor = tensor});
}

wick_pte_id wick_pte_planned(wick_pte *pte, wick_type type, uint64_t offset) {
  return wick_pte_state(pte, (wick_tensor){type, NULL}, offset);
}

wick_pte_id wick_pte_state(wick_pte *pte, wick_tensor initial, uint64_t offset) {
  assert(offset % wick_dtype_size(initial.type.dtype) == 0);
  wick_pte_value value = {WICK_PTE_TENSOR, .tensor = initial, .planned = true, .offset = offset};
  return add_value(pte, value);
}

static void add_call(wick_pte *pte, wick_pte_opcode opcode, size_t callee, const wick_pte_id *args,
                     size_t count) {
  const wick_pte_id *copy = wick_duplicate(pte->ctx, args, count * sizeof *args);
  WICK_PUSH(pte->ctx, &pte->instructions,
            (wick_pte_instruction){opcode, (int32_t)callee, 0, copy, count});
}

void wick_pte_call_kernel(wick_pte *pte, const char *name, const char *overload,
                          const wick_pte_id *args, size_t count) {
  size_t index = 0;
  while (index < pte->operators.count &&
         !(wick_same(pte->operators.items[index].name, name) &&
           wick_same(pte->operators.items[index].overload, overload)))
    index++;
  if (index == pte->operators.count)
    WICK_PUSH(pte->ctx, &pte->operators, (wick_pte_operator){name, overload});
  add_call(pte, WICK_PTE_KERNEL, index, args, count);
}

void wick_pte_call_delegate(wick_pte *pte, wick_pte_delegate delegate, const wick_pte_id *args,
                            size_t count) {
  WICK_PUSH(pte->ctx, &pte->delegates, delegate);
  add_call(pte, WICK_PTE_DELEGATE, pte->delegates.count - 1, args, count);
}

void wick_pte_move(wick_pte *pte, wick_pte_id from, wick_pte_id to) {
  assert(pte->values.items[to].kind == WICK_PTE_TENSOR);
  WICK_PUSH(pte->ctx, &pte->instructions, (wick_pte_instruction){WICK_PTE_MOVE, from, to});
}

size_t wick_pte_jump_if_false(wick_pte *pte, wick_pte_id condition) {
  WICK_PUSH(pte->ctx, &pte->instructions,
            (wick_pte_instruction){WICK_PTE_JUMP_IF_FALSE, condition, -1});
  return pte->instructions.count - 1;
}

void wick_pte_set_destination(wick_pte *pte, size_t jump, size_t destination) {
  assert(pte->instructions.items[jump].opcode == WICK_PTE_JUMP_IF_FALSE);
  pte->instructions.items[jump].second = (int32_t)destination;
}
