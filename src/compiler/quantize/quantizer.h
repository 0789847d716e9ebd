/* What the parts of the quantizer share. stage.c has their order. Tables are by node id, which is
 * the same in the graph and in any clone of it. */
#ifndef WICK_QUANTIZE_QUANTIZER_H
#define WICK_QUANTIZE_QUANTIZER_H

#include "compiler/ops/ops.h"
#include "compiler/quantize/samples.h"

/* To nearest, for magnitudes below 2^22: the sum has no bits left for a fraction. */
static inline float wick_round(float x) {
  return x + 0x1.8p23F - 0x1.8p23F;
}

/* settings.c */

typedef enum wick_effort { WICK_EFFORT_FAST, WICK_EFFORT_NORMAL, WICK_EFFORT_HIGH } wick_effort;

/* How a convolution's weights are held. */
typedef struct wick_grid {
  int bits; /* 8 or 4 */
  /* 0 gives each channel a scale of its own. 1 gives them all the largest channel's, and each
   * further rung makes that step coarser by a factor of the square root of 2. */
  int rung;
} wick_grid;
enum { WICK_RUNGS = 13 };

wick_effort wick_effort_of(const wick_compilation *c);
/* What the options ask for. `is_fixed` receives whether an override did. */
wick_grid wick_grid_of(const wick_compilation *c, const wick_node *conv, bool *is_fixed);
bool wick_may_widen_all(const wick_compilation *c);
int wick_bits_of(const wick_compilation *c, const wick_node *node);

/* equalize.c */

/* Values whose channels can all be multiplied by any factors, because constants at the region's
 * edges can put those in and take them out again. Channels are the last axis. */
typedef struct wick_region {
  wick_nodes members;
  size_t channels;
  size_t offset; /* of its first channel, among those of all regions */
} wick_region;

typedef struct wick_regions {
  WICK_LIST(wick_region) list;
  size_t channels;
} wick_regions;

typedef struct wick_extremes wick_extremes;

wick_regions wick_find_regions(wick_context *ctx, const wick_graph *graph);
/* For each channel of the regions, the logarithm of its factor, in quarters of an octave. */
const uint8_t *wick_choose_stretches(wick_context *ctx, wick_regions regions,
                                     const wick_extremes *extremes, size_t samples);
/* Changes the constants, and the extremes if there are any. The outputs stay as they were. The
 * regions may be those of a clone. */
void wick_equalize(wick_graph *graph, wick_regions regions, const uint8_t *stretches,
                   wick_extremes *extremes);

/* Positions in a swept graph. */
typedef WICK_LIST(uint32_t) wick_positions;
/* Puts a multiplication of each channel by 1 before these convolutions, so that a region begins
 * there whatever came before. It costs a pass over the tensor. */
void wick_insert_smoothing(wick_graph *graph, wick_positions convs);

/* calibrate.c */

/* A number this large stands for infinity, as finfo.min does. */
#define WICK_HUGE 1e30F

struct wick_extremes {
  wick_range all;     /* infinities included; low > high if nothing was seen */
  wick_range finite;  /* of what is less than WICK_HUGE in magnitude */
  float unmasked_low; /* the least value that is too high to be a mask's */
  float lowest_peak;  /* of a softmax: the least maximum of an operand's row that is not all mask */
  bool keeps_growing; /* of a state: it was still setting records when the samples ended */
  float *lows, *highs; /* for each channel, of a region's member */
};

/* Over every sample of the share. */
wick_extremes *wick_find_extremes(wick_context *ctx, const wick_compilation *c, wick_crew *crew,
                                  wick_share share, wick_regions regions);
wick_extremes wick_extremes_of(const wick_tensor *constant);

enum { WICK_BINS = 512 };

/* Windows of a convolution's input. Each row is laid out as [channels, height, width]. */
typedef struct wick_patches {
  float *rows;
  size_t count, width;
} wick_patches;

/* Samples with the float model's outputs. */
typedef struct wick_exam {
  wick_samples samples;
  wick_tensor *expected; /* [sample][output] */
} wick_exam;

/* The caller allocates the histograms and patches that it wants; either table may be NULL. */
typedef struct wick_survey {
  const wick_range *ranges; /* that the histograms cover */
  uint64_t **histograms;
  wick_patches *patches; /* `count` is a multiple of the number of samples */
} wick_survey;

wick_exam wick_take_survey(wick_context *ctx, const wick_graph *graph, wick_crew *crew,
                           wick_samples samples, const wick_survey *survey);

