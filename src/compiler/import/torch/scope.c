/* The names of an exported graph: their values and their types. */
#include <math.h>

#include "base/text.h"
#include "base/warnings.h"
#include "compiler/import/torch/formula.h"
#include "compiler/import/torch/importer.h"
#include "compiler/passes/functionalize.h"

void wick_import_damaged(const wick_scope *scope, const char *how) {
  wick_fail_at(scope->b->ctx, scope->b->origin, WICK_BAD_INPUT,
               "'%s' is damaged: %s; save it again with torch.export.save()",
               scope->importer->model->path, how);
}

wick_scope wick_scope_new(wick_importer *importer, const wick_import_analysis *analysis,
                          wick_builder *b) {
  return (wick_scope){importer, analysis, b, {importer->scratch}};
}

void wick_import_nodes(wick_scope *scope) {
  const wick_origin *outer = scope->b->origin;
  for (size_t i = 0; i < scope->analysis->graph->nodes.count; i++) {
    const wick_import_step *step = &scope->analysis->steps[i];
    scope->b->origin = &step->node->origin;
    if (++scope->importer->steps_taken > WICK_PT2_MAX_NODES)
      WICK_REFUSE(scope, "unrolled, the model is past the limit of %d nodes", WICK_PT2_MAX_NODES);
    if (wick_import_padded(scope, step))
      continue;
    if (step->kind == WICK_STEP_OPERATOR)
      wick_import_operator(scope, step, NULL);
    else if (step->kind == WICK_STEP_NUMBER)
      wick_import_number(scope, step->node);
    else if (step->kind != WICK_STEP_SKIP)
      wick_import_control(scope, step);
  }
  scope->b->origin = outer;
}

wick_pt2_args wick_flatten_args(wick_context *ctx, wick_pt2_args args) {
  WICK_LIST(wick_pt2_arg) flat = {0};
  WICK_EACH(arg, args) {
    wick_pt2_args items =
        arg->kind == WICK_PT2_LIST ? wick_flatten_args(ctx, arg->list) : (wick_pt2_args){arg, 1};
    WICK_EACH(item, items)
      WICK_PUSH(ctx, &flat, *item);
  }
  return (wick_pt2_args){flat.items, flat.count};
}

wick_pt2_arg wick_scope_resolve(const wick_scope *scope, const wick_pt2_arg *arg) {
  const char *formula = arg->kind == WICK_PT2_SYMBOL
                            ? wick_map_get(&scope->analysis->graph->symbols, arg->text)
                            : NULL;
  double value = formula ? wick_evaluate_formula(&scope->importer->symbols, formula, NULL) : NAN;
  if (isnan(value))
    return *arg;
  if (arg->integer == WICK_PT2_FLOAT)
    return (wick_pt2_arg){arg->name, WICK_PT2_FLOAT, .real = value};
  return (wick_pt2_arg){arg->name, (wick_pt2_kind)arg->integer,
                        .integer = wick_to_integer(value, WICK_I64)};
}

static int64_t evaluate(const wick_scope *scope, wick_pt2_number number) {
  if (!number.formula)
    return number.value;
  double value = wick_evaluate_formula(&scope->importer->symbols, number.formula, NULL);
  return isnan(value) ? -1 : wick_to_integer(value, WICK_I64);
}

wick_strided_type wick_scope_layout(const wick_scope *scope, const char *name) {
  const wick_pt2_meta *meta = wick_pt2_meta_of(scope->b->ctx, scope->analysis->graph, name);
  if (meta->unsupported)
    WICK_REFUSE(scope, "the tensor '%s' has %s", name, meta->unsupported);
  wick_strided_type layout = {
      {meta->dtype, {meta->rank}}, {meta->rank}, evaluate(scope, meta->offset)};
  for (int axis = 0; axis < meta->rank; axis++) {
    layout.type.shape.dims[axis] = evaluate(scope, meta->sizes[axis]);
    layout.strides.dims[axis] = evaluate(scope, meta->strides[axis]);
  }
  const wick_padded *padded =
      wick_padding_of(scope, &(wick_pt2_arg){.kind = WICK_PT2_TENSOR, .text = name});
  if (padded)
    layout.type.shape.dims[0] = padded->bound;
  return layout;
}

bool wick_scope_is_complex(const wick_scope *scope, const wick_pt2_arg *arg) {
  for (size_t i = 0; arg->kind == WICK_PT2_LIST && i < arg->list.count; i++)
    if (wick_scope_is_complex(scope, &arg->list.items[i]))
      return true;
  return arg->kind == WICK_PT2_TENSOR &&
         wick_pt2_meta_of(scope->b->ctx, scope->analysis->graph, arg->text)->is_complex;
}

