/* Operators that change a value rather than a tensor's elements. ExecuTorch emits them for views,
 * for `item()` and for the counters of its loops.
 *
 * They do their work in a check too, so that later instructions are checked with likely scalars. */
#include <math.h>
#include <string.h>

#include "method.h"

static wick_rt_value argument(const wick_rt_call *call, uint32_t index) {
  wick_rt_value value = {WICK_RT_NONE};
  if (index < call->args.count)
    call->args.get(&call->args, index, &value);
  return value;
}

/* The slot of the last argument, which must be number `index`. */
static wick_rt_slot *result_slot(const wick_rt_call *call, uint32_t index) {
  const wick_rt_method *method = call->args.owner;
  return call->args.count == index + 1 ? &method->slots[wick_rt_id_at(&call->args, index)] : NULL;
}

static bool give(const wick_rt_call *call, uint32_t index, wick_rt_value value) {
  wick_rt_value old = argument(call, index);
  wick_rt_slot *slot = wick_rt_is_scalar(&old) ? result_slot(call, index) : NULL;
  if (slot)
    *slot = (wick_rt_slot){.as.integer = value.as.integer, .kind = value.kind};
  return slot != NULL;
}

static wick_rt_value integer(wick_rt_kind kind, int64_t number) {
  return (wick_rt_value){kind, .as.integer = number};
}

static wick_rt_value real(double number) {
  return (wick_rt_value){WICK_RT_DOUBLE, .as.real = number};
}

static bool is_row_major(const wick_rt_value *value) {
  if (value->kind != WICK_RT_TENSOR)
    return false;
  int previous = -1;
  for (int i = 0; i < value->as.tensor.rank; i++) {
    int axis = value->as.tensor.dim_order[i];
    if (value->as.tensor.sizes[axis] == 1)
      continue;
    if (axis < previous)
      return false;
    previous = axis;
  }
  return true;
}

static bool view(const wick_rt_call *call) {
  wick_rt_value from = argument(call, 0), shape = argument(call, 1), to = argument(call, 2);
  if (call->args.count != 3 || !is_row_major(&from) || !is_row_major(&to) ||
      shape.kind != WICK_RT_LIST || shape.as.list.count != to.as.tensor.rank ||
      from.as.tensor.dtype != to.as.tensor.dtype ||
      wick_rt_tensor_bytes(&from.as.tensor) != wick_rt_tensor_bytes(&to.as.tensor))
    return false;
  for (uint32_t axis = 0; axis < shape.as.list.count; axis++) {
    wick_rt_value extent;
    shape.as.list.get(&shape.as.list, axis, &extent);
    if (extent.kind != WICK_RT_INT ||
        (extent.as.integer != -1 && extent.as.integer != to.as.tensor.sizes[axis]))
      return false;
  }
  result_slot(call, 2)->as.data = from.as.tensor.data;
  return true;
}

/* stack[index] = row */
static bool copy_index(const wick_rt_call *call) {
  wick_rt_value stack = argument(call, 0), row = argument(call, 1), index = argument(call, 2);
  const wick_rt_tensor *to = &stack.as.tensor, *from = &row.as.tensor;
  if (!is_row_major(&stack) || !is_row_major(&row) || index.kind != WICK_RT_INT || to->read_only ||
      to->dtype != from->dtype || to->rank != from->rank + 1 ||
      memcmp(to->sizes + 1, from->sizes, from->rank * sizeof *from->sizes) != 0)
    return false;
  if (call->check_only)
    return true;
  if (index.as.integer < 0 || index.as.integer >= to->sizes[0])
    return false;
  size_t bytes = wick_rt_tensor_bytes(from);
  memmove((uint8_t *)to->data + (size_t)index.as.integer * bytes, from->data, bytes);
  return true;
}

static bool size(const wick_rt_call *call) {
  wick_rt_value tensor = argument(call, 0), axis = argument(call, 1);
  return tensor.kind == WICK_RT_TENSOR && axis.kind == WICK_RT_INT && axis.as.integer >= 0 &&
         axis.as.integer < tensor.as.tensor.rank &&
         give(call, 2, integer(WICK_RT_INT, tensor.as.tensor.sizes[axis.as.integer]));
}

