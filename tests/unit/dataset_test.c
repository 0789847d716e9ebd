/* What `wick run` cannot show. tests/conformance/test_real_files.py has NumPy's and
 * Pillow's files. */
#include "support.h"

#include <math.h>
#include <string.h>

#include "base/text.h"
#include "formats/data/dataset.h"
#include "formats/data/npy.h"
#include "formats/file.h"
#include "temporary.h"

static wick_tensor counting(wick_context *ctx, wick_dtype dtype, wick_shape shape, int first) {
  wick_tensor tensor = wick_tensor_new(ctx, dtype, shape);
  for (int64_t i = 0; i < wick_elements(shape); i++)
    wick_tensor_set_int(&tensor, i, first + i);
  return tensor;
}

static const char *put_npz(wick_context *ctx, const char *folder, const char *name, wick_tensor x) {
  return put_file(ctx, folder, name, wick_npz_bytes(ctx, &(wick_named_tensor){"x", x}, 1));
}

static void arrays_of_each_type_come_back(wick_context *ctx) {
  static const wick_dtype dtypes[] = {WICK_BOOL, WICK_U8,  WICK_I8,  WICK_I16,
                                      WICK_I32,  WICK_I64, WICK_F32, WICK_F64};
  const wick_shape shapes[] = {WICK_SCALAR_SHAPE, WICK_SHAPE(3), WICK_SHAPE(2, 0),
                               WICK_SHAPE(2, 3)};
  wick_named_tensors written = {0};
  for (size_t i = 0; i < WICK_COUNT(dtypes) * WICK_COUNT(shapes); i++) {
    wick_tensor tensor = counting(ctx, dtypes[i / 4], shapes[i % 4], -2);
    WICK_PUSH(ctx, &written, (wick_named_tensor){wick_format(ctx, "a%zu", i), tensor});
  }
  wick_bytes file = wick_npz_bytes(ctx, written.items, written.count);
  wick_named_tensors read = wick_read_npz(ctx, put_file(ctx, temporary_folder(ctx), "a", file));
  WICK_EACH(expected, written) {
    const wick_tensor *actual = wick_find_tensor(&read, expected->name);
    assert_true(wick_type_equal(actual->type, expected->tensor.type));
    assert_memory_equal(actual->data, expected->tensor.data, wick_type_bytes(actual->type));
  }
}

static void samples_can_be_read_in_any_order(wick_context *ctx) {
  enum { WIDTH = 6000 }; /* wide enough that skipping a sample seeks */
  const char *folder = temporary_folder(ctx);
  put_npz(ctx, folder, "a.npz", counting(ctx, WICK_F32, WICK_SHAPE(4, 1, WIDTH), 0));
  put_npz(ctx, folder, "b.npz", counting(ctx, WICK_F32, WICK_SHAPE(0, WIDTH), 0));
  put_npz(ctx, folder, "c.npz", counting(ctx, WICK_F64, WICK_SHAPE(1, WIDTH), 4 * WIDTH));
  put_file(ctx, folder, "d.npy",
           wick_npy_bytes(ctx, counting(ctx, WICK_F32, WICK_SHAPE(2, WIDTH), 5 * WIDTH)));
  wick_data_input input = {"x", {WICK_F32, WICK_SHAPE(1, WIDTH)}};
  wick_dataset *dataset = wick_dataset_open(ctx, folder, &(wick_data_spec){&input, 1});
  assert_int_equal(wick_dataset_count(dataset), 7);
  uint64_t seed = 1;
  for (int round = 0; round < 100; round++) {
    size_t index = next_random(&seed) % 7;
    wick_sample sample = wick_dataset_read(dataset, index);
    assert_true(wick_type_equal(sample.tensors[0].type, input.type));
    assert_int_equal(wick_tensor_get_int(sample.tensors, WIDTH - 1), (index + 1) * WIDTH - 1);
    assert_int_equal(sample.starts_sequence, index == 0 || index == 4 || index == 5);
  }
  assert_non_null(strstr(wick_dataset_read(dataset, 6).name, "sample 1 of"));
}

static wick_type form_of(wick_context *ctx, wick_dtype dtype, wick_shape shape) {
  wick_type native = {WICK_I8, WICK_SHAPE(1, 2, 2, 3)};
  wick_data_input input = {"x", {WICK_F32, WICK_SHAPE(1, 3, 2, 2)}, &native};
  const char *path = put_npz(ctx, temporary_folder(ctx), "x.npz", counting(ctx, dtype, shape, 117));
  wick_dataset *dataset = wick_dataset_open(ctx, path, &(wick_data_spec){&input, 1});
  return wick_dataset_read(dataset, 0).tensors[0].type;
}

static void data_may_be_in_either_form_of_an_input(wick_context *ctx) {
  assert_string_equal(wick_type_text(ctx, form_of(ctx, WICK_F64, WICK_SHAPE(5, 3, 2, 2))),
                      "f32<1x3x2x2>");
  assert_string_equal(wick_type_text(ctx, form_of(ctx, WICK_I8, WICK_SHAPE(1, 2, 2, 3))),
                      "i8<1x2x2x3>");
}

