/* A float input or output is converted by the CPU anyway. That may as well scale and shift each
 * channel, or apply a mask. Where the model has such steps of its own, those move to the CPU. Where
 * a layer meets the uneven values directly, it gets them in other units. */
#include <math.h>

#include "compiler/edit/survey.h"
#include "compiler/ir/ops/ops.h"
#include "compiler/policy/policy.h"

typedef struct value {
  bool after_input, before_output; /* only elementwise steps and moves lie between */
  bool on_cpu;
  wick_range *channels[2]; /* along axis 1, and along the last */
  bool has_masks;
  float lowest_other;
} value;

typedef struct surveyor {
  wick_context *ctx;
  const wick_graph *graph;
  value *values; /* by id */
  wick_edits *edits;
} surveyor;

static bool is_light(const wick_node *node) {
  return wick_computes(node) && !wick_has(node, WICK_TUPLE) &&
         (wick_has(node, WICK_ELEMENTWISE | WICK_MOVES) || WICK_IS(node, batch_norm) ||
          WICK_IS(node, log_softmax));
}

static int axis_number(const wick_node *node, int which) {
  return which ? wick_rank(node) - 1 : WICK_MIN(1, wick_rank(node) - 1);
}

static void find_ends(const surveyor *s, const bool *wanted) {
  WICK_EACH_NODE(node, s->graph) {
    bool *is_after = &s->values[node->id].after_input;
    *is_after = WICK_IS(node, input) ? !node->integer_io : is_light(node);
    for (int i = 0; i < node->in_count; i++)
      *is_after &= WICK_IS(node->in[i], constant) || s->values[node->in[i]->id].after_input;
  }
  for (size_t i = 0; i < s->graph->outputs.count; i++) {
    const wick_node *output = s->graph->outputs.items[i];
    s->values[output->id].on_cpu = !output->integer_io;
    s->values[output->in[0]->id].before_output |= wanted[i] && !output->integer_io;
  }
  WICK_EACH_NODE_BACKWARDS(node, s->graph) {
    value *v = &s->values[node->id];
    for (int i = 0; i < node->in_count && is_light(node); i++)
      s->values[node->in[i]->id].before_output |= v->before_output;
    v->lowest_other = INFINITY;
    bool is_watched = (v->after_input || v->before_output) && node->type.dtype == WICK_F32 &&
                      !WICK_IS(node, constant) && wick_rank(node) > 0;
    for (int which = 0; which < 2 && is_watched; which++) {
      size_t count = (size_t)wick_dim(node, axis_number(node, which));
      v->channels[which] = WICK_NEW(s->ctx, wick_range, count);
      for (size_t c = 0; c < count; c++)
        v->channels[which][c] = WICK_NO_VALUES;
    }
  }
}

static void watch(void *user, const wick_node *node, const void *data) {
  value *v = &((const surveyor *)user)->values[node->id];
  for (int which = 0; which < 2 && v->channels[which]; which++) {
    int axis = axis_number(node, which);
    int64_t inner = wick_elements_between(node->type.shape, axis + 1, wick_rank(node));
    for (int64_t i = 0, size = wick_size(node), count = wick_dim(node, axis); i < size; i++) {
      float x = ((const float *)data)[i];
      wick_range *range = &v->channels[which][i / inner % count];
      *range = fabsf(x) < WICK_HUGE ? wick_range_hull((wick_range){x, x}, *range) : *range;
      v->has_masks |= x <= WICK_MASKED_BELOW;
      v->lowest_other = x > WICK_MASKED_BELOW && x < v->lowest_other ? x : v->lowest_other;
    }
  }
}

static bool has_masks(const value *v) {
  return v->has_masks && v->lowest_other > WICK_UNMASKED_ABOVE;
}

/* How many times the span of its narrowest channel one scale must cover, starting from `whole`. */
static double unevenness(const wick_range *channels, int64_t count, wick_range whole) {
  double narrowest = INFINITY;
  for (int64_t c = 0; c < count; c++) {
    whole = wick_range_hull(channels[c], whole);
    if (channels[c].high > channels[c].low)
      narrowest = fmin(narrowest, (double)channels[c].high - channels[c].low);
  }
  return ((double)whole.high - whole.low) / narrowest;
}

static bool is_uneven_along(const surveyor *s, const wick_node *node, int which) {
  const wick_range *channels = s->values[node->id].channels[which];
  return channels && unevenness(channels, wick_dim(node, axis_number(node, which)),
                                (wick_range){0, 0}) >= WICK_PART_RATIO;
}

static bool is_uneven(const surveyor *s, const wick_node *node) {
  return is_uneven_along(s, node, 0) || is_uneven_along(s, node, 1);
}

/* Whether it only scales, shifts, bounds, masks or moves. */
static bool is_conversion(const wick_node *node) {
  if (WICK_IS(node, mul) || WICK_IS(node, div))
    return WICK_IS(node->in[1], constant);
  return wick_has(node, WICK_MOVES) || WICK_IS(node, add) || WICK_IS(node, sub) ||
         WICK_IS(node, neg) || WICK_IS(node, where) || WICK_IS(node, clamp) ||
         WICK_IS(node, batch_norm);
}

