/* Each builtin that computes becomes a call of ExecuTorch's kernel for it. */
#include "formats/tflite/converter.h"

typedef struct builtin builtin;
typedef void conversion(converter *c, const builtin *row);

struct builtin {
  conversion *convert;
  const char *kernel, *overload;
};

/* ---- Calls ---- */

/* A constant input of `count` integers. */
static const int64_t *integers_of(const converter *c, size_t index, int64_t count) {
  wick_tensor list = constant_of(c, input(c, index));
  require(c, list.type.dtype == WICK_I32 && wick_elements(list.type.shape) == count);
  return wick_tensor_cast(c->ctx, list, WICK_I64).data;
}

static void pass_input(converter *c, size_t index) {
  pass(c, value_of(c, input(c, index)));
}

static void pass_int(converter *c, int64_t value) {
  pass(c, wick_pte_int(&c->pte, value));
}

static void pass_bool(converter *c, bool value) {
  pass(c, wick_pte_bool(&c->pte, value));
}

static void pass_ints(converter *c, const int64_t *values, int64_t count) {
  pass(c, wick_pte_ints(&c->pte, values, (size_t)count));
}

static void pass_axis_option(converter *c) {
  pass_int(c, (int32_t)wick_fb_u32(&c->fb, c->op->options, WICK_TFLITE_AXIS_FIELD));
}

static void end_call(converter *c, const char *kernel, const char *overload, wick_pte_id returned) {
  pass(c, returned);
  wick_pte_call_kernel(&c->pte, kernel, overload, c->args.items, c->args.count);
  c->args.count = 0;
}

static void call_into(converter *c, const char *kernel, const char *overload, wick_pte_id result) {
  pass(c, result);
  end_call(c, kernel, overload, result);
}

static void call(converter *c, const builtin *row) {
  call_into(c, row->kernel, row->overload, target_of(c, output(c)));
}

static void cast_to_output(converter *c, wick_pte_id value) {
  pass(c, value);
  pass_bool(c, false);
  pass(c, wick_pte_none(&c->pte));
  call_into(c, "aten::_to_copy", "out", target_of(c, output(c)));
}

/* ---- Elementwise ---- */

static void pass_inputs(converter *c) {
  for (size_t i = 0; i < c->op->inputs.count; i++)
    pass_input(c, i);
}

static void plain(converter *c, const builtin *row) {
  pass_inputs(c);
  call(c, row);
}

static void with_alpha(converter *c, const builtin *row) {
  pass_inputs(c);
  pass_int(c, 1);
  call(c, row);
}

static void floored(converter *c, const builtin *row) {
  pass_inputs(c);
  pass(c, wick_pte_string(&c->pte, "floor"));
  call(c, row);
}

static void cast(converter *c, const builtin *row) {
  (void)row;
  cast_to_output(c, value_of(c, input(c, 0)));
}

static void pass_quantization(converter *c, const wick_tflite_tensor *tensor) {
  wick_dtype dtype = type_of(c, tensor).dtype;
  require(c, tensor->quantization.count == 1 && dtype <= WICK_I32);
  pass(c, wick_pte_double(&c->pte, tensor->quantization.scales[0]));
  pass_int(c, tensor->quantization.zero_points[0]);
  pass_int(c, wick_dtype_min(dtype));
  pass_int(c, wick_dtype_max(dtype));
  pass_int(c, dtype);
}

static void dequantize_into(converter *c, wick_pte_id result) {
  pass_input(c, 0);
  pass_quantization(c, input(c, 0));
  pass(c, wick_pte_none(&c->pte));
  call_into(c, "quantized_decomposed::dequantize_per_tensor", "out", result);
}

static void dequantize(converter *c, const builtin *row) {
  (void)row;
  dequantize_into(c, target_of(c, output(c)));
}

/* Between integers Wick writes it only to move the zero point, which is exact in float too. */
static void quantize(converter *c, const builtin *row) {
  bool is_real = input(c, 0)->type == WICK_TFLITE_FLOAT32;
  wick_pte_id reals = is_real ? value_of(c, input(c, 0))
                              : beyond_plan(c, (wick_tensor){{WICK_F32, input(c, 0)->shape}});
  if (!is_real)
    dequantize_into(c, reals);
  pass(c, reals);
  pass_quantization(c, output(c));
  call(c, row);
}

