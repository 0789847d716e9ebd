/* What program.c and builtins.c share, as they turn a .tflite that Wick wrote into a .pte. The
 * runtime checks every call's arguments when it loads that, so these check only what they read. */
#ifndef WICK_FORMATS_TFLITE_CONVERTER_H
#define WICK_FORMATS_TFLITE_CONVERTER_H

#include "formats/pte/writer.h"
#include "formats/tflite/needs.h"
#include "formats/tflite/writer.h"

typedef struct converter {
  wick_context *ctx;
  const wick_tflite_model *model;
  wick_fb fb;
  wick_pte pte;
  wick_map variables;   /* by name */
  const char **handles; /* the variable that each tensor of the subgraph names */
  const wick_tflite_operator *op;
  WICK_LIST(wick_pte_id) args; /* of the next call */
} converter;

/* builtins.c: adds the calls of kernels for `c->op`. False if Wick writes no such operator. */
bool wick_tflite_convert_builtin(converter *c);

static inline void require(const converter *c, bool holds) {
  if (!holds || c->fb.damaged)
    wick_tflite_damaged(c->ctx, c->model);
}

/* ---- Tensors ---- */

static inline const wick_tflite_tensor *item(const converter *c, wick_tflite_tensors list,
                                             size_t index) {
  require(c, index < list.count && list.items[index]);
  return list.items[index];
}

static inline const wick_tflite_tensor *input(const converter *c, size_t index) {
  return item(c, c->op->inputs, index);
}

static inline const wick_tflite_tensor *output(const converter *c) {
  return item(c, c->op->outputs, 0);
}

static inline wick_type type_of(const converter *c, const wick_tflite_tensor *tensor) {
  wick_type type = {.shape = tensor->shape};
  require(c, wick_tflite_dtype(tensor->type, &type.dtype));
  require(c, wick_type_bytes(type) <= WICK_MAX_TENSOR_BYTES);
  return type;
}

static inline wick_tensor constant_of(const converter *c, const wick_tflite_tensor *tensor) {
  wick_type type = type_of(c, tensor);
  require(c, tensor->data.size == wick_type_bytes(type));
  return (wick_tensor){type, wick_duplicate(c->ctx, tensor->data.data, tensor->data.size)};
}

static inline uint64_t offset_of(const converter *c, const wick_tflite_tensor *tensor) {
  int64_t offset = wick_elements(tensor->shape) ? wick_tflite_planned_offset(c->model, tensor) : 0;
  require(c, offset >= 0 && offset % (int64_t)wick_dtype_size(type_of(c, tensor).dtype) == 0);
  return (uint64_t)offset;
}

/* The tensor's bytes, in a shape with as many elements. */
static inline wick_pte_id view_of(converter *c, const wick_tflite_tensor *tensor,
                                  wick_shape shape) {
  wick_type type = {type_of(c, tensor).dtype, shape};
  require(c, wick_elements(shape) == wick_elements(tensor->shape));
  return tensor->data.size
             ? wick_pte_constant(&c->pte, (wick_tensor){type, constant_of(c, tensor).data})
             : wick_pte_planned(&c->pte, type, offset_of(c, tensor));
}

static inline wick_pte_id value_of(converter *c, const wick_tflite_tensor *tensor) {
  return view_of(c, tensor, tensor->shape);
}

static inline wick_pte_id target_of(converter *c, const wick_tflite_tensor *tensor) {
  require(c, !tensor->data.size);
  return value_of(c, tensor);
}

/* Memory above the model's plan. It has the initial value if that has data. */
static inline wick_pte_id beyond_plan(converter *c, wick_tensor initial) {
  uint64_t *end = &c->pte.metadata.arena_size, offset = *end + -*end % WICK_TFLITE_ALIGNMENT;
  *end = offset + wick_type_bytes(initial.type);
  return wick_pte_state(&c->pte, initial, offset);
}

/* ---- Calls ---- */

static inline void pass(converter *c, wick_pte_id value) {
  WICK_PUSH(c->ctx, &c->args, value);
}

static inline void copy(converter *c, wick_pte_id to, wick_pte_id from) {
  wick_pte_id args[] = {to, from, wick_pte_bool(&c->pte, false), to};
  wick_pte_call_kernel(&c->pte, "aten::copy_", "", args, WICK_COUNT(args));
}

#endif