static bool makes_mask(const wick_node *node) {
  return node->type.dtype == WICK_BOOL || node->in[0]->type.dtype == WICK_BOOL;
}

static void move_to_cpu(const surveyor *s, const wick_node *node) {
  s->values[node->id].on_cpu = true;
  if (!wick_falls_back(node))
    WICK_PUSH(s->ctx, s->edits, (wick_edit){WICK_EDIT_CONVERTS, (uint32_t)node->id});
}

/* A channel that never varied gets the radius that its value has. */
static void add_scaling(const surveyor *s, const wick_node *node, wick_edit_kind kind, int axis,
                        bool may_shift) {
  int which = axis == wick_rank(node) - 1;
  if (!is_uneven_along(s, node, which) || has_masks(&s->values[node->id]))
    return;
  const wick_range *channels = s->values[node->id].channels[which];
  int64_t count = wick_dim(node, axis);
  wick_range whole = WICK_NO_VALUES;
  if (may_shift && unevenness(channels, count, WICK_NO_VALUES) < WICK_PART_RATIO / 2.0) {
    for (int64_t c = 0; c < count; c++)
      whole = wick_range_hull(channels[c], whole);
    channels = &whole;
    count = 1;
  }
  float *middles = WICK_NEW(s->ctx, float, (size_t)count);
  float *radii = WICK_NEW(s->ctx, float, (size_t)count);
  for (int64_t c = 0; c < count; c++) {
    wick_range range = channels[c].low <= channels[c].high ? channels[c] : (wick_range){0};
    middles[c] = may_shift ? range.low / 2 + range.high / 2 : 0;
    float radius = fmaxf(range.high - middles[c], middles[c] - range.low);
    radii[c] = isnormal(radius) ? radius : isnormal(middles[c]) ? fabsf(middles[c]) : 1;
  }
  WICK_PUSH(s->ctx, s->edits,
            (wick_edit){kind, (uint32_t)node->id, (uint32_t)axis, (uint32_t)count, middles, radii});
}

/* A shift would move the zeros with which a layer pads. */
static void scale_for_layers(const surveyor *s, const wick_node *x) {
  int axis = -1;
  bool may_shift = true;
  WICK_EACH(user, x->users) {
    int own = wick_layer_channel_axis(*user);
    if (own < 0 || !wick_absorbs_gain(*user, x, axis < 0 ? own : axis))
      continue;
    axis = own;
    may_shift &= !wick_has_padding(&(*user)->attrs.window);
  }
  if (axis >= 0)
    add_scaling(s, x, WICK_EDIT_SCALES_OPERAND, axis, may_shift);
}

static void convert_inputs(const surveyor *s) {
  WICK_EACH_NODE(node, s->graph) {
    value *v = &s->values[node->id];
    bool can_follow = v->after_input && !WICK_IS(node, input), helps = false;
    for (int i = 0; i < node->in_count; i++) {
      const wick_node *x = node->in[i];
      can_follow &= WICK_IS(x, constant) || s->values[x->id].on_cpu;
      helps |= is_uneven(s, x) && !has_masks(&s->values[x->id]);
    }
    if (WICK_IS(node, input))
      v->on_cpu = v->after_input;
    else if (can_follow && is_conversion(node) &&
             (helps || (WICK_IS(node, concat) && is_uneven(s, node))))
      move_to_cpu(s, node);
    if (v->on_cpu && v->after_input)
      scale_for_layers(s, node);
  }
}

/* A value that the NPU reads again stays there, or the program would take one more trip. */
static void convert_outputs(const surveyor *s) {
  WICK_EACH_NODE_BACKWARDS(node, s->graph) {
    const value *v = &s->values[node->id];
    bool only_cpu_reads = true;
    WICK_EACH(user, node->users)
      only_cpu_reads &= s->values[(*user)->id].on_cpu;
    if (!v->before_output || v->on_cpu || !only_cpu_reads || !wick_computes(node))
      continue;
    if (wick_layer_channel_axis(node) >= 0)
      add_scaling(s, node, WICK_EDIT_SCALES_RESULT, wick_layer_channel_axis(node), true);
    else if ((is_light(node) && has_masks(v)) || (v->after_input && makes_mask(node)) ||
             (is_conversion(node) && (v->after_input || is_uneven(s, node))))
      move_to_cpu(s, node);
  }
}

void wick_find_conversions(wick_context *ctx, const wick_graph *graph, wick_samples samples,
                           const bool *wanted, wick_edits *edits) {
  surveyor s = {ctx, graph, WICK_NEW(ctx, value, graph->id_limit), edits};
  find_ends(&s, wanted);
  wick_context *scratch = wick_context_child(ctx);
  wick_evaluator *evaluator = wick_evaluator_new(scratch, graph);
  WICK_EACH(sample, samples)
    wick_evaluate_sample(evaluator, sample, watch, &s);
  wick_context_destroy(scratch);
  convert_inputs(&s);
  convert_outputs(&s);
}
