/* Warnings that wait until a call ends, to be told one message to a kind and the worst first. */
#ifndef WICK_BASE_WARNINGS_H
#define WICK_BASE_WARNINGS_H

#include "base/context.h"

typedef enum wick_harm {
  WICK_SPOILS_RESULTS = -1, /* as was measured, or is certain */
  WICK_MAY_SPOIL_RESULTS,   /* also any warning that does not say */
  WICK_SPOILS_NOTHING       /* an idle option, or a change that is exact */
} wick_harm;

typedef struct wick_concern {
  wick_harm harm;
  const wick_origin *origin; /* may be NULL */
  const char *subject;       /* a name that tells it from others; by default the origin's layer */
} wick_concern;

/* Those with one format and a subject are of one kind, and only the first is told in full. */
void wick_warn(wick_context *ctx, wick_concern concern, const char *format, ...) WICK_PRINTF(3, 4);

/* wick_try(), with the warnings of `body` held back until it has ended. */
wick_status wick_try_gathering(wick_context *ctx, void (*body)(void *argument), void *argument);

#endif
