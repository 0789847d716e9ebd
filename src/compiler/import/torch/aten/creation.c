/* Operators that make a tensor from numbers, or overwrite all of one. */
#include <math.h>

#include "compiler/import/torch/aten/common.h"

static const double zero = 0, one = 1, ten = 10;

static void ignore_type(wick_aten_call *call) {
  wick_aten_ignore(call, "self size stride physical_layout dtype non_blocking");
}

static wick_node *uniform(wick_aten_call *call) {
  ignore_type(call);
  return wick_filled(call->b, call->types[0], *(const double *)call->op->data);
}

static wick_node *full(wick_aten_call *call) {
  wick_node *value = wick_aten_promoted(call, "fill_value|value|s|src");
  wick_shape shape = wick_aten_result_shape(call);
  ignore_type(call);
  if (wick_rank(value) > shape.rank)
    value = wick_regroup(call->b, value, 0, wick_rank(value) - shape.rank, WICK_SCALAR_SHAPE);
  return wick_broadcast(call->b, value, shape);
}

static wick_tensor new_result(wick_aten_call *call, int rank) {
  ignore_type(call);
  wick_aten_expect(call, wick_aten_result_shape(call).rank == rank);
  return wick_zeroed(call->b, wick_aten_result_dtype(call), wick_aten_result_shape(call));
}

static wick_node *progression(wick_aten_call *call, double start, double step) {
  wick_tensor values = new_result(call, 1);
  for (int64_t i = 0; i < values.type.shape.dims[0]; i++)
    wick_tensor_set(&values, i, start + (double)i * step);
  return wick_constant(call->b, values);
}

static wick_node *arange(wick_aten_call *call) {
  wick_aten_ignore(call, "end dtype");
  double start = wick_aten_real(call, "start", 0), step = wick_aten_real(call, "step", 1);
  if (wick_dtype_is_float(wick_aten_result_dtype(call)))
    return progression(call, start, step);
  if (wick_aten_is_real(call, "start") || wick_aten_is_real(call, "step"))
    return wick_aten_result_dtype(call) == WICK_I64 ? progression(call, trunc(start), trunc(step))
                                                    : progression(call, start, step);
  return wick_ramp(call->b, wick_aten_result_dtype(call), wick_aten_result_shape(call).dims[0],
                   wick_aten_int(call, "start", 0), wick_aten_int(call, "step", 1));
}

/* The second half counts back from the end, so that both ends are exact. */
static wick_node *linspace(wick_aten_call *call) {
  wick_aten_ignore(call, "steps");
  wick_tensor values = new_result(call, 1);
  double start = wick_aten_real(call, "start", 0), end = wick_aten_real(call, "end", 0);
  if (!wick_dtype_is_float(values.type.dtype))
    start = trunc(start), end = trunc(end);
  int64_t count = values.type.shape.dims[0];
  double step = (end - start) / (double)WICK_MAX(count - 1, 1);
  for (int64_t i = 0; i < count; i++)
    wick_tensor_set(&values, i,
                    i < WICK_MAX(count / 2, 1) ? start + (double)i * step
                                               : end - (double)(count - 1 - i) * step);
  return wick_constant(call->b, values);
}

/* Between ends that may be tensors, and as powers of `base` for logspace(). */
static wick_node *spaced(wick_aten_call *call) {
  wick_builder *b = call->b;
  int64_t count = wick_aten_result_size(call, "steps", 1, 0);
  ignore_type(call);
  wick_node *start = wick_aten_operand(call, "start", WICK_F32);
  wick_node *step = wick_sub(b, wick_aten_operand(call, "end", WICK_F32), start);
  step = wick_with_scalar(b, &wick_op_div, step, (double)WICK_MAX(count - 1, 1));
  wick_node *x = wick_add(b, start, wick_mul(b, step, wick_ramp(b, WICK_F32, count, 0, 1)));
  if (call->op->data) {
    double base = wick_aten_real(call, "base", *(const double *)call->op->data);
    x = wick_binary(b, &wick_op_pow, wick_scalar_like(b, x, base), x);
  }
  if (!wick_dtype_is_float(wick_aten_result_dtype(call)))
    wick_aten_refuse(call, "this range of integers", "make it of floats, and round them");
  return x;
}

static const bool with_negatives = true, without_negatives = false;

static wick_node *frequencies(wick_aten_call *call) {
  wick_tensor values = new_result(call, 1);
  int64_t n = wick_aten_count(call, "n", 0);
  double spacing = wick_aten_real(call, "d", 1);
  for (int64_t i = 0; i < values.type.shape.dims[0]; i++) {
    bool is_negative = *(const bool *)call->op->data && 2 * i >= n;
    wick_tensor_set(&values, i, (double)(is_negative ? i - n : i) / ((double)n * spacing));
  }
  return wick_constant(call->b, values);
}

static wick_node *eye(wick_aten_call *call) {
  wick_aten_ignore(call, "n m");
  wick_tensor matrix = new_result(call, 2);
  int64_t rows = matrix.type.shape.dims[0], columns = matrix.type.shape.dims[1];
  for (int64_t i = 0; i < WICK_MIN(rows, columns); i++)
    wick_tensor_set(&matrix, i * columns + i, 1);
  return wick_constant(call->b, matrix);
}

static const double hann = 0.5, hamming = 0.54;

/* alpha - beta * cos(2 pi i / period) */
static wick_node *cosine_window(wick_aten_call *call) {
  wick_aten_ignore(call, "window_length");
  wick_tensor values = new_result(call, 1);
  double usual = *(const double *)call->op->data;
  double alpha = wick_aten_real(call, "alpha", usual),
         beta = wick_aten_real(call, "beta", 1 - usual);
  int64_t count = values.type.shape.dims[0];
  double period = (double)(count - !wick_aten_bool(call, "periodic", true));
  for (int64_t i = 0; i < count; i++)
    wick_tensor_set(&values, i, count == 1 ? 1 : alpha - beta * cos(2 * M_PI * (double)i / period));
  return wick_constant(call->b, values);
}

const wick_aten_op wick_aten_creation_ops[] = {
    {"zeros zeros_like new_zeros zero", uniform, &zero},
    {"empty empty_like new_empty empty_strided new_empty_strided empty_permuted "
     "dim_order_ops::_empty_dim_order",
     uniform, &zero},
    {"ones ones_like new_ones", uniform, &one},
    {"full full_like new_full fill scalar_tensor copy", full},
    {"arange", arange},
    {"linspace.default", linspace},
    {"linspace", spaced},
    {"logspace", spaced, &ten},
    {"fft_fftfreq", frequencies, &with_negatives},
    {"fft_rfftfreq", frequencies, &without_negatives},
    {"eye", eye},
    {"hann_window", cosine_window, &hann},
    {"hamming_window", cosine_window, &hamming},
    {0},
};
