/* Imports one operator: expands it, checks its results, and gives them their aliasing. */
#include <string.h>

#include "base/text.h"
#include "compiler/import/torch/importer.h"
#include "compiler/passes/functionalize.h"

/* Merges axes that are walked as one, and drops those of length 1. Two layouts then are equal
 * exactly if they visit the same addresses in the same order. */
static wick_strided_type coalesced(wick_strided_type layout) {
  wick_strided_type merged = {{layout.type.dtype}, .offset = layout.offset};
  int rank = 0;
  for (int axis = 0; axis < layout.type.shape.rank; axis++) {
    int64_t size = layout.type.shape.dims[axis], stride = layout.strides.dims[axis], span;
    if (size == 1)
      continue;
    if (rank > 0 && !__builtin_mul_overflow(size, stride, &span) &&
        merged.strides.dims[rank - 1] == span)
      size *= merged.type.shape.dims[--rank];
    merged.type.shape.dims[rank] = size;
    merged.strides.dims[rank++] = stride;
  }
  merged.type.shape.rank = merged.strides.rank = rank;
  return merged;
}

static bool same_layout(wick_strided_type a, wick_strided_type b) {
  return wick_type_equal(a.type, b.type) && wick_shape_equal(a.strides, b.strides) &&
         a.offset == b.offset;
}

/* The argument of which a result is a view, or NULL. reshape(), contiguous() and to() copy only if
 * they must, and then the layout changes. */
static const wick_pt2_arg *viewed_arg(wick_aten_call *call, const wick_import_step *step,
                                      size_t index, const wick_pt2_arg *result) {
  const wick_pt2_arg *source = step->source;
  if (!source)
    return NULL;
  if (source->kind == WICK_PT2_LIST && index < source->list.count) /* as of meshgrid() */
    source = &source->list.items[index];
  if (source->kind != WICK_PT2_TENSOR || result->kind != WICK_PT2_TENSOR)
    return NULL;
  if (step->aliasing == WICK_ALIASES)
    return source;
  wick_strided_type from = wick_scope_layout(call->args->scope, source->text);
  wick_strided_type to = wick_scope_layout(call->args->scope, result->text);
  if (wick_aten_bool(call, "copy", false) || !wick_shape_is_valid(from.type.shape))
    return NULL;
  if (wick_aten_has(call, "memory_format"))
    return same_layout(from, to) ? source : NULL;
  return same_layout(coalesced(from), coalesced(to)) ? source : NULL;
}

static void bind_view(wick_scope *scope, const wick_pt2_arg *name, wick_node *view,
                      wick_node *source) {
  const wick_node *owner = wick_owner_of(source);
  if (wick_owner_of(view) != owner && wick_is_writable(owner)) {
    view = wick_copy(scope->b, view);
    if (wick_size(view) > 0)
      WICK_PUSH(scope->importer->scratch, &scope->importer->snapshots,
                (wick_snapshot){view, owner});
  }
  wick_scope_bind(scope, name, view);
}

static void overwrite(wick_scope *scope, wick_node *target, wick_node *value) {
  const wick_node *owner = wick_owner_of(target);
  if (wick_size(target) == 0)
    return;
  if (!wick_is_writable(owner))
    wick_import_damaged(scope, "it writes to a constant");
  WICK_EACH(snapshot, scope->importer->snapshots) {
    if (snapshot->copy == owner)
      WICK_REFUSE(scope, "Wick cannot write through this kind of view; use slices or indices");
    snapshot->outdated |= snapshot->source == owner;
  }
  wick_store(scope->b, target, value);
}

static void require_all_asked(wick_aten_call *call) {
  const wick_pt2_node *node = call->args->node;
  wick_aten_ignore(call, "device layout pin_memory memory_format dim_order non_blocking copy out");
  for (size_t i = 0; i < node->inputs.count; i++)
    if (!call->args->asked[i] && node->inputs.items[i].kind != WICK_PT2_NONE)
      WICK_REFUSE(call->args->scope,
                  "%s is not supported with the argument '%s'; write this step without it",
                  node->origin.op, node->inputs.items[i].name);
}

