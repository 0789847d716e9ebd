/* The operators that only move data. */
#include <string.h>

#include "simulator/tosa/step.h"
#include "simulator/tosa/walk.h"

static size_t element_size(const wick_tensor *tensor) {
  return wick_dtype_size(tensor->type.dtype);
}

/* REVERSE, SLICE, TILE and TRANSPOSE each read their input from some start with some strides. */
void wick_tosa_run_rearrange(const wick_tosa_executor *e, const wick_tosa_step *step) {
  const wick_tosa_operator *op = step->op;
  const wick_tensor *input = input_of(e, step, 0), *output = output_of(e, step);
  wick_shape from = wick_dense_strides(input->type.shape);
  wick_shape to = wick_dense_strides(output->type.shape);
  wick_walk walk = {0};
  for (int axis = 0; axis < to.rank; axis++) {
    int64_t size = output->type.shape.dims[axis], stride = from.dims[axis];
    if (op->opcode == WICK_TOSA_TRANSPOSE) {
      stride = from.dims[op->attributes.perms[axis]];
    } else if (op->opcode == WICK_TOSA_SLICE) {
      walk.offsets[1] += operand_int(op, 1, axis) * stride;
    } else if (op->opcode == WICK_TOSA_TILE) {
      size = input->type.shape.dims[axis];
      wick_walk_axis(&walk, (wick_walk_span){operand_int(op, 1, axis), {size * to.dims[axis], 0}});
    } else if (axis == op->attributes.axis) {
      walk.offsets[1] = (size - 1) * stride;
      stride = -stride;
    }
    wick_walk_axis(&walk, (wick_walk_span){size, {to.dims[axis], stride}});
  }
  wick_walk_copy(&walk, output->data, input->data, element_size(output));
}

/* Copies all of `part` into `whole`, with its first element at index `start`. */
static void insert(const wick_tensor *whole, const wick_tensor *part, wick_shape start) {
  wick_shape from = wick_dense_strides(part->type.shape);
  wick_shape to = wick_dense_strides(whole->type.shape);
  wick_walk walk = {0};
  for (int axis = 0; axis < to.rank; axis++) {
    walk.offsets[0] += start.dims[axis] * to.dims[axis];
    wick_walk_axis(&walk,
                   (wick_walk_span){part->type.shape.dims[axis], {to.dims[axis], from.dims[axis]}});
  }
  wick_walk_copy(&walk, whole->data, part->data, element_size(whole));
}

void wick_tosa_run_concat(const wick_tosa_executor *e, const wick_tosa_step *step) {
  int axis = step->op->attributes.axis;
  wick_shape start = {step->output->shape.rank};
  for (size_t i = 0; i < step->inputs.count; i++) {
    insert(output_of(e, step), input_of(e, step, i), start);
    start.dims[axis] += step->inputs.items[i]->shape.dims[axis];
  }
}

void wick_tosa_run_pad(const wick_tosa_executor *e, const wick_tosa_step *step) {
  const wick_tensor *output = output_of(e, step);
  size_t size = wick_type_bytes(output->type);
  char *bytes = memcpy(output->data, input_of(e, step, 2)->data, element_size(output));
  for (size_t filled = element_size(output); filled < size; filled *= 2)
    memcpy(bytes + filled, bytes, WICK_MIN(filled, size - filled));

  wick_shape start = {step->output->shape.rank};
  for (int64_t axis = 0; axis < start.rank; axis++)
    start.dims[axis] = operand_int(step->op, 1, 2 * axis);
  insert(output, input_of(e, step, 0), start);
}

/* The row of the values, counting across batches, that entry `i` of the indices selects. */
static int64_t selected_row(const wick_tosa_executor *e, const wick_tosa_step *step, int64_t i) {
  const wick_tensor *indices = input_of(e, step, 1);
  int32_t index = ((const int32_t *)indices->data)[i];
  int32_t rows = (int32_t)input_of(e, step, 0)->type.shape.dims[1];
  if (index < 0 || index >= rows)
    wick_tosa_undefined(e, step->op, "index %d is outside 0 to %d", index, rows - 1);
  return i / indices->type.shape.dims[1] * rows + index;
}

static void copy_row(const wick_tensor *to, int64_t to_row, const wick_tensor *from,
                     int64_t from_row) {
  int64_t length = to->type.shape.dims[2];
  memcpy(element_at(to, to_row * length), element_at(from, from_row * length),
         (size_t)length * element_size(to));
}

void wick_tosa_run_gather(const wick_tosa_executor *e, const wick_tosa_step *step) {
  for (int64_t i = 0, count = wick_elements(input_of(e, step, 1)->type.shape); i < count; i++)
    copy_row(output_of(e, step), i, input_of(e, step, 0), selected_row(e, step, i));
}

void wick_tosa_run_scatter(const wick_tosa_executor *e, const wick_tosa_step *step) {
  const wick_tensor *output = output_of(e, step), *indices = input_of(e, step, 1);
  memcpy(output->data, input_of(e, step, 0)->data, wick_type_bytes(output->type));
  size_t rows = (size_t)wick_elements_between(output->type.shape, 0, 2);
  bool *written = memset(wick_pool_scratch(e->pool, rows), false, rows);
  for (int64_t i = 0, count = wick_elements(indices->type.shape); i < count; i++) {
    int64_t row = selected_row(e, step, i);
    if (written[row])
      wick_tosa_undefined(e, step->op, "index %d comes twice", ((const int32_t *)indices->data)[i]);
    written[row] = true;
    copy_row(output, row, input_of(e, step, 2), i);
  }
}
