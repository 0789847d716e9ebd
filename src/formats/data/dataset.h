/* Data for a model's inputs, one call at a time: arrays, an image, a sound file, a CSV file, or a
 * folder of one of those. Samples are regrouped to the model's batch. Memory does not grow with
 * them, except that a CSV file is read whole. */
#ifndef WICK_FORMATS_DATA_DATASET_H
#define WICK_FORMATS_DATA_DATASET_H

#include "base/port.h"
#include "wick/compile.h"

typedef struct wick_data_input {
  const char *name;
  wick_type type; /* as exported */
  /* A compiled program's own form of this input, if it differs: integer, NHWC or both. Data may be
   * in either form; where it fits both, it is taken as exported. */
  const wick_type *native;
  /* For images, if the options give no mean or std. A std of 0 means none. */
  float pixel_mean[4], pixel_std[4];
  uint32_t open_axes; /* a bit for each axis of `type` that an array may have in any length */
} wick_data_input;

/* What data for a port may look like. Images are normalised as its folded preprocessing does. */
wick_data_input wick_port_data_input(wick_context *ctx, const wick_port_form *port);

typedef struct wick_data_spec {
  const wick_data_input *inputs;
  size_t input_count;
  wick_image_options images;
  bool allow_nan;
  bool has_state; /* so that a series of calls cannot be regrouped */
} wick_data_spec;

typedef struct wick_sample {
  const char *name;           /* "sample 3 of calibration.npz", "photos/cat.png" */
  const wick_tensor *tensors; /* for each input, of exactly its `type` or its `native` type */
  bool starts_sequence;       /* the first call of a file: reset the model's state */
  /* Among a compiler's samples. */
  int method; /* of a joint graph, whose other inputs have no elements */
  bool is_held_out;
} wick_sample;

typedef struct wick_dataset wick_dataset;

/* Checks the keys, shapes and types in every file. Copies `spec`, but not what it points to. */
wick_dataset *wick_dataset_open(wick_context *ctx, const char *path, const wick_data_spec *spec);

/* The number of calls: at least one. */
size_t wick_dataset_count(const wick_dataset *dataset);
/* Whether the data is a series of calls, so that outputs gain a leading axis: the arrays had an
 * extra one, or the path is a folder. */
bool wick_dataset_is_stacked(const wick_dataset *dataset);

/* One file. A sample here is one index of a batch, and so not always a call. */
typedef struct wick_data_part {
  const char *path;
  size_t first, count; /* of the samples */
} wick_data_part;

typedef struct wick_data_outline {
  WICK_LIST(wick_data_part) parts;
  size_t samples; /* the first ones are repeated to fill the last batch */
  size_t batch;
} wick_data_outline;

const wick_data_outline *wick_dataset_outline(const wick_dataset *dataset);

/* The sample lasts until the next read. Any order works, and ascending is fastest. */
wick_sample wick_dataset_read(wick_dataset *dataset, size_t index);

#endif
