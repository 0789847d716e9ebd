/* Repeating, padding, shuffling and indexing, from the operators that move elements. */
#ifndef WICK_IR_REARRANGE_H
#define WICK_IR_REARRANGE_H

#include "compiler/ir/compose.h"

/* Lengthens `axis` by repeating all of it, or each of its elements. */
wick_node *wick_repeat_to(wick_builder *b, wick_node *x, int axis, int64_t length, bool each);

/* x[start:end:step] along `axis`. Bounds may count from the end or lie beyond it, and the step may
 * be negative. */
wick_node *wick_python_slice(wick_builder *b, wick_node *x, int axis, int64_t start, int64_t end,
                             int64_t step);

/* What lies before "abc". */
typedef enum wick_border {
  WICK_REFLECT,   /* cb */
  WICK_SYMMETRIC, /* ba */
  WICK_REPLICATE, /* aa */
  WICK_WRAP       /* bc */
} wick_border;

/* Does what negative amounts of padding ask for. */
wick_node *wick_crop(wick_builder *b, wick_node *x, int axis, int64_t before, int64_t after);
/* Pads with elements of `x` itself. A negative amount crops. */
wick_node *wick_extend(wick_builder *b, wick_node *x, int axis, int64_t before, int64_t after,
                       wick_border border);

/* Depth to space and back, on `x` taken as the NCHW `image`. The channels that a pixel's block
 * comes from are neighbours, as in PyTorch, unless `is_block_major`. Both leave six axes, for the
 * caller to merge. */
wick_node *wick_shuffle_pixels(wick_builder *b, wick_node *x, wick_shape image, int64_t block,
                               bool is_block_major);
wick_node *wick_unshuffle_pixels(wick_builder *b, wick_node *x, wick_shape image, int64_t block,
                                 bool is_block_major);

/* A constant with a row for each way to choose `count` of the numbers below `size`, in order. */
wick_node *wick_combinations(wick_builder *b, int64_t size, int64_t count, bool may_repeat);

/* Adds `size` to negative indices. */
wick_node *wick_from_front(wick_builder *b, wick_node *index, int64_t size);
/* Crops `x` to the sizes of `like` on every axis but `spared`. */
wick_node *wick_cropped_like(wick_builder *b, wick_node *x, const wick_node *like, int spared);
/* From indices along `count` axes of those sizes to one, in i64, along the axis that they merge to.
 */
wick_node *wick_merged_index(wick_builder *b, wick_node *const *indices, int count,
                             const int64_t *sizes);
/* The last axis of `indices` has a coordinate for each axis of `x` after the `batch` that they
 * share. Merges those axes of `x`, and gives each point's position along the result. */
wick_node *wick_merge_points(wick_builder *b, wick_node **x, wick_node *indices, int batch);
/* The slices of `x` at such points. */
wick_node *wick_gather_points(wick_builder *b, wick_node *x, wick_node *indices, int batch);
/* torch.scatter(), flattened. `index` is i64, not negative, and has the shape of `values`. */
wick_node *wick_put_elements(wick_builder *b, wick_node *x, wick_node *index, wick_node *values,
                             int axis, bool accumulate);

#endif
