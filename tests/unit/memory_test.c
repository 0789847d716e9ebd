/* The public interface with everything in memory. Files on disk give the expected results. */
#include <math.h>
#include <string.h>

#include "base/text.h"
#include "formats/data/npy.h"
#include "formats/file.h"
#include "support.h"
#include "wick/bundle.h"
#include "wick/compare.h"
#include "wick/program.h"

static const char model[] = "examples/digits/model.pt2", data[] = "tests/released/digits.npz";

static void close_session(void *session) {
  wick_close(session);
}

static wick_session *open_session(wick_context *ctx) {
  wick_session *session = wick_open(NULL, NULL);
  wick_defer(ctx, close_session, session);
  return session;
}

static const char *add_copy(wick_context *ctx, wick_session *session, const char *path) {
  const char *copy = wick_format(ctx, WICK_MEMORY "%s", path);
  wick_bytes bytes = wick_read_file(ctx, path);
  assert_int_equal(wick_add_file(session, copy, bytes.data, bytes.size), WICK_OK);
  memset((void *)bytes.data, 0, bytes.size);
  return copy;
}

static wick_compiled compile(wick_session *session, const char *path, const char *calibration) {
  wick_compile_options options = {{"cortex-m55"}, calibration, .effort = "fast", .threads = 1};
  wick_compiled compiled;
  if (wick_compile(session, path, &options, &compiled) != WICK_OK)
    fail_msg("%s", wick_error(session));
  return compiled;
}

static void assert_same_program(wick_compiled a, wick_compiled b) {
  assert_int_equal(a.program_size, b.program_size);
  assert_memory_equal(a.program, b.program, a.program_size);
}

static void files_of_each_kind_give_the_same_program(wick_context *ctx) {
  const char *const cases[][2] = {{model, data},
                                  {"examples/keywords/model.pt2", "examples/keywords/speech.wav"},
                                  {"tests/fuzz/tflite/matmul-i8.tflite"}};
  wick_session *session = open_session(ctx);
  for (size_t i = 0; i < WICK_COUNT(cases); i++)
    assert_same_program(compile(session, cases[i][0], cases[i][1]),
                        compile(session, add_copy(ctx, session, cases[i][0]),
                                cases[i][1] ? add_copy(ctx, session, cases[i][1]) : NULL));
}

static void arrays_make_files_and_files_make_folders(wick_context *ctx) {
  wick_session *session = open_session(ctx);
  wick_tensor images = wick_read_npy(ctx, data);
  int64_t count = wick_elements(images.type.shape) / 64;
  /* Added last first, and the first of them twice. */
  for (int64_t i = count; i >= 0; i--) {
    const float *pixels = (const float *)images.data + 64 * (i % count);
    wick_named_array image = {"image", {WICK_F32, 3, {1, 8, 8}, pixels}};
    const char *path = wick_format(ctx, WICK_MEMORY "set/a/%03d.npz", (int)WICK_MIN(i, count - 1));
    assert_int_equal(wick_add_arrays(session, path, &image, 1), WICK_OK);
  }
  wick_program *program;
  assert_int_equal(wick_load(session, "tests/released/cpu.pte", NULL, &program), WICK_OK);
  wick_run_result result;
  assert_int_equal(wick_run(program, &(wick_run_options){WICK_MEMORY "set"}, &result), WICK_OK);
  wick_tensor expected = wick_read_npy(ctx, "tests/released/cpu.out.npz");
  assert_int_equal(result.output_count, 1);
  assert_string_equal(result.outputs[0].name, "output_0");
  assert_int_equal(result.outputs[0].array.shape[0], count);
  assert_memory_equal(result.outputs[0].array.data, expected.data, wick_type_bytes(expected.type));
}

