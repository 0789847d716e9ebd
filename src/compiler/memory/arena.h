/* Gives buffers their places in one block of memory. */
#ifndef WICK_MEMORY_ARENA_H
#define WICK_MEMORY_ARENA_H

#include "base/list.h"

/* A stretch of the arena, and the steps from `first` to `last` in which it is in use. */
typedef struct wick_buffer {
  const struct wick_node *node; /* the first value that it holds; may be NULL */
  uint64_t size, offset;        /* in bytes; the size includes padding */
  size_t first, last;
  bool is_fixed; /* its offset is given, and others keep clear of it */
  /* So many of the buffers after it move with it. Their offsets start as distances above its own,
   * and they may overlap it and each other. */
  size_t companions;
} wick_buffer;

/* Sets offsets so that buffers in use at one step do not overlap, and returns the end of the
 * highest. No arrangement can end below `bound`. */
uint64_t wick_allocate_buffers(wick_context *ctx, wick_buffer *buffers, size_t count,
                               uint64_t bound);

#endif
