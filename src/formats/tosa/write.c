#include <assert.h>
#include <string.h>

#include "formats/flatbuffer_builder.h"
#include "formats/tosa/file.h"
#include "formats/tosa/schema.h"

enum { DATA_ALIGNMENT = 8, BYTES_PER_TENSOR = 256 };

typedef struct writer {
  wick_flat_builder flat;
  wick_flat_ref *names; /* by tensor index: each is stored once */
} writer;

typedef WICK_LIST(wick_flat_ref) refs;

/* int4 goes two to a byte, low half first; int48 takes six bytes. */
static const void *packed_data(wick_context *ctx, const wick_tosa_tensor *tensor) {
  if (tensor->dtype != WICK_TOSA_INT4 && tensor->dtype != WICK_TOSA_INT48)
    return tensor->data;
  uint8_t *bytes = WICK_NEW(ctx, uint8_t, wick_tosa_packed_size(tensor));
  size_t count = (size_t)wick_elements(tensor->shape);
  for (size_t i = 0; i < count; i++)
    if (tensor->dtype == WICK_TOSA_INT4)
      bytes[i / 2] |= (uint8_t)((((const uint8_t *)tensor->data)[i] & 15) << i % 2 * 4);
    else
      memcpy(bytes + 6 * i, (const int64_t *)tensor->data + i, 6);
  return bytes;
}

static wick_flat_ref write_tensor(writer *w, const wick_tosa_tensor *tensor) {
  wick_flat_builder *b = &w->flat;
  wick_flat_ref name = w->names[tensor->index] = wick_flat_string(b, tensor->name);
  wick_flat_ref data = 0;
  if (tensor->data)
    data = wick_flat_bytes(b, packed_data(b->ctx, tensor), wick_tosa_packed_size(tensor),
                           DATA_ALIGNMENT);
  if (tensor->dtype == WICK_TOSA_SHAPE)
    return WICK_FLAT_TABLE(b, WICK_FLAT_REF(SHAPE_NAME, name), WICK_FLAT_REF(SHAPE_DATA, data),
                           WICK_FLAT_32(SHAPE_RANK, tensor->shape.dims[0]));

  int32_t dims[WICK_MAX_RANK];
  for (int axis = 0; axis < tensor->shape.rank; axis++)
    dims[axis] = (int32_t)tensor->shape.dims[axis];
  wick_flat_ref shape = wick_flat_vector(b, dims, (size_t)tensor->shape.rank, sizeof *dims);
  return WICK_FLAT_TABLE(b, WICK_FLAT_REF(TENSOR_NAME, name), WICK_FLAT_REF(TENSOR_SHAPE, shape),
                         WICK_FLAT_32(TENSOR_TYPE, tensor->dtype),
                         WICK_FLAT_REF(TENSOR_DATA, data));
}

static wick_flat_ref write_names(writer *w, wick_tosa_tensor *const *tensors, size_t count) {
  wick_flat_ref *names = WICK_NEW(w->flat.ctx, wick_flat_ref, count);
  for (size_t i = 0; i < count; i++)
    names[i] = w->names[tensors[i]->index];
  return wick_flat_refs(&w->flat, names, count);
}

static wick_flat_ref write_bound(wick_flat_builder *b, wick_tosa_dtype dtype, double value) {
  wick_tensor bound = wick_tensor_new(b->ctx, wick_tosa_storage(dtype), WICK_SCALAR_SHAPE);
  wick_tensor_set(&bound, 0, value);
  return wick_flat_bytes(b, bound.data, wick_type_bytes(bound.type), DATA_ALIGNMENT);
}

static wick_flat_field write_attribute(wick_flat_builder *b, const wick_tosa_operator *op,
                                       int slot) {
  const wick_tosa_field *field = wick_tosa_field_at(op->opcode, slot);
  const void *value = (const char *)&op->attributes + field->offset;
  switch (field->kind) {
  case FIELD_FLAG: return WICK_FLAT_8(slot, *(const bool *)value);
  case FIELD_CHOICE: return WICK_FLAT_32(slot, *(const bool *)value ? field->if_true : 1);
  case FIELD_INT: return WICK_FLAT_32(slot, *(const int32_t *)value);
  case FIELD_DTYPE: return WICK_FLAT_32(slot, *(const wick_tosa_dtype *)value);
  case FIELD_INTS:
    return WICK_FLAT_REF(
        slot, wick_flat_vector(b, value, wick_tosa_field_length(op, field), sizeof(int32_t)));
  case FIELD_BOUND: break;
  }
  return WICK_FLAT_REF(slot, write_bound(b, op->output->dtype, *(const double *)value));
}

