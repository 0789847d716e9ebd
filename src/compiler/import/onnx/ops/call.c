#include "compiler/import/onnx/ops/call.h"

#include <inttypes.h>
#include <math.h>

#include "base/text.h"
#include "compiler/import/words.h"

wick_node *wick_onnx_apply(wick_onnx_call *call, const char *name, wick_onnx_values inputs) {
  wick_onnx_call inner = *call;
  inner.op = wick_map_get(&call->scope->importer->operators, name);
  inner.inputs = inputs;
  return inner.op->build(&inner);
}

/* Inputs */

wick_onnx_value wick_onnx_input_value(const wick_onnx_call *call, size_t index) {
  return index < call->inputs.count ? call->inputs.items[index] : (wick_onnx_value){0};
}

wick_node *wick_onnx_optional(const wick_onnx_call *call, size_t index) {
  wick_onnx_value value = wick_onnx_input_value(call, index);
  wick_expect(call->b, !value.is_sequence);
  return value.node;
}

wick_node *wick_onnx_nonempty(const wick_onnx_call *call, size_t index) {
  wick_node *x = wick_onnx_optional(call, index);
  return x && wick_size(x) ? x : NULL;
}

wick_node *wick_onnx_input(const wick_onnx_call *call, size_t index) {
  wick_node *x = wick_onnx_optional(call, index);
  if (!x)
    wick_fail_at(call->b->ctx, call->b->origin, WICK_BAD_INPUT,
                 "input %zu is missing, so the file is damaged; export the model again", index);
  return x;
}

wick_nodes wick_onnx_all_inputs(const wick_onnx_call *call) {
  wick_nodes all = {0};
  for (size_t i = 0; i < WICK_MAX(call->inputs.count, 1); i++)
    WICK_PUSH(call->scope->importer->scratch, &all, wick_onnx_input(call, i));
  return all;
}

wick_node *wick_onnx_ranked(const wick_onnx_call *call, int rank) {
  wick_node *x = wick_onnx_input(call, 0);
  wick_expect(call->b, wick_rank(x) >= rank);
  return x;
}

const wick_tensor *wick_onnx_known(const wick_onnx_call *call, size_t index) {
  const wick_node *x = wick_onnx_input(call, index);
  wick_onnx_names names = call->node->inputs;
  if (!WICK_IS(x, constant))
    wick_fail_at(call->b->ctx, call->b->origin, WICK_UNSUPPORTED,
                 "'%s' depends on the model's inputs, but must be known at compile time; make it "
                 "a constant, or compute it from shapes alone",
                 wick_printable(call->b->ctx, index < names.count ? names.items[index] : ""));
  return &x->attrs.tensor;
}

wick_onnx_ints wick_onnx_known_ints(const wick_onnx_call *call, size_t index) {
  wick_tensor known = *wick_onnx_known(call, index);
  wick_expect(call->b, !wick_dtype_is_float(known.type.dtype));
  known = wick_tensor_cast(call->scope->importer->scratch, known, WICK_I64);
  return (wick_onnx_ints){known.data, (size_t)wick_elements(known.type.shape)};
}

static wick_shape as_shape(const wick_onnx_call *call, wick_onnx_ints list) {
  if (list.count > WICK_MAX_RANK)
    wick_fail_at(call->b->ctx, call->b->origin, WICK_UNSUPPORTED,
                 "a tensor is past the limit of %d axes", WICK_MAX_RANK);
  wick_shape shape = {0};
  WICK_EACH(item, list)
    shape.dims[shape.rank++] = *item;
  return shape;
}

static int64_t modest(const wick_onnx_call *call, int64_t number) {
  if (number < -INT32_MAX || number > INT32_MAX)
    wick_fail_at(call->b->ctx, call->b->origin, WICK_UNSUPPORTED,
                 "a size of %" PRId64 " is past the limit of 2^31 - 1", number);
  return number;
}

wick_shape wick_onnx_known_shape(const wick_onnx_call *call, size_t index) {
  wick_shape shape = as_shape(call, wick_onnx_known_ints(call, index));
  for (int axis = 0; axis < shape.rank; axis++)
    modest(call, shape.dims[axis]);
  return shape;
}

double wick_onnx_known_real(const wick_onnx_call *call, size_t index) {
  const wick_tensor *known = wick_onnx_known(call, index);
  wick_expect(call->b, wick_elements(known->type.shape) == 1);
  return wick_tensor_get(known, 0);
}

int64_t wick_onnx_known_int(const wick_onnx_call *call, size_t index) {
  double number = wick_onnx_known_real(call, index);
  wick_expect(call->b, fabs(number) <= INT32_MAX);
  return (int64_t)number;
}

/* Attributes */

static wick_onnx_argument *argument_named(const wick_onnx_call *call, const char *name) {
  WICK_EACH(argument, call->arguments)
    if (wick_same(argument->name, name))
      return argument;
  return NULL;
}

const wick_onnx_attribute *wick_onnx_attribute_named(const wick_onnx_call *call, const char *name,
                                                     wick_onnx_kind kind) {
  wick_onnx_argument *argument = argument_named(call, name);
  if (!argument)
    return NULL;
  const wick_onnx_attribute *found = argument->attribute;
  if (found->kind != (int32_t)kind || (kind == WICK_ONNX_TENSOR && !found->tensor) ||
      (kind == WICK_ONNX_GRAPH && !found->body))
    wick_fail_at(call->b->ctx, call->b->origin, WICK_BAD_INPUT,
                 "the attribute '%s' has the wrong type; export the model again", name);
  argument->was_read = true;
  return found;
}

bool wick_onnx_has(const wick_onnx_call *call, const char *name) {
  return argument_named(call, name) != NULL;
}

