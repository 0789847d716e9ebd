#include "formats/model_summary.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/map.h"
#include "base/text.h"

typedef struct tally {
  const char *op;
  size_t count;
} tally;

typedef WICK_LIST(tally) tallies;

static int compare_tallies(const void *first, const void *second) {
  const tally *a = first, *b = second;
  return a->count == b->count ? strcmp(a->op, b->op) : a->count < b->count ? 1 : -1;
}

/* The most frequent first. */
static tallies count_operators(wick_context *ctx, const wick_model_summary *s) {
  tallies all = {WICK_NEW(ctx, tally, s->operators.count)};
  wick_map by_name = {ctx};
  WICK_EACH(op, s->operators) {
    tally *own = wick_map_get(&by_name, *op);
    if (!own) {
      own = &all.items[all.count++];
      own->op = wick_printable(ctx, *op);
      wick_map_put(&by_name, *op, own);
    }
    own->count++;
  }
  qsort(all.items, all.count, sizeof(tally), compare_tallies);
  return all;
}

static void print_ports(wick_text *text, const char *heading, wick_port_summaries ports) {
  wick_print(text, "%s:\n", heading);
  WICK_EACH(port, ports)
    wick_print(text, "  %-20s %s\n", wick_printable(text->ctx, port->name), port->description);
}

static const char *as_text(wick_context *ctx, const wick_model_summary *s, tallies operators) {
  wick_text text = {ctx};
  wick_print(&text, "%s\n", wick_printable(ctx, s->title));
  print_ports(&text, "inputs", s->inputs);
  print_ports(&text, "outputs", s->outputs);
  wick_print(&text, "weights: %" PRIu64 " tensors, %" PRIu64 " elements, %" PRIu64 " bytes\n",
             s->weights, s->weight_elements, s->weight_bytes);
  wick_print(&text, "operators: %zu\n", s->operators.count);
  WICK_EACH(op, operators)
    wick_print(&text, "  %6zu  %s\n", op->count, op->op);
  return wick_text_string(&text);
}

/* A dynamic size is null. */
static void add_ports(wick_context *ctx, json_t *root, const char *key, wick_port_summaries ports) {
  json_t *array = wick_json_add_array(ctx, root, key);
  WICK_EACH(port, ports) {
    json_t *object = wick_json_add_object(ctx, array, NULL);
    wick_json_set(ctx, object, "name", wick_json_string(ctx, port->name));
    wick_json_set(ctx, object, "dtype", wick_json_string(ctx, port->dtype));
    json_t *shape = wick_json_add_array(ctx, object, "shape");
    for (int axis = 0; axis < port->shape.rank; axis++) {
      int64_t size = port->shape.dims[axis];
      wick_json_push(ctx, shape, size < 0 ? json_null() : json_integer(size));
    }
  }
}

static const char *as_json(wick_context *ctx, const wick_model_summary *s, tallies operators) {
  json_t *root = s->facts;
  add_ports(ctx, root, "inputs", s->inputs);
  add_ports(ctx, root, "outputs", s->outputs);
  wick_json_set(ctx, root, "weights",
                json_pack("{sI sI sI}", "tensors", (json_int_t)s->weights, "elements",
                          (json_int_t)s->weight_elements, "bytes", (json_int_t)s->weight_bytes));
  wick_json_set_integer(ctx, root, "nodes", s->operators.count);
  json_t *counts = wick_json_add_object(ctx, root, "operators");
  WICK_EACH(op, operators)
    wick_json_set(ctx, counts, op->op, json_integer((json_int_t)op->count));
  return wick_format(ctx, "%s\n", wick_json_text(ctx, root, JSON_INDENT(2)));
}

const char *wick_model_summary_text(wick_context *ctx, const wick_model_summary *summary,
                                    bool json) {
  tallies operators = count_operators(ctx, summary);
  return json ? as_json(ctx, summary, operators) : as_text(ctx, summary, operators);
}
