#include "formats/file.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"
#include "formats/memory_files.h"

static _Noreturn void fail_to_read(wick_context *ctx, const char *path, int error) {
  const char *why = error == ENOENT   ? "no such file or folder; check the path"
                    : error == EACCES ? "permission denied; make it readable"
                    : error == EBUSY  ? "another program has it open; close it there"
                    : error == EISDIR ? "it is a folder; name a file"
                                      : strerror(error);
  wick_fail(ctx, WICK_IO_ERROR, "cannot read '%s': %s", path, why);
}

static const char *why_not_writable(int error) {
  switch (error) {
#ifdef EDQUOT
  case EDQUOT:
#endif
  case ENOSPC: return "the disk is full (no space left); free some space or write elsewhere";
  case EFBIG: return "the file is too large for this disk or for `ulimit -f`; write elsewhere";
  case EROFS: return "the file system is read-only; write elsewhere";
  case EPERM:
  case EACCES: return "permission denied, as it or its folder is read-only; write elsewhere";
  case ENOENT: return "its folder does not exist; create it first";
  case EEXIST:
  case ENOTDIR: return "part of that path is a file, not a folder; choose another name";
  case EISDIR: return "it is a folder; name a file inside it";
  case EBUSY: return "another program has it open; close it there";
  case EILSEQ: return "this system does not allow that name; choose another";
  default: return strerror(error);
  }
}

static _Noreturn void fail_to_write(wick_context *ctx, const char *path, int error) {
  wick_fail(ctx, WICK_IO_ERROR, "cannot write '%s': %s", path, why_not_writable(error));
}

struct wick_file {
  FILE *stream; /* NULL if it is in memory */
  uint64_t position;
  wick_bytes bytes;
};

static void close_stream(void *stream) {
  fclose(stream);
}

static int status_of(wick_context *ctx, const char *path, wick_os_status *status) {
  if (!wick_is_in_memory(path))
    return wick_os_stat(path, status);
  const wick_memory_file *file = wick_find_memory_file(ctx, path);
  if (!file)
    return ENOENT;
  *status = (wick_os_status){file->ctx ? WICK_OS_REGULAR : WICK_OS_FOLDER, file->bytes.size};
  return 0;
}

static const wick_memory_file *require_in_memory(wick_context *ctx, const char *path) {
  const wick_memory_file *file = wick_find_memory_file(ctx, path);
  if (!file)
    wick_fail(ctx, WICK_IO_ERROR, "cannot read '%s': nothing was added to the session by that name",
              path);
  return file;
}

wick_file *wick_open_file(wick_context *ctx, const char *path) {
  if (wick_is_folder(ctx, path))
    fail_to_read(ctx, path, EISDIR);
  wick_file *file = WICK_NEW(ctx, wick_file, 1);
  if (wick_is_in_memory(path)) {
    file->bytes = require_in_memory(ctx, path)->bytes;
    return file;
  }
  int error = wick_os_open(path, &file->stream);
  if (error)
    fail_to_read(ctx, path, error);
  wick_defer(ctx, close_stream, file->stream);
  return file;
}

size_t wick_read_at(wick_file *file, uint64_t offset, void *buffer, size_t size) {
  if (!file->stream) {
    size = offset < file->bytes.size ? WICK_MIN(size, file->bytes.size - offset) : 0;
    if (size)
      memcpy(buffer, file->bytes.data + offset, size);
    return size;
  }
  if (offset != file->position && fseeko(file->stream, (off_t)offset, SEEK_SET) != 0)
    return 0;
  size = fread(buffer, 1, size, file->stream);
  file->position = offset + size;
  return size;
}

wick_bytes wick_read_file(wick_context *ctx, const char *path) {
  wick_context *scratch = wick_context_child(ctx);
  wick_file *file = wick_open_file(scratch, path);
  /* A pipe has no size, so the buffer grows until a read falls short. */
  uint64_t expected = wick_file_size(ctx, path);
  uint8_t *data = NULL;
  size_t size = 0, capacity = 0;
  while (size == capacity) {
    if (WICK_MAX(expected, size) > WICK_MAX_FILE_BYTES)
      wick_fail(ctx, WICK_UNSUPPORTED, "'%s' is past the limit of %d GiB for one file", path,
                (int)(WICK_MAX_FILE_BYTES >> 30));
    data = wick_reserve(ctx, data, 1, &capacity, WICK_MAX(expected, size) + 1);
    size += wick_read_at(file, size, data + size, capacity - size);
  }
  if (file->stream && ferror(file->stream))
    fail_to_read(ctx, path, errno);
  wick_context_destroy(scratch);
  return (wick_bytes){data, size};
}

