#include "formats/zip.h"

#include <string.h>
#include <zip.h>

#include "base/text.h"
#include "formats/file.h"
#include "formats/memory_files.h"

/* Zeros deflate a thousandfold and are honest data, so the limit on expansion is a total. */
#define MAX_EXPANDED_BYTES ((uint64_t)64 << 30)
enum { MAX_MEMBERS = 200000, MAX_DEFLATE_RATIO = 1032 };

struct wick_zip_stream {
  wick_context *ctx;
  const wick_zip_member *member;
  zip_file_t *file;
  uint64_t position;
  bool seekable;
};

static void discard_archive(void *archive) {
  zip_discard(archive);
}

static bool is_clutter(const char *name) {
  return wick_ends_with(name, "/") || strstr(name, "__MACOSX/") ||
         wick_starts_with(wick_base_name(name), "._") || wick_ends_with(name, ".DS_Store");
}

static void free_source(void *source) {
  zip_source_free(source);
}

static zip_t *open_archive(wick_context *ctx, const char *path, int *code) {
  if (!wick_is_in_memory(path))
    return zip_open(path, ZIP_RDONLY, code);
  const wick_memory_file *file = wick_find_memory_file(ctx, path);
  if (!file)
    return NULL;
  zip_error_t error;
  zip_error_init(&error);
  zip_source_t *source = zip_source_buffer_create(file->bytes.data, file->bytes.size, 0, &error);
  zip_t *archive = source ? zip_open_from_source(source, ZIP_RDONLY, &error) : NULL;
  if (!archive)
    zip_source_free(source);
  *code = zip_error_code_zip(&error);
  zip_error_fini(&error);
  return archive;
}

wick_zip *wick_zip_try_open(wick_context *ctx, const char *path) {
  int error = 0;
  zip_t *archive = open_archive(ctx, path, &error);
  if (!archive && error == ZIP_ER_MEMORY)
    wick_fail(ctx, WICK_NO_MEMORY, "out of memory");
  if (!archive)
    return NULL;
  wick_defer(ctx, discard_archive, archive);
  wick_zip *zip = WICK_NEW(ctx, wick_zip, 1);
  *zip = (wick_zip){.path = path, .archive = archive};

  uint64_t count = (uint64_t)zip_get_num_entries(archive, 0), total = 0;
  if (count > MAX_MEMBERS)
    wick_fail(ctx, WICK_UNSUPPORTED, "'%s' is past the limit of %d files in one archive", path,
              MAX_MEMBERS);
  for (uint64_t index = 0; index < count; index++) {
    zip_stat_t status;
    if (zip_stat_index(archive, index, 0, &status) != 0 || !status.name)
      return NULL;
    if (status.size > MAX_EXPANDED_BYTES - total)
      wick_fail(ctx, WICK_UNSUPPORTED, "'%s' expands past the limit of %d GiB for one archive",
                path, (int)(MAX_EXPANDED_BYTES >> 30));
    total += status.size;
    if ((status.comp_method == ZIP_CM_STORE && status.size > status.comp_size) ||
        (status.comp_method == ZIP_CM_DEFLATE &&
         status.size / MAX_DEFLATE_RATIO > status.comp_size))
      return NULL;
    const char *name = wick_with_slashes(ctx, status.name);
    if (!is_clutter(name))
      WICK_PUSH(ctx, &zip->members, (wick_zip_member){name, status.size, index, zip});
  }
  return zip;
}

static _Noreturn void fail_to_expand(const wick_zip_stream *stream, const char *why) {
  wick_fail(stream->ctx, WICK_BAD_INPUT,
            "'%s' is damaged: cannot expand '%s' (%s); save or copy the file again",
            stream->member->zip->path, stream->member->name, why);
}

static void close_stream(void *resource) {
  wick_zip_stream *stream = resource;
  if (stream->file)
    zip_fclose(stream->file);
  stream->file = NULL;
}

static void restart(wick_zip_stream *stream) {
  zip_t *archive = stream->member->zip->archive;
  close_stream(stream);
  stream->position = 0;
  stream->file = zip_fopen_index(archive, stream->member->index, 0);
  if (!stream->file)
    fail_to_expand(stream, zip_strerror(archive));
}

wick_zip_stream *wick_zip_stream_open(wick_context *ctx, const wick_zip_member *member) {
  wick_zip_stream *stream = WICK_NEW(ctx, wick_zip_stream, 1);
  zip_stat_t status;
  bool stored = zip_stat_index(member->zip->archive, member->index, 0, &status) == 0 &&
                status.comp_method == ZIP_CM_STORE;
  *stream = (wick_zip_stream){ctx, member, .seekable = stored};
  wick_defer(ctx, close_stream, stream);
  restart(stream);
  return stream;
}

