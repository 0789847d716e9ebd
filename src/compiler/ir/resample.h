/* Resampling that the `resize` operator does not cover. */
#ifndef WICK_IR_RESAMPLE_H
#define WICK_IR_RESAMPLE_H

#include "compiler/ir/compose.h"

/* Keys' cubic convolution kernel. */
double wick_cubic(double distance, double a);
/* Any filter, as a linear layer: row k of `shares` is what each element gives to element k. */
wick_node *wick_blend_along(wick_builder *b, wick_node *x, int axis, wick_tensor shares);
/* Applies each matrix of `theta` to (x, y, 1) for every pixel. */
wick_node *wick_affine_grid(wick_builder *b, wick_node *theta, wick_shape sizes,
                            bool align_corners);

#endif
