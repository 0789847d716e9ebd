/* Reads a graph's JSON: its tensors, nodes and arguments. */
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "formats/pt2/reader.h"

enum { NO_DTYPE = -1, STRIDED_LAYOUT = 7 };

/* By PyTorch's number in this format. A complex type has the dtype of its parts. */
static const struct {
  const char *name;
  int dtype;
} scalar_types[] = {
    [1] = {"uint8", WICK_U8},           [2] = {"int8", WICK_I8},
    [3] = {"int16", WICK_I16},          [4] = {"int32", WICK_I32},
    [5] = {"int64", WICK_I64},          [6] = {"float16", WICK_F16},
    [7] = {"float32", WICK_F32},        [8] = {"float64", WICK_F64},
    [9] = {"complex32", WICK_F16},      [10] = {"complex64", WICK_F32},
    [11] = {"complex128", WICK_F64},    [12] = {"bool", WICK_BOOL},
    [13] = {"bfloat16", WICK_BF16},     [28] = {"uint16", NO_DTYPE},
    [29] = {"float8_e4m3fn", NO_DTYPE}, [30] = {"float8_e5m2", NO_DTYPE},
    [34] = {"uint32", NO_DTYPE},        [35] = {"uint64", NO_DTYPE},
};

static wick_pt2_arg read_dtype(const wick_pt2_reader *r, const json_t *json) {
  uint64_t code = (uint64_t)wick_pt2_integer(r, json);
  bool known = code < WICK_COUNT(scalar_types) && scalar_types[code].name;
  return (wick_pt2_arg){"", WICK_PT2_DTYPE, known ? scalar_types[code].name : "unknown",
                        .integer = known ? scalar_types[code].dtype : NO_DTYPE};
}

static wick_pt2_number read_number(const wick_pt2_reader *r, json_t *json) {
  const char *tag;
  const json_t *value = wick_pt2_union(r, json, &tag);
  if (!wick_same(tag, "as_expr"))
    return (wick_pt2_number){wick_pt2_integer(r, value)};
  const json_t *hint = json_object_get(json_object_get(value, "hint"), "as_int");
  return (wick_pt2_number){hint ? wick_pt2_integer(r, hint) : -1,
                           wick_pt2_string(r, json_object_get(value, "expr_str"))};
}

/* With room for one more. */
static wick_pt2_number *read_numbers(const wick_pt2_reader *r, const json_t *json, const char *key,
                                     int count) {
  const json_t *array = wick_pt2_field(r, json, key, JSON_ARRAY);
  wick_pt2_number *numbers = WICK_NEW(r->ctx, wick_pt2_number, (size_t)count + 1);
  for (int i = 0; i < count; i++) {
    numbers[i] = read_number(r, json_array_get(array, (size_t)i));
    if (numbers[i].value < 0 && !numbers[i].formula)
      wick_pt2_damaged(r, "a tensor has negative %s", key);
  }
  return numbers;
}

static void double_number(wick_context *ctx, wick_pt2_number *number) {
  if (number->value > 0)
    number->value = WICK_MIN(number->value, INT64_MAX / 2) * 2;
  if (number->formula)
    number->formula = wick_format(ctx, "Mul(Integer(2), %s)", number->formula);
}

const wick_pt2_meta *wick_pt2_read_meta(const wick_pt2_reader *r, const json_t *json) {
  wick_pt2_meta *meta = WICK_NEW(r->ctx, wick_pt2_meta, 1);
  wick_pt2_arg dtype = read_dtype(r, json_object_get(json, "dtype"));
  meta->is_complex = wick_starts_with(dtype.text, "complex");
  size_t rank = json_array_size(wick_pt2_field(r, json, "sizes", JSON_ARRAY)) + meta->is_complex;
  if (dtype.integer == NO_DTYPE)
    meta->unsupported = wick_format(r->ctx, "the type %s, which Wick does not have", dtype.text);
  else if (rank > WICK_MAX_RANK)
    meta->unsupported = wick_format(r->ctx, "%zu axes, past the limit of %d", rank, WICK_MAX_RANK);
  else if (wick_pt2_integer(r, json_object_get(json, "layout")) != STRIDED_LAYOUT)
    meta->unsupported = "a sparse layout; use to_dense()";
  if (meta->unsupported)
    return meta;

  int recorded = (int)rank - meta->is_complex;
  wick_pt2_number *sizes = read_numbers(r, json, "sizes", recorded);
  wick_pt2_number *strides = read_numbers(r, json, "strides", recorded);
  wick_pt2_number offset = read_number(r, json_object_get(json, "storage_offset"));
  if (meta->is_complex) {
    for (int axis = 0; axis < recorded; axis++)
      double_number(r->ctx, &strides[axis]);
    double_number(r->ctx, &offset);
    sizes[recorded].value = 2;
    strides[recorded].value = 1;
  }
  *meta = (wick_pt2_meta){(wick_dtype)dtype.integer, (int)rank, sizes, strides, offset,
                          meta->is_complex};
  return meta;
}

