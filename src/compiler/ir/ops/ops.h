/* The operators of the IR, and functions that build them. A building function returns its operand
 * where the operator would do nothing. */
#ifndef WICK_OPS_OPS_H
#define WICK_OPS_OPS_H

#include "compiler/ir/builder.h"

#define WICK_OP(name) extern const wick_op wick_op_##name;
#include "compiler/ir/ops/ops.def"
#undef WICK_OP

/* NULL if there is none. */
const wick_op *wick_op_named(const char *name);

#define WICK_IS(node, name) ((node)->op == &wick_op_##name)

/* The graph's interface */

wick_node *wick_input(wick_builder *b, const char *name, wick_type type);
wick_node *wick_output(wick_builder *b, const char *name, wick_node *x);
/* Borrows the data. */
wick_node *wick_constant(wick_builder *b, wick_tensor tensor);
wick_node *wick_filled(wick_builder *b, wick_type type, double value);
/* One element, with the dtype and rank of `x`. */
wick_node *wick_scalar_like(wick_builder *b, const wick_node *x, double value);
/* Whether `x` is a constant whose elements are all the same; if so, stores that value. */
bool wick_is_uniform(const wick_node *x, double *value);
/* Whether it is one whose elements are all `value`. */
bool wick_is_all(const wick_node *x, double value);
bool wick_is_finite_constant(const wick_node *x);
/* Whether both are constants, of one type and with the same bytes. */
bool wick_same_constant(const wick_node *a, const wick_node *b);
/* What a buffer holds when a call begins. */
wick_node *wick_state(wick_builder *b, const char *name, wick_tensor initial);
/* What `target`, a state or an input, is to hold when the call ends. At most one for each. */
wick_node *wick_write_back(wick_builder *b, wick_node *target, wick_node *x);
wick_node *wick_result(wick_builder *b, wick_node *tuple, int index, wick_type type);

/* Mutation, which `functionalize` removes */

/* `x` in memory of its own. */
wick_node *wick_copy(wick_builder *b, wick_node *x);
/* Overwrites `target`, and so all that shares its memory, with `x` of the same type. */
wick_node *wick_store(wick_builder *b, wick_node *target, wick_node *x);

bool wick_is_imperative(const wick_graph *graph);

/* Movement */

wick_node *wick_reshape(wick_builder *b, wick_node *x, wick_shape shape);
/* The operand of a reshape; any other node itself. */
static inline wick_node *wick_unreshaped(wick_node *x) {
  return WICK_IS(x, reshape) ? x->in[0] : x;
}
/* Adds leading axes of length 1. */
wick_node *wick_raise_rank(wick_builder *b, wick_node *x, int rank);
wick_node *wick_unsqueeze(wick_builder *b, wick_node *x, int axis);
/* Removes `axes`, which have length 1. */
wick_node *wick_squeeze(wick_builder *b, wick_node *x, wick_axes axes);
/* Axis i of the result is axis order.dims[i] of `x`. */
wick_node *wick_permute(wick_builder *b, wick_node *x, wick_shape order);
wick_node *wick_transpose(wick_builder *b, wick_node *x, int axis, int other);
wick_node *wick_move_axis(wick_builder *b, wick_node *x, int from, int to);
wick_node *wick_slice(wick_builder *b, wick_node *x, int axis, int64_t start, int64_t length);
wick_node *wick_slice_by(wick_builder *b, wick_node *x, int axis, int64_t start, int64_t length,
                         int64_t step);
/* `x` with such a slice replaced by `part`. */
wick_node *wick_insert(wick_builder *b, wick_node *x, wick_node *part, int axis, int64_t start,
                       int64_t step);
/* `x` may have a lower rank. */
wick_node *wick_broadcast(wick_builder *b, wick_node *x, wick_shape shape);
/* Leaves out empty parts. */
wick_node *wick_concat(wick_builder *b, wick_node *const *parts, int count, int axis);
/* The amounts are not negative. */
wick_node *wick_pad(wick_builder *b, wick_node *x, wick_shape before, wick_shape after,
                    double value);
wick_node *wick_pad_axis(wick_builder *b, wick_node *x, int axis, int64_t before, int64_t after,
                         double value);
wick_node *wick_flip(wick_builder *b, wick_node *x, int axis);

