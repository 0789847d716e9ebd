/* Both descriptions come from one JSON document. Constants appear where they are used. */
#include <inttypes.h>
#include <jansson.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "formats/tosa/file.h"
#include "formats/tosa/schema.h"

enum { MAX_VALUES_SHOWN = 12 /* the padding of a tensor of rank 6 */ };

static void release_json(void *json) {
  json_decref(json);
}

/* Jansson gives NULL for lack of memory, and passes it on through each call that takes a value. */
static void require(wick_context *ctx, bool done) {
  if (!done)
    wick_fail(ctx, WICK_NO_MEMORY, "out of memory");
}

static json_t *owned(wick_context *ctx, json_t *json) {
  require(ctx, json);
  wick_defer(ctx, release_json, json);
  return json;
}

static void append(wick_context *ctx, json_t *array, json_t *value) {
  require(ctx, json_array_append_new(array, value) == 0);
}

static void put(wick_context *ctx, json_t *object, const char *key, json_t *value) {
  require(ctx, json_object_set_new(object, key, value) == 0);
}

/* JSON has no infinity and no NaN. */
static json_t *number(wick_context *ctx, double value, bool real) {
  if (!isfinite(value))
    return json_string(wick_format(ctx, "%g", value));
  return real ? json_real(value) : json_integer((json_int_t)value);
}

static json_t *numbers(wick_context *ctx, wick_dtype dtype, const void *data, int64_t count) {
  wick_tensor values = {{dtype, WICK_SHAPE(count)}, (void *)data};
  json_t *array = owned(ctx, json_array());
  for (int64_t i = 0; i < count; i++)
    append(ctx, array,
           dtype == WICK_F32 ? number(ctx, wick_tensor_get(&values, i), true)
                             : json_integer(wick_tensor_get_int(&values, i)));
  return json_incref(array);
}

/* A file's names can be any bytes. Those that are not UTF-8 show only their ASCII. */
static json_t *name_of(wick_context *ctx, const wick_tosa_tensor *tensor) {
  char *name = wick_duplicate(ctx, tensor->name, strlen(tensor->name) + 1);
  json_t *string = json_string(name);
  if (string)
    return string;
  for (char *c = name; *c; c++)
    if ((unsigned char)*c > '~')
      *c = '?';
  return json_string(name);
}

static json_t *tensors_of(wick_context *ctx, wick_tosa_tensor *const *tensors, size_t count) {
  json_t *array = owned(ctx, json_array());
  for (size_t i = 0; i < count; i++) {
    const wick_tosa_tensor *tensor = tensors[i];
    json_t *entry = json_object();
    append(ctx, array, entry);
    put(ctx, entry, "name", name_of(ctx, tensor));
    put(ctx, entry, "dtype", json_string(wick_tosa_dtype_name(tensor->dtype)));
    put(ctx, entry, "shape", numbers(ctx, WICK_I64, tensor->shape.dims, tensor->shape.rank));
    put(ctx, entry, "constant", json_boolean(tensor->data));
    int64_t elements = wick_elements(tensor->shape);
    if (tensor->data && elements <= MAX_VALUES_SHOWN)
      put(ctx, entry, "values",
          numbers(ctx, wick_tosa_storage(tensor->dtype), tensor->data, elements));
  }
  return json_incref(array);
}

static json_t *attribute_of(wick_context *ctx, const wick_tosa_operator *op,
                            const wick_tosa_field *field) {
  const void *value = (const char *)&op->attributes + field->offset;
  switch (field->kind) {
  case FIELD_FLAG:
  case FIELD_CHOICE: return json_boolean(*(const bool *)value);
  case FIELD_INT: return json_integer(*(const int32_t *)value);
  case FIELD_DTYPE: return json_string(wick_tosa_dtype_name(*(const wick_tosa_dtype *)value));
  case FIELD_INTS: return numbers(ctx, WICK_I32, value, (int64_t)wick_tosa_field_length(op, field));
  case FIELD_BOUND: break;
  }
  double bound = *(const double *)value;
  return number(ctx, bound, op->output->dtype == WICK_TOSA_FP32 || fabs(bound) > INT32_MAX);
}

static json_t *attributes_of(wick_context *ctx, const wick_tosa_operator *op) {
  json_t *attributes = owned(ctx, json_object());
  const wick_tosa_field *field;
  for (int slot = 0; (field = wick_tosa_field_at(op->opcode, slot)); slot++)
    put(ctx, attributes, field->name, attribute_of(ctx, op, field));
  return json_incref(attributes);
}

static size_t constant_bytes(const wick_tosa_graph *graph) {
  size_t bytes = 0;
  WICK_EACH(tensor, graph->tensors)
    bytes += (*tensor)->data ? wick_tosa_packed_size(*tensor) : 0;
  return bytes;
}

static json_t *document_of(wick_context *ctx, const wick_tosa_graph *graph) {
  json_t *root = owned(ctx, json_object()), *operators = owned(ctx, json_array());
  put(ctx, root, "format", json_string("tosa"));
  put(ctx, root, "inputs", tensors_of(ctx, graph->inputs.items, graph->inputs.count));
  put(ctx, root, "outputs", tensors_of(ctx, graph->outputs.items, graph->outputs.count));
  put(ctx, root, "constant_bytes", json_integer((json_int_t)constant_bytes(graph)));
  put(ctx, root, "operators", json_incref(operators));
  WICK_EACH(item, graph->operators) {
    const wick_tosa_operator *op = *item;
    if (op->output->data)
      continue;
    json_t *entry = json_object();
    append(ctx, operators, entry);
    put(ctx, entry, "index", json_integer((json_int_t)op->index));
    put(ctx, entry, "op", json_string(wick_tosa_opcode_name(op->opcode)));
    put(ctx, entry, "inputs", tensors_of(ctx, op->inputs.items, op->inputs.count));
    put(ctx, entry, "outputs",
        tensors_of(ctx, (wick_tosa_tensor *[]){op->output, op->imaginary}, op->imaginary ? 2 : 1));
    put(ctx, entry, "attributes", attributes_of(ctx, op));
  }
  return root;
}

static void print_json(wick_text *text, const json_t *value, size_t flags) {
  char *dump = json_dumps(value, flags | JSON_ENCODE_ANY | JSON_REAL_PRECISION(9));
  require(text->ctx, dump);
  wick_defer(text->ctx, free, dump);
  wick_print(text, "%s", dump);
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