typedef struct replacement {
  const char *path, *target, *folder;
  wick_bytes bytes;
  char *draft;
} replacement;

typedef struct replacements {
  WICK_LIST(replacement) files;
  const char *culprit; /* the path that failed */
} replacements;

enum { DRAFT_NAME_BYTES = 64 };

/* This and replace_all() return 0 or an errno value, and never unwind. */
static int prepare(const replacement *r, size_t index) {
  int error = EEXIST;
  for (int attempt = 0; error == EEXIST && attempt < 1000; attempt++) {
    snprintf(r->draft, strlen(r->folder) + DRAFT_NAME_BYTES, "%s.wick-%ld-%zu-%d", r->folder,
             wick_os_process_id(), index, attempt);
    error = wick_os_write_draft(r->folder, r->draft, r->target, r->bytes);
  }
  if (error && error != EEXIST)
    wick_os_remove(r->draft);
  return error;
}

/* No file is replaced until all the drafts are written. */
static int replace_all(void *argument) {
  replacements *all = argument;
  const replacement *files = all->files.items;
  int error = 0;
  size_t drafts = 0;
  while (drafts < all->files.count && !error) {
    all->culprit = files[drafts].path;
    error = prepare(&files[drafts], drafts);
    drafts += !error;
  }
  for (size_t i = 0; i < drafts; i++) {
    if (!error) {
      all->culprit = files[i].path;
      error = wick_os_rename(files[i].draft, files[i].target);
    }
    if (error)
      wick_os_remove(files[i].draft);
  }
  return error;
}

static bool is_of_kind(const char *path, wick_os_kind kind) {
  wick_os_status status;
  return wick_os_stat(path, &status) == 0 && status.kind == kind;
}

/* Writing through a symbolic link replaces the file that it points to. */
static const char *resolve(wick_context *ctx, const char *path) {
  const char *real_path = wick_os_real_path(ctx, path);
  return real_path ? real_path : path;
}

const char *wick_folder_of(wick_context *ctx, const char *path) {
  size_t length = (size_t)(wick_base_name(path) - path);
  return length ? wick_substring(ctx, path, length) : "./";
}

static void require_on_disk(wick_context *ctx, const char *path) {
  if (wick_is_in_memory(path))
    wick_fail(ctx, WICK_BAD_OPTION,
              "cannot write '%s': memory only holds inputs; name a place on disk", path);
}

void wick_check_writable(wick_context *ctx, const char *path) {
  require_on_disk(ctx, path);
  if (wick_is_folder(ctx, path))
    fail_to_write(ctx, path, EISDIR);
  int error = wick_os_check_writable(path);
  if (error == ENOENT || (!error && !is_of_kind(path, WICK_OS_DEVICE_OR_PIPE)))
    error = wick_os_check_writable(wick_folder_of(ctx, resolve(ctx, path)));
  if (error)
    fail_to_write(ctx, path, error);
}

void wick_write_files(wick_context *ctx, const wick_new_file *files, size_t count) {
  wick_context *scratch = wick_context_child(ctx);
  replacements all = {0};
  for (const wick_new_file *file = files; file < files + count; file++) {
    wick_check_writable(scratch, file->path);
    if (is_of_kind(file->path, WICK_OS_DEVICE_OR_PIPE)) {
      int error = wick_os_write(file->path, file->bytes);
      if (error)
        fail_to_write(ctx, file->path, error);
    } else {
      const char *target = resolve(scratch, file->path), *folder = wick_folder_of(scratch, target);
      char *draft = WICK_NEW(scratch, char, strlen(folder) + DRAFT_NAME_BYTES);
      WICK_PUSH(scratch, &all.files, (replacement){file->path, target, folder, file->bytes, draft});
    }
  }
  int error = wick_os_undisturbed(replace_all, &all);
  wick_context_destroy(scratch);
  if (error)
    fail_to_write(ctx, all.culprit, error);
}

