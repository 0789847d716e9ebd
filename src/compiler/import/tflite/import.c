/* The model's interface: its inputs, state and outputs. */
#include "compiler/import/tflite/import.h"

#include "base/text.h"
#include "compiler/import/shape_option.h"
#include "compiler/import/tflite/importer.h"
#include "formats/file.h"
#include "formats/tflite/ethosu.h"

static bool computes_in_integers(const wick_tflite_operator *op) {
  const wick_tfl_builtin *builtin = wick_tfl_builtin_of(op);
  const wick_tflite_tensor *result = op->outputs.count ? op->outputs.items[0] : NULL;
  return builtin && !(builtin->traits & (WICK_TFL_CONVERTS | WICK_TFL_KEEPS_INTEGERS)) &&
         wick_tfl_is_quantized(result);
}

static void survey(wick_tfl_importer *importer) {
  const wick_tflite_model *model = importer->model;
  if (wick_tflite_find_metadata(model, "COMPRESSION_METADATA").size)
    wick_fail(importer->ctx, WICK_UNSUPPORTED,
              "%s has weights that are compressed for TFLite Micro; give the model as it was "
              "before that",
              model->file_name);
  if (wick_tflite_is_compiled(model))
    wick_fail(importer->ctx, WICK_BAD_INPUT,
              "%s is compiled already, as it has the custom operator 'ethos-u'; give the model "
              "that it was compiled from, or use `wick run` or `wick profile`",
              model->file_name);
  WICK_EACH(subgraph, model->subgraphs)
    WICK_EACH(op, subgraph->operators)
      importer->is_quantized |= computes_in_integers(op);
}

/* The tensor's own, unless that is empty or taken. */
static const char *input_name(wick_context *ctx, wick_map *taken, const wick_tflite_tensor *tensor,
                              size_t index) {
  const char *name = wick_printable(ctx, tensor->name);
  for (size_t n = index; !*name || wick_map_get(taken, name); n++)
    name = wick_format(ctx, "input_%zu", n);
  wick_map_put(taken, name, taken);
  return name;
}

static void expose(wick_node *port, const wick_tflite_tensor *tensor, wick_quant quant) {
  wick_give_scale(port, quant);
  port->integer_io = 8 * (int)wick_dtype_size(quant.dtype);
  port->unsigned_io = tensor->type == WICK_TFLITE_UINT8;
}

static wick_node *build_input(wick_builder *b, const char *name, const wick_tflite_tensor *tensor,
                              wick_shape shape) {
  wick_quant quant = wick_tfl_quant(b, tensor);
  bool is_raw = quant.scale != 0 && !wick_tfl_is_native(quant);
  wick_node *input = wick_input(
      b, name, (wick_type){is_raw ? quant.dtype : wick_tfl_type(b, tensor).dtype, shape});
  if (is_raw || quant.scale == 0)
    return wick_tfl_decode(b, input, tensor);
  expose(input, tensor, quant);
  return wick_round_to(b, input, quant);
}

static const wick_tfl_value *build_inputs(wick_tfl_importer *importer, wick_builder *b,
                                          wick_strings input_shapes) {
  wick_tflite_tensors inputs = importer->model->subgraphs.items[0].inputs;
  const char **names = WICK_NEW(importer->scratch, const char *, inputs.count);
  wick_map taken = {importer->scratch};
  for (size_t i = 0; i < inputs.count; i++)
    names[i] = input_name(b->ctx, &taken, inputs.items[i], i);
  const wick_shape_option *options = wick_match_shape_options(importer->scratch, input_shapes,
                                                              (wick_strings){names, inputs.count});
  wick_tfl_value *values = WICK_NEW(importer->scratch, wick_tfl_value, inputs.count);
  for (size_t i = 0; i < inputs.count; i++) {
    wick_shape declared = inputs.items[i]->shape;
    wick_shape shape = options[i].text ? options[i].shape : declared;
    if (shape.rank != declared.rank)
      wick_fail(b->ctx, WICK_BAD_OPTION, "--input-shape '%s' needs %d axes, as '%s' is %s",
                options[i].text, declared.rank, names[i], wick_shape_text(b->ctx, declared));
    importer->is_resized |= !wick_shape_equal(shape, declared);
    b->origin = wick_duplicate(b->ctx, &(wick_origin){names[i]}, sizeof(wick_origin));
    values[i].node = build_input(b, names[i], inputs.items[i], shape);
  }
  b->origin = NULL;
  return values;
}

static void build_outputs(wick_tfl_importer *importer, wick_builder *b,
                          const wick_tfl_value *values) {
  wick_tflite_tensors outputs = importer->model->subgraphs.items[0].outputs;
  for (size_t i = 0; i < outputs.count; i++) {
    const wick_tflite_tensor *tensor = outputs.items[i];
    wick_quant quant = wick_tfl_quant(b, tensor);
    wick_node *x = values[i].node;
    wick_expect(b, x != NULL);
    b->origin = x->origin;
    x = wick_tfl_is_native(quant) ? x : wick_tfl_encode(b, x, tensor);
    wick_node *output = wick_output(b, wick_format(b->ctx, "output_%zu", i), x);
    output->attrs.own_name = *tensor->name ? tensor->name : NULL;
    if (wick_tfl_is_native(quant))
      expose(output, tensor, quant);
  }
}

/* A variable that no call reads before writing it needs no memory. */
static void write_back_states(wick_tfl_importer *importer, wick_tfl_frame *frame) {
  WICK_EACH(variable, importer->variables) {
    wick_node *state = wick_tfl_slot(frame->entered, *variable);
    wick_node *last = wick_tfl_slot(frame->written, *variable);
    if (state && last && last != state) {
      frame->b.origin = last->origin;
      wick_write_back(&frame->b, state, last);
    }
  }
}

wick_module wick_import_tflite(wick_context *ctx, const char *path, wick_strings input_shapes) {
  wick_context *scratch = wick_context_child(ctx);
  wick_tflite_model *model =
      wick_tflite_read(ctx, wick_format(ctx, "'%s'", path), wick_read_file(ctx, path));
  wick_tfl_importer importer = {ctx,
                                scratch,
                                model,
                                WICK_NEW(scratch, wick_tensor *, model->subgraphs.count),
                                WICK_NEW(scratch, bool, model->subgraphs.count),
                                {scratch}};
  survey(&importer);
  const wick_tflite_subgraph *entry = &model->subgraphs.items[0];
  wick_tfl_frame frame = {WICK_TFL_MAIN, wick_builder_at_end(wick_graph_new(ctx))};
  wick_tfl_spend_work(&importer, &frame.b, (int64_t)(entry->inputs.count + entry->outputs.count));
  const wick_tfl_value *inputs = build_inputs(&importer, &frame.b, input_shapes);
  build_outputs(&importer, &frame.b, wick_tfl_inline(&importer, &frame, entry, inputs));
  write_back_states(&importer, &frame);
  wick_context_destroy(scratch);

  wick_module module = wick_module_of(ctx, frame.b.graph, (wick_signature){0});
  module.methods.items[0].has_channels_last = true;
  return module;
}
