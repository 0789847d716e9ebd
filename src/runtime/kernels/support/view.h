/* A strided window on a tensor. Most kernels arrange views, then copy or loop over them.
 *
 * Making and changing a view touches no data, so a check and a run share that code. A function that
 * returns bool refuses arguments that would let the view reach outside its tensor. */
#ifndef WICK_KERNELS_VIEW_H
#define WICK_KERNELS_VIEW_H

#include "wick/kernel.h"

typedef struct wick_k_view {
  void *data;
  int32_t offset; /* in elements, as are the strides */
  int32_t sizes[WICK_MAX_RANK];
  int32_t strides[WICK_MAX_RANK];
  uint8_t rank;
  uint8_t dtype;
  bool present;   /* false for an optional tensor that was not given */
  bool is_scalar; /* a Scalar argument, whose width does not count in type promotion */
} wick_k_view;

/* A set of axes: bit n stands for axis n. */
typedef uint32_t wick_k_axes;

static inline bool wick_k_is_float(const wick_k_view *view) {
  return view->dtype == WICK_F32 || view->dtype == WICK_F64;
}

/* Whether kernels can compute with the elements, and not only move them. */
static inline bool wick_k_is_number(const wick_k_view *view) {
  return view->dtype <= WICK_I64 || view->dtype == WICK_BOOL || wick_k_is_float(view);
}

static inline void *wick_k_address(const wick_k_view *view, int32_t at) {
  return (char *)view->data + (size_t)(view->offset + at) * wick_dtype_size(view->dtype);
}

static inline float *wick_k_floats(const wick_k_view *view) {
  return (float *)view->data + view->offset;
}

bool wick_k_view_tensor(const wick_rt_value *value, wick_k_view *view);
/* A view of rank 0 on a Scalar, which must outlive it. */
wick_k_view wick_k_view_scalar(wick_rt_value *scalar);

int32_t wick_k_count(const wick_k_view *view);
bool wick_k_same_sizes(const wick_k_view *a, const wick_k_view *b);
bool wick_k_is_contiguous(const wick_k_view *view);
/* Where the element lies that is number `position` in row-major order. */
int32_t wick_k_locate(const wick_k_view *view, int32_t position);

/* Resolves a negative axis. As in PyTorch, rank 0 has the axes of rank 1. */
bool wick_k_wrap_axis(int64_t *axis, int rank);

bool wick_k_broadcast(wick_k_view *view, const wick_k_view *like);
/* Keeps `length` positions, `step` apart, from `start` on. */
bool wick_k_narrow(wick_k_view *view, int axis, int64_t start, int64_t length, int64_t step);
/* Adds an axis along which the view repeats. */
bool wick_k_insert_axis(wick_k_view *view, int axis, int32_t size);
/* Keeps position 0 of each of `axes`, and drops those axes. */
wick_k_view wick_k_without_axes(const wick_k_view *view, wick_k_axes axes);
/* Gives a view of rank 0 one axis. */
void wick_k_at_least_1d(wick_k_view *view);

#endif
