/* The public interface for running programs on a PC. */
#include <math.h>
#include <string.h>

#include "api/session.h"
#include "formats/pte/writer.h"
#include "simulator/program/contents.h"
#include "support.h"
#include "tools/profile/profile.h"
#include "wick/program.h"

/* Takes a camera's NHWC bytes and returns them, where PyTorch has normalized NCHW floats on the way
 * in and plain ones on the way out. */
static wick_bytes camera_program(wick_context *ctx) {
  static const double mean[] = {0.5, 0.25}, std[] = {0.5, 2};
  wick_pte pte = {ctx};
  wick_type type = {WICK_U8, WICK_SHAPE(1, 1, 3, 2)};
  wick_shape nhwc = WICK_SHAPE(0, 2, 3, 1);
  wick_pte_id x = wick_pte_planned(&pte, type, 0);
  WICK_PUSH(ctx, &pte.inputs, x);
  WICK_PUSH(ctx, &pte.outputs, x);
  WICK_PUSH(ctx, &pte.metadata.inputs,
            (wick_port_form){"image", type, WICK_F32, nhwc, 1.0 / 256, 0, mean, std, 2, 1});
  WICK_PUSH(ctx, &pte.metadata.outputs, (wick_port_form){"output_0", type, WICK_F32, nhwc, 2, 100});
  pte.metadata.spec =
      (wick_compile_spec){"ethos-u55-128", "/boards/a b.ini", .keep_folder = "/keep"};
  pte.metadata.layers = (wick_bytes){(const uint8_t *)"layers", 6};
  return wick_pte_write(&pte);
}

static void close_session(void *session) {
  wick_close(session);
}

static wick_session *open_session(wick_context *ctx) {
  wick_session *session = wick_open(NULL, NULL);
  wick_defer(ctx, close_session, session);
  return session;
}

static wick_program *load(wick_session *session, wick_bytes file) {
  wick_program *program;
  assert_int_equal(wick_load_bytes(session, file.data, file.size, NULL, &program), WICK_OK);
  return program;
}

static const float normalized[] = {-1, 0, 5, 0, 0.125F, -3};
static const wick_array exported_input = {WICK_F32, 4, {1, 2, 1, 3}, normalized};

static void exported_data_is_converted_both_ways(wick_context *ctx) {
  wick_program *program = load(open_session(ctx), camera_program(ctx));
  const wick_array *outputs;
  assert_int_equal(wick_forward(program, &exported_input, 1, &outputs), WICK_OK);
  /* The bytes are 0, 128, 255 (clamped) and 64, 128, 0 (clamped). */
  assert_int_equal(outputs->dtype, WICK_F32);
  assert_memory_equal(outputs->shape, exported_input.shape, sizeof(int64_t[4]));
  assert_memory_equal(outputs->data, ((float[]){-200, 56, 310, -72, 56, -200}), sizeof(float[6]));
}

static void raw_data_gives_raw_outputs(wick_context *ctx) {
  wick_program *program = load(open_session(ctx), camera_program(ctx));
  wick_array input = wick_info(program)->inputs[0].raw;
  input.data = "abcdef";
  const wick_array *outputs;
  assert_int_equal(wick_forward(program, &input, 1, &outputs), WICK_OK);
  assert_int_equal(wick_forward_raw(program, outputs, 1, &outputs), WICK_OK);
  assert_int_equal(outputs->dtype, WICK_U8);
  assert_memory_equal(outputs->data, "abcdef", 6);
  wick_unload(program);
}

static void wrong_inputs_are_named(wick_context *ctx) {
  wick_session *session = open_session(ctx);
  wick_program *program = load(session, camera_program(ctx));
  const wick_array *outputs;
  wick_array input = exported_input;
  input.shape[3] = 2;
  assert_int_equal(wick_forward(program, &input, 1, &outputs), WICK_BAD_INPUT);
  assert_string_equal(wick_error(session),
                      "input 'image' is f32<1x2x1x2>; give u8<1x1x3x2> or f32<1x2x1x3>");
  assert_int_equal(wick_forward(program, &input, 0, &outputs), WICK_BAD_INPUT);
  assert_int_equal(wick_forward_raw(program, &exported_input, 1, &outputs), WICK_BAD_INPUT);
  input = exported_input;
  input.data = (float[6]){NAN};
  assert_int_equal(wick_forward(program, &input, 1, &outputs), WICK_BAD_INPUT);
  assert_non_null(strstr(wick_error(session), "NaN"));
  assert_int_equal(wick_forward(program, &exported_input, 1, &outputs), WICK_OK);
}

