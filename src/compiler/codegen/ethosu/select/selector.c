#include "compiler/codegen/ethosu/select/selector.h"

#include "compiler/policy/policy.h"

static wick_eu_selection *const selections[WICK_TOSA_OPCODE_END] = {
    [WICK_TOSA_CONV2D] = wick_eu_select_filter,
    [WICK_TOSA_DEPTHWISE_CONV2D] = wick_eu_select_filter,
    [WICK_TOSA_TRANSPOSE_CONV2D] = wick_eu_select_transposed_filter,
    [WICK_TOSA_AVG_POOL2D] = wick_eu_select_pool,
    [WICK_TOSA_MAX_POOL2D] = wick_eu_select_pool,
    [WICK_TOSA_ADD] = wick_eu_select_elementwise,
    [WICK_TOSA_SUB] = wick_eu_select_elementwise,
    [WICK_TOSA_MUL] = wick_eu_select_elementwise,
    [WICK_TOSA_MAXIMUM] = wick_eu_select_elementwise,
    [WICK_TOSA_MINIMUM] = wick_eu_select_elementwise,
    [WICK_TOSA_ABS] = wick_eu_select_elementwise,
    [WICK_TOSA_CLZ] = wick_eu_select_elementwise,
    [WICK_TOSA_ARITHMETIC_RIGHT_SHIFT] = wick_eu_select_elementwise,
    [WICK_TOSA_LOGICAL_LEFT_SHIFT] = wick_eu_select_elementwise,
    [WICK_TOSA_NEGATE] = wick_eu_select_negate,
    [WICK_TOSA_RESCALE] = wick_eu_select_rescale,
    [WICK_TOSA_CAST] = wick_eu_select_cast,
    [WICK_TOSA_CLAMP] = wick_eu_select_activation,
    [WICK_TOSA_TABLE] = wick_eu_select_activation,
    [WICK_TOSA_REDUCE_SUM] = wick_eu_select_sum,
    [WICK_TOSA_REDUCE_MAX] = wick_eu_select_extreme,
    [WICK_TOSA_REDUCE_MIN] = wick_eu_select_extreme,
    [WICK_TOSA_ARGMAX] = wick_eu_select_argmax,
    [WICK_TOSA_MATMUL] = wick_eu_select_matmul,
    [WICK_TOSA_IDENTITY] = wick_eu_select_view,
    [WICK_TOSA_RESHAPE] = wick_eu_select_view,
    [WICK_TOSA_SLICE] = wick_eu_select_view,
    [WICK_TOSA_TRANSPOSE] = wick_eu_select_view,
    [WICK_TOSA_CONCAT] = wick_eu_select_concat,
    [WICK_TOSA_PAD] = wick_eu_select_pad,
    [WICK_TOSA_TILE] = wick_eu_select_tile,
    [WICK_TOSA_REVERSE] = wick_eu_select_reverse,
    [WICK_TOSA_RESIZE] = wick_eu_select_resize,
};

_Noreturn void wick_eu_refuse(const wick_eu_selector *s, const char *reason) {
  wick_fail(s->ctx, WICK_UNSUPPORTED, "%s: %s", wick_tosa_operator_text(s->ctx, s->op), reason);
}

static bool is_integer(const wick_tosa_tensor *tensor) {
  return tensor->dtype >= WICK_TOSA_INT4 && tensor->dtype <= WICK_TOSA_INT48;
}

static void select_layers(wick_eu_selector *s, const wick_tosa_operator *op) {
  const wick_tosa_operator *outer = s->op;
  s->op = op;
  if (!selections[op->opcode] || !is_integer(op->output) || !is_integer(operand(op, 0)))
    wick_eu_refuse(s, "this NPU has no such operator");
  selections[op->opcode](s, op);
  s->op = outer;
}

