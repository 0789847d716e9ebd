/* A call of a CPU kernel, described once for both the evaluator and the emitter. */
#ifndef WICK_IR_CALL_H
#define WICK_IR_CALL_H

#include "compiler/ir/op.h"

typedef enum wick_arg_kind {
  WICK_ARG_NONE,
  WICK_ARG_BOOL,
  WICK_ARG_INT,
  WICK_ARG_REAL,
  WICK_ARG_TEXT,
  WICK_ARG_INTS,
  WICK_ARG_REALS,
  WICK_ARG_VALUE,
  WICK_ARG_VALUES,
  WICK_ARG_OPTIONAL_VALUES, /* NULL stands for None */
  WICK_ARG_RESULT,          /* the node's own value; of a tuple, result number `integer` */
  WICK_ARG_SCRATCH          /* a further `out` tensor of type `type`, which nothing reads */
} wick_arg_kind;

typedef struct wick_arg {
  wick_arg_kind kind;
  int64_t integer; /* also a bool */
  double real;
  const char *text;
  const int64_t *integers;
  const double *reals;
  const wick_node *value;
  wick_node *const *values;
  size_t count; /* of integers, reals or values */
  wick_type type;
} wick_arg;

struct wick_call {
  wick_context *ctx;
  const char *name, *overload; /* "aten::add", "out" */
  /* In the order of the schema. The kernel also wants its return value, which is not listed: the
   * one RESULT or SCRATCH again, a list of several, or else the first argument. */
  WICK_LIST(wick_arg) args;
};

/* False if the node has no kernel, or one that declines. The shapes of an image operator that is
 * `nhwc` are given as they lie in memory; a kernel wants them as NCHW with a dim order. */
bool wick_describe_call(wick_context *ctx, const wick_node *node, wick_call *call);

/* For operators: names the kernel, "aten::add.out", and adds an argument for each letter.
 *   v  const wick_node *    V  wick_node *const *, int      O  the same, with NULL for None
 *   i  int64_t              I  const int64_t *, int         b  int, as a bool
 *   d  double               D  const double *, int          t  const char *
 *   n  None                 r  the (next) result            s  wick_type, of a scratch result
 * Returns true. */
bool wick_call_kernel(wick_call *call, const char *kernel, const char *letters, ...);

#endif
