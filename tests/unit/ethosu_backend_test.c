/* The Ethos-U backend, against a driver that records its calls. Its "NPU" adds two inputs of four
 * bytes, and leaves the sum where the first was. */
#include <string.h>

#include "base/text.h"
#include "formats/pte/writer.h"
#include "runtime/ethosu_core.h"
#include "support.h"
#include "wick/runtime.h"

enum { SCRATCH_SIZE = 48, FIRST = 16, SECOND = 32, FAST_SIZE = 64, U65_256 = 1 << 28 | 8 };

static struct ethosu_driver {
  wick_text calls;
  struct ethosu_hw_info info;
  const uint64_t *bases;
  int polls_left, result;
  bool is_absent;
} npu;

struct ethosu_driver *ethosu_reserve_driver(void) {
  wick_print(&npu.calls, "reserve ");
  return npu.is_absent ? NULL : &npu;
}

void ethosu_release_driver(struct ethosu_driver *driver) {
  wick_print(&driver->calls, "release ");
}

void ethosu_get_hw_info(struct ethosu_driver *driver, struct ethosu_hw_info *info) {
  *info = driver->info;
}

static int start(const char *name, const void *payload, int size, const uint64_t *bases,
                 const size_t *sizes, int count) {
  wick_print(&npu.calls, "%s ", name);
  assert_memory_equal(payload, "COP1", 4);
  assert_int_equal(size, 36);
  assert_int_equal(count, 3);
  assert_memory_equal((const void *)(uintptr_t)bases[0], "weights", sizes[0]);
  assert_memory_equal(sizes, ((size_t[]){7, SCRATCH_SIZE, FAST_SIZE}), sizeof(size_t[3]));
  for (int i = 0; i < count; i++)
    assert_true(bases[i] != 0 && bases[i] % 16 == 0);
  npu.bases = bases;
  return 0;
}

static int finish(void) {
  int8_t *scratch = (int8_t *)(uintptr_t)npu.bases[1];
  for (int i = 0; i < 4; i++)
    scratch[FIRST + i] = (int8_t)(scratch[FIRST + i] + scratch[SECOND + i]);
  return npu.result;
}

int ethosu_invoke_v3(struct ethosu_driver *driver, const void *payload, int payload_size,
                     uint64_t *bases, const size_t *sizes, int region_count, void *user) {
  (void)driver, (void)user;
  start("invoke", payload, payload_size, bases, sizes, region_count);
  return finish();
}

int ethosu_invoke_async(struct ethosu_driver *driver, const void *payload, int payload_size,
                        uint64_t *bases, const size_t *sizes, int region_count, void *user) {
  (void)driver, (void)user;
  return start("async", payload, payload_size, bases, sizes, region_count);
}

int ethosu_wait(struct ethosu_driver *driver, bool block) {
  wick_print(&driver->calls, block ? "wait " : "poll ");
  return !block && driver->polls_left-- > 0 ? 1 : finish();
}

static void expect_calls(const char *calls) {
  assert_string_equal(wick_text_string(&npu.calls), calls);
  npu.calls = (wick_text){npu.calls.ctx};
}

static void add_block(wick_text *blob, const char *name, const void *data, size_t size) {
  wick_vela_block block = {.size = (uint32_t)size};
  memcpy(block.name, name, strlen(name));
  wick_append(blob, &block, sizeof block);
  wick_append(blob, data, size);
  wick_append(blob, (char[16]){0}, -size % 16);
}

