/* What the parts of the importer share. */
#ifndef WICK_TORCH_IMPORTER_H
#define WICK_TORCH_IMPORTER_H

#include "compiler/import/torch/analysis.h"
#include "compiler/import/torch/import.h"

/* A view that the IR cannot express as one, and so holds as a copy. */
typedef struct wick_snapshot {
  const wick_node *copy, *source; /* both own their memory */
  bool outdated;
} wick_snapshot;

/* The first axis of the tensors that are padded to a bound. */
typedef struct wick_padded {
  int64_t bound;
  wick_node *count; /* of the rows that are not padding */
  bool is_output;
} wick_padded;

typedef struct wick_importer {
  wick_context *ctx;     /* owns the graph */
  wick_context *scratch; /* lasts for the import */
  const wick_pt2 *model;
  wick_map symbols; /* the dynamic sizes, for wick_evaluate_formula() */
  wick_map padded;  /* by the formula of the axis's length */
  wick_graph *graph;
  const wick_map *state;         /* as in wick_import_pt2() */
  wick_nodes written_attributes; /* states that are not buffers */
  WICK_LIST(wick_snapshot) snapshots;
  size_t steps_taken;
  bool narrowed_doubles;
} wick_importer;

/* What a name stands for. A weight joins the graph when it is first used. */
typedef struct wick_slot {
  wick_node *node;
  const wick_pt2_input *weight;
  bool is_state;
} wick_slot;

/* One exported graph on its way into the IR. The bodies of blocks share their parent's builder. */
typedef struct wick_scope {
  wick_importer *importer;
  const wick_import_analysis *analysis;
  wick_builder *b;
  wick_map slots;
} wick_scope;

/* A tensor's recorded metadata, with its formulas evaluated. What depends on data is -1. */
typedef struct wick_strided_type {
  wick_type type; /* with PyTorch's own dtype */
  wick_shape strides;
  int64_t offset;
} wick_strided_type;

/* Fails at the node that is being imported. */
#define WICK_REFUSE(scope, ...)                                                                    \
  wick_fail_at((scope)->b->ctx, (scope)->b->origin, WICK_UNSUPPORTED, __VA_ARGS__)
_Noreturn void wick_import_damaged(const wick_scope *scope, const char *how);

/* The importer writes to nothing else, so a decomposition may trust any constant that it sees. */
static inline bool wick_is_writable(const wick_node *owner) {
  return WICK_IS(owner, input) || WICK_IS(owner, state) || WICK_IS(owner, copy);
}

/* scope.c */

wick_scope wick_scope_new(wick_importer *importer, const wick_import_analysis *analysis,
                          wick_builder *b);
/* Imports all the nodes, once the inputs are bound. */
void wick_import_nodes(wick_scope *scope);
/* Tensors, numbers and None, with lists opened. */
wick_pt2_args wick_flatten_args(wick_context *ctx, wick_pt2_args args);
/* A number becomes a tensor of rank 0. */
wick_slot *wick_scope_slot(wick_scope *scope, const wick_pt2_arg *arg);
wick_node *wick_scope_value(wick_scope *scope, const wick_pt2_arg *arg);
void wick_scope_bind(wick_scope *scope, const wick_pt2_arg *name, wick_node *node);
/* Binds a value that shares memory with nothing. */
void wick_scope_bind_fresh(wick_scope *scope, const wick_pt2_arg *name, wick_node *node);
/* `arg`, unless it is a symbol whose value is known: then that number. */
wick_pt2_arg wick_scope_resolve(const wick_scope *scope, const wick_pt2_arg *arg);
wick_strided_type wick_scope_layout(const wick_scope *scope, const char *name);
bool wick_scope_is_complex(const wick_scope *scope, const wick_pt2_arg *arg);
/* The IR's type for a tensor or a number. Fails if there is none. */
wick_type wick_scope_type(wick_scope *scope, const wick_pt2_arg *arg);

/* operator.c */

struct wick_aten_args {
  wick_scope *scope;
  const wick_pt2_node *node;
  bool *asked, *asked_if_complex; /* for each of its inputs */
};

/* Takes and returns `rows`, as in wick_aten_call. */
wick_node *wick_import_operator(wick_scope *scope, const wick_import_step *step, wick_node *rows);

/* control.c */

void wick_import_control(wick_scope *scope, const wick_import_step *step);

/* numbers.c: Python's numbers, which depend on data if item() gives them. */

/* Of rank 0, from an integer, a bool or a float. */
wick_node *wick_number_constant(wick_builder *b, wick_pt2_arg number, wick_dtype dtype);
void wick_import_number(wick_scope *scope, const wick_pt2_node *node);
/* Stands in for the operator called `name` if its position is such a number; else NULL. */
const wick_aten_op *wick_positioned_by_data(wick_aten_call *call, const char *name);

/* padded.c: results whose length depends on data, such as nms() gives. */

/* Refuses a step that would take padding for data. Imports one that makes padding, and says so. */
bool wick_import_padded(wick_scope *scope, const wick_import_step *step);
/* NULL for a tensor of a fixed length. */
wick_padded *wick_padding_of(const wick_scope *scope, const wick_pt2_arg *arg);
/* Adds an output with the count of each padded one. */
void wick_output_counts(wick_scope *scope);

/* dynamic_scales.c: the model without its dynamic quantization. */
const wick_pt2 *wick_without_dynamic_scales(wick_context *ctx, const wick_pt2 *model);

/* strided.c: operators that address memory itself. */
extern const wick_aten_op wick_strided_family[];

/* constant_budget.c: fails if the values that depend on no input would take too much memory. */
void wick_require_modest_constants(wick_importer *importer, const wick_import_analysis *analysis);

/* input_shapes.c: gives `symbols` their values, or fails and says what to pass. */
void wick_fix_input_shapes(wick_importer *importer, wick_strings input_shapes);

#endif
