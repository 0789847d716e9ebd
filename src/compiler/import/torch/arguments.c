/* The arguments of an operator, as its descriptor asks for them. */
#include "compiler/import/torch/importer.h"
#include "compiler/import/words.h"

static const wick_pt2_arg *ask(wick_aten_call *call, const char *name) {
  const wick_pt2_arg *arg = wick_find_arg(call->args->node, name);
  if (arg)
    call->args->asked[arg - call->args->node->inputs.items] = true;
  return arg;
}

/* Of kind NONE if it is absent. */
static wick_pt2_arg peek(const wick_aten_call *call, const char *name) {
  const wick_pt2_arg *arg = wick_find_arg(call->args->node, name);
  return arg ? wick_scope_resolve(call->args->scope, arg) : (wick_pt2_arg){name};
}

static _Noreturn void refuse(const wick_aten_call *call, const char *name, const char *wanted) {
  WICK_REFUSE(call->args->scope, "%s is supported only with %s for '%s'",
              call->args->node->origin.op, wanted, name);
}

static wick_pt2_arg number(const wick_aten_call *call, const char *name, const wick_pt2_arg *arg) {
  wick_pt2_arg resolved = wick_scope_resolve(call->args->scope, arg);
  if (resolved.kind == WICK_PT2_SYMBOL)
    WICK_REFUSE(call->args->scope,
                "'%s' of %s is computed from the data, and must be known at compile time; make it "
                "a constant",
                name, call->args->node->origin.op);
  if (resolved.kind != WICK_PT2_INT && resolved.kind != WICK_PT2_BOOL &&
      resolved.kind != WICK_PT2_FLOAT)
    refuse(call, name, "a real number");
  return resolved;
}

static double as_real(wick_pt2_arg number) {
  return number.kind == WICK_PT2_FLOAT ? number.real : (double)number.integer;
}

static int64_t as_integer(wick_pt2_arg number) {
  if (number.kind != WICK_PT2_FLOAT)
    return number.integer;
  return wick_tensor_get_int(&(wick_tensor){{WICK_F64}, &number.real}, 0);
}

bool wick_aten_has(wick_aten_call *call, const char *name) {
  return ask(call, name) != NULL;
}

bool wick_aten_is_tensor(wick_aten_call *call, const char *name) {
  wick_pt2_arg arg = peek(call, name);
  wick_pt2_kind kind =
      arg.kind == WICK_PT2_LIST && arg.list.count ? arg.list.items->kind : arg.kind;
  return kind == WICK_PT2_TENSOR || kind == WICK_PT2_SYMBOL;
}

bool wick_aten_is_real(wick_aten_call *call, const char *name) {
  wick_pt2_arg arg = peek(call, name);
  return (arg.kind == WICK_PT2_SYMBOL ? arg.integer : arg.kind) == WICK_PT2_FLOAT;
}

bool wick_aten_is_complex(wick_aten_call *call, const char *name) {
  const wick_pt2_arg *arg = wick_find_arg(call->args->node, name);
  if (arg)
    call->args->asked_if_complex[arg - call->args->node->inputs.items] = true;
  return arg && wick_scope_is_complex(call->args->scope, arg);
}

wick_node *wick_aten_optional_tensor(wick_aten_call *call, const char *name) {
  const wick_pt2_arg *arg = ask(call, name);
  if (arg && !wick_pt2_has_value(arg))
    refuse(call, name, "a tensor or a real number");
  return arg ? wick_scope_value(call->args->scope, arg) : NULL;
}

wick_node *wick_aten_tensor(wick_aten_call *call, const char *name) {
  wick_node *tensor = wick_aten_optional_tensor(call, name);
  if (!tensor)
    refuse(call, name, "a tensor");
  return tensor;
}

wick_node *wick_aten_operand(wick_aten_call *call, const char *name, wick_dtype dtype) {
  const wick_pt2_arg *arg = ask(call, name);
  if (!arg || wick_aten_is_tensor(call, name))
    return wick_cast(call->b, wick_aten_tensor(call, name), dtype);
  return wick_number_constant(call->b, number(call, name, arg), dtype);
}

static wick_pt2_args items_of(const wick_pt2_arg *arg) {
  return arg && arg->kind == WICK_PT2_LIST ? arg->list : (wick_pt2_args){arg, arg != NULL};
}

wick_nodes wick_aten_tensors(wick_aten_call *call, const char *name) {
  wick_pt2_args items = items_of(ask(call, name));
  wick_nodes tensors = {0};
  WICK_EACH(item, items) {
    wick_node *tensor =
        item->kind == WICK_PT2_NONE ? NULL : wick_scope_value(call->args->scope, item);
    WICK_PUSH(call->b->ctx, &tensors, tensor);
  }
  return tensors;
}

bool wick_aten_bool(wick_aten_call *call, const char *name, bool otherwise) {
  return wick_aten_real(call, name, otherwise) != 0;
}

int64_t wick_aten_int(wick_aten_call *call, const char *name, int64_t otherwise) {
  const wick_pt2_arg *arg = ask(call, name);
  return arg ? as_integer(number(call, name, arg)) : otherwise;
}

double wick_aten_real(wick_aten_call *call, const char *name, double otherwise) {
  const wick_pt2_arg *arg = ask(call, name);
  return arg ? as_real(number(call, name, arg)) : otherwise;
}

const char *wick_aten_text(wick_aten_call *call, const char *name) {
  return peek(call, name).kind == WICK_PT2_STRING ? ask(call, name)->text : NULL;
}

wick_ints wick_aten_ints(wick_aten_call *call, const char *name) {
  wick_pt2_args items = items_of(ask(call, name));
  wick_ints ints = {0};
  WICK_EACH(item, items)
    WICK_PUSH(call->b->ctx, &ints, as_integer(number(call, name, item)));
  return ints;
}

wick_reals wick_aten_reals(wick_aten_call *call, const char *name) {
  wick_pt2_args items = items_of(ask(call, name));
  wick_reals reals = {0};
  WICK_EACH(item, items)
    WICK_PUSH(call->b->ctx, &reals, as_real(number(call, name, item)));
  return reals;
}

void wick_aten_ignore(wick_aten_call *call, const char *names) {
  wick_pt2_args args = call->args->node->inputs;
  for (size_t i = 0; i < args.count; i++)
    call->args->asked[i] |= wick_is_among(args.items[i].name, names);
}
