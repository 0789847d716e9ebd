/* What selection gives to scheduling: a list of layers, each of which the NPU can do in one
 * operation, and the buffers between them. Nothing has an address, a layout or a block yet. */
#ifndef WICK_CODEGEN_ETHOSU_NETWORK_H
#define WICK_CODEGEN_ETHOSU_NETWORK_H

#include "base/list.h"
#include "base/map.h"
#include "compiler/target/windows.h"
#include "ethosu/operation.h"

enum { WICK_EU_ALIGNMENT = 16, WICK_EU_MAX_CORES = 2 };

/* ---- Constants ---- */

/* Weights, in TOSA's order: OHWI, or HWC if they are depthwise. */
typedef struct wick_eu_filter {
  const void *values;
  wick_dtype type;
  int32_t zero_point;
  int outputs, height, width, inputs; /* `inputs` is 0 if they are depthwise */

  double bytes;          /* compressed: an estimate */
  const void *scales;    /* those of its first layer */
  bool has_other_scales; /* in some other layer */
} wick_eu_filter;

typedef struct wick_eu_channel_scale {
  int64_t bias;
  int32_t multiplier, shift;
} wick_eu_channel_scale;

/* All that the order of a filter's weights depends on. */
typedef struct wick_eu_weight_order {
  int block_depth, input_size, dilation_y, dilation_x;
  bool part_kernel_first;
} wick_eu_weight_order;

/* Constants that lie together, and that one DMA can fetch: an operand, a table, or the weights and
 * scales of some channels. */
typedef struct wick_eu_parcel {
  size_t index;
  const uint8_t *data; /* NULL until weights are encoded, and `size` is then an estimate */
  int64_t size;

  const wick_eu_filter *filter; /* either may be NULL */
  const wick_eu_channel_scale *channel_scales;
  int first_channel, channels;
  wick_eu_weight_order order;
  wick_npu_span weights[WICK_EU_MAX_CORES], scales[WICK_EU_MAX_CORES]; /* within `data` */
} wick_eu_parcel;

/* ---- Feature maps ---- */

/* Dense bytes, each of which is written once. */
typedef struct wick_eu_buffer {
  size_t index;
  int64_t size;
  const wick_eu_parcel *parcel; /* if it is constant */
  bool is_input, is_output;

  /* Set by wick_eu_survey_buffers(). */
  int first, last;  /* the layers that use it; a port's reach one past the network's ends */
  bool has_rows;    /* on which all its views agree; without, it counts as one row */
  int64_t row_size; /* in bytes */
  int rows;
  int width, depth, element_size; /* 0 unless it can be laid out as NHCWB16 */
} wick_eu_buffer;

/* Part of a buffer, whose channels are adjacent; or a scalar. Offsets and strides are in bytes. */
typedef struct wick_eu_view {
  wick_eu_buffer *buffer;
  int64_t offset, row, pixel;
  wick_npu_shape shape;
  wick_dtype type;
  int32_t zero_point;
  bool is_scalar;
  int32_t scalar;
} wick_eu_view;

/* ---- Layers ---- */

enum { WICK_EU_IFM, WICK_EU_IFM2, WICK_EU_OFM, WICK_EU_VIEWS };

/* The fields mean what those of wick_npu_operation do. */
typedef struct wick_eu_layer {
  const void *tag;
  wick_npu_function function;
  wick_eu_view views[WICK_EU_VIEWS];

  wick_kernel_window window;
  int pad_top, pad_left;
  bool upscales; /* to the nearest, by 2 */
  int accumulator_bits;
  /* A sum may have these too. It can then run a row at a time as a depthwise convolution, over an
   * image whose two rows are its operands. */
  const wick_eu_filter *filter;
  const wick_eu_channel_scale *channel_scales;

  wick_npu_scale a_scale, b_scale, scale;
  int32_t min, max;
  const wick_eu_parcel *table;
} wick_eu_layer;

typedef WICK_LIST(wick_eu_buffer *) wick_eu_buffers;

typedef struct wick_eu_network {
  wick_context *ctx;
  const wick_npu_model *model;
  bool is_conservative; /* it may use no combination of registers that Vela does not */
  WICK_LIST(wick_eu_layer) layers;
  wick_eu_buffers buffers, inputs, outputs;
  WICK_LIST(wick_eu_parcel *) parcels;
  wick_map constants; /* by their contents, so that equal ones are stored once */
} wick_eu_network;

wick_eu_buffer *wick_eu_new_buffer(wick_eu_network *net, int64_t size);

/* Each of these borrows its data. */
wick_eu_buffer *wick_eu_constant(wick_eu_network *net, const void *data, int64_t size);
/* Gives a layer its weights, and a scale for each of their outputs. */
void wick_eu_set_filter(wick_eu_network *net, wick_eu_layer *layer, wick_eu_filter filter,
                        const wick_eu_channel_scale *scales);

/* The one parcel with the filter, scales, channels and order of `wanted`. */
wick_eu_parcel *wick_eu_coefficients(wick_eu_network *net, wick_eu_parcel wanted);

/* Finds each buffer's life and geometry, once there are all the layers. */
void wick_eu_survey_buffers(wick_eu_network *net);

/* A key for a wick_map: 128 bits of hash, as text. */
typedef struct wick_eu_key {
  char text[33];
} wick_eu_key;
wick_eu_key wick_eu_key_of(const void *data, size_t size, uint64_t seed);
void wick_eu_remember(wick_map *map, wick_eu_key key, void *value);

static inline int wick_eu_size_of(wick_dtype type) {
  return (int)wick_dtype_size(type);
}

static inline int64_t wick_eu_aligned(int64_t bytes) {
  return wick_round_up(bytes, WICK_EU_ALIGNMENT);
}

static inline bool wick_eu_is_elementwise(const wick_eu_layer *layer) {
  return layer->function < WICK_NPU_MAX_POOL;
}

/* Whether the view is of a buffer that needs scratch. */
static inline bool wick_eu_is_variable(const wick_eu_view *view) {
  return view->buffer && !view->buffer->parcel;
}

static inline int wick_eu_reach(int size, int dilation) {
  return (size - 1) * dilation + 1;
}

#endif
