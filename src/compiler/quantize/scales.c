/* Which values share a scale. Rounding commutes with an operator that only selects among its
 * inputs, so a value that such an operator alone reads is produced in the scale of what comes out:
 * a convolution then rounds once, straight to the range of its ReLU or of the join that follows. */
#include <math.h>

#include "compiler/quantize/quantizer.h"

typedef struct share {
  const wick_node *leader; /* the value whose scale this one would like */
  wick_range range, clipped;
  int bits;
  bool spares_a_bit;
} share;

bool wick_selects(const wick_node *node) {
  return (wick_has(node, WICK_MOVES) && !node->attrs.accumulate) || WICK_IS(node, max_pool) ||
         WICK_IS(node, amax) || WICK_IS(node, amin) ||
         (WICK_IS(node, resize) && !node->attrs.bilinear);
}

bool wick_follows_user(const wick_node *node) {
  const wick_node *user = wick_only_user(node);
  return user && node->quant.scale == 0 && user->fallback != wick_joins_in_float &&
         (wick_selects(user) || WICK_IS(user, clamp));
}

static bool holds(wick_quant quant, wick_range range) {
  wick_range reach = wick_reach_of(quant);
  return range.low >= reach.low - quant.scale && range.high <= reach.high + quant.scale;
}

/* Whether the NPU computes it in the scale of its first operand, and would need more cycles to
 * change that. */
static bool keeps_scale(const wick_node *node, const wick_choice *choice, wick_quant wished) {
  if (WICK_IS(node, concat) || (WICK_IS(node, pad) && node->attrs.value != 0) ||
      WICK_IS(node, insert))
    return false;
  if (WICK_IS(node, put))
    return WICK_IS(node->in[0], state) && holds(node->in[0]->quant, choice->range);
  /* An average of many spans a small part of their range, and is often all that a
   * classifier sees. */
  if (WICK_IS(node, avg_pool))
    return choice->is_coarse || 2 * wished.scale > node->in[0]->quant.scale;
  return wick_selects(node) || WICK_IS(node, resize);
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
  share *shared = &shares[state->id];
  wick_range own = shares[node->id].range;
  shared->clipped = shared->range =
      (wick_range){fminf(shared->range.low, own.low), fmaxf(shared->range.high, own.high)};
  join(shares, node, state);
  for (int i = 0; i < node->in_count && wick_selects(node); i++)
    join_state(shares, node->in[i], state);
}

static void find_leaders(const wick_graph *graph, share *shares) {
  WICK_EACH_NODE(node, graph)
    if (WICK_IS(node, state))
      shares[node->id].leader = node;
  WICK_EACH_NODE(node, graph)
    if (WICK_IS(node, write_back) && WICK_IS(node->in[0], state))
      join_state(shares, node->in[1], node->in[0]);
  WICK_EACH_NODE_BACKWARDS(node, graph)
    if (!shares[node->id].leader)
      join(shares, node, wick_follows_user(node) ? shares[node->users.items[0]->id].leader : node);
}

static wick_quant leaders_quant(const share *shares, const wick_node *node) {
  const wick_node *leader = shares[node->id].leader;
  const share *shared = &shares[leader->id];
  bool is_wide = (node->integer_io ? node->integer_io : shared->bits) > 8;
  if (leader->quant.scale != 0 && !node->integer_io)
    return leader->quant;
  if (!is_wide)
    return wick_quant_for(shared->clipped, WICK_I8);
  wick_quant quant = wick_quant_for(shared->range, WICK_I16);
  quant.scale *= shared->spares_a_bit ? 2 : 1;
  return quant;
}

static wick_quant quant_of(const share *shares, const wick_choice *choice, const wick_node *node) {
  wick_quant wished = leaders_quant(shares, node);
  wick_quant before = node->in_count ? node->in[0]->quant : (wick_quant){0};
  int bits_before = before.scale == 0 ? 0 : 8 * (int)wick_dtype_size(before.dtype);
  if (node->integer_io)
    return bits_before == node->integer_io ? before : wished;
  if (bits_before == 0)
    return wished;
  if (WICK_IS(node, output) || WICK_IS(node, write_back) ||
      (keeps_scale(node, choice, wished) && node->bits <= bits_before))
    return before;
  /* The same integers serve, under another scale. */
  double factor = 0;
  if (WICK_IS(node, mul) && wick_is_uniform(node->in[1], &factor) && before.dtype == wished.dtype &&
      isnormal((float)(before.scale * factor)) && factor > 0 && shares[node->id].leader == node &&
      !((choice->low_saturates || choice->high_saturates) &&
        before.scale * factor > 2 * wished.scale))
    return (wick_quant){before.dtype, (float)(before.scale * factor), before.zero_point};
  return wished;
}

/* TOSA leaves a rescale undefined once its result passes 2^30. */
static wick_quant within_reach(wick_quant quant, float magnitude) {
  quant.scale = fmaxf(quant.scale, magnitude * 0x1p-24F);
  return quant;
}

void wick_choose_scales(wick_graph *graph, const wick_choice *choices) {
  wick_context *scratch = wick_context_child(graph->ctx);
  share *shares = WICK_NEW(scratch, share, graph->id_limit);
  WICK_EACH_NODE(node, graph) {
    const wick_choice *choice = &choices[node->id];
    const wick_node *user = wick_only_user(node);
    bool is_averaged = user && choices[user->id].is_coarse;
    shares[node->id] =
        (share){NULL, choice->range, is_averaged ? choice->averaged : choice->clipped, choice->bits,
                choice->spares_a_bit};
    if (choice->joins_in_float)
      node->fallback = wick_joins_in_float;
  }
  find_leaders(graph, shares);
  WICK_EACH_NODE(node, graph) {
    const wick_choice *choice = &choices[node->id];
    /* A constant is quantized to suit each of its users. */
    if (node->type.dtype == WICK_F32 && node->quant.scale == 0 && !WICK_IS(node, constant) &&
        !choice->joins_in_float)
      node->quant = within_reach(quant_of(shares, choice, node), choice->magnitude);
  }
  wick_context_destroy(scratch);
}
