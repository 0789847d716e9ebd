/* Variables. A frame tracks what each one holds, so the graph needs no stores. */
#include "base/text.h"
#include "compiler/import/tflite/importer.h"

wick_tfl_variable *wick_tfl_variable_named(wick_tfl_importer *importer, const char *name) {
  wick_tfl_variable *variable = wick_map_get(&importer->variables_by_name, name);
  if (variable)
    return variable;
  variable = WICK_NEW(importer->scratch, wick_tfl_variable, 1);
  *variable = (wick_tfl_variable){importer->variables.count, wick_printable(importer->ctx, name)};
  wick_map_put(&importer->variables_by_name, name, variable);
  WICK_PUSH(importer->scratch, &importer->variables, variable);
  return variable;
}

wick_tfl_variable *wick_tfl_variable_in(wick_tfl_scope *scope, const wick_tflite_tensor *tensor) {
  wick_tfl_importer *importer = scope->importer;
  wick_expect(&scope->frame->b, tensor->is_variable);
  const char *name = wick_format(importer->ctx, "variable_%td_%zu",
                                 scope->subgraph - importer->model->subgraphs.items, tensor->index);
  wick_tfl_variable *variable = wick_tfl_variable_named(importer, name);
  variable->form = variable->form ? variable->form : tensor;
  return variable;
}

wick_node *wick_tfl_slot(wick_nodes list, const wick_tfl_variable *variable) {
  return variable->number < list.count ? list.items[variable->number] : NULL;
}

static wick_node *set_slot(wick_context *ctx, wick_nodes *list, const wick_tfl_variable *variable,
                           wick_node *x) {
  while (list->count <= variable->number)
    WICK_PUSH(ctx, list, NULL);
  return list->items[variable->number] = x;
}

static wick_node *enter(wick_tfl_importer *importer, wick_tfl_role role, wick_builder *b,
                        wick_tfl_variable *variable) {
  wick_type type = wick_tfl_type(b, variable->form);
  wick_quant quant = wick_tfl_quant(b, variable->form);
  if (role == WICK_TFL_BODY)
    return wick_tfl_round(b, wick_input(b, variable->name, type), quant);
  if (!variable->initial.data) {
    wick_tfl_spend_bytes(importer, b, type);
    variable->initial = wick_zeroed(b, type.dtype, type.shape);
  }
  variable->is_state |= role == WICK_TFL_MAIN;
  wick_node *x = role == WICK_TFL_MAIN ? wick_state(b, variable->name, variable->initial)
                                       : wick_constant(b, variable->initial);
  return wick_tfl_is_native(quant) ? wick_give_scale(x, quant) : x;
}

wick_node *wick_tfl_entry(wick_tfl_importer *importer, wick_tfl_frame *frame,
                          wick_tfl_variable *variable) {
  wick_node *x = wick_tfl_slot(frame->entered, variable);
  return x ? x
           : set_slot(importer->scratch, &frame->entered, variable,
                      enter(importer, frame->role, &frame->b, variable));
}

wick_node *wick_tfl_read(wick_tfl_importer *importer, wick_tfl_frame *frame,
                         wick_tfl_variable *variable) {
  wick_node *x = wick_tfl_slot(frame->written, variable);
  return x ? x : wick_tfl_entry(importer, frame, variable);
}

void wick_tfl_write(wick_tfl_importer *importer, wick_tfl_frame *frame,
                    const wick_tfl_variable *variable, wick_node *x) {
  wick_builder *b = &frame->b;
  wick_type type = wick_tfl_type(b, variable->form);
  if (x->type.dtype != type.dtype || wick_size(x) != wick_elements(type.shape))
    wick_fail_at(b->ctx, b->origin, WICK_UNSUPPORTED,
                 "variable '%s' is %s, and is given %s; keep its type and size fixed",
                 variable->name, wick_type_text(b->ctx, type), wick_type_text(b->ctx, x->type));
  x = wick_tfl_round(b, wick_reshape(b, x, type.shape), wick_tfl_quant(b, variable->form));
  set_slot(importer->scratch, &frame->written, variable, x);
}
