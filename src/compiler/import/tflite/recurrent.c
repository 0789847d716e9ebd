/* LSTM and SVDF, whose state lies in variable tensors. */
#include "compiler/ir/recurrent.h"

#include <math.h>

#include "compiler/import/tflite/fixed_point.h"

static const wick_tflite_tensor *stored_weights(wick_tfl_call *call, size_t index) {
  const wick_tflite_tensor *stored =
      wick_tfl_value_of(call->scope, wick_tfl_input(call, index)).stored;
  wick_expect(call->b, wick_tfl_is_quantized(stored) && stored->shape.rank == 2 &&
                           stored->type != WICK_TFLITE_UINT8);
  return stored;
}

static wick_node *matrix(wick_tfl_call *call, size_t index) {
  wick_node *x = wick_tfl_operand(call, index);
  wick_expect(call->b, wick_rank(x) == 2 && wick_size(x) > 0);
  return x;
}

/* ---- LSTM ---- */

/* Its operands. Each of the first three groups has the input, forget, candidate and output gate. */
enum { GATES = 4, INPUT_WEIGHTS = 1, HIDDEN_WEIGHTS = 5, BIASES = 12, HIDDEN = 18, CELL };
enum { OPERATORS_PER_STEP = 12 };

static const wick_quant SUM = {WICK_I16, 0x1p-12F}, FRACTION = {WICK_I16, 0x1p-15F};

/* In integers the candidate goes last, so that one lookup serves the three sigmoids. */
static const size_t float_order[GATES] = {0, 1, 2, 3}, integer_order[GATES] = {0, 1, 3, 2};

typedef struct integer_lstm {
  wick_tfl_filters hidden_filters;
  wick_quant cell;
} integer_lstm;

static wick_node *join_gates(wick_tfl_call *call, size_t first, const size_t order[GATES]) {
  wick_node *parts[GATES];
  for (size_t i = 0; i < GATES; i++) {
    size_t index = first + order[i];
    parts[i] = first == BIASES ? wick_flatten(call->b, wick_tfl_operand(call, index))
                               : matrix(call, index);
    wick_expect(call->b, wick_type_equal(parts[i]->type, parts[0]->type));
  }
  return wick_concat(call->b, parts, GATES, 0);
}

static wick_tfl_filters gate_filters(wick_tfl_call *call, size_t first, wick_quant operand) {
  wick_tfl_filters filters = {operand, SUM, operand.dtype == WICK_I16};
  wick_expect(call->b, wick_tfl_is_native(operand));
  for (size_t i = 0; i < GATES; i++) {
    const wick_node *bias =
        first == INPUT_WEIGHTS ? wick_tfl_operand(call, BIASES + integer_order[i]) : NULL;
    wick_tfl_add_filters(call->b, &filters, stored_weights(call, first + integer_order[i]), 0,
                         bias);
  }
  return filters;
}

static wick_node *gate_sums(wick_builder *b, wick_node *x, wick_node *weights, wick_node *bias,
                            const wick_tfl_filters *filters) {
  wick_node *sums = wick_tfl_prescribe_layer(b->ctx, wick_linear(b, x, weights, bias), filters);
  return wick_round_to(b, sums, SUM);
}

static wick_node *squash(wick_builder *b, const wick_op *op, wick_node *x) {
  float step = exp2f(roundf(log2f(wick_quant_of(x).scale)));
  return wick_round_to(b, wick_tfl_squash(b, op, x, step, FRACTION), FRACTION);
}

static wick_node *sum(wick_builder *b, wick_node *x, wick_node *y, wick_quant result) {
  return wick_round_to(b, wick_tfl_sum(b, &wick_op_add, x, y, result), result);
}

static wick_node *product(wick_builder *b, wick_node *x, wick_node *y, wick_quant result) {
  return wick_round_to(b, wick_tfl_product(b, x, y, result), result);
}

/* A recurrence spreads any error, so every value is rounded just as the kernel rounds it. */
static wick_recurrent_state integer_step(wick_builder *b, const wick_recurrence *kind,
                                         const wick_recurrent_weights *w, wick_recurrent_state old,
                                         wick_node *from_input) {
  const integer_lstm *lstm = kind->user;
  wick_node *sums = gate_sums(b, old.hidden, w->hidden, w->hidden_bias, &lstm->hidden_filters);
  sums = sum(b, from_input, sums, SUM);
  int64_t size = wick_dim(old.cell, 2);
  wick_node *gates = squash(b, &wick_op_sigmoid, wick_slice(b, sums, 2, 0, 3 * size));
  wick_node *candidate = squash(b, &wick_op_tanh, wick_slice(b, sums, 2, 3 * size, size));
  wick_node *taken = product(b, wick_slice(b, gates, 2, 0, size), candidate, lstm->cell);
  wick_node *kept = product(b, wick_slice(b, gates, 2, size, size), old.cell, lstm->cell);
  wick_node *cell = sum(b, kept, taken, lstm->cell);
  if (kind->cell_limit > 0) {
    double limit = floor(kind->cell_limit / lstm->cell.scale) * lstm->cell.scale;
    cell = wick_round_to(b, wick_clamp(b, cell, -limit, limit), lstm->cell);
  }
  wick_node *shown = squash(b, &wick_op_tanh, cell);
  return (wick_recurrent_state){
      product(b, shown, wick_slice(b, gates, 2, 2 * size, size), lstm->hidden_filters.operand),
      cell};
}

