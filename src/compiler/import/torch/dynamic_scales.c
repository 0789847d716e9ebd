/* Dynamic quantization finds a scale for each call, which an NPU cannot do. Without that rounding,
 * the values are calibrated like any others. */
#include <string.h>

#include "base/text.h"
#include "base/warnings.h"
#include "compiler/import/torch/importer.h"

/* What `set` has under the name of an argument, or NULL. */
static void *look_up(const wick_map *set, const wick_pt2_node *node, const char *names) {
  const wick_pt2_arg *arg = wick_find_arg(node, names);
  return arg && arg->kind == WICK_PT2_TENSOR ? wick_map_get(set, arg->text) : NULL;
}

static void note_results(wick_map *set, const wick_pt2_node *node, const void *value) {
  wick_pt2_args results = wick_flatten_args(set->ctx, node->outputs);
  WICK_EACH(result, results)
    if (result->kind == WICK_PT2_TENSOR)
      wick_map_put(set, result->text, (void *)value);
}

const wick_pt2 *wick_without_dynamic_scales(wick_context *ctx, const wick_pt2 *model) {
  wick_context *scratch = wick_context_child(ctx);
  wick_pt2 *result = wick_duplicate(ctx, model, sizeof *model);
  wick_pt2_graph *graph = &result->graph;
  wick_map scales = {scratch}, rounded = {scratch}; /* both give the node that made a tensor */
  for (size_t i = 0; i < graph->nodes.count; i++) {
    const wick_pt2_node *node = &model->graph.nodes.items[i];
    if (strstr(node->origin.op, ".choose_qparams") || look_up(&scales, node, "self"))
      note_results(&scales, node, node);
    if (strstr(node->origin.op, ".quantize_") && look_up(&scales, node, "scale|scales"))
      note_results(&rounded, node, node);
    const wick_pt2_node *rounding = look_up(&rounded, node, "input");
    const wick_pt2_arg *original = rounding ? wick_find_arg(rounding, "input") : NULL;
    if (!strstr(node->origin.op, ".dequantize_") || !original ||
        look_up(&scales, node, "scale|scales") != look_up(&scales, rounding, "scale|scales"))
      continue;
    if (graph->nodes.items == model->graph.nodes.items)
      graph->nodes.items =
          wick_duplicate(ctx, graph->nodes.items, graph->nodes.count * sizeof *node);
    graph->nodes.items[i].origin.op = "aten.clone.default";
    graph->nodes.items[i].inputs = (wick_pt2_args){original, 1};
    const char *name = original->text ? original->text : "?";
    wick_warn(
        scratch, (wick_concern){.origin = &node->origin, .subject = name},
        "'%s' is quantized anew in each call; Wick leaves that rounding out, and for an integer "
        "target takes a fixed scale from --calibration",
        name);
  }
  wick_context_destroy(scratch);
  return result;
}
