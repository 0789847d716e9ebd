/* A recipe costs flash, so it is terse: a version, the options that shape the graph, the edits, a
 * fingerprint, the smoothed convolutions, the gains, and for each float value a byte of flags and
 * what those call for. */
#include "compiler/search/recipe.h"

#include <math.h>
#include <string.h>
#include <xxhash.h>

#include "base/map.h"
#include "base/text.h"
#include "compiler/ir/ops/ops.h"

enum { VERSION = 3 };
enum { NO_SCALE, OPERANDS_SCALE, NARROW, WIDE, KIND = 3 };
enum { LOW_SATURATES = 4, HIGH_SATURATES = 8, JOINS_IN_FLOAT = 16, FOUR_BITS = 0x80 };

static const size_t stored_lists[] = {
    offsetof(wick_compile_options, input_shapes), offsetof(wick_compile_options, io),
    offsetof(wick_compile_options, layout),       offsetof(wick_compile_options, input_mean),
    offsetof(wick_compile_options, input_std),    offsetof(wick_compile_options, quant_overrides),
    offsetof(wick_compile_options, io_scales),    offsetof(wick_compile_options, io_ties),
};
enum { LISTS_IN_VERSION_1 = 6 };

/* Version 1 had another hash, of only the start of each constant. */
static uint64_t hash_for(int version, const void *data, size_t size, uint64_t seed) {
  enum { HASHED_AT_FIRST = 256 };
  return version == 1 ? wick_hash(data, WICK_MIN(size, HASHED_AT_FIRST), seed)
                      : XXH3_64bits_withSeed(data, size, seed);
}

static uint32_t fingerprint_for(int version, const wick_graph *graph) {
  uint64_t hash = 0;
  WICK_EACH_NODE(node, graph) {
    const wick_shape *shape = &node->type.shape;
    hash = hash_for(version, node->op->name, strlen(node->op->name), hash);
    hash = hash_for(version, shape->dims, (size_t)shape->rank * sizeof *shape->dims, hash);
    if (WICK_IS(node, constant))
      hash = hash_for(version, node->attrs.tensor.data, wick_type_bytes(node->type), hash);
  }
  return (uint32_t)hash;
}

uint32_t wick_fingerprint(const wick_graph *graph) {
  return fingerprint_for(VERSION, graph);
}

static void put_byte(wick_text *out, int value) {
  wick_append(out, &(uint8_t){(uint8_t)value}, 1);
}

static void put_word(wick_text *out, uint32_t word) {
  wick_append(out, &word, sizeof word);
}

/* Empty if there is none, which no option's value is. */
static void put_text(wick_text *out, const char *text) {
  wick_append(out, text ? text : "", text ? strlen(text) + 1 : 1);
}

static int kind_of(const wick_node *node) {
  if (node->quant.scale == 0 || WICK_IS(node, constant))
    return NO_SCALE;
  if (node->in_count && wick_quant_equal(node->quant, node->in[0]->quant))
    return OPERANDS_SCALE;
  return node->quant.dtype == WICK_I16 ? WIDE : NARROW;
}

static void put_value(wick_text *out, const wick_node *node, const wick_choice *choice) {
  int kind = kind_of(node);
  put_byte(out, kind | choice->low_saturates * LOW_SATURATES |
                    choice->high_saturates * HIGH_SATURATES |
                    choice->joins_in_float * JOINS_IN_FLOAT);
  if (kind >= NARROW)
    wick_append(out, &node->quant.scale, sizeof(float));
  if (kind == NARROW)
    put_byte(out, node->quant.zero_point - INT8_MIN);
  if (WICK_IS(node, constant) && (choice->low_saturates || choice->high_saturates))
    wick_append(out, &choice->range, sizeof choice->range);
  if (wick_needs_weights(node))
    put_byte(out, choice->format.step | (choice->format.bits == 4 ? FOUR_BITS : 0));
}

