/* Element types, shared by the compiler and the runtime. Freestanding. */
#ifndef WICK_TYPES_H
#define WICK_TYPES_H

#include <stddef.h>

#define WICK_MAX_RANK 8

/* Numbered as in a .pte file. */
typedef enum wick_dtype {
  WICK_U8 = 0,
  WICK_I8 = 1,
  WICK_I16 = 2,
  WICK_I32 = 3,
  WICK_I64 = 4,
  WICK_F16 = 5,
  WICK_F32 = 6,
  WICK_F64 = 7,
  WICK_BOOL = 11,
  WICK_BF16 = 15
} wick_dtype;

/* A pair of floats. Only the runtime meets it, inside ExecuTorch's own programs. */
#define WICK_COMPLEX64 9

/* Bytes in one element, or 0 if `dtype` is none of the above. */
static inline size_t wick_dtype_size(wick_dtype dtype) {
  switch (dtype) {
  case WICK_U8:
  case WICK_I8:
  case WICK_BOOL: return 1;
  case WICK_I16:
  case WICK_F16:
  case WICK_BF16: return 2;
  case WICK_I32:
  case WICK_F32: return 4;
  case WICK_I64:
  case WICK_F64: return 8;
  }
  return (int)dtype == WICK_COMPLEX64 ? 8 : 0;
}

#endif
