#include "base/pool.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

#include "base/os/system.h"

/* A layer of a network can take less time than waking a thread does, so a thread that waits first
 * polls, yielding the processor, for some tens of microseconds. */
enum { POLLS = 200 };

typedef struct worker {
  wick_pool *pool;
  pthread_t thread;
  int number;
} worker;

struct wick_pool {
  wick_context *ctx, *scratch_ctx;
  void *scratch;
  size_t scratch_size;
  worker *workers;
  int worker_count;

  pthread_mutex_t lock;
  pthread_cond_t changed;
  /* The current loop. It is replaced only while it is closed and no worker is inside. */
  wick_task *task;
  void *argument;
  size_t count;
  atomic_size_t next;
  atomic_uint generation, inside;
  atomic_bool open, stopping;
};

static void take_tasks(wick_pool *pool, int thread) {
  for (size_t index; (index = pool->next++) < pool->count;)
    pool->task(pool->argument, index, thread);
}

static void announce(wick_pool *pool) {
  pthread_mutex_lock(&pool->lock);
  pthread_cond_broadcast(&pool->changed);
  pthread_mutex_unlock(&pool->lock);
}

static void wait_until(wick_pool *pool, const atomic_uint *counter, bool equal, unsigned value) {
  for (int i = 0; i < POLLS; i++) {
    if ((*counter == value) == equal)
      return;
    sched_yield();
  }
  pthread_mutex_lock(&pool->lock);
  while ((*counter == value) != equal)
    pthread_cond_wait(&pool->changed, &pool->lock);
  pthread_mutex_unlock(&pool->lock);
}

static void *work(void *argument) {
  const worker *self = argument;
  wick_pool *pool = self->pool;
  for (unsigned seen = 0;;) {
    wait_until(pool, &pool->generation, false, seen);
    seen = pool->generation;
    if (pool->stopping)
      return NULL;
    pool->inside++;
    if (pool->open)
      take_tasks(pool, self->number);
    if (--pool->inside == 0)
      announce(pool);
  }
}

static void stop(void *resource) {
  wick_pool *pool = resource;
  pool->stopping = true;
  pool->generation++;
  announce(pool);
  for (int i = 0; i < pool->worker_count; i++)
    pthread_join(pool->workers[i].thread, NULL);
  pthread_cond_destroy(&pool->changed);
  pthread_mutex_destroy(&pool->lock);
}

wick_pool *wick_pool_create(wick_context *ctx, int threads) {
  if (threads <= 0)
    threads = wick_processor_count();
  threads = WICK_MAX(1, WICK_MIN(threads, WICK_MAX_THREADS));
  wick_pool *pool = WICK_NEW(ctx, wick_pool, 1);
  pool->ctx = ctx;
  pool->workers = WICK_NEW(ctx, worker, threads - 1);
  pthread_mutex_init(&pool->lock, NULL);
  pthread_cond_init(&pool->changed, NULL);
  wick_defer(ctx, stop, pool);
  for (; pool->worker_count < threads - 1; pool->worker_count++) {
    worker *fresh = &pool->workers[pool->worker_count];
    *fresh = (worker){.pool = pool, .number = pool->worker_count + 1};
    if (pthread_create(&fresh->thread, NULL, work, fresh) != 0)
      break;
  }
  return pool;
}

int wick_pool_threads(const wick_pool *pool) {
  return pool ? pool->worker_count + 1 : 1;
}

void wick_parallel_for(wick_pool *pool, size_t count, wick_task *task, void *argument) {
  if (wick_pool_threads(pool) == 1 || count <= 1) {
    for (size_t index = 0; index < count; index++)
      task(argument, index, 0);
    return;
  }
  pool->task = task;
  pool->argument = argument;
  pool->count = count;
  pool->next = 0;
  pool->open = true;
  pool->generation++;
  announce(pool);
  take_tasks(pool, 0);
  /* A worker that has not woken by now is not waited for. */
  pool->open = false;
  wait_until(pool, &pool->inside, true, 0);
}

void *wick_pool_scratch(wick_pool *pool, size_t size) {
  if (!pool->scratch || size > pool->scratch_size) {
    wick_context_destroy(pool->scratch_ctx);
    pool->scratch = pool->scratch_ctx = NULL;
    pool->scratch_ctx = wick_context_child(pool->ctx);
    pool->scratch = wick_alloc(pool->scratch_ctx, size, 1);
    pool->scratch_size = size;
  }
  return pool->scratch;
}
