/* What the reader, the writer and the description share: the layout of TOSA's FlatBuffer. */
#ifndef WICK_FORMATS_TOSA_SCHEMA_H
#define WICK_FORMATS_TOSA_SCHEMA_H

#include "formats/tosa/graph.h"

#define TOSA_IDENTIFIER "TOSA"
#define TOSA_MAIN "main"

/* The slots of each table. */
enum { GRAPH_VERSION, GRAPH_REGIONS };
enum { VERSION_MAJOR, VERSION_MINOR, VERSION_PATCH, VERSION_DRAFT };
enum { REGION_NAME, REGION_BLOCKS };
enum { BLOCK_NAME, BLOCK_OPERATORS, BLOCK_TENSORS, BLOCK_INPUTS, BLOCK_OUTPUTS, BLOCK_SHAPES };
enum {
  OPERATOR_CODE,
  OPERATOR_ATTRIBUTE_TAG,
  OPERATOR_ATTRIBUTE,
  OPERATOR_INPUTS,
  OPERATOR_OUTPUTS
};
enum { TENSOR_NAME, TENSOR_SHAPE, TENSOR_TYPE, TENSOR_DATA, TENSOR_VARIABLE, TENSOR_UNRANKED };
enum { SHAPE_NAME, SHAPE_RANK, SHAPE_DATA };

typedef enum wick_tosa_field_kind {
  FIELD_FLAG,   /* a bool */
  FIELD_CHOICE, /* a bool here, and in the file an enum: 1 for false, `if_true` for true */
  FIELD_INT,
  FIELD_DTYPE,
  FIELD_INTS,
  FIELD_BOUND /* a double here, and in the file the bytes of one element of the input */
} wick_tosa_field_kind;

/* One attribute. */
typedef struct wick_tosa_field {
  const char *name;
  wick_tosa_field_kind kind;
  size_t offset;    /* in wick_tosa_attributes */
  int per_axis;     /* FIELD_INTS: entries for each spatial axis, or 0 for one for every axis */
  uint32_t if_true; /* FIELD_CHOICE */
} wick_tosa_field;

#define TOSA_MAX_FIELDS 5

typedef struct wick_tosa_signature {
  const char *name;
  int inputs, outputs;
  uint8_t fields[TOSA_MAX_FIELDS];
} wick_tosa_signature;

/* NULL for an operator that Wick does not have. */
const wick_tosa_signature *wick_tosa_signature_of(wick_tosa_opcode opcode);
/* The attribute in a slot of an operator's table, or NULL past the last. */
const wick_tosa_field *wick_tosa_field_at(wick_tosa_opcode opcode, int slot);
/* The length of a FIELD_INTS. */
size_t wick_tosa_field_length(const wick_tosa_operator *op, const wick_tosa_field *field);

/* The size of a tensor's data in a file, where int4 and int48 are packed. */
size_t wick_tosa_packed_size(const wick_tosa_tensor *tensor);

/* A tensor that is not yet an input or the output of an operator. */
wick_tosa_tensor *wick_tosa_declare(wick_tosa_graph *graph, const char *name, wick_tosa_dtype dtype,
                                    wick_shape shape);

#endif
