/* NumPy's .npy and .npz files, whole. Tensors come back in C order and the host's byte order.
 * Byte strings (`|S`) are read as u8 with one more axis, and u16, u32 and u64 as i64. */
#ifndef WICK_FORMATS_DATA_NPY_H
#define WICK_FORMATS_DATA_NPY_H

#include "base/list.h"
#include "base/tensor.h"

typedef struct wick_named_tensor {
  const char *name;
  wick_tensor tensor;
} wick_named_tensor;

typedef WICK_LIST(wick_named_tensor) wick_named_tensors;

/* `name` is for messages. */
wick_tensor wick_parse_npy(wick_context *ctx, const char *name, wick_bytes bytes);
/* An .npy, or an .npz with a single array. */
wick_tensor wick_read_npy(wick_context *ctx, const char *path);
/* In the file's order. Arrays of pickled objects are left out. */
wick_named_tensors wick_read_npz(wick_context *ctx, const char *path);
/* NULL if there is none of that name. */
const wick_tensor *wick_find_tensor(const wick_named_tensors *tensors, const char *name);

/* The contents of a file, for wick_write_file(). Equal tensors give identical bytes. */
wick_bytes wick_npy_bytes(wick_context *ctx, wick_tensor tensor);
wick_bytes wick_npz_bytes(wick_context *ctx, const wick_named_tensor *tensors, size_t count);

#endif
