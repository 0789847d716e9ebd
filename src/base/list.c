#include "base/list.h"

#include <string.h>

void *wick_reserve(wick_context *ctx, void *items, size_t item_size, size_t *capacity,
                   size_t needed) {
  if (needed <= *capacity)
    return items;
  size_t grown = WICK_MAX(needed, *capacity * 2);
  void *larger = wick_alloc(ctx, grown, item_size);
  if (*capacity)
    memcpy(larger, items, *capacity * item_size);
  *capacity = grown;
  return larger;
}