/* ranges.c, and the choices that the rest makes */

typedef struct wick_choice {
  wick_range range;    /* holds zero, and all that was seen and matters */
  wick_range clipped;  /* within that, what gives 8 bits the least error */
  wick_range averaged; /* the same, if a coarse average alone reads the value */
  /* No user can tell values past that end from the end itself. */
  bool low_saturates, high_saturates;
  float magnitude;   /* the most that is computed before it saturates, masks aside */
  bool spares_a_bit; /* at 16 bits, for values beyond those that calibration saw */
  bool joins_in_float;
  bool is_coarse; /* an average keeps its operand's scale, however little of it it spans */
  int bits;       /* the least width */
  wick_grid grid;
  bool grid_is_fixed; /* the search may not change it */
} wick_choice;

/* Sets the ranges, and clamps constants such as masks to what matters of them. */
void wick_choose_ranges(wick_graph *graph, const wick_extremes *extremes, bool may_widen,
                        wick_choice *choices);
void wick_clamp_constant(wick_context *ctx, wick_node *constant, wick_range range);
/* A rounding error counts `roundings` times as much as one of clipping. */
wick_range wick_least_error_range(wick_range range, const uint64_t *histogram, double roundings);
/* Widens the range so that its 8-bit levels hold the input's values exactly, if any can. */
bool wick_fit_lattice(wick_range *range, wick_samples samples, size_t input);

/* joins.c */

/* Finds the float outputs that join ranges far apart. */
void wick_find_joins(const wick_graph *graph, wick_choice *choices);
/* Tells of the integer outputs that do. */
void wick_warn_of_joins(const wick_graph *graph, const wick_choice *choices);

/* scales.c */

/* Gives each f32 value a `quant`, unless it has one already. */
void wick_choose_scales(wick_graph *graph, const wick_choice *choices);
/* Whether it only picks among the elements of its operands. */
bool wick_selects(const wick_node *node);
/* Whether the value is produced in the scale of its one user, and so needs no range. */
bool wick_follows_user(const wick_node *node);

/* weights.c */

/* What is known of a convolution's input. */
typedef struct wick_moments {
  const float *mean;    /* of a patch; NULL if nothing is known */
  const float *factors; /* for each group, L where L L' is the patches' covariance; may be NULL */
} wick_moments;

bool wick_needs_weights(const wick_node *node);
/* Whether 8 bits hold every weight as it is. */
bool wick_has_exact_weights(const wick_node *conv);
/* Consumes the patches. */
wick_moments wick_find_moments(wick_context *ctx, const wick_node *conv, wick_patches patches,
                               bool with_factors);
/* The convolution's input must have its `quant`. */
const wick_weights *wick_quantize_weights(wick_context *ctx, const wick_node *conv, wick_grid grid,
                                          wick_moments moments);
/* Whether the bias still fits the accumulator, now that the input's scale may be another. */
bool wick_weights_fit(const wick_node *conv, const wick_weights *weights);

/* fit.c */

/* A float graph, with all that calibration found and all that has been chosen. */
typedef struct wick_fit {
  wick_context *ctx;
  wick_graph *graph;
  const uint8_t *stretches;
  size_t stretch_count;
  wick_choice *choices;
  wick_moments *moments;
  const wick_weights *(*weights)[WICK_RUNGS]; /* those that have been needed so far */
} wick_fit;

typedef struct wick_methods {
  bool equalize, clip, correct_bias, compensate;
  bool widen_residuals;
} wick_methods;

/* What is learnt from one pass over all of a share's samples. */
typedef struct wick_calibration {
  wick_crew *crew;
  wick_regions regions;
  const wick_extremes *extremes;
  size_t sample_count;
  wick_samples picked; /* those that later passes use */
} wick_calibration;

/* Works on a clone of c->graph. Fills in `exam`, unless that is NULL. */
wick_fit *wick_fit_graph(wick_context *ctx, const wick_compilation *c, wick_pool *pool,
                         const wick_calibration *calibration, wick_methods methods,
                         wick_exam *exam);
/* From the fit's store. `conv` is a clone whose input has its `quant`. */
const wick_weights *wick_weights_for(const wick_fit *fit, const wick_node *conv, wick_grid grid);

/* A clone of the graph in which the choices have become scales and weights. It borrows
 * from `fit`. */
wick_graph *wick_apply_choices(wick_context *ctx, const wick_fit *fit, const wick_choice *choices);
void wick_attach_weights(wick_context *ctx, wick_node *conv, const wick_weights *weights);

#endif
