/* How calls into the compiler and the simulator end. */
#ifndef WICK_STATUS_H
#define WICK_STATUS_H

typedef enum wick_status {
  WICK_OK,
  WICK_BAD_OPTION,  /* the request itself is wrong: a usage error */
  WICK_BAD_INPUT,   /* a model, program or data file is damaged or of the wrong kind */
  WICK_UNSUPPORTED, /* valid, but beyond what Wick or the target can do */
  WICK_NOT_MET,     /* a budget, threshold or check that was asked for is not met */
  WICK_IO_ERROR,
  WICK_VELA_FAILED,
  WICK_NO_MEMORY,
  WICK_INTERNAL, /* a bug in Wick */
  WICK_CANCELLED /* by wick_cancel() */
} wick_status;

typedef enum wick_severity {
  WICK_DETAIL,   /* for --verbose */
  WICK_PROGRESS, /* a line that the next one replaces; empty when the work is done */
  WICK_WARNING
} wick_severity;

/* Receives messages as they arise, and warnings as a call ends. `text` lasts only for the call. */
typedef void wick_listener(void *user, wick_severity severity, const char *text);

#endif
