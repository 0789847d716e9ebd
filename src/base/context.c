#include "base/context.h"

#include <setjmp.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/map.h"
#include "base/os/system.h"
#include "base/text.h"

/* Under AddressSanitizer every allocation is a block of its own, so that overruns show. */
#if defined(__SANITIZE_ADDRESS__) || defined(WICK_FUZZING)
#include <sanitizer/asan_interface.h>
enum { LARGEST_SHARED = 0 };
#else
#define ASAN_POISON_MEMORY_REGION(start, size) ((void)0)
enum { LARGEST_SHARED = 4095 };
#endif

/* A fuzzer has little memory, so that it spends no time on large tensors. */
#ifdef WICK_FUZZING
#define LARGEST_BLOCK ((size_t)1 << 20)
#else
#define LARGEST_BLOCK (SIZE_MAX / 4)
#endif

enum { SHARED_BLOCK = 32768, SMALL_ALIGNMENT = 16, BLOCK_ALIGNMENT = 64, FAILURE_LENGTH = 16384 };

typedef struct block {
  struct block *previous;
} block;

typedef struct cleanup {
  void (*release)(void *resource);
  void *resource;
  struct cleanup *previous;
} cleanup;

/* What a whole tree shares. */
typedef struct channel {
  wick_sink sink;
  jmp_buf *handler;
  size_t failing_allocation;
  atomic_bool cancelled;
  wick_map files;
  wick_status status;
  char failure[FAILURE_LENGTH];
} channel;

struct wick_context {
  channel *channel;
  wick_context *parent, *youngest_child, *older, *younger;
  block *blocks;
  unsigned char *spare;
  size_t spare_size;
  cleanup *cleanups;
  wick_map origins; /* by their nodes' names */
};

wick_context *wick_context_create(wick_listener *listener, void *user) {
  wick_context *ctx = calloc(1, sizeof *ctx + sizeof(channel));
  if (!ctx)
    return NULL;
  ctx->channel = (channel *)(ctx + 1);
  ctx->channel->files.ctx = ctx;
  ctx->channel->sink = (wick_sink){listener, user};
  return ctx;
}

void wick_context_cancel(wick_context *ctx) {
  ctx->channel->cancelled = true;
}

void wick_fail_if_cancelled(wick_context *ctx) {
  if (ctx->channel->cancelled)
    wick_fail(ctx, WICK_CANCELLED, "cancelled");
}

static _Noreturn void fail_to_allocate(wick_context *ctx) {
  wick_fail_if_cancelled(ctx);
  wick_fail(ctx, WICK_NO_MEMORY, "out of memory");
}

static bool told_to_fail(wick_context *ctx) {
  channel *shared = ctx->channel;
  return shared->cancelled || (shared->failing_allocation && --shared->failing_allocation == 0);
}

size_t wick_fail_allocation(wick_context *ctx, size_t countdown) {
  size_t left = ctx->channel->failing_allocation;
  ctx->channel->failing_allocation = countdown;
  return left;
}

wick_context *wick_context_child(wick_context *parent) {
  wick_context *ctx = told_to_fail(parent) ? NULL : calloc(1, sizeof *ctx);
  if (!ctx)
    fail_to_allocate(parent);
  ctx->channel = parent->channel;
  ctx->parent = parent;
  ctx->older = parent->youngest_child;
  if (ctx->older)
    ctx->older->younger = ctx;
  parent->youngest_child = ctx;
  return ctx;
}

void wick_context_destroy(wick_context *ctx) {
  if (!ctx)
    return;
  while (ctx->youngest_child)
    wick_context_destroy(ctx->youngest_child);
  for (const cleanup *c = ctx->cleanups; c; c = c->previous)
    c->release(c->resource);
  while (ctx->blocks) {
    block *previous = ctx->blocks->previous;
    free(ctx->blocks);
    ctx->blocks = previous;
  }
  if (ctx->older)
    ctx->older->younger = ctx->younger;
  if (ctx->younger)
    ctx->younger->older = ctx->older;
  else if (ctx->parent)
    ctx->parent->youngest_child = ctx->older;
  free(ctx);
}

static void *new_block(wick_context *ctx, size_t size) {
  block *b = calloc(1, BLOCK_ALIGNMENT + size);
  if (!b)
    return NULL;
  b->previous = ctx->blocks;
  ctx->blocks = b;
  size_t slack = (uintptr_t)b % BLOCK_ALIGNMENT;
  unsigned char *start = (unsigned char *)b + BLOCK_ALIGNMENT - slack;
  ASAN_POISON_MEMORY_REGION(b + 1, BLOCK_ALIGNMENT - slack - sizeof *b);
  ASAN_POISON_MEMORY_REGION(start + size, slack);
  return start;
}

