/* How each value is to be held, and the scales that follow. Tables are by node id. */
#ifndef WICK_QUANTIZE_CHOICES_H
#define WICK_QUANTIZE_CHOICES_H

#include "compiler/quantize/calibrate.h"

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
  wick_weight_format format;
  bool has_narrow_rows; /* an embedding's table has 8 bits, whatever its results have */
  bool format_is_fixed; /* a search may not change it */
} wick_choice;

/* ranges.c */

/* Sets the ranges, and clamps constants such as masks to what matters of them. */
void wick_choose_ranges(wick_graph *graph, const wick_extremes *extremes, bool may_widen,
                        wick_choice *choices);
void wick_clamp_constant(wick_context *ctx, wick_node *constant, wick_range range);
/* A rounding error counts `roundings` times as much as one of clipping. */
wick_range wick_least_error_range(wick_range range, const uint64_t *histogram, double roundings);
/* Widens the range so that its 8-bit levels hold the input's values exactly, if any can. */
bool wick_fit_lattice(wick_range *range, wick_samples samples, size_t input);

/* Widens the ranges for what more samples would have shown, unless they are exact. */
void wick_add_headroom(const wick_graph *graph, const wick_extremes *extremes, size_t samples,
                       const bool *is_exact, wick_choice *choices);

/* joins.c */

/* Finds the float outputs that join ranges far apart. */
void wick_find_joins(const wick_graph *graph, wick_choice *choices);
/* Leaves such a join to the CPU. */
void wick_join_in_float(wick_node *node);
/* Tells of the integer outputs that join such ranges. */
void wick_warn_of_joins(const wick_graph *graph, const wick_choice *choices);

/* scales.c */

/* Gives each f32 value a `quant`, unless it has one already. */
void wick_choose_scales(wick_graph *graph, const wick_choice *choices);
/* Whether the value is produced in the scale of its one user, and so needs no range. */
bool wick_follows_user(const wick_node *node);

#endif