/* Infinities and NaN are written as strings. */
static double read_real(const wick_pt2_reader *r, const json_t *json) {
  if (json_is_string(json))
    return strtod(json_string_value(json), NULL);
  return json_is_real(json) ? json_real_value(json) : (double)wick_pt2_integer(r, json);
}

static wick_pt2_arg read_arg(const wick_pt2_reader *r, json_t *json, int depth);
static wick_pt2_arg read_tagged(const wick_pt2_reader *r, const char *tag, json_t *json, int depth);
static void read_graph(const wick_pt2_reader *r, const json_t *json, wick_pt2_graph *graph,
                       int depth);

/* The items of a list carry no tag of their own; the list's implies it. */
static const struct {
  const char *tag, *item_tag;
} lists[] = {
    {"as_ints", "as_int"},
    {"as_tensors", "as_tensor"},
    {"as_floats", "as_float"},
    {"as_bools", "as_bool"},
    {"as_strings", "as_string"},
    {"as_sym_ints", "as_sym_int"},
    {"as_sym_floats", "as_sym_float"},
    {"as_sym_bools", "as_sym_bool"},
    {"as_optional_tensors", "as_optional_tensor"},
    {"as_nested_tensors", "as_tensors"},
    {"as_int_lists", "as_ints"},
    {"as_float_lists", "as_floats"},
};

/* `item_tag` is NULL if each item has its own. */
static wick_pt2_args read_list(const wick_pt2_reader *r, const char *item_tag, const json_t *json,
                               int depth) {
  if (!json_is_array(json))
    wick_pt2_damaged(r, "a list is missing");
  size_t count = json_array_size(json);
  wick_pt2_arg *items = WICK_NEW(r->ctx, wick_pt2_arg, count);
  for (size_t i = 0; i < count; i++)
    items[i] = item_tag ? read_tagged(r, item_tag, json_array_get(json, i), depth)
                        : read_arg(r, json_array_get(json, i), depth);
  return (wick_pt2_args){items, count};
}

static wick_pt2_arg read_symbol(const wick_pt2_reader *r, const char *tag, json_t *json,
                                int depth) {
  const json_t *name = json_object_get(json, "as_name");
  if (!name)
    return read_arg(r, json, depth);
  wick_pt2_kind kind = wick_same(tag, "as_sym_int")     ? WICK_PT2_INT
                       : wick_same(tag, "as_sym_float") ? WICK_PT2_FLOAT
                                                        : WICK_PT2_BOOL;
  return (wick_pt2_arg){"", WICK_PT2_SYMBOL, wick_pt2_string(r, name), .integer = kind};
}

static wick_pt2_arg read_tagged(const wick_pt2_reader *r, const char *tag, json_t *json,
                                int depth) {
  if (wick_same(tag, "as_tensor"))
    return (wick_pt2_arg){"", WICK_PT2_TENSOR, wick_pt2_string(r, json_object_get(json, "name"))};
  if (wick_same(tag, "as_int"))
    return (wick_pt2_arg){"", WICK_PT2_INT, .integer = wick_pt2_integer(r, json)};
  if (wick_same(tag, "as_none"))
    return (wick_pt2_arg){"", WICK_PT2_NONE};
  if (wick_same(tag, "as_bool"))
    return (wick_pt2_arg){"", WICK_PT2_BOOL, .integer = wick_pt2_integer(r, json) != 0};
  if (wick_same(tag, "as_float"))
    return (wick_pt2_arg){"", WICK_PT2_FLOAT, .real = read_real(r, json)};
  if (wick_same(tag, "as_string"))
    return (wick_pt2_arg){"", WICK_PT2_STRING, wick_pt2_string(r, json)};
  if (wick_same(tag, "as_scalar_type"))
    return read_dtype(r, json);
  if (wick_same(tag, "as_optional_tensor"))
    return read_arg(r, json, depth);
  for (size_t i = 0; i < WICK_COUNT(lists); i++)
    if (wick_same(tag, lists[i].tag))
      return (wick_pt2_arg){"", WICK_PT2_LIST,
                            .list = read_list(r, lists[i].item_tag, json, depth)};
  if (wick_starts_with(tag, "as_sym_"))
    return read_symbol(r, tag, json, depth);
  if (!wick_same(tag, "as_graph"))
    return (wick_pt2_arg){"", WICK_PT2_OTHER, wick_format(r->ctx, "%s", tag)};
  wick_pt2_graph *graph = WICK_NEW(r->ctx, wick_pt2_graph, 1);
  read_graph(r, json_object_get(json, "graph"), graph, depth + 1);
  return (wick_pt2_arg){"", WICK_PT2_GRAPH, .graph = graph};
}

