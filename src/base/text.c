#include "base/text.h"

#include <inttypes.h>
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

const char *wick_grouped(wick_context *ctx, int64_t number) {
  return number < 1000
             ? wick_format(ctx, "%" PRId64, number)
             : wick_format(ctx, "%s,%03d", wick_grouped(ctx, number / 1000), (int)(number % 1000));
}

static bool is_printable(uint32_t code) {
  static const uint32_t unprintable[][2] = {
      {0, 0x1f},        {0x7f, 0x9f},     /* controls */
      {0x2028, 0x202e}, {0x2066, 0x2069}, /* line breaks, and changes of direction */
      {0xd800, 0xdfff}, {0x110000, UINT32_MAX},
  };
  for (size_t i = 0; i < WICK_COUNT(unprintable); i++)
    if (unprintable[i][0] <= code && code <= unprintable[i][1])
      return false;
  return true;
}

/* The length of the first character, or 0 if it is malformed or not printable. */
static size_t printable_character(const unsigned char *at) {
  static const uint32_t least_code[] = {0, 0, 0x80, 0x800, 0x10000};
  if (at[0] < 0x80)
    return is_printable(at[0]);
  if (at[0] < 0xc0 || at[0] >= 0xf8)
    return 0;
  size_t length = at[0] < 0xe0 ? 2 : at[0] < 0xf0 ? 3 : 4;
  uint32_t code = at[0] & (0x7fU >> length);
  for (size_t i = 1; i < length; i++) {
    if ((at[i] & 0xc0) != 0x80)
      return 0;
    code = code << 6 | (at[i] & 0x3f);
  }
  return code >= least_code[length] && is_printable(code) ? length : 0;
}

size_t wick_printable_length(const char *text) {
  size_t length = 0;
  for (size_t step; (step = printable_character((const unsigned char *)text + length));)
    length += step;
  return length;
}

const char *wick_printable(wick_context *ctx, const char *text) {
  wick_text shown = {ctx};
  while (*text) {
    size_t length = wick_printable_length(text);
    wick_append(&shown, text, length);
    text += length;
    if (*text)
      wick_print(&shown, "\\x%02x", (unsigned char)*text++);
  }
  return wick_text_string(&shown);
}

const char *wick_identifier(wick_context *ctx, const char *text) {
  char *copy = wick_duplicate(ctx, text, strlen(text) + 1);
  for (char *c = copy; *c; c++)
    if (!strchr("abcdefghijklmnopqrstuvwxyz", *c | ' ') && !(*c >= '0' && *c <= '9'))
      *c = '_';
  return copy;
}

wick_strings wick_strings_after(wick_context *ctx, const char *first, wick_strings rest) {
  if (!first)
    return rest;
  const char **items = WICK_NEW(ctx, const char *, rest.count + 1);
  for (size_t i = 0; i <= rest.count; i++)
    items[i] = i ? rest.items[i - 1] : first;
  return (wick_strings){items, rest.count + 1};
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
