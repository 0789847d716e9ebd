#include "arguments.h"

#include <stdarg.h>

static bool read_ints(const wick_rt_list *list, wick_k_ints *ints) {
  if (list->count > sizeof ints->items / sizeof *ints->items)
    return false;
  for (ints->count = 0; (uint32_t)ints->count < list->count; ints->count++) {
    wick_rt_value item = wick_k_item(list, ints->count);
    if (item.kind != WICK_RT_INT)
      return false;
    ints->items[ints->count] = item.as.integer;
  }
  return true;
}

static bool read_argument(const wick_rt_value *value, char letter, void *variable) {
  wick_rt_kind kind = value->kind;
  bool is_integer = kind == WICK_RT_INT || kind == WICK_RT_BOOL;
  if (letter == 'T')
    return wick_k_view_tensor(value, variable);
  if (letter == 'O')
    return wick_k_view_result(value, variable);
  if (letter == 'I')
    return kind == WICK_RT_LIST && read_ints(&value->as.list, variable);

  if (letter == 'i' && is_integer)
    *(int64_t *)variable = value->as.integer;
  else if (letter == 'b' && is_integer)
    *(bool *)variable = value->as.integer != 0;
  else if (letter == 'd' && kind == WICK_RT_DOUBLE)
    *(double *)variable = value->as.real;
  else if (letter == 's' && kind == WICK_RT_STRING)
    *(const char **)variable = value->as.string;
  else if (letter == 'L' && kind == WICK_RT_LIST)
    *(wick_rt_list *)variable = value->as.list;
  else if (letter == 'S' && wick_k_is_scalar(value))
    *(wick_rt_value *)variable = *value;
  else
    return false;
  return true;
}

bool wick_k_parse(const wick_rt_call *call, const char *signature, ...) {
  va_list variables;
  va_start(variables, signature);
  uint32_t index = 0;
  for (; *signature && index < call->args.count; index++) {
    bool optional = signature[1] == '?';
    if (*signature != '-') {
      wick_rt_value value = wick_k_item(&call->args, index);
      void *variable = va_arg(variables, void *);
      if (!(optional && value.kind == WICK_RT_NONE) && !read_argument(&value, *signature, variable))
        break;
    }
    signature += optional ? 2 : 1;
  }
  va_end(variables);
  return !*signature && index + 1 == call->args.count; /* the result comes again */
}

bool wick_k_axis_set(const wick_k_ints *list, int rank, wick_k_axes *axes) {
  *axes = 0;
  for (int i = 0; i < list->count; i++) {
    int64_t axis = list->items[i];
    if (!wick_k_wrap_axis(&axis, rank) || *axes >> axis & 1)
      return false;
    *axes |= 1u << axis;
  }
  return true;
}

bool wick_k_same_text(const char *a, const char *b) {
  while (*a && *a == *b)
    a++, b++;
  return *a == *b;
}