static wick_pt2_arg read_arg(const wick_pt2_reader *r, json_t *json, int depth) {
  const char *tag;
  json_t *value = wick_pt2_union(r, json, &tag);
  return read_tagged(r, tag, value, depth);
}

/* Older files do not name nodes, but do name their results. */
static const char *first_name(wick_pt2_args outputs) {
  if (outputs.count == 0)
    return NULL;
  return outputs.items[0].kind == WICK_PT2_LIST ? first_name(outputs.items[0].list)
                                                : outputs.items[0].text;
}

static wick_pt2_node read_node(const wick_pt2_reader *r, const json_t *json, int depth) {
  const json_t *inputs = wick_pt2_field(r, json, "inputs", JSON_ARRAY);
  size_t count = json_array_size(inputs);
  wick_pt2_arg *args = WICK_NEW(r->ctx, wick_pt2_arg, count);
  for (size_t i = 0; i < count; i++) {
    const json_t *input = json_array_get(inputs, i);
    args[i] = read_arg(r, json_object_get(input, "arg"), depth);
    args[i].name = wick_pt2_string(r, json_object_get(input, "name"));
  }
  wick_pt2_node node = {.inputs = {args, count}};
  node.outputs = read_list(r, NULL, json_object_get(json, "outputs"), depth);

  const char *target = wick_pt2_string(r, json_object_get(json, "target"));
  const json_t *name = json_object_get(json, "name");
  node.origin.op = wick_starts_with(target, "torch.ops.") ? target + strlen("torch.ops.") : target;
  node.origin.node = json_is_string(name) ? wick_pt2_string(r, name) : first_name(node.outputs);
  wick_pt2_read_origin(r, json_object_get(json, "metadata"), &node.origin);
  return node;
}

static const char *read_formula(const wick_pt2_reader *r, json_t *json) {
  const char *tag;
  const json_t *value = wick_pt2_union(r, json, &tag);
  if (wick_same(tag, "as_expr"))
    return wick_pt2_string(r, json_object_get(value, "expr_str"));
  return wick_format(r->ctx, "Float('%.17g')", read_real(r, value));
}

static void read_graph(const wick_pt2_reader *r, const json_t *json, wick_pt2_graph *graph,
                       int depth) {
  static const char *const symbol_tables[] = {"sym_int_values", "sym_bool_values",
                                              "sym_float_values"};
  if (depth > WICK_PT2_MAX_NESTING)
    wick_fail(r->ctx, WICK_UNSUPPORTED,
              "'%s' is past the limit of %d levels of nesting in control flow", r->path,
              WICK_PT2_MAX_NESTING);
  *graph = (wick_pt2_graph){.tensors = {r->ctx}, .symbols = {r->ctx}};
  graph->inputs = read_list(r, NULL, json_object_get(json, "inputs"), depth);
  graph->outputs = read_list(r, NULL, json_object_get(json, "outputs"), depth);

  const json_t *nodes = wick_pt2_field(r, json, "nodes", JSON_ARRAY);
  graph->nodes.count = graph->nodes.capacity = json_array_size(nodes);
  graph->nodes.items = WICK_NEW(r->ctx, wick_pt2_node, graph->nodes.count);
  for (size_t i = 0; i < graph->nodes.count; i++)
    graph->nodes.items[i] = read_node(r, json_array_get(nodes, i), depth);

  const char *name;
  json_t *value, *table = wick_pt2_field(r, json, "tensor_values", JSON_OBJECT);
  json_object_foreach(table, name, value) {
    const char *key = wick_substring(r->ctx, name, strlen(name));
    wick_map_put(&graph->tensors, key, (void *)wick_pt2_read_meta(r, value));
  }
  for (size_t i = 0; i < WICK_COUNT(symbol_tables); i++) {
    table = json_object_get(json, symbol_tables[i]);
    json_object_foreach(table, name, value) {
      const char *key = wick_substring(r->ctx, name, strlen(name));
      wick_map_put(&graph->symbols, key, (void *)read_formula(r, value));
    }
  }
}

void wick_pt2_read_graph(const wick_pt2_reader *r, const json_t *json, wick_pt2_graph *graph) {
  read_graph(r, json, graph, 0);
}
