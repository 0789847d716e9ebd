/* Building and comparing strings. */
#ifndef WICK_BASE_TEXT_H
#define WICK_BASE_TEXT_H

#include "base/context.h"
#include "wick/session.h"

/* A growing string, or any bytes. Start one as `wick_text text = {ctx};`. */
typedef struct wick_text {
  wick_context *ctx;
  char *data;
  size_t size, capacity;
} wick_text;

void wick_append(wick_text *text, const void *data, size_t size);
void wick_print(wick_text *text, const char *format, ...) WICK_PRINTF(2, 3);
const char *wick_text_string(const wick_text *text);

const char *wick_format(wick_context *ctx, const char *format, ...) WICK_PRINTF(2, 3);
const char *wick_vformat(wick_context *ctx, const char *format, va_list arguments);
const char *wick_substring(wick_context *ctx, const char *start, size_t length);
/* "1,234,567" */
const char *wick_grouped(wick_context *ctx, int64_t number);

/* The length of the longest start of `text` that a terminal shows as it is: UTF-8 with no control
 * character, and nothing that reorders a line. */
size_t wick_printable_length(const char *text);
/* With every other byte spelled as "\x1b". For names that come from a file. */
const char *wick_printable(wick_context *ctx, const char *text);

/* With an underscore for each byte that is no ASCII letter or digit. */
const char *wick_identifier(wick_context *ctx, const char *text);

/* `first`, unless it is NULL, and then the rest. */
wick_strings wick_strings_after(wick_context *ctx, const char *first, wick_strings rest);

bool wick_same(const char *a, const char *b);
bool wick_starts_with(const char *text, const char *prefix);
bool wick_ends_with(const char *text, const char *suffix);

#endif