/* ---- Movement ---- */

static void reshape(converter *c, const builtin *row) {
  (void)row;
  const wick_tflite_tensor *from = input(c, 0), *to = output(c);
  if (from->data.size || offset_of(c, from) != offset_of(c, to)) {
    wick_pte_id target = target_of(c, to);
    copy(c, target, view_of(c, from, to->shape));
  }
}

/* The second input lists axes. */
static void pass_input_and_axes(converter *c) {
  int64_t count = wick_elements(input(c, 1)->shape);
  pass_input(c, 0);
  pass_ints(c, integers_of(c, 1, count), count);
}

static void with_axes(converter *c, const builtin *row) {
  pass_input_and_axes(c);
  call(c, row);
}

static void broadcast(converter *c, const builtin *row) {
  pass_input_and_axes(c);
  pass_bool(c, false);
  call(c, row);
}

/* Along one axis. */
static void slice(converter *c, const builtin *row) {
  wick_shape whole = input(c, 0)->shape, part = output(c)->shape;
  require(c, whole.rank > 0);
  int axis = 0;
  while (axis + 1 < whole.rank && part.dims[axis] == whole.dims[axis])
    axis++;
  pass_input(c, 0);
  pass_int(c, axis);
  for (size_t list = 1; list <= 3; list++)
    pass_int(c, integers_of(c, list, whole.rank)[axis]);
  call(c, row);
}

static void concatenate(converter *c, const builtin *row) {
  pass_inputs(c);
  wick_pte_id parts = wick_pte_tensors(&c->pte, c->args.items, c->args.count);
  c->args.count = 0;
  pass(c, parts);
  pass_axis_option(c);
  call(c, row);
}

static void pad(converter *c, const builtin *row) {
  int64_t count = 2 * (int64_t)input(c, 0)->shape.rank, last_axis_first[2 * WICK_MAX_RANK];
  const int64_t *amounts = integers_of(c, 1, count);
  for (int64_t i = 0; i < count; i++)
    last_axis_first[i] = amounts[(count - 1 - i) ^ 1];
  wick_tensor fill = constant_of(c, input(c, 2));
  require(c, wick_elements(fill.type.shape) == 1);
  pass_input(c, 0);
  pass_ints(c, last_axis_first, count);
  pass(c, wick_dtype_is_float(fill.type.dtype)
              ? wick_pte_double(&c->pte, wick_tensor_get(&fill, 0))
              : wick_pte_int(&c->pte, wick_tensor_get_int(&fill, 0)));
  call(c, row);
}

static void gather(converter *c, const builtin *row) {
  pass_input(c, 0);
  pass_axis_option(c);
  pass_input(c, 1);
  call(c, row);
}

/* ---- Reductions and products ---- */

static void extreme(converter *c, const builtin *row) {
  pass_input_and_axes(c);
  pass_bool(c, true);
  call(c, row);
}

static void total(converter *c, const builtin *row) {
  pass_input_and_axes(c);
  pass_bool(c, true);
  pass(c, wick_pte_none(&c->pte));
  call(c, row);
}

static void position(converter *c, const builtin *row) {
  wick_pte_id wide = beyond_plan(c, (wick_tensor){{WICK_I64, output(c)->shape}});
  pass_input(c, 0);
  pass_int(c, *integers_of(c, 1, 1));
  pass_bool(c, false);
  call_into(c, row->kernel, row->overload, wide);
  cast_to_output(c, wide);
}

static void cumulate(converter *c, const builtin *row) {
  pass_input(c, 0);
  pass_int(c, *integers_of(c, 1, 1));
  pass(c, wick_pte_none(&c->pte));
  call(c, row);
}

static void softmax(converter *c, const builtin *row) {
  pass_input(c, 0);
  pass_int(c, input(c, 0)->shape.rank - 1);
  pass_bool(c, false);
  call(c, row);
}

