/* What the compiler knows of an operator. */
#ifndef WICK_IR_OP_H
#define WICK_IR_OP_H

#include "compiler/ir/rules.h"

typedef struct wick_builder wick_builder;
typedef struct wick_call wick_call;

enum {
  WICK_ELEMENTWISE = 1 << 0, /* operands have one rank, and broadcast along axes of length 1 */
  WICK_MOVES = 1 << 1,       /* only rearranges elements, so it works on quantized values too */
  WICK_VIEW = 1 << 2,        /* until `functionalize`, shares memory with its operand */
  WICK_REDUCES = 1 << 3,     /* over `axes`, which keep a length of 1 */
  WICK_ALONG_AXIS = 1 << 4,  /* treats each line along `axis` of its one operand separately */
  WICK_IMAGE = 1 << 5,       /* its first operand and its result are NCHW, or NHWC if `nhwc` */
  WICK_COMMUTES = 1 << 6,
  WICK_TUPLE = 1 << 7, /* has no value itself: see wick_result() */
  WICK_PINNED =
      1 << 8,         /* part of the interface, or has an effect: never erased, merged or folded */
  WICK_POOL = 1 << 9, /* slides a `window` over each channel, with no weights */
  WICK_NORMALIZES = 1 << 10,    /* divides by the size of each group along `axes` */
  WICK_STEEP_AT_ZERO = 1 << 11, /* tells small values of its first operand apart by their ratio */
  WICK_TRANSFORMS = 1 << 12,    /* a Fourier transform, which is an FFT on the CPU */
};

enum { WICK_VARIADIC = -1 };

/* A primitive has a `call`, a composite an `expand`. An operator with both is expanded where its
 * kernel declines, and for a target that cannot take it whole. */
struct wick_op {
  const char *name;
  int operands;      /* how many, or WICK_VARIADIC */
  const char *attrs; /* the names of those it reads, as in the text form: "axis start length" */
  unsigned traits;
  /* The result's type. Checks the operands and attributes with wick_require(). */
  wick_type (*infer)(wick_context *ctx, const wick_node *node);
  /* Describes a call of a kernel, or declines if the node is beyond it. */
  bool (*call)(wick_call *call, const wick_node *node);
  /* Builds the same value from simpler operators. */
  wick_node *(*expand)(wick_builder *b, const wick_node *node);
  const char *kernel; /* for a `call` that several operators share: "aten::exp.out" */
  wick_quant_rules rules;
  /* How many products each element of the result sums. NULL if it sums none. */
  int64_t (*terms)(const wick_node *node);
  /* The value that its window's padding stands for. NULL if that is no number. */
  const double *padding;
};

static inline bool wick_has(const wick_node *node, unsigned trait) {
  return (node->op->traits & trait) != 0;
}

/* Whether a node is an operator, rather than a constant or part of the interface. */
static inline bool wick_computes(const wick_node *node) {
  return node->in_count > 0 && !wick_has(node, WICK_PINNED);
}

/* On a quantized target, these are the operators that compute in integers. */
static inline bool wick_is_delegated(const wick_node *node) {
  return wick_computes(node) && node->placement.where == WICK_DELEGATED;
}

/* Whether a delegated node writes the value or reads it. */
static inline bool wick_meets_delegate(const wick_node *node) {
  WICK_EACH(user, node->users)
    if (wick_is_delegated(*user))
      return true;
  return wick_is_delegated(node);
}

/* Whether operand `index` of a WICK_MOVES operator is data to move, rather than indices. */
bool wick_moves_operand(const wick_node *node, int index);

/* Fails, naming the node and its source line, unless `holds`. `what` completes "needs ...". */
void wick_require(wick_context *ctx, const wick_node *node, bool holds, const char *what);

#endif
