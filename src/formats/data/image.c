/* PNG, JPEG and BMP files as a model's input, prepared as torchvision would with Pillow. */
#include <math.h>
#include <stb_image.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "formats/data/format.h"
#include "formats/file.h"
#include "formats/file_kind.h"

enum { MAX_MEGAPIXELS = 128, RGBA = 4, HEAD_BYTES = 4096 };

enum { NARROWED };

/* What the input makes of an image. */
typedef struct image_format {
  const char *path;
  wick_type type; /* of one image */
  int height, width, channels;
  bool channels_last, stretch;
  float mean[RGBA], std[RGBA];
} image_format;

/* Rows of pixels with their channels together. */
typedef struct picture {
  void *levels;
  int height, width, channels;
  bool is_deep; /* a level has 16 bits, not 8 */
} picture;

static uint32_t level_at(const picture *image, int64_t index) {
  return image->is_deep ? ((const uint16_t *)image->levels)[index]
                        : ((const uint8_t *)image->levels)[index];
}

static void set_level(const picture *image, int64_t index, uint32_t level) {
  if (image->is_deep)
    ((uint16_t *)image->levels)[index] = (uint16_t)level;
  else
    ((uint8_t *)image->levels)[index] = (uint8_t)level;
}

static void parse_channels(wick_context *ctx, const char *option, const char *text, int channels,
                           float *values) {
  int count = 0;
  char *end = NULL;
  for (const char *next = text; count < channels; next = end + 1) {
    values[count] = strtof(next, &end);
    if (end == next || !isfinite(values[count])) {
      count = 0;
      break;
    }
    count++;
    if (*end != ',')
      break;
  }
  if ((count != 1 && count != channels) || *end)
    wick_fail(ctx, WICK_BAD_OPTION,
              "the image %s '%s' must be one number, or one for each of the input's %d channels "
              "with commas between",
              option, text, channels);
  for (; count < channels; count++)
    values[count] = values[0];
}

static bool is_channel_count(int64_t size) {
  return size == 1 || size == 3 || size == RGBA;
}

static image_format format_of(wick_context *ctx, const char *name, wick_type type,
                              const wick_image_options *options) {
  int64_t dims[4] = {1, 1, 1, 1};
  int rank = type.shape.rank;
  bool fits = rank >= 2 && rank <= 4 && wick_elements(type.shape) > 0 &&
              (wick_dtype_is_float(type.dtype) || type.dtype == WICK_U8);
  if (fits)
    memcpy(dims + 4 - rank, type.shape.dims, (size_t)rank * sizeof *dims);
  bool channels_last = !is_channel_count(dims[1]);
  image_format format = {.type = type,
                         .height = (int)dims[channels_last ? 1 : 2],
                         .width = (int)dims[channels_last ? 2 : 3],
                         .channels = (int)dims[channels_last ? 3 : 1],
                         .channels_last = channels_last,
                         .stretch = wick_same(options->resize, "stretch")};
  if (!fits || !is_channel_count(format.channels) || format.height == 1)
    wick_fail(ctx, WICK_BAD_INPUT,
              "images do not fit input '%s', which is %s: they need a float or uint8 input with a "
              "height, a width and 1, 3 or 4 channels; give arrays in an .npz instead",
              name, wick_type_text(ctx, type));
  if (options->resize && !format.stretch && !wick_same(options->resize, "crop"))
    wick_fail(ctx, WICK_BAD_OPTION, "images are resized by 'crop' or 'stretch', not '%s'",
              options->resize);
  if (type.dtype == WICK_U8 && (options->mean || options->std))
    wick_fail(ctx, WICK_BAD_OPTION,
              "input '%s' takes an image's bytes as they are; give no mean or deviation", name);
  parse_channels(ctx, "mean", options->mean ? options->mean : "0", format.channels, format.mean);
  parse_channels(ctx, "std", options->std ? options->std : "1", format.channels, format.std);
  for (int channel = 0; channel < format.channels; channel++)
    if (format.std[channel] <= 0)
      wick_fail(ctx, WICK_BAD_OPTION, "the image std '%s' must be above zero", options->std);
  return format;
}

static wick_bytes read_encoded(wick_context *ctx, const char *path) {
  if (wick_file_size(ctx, path) > INT32_MAX)
    wick_fail(ctx, WICK_UNSUPPORTED, "'%s' is past the limit of 2 GiB for an image; scale it down",
              path);
  return wick_read_file(ctx, path);
}

/* Only a PNG may, and it says so near its start. */
static bool has_16_bits(wick_context *ctx, const char *path) {
  uint8_t *head = WICK_NEW(ctx, uint8_t, HEAD_BYTES);
  size_t size = wick_read_at(wick_open_file(ctx, path), 0, head, HEAD_BYTES);
  return stbi_is_16_bit_from_memory(head, (int)size);
}

