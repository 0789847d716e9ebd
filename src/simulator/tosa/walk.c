#include "simulator/tosa/walk.h"

#include <string.h>

/* Below this, starting a row costs more than striding along a longer one. */
enum { SHORT_ROW = 16 };

static bool continues(const wick_walk_span *outer, const wick_walk_span *inner) {
  for (int i = 0; i < WICK_WALK_ARRAYS; i++)
    if (outer->strides[i] != inner->strides[i] * inner->size)
      return false;
  return true;
}

void wick_walk_axis(wick_walk *walk, wick_walk_span axis) {
  if (axis.size == 1)
    return;
  if (walk->rank && continues(&walk->axes[walk->rank - 1], &axis))
    axis.size *= walk->axes[--walk->rank].size;
  walk->axes[walk->rank++] = axis;
}

void wick_walk_start(wick_walk *walk) {
  walk->row = (wick_walk_span){1};
  if (!walk->rank)
    return;
  int chosen = walk->rank - 1;
  for (int axis = chosen - 1; axis >= 0 && walk->axes[chosen].size < SHORT_ROW; axis--)
    if (walk->axes[axis].size > walk->axes[chosen].size)
      chosen = axis;
  walk->row = walk->axes[chosen];
  for (walk->rank--; chosen < walk->rank; chosen++)
    walk->axes[chosen] = walk->axes[chosen + 1];
}

bool wick_walk_next(wick_walk *walk) {
  for (int index = walk->rank - 1; index >= 0; index--) {
    wick_walk_span *axis = &walk->axes[index];
    int64_t move = axis->position + 1 < axis->size ? 1 : -axis->position;
    axis->position += move;
    for (int i = 0; i < WICK_WALK_ARRAYS; i++)
      walk->offsets[i] += move * axis->strides[i];
    if (axis->position)
      return true;
  }
  return false;
}

/* Inlined with a constant `size`, each memcpy is one move. */
static inline void copy_row(char *to, const char *from, wick_walk_span row, int64_t size) {
  for (int64_t i = 0; i < row.size; i++)
    memcpy(to + i * row.strides[0] * size, from + i * row.strides[1] * size, (size_t)size);
}

void wick_walk_copy(wick_walk *walk, void *to, const void *from, size_t element_size) {
  int64_t size = (int64_t)element_size;
  wick_walk_start(walk);
  const wick_walk_span *row = &walk->row;
  do {
    char *target = (char *)to + walk->offsets[0] * size;
    const char *source = (const char *)from + walk->offsets[1] * size;
    if (row->strides[0] == 1 && row->strides[1] == 1)
      memcpy(target, source, (size_t)(row->size * size));
    else if (size == 1)
      copy_row(target, source, *row, 1);
    else if (size == 2)
      copy_row(target, source, *row, 2);
    else if (size == 4)
      copy_row(target, source, *row, 4);
    else
      copy_row(target, source, *row, size);
  } while (wick_walk_next(walk));
}