void wick_write_file(wick_context *ctx, const char *path, wick_bytes bytes) {
  wick_write_files(ctx, &(wick_new_file){path, bytes}, 1);
}

bool wick_exists(wick_context *ctx, const char *path) {
  return status_of(ctx, path, &(wick_os_status){0}) == 0;
}

bool wick_is_folder(wick_context *ctx, const char *path) {
  wick_os_status status;
  return status_of(ctx, path, &status) == 0 && status.kind == WICK_OS_FOLDER;
}

bool wick_is_same_place(const char *a, const char *b) {
  wick_os_status x, y;
  return wick_os_stat(a, &x) == 0 && wick_os_stat(b, &y) == 0 && x.file != 0 && x.file == y.file &&
         x.volume == y.volume;
}

bool wick_is_same_file(const char *a, const char *b) {
  return is_of_kind(a, WICK_OS_REGULAR) && wick_is_same_place(a, b);
}

bool wick_regular_file_size(wick_context *ctx, const char *path, uint64_t *size) {
  wick_os_status status;
  if (status_of(ctx, path, &status) != 0 || status.kind != WICK_OS_REGULAR)
    return false;
  *size = status.size;
  return true;
}

uint64_t wick_file_size(wick_context *ctx, const char *path) {
  uint64_t size;
  return wick_regular_file_size(ctx, path, &size) ? size : 0;
}

static bool is_separator(char c) {
  return c && strchr(wick_os_separators, c);
}

static void remove_if_empty(void *folder) {
  if (is_of_kind(folder, WICK_OS_FOLDER))
    wick_os_remove(folder);
}

/* Parents first, but only those that are missing: the start of a path need not be a folder, as in
 * //server/share. */
static int make_folders(wick_context *ctx, const char *path, size_t length) {
  while (length > 1 && is_separator(path[length - 1]))
    length--;
  const char *folder = wick_substring(ctx, path, length);
  int error = wick_os_make_folder(folder);
  size_t parent_length = (size_t)(wick_base_name(folder) - folder);
  if (error == ENOENT && parent_length && parent_length < length) {
    error = make_folders(ctx, folder, parent_length);
    error = error ? error : wick_os_make_folder(folder);
  }
  if (!error)
    wick_defer(ctx, remove_if_empty, (void *)folder);
  return wick_is_folder(ctx, folder) ? 0 : error;
}

void wick_make_folder(wick_context *ctx, const char *path) {
  require_on_disk(ctx, path);
  int error = path[0] ? make_folders(ctx, path, strlen(path)) : 0;
  if (error)
    fail_to_write(ctx, path, error);
}

static int compare_paths(const void *a, const void *b) {
  return strcmp(*(const char *const *)a, *(const char *const *)b);
}

wick_paths wick_list_folder(wick_context *ctx, const char *path) {
  wick_context *scratch = wick_context_child(ctx);
  wick_paths names = {0}, paths = {0};
  int error = 0;
  if (wick_is_in_memory(path))
    names = require_in_memory(scratch, path)->names;
  else
    error = wick_os_list_folder(scratch, path, &names);
  if (error)
    fail_to_read(ctx, path, error);
  const char *separator = *wick_base_name(path) ? "/" : "";
  WICK_EACH(name, names)
    if ((*name)[0] != '.')
      WICK_PUSH(ctx, &paths, wick_format(ctx, "%s%s%s", path, separator, *name));
  wick_context_destroy(scratch);
  if (paths.count)
    qsort(paths.items, paths.count, sizeof *paths.items, compare_paths);
  return paths;
}

const char *wick_with_slashes(wick_context *ctx, const char *path) {
  char *copy = wick_duplicate(ctx, path, strlen(path) + 1);
  for (char *slash = copy; (slash = strchr(slash, '\\'));)
    *slash = '/';
  return copy;
}

const char *wick_base_name(const char *path) {
  const char *name = path + strlen(path);
  while (name > path && !is_separator(name[-1]))
    name--;
  return name;
}

bool wick_has_extension(const char *path, const char *extension) {
  const char *dot = strrchr(wick_base_name(path), '.');
  return dot && strcasecmp(dot, extension) == 0;
}