static wick_pte_delegate adder(wick_context *ctx) {
  const uint32_t payload[] = {0x31504f43, 1, U65_256, 0, 5, 5, 5, 1 << 16 | 2, 0xffff0000};
  const uint32_t inputs[] = {2, 1, 1, 1, 1, 2, 2, 1, FIRST, 1, 1, 1, 1, 1, 2, 2, 1, SECOND, 1};
  const uint32_t outputs[] = {1, 1, 1, 1, 1, 2, 2, 1, FIRST, 1};
  wick_text blob = {ctx};
  add_block(&blob, "vela_bin_stream", "", 0);
  add_block(&blob, "cmd_data", payload, sizeof payload);
  add_block(&blob, "weight_data", "weights", 7);
  add_block(&blob, "scratch_size", &(uint32_t){SCRATCH_SIZE}, 4);
  add_block(&blob, "inputs", inputs, sizeof inputs);
  add_block(&blob, "outputs", outputs, sizeof outputs);
  add_block(&blob, "vela_end_stream", "", 0);
  return (wick_pte_delegate){
      WICK_VELA_BACKEND, {(uint8_t *)blob.data, blob.size}, .fast_scratch_size = FAST_SIZE};
}

typedef enum form { SUM, SUM_TWICE, RUNNING_SUM, SUM_WITH_STATE, PADDED_SUM, SUM_OF_FLOATS } form;

static wick_bytes program(wick_context *ctx, form kind) {
  static int8_t tens[4] = {10, 10, 10, 10};
  wick_pte pte = {ctx};
  wick_type type = {WICK_I8, WICK_SHAPE(4)};
  bool has_state = kind == RUNNING_SUM || kind == SUM_WITH_STATE;
  wick_pte_id args[3];
  args[0] = wick_pte_planned(&pte, kind == SUM_OF_FLOATS ? (wick_type){WICK_F32} : type, 0);
  args[1] = has_state ? wick_pte_state(&pte, (wick_tensor){type, tens}, 4)
                      : wick_pte_planned(&pte, type, 4);
  args[2] = wick_pte_planned(&pte, kind == PADDED_SUM ? (wick_type){WICK_I8, WICK_SHAPE(2)} : type,
                             kind == RUNNING_SUM ? 4 : 8);
  WICK_PUSH(ctx, &pte.inputs, args[0]);
  if (!has_state)
    WICK_PUSH(ctx, &pte.inputs, args[1]);
  WICK_PUSH(ctx, &pte.outputs, args[2]);
  wick_pte_call_delegate(&pte, adder(ctx), args, 3);
  args[0] = args[2];
  if (kind == SUM_TWICE)
    wick_pte_call_delegate(&pte, adder(ctx), args, 3);
  return wick_pte_write(&pte);
}

static wick_rt_config config;
static wick_rt_method method;

static wick_rt_buffer buffer(wick_context *ctx, size_t size) {
  return (wick_rt_buffer){size ? wick_alloc(ctx, size, 1) : NULL, size};
}

static wick_rt_status prepare(wick_context *ctx, form kind, bool io_in_scratch) {
  static const wick_rt_backend *const backends[] = {&wick_rt_ethosu, NULL};
  npu = (struct ethosu_driver){{ctx}, {.version = {0, 0, 0, 6, 6, 0, 1}, .cfg = {8}}};
  wick_bytes file = program(ctx, kind);
  config = (wick_rt_config){file.data, file.size, .backends = backends};
  config.io_in_scratch = io_in_scratch;
  wick_rt_sizes sizes;
  wick_rt_status status = wick_rt_measure(&method, &config, &sizes);
  expect_calls("");
  config.arena = buffer(ctx, sizes.arena);
  config.scratch = buffer(ctx, sizes.scratch);
  config.fast_scratch = buffer(ctx, sizes.fast_scratch);
  return status;
}

static void write_inputs(void) {
  wick_rt_tensor input;
  for (uint32_t i = 0; wick_rt_input(&method, i, &input) == WICK_RT_OK; i++)
    memcpy(input.data, i ? (int8_t[]){10, 20, 30, 40} : (int8_t[]){1, 2, 3, 4}, 4);
}

static void load(wick_context *ctx, form kind, bool io_in_scratch) {
  assert_int_equal(prepare(ctx, kind, io_in_scratch), WICK_RT_OK);
  assert_int_equal(wick_rt_load(&method, &config), WICK_RT_OK);
  npu.calls = (wick_text){ctx};
  write_inputs();
}