/* The second input is transposed. */
static void multiply(converter *c, const builtin *row) {
  wick_shape y = input(c, 1)->shape;
  require(c, y.rank == 3);
  wick_pte_id upright =
      beyond_plan(c, (wick_tensor){{WICK_F32, WICK_SHAPE(y.dims[0], y.dims[2], y.dims[1])}});
  pass_input(c, 1);
  pass_ints(c, (const int64_t[]){0, 2, 1}, 3);
  call_into(c, "aten::permute_copy", "out", upright);
  pass_input(c, 0);
  pass(c, upright);
  call(c, row);
}

/* ---- Windows ---- */

/* ExecuTorch's kernels take channels first. */
static wick_type channels_first(const converter *c, const wick_tflite_tensor *image) {
  wick_type type = type_of(c, image);
  const int64_t *dims = image->shape.dims;
  require(c, image->shape.rank == 4);
  return (wick_type){type.dtype, WICK_SHAPE(dims[0], dims[3], dims[1], dims[2])};
}

static wick_pte_id input_channels_first(converter *c, size_t index) {
  wick_pte_id image = beyond_plan(c, (wick_tensor){channels_first(c, input(c, index))});
  pass_input(c, index);
  pass_ints(c, (const int64_t[]){0, 3, 1, 2}, 4);
  call_into(c, "aten::permute_copy", "out", image);
  return image;
}

static void store_channels_last(converter *c, wick_pte_id image) {
  pass(c, image);
  pass_ints(c, (const int64_t[]){0, 2, 3, 1}, 4);
  call_into(c, "aten::permute_copy", "out", target_of(c, output(c)));
}

static void pass_pair_option(converter *c, unsigned width_field) {
  int64_t pair[] = {wick_fb_u32(&c->fb, c->op->options, width_field + 1),
                    wick_fb_u32(&c->fb, c->op->options, width_field)};
  pass_ints(c, pair, 2);
}

static const int64_t zeros[] = {0, 0}, ones[] = {1, 1};

static void convolve(converter *c, const builtin *row) {
  wick_pte_id x = input_channels_first(c, 0), weights = input_channels_first(c, 1);
  wick_pte_id y = beyond_plan(c, (wick_tensor){channels_first(c, output(c))});
  require(c, input(c, 1)->shape.dims[3] > 0);
  pass(c, x);
  pass(c, weights);
  pass_input(c, 2);
  pass_pair_option(c, WICK_TFLITE_STRIDE_FIELDS);
  pass_ints(c, zeros, 2);
  pass_pair_option(c, WICK_TFLITE_DILATION_FIELDS);
  pass_bool(c, false);
  pass_ints(c, zeros, 2);
  pass_int(c, input(c, 0)->shape.dims[3] / input(c, 1)->shape.dims[3]);
  call_into(c, row->kernel, row->overload, y);
  store_channels_last(c, y);
}

/* Returns where the result is to go. */
static wick_pte_id pass_pool(converter *c) {
  wick_pte_id x = input_channels_first(c, 0);
  pass(c, x);
  pass_pair_option(c, WICK_TFLITE_KERNEL_FIELDS);
  pass_pair_option(c, WICK_TFLITE_STRIDE_FIELDS);
  pass_ints(c, zeros, 2);
  return beyond_plan(c, (wick_tensor){channels_first(c, output(c))});
}

static void pool_averages(converter *c, const builtin *row) {
  wick_pte_id y = pass_pool(c);
  pass_bool(c, false);
  pass_bool(c, false);
  pass(c, wick_pte_none(&c->pte));
  call_into(c, row->kernel, row->overload, y);
  store_channels_last(c, y);
}

static void pool_maxima(converter *c, const builtin *row) {
  wick_pte_id results[2] = {pass_pool(c)};
  results[1] = beyond_plan(c, (wick_tensor){{WICK_I64, channels_first(c, output(c)).shape}});
  pass_ints(c, ones, 2);
  pass_bool(c, false);
  pass(c, results[0]);
  pass(c, results[1]);
  end_call(c, row->kernel, row->overload, wick_pte_tensors(&c->pte, results, 2));
  store_channels_last(c, results[0]);
}

/* ---- The table ---- */

