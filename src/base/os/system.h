/* What Wick needs of the operating system, besides files and child processes.
 *
 * This folder is the only code that differs between Linux, macOS and Windows. Each header has a
 * source in posix/ and another in windows/. All text, paths included, is UTF-8. Threads are POSIX's
 * on all three. */
#ifndef WICK_BASE_OS_SYSTEM_H
#define WICK_BASE_OS_SYSTEM_H

#include <stdio.h>

#include "base/list.h"

/* On a clock that never goes back. */
double wick_seconds(void);
/* Those that this process may use. */
int wick_processor_count(void);
/* NULL if the variable is unset or empty. */
const char *wick_environment(wick_context *ctx, const char *name);
/* The running program, or NULL. */
const char *wick_own_path(wick_context *ctx);

/* Runs body(argument), which must return, with this thread in the "C" locale. */
void wick_in_plain_locale(void (*body)(void *argument), void *argument);

typedef struct wick_wide_encoding {
  size_t unit; /* 2 for UTF-16, 4 for UTF-32 */
  bool big_endian;
} wick_wide_encoding;

/* Makes UTF-8, with a zero after it. Returns 0, EILSEQ if the text is not in that encoding, or
 * another errno value if the system lacks the encoding. */
int wick_decode(wick_context *ctx, wick_bytes text, wick_wide_encoding encoding, wick_bytes *utf8);

/* For main(): sets up the standard streams and signals, and returns the arguments in UTF-8. */
char **wick_start_program(wick_context *ctx, int *argc, char **argv);
/* Whether it is a terminal that takes escape sequences. */
bool wick_is_terminal(FILE *stream);

#endif
