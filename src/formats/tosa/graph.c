#include "formats/tosa/graph.h"

#include <assert.h>
#include <ctype.h>

#include "base/text.h"
#include "formats/tosa/schema.h"

static const struct {
  const char *name;
  wick_dtype storage;
  int bits;
} dtypes[] = {
    [WICK_TOSA_BOOL] = {"bool", WICK_BOOL, 1},   [WICK_TOSA_INT4] = {"int4", WICK_I8, 4},
    [WICK_TOSA_INT8] = {"int8", WICK_I8, 8},     [WICK_TOSA_INT16] = {"int16", WICK_I16, 16},
    [WICK_TOSA_INT32] = {"int32", WICK_I32, 32}, [WICK_TOSA_INT48] = {"int48", WICK_I64, 48},
    [WICK_TOSA_FP32] = {"fp32", WICK_F32, 32},   [WICK_TOSA_SHAPE] = {"shape", WICK_I64, 64},
};

const char *wick_tosa_dtype_name(wick_tosa_dtype dtype) {
  return (size_t)dtype < WICK_COUNT(dtypes) ? dtypes[dtype].name : NULL;
}

wick_dtype wick_tosa_storage(wick_tosa_dtype dtype) {
  assert(wick_tosa_dtype_name(dtype));
  return dtypes[dtype].storage;
}

int wick_tosa_bits(wick_tosa_dtype dtype) {
  assert(wick_tosa_dtype_name(dtype));
  return dtypes[dtype].bits;
}

wick_tosa_dtype wick_tosa_dtype_of(wick_dtype dtype) {
  switch (dtype) {
  case WICK_BOOL: return WICK_TOSA_BOOL;
  case WICK_I8: return WICK_TOSA_INT8;
  case WICK_I16: return WICK_TOSA_INT16;
  case WICK_I32: return WICK_TOSA_INT32;
  case WICK_F32: return WICK_TOSA_FP32;
  default: return 0;
  }
}

wick_tensor wick_tosa_view(const wick_tosa_tensor *tensor) {
  return (wick_tensor){{wick_tosa_storage(tensor->dtype), tensor->shape}, (void *)tensor->data};
}

const char *wick_tosa_type_text(wick_context *ctx, const wick_tosa_tensor *tensor) {
  return wick_format(ctx, "%s<%s>", wick_tosa_dtype_name(tensor->dtype),
                     wick_shape_text(ctx, tensor->shape));
}

const char *wick_tosa_opcode_name(wick_tosa_opcode opcode) {
  const wick_tosa_signature *signature = wick_tosa_signature_of(opcode);
  return signature ? signature->name : NULL;
}

wick_tosa_graph *wick_tosa_graph_new(wick_context *ctx) {
  wick_tosa_graph *graph = WICK_NEW(ctx, wick_tosa_graph, 1);
  graph->ctx = graph->names.ctx = ctx;
  return graph;
}

wick_tosa_tensor *wick_tosa_find(const wick_tosa_graph *graph, const char *name) {
  return wick_map_get(&graph->names, name);
}

void wick_tosa_rename(wick_tosa_graph *graph, wick_tosa_tensor *tensor, const char *name) {
  if (tensor->name)
    wick_map_put(&graph->names, tensor->name, NULL);
  tensor->name = wick_format(graph->ctx, "%s", name);
  while (wick_tosa_find(graph, tensor->name))
    tensor->name = wick_format(graph->ctx, "%s_%zu", tensor->name, tensor->index);
  wick_map_put(&graph->names, tensor->name, tensor);
}

wick_tosa_tensor *wick_tosa_declare(wick_tosa_graph *graph, const char *name, wick_tosa_dtype dtype,
                                    wick_shape shape) {
  assert(wick_tosa_dtype_name(dtype));
  wick_tosa_tensor *tensor = WICK_NEW(graph->ctx, wick_tosa_tensor, 1);
  *tensor = (wick_tosa_tensor){.dtype = dtype, .shape = shape, .index = graph->tensors.count};
  wick_tosa_rename(graph, tensor, name);
  WICK_PUSH(graph->ctx, &graph->tensors, tensor);
  return tensor;
}

wick_tosa_tensor *wick_tosa_input(wick_tosa_graph *graph, const char *name, wick_tosa_dtype dtype,
                                  wick_shape shape) {
  wick_tosa_tensor *tensor = wick_tosa_declare(graph, name, dtype, shape);
  WICK_PUSH(graph->ctx, &graph->inputs, tensor);
  return tensor;
}

void wick_tosa_output(wick_tosa_graph *graph, wick_tosa_tensor *tensor) {
  WICK_PUSH(graph->ctx, &graph->outputs, tensor);
}

