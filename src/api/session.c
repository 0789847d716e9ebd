#include "api/session.h"

#include <stdlib.h>

#include "wick_build.h"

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
  wick_status status = wick_try(session->ctx, enter, &c);
  wick_context_destroy(c.scratch);
  if (status != WICK_OK)
    wick_context_destroy(c.results);
  return status;
}
