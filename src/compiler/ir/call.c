#include "compiler/ir/call.h"

#include <assert.h>
#include <string.h>

#include "base/text.h"

bool wick_describe_call(wick_context *ctx, const wick_node *node, wick_call *call) {
  *call = (wick_call){ctx};
  return node->op->call && node->op->call(call, node);
}

static wick_arg read_list(wick_context *ctx, char letter, va_list *values) {
  wick_arg arg = {0};
  if (letter == 'I') {
    const int64_t *items = va_arg(*values, const int64_t *);
    arg = (wick_arg){WICK_ARG_INTS, .count = (size_t)va_arg(*values, int)};
    arg.integers = wick_duplicate(ctx, items, arg.count * sizeof *items);
  } else if (letter == 'D') {
    const double *items = va_arg(*values, const double *);
    arg = (wick_arg){WICK_ARG_REALS, .count = (size_t)va_arg(*values, int)};
    arg.reals = wick_duplicate(ctx, items, arg.count * sizeof *items);
  } else {
    assert(letter == 'V' || letter == 'O');
    wick_node *const *items = va_arg(*values, wick_node *const *);
    arg.kind = letter == 'V' ? WICK_ARG_VALUES : WICK_ARG_OPTIONAL_VALUES;
    arg.count = (size_t)va_arg(*values, int);
    arg.values = wick_duplicate(ctx, items, arg.count * sizeof *items);
  }
  return arg;
}

static wick_arg read_arg(wick_context *ctx, char letter, va_list *values, int64_t *results) {
  switch (letter) {
  case 'n': return (wick_arg){WICK_ARG_NONE};
  case 'b': return (wick_arg){WICK_ARG_BOOL, .integer = va_arg(*values, int) != 0};
  case 'i': return (wick_arg){WICK_ARG_INT, .integer = va_arg(*values, int64_t)};
  case 'd': return (wick_arg){WICK_ARG_REAL, .real = va_arg(*values, double)};
  case 't': return (wick_arg){WICK_ARG_TEXT, .text = va_arg(*values, const char *)};
  case 'v': return (wick_arg){WICK_ARG_VALUE, .value = va_arg(*values, const wick_node *)};
  case 'r': return (wick_arg){WICK_ARG_RESULT, .integer = (*results)++};
  case 's': return (wick_arg){WICK_ARG_SCRATCH, .type = va_arg(*values, wick_type)};
  default: return read_list(ctx, letter, values);
  }
}

bool wick_call_kernel(wick_call *call, const char *kernel, const char *letters, ...) {
  size_t length = strcspn(kernel, ".");
  call->name = wick_substring(call->ctx, kernel, length);
  call->overload = kernel + length + (kernel[length] == '.');
  va_list values;
  va_start(values, letters);
  for (int64_t results = 0; *letters; letters++) {
    wick_arg arg = read_arg(call->ctx, *letters, &values, &results);
    WICK_PUSH(call->ctx, &call->args, arg);
  }
  va_end(values);
  return true;
}