static void a_narrowed_index_never_wraps(wick_context *ctx) {
  wick_pte pte = {ctx};
  wick_type type = {WICK_I32, WICK_SHAPE(1)};
  WICK_PUSH(ctx, &pte.inputs, wick_pte_planned(&pte, type, 0));
  WICK_PUSH(ctx, &pte.metadata.inputs, (wick_port_form){"token", type, WICK_I64});
  wick_program *program = load(open_session(ctx), wick_pte_write(&pte));
  const wick_array *outputs;
  int64_t token = INT32_MAX;
  wick_array input = {WICK_I64, 1, {1}, &token};
  assert_int_equal(wick_forward(program, &input, 1, &outputs), WICK_OK);
  token++;
  assert_int_equal(wick_forward(program, &input, 1, &outputs), WICK_BAD_INPUT);
}

static void missing_operators_are_named_even_if_nameless(wick_context *ctx) {
  wick_session *session = open_session(ctx);
  wick_pte pte = {ctx};
  wick_pte_id none = wick_pte_none(&pte);
  wick_program *program;
  const char *names[] = {"", "my::op"}, *messages[] = {"for '';", "for '', 'my::op';"};
  for (size_t i = 0; i < WICK_COUNT(names); i++) {
    wick_pte_call_kernel(&pte, names[i], "", &none, 1);
    wick_bytes file = wick_pte_write(&pte);
    assert_int_equal(wick_load_bytes(session, file.data, file.size, NULL, &program),
                     WICK_UNSUPPORTED);
    assert_non_null(strstr(wick_error(session), messages[i]));
  }
}

static int64_t cycles_along(wick_context *ctx, int64_t axis) {
  wick_pte pte = {ctx};
  wick_pte_id x = wick_pte_planned(&pte, (wick_type){WICK_F32, WICK_SHAPE(1, 8)}, 0);
  wick_pte_id args[] = {x, wick_pte_ints(&pte, &axis, 1), x, x};
  pte.metadata.arena_size = 32;
  wick_pte_call_kernel(&pte, "aten::flip", "out", args, WICK_COUNT(args));
  return wick_profile_program(ctx, "m.pte", wick_pte_write(&pte), &(wick_profile_options){0})
      .cpu_cycles;
}

static void an_axis_far_out_of_range_is_timed_as_the_first(wick_context *ctx) {
  assert_true(cycles_along(ctx, 0) > 0);
  assert_int_equal(cycles_along(ctx, -((int64_t)1 << 40)), cycles_along(ctx, 0));
}

static void metadata_comes_back_without_folders(wick_context *ctx) {
  const wick_contents *contents = wick_read_contents(ctx, "file", camera_program(ctx), NULL);
  assert_string_equal(contents->metadata.spec.target, "ethos-u55-128");
  assert_string_equal(contents->metadata.spec.vela_config, "a b.ini");
  assert_null(contents->metadata.spec.keep_folder);
  assert_int_equal(contents->metadata.layers.size, 6);
  assert_memory_equal(contents->metadata.layers.data, "layers", 6);
}

static void every_truncation_and_changed_byte_fails_or_changes_nothing(wick_context *ctx) {
  wick_bytes file = camera_program(ctx);
  wick_session *session = open_session(ctx);
  const wick_load_options options = {.threads = 1};
  const wick_array *expected, *outputs;
  assert_int_equal(wick_forward(load(session, file), &exported_input, 1, &expected), WICK_OK);
  uint8_t *copy = wick_duplicate(ctx, file.data, file.size);
  for (size_t at = 0; at < file.size; at++) {
    wick_program *program;
    assert_int_equal(wick_load_bytes(session, copy, at, &options, &program), WICK_BAD_INPUT);
    copy[at] ^= 0x11;
    if (wick_load_bytes(session, copy, file.size, &options, &program) == WICK_OK) {
      assert_int_equal(wick_forward(program, &exported_input, 1, &outputs), WICK_OK);
      assert_memory_equal(outputs->data, expected->data, sizeof normalized);
    }
    copy[at] ^= 0x11;
  }
}

static void each_allocation_may_fail(wick_context *ctx) {
  wick_bytes file = camera_program(ctx);
  wick_status status = WICK_NO_MEMORY;
  size_t countdown = 0;
  while (status == WICK_NO_MEMORY) {
    wick_session *session = open_session(ctx);
    wick_fail_allocation(wick_session_context(session), ++countdown);
    wick_program *program;
    const wick_array *outputs;
    status = wick_load_bytes(session, file.data, file.size, NULL, &program);
    if (status == WICK_OK)
      status = wick_forward(program, &exported_input, 1, &outputs);
  }
  assert_int_equal(status, WICK_OK);
  assert_true(countdown > 20);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      TEST(exported_data_is_converted_both_ways),
      TEST(raw_data_gives_raw_outputs),
      TEST(wrong_inputs_are_named),
      TEST(a_narrowed_index_never_wraps),
      TEST(missing_operators_are_named_even_if_nameless),
      TEST(an_axis_far_out_of_range_is_timed_as_the_first),
      TEST(metadata_comes_back_without_folders),
      TEST(every_truncation_and_changed_byte_fails_or_changes_nothing),
      TEST(each_allocation_may_fail),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