/* The operators that make complex numbers of real ones are casts, or say so in their names. */
static void require_complex_handled(wick_aten_call *call, const wick_import_step *step) {
  const struct wick_aten_args *args = call->args;
  wick_pt2_arg results = {.kind = WICK_PT2_LIST, .list = step->node->outputs};
  bool handled = !wick_scope_is_complex(args->scope, &results) || strstr(step->name, "fft") ||
                 strstr(step->name, "stft") || strstr(step->name, "complex") ||
                 strstr(step->name, "polar") || wick_same(step->name, "to") ||
                 strstr(step->name, "_to_");
  for (size_t i = 0; i < step->node->inputs.count; i++) {
    if (!wick_scope_is_complex(args->scope, &step->node->inputs.items[i]))
      continue;
    handled = args->asked_if_complex[i];
    if (!handled)
      break;
  }
  if (!handled)
    WICK_REFUSE(args->scope,
                "%s is not supported on complex numbers; work on their .real and .imag parts",
                step->node->origin.op);
}

static void expand(void *argument) {
  wick_aten_call *call = argument;
  wick_node *first = call->op->expand(call);
  call->results[0] = first;
}

static void bind_result(wick_aten_call *call, const wick_import_step *step, size_t index,
                        const wick_pt2_arg *name) {
  wick_scope *scope = call->args->scope;
  wick_node *result = call->results[index];
  wick_type recorded = call->types[index];
  wick_context *ctx = scope->b->ctx;
  if (!result)
    WICK_REFUSE(scope, "the result '%s' of %s is not supported; do without it", name->text,
                step->node->origin.op);
  if (step->target) /* eq_() leaves its answer in floats */
    result = wick_cast(scope->b, result, recorded.dtype);
  if (!wick_type_equal(result->type, recorded))
    WICK_REFUSE(scope,
                "%s gives %s in Wick but %s in the file, which is damaged or shows a bug in "
                "Wick",
                step->node->origin.op, wick_type_text(ctx, result->type),
                wick_type_text(ctx, recorded));

  /* An `out` of another shape is given new memory. */
  wick_node *target = step->target ? wick_scope_value(scope, step->target) : NULL;
  const wick_pt2_arg *viewed = viewed_arg(call, step, index, name);
  if (target && wick_type_equal(target->type, recorded)) {
    overwrite(scope, target, result);
    wick_scope_bind(scope, name, target);
  } else if (viewed) {
    bind_view(scope, name, result, wick_scope_value(scope, viewed));
  } else {
    wick_scope_bind_fresh(scope, name, result);
  }
}

wick_node *wick_import_operator(wick_scope *scope, const wick_import_step *step, wick_node *rows) {
  wick_context *scratch = scope->importer->scratch;
  const wick_pt2_node *node = step->node;
  wick_pt2_args names = wick_flatten_args(scratch, node->outputs);
  if (names.count == 0)
    wick_import_damaged(scope, "an operator has no result");
  wick_type *types = WICK_NEW(scratch, wick_type, names.count);
  bool *used = WICK_NEW(scratch, bool, names.count);
  for (size_t i = 0; i < names.count; i++) {
    const wick_pt2_arg *name = &names.items[i];
    if (name->kind != WICK_PT2_TENSOR && i > 0)
      continue;
    types[i] = wick_scope_type(scope, name);
    used[i] =
        name->text && (wick_map_get(&scope->analysis->used, name->text) || (step->target && !i));
  }

  struct wick_aten_args args = {scope, node, WICK_NEW(scratch, bool, node->inputs.count),
                                WICK_NEW(scratch, bool, node->inputs.count)};
  wick_aten_call call = {
      scope->b, step->op, types, (int)names.count, WICK_NEW(scratch, wick_node *, names.count),
      used,     &args,    rows};
  const wick_aten_op *positioned = wick_positioned_by_data(&call, step->name);
  call.op = positioned ? positioned : step->op;
  wick_status status = wick_try(scratch, expand, &call);
  require_complex_handled(&call, step); /* the better reason, if the expansion stumbled over one */
  if (status != WICK_OK)
    wick_fail(scratch, status, "%s", wick_failure(scratch));
  if (step->target)
    args.asked[step->target - node->inputs.items] = true;
  require_all_asked(&call);

  for (size_t i = 0; i < names.count; i++)
    if (used[i])
      bind_result(&call, step, i, &names.items[i]);
  return call.rows;
}
