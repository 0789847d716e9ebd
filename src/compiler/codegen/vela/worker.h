/* The process that runs worker.py, and the messages that pass to and from it.
 *
 * A message is a list of byte strings. Numbers are int64_t in the host's byte order. Each of the
 * worker's follows a mark, as Python may print to the same stream.
 *   The worker starts with a greeting.
 *   We send a batch: one field of doubles, which are how many jobs to run at a time and the seconds
 *   that each may take; then a request for each job.
 *   The worker answers each job in order: one field of Vela's output, then a reply. */
#ifndef WICK_VELA_WORKER_H
#define WICK_VELA_WORKER_H

#include "base/list.h"

enum { WICK_GREETING_VERSION, WICK_GREETING_BUILD, WICK_GREETING_CONFIG, WICK_GREETING_FIELDS };
enum { WICK_REQUEST_TOSA, WICK_REQUEST_CONFIG, WICK_REQUEST_KEPT_FILE, WICK_REQUEST_FLAGS };
enum {
  WICK_REPLY_FAILURE, /* unless it is empty, the only field */
  WICK_REPLY_COMMANDS,
  WICK_REPLY_WEIGHTS,
  WICK_REPLY_TOTALS,
  WICK_REPLY_INPUTS,
  WICK_REPLY_OUTPUTS,
  WICK_REPLY_LAYERS,
  WICK_REPLY_MARKS,
  WICK_REPLY_FIELDS
};

/* A zero follows each field that was received, or loaded from the cache. */
typedef WICK_LIST(wick_bytes) wick_message;

typedef struct wick_vela_worker wick_vela_worker;

typedef struct wick_vela_install {
  const char *command; /* the `vela` script, or a Python that has Vela */
  const char *python;
} wick_vela_install;

/* `program` is the user's choice of `vela`, or NULL. */
wick_vela_install wick_find_vela(wick_context *ctx, const char *program);

/* It ends with `ctx`. A lean worker starts sooner, but cannot write Vela's files. */
wick_vela_worker *wick_vela_worker_start(wick_context *ctx, wick_vela_install install, bool lean);
void wick_vela_worker_send(wick_context *ctx, wick_vela_worker *worker, wick_message message);
wick_message wick_vela_worker_receive(wick_context *ctx, wick_vela_worker *worker);
/* Whether a message began to arrive, or the worker ended, within that time. */
bool wick_vela_worker_await(wick_context *ctx, const wick_vela_worker *worker, double seconds);
/* A busy worker has children, so it is asked to end rather than killed. */
void wick_vela_worker_set_busy(wick_vela_worker *worker, bool busy);
/* The text of worker.py. */
wick_bytes wick_vela_worker_source(void);

/* The last line of `output` that is not blank. */
const char *wick_last_line(wick_context *ctx, const char *output);

#endif
