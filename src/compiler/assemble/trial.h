/* Running a program on a compiler's samples, as if it were the graph that it came from. */
#ifndef WICK_ASSEMBLE_TRIAL_H
#define WICK_ASSEMBLE_TRIAL_H

#include "compiler/ir/graph.h"
#include "formats/data/dataset.h"
#include "simulator/program/engine.h"

typedef struct wick_trial wick_trial;

wick_trial *wick_load_trial(wick_context *ctx, const wick_graph *graph, wick_bytes program,
                            const wick_engine_options *options);
/* Takes and returns the graph's own real numbers. Another method's outputs have no data. */
const wick_tensor *wick_run_trial(wick_context *ctx, wick_trial *trial, const wick_sample *sample);

#endif
