/* What a reshape does to axes. Axes of length 1 say nothing about memory, and are ignored. */
#ifndef WICK_IR_SHAPES_H
#define WICK_IR_SHAPES_H

#include "base/tensor.h"

/* `shape` as [all before `axis`, `axis`, all after it]. */
wick_shape wick_around(wick_shape shape, int axis);

/* `part` broadcasts to `from`. Gives the shape in which its elements broadcast to `to` likewise. */
bool wick_reshape_broadcast(wick_shape part, wick_shape from, wick_shape to, wick_shape *result);

/* The axis of `to` that is the same as `axis` of `from`, or -1. */
int wick_same_axis(wick_shape from, int axis, wick_shape to);

/* Whether permuting `shape` by either order leaves its elements in the same sequence. */
bool wick_orders_agree(wick_shape shape, wick_shape order, wick_shape other);

/* Gives the order that, applied to `to`, leaves the same sequence as `order` applied to `from`. */
bool wick_reshape_order(wick_shape order, wick_shape from, wick_shape to, wick_shape *result);

/* The order nearest to `order` for which that succeeds: each run of `from` comes together, where
 * its innermost axis was. */
wick_shape wick_order_by_runs(wick_shape order, wick_shape from, wick_shape to);

/* Restates a permute in the fewest axes: without those of length 1, and with neighbours that move
 * together as one, up to a length of `longest`. */
void wick_merge_moved_axes(wick_shape *shape, wick_shape *order, int64_t longest);

#endif
