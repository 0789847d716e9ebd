/* Fails each allocation of a whole public call in turn: first Wick's own, then Jansson's. The call
 * must say that memory ran out, or give its usual result. The sanitizers look for leaks. */
#include <errno.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "api/session.h"
#include "base/map.h"
#include "base/text.h"
#include "formats/data/npy.h"
#include "formats/file.h"
#include "support.h"
#include "temporary.h"
#include "wick/bundle.h"
#include "wick/compare.h"
#include "wick/program.h"

/* A call with more allocations than this has an even spread of them failed, unless WICK_THOROUGH
 * is set. */
enum { QUICK_TRIALS = 150 };

static const char small_model[] = "graph {\n"
                                  "  %x = input name=\"x\" : f32<1x2x4x4>\n"
                                  "  %total = state name=\"total\" tensor=f32<1x2x2x2>(0)\n"
                                  "  %y = conv %x, f32<2x2x3x3>(random 1), f32<2>(random 2)\n"
                                  "  %sum = add %y, %total\n"
                                  "  store %total, %sum\n"
                                  "  output %sum\n"
                                  "}\n";

typedef struct job {
  const char *folder, *path, *data, *target;
  const char *model; /* that the program at `path` came from */
  uint64_t digest;   /* of all that the call gave */
  const char *codegen;
} job;

typedef wick_status public_call(wick_session *session, job *j);

static size_t jansson_countdown;

static void *jansson_malloc(size_t size) {
  if (!jansson_countdown || --jansson_countdown != 0)
    return malloc(size);
  errno = ENOMEM;
  return NULL;
}

static void digest_text(job *j, const char *text) {
  j->digest = wick_hash(text, strlen(text), j->digest);
}

/* Returns whether that stopped the call. */
static bool attempt(public_call *call, job *j, bool in_jansson, size_t countdown, uint64_t usual) {
  wick_session *session = wick_open(NULL, NULL);
  wick_fail_allocation(wick_session_context(session), in_jansson ? 0 : countdown);
  jansson_countdown = in_jansson ? countdown : 0;
  j->digest = 0;
  wick_status status = call(session, j);
  if (status == WICK_OK ? j->digest != usual : status != WICK_NO_MEMORY)
    fail_msg("after %s allocation %zu failed: %s", in_jansson ? "Jansson's" : "Wick's", countdown,
             status == WICK_OK ? "another result" : wick_error(session));
  wick_close(session);
  return status != WICK_OK;
}

static void fail_each_allocation(public_call *call, job j) {
  wick_session *session = wick_open(NULL, NULL);
  wick_fail_allocation(wick_session_context(session), jansson_countdown = SIZE_MAX);
  if (call(session, &j) != WICK_OK)
    fail_msg("%s", wick_error(session));
  size_t counts[] = {SIZE_MAX - wick_fail_allocation(wick_session_context(session), 0),
                     SIZE_MAX - jansson_countdown};
  wick_close(session);

  uint64_t usual = j.digest;
  for (int in_jansson = 0; in_jansson < 2; in_jansson++) {
    size_t count = counts[in_jansson], noticed = 0, trials = 0;
    size_t step = getenv("WICK_THOROUGH") ? 1 : 1 + count / QUICK_TRIALS;
    for (size_t countdown = 1; countdown <= count; countdown += step, trials++)
      noticed += attempt(call, &j, in_jansson, countdown, usual);
    print_message("%zu of %zu allocations failed, and %zu stopped the call\n", trials, count,
                  noticed);
    assert_true(noticed >= trials / 2);
  }
  jansson_countdown = 0;
}

static wick_status compile_to(wick_session *session, const job *j, wick_compiled *compiled) {
  wick_compile_options options = {
      {j->target}, j->data, .report_html = true, .threads = 1, .codegen = j->codegen};
  return wick_compile(session, j->path, &options, compiled);
}

static wick_status compile(wick_session *session, job *j) {
  wick_compiled compiled;
  wick_status status = compile_to(session, j, &compiled);
  if (status == WICK_OK) {
    j->digest = wick_hash(compiled.program, compiled.program_size, 0);
    digest_text(j, compiled.report);
    digest_text(j, compiled.report_html);
  }
  return status;
}

static wick_status compile_from_memory(wick_session *session, job *j) {
  static const float values[3][2][4][4] = {{{{1, -2}}}, {{{3}}}};
  wick_named_array x = {"x", {WICK_F32, 4, {3, 2, 4, 4}, values}};
  job own = {.path = WICK_MEMORY "model.wir", WICK_MEMORY "data", j->target};
  wick_status status = wick_add_file(session, own.path, small_model, strlen(small_model));
  status = status ? status : wick_add_arrays(session, WICK_MEMORY "data/a/x.npz", &x, 1);
  status = status ? status : compile(session, &own);
  j->digest = own.digest;
  return status;
}

static wick_status load_and_forward(wick_session *session, job *j) {
  wick_program *program;
  wick_status status = wick_load(session, j->path, &(wick_load_options){.threads = 1}, &program);
  if (status != WICK_OK)
    return status;
  wick_array input = wick_info(program)->inputs[0].exported;
  input.data = (float[32]){0.5F, -0.25F, 1};
  const wick_array *outputs;
  status = wick_forward(program, &input, 1, &outputs);
  if (status == WICK_OK)
    j->digest = wick_hash(outputs->data, 8 * sizeof(float), 0);
  return status;
}

