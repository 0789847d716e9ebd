#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/map.h"
#include "base/text.h"
#include "compiler/ir/attrs.h"
#include "compiler/ir/ops/ops.h"
#include "compiler/ir/text.h"

enum { DEEPEST_NESTING = 16 };
/* One number can stand for all of a constant's elements, so a short text could ask for
 * any amount. */
static const size_t MOST_CONSTANT_BYTES = (size_t)1 << 30;

typedef struct parser {
  wick_context *ctx;
  const char *path, *at;
  int line, depth;
  size_t constant_bytes;
} parser;

static wick_graph *parse_graph(parser *p);

static _Noreturn void expected(const parser *p, const char *what) {
  wick_fail(p->ctx, WICK_BAD_INPUT, "%s:%d: expected %s at '%.*s'", p->path, p->line, what,
            (int)WICK_MIN(strcspn(p->at, "\r\n"), 24), p->at);
}

/* A node ends with its line, so this stops there. */
static char peek(parser *p) {
  p->at += strspn(p->at, " \t\r");
  if (p->at[0] == '/' && p->at[1] == '/')
    p->at += strcspn(p->at, "\n");
  return *p->at;
}

static bool accept(parser *p, char c) {
  if (peek(p) != c)
    return false;
  p->at++;
  p->line += c == '\n';
  return true;
}

static void expect(parser *p, char c) {
  if (!accept(p, c))
    expected(p, c == '\n' ? "the end of the line" : wick_format(p->ctx, "'%c'", c));
}

static void skip_blank_lines(parser *p) {
  while (accept(p, '\n')) {
  }
}

static size_t word_length(parser *p) {
  size_t length = 0;
  for (peek(p); isalnum((unsigned char)p->at[length]) || p->at[length] == '_';)
    length++;
  return length;
}

static const char *parse_word(parser *p, const char *what) {
  size_t length = word_length(p);
  if (length == 0)
    expected(p, what);
  p->at += length;
  return wick_substring(p->ctx, p->at - length, length);
}

static bool accept_word(parser *p, const char *word) {
  if (word_length(p) != strlen(word) || !wick_starts_with(p->at, word))
    return false;
  p->at += strlen(word);
  return true;
}

static int64_t parse_int(parser *p, int64_t low, int64_t high) {
  char *end = NULL;
  errno = 0;
  int64_t value = peek(p) == '\n' ? 0 : strtoll(p->at, &end, 10);
  if (!end || end == p->at || errno || value < low || value > high)
    expected(p, "an integer in range");
  p->at = end;
  return value;
}

static double parse_real(parser *p) {
  char *end = NULL;
  double value = peek(p) == '\n' ? 0 : strtod(p->at, &end);
  if (!end || end == p->at)
    expected(p, "a number");
  p->at = end;
  return value;
}

static const char *parse_string(parser *p) {
  wick_text text = {p->ctx};
  for (expect(p, '"'); *p->at != '"'; p->at++) {
    char c = *p->at;
    if (c == '\\' && isxdigit((unsigned char)p->at[1]) && isxdigit((unsigned char)p->at[2])) {
      c = (char)strtol((char[]){p->at[1], p->at[2], 0}, NULL, 16);
      p->at += 2;
    } else if (c == '\0' || c == '\n' || c == '\\') {
      expected(p, "the rest of a string");
    }
    wick_append(&text, &c, 1);
  }
  p->at++;
  return wick_text_string(&text);
}

static wick_shape parse_ints(parser *p, int64_t low, int64_t high) {
  wick_shape list = {0};
  for (expect(p, '['); !accept(p, ']'); accept(p, ',')) {
    if (list.rank == WICK_MAX_RANK)
      expected(p, "a shorter list");
    list.dims[list.rank++] = parse_int(p, low, high);
  }
  return list;
}

static wick_dtype parse_dtype(parser *p) {
  wick_dtype dtype;
  const char *start = p->at;
  if (!wick_dtype_named(parse_word(p, "a dtype"), &dtype) || dtype == WICK_F16 ||
      dtype == WICK_BF16) {
    p->at = start;
    expected(p, "a dtype");
  }
  return dtype;
}

static wick_type parse_type(parser *p) {
  wick_type type = {parse_dtype(p)};
  for (expect(p, '<'); !accept(p, '>'); accept(p, 'x')) {
    if (type.shape.rank == WICK_MAX_RANK)
      expected(p, "at most 8 axes");
    type.shape.dims[type.shape.rank++] = parse_int(p, 0, WICK_MAX_ELEMENTS);
  }
  if (!wick_shape_is_valid(type.shape))
    expected(p, "a smaller shape");
  return type;
}

