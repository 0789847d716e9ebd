/* Finds the float model's counterpart to each method of a program. */
#include "base/text.h"
#include "compiler/ir/joint.h"
#include "compiler/passes/pass.h"
#include "tools/compare/comparer.h"

/* One file of several is known by the method that was asked for, or by its name. */
static wick_model_files name_files(const wick_comparer *it) {
  const wick_compare_options *options = it->result.options;
  wick_model_files files = wick_name_model_files(
      it->ctx, wick_strings_after(it->ctx, it->model_path, options->more_models));
  wick_model_file *file = files.items;
  if (files.count > 1 || file->path != it->model_path)
    return files;
  file->method = wick_family_of(it->contents);
  WICK_EACH(each, it->methods->contents)
    if (!options->method &&
        wick_same(wick_family_of(*each), wick_method_name_from(it->ctx, file->path)))
      file->method = wick_family_of(*each);
  return files;
}

static void load_model(void *argument) {
  wick_comparer *it = argument;
  it->model = wick_import(it->ctx, it->files, it->input_shapes);
  wick_run_pass(it->model.graph, &wick_pass_fold_constants);
}

/* As --input-shape options. Those of methods that the model does not have are left out. */
static wick_strings shapes_of_program(const wick_comparer *it, bool has_all_methods) {
  wick_all_contents all = it->methods->contents;
  WICK_LIST(const char *) options = {0};
  for (size_t first = 0, end = 0; first < all.count && it->contents->is_wicks; first = end) {
    const char *family = wick_family_of(all.items[first]);
    wick_port_forms ports = all.items[first]->metadata.inputs;
    while (end < all.count && wick_same(wick_family_of(all.items[end]), family))
      end++;
    bool is_wanted = has_all_methods;
    WICK_EACH(file, it->files)
      is_wanted |= wick_same(file->method, family);
    for (size_t i = 0; is_wanted && i < ports.count; i++) {
      wick_text text = {it->ctx};
      wick_print(&text, "%s%s%s", all.count > 1 ? family : "", all.count > 1 ? "." : "",
                 ports.items[i].name);
      for (size_t size = first; size < end && i < all.items[size]->metadata.inputs.count; size++)
        wick_print(&text, "%c%s", size == first ? '=' : '/',
                   wick_shape_text(
                       it->ctx,
                       wick_port_exported_type(&all.items[size]->metadata.inputs.items[i]).shape));
      if (ports.items[i].type.shape.rank > 0)
        WICK_PUSH(it->ctx, &options, wick_text_string(&text));
    }
  }
  return (wick_strings){options.items, options.count};
}

static bool has_sizes(const wick_method *model) {
  for (size_t i = 0; model->joined && i < model->joined->methods.count; i++)
    if (model->joined->methods.items[i].size_of)
      return true;
  return false;
}

/* A model with dynamic shapes takes the program's. */
static void load_model_for_program(wick_comparer *it) {
  if (wick_try(it->ctx, load_model, it) == WICK_OK && !has_sizes(&it->model))
    return;
  it->input_shapes = shapes_of_program(it, true);
  if (wick_try(it->ctx, load_model, it) == WICK_OK)
    return;
  it->input_shapes = shapes_of_program(it, false);
  load_model(it);
}

static void require_same_ports(const wick_comparer *it, const char *kind, wick_nodes all,
                               int method, wick_port_forms ports) {
  const char *program = it->contents->file_name;
  wick_nodes nodes = {0};
  WICK_EACH(node, all)
    if ((*node)->attrs.method == method)
      WICK_PUSH(it->ctx, &nodes, *node);
  if (nodes.count != ports.count)
    wick_fail(it->ctx, WICK_BAD_INPUT,
              "'%s' has %zu %ss, but %s has %zu; give the model that it was compiled from",
              it->model_path, nodes.count, kind, program, ports.count);
  for (size_t i = 0; i < nodes.count; i++) {
    wick_type own = nodes.items[i]->type, other = wick_port_exported_type(&ports.items[i]);
    if (!wick_type_equal(own, other))
      wick_fail(it->ctx, WICK_BAD_INPUT,
                "%s '%s' is %s in '%s', but %s in %s; give the model that it was compiled from",
                kind, nodes.items[i]->attrs.name, wick_type_text(it->ctx, own), it->model_path,
                wick_type_text(it->ctx, other), program);
  }
}

static void match_methods(wick_comparer *it) {
  wick_all_contents all = it->methods->contents;
  const wick_graph *graph = it->model.graph;
  it->numbers = WICK_NEW(it->ctx, int, all.count);
  for (size_t i = 0; i < all.count; i++) {
    it->numbers[i] = -1;
    WICK_EACH_METHOD(number, graph)
      if (wick_same(wick_method_within(it->ctx, &it->model, number).name, all.items[i]->method) ||
          (!number && all.count == 1))
        it->numbers[i] = number;
    if (it->numbers[i] < 0)
      continue;
    require_same_ports(it, "input", graph->inputs, it->numbers[i], all.items[i]->metadata.inputs);
    require_same_ports(it, "output", graph->outputs, it->numbers[i],
                       all.items[i]->metadata.outputs);
  }
}

void wick_match_model(wick_comparer *it) {
  it->files = name_files(it);
  load_model_for_program(it);
  match_methods(it);
}
