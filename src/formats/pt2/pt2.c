/* Finds the model in the archive, and reads its signature. */
#include "formats/pt2/pt2.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "formats/file.h"
#include "formats/file_kind.h"
#include "formats/pt2/reader.h"

enum { SCHEMA_MAJOR = 8 };

typedef WICK_LIST(const char *) names;

/* The top folder is named after the file as it was saved. Rezipping may add folders or drop it.
 * Returns the programs' names. */
static names index_members(wick_pt2_reader *r, const wick_zip *zip) {
  const char *top = NULL;
  WICK_EACH(member, zip->members)
    if (!top && wick_same(wick_base_name(member->name), "archive_format"))
      top = wick_substring(r->scratch, member->name,
                           (size_t)(wick_base_name(member->name) - member->name));
  if (!top)
    wick_pt2_damaged(r, "'archive_format' is missing");

  names models = {0};
  WICK_EACH(member, zip->members) {
    if (!wick_starts_with(member->name, top))
      continue;
    const char *name = member->name + strlen(top), *base = wick_base_name(name);
    wick_map_put(&r->members, name, member);
    if (wick_starts_with(name, "models/") && wick_ends_with(base, ".json"))
      WICK_PUSH(r->scratch, &models, wick_substring(r->ctx, base, strlen(base) - strlen(".json")));
  }
  if (models.count == 0 || models.count > WICK_PT2_MAX_PROGRAMS)
    wick_fail(r->ctx, WICK_UNSUPPORTED,
              "'%s' holds %zu exported models, and Wick takes from 1 to %d; save one with "
              "torch.export.save()",
              r->path, models.count, WICK_PT2_MAX_PROGRAMS);
  return models;
}

static void check_versions(const wick_pt2_reader *r, const json_t *root) {
  const json_t *version = wick_pt2_field(r, root, "schema_version", JSON_OBJECT);
  int64_t major = wick_pt2_integer(r, json_object_get(version, "major"));
  if (major != SCHEMA_MAJOR)
    wick_fail(r->ctx, WICK_UNSUPPORTED,
              "'%s' has version %" PRId64
              " of the export format, and Wick reads version %d; export "
              "it with torch 2.9 to 2.15",
              r->path, major, SCHEMA_MAJOR);
  const wick_zip_member *order = wick_map_get(&r->members, "byteorder");
  if (order && order->size < 16 &&
      wick_starts_with((const char *)wick_zip_read(r->scratch, order).data, "big"))
    wick_fail(r->ctx, WICK_UNSUPPORTED,
              "'%s' was saved on a big-endian machine; export it on a little-endian one", r->path);
}

static wick_pt2_input read_input(const wick_pt2_reader *r, json_t *json, const wick_pt2_arg *arg) {
  static const struct {
    const char *tag, *name_key;
    wick_pt2_role role;
  } weights[] = {{"parameter", "parameter_name", WICK_PT2_PARAMETER},
                 {"buffer", "buffer_name", WICK_PT2_BUFFER},
                 {"tensor_constant", "tensor_constant_name", WICK_PT2_ATTRIBUTE}};
  const char *tag;
  const json_t *spec = wick_pt2_union(r, json, &tag);
  for (size_t i = 0; i < WICK_COUNT(weights) && arg->kind == WICK_PT2_TENSOR; i++)
    if (wick_same(tag, weights[i].tag))
      return (wick_pt2_input){weights[i].role,
                              wick_pt2_string(r, json_object_get(spec, weights[i].name_key))};
  bool varies = arg->kind == WICK_PT2_TENSOR || arg->kind == WICK_PT2_SYMBOL;
  if (varies && wick_same(tag, "user_input"))
    return (wick_pt2_input){WICK_PT2_USER, arg->text};
  return (wick_pt2_input){WICK_PT2_IGNORED, ""};
}

static wick_pt2_output read_output(const wick_pt2_reader *r, const wick_pt2 *model, json_t *json) {
  static const struct {
    const char *tag, *name_key;
    bool of_user_input;
  } mutations[] = {{"buffer_mutation", "buffer_name", false},
                   {"parameter_mutation", "parameter_name", false},
                   {"user_input_mutation", "user_input_name", true}};
  const char *tag;
  const json_t *spec = wick_pt2_union(r, json, &tag);
  if (wick_starts_with(tag, "gradient_to_"))
    wick_fail(r->ctx, WICK_UNSUPPORTED,
              "'%s' computes gradients; export the forward pass alone, after model.eval()",
              r->path);
  for (size_t i = 0; i < WICK_COUNT(mutations); i++) {
    if (!wick_same(tag, mutations[i].tag))
      continue;
    const char *name = wick_pt2_string(r, json_object_get(spec, mutations[i].name_key));
    for (size_t index = 0; index < model->graph.inputs.count; index++)
      if (wick_same(model->inputs[index].name, name) &&
          model->inputs[index].role != WICK_PT2_IGNORED &&
          (model->inputs[index].role == WICK_PT2_USER) == mutations[i].of_user_input)
        return (wick_pt2_output){WICK_PT2_MUTATION, index};
    wick_pt2_damaged(r, "it updates '%s', which it does not have", name);
  }
  return (wick_pt2_output){wick_same(tag, "token") ? WICK_PT2_IGNORED : WICK_PT2_USER};
}

