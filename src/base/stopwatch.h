/* Timing the stages of a long job. */
#ifndef WICK_BASE_STOPWATCH_H
#define WICK_BASE_STOPWATCH_H

#include "base/list.h"
#include "base/os/system.h"

typedef struct wick_lap {
  const char *stage;
  double seconds;
} wick_lap;

typedef struct wick_stopwatch {
  wick_context *ctx;
  double lap_start;
  WICK_LIST(wick_lap) laps;
} wick_stopwatch;

wick_stopwatch *wick_stopwatch_start(wick_context *ctx);
/* Records the stage that has just ended, or adds to its earlier time. `stopwatch` may be NULL. */
void wick_end_lap(wick_stopwatch *stopwatch, const char *stage);

#endif
