/* A container is a file format for a whole program: the host graphs, and the binaries that they
 * call. The payload of a host graph's `delegate` node is a wick_executable. Its operands are the
 * partition's inputs, in order, and it has a `result` node for each output, even an unread one. */
#ifndef WICK_EMIT_CONTAINER_H
#define WICK_EMIT_CONTAINER_H

#include "compiler/codegen/codegen.h"
#include "compiler/emit/memory_plan.h"
#include "compiler/ir/module.h"
#include "formats/pte/metadata.h"
#include "formats/tflite/needs.h"
#include "simulator/timing/cpu.h"

typedef struct wick_emitted {
  wick_bytes program;
  wick_memory_plan memory;
  /* As the program holds it. For several methods it has the ports of all, as "METHOD.NAME". */
  wick_pte_metadata metadata;
  const wick_tflite_needs *micro; /* NULL unless it is for TFLite Micro */
} wick_emitted;

typedef struct wick_container {
  const char *name; /* and its files' extension: "pte" */
  /* Take a host graph to operators that the container's runtime has. */
  const struct wick_pass *const *host_passes;
  /* Lets them write in place, unless the user says not to. May be NULL. */
  const struct wick_pass *in_place_pass;
  /* The CPU's arena, before there are binaries. NULL if that depends on them. */
  wick_memory_plan (*plan)(wick_context *ctx, const wick_module *host);
  /* `recipe` is for `wick compare`, and may be empty. */
  wick_emitted (*write)(wick_context *ctx, const wick_module *host, const wick_compile_spec *spec,
                        wick_bytes recipe);
  bool has_one_method;
  bool has_only_npu_binaries; /* and its runtime's own kernels: no TOSA, and none of Wick's */
  bool has_scratch_in_arena;  /* always, with the NPU's ports in that */
} wick_container;

/* What the CPU spends on one step of a host graph. */
typedef struct wick_step_cost {
  const wick_node *node; /* of a delegate, the cost is that of calling it and copying its ports, and
                            any integer kernels' own */
  const char *kernel;
  int64_t cycles;
} wick_step_cost;

typedef WICK_LIST(wick_step_cost) wick_step_costs;

/* In the order that they run, with each branch and each loop's body once. */
wick_step_costs wick_time_host(wick_context *ctx, const wick_graph *host, bool io_in_scratch);

/* ExecuTorch's, which can hold any host graph and so serves for trials; and TFLite's. */
extern const wick_container wick_container_pte, wick_container_tflite;

#endif
