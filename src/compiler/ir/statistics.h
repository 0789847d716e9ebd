/* Norms and other reductions that take several operators. Reduced axes keep a length of 1. */
#ifndef WICK_IR_STATISTICS_H
#define WICK_IR_STATISTICS_H

#include "compiler/ir/compose.h"

/* In 16 bits. */
wick_node *wick_sum_of_products(wick_builder *b, wick_node *x, wick_node *y, wick_axes axes);
/* `p` may be 0 or infinite. */
wick_node *wick_p_norm(wick_builder *b, wick_node *x, wick_axes axes, double p);
/* Shrinks each part of `x` whose norm over `axes` is past the limit. */
wick_node *wick_limit_norm(wick_builder *b, wick_node *x, wick_axes axes, double p, double limit);
/* x / max(|x|, epsilon) */
wick_node *wick_direction(wick_builder *b, wick_node *x, wick_axes axes, double epsilon);
/* 1 / sqrt(reduction(x * x) + epsilon) */
wick_node *wick_inverse_length(wick_builder *b, const wick_op *reduction, wick_node *x,
                               wick_axes axes, double epsilon);
/* A group norm's core, with the channels along axis 1. */
wick_node *wick_normalize_groups(wick_builder *b, wick_node *x, int64_t groups, double epsilon);
wick_node *wick_log_sum_exp(wick_builder *b, wick_node *x, wick_axes axes);
/* log(exp(x) + exp(y)), without overflow. */
wick_node *wick_log_add_exp(wick_builder *b, wick_node *x, wick_node *y);
wick_node *wick_cumprod(wick_builder *b, wick_node *x, int axis);

typedef struct wick_running {
  bool multiplies;
  bool is_exclusive; /* each result leaves out its own element */
  bool is_reversed;
} wick_running;

/* A running sum or product. */
wick_node *wick_running_total(wick_builder *b, wick_node *x, int axis, wick_running how);

#endif
