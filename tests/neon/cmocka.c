/* As much of cmocka as the cross-built tests use, since Debian has no cross build of it. The first
 * failure ends the program. */
#include "../unit/support.h"

#include <stdio.h>
#include <stdlib.h>

/* NOLINTBEGIN(bugprone-reserved-identifier,readability-inconsistent-declaration-parameter-name) */

void print_message(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  vprintf(format, arguments);
  va_end(arguments);
}

void print_error(const char *format, ...) __attribute__((alias("print_message")));

void _fail(const char *file, int line) {
  printf("%s:%d: failed\n", file, line);
  exit(1);
}

void _assert_true(uintmax_t result, const char *expression, const char *file, int line) {
  if (!result) {
    puts(expression);
    _fail(file, line);
  }
}

void _assert_int_equal(uintmax_t a, uintmax_t b, const char *file, int line) {
  _assert_true(a == b, "the integers differ", file, line);
}

int _cmocka_run_group_tests(const char *group, const struct CMUnitTest *tests, size_t count,
                            CMFixtureFunction setup, CMFixtureFunction teardown) {
  (void)group, (void)setup, (void)teardown;
  for (size_t i = 0; i < count; i++) {
    void *state = tests[i].initial_state;
    tests[i].test_func(&state);
    printf("passed: %s\n", tests[i].name);
  }
  return 0;
}

/* NOLINTEND(bugprone-reserved-identifier,readability-inconsistent-declaration-parameter-name) */