wick_eu_layer wick_eu_layer_for(const wick_eu_selector *s, wick_npu_function function) {
  return (wick_eu_layer){.tag = s->op ? s->op->tag : NULL,
                         .function = function,
                         .window = WICK_POINT_WINDOW,
                         .accumulator_bits = 32,
                         .a_scale = WICK_EU_UNIT,
                         .b_scale = WICK_EU_UNIT,
                         .scale = WICK_EU_UNIT,
                         .min = INT32_MIN,
                         .max = INT32_MAX};
}

/* ---- Values ---- */

void wick_eu_alias(wick_eu_selector *s, const wick_tosa_tensor *tensor, wick_eu_array array) {
  array.type = wick_eu_type_of(tensor);
  array.zero_point = 0;
  s->values[tensor->index].array = array;
}

static void require_storable(const wick_eu_selector *s, const wick_tosa_tensor *tensor) {
  if (tensor->dtype == WICK_TOSA_INT48)
    wick_eu_refuse(s, "this NPU cannot store int48");
}

wick_eu_array wick_eu_define(wick_eu_selector *s, const wick_tosa_tensor *tensor,
                             wick_shape shape) {
  require_storable(s, tensor);
  wick_eu_value *value = &s->values[tensor->index];
  wick_eu_array place = value->array = value->home;
  if (place.buffer && wick_eu_try_reshape(&place, shape) &&
      (!shape.rank || wick_eu_is_contiguous(&place, shape.rank - 1)))
    return place;
  value->array = wick_eu_new_array(s->net, wick_eu_type_of(tensor), tensor->shape);
  return wick_eu_dense(value->array.buffer, value->array.type, shape);
}

wick_eu_array wick_eu_array_of(wick_eu_selector *s, const wick_tosa_tensor *tensor) {
  wick_eu_value *value = &s->values[tensor->index];
  require_storable(s, tensor);
  if (!value->array.buffer && tensor->data)
    value->array = wick_eu_constant_array(s->net, wick_tosa_view(tensor));
  else if (!value->array.buffer)
    select_layers(s, tensor->producer);
  return value->array;
}

static wick_eu_array dense_copy(wick_eu_selector *s, wick_eu_array x) {
  wick_eu_array copy = wick_eu_new_array(s->net, x.type, x.shape);
  wick_eu_copy(s, x, copy);
  copy.zero_point = x.zero_point;
  return copy;
}

static bool is_transposed(const wick_eu_array *x) {
  bool has_inner_axis = false;
  for (int axis = x->shape.rank; axis--;) {
    if (x->shape.dims[axis] > 1 && wick_eu_is_contiguous(x, axis))
      return has_inner_axis;
    has_inner_axis |= x->shape.dims[axis] > 1;
  }
  return false;
}

wick_eu_array wick_eu_operand(wick_eu_selector *s, const wick_tosa_tensor *tensor) {
  wick_eu_array x = wick_eu_array_of(s, tensor);
  if (is_transposed(&x)) {
    const wick_tosa_operator *outer = s->op;
    s->op = tensor->producer;
    wick_eu_alias(s, tensor, dense_copy(s, x));
    s->op = outer;
  }
  return s->values[tensor->index].array;
}

wick_eu_array wick_eu_reshaped(wick_eu_selector *s, wick_eu_array x, wick_shape shape) {
  while (!wick_eu_try_reshape(&x, shape))
    x = dense_copy(s, x);
  return x;
}

static bool is_permuted(const wick_eu_array *x) {
  int64_t inner = 0;
  for (int axis = x->shape.rank; axis--;) {
    if (x->shape.dims[axis] > 1 && x->strides.dims[axis] < inner)
      return true;
    inner = x->shape.dims[axis] > 1 ? x->strides.dims[axis] : inner;
  }
  return false;
}

wick_eu_array wick_eu_with_channels(wick_eu_selector *s, wick_eu_array x) {
  bool is_ready = wick_eu_is_contiguous(&x, x.shape.rank - 1) && !is_permuted(&x);
  return is_ready ? x : dense_copy(s, x);
}

/* ---- The graph ---- */

