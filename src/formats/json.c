#include "formats/json.h"

#include <errno.h>
#include <string.h>

static void require_memory(wick_context *ctx, bool succeeded) {
  if (!succeeded)
    wick_fail(ctx, WICK_NO_MEMORY, "out of memory");
}

static void release(void *value) {
  json_decref(value);
}

json_t *wick_json_own(wick_context *ctx, json_t *value) {
  require_memory(ctx, value);
  wick_defer(ctx, release, value);
  return value;
}

/* No string in the text is longer. */
static size_t longest_string(wick_bytes text) {
  size_t longest = 0, start = 0;
  for (size_t i = 1; i < text.size; i++)
    if (text.data[i] == '"' && text.data[i - 1] != '\\') {
      longest = WICK_MAX(longest, i - start);
      start = i;
    }
  return WICK_MAX(longest, text.size - start);
}

/* Jansson 2.14 ignores a failure to grow its buffer for tokens, and then misreads a string or
 * aborts. So a long zero comes first, which grows the buffer once and can spare any digit. */
json_t *wick_json_parse(wick_context *ctx, wick_bytes text, json_error_t *error) {
  wick_context *scratch = wick_context_child(ctx);
  size_t start = longest_string(text) + 64, size = start + text.size + 1;
  char *pair = wick_alloc(scratch, size, 1);
  memset(pair, '0', start);
  pair[0] = '[', pair[2] = '.', pair[start - 1] = ',', pair[size - 1] = ']';
  memcpy(pair + start, text.data, text.size);
  errno = 0; /* the parser reports most failed allocations as bad syntax */
  json_t *parsed = json_loadb(pair, size, 0, error);
  bool is_malformed = !parsed && errno != ENOMEM;
  wick_context_destroy(scratch);
  if (is_malformed)
    return NULL;
  return json_array_size(wick_json_own(ctx, parsed)) == 2 ? json_array_get(parsed, 1) : NULL;
}

void wick_json_set(wick_context *ctx, json_t *object, const char *key, json_t *value) {
  require_memory(ctx, json_object_set_new(object, key, value) == 0);
}

void wick_json_set_integer(wick_context *ctx, json_t *object, const char *key, int64_t value) {
  wick_json_set(ctx, object, key, json_integer(value));
}

void wick_json_push(wick_context *ctx, json_t *array, json_t *value) {
  require_memory(ctx, json_array_append_new(array, value) == 0);
}

static json_t *add(wick_context *ctx, json_t *parent, const char *key, json_t *child) {
  if (key)
    wick_json_set(ctx, parent, key, child);
  else
    wick_json_push(ctx, parent, child);
  return child;
}

json_t *wick_json_add_object(wick_context *ctx, json_t *parent, const char *key) {
  return add(ctx, parent, key, json_object());
}

json_t *wick_json_add_array(wick_context *ctx, json_t *parent, const char *key) {
  return add(ctx, parent, key, json_array());
}

json_t *wick_json_string(wick_context *ctx, const char *text) {
  errno = 0;
  json_t *value = text ? json_string(text) : json_null();
  if (value || errno == ENOMEM)
    return value;
  char *plain = wick_duplicate(ctx, text, strlen(text) + 1);
  for (char *c = plain; *c; c++)
    if ((unsigned char)*c > 127)
      *c = '?';
  return json_string(plain);
}

void wick_json_set_shape(wick_context *ctx, json_t *object, const char *key, wick_shape shape) {
  json_t *array = wick_json_add_array(ctx, object, key);
  for (int axis = 0; axis < shape.rank; axis++)
    wick_json_push(ctx, array, json_integer(shape.dims[axis]));
}

const char *wick_json_text(wick_context *ctx, const json_t *value, size_t flags) {
  size_t size = json_dumpb(value, NULL, 0, flags);
  char *text = wick_alloc(ctx, size + 1, 1);
  require_memory(ctx, size != 0 && json_dumpb(value, text, size, flags) == size);
  return text;
}
