#include "kernel_call.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "support.h"

static test_value parse_tensor(wick_context *ctx, const char *word) {
  test_value parsed = {{WICK_RT_TENSOR, .as.tensor.read_only = *word != '>'}};
  wick_rt_tensor *tensor = &parsed.value.as.tensor;
  word += *word == '>';
  char *rest = strchr(word, '[');
  const char *name = wick_substring(ctx, word, (size_t)(rest - word));
  wick_dtype dtype = (wick_dtype)WICK_COMPLEX64;
  assert_true(wick_same(name, "c64") || wick_dtype_named(name, &dtype));
  tensor->dtype = (uint8_t)dtype;
  while (*rest != ']' && *++rest != ']') {
    parsed.dim_order[tensor->rank] = tensor->rank;
    parsed.sizes[tensor->rank++] = (int32_t)strtol(rest, &rest, 10);
  }
  if (rest[1] == 'c')
    memcpy(parsed.dim_order, (uint8_t[]){0, 2, 3, 1}, 4);
  return parsed;
}

static test_value parse_word(wick_context *ctx, const char *word) {
  if (strchr(word, '['))
    return parse_tensor(ctx, word);
  if (*word == '\'')
    return (test_value){
        {WICK_RT_STRING, .as.string = wick_substring(ctx, word + 1, strlen(word) - 2)}};
  if (wick_same(word, "none") || wick_same(word, "("))
    return (test_value){{*word == '(' ? WICK_RT_LIST : WICK_RT_NONE, .as.list.count = 0}};
  if (wick_same(word, "true") || wick_same(word, "false"))
    return (test_value){{WICK_RT_BOOL, .as.integer = *word == 't'}};
  if (strchr(word, '.'))
    return (test_value){{WICK_RT_DOUBLE, .as.real = strtod(word, NULL)}};
  return (test_value){{WICK_RT_INT, .as.integer = strtoll(word, NULL, 10)}};
}

test_call parse_test_call(wick_context *ctx, const char *text) {
  test_call call = {0};
  test_value *list = NULL;
  for (size_t length; *(text += strspn(text, " ")); text += length) {
    length = strchr("()", *text) ? 1 : strcspn(text, " )");
    if (*text == ')') {
      list = NULL;
      continue;
    }
    assert_true(call.count + 1 < MAX_TEST_VALUES);
    call.values[call.count++] = parse_word(ctx, wick_substring(ctx, text, length));
    if (list)
      list->value.as.list.count = ++list->span;
    else if (*text == '(')
      list = &call.values[call.count - 1];
  }
  call.count++;
  return call;
}

static void get_item(const wick_rt_list *list, uint32_t index, wick_rt_value *item) {
  assert_true(index < list->count);
  const test_value *at = list->items;
  while (index-- > 0)
    at += 1 + at->span;
  *item = at->value;
  if (item->kind == WICK_RT_LIST)
    item->as.list = (wick_rt_list){get_item, NULL, at + 1, at->value.as.list.count};
  if (item->kind == WICK_RT_TENSOR) {
    item->as.tensor.sizes = at->sizes;
    item->as.tensor.dim_order = at->dim_order;
  }
}

bool invoke_kernel(const wick_rt_kernel *kernel, const test_call *call, bool check_only) {
  wick_rt_call invocation = {{get_item, NULL, call->values}, check_only};
  for (uint32_t i = 0; i < call->count; i += 1 + call->values[i].span)
    invocation.args.count++;
  return kernel->call(&invocation);
}
