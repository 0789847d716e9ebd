#include "compiler/search/layers.h"

#include <math.h>
#include <stdlib.h>

#include "base/text.h"
#include "compiler/ir/ops/ops.h"

static bool only_moves(const wick_node *node) {
  return wick_has(node, WICK_MOVES) && node->in_count == 1;
}

wick_layers wick_find_layers(wick_context *ctx, const wick_graph *graph) {
  wick_layers layers = {.numbers = WICK_NEW(ctx, size_t, graph->id_limit)};
  wick_map by_name = {ctx};
  WICK_EACH_NODE(node, graph) {
    size_t *number = &layers.numbers[node->id];
    *number = SIZE_MAX;
    if (node->type.dtype != WICK_F32 || wick_has(node, WICK_TUPLE) ||
        !(wick_computes(node) || WICK_IS(node, input) || WICK_IS(node, state)))
      continue;
    const char *name = wick_computes(node) && node->origin ? node->origin->node : NULL;
    const size_t *namesake = name ? wick_map_get(&by_name, name) : NULL;
    if (only_moves(node) || (WICK_IS(node, clamp) && wick_only_user(node->in[0])))
      *number = layers.numbers[node->in[0]->id];
    if (*number == SIZE_MAX && namesake)
      *number = *namesake;
    if (*number == SIZE_MAX) {
      *number = layers.list.count;
      WICK_PUSH(ctx, &layers.list, (wick_layer){{0}, node->origin, node});
      if (name)
        wick_map_put(&by_name, name, number);
    }
    wick_layer *layer = &layers.list.items[*number];
    WICK_PUSH(ctx, &layer->members, node);
    /* A value takes the scale of a slice that alone reads it, and the rest may then saturate. */
    if (!only_moves(node) || (WICK_IS(node, slice) && wick_only_user(node->in[0])))
      layer->last = node;
  }
  return layers;
}

const char *wick_layer_text(wick_context *ctx, const wick_node *value, const wick_origin *origin) {
  if (!wick_computes(value))
    return wick_format(ctx, "%s '%s'", value->op->name, value->attrs.name);
  return origin ? wick_origin_text(ctx, origin) : value->op->name;
}

typedef struct layer_sums {
  const wick_layer *layer;
  const float *factors; /* of equalisation, or NULL */
  wick_range reach, matters;
  size_t channels, clipped, elements;
  double *signal, *noise; /* by channel */
} layer_sums;

struct wick_layer_meter {
  wick_context *ctx;
  wick_trial *trial;
  wick_evaluator *evaluator;
  wick_layers layers;
  layer_sums *sums;
  size_t first_tap;
  const wick_tensor *actual;
};

static layer_sums new_sums(wick_context *ctx, const wick_layer *layer, const wick_fit *fit) {
  const wick_node *node = layer->last;
  const wick_choice *choice = &fit->choices[node->id];
  layer_sums g = {layer,
                  fit->factors ? fit->factors[node->id] : NULL,
                  {-INFINITY, INFINITY},
                  {-INFINITY, INFINITY},
                  wick_rank(node) ? (size_t)wick_dim(node, -1) : 1};
  if (node->quant.scale != 0 && (wick_is_delegated(node) || !wick_computes(node))) {
    wick_range reach = wick_reach_of(node->quant);
    g.reach = (wick_range){reach.low - node->quant.scale, reach.high + node->quant.scale};
    g.matters = (wick_range){choice->low_saturates ? reach.low : -INFINITY,
                             choice->high_saturates ? reach.high : INFINITY};
  }
  g.signal = WICK_NEW(ctx, double, g.channels);
  g.noise = WICK_NEW(ctx, double, g.channels);
  return g;
}

