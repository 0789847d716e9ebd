/* A running sum is a convolution with a kernel of ones, which rewrite_conv.c makes depthwise.
 * Sums of integers are in arithmetic.c. */
#include "compiler/ir/ops/ops.h"
#include "compiler/legalize/passes.h"
#include "compiler/target/limits.h"

/* The tallest kernel that every Ethos-U takes. */
enum { LONGEST_KERNEL = WICK_NPU_KERNEL_HEIGHT };

/* Padding only the start gives just the n sums that are wanted. */
static wick_node *convolve_with_ones(wick_builder *b, wick_node *x) {
  int64_t n = wick_dim(x, 2);
  wick_node *ones = wick_filled(b, (wick_type){x->type.dtype, WICK_SHAPE(1, 1, n, 1)}, 1);
  return wick_convolve(b, &wick_op_conv, x, ones, NULL, &(wick_attrs){.window.before = {n - 1}});
}

static int64_t block_length(int64_t n) {
  for (int64_t length = LONGEST_KERNEL / 2; length >= LONGEST_KERNEL / 8; length--)
    if (n % length == 0)
      return length;
  return LONGEST_KERNEL / 2;
}

/* Along axis 2 of [before, 1, n, after]. A long one sums within blocks, then adds to each block the
 * running sum of the totals of those before it. */
static wick_node *running_sum(wick_builder *b, wick_node *x) {
  int64_t before = wick_dim(x, 0), n = wick_dim(x, 2), after = wick_dim(x, 3);
  if (n <= LONGEST_KERNEL)
    return n == 1 ? x : convolve_with_ones(b, x);
  int64_t length = block_length(n), blocks = (n + length - 1) / length;
  x = wick_pad_axis(b, x, 2, 0, blocks * length - n, 0);
  x = convolve_with_ones(b, wick_reshape(b, x, WICK_SHAPE(before * blocks, 1, length, after)));
  x = wick_reshape(b, x, WICK_SHAPE(before, blocks, length, after));

  wick_node *totals = wick_slice(b, wick_slice(b, x, 2, length - 1, 1), 1, 0, blocks - 1);
  totals = running_sum(b, wick_reshape(b, totals, WICK_SHAPE(before, 1, blocks - 1, after)));
  totals = wick_pad_axis(b, totals, 2, 1, 0, 0);
  x = wick_add(b, x, wick_reshape(b, totals, WICK_SHAPE(before, blocks, 1, after)));
  return wick_slice(b, wick_reshape(b, x, WICK_SHAPE(before, 1, blocks * length, after)), 2, 0, n);
}

static wick_node *decompose_cumsum(wick_builder *b, wick_node *node) {
  if (!WICK_IS(node, cumsum) || node->type.dtype != WICK_F32 || wick_size(node) == 0)
    return NULL;
  wick_shape shape = node->type.shape;
  int axis = node->attrs.axis;
  wick_shape view = WICK_SHAPE(wick_elements_between(shape, 0, axis), 1, shape.dims[axis],
                               wick_elements_between(shape, axis + 1, shape.rank));
  return wick_reshape(b, running_sum(b, wick_reshape(b, node->in[0], view)), shape);
}

const wick_pass wick_pass_decompose_cumsum = {
    .name = "decompose-cumsum",
    .summary = "turns a cumulative sum into a convolution with ones",
    .rule = decompose_cumsum,
    .requires_before = {&wick_pass_simplify},
    .requires_after = {&wick_pass_rewrite_conv},
};