/* All the elements, one for all of them, or "random SEED" for tests. */
static wick_tensor parse_tensor(parser *p) {
  wick_type type = parse_type(p);
  p->constant_bytes += wick_type_bytes(type);
  if (p->constant_bytes > MOST_CONSTANT_BYTES)
    expected(p, "at most 1 GiB of constants");
  wick_tensor tensor = wick_tensor_new(p->ctx, type.dtype, type.shape);
  int64_t size = wick_elements(type.shape), count = 0;
  expect(p, '(');
  if (accept_word(p, "random")) {
    wick_fill_randomly(&tensor, (uint64_t)parse_int(p, 0, INT64_MAX));
    count = size;
  }
  for (; !accept(p, ')'); count++, accept(p, ','))
    if (count == size)
      expected(p, "no more elements");
    else if (wick_dtype_is_float(type.dtype))
      wick_tensor_set(&tensor, count, parse_real(p));
    else
      wick_tensor_set_int(&tensor, count,
                          parse_int(p, wick_dtype_min(type.dtype), wick_dtype_max(type.dtype)));
  if (count != size && count != 1)
    expected(p, "more elements");
  size_t element = wick_dtype_size(type.dtype);
  for (; count < size; count++)
    memcpy((char *)tensor.data + (size_t)count * element, tensor.data, element);
  return tensor;
}

static void parse_field(parser *p, const wick_field *field, void *value) {
  if (field->kind != WICK_FIELD_FLAG)
    expect(p, '=');
  wick_shape list;
  switch (field->kind) {
  case WICK_FIELD_FLAG: *(bool *)value = true; break;
  case WICK_FIELD_AXIS: *(int *)value = (int)parse_int(p, 0, WICK_MAX_RANK - 1); break;
  case WICK_FIELD_INT: *(int64_t *)value = parse_int(p, INT32_MIN, INT32_MAX); break;
  case WICK_FIELD_INTS: *(wick_shape *)value = parse_ints(p, 0, INT32_MAX); break;
  case WICK_FIELD_REAL: *(double *)value = parse_real(p); break;
  case WICK_FIELD_TEXT: *(const char **)value = parse_string(p); break;
  case WICK_FIELD_TENSOR: *(wick_tensor *)value = parse_tensor(p); break;
  case WICK_FIELD_GRAPH: *(wick_graph **)value = parse_graph(p); break;
  case WICK_FIELD_AXES:
    list = parse_ints(p, 0, WICK_MAX_RANK - 1);
    for (int i = 0; i < list.rank; i++)
      *(wick_axes *)value |= WICK_AXIS(list.dims[i]);
    break;
  case WICK_FIELD_INT_PAIR:
    list = parse_ints(p, INT32_MIN, INT32_MAX);
    if (list.rank != 2)
      expected(p, "a height and a width");
    memcpy(value, list.dims, field->size);
    break;
  case WICK_FIELD_REAL_PAIR:
    for (int i = 0; i < 2; i++) {
      expect(p, i ? ',' : '[');
      ((double *)value)[i] = parse_real(p);
    }
    expect(p, ']');
  }
}

static void parse_attrs(parser *p, const wick_op *op, wick_attrs *attrs) {
  const char *names = op->attrs;
  for (const wick_field *field; (field = wick_next_field(&names));)
    if (accept_word(p, field->name)) {
      parse_field(p, field, (char *)attrs + field->offset);
      names = op->attrs;
    }
}

/* "cause", "cure", reason. The last two may be left out, or the cure follow a "; ". */
static wick_placement parse_fallback(parser *p) {
  wick_placement placement = wick_beyond_limit(parse_string(p), NULL);
  if (accept(p, ',')) {
    const char *cure = parse_string(p);
    placement.cure = cure[0] ? cure : NULL;
  } else if (strstr(placement.cause, "; ")) {
    const char *end = strstr(placement.cause, "; ");
    placement.cure = end + 2;
    placement.cause = wick_substring(p->ctx, placement.cause, (size_t)(end - placement.cause));
  }
  if (!accept(p, ','))
    return placement;
  for (; placement.reason < WICK_REASON_COUNT; placement.reason++)
    if (accept_word(p, wick_reason_name(placement.reason)))
      return placement;
  expected(p, "a reason to fall back");
}

static void parse_annotations(parser *p, wick_node *node, wick_origin *origin) {
  while (word_length(p) > 0) {
    const char *start = p->at, *word = parse_word(p, "an annotation");
    bool opens = accept(p, '(');
    if (opens && wick_same(word, "bits")) {
      node->bits = (int)parse_int(p, 0, 32);
    } else if (opens && wick_same(word, "cpu")) {
      node->placement = parse_fallback(p);
    } else if (opens && wick_same(word, "delegated")) {
      node->placement = WICK_ACCEPTED;
    } else if (opens && wick_same(word, "packed")) {
      node->packing = (int)parse_int(p, 1, INT16_MAX);
    } else if (opens && wick_same(word, "io")) {
      wick_dtype dtype = parse_dtype(p);
      node->integer_io = 8 * (int)wick_dtype_size(dtype);
      node->unsigned_io = dtype == WICK_U8;
    } else if (opens && wick_same(word, "as")) {
      node->quant.dtype = parse_dtype(p);
      expect(p, ',');
      node->quant.scale = (float)parse_real(p);
      expect(p, ',');
      node->quant.zero_point = (int32_t)parse_int(p, INT16_MIN, INT16_MAX);
    } else if (opens && wick_same(word, "at")) {
      const char **parts[] = {&origin->node, &origin->module, &origin->file};
      for (size_t i = 0; i < WICK_COUNT(parts); i++, expect(p, ','))
        *parts[i] = parse_string(p);
      origin->file = origin->file[0] ? origin->file : NULL;
      origin->line = (int)parse_int(p, 0, INT32_MAX);
    } else {
      p->at = start;
      expected(p, wick_format(p->ctx, "an attribute of %s", node->op->name));
    }
    expect(p, ')');
  }
}

