/* Changes to a simplified graph that calibration data calls for. None changes the float function:
 * they decide what stays in float, and in which units the NPU gets a value. */
#ifndef WICK_EDIT_EDITS_H
#define WICK_EDIT_EDITS_H

#include "compiler/ir/graph.h"

typedef enum wick_edit_kind {
  WICK_EDIT_CONVERTS,    /* the node runs on the CPU, as a part of float I/O */
  WICK_EDIT_KEEPS_RANGE, /* the node runs on the CPU, as a fallback */
  WICK_EDIT_RUNS_FFT,    /* the transform runs on the CPU */
  WICK_EDIT_WIDENS,      /* its value has 16 bits */
  /* The NPU holds each channel of the value as (x - middle) / radius. */
  WICK_EDIT_SCALES_OPERAND, /* for the layers that read it */
  WICK_EDIT_SCALES_RESULT,  /* of a layer */
  WICK_EDIT_ROTATES,        /* the residual streams, wherever they are */
  WICK_EDIT_SPLITS_NEURONS, /* those `channels` of a layer's operand get layers of their own */
  WICK_EDIT_KINDS
} wick_edit_kind;

typedef struct wick_edit {
  wick_edit_kind kind;
  uint32_t position; /* in the swept graph */
  /* For those that scale. There is one number for all channels, or one for each. */
  uint32_t axis, count;
  const float *middles, *radii;
  const uint32_t *channels; /* `count` of them */
} wick_edit;
typedef WICK_LIST(wick_edit) wick_edits;

static inline bool wick_edit_scales(const wick_edit *edit) {
  return edit->kind == WICK_EDIT_SCALES_OPERAND || edit->kind == WICK_EDIT_SCALES_RESULT;
}

static inline bool wick_edit_is_for_outliers(const wick_edit *edit) {
  return edit->kind == WICK_EDIT_ROTATES || edit->kind == WICK_EDIT_SPLITS_NEURONS;
}

/* Where a layer with constant weights has its channels, or -1 for any other node. */
int wick_layer_channel_axis(const wick_node *node);
/* Whether `layer` can take a gain for each channel of `x` along `axis` into its weights. */
bool wick_absorbs_gain(const wick_node *layer, const wick_node *x, int axis);

/* A placed graph, from a copy of the simplified one. NULL if the edits are for another graph. */
wick_graph *wick_apply_edits(wick_context *ctx, const wick_graph *simplified, wick_edits edits);

#endif
