#include "base/stopwatch.h"

#include "base/text.h"

wick_stopwatch *wick_stopwatch_start(wick_context *ctx) {
  return wick_duplicate(ctx, &(wick_stopwatch){ctx, wick_seconds()}, sizeof(wick_stopwatch));
}

void wick_end_lap(wick_stopwatch *stopwatch, const char *stage) {
  if (!stopwatch)
    return;
  double start = stopwatch->lap_start;
  stopwatch->lap_start = wick_seconds();
  WICK_EACH(lap, stopwatch->laps)
    if (wick_same(lap->stage, stage)) {
      lap->seconds += stopwatch->lap_start - start;
      return;
    }
  WICK_PUSH(stopwatch->ctx, &stopwatch->laps, (wick_lap){stage, stopwatch->lap_start - start});
}