static picture decode(wick_context *ctx, const char *path, int channels) {
  wick_require_file(ctx, path, WICK_FILE_IMAGE);
  wick_bytes file = read_encoded(ctx, path);
  int size = (int)file.size;
  picture image = {.channels = channels};
  image.is_deep = stbi_is_16_bit_from_memory(file.data, size);
  int stored_channels, wanted = WICK_MAX(channels, 3);
  bool is_huge =
      stbi_info_from_memory(file.data, size, &image.width, &image.height, &stored_channels) &&
      (int64_t)image.width * image.height > (int64_t)MAX_MEGAPIXELS * 1000000;
  if (!is_huge && image.is_deep)
    image.levels = stbi_load_16_from_memory(file.data, size, &image.width, &image.height,
                                            &stored_channels, wanted);
  else if (!is_huge)
    image.levels = stbi_load_from_memory(file.data, size, &image.width, &image.height,
                                         &stored_channels, wanted);
  if (is_huge || (!image.levels && wick_same(stbi_failure_reason(), "too large")))
    wick_fail(ctx, WICK_UNSUPPORTED, "'%s' is past the limit of %d megapixels; scale it down", path,
              MAX_MEGAPIXELS);
  if (!image.levels && wick_same(stbi_failure_reason(), "outofmem"))
    wick_fail(ctx, WICK_NO_MEMORY, "out of memory");
  if (!image.levels)
    wick_fail(ctx, WICK_BAD_INPUT, "cannot decode '%s' (%s); save it again as PNG or JPEG", path,
              stbi_failure_reason());
  wick_defer(ctx, stbi_image_free, image.levels);
  if (image.width <= 0 || image.height <= 0)
    wick_fail(ctx, WICK_BAD_INPUT, "'%s' has no pixels; save it again as PNG or JPEG", path);
  if (channels == 1) /* ITU-R 601 luma, more exactly than stb computes it */
    for (int64_t i = 0; i < (int64_t)image.height * image.width; i++)
      set_level(&image, i,
                (level_at(&image, 3 * i) * 19595 + level_at(&image, 3 * i + 1) * 38470 +
                 level_at(&image, 3 * i + 2) * 7471 + 32768) >>
                    16);
  return image;
}

/* Scales each row to `scaled` pixels, keeps the middle `kept`, and transposes, so that a second
 * call does the other axis. The filter is a triangle, widened when shrinking against aliasing. */
static picture scale_rows(wick_context *ctx, picture from, double scaled, int kept) {
  picture to = {NULL, kept, from.height, from.channels, from.is_deep};
  to.levels =
      wick_alloc(ctx, (size_t)to.height * (size_t)to.width, (size_t)to.channels << to.is_deep);
  double step = from.width / scaled, radius = fmax(step, 1), skipped = rint((scaled - kept) / 2);
  double *weights = WICK_NEW(ctx, double, (size_t)(2 * radius) + 2);
  int64_t next = 0;
  for (int x = 0; x < kept; x++) {
    double centre = (skipped + x + 0.5) * step, total = 0;
    int first = (int)fmax(centre - radius + 0.5, 0);
    int count = (int)fmin(centre + radius + 0.5, from.width) - first;
    for (int i = 0; i < count; i++)
      total += weights[i] = fmax(1 - fabs(first + i + 0.5 - centre) / radius, 0);
    for (int64_t y = 0; y < from.height; y++)
      for (int channel = 0; channel < from.channels; channel++) {
        int64_t source = (y * from.width + first) * from.channels + channel;
        double sum = 0;
        for (int i = 0; i < count; i++)
          sum += weights[i] * level_at(&from, source + (int64_t)i * from.channels);
        set_level(&to, next++, (uint32_t)(sum / total + 0.5));
      }
  }
  return to;
}

static picture resize(wick_context *ctx, picture image, const image_format *format) {
  double height = format->height, width = format->width;
  if (!format->stretch) {
    height = fmax(height, floor((double)image.height * format->width / image.width));
    width = fmax(width, floor((double)image.width * format->height / image.height));
  }
  return scale_rows(ctx, scale_rows(ctx, image, width, format->width), height, format->height);
}

static wick_data_file open_image(wick_context *ctx, const char *path, const wick_data_spec *spec) {
  const wick_data_input *input = wick_only_input(ctx, spec, "images", path);
  image_format *format = WICK_NEW(ctx, image_format, 1);
  *format = format_of(ctx, input->name, input->type, &spec->images);
  if (input->pixel_std[0] != 0 && !spec->images.mean && !spec->images.std) {
    memcpy(format->mean, input->pixel_mean, sizeof format->mean);
    memcpy(format->std, input->pixel_std, sizeof format->std);
  }
  /* With fewer than four axes, the first is the image's own. */
  wick_data_file file = {format, 1, input->type.shape.rank == 4 ? 1 : wick_model_batch(spec)};
  format->path = path;
  format->type = wick_with_batch(spec, input->type, file.batch);
  if (input->type.dtype == WICK_U8 && has_16_bits(ctx, path))
    file.remarks[NARROWED] = wick_format(
        ctx, "'%s' has 16 bits, which are rounded to the 8 of input '%s'", path, input->name);
  return file;
}

static void read_image(wick_context *ctx, const wick_data_file *file, size_t item, const char *name,
                       wick_tensor *tensors) {
  (void)item, (void)name;
  const image_format *format = file->self;
  wick_tensor tensor = tensors[0] = wick_tensor_new(ctx, format->type.dtype, format->type.shape);
  wick_context *scratch = wick_context_child(ctx);
  picture image = resize(scratch, decode(scratch, format->path, format->channels), format);
  float white = image.is_deep ? UINT16_MAX : UINT8_MAX;
  int64_t pixels = (int64_t)image.height * image.width;
  for (int64_t pixel = 0; pixel < pixels; pixel++)
    for (int channel = 0; channel < image.channels; channel++) {
      int64_t interleaved = pixel * image.channels + channel;
      float value = (float)level_at(&image, interleaved) / white;
      if (tensor.type.dtype == WICK_U8)
        value = rintf(value * UINT8_MAX);
      else
        value = (value - format->mean[channel]) / format->std[channel];
      wick_tensor_set(&tensor, format->channels_last ? interleaved : channel * pixels + pixel,
                      value);
    }
  wick_context_destroy(scratch);
}

const wick_data_format wick_image_data = {open_image, read_image};
