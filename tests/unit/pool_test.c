#include "support.h"

#include <stdatomic.h>
#include <string.h>

#include "base/pool.h"

enum { THREADS = 4, MOST_TASKS = 40 };

typedef struct tally {
  int visits[MOST_TASKS];
  atomic_bool busy[THREADS], clash;
} tally;

static void visit(void *argument, size_t index, int thread) {
  tally *t = argument;
  if (atomic_exchange(&t->busy[thread], true))
    t->clash = true;
  for (volatile int delay = 0; delay < 1000; delay++)
    continue;
  t->visits[index]++;
  t->busy[thread] = false;
}

static void runs_each_task_once(wick_context *ctx) {
  wick_pool *pools[] = {NULL, wick_pool_create(ctx, 1), wick_pool_create(ctx, THREADS)};
  for (int round = 0; round < 1500; round++) {
    tally t = {0};
    int count = round % MOST_TASKS;
    wick_parallel_for(pools[round % 3], count, visit, &t);
    for (int i = 0; i < MOST_TASKS; i++)
      assert_int_equal(t.visits[i], i < count);
    assert_false(t.clash);
  }
}

static void counts_threads(wick_context *ctx) {
  assert_int_equal(wick_pool_threads(NULL), 1);
  assert_int_equal(wick_pool_threads(wick_pool_create(ctx, 3)), 3);
  assert_in_range(wick_pool_threads(wick_pool_create(ctx, 0)), 1, WICK_MAX_THREADS);
}

static void take_much_scratch(void *pool) {
  memset(wick_pool_scratch(pool, 9000), 1, 9000);
}

static void scratch_survives_a_failure(wick_context *ctx) {
  for (int countdown = 1; countdown <= 2; countdown++) {
    wick_pool *pool = wick_pool_create(ctx, 2);
    void *first = wick_pool_scratch(pool, 100);
    assert_ptr_equal(wick_pool_scratch(pool, 50), first);
    wick_fail_allocation(ctx, countdown);
    assert_int_equal(wick_try(ctx, take_much_scratch, pool), WICK_NO_MEMORY);
    memset(wick_pool_scratch(pool, 100), 1, 100);
    take_much_scratch(pool);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {TEST(runs_each_task_once), TEST(counts_threads),
                                     TEST(scratch_survives_a_failure)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