static void uint8_is_not_taken_for_int8(wick_context *ctx) {
  form_of(ctx, WICK_U8, WICK_SHAPE(1, 2, 2, 3));
}

static void a_wide_integer_is_not_wrapped(wick_context *ctx) {
  form_of(ctx, WICK_I64, WICK_SHAPE(1, 2, 2, 3));
}

typedef struct attempt {
  wick_context *ctx;
  wick_bytes bytes;
  const char *path;
} attempt;

static void parse(void *argument) {
  const attempt *a = argument;
  wick_parse_npy(a->ctx, "a.npy", a->bytes);
}

static void damaged_arrays_are_refused(wick_context *ctx) {
  wick_bytes whole = wick_npy_bytes(ctx, counting(ctx, WICK_I16, WICK_SHAPE(2, 3), 0));
  for (size_t size = 0; size < whole.size; size++)
    assert_fails(ctx, parse, &(attempt){ctx, {wick_duplicate(ctx, whole.data, size), size}},
                 "damaged");
  static const char replacements[] = "'(),-9 S>O";
  for (size_t at = 0; at < whole.size; at++)
    for (size_t i = 0; i < sizeof replacements; i++) {
      uint8_t *changed = wick_duplicate(ctx, whole.data, whole.size);
      changed[at] = (uint8_t)replacements[i];
      wick_status status = wick_try(ctx, parse, &(attempt){ctx, {changed, whole.size}});
      assert_true(status == WICK_OK || status == WICK_BAD_INPUT);
    }
}

static void only_the_start_of_a_descriptor_names_its_type(wick_context *ctx) {
  static const char file[] = "\x93NUMPY\1\0\x39\0"
                             "{'descr': '|S1u8', 'fortran_order': False, 'shape': (1,)}\xff";
  wick_tensor bytes = wick_parse_npy(ctx, "a.npy", (wick_bytes){(const void *)file, sizeof file});
  assert_int_equal(wick_tensor_get_int(&bytes, 0), 255);
}

static void read_every_sample(void *argument) {
  const attempt *a = argument;
  wick_data_input input = {"x", {WICK_F32, WICK_SHAPE(1, 4)}};
  wick_dataset *dataset = wick_dataset_open(a->ctx, a->path, &(wick_data_spec){&input, 1});
  for (size_t i = 0; i < wick_dataset_count(dataset); i++)
    wick_dataset_read(dataset, i);
}

static void nan_is_refused_by_its_sample_and_infinity_is_not(wick_context *ctx) {
  wick_tensor x = counting(ctx, WICK_F32, WICK_SHAPE(5, 4), 0);
  wick_tensor_set(&x, 1, -INFINITY);
  wick_tensor_set(&x, 3 * 4 + 2, NAN);
  attempt a = {ctx, .path = put_npz(ctx, temporary_folder(ctx), "x.npz", x)};
  assert_fails(ctx, read_every_sample, &a, "sample 3 of");
  assert_fails(ctx, read_every_sample, &a, "a NaN at element 2");
}

static void a_flipped_bit_fails_the_checksum(wick_context *ctx) {
  wick_named_tensor x = {"x", counting(ctx, WICK_F32, WICK_SHAPE(50, 4), 0)};
  wick_bytes file = wick_npz_bytes(ctx, &x, 1);
  ((uint8_t *)file.data)[file.size / 2] ^= 1;
  const char *path = put_file(ctx, temporary_folder(ctx), "x.npz", file);
  assert_fails(ctx, read_every_sample, &(attempt){ctx, .path = path}, "checksum");
}

static void any_allocation_may_fail(wick_context *ctx) {
  const char *path =
      put_npz(ctx, temporary_folder(ctx), "x.npz", counting(ctx, WICK_F64, WICK_SHAPE(2, 4), 0));
  wick_status status = WICK_NO_MEMORY;
  for (size_t countdown = 1; status == WICK_NO_MEMORY; countdown++) {
    wick_context *fresh = wick_context_create(NULL, NULL);
    wick_fail_allocation(fresh, countdown);
    status = wick_try(fresh, read_every_sample, &(attempt){fresh, .path = path});
    wick_context_destroy(fresh);
  }
  assert_int_equal(status, WICK_OK);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      TEST(arrays_of_each_type_come_back),
      TEST(samples_can_be_read_in_any_order),
      TEST(data_may_be_in_either_form_of_an_input),
      TEST_FAILS(uint8_is_not_taken_for_int8, "quantize it to int8"),
      TEST_FAILS(a_wide_integer_is_not_wrapped, "the value 128"),
      TEST(damaged_arrays_are_refused),
      TEST(only_the_start_of_a_descriptor_names_its_type),
      TEST(nan_is_refused_by_its_sample_and_infinity_is_not),
      TEST(a_flipped_bit_fails_the_checksum),
      TEST(any_allocation_may_fail),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
