/* What `wick inspect` says of an exported model. */
#include <inttypes.h>

#include "base/text.h"
#include "formats/model_summary.h"
#include "formats/pt2/pt2.h"

typedef struct summarizer {
  wick_context *ctx;
  const wick_pt2 *model;
  wick_model_summary summary;
} summarizer;

static void count_node(void *user, const wick_pt2_graph *graph, const wick_pt2_node *node) {
  (void)graph;
  summarizer *s = user;
  WICK_PUSH(s->ctx, &s->summary.operators, node->origin.op);
}

static wick_port_summary summarize_port(const summarizer *s, const char *name,
                                        const wick_pt2_arg *arg) {
  if (arg->kind != WICK_PT2_TENSOR)
    return (wick_port_summary){name, "a number"};
  const wick_pt2_meta *meta = wick_pt2_meta_of(s->ctx, &s->model->graph, arg->text);
  if (meta->unsupported)
    return (wick_port_summary){name, meta->unsupported};
  wick_port_summary port = {name, .dtype = wick_dtype_name(meta->dtype), .shape = {meta->rank}};
  wick_text sizes = {s->ctx};
  for (int axis = 0; axis < meta->rank; axis++) {
    wick_pt2_number size = meta->sizes[axis];
    wick_print(&sizes, size.formula ? "%s?" : "%s%" PRId64, axis ? "x" : "", size.value);
    port.shape.dims[axis] = size.formula ? -1 : size.value;
  }
  port.description = wick_format(s->ctx, "%s<%s>", port.dtype, wick_text_string(&sizes));
  return port;
}

static void summarize_inputs(summarizer *s) {
  wick_model_summary *summary = &s->summary;
  for (size_t i = 0; i < s->model->graph.inputs.count; i++) {
    const wick_pt2_input *input = &s->model->inputs[i];
    const wick_pt2_arg *arg = &s->model->graph.inputs.items[i];
    if (input->role == WICK_PT2_USER && arg->kind == WICK_PT2_TENSOR)
      WICK_PUSH(s->ctx, &summary->inputs, summarize_port(s, arg->text, arg));
    if (!input->weight.data)
      continue;
    summary->weights++;
    summary->weight_elements += (uint64_t)wick_elements(input->weight.type.shape);
    summary->weight_bytes += wick_type_bytes(wick_pt2_example_type(input->layout));
  }
}

/* Numbered as the importer numbers them. */
static void summarize_outputs(summarizer *s) {
  for (size_t i = 0; i < s->model->graph.outputs.count; i++) {
    const wick_pt2_arg *arg = &s->model->graph.outputs.items[i];
    if (s->model->outputs[i].role != WICK_PT2_USER || !wick_pt2_has_value(arg))
      continue;
    const char *name = wick_format(s->ctx, "output_%zu", s->summary.outputs.count);
    WICK_PUSH(s->ctx, &s->summary.outputs, summarize_port(s, name, arg));
  }
}

static const char *describe_program(wick_context *ctx, const wick_pt2 *first, const wick_pt2 *model,
                                    bool json) {
  summarizer s = {ctx, model};
  const char *name = wick_pt2_method_name(ctx, model);
  s.summary.title =
      wick_format(ctx, "%s, exported by torch %s%s",
                  first->next ? wick_format(ctx, "Method '%s'", name) : "PyTorch model",
                  model->torch_version, model->decomposed ? " and decomposed" : "");
  s.summary.facts =
      wick_json_own(ctx, json_pack("{ss ss sb}", "format", "pt2", "torch_version",
                                   model->torch_version, "decomposed", model->decomposed));
  if (first->next) {
    wick_json_set(ctx, s.summary.facts, "method", wick_json_string(ctx, name));
    json_t *methods = wick_json_add_array(ctx, s.summary.facts, "methods");
    for (const wick_pt2 *other = first; other; other = other->next)
      wick_json_push(ctx, methods, wick_json_string(ctx, wick_pt2_method_name(ctx, other)));
  }
  summarize_inputs(&s);
  summarize_outputs(&s);
  wick_pt2_visit(&model->graph, count_node, &s);
  return wick_model_summary_text(ctx, &s.summary, json);
}

const char *wick_describe_pt2(wick_context *ctx, const char *path, const char *method, bool json) {
  wick_context *scratch = wick_context_child(ctx);
  const wick_pt2 *first = wick_read_pt2(scratch, path);
  wick_text text = {ctx};
  for (const wick_pt2 *model = first; model && !(json && text.size); model = model->next)
    if (!method || !first->next || wick_same(method, wick_pt2_method_name(scratch, model)))
      wick_print(&text, "%s%s", text.size ? "\n" : "",
                 describe_program(scratch, first, model, json));
  if (!text.size)
    wick_fail(ctx, WICK_BAD_INPUT, "'%s' has no method '%s'; 'wick inspect' without one lists them",
              path, method);
  wick_context_destroy(scratch);
  return wick_text_string(&text);
}
