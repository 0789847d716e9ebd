/* PNG and JPEG files as a model's input, prepared as torchvision would with Pillow. */
#ifndef WICK_FORMATS_DATA_IMAGE_H
#define WICK_FORMATS_DATA_IMAGE_H

#include "base/tensor.h"
#include "wick/compile.h"

typedef struct wick_image_format {
  wick_type type; /* of the input */
  int batch, height, width, channels;
  bool channels_last, stretch;
  float mean[4], std[4];
} wick_image_format;

/* Fails if an option is wrong, or if no image fits the input called `name`. */
wick_image_format wick_image_format_of(wick_context *ctx, const char *name, wick_type type,
                                       const wick_image_options *options);

/* Fills item `position` of the batch in `tensor`. */
void wick_read_image(wick_context *ctx, const char *path, const wick_image_format *format,
                     const wick_tensor *tensor, int position);

#endif