static void *try_alloc(wick_context *ctx, size_t size) {
  if (told_to_fail(ctx) || size > LARGEST_BLOCK)
    return NULL;
  if (size > LARGEST_SHARED)
    return new_block(ctx, size);
  size = (size + SMALL_ALIGNMENT - 1) / SMALL_ALIGNMENT * SMALL_ALIGNMENT;
  if (size >= ctx->spare_size) {
    unsigned char *fresh = new_block(ctx, SHARED_BLOCK);
    if (!fresh)
      return NULL;
    ctx->spare = fresh;
    ctx->spare_size = SHARED_BLOCK;
  }
  ctx->spare += size;
  ctx->spare_size -= size;
  return ctx->spare - size;
}

void *wick_alloc(wick_context *ctx, size_t count, size_t size) {
  size_t total;
  void *memory = __builtin_mul_overflow(count, size, &total) ? NULL : try_alloc(ctx, total);
  if (!memory)
    fail_to_allocate(ctx);
  return memory;
}

void *wick_duplicate(wick_context *ctx, const void *data, size_t size) {
  void *copy = wick_alloc(ctx, size, 1);
  return size ? memcpy(copy, data, size) : copy;
}

void wick_defer(wick_context *ctx, void (*release)(void *resource), void *resource) {
  cleanup *c = try_alloc(ctx, sizeof *c);
  if (!c) {
    release(resource);
    fail_to_allocate(ctx);
  }
  *c = (cleanup){release, resource, ctx->cleanups};
  ctx->cleanups = c;
}

wick_map *wick_shared_files(wick_context *ctx) {
  return &ctx->channel->files;
}

typedef struct attempt {
  channel *channel;
  void (*body)(void *argument);
  void *argument;
} attempt;

static void catch_failure(void *argument) {
  const attempt *call = argument;
  channel *shared = call->channel;
  jmp_buf handler, *outer = shared->handler;
  shared->handler = &handler;
  if (setjmp(handler) == 0) {
    call->body(call->argument);
    shared->status = WICK_OK;
  }
  shared->handler = outer;
}

/* Numbers are read and written with a decimal point, whatever locale the caller has chosen. */
wick_status wick_try(wick_context *ctx, void (*body)(void *argument), void *argument) {
  wick_in_plain_locale(catch_failure, &(attempt){ctx->channel, body, argument});
  return ctx->channel->status;
}

const char *wick_failure(const wick_context *ctx) {
  return ctx->channel->failure;
}

void wick_fail(wick_context *ctx, wick_status status, const char *format, ...) {
  /* The arguments may quote the previous failure, so it is not overwritten until the end. */
  char message[FAILURE_LENGTH];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(message, sizeof message, format, arguments);
  va_end(arguments);

  channel *shared = ctx->channel;
  memcpy(shared->failure, message, strlen(message) + 1);
  shared->status = status;
  if (!shared->handler)
    abort(); /* an entry point without wick_try() */
  longjmp(*shared->handler, 1);
}

const char *wick_origin_line(wick_context *ctx, const wick_origin *origin) {
  return origin && origin->file ? wick_format(ctx, "%s:%d", origin->file, origin->line) : NULL;
}

const char *wick_origin_text(wick_context *ctx, const wick_origin *origin) {
  wick_text text = {ctx};
  if (origin && origin->file)
    wick_print(&text, "%s: ", wick_origin_line(ctx, origin));
  if (origin && origin->module && origin->module[0])
    wick_print(&text, origin->node ? "layer '%s' (%s)" : "layer '%s'", origin->module,
               origin->node);
  else
    wick_print(&text, "node '%s'", origin && origin->node ? origin->node : "?");
  return wick_printable(ctx, wick_text_string(&text));
}

const char *wick_origin_quote(wick_context *ctx, const wick_origin *origin) {
  return origin && origin->code && origin->code[0] ? wick_format(ctx, "\n    %s", origin->code)
                                                   : "";
}

void wick_remember_origin(wick_context *ctx, const wick_origin *origin) {
  ctx->origins.ctx = ctx;
  if (origin && origin->node)
    wick_map_put(&ctx->origins, origin->node, (void *)origin);
}

const wick_origin *wick_origin_named(const wick_context *ctx, const char *node) {
  const wick_origin *origin = NULL;
  for (; ctx && !origin; ctx = ctx->parent)
    origin = wick_map_get(&ctx->origins, node);
  return origin;
}

void wick_fail_at(wick_context *ctx, const wick_origin *origin, wick_status status,
                  const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  const char *message = wick_vformat(ctx, format, arguments);
  va_end(arguments);
  if (!origin)
    wick_fail(ctx, status, "%s", message);
  const char *place = wick_origin_text(ctx, origin);
  wick_fail(ctx, status, "%s: %s%s", place, message, wick_origin_quote(ctx, origin));
}

wick_sink *wick_sink_of(wick_context *ctx) {
  return &ctx->channel->sink;
}

void wick_tell(wick_context *ctx, wick_severity severity, const char *format, ...) {
  if (!ctx->channel->sink.listener)
    return;
  wick_context *scratch = wick_context_child(ctx);
  va_list arguments;
  va_start(arguments, format);
  const char *message = wick_vformat(scratch, format, arguments);
  va_end(arguments);
  ctx->channel->sink.listener(ctx->channel->sink.user, severity, message);
  wick_context_destroy(scratch);
}