static wick_status inspect(wick_session *session, job *j) {
  const char *text;
  wick_inspect_options options = {.json = true, .commands = true};
  wick_status status = wick_inspect(session, j->path, &options, &text);
  if (status == WICK_OK)
    digest_text(j, text);
  return status;
}

static wick_status profile(wick_session *session, job *j) {
  const char *text;
  wick_status status = wick_profile(session, j->path, &(wick_profile_options){.json = true}, &text);
  if (status == WICK_OK)
    digest_text(j, text);
  return status;
}

static wick_status compare(wick_session *session, job *j) {
  wick_compared compared;
  wick_compare_options options = {j->data, .threads = 1};
  wick_status status = wick_compare(session, j->model, j->path, &options, &compared);
  if (status == WICK_OK)
    digest_text(j, compared.report);
  return status;
}

static wick_status bundle(wick_session *session, job *j) {
  const char *summary;
  wick_bundle_options options = {j->folder, .self_test = true};
  wick_status status = wick_bundle(session, j->path, &options, &summary);
  if (status == WICK_OK)
    digest_text(j, summary);
  return status;
}

static job model_for(wick_context *ctx, const char *target) {
  job j = {temporary_folder(ctx), .target = target};
  j.path = put_file(ctx, j.folder, "model.wir", text_bytes(small_model));
  wick_named_tensor samples = {"x", wick_tensor_new(ctx, WICK_F32, WICK_SHAPE(8, 2, 4, 4))};
  wick_fill_randomly(&samples.tensor, 3);
  j.data = put_file(ctx, j.folder, "data.npz", wick_npz_bytes(ctx, &samples, 1));
  return j;
}

static job program_for(wick_context *ctx, const char *target) {
  job j = model_for(ctx, target);
  wick_session *session = wick_open(NULL, NULL);
  wick_compiled compiled;
  assert_int_equal(compile_to(session, &j, &compiled), WICK_OK);
  j.model = j.path;
  j.path = put_file(ctx, j.folder, "m.pte", (wick_bytes){compiled.program, compiled.program_size});
  wick_close(session);
  return j;
}

static void compiling(wick_context *ctx) {
  fail_each_allocation(compile, model_for(ctx, "cpu"));
  fail_each_allocation(compile, model_for(ctx, "tosa-int"));
  fail_each_allocation(compile_from_memory, (job){.target = "tosa-int"});
}

static void generating_a_command_stream(wick_context *ctx) {
  (void)ctx;
  fail_each_allocation(compile, (job){.path = "tests/fuzz/tflite/streaming-i8.tflite",
                                      .target = "ethos-u55-128",
                                      .codegen = "wick"});
}

static void compiling_an_export(wick_context *ctx) {
  (void)ctx;
  fail_each_allocation(compile, (job){.path = "examples/digits/model.pt2", .target = "cpu"});
}

static void compiling_onnx(wick_context *ctx) {
  static const char *const names[] = {"integers", "unrolled_loop", "functions"};
  for (size_t i = 0; i < WICK_COUNT(names); i++) {
    job j = {.path = wick_format(ctx, "tests/fuzz/onnx/%s.onnx", names[i]), .target = "cpu"};
    fail_each_allocation(compile, j);
    fail_each_allocation(inspect, j);
  }
}

static void compiling_tflite(wick_context *ctx) {
  static const char *const names[] = {"streaming-i8", "lstm_clipped-i8", "while_with_state-f32"};
  for (size_t i = 0; i < WICK_COUNT(names); i++) {
    job j = {.path = wick_format(ctx, "tests/fuzz/tflite/%s.tflite", names[i]),
             .target = wick_ends_with(names[i], "f32") ? "cpu" : "tosa-int"};
    fail_each_allocation(compile, j);
    fail_each_allocation(inspect, j);
  }
}

static void loading_and_running(wick_context *ctx) {
  fail_each_allocation(load_and_forward, program_for(ctx, "cpu"));
  fail_each_allocation(load_and_forward, program_for(ctx, "tosa-int"));
}

static void inspecting(wick_context *ctx) {
  fail_each_allocation(inspect, program_for(ctx, "tosa-int"));
  fail_each_allocation(inspect, (job){.path = "examples/digits/model.pt2"});
}

static void profiling(wick_context *ctx) {
  fail_each_allocation(profile, program_for(ctx, "cpu"));
  fail_each_allocation(profile, (job){.path = "tests/released/u85.pte"});
}

static void comparing(wick_context *ctx) {
  fail_each_allocation(compare, program_for(ctx, "tosa-int"));
}

static void bundling(wick_context *ctx) {
  fail_each_allocation(bundle, program_for(ctx, "cpu"));
}

int main(void) {
  json_set_alloc_funcs(jansson_malloc, free);
  const struct CMUnitTest tests[] = {
      TEST(compiling),           TEST(compiling_an_export),
      TEST(loading_and_running), TEST(inspecting),
      TEST(comparing),           TEST(bundling),
      TEST(profiling),           TEST(compiling_onnx),
      TEST(compiling_tflite),    TEST(generating_a_command_stream),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
