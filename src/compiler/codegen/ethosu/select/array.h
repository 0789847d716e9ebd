/* Tensors of any rank as strided views of buffers, and the layers that it takes to cover them. */
#ifndef WICK_CODEGEN_ETHOSU_SELECT_ARRAY_H
#define WICK_CODEGEN_ETHOSU_SELECT_ARRAY_H

#include "compiler/codegen/ethosu/network.h"

/* The offset and strides are in bytes. A slice or a transpose only changes those. */
typedef struct wick_eu_array {
  wick_eu_buffer *buffer;
  int64_t offset;
  wick_dtype type;
  int32_t zero_point;
  wick_shape shape, strides;
} wick_eu_array;

wick_eu_array wick_eu_dense(wick_eu_buffer *buffer, wick_dtype type, wick_shape shape);
wick_eu_array wick_eu_new_array(wick_eu_network *net, wick_dtype type, wick_shape shape);
/* It borrows the data. */
wick_eu_array wick_eu_constant_array(wick_eu_network *net, wick_tensor values);
/* A constant of one element, with that many axes. */
wick_eu_array wick_eu_number(wick_eu_network *net, wick_dtype type, int rank, int64_t value);

/* `count` indices of an axis, which are `step` apart. */
wick_eu_array wick_eu_stepped(wick_eu_array x, int axis, int64_t first, int64_t count,
                              int64_t step);
wick_eu_array wick_eu_part(wick_eu_array x, int axis, int64_t first, int64_t count);
/* Axis i of the result is axis order.dims[i] of `x`. */
wick_eu_array wick_eu_permuted(wick_eu_array x, wick_shape order);
/* Returns false, and changes nothing, if no strides give its elements in that shape. */
bool wick_eu_try_reshape(wick_eu_array *x, wick_shape shape);

bool wick_eu_same_elements(const wick_eu_array *a, const wick_eu_array *b);
/* Whether neighbours along the axis are neighbours in memory. */
bool wick_eu_is_contiguous(const wick_eu_array *x, int axis);

/* Of three axes, the last of which is contiguous. An axis of -1 has a length of 1. */
wick_eu_view wick_eu_view_of(const wick_eu_array *x, int height, int width, int depth);

/* ---- sweep.c ---- */

/* Adds as few layers like `layer` as compute `result` element by element. `b` may be NULL. One
 * operand may have axes of length 1 where the result has longer ones. */
void wick_eu_sweep(wick_eu_network *net, wick_eu_layer layer, const wick_eu_array *a,
                   const wick_eu_array *b, const wick_eu_array *result);
/* Likewise pixel by pixel. The last axis of each is contiguous, and stays the layer's depth. */
void wick_eu_sweep_pixels(wick_eu_network *net, wick_eu_layer layer, const wick_eu_array *x,
                          const wick_eu_array *result);

#endif
