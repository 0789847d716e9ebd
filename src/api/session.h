/* The inside of a session, for the files that implement the public interface. */
#ifndef WICK_API_SESSION_H
#define WICK_API_SESSION_H

#include "base/context.h"
#include "wick/session.h"

/* Owns what calls return, until the session is closed. */
wick_context *wick_session_context(wick_session *session);

/* The whole of a public entry point: runs `body` and returns how it ended. What the body leaves in
 * `results` lasts as long as the session, unless it fails. `scratch` goes when it returns. */
typedef void wick_session_body(wick_context *results, wick_context *scratch, void *argument);
wick_status wick_session_call(wick_session *session, wick_session_body *body, void *argument);

#endif