static wick_node *sweep_in_integers(wick_tfl_call *call, wick_recurrence kind,
                                    wick_recurrent_state *state, wick_node *x, int time_axis) {
  wick_builder *b = call->b;
  wick_tfl_filters filters = gate_filters(call, INPUT_WEIGHTS, wick_quant_of(x));
  integer_lstm lstm = {gate_filters(call, HIDDEN_WEIGHTS, wick_quant_of(state->hidden)),
                       wick_quant_of(state->cell)};
  wick_expect(b, wick_tfl_is_native(lstm.cell) && lstm.cell.dtype == WICK_I16);
  wick_recurrent_weights w = {join_gates(call, INPUT_WEIGHTS, integer_order)};
  w.hidden = join_gates(call, HIDDEN_WEIGHTS, integer_order);
  w.input_bias = wick_tfl_bias_of(b, &filters);
  w.hidden_bias = wick_tfl_bias_of(b, &lstm.hidden_filters);
  kind.step = integer_step;
  kind.user = &lstm;
  x = gate_sums(b, x, w.input, w.input_bias, &filters);
  return wick_recurrent_unroll(b, &kind, &w, state, x, time_axis, false);
}

static wick_node *sweep_in_float(wick_tfl_call *call, wick_recurrence kind,
                                 wick_recurrent_state *state, wick_node *x, int time_axis) {
  wick_recurrent_weights w = {join_gates(call, INPUT_WEIGHTS, float_order)};
  w.hidden = join_gates(call, HIDDEN_WEIGHTS, float_order);
  w.input_bias = join_gates(call, BIASES, float_order);
  return wick_recurrent_sweep(call->b, &kind, &w, state, x, time_axis, false);
}

static void require_plain_lstm(const wick_tfl_call *call, uint8_t activation) {
  bool is_plain = activation == WICK_TFL_TANH;
  for (size_t i = 0; i < WICK_MAX(call->op->inputs.count, CELL + 1); i++) {
    bool is_needed = i < HIDDEN_WEIGHTS + GATES || (i >= BIASES && i < BIASES + GATES) ||
                     i == HIDDEN || i == CELL;
    const wick_tflite_tensor *operand = wick_tfl_optional(call, i);
    is_plain &= is_needed == (operand && wick_elements(operand->shape) > 0);
  }
  if (!is_plain)
    wick_refuse(call->b,
                "an LSTM with peepholes, a projection, layer norms, coupled gates or another "
                "activation than tanh",
                "TFLite Micro has no kernel for it either, so convert it unrolled");
}

static wick_node *lstm(wick_tfl_call *call) {
  enum { ACTIVATION, CELL_CLIP, TIME_MAJOR = 3 };
  wick_builder *b = call->b;
  wick_tfl_scope *scope = call->scope;
  require_plain_lstm(call, wick_tfl_byte_option(call, ACTIVATION));
  wick_node *x = wick_tfl_operand(call, 0);
  wick_expect(b, wick_rank(x) == 3 && wick_size(x) > 0);
  int time_axis = wick_tfl_byte_option(call, TIME_MAJOR) ? 0 : 1;
  wick_tfl_spend_work(scope->importer, b, OPERATORS_PER_STEP * wick_dim(x, time_axis));

  wick_shape shape = x->type.shape;
  shape.dims[time_axis] = 1;
  shape.dims[2] = wick_dim(matrix(call, HIDDEN_WEIGHTS), 0);
  wick_recurrent_state state = {wick_reshape(b, wick_tfl_operand(call, HIDDEN), shape)};
  state.cell = wick_reshape(b, wick_tfl_operand(call, CELL), shape);
  wick_recurrence kind = wick_lstm;
  kind.cell_limit = wick_tfl_real_option(call, CELL_CLIP);
  bool is_float = wick_tfl_input(call, 0)->type == WICK_TFLITE_FLOAT32;
  wick_node *y = (is_float ? sweep_in_float : sweep_in_integers)(call, kind, &state, x, time_axis);

  const wick_tflite_tensor *hidden = wick_tfl_input(call, HIDDEN);
  wick_tfl_write(scope->importer, scope->frame, wick_tfl_variable_in(scope, hidden), state.hidden);
  wick_tfl_write(scope->importer, scope->frame,
                 wick_tfl_variable_in(scope, wick_tfl_input(call, CELL)), state.cell);
  y = wick_tfl_round(b, y, wick_tfl_quant(b, hidden));
  return wick_tfl_copy_bytes(b, y, hidden, wick_tfl_output(call, 0));
}

