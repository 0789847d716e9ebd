/* A window that slides along one axis of an image, as in convolution and pooling. */
#ifndef WICK_KERNELS_WINDOW_H
#define WICK_KERNELS_WINDOW_H

#include "arguments.h"

/* The axes of an image. */
enum { WICK_K_N, WICK_K_C, WICK_K_H, WICK_K_W };

/* At stop i, tap k of the window is on position i * stride - padding + k * dilation. */
typedef struct wick_k_window {
  int32_t taps, stride, padding, dilation;
} wick_k_window;

typedef struct wick_k_range {
  int32_t first, end;
} wick_k_range;

/* Item `axis` of a list that has one number for each of `rank` axes or one for all, if that number
 * is at least `least`. Leaves `value` alone if the list is empty. */
static inline bool wick_k_per_axis(const wick_k_ints *list, int axis, int rank, int32_t least,
                                   int32_t *value) {
  if (list->count > 1 && list->count != rank)
    return false;
  int64_t item = list->count == 0 ? *value : list->items[list->count == 1 ? 0 : axis];
  *value = (int32_t)item;
  return item >= least && item <= INT32_MAX;
}

/* How far the window's first tap can move along `size` positions and their padding. It is negative
 * if the window does not fit, or if its arithmetic could overflow. */
static inline int32_t wick_k_travel(const wick_k_window *w, int32_t size) {
  int64_t padded = size + 2 * (int64_t)w->padding;
  int64_t span = (int64_t)w->dilation * (w->taps - 1) + 1;
  return padded < span || padded + w->stride + w->dilation > INT32_MAX ? -1
                                                                       : (int32_t)(padded - span);
}

/* The i below `count` for which origin + i * step is a position below `size`. */
static inline wick_k_range wick_k_inside(int32_t origin, int32_t step, int32_t count,
                                         int32_t size) {
  int32_t first = origin < 0 ? (-origin - 1) / step + 1 : 0;
  int32_t end = origin < size ? (size - 1 - origin) / step + 1 : 0;
  return (wick_k_range){first, end < count ? end : count};
}

#endif
