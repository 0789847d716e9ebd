#include "image.h"

bool wick_k_are_images(const wick_k_view *in, const wick_k_view *out) {
  if (in->rank < 3 || in->rank > 4 || out->rank != in->rank || out->dtype != in->dtype)
    return false;
  for (int axis = 0; axis < in->rank; axis++)
    if (axis < in->rank - 2 ? in->sizes[axis] != out->sizes[axis] : in->sizes[axis] == 0)
      return false;
  return true;
}

bool wick_k_each_pixel(const wick_rt_call *call, const wick_k_view *in, const wick_k_view *out,
                       const wick_k_view *indices, wick_k_pixel_function *function,
                       const void *settings) {
  if (!wick_k_same_sizes(out, indices))
    return false;
  wick_k_axes spatial = 3u << (in->rank - 2);
  wick_k_planes planes = {wick_k_without_axes(in, ~spatial), wick_k_without_axes(out, ~spatial),
                          wick_k_without_axes(indices, ~spatial)};
  wick_k_view starts = wick_k_without_axes(in, spatial);
  wick_k_walk walk;
  wick_k_walk_elements(&walk, WICK_K_VIEWS(&starts, out, indices));
  while (!call->check_only && wick_k_next(&walk)) {
    planes.in.offset = walk.at[0];
    planes.out.offset = walk.at[1];
    planes.indices.offset = walk.at[2];
    for (int32_t y = 0; y < planes.out.sizes[0]; y++)
      for (int32_t x = 0; x < planes.out.sizes[1]; x++)
        function(&planes, y, x, settings);
  }
  return true;
}
