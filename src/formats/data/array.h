/* One NumPy array in a file, in an archive or in memory, read a row at a time. */
#ifndef WICK_FORMATS_DATA_ARRAY_H
#define WICK_FORMATS_DATA_ARRAY_H

#include "base/tensor.h"
#include "formats/file.h"
#include "formats/zip.h"

/* A series of samples has one axis more than a tensor may, and any number of elements. */
typedef struct wick_array_shape {
  int rank;
  int64_t dims[WICK_MAX_RANK + 1];
} wick_array_shape;

typedef struct wick_stored_array {
  wick_context *ctx;
  const char *key;       /* in its archive, or NULL */
  const char *whole_key; /* with all that comes before a slash, as an input's name may have one */
  const char *name;      /* for messages: "'x' in data.npz" */

  /* Where the bytes are: one of these three. */
  const uint8_t *memory;
  wick_file *file;
  wick_zip_stream *stream;
  uint64_t size, data_offset;

  const char *descriptor; /* "<f4" */
  bool is_numeric;        /* if not, it cannot be read */
  bool is_unsigned;
  wick_dtype dtype; /* of the rows that are read */
  wick_array_shape shape;
  size_t element_size;
  bool big_endian, fortran_order;

  /* The latest rows taken from an array in Fortran order. */
  uint8_t *window;
  int64_t window_first, window_rows;
} wick_stored_array;

typedef WICK_LIST(wick_stored_array) wick_stored_arrays;

wick_stored_array wick_array_in_memory(wick_context *ctx, const char *name, wick_bytes bytes);
/* The array of an .npy or those of an .npz, whatever the file is called. */
wick_stored_arrays wick_open_arrays(wick_context *ctx, const char *path);

/* "(16, 1, 640)", as NumPy prints it. */
const char *wick_array_shape_text(wick_context *ctx, const int64_t *dims, int rank);

wick_tensor wick_array_read_all(wick_context *ctx, wick_stored_array *array);
/* One index of the first axis. */
wick_tensor wick_array_read_row(wick_context *ctx, wick_stored_array *array, int64_t row);

#endif
