/* What the decompositions of PyTorch's operators share. */
#ifndef WICK_TORCH_ATEN_COMMON_H
#define WICK_TORCH_ATEN_COMMON_H

#include "compiler/import/torch/aten/aten.h"
#include "compiler/ir/compose.h"

#define WICK_ATEN_FAMILY(name) extern const wick_aten_op wick_aten_##name##_ops[];
#include "compiler/import/torch/aten/families.def"
#undef WICK_ATEN_FAMILY

/* The first result's type. It settles type promotion and sizes, so few operators work them out. */
static inline wick_dtype wick_aten_result_dtype(const wick_aten_call *call) {
  return call->types[0].dtype;
}

static inline wick_shape wick_aten_result_shape(const wick_aten_call *call) {
  return call->types[0].shape;
}

/* `x` in the first result's shape. */
wick_node *wick_aten_shaped(wick_aten_call *call, wick_node *x);

/* The first argument, as it is or cast to the result's dtype. */
wick_node *wick_aten_self(wick_aten_call *call);
wick_node *wick_aten_promoted_self(wick_aten_call *call);
wick_node *wick_aten_at_least_1d(wick_aten_call *call, const char *name);
/* Any argument, tensor or number, cast to the result's dtype. */
wick_node *wick_aten_promoted(wick_aten_call *call, const char *name);

/* Axes come back counted from the front. As in PyTorch, rank 0 has an axis 0. */
int wick_aten_wrap_axis(wick_aten_call *call, int64_t axis, int rank);
int wick_aten_axis(wick_aten_call *call, const char *name, int otherwise, const wick_node *x);
/* Every axis if the list is empty or omitted. */
wick_axes wick_aten_axes(wick_aten_call *call, const char *name, const wick_node *x);
/* Where a slice of `size` elements starts, as in Python. */
int64_t wick_aten_start(wick_aten_call *call, const char *name, int64_t size);
/* A size for each of `count` axes; one number serves for all. */
wick_shape wick_aten_sizes(wick_aten_call *call, const char *name, int count, int64_t otherwise);
/* Positive, and small enough to multiply by a size. */
int64_t wick_aten_count(wick_aten_call *call, const char *name, int64_t otherwise);
/* Such a count, which must also be the result's size along `axis`. */
int64_t wick_aten_result_size(wick_aten_call *call, const char *name, int64_t otherwise, int axis);

/* For what PyTorch itself would have rejected, so that only a damaged file holds it. */
void wick_aten_expect(wick_aten_call *call, bool holds);
/* `what` names a valid use that Wick does not support, and `cure` says what to write instead. */
_Noreturn void wick_aten_refuse(wick_aten_call *call, const char *what, const char *cure);

/* Sets a result other than the first, if the operator has it. */
void wick_aten_give(wick_aten_call *call, int index, wick_node *x);
bool wick_aten_wants(const wick_aten_call *call, int index);

/* `mask`, but false in the rows that are padding. */
wick_node *wick_aten_unless_padding(wick_aten_call *call, wick_node *mask);
/* x[mask], padded. */
wick_node *wick_aten_rows_where(wick_aten_call *call, wick_node *x, wick_node *mask);
/* Whether each element along `axis` is the first, or differs from the one before. */
wick_node *wick_aten_starts_run(wick_builder *b, wick_node *x, int axis);
/* scatter_reduce(), with the reduction of that name. */
wick_node *wick_aten_scatter_by(wick_aten_call *call, const char *reduction_name);
/* The losses of single samples, put together as `reduction` says. */
wick_node *wick_aten_reduced_loss(wick_aten_call *call, wick_node *losses);
/* pairwise_distance() of two arguments, with a last axis of length 1. */
wick_node *wick_aten_distance(wick_aten_call *call, const char *from, const char *to);

/* The complex cases of conj, mul and abs. */
wick_node *wick_aten_conjugate(wick_builder *b, wick_node *z);
wick_node *wick_aten_complex_product(wick_aten_call *call);
wick_node *wick_aten_complex_magnitude(wick_aten_call *call);

#endif
