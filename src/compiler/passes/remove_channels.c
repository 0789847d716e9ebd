/* Weight decay and pruning leave channels that are constant, or that no layer reads. Such a channel
 * goes from the layer that makes it, from the layers that read it, and from all in between.
 *
 * Let M be the largest magnitude that enters the layer that makes it, or 1 if that is more. Then
 * the weights alone bound each channel, and so what its removal does to a reader, in units of M. */
#include <math.h>

#include "compiler/ir/evaluate.h"
#include "compiler/ir/ops/ops.h"
#include "compiler/passes/pass.h"
#include "compiler/policy/policy.h"

/* A channel's values lie from low - gain * M to high + gain * M. */
typedef struct extent {
  double low, high, gain;
} extent;

/* A node, and the extent of each channel of its first operand. */
typedef struct use {
  wick_node *node;
  const extent *operand;
} use;

/* All that has one layer's channels. Operands come before their users. */
typedef struct family {
  wick_context *ctx;
  wick_node *maker;
  int64_t channels;
  WICK_LIST(use) carriers, readers;
} family;

static bool is_layer(const wick_node *x) {
  return WICK_IS(x, conv) && x->attrs.nhwc && x->type.dtype == WICK_F32 &&
         WICK_IS(x->in[1], constant) && WICK_IS(x->in[2], constant);
}

static bool is_dense(const wick_node *x) {
  return is_layer(x) && x->attrs.groups == 1;
}

/* The weights from one input channel to one output channel. */
typedef struct filter {
  const float *taps;
  int64_t count;
} filter;

static filter filter_of(const wick_node *layer, int64_t output, int64_t input) {
  const wick_node *weight = layer->in[1];
  int64_t count = wick_dim(weight, 2) * wick_dim(weight, 3);
  const float *all = weight->attrs.tensor.data;
  return (filter){all + (output * wick_dim(weight, 1) + input) * count, count};
}

static double sum_of(filter f, bool of_magnitudes) {
  double sum = 0;
  for (int64_t i = 0; i < f.count; i++)
    sum += of_magnitudes ? fabsf(f.taps[i]) : f.taps[i];
  return sum;
}

static double bias_of(const wick_node *layer, int64_t output) {
  return wick_tensor_get(&layer->in[2]->attrs.tensor, output);
}

/* ---- Following the channels ---- */

static extent including(extent e, double value) {
  return (extent){fmin(e.low, value), fmax(e.high, value), e.gain};
}

static extent through_depthwise(const wick_node *layer, int64_t channel, extent e) {
  e = wick_has_padding(&layer->attrs.window) ? including(e, 0) : e;
  filter f = filter_of(layer, channel, 0);
  double middle = bias_of(layer, channel) + sum_of(f, false) * (e.low + e.high) / 2;
  double norm = sum_of(f, true), radius = norm * (e.high - e.low) / 2;
  return (extent){middle - radius, middle + radius, norm * e.gain};
}

/* Whether `node` treats each channel of its first operand apart, in a way that extend() knows. */
static bool carries_channels(const wick_node *node) {
  int last = wick_rank(node) - 1;
  if (last < 0 || wick_dim(node, last) != wick_dim(node->in[0], -1))
    return false;
  if (WICK_IS(node, permute))
    return node->attrs.order.dims[last] == last;
  if (WICK_IS(node, max_pool) || WICK_IS(node, avg_pool))
    return node->attrs.nhwc;
  return (is_layer(node) && node->attrs.groups == wick_dim(node, last)) || WICK_IS(node, clamp) ||
         WICK_IS(node, reshape) || WICK_IS(node, pad) || WICK_IS(node, mean) || WICK_IS(node, amax);
}

static extent extend(const wick_node *node, int64_t channel, extent e) {
  const wick_attrs *a = &node->attrs;
  if (WICK_IS(node, conv))
    return through_depthwise(node, channel, e);
  if (WICK_IS(node, clamp))
    return (extent){fmin(fmax(e.low, a->low), a->high), fmin(fmax(e.high, a->low), a->high),
                    e.gain};
  return WICK_IS(node, pad) ? including(e, a->value) : e;
}

/* Fails if anything needs `x` to keep all its channels. A model that gives its scales is to give
 * the very integers that it gave elsewhere. */
static bool follow(family *f, const wick_node *x, const extent *extents) {
  if (wick_is_quantized(x))
    return false;
  for (int64_t c = 0; c < f->channels; c++)
    if (!isfinite(extents[c].low + extents[c].high + extents[c].gain))
      return false;
  WICK_EACH(each, x->users) {
    wick_node *user = *each;
    if (is_dense(user)) {
      WICK_PUSH(f->ctx, &f->readers, (use){user, extents});
      continue;
    }
    if (user->in[0] != x || !carries_channels(user))
      return false;
    WICK_PUSH(f->ctx, &f->carriers, (use){user, extents});
    extent *next = WICK_NEW(f->ctx, extent, (size_t)f->channels);
    for (int64_t c = 0; c < f->channels; c++)
      next[c] = extend(user, c, extents[c]);
    if (!follow(f, user, next))
      return false;
  }
  return true;
}

static bool find_family(family *f) {
  extent *extents = WICK_NEW(f->ctx, extent, (size_t)f->channels);
  for (int64_t c = 0; c < f->channels; c++) {
    extents[c].low = extents[c].high = bias_of(f->maker, c);
    for (int64_t input = 0; input < wick_dim(f->maker->in[1], 1); input++)
      extents[c].gain += sum_of(filter_of(f->maker, c, input), true);
  }
  return follow(f, f->maker, extents);
}

