#include "compiler/ir/resample.h"

#include <math.h>

double wick_cubic(double distance, double a) {
  double d = fabs(distance);
  return d < 1 ? ((a + 2) * d - (a + 3)) * d * d + 1 : d < 2 ? (((d - 5) * d + 8) * d - 4) * a : 0;
}

wick_node *wick_blend_along(wick_builder *b, wick_node *x, int axis, wick_tensor shares) {
  int last = wick_rank(x) - 1;
  x = wick_transpose(b, x, axis, last);
  return wick_transpose(b, wick_linear(b, x, wick_constant(b, shares), NULL), axis, last);
}

wick_node *wick_affine_grid(wick_builder *b, wick_node *theta, wick_shape sizes,
                            bool align_corners) {
  int64_t count = wick_elements(sizes), width = sizes.rank + 1;
  wick_tensor points = wick_zeroed(b, theta->type.dtype, WICK_SHAPE(count, width));
  for (int64_t i = 0; i < count; i++) {
    for (int64_t k = 0, rest = i; k < sizes.rank; k++) {
      int64_t size = sizes.dims[sizes.rank - 1 - k];
      double span = (double)WICK_MAX(size - align_corners, 1);
      wick_tensor_set(&points, width * i + k, (double)(2 * (rest % size) + 1 - size) / span);
      rest /= size;
    }
    wick_tensor_set(&points, width * i + sizes.rank, 1);
  }
  wick_node *grid = wick_linear(b, theta, wick_constant(b, points), NULL);
  return wick_regroup(b, wick_transpose(b, grid, 1, 2), 1, 2, sizes);
}
