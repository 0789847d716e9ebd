/* Operators that only move values. Most are views, and cost nothing until they must be copied. */
#include "compiler/codegen/ethosu/select/selector.h"

/* ---- Copies ---- */

/* A pool takes no int32, so that goes as pairs of int16. */
static wick_eu_array as_poolable(wick_eu_array x) {
  x.zero_point = 0;
  if (x.type != WICK_I32) {
    x.type = x.type == WICK_U8 ? WICK_I8 : x.type;
    return x;
  }
  x.type = WICK_I16;
  x.shape.dims[x.shape.rank] = x.strides.dims[x.shape.rank] = 2;
  x.strides.rank = ++x.shape.rank;
  return x;
}

/* A max pool of one pixel has the fastest output stage. */
void wick_eu_copy(wick_eu_selector *s, wick_eu_array from, wick_eu_array to) {
  from = as_poolable(from);
  to = as_poolable(to);
  if (wick_eu_same_elements(&from, &to) || wick_eu_transpose(s, from, to))
    return;
  wick_eu_sweep(s->net, wick_eu_layer_for(s, WICK_NPU_MAX_POOL), &from, NULL, &to);
}

static wick_eu_array corner_of(wick_eu_array x, wick_shape start, wick_shape size) {
  for (int axis = 0; axis < size.rank; axis++)
    x = wick_eu_part(x, axis, start.dims[axis], size.dims[axis]);
  return x;
}

/* Each step doubles what there is. The last axis comes first, while the rest are still short. */
void wick_eu_repeat(wick_eu_selector *s, wick_eu_array from, wick_eu_array to) {
  wick_eu_array filled = corner_of(to, (wick_shape){0}, from.shape);
  wick_eu_copy(s, from, filled);
  for (int axis = to.shape.rank; axis--;)
    for (int64_t *done = &filled.shape.dims[axis]; *done < to.shape.dims[axis];) {
      int64_t more = WICK_MIN(*done, to.shape.dims[axis] - *done);
      wick_eu_copy(s, wick_eu_part(filled, axis, 0, more), wick_eu_part(filled, axis, *done, more));
      *done += more;
    }
}

/* Any values will do under a clamp, so `spare` saves a constant if it is large enough. */
static void fill(wick_eu_selector *s, wick_eu_array to, int64_t value, wick_eu_array spare) {
  bool fits = to.type != WICK_I32;
  for (int axis = 0; axis < to.shape.rank; axis++)
    fits &= to.shape.dims[axis] <= spare.shape.dims[axis];
  if (fits) {
    wick_eu_layer layer = wick_eu_layer_for(s, WICK_NPU_MAX_POOL);
    layer.min = layer.max = (int32_t)value;
    spare = corner_of(spare, (wick_shape){0}, to.shape);
    wick_eu_sweep(s->net, layer, &spare, NULL, &to);
    return;
  }
  enum { MOST_CONSTANTS = 1024 };
  wick_shape shape = to.shape;
  for (int axis = 0; wick_elements(shape) > MOST_CONSTANTS; axis++)
    shape.dims[axis] = WICK_MAX(MOST_CONSTANTS / (wick_elements(shape) / shape.dims[axis]), 1);
  wick_tensor values = wick_tensor_new(s->ctx, to.type, shape);
  for (int64_t i = 0; i < wick_elements(shape); i++)
    wick_tensor_set_int(&values, i, value);
  wick_eu_repeat(s, wick_eu_constant_array(s->net, values), to);
}

/* From the last axis, each pair of borders makes the filled part whole along one more. */
void wick_eu_pad(wick_eu_selector *s, wick_eu_array from, wick_eu_array to, wick_shape before,
                 int64_t value) {
  wick_eu_array filled = corner_of(to, before, from.shape);
  wick_eu_copy(s, from, filled);
  for (int axis = to.shape.rank; axis--;) {
    int64_t start = before.dims[axis], length = from.shape.dims[axis];
    int64_t after = to.shape.dims[axis] - start - length;
    if (start)
      fill(s, wick_eu_part(filled, axis, -start, start), value, filled);
    if (after)
      fill(s, wick_eu_part(filled, axis, length, after), value, filled);
    filled = wick_eu_part(filled, axis, -start, to.shape.dims[axis]);
  }
}

/* ---- Operators ---- */

void wick_eu_select_view(wick_eu_selector *s, const wick_tosa_operator *op) {
  wick_eu_array x = wick_eu_array_of(s, operand(op, 0));
  wick_shape shape = op->output->shape, numbers = {shape.rank};
  for (int axis = 0; axis < shape.rank; axis++)
    numbers.dims[axis] =
        op->opcode == WICK_TOSA_SLICE ? operand_int(op, 1, axis) : op->attributes.perms[axis];
  if (op->opcode == WICK_TOSA_SLICE)
    x = corner_of(x, numbers, shape);
  else if (op->opcode == WICK_TOSA_TRANSPOSE)
    x = wick_eu_permuted(x, numbers);
  if (wick_eu_try_reshape(&x, shape))
    wick_eu_alias(s, op->output, x);
  else
    wick_eu_copy(s, x, wick_eu_define(s, op->output, x.shape));
}

static wick_shape padding_before(const wick_tosa_operator *op) {
  wick_shape before = {op->output->shape.rank};
  for (int axis = 0; axis < before.rank; axis++)
    before.dims[axis] = operand_int(op, 1, 2 * axis);
  return before;
}

wick_eu_array wick_eu_next_part(const wick_tosa_operator *op, wick_eu_array whole, size_t index,
                                int64_t *position) {
  wick_shape shape = operand(op, index)->shape;
  if (op->opcode == WICK_TOSA_PAD)
    return corner_of(whole, padding_before(op), shape);
  int64_t length = shape.dims[op->attributes.axis];
  *position += length;
  return wick_eu_part(whole, op->attributes.axis, *position - length, length);
}

/* Parts that were computed in their homes need no copy. */
void wick_eu_select_concat(wick_eu_selector *s, const wick_tosa_operator *op) {
  wick_eu_array whole = s->values[op->output->index].home;
  int64_t position = 0;
  for (size_t i = 0; i < op->inputs.count; i++)
    wick_eu_copy(s, wick_eu_array_of(s, operand(op, i)),
                 wick_eu_next_part(op, whole, i, &position));
  wick_eu_alias(s, op->output, whole);
}

void wick_eu_select_pad(wick_eu_selector *s, const wick_tosa_operator *op) {
  wick_eu_array whole = s->values[op->output->index].home;
  wick_eu_pad(s, wick_eu_array_of(s, operand(op, 0)), whole, padding_before(op),
              operand_int(op, 2, 0));
  wick_eu_alias(s, op->output, whole);
}

void wick_eu_select_tile(wick_eu_selector *s, const wick_tosa_operator *op) {
  wick_eu_array x = wick_eu_operand(s, operand(op, 0));
  wick_eu_repeat(s, x, wick_eu_define(s, op->output, op->output->shape));
}

/* Only a result may have a negative stride. */
void wick_eu_select_reverse(wick_eu_selector *s, const wick_tosa_operator *op) {
  wick_eu_array x = wick_eu_operand(s, operand(op, 0));
  int64_t length = x.shape.dims[op->attributes.axis];
  wick_eu_array result = wick_eu_define(s, op->output, x.shape);
  wick_eu_copy(s, x, wick_eu_stepped(result, op->attributes.axis, length - 1, length, -1));
}
