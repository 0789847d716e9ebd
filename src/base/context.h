/* A context owns memory and other resources, and is where warnings and failures go.
 *
 * Contexts form a tree: destroying one releases all that it and its children own. So no function
 * frees anything on its way out, and a failure, running out of memory included, simply unwinds to
 * the nearest wick_try(). Every public entry point is one, and returns the status.
 *
 * A tree belongs to one thread at a time. */
#ifndef WICK_BASE_CONTEXT_H
#define WICK_BASE_CONTEXT_H

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "wick/status.h"

#define WICK_PRINTF(format_index, first) __attribute__((format(printf, format_index, first)))
#define WICK_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define WICK_MIN(a, b) ((a) < (b) ? (a) : (b))
#define WICK_MAX(a, b) ((a) > (b) ? (a) : (b))

typedef struct wick_context wick_context;

/* Returns NULL if there is no memory. `listener` may be NULL. */
wick_context *wick_context_create(wick_listener *listener, void *user);
/* For memory that should go before `parent` does. */
wick_context *wick_context_child(wick_context *parent);
void wick_context_destroy(wick_context *ctx);

/* Calls release(resource) when `ctx` is destroyed, latest first; at once if this call fails. */
void wick_defer(wick_context *ctx, void (*release)(void *resource), void *resource);

/* Zeroed and aligned to 16 bytes; from 4 KiB up, to 64. Never NULL. */
void *wick_alloc(wick_context *ctx, size_t count, size_t size);
#define WICK_NEW(ctx, type, count) ((type *)wick_alloc(ctx, count, sizeof(type)))
void *wick_duplicate(wick_context *ctx, const void *data, size_t size);

/* From now on, every allocation in the tree fails with WICK_CANCELLED. Any thread may call this. */
void wick_context_cancel(wick_context *ctx);
/* For code that waits, and so allocates nothing. */
void wick_fail_if_cancelled(wick_context *ctx);

/* For tests: the allocation that is `countdown` from now fails, or none if that is 0. Returns what
 * was left of the previous countdown. */
size_t wick_fail_allocation(wick_context *ctx, size_t countdown);

/* Where in the user's model something came from. Any field may be NULL or 0. */
typedef struct wick_origin {
  const char *node;        /* "conv2d_3" */
  const char *op;          /* "aten.conv2d.default" */
  const char *module;      /* "features.2.conv" */
  const char *module_type; /* "torch.nn.modules.conv.Conv2d" */
  const char *file;
  int line;
  const char *code; /* the text of that line */
} wick_origin;

/* "model.py:41: layer 'stem' (conv2d_3)", with the parts that are known. */
const char *wick_origin_text(wick_context *ctx, const wick_origin *origin);
/* "model.py:41", or NULL. */
const char *wick_origin_line(wick_context *ctx, const wick_origin *origin);
/* The user's code on a line of its own, to end a message; or "". */
const char *wick_origin_quote(wick_context *ctx, const wick_origin *origin);
/* A compiled program keeps only its nodes' names. These find a name's origin again, in the context
 * that remembers it and in those below. NULL if there is none. */
void wick_remember_origin(wick_context *ctx, const wick_origin *origin);
const wick_origin *wick_origin_named(const wick_context *ctx, const char *node);

/* The tree's files in memory, which formats/memory_files.h keeps. The map belongs to the root. */
struct wick_map *wick_shared_files(wick_context *ctx);

/* Runs body(argument). If it fails, returns why; wick_failure() then has the message. */
wick_status wick_try(wick_context *ctx, void (*body)(void *argument), void *argument);
const char *wick_failure(const wick_context *ctx);

/* A message gives the cause and the cure. It starts in lower case and has no final stop. */
_Noreturn void wick_fail(wick_context *ctx, wick_status status, const char *format, ...)
    WICK_PRINTF(3, 4);
_Noreturn void wick_fail_at(wick_context *ctx, const wick_origin *origin, wick_status status,
                            const char *format, ...) WICK_PRINTF(4, 5);

void wick_tell(wick_context *ctx, wick_severity severity, const char *format, ...)
    WICK_PRINTF(3, 4);

/* Where a whole tree's messages go. */
typedef struct wick_sink {
  wick_listener *listener; /* may be NULL */
  void *user;
} wick_sink;

wick_sink *wick_sink_of(wick_context *ctx);

#endif
