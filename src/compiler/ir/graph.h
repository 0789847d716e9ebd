/* The graph: typed SSA with static shapes. A node computes one tensor, so a node is also a value.
 * The few operators with several results are read through `result` nodes. */
#ifndef WICK_IR_GRAPH_H
#define WICK_IR_GRAPH_H

#include "base/list.h"
#include "compiler/ir/given.h"
#include "compiler/ir/placement.h"

typedef struct wick_graph wick_graph;
typedef struct wick_node wick_node;
typedef struct wick_op wick_op;
typedef WICK_LIST(wick_node *) wick_nodes;

/* A set of axes. */
typedef uint32_t wick_axes;
#define WICK_AXIS(axis) ((wick_axes)1 << (axis))

/* How a kernel slides over an image: height, then width. */
typedef struct wick_window {
  int64_t kernel[2], stride[2], dilation[2];
  int64_t before[2], after[2]; /* padding */
} wick_window;

/* How many pixels it spans along an axis. */
static inline int64_t wick_window_reach(const wick_window *w, int axis) {
  return (w->kernel[axis] - 1) * w->dilation[axis] + 1;
}

static inline bool wick_has_padding(const wick_window *w) {
  return w->before[0] || w->before[1] || w->after[0] || w->after[1];
}

/* Each operator reads a few of these; ops/ops.h says which. A stride, dilation, step or number of
 * groups that is left at 0 becomes 1. Axes are never negative. */
typedef struct wick_attrs {
  const char *name;
  wick_dtype dtype;   /* of the result, where the operands do not imply it */
  wick_shape shape;   /* likewise */
  wick_tensor tensor; /* a constant, or a state's initial value; never written to */
  int axis;
  wick_axes axes;
  wick_shape order, before, after;
  int64_t start, length, step, groups, index, zero_point, interpolation, border, exponent;
  int64_t tie; /* of an output: the input whose scale it shares, counting from 1, or 0 */
  int method;  /* of a port or a write_back: see joint.h */
  double value, low, high, epsilon, scale;
  wick_window window;
  double zoom[2];
  bool nhwc, bilinear, align_corners, accumulate, in_place, narrowed;
  wick_graph *body, *other;
  const void *payload;
  const char *own_name; /* of an output, in the model's file; may be NULL */
} wick_attrs;

struct wick_node {
  const wick_op *op;
  wick_type type;
  wick_node **in; /* the operands; change them with wick_set_operand() */
  int in_count;
  wick_attrs attrs;
  const wick_origin *origin; /* may be NULL */

  /* Annotations. The graph stays in float, so that it can always be evaluated, and these say how to
   * run it. wick_rebuild() copies them all. */
  wick_placement placement;
  int bits;                    /* the least width to quantize this value to, or 0 */
  wick_quant quant;            /* the integers that stand for this value */
  const wick_weights *weights; /* a convolution's, as integers */
  const wick_weights *rows;    /* the table of a `take`, if each row has 8 bits and a scale */
  const wick_given *given;     /* may be NULL */
  int packing;                 /* the pixels that it reads as one, or 0: see lower/packing.h */
  int integer_io;   /* of an input or output that the caller sees as integers: their bits */
  bool unsigned_io; /* and whether they are u8, although `quant` is signed */

  wick_nodes users; /* once for each use */
  size_t id;        /* below the graph's `id_limit`, for side tables */
  wick_node *previous, *next;
  bool erased;
};

/* What `remove-channels` took out. */
typedef struct wick_removal {
  int64_t channels;
  /* The most that this moves a layer's result, as a share of the largest magnitude that enters the
   * layer that made them, or of 1 if that is more. */
  double error;
} wick_removal;

struct wick_graph {
  wick_context *ctx;
  const struct wick_target *target;            /* NULL until it is known */
  const struct wick_quant_settings *precision; /* that the user asks for; may be NULL */
  wick_node *first, *last;                     /* every operand comes before its users */
  wick_nodes inputs, outputs;
  size_t id_limit;
  wick_nodes doomed; /* wick_erase()'s work list */
  /* Not 0 while `wick compare` rebuilds a stored program: the version of its recipe. */
  int recipe_version;
  wick_removal removed;
};

