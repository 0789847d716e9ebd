#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "compiler/ir/attrs.h"
#include "compiler/ir/ops/ops.h"
#include "compiler/ir/text.h"

enum { LARGEST_INLINE = 16 };

typedef struct printer {
  wick_text *text;
  wick_print_options options;
  int depth;
  size_t *numbers; /* by id */
} printer;

static void print_graph(printer p, const wick_graph *graph);

/* With the fewest digits that read back as the same number. */
static void print_real(const printer *p, double value, bool is_single) {
  char digits[32] = "nan";
  for (int precision = 6; precision <= 17 && !isnan(value); precision++) {
    snprintf(digits, sizeof digits, "%.*g", precision, value);
    double back = strtod(digits, NULL);
    if (is_single ? (float)back == (float)value : back == value)
      break;
  }
  wick_append(p->text, digits, strlen(digits));
}

static void print_string(const printer *p, const char *string) {
  wick_print(p->text, "\"");
  for (const unsigned char *c = (const unsigned char *)string; c && *c; c++)
    wick_print(p->text, *c < ' ' || *c == '"' || *c == '\\' || *c == 127 ? "\\%02x" : "%c", *c);
  wick_print(p->text, "\"");
}

static void print_tensor(const printer *p, const wick_tensor *tensor) {
  int64_t count = wick_elements(tensor->type.shape);
  size_t element = wick_dtype_size(tensor->type.dtype);
  const char *data = tensor->data;
  if (count > 1 && memcmp(data, data + element, wick_type_bytes(tensor->type) - element) == 0)
    count = 1;
  wick_print(p->text, "%s(", wick_type_text(p->text->ctx, tensor->type));
  if (p->options.brief && count > LARGEST_INLINE) {
    wick_print(p->text, "...");
    count = 0;
  }
  for (int64_t i = 0; i < count; i++) {
    wick_append(p->text, ", ", i ? 2 : 0);
    if (wick_dtype_is_float(tensor->type.dtype))
      print_real(p, wick_tensor_get(tensor, i), tensor->type.dtype != WICK_F64);
    else
      wick_print(p->text, "%" PRId64, wick_tensor_get_int(tensor, i));
  }
  wick_print(p->text, ")");
}

static void print_ints(const printer *p, const int64_t *items, int count) {
  wick_print(p->text, "[");
  for (int i = 0; i < count; i++)
    wick_print(p->text, "%s%" PRId64, i ? ", " : "", items[i]);
  wick_print(p->text, "]");
}

static void print_field(const printer *p, const wick_field *field, const void *value) {
  wick_print(p->text, field->kind == WICK_FIELD_FLAG ? " %s" : " %s=", field->name);
  wick_shape list = {0};
  switch (field->kind) {
  case WICK_FIELD_FLAG: break;
  case WICK_FIELD_AXIS: wick_print(p->text, "%d", *(const int *)value); break;
  case WICK_FIELD_INT: wick_print(p->text, "%" PRId64, *(const int64_t *)value); break;
  case WICK_FIELD_INT_PAIR: print_ints(p, value, 2); break;
  case WICK_FIELD_REAL: print_real(p, *(const double *)value, false); break;
  case WICK_FIELD_TEXT: print_string(p, *(const char *const *)value); break;
  case WICK_FIELD_TENSOR: print_tensor(p, value); break;
  case WICK_FIELD_GRAPH: print_graph(*p, *(wick_graph *const *)value); break;
  case WICK_FIELD_INTS:
    list = *(const wick_shape *)value;
    print_ints(p, list.dims, list.rank);
    break;
  case WICK_FIELD_AXES:
    list = wick_list_axes(*(const wick_axes *)value);
    print_ints(p, list.dims, list.rank);
    break;
  case WICK_FIELD_REAL_PAIR:
    for (int i = 0; i < 2; i++) {
      wick_print(p->text, i ? ", " : "[");
      print_real(p, ((const double *)value)[i], false);
    }
    wick_print(p->text, "]");
  }
}

