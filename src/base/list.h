/* Growable arrays of any type. A zeroed list is empty; growing one may move its items. */
#ifndef WICK_BASE_LIST_H
#define WICK_BASE_LIST_H

#include "base/context.h"

#define WICK_LIST(type)                                                                            \
  struct {                                                                                         \
    type *items;                                                                                   \
    size_t count, capacity;                                                                        \
  }

/* Appends an item. The item's expression must not itself change the list. */
#define WICK_PUSH(ctx, list, ...)                                                                  \
  ((list)->items = wick_reserve(ctx, (list)->items, sizeof *(list)->items, &(list)->capacity,      \
                                (list)->count + 1),                                                \
   (list)->items[(list)->count] = (__VA_ARGS__), (void)(list)->count++)

/* Declares `item` as a pointer to each item in turn. */
/* NOLINTBEGIN(bugprone-macro-parentheses): `item` is a declarator */
#define WICK_EACH(item, list)                                                                      \
  for (__typeof__(&*(list).items) item = (list).items; item && item < (list).items + (list).count; \
       item++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* Returns `items`, or a larger copy of them, with room for `needed`. */
void *wick_reserve(wick_context *ctx, void *items, size_t item_size, size_t *capacity,
                   size_t needed);

/* Bytes that belong to someone else. */
typedef struct wick_bytes {
  const uint8_t *data;
  size_t size;
} wick_bytes;

#endif
