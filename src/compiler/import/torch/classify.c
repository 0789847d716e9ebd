/* Finds a node's descriptor. In-place, `_copy` and out variants share that of the
 * plain operator. */
#include <string.h>

#include "base/text.h"
#include "compiler/import/torch/importer.h"
#include "compiler/import/words.h"

static const struct {
  const char *prefix;
  wick_step_kind kind;
} special_targets[] = {
    {"aten._assert_", WICK_STEP_SKIP},
    {"aten.sym_constrain_range", WICK_STEP_SKIP},
    {"aten._linalg_check_errors.", WICK_STEP_SKIP},
    {"aten._print.", WICK_STEP_SKIP},
    {"profiler.", WICK_STEP_SKIP},
    {"higher_order.wrap_with_set_grad_enabled", WICK_STEP_BLOCK},
    {"higher_order.wrap_with_autocast", WICK_STEP_BLOCK},
    {"higher_order.cond", WICK_STEP_COND},
    {"higher_order.while_loop", WICK_STEP_WHILE},
    {"higher_order.map_impl", WICK_STEP_MAP},
    {"higher_order.scan", WICK_STEP_SCAN},
};

static void index_family(wick_map *index, const wick_aten_op *family) {
  for (const wick_aten_op *op = family; op->names; op++) {
    wick_strings names = wick_split_words(index->ctx, op->names);
    WICK_EACH(name, names) {
      if (wick_map_get(index, *name))
        wick_fail(index->ctx, WICK_INTERNAL, "two decompositions claim '%s'", *name);
      wick_map_put(index, *name, (void *)op);
    }
  }
}

wick_map wick_aten_index(wick_context *ctx) {
  wick_map index = {ctx};
  for (const wick_aten_op *const *family = wick_aten_families; *family; family++)
    index_family(&index, *family);
  index_family(&index, wick_strided_family);
  return index;
}

const wick_pt2_arg *wick_find_arg(const wick_pt2_node *node, const char *names) {
  for (const char *name = names; *name; name += *name == '|') {
    size_t length = strcspn(name, "|");
    WICK_EACH(arg, node->inputs)
      if (arg->kind != WICK_PT2_NONE && strncmp(arg->name, name, length) == 0 && !arg->name[length])
        return arg;
    name += length;
  }
  return NULL;
}

static const char *without_suffix(wick_context *ctx, const char *name, const char *suffix) {
  if (!wick_ends_with(name, suffix))
    return NULL;
  return wick_substring(ctx, name, strlen(name) - strlen(suffix));
}

/* "add" for "add_", and "__and__" for "__iand__". */
static const char *out_of_place(wick_context *ctx, const char *name) {
  if (!wick_ends_with(name, "__"))
    return without_suffix(ctx, name, "_");
  return wick_starts_with(name, "__i") ? wick_format(ctx, "__%s", name + 3) : NULL;
}

static bool look_up(const wick_map *index, const char *name, const char *overload,
                    wick_import_step *step) {
  if (!name)
    return false;
  step->op = wick_map_get(index, wick_format(index->ctx, "%s.%s", name, overload));
  if (!step->op)
    step->op = wick_map_get(index, name);
  if (!step->op)
    return false;
  step->kind = WICK_STEP_OPERATOR;
  step->name = name;
  step->aliasing = step->op->aliasing;
  return true;
}

/* Whatever its schema says, an einsum of one tensor that sums over nothing returns a view. */
static const wick_pt2_arg *rearranged_by_einsum(const wick_pt2_node *node) {
  const wick_pt2_arg *equation = wick_find_arg(node, "equation");
  if (!equation || equation->kind != WICK_PT2_STRING || strchr(equation->text, ','))
    return NULL;
  const char *arrow = strstr(equation->text, "->");
  for (const char *label = equation->text; *label && label != arrow; label++) {
    bool summed = arrow ? !strchr(arrow, *label) : *label != '.' && strchr(label + 1, *label);
    if (summed && *label != ' ')
      return NULL;
  }
  return wick_find_arg(node, "tensors");
}

static void classify_operator(const wick_map *index, wick_import_step *step) {
  wick_context *ctx = index->ctx;
  const wick_pt2_node *node = step->node;
  const char *target = node->origin.op, *first = strchr(target, '.'), *last = strrchr(target, '.');
  if (first == last)
    return;
  const char *name = wick_substring(ctx, first + 1, (size_t)(last - first - 1));
  if (!wick_starts_with(target, "aten."))
    name = wick_format(ctx, "%.*s::%s", (int)(first - target), target, name);
  const wick_pt2_arg *out = wick_find_arg(node, "out");
  const char *plain = without_suffix(ctx, last + 1, "_out");
  const char *overload = plain ? plain : wick_same(last + 1, "out") ? "default" : last + 1;

  bool in_place = out_of_place(ctx, name) && node->inputs.count > 0;
  if (look_up(index, name, overload, step) ||
      (in_place && look_up(index, out_of_place(ctx, name), overload, step))) {
    /* An in-place view, such as t_(), changes a shape and no memory. */
    if (in_place && step->aliasing == WICK_FRESH)
      step->target = &node->inputs.items[0];
  } else if (look_up(index, without_suffix(ctx, name, "_copy"), overload, step)) {
    step->aliasing = WICK_FRESH;
  }
  if (step->aliasing != WICK_FRESH && node->inputs.count > 0)
    step->source = &node->inputs.items[0];
  if (wick_same(name, "einsum")) {
    step->source = rearranged_by_einsum(node);
    step->aliasing = step->source ? WICK_ALIASES : WICK_FRESH;
  }
  if (out)
    step->target = out;
  if (step->target && step->target->kind != WICK_PT2_TENSOR)
    step->kind = WICK_STEP_UNKNOWN;
}

/* A check or a print, once decomposed, gives nothing but a token that keeps its order. */
static bool gives_only_a_token(const wick_pt2_node *node) {
  return wick_same(node->origin.op, "higher_order.with_effects") && node->outputs.count == 2 &&
         node->outputs.items[1].kind == WICK_PT2_NONE;
}

wick_import_step wick_classify_node(const wick_map *index, const wick_pt2_node *node) {
  wick_import_step step = {node};
  for (size_t i = 0; i < WICK_COUNT(special_targets); i++)
    if (wick_starts_with(node->origin.op, special_targets[i].prefix))
      return (wick_import_step){node, special_targets[i].kind};
  if (gives_only_a_token(node))
    step.kind = WICK_STEP_SKIP;
  else if (node->outputs.count == 1 && node->outputs.items[0].kind == WICK_PT2_SYMBOL)
    step.kind = WICK_STEP_NUMBER;
  else
    classify_operator(index, &step);
  return step;
}
