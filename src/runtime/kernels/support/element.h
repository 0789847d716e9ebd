/* Single elements of a view for which wick_k_is_number holds. Conversions follow PyTorch. */
#ifndef WICK_KERNELS_ELEMENT_H
#define WICK_KERNELS_ELEMENT_H

#include "view.h"

/* C leaves a value out of range undefined. This gives what PyTorch gives on x86. */
static inline int64_t wick_k_truncate(double value) {
  return value > -0x1p63 && value < 0x1p63 ? (int64_t)value : INT64_MIN;
}

static inline int64_t wick_k_get_int(const wick_k_view *view, int32_t at) {
  at += view->offset;
  switch (view->dtype) {
  case WICK_BOOL: return ((const uint8_t *)view->data)[at] != 0;
  case WICK_U8: return ((const uint8_t *)view->data)[at];
  case WICK_I8: return ((const int8_t *)view->data)[at];
  case WICK_I16: return ((const int16_t *)view->data)[at];
  case WICK_I32: return ((const int32_t *)view->data)[at];
  case WICK_I64: return ((const int64_t *)view->data)[at];
  case WICK_F32: return wick_k_truncate(((const float *)view->data)[at]);
  default: return wick_k_truncate(((const double *)view->data)[at]);
  }
}

static inline double wick_k_get_real(const wick_k_view *view, int32_t at) {
  switch (view->dtype) {
  case WICK_F32: return wick_k_floats(view)[at];
  case WICK_F64: return ((const double *)view->data)[view->offset + at];
  default: return (double)wick_k_get_int(view, at);
  }
}

static inline void wick_k_set_int(const wick_k_view *view, int32_t at, int64_t value) {
  at += view->offset;
  switch (view->dtype) {
  case WICK_BOOL: ((uint8_t *)view->data)[at] = value != 0; break;
  case WICK_U8:
  case WICK_I8: ((uint8_t *)view->data)[at] = (uint8_t)value; break;
  case WICK_I16: ((uint16_t *)view->data)[at] = (uint16_t)value; break;
  case WICK_I32: ((uint32_t *)view->data)[at] = (uint32_t)value; break;
  case WICK_I64: ((int64_t *)view->data)[at] = value; break;
  case WICK_F32: ((float *)view->data)[at] = (float)value; break;
  default: ((double *)view->data)[at] = (double)value;
  }
}

static inline void wick_k_set_real(const wick_k_view *view, int32_t at, double value) {
  switch (view->dtype) {
  case WICK_F32: wick_k_floats(view)[at] = (float)value; break;
  case WICK_F64: ((double *)view->data)[view->offset + at] = value; break;
  case WICK_BOOL: wick_k_set_int(view, at, value != 0); break;
  default: wick_k_set_int(view, at, wick_k_truncate(value));
  }
}

/* Integer arithmetic wraps, as PyTorch's does in practice. */
static inline int64_t wick_k_add(int64_t a, int64_t b) {
  return (int64_t)((uint64_t)a + (uint64_t)b);
}

static inline int64_t wick_k_multiply(int64_t a, int64_t b) {
  return (int64_t)((uint64_t)a * (uint64_t)b);
}

static inline int64_t wick_k_clamp(int64_t value, int64_t low, int64_t high) {
  return value < low ? low : value > high ? high : value;
}

#endif
