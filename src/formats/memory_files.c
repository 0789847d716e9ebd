#include "formats/memory_files.h"

#include <string.h>

#include "base/map.h"
#include "base/text.h"
#include "wick/data.h"

bool wick_is_in_memory(const char *path) {
  return wick_starts_with(path, WICK_MEMORY);
}

/* The map has each folder with a slash at its end. */
const wick_memory_file *wick_find_memory_file(wick_context *ctx, const char *path) {
  const wick_map *files = wick_shared_files(ctx);
  const wick_memory_file *file = wick_map_get(files, path);
  return file ? file : wick_map_get(files, wick_format(ctx, "%s/", path));
}

static _Noreturn void refuse_path(wick_context *ctx, const char *path, const char *why) {
  wick_fail(ctx, WICK_BAD_OPTION, "cannot add '%s': %s", path, why);
}

/* Finds or makes the entry of path[0..length), and those of the folders above it. */
static wick_memory_file *enter(wick_context *ctx, const char *path, size_t length) {
  wick_map *files = wick_shared_files(ctx);
  wick_memory_file *file = wick_map_get(files, wick_substring(ctx, path, length));
  if (file)
    return file;
  size_t end = length - (path[length - 1] == '/'), start = end;
  while (start && path[start - 1] != '/')
    start--;
  if (wick_find_memory_file(ctx, wick_substring(ctx, path, end)))
    refuse_path(ctx, path, "a file and a folder cannot have one name");
  wick_memory_file *folder = start ? enter(ctx, path, start) : NULL;
  file = WICK_NEW(files->ctx, wick_memory_file, 1);
  const char *name = wick_substring(files->ctx, path + start, end - start);
  wick_map_put(files, wick_substring(files->ctx, path, length), file);
  if (folder)
    WICK_PUSH(files->ctx, &folder->names, name);
  return file;
}

void wick_put_memory_file(wick_context *ctx, const char *path, wick_bytes bytes) {
  if (!wick_is_in_memory(path) || wick_ends_with(path, "/") || strstr(path, "//"))
    refuse_path(ctx, path, "give a path such as WICK_MEMORY \"model.pt2\"");
  wick_context *owner = wick_context_child(wick_shared_files(ctx)->ctx);
  bytes.data = wick_duplicate(owner, bytes.data, bytes.size);
  wick_memory_file *file = enter(ctx, path, strlen(path));
  wick_context_destroy(file->ctx);
  *file = (wick_memory_file){owner, bytes};
}
