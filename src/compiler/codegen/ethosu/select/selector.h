/* Chooses layers for the operators of a TOSA graph, in order. An operator that only views its
 * operand, or only widens it, is deferred: its readers may do without it. */
#ifndef WICK_CODEGEN_ETHOSU_SELECT_SELECTOR_H
#define WICK_CODEGEN_ETHOSU_SELECT_SELECTOR_H

#include "compiler/codegen/ethosu/select/array.h"
#include "formats/tosa/rules.h"

enum {
  WICK_EU_POOL_HEIGHT = 256, /* of the tallest window */
  WICK_EU_PIECES = 512       /* of a table for int16 */
};

typedef struct wick_eu_value {
  WICK_LIST(const wick_tosa_operator *) readers; /* each once */
  bool is_output, is_absorbed;
  wick_eu_array array; /* without a buffer until it is selected */
  /* Where it will be wanted: in a port, or within a CONCAT or PAD. It is best computed there. */
  wick_eu_array home;
} wick_eu_value;

typedef struct wick_eu_selector {
  wick_context *ctx;
  wick_eu_network *net;
  wick_eu_value *values;        /* by index */
  const wick_tosa_operator *op; /* the one at hand */
} wick_eu_selector;

/* Fills a network that has only its settings. Fails on what the NPU cannot do. */
void wick_eu_select(wick_eu_network *net, const wick_tosa_graph *tosa);

/* ---- selector.c ---- */

/* With any strides. */
wick_eu_array wick_eu_array_of(wick_eu_selector *s, const wick_tosa_tensor *tensor);
/* The same, but copied once if it is transposed, so that the NPU can read runs of it. */
wick_eu_array wick_eu_operand(wick_eu_selector *s, const wick_tosa_tensor *tensor);
/* Each makes a copy only if it must. The second has a contiguous last axis. */
wick_eu_array wick_eu_reshaped(wick_eu_selector *s, wick_eu_array x, wick_shape shape);
wick_eu_array wick_eu_with_channels(wick_eu_selector *s, wick_eu_array x);

void wick_eu_alias(wick_eu_selector *s, const wick_tosa_tensor *tensor, wick_eu_array array);
/* Returns where to compute the tensor, in a shape with as many elements and a contiguous last
 * axis. */
wick_eu_array wick_eu_define(wick_eu_selector *s, const wick_tosa_tensor *tensor, wick_shape shape);

/* One with no window, scale or activation, for the operator at hand. */
wick_eu_layer wick_eu_layer_for(const wick_eu_selector *s, wick_npu_function function);
_Noreturn void wick_eu_refuse(const wick_eu_selector *s, const char *reason);

static inline wick_dtype wick_eu_type_of(const wick_tosa_tensor *tensor) {
  return wick_tosa_storage(tensor->dtype);
}

static inline wick_shape wick_eu_with_length(wick_shape shape, int axis, int64_t length) {
  shape.dims[axis] = length;
  return shape;
}

/* ---- output_stage.c ---- */

static const wick_npu_scale WICK_EU_UNIT = {1, 0, WICK_ROUND_SINGLE};

/* A RESCALE's multiplier and shift as they stand; 1 for NULL. */
wick_npu_scale wick_eu_scale_of(const wick_tosa_operator *rescale, int64_t channel);
/* The same rounded results, from the least multiplier. */
wick_npu_scale wick_eu_reduced(wick_npu_scale scale);
bool wick_eu_is_unit(wick_npu_scale scale);

/* The RESCALE that alone reads a wide tensor, perhaps in another shape. May be NULL. */
const wick_tosa_operator *wick_eu_next_rescale(const wick_eu_selector *s,
                                               const wick_tosa_tensor *tensor,
                                               bool may_be_per_channel);
/* Has `layer` end with the type and zero point of `rescale`, if that is not NULL, and with the
 * clamps and tables that follow. Returns where it is to write, in the shape of `tensor`. The scale
 * is the caller's to set. */
wick_eu_array wick_eu_absorb_tail(wick_eu_selector *s, wick_eu_layer *layer,
                                  const wick_tosa_tensor *tensor,
                                  const wick_tosa_operator *rescale);

/* A table for int16, whose piece i starts at `bases[i]` and rises by `slopes[i]`. */
const wick_eu_parcel *wick_eu_wide_table(wick_eu_selector *s, const int32_t *bases,
                                         const int32_t *slopes);

/* ---- rescales.c ---- */

/* An int32 that is only a scaled int8 or int16. */
typedef struct wick_eu_widening {
  const wick_tosa_tensor *source;
  wick_dtype type;
  int32_t zero_point;
  wick_npu_scale scale; /* reduced */
} wick_eu_widening;

/* Without a source if the tensor is no such thing. */
wick_eu_widening wick_eu_widening_of(const wick_tosa_tensor *tensor);
wick_eu_array wick_eu_source_of(wick_eu_selector *s, wick_eu_widening widening, wick_shape shape);
/* Converts to int32, less the zero point. */
void wick_eu_widen(wick_eu_selector *s, wick_eu_array x, wick_eu_array result);

/* ---- windows.c ---- */

typedef struct wick_eu_window {
  int64_t kernel[2], stride[2], dilation[2], pad[2]; /* the padding after follows from the result */
} wick_eu_window;

wick_eu_window wick_eu_window_of(const wick_tosa_attributes *attributes, int64_t height,
                                 int64_t width);
/* Adds the layers that slide a window over NHWC images, whatever its stride and dilation. */
void wick_eu_slide(wick_eu_selector *s, wick_eu_layer layer, wick_eu_window window, wick_eu_array x,
                   wick_eu_array result);

/* ---- movement.c, transposes.c ---- */

void wick_eu_copy(wick_eu_selector *s, wick_eu_array from, wick_eu_array to);
/* Repeats `from` along each axis until it fills `to`. */
void wick_eu_repeat(wick_eu_selector *s, wick_eu_array from, wick_eu_array to);
/* Fills `to` with `value`, but for a copy of `from` that starts at `before`. */
void wick_eu_pad(wick_eu_selector *s, wick_eu_array from, wick_eu_array to, wick_shape before,
                 int64_t value);
/* Returns false unless the copy is a transpose that a convolution does faster. */
bool wick_eu_transpose(wick_eu_selector *s, wick_eu_array from, wick_eu_array to);
/* Where an operand of a CONCAT or PAD lies in the result. Call it for each in turn. */
wick_eu_array wick_eu_next_part(const wick_tosa_operator *op, wick_eu_array whole, size_t index,
                                int64_t *position);

/* ---- Each kind of operator ---- */

typedef void wick_eu_selection(wick_eu_selector *s, const wick_tosa_operator *op);

/* filters.c, windows.c */
wick_eu_selection wick_eu_select_filter, wick_eu_select_transposed_filter, wick_eu_select_pool;
/* elementwise.c, rescales.c, output_stage.c */
wick_eu_selection wick_eu_select_elementwise, wick_eu_select_negate, wick_eu_select_rescale,
    wick_eu_select_cast, wick_eu_select_activation;
/* reductions.c */
wick_eu_selection wick_eu_select_sum, wick_eu_select_extreme, wick_eu_select_argmax,
    wick_eu_select_matmul;
/* movement.c, resizes.c */
wick_eu_selection wick_eu_select_view, wick_eu_select_concat, wick_eu_select_pad,
    wick_eu_select_tile, wick_eu_select_reverse, wick_eu_select_resize;

#endif
