/* Visits the same positions in several strided arrays, a row at a time:
 *
 *   wick_walk walk = {0};
 *   for (each axis, outermost first) wick_walk_axis(&walk, (wick_walk_span){size, {strides}});
 *   wick_walk_start(&walk);
 *   do use(walk.offsets, walk.row.size, walk.row.strides); while (wick_walk_next(&walk));
 *
 * Every position comes once, in whatever order gives long rows. */
#ifndef WICK_SIMULATOR_TOSA_WALK_H
#define WICK_SIMULATOR_TOSA_WALK_H

#include "base/tensor.h"

enum { WICK_WALK_ARRAYS = 4 };

typedef struct wick_walk_span {
  int64_t size;
  int64_t strides[WICK_WALK_ARRAYS];
  int64_t position;
} wick_walk_span;

typedef struct wick_walk {
  int rank;
  wick_walk_span axes[2 * WICK_MAX_RANK], row;
  int64_t offsets[WICK_WALK_ARRAYS]; /* of the row's first element */
} wick_walk;

/* `axis.size` is at least 1. */
void wick_walk_axis(wick_walk *walk, wick_walk_span axis);
void wick_walk_start(wick_walk *walk);
bool wick_walk_next(wick_walk *walk);

/* Completes a walk that is not yet started, copying from array 1 to array 0. */
void wick_walk_copy(wick_walk *walk, void *to, const void *from, size_t element_size);

#endif
