/* The files that a caller has put in memory. All of a context's tree sees them. */
#ifndef WICK_FORMATS_MEMORY_FILES_H
#define WICK_FORMATS_MEMORY_FILES_H

#include "base/os/files.h"

typedef struct wick_memory_file {
  wick_context *ctx; /* of the bytes; NULL for a folder */
  wick_bytes bytes;
  wick_paths names; /* in a folder */
} wick_memory_file;

/* Whether it starts with WICK_MEMORY. Such a path never reaches the disk. */
bool wick_is_in_memory(const char *path);
/* NULL if there is none. */
const wick_memory_file *wick_find_memory_file(wick_context *ctx, const char *path);
/* Copies the bytes. */
void wick_put_memory_file(wick_context *ctx, const char *path, wick_bytes bytes);

#endif
