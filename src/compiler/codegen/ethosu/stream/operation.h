/* From part of a layer to an operation, in the terms in which the emulator decodes one. */
#ifndef WICK_CODEGEN_ETHOSU_STREAM_OPERATION_H
#define WICK_CODEGEN_ETHOSU_STREAM_OPERATION_H

#include "compiler/codegen/ethosu/network.h"

/* Where a buffer lies, and how. */
typedef struct wick_eu_place {
  int region;
  int64_t offset;
  bool is_bricked;
  int ring_rows; /* it holds row y at y % ring_rows; 0 if it holds them all */
} wick_eu_place;

/* Some rows and channels of a layer's result. */
typedef struct wick_eu_piece {
  const wick_eu_layer *layer;
  int first_row, rows, first_channel, channels;
  bool is_filtered; /* one row of a sum, as a convolution */
} wick_eu_piece;

static inline bool wick_eu_has_weights(wick_eu_piece piece) {
  return piece.is_filtered || (piece.layer->filter && !wick_eu_is_elementwise(piece.layer));
}

/* From `start` up to `end`. */
typedef struct wick_eu_rows {
  int start, end;
} wick_eu_rows;

/* Those of one of the layer's views that those rows of its result touch. */
wick_eu_rows wick_eu_rows_of_view(const wick_eu_layer *layer, int view, wick_eu_rows result);

int64_t wick_eu_row_bytes(const wick_eu_buffer *buffer, bool is_bricked);
int64_t wick_eu_placed_bytes(const wick_eu_buffer *buffer, wick_eu_place place);

/* Whether the two operands of a sum, in those places, can be the rows of one image. */
bool wick_eu_can_filter(const wick_eu_layer *layer, const wick_eu_place places[WICK_EU_VIEWS]);

/* It has as yet no block, weights, scales, table or dependency. Of a map's extent, it has only the
 * region. */
wick_npu_operation wick_eu_operation_of(const wick_npu_model *model, wick_eu_piece piece,
                                        const wick_eu_place places[WICK_EU_VIEWS]);

/* The padding after an axis of its window. */
int wick_eu_pad_after(const wick_npu_operation *op, int axis);

#endif
