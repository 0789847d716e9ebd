/* Every call into the compiler or the simulator takes a session, which owns what the call returns.
 * The library has no global state, and never prints or exits. A session belongs to one thread at a
 * time. */
#ifndef WICK_SESSION_H
#define WICK_SESSION_H

#include <stddef.h>

#include "wick/status.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct wick_session wick_session;

/* Returns NULL if there is no memory. `listener` may be NULL. */
wick_session *wick_open(wick_listener *listener, void *user);
void wick_close(wick_session *session);

/* Makes the call that is running, and all later ones, end soon with WICK_CANCELLED. Unlike any
 * other function, this one may be called from another thread or from a signal handler. */
void wick_cancel(wick_session *session);

/* Why the latest call failed. */
const char *wick_error(const wick_session *session);

const char *wick_version(void);

typedef struct wick_strings {
  const char *const *items;
  size_t count;
} wick_strings;

#ifdef __cplusplus
}
#endif

#endif
