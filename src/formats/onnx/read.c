#include "base/map.h"
#include "base/text.h"
#include "formats/file.h"
#include "formats/onnx/reader.h"

void wick_onnx_damaged(const wick_onnx_reader *reader, const char *how) {
  wick_fail(reader->ctx, WICK_BAD_INPUT, "'%s' is damaged: %s; export or copy it again",
            reader->path, wick_printable(reader->ctx, how));
}

int64_t wick_onnx_standard_opset(wick_onnx_opsets opsets) {
  int64_t version = 0;
  WICK_EACH(opset, opsets)
    if (wick_onnx_is_standard((*opset)->domain))
      version = (*opset)->version;
  return version;
}

const char *wick_onnx_lookup(wick_onnx_pairs pairs, const char *key) {
  WICK_EACH(pair, pairs)
    if (wick_same((*pair)->key, key))
      return (*pair)->value;
  return NULL;
}

static wick_onnx_body read_graph(wick_onnx_reader *reader, wick_onnx_graph *graph, int depth);

static void read_nested_graphs(wick_onnx_reader *reader, const wick_onnx_node *node, int depth) {
  WICK_EACH(each, node->attributes) {
    wick_onnx_attribute *attribute = *each;
    if (attribute->kind != WICK_ONNX_GRAPH || attribute->reference[0])
      continue;
    if (depth == WICK_ONNX_MAX_DEPTH)
      wick_fail_at(reader->ctx, &node->origin, WICK_UNSUPPORTED,
                   "control flow is nested past the limit of %d levels", WICK_ONNX_MAX_DEPTH);
    wick_onnx_body body =
        read_graph(reader, wick_onnx_unpack_graph(reader, attribute->packed_graph), depth + 1);
    attribute->body = wick_duplicate(reader->ctx, &body, sizeof body);
  }
}

static void read_body(wick_onnx_reader *reader, wick_onnx_body *body, int depth) {
  reader->node_count += body->nodes.count;
  if (reader->node_count > WICK_ONNX_MAX_NODES)
    wick_fail(reader->ctx, WICK_UNSUPPORTED, "'%s' is past the limit of %d nodes", reader->path,
              WICK_ONNX_MAX_NODES);
  WICK_EACH(node, body->nodes) {
    (*node)->origin = wick_onnx_origin(reader->ctx, *node);
    read_nested_graphs(reader, *node, depth);
  }
  wick_onnx_order(reader, body);
  WICK_EACH(node, body->nodes)
    WICK_PUSH(reader->ctx, &reader->model->nodes, *node);
}

/* Older exporters list every weight as an input too. */
static void drop_initialized_inputs(const wick_onnx_reader *reader, wick_onnx_graph *graph) {
  wick_map initialized = {reader->scratch};
  WICK_EACH(tensor, graph->initializers)
    wick_map_put(&initialized, (*tensor)->name, *tensor);
  size_t kept = 0;
  WICK_EACH(input, graph->inputs)
    if (!wick_map_get(&initialized, (*input)->name))
      graph->inputs.items[kept++] = *input;
  graph->inputs.count = kept;
}

static wick_onnx_names names_of(wick_context *ctx, wick_onnx_ports ports) {
  wick_onnx_names names = {0};
  WICK_EACH(port, ports)
    WICK_PUSH(ctx, &names, (*port)->name);
  return names;
}

static wick_onnx_body read_graph(wick_onnx_reader *reader, wick_onnx_graph *graph, int depth) {
  if (graph->sparse_initializers.count)
    wick_fail(reader->ctx, WICK_UNSUPPORTED,
              "'%s' has sparse weights, which are not supported; save them as dense tensors",
              reader->path);
  drop_initialized_inputs(reader, graph);
  wick_onnx_body body = {.initializers = graph->initializers, .nodes = graph->nodes};
  body.inputs = names_of(reader->ctx, graph->inputs);
  body.outputs = names_of(reader->ctx, graph->outputs);
  read_body(reader, &body, depth);
  return body;
}

const wick_onnx_model *wick_read_onnx(wick_context *ctx, const char *path) {
  wick_onnx_reader reader = {ctx, wick_context_child(ctx), path};
  if (wick_file_size(ctx, path) > INT32_MAX)
    wick_fail(ctx, WICK_UNSUPPORTED,
              "'%s' is past protobuf's limit of 2 GiB; save its weights as external data", path);
  wick_bytes bytes = wick_read_file(reader.scratch, path);
  wick_onnx_model *model = reader.model = wick_onnx_unpack_model(&reader, bytes);
  if (!model->graph || !model->opsets.count)
    wick_onnx_damaged(&reader, model->graph ? "it names no opset" : "it has no graph");
  model->path = path;
  model->body = read_graph(&reader, model->graph, 0);
  WICK_EACH(function, model->functions)
    read_body(&reader, &(*function)->body, 0);
  wick_context_destroy(reader.scratch);
  return model;
}
