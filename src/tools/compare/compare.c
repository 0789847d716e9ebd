/* The outputs are those of the program itself, and of the model before any rewrite. The layers are
 * rebuilt from the program's recipe. */
#include "tools/compare/compare.h"

#include <math.h>

#include "base/port.h"
#include "base/text.h"
#include "compiler/compile.h"
#include "compiler/ir/joint.h"
#include "compiler/search/recipe.h"
#include "formats/file.h"
#include "formats/file_kind.h"
#include "simulator/program/clipping.h"
#include "simulator/program/engine.h"
#include "tools/compare/comparer.h"

/* In multiplications. The layers' figures settle long before a large test set ends. */
static const double WORK_FOR_LAYERS = 3e10;
/* In dB. A layer drifts if it is below the first, or if it loses the second from what it reads,
 * counted from at most the third. */
static const double DRIFT_LEVEL = WICK_POOR_SQNR, SUDDEN_LOSS = 15, GOOD_ENOUGH = 40;

/* ---- Layers ---- */

/* Compiles as far as a quantized graph. NULL if the recipe is another model's. */
static wick_layer_meter *follow_recipe(wick_comparer *it, wick_recipe *recipe, wick_pool *pool) {
  recipe->options.spec.target = it->contents->metadata.spec.target;
  recipe->options.cpu = it->contents->metadata.cpu;
  const wick_settings *settings = wick_parse_settings(it->ctx, &recipe->options);
  wick_method rebuilt = wick_import(it->ctx, it->files, settings->input_shapes);
  rebuilt.graph->recipe_version = recipe->version;
  wick_legalize(it->ctx, &rebuilt, settings);
  const wick_fit *fit = wick_follow_recipe(it->ctx, recipe, &rebuilt);
  if (!fit)
    return NULL;
  rebuilt.graph = fit->graph;
  it->rebuilt = wick_duplicate(it->ctx, &rebuilt, sizeof rebuilt);
  wick_tester tester = {&(wick_backend){settings->target, settings->container}, pool};
  return wick_layer_meter_new(it->ctx, &tester, fit, fit->graph);
}

static void rebuild_layers(wick_comparer *it, wick_pool *pool) {
  const wick_pte_metadata *metadata = &it->contents->metadata;
  it->result.no_layers =
      it->contents->is_wicks ? "the program is not quantized" : "another compiler made the program";
  if (!metadata->layers.size)
    return;
  for (size_t i = 0; i < it->methods->contents.count; i++)
    if (it->numbers[i] < 0) {
      it->result.no_layers = "that takes the files of all the methods";
      return;
    }
  wick_recipe *recipe = wick_read_recipe(it->ctx, metadata->layers);
  it->meter = recipe ? follow_recipe(it, recipe, pool) : NULL;
  it->result.no_layers =
      it->meter ? NULL : "another model, or another version of Wick, made the program";
  if (!it->meter)
    wick_tell(it->ctx, WICK_WARNING,
              "%s was not compiled from '%s' by this version of Wick; compile it again to see its "
              "layers",
              it->contents->file_name, it->model_path);
}

/* ---- Calls ---- */

typedef struct call {
  wick_sized_call sized;
  const wick_contents *contents;
  wick_sample sample;     /* as the model takes it */
  const wick_tensor *own; /* the same for just its method */
} call;

static call read_call(wick_context *ctx, const wick_comparer *it, size_t index) {
  wick_sample sample = wick_read_call(ctx, &it->script, index);
  wick_sized_call sized =
      wick_pick_size(ctx, it->methods, it->script.calls.items[index].callee, sample.tensors, false);
  const wick_contents *contents = it->methods->contents.items[sized.method];
  sample.method = it->numbers[sized.method];
  if (sample.method < 0)
    wick_fail(ctx, WICK_BAD_INPUT,
              "the data is for the method '%s', which '%s' does not have; give that method's file, "
              "or name it with --method",
              wick_family_of(contents), it->model_path);
  wick_port_forms ports = contents->metadata.inputs;
  /* What the program would refuse is better said by it than by a kernel of the model. */
  wick_convert_inputs(ctx, ports, sized.inputs, &(bool){false});
  wick_nodes inputs = it->model.graph->inputs;
  wick_tensor *exported = WICK_NEW(ctx, wick_tensor, inputs.count), *own = NULL;
  for (size_t i = 0, port = 0; i < inputs.count; i++) {
    if (inputs.items[i]->attrs.method != sample.method)
      continue;
    wick_tensor x = sized.inputs[port];
    if (!wick_type_equal(x.type, wick_port_exported_type(&ports.items[port])))
      x = wick_port_to_exported(ctx, &ports.items[port], x);
    exported[i] = (wick_tensor){x.type, wick_duplicate(ctx, x.data, wick_type_bytes(x.type))};
    own = port++ ? own : &exported[i];
  }
  sample.tensors = exported;
  return (call){sized, contents, sample, own};
}

