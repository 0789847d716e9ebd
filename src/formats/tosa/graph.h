/* A TOSA 1.0 graph in memory: one block of operators, each after those that feed it.
 *
 * Operands, in the specification's order (zp is a zero point, a constant of shape [1]):
 *
 *   CONV2D, CONV3D, DEPTHWISE_CONV2D, TRANSPOSE_CONV2D   input, weight, bias, input zp, weight zp
 *   MATMUL               a, b, a zp, b zp          AVG_POOL2D, NEGATE   input, input zp, output zp
 *   RESCALE              input, multiplier, shift, input zp, output zp
 *   MUL                  a, b, shift (int8 [1])    TABLE                input, table
 *   SELECT               condition, then, else     PAD                  input, padding*, value [1]
 *   RESHAPE              input, shape*             SLICE                input, start*, size*
 *   TILE                 input, multiples*         GATHER               values, indices
 *   RESIZE               input, scale*, offset*, border*
 *   SCATTER              values, indices, updates
 *
 * Those marked * come from wick_tosa_shape(). Building checks nothing: wick_tosa_verify() does. */
#ifndef WICK_FORMATS_TOSA_GRAPH_H
#define WICK_FORMATS_TOSA_GRAPH_H

#include "base/list.h"
#include "base/map.h"
#include "base/tensor.h"

/* Numbered as in a file. */
typedef enum wick_tosa_dtype {
  WICK_TOSA_BOOL = 1,
  WICK_TOSA_INT4,
  WICK_TOSA_INT8,
  WICK_TOSA_INT16,
  WICK_TOSA_INT32,
  WICK_TOSA_INT48,
  WICK_TOSA_FP32,
  WICK_TOSA_SHAPE = 10
} wick_tosa_dtype;

typedef enum wick_tosa_opcode {
#define OPERATOR(name, code, ...) WICK_TOSA_##name = (code),
#include "formats/tosa/operators.def"
#undef OPERATOR
  WICK_TOSA_OPCODE_END
} wick_tosa_opcode;

/* Each operator reads its own, as operators.def lists them. Zero is the usual choice for a flag. */
typedef struct wick_tosa_attributes {
  int32_t axis;
  /* Outermost axis first: [y, x], or [d, y, x] for CONV3D. `pad` is before and after on each axis,
   * [top, bottom, left, right], and is TRANSPOSE_CONV2D's out_pad. */
  int32_t kernel[2], stride[3], dilation[3], pad[6];
  int32_t perms[WICK_MAX_RANK];
  double min, max;          /* CLAMP */
  wick_tosa_dtype acc_type; /* if 0, wick_tosa_add() puts the only one that the types allow */
  bool ignore_nan;          /* else a NaN propagates */
  bool bilinear;            /* RESIZE; else nearest */
  bool round;               /* ARITHMETIC_RIGHT_SHIFT */
  bool inverse;             /* FFT2D */
  bool local_bound;
  bool scale32, double_round, per_channel, input_unsigned, output_unsigned; /* RESCALE */
} wick_tosa_attributes;

typedef struct wick_tosa_operator wick_tosa_operator;

typedef struct wick_tosa_tensor {
  const char *name; /* unique in the graph */
  wick_tosa_dtype dtype;
  wick_shape shape;             /* of a shape operand: [the number of its values] */
  const void *data;             /* a constant's elements, as wick_tosa_storage(); else NULL */
  wick_tosa_operator *producer; /* NULL for an input of the graph */
  size_t index;                 /* in the graph's `tensors` */
} wick_tosa_tensor;

typedef WICK_LIST(wick_tosa_tensor *) wick_tosa_tensors;

struct wick_tosa_operator {
  wick_tosa_opcode opcode;
  wick_tosa_attributes attributes;
  wick_tosa_tensors inputs;
  wick_tosa_tensor *output;
  wick_tosa_tensor *imaginary; /* the second output of FFT2D and RFFT2D */
  size_t index;                /* in `operators` and in the file: the number that Vela reports */
  const void *tag;             /* the graph's `tag` when this was added; not written to the file */
};

