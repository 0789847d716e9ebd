#include "compiler/quantize/overrides.h"

#include <string.h>

#include "base/suggest.h"
#include "base/text.h"
#include "base/warnings.h"
#include "compiler/ir/ops/ops.h"
#include "compiler/quantize/given.h"
#include "compiler/target/windows.h"

/* Whether `path` is that module or lies within it. A star stands for any part of one name. */
static bool is_within(const char *pattern, const char *path) {
  if (*pattern == '*')
    return is_within(pattern + 1, path) || (*path && *path != '.' && is_within(pattern, path + 1));
  if (!*pattern)
    return !*path || *path == '.';
  return *pattern == *path && is_within(pattern + 1, path + 1);
}

static const char *last_name(const char *path) {
  const char *dot = strrchr(path, '.');
  return dot ? dot + 1 : path;
}

static bool matches(const char *pattern, const wick_origin *origin) {
  if (!origin)
    return false;
  const char *type = origin->module_type;
  bool is_torchs = wick_starts_with(pattern, "nn.") || wick_starts_with(pattern, "torch.nn.");
  return (origin->module && is_within(pattern, origin->module)) ||
         (origin->node && wick_same(pattern, origin->node)) ||
         (type && (wick_same(pattern, type) ||
                   wick_same(is_torchs ? last_name(pattern) : pattern, last_name(type))));
}

/* The scheme with all that applies to the node, of which the later wins. */
static wick_precision precision_of(const wick_quant_settings *settings, const wick_node *node,
                                   bool *fixes_weights) {
  wick_precision all = settings->scheme;
  WICK_EACH(override, settings->overrides) {
    const wick_precision *own = &override->precision;
    if (!matches(override->pattern, node->origin))
      continue;
    all.activation_bits = own->activation_bits ? own->activation_bits : all.activation_bits;
    all.weight_bits = own->weight_bits ? own->weight_bits : all.weight_bits;
    all.per_tensor |= own->per_tensor;
    all.is_float = own->is_float;
    *fixes_weights |= own->weight_bits || own->per_tensor;
  }
  return all;
}

const char wick_rotation_op[] = "rotation";

/* A tied table is stored uncompressed, so coarser weights would save nothing. A rotation is Wick's
 * own layer, and all of the model's signal passes through it. */
static bool needs_finest_weights(const wick_node *conv) {
  WICK_EACH(user, conv->in[1]->users)
    if (WICK_IS(*user, take))
      return true;
  return conv->origin && conv->origin->op == wick_rotation_op;
}

wick_weight_format wick_weight_format_of(const wick_quant_settings *settings, const wick_node *conv,
                                         bool *is_fixed) {
  *is_fixed = needs_finest_weights(conv);
  if (*is_fixed)
    return (wick_weight_format){8};
  wick_precision all = precision_of(settings, conv, is_fixed);
  bool is_exact = (all.weight_bits == 4 || settings->min_sqnr > 0) && wick_has_exact_weights(conv);
  *is_fixed |= is_exact;
  /* A depthwise layer has few weights to save on, and suffers most. */
  bool is_depthwise = wick_is_depthwise_conv(conv);
  return (wick_weight_format){is_exact || is_depthwise ? 8 : all.weight_bits, all.per_tensor};
}

bool wick_may_widen_all(const wick_quant_settings *settings) {
  return settings->min_sqnr > 0 || settings->scheme.activation_bits == 16;
}

int wick_bits_of(const wick_quant_settings *settings, const wick_node *node) {
  return WICK_MAX(node->bits, precision_of(settings, node, &(bool){false}).activation_bits);
}

static void require_match(wick_context *ctx, const wick_graph *graph, const char *pattern) {
  wick_suggestion closest = {pattern};
  WICK_EACH_NODE(node, graph) {
    if (matches(pattern, node->origin))
      return;
    if (node->origin && node->origin->module)
      wick_consider(&closest, node->origin->module);
    if (node->origin && node->origin->module_type)
      wick_consider(&closest, last_name(node->origin->module_type));
  }
  wick_fail(ctx, WICK_BAD_OPTION, "--quant-override: the model has no module or type '%s'; %s",
            pattern, wick_suggestion_text(ctx, &closest, "'wick opt --origins' lists them"));
}