/* A sample of each size, since the data decides which are called. */
static wick_samples survey_calls(wick_comparer *it, const wick_port_form **ports) {
  const wick_graph *model = it->model.graph;
  size_t all = it->result.samples, picked = 0;
  size_t count = wick_affordable_samples(model, all, WICK_WORK_PER_PASS(WICK_EFFORT_NORMAL));
  bool has_state = wick_has_state(model),
       *is_seen = WICK_NEW(it->ctx, bool, it->methods->contents.count);
  wick_samples samples = {0};
  for (size_t i = 0; i < all; i++) {
    bool is_due = picked < count && (has_state || i == picked * all / count);
    if (!is_due && it->methods->contents.count == 1)
      continue;
    wick_context *own = wick_context_child(it->ctx);
    call c = read_call(own, it, i);
    picked += is_due;
    if (is_due || !is_seen[c.sized.method])
      WICK_PUSH(it->ctx, &samples, c.sample);
    else
      wick_context_destroy(own);
    is_seen[c.sized.method] = true;
    for (size_t k = 0, port = 0; k < model->outputs.count; k++)
      if (model->outputs.items[k]->attrs.method == c.sample.method)
        ports[k] = &c.contents->metadata.outputs.items[port++];
  }
  return samples;
}

/* Some of the samples show which parts each output has. */
static void start_judging(wick_comparer *it, wick_pool *pool) {
  const wick_graph *model = it->model.graph;
  const wick_port_form **ports = WICK_NEW(it->ctx, const wick_port_form *, model->outputs.count);
  wick_test_set set = wick_make_test_set(it->ctx, model, model, pool, survey_calls(it, ports));
  for (size_t i = 0; i < set.outputs; i++)
    if (ports[i]) {
      set.parts[i].saturates = ports[i]->scale != 0;
      WICK_PUSH(it->ctx, &it->outputs, i);
      WICK_PUSH(it->ctx, &it->result.outputs,
                (wick_output_tally){wick_judge_new(it->ctx, &set.parts[i])});
    }
}

static void read_figures(wick_context *ctx, wick_comparison *r) {
  wick_figure *figures = WICK_NEW(ctx, wick_figure, r->outputs.count);
  for (size_t i = 0; i < r->outputs.count; i++)
    figures[i] = wick_read_figure(ctx, r->outputs.items[i].judge);
  r->figures = figures;
  r->worst = wick_worst_figure(figures, r->outputs.count);
}

/* What padding adds counts for nothing. */
static wick_tensor without_padding(wick_context *ctx, const call *c, size_t port,
                                   wick_tensor output) {
  if (!c->sized.output_shapes)
    return output;
  return wick_tensor_resized(ctx, wick_tensor_resized(ctx, output, c->sized.output_shapes[port]),
                             output.type.shape);
}

static void compare_call(wick_context *ctx, wick_comparer *it, const call *c,
                         wick_evaluator *evaluator) {
  const wick_pte_metadata *metadata = &c->contents->metadata;
  if (c->sample.starts_sequence)
    wick_reset_methods(it->methods);
  const wick_tensor *actual =
      wick_engine_run(wick_method_engine(it->methods, c->sized.method),
                      wick_convert_inputs(ctx, metadata->inputs, c->sized.inputs, &(bool){false}));
  const wick_tensor *expected = wick_evaluate_sample(evaluator, &c->sample, NULL, NULL);
  for (size_t i = 0, port = 0; i < it->outputs.count; i++) {
    size_t output = it->outputs.items[i];
    if (it->model.graph->outputs.items[output]->attrs.method != c->sample.method)
      continue;
    wick_tensor theirs = without_padding(ctx, c, port, expected[output]);
    wick_tensor ours = without_padding(
        ctx, c, port, wick_port_to_exported(ctx, &metadata->outputs.items[port], actual[port]));
    wick_judge_sample(it->result.outputs.items[i].judge, &theirs, &ours);
    wick_tally_classes(it, i, &theirs, &ours);
    port++;
  }
}