static wick_tosa_tensor *new_output(wick_tosa_graph *graph, wick_tosa_operator *op,
                                    wick_tosa_dtype dtype, wick_shape shape) {
  wick_text name = {graph->ctx};
  if (graph->stem)
    wick_print(&name, "%s/", graph->stem);
  for (const char *letter = wick_tosa_opcode_name(op->opcode); *letter; letter++)
    wick_append(&name, &(char){(char)(isupper(*letter) ? *letter - 'A' + 'a' : *letter)}, 1);
  wick_tosa_tensor *tensor = wick_tosa_declare(graph, wick_text_string(&name), dtype, shape);
  tensor->producer = op;
  return tensor;
}

wick_tosa_tensor *wick_tosa_add(wick_tosa_graph *graph, wick_tosa_opcode opcode,
                                const wick_tosa_attributes *attributes, wick_tosa_dtype dtype,
                                wick_shape shape, wick_tosa_tensor *const *inputs, size_t count) {
  wick_tosa_operator *op = WICK_NEW(graph->ctx, wick_tosa_operator, 1);
  *op = (wick_tosa_operator){opcode, .index = graph->operators.count, .tag = graph->tag};
  if (attributes)
    op->attributes = *attributes;
  if (!op->attributes.acc_type)
    op->attributes.acc_type =
        opcode == WICK_TOSA_AVG_POOL2D && dtype != WICK_TOSA_FP32 ? WICK_TOSA_INT32 : dtype;
  for (size_t i = 0; i < count; i++) {
    assert(inputs[i] && graph->tensors.items[inputs[i]->index] == inputs[i]);
    WICK_PUSH(graph->ctx, &op->inputs, inputs[i]);
  }
  op->output = new_output(graph, op, dtype, shape);
  if (wick_tosa_signature_of(opcode)->outputs == 2)
    op->imaginary = new_output(graph, op, dtype, shape);
  WICK_PUSH(graph->ctx, &graph->operators, op);
  return op->output;
}

wick_tosa_tensor *wick_tosa_constant(wick_tosa_graph *graph, wick_tosa_dtype dtype,
                                     wick_shape shape, const void *data) {
  assert(data);
  wick_tosa_opcode opcode = dtype == WICK_TOSA_SHAPE ? WICK_TOSA_CONST_SHAPE : WICK_TOSA_CONST;
  wick_tosa_tensor *tensor = wick_tosa_add(graph, opcode, NULL, dtype, shape, NULL, 0);
  tensor->data = data;
  return tensor;
}

wick_tosa_tensor *wick_tosa_scalar(wick_tosa_graph *graph, wick_tosa_dtype dtype, double value) {
  wick_tensor scalar = wick_tensor_new(graph->ctx, wick_tosa_storage(dtype), WICK_SHAPE(1));
  wick_tensor_set(&scalar, 0, value);
  return wick_tosa_constant(graph, dtype, scalar.type.shape, scalar.data);
}

wick_tosa_tensor *wick_tosa_shape(wick_tosa_graph *graph, const int64_t *values, int count) {
  return wick_tosa_constant(graph, WICK_TOSA_SHAPE, WICK_SHAPE(count),
                            wick_duplicate(graph->ctx, values, (size_t)count * sizeof *values));
}

void wick_tosa_prune(wick_tosa_graph *graph) {
  bool *needed = WICK_NEW(graph->ctx, bool, graph->operators.count);
  WICK_EACH(output, graph->outputs)
    if ((*output)->producer)
      needed[(*output)->producer->index] = true;
  for (size_t i = graph->operators.count; i--;)
    WICK_EACH(input, graph->operators.items[i]->inputs)
      if (needed[i] && (*input)->producer)
        needed[(*input)->producer->index] = true;

  bool *is_input = WICK_NEW(graph->ctx, bool, graph->tensors.count);
  WICK_EACH(input, graph->inputs)
    is_input[(*input)->index] = true;

  size_t kept = 0;
  WICK_EACH(item, graph->tensors) {
    wick_tosa_tensor *tensor = *item;
    if (tensor->producer ? !needed[tensor->producer->index] : !is_input[tensor->index]) {
      wick_map_put(&graph->names, tensor->name, NULL);
      continue;
    }
    tensor->index = kept;
    graph->tensors.items[kept++] = tensor;
  }
  graph->tensors.count = kept;

  kept = 0;
  WICK_EACH(op, graph->operators)
    if (needed[(*op)->index]) {
      (*op)->index = kept;
      graph->operators.items[kept++] = *op;
    }
  graph->operators.count = kept;
}
