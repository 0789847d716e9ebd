/* Padding that a convolution or a pool does itself costs nothing; a pad copies the tensor. */
#include "compiler/ir/ops/ops.h"
#include "compiler/ir/shapes.h"
#include "compiler/passes/pass.h"

/* Where an axis of `pad` is in the image that `node` reads: 0 for height, 1 for width, or -1. */
static int spatial_index(const wick_node *node, const wick_node *pad, int axis) {
  int image_axis = wick_same_axis(pad->type.shape, axis, node->in[0]->type.shape);
  int index = image_axis - wick_spatial_axis(node, 0);
  return image_axis >= 0 && (index == 0 || index == 1) ? index : -1;
}

static wick_node *fold_pad(wick_builder *b, wick_node *node) {
  if (!node->op->padding)
    return NULL;
  const wick_node *pad = wick_unreshaped(node->in[0]);
  if (!WICK_IS(pad, pad) || pad->attrs.value != *node->op->padding)
    return NULL;

  wick_attrs attrs = node->attrs;
  wick_shape before = pad->attrs.before, after = pad->attrs.after, image = node->in[0]->type.shape;
  for (int axis = 0; axis < before.rank; axis++) {
    int i = spatial_index(node, pad, axis);
    if (i < 0)
      continue;
    attrs.window.before[i] += before.dims[axis];
    attrs.window.after[i] += after.dims[axis];
    image.dims[wick_spatial_axis(node, i)] -= before.dims[axis] + after.dims[axis];
    before.dims[axis] = after.dims[axis] = 0;
  }
  if (wick_elements(image) == wick_size(node->in[0]))
    return NULL;
  wick_node *rest = wick_pad(b, pad->in[0], before, after, pad->attrs.value);
  wick_node *operands[3] = {wick_reshape(b, rest, image)};
  for (int i = 1; i < node->in_count; i++)
    operands[i] = node->in[i];
  return wick_rebuild(b, node, operands, &attrs);
}

const wick_pass wick_pass_fold_pads = {
    .name = "fold-pads",
    .summary = "folds explicit padding into convolutions and max pools",
    .rule = fold_pad,
    .requires_before = {&wick_pass_simplify},
    .enters_bodies = true,
};
