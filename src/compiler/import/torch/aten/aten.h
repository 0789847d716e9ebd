/* PyTorch's operators. Each is a composite: one decomposition into the IR, applied on import. */
#ifndef WICK_TORCH_ATEN_H
#define WICK_TORCH_ATEN_H

#include "compiler/ir/ops/ops.h"

/* One node of the exported graph. */
typedef struct wick_aten_call {
  wick_builder *b;
  const struct wick_aten_op *op;
  const wick_type *types; /* of its results, as the file records them; a list counts item by item */
  int result_count;
  wick_node **results; /* for an operator with several; those that nothing uses may stay NULL */
  const bool *used;
  struct wick_aten_args *args; /* read through the functions below */
  /* How many rows of padded operands count, or NULL. An operator that pads its result sets it. */
  wick_node *rows;
} wick_aten_call;

typedef enum wick_aliasing {
  WICK_FRESH,   /* the results have memory of their own */
  WICK_ALIASES, /* they are views of the first argument, built of WICK_VIEW ops, take or flip */
  WICK_MAYBE_ALIASES /* like reshape(): the recorded strides and dtypes tell */
} wick_aliasing;

typedef struct wick_aten_op {
  /* "add" for every overload, or "max.dim" for one, which then comes first. Spaces part several
   * names. Other namespaces than aten are spelled out: "quantized_decomposed::quantize_per_tensor".
   * The importer derives the in-place and `_copy` forms. */
  const char *names;
  /* Returns the first result, and stores any others in `results`. */
  wick_node *(*expand)(wick_aten_call *call);
  const void *data; /* for an `expand` that several operators share */
  wick_aliasing aliasing;
} wick_aten_op;

/* Each family's table ends with a zeroed entry, and this list with NULL. */
extern const wick_aten_op *const wick_aten_families[];

/* Arguments, by their names in PyTorch's schema; "self|input" tries both. An argument that is
 * omitted or None gives `otherwise`. One that `expand` never asks for is an error, unless it only
 * concerns devices or memory formats, so that no option is ever silently ignored. */

bool wick_aten_has(wick_aten_call *call, const char *name);
/* For a list, whether its first item is. */
bool wick_aten_is_tensor(wick_aten_call *call, const char *name);
/* Whether a number is a float, rather than an integer or a bool. */
bool wick_aten_is_real(wick_aten_call *call, const char *name);
/* A complex tensor is held as f32, with a last axis for its two parts. A complex argument of which
 * `expand` never asks this is an error. For a list, whether any item is. */
bool wick_aten_is_complex(wick_aten_call *call, const char *name);
wick_node *wick_aten_tensor(wick_aten_call *call, const char *name);
wick_node *wick_aten_optional_tensor(wick_aten_call *call, const char *name);
/* A tensor cast to `dtype`, or a number as a constant of that dtype and rank 0. */
wick_node *wick_aten_operand(wick_aten_call *call, const char *name, wick_dtype dtype);
/* NULL stands for None. */
wick_nodes wick_aten_tensors(wick_aten_call *call, const char *name);
bool wick_aten_bool(wick_aten_call *call, const char *name, bool otherwise);
int64_t wick_aten_int(wick_aten_call *call, const char *name, int64_t otherwise);
double wick_aten_real(wick_aten_call *call, const char *name, double otherwise);
/* NULL also if the argument is not a string. */
const char *wick_aten_text(wick_aten_call *call, const char *name);

typedef WICK_LIST(int64_t) wick_ints;
typedef WICK_LIST(double) wick_reals;
/* Empty if omitted; a lone number gives a list of one. */
wick_ints wick_aten_ints(wick_aten_call *call, const char *name);
wick_reals wick_aten_reals(wick_aten_call *call, const char *name);

/* For arguments that `types` makes redundant, or that have no effect: "size dtype". */
void wick_aten_ignore(wick_aten_call *call, const char *names);

#endif
