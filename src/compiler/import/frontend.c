#include "compiler/import/frontend.h"

#include <string.h>

#include "base/map.h"
#include "base/text.h"
#include "compiler/import/onnx/import.h"
#include "compiler/import/tflite/import.h"
#include "compiler/import/torch/methods.h"
#include "compiler/ir/joint.h"
#include "compiler/ir/text.h"
#include "compiler/passes/pass.h"
#include "formats/data/script.h"
#include "formats/file.h"
#include "formats/file_kind.h"

/* `input_shapes` fix dynamic sizes: "x=1x3x96x96". The graphs may still be imperative. A port that
 * the model has as quantized integers is a float with `integer_io` and a `quant`. */
typedef struct wick_frontend {
  bool (*recognizes)(wick_context *ctx, const char *path);
  wick_module (*read)(wick_context *ctx, const char *path, wick_strings input_shapes);
  /* In place of that, where one file's meaning depends on the others. */
  wick_module (*read_all)(wick_context *ctx, wick_model_files files, wick_strings input_shapes);
} wick_frontend;

static bool is_text(wick_context *ctx, const char *path) {
  return wick_has_extension(path, ".wir") ||
         (wick_file_kind_of(ctx, path) == WICK_FILE_TEXT && !wick_has_extension(path, ".pt2"));
}

static wick_module read_text(wick_context *ctx, const char *path, wick_strings input_shapes) {
  (void)input_shapes;
  wick_graphs graphs = wick_parse_graphs(ctx, path, wick_read_file(ctx, path));
  wick_module module = wick_module_of(ctx, graphs.items[0], (wick_signature){0});
  for (size_t i = 1; i < graphs.count; i++)
    WICK_PUSH(ctx, &module.methods,
              (wick_method){wick_format(ctx, "graph_%zu", i), graphs.items[i]});
  return module;
}

static bool is_onnx(wick_context *ctx, const char *path) {
  return wick_file_kind_of(ctx, path) == WICK_FILE_ONNX;
}

static wick_module read_onnx(wick_context *ctx, const char *path, wick_strings input_shapes) {
  wick_graph *graph = wick_import_onnx(ctx, wick_read_onnx(ctx, path), input_shapes);
  return wick_module_of(ctx, graph, (wick_signature){0});
}

static bool is_tflite(wick_context *ctx, const char *path) {
  return wick_file_kind_of(ctx, path) == WICK_FILE_TFLITE;
}

/* The last is given any other file, and says what that is. */
static const wick_frontend frontends[] = {
    {is_text, read_text},
    {is_onnx, read_onnx},
    {is_tflite, wick_import_tflite},
    {.read_all = wick_import_torch},
};

static const wick_frontend *frontend_for(wick_context *ctx, const char *path) {
  const wick_frontend *frontend = frontends;
  while (frontend->recognizes && !frontend->recognizes(ctx, path))
    frontend++;
  return frontend;
}

static wick_module read_files(wick_context *ctx, wick_model_files files,
                              wick_strings input_shapes) {
  const wick_frontend *frontend = frontend_for(ctx, files.items[0].path);
  for (size_t i = 1; i < files.count; i++)
    if (frontend_for(ctx, files.items[i].path) != frontend)
      wick_fail(ctx, WICK_BAD_INPUT,
                "'%s' and '%s' are not one kind of model; give all the methods in one format",
                files.items[0].path, files.items[i].path);
  if (frontend->read_all)
    return frontend->read_all(ctx, files, input_shapes);
  wick_module all = {0};
  WICK_EACH(file, files) {
    wick_module module = frontend->read(ctx, file->path, input_shapes);
    module.methods.items[0].name = file->method;
    WICK_EACH(method, module.methods)
      WICK_PUSH(ctx, &all.methods, *method);
  }
  return all;
}

const char *wick_method_name_from(wick_context *ctx, const char *path) {
  const char *name = wick_base_name(path), *dot = strrchr(name, '.');
  return wick_identifier(ctx, dot && dot > name ? wick_substring(ctx, name, (size_t)(dot - name))
                                                : name);
}

wick_model_files wick_name_model_files(wick_context *ctx, wick_strings models) {
  wick_model_files files = {0};
  WICK_EACH(model, models) {
    wick_model_file file;
    file.path = wick_split_method(ctx, *model, &file.method);
    if (!file.method)
      file.method = models.count > 1 ? wick_method_name_from(ctx, file.path) : "forward";
    WICK_PUSH(ctx, &files, file);
  }
  return files;
}

wick_module wick_read_module(wick_context *ctx, const char *path, wick_strings input_shapes) {
  return read_files(ctx, (wick_model_files){&(wick_model_file){path, "forward"}, 1}, input_shapes);
}

static void check_names(wick_context *ctx, const wick_module *module) {
  if (module->methods.count > WICK_MOST_METHODS)
    wick_fail(ctx, WICK_UNSUPPORTED,
              "the model has %zu methods, past the limit of %d; give fewer, or fewer sizes with "
              "--input-shape",
              module->methods.count, WICK_MOST_METHODS);
  wick_map names = {ctx};
  WICK_EACH(method, module->methods) {
    if (wick_map_get(&names, method->name))
      wick_fail(ctx, WICK_BAD_INPUT, "two methods are called '%s'; name each file, as in NAME=FILE",
                method->name);
    wick_map_put(&names, method->name, method);
  }
}

wick_method wick_import(wick_context *ctx, wick_model_files files, wick_strings input_shapes) {
  wick_module module = read_files(ctx, files, input_shapes);
  check_names(ctx, &module);
  WICK_EACH(method, module.methods)
    wick_run_pass(method->graph, &wick_pass_functionalize);
  wick_method joint = wick_join_methods(ctx, &module);
  WICK_EACH_NODE(node, joint.graph)
    wick_remember_origin(ctx, node->origin);
  return joint;
}