/* ---- SVDF ----
 *
 * Each filter is a dense layer's result, remembered over several calls and weighted by its age. A
 * unit sums `rank` filters. */

enum { FEATURE_WEIGHTS = 1, TIME_WEIGHTS, BIAS, MEMORY };

/* The kernel saturates before it adds the zero point. */
static wick_node *features_of(wick_tfl_call *call, wick_node *x, wick_quant held) {
  wick_builder *b = call->b;
  wick_node *y = wick_linear(b, x, matrix(call, FEATURE_WEIGHTS), NULL);
  if (held.scale == 0)
    return y;
  wick_tfl_filters filters = {wick_quant_of(x), held};
  wick_expect(b, wick_tfl_is_native(filters.operand) && wick_tfl_is_native(held));
  wick_tfl_add_filters(b, &filters, stored_weights(call, FEATURE_WEIGHTS), 0, NULL);
  wick_range reach = wick_reach_of((wick_quant){held.dtype, held.scale});
  y = wick_clamp(b, wick_tfl_prescribe_layer(b->ctx, y, &filters), reach.low, reach.high);
  return wick_round_to(b, y, held);
}

/* The last `length` features as [batch, 1, age, filter]. No other operator reads the variable, so
 * it has that order, and lacks the oldest. */
static wick_node *remember(wick_tfl_call *call, wick_node *features, int64_t length) {
  wick_builder *b = call->b;
  wick_tfl_scope *scope = call->scope;
  wick_shape shape = WICK_SHAPE(wick_dim(features, 0), 1, 1, wick_dim(features, 1));
  wick_node *parts[2] = {NULL, wick_reshape(b, features, shape)};
  if (length == 1)
    return parts[1];
  wick_tfl_variable *variable = wick_tfl_variable_in(scope, wick_tfl_input(call, MEMORY));
  shape.dims[2] = length - 1;
  if (!wick_shape_equal(variable->form->shape, shape)) {
    wick_expect(b, !variable->initial.data && wick_shape_is_valid(shape));
    wick_tflite_tensor *form = wick_duplicate(b->ctx, variable->form, sizeof *form);
    form->shape = shape;
    variable->form = form;
  }
  parts[0] = wick_tfl_read(scope->importer, scope->frame, variable);
  wick_node *window = wick_concat(b, parts, 2, 2);
  window = wick_tfl_round(b, window, wick_tfl_quant(b, variable->form));
  wick_tfl_write(scope->importer, scope->frame, variable, wick_slice(b, window, 2, 1, length - 1));
  return window;
}

/* Of int32, with the weights as [age, filter]. */
static wick_node *sum_by_unit(wick_builder *b, wick_node *x, wick_node *weights, int64_t units) {
  x = wick_reduce(b, &wick_op_sum, wick_mul(b, x, weights), WICK_AXIS(2));
  x = wick_reshape(b, x, WICK_SHAPE(wick_dim(x, 0), units, wick_dim(x, 3) / units));
  return wick_squeeze(b, wick_reduce(b, &wick_op_sum, x, WICK_AXIS(2)), WICK_AXIS(2));
}

static wick_node *above(wick_builder *b, wick_node *x, int bits) {
  return wick_with_scalar(b, &wick_op_floor_div, x, 1 << bits);
}

static wick_node *below(wick_builder *b, wick_node *x, int bits) {
  return wick_floored_remainder(b, x, wick_scalar_like(b, x, 1 << bits));
}

/* The kernel's sum wraps, where an NPU's would saturate. So this keeps the low byte apart. */
static wick_node *wrapping_sum(wick_builder *b, wick_node *x, wick_node *weights, wick_node *bias) {
  wick_node *low = sum_by_unit(b, x, below(b, weights, 8), wick_size(bias));
  low = wick_add(b, low, below(b, bias, 8));
  wick_node *high = sum_by_unit(b, x, above(b, weights, 8), wick_size(bias));
  high = wick_add(b, high, above(b, bias, 8));
  high = wick_add(b, high, above(b, low, 8));
  high = below(b, wick_with_scalar(b, &wick_op_add, high, 1 << 23), 24);
  high = wick_scale(b, wick_with_scalar(b, &wick_op_sub, high, 1 << 23), 1 << 8);
  return wick_add(b, high, below(b, low, 8));
}

