/* Reading and writing files and folders, with failures that a user can act on. What is read
 * may also be in memory: see memory_files.h. */
#ifndef WICK_FORMATS_FILE_H
#define WICK_FORMATS_FILE_H

#include "base/os/files.h"

/* The most that is read into memory from one file, or from one member of an archive. */
#define WICK_MAX_FILE_BYTES ((uint64_t)4 << 30)

typedef struct wick_file wick_file;

/* Open until `ctx` is destroyed. */
wick_file *wick_open_file(wick_context *ctx, const char *path);
/* Returns how many bytes it read, and never unwinds. A pipe must be read in order. */
size_t wick_read_at(wick_file *file, uint64_t offset, void *buffer, size_t size);
/* The bytes are aligned as by wick_alloc(), and a zero follows them. */
wick_bytes wick_read_file(wick_context *ctx, const char *path);

/* All or nothing: after a failure or an interrupt the old file is intact and no other is left.
 * A device or a pipe is written directly. */
void wick_write_file(wick_context *ctx, const char *path, wick_bytes bytes);

typedef struct wick_new_file {
  const char *path;
  wick_bytes bytes;
} wick_new_file;

/* For files that belong together: if the disk fills up, none of them is replaced. */
void wick_write_files(wick_context *ctx, const wick_new_file *files, size_t count);
/* Fails now if wick_write_file() is bound to, so that no long computation is wasted. */
void wick_check_writable(wick_context *ctx, const char *path);

bool wick_exists(wick_context *ctx, const char *path);
bool wick_is_folder(wick_context *ctx, const char *path);
/* Whether both lead to one file, folder, device or pipe, by whatever names or links. */
bool wick_is_same_place(const char *a, const char *b);
/* Likewise, to one regular file. */
bool wick_is_same_file(const char *a, const char *b);
/* False if there is no regular file. */
bool wick_regular_file_size(wick_context *ctx, const char *path, uint64_t *size);
/* 0 if there is no regular file. */
uint64_t wick_file_size(wick_context *ctx, const char *path);
/* With any missing parents. Those that are still empty when `ctx` is destroyed go again. */
void wick_make_folder(wick_context *ctx, const char *path);
/* The paths of all entries whose names do not start with a dot, in byte order. */
wick_paths wick_list_folder(wick_context *ctx, const char *path);

/* With its last separator. */
const char *wick_folder_of(wick_context *ctx, const char *path);
/* With a slash for each backslash, for a path that Windows may have written. */
const char *wick_with_slashes(wick_context *ctx, const char *path);
/* What follows the last separator. */
const char *wick_base_name(const char *path);
/* In either case. `extension` includes the dot. */
bool wick_has_extension(const char *path, const char *extension);

#endif
