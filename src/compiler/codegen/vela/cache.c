/* An entry holds its whole key, so equal hashes cannot bring back the wrong result, and ends in a
 * checksum, so one that is half written or damaged is a miss. No lock is needed. */
#include "compiler/codegen/vela/cache.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "base/os/system.h"
#include "base/text.h"
#include "formats/file.h"

/* Each shard is trimmed alone, which keeps the cost of a store small. */
enum { SHARDS = 16, SHARD_ENTRIES = 256, SHARD_BYTES = 64 << 20 };
static const char extension[] = ".vela";

typedef struct lookup {
  wick_context *ctx;
  const char *shard, *path;
  wick_message key, value;
} lookup;

const char *wick_cache_folder(wick_context *ctx) {
  static const char *const places[][2] = {{"WICK_CACHE", ""},
                                          {"XDG_CACHE_HOME", "/wick/results"},
                                          {"LOCALAPPDATA", "/wick/results"},
                                          {"HOME", "/.cache/wick/results"}};
  for (size_t i = 0; i < WICK_COUNT(places); i++) {
    const char *base = wick_environment(ctx, places[i][0]);
    if (base)
      return wick_format(ctx, "%s%s", base, places[i][1]);
  }
  return NULL;
}

static uint64_t hash_of(wick_message message) {
  uint64_t hash = 0;
  WICK_EACH(field, message)
    hash = XXH3_64bits_withSeed(field->data, field->size, hash);
  return hash;
}

static lookup locate(wick_context *ctx, const char *folder, wick_message key) {
  uint64_t hash = hash_of(key);
  const char *shard = wick_format(ctx, "%s/%" PRIx64, folder, hash % SHARDS);
  return (lookup){ctx, shard, wick_format(ctx, "%s/%016" PRIx64 "%s", shard, hash, extension), key};
}

/* A field is its size and its bytes. */
static void append_field(wick_text *file, wick_bytes field) {
  wick_append(file, &(uint64_t){field.size}, sizeof(uint64_t));
  wick_append(file, field.data, field.size);
}

static bool take_field(wick_bytes *rest, wick_bytes *field) {
  uint64_t size;
  if (rest->size < sizeof size)
    return false;
  memcpy(&size, rest->data, sizeof size);
  if (size > rest->size - sizeof size)
    return false;
  *field = (wick_bytes){rest->data + sizeof size, size};
  *rest = (wick_bytes){field->data + size, rest->size - sizeof size - size};
  return true;
}

static bool same_bytes(wick_bytes a, wick_bytes b) {
  return a.size == b.size && (!a.size || memcmp(a.data, b.data, a.size) == 0);
}

static void read_entry(void *argument) {
  lookup *entry = argument;
  wick_bytes rest = wick_read_file(entry->ctx, entry->path), field;
  WICK_EACH(expected, entry->key)
    if (!take_field(&rest, &field) || !same_bytes(field, *expected))
      return;
  wick_message value = {0};
  while (take_field(&rest, &field) && rest.size)
    WICK_PUSH(entry->ctx, &value, field);
  uint64_t checksum = hash_of(value);
  if (value.count && same_bytes(field, (wick_bytes){(uint8_t *)&checksum, sizeof checksum})) {
    entry->value = value;
    wick_os_touch(entry->path);
  }
}

bool wick_cache_load(wick_context *ctx, const char *folder, wick_message key, wick_message *value) {
  lookup entry = locate(wick_context_child(ctx), folder, key);
  bool hit = wick_try(ctx, read_entry, &entry) == WICK_OK && entry.value.count;
  *value = (wick_message){0};
  WICK_EACH(field, entry.value) {
    uint8_t *copy = memcpy(WICK_NEW(ctx, uint8_t, field->size + 1), field->data, field->size);
    WICK_PUSH(ctx, value, (wick_bytes){copy, field->size});
  }
  wick_context_destroy(entry.ctx);
  return hit;
}

typedef struct stored {
  const char *path;
  wick_os_status status;
} stored;

static int newest_first(const void *a, const void *b) {
  const stored *x = a, *y = b;
  if (x->status.modified != y->status.modified)
    return x->status.modified > y->status.modified ? -1 : 1;
  return strcmp(x->path, y->path);
}

static void trim_shard(wick_context *ctx, const char *shard) {
  wick_paths paths = wick_list_folder(ctx, shard);
  stored *entries = WICK_NEW(ctx, stored, paths.count);
  size_t count = 0;
  WICK_EACH(path, paths)
    if (wick_ends_with(*path, extension) && wick_os_stat(*path, &entries[count].status) == 0)
      entries[count++].path = *path;
  qsort(entries, count, sizeof *entries, newest_first);
  uint64_t bytes = 0;
  for (size_t i = 0; i < count; i++) {
    bytes += entries[i].status.size;
    if (i >= SHARD_ENTRIES || bytes > SHARD_BYTES)
      wick_os_remove(entries[i].path);
  }
}

static void write_entry(void *argument) {
  lookup *entry = argument;
  wick_make_folder(entry->ctx, entry->shard);
  wick_text file = {entry->ctx};
  WICK_EACH(field, entry->key)
    append_field(&file, *field);
  WICK_EACH(field, entry->value)
    append_field(&file, *field);
  uint64_t checksum = hash_of(entry->value);
  append_field(&file, (wick_bytes){(uint8_t *)&checksum, sizeof checksum});
  if (wick_os_write(entry->path, (wick_bytes){(const uint8_t *)file.data, file.size}) != 0)
    wick_os_remove(entry->path);
  trim_shard(entry->ctx, entry->shard);
}

void wick_cache_store(wick_context *ctx, const char *folder, wick_message key, wick_message value) {
  lookup entry = locate(wick_context_child(ctx), folder, key);
  entry.value = value;
  if (wick_try(ctx, write_entry, &entry) != WICK_OK)
    wick_tell(ctx, WICK_DETAIL, "Vela's result is not cached: %s", wick_failure(ctx));
  wick_context_destroy(entry.ctx);
}
