/* Files for tests. */
#ifndef WICK_TESTS_TEMPORARY_H
#define WICK_TESTS_TEMPORARY_H

#include "base/os/files.h"

/* A new folder, removed with all that it holds when `ctx` is destroyed. */
const char *temporary_folder(wick_context *ctx);
/* The paths of a folder's entries, hidden ones too. */
wick_paths all_entries(wick_context *ctx, const char *folder);
/* Writes a file, and returns its path. */
const char *put_file(wick_context *ctx, const char *folder, const char *name, wick_bytes bytes);
wick_bytes text_bytes(const char *text);

/* Requires that body(argument) fails with `part` in its message. */
void assert_fails(wick_context *ctx, void (*body)(void *argument), void *argument,
                  const char *part);

#endif
