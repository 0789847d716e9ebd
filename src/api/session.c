#include "api/session.h"

#include <stdlib.h>
#include <string.h>

#include "base/warnings.h"

struct wick_session {
  wick_context *ctx;
};

wick_session *wick_open(wick_listener *listener, void *user) {
  wick_session *session = malloc(sizeof *session);
  if (session && (session->ctx = wick_context_create(listener, user)))
    return session;
  free(session);
  return NULL;
}

void wick_close(wick_session *session) {
  if (session)
    wick_context_destroy(session->ctx);
  free(session);
}

void wick_cancel(wick_session *session) {
  if (session)
    wick_context_cancel(session->ctx);
}

const char *wick_error(const wick_session *session) {
  return session ? wick_failure(session->ctx) : "out of memory";
}

const char *wick_version(void) {
  return WICK_VERSION;
}

wick_context *wick_session_context(wick_session *session) {
  return session->ctx;
}

typedef struct call {
  wick_session *session;
  wick_session_body *body;
  void *argument;
  wick_context *results, *scratch;
} call;

static void enter(void *argument) {
  call *c = argument;
  c->results = wick_context_child(c->session->ctx);
  c->scratch = wick_context_child(c->session->ctx);
  c->body(c->results, c->scratch, c->argument);
}

wick_status wick_session_call(wick_session *session, wick_session_body *body, void *argument) {
  if (!session)
    return WICK_NO_MEMORY;
  call c = {session, body, argument};
  wick_status status = wick_try_gathering(session->ctx, enter, &c);
  wick_context_destroy(c.scratch);
  if (status != WICK_OK)
    wick_context_destroy(c.results);
  return status;
}

void *wick_complete(wick_context *ctx, wick_sized given, size_t our_size) {
  if (given.size > our_size)
    wick_fail(ctx, WICK_UNSUPPORTED,
              "this program was built for a later Wick than the library's %s; update the library",
              WICK_VERSION);
  void *whole = wick_alloc(ctx, 1, our_size);
  return given.data ? memcpy(whole, given.data, given.size) : whole;
}

void wick_deliver(void *result, size_t size, const void *ours, size_t our_size) {
  memcpy(memset(result, 0, size), ours, WICK_MIN(size, our_size));
}
