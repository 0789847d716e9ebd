/* A pool leaves its own padding out of the divisor. A convolution counts it, and needs no copy. */
#include "compiler/ir/compose.h"
#include "compiler/legalize/passes.h"
#include "compiler/target/windows.h"

static bool pads_pixels_with_zeros(const wick_node *x) {
  return WICK_IS(x, pad) && x->attrs.value == 0 && wick_rank(x) >= 3 &&
         wick_dim(x, 1) == wick_dim(x->in[0], 1);
}

static wick_node *convolve_average(wick_builder *b, wick_node *node) {
  if (!WICK_IS(node, avg_pool) || node->attrs.nhwc || !wick_is_float(node) ||
      wick_is_prescribed(node))
    return NULL;
  wick_node *x = node->in[0];
  const wick_window *w = &node->attrs.window;
  if (!pads_pixels_with_zeros(wick_unreshaped(x)) ||
      wick_oversized_axis(b->graph->target, w, false) >= 0)
    return NULL;
  if (wick_has_padding(w) || WICK_MAX(w->stride[0], w->stride[1]) > WICK_NPU_STRIDE)
    return NULL;
  wick_shape shape = WICK_SHAPE(wick_dim(x, 1), 1, w->kernel[0], w->kernel[1]);
  wick_node *weight =
      wick_filled(b, (wick_type){x->type.dtype, shape}, 1 / (double)(w->kernel[0] * w->kernel[1]));
  return wick_convolve(b, &wick_op_conv, x, weight, NULL,
                       &(wick_attrs){.window = *w, .groups = wick_dim(x, 1)});
}

const wick_pass wick_pass_convolve_averages = {
    .name = "convolve-averages",
    .summary = "turns an average that counts its padding into a depthwise convolution",
    .rule = convolve_average,
    .requires_before = {&wick_pass_simplify},
    .requires_after = {&wick_pass_fold_pads},
};
