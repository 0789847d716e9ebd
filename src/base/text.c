#include "base/text.h"

#include <stdio.h>
#include <string.h>

#include "base/list.h"

/* Returns where `size` more bytes go. The zero after them is already in place. */
static char *extend(wick_text *text, size_t size) {
  text->data = wick_reserve(text->ctx, text->data, 1, &text->capacity, text->size + size + 1);
  text->size += size;
  text->data[text->size] = '\0';
  return text->data + text->size - size;
}

void wick_append(wick_text *text, const void *data, size_t size) {
  if (size)
    memcpy(extend(text, size), data, size);
}

static void print_list(wick_text *text, const char *format, va_list arguments) {
  va_list measured;
  va_copy(measured, arguments);
  int length = vsnprintf(NULL, 0, format, measured);
  va_end(measured);
  if (length > 0)
    vsnprintf(extend(text, (size_t)length), (size_t)length + 1, format, arguments);
}

void wick_print(wick_text *text, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  print_list(text, format, arguments);
  va_end(arguments);
}

const char *wick_text_string(const wick_text *text) {
  return text->data ? text->data : "";
}

const char *wick_vformat(wick_context *ctx, const char *format, va_list arguments) {
  wick_text text = {ctx};
  print_list(&text, format, arguments);
  return wick_text_string(&text);
}

const char *wick_format(wick_context *ctx, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  const char *text = wick_vformat(ctx, format, arguments);
  va_end(arguments);
  return text;
}

const char *wick_substring(wick_context *ctx, const char *start, size_t length) {
  wick_text text = {ctx};
  wick_append(&text, start, length);
  return wick_text_string(&text);
}

bool wick_same(const char *a, const char *b) {
  return a && b && strcmp(a, b) == 0;
}

bool wick_starts_with(const char *text, const char *prefix) {
  return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool wick_ends_with(const char *text, const char *suffix) {
  size_t length = strlen(text), suffix_length = strlen(suffix);
  return length >= suffix_length && strcmp(text + length - suffix_length, suffix) == 0;
}
