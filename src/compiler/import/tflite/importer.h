/* What the parts of the .tflite importer share.
 *
 * A quantized tensor of 8 or 16 bits is held as its real numbers, as ir/prescribe.h describes, and
 * uint8 as the int8 that is 128 less. Any other tensor is held as it is stored. */
#ifndef WICK_IMPORT_TFLITE_IMPORTER_H
#define WICK_IMPORT_TFLITE_IMPORTER_H

#include "base/map.h"
#include "compiler/ir/prescribe.h"
#include "formats/tflite/model.h"

/* A resource variable, or a tensor that an LSTM or SVDF keeps from call to call. */
typedef struct wick_tfl_variable {
  size_t number;
  const char *name;
  const wick_tflite_tensor *form; /* the type, shape and scale; NULL until it is first used */
  wick_tensor initial;            /* without data if it is zeros */
  bool is_state;                  /* of the program, so that it is too late to initialise it */
} wick_tfl_variable;

typedef struct wick_tfl_importer {
  wick_context *ctx, *scratch;
  wick_tflite_model *model;
  wick_tensor **constants; /* by subgraph and tensor, once they are decoded */
  bool *has_run;           /* by subgraph, for CALL_ONCE */
  wick_map variables_by_name;
  WICK_LIST(wick_tfl_variable *) variables;
  bool is_quantized; /* some operator computes in integers */
  bool is_resized;   /* by --input-shape, so that the shapes in the file no longer hold */
  int depth;
  size_t work;
  uint64_t constant_bytes;
} wick_tfl_importer;

typedef enum wick_tfl_role { WICK_TFL_MAIN, WICK_TFL_BODY, WICK_TFL_INITIALISER } wick_tfl_role;

/* A graph that is being built. Several subgraphs may be inlined in it. */
typedef struct wick_tfl_frame {
  wick_tfl_role role;
  wick_builder b;
  /* By number, what each variable held on entry and what it was last given. Either may be NULL. */
  wick_nodes entered, written;
} wick_tfl_frame;

typedef struct wick_tfl_value {
  wick_node *node;
  wick_tfl_variable *variable;      /* in place of a node, for a handle */
  const wick_tflite_tensor *stored; /* the constant of the file that has these numbers, or NULL */
  bool is_known;                    /* it depends on no input or state */
} wick_tfl_value;

/* One pass through a subgraph. */
typedef struct wick_tfl_scope {
  wick_tfl_importer *importer;
  wick_tfl_frame *frame;
  const wick_tflite_subgraph *subgraph;
  wick_tfl_value *values; /* by tensor */
} wick_tfl_scope;

typedef struct wick_tfl_call {
  wick_tfl_scope *scope;
  wick_builder *b;
  const wick_tflite_operator *op;
  const struct wick_tfl_builtin *builtin;
} wick_tfl_call;

enum {
  /* Its kernel passes integers on as they are, whatever the scales say. */
  WICK_TFL_KEEPS_INTEGERS = 1 << 0,
  WICK_TFL_CONVERTS = 1 << 1, /* it is no arithmetic, in float or in integers */
  WICK_TFL_HAS_STATE = 1 << 2,
};

typedef struct wick_tfl_builtin {
  wick_tflite_opcode opcode;
  /* Gives the one result, not yet rounded; or NULL, having called wick_tfl_define() for each. */
  wick_node *(*import)(wick_tfl_call *call);
  const void *data;
  unsigned traits;
} wick_tfl_builtin;

/* Each ends with a zeroed entry. */
extern const wick_tfl_builtin wick_tfl_activations[], wick_tfl_control[], wick_tfl_elementwise[],
    wick_tfl_indexing[], wick_tfl_layers[], wick_tfl_movement[], wick_tfl_recurrent[],
    wick_tfl_reductions[], wick_tfl_resizes[];

/* ---- tensors.c ---- */

/* Whether it has scales and at most 16 bits, and so is held as real numbers. False for NULL. */
bool wick_tfl_is_quantized(const wick_tflite_tensor *tensor);
/* As the graph holds it. */
wick_type wick_tfl_type(wick_builder *b, const wick_tflite_tensor *tensor);
/* The integers in the file, of any width. No scale unless the whole tensor has one. */
wick_quant wick_tfl_stored_quant(wick_builder *b, const wick_tflite_tensor *tensor);
/* The integers that the graph's real numbers are rounded to. No scale for any other tensor. */
wick_quant wick_tfl_quant(wick_builder *b, const wick_tflite_tensor *tensor);
/* Whether an integer target computes in these. 16 bits with a zero point are for the CPU. */
bool wick_tfl_is_native(wick_quant quant);
/* The scale of a constant's slice along its quantized axis. */
float wick_tfl_scale_at(const wick_tflite_tensor *tensor, int64_t channel);
wick_node *wick_tfl_constant(wick_tfl_scope *scope, const wick_tflite_tensor *tensor);
/* Counts towards the limit on constants. */
void wick_tfl_spend_bytes(wick_tfl_importer *importer, wick_builder *b, wick_type type);

