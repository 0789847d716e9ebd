/* The parts of an ONNX file that Wick reads. protobuf-c fills these structs in, by the tables of
 * unpack.c. A string that the file leaves out is empty. */
#ifndef WICK_FORMATS_ONNX_MODEL_H
#define WICK_FORMATS_ONNX_MODEL_H

#include <protobuf-c/protobuf-c.h>

#include "base/list.h"
#include "base/tensor.h"

enum { WICK_ONNX_MAX_NODES = 100000, WICK_ONNX_MAX_DEPTH = 16 };

typedef WICK_LIST(const char *) wick_onnx_names;
typedef WICK_LIST(int64_t) wick_onnx_ints;
typedef WICK_LIST(float) wick_onnx_floats;

typedef struct wick_onnx_pair {
  ProtobufCMessage base;
  const char *key, *value;
} wick_onnx_pair;
typedef WICK_LIST(wick_onnx_pair *) wick_onnx_pairs;

/* Its elements are in one of the lists, in `raw`, or in the file that `external` names. */
typedef struct wick_onnx_tensor {
  ProtobufCMessage base;
  const char *name;
  wick_onnx_ints dims;
  int32_t element, is_external;
  wick_onnx_floats floats;
  WICK_LIST(double) doubles;
  WICK_LIST(int32_t) int32s;
  wick_onnx_ints int64s;
  ProtobufCBinaryData raw;
  wick_onnx_pairs external;

  wick_tensor loaded; /* by wick_onnx_load() */
} wick_onnx_tensor;
typedef WICK_LIST(wick_onnx_tensor *) wick_onnx_tensors;

/* A number, a symbol, or neither. */
typedef struct wick_onnx_size {
  ProtobufCMessage base;
  protobuf_c_boolean has_value;
  int64_t value;
  const char *symbol;
} wick_onnx_size;

static inline bool wick_onnx_is_fixed(const wick_onnx_size *size) {
  return size->has_value && size->value >= 0;
}

typedef struct wick_onnx_sizes {
  ProtobufCMessage base;
  WICK_LIST(wick_onnx_size *) axes;
} wick_onnx_sizes;

typedef struct wick_onnx_tensor_type {
  ProtobufCMessage base;
  int32_t element;
  const wick_onnx_sizes *sizes; /* NULL if even the rank is open */
} wick_onnx_tensor_type;

typedef struct wick_onnx_type {
  ProtobufCMessage base;
  const wick_onnx_tensor_type *tensor; /* NULL for a sequence, a map and the like */
} wick_onnx_type;

typedef struct wick_onnx_port {
  ProtobufCMessage base;
  const char *name;
  const wick_onnx_type *type; /* may be NULL */
} wick_onnx_port;
typedef WICK_LIST(wick_onnx_port *) wick_onnx_ports;

/* NULL unless the port is declared as a tensor. */
static inline const wick_onnx_tensor_type *wick_onnx_type_of(const wick_onnx_port *port) {
  return port->type ? port->type->tensor : NULL;
}

typedef enum wick_onnx_kind {
  WICK_ONNX_FLOAT = 1,
  WICK_ONNX_INT,
  WICK_ONNX_STRING,
  WICK_ONNX_TENSOR,
  WICK_ONNX_GRAPH,
  WICK_ONNX_FLOATS,
  WICK_ONNX_INTS,
  WICK_ONNX_STRINGS
} wick_onnx_kind;

typedef struct wick_onnx_attribute {
  ProtobufCMessage base;
  const char *name;
  int32_t kind;
  const char *reference; /* in a function: the attribute of the call that this stands for */
  float real;
  int64_t integer;
  const char *text;
  wick_onnx_tensor *tensor;
  wick_onnx_floats reals;
  wick_onnx_ints integers;
  wick_onnx_names texts;
  ProtobufCBinaryData packed_graph; /* protobuf-c would follow nested graphs to any depth */

  const struct wick_onnx_body *body; /* that graph */
} wick_onnx_attribute;
typedef WICK_LIST(wick_onnx_attribute *) wick_onnx_attributes;

typedef struct wick_onnx_node {
  ProtobufCMessage base;
  const char *name, *domain, *op_type, *overload;
  wick_onnx_names inputs, outputs; /* an empty name leaves one out */
  wick_onnx_attributes attributes;
  wick_onnx_pairs metadata;

  wick_origin origin; /* its `op` is "Conv", or "com.microsoft.QGemm" */
} wick_onnx_node;
typedef WICK_LIST(wick_onnx_node *) wick_onnx_nodes;

/* A graph or a function, ready to run. */
typedef struct wick_onnx_body {
  wick_onnx_names inputs, outputs;
  wick_onnx_tensors initializers;
  wick_onnx_nodes nodes;    /* those that the outputs need, each after its operands */
  wick_onnx_names captures; /* what it reads of the graphs around it */
} wick_onnx_body;

typedef struct wick_onnx_graph {
  ProtobufCMessage base;
  wick_onnx_ports inputs, outputs; /* once read, no input has an initializer */
  wick_onnx_tensors initializers;
  WICK_LIST(ProtobufCBinaryData) sparse_initializers;
  wick_onnx_nodes nodes;
} wick_onnx_graph;

typedef struct wick_onnx_opset {
  ProtobufCMessage base;
  const char *domain;
  int64_t version;
} wick_onnx_opset;
typedef WICK_LIST(wick_onnx_opset *) wick_onnx_opsets;

typedef struct wick_onnx_function {
  ProtobufCMessage base;
  const char *name, *domain, *overload;
  wick_onnx_attributes defaults;
  wick_onnx_opsets opsets;
  wick_onnx_body body;
} wick_onnx_function;

typedef struct wick_onnx_model {
  ProtobufCMessage base;
  const char *producer, *producer_version;
  wick_onnx_opsets opsets;
  wick_onnx_graph *graph;
  WICK_LIST(wick_onnx_function *) functions;

  const char *path;
  wick_onnx_body body;   /* of `graph` */
  wick_onnx_nodes nodes; /* of all bodies */
} wick_onnx_model;

/* read.c */

/* All of the result is in `ctx`. */
const wick_onnx_model *wick_read_onnx(wick_context *ctx, const char *path);
/* The version of the standard operators, or 0. */
int64_t wick_onnx_standard_opset(wick_onnx_opsets opsets);
/* NULL if there is none. */
const char *wick_onnx_lookup(wick_onnx_pairs pairs, const char *key);

/* tensor.c */

/* A type of elements. */
typedef struct wick_onnx_element {
  const char *name;
  int bits;          /* in a file; 0 if Wick cannot read it */
  wick_dtype dtype;  /* that holds it */
  int64_t low, high; /* where `dtype` holds more integers than it has; else both are 0 */
} wick_onnx_element;

const wick_onnx_element *wick_onnx_element_numbered(int64_t number);

/* In the dtype that holds its elements. Failures are reported at `reader`. */
wick_tensor wick_onnx_load(wick_context *ctx, const wick_onnx_model *model,
                           wick_onnx_tensor *tensor, const wick_origin *reader);

/* describe.c */

/* "1x3x{height}x?" */
const char *wick_onnx_sizes_text(wick_context *ctx, const wick_onnx_sizes *sizes);
const char *wick_describe_onnx(wick_context *ctx, const char *path, bool json);

#endif
