/* --quant, --quant-override and --effort. */
#include <string.h>

#include "base/suggest.h"
#include "base/text.h"
#include "compiler/quantize/quantizer.h"
#include "compiler/quantize/stage.h"

const char wick_kept_in_float[] = "--quant-override keeps it in float; override it with 16-bit";

typedef struct setting {
  const char *name;
  int activation_bits, weight_bits; /* 0 leaves them as they are */
  bool per_tensor, is_float;
} setting;

static const setting settings[] = {
    {"a8w8", 8, 8},
    {"a16w8", 16, 8},
    {"a8w4", 8, 4},
    {"16-bit", 16},
    {"per-tensor", .per_tensor = true},
    {"float", .is_float = true},
};
enum { SCHEMES = 3 };

/* NULL unless it is among the first `count`. */
static const setting *setting_named(const char *name, size_t count) {
  for (size_t i = 0; i < count; i++)
    if (wick_same(settings[i].name, name))
      return &settings[i];
  return NULL;
}

static const setting *scheme_of(const wick_compilation *c) {
  const char *name = c->options->quant;
  const setting *scheme = name ? setting_named(name, SCHEMES) : settings;
  if (!scheme)
    wick_fail(c->ctx, WICK_BAD_OPTION, "--quant takes a8w8, a16w8 or a8w4, not '%s'", name);
  return scheme;
}

wick_effort wick_effort_of(const wick_compilation *c) {
  static const char *const names[] = {"fast", "normal", "high"};
  const char *name = c->options->effort ? c->options->effort : "normal";
  for (size_t i = 0; i < WICK_COUNT(names); i++)
    if (wick_same(names[i], name))
      return (wick_effort)i;
  wick_fail(c->ctx, WICK_BAD_OPTION, "--effort takes fast, normal or high, not '%s'", name);
}

typedef struct override {
  const char *pattern;
  const setting *setting;
} override;

static override override_at(const wick_compilation *c, size_t index) {
  const char *text = c->options->quant_overrides.items[index], *equals = strrchr(text, '=');
  const setting *found = equals ? setting_named(equals + 1, WICK_COUNT(settings)) : NULL;
  if (!found || equals == text)
    wick_fail(c->ctx, WICK_BAD_OPTION,
              "--quant-override takes MODULE=SETTING, where the setting is 16-bit, per-tensor, "
              "float, a8w8, a16w8 or a8w4; not '%s'",
              text);
  return (override){wick_substring(c->ctx, text, (size_t)(equals - text)), found};
}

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
static setting setting_of(const wick_compilation *c, const wick_node *node, bool *fixes_weights) {
  setting all = *scheme_of(c);
  for (size_t i = 0; i < c->options->quant_overrides.count; i++) {
    override o = override_at(c, i);
    if (!matches(o.pattern, node->origin))
      continue;
    all.activation_bits =
        o.setting->activation_bits ? o.setting->activation_bits : all.activation_bits;
    all.weight_bits = o.setting->weight_bits ? o.setting->weight_bits : all.weight_bits;
    all.per_tensor |= o.setting->per_tensor;
    all.is_float = o.setting->is_float;
    *fixes_weights |= o.setting->weight_bits || o.setting->per_tensor;
  }
  return all;
}

wick_grid wick_grid_of(const wick_compilation *c, const wick_node *conv, bool *is_fixed) {
  *is_fixed = false;
  setting all = setting_of(c, conv, is_fixed);
  bool is_exact =
      (all.weight_bits == 4 || c->options->min_sqnr > 0) && wick_has_exact_weights(conv);
  *is_fixed |= is_exact;
  /* A depthwise layer has few weights to save on, and suffers most. */
  bool is_depthwise = conv->attrs.groups > 1 && wick_dim(conv->in[1], 1) == 1;
  return (wick_grid){is_exact || is_depthwise ? 8 : all.weight_bits, all.per_tensor};
}

bool wick_may_widen_all(const wick_compilation *c) {
  return c->options->min_sqnr > 0 || scheme_of(c)->activation_bits == 16;
}

int wick_bits_of(const wick_compilation *c, const wick_node *node) {
  return WICK_MAX(node->bits, setting_of(c, node, &(bool){false}).activation_bits);
}

static void require_match(const wick_compilation *c, const char *pattern) {
  wick_suggestion closest = {pattern};
  WICK_EACH_NODE(node, c->graph) {
    if (matches(pattern, node->origin))
      return;
    if (node->origin && node->origin->module)
      wick_consider(&closest, node->origin->module);
    if (node->origin && node->origin->module_type)
      wick_consider(&closest, last_name(node->origin->module_type));
  }
  wick_fail(c->ctx, WICK_BAD_OPTION, "--quant-override: the model has no module or type '%s'; %s",
            pattern, wick_suggestion_text(c->ctx, &closest, "'wick opt --origins' lists them"));
}

void wick_apply_settings(const wick_compilation *c) {
  const wick_compile_options *options = c->options;
  wick_effort_of(c);
  scheme_of(c);
  if (!(options->min_sqnr >= 0))
    wick_fail(c->ctx, WICK_BAD_OPTION, "--min-sqnr takes a positive number of dB, such as 25");
  if (!wick_is_quantized_target(&c->target)) {
    if (options->quant || options->quant_overrides.count || options->min_sqnr > 0)
      wick_tell(c->ctx, WICK_WARNING,
                "%s computes in float, so --quant, --quant-override and --min-sqnr do nothing",
                c->target.name);
    return;
  }
  for (size_t i = 0; i < options->quant_overrides.count; i++)
    require_match(c, override_at(c, i).pattern);
  for (size_t i = 0; i < options->quant_overrides.count; i++) {
    override o = override_at(c, i);
    WICK_EACH_NODE(node, c->graph) {
      if (!wick_computes(node) || !matches(o.pattern, node->origin))
        continue;
      setting all = setting_of(c, node, &(bool){false});
      if (all.is_float)
        node->fallback = wick_kept_in_float;
      /* A module is only as precise as what it reads. */
      bool widens = o.setting->activation_bits == 16 && all.activation_bits == 16;
      for (int j = -1; j < node->in_count && widens; j++)
        (j < 0 ? node : node->in[j])->bits = 16;
    }
  }
}
