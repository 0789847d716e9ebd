/* A model: the methods that a program will have. */
#ifndef WICK_IR_MODULE_H
#define WICK_IR_MODULE_H

#include "base/port.h"
#include "compiler/ir/graph.h"

enum { WICK_MOST_METHODS = 32 };

/* How a graph's inputs and outputs relate to the model's own tensors. Empty if they are the same.
 */
typedef struct wick_signature {
  wick_port_forms inputs, outputs;
} wick_signature;

/* One method, or all of a module's in one graph: see joint.h. */
typedef struct wick_method {
  const char *name;
  wick_graph *graph;
  wick_signature signature;
  /* Once `graph` is placed for a quantized target, its earlier forms: before any pass, and before
   * any decomposition. Both have the signature's ports. */
  const wick_graph *imported, *simplified;
  bool has_channels_last; /* the model's own images are NHWC */
  /* If it is one size of a method with a dynamic size: that method's name, and whether padding a
   * smaller input leaves its results as they are. */
  const char *size_of;
  bool takes_padding;
  const struct wick_module *joined; /* the methods that `graph` holds; NULL if it is only this */
} wick_method;

typedef struct wick_module {
  WICK_LIST(wick_method) methods;
} wick_module;

/* With that one method, called "forward". */
wick_module wick_module_of(wick_context *ctx, wick_graph *graph, wick_signature signature);

#endif
