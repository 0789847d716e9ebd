/* Cutting tensors and windows up, for the passes that fit them to a target. */
#ifndef WICK_LEGALIZE_PIECES_H
#define WICK_LEGALIZE_PIECES_H

#include "compiler/ir/compose.h"
#include "compiler/ir/shapes.h"
#include "compiler/target/windows.h"

/* The elements of `x` in the shape of `like`, whose `axis` takes whatever length that needs. */
wick_node *wick_reshape_along(wick_builder *b, wick_node *x, const wick_node *like, int axis);

/* A slice that may reach past either end, where it holds `fill`. */
wick_node *wick_cut(wick_builder *b, wick_node *x, int axis, int64_t start, int64_t length,
                    double fill);

/* `count` runs of `length` elements, the first at `start` and each `step` after the last. */
typedef struct wick_strided_runs {
  int64_t start, count, step, length;
} wick_strided_runs;

/* Those runs, end to end, without a strided slice. Past the ends of `x` they hold zeros. */
wick_node *wick_cut_runs(wick_builder *b, wick_node *x, int axis, wick_strided_runs runs);
/* Element i of each part in turn, for each i along `axis`. */
wick_node *wick_interleave(wick_builder *b, wick_nodes parts, int axis);

/* The last axis of `x`, of rank 4, times a matrix [outputs, inputs]: a 1x1 convolution. */
wick_node *wick_mix_channels(wick_builder *b, wick_node *x, wick_tensor matrix);

/* An NHWC convolution or pool that is yet to be built. It has `outputs` windows along each axis,
 * which settle the padding after them, and the padding before them may be negative. */
typedef struct wick_window_op {
  const wick_op *op;
  wick_node *x, *weight, *bias; /* a NULL bias is zeros */
  int64_t groups, outputs[2];
  wick_window window; /* a weight implies the kernel */
} wick_window_op;

wick_window_op wick_window_op_of(const wick_node *node);
wick_node *wick_build_window_op(wick_builder *b, wick_window_op s);
/* With a stride that the NPU has, keeping every so many of the results. */
wick_node *wick_build_subsampled(wick_builder *b, wick_window_op s, int axis);

#endif