wick_bytes wick_record_options(wick_context *ctx, const wick_compile_options *options) {
  wick_text out = {ctx};
  put_text(&out, options->quant);
  put_text(&out, options->effort);
  for (size_t i = 0; i < WICK_COUNT(stored_lists); i++) {
    const wick_strings *list = (const void *)((const char *)options + stored_lists[i]);
    for (size_t item = 0; item <= list->count; item++)
      put_text(&out, item < list->count ? list->items[item] : NULL);
  }
  return (wick_bytes){(const uint8_t *)out.data, out.size};
}

static void put_edits(wick_text *out, wick_edits edits) {
  put_word(out, (uint32_t)edits.count);
  WICK_EACH(edit, edits) {
    put_byte(out, (int)edit->kind);
    put_word(out, edit->position);
    if (edit->kind == WICK_EDIT_SPLITS_NEURONS) {
      put_word(out, edit->count);
      wick_append(out, edit->channels, edit->count * sizeof *edit->channels);
    }
    if (!wick_edit_scales(edit))
      continue;
    put_byte(out, (int)edit->axis);
    put_word(out, edit->count);
    wick_append(out, edit->middles, edit->count * sizeof(float));
    wick_append(out, edit->radii, edit->count * sizeof(float));
  }
}

wick_bytes wick_write_recipe(wick_context *ctx, const wick_recipe_head *head, const wick_fit *fit,
                             const wick_graph *quantized) {
  wick_text out = {ctx};
  put_byte(&out, VERSION);
  wick_append(&out, head->options.data, head->options.size);
  put_edits(&out, head->edits);
  put_word(&out, head->fingerprint);
  put_word(&out, (uint32_t)head->smoothed.count);
  WICK_EACH(position, head->smoothed)
    put_word(&out, *position);
  put_byte(&out, fit->gain_count > 0);
  if (fit->gain_count)
    wick_append(&out, fit->gains, fit->gain_count);
  WICK_EACH_NODE(node, quantized)
    if (node->type.dtype == WICK_F32)
      put_value(&out, node, &fit->choices[node->id]);
  return (wick_bytes){(const uint8_t *)out.data, out.size};
}

typedef struct reader {
  wick_context *ctx;
  wick_bytes rest;
} reader;

static void require(const reader *in, bool holds) {
  if (!holds)
    wick_fail(in->ctx, WICK_BAD_INPUT,
              "the program's table of layers is damaged; compile it again");
}

static const uint8_t *take(reader *in, size_t size) {
  require(in, size <= in->rest.size);
  in->rest = (wick_bytes){in->rest.data + size, in->rest.size - size};
  return in->rest.data - size;
}

static uint32_t take_word(reader *in) {
  uint32_t word;
  memcpy(&word, take(in, sizeof word), sizeof word);
  return word;
}

static const char *take_text(reader *in) {
  const uint8_t *end = memchr(in->rest.data, 0, in->rest.size);
  require(in, end);
  const char *text = (const char *)take(in, (size_t)(end - in->rest.data) + 1);
  return text[0] ? text : NULL;
}

static void take_options(reader *in, int version, wick_compile_options *options) {
  options->quant = take_text(in);
  options->effort = take_text(in);
  for (size_t i = 0; i < (version == 1 ? LISTS_IN_VERSION_1 : WICK_COUNT(stored_lists)); i++) {
    WICK_LIST(const char *) items = {0};
    for (const char *item = take_text(in); item; item = take_text(in))
      WICK_PUSH(in->ctx, &items, item);
    *(wick_strings *)(void *)((char *)options + stored_lists[i]) =
        (wick_strings){items.items, items.count};
  }
}

static const float *take_floats(reader *in, size_t count) {
  return wick_duplicate(in->ctx, take(in, count * sizeof(float)), count * sizeof(float));
}