/* Whether passes must do as they did before that version, to rebuild an older program's graph. */
static inline bool wick_predates(const wick_graph *graph, int recipe_version) {
  return graph->recipe_version != 0 && graph->recipe_version < recipe_version;
}

wick_graph *wick_graph_new(wick_context *ctx);

/* A loop may add and erase any nodes. It visits those added ahead of it. */
/* NOLINTBEGIN(bugprone-macro-parentheses): `node` is a declarator */
#define WICK_EACH_NODE(node, graph)                                                                \
  for (wick_node *node = wick_live_from((graph)->first); node; node = wick_live_from(node->next))
#define WICK_EACH_NODE_BACKWARDS(node, graph)                                                      \
  for (wick_node *node = wick_live_until((graph)->last); node;                                     \
       node = wick_live_until(node->previous))
/* NOLINTEND(bugprone-macro-parentheses) */
wick_node *wick_live_from(wick_node *node);
wick_node *wick_live_until(wick_node *node);

/* Links a new node before `position`, or at the end if that is NULL. Prefer a builder. */
void wick_link(wick_graph *graph, wick_node *node, wick_node *position);

/* Erases the former operand if this was its last use. */
void wick_set_operand(wick_graph *graph, wick_node *node, int index, wick_node *operand);
/* Makes every user of `node`, other than `with` itself, use `with`. Then
 * as wick_erase_if_dead(). */
void wick_replace(wick_graph *graph, wick_node *node, wick_node *with);
/* Erases a node that has no users, and whatever only it kept alive. */
void wick_erase(wick_graph *graph, wick_node *node);
/* The same, unless it has users or an effect. */
void wick_erase_if_dead(wick_graph *graph, wick_node *node);
/* Erases all dead code, forgets erased nodes and renumbers the rest in order. */
void wick_sweep(wick_graph *graph);

/* NULL unless there is exactly one use. */
wick_node *wick_only_user(const wick_node *node);

static inline int wick_rank(const wick_node *node) {
  return node->type.shape.rank;
}

/* A negative axis counts from the end. */
static inline int64_t wick_dim(const wick_node *node, int axis) {
  return node->type.shape.dims[axis < 0 ? axis + wick_rank(node) : axis];
}

static inline int64_t wick_size(const wick_node *node) {
  return wick_elements(node->type.shape);
}

static inline bool wick_falls_back(const wick_node *node) {
  return node->placement.where == WICK_FALLS_BACK;
}

/* Such a node is on the CPU as a part of float I/O, and is not counted as a fallback. */
static inline bool wick_converts_port(const wick_node *node) {
  return wick_falls_back(node) && (node->placement.reason == WICK_CONVERTS_PORT ||
                                   node->placement.reason == WICK_JOINS_OUTPUT);
}

/* Whether it is on the CPU because no one scale suits its operands and its result. */
static inline bool wick_holds_floats(const wick_node *node) {
  return wick_converts_port(node) ||
         (wick_falls_back(node) && node->placement.reason == WICK_KEEPS_RANGE);
}

static inline bool wick_is_quantized(const wick_node *node) {
  return node->quant.scale != 0;
}

/* Whether the model prescribes this very operator's integers, so that no rewrite may respell it. */
static inline bool wick_is_prescribed(const wick_node *node) {
  return node->given && node->given->op == node->op;
}

/* The integers that the caller sees of an input or output with `integer_io`. */
static inline wick_quant wick_exposed_quant(const wick_node *port) {
  wick_quant quant = port->quant;
  return port->unsigned_io ? (wick_quant){WICK_U8, quant.scale, quant.zero_point - INT8_MIN}
                           : quant;
}

/* NULL unless the output shares the scale of an input. */
static inline wick_node *wick_tied_input(const wick_graph *graph, const wick_node *output) {
  int64_t tie = output->attrs.tie;
  return tie > 0 && (size_t)tie <= graph->inputs.count ? graph->inputs.items[tie - 1] : NULL;
}

static inline bool wick_is_float(const wick_node *node) {
  return wick_dtype_is_float(node->type.dtype);
}

#endif
