/* The calibration data, as the inputs of a graph. */
#ifndef WICK_QUANTIZE_SAMPLES_H
#define WICK_QUANTIZE_SAMPLES_H

#include "compiler/ir/evaluate.h"
#include "compiler/ir/module.h"
#include "formats/data/dataset.h"

typedef struct wick_data_settings {
  wick_strings pieces; /* as wick_open_script() takes them */
  wick_image_options images;
} wick_data_settings;

typedef struct wick_sample_source wick_sample_source;

/* In memory, with tensors for the graph's inputs. */
typedef WICK_LIST(wick_sample) wick_samples;

typedef enum wick_split { WICK_ALL_SAMPLES, WICK_FITTED_SAMPLES, WICK_HELD_OUT_SAMPLES } wick_split;

/* The data is for the model as it was exported; an input with a folded mean may be raw bytes
 * instead. NULL if there is none, or the target has no use for it. Borrows the method. */
wick_sample_source *wick_open_samples(wick_context *ctx, const wick_method *joint,
                                      const wick_data_settings *settings);

/* Sets one sample in `one_in` apart from those to be fitted to, but none that `is_kept`, by its
 * number among all. Until then, all are fitted to. */
void wick_hold_out(wick_context *ctx, wick_sample_source *source, size_t one_in,
                   const bool *is_kept);

size_t wick_count_samples(const wick_sample_source *source, wick_split split);
/* Of the method that has the fewest. */
size_t wick_fewest_calls(const wick_sample_source *source, wick_split split);
/* Appends number `index` of the split. */
void wick_read_sample(wick_context *ctx, const wick_sample_source *source, wick_split split,
                      size_t index, wick_samples *samples);
/* As many of `all` as `work` multiplications can evaluate, within fixed bounds, whichever methods
 * they call. */
size_t wick_affordable_samples(const wick_graph *graph, size_t all, double work);
/* As many as it can evaluate of the split, spread evenly, or its first if the graph has state. Each
 * method has its share, and at least one. */
wick_samples wick_pick_samples(wick_context *ctx, const wick_sample_source *source,
                               wick_split split, double work);

/* How many of the first samples it takes to call each method that any of them calls. */
size_t wick_samples_to_call_all(wick_samples samples);

/* A sample of such data for one method, as the inputs of the joint graph. */
const wick_tensor *wick_graph_inputs(wick_context *ctx, const wick_method *joint, int method,
                                     const wick_tensor *sample);

bool wick_has_state(const wick_graph *graph);
/* Roughly, in multiplications; of all methods together. */
double wick_work_per_sample(const wick_graph *graph);

/* Resets the state first if the sample starts a sequence. */
const wick_tensor *wick_evaluate_sample(wick_evaluator *evaluator, const wick_sample *sample,
                                        wick_observer *observer, void *user);

#endif