void wick_onnx_ignore(const wick_onnx_call *call, const char *names) {
  WICK_EACH(argument, call->arguments)
    argument->was_read |= wick_is_among(argument->name, names);
}

int64_t wick_onnx_int(const wick_onnx_call *call, const char *name, int64_t otherwise) {
  const wick_onnx_attribute *found = wick_onnx_attribute_named(call, name, WICK_ONNX_INT);
  return found ? modest(call, found->integer) : otherwise;
}

double wick_onnx_real(const wick_onnx_call *call, const char *name, double otherwise) {
  const wick_onnx_attribute *found = wick_onnx_attribute_named(call, name, WICK_ONNX_FLOAT);
  wick_expect(call->b, !found || !isnan(found->real));
  return found ? found->real : otherwise;
}

wick_onnx_floats wick_onnx_reals(const wick_onnx_call *call, const char *name) {
  const wick_onnx_attribute *found = wick_onnx_attribute_named(call, name, WICK_ONNX_FLOATS);
  return found ? found->reals : (wick_onnx_floats){0};
}

int wick_onnx_choice(const wick_onnx_call *call, const char *name, const char *choices) {
  const wick_onnx_attribute *found = wick_onnx_attribute_named(call, name, WICK_ONNX_STRING);
  if (!found || !found->text[0])
    return 0;
  int position = wick_word_position(found->text, choices);
  if (position >= 0)
    return position;
  wick_context *ctx = call->b->ctx;
  wick_refuse(call->b, wick_format(ctx, "%s='%s'", name, wick_printable(ctx, found->text)),
              wick_format(ctx, "use one of: %s", choices));
}

wick_onnx_ints wick_onnx_list(const wick_onnx_call *call, const char *name, size_t index) {
  const wick_onnx_attribute *found = wick_onnx_attribute_named(call, name, WICK_ONNX_INTS);
  if (found)
    return found->integers;
  return wick_onnx_nonempty(call, index) ? wick_onnx_known_ints(call, index) : (wick_onnx_ints){0};
}

wick_shape wick_onnx_amounts(const wick_onnx_call *call, const char *name, int count,
                             int64_t otherwise) {
  wick_onnx_ints given = wick_onnx_list(call, name, WICK_ONNX_NO_INPUT);
  wick_expect(call->b, count <= WICK_MAX_RANK && (!given.count || given.count == (size_t)count));
  wick_shape amounts = {count};
  for (int i = 0; i < count; i++) {
    amounts.dims[i] = given.count ? modest(call, given.items[i]) : otherwise;
    wick_expect(call->b, amounts.dims[i] >= 0);
  }
  return amounts;
}

static _Noreturn void refuse_element(const wick_onnx_call *call, const wick_onnx_element *element) {
  wick_refuse(call->b, wick_format(call->b->ctx, "a result that is %s", element->name),
              "use float32, int8 or int64");
}

const wick_onnx_element *wick_onnx_element_attribute(const wick_onnx_call *call, const char *name) {
  int64_t number = wick_onnx_int(call, name, 0);
  const wick_onnx_element *element = wick_onnx_element_numbered(number);
  if (number && !element->bits)
    refuse_element(call, element);
  return number ? element : NULL;
}

wick_dtype wick_onnx_dtype_attribute(const wick_onnx_call *call, const char *name,
                                     wick_dtype otherwise) {
  const wick_onnx_element *element = wick_onnx_element_attribute(call, name);
  if (element && element->high)
    refuse_element(call, element);
  return element ? wick_onnx_dtype(element) : otherwise;
}

/* Axes */

int wick_onnx_wrap_axis(const wick_onnx_call *call, int64_t axis, int rank) {
  if (axis < -rank || axis >= rank)
    wick_fail_at(call->b->ctx, call->b->origin, WICK_BAD_INPUT,
                 "a tensor of %d axes has no axis %" PRId64 "; export the model again", rank, axis);
  return (int)(axis < 0 ? axis + rank : axis);
}

int wick_onnx_axis(const wick_onnx_call *call, int64_t otherwise, int rank) {
  return wick_onnx_wrap_axis(call, wick_onnx_int(call, "axis", otherwise), rank);
}

wick_axes wick_onnx_axis_set(const wick_onnx_call *call, wick_onnx_ints axes, int rank) {
  wick_axes set = 0;
  WICK_EACH(axis, axes)
    set |= WICK_AXIS(wick_onnx_wrap_axis(call, *axis, rank));
  return set;
}

wick_shape wick_onnx_axis_list(const wick_onnx_call *call, size_t index, int rank, size_t count) {
  wick_shape axes = as_shape(call, wick_onnx_list(call, "axes", index));
  if (!axes.rank) {
    wick_expect(call->b, count <= (size_t)rank);
    return wick_identity_order((int)count);
  }
  for (int i = 0; i < axes.rank; i++)
    axes.dims[i] = wick_onnx_wrap_axis(call, axes.dims[i], rank);
  return axes;
}

/* Outputs */

bool wick_onnx_wants(const wick_onnx_call *call, size_t index) {
  return index < call->outputs.count && call->node->outputs.items[index][0];
}

void wick_onnx_give(wick_onnx_call *call, size_t index, wick_node *node) {
  if (index < call->outputs.count)
    call->outputs.items[index].node = node;
}

wick_node *wick_onnx_give_all(wick_onnx_call *call, wick_onnx_values values) {
  wick_expect(call->b, values.count >= call->outputs.count);
  for (size_t i = 0; i < call->outputs.count; i++)
    call->outputs.items[i] = values.items[i];
  call->gave_all = true;
  return NULL;
}

wick_node *wick_onnx_give_value(wick_onnx_call *call, wick_onnx_value value) {
  return wick_onnx_give_all(call, (wick_onnx_values){&value, 1});
}