static void run_samples(wick_comparer *it) {
  wick_evaluator *evaluator = wick_evaluator_new(it->ctx, it->model.graph);
  size_t methods = it->methods->contents.count;
  wick_clipping **clipping = WICK_NEW(it->ctx, wick_clipping *, methods);
  double for_layers = it->meter ? WORK_FOR_LAYERS / wick_work_per_sample(it->rebuilt->graph) : 0;
  for (size_t s = 0; s < it->result.samples; s++) {
    wick_tell(it->ctx, WICK_PROGRESS, "comparing sample %zu of %zu", s + 1, it->result.samples);
    wick_context *step = wick_context_child(it->ctx);
    call c = read_call(step, it, s);
    size_t method = c.sized.method;
    compare_call(step, it, &c, evaluator);
    if (!clipping[method])
      clipping[method] =
          wick_clipping_new(it->ctx, c.contents, wick_method_engine(it->methods, method));
    wick_count_clipping(clipping[method], c.sized.inputs, false);
    if ((double)s < for_layers) {
      c.sample.method = it->rebuilt->joined ? (int)method + 1 : 0;
      c.sample.tensors = wick_graph_inputs(step, it->rebuilt, c.sample.method, c.own);
      wick_meter_sample(it->meter, &c.sample);
      it->result.by_layer.samples++;
    }
    wick_context_destroy(step);
  }
  wick_tell(it->ctx, WICK_PROGRESS, "%s", "");
  for (size_t i = 0; i < methods; i++)
    if (clipping[i])
      wick_warn_of_clipping(clipping[i]);
}

static const wick_layer_error *find_first_drift(const wick_comparer *it) {
  const wick_graph *graph = it->rebuilt->graph;
  const wick_layer_error **measured = WICK_NEW(it->ctx, const wick_layer_error *, graph->id_limit);
  WICK_EACH(layer, it->result.by_layer.layers)
    measured[layer->node->id] = layer;
  /* Errors average out, so layers may be poor where the outputs are not. */
  double reached = it->result.worst ? it->result.worst->sqnr : INFINITY;
  double level = fmax(DRIFT_LEVEL, it->result.options->min_sqnr);
  double *quality = WICK_NEW(it->ctx, double, graph->id_limit);
  const wick_layer_error *first_low = NULL;
  WICK_EACH_NODE(node, graph) {
    double read = GOOD_ENOUGH;
    for (int i = 0; i < node->in_count; i++)
      read = fmin(read, quality[node->in[i]->id]);
    const wick_layer_error *layer = measured[node->id];
    quality[node->id] = layer ? fmin(layer->sqnr, layer->channel_sqnr) : read;
    if (layer && quality[node->id] < read - SUDDEN_LOSS &&
        reached < fmax(level, quality[node->id] + SUDDEN_LOSS))
      return layer;
    if (layer && quality[node->id] < level && reached < level && !first_low)
      first_low = layer;
  }
  return first_low;
}

wick_comparison wick_compare_files(wick_context *ctx, const char *model_path,
                                   const char *program_path, const wick_compare_options *options) {
  wick_comparer it = {ctx, model_path, .result = {options}};
  wick_require_program(ctx, program_path);
  it.contents = wick_read_contents(ctx, wick_format(ctx, "'%s'", program_path),
                                   wick_read_file(ctx, program_path), options->method);
  wick_pool *pool = wick_pool_create(ctx, options->threads);
  it.methods = wick_open_methods(ctx, it.contents, &(wick_engine_options){.pool = pool});
  wick_method_engine(it.methods, wick_find_method(it.methods, it.contents->method));
  wick_match_model(&it);

  wick_strings data = wick_strings_after(ctx, options->input, options->more_inputs);
  it.script = wick_open_program_script(ctx, it.methods->contents, data, options->method,
                                       options->images, false);
  it.result.samples = it.script.calls.count;
  start_judging(&it, pool);
  if (options->labels && (data.count > 1 || it.contents->metadata.size_of))
    wick_fail(ctx, WICK_BAD_OPTION, "--labels goes with one --input, for a method of one size");
  if (options->labels)
    wick_load_labels(&it, options->labels, it.script.datasets.items[0]);
  rebuild_layers(&it, pool);
  run_samples(&it);
  read_figures(ctx, &it.result);
  if (it.meter) {
    wick_read_meter(ctx, it.meter, &it.result.by_layer);
    it.result.first_drift = find_first_drift(&it);
  }
  return it.result;
}