/* ---- Choosing ---- */

/* The constant that a reader's bias takes in place of a channel. Padding would not have it. */
static double stand_in(use reader, int64_t channel) {
  extent e = reader.operand[channel];
  return wick_has_padding(&reader.node->attrs.window) ? 0 : (e.low + e.high) / 2;
}

/* The most by which a reader's output moves if a channel becomes `value`. */
static double effect_of(use reader, int64_t output, int64_t channel, double value) {
  extent e = reader.operand[channel];
  return sum_of(filter_of(reader.node, output, channel), true) *
         (fmax(e.high - value, value - e.low) + e.gain);
}

/* A channel's effect must be slight beside the output's own bound too, or a layer whose weights are
 * all tiny would lose everything. */
static void mark_needed(const family *f, use reader, bool *is_needed) {
  for (int64_t output = 0; output < wick_dim(reader.node, 3); output++) {
    double whole = fabs(bias_of(reader.node, output));
    for (int64_t c = 0; c < f->channels; c++)
      whole += effect_of(reader, output, c, 0);
    double slight = WICK_NEGLIGIBLE_EFFECT * fmin(whole, 1);
    for (int64_t c = 0; c < f->channels; c++)
      is_needed[c] |= !(effect_of(reader, output, c, stand_in(reader, c)) <= slight);
  }
}

/* ---- Removing ---- */

static wick_node *kept_of(wick_builder *b, wick_node *constant, wick_node *kept, int axis) {
  return wick_fold(b, wick_take(b, constant, kept, axis));
}

/* A maker or a carrier, on `x`, with only the `kept` channels. */
static wick_node *narrowed(wick_graph *graph, wick_node *node, wick_node *x, wick_tensor kept) {
  wick_builder b = wick_builder_before(graph, node);
  wick_attrs attrs = node->attrs;
  wick_node *operands[3] = {x};
  for (int i = 1; i < node->in_count; i++)
    operands[i] = kept_of(&b, node->in[i], wick_constant(&b, kept), 0);
  if (WICK_IS(node, reshape))
    attrs.shape.dims[attrs.shape.rank - 1] = wick_elements(kept.type.shape);
  if (WICK_IS(node, conv) && attrs.groups > 1)
    attrs.groups = wick_elements(kept.type.shape);
  return wick_rebuild(&b, node, operands, &attrs);
}

static void narrow_reader(wick_graph *graph, use reader, wick_node *x, wick_tensor kept,
                          const bool *is_needed) {
  wick_node *layer = reader.node;
  wick_tensor bias = wick_tensor_new(graph->ctx, WICK_F32, layer->in[2]->type.shape);
  for (int64_t output = 0; output < wick_dim(layer, 3); output++) {
    double sum = bias_of(layer, output), error = 0;
    for (int64_t c = 0; c < wick_dim(layer->in[0], 3); c++)
      if (!is_needed[c]) {
        sum += sum_of(filter_of(layer, output, c), false) * stand_in(reader, c);
        error += effect_of(reader, output, c, stand_in(reader, c));
      }
    ((float *)bias.data)[output] = (float)sum;
    graph->removed.error = fmax(graph->removed.error, error);
  }
  wick_builder b = wick_builder_before(graph, layer);
  wick_node *weight = kept_of(&b, layer->in[1], wick_constant(&b, kept), 1);
  wick_node *operands[] = {x, weight, wick_constant(&b, bias)};
  wick_replace(graph, layer, wick_rebuild(&b, layer, operands, NULL));
}

static void narrow_family(wick_graph *graph, const family *f) {
  bool *is_needed = WICK_NEW(f->ctx, bool, (size_t)f->channels);
  WICK_EACH(reader, f->readers)
    mark_needed(f, *reader, is_needed);
  int64_t count = 0;
  for (int64_t c = 0; c < f->channels; c++)
    count += is_needed[c];
  if (count == 0) /* a tensor cannot be empty */
    is_needed[count++] = true;
  if (count == f->channels)
    return;
  graph->removed.channels += f->channels - count;
  wick_tensor kept = wick_tensor_new(graph->ctx, WICK_I32, WICK_SHAPE(count));
  for (int64_t c = 0, place = 0; c < f->channels; c++)
    if (is_needed[c])
      wick_tensor_set_int(&kept, place++, c);

  wick_node **copies = WICK_NEW(f->ctx, wick_node *, graph->id_limit);
  copies[f->maker->id] = narrowed(graph, f->maker, f->maker->in[0], kept);
  WICK_EACH(carrier, f->carriers)
    copies[carrier->node->id] =
        narrowed(graph, carrier->node, copies[carrier->node->in[0]->id], kept);
  WICK_EACH(reader, f->readers)
    narrow_reader(graph, *reader, copies[reader->node->in[0]->id], kept, is_needed);
}

/* From the last layer back, so that a channel that only removed ones read goes too. */
static void remove_channels(wick_graph *graph) {
  if (wick_predates(graph, 2))
    return;
  WICK_EACH_NODE_BACKWARDS(node, graph) {
    if (!is_dense(node) || wick_dim(node, 3) < 2)
      continue;
    family f = {wick_context_child(graph->ctx), node, wick_dim(node, 3)};
    if (find_family(&f) && f.readers.count)
      narrow_family(graph, &f);
    wick_context_destroy(f.ctx);
  }
}

const wick_pass wick_pass_remove_channels = {
    .name = "remove-channels",
    .summary = "removes the channels that are constant, or that no layer gives any weight",
    .run = remove_channels,
    .requires_before = {&wick_pass_choose_layout},
};
