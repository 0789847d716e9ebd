/* An NPU reads a convolution's weights from a compressed stream, in which it cannot look rows up.
 * But MATMUL reads plain tensors, as GATHER does, so those two can share a table. */
#include "compiler/lower/embeddings.h"

#include <math.h>

#include "compiler/lower/arithmetic.h"

/* Each pass over the table scores this many rows, which bounds the memory for their sums. */
enum { ROWS_AT_ONCE = 16 };

static bool is_blank(const int8_t *values, int64_t count) {
  for (int64_t i = 0; i < count; i++)
    if (values[i] != 0)
      return false;
  return true;
}

/* Each row's scale, as an integer of up to 15 bits. Returns their unit. */
static float quantize_scales(const wick_weights *rows, int64_t width, const wick_tensor *levels) {
  int64_t count = wick_elements(levels->type.shape);
  float largest = 0;
  for (int64_t i = 0; i < count; i++)
    if (!is_blank(rows->values + i * width, width))
      largest = fmaxf(largest, rows->scales[i]);
  wick_quant quant = {WICK_I16, largest > 0 ? largest / INT16_MAX : 1};
  for (int64_t i = 0; i < count; i++)
    wick_tensor_set_int(levels, i, wick_quantize_value(rows->scales[i], quant));
  return quant.scale;
}

static wick_tosa_tensor *gather(wick_lowerer *l, wick_tosa_tensor *table,
                                wick_tosa_tensor *indices) {
  wick_shape shape = WICK_SHAPE(1, indices->shape.dims[1], table->shape.dims[2]);
  return WICK_TOSA_ADD_OP(l->tosa, WICK_TOSA_GATHER, NULL, table->dtype, shape, table, indices);
}

/* A partition has one tensor for it. Those of several partitions are equal, and stored once too. */
static wick_tosa_tensor *table_of(wick_lowerer *l, const wick_node *constant,
                                  const wick_weights *rows) {
  int64_t count = wick_dim(constant, 0);
  wick_tosa_tensor **table = &l->tensors[constant->id];
  if (!*table || (*table)->data != rows->values)
    *table = wick_tosa_constant(l->tosa, WICK_TOSA_INT8,
                                WICK_SHAPE(1, count, wick_size(constant) / count), rows->values);
  return *table;
}

wick_lowered wick_look_up_rows(wick_lowerer *l, const wick_node *take, wick_tosa_tensor *indices) {
  wick_tosa_tensor *table = table_of(l, take->in[0], take->rows);
  int64_t count = table->shape.dims[1], width = table->shape.dims[2];
  wick_tensor levels = wick_tensor_new(l->ctx, WICK_I16, WICK_SHAPE(1, count, 1));
  wick_quant unit = {WICK_I16, quantize_scales(take->rows, width, &levels)};
  wick_lowered rows = {gather(l, table, indices), WICK_WHOLE(WICK_I8)};
  wick_lowered scales = {gather(l, wick_lower_constant(l, levels), indices), unit};
  wick_tosa_tensor *y = wick_requantize(l, wick_scaled_product(l, rows, scales), take->quant);
  return (wick_lowered){wick_lower_reshape(l, y, take->type.shape), take->quant};
}

bool wick_is_tied(const wick_node *conv) {
  WICK_EACH(user, conv->in[1]->users)
    if ((*user)->rows && wick_is_delegated(*user) && (*user)->rows->values == conv->weights->values)
      return true;
  return false;
}

/* The table goes first, as Vela would transpose a second operand. Gives [1, rows, table's rows]. */
static wick_tosa_tensor *multiply(wick_lowerer *l, wick_tosa_tensor *table, wick_lowered x) {
  wick_shape order = WICK_SHAPE(0, 2, 1);
  wick_tosa_tensor *operands[4] = {table, wick_lower_transpose(l, x.tensor, order)};
  operands[2] = wick_tosa_scalar(l->tosa, WICK_TOSA_INT8, 0);
  operands[3] = wick_zero_point(l, x);
  wick_shape shape = WICK_SHAPE(1, table->shape.dims[1], x.tensor->shape.dims[1]);
  wick_tosa_tensor *sums = wick_tosa_add(l->tosa, WICK_TOSA_MATMUL, NULL, WICK_TOSA_INT32, shape,
                                         operands, WICK_COUNT(operands));
  return wick_lower_transpose(l, sums, order);
}

/* The unit of the sums below. */
static wick_quant high_byte_of(wick_quant quant) {
  return quant.dtype == WICK_I16 ? (wick_quant){WICK_I8, quant.scale * 256} : quant;
}