#define ATEN(opcode, convert, kernel, overload)                                                    \
  [WICK_TFLITE_OP_##opcode] = {convert, "aten::" kernel, overload}

static const builtin builtins[WICK_TFLITE_OP_COUNT] = {
    [WICK_TFLITE_OP_RESHAPE] = {reshape},
    [WICK_TFLITE_OP_CAST] = {cast},
    [WICK_TFLITE_OP_DEQUANTIZE] = {dequantize},
    [WICK_TFLITE_OP_QUANTIZE] = {quantize, "quantized_decomposed::quantize_per_tensor", "out"},
    ATEN(ADD, with_alpha, "add", "out"),
    ATEN(SUB, with_alpha, "sub", "out"),
    ATEN(MUL, plain, "mul", "out"),
    ATEN(DIV, plain, "div", "out"),
    ATEN(FLOOR_DIV, floored, "div", "out_mode"),
    ATEN(FLOOR_MOD, plain, "remainder", "Tensor_out"),
    ATEN(MINIMUM, plain, "minimum", "out"),
    ATEN(MAXIMUM, plain, "maximum", "out"),
    ATEN(EQUAL, plain, "eq", "Tensor_out"),
    ATEN(NOT_EQUAL, plain, "ne", "Tensor_out"),
    ATEN(LESS, plain, "lt", "Tensor_out"),
    ATEN(LESS_EQUAL, plain, "le", "Tensor_out"),
    ATEN(GREATER, plain, "gt", "Tensor_out"),
    ATEN(GREATER_EQUAL, plain, "ge", "Tensor_out"),
    ATEN(LOGICAL_AND, plain, "bitwise_and", "Tensor_out"),
    ATEN(LOGICAL_OR, plain, "bitwise_or", "Tensor_out"),
    ATEN(LOGICAL_NOT, plain, "bitwise_not", "out"),
    ATEN(SELECT_V2, plain, "where", "self_out"),
    ATEN(NEG, plain, "neg", "out"),
    ATEN(ABS, plain, "abs", "out"),
    ATEN(CEIL, plain, "ceil", "out"),
    ATEN(FLOOR, plain, "floor", "out"),
    ATEN(ROUND, plain, "round", "out"),
    ATEN(EXP, plain, "exp", "out"),
    ATEN(LOG, plain, "log", "out"),
    ATEN(SQRT, plain, "sqrt", "out"),
    ATEN(RSQRT, plain, "rsqrt", "out"),
    ATEN(SIN, plain, "sin", "out"),
    ATEN(COS, plain, "cos", "out"),
    ATEN(TANH, plain, "tanh", "out"),
    ATEN(LOGISTIC, plain, "sigmoid", "out"),
    ATEN(TRANSPOSE, with_axes, "permute_copy", "out"),
    ATEN(REVERSE_V2, with_axes, "flip", "out"),
    ATEN(BROADCAST_TO, broadcast, "expand_copy", "out"),
    ATEN(STRIDED_SLICE, slice, "slice_copy", "Tensor_out"),
    ATEN(CONCATENATION, concatenate, "cat", "out"),
    ATEN(PADV2, pad, "constant_pad_nd", "out"),
    ATEN(GATHER, gather, "index_select", "out"),
    ATEN(SUM, total, "sum", "IntList_out"),
    ATEN(MEAN, total, "mean", "out"),
    ATEN(REDUCE_MAX, extreme, "amax", "out"),
    ATEN(REDUCE_MIN, extreme, "amin", "out"),
    ATEN(ARG_MAX, position, "argmax", "out"),
    ATEN(ARG_MIN, position, "argmin", "out"),
    ATEN(CUMSUM, cumulate, "cumsum", "out"),
    ATEN(SOFTMAX, softmax, "_softmax", "out"),
    ATEN(LOG_SOFTMAX, softmax, "_log_softmax", "out"),
    ATEN(BATCH_MATMUL, multiply, "bmm", "out"),
    ATEN(CONV_2D, convolve, "convolution", "out"),
    ATEN(AVERAGE_POOL_2D, pool_averages, "avg_pool2d", "out"),
    ATEN(MAX_POOL_2D, pool_maxima, "max_pool2d_with_indices", "out"),
};

bool wick_tflite_convert_builtin(converter *c) {
  size_t opcode = c->op->opcode;
  if (opcode >= WICK_COUNT(builtins) || !builtins[opcode].convert)
    return false;
  builtins[opcode].convert(c, &builtins[opcode]);
  return true;
}
