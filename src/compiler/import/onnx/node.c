/* One node: finding its operator or function, and checking that all of it was understood. */
#include "base/text.h"
#include "compiler/import/onnx/ops/call.h"
#include "compiler/import/words.h"

static const wick_onnx_op *const families[] = {
#define WICK_ONNX_FAMILY(name) wick_onnx_##name##_ops,
#include "compiler/import/onnx/ops/families.def"
#undef WICK_ONNX_FAMILY
};

static const char *function_key(wick_context *ctx, const char *domain, const char *name,
                                const char *overload) {
  return wick_format(ctx, "%s\n%s\n%s", domain, name, overload);
}

void wick_onnx_list_operators(wick_onnx_importer *importer) {
  wick_context *ctx = importer->scratch;
  for (size_t i = 0; i < WICK_COUNT(families); i++)
    for (const wick_onnx_op *op = families[i]; op->names; op++) {
      wick_strings names = wick_split_words(ctx, op->names);
      WICK_EACH(name, names)
        wick_map_put(&importer->operators, *name, (void *)op);
    }
  WICK_EACH(each, importer->model->functions) {
    wick_onnx_function *f = *each;
    wick_map_put(&importer->functions, function_key(ctx, f->domain, f->name, f->overload), f);
  }
}

static const wick_onnx_function *function_of(const wick_onnx_importer *importer,
                                             const wick_onnx_node *node) {
  if (!importer->functions.count)
    return NULL;
  return wick_map_get(&importer->functions,
                      function_key(importer->scratch, node->domain, node->op_type, node->overload));
}

/* Names the others too, so that one attempt shows all that there is to change. */
static _Noreturn void refuse_operator(const wick_onnx_importer *importer,
                                      const wick_onnx_node *node) {
  enum { MOST_LISTED = 20 };
  wick_context *ctx = importer->scratch;
  wick_map listed = {ctx};
  wick_text others = {ctx};
  wick_map_put(&listed, node->origin.op, &listed);
  WICK_EACH(other, importer->model->nodes) {
    const char *op = (*other)->origin.op;
    if (listed.count > MOST_LISTED || wick_map_get(&listed, op) ||
        wick_map_get(&importer->operators, op) || function_of(importer, *other))
      continue;
    wick_print(&others, "%s%s", others.size ? ", " : ", nor is ", wick_printable(ctx, op));
    wick_map_put(&listed, op, &listed);
  }
  wick_fail_at(ctx, &node->origin, WICK_UNSUPPORTED,
               "the operator %s is not supported%s; do that step outside the model, which "
               "onnx.utils.extract_model() can cut short",
               wick_printable(ctx, node->origin.op), wick_text_string(&others));
}

static wick_onnx_call prepare_call(wick_onnx_scope *scope, const wick_onnx_node *node) {
  wick_context *scratch = scope->importer->scratch;
  wick_onnx_call call = {scope->b, scope, node};
  WICK_EACH(name, node->inputs)
    WICK_PUSH(scratch, &call.inputs, wick_onnx_value_named(scope, *name));
  call.outputs.count = node->outputs.count;
  call.outputs.items = WICK_NEW(scratch, wick_onnx_value, call.outputs.count);
  WICK_EACH(each, node->attributes) {
    const wick_onnx_attribute *attribute = *each;
    if (attribute->reference[0])
      attribute = scope->arguments ? wick_map_get(scope->arguments, attribute->reference) : NULL;
    if (attribute)
      WICK_PUSH(scratch, &call.arguments, (wick_onnx_argument){(*each)->name, attribute});
  }
  return call;
}

static void inline_function(wick_onnx_call *call, const wick_onnx_function *function) {
  wick_map arguments = {call->scope->importer->scratch};
  WICK_EACH(attribute, function->defaults)
    wick_map_put(&arguments, (*attribute)->name, *attribute);
  WICK_EACH(argument, call->arguments)
    wick_map_put(&arguments, argument->name, (void *)argument->attribute);
  wick_onnx_scope inner = wick_onnx_inner_scope(call->scope);
  int64_t opset = wick_onnx_standard_opset(function->opsets);
  inner.opset = opset ? opset : inner.opset;
  inner.arguments = &arguments;
  inner.parent = NULL;
  wick_onnx_give_all(call, wick_onnx_run(&inner, &function->body, call->inputs));
}

/* An attribute that nothing read may change the result, so it is never passed over. */
static void require_understood(const wick_onnx_call *call) {
  wick_context *ctx = call->b->ctx;
  WICK_EACH(argument, call->arguments)
    if (!argument->was_read)
      wick_refuse(call->b,
                  wick_format(ctx, "the attribute '%s'", wick_printable(ctx, argument->name)),
                  "export the model without it, or with an older opset");
  for (size_t i = 0; i < call->outputs.count; i++)
    if (wick_onnx_wants(call, i) && !call->gave_all && !call->outputs.items[i].node)
      wick_refuse(call->b, wick_format(ctx, "output %zu of this operator", i),
                  "export the model for inference, and without that output");
}

/* What is known of the first input's integers also holds for what is made of it. */
static void hand_on_integers(const wick_onnx_call *call) {
  if (!call->inputs.count || !call->inputs.items[0].node || call->op->traits & WICK_ONNX_RETYPES)
    return;
  wick_onnx_value from = call->inputs.items[0];
  WICK_EACH(to, call->outputs)
    if (to->node && to->node->type.dtype == from.node->type.dtype && !call->gave_all) {
      to->element = from.element;
      to->filters = WICK_IS(to->node, constant) ? from.filters : NULL;
    }
}

static void apply_operator(wick_onnx_call *call) {
  const wick_node *mark = call->b->graph->last;
  wick_node *result = call->op->build(call);
  if (result)
    wick_onnx_give(call, 0, result);
  require_understood(call);
  if (!(call->op->traits & WICK_ONNX_RUNS_BODIES))
    wick_onnx_fold(call->scope, mark, call->outputs);
  hand_on_integers(call);
}

void wick_onnx_import_node(wick_onnx_scope *scope, const wick_onnx_node *node) {
  scope->b->origin = &node->origin;
  const wick_onnx_function *function = function_of(scope->importer, node);
  const wick_onnx_op *op = wick_map_get(&scope->importer->operators, node->origin.op);
  if (!function && !op)
    refuse_operator(scope->importer, node);
  if (!function && scope->opset == 0 && wick_same(node->origin.op, node->op_type))
    wick_fail_at(scope->b->ctx, &node->origin, WICK_BAD_INPUT,
                 "the model names no opset for this operator, so the file is damaged; export or "
                 "copy it again");
  wick_onnx_call call = prepare_call(scope, node);
  call.op = op;
  if (function)
    inline_function(&call, function);
  else
    apply_operator(&call);
  for (size_t i = 0; i < node->outputs.count; i++)
    wick_onnx_bind(scope, node->outputs.items[i], call.outputs.items[i]);
}
