/* A scaled value is taken into its new units and back again. The half on the NPU's side
 * is folded into the layer's weights, before any other pass can come between them. */
#include "compiler/edit/edits.h"

#include "compiler/edit/neurons.h"
#include "compiler/edit/rotation.h"
#include "compiler/ir/evaluate.h"
#include "compiler/ir/ops/ops.h"
#include "compiler/legalize/legalize.h"
#include "compiler/passes/pass.h"

int wick_layer_channel_axis(const wick_node *node) {
  if (!(WICK_IS(node, linear) || WICK_IS(node, conv) || WICK_IS(node, conv_transpose)) ||
      !WICK_IS(node->in[1], constant) || !WICK_IS(node->in[2], constant) || wick_falls_back(node))
    return -1;
  return WICK_IS(node, linear) ? wick_rank(node) - 1 : wick_channel_axis(node);
}

bool wick_absorbs_gain(const wick_node *layer, const wick_node *x, int axis) {
  return wick_layer_channel_axis(layer) == axis && layer->in[0] == x &&
         !WICK_IS(layer, conv_transpose);
}

static wick_placement as_conversion(void) {
  return wick_fall_back(WICK_CONVERTS_PORT,
                        "one integer scale cannot hold channels, offsets or masks so far apart",
                        NULL);
}

static wick_node *by_channel(wick_builder *b, const wick_node *x, const wick_edit *edit,
                             const float *numbers) {
  wick_type type = wick_scalar_like(b, x, 0)->type;
  type.shape.dims[edit->axis] = edit->count;
  return wick_constant(
      b, (wick_tensor){type, wick_duplicate(b->ctx, numbers, edit->count * sizeof *numbers)});
}

/* A shift by 0 is left out, as no layer that pads could take it. */
static wick_node *shifted(wick_builder *b, wick_node *x, wick_node *by) {
  double value;
  return wick_is_uniform(by, &value) && value == 0 ? x : wick_add(b, x, by);
}

static wick_node *into_units(wick_builder *b, wick_node *x, const wick_edit *edit) {
  wick_node *middles = by_channel(b, x, edit, edit->middles);
  x = shifted(b, x, wick_fold(b, wick_unary(b, &wick_op_neg, middles)));
  wick_node *radii = by_channel(b, x, edit, edit->radii);
  return wick_mul(b, x, wick_fold(b, wick_unary(b, &wick_op_reciprocal, radii)));
}

static wick_node *out_of_units(wick_builder *b, wick_node *x, const wick_edit *edit) {
  x = wick_mul(b, x, by_channel(b, x, edit, edit->radii));
  return shifted(b, x, by_channel(b, x, edit, edit->middles));
}

/* The steps are Wick's own, at the layer's source line. */
static void move_to_cpu(wick_builder *b, const wick_node *layer) {
  wick_origin origin = layer->origin ? *layer->origin : (wick_origin){0};
  origin.op = "scale and shift";
  origin.node = origin.module_type = origin.code = NULL;
  b->origin = wick_duplicate(b->ctx, &origin, sizeof origin);
  b->placement = as_conversion();
}

static void scale_operand(wick_graph *graph, wick_node *x, const wick_edit *edit) {
  wick_nodes layers = {0};
  WICK_EACH(user, x->users)
    if (wick_absorbs_gain(*user, x, (int)edit->axis))
      WICK_PUSH(graph->ctx, &layers, *user);
  if (!layers.count)
    return;
  wick_builder on_cpu = wick_builder_after(graph, x), on_npu = on_cpu;
  move_to_cpu(&on_cpu, layers.items[0]);
  on_npu.origin = layers.items[0]->origin;
  on_npu.placement = layers.items[0]->placement;
  wick_node *same = out_of_units(&on_npu, into_units(&on_cpu, x, edit), edit);
  WICK_EACH(layer, layers)
    wick_set_operand(graph, *layer, 0, same);
}

static void scale_result(wick_graph *graph, wick_node *layer, const wick_edit *edit) {
  wick_builder on_npu = wick_builder_before(graph, layer), on_cpu = on_npu;
  move_to_cpu(&on_cpu, layer);
  wick_node *scaled = into_units(&on_npu, wick_rebuild(&on_npu, layer, layer->in, NULL), edit);
  wick_replace(graph, layer, out_of_units(&on_cpu, scaled, edit));
}

static bool fits(const wick_edit *edit, const wick_node *node) {
  if (wick_edit_is_for_outliers(edit))
    return node || edit->kind == WICK_EDIT_ROTATES;
  if (!node || node->erased || !wick_edit_scales(edit))
    return node && !node->erased;
  return node->type.dtype == WICK_F32 && edit->axis < (uint32_t)wick_rank(node) &&
         (edit->count == 1 || edit->count == wick_dim(node, (int)edit->axis)) &&
         (edit->kind == WICK_EDIT_SCALES_OPERAND || wick_layer_channel_axis(node) >= 0);
}

wick_graph *wick_apply_edits(wick_context *ctx, const wick_graph *simplified, wick_edits edits) {
  wick_node **nodes;
  wick_graph *graph = wick_clone(ctx, simplified, &nodes);
  WICK_EACH(edit, edits) {
    wick_node *node = edit->position < simplified->id_limit ? nodes[edit->position] : NULL;
    if (!fits(edit, node))
      return NULL;
    if (edit->kind == WICK_EDIT_CONVERTS)
      node->placement = as_conversion();
    else if (edit->kind == WICK_EDIT_KEEPS_RANGE)
      node->placement = wick_fall_back(
          WICK_KEEPS_RANGE, "its values span more decades than 16 bits and a table can tell apart",
          "add a larger epsilon before the logarithm or root, or pass --no-fallback");
    else if (edit->kind == WICK_EDIT_RUNS_FFT)
      node->placement = WICK_AS_FFT;
    else if (edit->kind == WICK_EDIT_WIDENS)
      node->bits = 16;
    else if (edit->kind == WICK_EDIT_SCALES_OPERAND)
      scale_operand(graph, node, edit);
    else if (edit->kind == WICK_EDIT_SCALES_RESULT)
      scale_result(graph, node, edit);
  }
  /* These come last, as they replace nodes that the others may name. */
  bool rotates = false;
  WICK_EACH(edit, edits) {
    rotates |= edit->kind == WICK_EDIT_ROTATES;
    if (edit->kind == WICK_EDIT_SPLITS_NEURONS && !nodes[edit->position]->erased)
      wick_split_neurons(graph, nodes[edit->position], edit);
  }
  wick_sweep(graph);
  wick_run_pass(graph, &wick_pass_fold_affine);
  if (rotates)
    wick_rotate_streams(graph);
  wick_decompose_and_place(graph);
  return graph;
}
