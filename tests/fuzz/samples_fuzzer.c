/* The input is a CSV or WAV file or an image. It feeds models of several shapes, and is read as
 * labels. */
#include <stb_image.h>
#include <stdlib.h>

#include "formats/data/labels.h"
#include "fuzz.h"

enum { MOST_CALLS = 4, MOST_PIXELS = 1 << 16 };

static void read_calls(wick_context *ctx, wick_bytes input, const wick_data_spec *spec) {
  const char *path = fuzz_file(ctx, input);
  wick_dataset *dataset = wick_dataset_open(ctx, path, spec);
  size_t count = wick_dataset_count(dataset);
  for (size_t i = 0; i < WICK_MIN(count, MOST_CALLS); i++) {
    wick_sample sample = wick_dataset_read(dataset, i % 2 ? count - i : i);
    for (size_t port = 0; port < spec->input_count; port++)
      if (!wick_type_equal(sample.tensors[port].type, spec->inputs[port].type))
        fuzz_report("a sample does not have its input's type");
  }
  if (input.size % 2)
    wick_read_labels(ctx, path, dataset, count * wick_dataset_outline(dataset)->batch);
}

static void feed_a_batch(wick_context *ctx, wick_bytes input) {
  wick_data_input x = {"x", {WICK_F32, WICK_SHAPE(4, 3)}};
  read_calls(ctx, input, &(wick_data_spec){&x, 1});
}

static void feed_a_window(wick_context *ctx, wick_bytes input) {
  wick_data_input x = {"x", {WICK_I16, WICK_SHAPE(1, 2, 3)}};
  read_calls(ctx, input, &(wick_data_spec){&x, 1});
}

static void feed_two_inputs(wick_context *ctx, wick_bytes input) {
  wick_data_input inputs[] = {{"x", {WICK_F32, WICK_SHAPE(2, 2)}},
                              {"y", {WICK_I64, WICK_SHAPE(2, 1)}}};
  read_calls(ctx, input, &(wick_data_spec){inputs, 2});
}

static void feed_an_image(wick_context *ctx, wick_bytes input) {
  wick_data_input colour = {"x", {WICK_F32, WICK_SHAPE(1, 3, 4, 5)}};
  wick_data_input grey = {"x", {WICK_U8, WICK_SHAPE(2, 6, 5, 1)}};
  read_calls(ctx, input, &(wick_data_spec){input.size % 4 < 2 ? &colour : &grey, 1});
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  int width, height, channels;
  if (stbi_info_from_memory(data, (int)size, &width, &height, &channels)) {
    /* The decoder's memory is not a context's, so the limit on allocations does not hold there. */
    if (llabs((long long)width * height) <= MOST_PIXELS)
      fuzz_try(feed_an_image, data, size);
    return 0;
  }
  fuzz_try(feed_a_batch, data, size);
  fuzz_try(feed_a_window, data, size);
  fuzz_try(feed_two_inputs, data, size);
  return 0;
}
