#include "compiler/quantize/twins.h"

#include <inttypes.h>
#include <math.h>
#include <xxhash.h>

#include "base/map.h"
#include "base/text.h"
#include "compiler/ir/joint.h"
#include "compiler/ir/ops/ops.h"

static const char *key_of(wick_context *ctx, const wick_node *conv) {
  XXH128_hash_t hash = {0};
  for (int i = 1; i < conv->in_count; i++)
    hash = XXH3_128bits_withSeed(conv->in[i]->attrs.tensor.data, wick_type_bytes(conv->in[i]->type),
                                 hash.low64 ^ hash.high64);
  return wick_format(ctx, "%s %" PRId64 " %" PRIx64 " %" PRIx64,
                     wick_type_text(ctx, conv->in[1]->type), conv->attrs.groups, hash.low64,
                     hash.high64);
}

const wick_node **wick_find_twins(wick_context *ctx, const wick_graph *graph) {
  const wick_node **twins = WICK_NEW(ctx, const wick_node *, graph->id_limit);
  if (!wick_last_method(graph))
    return twins;
  wick_context *scratch = wick_context_child(ctx);
  const wick_callers *callers = wick_find_callers(scratch, graph);
  wick_map firsts = {scratch};
  WICK_EACH_NODE(node, graph) {
    if (!wick_needs_weights(node))
      continue;
    const char *key = key_of(scratch, node);
    const wick_node *first = wick_map_get(&firsts, key);
    if (!first)
      wick_map_put(&firsts, key, node);
    else if (!(callers[first->id] & callers[node->id]))
      twins[node->id] = first;
  }
  wick_context_destroy(scratch);
  return twins;
}

/* The values whose ranges decide a convolution's scales. */
enum { SOURCE, SOURCES_LEADER, OPERAND, RESULT, RESULTS_LEADER, ROLES };

static const wick_node *leader_of(const wick_node *x) {
  while (wick_follows_user(x))
    x = wick_only_user(x);
  return x;
}

static const wick_node *in_role(const wick_node *conv, int role) {
  const wick_node *x = role >= RESULT ? conv : conv->in[0];
  while (role < OPERAND && x->in_count == 1 && wick_selects(x))
    x = x->in[0];
  return role == SOURCES_LEADER || role == RESULTS_LEADER ? leader_of(x) : x;
}

static void include(wick_choice *choice, const wick_choice *other) {
  choice->range = wick_range_hull(choice->range, other->range);
  choice->clipped = wick_range_hull(choice->clipped, other->clipped);
  choice->averaged = wick_range_hull(choice->averaged, other->averaged);
  choice->magnitude = fmaxf(choice->magnitude, other->magnitude);
  choice->bits = WICK_MAX(choice->bits, other->bits);
}

/* The first round gathers in the first twin what the second hands out. */
const wick_choice *wick_agree_on_choices(wick_context *ctx, const wick_graph *graph,
                                         const wick_node *const *twins,
                                         const wick_choice *choices) {
  wick_choice *agreed = wick_duplicate(ctx, choices, graph->id_limit * sizeof *choices);
  for (int round = 0; round < 2; round++)
    WICK_EACH_NODE(node, graph) {
      const wick_node *twin = twins[node->id];
      for (int role = 0; twin && role < ROLES; role++) {
        wick_choice *own = &agreed[in_role(node, role)->id],
                    *its = &agreed[in_role(twin, role)->id];
        include(its, own);
        include(own, its);
      }
      if (twin && !agreed[node->id].format_is_fixed && !agreed[twin->id].format_is_fixed) {
        wick_weight_format *own = &agreed[node->id].format, *its = &agreed[twin->id].format;
        *own = *its = own->step < its->step ? *own : *its;
      }
    }
  return agreed;
}