static void results_are_data(wick_context *ctx) {
  wick_session *session = open_session(ctx);
  wick_compiled compiled = compile(session, model, data);
  const char *path = WICK_MEMORY "m.pte";
  assert_int_equal(wick_add_file(session, path, compiled.program, compiled.program_size), WICK_OK);
  assert_true(compiled.cycles > 0 && compiled.cycles == compiled.cpu_cycles + compiled.npu_cycles);
  assert_int_equal(wick_datum_at(compiled.data, "memory.sram_bytes")->integer, compiled.sram_bytes);
  assert_true(fabs(wick_datum_at(compiled.data, "accuracy.sqnr")->real - compiled.sqnr) < 1e-3);
  assert_string_equal(wick_datum_at(compiled.data, "inputs.0.name")->text, "image");
  assert_int_equal(wick_datum_at(compiled.data, "inputs.0.shape")->count, 4);
  assert_int_equal(wick_datum_at(compiled.data, "board")->kind, WICK_DATUM_NULL);
  const char *const absent[] = {"input", "inputs.1", "inputs.name", "inputs..", "target.x", "x.y"};
  for (size_t i = 0; i < WICK_COUNT(absent); i++)
    assert_null(wick_datum_at(compiled.data, absent[i]));

  const wick_datum *found;
  assert_int_equal(wick_profile_data(session, path, NULL, &found), WICK_OK);
  assert_int_equal(wick_datum_at(found, "cycles")->integer, compiled.cycles);
  assert_int_equal(wick_inspect_data(session, path, NULL, &found), WICK_OK);
  assert_string_equal(wick_datum_at(found, "target")->text, "cortex-m55");
  wick_compared compared;
  wick_compare_options options = {data, .min_sqnr = 10, .threads = 1};
  assert_int_equal(wick_compare(session, model, path, &options, &compared), WICK_OK);
  found = wick_datum_at(compared.data, "passed");
  assert_true(found->kind == WICK_DATUM_BOOL && found->integer == 1);
}

static void mistakes_are_named(wick_context *ctx) {
  wick_session *session = open_session(ctx);
#define REFUSED(call, part) assert_true((call) != WICK_OK && strstr(wick_error(session), part))
  assert_int_equal(wick_add_file(session, WICK_MEMORY "a/b", NULL, 0), WICK_OK);
  REFUSED(wick_add_file(session, "model.pt2", "x", 1), "give a path such as");
  REFUSED(wick_add_file(session, WICK_MEMORY, "x", 1), "give a path such as");
  REFUSED(wick_add_file(session, WICK_MEMORY "a", "x", 1), "a file and a folder");
  REFUSED(wick_add_file(session, WICK_MEMORY "a/b/c", "x", 1), "a file and a folder");
  REFUSED(wick_add_file(session, WICK_MEMORY "c", NULL, 1), "its contents");
  wick_named_array arrays[] = {{"x", {WICK_U8, 0, {0}, "x"}}, {"x", {WICK_U8, 9}}};
  REFUSED(wick_add_arrays(session, WICK_MEMORY "c", arrays, 2), "a name of its own");
  REFUSED(wick_add_arrays(session, WICK_MEMORY "c", arrays + 1, 1), "array 'x' has no valid");

  const char *text, *program = "tests/released/u55.pte";
  REFUSED(wick_inspect(session, WICK_MEMORY "a/b", NULL, &text), "an empty file");
  REFUSED(wick_inspect(session, WICK_MEMORY "../README.md", NULL, &text), "nothing was added");
  REFUSED(wick_bundle(session, program, &(wick_bundle_options){WICK_MEMORY "d"}, &text),
          "only holds inputs");
  wick_inspect_options later[2] = {0};
  REFUSED(wick_inspect_sized(session, program, later, sizeof later, &text, NULL), "a later Wick");
}

int main(void) {
  _Static_assert(WICK_VERSION_AT_LEAST(0, 1) &&
                     !WICK_VERSION_AT_LEAST(WICK_VERSION_MAJOR, WICK_VERSION_MINOR + 1),
                 "");
  const struct CMUnitTest tests[] = {
      TEST(files_of_each_kind_give_the_same_program),
      TEST(arrays_make_files_and_files_make_folders),
      TEST(results_are_data),
      TEST(mistakes_are_named),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