wick_layer_meter *wick_layer_meter_new(wick_context *ctx, const wick_tester *tester,
                                       const wick_fit *fit, const wick_graph *quantized) {
  wick_layer_meter *meter = WICK_NEW(ctx, wick_layer_meter, 1);
  wick_layers layers = wick_find_layers(ctx, quantized);
  layer_sums *sums = WICK_NEW(ctx, layer_sums, layers.list.count);
  wick_nodes taps = {0};
  WICK_EACH(layer, layers.list) {
    sums[taps.count] = new_sums(ctx, layer, fit);
    WICK_PUSH(ctx, &taps, (wick_node *)layer->last);
  }
  *meter = (wick_layer_meter){ctx,  wick_start_trial(ctx, tester, quantized, taps),
                              NULL, layers,
                              sums, quantized->outputs.count};
  meter->evaluator = wick_evaluator_new(ctx, fit->plain);
  return meter;
}

static void compare_layer(void *user, const wick_node *node, const void *data) {
  const wick_layer_meter *meter = user;
  size_t number = meter->layers.numbers[node->id];
  if (number == SIZE_MAX || meter->sums[number].layer->last->id != node->id)
    return;
  layer_sums *g = &meter->sums[number];
  wick_quant quant = g->layer->last->quant;
  const float *expected = data, *actual = meter->actual[meter->first_tap + number].data;
  for (size_t row = 0; row < (size_t)wick_size(node); row += g->channels)
    for (size_t c = 0; c < g->channels; c++) {
      float factor = g->factors ? g->factors[c] : 1;
      float x = expected[row + c] * factor, y = actual[row + c];
      x = wick_clamp_to(x, g->matters);
      if (!(fabsf(x) < WICK_HUGE && fabsf(y) < WICK_HUGE))
        continue;
      bool is_clipped = x < g->reach.low || x > g->reach.high;
      /* An input is tapped before it is rounded. */
      if (WICK_IS(node, input) && quant.scale != 0)
        y = quant.scale * (float)(wick_quantize_value(y, quant) - quant.zero_point);
      g->clipped += is_clipped;
      g->signal[c] += pow((double)x / factor, 2);
      g->noise[c] += pow(((double)x - y) / factor, 2);
    }
  g->elements += (size_t)wick_size(node);
}

void wick_meter_sample(wick_layer_meter *meter, const wick_sample *sample) {
  wick_context *step = wick_context_child(meter->ctx);
  meter->actual = wick_run_trial(step, meter->trial, sample);
  wick_evaluate_sample(meter->evaluator, sample, compare_layer, meter);
  wick_context_destroy(step);
}

static int ascending(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static int in_graph_order(const void *a, const void *b) {
  size_t x = ((const wick_layer_error *)a)->node->id, y = ((const wick_layer_error *)b)->node->id;
  return (x > y) - (x < y);
}

void wick_read_meter(wick_context *ctx, const wick_layer_meter *meter, wick_accuracy *accuracy) {
  for (const layer_sums *g = meter->sums; g < meter->sums + meter->layers.list.count; g++) {
    if (g->elements == 0 && wick_size(g->layer->last) > 0)
      continue; /* its method was not called */
    double *each = WICK_NEW(meter->ctx, double, g->channels);
    double signal = 0, noise = 0;
    size_t live = 0;
    for (size_t c = 0; c < g->channels; c++) {
      signal += g->signal[c];
      noise += g->noise[c];
      if (g->signal[c] > 0)
        each[live++] = wick_sqnr(g->signal[c], g->noise[c]);
    }
    qsort(each, live, sizeof *each, ascending);
    WICK_PUSH(ctx, &accuracy->layers,
              (wick_layer_error){g->layer->last, g->layer->origin, wick_sqnr(signal, noise),
                                 live ? each[(live - 1) / 2] : wick_sqnr(signal, noise),
                                 (double)g->clipped / (double)WICK_MAX(g->elements, 1)});
  }
  if (accuracy->layers.count)
    qsort(accuracy->layers.items, accuracy->layers.count, sizeof(wick_layer_error), in_graph_order);
}
