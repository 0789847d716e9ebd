/* Results whose length depends on the data, but has a bound. They are padded to it, and may pass
 * only through operators that keep the padding at the end and out of the other rows. */
#include <math.h>

#include "base/text.h"
#include "base/warnings.h"
#include "compiler/import/torch/formula.h"
#include "compiler/import/torch/importer.h"
#include "compiler/import/words.h"
#include "compiler/ir/compose.h"

/* These pad their results, and take padded operands. A result has at most as many rows as the
 * arguments named here have elements, once they are broadcast. */
typedef struct source {
  const char *names, *bound_by[2];
} source;

static const source sources[] = {
    {"torchvision::nms", {"scores"}},
    {"nonzero nonzero_numpy argwhere _unique _unique2 unique_dim unique_consecutive", {"self"}},
    {"where", {"condition"}},
    {"masked_select", {"self", "mask"}},
    {"index", {"indices"}},
};

static const char row_by_row[] =
    "index slice select unbind squeeze unsqueeze cat concat stack "
    "to _to_copy clone contiguous alias detach "
    "add sub rsub mul div neg abs round floor ceil exp sigmoid "
    "clamp clip clamp_min clamp_max minimum maximum where eq ne lt le gt ge "
    "__and__ __or__ bitwise_and bitwise_or bitwise_not logical_and logical_or logical_not";

static bool is_among(const wick_import_step *step, const char *names) {
  return step->kind == WICK_STEP_OPERATOR && wick_is_among(step->name, names);
}

/* NULL if the operator never pads. */
static const source *source_of(const wick_import_step *step) {
  for (size_t i = 0; i < WICK_COUNT(sources); i++)
    if (is_among(step, sources[i].names))
      return &sources[i];
  return NULL;
}

static const char *length_formula(const wick_scope *scope, const wick_pt2_arg *arg) {
  if (arg->kind != WICK_PT2_TENSOR)
    return NULL;
  const wick_pt2_meta *meta = wick_pt2_meta_of(scope->b->ctx, scope->analysis->graph, arg->text);
  return meta->rank > 0 ? meta->sizes[0].formula : NULL;
}

wick_padded *wick_padding_of(const wick_scope *scope, const wick_pt2_arg *arg) {
  const char *formula = length_formula(scope, arg);
  return formula ? wick_map_get(&scope->importer->padded, formula) : NULL;
}

static _Noreturn void refuse(const wick_scope *scope, const wick_import_step *step) {
  WICK_REFUSE(scope,
              "%s is not supported on a result whose length depends on the data; return that "
              "result, which comes with a count, and do this step outside the model",
              step->node->origin.op);
}

static wick_pt2_args results_of(const wick_scope *scope, const wick_import_step *step) {
  return wick_flatten_args(scope->importer->scratch, step->node->outputs);
}

/* Of the first result. NULL if that has a fixed length. */
static const char *result_formula(const wick_scope *scope, const wick_import_step *step) {
  wick_pt2_args results = results_of(scope, step);
  return results.count ? length_formula(scope, results.items) : NULL;
}

static wick_padded *pad_result(wick_scope *scope, const wick_import_step *step, int64_t bound) {
  const char *formula = result_formula(scope, step);
  if (!formula || scope->b->graph != scope->importer->graph)
    refuse(scope, step);
  wick_padded *padded = WICK_NEW(scope->importer->scratch, wick_padded, 1);
  padded->bound = bound;
  wick_map_put(&scope->importer->padded, formula, padded);
  return padded;
}

/* Whether the first result's length is one that neither an input nor an operand sets. PyTorch
 * knows that two results of one mask are equally long, so the length need not be new. */
static bool finds_its_length(const wick_scope *scope, const wick_import_step *step,
                             wick_pt2_args operands) {
  const char *formula = result_formula(scope, step);
  if (!formula || !isnan(wick_evaluate_formula(&scope->importer->symbols, formula, NULL)))
    return false;
  WICK_EACH(operand, operands)
    if (wick_same(formula, length_formula(scope, operand)))
      return false;
  return true;
}