/* A small, plain constant is written where it is used. */
static bool is_inline(const wick_node *node) {
  double value;
  return WICK_IS(node, constant) && node->users.count == 1 && !node->attrs.name &&
         node->quant.scale == 0 &&
         (wick_size(node) <= LARGEST_INLINE || wick_is_uniform(node, &value));
}

static void print_fallback(const printer *p, wick_placement placement) {
  wick_print(p->text, " cpu(");
  print_string(p, placement.cause);
  if (placement.cure || placement.reason != WICK_BREAKS_LIMIT) {
    wick_print(p->text, ", ");
    print_string(p, placement.cure);
    wick_print(p->text, ", %s", wick_reason_name(placement.reason));
  }
  wick_print(p->text, ")");
}

static void print_annotations(const printer *p, const wick_node *node) {
  if (node->bits && !WICK_IS(node, constant))
    wick_print(p->text, " bits(%d)", node->bits);
  if (node->quant.scale != 0) {
    wick_print(p->text, " as(%s, ", wick_dtype_name(node->quant.dtype));
    print_real(p, node->quant.scale, true);
    wick_print(p->text, ", %" PRId32 ")", node->quant.zero_point);
  }
  if (node->packing)
    wick_print(p->text, " packed(%d)", node->packing);
  if (node->integer_io)
    wick_print(p->text, " io(%c%d)", node->unsigned_io ? 'u' : 'i', node->integer_io);
  if (wick_is_delegated(node))
    wick_print(p->text, " delegated()");
  if (wick_falls_back(node))
    print_fallback(p, node->placement);
  if (node->origin && p->options.origins) {
    const char *parts[] = {node->origin->node, node->origin->module, node->origin->file};
    wick_print(p->text, " at(");
    for (size_t i = 0; i < WICK_COUNT(parts); i++) {
      print_string(p, parts[i]);
      wick_print(p->text, ", ");
    }
    wick_print(p->text, "%d)", node->origin->line);
  }
}

static void print_node(const printer *p, const wick_node *node, size_t *count) {
  bool has_value = !wick_has(node, WICK_PINNED) || WICK_IS(node, input) || node->users.count > 0;
  wick_print(p->text, "%*s", 2 * p->depth, "");
  if (has_value)
    wick_print(p->text, "%%%zu = ", p->numbers[node->id] = (*count)++);
  wick_print(p->text, "%s", node->op->name);
  for (int i = 0; i < node->in_count; i++) {
    wick_print(p->text, i ? ", " : " ");
    if (is_inline(node->in[i]))
      print_tensor(p, &node->in[i]->attrs.tensor);
    else
      wick_print(p->text, "%%%zu", p->numbers[node->in[i]->id]);
  }
  wick_attrs defaults = {0};
  wick_fill_defaults(&defaults);
  const char *names = node->op->attrs;
  for (const wick_field *field; (field = wick_next_field(&names));)
    if (field->kind == WICK_FIELD_AXIS || !wick_field_equal(field, &node->attrs, &defaults))
      print_field(p, field, (const char *)&node->attrs + field->offset);
  if (has_value && !wick_has(node, WICK_TUPLE) && !node->attrs.tensor.data)
    wick_print(p->text, " : %s", wick_type_text(p->text->ctx, node->type));
  print_annotations(p, node);
  wick_print(p->text, "\n");
}

static void print_graph(printer p, const wick_graph *graph) {
  size_t count = 0;
  p.numbers = WICK_NEW(p.text->ctx, size_t, graph->id_limit);
  p.depth++;
  wick_print(p.text, "graph {\n");
  WICK_EACH(input, graph->inputs)
    print_node(&p, *input, &count);
  WICK_EACH_NODE(node, graph)
    if (!is_inline(node) && !WICK_IS(node, input) && !WICK_IS(node, output))
      print_node(&p, node, &count);
  WICK_EACH(output, graph->outputs)
    print_node(&p, *output, &count);
  wick_print(p.text, "%*s}", 2 * (p.depth - 1), "");
}

const char *wick_graph_text(wick_context *ctx, const wick_graph *graph,
                            wick_print_options options) {
  wick_text text = {ctx};
  print_graph((printer){&text, options}, graph);
  wick_print(&text, "\n");
  return wick_text_string(&text);
}
