/* Running a functional graph on the host, with the runtime's own kernels. */
#ifndef WICK_IR_EVALUATE_H
#define WICK_IR_EVALUATE_H

#include "compiler/ir/builder.h"

typedef struct wick_evaluator wick_evaluator;

/* Sees the value of each node that is not a constant or a tuple. `data` lasts only for the call. */
typedef void wick_observer(void *user, const wick_node *node, const void *data);

/* Prepares once what every run needs. The graph must not change while the evaluator is in use. */
wick_evaluator *wick_evaluator_new(wick_context *ctx, const wick_graph *graph);
/* Shares the preparation and has memory and state of its own, so another thread may run it if
 * `ctx` is that thread's. */
wick_evaluator *wick_evaluator_fork(wick_context *ctx, const wick_evaluator *original);

/* Returns the outputs, which last until the next run. `observer` may be NULL. */
const wick_tensor *wick_evaluate(wick_evaluator *evaluator, const wick_tensor *inputs,
                                 wick_observer *observer, void *user);
/* The same for one method of a joint graph. The others' inputs and outputs have no data. */
const wick_tensor *wick_evaluate_method(wick_evaluator *evaluator, int method,
                                        const wick_tensor *inputs, wick_observer *observer,
                                        void *user);
/* Gives every state its initial value again. */
void wick_evaluator_reset(wick_evaluator *evaluator);

/* What a `function` node gives for each of `points`. */
const wick_tensor *wick_apply_to_tensor(wick_context *ctx, const wick_node *function,
                                        wick_tensor points);

/* The value of a node that depends on constants alone, as a constant. NULL if it does not. */
wick_node *wick_fold(wick_builder *b, wick_node *node);
/* Rules for wick_rewrite(). The first folds a node whose operands are constants. The second also
 * expands a node that no kernel takes. */
wick_node *wick_fold_rule(wick_builder *b, wick_node *node);
wick_node *wick_make_callable(wick_builder *b, wick_node *node);

#endif
