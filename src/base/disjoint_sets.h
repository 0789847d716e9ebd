/* Union-find, over the numbers below a count. */
#ifndef WICK_BASE_DISJOINT_SETS_H
#define WICK_BASE_DISJOINT_SETS_H

#include "base/context.h"

typedef struct wick_sets {
  size_t *parents;
} wick_sets;

/* Each number starts in a set of its own. */
static inline wick_sets wick_sets_new(wick_context *ctx, size_t count) {
  wick_sets sets = {WICK_NEW(ctx, size_t, count)};
  for (size_t i = 0; i < count; i++)
    sets.parents[i] = i;
  return sets;
}

/* The member that stands for the whole set, until that is joined to another. */
static inline size_t wick_set_of(wick_sets sets, size_t member) {
  while (sets.parents[member] != member)
    member = sets.parents[member] = sets.parents[sets.parents[member]];
  return member;
}

static inline void wick_join_sets(wick_sets sets, size_t a, size_t b) {
  size_t root = wick_set_of(sets, b);
  sets.parents[wick_set_of(sets, a)] = root;
}

#endif