/* MATMUL's operands have one width, so a row of 16 bits becomes two: its high and low bytes. */
static wick_tosa_tensor *multiply_bytes(wick_lowerer *l, wick_tosa_tensor *table, wick_lowered x) {
  if (x.quant.dtype != WICK_I16)
    return multiply(l, table, x);
  wick_lowered high = wick_converted(l, x, high_byte_of(x.quant));
  wick_lowered rest = wick_scaled_sum(l, WICK_TOSA_SUB, x, high);
  wick_tosa_tensor *bytes[2] = {high.tensor,
                                wick_requantize(l, rest, (wick_quant){WICK_I8, x.quant.scale})};
  wick_tosa_tensor *sums =
      multiply(l, table, (wick_lowered){wick_lower_concat(l, bytes, 2, 1), high.quant});
  wick_shape half = WICK_SHAPE(1, x.tensor->shape.dims[1], table->shape.dims[1]);
  wick_tosa_tensor *low = wick_lower_slice(l, sums, WICK_SHAPE(0, half.dims[1], 0), half);
  low = wick_shift_rounding(l, low, wick_number_like(l, low, 8));
  return wick_apply(l, WICK_TOSA_ADD, wick_lower_slice(l, sums, WICK_SHAPE(0, 0, 0), half), low);
}

/* (sums * scales >> shift) + bias, in `quant`. */
typedef struct finish {
  wick_tosa_tensor *scales, *bias;
  int shift;
  wick_quant quant;
} finish;

/* The shift is the least that keeps both terms within 2^29, whatever the input. */
static finish plan_finish(wick_lowerer *l, const wick_node *conv, wick_quant input) {
  const wick_weights *weights = conv->weights;
  int64_t count = wick_dim(conv, 3), width = wick_dim(conv->in[1], 1);
  wick_tensor scales = wick_tensor_new(l->ctx, WICK_I32, WICK_SHAPE(1, 1, count));
  wick_tensor bias = wick_tensor_new(l->ctx, WICK_I32, scales.type.shape);
  double unit = (double)quantize_scales(weights, width, &scales) * high_byte_of(input).scale;
  double most = (double)width * UINT8_MAX * -INT8_MIN * INT16_MAX;
  for (int64_t i = 0; i < count; i++)
    most = fmax(most, fabsf(weights->bias[i]) / unit);
  int shift = (int)fmin(fmax(ceil(log2(most)) - 29, 0), 62);
  unit = ldexp(unit, shift);
  for (int64_t i = 0; i < count; i++)
    wick_tensor_set(&bias, i, nearbyint(weights->bias[i] / unit));
  finish f = {wick_lower_constant(l, scales), .shift = shift, .quant = {WICK_I32, (float)unit}};
  f.bias = wick_lower_constant(l, bias);
  return f;
}

wick_lowered wick_multiply_by_embedding(wick_lowerer *l, const wick_node *conv) {
  wick_tosa_tensor *table = table_of(l, conv->in[1], conv->weights);
  wick_lowered x = wick_operand(l, conv->in[0], conv->quant.dtype);
  int64_t width = table->shape.dims[2], rows = wick_size(conv->in[0]) / width;
  wick_tosa_tensor *all = wick_lower_reshape(l, x.tensor, WICK_SHAPE(1, rows, width));
  finish f = plan_finish(l, conv, x.quant);
  wick_tosa_tensors parts = {0};
  for (int64_t first = 0; first < rows; first += ROWS_AT_ONCE) {
    x.tensor = wick_lower_slice(l, all, WICK_SHAPE(0, first, 0),
                                WICK_SHAPE(1, WICK_MIN(rows - first, ROWS_AT_ONCE), width));
    wick_tosa_tensor *y = multiply_bytes(l, table, x);
    y = WICK_TOSA_ADD_OP(l->tosa, WICK_TOSA_MUL, NULL, y->dtype, y->shape, y, f.scales,
                         wick_tosa_scalar(l->tosa, WICK_TOSA_INT8, f.shift));
    y = wick_apply(l, WICK_TOSA_ADD, y, f.bias);
    WICK_PUSH(l->ctx, &parts, wick_requantize(l, (wick_lowered){y, f.quant}, conv->quant));
  }
  wick_tosa_tensor *y = wick_lower_concat(l, parts.items, (int)parts.count, 1);
  return (wick_lowered){wick_lower_reshape(l, y, conv->type.shape), conv->quant};
}