/* From a tensor's value to what is stored for it, and back. */
wick_node *wick_tfl_encode(wick_builder *b, wick_node *x, const wick_tflite_tensor *tensor);
wick_node *wick_tfl_decode(wick_builder *b, wick_node *x, const wick_tflite_tensor *tensor);
/* The value that `to` has once the bytes of `from` are copied there. */
wick_node *wick_tfl_copy_bytes(wick_builder *b, wick_node *x, const wick_tflite_tensor *from,
                               const wick_tflite_tensor *to);
/* `x` itself if there is no scale, or if it is rounded so already. */
wick_node *wick_tfl_round(wick_builder *b, wick_node *x, wick_quant quant);

/* ---- subgraph.c ---- */

/* NULL if Wick lacks it. */
const wick_tfl_builtin *wick_tfl_builtin_of(const wick_tflite_operator *op);
/* Counts towards the limit on operators. */
void wick_tfl_spend_work(wick_tfl_importer *importer, wick_builder *b, int64_t operators);
wick_tfl_value wick_tfl_value_of(wick_tfl_scope *scope, const wick_tflite_tensor *tensor);
/* Takes a value for each of its inputs, and gives one for each of its outputs. */
wick_tfl_value *wick_tfl_inline(wick_tfl_importer *importer, wick_tfl_frame *frame,
                                const wick_tflite_subgraph *subgraph,
                                const wick_tfl_value *arguments);

/* ---- call.c: an operator's operands, results and options ---- */

/* NULL if it is left out. */
const wick_tflite_tensor *wick_tfl_optional(const wick_tfl_call *call, size_t index);
const wick_tflite_tensor *wick_tfl_input(const wick_tfl_call *call, size_t index);
const wick_tflite_tensor *wick_tfl_output(const wick_tfl_call *call, size_t index);
wick_node *wick_tfl_operand(wick_tfl_call *call, size_t index);
/* Of the first result. No scale unless it is native. */
wick_quant wick_tfl_result_quant(const wick_tfl_call *call);
void wick_tfl_define(wick_tfl_call *call, size_t index, wick_node *x);

typedef WICK_LIST(int64_t) wick_tfl_ints;
/* An operand that must be known when compiling, saturated to 32 bits. */
wick_tfl_ints wick_tfl_known_ints(wick_tfl_call *call, size_t index);
int64_t wick_tfl_known_int(wick_tfl_call *call, size_t index);
wick_shape wick_tfl_known_shape(wick_tfl_call *call, size_t index);
/* A negative one counts from the end. */
int wick_tfl_axis(const wick_tfl_call *call, int64_t axis, int rank);

/* Options, by the numbers of their fields. Enumerations and flags are bytes. */
int32_t wick_tfl_int_option(const wick_tfl_call *call, unsigned field, int32_t if_absent);
uint8_t wick_tfl_byte_option(const wick_tfl_call *call, unsigned field);
float wick_tfl_real_option(const wick_tfl_call *call, unsigned field);

typedef enum wick_tfl_activation {
  WICK_TFL_LINEAR,
  WICK_TFL_RELU,
  WICK_TFL_RELU_N1_TO_1,
  WICK_TFL_RELU6,
  WICK_TFL_TANH
} wick_tfl_activation;
/* Applies the fused activation that this option names. */
wick_node *wick_tfl_activate(wick_tfl_call *call, wick_node *x, unsigned field);
/* Clamps to the result's nearest integers. */
wick_node *wick_tfl_clamp(wick_tfl_call *call, wick_node *x, float low, float high);

/* ---- variables.c ---- */

wick_tfl_variable *wick_tfl_variable_named(wick_tfl_importer *importer, const char *name);
/* The variable behind a tensor that `is_variable`. */
wick_tfl_variable *wick_tfl_variable_in(wick_tfl_scope *scope, const wick_tflite_tensor *tensor);
/* Both are in the variable's `form`. */
wick_node *wick_tfl_read(wick_tfl_importer *importer, wick_tfl_frame *frame,
                         wick_tfl_variable *variable);
void wick_tfl_write(wick_tfl_importer *importer, wick_tfl_frame *frame,
                    const wick_tfl_variable *variable, wick_node *x);
/* What it held on entry to the frame. */
wick_node *wick_tfl_entry(wick_tfl_importer *importer, wick_tfl_frame *frame,
                          wick_tfl_variable *variable);
/* The item of one of a frame's lists, or NULL. */
wick_node *wick_tfl_slot(wick_nodes list, const wick_tfl_variable *variable);

#endif