typedef struct wick_tosa_graph {
  wick_context *ctx;
  WICK_LIST(wick_tosa_operator *) operators; /* CONST and CONST_SHAPE among them */
  wick_tosa_tensors tensors, inputs, outputs;
  wick_map names; /* to tensors */

  /* Set these while building. New operators take the tag, and new tensors are named after the stem
   * and their operator: "conv2d_3/rescale", then "conv2d_3/rescale_7" if that is taken. */
  const void *tag;
  const char *stem;
} wick_tosa_graph;

wick_tosa_graph *wick_tosa_graph_new(wick_context *ctx);

/* A name that is taken gains a suffix, here and in wick_tosa_rename(). */
wick_tosa_tensor *wick_tosa_input(wick_tosa_graph *graph, const char *name, wick_tosa_dtype dtype,
                                  wick_shape shape);
void wick_tosa_output(wick_tosa_graph *graph, wick_tosa_tensor *tensor);
void wick_tosa_rename(wick_tosa_graph *graph, wick_tosa_tensor *tensor, const char *name);
/* NULL if there is none. */
wick_tosa_tensor *wick_tosa_find(const wick_tosa_graph *graph, const char *name);

/* Borrows `data`, whose elements are of type wick_tosa_storage(dtype). */
wick_tosa_tensor *wick_tosa_constant(wick_tosa_graph *graph, wick_tosa_dtype dtype,
                                     wick_shape shape, const void *data);
/* A constant of shape [1]: a zero point, a shift or a padding value. */
wick_tosa_tensor *wick_tosa_scalar(wick_tosa_graph *graph, wick_tosa_dtype dtype, double value);
/* A shape operand. Copies the values. */
wick_tosa_tensor *wick_tosa_shape(wick_tosa_graph *graph, const int64_t *values, int count);

/* Appends an operator and returns its output, of the given type. `attributes` may be NULL. */
wick_tosa_tensor *wick_tosa_add(wick_tosa_graph *graph, wick_tosa_opcode opcode,
                                const wick_tosa_attributes *attributes, wick_tosa_dtype dtype,
                                wick_shape shape, wick_tosa_tensor *const *inputs, size_t count);
/* The same with the inputs as arguments. At most one of them may be a call that builds something:
 * C leaves their order open. */
#define WICK_TOSA_ADD_OP(graph, opcode, attributes, dtype, shape, ...)                             \
  wick_tosa_add(graph, opcode, attributes, dtype, shape, (wick_tosa_tensor *[]){__VA_ARGS__},      \
                sizeof((wick_tosa_tensor *[]){__VA_ARGS__}) / sizeof(wick_tosa_tensor *))

/* Drops the operators that no output depends on, and renumbers the rest. Inputs stay for as long
 * as `inputs` lists them. */
void wick_tosa_prune(wick_tosa_graph *graph);

/* How elements are held in memory: int4 as one int8 each, int48 and shapes as int64. */
wick_dtype wick_tosa_storage(wick_tosa_dtype dtype);
/* For bool, i8, i16, i32 and f32; else 0. */
wick_tosa_dtype wick_tosa_dtype_of(wick_dtype dtype);
/* A tensor's storage type and shape, with its data if it is a constant. */
wick_tensor wick_tosa_view(const wick_tosa_tensor *tensor);
/* 1 for bool, 4 for int4, ..., 64 for a shape. */
int wick_tosa_bits(wick_tosa_dtype dtype);

/* "int8" and "CONV2D", or NULL for a number that is none of the above. */
const char *wick_tosa_dtype_name(wick_tosa_dtype dtype);
const char *wick_tosa_opcode_name(wick_tosa_opcode opcode);
/* "int8<1x8x8x3>" */
const char *wick_tosa_type_text(wick_context *ctx, const wick_tosa_tensor *tensor);

#endif
