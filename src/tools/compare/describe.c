/* A comparison as text and as JSON. */
#include <math.h>
#include <string.h>

#include "base/text.h"
#include "formats/file.h"
#include "formats/json.h"
#include "tools/compare/compare.h"

/* A longer table shows only this many layers: those around the first drift, or the last. */
enum { LONGEST_TABLE = 40 };

static double percent(size_t part, size_t whole) {
  return 100 * (double)part / (double)whole;
}

const char *wick_shortfall_text(wick_context *ctx, const wick_comparison *comparison) {
  double wanted = comparison->options->min_sqnr;
  const wick_figure *worst = comparison->worst;
  if (wanted == 0 || !worst)
    return NULL;
  for (const wick_figure *v = comparison->figures;
       v < comparison->figures + comparison->outputs.count; v++)
    if (v->not_finite)
      return wick_format(ctx, "%s differs in %zu elements that are infinite or NaN; check the data",
                         v->output, v->not_finite);
  if (worst->sqnr >= wanted)
    return NULL;
  return wick_format(ctx, "%s has an SQNR of %.2f dB, less than %g; compile with --min-sqnr",
                     wick_part_text(ctx, worst), worst->sqnr, wanted);
}

static void print_outputs(wick_text *text, const wick_comparison *c) {
  int width = 12;
  for (size_t i = 0; i < c->outputs.count; i++)
    width = WICK_MAX(width, (int)strlen(c->figures[i].output));
  wick_print(text, "%zu sample%s\n\n%-*s %10s %14s %16s\n", c->samples, c->samples == 1 ? "" : "s",
             width, "output", "SQNR", "largest error", "top-1 agreement");
  WICK_EACH(output, c->outputs) {
    const wick_figure *v = &c->figures[output - c->outputs.items];
    wick_print(text, "%-*s %10s %14.4g", width, v->output, wick_sqnr_text(text->ctx, v->sqnr),
               v->largest_error);
    if (output->decisions)
      wick_print(text, " %15.2f%%", percent(output->agreed, output->decisions));
    if (v->not_finite)
      wick_print(text, "  and %zu that differ and are infinite or NaN", v->not_finite);
    wick_print(text, "\n");
    if (v->part)
      wick_print(text, "  That is its worst part: %s. As a whole it has %s.\n", v->part,
                 wick_sqnr_text(text->ctx, v->whole_sqnr));
  }
  if (c->labelled)
    wick_print(text, "\nTop-1 accuracy: %.2f%%, against %.2f%% in float\n",
               percent(c->program_correct, c->labelled), percent(c->float_correct, c->labelled));
}

static const char *name_of(const wick_layer_error *layer) {
  const wick_origin *origin = layer->origin;
  if (!wick_computes(layer->node))
    return layer->node->attrs.name;
  if (origin && origin->module && origin->module[0])
    return origin->module;
  return origin && origin->node ? origin->node : layer->node->op->name;
}

static const char *operator_of(wick_context *ctx, const wick_layer_error *layer) {
  const char *op = layer->origin && wick_computes(layer->node) ? layer->origin->op : NULL;
  if (op && wick_starts_with(op, "com.microsoft."))
    return strrchr(op, '.') + 1;
  const char *dot = op ? strchr(op, '.') : NULL;
  return dot ? wick_substring(ctx, dot + 1, strcspn(dot + 1, ".")) : layer->node->op->name;
}

static const char *type_of(const wick_layer_error *layer) {
  const wick_node *node = layer->node;
  bool is_float = node->quant.scale == 0 || (wick_computes(node) && !wick_is_delegated(node));
  return wick_dtype_name(is_float ? WICK_F32 : node->quant.dtype);
}

static void print_layers(wick_text *text, const wick_comparison *c) {
  wick_context *ctx = text->ctx;
  const wick_layer_error *layers = c->by_layer.layers.items, *drift = c->first_drift;
  size_t count = c->by_layer.layers.count, shown = count, first = 0;
  if (count > LONGEST_TABLE && !c->options->all_layers) {
    size_t centre = drift ? (size_t)(drift - layers) : count;
    shown = LONGEST_TABLE;
    first = WICK_MIN(centre - WICK_MIN(centre, shown / 2), count - shown);
  }
  int width = 5;
  for (size_t i = first; i < first + shown; i++)
    width = WICK_MAX(width, (int)strlen(name_of(&layers[i])));
  wick_print(text, "\n  %-*s  %-12s %4s %9s %9s %8s  %s\n", width, "layer", "operator", "type",
             "SQNR", "channel", "clipped", "source");
  for (const wick_layer_error *layer = layers + first; layer < layers + first + shown; layer++) {
    const char *source = wick_origin_line(ctx, layer->origin);
    wick_print(text, "%c %-*s  %-12.12s %4s %9s %9s %7.2f%%%s%s\n", layer == drift ? '>' : ' ',
               width, name_of(layer), operator_of(ctx, layer), type_of(layer),
               wick_sqnr_text(ctx, layer->sqnr), wick_sqnr_text(ctx, layer->channel_sqnr),
               100 * layer->clipped, source ? "  " : "", source ? wick_base_name(source) : "");
  }
  if (shown < count)
    wick_print(text, "These are %zu of %zu layers; --all-layers shows the rest.\n", shown, count);
  wick_print(text,
             "Layers are rebuilt with the program's scales and plainly rounded weights, on %zu "
             "sample%s.\n\n",
             c->by_layer.samples, c->by_layer.samples == 1 ? "" : "s");
  if (drift)
    wick_print(text, "First layer to drift: %s\n",
               wick_layer_text(ctx, drift->node, drift->origin));
  else
    wick_print(text, "No layer drifts.\n");
}

