/* A node's kernel call, bound to memory on the host. */
#ifndef WICK_IR_BINDING_H
#define WICK_IR_BINDING_H

#include "compiler/ir/call.h"
#include "wick/kernel.h"

typedef struct wick_binding {
  const wick_node *node;
  const wick_rt_kernel *kernel;
  wick_rt_list args;
  uint32_t constants; /* bit i says that argument i is a constant tensor */
} wick_binding;

/* `data` has, by id, the memory of the node, or of a tuple's results, and of its operands other
 * than constants. It may be NULL if the operands are constants and the result goes to `result`.
 * The node must have a call. */
wick_binding wick_bind(wick_context *ctx, const wick_node *node, void *const *data, void *result);

/* Fails if the data is bad, such as an index out of range. */
void wick_invoke(wick_context *ctx, const wick_binding *binding);

#endif
