/* Running the float graph on samples, several at a time. */
#ifndef WICK_QUANTIZE_SAMPLES_H
#define WICK_QUANTIZE_SAMPLES_H

#include "base/pool.h"
#include "compiler/compilation.h"
#include "compiler/ir/evaluate.h"

/* In memory, with tensors for the graph's inputs. */
typedef WICK_LIST(wick_sample) wick_samples;

/* Which of a dataset's samples to use. */
typedef enum wick_share { WICK_ALL_SAMPLES, WICK_FITTED_SAMPLES, WICK_HELD_OUT_SAMPLES } wick_share;

size_t wick_count_samples(const wick_compilation *c, wick_share share);
/* Appends number `index` of that share of c->data. */
void wick_read_sample(wick_context *ctx, const wick_compilation *c, wick_share share, size_t index,
                      wick_samples *samples);
/* As many as `work` multiplications can evaluate, within fixed bounds. They are spread evenly over
 * the share, or are its first if the graph has state. */
wick_samples wick_pick_samples(wick_context *ctx, const wick_compilation *c, wick_share share,
                               double work);

bool wick_has_state(const wick_graph *graph);
/* Roughly, in multiplications. */
double wick_work_per_sample(const wick_graph *graph);

/* A thread's own means to run the graph. */
typedef struct wick_worker {
  wick_context *ctx;
  wick_evaluator *evaluator;
  int thread;
} wick_worker;

typedef struct wick_crew wick_crew;

wick_crew *wick_crew_new(wick_context *ctx, const wick_graph *graph, wick_pool *pool);
int wick_crew_size(const wick_crew *crew);

/* Does each job below `count`, in any order. A job may fail into its worker's context; this then
 * fails as the first such job did. */
typedef void wick_job(void *user, const wick_worker *worker, size_t index);
void wick_share_out(wick_crew *crew, size_t count, wick_job *job, void *user);
/* The same for jobs that each evaluate one sample. With state they run in order, on one worker. */
void wick_share_out_samples(wick_crew *crew, size_t count, wick_job *job, void *user);

/* Resets the state first if the sample starts a sequence. */
const wick_tensor *wick_evaluate_sample(wick_evaluator *evaluator, const wick_sample *sample,
                                        wick_observer *observer, void *user);

#endif