static void mark(const wick_quant_settings *settings, const wick_override *override,
                 wick_node *node) {
  wick_precision all = precision_of(settings, node, &(bool){false});
  if (all.is_float)
    node->placement = wick_fall_back(WICK_KEPT_IN_FLOAT, "--quant-override keeps it in float",
                                     "override it with 16-bit");
  if (override->precision.activation_bits != 16 || all.activation_bits != 16)
    return;
  /* A module is only as precise as what it reads. */
  node->bits = 16;
  for (int i = 0; i < node->in_count; i++)
    node->in[i]->bits = 16;
}

void wick_mark_overrides(wick_context *ctx, wick_graph *graph,
                         const wick_quant_settings *settings) {
  graph->precision = settings;
  WICK_EACH(override, settings->overrides) {
    require_match(ctx, graph, override->pattern);
    WICK_EACH_NODE(node, graph)
      if (wick_computes(node) && matches(override->pattern, node->origin))
        mark(settings, override, node);
  }
}

/* ---- Overrides that come to nothing ---- */

/* What the passes left of the nodes that an override names. */
typedef struct survivors {
  size_t all, in_float, with_weights, as_asked;
} survivors;

static survivors count_survivors(const wick_graph *graph, const wick_override *override) {
  const wick_precision *asked = &override->precision;
  survivors found = {0};
  WICK_EACH_NODE(node, graph) {
    if (!wick_computes(node) || !matches(override->pattern, node->origin))
      continue;
    found.all++;
    found.in_float += wick_falls_back(node);
    if (!wick_needs_weights(node))
      continue;
    found.with_weights++;
    found.as_asked +=
        wick_weight_format_of(graph->precision, node, &(bool){false}).bits == asked->weight_bits;
  }
  return found;
}

static bool keeps_any_in_float(const wick_graph *graph) {
  WICK_EACH_NODE(node, graph)
    if (wick_falls_back(node) && wick_computes(node) &&
        node->placement.reason == WICK_KEPT_IN_FLOAT)
      return true;
  return false;
}

/* NULL if it takes effect. 16 bits pass to whatever takes the place of a module's nodes, and float
 * nodes merge only with each other. */
static const char *why_idle(const wick_graph *graph, const wick_override *override) {
  static const char vanished[] = "nothing is left of the module, which was folded into a constant "
                                 "or a neighbouring layer; override that layer";
  const wick_precision *asked = &override->precision;
  survivors left = count_survivors(graph, override);
  if (asked->is_float && left.all)
    return left.in_float ? NULL : "a later override covers all of the module";
  if (asked->is_float)
    return keeps_any_in_float(graph) ? NULL : vanished;
  if (wick_has_given_scales(graph))
    return "the model is quantized already, and keeps the scales and weights that it has";
  if (!left.all)
    return asked->activation_bits == 16 ? NULL : vanished;
  if (left.in_float == left.all)
    return "the module runs on the CPU, in float";
  if ((asked->per_tensor || asked->weight_bits == 4) && !left.with_weights)
    return "the module has no weights on the NPU";
  if (asked->weight_bits == 4 && !left.as_asked)
    return "its weights keep 8 bits, as they are depthwise, exact or tied, or by a later override";
  return NULL;
}

void wick_warn_of_idle_overrides(wick_graph *graph) {
  if (!graph->precision || graph->recipe_version)
    return;
  WICK_EACH(override, graph->precision->overrides) {
    const char *reason = why_idle(graph, override);
    if (reason)
      wick_warn(graph->ctx, (wick_concern){WICK_SPOILS_NOTHING},
                "--quant-override %s does not take effect: %s", override->text, reason);
  }
}
