/* A graph as a list of steps over storage: what a program does, before anything has an address. */
#ifndef WICK_EMIT_STEPS_H
#define WICK_EMIT_STEPS_H

#include "compiler/emit/memory_plan.h"
#include "compiler/ir/call.h"

/* Memory that holds one value after another. Two may be merged; wick_storage_root() is
 * then both. */
typedef struct wick_storage {
  wick_buffer buffer; /* `first` is SIZE_MAX until a step writes it */
  struct wick_storage *merged_into;
  size_t block;     /* the graph, branch or loop body that it belongs to */
  size_t version;   /* how often it has been overwritten in place */
  bool overwritten; /* a copy into it is due */
  bool is_shared;   /* it is a state of several methods, and lies outside the arena */
} wick_storage;

/* A tensor: a constant, or what some storage holds at some time. */
typedef struct wick_value {
  wick_tensor tensor; /* has data only if it is a constant */
  wick_storage *storage;
  size_t version;
} wick_value;

typedef WICK_LIST(wick_value) wick_values;

typedef enum wick_step_kind {
  WICK_STEP_CALLER, /* the first writes the inputs, and the last reads the outputs */
  WICK_STEP_KERNEL, /* writes its result, then any scratch results */
  WICK_STEP_COPY,
  /* A delegate has read all its inputs before it writes an output, so it takes two steps. */
  WICK_STEP_DELEGATE,
  WICK_STEP_DELEGATE_END,
  WICK_STEP_JUMP /* if what it reads is false, or always if it reads nothing */
} wick_step_kind;

typedef struct wick_step {
  wick_step_kind kind;
  const wick_node *node;
  wick_values reads, writes; /* a kernel's reads are in the order of its call */
  wick_call call;
  size_t destination;
} wick_step;

typedef struct wick_step_list {
  WICK_LIST(wick_step) steps;
  WICK_LIST(wick_storage *) storages;
  wick_values state;
} wick_step_list;

wick_step_list wick_list_steps(wick_context *ctx, const wick_graph *graph);

/* NULL for a constant. */
wick_storage *wick_storage_root(wick_value value);

/* Whether a copy has anything to do. */
static inline bool wick_copy_moves_data(const wick_step *copy) {
  wick_value to = copy->writes.items[0], from = copy->reads.items[0];
  return wick_storage_root(to) != wick_storage_root(from) && wick_type_bytes(to.tensor.type);
}

/* Sets the offset of each storage that is not merged into another. There is a list for each of the
 * module's methods, which take turns in one arena. */
wick_memory_plan wick_plan_steps(wick_context *ctx, const wick_step_list *lists, size_t count);
const wick_step_list *wick_list_all_steps(wick_context *ctx, const wick_module *host);

/* Places and measures the buffers of a plan that has only those and the nodes of its steps. */
void wick_complete_plan(wick_context *ctx, wick_memory_plan *plan);

#endif