static wick_dtype narrowed(wick_scope *scope, wick_dtype dtype) {
  if (dtype == WICK_F64 && !scope->importer->narrowed_doubles) {
    scope->importer->narrowed_doubles = true;
    wick_warn(scope->b->ctx, (wick_concern){.origin = scope->b->origin},
              "the model's float64 is computed as float32");
  }
  return wick_dtype_is_float(dtype) ? WICK_F32 : dtype;
}

wick_type wick_scope_type(wick_scope *scope, const wick_pt2_arg *arg) {
  if (!wick_pt2_has_value(arg))
    wick_import_damaged(scope, "a tensor is missing");
  if (arg->kind != WICK_PT2_TENSOR) {
    int64_t kind = arg->kind == WICK_PT2_SYMBOL ? arg->integer : arg->kind;
    return (wick_type){kind == WICK_PT2_FLOAT  ? WICK_F32
                       : kind == WICK_PT2_BOOL ? WICK_BOOL
                                               : WICK_I64};
  }
  wick_type type = wick_scope_layout(scope, arg->text).type;
  for (int axis = 0; axis < type.shape.rank; axis++)
    if (type.shape.dims[axis] < 0)
      WICK_REFUSE(scope, "the shape of this result depends on the data, and memory is planned at "
                         "compile time; keep the shape fixed, for instance with torch.where() in "
                         "place of a mask, or move this step out of the model");
  if (!wick_shape_is_valid(type.shape))
    WICK_REFUSE(scope, "the tensor '%s' is past the limit of %d elements", arg->text,
                WICK_MAX_ELEMENTS);
  return (wick_type){narrowed(scope, type.dtype), type.shape};
}

static wick_slot *new_slot(const wick_scope *scope, wick_node *node) {
  wick_slot *slot = WICK_NEW(scope->importer->scratch, wick_slot, 1);
  slot->node = node;
  return slot;
}

wick_slot *wick_scope_slot(wick_scope *scope, const wick_pt2_arg *arg) {
  wick_pt2_arg resolved = wick_scope_resolve(scope, arg);
  if (resolved.kind == WICK_PT2_TENSOR || resolved.kind == WICK_PT2_SYMBOL) {
    wick_slot *slot = wick_map_get(&scope->slots, resolved.text);
    if (!slot)
      wick_import_damaged(scope, wick_format(scope->b->ctx, "'%s' is not defined", resolved.text));
    return slot;
  }
  wick_dtype dtype = wick_scope_type(scope, &resolved).dtype;
  return new_slot(scope, wick_number_constant(scope->b, resolved, dtype));
}

static wick_node *build_weight(wick_scope *scope, const wick_slot *slot) {
  const wick_pt2_input *input = slot->weight;
  if (input->layout->unsupported)
    WICK_REFUSE(scope, "the tensor '%s' has %s", input->name, input->layout->unsupported);
  wick_tensor tensor =
      wick_tensor_cast(scope->b->ctx, input->weight, narrowed(scope, input->weight.type.dtype));
  if (slot->is_state) {
    wick_node *state = wick_state(scope->b, input->name, tensor);
    if (input->role == WICK_PT2_ATTRIBUTE)
      WICK_PUSH(scope->importer->scratch, &scope->importer->written_attributes, state);
    return state;
  }
  wick_node *constant = wick_constant(scope->b, tensor);
  constant->attrs.name = input->name;
  return constant;
}

wick_node *wick_scope_value(wick_scope *scope, const wick_pt2_arg *arg) {
  wick_slot *slot = wick_scope_slot(scope, arg);
  if (!slot->node)
    slot->node = build_weight(scope, slot);
  WICK_EACH(snapshot, scope->importer->snapshots)
    if (snapshot->outdated && snapshot->copy == wick_owner_of(slot->node))
      WICK_REFUSE(scope,
                  "'%s' is a view that Wick cannot follow through a write to its source; "
                  "take the view after the write, or clone() it",
                  arg->text);
  return slot->node;
}

void wick_scope_bind(wick_scope *scope, const wick_pt2_arg *name, wick_node *node) {
  if (name->kind == WICK_PT2_TENSOR || name->kind == WICK_PT2_SYMBOL)
    wick_map_put(&scope->slots, name->text, new_slot(scope, node));
}

void wick_scope_bind_fresh(wick_scope *scope, const wick_pt2_arg *name, wick_node *node) {
  bool written =
      name->kind == WICK_PT2_TENSOR && wick_map_get(&scope->analysis->written, name->text);
  if (written || wick_is_writable(wick_owner_of(node)))
    node = wick_copy(scope->b, node);
  wick_scope_bind(scope, name, node);
}
