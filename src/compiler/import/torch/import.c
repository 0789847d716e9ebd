/* The model's interface: its inputs, weights, state and outputs. */
#include "compiler/import/torch/import.h"

#include <string.h>

#include "base/text.h"
#include "base/warnings.h"
#include "compiler/import/torch/importer.h"

static bool is_written(const wick_pt2 *model, const wick_import_analysis *analysis, size_t input) {
  for (size_t i = 0; i < model->graph.outputs.count; i++)
    if (model->outputs[i].role == WICK_PT2_MUTATION && model->outputs[i].mutated == input)
      return true;
  return wick_map_get(&analysis->written, model->graph.inputs.items[input].text) != NULL;
}

static bool is_weight(const wick_pt2_input *input) {
  return input->role != WICK_PT2_USER && input->role != WICK_PT2_IGNORED;
}

void wick_list_written_buffers(wick_context *ctx, const wick_pt2 *model, wick_map *names) {
  wick_context *scratch = wick_context_child(ctx);
  const wick_pt2 *plain = wick_without_dynamic_scales(scratch, model);
  const wick_import_analysis *analysis = wick_analyze_import(scratch, plain);
  for (size_t i = 0; i < model->graph.inputs.count; i++)
    if (is_weight(&model->inputs[i]) && is_written(plain, analysis, i))
      wick_map_put(names, model->inputs[i].name, names);
  wick_context_destroy(scratch);
}

/* Whether only other methods write it. */
static bool is_written_elsewhere(const wick_scope *scope, size_t input) {
  const wick_importer *importer = scope->importer;
  const wick_pt2_input *own = &importer->model->inputs[input];
  return is_weight(own) && importer->state && wick_map_get(importer->state, own->name) &&
         !is_written(importer->model, scope->analysis, input);
}

static bool same_place(const wick_pt2_meta *a, const wick_pt2_meta *b) {
  bool same = a->dtype == b->dtype && a->rank == b->rank && a->offset.value == b->offset.value;
  for (int axis = 0; same && axis < a->rank; axis++)
    same = a->sizes[axis].value == b->sizes[axis].value &&
           a->strides[axis].value == b->strides[axis].value;
  return same;
}

/* Whether all of `a` lies before `b` in their storage. */
static bool precedes(const wick_pt2_meta *a, const wick_pt2_meta *b) {
  int64_t end = a->offset.value + 1;
  for (int axis = 0; axis < a->rank; axis++)
    end += (a->sizes[axis].value - 1) * a->strides[axis].value;
  return a->dtype == b->dtype && end <= b->offset.value;
}

static bool has_elements(const wick_pt2_input *input) {
  return input->weight.data && wick_elements(input->weight.type.shape) > 0;
}

/* A write to a buffer shows under every name that it has. */
static void share_state(wick_scope *scope, wick_slot *state) {
  const wick_pt2 *model = scope->importer->model;
  const wick_pt2_input *own = state->weight;
  for (size_t i = 0; i < model->graph.inputs.count && has_elements(own); i++) {
    const wick_pt2_input *other = &model->inputs[i];
    const char *name = model->graph.inputs.items[i].text;
    if (!has_elements(other) || !wick_same(other->storage, own->storage))
      continue;
    if (same_place(own->layout, other->layout))
      wick_map_put(&scope->slots, name, state);
    else if (wick_map_get(&scope->analysis->used, name) && !precedes(own->layout, other->layout) &&
             !precedes(other->layout, own->layout))
      WICK_REFUSE(scope,
                  "the model writes to '%s', which shares memory with '%s'; keep one buffer, and "
                  "take views of it in forward()",
                  own->name, other->name);
  }
}

/* As by memory_format=torch.channels_last, where that differs from the usual order. */
static bool is_channels_last(const wick_scope *scope, const wick_pt2_arg *arg) {
  if (arg->kind != WICK_PT2_TENSOR)
    return false;
  const wick_pt2_meta *meta =
      wick_pt2_meta_of(scope->b->ctx, &scope->importer->model->graph, arg->text);
  const wick_pt2_number *sizes = meta->sizes, *strides = meta->strides;
  return meta->rank == 4 && sizes[1].value > 1 && sizes[2].value > 1 && sizes[3].value > 1 &&
         strides[1].value == 1 && strides[3].value == sizes[1].value &&
         strides[2].value / sizes[3].value == sizes[1].value;
}

/* Without one, an output that happens to be channels-last is only the trace of a permute. */
static bool has_nhwc_input(const wick_graph *graph) {
  WICK_EACH(input, graph->inputs)
    if ((*input)->attrs.nhwc)
      return true;
  return false;
}

static void require_real(const wick_scope *scope, const wick_pt2_arg *arg) {
  if (wick_scope_is_complex(scope, arg))
    WICK_REFUSE(scope,
                "'%s' is complex, and a program takes and returns only real tensors; convert it "
                "with torch.view_as_real()",
                arg->text);
}