static wick_flat_ref write_operator(writer *w, const wick_tosa_operator *op) {
  wick_flat_field fields[TOSA_MAX_FIELDS];
  int count = 0;
  for (; wick_tosa_field_at(op->opcode, count); count++)
    fields[count] = write_attribute(&w->flat, op, count);
  wick_flat_ref attributes = wick_flat_table(&w->flat, fields, (size_t)count);
  wick_flat_ref inputs = write_names(w, op->inputs.items, op->inputs.count);
  wick_flat_ref outputs =
      write_names(w, (wick_tosa_tensor *[]){op->output, op->imaginary}, op->imaginary ? 2 : 1);
  return WICK_FLAT_TABLE(&w->flat, WICK_FLAT_32(OPERATOR_CODE, op->opcode),
                         WICK_FLAT_8(OPERATOR_ATTRIBUTE_TAG, op->opcode),
                         WICK_FLAT_REF(OPERATOR_ATTRIBUTE, attributes),
                         WICK_FLAT_REF(OPERATOR_INPUTS, inputs),
                         WICK_FLAT_REF(OPERATOR_OUTPUTS, outputs));
}

static wick_flat_ref write_block(writer *w, const wick_tosa_graph *graph, wick_flat_ref name) {
  wick_flat_builder *b = &w->flat;
  refs tensors = {0}, shapes = {0}, operators = {0};
  WICK_EACH(tensor, graph->tensors) {
    wick_flat_ref ref = write_tensor(w, *tensor);
    refs *list = (*tensor)->dtype == WICK_TOSA_SHAPE ? &shapes : &tensors;
    WICK_PUSH(b->ctx, list, ref);
  }
  WICK_EACH(op, graph->operators)
    WICK_PUSH(b->ctx, &operators, write_operator(w, *op));

  wick_flat_ref slots[BLOCK_SHAPES + 1] = {[BLOCK_NAME] = name};
  slots[BLOCK_OPERATORS] = wick_flat_refs(b, operators.items, operators.count);
  slots[BLOCK_TENSORS] = wick_flat_refs(b, tensors.items, tensors.count);
  slots[BLOCK_INPUTS] = write_names(w, graph->inputs.items, graph->inputs.count);
  slots[BLOCK_OUTPUTS] = write_names(w, graph->outputs.items, graph->outputs.count);
  slots[BLOCK_SHAPES] = wick_flat_refs(b, shapes.items, shapes.count);
  wick_flat_field fields[WICK_COUNT(slots)];
  for (int slot = 0; slot <= BLOCK_SHAPES; slot++)
    fields[slot] = WICK_FLAT_REF(slot, slots[slot]);
  return wick_flat_table(b, fields, WICK_COUNT(fields));
}

/* Refuses too much data before copying any of it. */
static void reserve_room(wick_flat_builder *b, const wick_tosa_graph *graph) {
  size_t size = 0;
  WICK_EACH(tensor, graph->tensors) {
    assert(wick_shape_is_valid((*tensor)->shape));
    size += (*tensor)->data ? wick_tosa_packed_size(*tensor) : 0;
  }
  if (size > WICK_FLAT_MAX_SIZE)
    wick_fail(b->ctx, WICK_UNSUPPORTED,
              "the constants take %.2f GiB, and a TOSA file holds at most 2 GiB; use a smaller "
              "model or narrower weights",
              (double)size / (1 << 30));
  size += (graph->tensors.count + 1) * BYTES_PER_TENSOR;
  wick_flat_reserve(b, WICK_MIN(size, WICK_FLAT_MAX_SIZE));
}

wick_bytes wick_tosa_write(wick_context *ctx, const wick_tosa_graph *graph) {
  writer w = {{ctx}, WICK_NEW(ctx, wick_flat_ref, graph->tensors.count)};
  wick_flat_builder *b = &w.flat;
  reserve_room(b, graph);

  wick_flat_ref name = wick_flat_string(b, TOSA_MAIN);
  wick_flat_ref block = write_block(&w, graph, name);
  wick_flat_ref region =
      WICK_FLAT_TABLE(b, WICK_FLAT_REF(REGION_NAME, name),
                      WICK_FLAT_REF(REGION_BLOCKS, wick_flat_refs(b, &block, 1)));
  wick_flat_ref version =
      WICK_FLAT_TABLE(b, WICK_FLAT_32(VERSION_MAJOR, 1), WICK_FLAT_32(VERSION_MINOR, 0),
                      WICK_FLAT_32(VERSION_PATCH, 0), WICK_FLAT_8(VERSION_DRAFT, false));
  wick_flat_ref root = WICK_FLAT_TABLE(b, WICK_FLAT_REF(GRAPH_VERSION, version),
                                       WICK_FLAT_REF(GRAPH_REGIONS, wick_flat_refs(b, &region, 1)));
  return wick_flat_finish(b, root, TOSA_IDENTIFIER);
}
