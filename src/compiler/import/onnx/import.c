/* The model's interface: its opset, inputs and outputs. */
#include "compiler/import/onnx/import.h"

#include <inttypes.h>

#include "base/text.h"
#include "base/warnings.h"
#include "compiler/import/onnx/importer.h"

static int64_t checked_opset(wick_context *ctx, const wick_onnx_model *model) {
  int64_t opset = wick_onnx_standard_opset(model->opsets);
  if (opset != 0 && opset < WICK_ONNX_OLDEST_OPSET)
    wick_fail(ctx, WICK_UNSUPPORTED,
              "'%s' has opset %" PRId64 ", and Wick reads %d and later; convert it with "
              "onnx.version_converter.convert_version(model, 13)",
              model->path, opset, WICK_ONNX_OLDEST_OPSET);
  if (opset > WICK_ONNX_NEWEST_OPSET)
    wick_tell(ctx, WICK_WARNING,
              "'%s' has opset %" PRId64 ", and is read as opset %d, the newest that Wick knows; "
              "check the program's results against ONNX Runtime",
              model->path, opset, WICK_ONNX_NEWEST_OPSET);
  return opset;
}

static _Noreturn void refuse_port(wick_context *ctx, const char *role, const char *name,
                                  const char *what) {
  wick_fail(ctx, WICK_UNSUPPORTED,
            "%s '%s' is %s, which a program cannot take or give; make it a tensor of float32, "
            "int8, uint8, int16, int32, int64 or bool",
            role, wick_printable(ctx, name), what);
}

static wick_dtype input_dtype(wick_context *ctx, const wick_onnx_port *port) {
  const wick_onnx_tensor_type *type = wick_onnx_type_of(port);
  if (!type)
    refuse_port(ctx, "input", port->name, "not declared as a tensor");
  const wick_onnx_element *element = wick_onnx_element_numbered(type->element);
  if (!element->bits || element->high)
    refuse_port(ctx, "input", port->name, element->name);
  return wick_onnx_dtype(element);
}

static void warn_of_other_floats(wick_context *ctx, const wick_onnx_graph *graph) {
  const wick_onnx_ports both[] = {graph->inputs, graph->outputs};
  for (size_t i = 0; i < WICK_COUNT(both); i++)
    WICK_EACH(port, both[i]) {
      const wick_onnx_tensor_type *type = wick_onnx_type_of(*port);
      const wick_onnx_element *element = wick_onnx_element_numbered(type ? type->element : 0);
      if (element->bits && wick_onnx_dtype(element) != element->dtype) {
        wick_warn(ctx, (wick_concern){WICK_SPOILS_NOTHING, .subject = (*port)->name},
                  "'%s' is %s; the program takes, computes and gives float32",
                  wick_printable(ctx, (*port)->name), element->name);
        return;
      }
    }
}

static wick_onnx_values build_inputs(const wick_onnx_scope *scope, wick_strings input_shapes) {
  wick_context *ctx = scope->b->ctx, *scratch = scope->importer->scratch;
  wick_onnx_ports ports = scope->importer->model->graph->inputs;
  wick_dtype *dtypes = WICK_NEW(scratch, wick_dtype, ports.count);
  for (size_t i = 0; i < ports.count; i++)
    dtypes[i] = input_dtype(ctx, ports.items[i]);
  const wick_shape *shapes = wick_onnx_input_shapes(scope->importer, input_shapes);
  wick_onnx_values inputs = {0};
  wick_map names = {scratch};
  for (size_t i = 0; i < ports.count; i++) {
    const char *name = wick_printable(ctx, ports.items[i]->name);
    if (!name[0] || wick_map_get(&names, name))
      wick_fail(ctx, WICK_BAD_INPUT, "input %zu has no name of its own; export the model again", i);
    scope->b->origin = wick_duplicate(ctx, &(wick_origin){name}, sizeof(wick_origin));
    wick_onnx_value input = {wick_input(scope->b, name, (wick_type){dtypes[i], shapes[i]})};
    wick_map_put(&names, name, input.node);
    WICK_PUSH(scratch, &inputs, input);
  }
  return inputs;
}

static void build_outputs(const wick_onnx_scope *scope, wick_onnx_values values) {
  wick_builder *b = scope->b;
  const wick_onnx_model *model = scope->importer->model;
  if (!values.count)
    wick_fail(b->ctx, WICK_BAD_INPUT, "'%s' has no outputs; export it again", model->path);
  for (size_t i = 0; i < values.count; i++) {
    wick_onnx_value value = values.items[i];
    if (!value.node || value.element)
      refuse_port(b->ctx, "output", model->body.outputs.items[i],
                  value.element       ? value.element->name
                  : value.is_sequence ? "a sequence"
                                      : "an empty optional");
    b->origin = value.node->origin;
    wick_output(b, wick_format(b->ctx, "output_%zu", i), value.node)->attrs.own_name =
        model->body.outputs.items[i];
  }
}

wick_graph *wick_import_onnx(wick_context *ctx, const wick_onnx_model *model,
                             wick_strings input_shapes) {
  wick_context *scratch = wick_context_child(ctx);
  wick_onnx_importer importer = {ctx, scratch, model, {scratch}, {scratch}};
  wick_builder b = wick_builder_at_end(wick_graph_new(ctx));
  wick_onnx_scope scope = {&importer, &b, checked_opset(ctx, model), .values = {scratch}};
  wick_onnx_list_operators(&importer);
  wick_onnx_values inputs = build_inputs(&scope, input_shapes);
  build_outputs(&scope, wick_onnx_run(&scope, &model->body, inputs));
  warn_of_other_floats(ctx, model->graph);
  wick_onnx_restate_integers(b.graph);
  wick_context_destroy(scratch);
  return b.graph;
}
