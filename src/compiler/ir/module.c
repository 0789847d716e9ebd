#include "compiler/ir/module.h"

wick_module wick_module_of(wick_context *ctx, wick_graph *graph, wick_signature signature) {
  wick_module module = {0};
  WICK_PUSH(ctx, &module.methods, (wick_method){"forward", graph, signature});
  return module;
}