static const void *expect_output(const int8_t *expected) {
  wick_rt_tensor output;
  assert_int_equal(wick_rt_output(&method, 0, &output), WICK_RT_OK);
  assert_memory_equal(output.data, expected, wick_rt_tensor_bytes(&output));
  return output.data;
}

static void a_run_reserves_invokes_and_releases(wick_context *ctx) {
  load(ctx, SUM, false);
  assert_int_equal(wick_rt_run(&method), WICK_RT_OK);
  expect_calls("reserve invoke release ");
  expect_output((int8_t[]){11, 22, 33, 44});

  config.npu = &npu;
  assert_int_equal(wick_rt_run(&method), WICK_RT_OK);
  expect_calls("invoke ");
}

static void a_failed_run_releases_the_npu(wick_context *ctx) {
  load(ctx, SUM, false);
  npu.result = -1;
  assert_int_equal(wick_rt_run(&method), WICK_RT_BACKEND_FAILED);
  expect_calls("reserve invoke release ");
  assert_int_equal(wick_rt_start(&method), WICK_RT_BUSY);
  assert_int_equal(wick_rt_poll(&method, true), WICK_RT_BACKEND_FAILED);
  expect_calls("reserve async wait release ");
  npu.result = 0;
  assert_int_equal(wick_rt_run(&method), WICK_RT_OK);
}

static void polling_goes_through_every_delegate(wick_context *ctx) {
  load(ctx, SUM_TWICE, false);
  npu.polls_left = 1;
  assert_int_equal(wick_rt_start(&method), WICK_RT_BUSY);
  assert_int_equal(wick_rt_run(&method), WICK_RT_BAD_CALL);
  assert_int_equal(wick_rt_reset(&method), WICK_RT_BAD_CALL);
  assert_int_equal(wick_rt_output(&method, 0, &(wick_rt_tensor){0}), WICK_RT_BAD_CALL);
  assert_int_equal(wick_rt_poll(&method, false), WICK_RT_BUSY);
  assert_int_equal(wick_rt_poll(&method, false), WICK_RT_BUSY);
  assert_int_equal(wick_rt_poll(&method, false), WICK_RT_OK);
  expect_calls("reserve async poll poll release reserve async poll release ");
  expect_output((int8_t[]){21, 42, 63, 84});
  assert_int_equal(wick_rt_poll(&method, false), WICK_RT_BAD_CALL);
}

static void another_npu_is_refused_at_load(wick_context *ctx) {
  assert_int_equal(prepare(ctx, SUM, false), WICK_RT_OK);
  const struct ethosu_hw_info others[] = {wick_npu_identity(WICK_ETHOS_U55, 8),
                                          wick_npu_identity(WICK_ETHOS_U65, 9),
                                          wick_npu_identity(WICK_ETHOS_U85, 8)};
  for (size_t i = 0; i < WICK_COUNT(others); i++) {
    npu.info = others[i];
    assert_int_equal(wick_rt_load(&method, &config), WICK_RT_WRONG_NPU);
    expect_calls("reserve release ");
  }
  npu.is_absent = true;
  assert_int_equal(wick_rt_load(&method, &config), WICK_RT_NO_NPU);
}

static void short_scratch_and_wrong_tensors_are_refused_at_load(wick_context *ctx) {
  assert_int_equal(prepare(ctx, SUM_OF_FLOATS, false), WICK_RT_BAD_ARGUMENTS);
  assert_int_equal(prepare(ctx, SUM, false), WICK_RT_OK);
  config.fast_scratch.size--;
  assert_int_equal(wick_rt_load(&method, &config), WICK_RT_TOO_SMALL);
  assert_string_equal(method.detail, "fast scratch");
  config.scratch.size--;
  assert_int_equal(wick_rt_load(&method, &config), WICK_RT_TOO_SMALL);
  assert_string_equal(method.detail, "scratch");
  config.backends = NULL;
  assert_int_equal(wick_rt_load(&method, &config), WICK_RT_NO_BACKEND);
  assert_string_equal(method.detail, WICK_VELA_BACKEND);
}

