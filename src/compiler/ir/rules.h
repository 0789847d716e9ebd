/* What the quantizer asks of an operator. An operator that answers nothing is safe to quantize: its
 * result is unbounded and has a scale of its own, and it needs all of each operand, unscaled. */
#ifndef WICK_IR_RULES_H
#define WICK_IR_RULES_H

#include <math.h>

#include "compiler/ir/graph.h"

/* ---- Ranges ---- */

/* No value lies outside it, for any input. Either end may be infinite. */
typedef struct wick_bound {
  double low, high;
} wick_bound;

#define WICK_UNBOUNDED ((wick_bound){-INFINITY, INFINITY})
#define WICK_ALL_VALUES ((wick_range){-INFINITY, INFINITY})

enum { WICK_TAIL = 5 };

/* What calibration saw of a value. */
typedef struct wick_extremes {
  wick_range all;    /* infinities included; low > high if nothing was seen */
  wick_range finite; /* of what is less than WICK_HUGE in magnitude */
  /* The least value that is too high to be a mask's, and likewise the greatest. */
  wick_range unmasked;
  float lowest_peak;  /* of a softmax: the least maximum of an operand's row that is not all mask */
  bool keeps_growing; /* of a state: it was still setting records when the samples ended */
  float *lows, *highs; /* for each channel, where those are wanted */
  /* The lowest and the highest of the samples' own finite extremes, from the outside in. */
  wick_range tails[WICK_TAIL];
  size_t widest_sample; /* that which reached furthest from 0 */
  size_t first_nan;     /* the first sample with a NaN, or SIZE_MAX */
} wick_extremes;

/* Whether some values lie so far below, or above, all others that they can only be a mask's. */
bool wick_has_low_masks(const wick_extremes *e);
bool wick_has_high_masks(const wick_extremes *e);

/* What is known of a result when its operands' needs are worked out. */
typedef struct wick_demand {
  wick_context *ctx;
  const wick_extremes *extremes; /* by id */
  wick_range need;               /* past these ends, no user tells its values apart */
  wick_range range;              /* that it will be held in */
  int precision;                 /* in bits: a smaller share of that range cannot show */
} wick_demand;

/* ---- Scales ---- */

typedef enum wick_scale_rule {
  WICK_OWN_SCALE,
  /* The next three only pick among their operands' elements, so rounding commutes with them. */
  WICK_SELECTS,  /* works in its first operand's scale */
  WICK_JOINS,    /* brings each operand, or a fill value, to its own */
  WICK_UPDATES,  /* likewise, but keeps the scale of a state that it writes to */
  WICK_CLAMPS,   /* is free if its operand is produced in its scale */
  WICK_BLENDS,   /* stays within its operand's range, and works in its scale */
  WICK_AVERAGES, /* likewise, but may span so little of it that a finer scale is worth its price */
} wick_scale_rule;

/* ---- Equalisation: what becomes of a positive gain on each channel of an operand ---- */

typedef enum wick_gain_rule {
  WICK_GAIN_BLOCKED,     /* neither the operand nor the result can have one */
  WICK_GAIN_INDEPENDENT, /* the operand cannot, but the result still can */
  WICK_GAIN_PASSES,      /* the result has the same */
  WICK_GAIN_ADDS,        /* likewise, and a constant operand is to be multiplied by it */
  WICK_GAIN_ABSORBED,    /* the operator's constants can turn it into any other */
} wick_gain_rule;

typedef struct wick_quant_rules {
  /* From the operands' bounds, which are by id. */
  wick_bound (*bound)(wick_context *ctx, const wick_node *node, const wick_bound *bounds);
  /* Between which ends it can tell values of operand `index` apart. NaN stands for no end. */
  wick_range (*need)(const wick_demand *demand, const wick_node *node, int index);
  wick_scale_rule (*scale)(const wick_node *node);
  /* Channels are the last axis, which the operand and the result have alike. */
  wick_gain_rule (*gain)(const wick_node *node, int index);
  /* For WICK_GAIN_ABSORBED: operand 0 now has the gains `before`, and the result is to have
   * `after`. NULL stands for gains of 1. */
  void (*absorb)(wick_context *ctx, wick_node *node, const float *before, const float *after);
} wick_quant_rules;

/* The questions, with the answers for an operator that has none. */
wick_bound wick_bound_of(wick_context *ctx, const wick_node *node, const wick_bound *bounds);
wick_range wick_need_of(const wick_demand *demand, const wick_node *node, int index);
wick_scale_rule wick_scale_rule_of(const wick_node *node);
wick_gain_rule wick_gain_rule_of(const wick_node *node, int index);

/* Whether it only picks among the elements of its operands. */
bool wick_selects(const wick_node *node);

/* Whether a constant can be rescaled: only one node reads it, and the model gave it no scale. */
bool wick_is_own_constant(const wick_node *x);
/* Multiplies it by after / before along its last axis. NULL stands for 1. */
void wick_scale_channels(wick_context *ctx, wick_node *constant, const float *before,
                         const float *after);

#endif
