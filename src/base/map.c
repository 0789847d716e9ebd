#include "base/map.h"

#include <string.h>

typedef struct wick_map_entry {
  const char *key;
  void *value;
} entry;

static uint64_t mix(uint64_t hash, uint64_t word) {
  hash = (hash ^ word) * 0x9e3779b97f4a7c15U;
  return hash ^ hash >> 29;
}

uint64_t wick_hash(const void *data, size_t size, uint64_t seed) {
  const unsigned char *bytes = data;
  uint64_t hash = mix(seed, size), word;
  for (; size >= sizeof word; size -= sizeof word, bytes += sizeof word) {
    memcpy(&word, bytes, sizeof word);
    hash = mix(hash, word);
  }
  for (word = 0; size; size--)
    word = word << 8 | *bytes++;
  return mix(mix(hash, word), 0);
}

/* The entry that holds `key`, or the free one that would. */
static entry *probe(const wick_map *map, const char *key) {
  for (size_t at = wick_hash(key, strlen(key), 0);; at++) {
    entry *candidate = &map->entries[at & (map->capacity - 1)];
    if (!candidate->key || strcmp(candidate->key, key) == 0)
      return candidate;
  }
}

static void grow(wick_map *map) {
  wick_map larger = {map->ctx, NULL, map->count, WICK_MAX(16, map->capacity * 2)};
  larger.entries = WICK_NEW(map->ctx, entry, larger.capacity);
  for (size_t i = 0; i < map->capacity; i++)
    if (map->entries[i].key)
      *probe(&larger, map->entries[i].key) = map->entries[i];
  *map = larger;
}

void *wick_map_get(const wick_map *map, const char *key) {
  return map->capacity ? probe(map, key)->value : NULL;
}

void wick_map_put(wick_map *map, const char *key, void *value) {
  if (map->count * 2 >= map->capacity)
    grow(map);
  entry *slot = probe(map, key);
  map->count += !slot->key;
  *slot = (entry){key, value};
}