wick_shape wick_identity_order(int rank);
wick_shape wick_inverse_order(wick_shape order);
/* The entries of `shape`, as wick_permute() would arrange them. */
wick_shape wick_permuted(wick_shape shape, wick_shape order);
#define WICK_TO_NHWC WICK_SHAPE(0, 2, 3, 1)
#define WICK_TO_NCHW WICK_SHAPE(0, 3, 1, 2)

/* Indexing, by i32 or i64 */

/* The slices along `axis` that 1-D `indices` name; none is negative. */
wick_node *wick_take(wick_builder *b, wick_node *x, wick_node *indices, int axis);
/* `x` with those slices replaced by, or increased by, `values`. Indices may count from the end. */
wick_node *wick_put(wick_builder *b, wick_node *x, wick_node *indices, wick_node *values, int axis,
                    bool accumulate);
/* Whether a `put` changes a state where it lies, so that it is best left to the CPU. */
bool wick_updates_state(const wick_node *put);
/* torch.gather() */
wick_node *wick_gather(wick_builder *b, wick_node *x, wick_node *indices, int axis);

/* Elementwise. Operands have one dtype; these functions align their ranks. */

wick_node *wick_unary(wick_builder *b, const wick_op *op, wick_node *x);
wick_node *wick_binary(wick_builder *b, const wick_op *op, wick_node *x, wick_node *y);
wick_node *wick_with_scalar(wick_builder *b, const wick_op *op, wick_node *x, double y);
wick_node *wick_add(wick_builder *b, wick_node *x, wick_node *y);
wick_node *wick_sub(wick_builder *b, wick_node *x, wick_node *y);
wick_node *wick_mul(wick_builder *b, wick_node *x, wick_node *y);
wick_node *wick_div(wick_builder *b, wick_node *x, wick_node *y);
/* A bound may be infinite. */
wick_node *wick_clamp(wick_builder *b, wick_node *x, double low, double high);
wick_node *wick_where(wick_builder *b, wick_node *condition, wick_node *x, wick_node *y);
wick_node *wick_cast(wick_builder *b, wick_node *x, wick_dtype dtype);
wick_node *wick_quantize(wick_builder *b, wick_node *x, wick_quant quant);
wick_node *wick_dequantize(wick_builder *b, wick_node *x, wick_quant quant);
/* The integers that a quantize gives, or that a dequantize takes. */
wick_quant wick_stated_quant(const wick_node *node);

/* Reductions and scans */

/* From the first to the last. */
wick_shape wick_list_axes(wick_axes axes);
/* sum, mean, prod, amax, amin or any. The result keeps the dtype and the rank. */
wick_node *wick_reduce(wick_builder *b, const wick_op *op, wick_node *x, wick_axes axes);
/* softmax, log_softmax or cumsum; or argmax or argmin, which give i64 and keep the rank. */
wick_node *wick_along(wick_builder *b, const wick_op *op, wick_node *x, int axis);
/* (x - mean) / sqrt(variance + epsilon) over `axes`: a layer, group or instance norm's core. */
wick_node *wick_normalize(wick_builder *b, wick_node *x, wick_axes axes, double epsilon);

/* x * gain + shift. Both have the rank of x. */
typedef struct wick_affine {
  wick_node *gain, *shift;
} wick_affine;
wick_affine wick_batch_norm_terms(wick_builder *b, const wick_node *node);

/* Products and images. A NULL bias is zeros. */

/* [B, M, K] by [B, K, N] */
wick_node *wick_matmul(wick_builder *b, wick_node *x, wick_node *y);
/* [..., K] by weight [N, K] */
wick_node *wick_linear(wick_builder *b, wick_node *x, wick_node *weight, wick_node *bias);
/* conv or conv_transpose, with attrs `window` (the weight implies its kernel), `groups`, `nhwc`. */
wick_node *wick_convolve(wick_builder *b, const wick_op *op, wick_node *x, wick_node *weight,
                         wick_node *bias, const wick_attrs *attrs);
/* A WICK_POOL operator, on NCHW. */
wick_node *wick_pool2d(wick_builder *b, const wick_op *op, wick_node *x, wick_window window);

/* Where an image operator has its channels, and its height (0) or width (1). */
int wick_channel_axis(const wick_node *image_op);
int wick_spatial_axis(const wick_node *image_op, int which);
/* The same operator without padding of its own, on `x` padded with `value`. */
wick_node *wick_pad_explicitly(wick_builder *b, const wick_node *node, wick_node *x, double value);
/* The same operator in the other layout, between two permutes. */
wick_node *wick_switch_layout(wick_builder *b, const wick_node *image_op);

#endif
