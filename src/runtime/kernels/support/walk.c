#include "walk.h"

#include <string.h>

#include "element.h"

/* Lists the axes longer than 1, innermost in memory first. */
static int order_axes(const wick_k_view *view, int *order) {
  int count = 0;
  for (int axis = view->rank - 1; axis >= 0; axis--) {
    if (view->sizes[axis] == 1)
      continue;
    int i = count++;
    for (; i > 0 && view->strides[order[i - 1]] > view->strides[axis]; i--)
      order[i] = order[i - 1];
    order[i] = axis;
  }
  return count;
}

/* Whether `axis` carries on, in every view, where the walk's outermost axis ends. */
static bool continues(const wick_k_walk *walk, const wick_k_view *const views[], int axis) {
  int last = walk->rank - 1;
  bool all = last >= 0;
  for (int v = 0; all && v < walk->view_count; v++)
    all = views[v]->strides[axis] == (int64_t)walk->strides[last][v] * walk->sizes[last];
  return all;
}

void wick_k_walk_elements(wick_k_walk *walk, int count, const wick_k_view *const views[]) {
  *walk = (wick_k_walk){.view_count = (uint8_t)count, .length = wick_k_count(views[0]) != 0};
  int order[WICK_MAX_RANK];
  int rank = walk->length ? order_axes(views[0], order) : 0;
  for (int i = 0; i < rank; i++) {
    int axis = order[i];
    if (continues(walk, views, axis)) {
      walk->sizes[walk->rank - 1] *= views[0]->sizes[axis];
      continue;
    }
    for (int v = 0; v < count; v++)
      walk->strides[walk->rank][v] = views[v]->strides[axis];
    walk->sizes[walk->rank++] = views[0]->sizes[axis];
  }
}

void wick_k_walk_rows(wick_k_walk *walk, int count, const wick_k_view *const views[]) {
  wick_k_walk_elements(walk, count, views);
  if (walk->rank == 0)
    return;
  walk->length = walk->sizes[0];
  walk->sizes[0] = 1;
  memcpy(walk->step, walk->strides[0], sizeof walk->step);
}

void wick_k_walk_lanes(wick_k_walk *walk, int axis, int count, const wick_k_view *const views[]) {
  wick_k_view first = *views[0]; /* only the first view's sizes matter */
  wick_k_at_least_1d(&first);
  int32_t length = first.sizes[axis];
  first.sizes[axis] = 1;
  const wick_k_view *starts[WICK_K_MAX_VIEWS] = {&first};
  for (int v = 1; v < count; v++)
    starts[v] = views[v];
  wick_k_walk_elements(walk, count, starts);
  walk->length *= length;
  for (int v = 0; v < count; v++)
    walk->step[v] = views[v]->strides[axis];
}

bool wick_k_next(wick_k_walk *walk) {
  if (!walk->started)
    return walk->started = walk->length > 0;
  for (int axis = 0; axis < walk->rank; axis++) {
    bool advances = walk->positions[axis] + 1 < walk->sizes[axis];
    int32_t distance = advances ? 1 : -walk->positions[axis];
    walk->positions[axis] += distance;
    for (int v = 0; v < walk->view_count; v++)
      walk->at[v] += distance * walk->strides[axis][v];
    if (advances)
      return true;
  }
  return walk->started = false;
}

/* Inlined with a constant `size`, each element is one load and one store. */
static inline void move_elements(char *to, ptrdiff_t to_step, const char *from, ptrdiff_t from_step,
                                 int32_t length, ptrdiff_t size) {
  for (int32_t i = 0; i < length; i++) {
    uint64_t element;
    memcpy(&element, from + i * from_step * size, size);
    memcpy(to + i * to_step * size, &element, size);
  }
}

void wick_k_move_row(const wick_k_view *to, int32_t to_at, int32_t to_step, const wick_k_view *from,
                     int32_t from_at, int32_t from_step, int32_t length) {
  char *target = wick_k_address(to, to_at);
  const char *source = wick_k_address(from, from_at);
  size_t size = wick_dtype_size(to->dtype);
  if (to_step == 1 && from_step == 1)
    memmove(target, source, length * size);
  else if (size == 1)
    move_elements(target, to_step, source, from_step, length, 1);
  else if (size == 2)
    move_elements(target, to_step, source, from_step, length, 2);
  else if (size == 4)
    move_elements(target, to_step, source, from_step, length, 4);
  else
    move_elements(target, to_step, source, from_step, length, 8);
}

void wick_k_convert_row(const wick_k_view *to, int32_t to_at, int32_t to_step,
                        const wick_k_view *from, int32_t from_at, int32_t from_step,
                        int32_t length) {
  if (to->dtype == from->dtype)
    wick_k_move_row(to, to_at, to_step, from, from_at, from_step, length);
  else if (wick_k_is_float(from))
    for (int32_t i = 0; i < length; i++)
      wick_k_set_real(to, to_at + i * to_step, wick_k_get_real(from, from_at + i * from_step));
  else
    for (int32_t i = 0; i < length; i++)
      wick_k_set_int(to, to_at + i * to_step, wick_k_get_int(from, from_at + i * from_step));
}

void wick_k_move_rows(wick_k_walk *walk, const wick_k_view *to, const wick_k_view *from) {
  while (wick_k_next(walk))
    wick_k_move_row(to, walk->at[0], walk->step[0], from, walk->at[1], walk->step[1], walk->length);
}

bool wick_k_move(const wick_rt_call *call, const wick_k_view *to, const wick_k_view *from) {
  if (to->dtype != from->dtype || !wick_k_same_sizes(to, from))
    return false;
  if (call->check_only)
    return true;
  wick_k_walk walk;
  wick_k_walk_rows(&walk, WICK_K_VIEWS(to, from));
  wick_k_move_rows(&walk, to, from);
  return true;
}

bool wick_k_assign(const wick_rt_call *call, const wick_k_view *to, const wick_k_view *from) {
  wick_k_view source = *from;
  bool convertible = to->dtype == from->dtype || (wick_k_is_number(to) && wick_k_is_number(from));
  if (!convertible || !wick_k_broadcast(&source, to))
    return false;
  if (call->check_only)
    return true;
  wick_k_walk walk;
  wick_k_walk_rows(&walk, WICK_K_VIEWS(to, &source));
  while (wick_k_next(&walk))
    wick_k_convert_row(to, walk.at[0], walk.step[0], &source, walk.at[1], walk.step[1],
                       walk.length);
  return true;
}