static void find_readers(wick_eu_selector *s, const wick_tosa_graph *tosa) {
  WICK_EACH(op, tosa->operators)
    WICK_EACH(input, (*op)->inputs) {
      wick_eu_value *value = &s->values[(*input)->index];
      if (!value->readers.count || value->readers.items[value->readers.count - 1] != *op)
        WICK_PUSH(s->ctx, &value->readers, *op);
    }
}

/* A value with other readers may be made long before the whole, which would then lie idle. */
static void offer_home(wick_eu_selector *s, const wick_tosa_tensor *tensor, wick_eu_array home) {
  wick_eu_value *value = &s->values[tensor->index];
  bool fills_it = wick_elements(home.shape) * wick_eu_size_of(home.type) == home.buffer->size;
  if (!value->home.buffer &&
      (value->readers.count == 1 || fills_it || home.buffer->size <= WICK_SMALL_CONCATENATION))
    value->home = home;
}

static void pass_home_back(wick_eu_selector *s, const wick_tosa_operator *op) {
  wick_eu_array *home = &s->values[op->output->index].home;
  if (op->opcode == WICK_TOSA_CONCAT || op->opcode == WICK_TOSA_PAD) {
    if (!home->buffer)
      *home = wick_eu_new_array(s->net, wick_eu_type_of(op->output), op->output->shape);
    int64_t position = 0;
    for (size_t i = 0; i < (op->opcode == WICK_TOSA_PAD ? 1 : op->inputs.count); i++)
      offer_home(s, operand(op, i), wick_eu_next_part(op, *home, i, &position));
  } else if (op->opcode == WICK_TOSA_RESHAPE && home->buffer) {
    wick_eu_array before = *home;
    if (wick_eu_try_reshape(&before, operand(op, 0)->shape))
      offer_home(s, operand(op, 0), before);
  }
}

static wick_eu_array new_port(wick_eu_selector *s, const wick_tosa_tensor *tensor,
                              wick_eu_buffers *ports) {
  if (!is_integer(tensor) || tensor->dtype == WICK_TOSA_INT48)
    wick_fail(s->ctx, WICK_UNSUPPORTED, "this NPU has no port of %s",
              wick_tosa_dtype_name(tensor->dtype));
  wick_eu_array port = wick_eu_new_array(s->net, wick_eu_type_of(tensor), tensor->shape);
  WICK_PUSH(s->ctx, ports, port.buffer);
  return port;
}

static bool is_deferred(const wick_tosa_operator *op) {
  return selections[op->opcode] == wick_eu_select_view || wick_eu_widening_of(op->output).source;
}

static void deliver(wick_eu_selector *s, const wick_tosa_tensor *output, wick_eu_buffer *port) {
  s->op = output->producer;
  wick_eu_copy(s, wick_eu_array_of(s, output),
               wick_eu_dense(port, wick_eu_type_of(output), output->shape));
}

void wick_eu_select(wick_eu_network *net, const wick_tosa_graph *tosa) {
  wick_eu_selector s = {net->ctx, net, WICK_NEW(net->ctx, wick_eu_value, tosa->tensors.count)};
  find_readers(&s, tosa);
  WICK_EACH(input, tosa->inputs) {
    wick_eu_alias(&s, *input, new_port(&s, *input, &net->inputs));
    net->inputs.items[net->inputs.count - 1]->is_input = true;
  }
  WICK_EACH(output, tosa->outputs) {
    wick_eu_value *value = &s.values[(*output)->index];
    value->home = new_port(&s, *output, &net->outputs);
    value->home.buffer->is_output = value->is_output = true;
  }
  for (size_t i = tosa->operators.count; i--;)
    pass_home_back(&s, tosa->operators.items[i]);

  WICK_EACH(op, tosa->operators) {
    const wick_eu_value *value = &s.values[(*op)->output->index];
    if (!(*op)->output->data && !value->is_absorbed && !value->array.buffer && !is_deferred(*op))
      select_layers(&s, *op);
  }
  for (size_t i = 0; i < tosa->outputs.count; i++)
    deliver(&s, tosa->outputs.items[i], net->outputs.items[i]);
  wick_eu_survey_buffers(net);
}
