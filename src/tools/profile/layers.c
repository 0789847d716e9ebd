/* A layer reaches the NPU as stripes of its rows and slices of its channels, which may alternate
 * with those of other layers. This puts them together again. */
#include "base/map.h"
#include "base/text.h"
#include "tools/profile/profile.h"

/* All that the parts of one layer have in common. */
static const char *signature(wick_context *ctx, const wick_npu_operation *op) {
  const wick_kernel_window *w = &op->window;
  return wick_format(ctx, "%d %dx%d/%dx%d %d %d %d %d %u %u %u", op->function, w->height, w->width,
                     w->stride_y, w->stride_x, op->shape.width,
                     wick_npu_mixes_channels(op) ? op->ifm.depth : 0, (int)op->ifm.zero_point,
                     (int)op->ofm.zero_point, (unsigned)op->scale.multiplier,
                     (unsigned)op->a_scale.multiplier, (unsigned)op->b_scale.multiplier);
}

/* Whether it has the channels that follow those of `before`, in the same tensor. */
static bool is_next_slice(const wick_npu_operation *before, const wick_npu_operation *op) {
  const wick_npu_map *a = &before->ofm, *b = &op->ofm;
  if (wick_npu_mixes_channels(op))
    return before->ifm.extent.region == op->ifm.extent.region &&
           before->ifm.extent.offset == op->ifm.extent.offset && a->row == b->row;
  int64_t step = a->bricked ? (int64_t)a->depth / WICK_BRICK * a->brick
                            : a->depth * (int64_t)wick_dtype_size(a->type);
  return a->extent.region == b->extent.region && a->extent.offset + step == b->extent.offset;
}

wick_profiled_layers wick_group_layers(wick_context *ctx, const wick_npu_timing *timing) {
  /* Room for all, so that none moves. */
  size_t most = timing->operations.count;
  wick_profiled_layers layers = {WICK_NEW(ctx, wick_profiled_layer, most), 0, most};
  int64_t *volumes = WICK_NEW(ctx, int64_t, most);
  wick_map known = {ctx};
  wick_profiled_layer *previous = NULL;
  const char *previous_signature = "";
  WICK_EACH(timed, timing->operations) {
    const wick_npu_operation *op = timed->op;
    bool is_copy = op->function == WICK_NPU_DMA;
    wick_npu_shape shape = is_copy ? wick_npu_shape_of(&op->ofm) : op->shape;
    const char *own = is_copy ? "copy" : signature(ctx, op);
    const char *key =
        wick_format(ctx, "%s %lld %dx%d", own, (long long)timed->weights, shape.width, shape.depth);
    wick_profiled_layer *layer = wick_map_get(&known, key);
    if (!layer) {
      bool continues = previous && timed->weights >= 0 && wick_same(own, previous_signature) &&
                       is_next_slice(timed[-1].op, op);
      layer = continues ? previous : &layers.items[layers.count++];
      layer->op = continues ? layer->op : op;
      layer->shape = (wick_npu_shape){0, shape.width, layer->shape.depth + shape.depth};
      wick_map_put(&known, key, layer);
    }
    int64_t volume = volumes[layer - layers.items] += wick_npu_volume(shape);
    layer->shape.height =
        (int)WICK_MIN(volume / ((int64_t)layer->shape.width * layer->shape.depth), INT32_MAX);
    layer->cycles += timed->cycles;
    layer->macs += timed->macs;
    layer->operations++;
    for (int unit = 0; unit < WICK_BOUND_LATENCY; unit++)
      layer->busy[unit] += timed->busy[unit];
    previous = layer;
    previous_signature = own;
  }
  return layers;
}

/* Whether it only moves single elements about, as a U55 or U65 does to transpose. */
static bool is_transposition(const wick_npu_operation *op) {
  return wick_npu_kind_of(op) == WICK_NPU_POOL && !wick_npu_mixes_channels(op) &&
         wick_npu_is_pointwise(op) && op->shape.depth == 1 &&
         (op->ifm.row != op->ofm.row || op->ifm.pixel != op->ofm.pixel);
}

static const char *function_name(wick_npu_function function) {
  static const char *const names[] = {
      [WICK_NPU_MUL] = "multiply",
      [WICK_NPU_ADD] = "add",
      [WICK_NPU_SUB] = "subtract",
      [WICK_NPU_MIN] = "minimum",
      [WICK_NPU_MAX] = "maximum",
      [WICK_NPU_MAX_POOL] = "max pool",
      [WICK_NPU_AVERAGE_POOL] = "average pool",
      [WICK_NPU_REDUCE_SUM] = "sum of channels",
      [WICK_NPU_SUM_POOL] = "sum pool",
      [WICK_NPU_NULL_POOL] = "rescale",
      [WICK_NPU_MIN_POOL] = "min pool",
      [WICK_NPU_ARGMAX_X] = "argmax",
      [WICK_NPU_ARGMAX_Y] = "argmax",
      [WICK_NPU_CONV] = "convolution",
      [WICK_NPU_DEPTHWISE] = "depthwise",
      [WICK_NPU_MATMUL] = "matrix product",
      [WICK_NPU_RESIZE_BILINEAR] = "resize",
      [WICK_NPU_RESIZE_NEAREST] = "resize",
      [WICK_NPU_DMA] = "copy",
  };
  return names[function] ? names[function] : "elementwise";
}

const char *wick_layer_kind(wick_context *ctx, const wick_npu_operation *op) {
  const wick_kernel_window *w = &op->window;
  bool is_pool = wick_npu_kind_of(op) == WICK_NPU_POOL && !wick_npu_mixes_channels(op) &&
                 op->function != WICK_NPU_NULL_POOL;
  if (is_transposition(op) || (is_pool && wick_npu_is_pointwise(op) && wick_npu_is_rearranged(op)))
    return "transpose";
  if (is_pool && wick_npu_is_pointwise(op))
    return op->activation.table_kind ? "table" : "copy or rescale";
  wick_text text = {ctx};
  wick_print(&text, "%s", function_name(op->function));
  if (is_pool || op->weights.count)
    wick_print(&text, " %dx%d", w->height, w->width);
  if ((is_pool || op->weights.count) && (w->stride_y > 1 || w->stride_x > 1))
    wick_print(&text, ", stride %d", WICK_MAX(w->stride_y, w->stride_x));
  for (const wick_npu_operation *link = op->next; link && link->head == op; link = link->next)
    wick_print(&text, " + %s", function_name(link->function));
  return wick_text_string(&text);
}
