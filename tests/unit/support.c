#include "support.h"

#include <string.h>

typedef struct invocation {
  const context_test *test;
  wick_context *ctx;
} invocation;

static void invoke(void *argument) {
  const invocation *call = argument;
  call->test->body(call->ctx);
}

void run_context_test(void **state) {
  invocation call = {*state, wick_context_create(NULL, NULL)};
  const char *expected = call.test->expected_failure;
  wick_status status = wick_try(call.ctx, invoke, &call);
  if (status == WICK_OK && expected)
    fail_msg("succeeded, but should have failed with: %s", expected);
  if (status != WICK_OK && !(expected && strstr(wick_failure(call.ctx), expected)))
    fail_msg("failed with: %s", wick_failure(call.ctx));
  wick_context_destroy(call.ctx);
}

uint32_t next_random(uint64_t *seed) {
  *seed = *seed * 6364136223846793005U + 1442695040888963407U;
  return (uint32_t)(*seed >> 32);
}