static bool may_overflow(const wick_tensor *weights, float step, const wick_tensor *bias) {
  int64_t units = wick_elements(bias->type.shape);
  int64_t terms = wick_elements(weights->type.shape) / units;
  for (int64_t unit = 0; unit < units; unit++) {
    double most = fabs(wick_tensor_get(bias, unit));
    for (int64_t i = 0; i < terms; i++)
      most += 0x1p15 * ceil(fabs(wick_tensor_get(weights, unit * terms + i)) / step);
    if (most > INT32_MAX)
      return true;
  }
  return false;
}

/* An NPU's weights have 8 bits, so those of 16 are multiplied and summed as plain integers. */
static wick_node *weigh_in_int32(wick_tfl_call *call, wick_node *window, wick_node *weights,
                                 wick_node *bias, int64_t units) {
  wick_builder *b = call->b;
  wick_quant held = wick_quant_of(window), result = wick_tfl_result_quant(call);
  wick_type list = {WICK_I32, WICK_SHAPE(units)};
  float step = wick_tfl_scale_at(stored_weights(call, TIME_WEIGHTS), 0);
  bias = bias ? bias : wick_filled(b, list, 0);
  wick_expect(b, WICK_IS(weights, constant) && WICK_IS(bias, constant) &&
                     wick_type_equal(bias->type, list));
  bool wraps = may_overflow(&weights->attrs.tensor, step, &bias->attrs.tensor);
  wick_node *x = wick_quantize(b, window, (wick_quant){WICK_I32, held.scale});
  weights = wick_quantize(b, wick_transpose(b, weights, 0, 1), (wick_quant){WICK_I32, step});
  x = wraps ? wrapping_sum(b, x, weights, bias)
            : wick_add(b, sum_by_unit(b, x, weights, units), bias);
  double unit = (double)held.scale * step;
  wick_given given = {.result = result, .multiplier = wick_tfl_multiplier(unit / result.scale)};
  return wick_prescribe(b->ctx, wick_dequantize(b, x, (wick_quant){WICK_I32, (float)unit}), given);
}

static wick_node *svdf(wick_tfl_call *call) {
  enum { RANK, ACTIVATION };
  wick_builder *b = call->b;
  wick_node *x = matrix(call, 0), *weights = matrix(call, TIME_WEIGHTS);
  wick_node *bias = wick_tfl_optional(call, BIAS) ? wick_tfl_operand(call, BIAS) : NULL;
  int64_t rank = wick_tfl_int_option(call, RANK, 0), length = wick_dim(weights, 1);
  wick_expect(b, rank > 0 && wick_dim(weights, 0) % rank == 0);
  int64_t units = wick_dim(weights, 0) / rank;
  wick_quant held = wick_tfl_quant(b, wick_tfl_input(call, MEMORY));
  wick_tfl_filters filters = {held, wick_tfl_result_quant(call)};
  wick_expect(b, (held.scale == 0) == (filters.result.scale == 0));
  wick_node *window = remember(call, features_of(call, x, held), length);
  if (held.scale != 0 && held.dtype == WICK_I16)
    return weigh_in_int32(call, window, weights, bias, units);

  if (held.scale != 0) {
    wick_tflite_tensor by_unit = *stored_weights(call, TIME_WEIGHTS);
    wick_expect(b, by_unit.quantization.count == 1);
    by_unit.shape.dims[0] = units;
    wick_tfl_add_filters(b, &filters, &by_unit, 0, bias);
    bias = wick_tfl_bias_of(b, &filters);
  }
  weights = wick_reshape(b, weights, WICK_SHAPE(units, rank, 1, length));
  wick_node *y = wick_convolve(b, &wick_op_conv, window, weights, bias,
                               &(wick_attrs){.groups = units, .nhwc = true});
  y = wick_tfl_prescribe_layer(b->ctx, y, &filters);
  y = wick_reshape(b, y, WICK_SHAPE(wick_dim(x, 0), units));
  /* The integer kernels leave the activation to the result's range. */
  return held.scale != 0 ? y : wick_tfl_activate(call, y, ACTIVATION);
}

const wick_tfl_builtin wick_tfl_recurrent[] = {
    {WICK_TFLITE_OP_UNIDIRECTIONAL_SEQUENCE_LSTM, lstm, NULL, WICK_TFL_HAS_STATE},
    {WICK_TFLITE_OP_SVDF, svdf, NULL, WICK_TFL_HAS_STATE},
    {0},
};
