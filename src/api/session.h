/* The inside of a session, for the files that implement the public interface. */
#ifndef WICK_API_SESSION_H
#define WICK_API_SESSION_H

#include "base/context.h"
#include "wick/session.h"

/* For tests, which make its allocations fail. */
wick_context *wick_session_context(wick_session *session);

/* The whole of a public entry point: runs `body` and returns how it ended. What the body leaves in
 * `results` lasts as long as the session, unless it fails. `scratch` goes when it returns. */
typedef void wick_session_body(wick_context *results, wick_context *scratch, void *argument);
wick_status wick_session_call(wick_session *session, wick_session_body *body, void *argument);

/* A caller's struct, which is shorter than ours if it was built with older headers. */
typedef struct wick_sized {
  const void *data; /* may be NULL */
  size_t size;
} wick_sized;

/* A whole copy, with zeros for what the caller lacks. */
#define WICK_OPTIONS(ctx, type, given) ((type *)wick_complete(ctx, given, sizeof(type)))
void *wick_complete(wick_context *ctx, wick_sized given, size_t our_size);
/* Stores as much of a result as the caller has room for, and zeros for what we lack. */
void wick_deliver(void *result, size_t size, const void *ours, size_t our_size);

#endif
