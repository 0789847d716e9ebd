/* cmocka, and tests that run inside a context. */
#ifndef WICK_TESTS_SUPPORT_H
#define WICK_TESTS_SUPPORT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/context.h"

typedef struct context_test {
  void (*body)(wick_context *ctx);
  const char *expected_failure; /* part of the message, or NULL if the body must succeed */
} context_test;

void run_context_test(void **state);

/* Entries for a table of CMUnitTest. `body` takes a fresh context. */
#define TEST(body) TEST_FAILS(body, NULL)
#define TEST_FAILS(body, message)                                                                  \
  {                                                                                                \
#body, run_context_test, NULL, NULL, &(context_test) {                                         \
      body, message                                                                                \
    }                                                                                              \
  }

/* The next number of a repeatable sequence. */
uint32_t next_random(uint64_t *seed);

#endif
