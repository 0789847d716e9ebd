/* Reading zip archives, within limits. What is opened stays open until its context is destroyed. */
#ifndef WICK_FORMATS_ZIP_H
#define WICK_FORMATS_ZIP_H

#include "base/list.h"

typedef struct wick_zip wick_zip;
typedef struct wick_zip_stream wick_zip_stream;

typedef struct wick_zip_member {
  const char *name; /* with forward slashes */
  uint64_t size;    /* once expanded */
  uint64_t index;
  wick_zip *zip;
} wick_zip_member;

struct wick_zip {
  const char *path;
  /* Without folders, and the files that macOS adds. */
  WICK_LIST(wick_zip_member) members;
  struct zip *archive;
};

/* NULL if the file is not an intact zip archive. */
wick_zip *wick_zip_try_open(wick_context *ctx, const char *path);
/* The whole member, with its checksum verified. A zero follows the bytes. */
wick_bytes wick_zip_read(wick_context *ctx, const wick_zip_member *member);

/* For a member that need not fit in memory. `ctx` must not outlive the archive. */
wick_zip_stream *wick_zip_stream_open(wick_context *ctx, const wick_zip_member *member);
/* Fastest when each read starts where the last one ended. */
void wick_zip_stream_read(wick_zip_stream *stream, uint64_t offset, void *buffer, size_t size);

typedef struct wick_zip_entry {
  const char *name;
  wick_bytes bytes;
} wick_zip_entry;

/* An uncompressed archive that depends on nothing but the entries. */
wick_bytes wick_zip_pack(wick_context *ctx, const wick_zip_entry *entries, size_t count);

#endif