static void bind_inputs(wick_scope *scope) {
  const wick_pt2 *model = scope->importer->model;
  size_t count = model->graph.inputs.count;
  wick_slot *weights = WICK_NEW(scope->importer->scratch, wick_slot, count);
  for (size_t i = 0; i < count; i++) {
    const wick_pt2_input *input = &model->inputs[i];
    const wick_pt2_arg *name = &model->graph.inputs.items[i];
    if (input->role == WICK_PT2_IGNORED)
      continue;
    if (name->kind != WICK_PT2_TENSOR)
      WICK_REFUSE(scope, "input '%s' is a Python number that may vary; pass it as a tensor",
                  input->name);
    if (input->role == WICK_PT2_USER) {
      require_real(scope, name);
      wick_node *node = wick_input(scope->b, input->name, wick_scope_type(scope, name));
      node->origin =
          wick_duplicate(scope->b->ctx, &(wick_origin){input->name}, sizeof(wick_origin));
      node->attrs.nhwc = is_channels_last(scope, name);
      wick_scope_bind(scope, name, node);
    } else {
      weights[i] = (wick_slot){.weight = input,
                               .is_state = is_written(model, scope->analysis, i) ||
                                           is_written_elsewhere(scope, i)};
      wick_map_put(&scope->slots, name->text, &weights[i]);
    }
  }
  for (size_t i = 0; i < count; i++)
    if (weights[i].is_state)
      share_state(scope, &weights[i]);
}

static void build_outputs(wick_scope *scope) {
  const wick_pt2 *model = scope->importer->model;
  wick_builder *b = scope->b;
  for (size_t i = 0; i < model->graph.outputs.count; i++) {
    const wick_pt2_arg *arg = &model->graph.outputs.items[i];
    if (model->outputs[i].role == WICK_PT2_IGNORED || !wick_pt2_has_value(arg))
      continue;
    wick_node *value = wick_scope_value(scope, arg);
    b->origin = value->origin;
    if (model->outputs[i].role == WICK_PT2_USER) {
      require_real(scope, arg);
      const char *name = wick_format(b->ctx, "output_%zu", b->graph->outputs.count);
      wick_output(b, name, value)->attrs.nhwc =
          is_channels_last(scope, arg) && has_nhwc_input(b->graph);
    } else { /* as by copy_() */
      wick_node *target =
          wick_scope_value(scope, &model->graph.inputs.items[model->outputs[i].mutated]);
      value = wick_broadcast(b, wick_cast(b, value, target->type.dtype), target->type.shape);
      wick_write_back(b, target, value);
    }
  }
}

/* A state that is never written would become a constant. */
static void keep_shared_state(wick_scope *scope) {
  const wick_pt2_graph *graph = scope->analysis->graph;
  for (size_t i = 0; i < graph->inputs.count; i++) {
    const wick_slot *slot =
        is_written_elsewhere(scope, i) ? wick_scope_slot(scope, &graph->inputs.items[i]) : NULL;
    if (slot && slot->node && slot->weight == &scope->importer->model->inputs[i])
      wick_write_back(scope->b, slot->node, slot->node);
  }
}

/* A library's cache has no name by which its user could register it. While it is all zeros,
 * exporting has written nothing to it. */
static bool is_blank_cache(const wick_node *state) {
  bool is_blank = strstr(state->attrs.name, "lifted_tensor_") != NULL;
  for (int64_t i = 0; is_blank && i < wick_size(state); i++)
    is_blank = wick_tensor_get(&state->attrs.tensor, i) == 0;
  return is_blank;
}

static bool is_overwritten_first(const wick_node *state) {
  const wick_node *first = state->users.count ? state->users.items[0] : NULL;
  return first && WICK_IS(first, store) && first->in[1] != state;
}

static void warn_of_written_attributes(const wick_importer *importer) {
  WICK_EACH(state, importer->written_attributes)
    if (!is_blank_cache(*state) && !is_overwritten_first(*state))
      wick_warn(importer->scratch,
                (wick_concern){.origin = (*state)->origin, .subject = (*state)->attrs.name},
                "'%s' is written but is not a buffer, so exporting may already have changed the "
                "value that it starts from; register it with register_buffer()",
                (*state)->attrs.name);
}

wick_graph *wick_import_pt2(wick_context *ctx, const wick_pt2 *model, wick_strings input_shapes,
                            const wick_map *state) {
  model = wick_without_dynamic_scales(ctx, model);
  wick_context *scratch = wick_context_child(ctx);
  wick_importer importer = {ctx, scratch, model, {scratch}, {scratch}, wick_graph_new(ctx), state};
  wick_require_inference(scratch, model);
  const wick_import_analysis *analysis = wick_analyze_import(scratch, model);
  wick_fix_input_shapes(&importer, input_shapes);
  wick_require_modest_constants(&importer, analysis);

  wick_builder b = wick_builder_at_end(importer.graph);
  wick_scope scope = wick_scope_new(&importer, analysis, &b);
  bind_inputs(&scope);
  wick_import_nodes(&scope);
  build_outputs(&scope);
  keep_shared_state(&scope);
  wick_output_counts(&scope);
  warn_of_written_attributes(&importer);
  wick_context_destroy(scratch);
  return importer.graph;
}