static void padding_is_stripped_from_an_output(wick_context *ctx) {
  load(ctx, PADDED_SUM, false);
  assert_int_equal(wick_rt_run(&method), WICK_RT_OK);
  expect_output((int8_t[]){11, 33});
}

static void state_outlives_shared_scratch(wick_context *ctx) {
  load(ctx, RUNNING_SUM, false);
  for (int call = 0; call < 3; call++) {
    memset(config.scratch.data, 0x55, SCRATCH_SIZE);
    write_inputs();
    assert_int_equal(wick_rt_run(&method), WICK_RT_OK);
  }
  expect_output((int8_t[]){13, 16, 19, 22});
}

static void io_in_scratch_needs_no_arena(wick_context *ctx) {
  load(ctx, SUM, true);
  assert_int_equal(config.arena.size, 0);
  assert_int_equal(wick_rt_run(&method), WICK_RT_OK);
  assert_ptr_equal(expect_output((int8_t[]){11, 22, 33, 44}), (char *)config.scratch.data + FIRST);

  load(ctx, SUM_WITH_STATE, true);
  assert_int_equal(wick_rt_run(&method), WICK_RT_OK);
  assert_ptr_equal(expect_output((int8_t[]){11, 12, 13, 14}), (char *)config.scratch.data + FIRST);
}

static void io_in_scratch_is_refused_where_it_would_change_the_meaning(wick_context *ctx) {
  assert_int_equal(prepare(ctx, RUNNING_SUM, true), WICK_RT_UNSUPPORTED);
  assert_int_equal(prepare(ctx, SUM_TWICE, true), WICK_RT_UNSUPPORTED);
  assert_int_equal(prepare(ctx, PADDED_SUM, true), WICK_RT_UNSUPPORTED);
}

/* The sanitizers watch for any access outside the buffers. */
static void no_changed_bit_leads_outside_the_buffers(wick_context *ctx) {
  for (int io_in_scratch = 0; io_in_scratch < 2; io_in_scratch++) {
    assert_int_equal(prepare(ctx, SUM, io_in_scratch), WICK_RT_OK);
    config.skip_checksum = true;
    uint8_t *file = (uint8_t *)config.program;
    size_t refused = 0;
    for (size_t bit = 0; bit < 8 * config.program_size; bit++) {
      file[bit / 8] ^= 1U << bit % 8;
      wick_rt_tensor tensor;
      refused += wick_rt_load(&method, &config) != WICK_RT_OK;
      for (uint32_t i = 0; wick_rt_input(&method, i, &tensor) == WICK_RT_OK; i++)
        memset(tensor.data, 1, wick_rt_tensor_bytes(&tensor));
      for (uint32_t i = 0; wick_rt_output(&method, i, &tensor) == WICK_RT_OK; i++)
        wick_duplicate(ctx, tensor.data, wick_rt_tensor_bytes(&tensor));
      file[bit / 8] ^= 1U << bit % 8;
    }
    assert_true(refused > 4000);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      TEST(a_run_reserves_invokes_and_releases),
      TEST(a_failed_run_releases_the_npu),
      TEST(polling_goes_through_every_delegate),
      TEST(another_npu_is_refused_at_load),
      TEST(short_scratch_and_wrong_tensors_are_refused_at_load),
      TEST(padding_is_stripped_from_an_output),
      TEST(state_outlives_shared_scratch),
      TEST(io_in_scratch_needs_no_arena),
      TEST(io_in_scratch_is_refused_where_it_would_change_the_meaning),
      TEST(no_changed_bit_leads_outside_the_buffers),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
