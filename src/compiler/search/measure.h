/* Measuring a quantized graph against its float self. */
#ifndef WICK_SEARCH_MEASURE_H
#define WICK_SEARCH_MEASURE_H

#include "compiler/assemble/assemble.h"
#include "compiler/assemble/trial.h"
#include "compiler/quantize/fit.h"
#include "compiler/search/accuracy.h"

/* Samples, with what the model as it was imported gives for them. */
typedef struct wick_test_set {
  wick_samples samples;
  bool warms_up; /* those that are not held out only bring the state to where the others find it */
  size_t outputs;
  const wick_tensor *expected; /* [sample][output]; without data if it is another method's */
  wick_parts *parts;           /* by output */
} wick_test_set;

/* Runs `graph`, which is the imported one or computes the same, and finds the outputs' parts. */
wick_test_set wick_make_test_set(wick_context *ctx, const wick_graph *imported,
                                 const wick_graph *graph, wick_pool *pool, wick_samples samples);

/* A judge for each output. */
wick_judge **wick_start_judging(wick_context *ctx, const wick_test_set *set);
void wick_judge_outputs(wick_judge **judges, const wick_test_set *set, size_t sample,
                        const wick_tensor *actual);

/* What it takes to build and run a program on this computer. */
typedef struct wick_tester {
  const wick_backend *backend;
  wick_pool *pool;
} wick_tester;

/* A quantized graph as a program whose delegates are TOSA. The `taps` become further outputs. */
wick_trial *wick_start_trial(wick_context *ctx, const wick_tester *tester,
                             const wick_graph *quantized, wick_nodes taps);

/* Both leave `layers` empty. */
wick_accuracy wick_measure_trial(wick_context *ctx, wick_trial *trial, const wick_test_set *set);
wick_accuracy wick_measure_accuracy(wick_context *ctx, const wick_tester *tester,
                                    const wick_graph *quantized, const wick_test_set *set);

/* Passes on what wick_try() returned for a trial on the calibration data. */
_Noreturn void wick_fail_trial(wick_context *ctx, wick_status status);
/* For a trial that may come to nothing, as when the target cannot run it or a goal is not met.
 * Passes on any other failure, such as a lack of memory, which must not decide a search. */
bool wick_try_option(wick_context *ctx, void (*body)(void *argument), void *argument);

typedef struct wick_price {
  double cycles, vela_cycles; /* as in wick_cost */
  double cpu_cycles;
  double *by_node; /* by id */
  int64_t sram_bytes;
} wick_price;

/* Generates code for a trial, or guesses for a target whose code has no cycles. */
wick_price wick_price_choices(wick_context *ctx, const wick_backend *backend, const wick_fit *fit,
                              const wick_choice *choices);
/* What 16 bits for these values would add to `base`, by a rule of thumb. */
double wick_guess_widening(wick_price base, wick_nodes values);

#endif
