/* Measuring a quantized graph against its float self. */
#ifndef WICK_QUANTIZE_MEASURE_H
#define WICK_QUANTIZE_MEASURE_H

#include "compiler/quantize/quantizer.h"

typedef struct wick_deviation {
  double signal, noise; /* sums of squares */
  double largest;
  size_t not_finite; /* elements that differ and that are infinite or NaN on one side */
} wick_deviation;

void wick_add_deviation(wick_deviation *error, const wick_tensor *expected,
                        const wick_tensor *actual);
/* In dB. */
double wick_sqnr(wick_deviation error);
/* "23.4 dB" or "exact" */
const char *wick_sqnr_text(wick_context *ctx, double sqnr);

/* Lowers the graph to TOSA, and runs that as `wick run` would. Leaves `layers` empty. */
wick_accuracy wick_sit_exam(wick_context *ctx, const wick_compilation *c, wick_pool *pool,
                            const wick_graph *quantized, const wick_exam *exam);

/* The values that one operator of the model became, with the ReLU and the moves that follow it. */
typedef struct wick_layer {
  wick_nodes members;
  const wick_origin *origin;
  const wick_node *last; /* that computes something */
} wick_layer;

typedef struct wick_layers {
  WICK_LIST(wick_layer) list;
  size_t *numbers; /* by id: the value's place in the list, or SIZE_MAX */
} wick_layers;

wick_layers wick_find_layers(wick_context *ctx, const wick_graph *graph);
/* "model.py:41: layer 'stem' (conv2d_3)", or "input 'x'" */
const char *wick_layer_text(wick_context *ctx, const wick_node *value, const wick_origin *origin);

/* Compares every layer's integers with its float values, one sample after another. */
typedef struct wick_layer_meter wick_layer_meter;
wick_layer_meter *wick_layer_meter_new(wick_context *ctx, const wick_compilation *c,
                                       wick_pool *pool, const wick_graph *quantized,
                                       const wick_choice *choices);
void wick_meter_sample(wick_layer_meter *meter, const wick_sample *sample);
void wick_read_meter(wick_context *ctx, const wick_layer_meter *meter, wick_accuracy *accuracy);

/* blame.c */

/* One source of error: a layer's activations, or a convolution's weights. */
typedef struct wick_suspect {
  const wick_layer *layer;
  const wick_node *conv;
  const wick_weights *weights;
  double noise; /* that it alone causes, as a share of the signal, summed over the outputs */
} wick_suspect;
typedef WICK_LIST(wick_suspect) wick_suspects;

wick_suspects wick_list_suspects(wick_context *ctx, const wick_graph *quantized,
                                 wick_layers layers);
/* Runs the float graph with one suspect at a time rounded, on as many samples as `work` allows. */
void wick_find_noise(wick_context *ctx, wick_pool *pool, const wick_graph *quantized,
                     const wick_exam *exam, wick_suspects suspects, double work);
/* A line for each of the few worst. */
const char *wick_blame_text(wick_context *ctx, wick_pool *pool, const wick_graph *quantized,
                            const wick_exam *exam);

#endif
