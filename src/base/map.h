/* A hash map from strings to pointers. Start one as `wick_map map = {ctx};`. */
#ifndef WICK_BASE_MAP_H
#define WICK_BASE_MAP_H

#include "base/context.h"

typedef struct wick_map {
  wick_context *ctx;
  struct wick_map_entry *entries;
  size_t count, capacity;
} wick_map;

/* NULL if `key` is absent. */
void *wick_map_get(const wick_map *map, const char *key);
/* Adds or replaces. The map borrows `key`. */
void wick_map_put(wick_map *map, const char *key, void *value);

/* Fast, and not for use against an adversary. Chain calls through `seed`. Recipes of version 1 hold
 * such a hash, so it may not change. */
uint64_t wick_hash(const void *data, size_t size, uint64_t seed);

#endif
