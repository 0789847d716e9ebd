/* A summary of a model, as text or as JSON. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "formats/json.h"
#include "formats/pt2/pt2.h"

typedef struct tally {
  const char *op;
  size_t count;
} tally;

typedef struct summary {
  wick_context *ctx;
  const wick_pt2 *model;
  WICK_LIST(tally) operators; /* the most frequent first */
  size_t nodes, weights, weight_elements, weight_bytes;
} summary;

/* An input or an output. */
typedef struct entry {
  const char *name;
  const wick_pt2_meta *meta;
} entry;

typedef WICK_LIST(entry) entries;

static void count_node(void *user, const wick_pt2_graph *graph, const wick_pt2_node *node) {
  (void)graph;
  summary *s = user;
  s->nodes++;
  WICK_EACH(known, s->operators)
    if (wick_same(known->op, node->origin.op)) {
      known->count++;
      return;
    }
  WICK_PUSH(s->ctx, &s->operators, (tally){node->origin.op, 1});
}

static int compare_tallies(const void *first, const void *second) {
  const tally *a = first, *b = second;
  return a->count == b->count ? strcmp(a->op, b->op) : a->count < b->count ? 1 : -1;
}

static summary summarize(wick_context *ctx, const wick_pt2 *model) {
  summary s = {ctx, model};
  wick_pt2_visit(&model->graph, count_node, &s);
  if (s.operators.count)
    qsort(s.operators.items, s.operators.count, sizeof(tally), compare_tallies);
  for (size_t i = 0; i < model->graph.inputs.count; i++) {
    const wick_pt2_input *input = &model->inputs[i];
    if (!input->weight.data)
      continue;
    s.weights++;
    s.weight_elements += (size_t)wick_elements(input->weight.type.shape);
    s.weight_bytes += wick_type_bytes(wick_pt2_example_type(input->layout));
  }
  return s;
}

static entries user_inputs(const summary *s) {
  const wick_pt2_graph *graph = &s->model->graph;
  entries list = {0};
  for (size_t i = 0; i < graph->inputs.count; i++) {
    const wick_pt2_arg *arg = &graph->inputs.items[i];
    if (s->model->inputs[i].role == WICK_PT2_USER && arg->kind == WICK_PT2_TENSOR)
      WICK_PUSH(s->ctx, &list, (entry){arg->text, wick_pt2_meta_of(s->ctx, graph, arg->text)});
  }
  return list;
}

/* Numbered as the importer numbers them. An output that is a plain number has no `meta`. */
static entries user_outputs(const summary *s) {
  const wick_pt2_graph *graph = &s->model->graph;
  entries list = {0};
  for (size_t i = 0; i < graph->outputs.count; i++) {
    const wick_pt2_arg *arg = &graph->outputs.items[i];
    if (s->model->outputs[i].role != WICK_PT2_USER || !wick_pt2_has_value(arg))
      continue;
    entry output = {wick_format(s->ctx, "output_%zu", list.count)};
    if (arg->kind == WICK_PT2_TENSOR)
      output.meta = wick_pt2_meta_of(s->ctx, graph, arg->text);
    WICK_PUSH(s->ctx, &list, output);
  }
  return list;
}

static void print_entries(wick_text *text, const char *heading, entries list) {
  wick_print(text, "%s:\n", heading);
  WICK_EACH(item, list) {
    const wick_pt2_meta *meta = item->meta;
    wick_print(text, "  %-20s ", item->name);
    if (!meta || meta->unsupported) {
      wick_print(text, "%s\n", meta ? meta->unsupported : "a number");
      continue;
    }
    wick_print(text, "%s<", wick_dtype_name(meta->dtype));
    for (int axis = 0; axis < meta->rank; axis++)
      wick_print(text, meta->sizes[axis].formula ? "%s?" : "%s%" PRId64, axis ? "x" : "",
                 meta->sizes[axis].value);
    wick_print(text, ">\n");
  }
}

static const char *as_text(const summary *s) {
  wick_text text = {s->ctx};
  wick_print(&text, "PyTorch model, exported by torch %s%s\n", s->model->torch_version,
             s->model->decomposed ? " and decomposed" : "");
  print_entries(&text, "inputs", user_inputs(s));
  print_entries(&text, "outputs", user_outputs(s));
  wick_print(&text, "weights: %zu tensors, %zu elements, %zu bytes\n", s->weights,
             s->weight_elements, s->weight_bytes);
  wick_print(&text, "operators: %zu\n", s->nodes);
  WICK_EACH(op, s->operators)
    wick_print(&text, "  %6zu  %s\n", op->count, op->op);
  return wick_text_string(&text);
}

/* A dynamic size is null. */
static void add_entries(wick_context *ctx, json_t *root, const char *key, entries list) {
  json_t *array = wick_json_add_array(ctx, root, key);
  WICK_EACH(item, list) {
    const wick_pt2_meta *meta = item->meta && !item->meta->unsupported ? item->meta : NULL;
    json_t *object = wick_json_add_object(ctx, array, NULL);
    wick_json_set(ctx, object, "name", json_string(item->name));
    wick_json_set(ctx, object, "dtype",
                  wick_json_string(ctx, meta ? wick_dtype_name(meta->dtype) : NULL));
    json_t *shape = wick_json_add_array(ctx, object, "shape");
    for (int axis = 0; meta && axis < meta->rank; axis++)
      wick_json_push(ctx, shape,
                     meta->sizes[axis].formula ? json_null()
                                               : json_integer(meta->sizes[axis].value));
  }
}

static const char *as_json(const summary *s) {
  wick_context *ctx = s->ctx;
  json_t *root =
      wick_json_own(ctx, json_pack("{ss ss sb}", "format", "pt2", "torch_version",
                                   s->model->torch_version, "decomposed", s->model->decomposed));
  add_entries(ctx, root, "inputs", user_inputs(s));
  add_entries(ctx, root, "outputs", user_outputs(s));
  wick_json_set(ctx, root, "weights",
                json_pack("{sI sI sI}", "tensors", (json_int_t)s->weights, "elements",
                          (json_int_t)s->weight_elements, "bytes", (json_int_t)s->weight_bytes));
  wick_json_set(ctx, root, "nodes", json_integer((json_int_t)s->nodes));
  json_t *operators = wick_json_add_object(ctx, root, "operators");
  WICK_EACH(op, s->operators)
    wick_json_set(ctx, operators, op->op, json_integer((json_int_t)op->count));
  return wick_format(ctx, "%s\n", wick_json_text(ctx, root, JSON_INDENT(2)));
}

const char *wick_describe_pt2(wick_context *ctx, const char *path, bool json) {
  wick_context *scratch = wick_context_child(ctx);
  summary s = summarize(scratch, wick_read_pt2(scratch, path));
  const char *text = wick_format(ctx, "%s", json ? as_json(&s) : as_text(&s));
  wick_context_destroy(scratch);
  return text;
}