static wick_edits take_edits(reader *in) {
  wick_edits edits = {0};
  for (uint32_t left = take_word(in); left > 0; left--) {
    int kind = *take(in, 1);
    require(in, kind < WICK_EDIT_KINDS);
    wick_edit edit = {(wick_edit_kind)kind, take_word(in)};
    if (edit.kind == WICK_EDIT_SPLITS_NEURONS) {
      edit.count = take_word(in);
      size_t size = edit.count * sizeof *edit.channels;
      edit.channels = wick_duplicate(in->ctx, take(in, size), size);
    }
    if (wick_edit_scales(&edit)) {
      edit.axis = *take(in, 1);
      edit.count = take_word(in);
      edit.middles = take_floats(in, edit.count);
      edit.radii = take_floats(in, edit.count);
    }
    WICK_PUSH(in->ctx, &edits, edit);
  }
  return edits;
}

static void take_value(reader *in, wick_node *node, wick_choice *choice) {
  int flags = *take(in, 1), kind = flags & KIND;
  choice->low_saturates = flags & LOW_SATURATES;
  choice->high_saturates = flags & HIGH_SATURATES;
  if (flags & JOINS_IN_FLOAT)
    wick_join_in_float(node);
  wick_quant quant = {kind == WIDE ? WICK_I16 : WICK_I8};
  if (kind >= NARROW)
    memcpy(&quant.scale, take(in, sizeof(float)), sizeof(float));
  if (kind == NARROW)
    quant.zero_point = *take(in, 1) + INT8_MIN;
  if (kind == OPERANDS_SCALE && node->in_count)
    quant = node->in[0]->quant;
  require(in, kind == NO_SCALE ? WICK_IS(node, constant) || !wick_is_delegated(node)
                               : quant.scale > 0 && isfinite(quant.scale));
  if (kind != NO_SCALE && node->quant.scale == 0)
    node->quant = quant;
  if (WICK_IS(node, constant) && (choice->low_saturates || choice->high_saturates)) {
    memcpy(&choice->range, take(in, sizeof choice->range), sizeof choice->range);
    wick_clamp_constant(in->ctx, node, choice->range);
  }
  if (wick_needs_weights(node)) {
    int byte = *take(in, 1);
    wick_weight_format format = {byte & FOUR_BITS ? 4 : 8, byte & ~FOUR_BITS};
    wick_attach_weights(in->ctx, node,
                        wick_quantize_weights(in->ctx, node, format, (wick_moments){0}));
  }
}

wick_recipe *wick_read_recipe(wick_context *ctx, wick_bytes bytes) {
  reader in = {ctx, bytes};
  int version = *take(&in, 1);
  if (version < 1 || version > VERSION)
    return NULL;
  wick_recipe *recipe = WICK_NEW(ctx, wick_recipe, 1);
  recipe->version = version;
  take_options(&in, version, &recipe->options);
  recipe->rest = in.rest;
  return recipe;
}

const wick_fit *wick_follow_recipe(wick_context *ctx, const wick_recipe *recipe,
                                   const wick_method *method) {
  reader in = {ctx, recipe->rest};
  wick_edits edits = recipe->version > 1 ? take_edits(&in) : (wick_edits){0};
  require(&in, method->simplified);
  wick_graph *plain =
      edits.count ? wick_apply_edits(ctx, method->simplified, edits) : method->graph;
  if (!plain || take_word(&in) != fingerprint_for(recipe->version, plain))
    return NULL;
  wick_positions smoothed = {0};
  for (uint32_t left = take_word(&in); left > 0; left--)
    WICK_PUSH(ctx, &smoothed, take_word(&in));
  wick_insert_smoothing(plain, smoothed);
  wick_fit fit = {ctx, plain, wick_clone(ctx, plain, NULL),
                  .choices = WICK_NEW(ctx, wick_choice, plain->id_limit)};
  if (*take(&in, 1)) {
    wick_regions regions = wick_find_regions(ctx, fit.graph);
    fit.factors = wick_equalize(fit.graph, regions, take(&in, regions.channels), NULL);
  }
  WICK_EACH_NODE(node, fit.graph)
    if (node->type.dtype == WICK_F32)
      take_value(&in, node, &fit.choices[node->id]);
  wick_attach_tied_rows(fit.graph);
  return wick_duplicate(ctx, &fit, sizeof fit);
}
