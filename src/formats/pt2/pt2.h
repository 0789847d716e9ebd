/* A model as torch.export.save() writes it, from PyTorch 2.9 on. Nothing is ever unpickled.
 *
 * These structures say what the file says; src/compiler/import gives it meaning. */
#ifndef WICK_FORMATS_PT2_PT2_H
#define WICK_FORMATS_PT2_PT2_H

#include "base/list.h"
#include "base/map.h"
#include "base/tensor.h"

enum { WICK_PT2_MAX_NODES = 100000, WICK_PT2_MAX_NESTING = 16, WICK_PT2_MAX_PROGRAMS = 32 };

/* A size, stride or other number. In a model with dynamic shapes it may be a formula. */
typedef struct wick_pt2_number {
  int64_t value;       /* of a formula, for the example inputs; -1 if it depends on their data */
  const char *formula; /* as SymPy's srepr() prints it, or NULL */
} wick_pt2_number;

/* The type of a tensor, and how PyTorch laid it out in memory. */
typedef struct wick_pt2_meta {
  wick_dtype dtype;
  int rank;
  const wick_pt2_number *sizes, *strides;
  wick_pt2_number offset;
  bool is_complex;         /* then described as reals, with a last axis for the two parts */
  const char *unsupported; /* NULL, or what Wick cannot hold: "9 axes, past the limit of 8" */
} wick_pt2_meta;

typedef enum wick_pt2_kind {
  WICK_PT2_NONE,
  WICK_PT2_TENSOR, /* text: its name */
  WICK_PT2_SYMBOL, /* text: the name of a computed number; integer: its kind, one of the next 3 */
  WICK_PT2_INT,
  WICK_PT2_BOOL,
  WICK_PT2_FLOAT,
  WICK_PT2_STRING,
  WICK_PT2_DTYPE, /* integer: a wick_dtype, or -1; text: PyTorch's name for it */
  WICK_PT2_LIST,
  WICK_PT2_GRAPH,
  WICK_PT2_OTHER /* a device, a memory format, ...; text: the file's tag for it */
} wick_pt2_kind;

typedef struct wick_pt2_arg wick_pt2_arg;
typedef struct wick_pt2_graph wick_pt2_graph;

typedef struct wick_pt2_args {
  const wick_pt2_arg *items;
  size_t count;
} wick_pt2_args;

struct wick_pt2_arg {
  const char *name; /* in the operator's schema; empty where there is none */
  wick_pt2_kind kind;
  const char *text;
  union {
    int64_t integer; /* also a bool */
    double real;
    wick_pt2_args list;
    const wick_pt2_graph *graph;
  };
};

/* A tensor or a number, as opposed to None or a string that forward() returns beside them. */
static inline bool wick_pt2_has_value(const wick_pt2_arg *arg) {
  return arg->kind >= WICK_PT2_TENSOR && arg->kind <= WICK_PT2_FLOAT;
}

typedef struct wick_pt2_node {
  wick_origin origin; /* `op` is the target: "aten.add.Tensor", "higher_order.cond" */
  wick_pt2_args inputs, outputs;
} wick_pt2_node;

/* Each graph has names of its own. */
struct wick_pt2_graph {
  wick_pt2_args inputs, outputs;
  WICK_LIST(wick_pt2_node) nodes;
  wick_map tensors; /* name -> wick_pt2_meta */
  wick_map symbols; /* name -> its formula */
};

typedef enum wick_pt2_role {
  WICK_PT2_USER,      /* passed to forward(), or returned by it */
  WICK_PT2_PARAMETER, /* this and the next two have a weight */
  WICK_PT2_BUFFER,
  WICK_PT2_ATTRIBUTE, /* a tensor that is not registered, or a literal */
  WICK_PT2_MUTATION,  /* an output that is the new value of an input */
  WICK_PT2_IGNORED    /* a number fixed at export, an effect token */
} wick_pt2_role;

typedef struct wick_pt2_input {
  wick_pt2_role role;
  const char *name; /* "features.0.weight", or the argument's name */
  /* Dense, with f16 and bf16 widened to f32. It has no data if its type is unsupported. */
  wick_tensor weight;
  /* The memory that held it in PyTorch, which other weights may share, and its place there. */
  const char *storage;
  const wick_pt2_meta *layout;
} wick_pt2_input;

typedef struct wick_pt2_output {
  wick_pt2_role role;
  size_t mutated; /* an index into the inputs */
} wick_pt2_output;

/* The bounds of a symbol or a formula. */
typedef struct wick_pt2_range {
  const char *name; /* "s77" */
  int64_t min, max;
} wick_pt2_range;

typedef struct wick_pt2 {
  const char *path, *torch_version;
  const char *name;            /* in its archive */
  const struct wick_pt2 *next; /* there; or NULL */
  bool decomposed;             /* saved after run_decompositions() */
  wick_pt2_graph graph;
  const wick_pt2_input *inputs;   /* one for each of graph.inputs */
  const wick_pt2_output *outputs; /* one for each of graph.outputs */
  WICK_LIST(wick_pt2_range) ranges;
  WICK_LIST(const char *) guards; /* in Python: what the export assumed of the inputs */
} wick_pt2;

/* The first program of an archive. Any other kind of file is refused with advice. */
const wick_pt2 *wick_read_pt2(wick_context *ctx, const char *path);

/* Fails if the graph has no such tensor. */
const wick_pt2_meta *wick_pt2_meta_of(wick_context *ctx, const wick_pt2_graph *graph,
                                      const char *name);

/* With the sizes that the example inputs gave it. */
wick_type wick_pt2_example_type(const wick_pt2_meta *meta);

typedef void wick_pt2_visitor(void *user, const wick_pt2_graph *graph, const wick_pt2_node *node);
/* Visits every node in order, and after each one the nodes of its sub-graphs. */
void wick_pt2_visit(const wick_pt2_graph *graph, wick_pt2_visitor *visit, void *user);

/* The inputs, outputs, weights and operators of a file, as lines of text or as JSON. Of several
 * programs, that is the one called `method`; without it, the text has all and the JSON the first.
 */
const char *wick_describe_pt2(wick_context *ctx, const char *path, const char *method, bool json);
/* What Wick calls the method that a program becomes, in an archive of several. */
const char *wick_pt2_method_name(wick_context *ctx, const wick_pt2 *model);

#endif
