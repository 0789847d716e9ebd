/* Kernels that turn each plane of an image into a plane of the result. */
#ifndef WICK_KERNELS_IMAGE_H
#define WICK_KERNELS_IMAGE_H

#include "walk.h"

/* One plane of the input and of each result, as views of rank 2. */
typedef struct wick_k_planes {
  wick_k_view in, out, indices;
} wick_k_planes;

/* Computes the pixel of the result at (y, x). */
typedef void wick_k_pixel_function(const wick_k_planes *planes, int32_t y, int32_t x,
                                   const void *settings);

static inline int32_t wick_k_pixel(const wick_k_view *plane, int32_t y, int32_t x) {
  return y * plane->strides[0] + x * plane->strides[1];
}

/* Whether these are images of one type, with the same planes, and the input's have pixels. */
bool wick_k_are_images(const wick_k_view *in, const wick_k_view *out);
/* `indices` is a second result of the same sizes, or `out` again. */
bool wick_k_each_pixel(const wick_rt_call *call, const wick_k_view *in, const wick_k_view *out,
                       const wick_k_view *indices, wick_k_pixel_function *function,
                       const void *settings);

#endif