static void read_next(wick_zip_stream *stream, uint8_t *buffer, size_t size) {
  for (size_t done = 0; done < size;) {
    zip_int64_t got = zip_fread(stream->file, buffer + done, size - done);
    if (got <= 0)
      fail_to_expand(stream, got ? zip_file_strerror(stream->file) : "it ends early");
    done += (size_t)got;
  }
  stream->position += size;
  uint8_t beyond; /* libzip verifies the checksum when a read meets the end */
  if (size && stream->position == stream->member->size && zip_fread(stream->file, &beyond, 1) != 0)
    fail_to_expand(stream, "wrong checksum");
}

void wick_zip_stream_read(wick_zip_stream *stream, uint64_t offset, void *buffer, size_t size) {
  if (offset < stream->position)
    restart(stream);
  uint8_t skipped[16384];
  if (stream->seekable && offset - stream->position > sizeof skipped) {
    if (zip_fseek(stream->file, (zip_int64_t)offset, SEEK_SET) != 0)
      fail_to_expand(stream, zip_file_strerror(stream->file));
    stream->position = offset;
  }
  while (stream->position < offset)
    read_next(stream, skipped, WICK_MIN(offset - stream->position, sizeof skipped));
  read_next(stream, buffer, size);
}

wick_bytes wick_zip_read(wick_context *ctx, const wick_zip_member *member) {
  if (member->size > WICK_MAX_FILE_BYTES)
    wick_fail(ctx, WICK_UNSUPPORTED, "'%s' in '%s' expands past the limit of %d GiB for one file",
              member->name, member->zip->path, (int)(WICK_MAX_FILE_BYTES >> 30));
  uint8_t *data = wick_alloc(ctx, member->size + 1, 1);
  wick_context *scratch = wick_context_child(ctx);
  wick_zip_stream_read(wick_zip_stream_open(scratch, member), 0, data, member->size);
  wick_context_destroy(scratch);
  return (wick_bytes){data, member->size};
}

static bool add_entry(zip_t *archive, const wick_zip_entry *entry) {
  enum { FIRST_OF_JANUARY_1980 = 1 << 5 | 1 };
  zip_source_t *source = zip_source_buffer(archive, entry->bytes.data, entry->bytes.size, 0);
  zip_int64_t added = source ? zip_file_add(archive, entry->name, source, ZIP_FL_ENC_GUESS) : -1;
  if (added < 0) {
    zip_source_free(source);
    return false;
  }
  return zip_set_file_compression(archive, (zip_uint64_t)added, ZIP_CM_STORE, 0) == 0 &&
         zip_file_set_dostime(archive, (zip_uint64_t)added, 0, FIRST_OF_JANUARY_1980, 0) == 0;
}

wick_bytes wick_zip_pack(wick_context *ctx, const wick_zip_entry *entries, size_t count) {
  static const uint8_t empty_archive[22] = {'P', 'K', 5, 6}; /* libzip would write nothing */
  if (count == 0)
    return (wick_bytes){empty_archive, sizeof empty_archive};

  wick_context *scratch = wick_context_child(ctx);
  zip_source_t *buffer = zip_source_buffer_create(NULL, 0, 0, NULL);
  wick_defer(scratch, free_source, buffer);
  zip_t *archive = buffer ? zip_open_from_source(buffer, ZIP_TRUNCATE, NULL) : NULL;
  if (!archive)
    wick_fail(ctx, WICK_NO_MEMORY, "out of memory");
  zip_source_keep(buffer);
  size_t added = 0;
  while (added < count && add_entry(archive, &entries[added]))
    added++;
  if (added < count || zip_close(archive) != 0) {
    char why[128];
    snprintf(why, sizeof why, "%s", zip_strerror(archive));
    zip_discard(archive);
    wick_fail(ctx, WICK_IO_ERROR, "cannot make a zip archive: %s", why);
  }

  zip_stat_t status;
  if (zip_source_stat(buffer, &status) != 0 || zip_source_open(buffer) != 0)
    wick_fail(ctx, WICK_NO_MEMORY, "out of memory");
  uint8_t *data = wick_alloc(ctx, status.size, 1);
  if (zip_source_read(buffer, data, status.size) != (zip_int64_t)status.size)
    wick_fail(ctx, WICK_NO_MEMORY, "out of memory");
  wick_context_destroy(scratch);
  return (wick_bytes){data, status.size};
}
