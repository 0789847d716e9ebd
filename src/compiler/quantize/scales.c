/* Which values share a scale. Rounding commutes with an operator that only selects among its
 * inputs, so a value that such an operator alone reads is produced in the scale of what comes out:
 * a convolution then rounds once, straight to the range of its ReLU or of the join that follows. */
#include <math.h>

#include "compiler/ops/ops.h"
#include "compiler/quantize/quantize.h"

typedef struct share {
  const wick_node *leader; /* the value whose scale this one would like */
  wick_range range;        /* of a leader */
  int bits;
} share;

static bool selects(const wick_node *node) {
  return (wick_has(node, WICK_MOVES) && !node->attrs.accumulate) || WICK_IS(node, max_pool) ||
         WICK_IS(node, amax) || WICK_IS(node, amin) ||
         (WICK_IS(node, resize) && !node->attrs.bilinear);
}

/* Whether the NPU computes it in the scale of its first operand, and would need a further pass to
 * change that. */
static bool keeps_scale(const wick_node *node) {
  if (WICK_IS(node, concat) || (WICK_IS(node, pad) && node->attrs.value != 0) ||
      (WICK_IS(node, put) && !WICK_IS(node->in[0], state)) || WICK_IS(node, insert))
    return false;
  return selects(node) || WICK_IS(node, avg_pool) || WICK_IS(node, resize);
}

static void join(share *shares, const wick_node *node, const wick_node *leader) {
  shares[node->id].leader = leader;
  shares[leader->id].bits = WICK_MAX(shares[leader->id].bits, shares[node->id].bits);
}

/* A state is read and written in one scale, with all that carries its elements from call to call,
 * so that they are never rounded twice. */
static void join_state(share *shares, const wick_node *node, const wick_node *state) {
  if (node->type.dtype != WICK_F32 || shares[node->id].leader || WICK_IS(node, constant))
    return;
  wick_range *range = &shares[state->id].range, own = shares[node->id].range;
  *range = (wick_range){fminf(range->low, own.low), fmaxf(range->high, own.high)};
  join(shares, node, state);
  for (int i = 0; i < node->in_count && selects(node); i++)
    join_state(shares, node->in[i], state);
}

static void find_leaders(const wick_graph *graph, share *shares) {
  WICK_EACH_NODE(node, graph)
    if (WICK_IS(node, state))
      shares[node->id].leader = node;
  WICK_EACH_NODE(node, graph)
    if (WICK_IS(node, write_back) && WICK_IS(node->in[0], state))
      join_state(shares, node->in[1], node->in[0]);
  WICK_EACH_NODE_BACKWARDS(node, graph) {
    const wick_node *user = wick_only_user(node);
    bool follows = user && node->quant.scale == 0 && (selects(user) || WICK_IS(user, clamp));
    if (!shares[node->id].leader)
      join(shares, node, follows ? shares[user->id].leader : node);
  }
}

static wick_quant leaders_quant(const share *shares, const wick_node *node) {
  const wick_node *leader = shares[node->id].leader;
  if (leader->quant.scale != 0)
    return leader->quant;
  const share *own = &shares[node->id], *shared = &shares[leader->id];
  wick_quant quant = wick_quant_for(shared->range, shared->bits > 8 ? WICK_I16 : WICK_I8);
  /* TOSA leaves a rescale undefined once its result passes 2^30. */
  quant.scale = fmaxf(quant.scale, fmaxf(-own->range.low, own->range.high) * 0x1p-24F);
  return quant;
}

static wick_quant quant_of(const share *shares, const wick_node *node) {
  wick_quant wished = leaders_quant(shares, node);
  wick_quant before = node->in_count ? node->in[0]->quant : (wick_quant){0};
  double factor = 0;
  if (before.scale == 0 || node->bits > 8 * (int)wick_dtype_size(before.dtype))
    return wished;
  if (keeps_scale(node) || WICK_IS(node, output) || WICK_IS(node, write_back))
    return before;
  /* The same integers serve, under another scale. */
  if (WICK_IS(node, mul) && wick_is_uniform(node->in[1], &factor) && before.dtype == wished.dtype &&
      isnormal((float)(before.scale * factor)) && factor > 0 && shares[node->id].leader == node)
    return (wick_quant){before.dtype, (float)(before.scale * factor), before.zero_point};
  return wished;
}

void wick_choose_scales(wick_graph *graph, const wick_calibration *calibration, int bits) {
  wick_context *scratch = wick_context_child(graph->ctx);
  share *shares = WICK_NEW(scratch, share, graph->id_limit);
  WICK_EACH_NODE(node, graph)
    shares[node->id] = (share){NULL, calibration->ranges[node->id], WICK_MAX(node->bits, bits)};
  find_leaders(graph, shares);
  WICK_EACH_NODE(node, graph) {
    /* A constant is quantized to suit each of its users. */
    if (node->type.dtype == WICK_F32 && node->quant.scale == 0 && !WICK_IS(node, constant))
      node->quant = quant_of(shares, node);
    if (WICK_IS(node, conv) && !node->fallback)
      node->weights = wick_quantize_weights(graph->ctx, node, 8);
  }
  wick_context_destroy(scratch);
}