static bool item(const wick_rt_call *call) {
  wick_rt_value tensor = argument(call, 0);
  const void *data = tensor.as.tensor.data;
  if (tensor.kind != WICK_RT_TENSOR || !data || wick_rt_tensor_bytes(&tensor.as.tensor) == 0)
    return false;
  switch (tensor.as.tensor.dtype) {
  case WICK_BOOL: return give(call, 1, integer(WICK_RT_BOOL, *(const uint8_t *)data != 0));
  case WICK_U8: return give(call, 1, integer(WICK_RT_INT, *(const uint8_t *)data));
  case WICK_I8: return give(call, 1, integer(WICK_RT_INT, *(const int8_t *)data));
  case WICK_I16: return give(call, 1, integer(WICK_RT_INT, *(const int16_t *)data));
  case WICK_I32: return give(call, 1, integer(WICK_RT_INT, *(const int32_t *)data));
  case WICK_I64: return give(call, 1, integer(WICK_RT_INT, *(const int64_t *)data));
  case WICK_F32: return give(call, 1, real(*(const float *)data));
  case WICK_F64: return give(call, 1, real(*(const double *)data));
  default: return false;
  }
}

static double as_real(wick_rt_value value) {
  return value.kind == WICK_RT_DOUBLE ? value.as.real : (double)value.as.integer;
}

/* `operation` is the operator's sign. Integers wrap. */
static bool calculate(const wick_rt_call *call, char operation) {
  wick_rt_value a = argument(call, 0), b = argument(call, 1);
  if (!wick_rt_is_scalar(&a) || !wick_rt_is_scalar(&b))
    return false;
  if (a.kind == WICK_RT_DOUBLE || b.kind == WICK_RT_DOUBLE) {
    double x = as_real(a), y = as_real(b);
    return give(call, 2,
                real(operation == '+'   ? x + y
                     : operation == '-' ? x - y
                     : operation == '*' ? x * y
                                        : floor(x / y)));
  }
  uint64_t x = (uint64_t)a.as.integer, y = (uint64_t)b.as.integer;
  uint64_t result = operation == '+' ? x + y : operation == '-' ? x - y : x * y;
  if (operation == '/' && b.as.integer == 0 && !call->check_only)
    return false;
  /* Dividing by -1 is multiplying by it, without the trap on the least integer. */
  if (operation == '/' && b.as.integer != 0 && b.as.integer != -1) {
    bool rounded_up = a.as.integer % b.as.integer != 0 && (a.as.integer < 0) != (b.as.integer < 0);
    result = (uint64_t)(a.as.integer / b.as.integer - rounded_up);
  }
  return give(call, 2, integer(WICK_RT_INT, (int64_t)result));
}

enum { BELOW = 1, EQUAL = 2, ABOVE = 4 };

static bool compare(const wick_rt_call *call, int wanted) {
  wick_rt_value a = argument(call, 0), b = argument(call, 1);
  if (!wick_rt_is_scalar(&a) || !wick_rt_is_scalar(&b))
    return false;
  int order = a.as.integer < b.as.integer ? BELOW : a.as.integer > b.as.integer ? ABOVE : EQUAL;
  if (a.kind == WICK_RT_DOUBLE || b.kind == WICK_RT_DOUBLE) {
    double x = as_real(a), y = as_real(b);
    order = x < y ? BELOW : x > y ? ABOVE : x == y ? EQUAL : 0;
  }
  return give(call, 2, integer(WICK_RT_BOOL, (order & wanted) != 0));
}

#define DEFINE(name, function, operand)                                                            \
  static bool name(const wick_rt_call *call) {                                                     \
    return function(call, operand);                                                                \
  }
DEFINE(add, calculate, '+')
DEFINE(subtract, calculate, '-')
DEFINE(multiply, calculate, '*')
DEFINE(floor_divide, calculate, '/')
DEFINE(equal, compare, EQUAL)
DEFINE(less, compare, BELOW)
DEFINE(less_or_equal, compare, BELOW | EQUAL)
DEFINE(greater, compare, ABOVE)
DEFINE(greater_or_equal, compare, ABOVE | EQUAL)

#define WICK_PRIMITIVE(function, name, overload)                                                   \
  const wick_rt_kernel wick_rt_primitive_##function = {name, overload, function};
#include "primitives.def"
#undef WICK_PRIMITIVE

const wick_rt_kernel *const wick_rt_primitives[] = {
#define WICK_PRIMITIVE(function, name, overload) &wick_rt_primitive_##function,
#include "primitives.def"
    NULL};