static wick_nodes parse_operands(parser *p, wick_builder *b, const wick_map *values) {
  wick_nodes operands = {0};
  do {
    size_t length = word_length(p);
    wick_node *operand = NULL;
    if (accept(p, '%'))
      operand = wick_map_get(values, parse_word(p, "a name"));
    else if (length > 0 && p->at[length] == '<')
      operand = wick_constant(b, parse_tensor(p));
    else if (operands.count == 0)
      break;
    if (!operand)
      expected(p, "a value that is defined above");
    WICK_PUSH(p->ctx, &operands, operand);
  } while (accept(p, ','));
  return operands;
}

/* A program finds its ports and state by name, so each has one. `value` may be NULL. */
static const char *default_name(const parser *p, const wick_graph *graph, const wick_op *op,
                                const char *value) {
  if (op == &wick_op_output)
    return wick_format(p->ctx, "output_%zu", graph->outputs.count);
  if (op != &wick_op_input && op != &wick_op_state)
    return NULL;
  return value ? value : wick_format(p->ctx, "%s_on_line_%d", op->name, p->line);
}

static void parse_node(parser *p, wick_builder *b, wick_map *values) {
  const char *name = accept(p, '%') ? parse_word(p, "a name") : NULL;
  if (name && wick_map_get(values, name))
    expected(p, "a new name");
  if (name)
    expect(p, '=');
  const char *start = p->at;
  const wick_op *op = wick_op_named(parse_word(p, "an operator"));
  if (!op) {
    p->at = start;
    expected(p, "an operator");
  }
  wick_origin *origin = WICK_NEW(p->ctx, wick_origin, 1);
  *origin = (wick_origin){name ? name : op->name, .file = p->path, .line = p->line};
  b->origin = origin;

  wick_nodes operands = parse_operands(p, b, values);
  wick_attrs attrs = {.name = default_name(p, b->graph, op, name)};
  parse_attrs(p, op, &attrs);
  bool is_typed = accept(p, ':');
  wick_type type = is_typed ? parse_type(p) : (wick_type){WICK_F32};
  attrs.dtype = type.dtype;
  attrs.shape = type.shape;
  if (operands.count > 1 && !attrs.window.kernel[0] && wick_rank(operands.items[1]) == 4)
    memcpy(attrs.window.kernel, operands.items[1]->type.shape.dims + 2, sizeof attrs.window.kernel);

  wick_node *node = wick_build(b, op, operands.items, (int)operands.count, &attrs);
  if (is_typed && !wick_type_equal(type, node->type))
    expected(p, wick_format(p->ctx, "the type %s", wick_type_text(p->ctx, node->type)));
  WICK_EACH(operand, operands)
    if (wick_has(*operand, WICK_TUPLE) && !WICK_IS(node, result))
      expected(p, "a tuple to be read through 'result'");
  parse_annotations(p, node, origin);
  expect(p, '\n');
  if (name && (!wick_has(node, WICK_PINNED) || WICK_IS(node, input)))
    wick_map_put(values, name, node);
}

static wick_graph *parse_graph(parser *p) {
  if (!accept_word(p, "graph") || ++p->depth > DEEPEST_NESTING)
    expected(p, "a graph, nested at most 16 deep");
  wick_builder b = wick_builder_at_end(wick_graph_new(p->ctx));
  wick_map values = {p->ctx};
  expect(p, '{');
  for (skip_blank_lines(p); !accept(p, '}'); skip_blank_lines(p))
    parse_node(p, &b, &values);
  p->depth--;
  return b.graph;
}

wick_graphs wick_parse_graphs(wick_context *ctx, const char *path, wick_bytes text) {
  parser p = {ctx, path, wick_substring(ctx, (const char *)text.data, text.size), 1};
  const char *end = p.at + text.size;
  if (wick_starts_with(p.at, "\xEF\xBB\xBF"))
    p.at += 3;
  wick_graphs graphs = {0};
  for (skip_blank_lines(&p); p.at < end || graphs.count == 0; skip_blank_lines(&p))
    WICK_PUSH(ctx, &graphs, parse_graph(&p));
  return graphs;
}
