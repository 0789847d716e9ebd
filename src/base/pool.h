/* A pool of threads for parallel loops. It belongs to one thread at a time, as its context does. */
#ifndef WICK_BASE_POOL_H
#define WICK_BASE_POOL_H

#include "base/context.h"

enum { WICK_MAX_THREADS = 256 };

typedef struct wick_pool wick_pool;

/* `threads` counts the caller, so 1 starts none; 0 means one for each processor that this process
 * may use. There may be fewer than were asked for. They end when `ctx` is destroyed. */
wick_pool *wick_pool_create(wick_context *ctx, int threads);
/* 1 for NULL. */
int wick_pool_threads(const wick_pool *pool);

/* `thread` is below wick_pool_threads(), and only for choosing scratch memory. A task may not use
 * the pool or its context's tree, and so may not fail into it. */
typedef void wick_task(void *argument, size_t index, int thread);

/* Runs a task for each index below `count`, in any order, and waits for all. `pool` may be NULL. */
void wick_parallel_for(wick_pool *pool, size_t count, wick_task *task, void *argument);

/* At least `size` bytes, with any contents, that last until the next call. */
void *wick_pool_scratch(wick_pool *pool, size_t size);

#endif
