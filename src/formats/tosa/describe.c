/* Both descriptions come from one JSON document. Constants appear where they are used. */
#include <inttypes.h>
#include <math.h>

#include "base/text.h"
#include "formats/json.h"
#include "formats/tosa/file.h"
#include "formats/tosa/schema.h"

enum { MAX_VALUES_SHOWN = 12 /* the padding of a tensor of rank 6 */ };

/* JSON has no infinity and no NaN. */
static json_t *number(wick_context *ctx, double value, bool real) {
  if (!isfinite(value))
    return json_string(wick_format(ctx, "%g", value));
  return real ? json_real(value) : json_integer((json_int_t)value);
}

static void set_numbers(wick_context *ctx, json_t *object, const char *key, wick_dtype dtype,
                        const void *data, int64_t count) {
  wick_tensor values = {{dtype, WICK_SHAPE(count)}, (void *)data};
  json_t *array = wick_json_add_array(ctx, object, key);
  for (int64_t i = 0; i < count; i++)
    wick_json_push(ctx, array,
                   dtype == WICK_F32 ? number(ctx, wick_tensor_get(&values, i), true)
                                     : json_integer(wick_tensor_get_int(&values, i)));
}

static void set_tensors(wick_context *ctx, json_t *object, const char *key,
                        wick_tosa_tensor *const *tensors, size_t count) {
  json_t *array = wick_json_add_array(ctx, object, key);
  for (size_t i = 0; i < count; i++) {
    const wick_tosa_tensor *tensor = tensors[i];
    json_t *entry = wick_json_add_object(ctx, array, NULL);
    wick_json_set(ctx, entry, "name", wick_json_string(ctx, tensor->name));
    wick_json_set(ctx, entry, "dtype", json_string(wick_tosa_dtype_name(tensor->dtype)));
    wick_json_set_shape(ctx, entry, "shape", tensor->shape);
    wick_json_set(ctx, entry, "constant", json_boolean(tensor->data));
    int64_t elements = wick_elements(tensor->shape);
    if (tensor->data && elements <= MAX_VALUES_SHOWN)
      set_numbers(ctx, entry, "values", wick_tosa_storage(tensor->dtype), tensor->data, elements);
  }
}

static void set_attribute(wick_context *ctx, json_t *attributes, const wick_tosa_operator *op,
                          const wick_tosa_field *field) {
  const void *value = (const char *)&op->attributes + field->offset;
  json_t *json = NULL;
  switch (field->kind) {
  case FIELD_FLAG:
  case FIELD_CHOICE: json = json_boolean(*(const bool *)value); break;
  case FIELD_INT: json = json_integer(*(const int32_t *)value); break;
  case FIELD_DTYPE:
    json = json_string(wick_tosa_dtype_name(*(const wick_tosa_dtype *)value));
    break;
  case FIELD_BOUND: {
    double bound = *(const double *)value;
    json = number(ctx, bound, op->output->dtype == WICK_TOSA_FP32 || fabs(bound) > INT32_MAX);
    break;
  }
  case FIELD_INTS:
    set_numbers(ctx, attributes, field->name, WICK_I32, value,
                (int64_t)wick_tosa_field_length(op, field));
    return;
  }
  wick_json_set(ctx, attributes, field->name, json);
}

static void add_operator(wick_context *ctx, json_t *operators, const wick_tosa_operator *op) {
  json_t *entry = wick_json_add_object(ctx, operators, NULL);
  wick_json_set_integer(ctx, entry, "index", op->index);
  wick_json_set(ctx, entry, "op", json_string(wick_tosa_opcode_name(op->opcode)));
  set_tensors(ctx, entry, "inputs", op->inputs.items, op->inputs.count);
  set_tensors(ctx, entry, "outputs", (wick_tosa_tensor *[]){op->output, op->imaginary},
              op->imaginary ? 2 : 1);
  json_t *attributes = wick_json_add_object(ctx, entry, "attributes");
  const wick_tosa_field *field;
  for (int slot = 0; (field = wick_tosa_field_at(op->opcode, slot)); slot++)
    set_attribute(ctx, attributes, op, field);
}