static void read_signature(const wick_pt2_reader *r, const json_t *json, wick_pt2 *model) {
  const json_t *input_specs = wick_pt2_field(r, json, "input_specs", JSON_ARRAY);
  const json_t *output_specs = wick_pt2_field(r, json, "output_specs", JSON_ARRAY);
  size_t input_count = model->graph.inputs.count, output_count = model->graph.outputs.count;
  if (json_array_size(input_specs) != input_count || json_array_size(output_specs) != output_count)
    wick_pt2_damaged(r, "its signature does not match its graph");
  wick_pt2_input *inputs = WICK_NEW(r->ctx, wick_pt2_input, input_count);
  wick_pt2_output *outputs = WICK_NEW(r->ctx, wick_pt2_output, output_count);
  model->inputs = inputs;
  model->outputs = outputs;
  for (size_t i = 0; i < input_count; i++)
    inputs[i] = read_input(r, json_array_get(input_specs, i), &model->graph.inputs.items[i]);
  for (size_t i = 0; i < output_count; i++)
    outputs[i] = read_output(r, model, json_array_get(output_specs, i));
  wick_pt2_read_weights(r, inputs, input_count);
}

static void read_ranges(const wick_pt2_reader *r, json_t *json, wick_pt2 *model) {
  const char *name;
  json_t *bounds;
  json_object_foreach(json, name, bounds) {
    const json_t *min = json_object_get(bounds, "min_val"),
                 *max = json_object_get(bounds, "max_val");
    wick_pt2_range range = {wick_format(r->ctx, "%s", name),
                            json_is_integer(min) ? json_integer_value(min) : INT64_MIN,
                            json_is_integer(max) ? json_integer_value(max) : INT64_MAX};
    WICK_PUSH(r->ctx, &model->ranges, range);
  }
}

static wick_pt2 *read_program(wick_pt2_reader r, const char *name) {
  r.model_name = name;
  const json_t *root = wick_pt2_document(&r, wick_format(r.scratch, "models/%s.json", name));
  check_versions(&r, root);

  wick_pt2 *model = WICK_NEW(r.ctx, wick_pt2, 1);
  model->path = r.path;
  model->name = name;
  const json_t *version = json_object_get(root, "torch_version");
  model->torch_version = version ? wick_pt2_string(&r, version) : "unknown";
  const json_t *dialect = json_array_get(json_object_get(root, "verifiers"), 0);
  model->decomposed = !wick_same(json_string_value(dialect), "TRAINING");
  const json_t *module = wick_pt2_field(&r, root, "graph_module", JSON_OBJECT);
  wick_pt2_find_weighted_modules(&r, json_object_get(module, "signature"));
  wick_pt2_read_graph(&r, wick_pt2_field(&r, module, "graph", JSON_OBJECT), &model->graph);
  read_signature(&r, wick_pt2_field(&r, module, "signature", JSON_OBJECT), model);
  read_ranges(&r, json_object_get(root, "range_constraints"), model);
  const json_t *guards = json_object_get(root, "guards_code");
  for (size_t i = 0; i < json_array_size(guards); i++)
    WICK_PUSH(r.ctx, &model->guards, wick_pt2_string(&r, json_array_get(guards, i)));
  return model;
}

const wick_pt2 *wick_read_pt2(wick_context *ctx, const char *path) {
  wick_require_file(ctx, path, WICK_FILE_PT2);
  wick_context *scratch = wick_context_child(ctx);
  wick_pt2_reader r = {ctx, scratch, wick_format(ctx, "%s", path), {scratch}};
  const wick_zip *zip = wick_zip_try_open(scratch, path);
  if (!zip)
    wick_refuse_file(ctx, path, WICK_FILE_PT2);
  names all = index_members(&r, zip);
  const wick_pt2 *first = NULL;
  while (all.count > 0) {
    wick_pt2 *model = read_program(r, all.items[--all.count]);
    model->next = first;
    first = model;
  }
  wick_context_destroy(scratch);
  return first;
}

/* torch.export.save() calls its one program "model". */
const char *wick_pt2_method_name(wick_context *ctx, const wick_pt2 *model) {
  return wick_same(model->name, "model") ? "forward" : wick_identifier(ctx, model->name);
}

const wick_pt2_meta *wick_pt2_meta_of(wick_context *ctx, const wick_pt2_graph *graph,
                                      const char *name) {
  const wick_pt2_meta *meta = wick_map_get(&graph->tensors, name);
  if (!meta)
    wick_fail(ctx, WICK_BAD_INPUT,
              "the model is damaged: '%s' has no type; save it again with torch.export.save()",
              name);
  return meta;
}

wick_type wick_pt2_example_type(const wick_pt2_meta *meta) {
  wick_type type = {meta->dtype, {meta->rank}};
  for (int axis = 0; axis < meta->rank; axis++)
    type.shape.dims[axis] = meta->sizes[axis].value;
  return type;
}

void wick_pt2_visit(const wick_pt2_graph *graph, wick_pt2_visitor *visit, void *user) {
  WICK_EACH(node, graph->nodes) {
    visit(user, graph, node);
    WICK_EACH(arg, node->inputs)
      if (arg->kind == WICK_PT2_GRAPH)
        wick_pt2_visit(arg->graph, visit, user);
  }
}
