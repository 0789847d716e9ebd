/* The one driver under every tuned convolution and matrix product. Private to this folder.
 *
 * The output is cut into rectangles. For each, a thread stages the input under it in scratch
 * memory: dense NHWC, padded, and in the microkernel's form. It then sums block after block, and
 * hands each panel of sums, still in the cache, to the caller's `finish`. */
#ifndef WICK_SIMULATOR_KERNELS_TILING_H
#define WICK_SIMULATOR_KERNELS_TILING_H

#include "base/pool.h"
#include "simulator/kernels/microkernels.h"

typedef struct wick_sums {
  wick_panel panel;    /* whose `data` is the output's, not yet moved to the first channel */
  const int32_t *high; /* after a second pass, the sums of the inputs shifted right by 8 */
  int index, first_channel;
  const wick_feature_map *output;
} wick_sums;

typedef struct wick_tiling {
  const wick_simd *simd;
  wick_filter filter;
  wick_operand operand;
  bool depthwise;
  int groups, group_outputs, group_panels; /* a depthwise filter counts as one group */
  int run_rows, run_columns, words;

  /* The caller sets the rest. */
  int input_size;  /* in bytes */
  uint8_t flip;    /* XORed into inputs of one byte */
  int16_t padding; /* as staged */
  bool second_pass;
  const int32_t *weights, *starts; /* as in a wick_block, for all panels */
  void (*finish)(const void *owner, const wick_sums *sums);
  const void *owner;
} wick_tiling;

/* False for an empty filter, and for one so spread out that its input is too large to stage. */
bool wick_can_tile(const wick_filter *filter);
bool wick_is_depthwise(const wick_filter *filter);
wick_tiling wick_plan_tiling(const wick_simd *simd, const wick_filter *filter,
                             wick_operand operand);

/* The lengths of `starts` and `weights`. */
size_t wick_start_count(const wick_tiling *tiling);
size_t wick_weight_count(const wick_tiling *tiling);
/* The index in `starts` of an output channel. */
size_t wick_start_index(const wick_tiling *tiling, int channel);
/* Where the first word of a channel's weights at tap (y, x) lies. Its inputs follow one another
 * from element `*first` of that word on, and the next word is a vector further. */
size_t wick_weight_index(const wick_tiling *tiling, int channel, int y, int x, int *first);

/* Whether the channels of the panel are next to one another in the output. */
bool wick_is_contiguous(const wick_sums *sums);
/* to[c * to_step + r] = from[r * from_step + c] */
void wick_transpose_words(void *to, ptrdiff_t to_step, const void *from, ptrdiff_t from_step,
                          int rows, int columns);

/* A float tiling, complete but for its weights. */
wick_tiling wick_plan_float_tiling(const wick_simd *simd, const wick_filter *filter);
size_t wick_packed_float_bytes(const wick_tiling *tiling);
/* Packs the filter's weights and `bias`, which may be NULL, into `memory`. */
void wick_pack_floats(wick_tiling *tiling, const float *bias, void *memory);

size_t wick_tiling_scratch(const wick_tiling *tiling, const wick_image_sweep *sweep,
                           const wick_pool *pool);
void wick_run_tiling(const wick_tiling *tiling, const wick_image_sweep *sweep, void *scratch,
                     wick_pool *pool);

#endif
