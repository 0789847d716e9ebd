#include "support.h"

#include "base/list.h"
#include "base/map.h"
#include "base/tensor.h"
#include "base/text.h"
#include "base/warnings.h"

static void count_release(void *counter) {
  ++*(int *)counter;
}

static void destroying_a_context_releases_its_children(wick_context *ctx) {
  int released = 0;
  wick_context *parent = wick_context_child(ctx);
  wick_context *first = wick_context_child(parent);
  wick_defer(first, count_release, &released);
  wick_defer(wick_context_child(parent), count_release, &released);
  wick_context_destroy(first);
  assert_int_equal(released, 1);
  wick_context_destroy(parent);
  assert_int_equal(released, 2);
}

static void a_failure_names_its_origin(wick_context *ctx) {
  wick_origin origin = {.node = "conv2d_3", .module = "stem", .file = "model.py", .line = 41};
  wick_fail_at(ctx, &origin, WICK_UNSUPPORTED, "axis %d is dynamic", 0);
}

static void an_overflowing_size_fails(wick_context *ctx) {
  wick_alloc(ctx, SIZE_MAX / 2, 4);
}

static void cancelling_reaches_the_whole_tree(wick_context *ctx) {
  wick_context *sibling = wick_context_child(ctx);
  wick_context_cancel(wick_context_child(ctx));
  wick_alloc(sibling, 1, 1);
}

static void lists_and_maps_keep_items_as_they_grow(wick_context *ctx) {
  WICK_LIST(const char *) keys = {0};
  wick_map map = {ctx};
  for (int i = 0; i < 1000; i++)
    WICK_PUSH(ctx, &keys, wick_format(ctx, "key %d", i));
  WICK_EACH(key, keys)
    wick_map_put(&map, *key, (void *)key);
  assert_ptr_equal(wick_map_get(&map, "key 617"), &keys.items[617]);
  assert_null(wick_map_get(&map, "key 1000"));
}

static void permutes_and_widens_half_floats(wick_context *ctx) {
  uint16_t halves[] = {0x3c00, 0xc000, 0x0001, 0x7bff, 0x3800, 0};
  wick_tensor matrix = {{WICK_F16, WICK_SHAPE(2, 3)}, halves};
  wick_tensor turned = wick_tensor_permute(ctx, matrix, WICK_SHAPE(1, 0));
  const float expected[] = {1, 65504, -2, 0.5F, 0x1p-24F, 0};
  assert_memory_equal(wick_tensor_cast(ctx, turned, WICK_F32).data, expected, sizeof expected);
}

static void a_name_cannot_command_the_terminal(wick_context *ctx) {
  const char *plain = "\xc3\xa9\xe5\xb1\xa4\xf0\x9f\x94\xa5 <b>";
  assert_string_equal(wick_printable(ctx, plain), plain);
  assert_string_equal(wick_printable(ctx, "a\033[2J\n\x7f"), "a\\x1b[2J\\x0a\\x7f");
  /* An 8-bit escape, a change of direction, an overlong form and a cut character. */
  assert_string_equal(wick_printable(ctx, "\xc2\x9b"), "\\xc2\\x9b");
  assert_string_equal(wick_printable(ctx, (char[]){'\xe2', '\x80', '\xae', 0}), "\\xe2\\x80\\xae");
  assert_string_equal(wick_printable(ctx, "\xc1\x81"), "\\xc1\\x81");
  assert_string_equal(wick_printable(ctx, "\xe5\xb1"), "\\xe5\\xb1");
}

static void write_line(void *text, wick_severity severity, const char *message) {
  (void)severity;
  wick_print(text, "%s\n", message);
}

static void warn_and_fail(void *ctx) {
  wick_warn(ctx, (wick_concern){WICK_SPOILS_NOTHING}, "idle");
  for (int i = 0; i < 12; i++) {
    const char *name = wick_format(ctx, "%c", 'a' + i % 6);
    wick_warn(ctx, (wick_concern){.subject = name}, "'%s' grows", name);
    wick_tell(ctx, WICK_WARNING, "few samples");
  }
  wick_origin origin = {.node = "add", .code = "x + y"};
  wick_warn(ctx, (wick_concern){WICK_SPOILS_RESULTS, &origin}, "NaN");
  wick_fail(ctx, WICK_UNSUPPORTED, "stopped");
}

static void warnings_come_by_kind_and_the_worst_first(wick_context *ctx) {
  wick_text told = {ctx};
  wick_context *tree = wick_context_create(write_line, &told);
  assert_int_equal(wick_try_gathering(tree, warn_and_fail, tree), WICK_UNSUPPORTED);
  assert_string_equal(wick_failure(tree), "stopped");
  assert_string_equal(wick_text_string(&told), "node 'add': NaN\n    x + y\n"
                                               "'a' grows; likewise 5 more: 'b', 'c', 'd', ...\n"
                                               "few samples\n"
                                               "idle\n");
  wick_context_destroy(tree);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      TEST(destroying_a_context_releases_its_children),
      TEST_FAILS(a_failure_names_its_origin,
                 "model.py:41: layer 'stem' (conv2d_3): axis 0 is dynamic"),
      TEST_FAILS(an_overflowing_size_fails, "out of memory"),
      TEST_FAILS(cancelling_reaches_the_whole_tree, "cancelled"),
      TEST(lists_and_maps_keep_items_as_they_grow),
      TEST(a_name_cannot_command_the_terminal),
      TEST(warnings_come_by_kind_and_the_worst_first),
      TEST(permutes_and_widens_half_floats),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