const char *wick_comparison_text(wick_context *ctx, const wick_comparison *comparison) {
  wick_text text = {ctx};
  print_outputs(&text, comparison);
  if (comparison->no_layers)
    wick_print(&text, "\nThere is no table of layers: %s.\n", comparison->no_layers);
  else
    print_layers(&text, comparison);
  return wick_text_string(&text);
}

/* JSON has no infinity. */
static json_t *decibels(double sqnr) {
  enum { LIMIT = 999 };
  return json_real(fmin(fmax(round(100 * sqnr) / 100, -LIMIT), LIMIT));
}

static json_t *share(size_t part, size_t whole) {
  return whole ? json_real((double)part / (double)whole) : json_null();
}

static void describe_layer(wick_context *ctx, json_t *entry, const wick_layer_error *layer) {
  const wick_origin *origin = layer->origin;
  wick_json_set(ctx, entry, "name", wick_json_string(ctx, name_of(layer)));
  wick_json_set(ctx, entry, "module", wick_json_string(ctx, origin ? origin->module : NULL));
  wick_json_set(ctx, entry, "op", wick_json_string(ctx, operator_of(ctx, layer)));
  wick_json_set(ctx, entry, "source", wick_json_string(ctx, wick_origin_line(ctx, layer->origin)));
  wick_json_set(ctx, entry, "dtype", wick_json_string(ctx, type_of(layer)));
  wick_json_set(ctx, entry, "sqnr", decibels(layer->sqnr));
  wick_json_set(ctx, entry, "channel_sqnr", decibels(layer->channel_sqnr));
  wick_json_set(ctx, entry, "clipped", json_real(layer->clipped));
}

const char *wick_comparison_json(wick_context *ctx, const wick_comparison *c) {
  json_t *root = wick_json_own(ctx, json_object());

  wick_json_set_integer(ctx, root, "samples", c->samples);
  wick_json_set(ctx, root, "sqnr", decibels(c->worst ? c->worst->sqnr : INFINITY));
  wick_json_set(ctx, root, "passed", json_boolean(!wick_shortfall_text(ctx, c)));
  json_t *outputs = wick_json_add_array(ctx, root, "outputs");
  WICK_EACH(output, c->outputs) {
    json_t *entry = wick_json_add_object(ctx, outputs, NULL);
    const wick_figure *v = &c->figures[output - c->outputs.items];
    wick_json_set(ctx, entry, "name", wick_json_string(ctx, v->output));
    wick_json_set(ctx, entry, "sqnr", decibels(v->sqnr));
    wick_json_set(ctx, entry, "worst_part", wick_json_string(ctx, v->part));
    wick_json_set(ctx, entry, "whole_sqnr", decibels(v->whole_sqnr));
    wick_json_set(ctx, entry, "largest_error", json_real(v->largest_error));
    wick_json_set(ctx, entry, "top1_agreement", share(output->agreed, output->decisions));
    wick_json_set_integer(ctx, entry, "not_finite", v->not_finite);
    wick_json_set_integer(ctx, entry, "lost_masks", v->lost_masks);
  }
  wick_json_set(ctx, root, "accuracy", share(c->program_correct, c->labelled));
  wick_json_set(ctx, root, "float_accuracy", share(c->float_correct, c->labelled));
  if (c->first_drift)
    describe_layer(ctx, wick_json_add_object(ctx, root, "first_drift"), c->first_drift);
  else
    wick_json_set(ctx, root, "first_drift", json_null());
  wick_json_set_integer(ctx, root, "layer_samples", c->by_layer.samples);
  json_t *layers = wick_json_add_array(ctx, root, "layers");
  WICK_EACH(layer, c->by_layer.layers)
    describe_layer(ctx, wick_json_add_object(ctx, layers, NULL), layer);
  return wick_format(ctx, "%s\n",
                     wick_json_text(ctx, root, JSON_INDENT(2) | JSON_REAL_PRECISION(7)));
}