static void import_source(wick_scope *scope, const wick_import_step *step,
                          const char *const bound_by[2], const wick_padded *given) {
  wick_shape shape = WICK_SCALAR_SHAPE;
  for (int i = 0; i < 2 && bound_by[i]; i++) {
    const wick_pt2_arg *arg = wick_find_arg(step->node, bound_by[i]);
    if (arg && arg->kind == WICK_PT2_LIST && arg->list.count)
      arg = arg->list.items;
    if (!arg)
      wick_import_damaged(scope, "a tensor is missing");
    wick_shape own = wick_scope_type(scope, arg).shape;
    if (given && i > 0 && own.rank != shape.rank) /* the padding might leave the first axis */
      refuse(scope, step);
    shape = wick_joint_shape(shape, own);
  }
  wick_padded *padded = pad_result(scope, step, wick_elements(shape));
  padded->count = wick_import_operator(scope, step, given ? given->count : NULL);
  if (!padded->count) /* the result has no elements */
    refuse(scope, step);
}

/* `otherwise` if it is omitted, and -1 if it is not a plain integer. */
static int64_t integer_arg(const wick_pt2_node *node, const char *name, int64_t otherwise) {
  const wick_pt2_arg *arg = wick_find_arg(node, name);
  return !arg ? otherwise : arg->kind == WICK_PT2_INT ? arg->integer : -1;
}

/* x[:end] */
static void pad_head(wick_scope *scope, const wick_import_step *step, const wick_padded *whole) {
  int64_t end = integer_arg(step->node, "end", whole->bound);
  if (integer_arg(step->node, "start", 0) != 0 || integer_arg(step->node, "step", 1) != 1 ||
      end < 0)
    refuse(scope, step);
  const char *formula = result_formula(scope, step);
  if (formula && wick_map_get(&scope->importer->padded, formula))
    return;
  wick_padded *head = pad_result(scope, step, WICK_MIN(end, whole->bound));
  head->count = wick_clamp(scope->b, whole->count, 0, (double)head->bound);
}

static void require_row_by_row(wick_scope *scope, const wick_import_step *step,
                               const wick_padded *padded) {
  const wick_pt2_node *node = step->node;
  if (!is_among(step, row_by_row))
    refuse(scope, step);
  int rank = is_among(step, "slice") ? wick_scope_type(scope, node->inputs.items).shape.rank : 0;
  if (rank > 0 && integer_arg(node, "dim", 0) % rank == 0) {
    pad_head(scope, step, padded);
    return;
  }
  wick_pt2_args results = results_of(scope, step);
  WICK_EACH(result, results)
    if (wick_padding_of(scope, result) != padded)
      refuse(scope, step);
}

/* x[indices], where negative ones count from the last row that is not padding. */
static void index_rows(wick_scope *scope, const wick_import_step *step, wick_pt2_args operands) {
  if (operands.count != 2)
    refuse(scope, step);
  wick_import_operator(scope, step, wick_padding_of(scope, operands.items)->count);
}

bool wick_import_padded(wick_scope *scope, const wick_import_step *step) {
  const source *from = source_of(step);
  if (step->kind == WICK_STEP_SKIP || step->kind == WICK_STEP_BLOCK ||
      (!from && !scope->importer->padded.count))
    return false;
  wick_pt2_args operands = wick_flatten_args(scope->importer->scratch, step->node->inputs);
  const wick_padded *given = NULL;
  WICK_EACH(operand, operands)
    if (wick_padding_of(scope, operand))
      given = wick_padding_of(scope, operand);
  if (from && finds_its_length(scope, step, operands)) {
    import_source(scope, step, from->bound_by, given);
    return true;
  }
  if (given && is_among(step, "index") && wick_padding_of(scope, operands.items)) {
    index_rows(scope, step, operands);
    return true;
  }
  WICK_EACH(operand, operands)
    if (wick_padding_of(scope, operand))
      require_row_by_row(scope, step, wick_padding_of(scope, operand));
  return false;
}

void wick_output_counts(wick_scope *scope) {
  wick_builder *b = scope->b;
  const wick_pt2 *model = scope->importer->model;
  for (size_t i = 0; i < model->graph.outputs.count; i++) {
    wick_padded *padded = wick_padding_of(scope, &model->graph.outputs.items[i]);
    if (!padded || padded->is_output || model->outputs[i].role != WICK_PT2_USER)
      continue;
    padded->is_output = true;
    b->origin = padded->count->origin;
    const char *name = wick_format(b->ctx, "output_%zu", b->graph->outputs.count);
    wick_output(b, name, padded->count);
    wick_warn(b->ctx, (wick_concern){WICK_SPOILS_NOTHING, b->origin},
              "the length of this result depends on the data, so it is padded to %lld rows, and "
              "a further output, '%s', says how many of them count",
              (long long)padded->bound, name);
  }
}