static size_t constant_bytes(const wick_tosa_graph *graph) {
  size_t bytes = 0;
  WICK_EACH(tensor, graph->tensors)
    bytes += (*tensor)->data ? wick_tosa_packed_size(*tensor) : 0;
  return bytes;
}

static json_t *document_of(wick_context *ctx, const wick_tosa_graph *graph) {
  json_t *root = wick_json_own(ctx, json_pack("{ss}", "format", "tosa"));
  set_tensors(ctx, root, "inputs", graph->inputs.items, graph->inputs.count);
  set_tensors(ctx, root, "outputs", graph->outputs.items, graph->outputs.count);
  wick_json_set_integer(ctx, root, "constant_bytes", constant_bytes(graph));
  json_t *operators = wick_json_add_array(ctx, root, "operators");
  WICK_EACH(op, graph->operators)
    if (!(*op)->output->data)
      add_operator(ctx, operators, *op);
  return root;
}

static void print_json(wick_text *text, const json_t *value, size_t flags) {
  wick_print(text, "%s",
             wick_json_text(text->ctx, value, flags | JSON_ENCODE_ANY | JSON_REAL_PRECISION(9)));
}

const char *wick_tosa_describe_json(wick_context *ctx, const wick_tosa_graph *graph) {
  wick_text text = {ctx};
  print_json(&text, document_of(ctx, graph), JSON_INDENT(2));
  wick_print(&text, "\n");
  return wick_text_string(&text);
}

/* A result as `"name": type`; an operand by its name, or if constant by its values or its type. */
static void print_tensors(wick_text *text, const json_t *tensors, bool are_operands) {
  for (size_t i = 0; i < json_array_size(tensors); i++) {
    const json_t *tensor = json_array_get(tensors, i), *shape = json_object_get(tensor, "shape");
    bool by_name = !are_operands || json_is_false(json_object_get(tensor, "constant"));
    wick_print(text, "%s", i ? ", " : "");
    if (by_name || json_object_get(tensor, "values")) {
      print_json(text, json_object_get(tensor, by_name ? "name" : "values"), JSON_COMPACT);
      if (are_operands)
        continue;
      wick_print(text, ": ");
    }
    wick_print(text, "%s<", json_string_value(json_object_get(tensor, "dtype")));
    for (size_t axis = 0; axis < json_array_size(shape); axis++)
      wick_print(text, "%s%" PRId64, axis ? "x" : "",
                 (int64_t)json_integer_value(json_array_get(shape, axis)));
    wick_print(text, ">");
  }
}

static void print_operator(wick_text *text, json_t *op) {
  wick_print(text, "%6d  ", (int)json_integer_value(json_object_get(op, "index")));
  print_tensors(text, json_object_get(op, "outputs"), false);
  wick_print(text, " = %s ", json_string_value(json_object_get(op, "op")));
  print_tensors(text, json_object_get(op, "inputs"), true);
  const char *key;
  json_t *value;
  json_object_foreach(json_object_get(op, "attributes"), key, value) {
    if (json_is_false(value))
      continue;
    wick_print(text, ", %s%s", key, json_is_true(value) ? "" : "=");
    if (json_is_string(value))
      wick_print(text, "%s", json_string_value(value));
    else if (!json_is_true(value))
      print_json(text, value, JSON_COMPACT);
  }
  wick_print(text, "\n");
}

const char *wick_tosa_describe(wick_context *ctx, const wick_tosa_graph *graph) {
  json_t *root = document_of(ctx, graph), *operators = json_object_get(root, "operators");
  wick_text text = {ctx};
  wick_print(&text, "TOSA graph\ninputs     ");
  print_tensors(&text, json_object_get(root, "inputs"), false);
  wick_print(&text, "\noutputs    ");
  print_tensors(&text, json_object_get(root, "outputs"), false);
  wick_print(&text, "\nconstants  %zu bytes\noperators  %zu\n", constant_bytes(graph),
             json_array_size(operators));
  for (size_t i = 0; i < json_array_size(operators); i++)
    print_operator(&text, json_array_get(operators, i));
  return wick_text_string(&text);
}
