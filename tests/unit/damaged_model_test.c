/* Reading and importing damaged .onnx and .tflite files. The conformance tests judge the meaning of
 * whole ones. */
#include "support.h"

#include "base/text.h"
#include "compiler/import/frontend.h"
#include "compiler/ir/text.h"
#include "compiler/passes/pass.h"
#include "formats/file.h"
#include "formats/memory_files.h"
#include "formats/onnx/model.h"
#include "wick/data.h"

static const char onnx_models[] = "tests/fuzz/onnx", tflite_models[] = "tests/fuzz/tflite";

typedef struct attempt {
  wick_context *ctx;
  const char *path;
  wick_bytes bytes;
} attempt;

static void import(void *argument) {
  const attempt *a = argument;
  wick_put_memory_file(a->ctx, a->path, a->bytes);
  wick_module module = wick_read_module(a->ctx, a->path, (wick_strings){0});
  wick_verify(module.methods.items[0].graph, "import");
}

static wick_status try_import(const char *path, wick_bytes bytes) {
  wick_context *ctx = wick_context_create(NULL, NULL);
  wick_status status = wick_try(ctx, import, &(attempt){ctx, path, bytes});
  if (status == WICK_INTERNAL)
    fail_msg("%s", wick_failure(ctx));
  wick_context_destroy(ctx);
  return status;
}

/* The opsets come last, and a file is whole again after each of them. */
static void every_truncated_onnx_is_refused(wick_context *ctx) {
  const char *path = WICK_MEMORY "model.onnx";
  wick_paths all = wick_list_folder(ctx, onnx_models);
  assert_true(all.count > 10);
  WICK_EACH(model, all) {
    wick_bytes whole = wick_read_file(ctx, *model);
    assert_int_equal(try_import(path, whole), WICK_OK);
    size_t accepted = 0;
    for (size_t size = 0; size < whole.size; size++)
      accepted += try_import(path, (wick_bytes){whole.data, size}) == WICK_OK;
    assert_true(accepted < wick_read_onnx(ctx, *model)->opsets.count);
  }
}

/* A FlatBuffer may end in up to three bytes of padding. */
static void every_truncated_tflite_is_refused(wick_context *ctx) {
  const char *path = WICK_MEMORY "model.tflite";
  static const char *const names[] = {"streaming-i8", "depthwise-u8", "if_with_state-f32"};
  for (size_t i = 0; i < WICK_COUNT(names); i++) {
    wick_bytes whole =
        wick_read_file(ctx, wick_format(ctx, "%s/%s.tflite", tflite_models, names[i]));
    assert_int_equal(try_import(path, whole), WICK_OK);
    for (size_t size = 0; size < whole.size - 3; size++)
      assert_int_equal(try_import(path, (wick_bytes){whole.data, size}), WICK_BAD_INPUT);
  }
}

static void change_bits(wick_context *ctx, const char *models, const char *name) {
  enum { TRIALS = 100 };
  const char *path = wick_format(ctx, WICK_MEMORY "%s", name);
  wick_paths all = wick_list_folder(ctx, models);
  uint64_t seed = 1;
  size_t refused = 0;
  WICK_EACH(model, all) {
    wick_bytes whole = wick_read_file(ctx, *model);
    for (int i = 0; i < TRIALS; i++) {
      uint8_t *changed = wick_duplicate(ctx, whole.data, whole.size);
      size_t at = next_random(&seed) % whole.size;
      changed[at] ^= (uint8_t)(1 << next_random(&seed) % 8);
      refused += try_import(path, (wick_bytes){changed, whole.size}) != WICK_OK;
    }
  }
  assert_in_range(refused, TRIALS, TRIALS * (all.count - 1));
}

static void a_changed_byte_is_refused_or_gives_a_valid_graph(wick_context *ctx) {
  change_bits(ctx, onnx_models, "model.onnx");
  change_bits(ctx, tflite_models, "model.tflite");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      TEST(every_truncated_onnx_is_refused),
      TEST(every_truncated_tflite_is_refused),
      TEST(a_changed_byte_is_refused_or_gives_a_valid_graph),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
