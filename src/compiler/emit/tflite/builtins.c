/* The builtin of TFLite Micro for each operator of the IR that has one, and what its kernel takes.
 */
#include "base/text.h"
#include "compiler/emit/tflite/draft.h"
#include "compiler/ir/ops/ops.h"

enum {
  F32 = 1 << WICK_F32,
  U8 = 1 << WICK_U8,
  I8 = 1 << WICK_I8,
  I16 = 1 << WICK_I16,
  I32 = 1 << WICK_I32,
  I64 = 1 << WICK_I64, /* held as int32, so only where the result cannot outgrow the operands */
  BOOL = 1 << WICK_BOOL,
  INDICES = I32 | I64,
  NUMBERS = F32 | I8 | I16 | INDICES
};

typedef wick_draft_tensor *emitter(wick_draft *d, const wick_node *node, wick_tflite_opcode opcode);

typedef struct builtin {
  const wick_op *op;
  wick_tflite_opcode opcode;
  unsigned dtypes;
  int rank;
  emitter *emit;
  bool (*has_form)(const wick_node *node); /* NULL if it takes all */
} builtin;

bool wick_is_builtin_data(const wick_node *node, int index) {
  return WICK_IS(node, where) ? index > 0 : wick_moves_operand(node, index);
}

static wick_dtype data_dtype(const wick_node *node) {
  return node->in[WICK_IS(node, where)]->type.dtype;
}

/* ---- Emitting ---- */

/* Kernels that move integers want one scale on all of them. */
static wick_draft_tensor *operand(wick_draft *d, const wick_node *node, int index) {
  const wick_node *x = node->in[index];
  bool is_moved = wick_is_builtin_data(node, index) && x->type.dtype == node->type.dtype;
  return wick_draft_operand(d, x, wick_draft_quant(is_moved ? node : x));
}

static wick_draft_tensor *result(wick_draft *d, const wick_node *node) {
  return wick_draft_result(d, node, wick_draft_type(node), wick_draft_quant(node));
}

static wick_draft_tensor *plain(wick_draft *d, const wick_node *node, wick_tflite_opcode opcode) {
  wick_draft_tensors inputs = {0};
  for (int i = 0; i < node->in_count; i++)
    WICK_PUSH(d->ctx, &inputs, operand(d, node, i));
  wick_draft_tensor *y = result(d, node);
  wick_draft_add(d, node, opcode, inputs.items, inputs.count, y)->options.axis = node->attrs.axis;
  return y;
}

static wick_draft_tensor *with_list(wick_draft *d, const wick_node *node, wick_tflite_opcode opcode,
                                    wick_shape list) {
  wick_draft_tensor *x = operand(d, node, 0);
  wick_draft_tensor *items = wick_draft_integers(d, list.dims, list.rank), *y = result(d, node);
  wick_draft_add(d, node, opcode, WICK_DRAFT_INPUTS(x, items), y);
  return y;
}

static wick_draft_tensor *cast(wick_draft *d, const wick_node *node, wick_tflite_opcode opcode) {
  bool is_held_alike = wick_draft_type(node).dtype == wick_draft_type(node->in[0]).dtype;
  return is_held_alike ? wick_draft_operand(d, node->in[0], (wick_quant){0})
                       : plain(d, node, opcode);
}

static wick_draft_tensor *convert(wick_draft *d, const wick_node *node, wick_tflite_opcode opcode,
                                  wick_draft_tensor *x, wick_dtype dtype, wick_quant quant) {
  wick_draft_tensor *y = wick_draft_result(d, node, (wick_type){dtype, node->type.shape}, quant);
  wick_draft_add(d, node, opcode, &x, 1, y);
  return y;
}

/* Floats reach uint8 only by way of int8. */
static wick_draft_tensor *quantize(wick_draft *d, const wick_node *node,
                                   wick_tflite_opcode opcode) {
  wick_draft_tensor *x = operand(d, node, 0);
  wick_quant quant = wick_stated_quant(node);
  if (node->type.dtype == WICK_U8)
    x = convert(d, node, opcode, x, WICK_I8,
                (wick_quant){WICK_I8, quant.scale, quant.zero_point + INT8_MIN});
  return convert(d, node, opcode, x, node->type.dtype, quant);
}

static wick_draft_tensor *dequantize(wick_draft *d, const wick_node *node,
                                     wick_tflite_opcode opcode) {
  wick_draft_tensor *x = wick_draft_operand(d, node->in[0], wick_stated_quant(node));
  return convert(d, node, opcode, x, WICK_F32, (wick_quant){0});
}

static wick_draft_tensor *permute(wick_draft *d, const wick_node *node, wick_tflite_opcode opcode) {
  return with_list(d, node, opcode, node->attrs.order);
}

static wick_draft_tensor *broadcast(wick_draft *d, const wick_node *node,
                                    wick_tflite_opcode opcode) {
  return with_list(d, node, opcode, node->type.shape);
}

static wick_draft_tensor *along_axis(wick_draft *d, const wick_node *node,
                                     wick_tflite_opcode opcode) {
  return with_list(d, node, opcode, WICK_SHAPE(node->attrs.axis));
}

/* The builtin drops the axis. */
static wick_draft_tensor *position(wick_draft *d, const wick_node *node,
                                   wick_tflite_opcode opcode) {
  wick_draft_tensor *y = along_axis(d, node, opcode);
  wick_shape *shape = &y->file.shape;
  shape->rank--;
  for (int axis = node->attrs.axis; axis < shape->rank; axis++)
    shape->dims[axis] = shape->dims[axis + 1];
  return y;
}

static wick_draft_tensor *reduce(wick_draft *d, const wick_node *node, wick_tflite_opcode opcode) {
  return with_list(d, node, opcode, wick_list_axes(node->attrs.axes));
}

static wick_draft_tensor *slice(wick_draft *d, const wick_node *node, wick_tflite_opcode opcode) {
  const wick_attrs *attrs = &node->attrs;
  wick_shape lists[] = {{wick_rank(node)}, node->in[0]->type.shape, {wick_rank(node)}};
  enum { BEGIN, END, STEP };
  for (int axis = 0; axis < wick_rank(node); axis++)
    lists[STEP].dims[axis] = axis == attrs->axis ? attrs->step : 1;
  lists[BEGIN].dims[attrs->axis] = attrs->start;
  lists[END].dims[attrs->axis] = attrs->start + (attrs->length - 1) * attrs->step + 1;
  wick_draft_tensor *inputs[1 + WICK_COUNT(lists)] = {operand(d, node, 0)};
  for (size_t i = 0; i < WICK_COUNT(lists); i++)
    inputs[1 + i] = wick_draft_integers(d, lists[i].dims, lists[i].rank);
  wick_draft_tensor *y = result(d, node);
  wick_draft_add(d, node, opcode, inputs, WICK_COUNT(inputs), y);
  return y;
}

static wick_draft_tensor *pad(wick_draft *d, const wick_node *node, wick_tflite_opcode opcode) {
  int64_t amounts[2 * WICK_MAX_RANK];
  int count = 0;
  for (int axis = 0; axis < wick_rank(node); axis++) {
    amounts[count++] = node->attrs.before.dims[axis];
    amounts[count++] = node->attrs.after.dims[axis];
  }
  wick_tensor value = wick_tensor_new(d->ctx, node->type.dtype, WICK_SCALAR_SHAPE);
  wick_tensor_set(&value, 0, node->attrs.value);
  wick_draft_tensor *x = operand(d, node, 0), *pairs = wick_draft_integers(d, amounts, count);
  pairs->file.shape = WICK_SHAPE(wick_rank(node), 2);
  wick_draft_tensor *fill = wick_draft_constant(d, node, value, wick_draft_quant(node));
  wick_draft_tensor *y = result(d, node);
  wick_draft_add(d, node, opcode, WICK_DRAFT_INPUTS(x, pairs, fill), y);
  return y;
}

static wick_draft_tensor *permuted_operand(wick_draft *d, const wick_node *node, int index,
                                           wick_shape order) {
  const wick_node *x = node->in[index];
  if (WICK_IS(x, constant))
    return wick_draft_constant(d, node, wick_tensor_permute(d->ctx, x->attrs.tensor, order),
                               (wick_quant){0});
  wick_draft_tensor *upright = operand(d, node, index);
  wick_draft_tensor *axes = wick_draft_integers(d, order.dims, order.rank), *y = result(d, x);
  y->file.shape = wick_permuted(x->type.shape, order);
  wick_draft_add(d, node, WICK_TFLITE_OP_TRANSPOSE, WICK_DRAFT_INPUTS(upright, axes), y);
  return y;
}

/* Unless its second input is transposed, the kernel keeps a copy of that in the arena. */
static wick_draft_tensor *multiply(wick_draft *d, const wick_node *node,
                                   wick_tflite_opcode opcode) {
  wick_draft_tensor *x = operand(d, node, 0);
  wick_draft_tensor *transposed = permuted_operand(d, node, 1, WICK_SHAPE(0, 2, 1));
  wick_draft_tensor *y = result(d, node);
  wick_draft_add(d, node, opcode, WICK_DRAFT_INPUTS(x, transposed), y);
  return y;
}

static wick_draft_tensor *slide(wick_draft *d, const wick_node *node, wick_tflite_opcode opcode) {
  wick_draft_tensor *inputs[3];
  for (int i = 0; i < node->in_count; i++)
    inputs[i] = i == 1 ? permuted_operand(d, node, i, WICK_TO_NHWC) : operand(d, node, i);
  wick_draft_tensor *y = result(d, node);
  const wick_window *w = &node->attrs.window;
  wick_draft_add(d, node, opcode, inputs, (size_t)node->in_count, y)->options =
      (wick_tflite_new_options){.kernel = {w->kernel[0], w->kernel[1]},
                                .stride = {w->stride[0], w->stride[1]},
                                .dilation = {w->dilation[0], w->dilation[1]}};
  return y;
}

/* ---- Forms ---- */

static bool casts_to_number(const wick_node *node) {
  bool may_outgrow = node->type.dtype == WICK_I64 && wick_is_float(node->in[0]);
  return (NUMBERS & 1U << node->type.dtype) && !may_outgrow;
}

static bool fills_its_dtype(const wick_node *node) {
  wick_dtype dtype = node->type.dtype;
  return ((U8 | I8 | I16) & 1U << dtype) && node->attrs.low == (double)wick_dtype_min(dtype) &&
         node->attrs.high == (double)wick_dtype_max(dtype);
}

static bool has_few_parts(const wick_node *node) {
  return node->in_count <= WICK_MOST_CONCATENATED;
}

static bool has_few_axes(const wick_node *node) {
  return wick_list_axes(node->attrs.axes).rank <= WICK_MOST_REDUCED_AXES;
}

static bool is_along_last_axis(const wick_node *node) {
  return node->attrs.axis == wick_rank(node) - 1;
}

static bool is_plain_window(const wick_node *node) {
  const wick_window *w = &node->attrs.window;
  bool is_dilated = w->dilation[0] != 1 || w->dilation[1] != 1;
  return node->attrs.nhwc && !wick_has_padding(w) && (WICK_IS(node, conv) || !is_dilated);
}

#define ROW(op, opcode, ...)                                                                       \
  { &wick_op_##op, WICK_TFLITE_OP_##opcode, __VA_ARGS__ }
#define UNARY(op, opcode) ROW(op, opcode, F32, 5, plain)
#define BINARY(op, opcode, dtypes) ROW(op, opcode, dtypes, 4, plain)

static const builtin builtins[] = {
    ROW(quantize, QUANTIZE, F32, 5, quantize, fills_its_dtype),
    ROW(dequantize, DEQUANTIZE, U8 | I8 | I16, 5, dequantize),
    ROW(cast, CAST, NUMBERS | BOOL, 5, cast, casts_to_number),
    BINARY(add, ADD, F32 | I32),
    BINARY(sub, SUB, F32 | I32),
    BINARY(mul, MUL, F32 | I32),
    BINARY(div, DIV, F32),
    BINARY(floor_div, FLOOR_DIV, F32),
    BINARY(remainder, FLOOR_MOD, F32),
    BINARY(minimum, MINIMUM, NUMBERS),
    BINARY(maximum, MAXIMUM, NUMBERS),
    BINARY(eq, EQUAL, F32 | INDICES | BOOL),
    BINARY(ne, NOT_EQUAL, F32 | INDICES | BOOL),
    BINARY(lt, LESS, F32 | INDICES),
    BINARY(le, LESS_EQUAL, F32 | INDICES),
    BINARY(gt, GREATER, F32 | INDICES),
    BINARY(ge, GREATER_EQUAL, F32 | INDICES),
    BINARY(and, LOGICAL_AND, BOOL),
    BINARY(or, LOGICAL_OR, BOOL),
    ROW(not, LOGICAL_NOT, BOOL, 5, plain),
    ROW(where, SELECT_V2, F32 | I8 | I16, 4, plain),
    UNARY(neg, NEG),
    UNARY(abs, ABS),
    UNARY(ceil, CEIL),
    UNARY(floor, FLOOR),
    UNARY(round, ROUND),
    UNARY(exp, EXP),
    UNARY(log, LOG),
    UNARY(sqrt, SQRT),
    UNARY(rsqrt, RSQRT),
    UNARY(sin, SIN),
    UNARY(cos, COS),
    UNARY(tanh, TANH),
    UNARY(sigmoid, LOGISTIC),
    ROW(permute, TRANSPOSE, F32 | I8 | I16, 5, permute),
    ROW(slice, STRIDED_SLICE, NUMBERS | BOOL, 4, slice),
    ROW(concat, CONCATENATION, NUMBERS | BOOL, 4, plain, has_few_parts),
    ROW(pad, PADV2, NUMBERS, 4, pad),
    ROW(flip, REVERSE_V2, NUMBERS | U8 | BOOL, 4, along_axis),
    ROW(broadcast, BROADCAST_TO, NUMBERS | U8 | BOOL, 5, broadcast),
    ROW(take, GATHER, F32 | I8, 4, plain),
    ROW(sum, SUM, F32, 4, reduce, has_few_axes),
    ROW(mean, MEAN, F32, 4, reduce, has_few_axes),
    ROW(amax, REDUCE_MAX, F32, 4, reduce, has_few_axes),
    ROW(amin, REDUCE_MIN, F32, 4, reduce, has_few_axes),
    ROW(argmax, ARG_MAX, F32 | I8, 4, position),
    ROW(argmin, ARG_MIN, F32 | I8, 4, position),
    ROW(cumsum, CUMSUM, F32, 4, along_axis),
    ROW(softmax, SOFTMAX, F32, 4, plain, is_along_last_axis),
    ROW(log_softmax, LOG_SOFTMAX, F32, 4, plain, is_along_last_axis),
    ROW(matmul, BATCH_MATMUL, F32, 3, multiply),
    ROW(conv, CONV_2D, F32, 4, slide, is_plain_window),
    ROW(avg_pool, AVERAGE_POOL_2D, F32, 4, slide, is_plain_window),
    ROW(max_pool, MAX_POOL_2D, F32, 4, slide, is_plain_window),
};

static const builtin *builtin_for(const wick_node *node) {
  for (size_t i = 0; i < WICK_COUNT(builtins); i++)
    if (builtins[i].op == node->op)
      return &builtins[i];
  return NULL;
}

wick_builtin_verdict wick_judge_builtin(const wick_node *node) {
  const builtin *row = builtin_for(node);
  if (!row)
    return WICK_NO_BUILTIN;
  if (!(row->dtypes & 1U << data_dtype(node)))
    return WICK_BUILTIN_LACKS_DTYPE;
  if (wick_rank(node) > row->rank)
    return WICK_BUILTIN_LACKS_RANK;
  return !row->has_form || row->has_form(node) ? WICK_BUILTIN_FITS : WICK_BUILTIN_LACKS_FORM;
}

static const char *what_is_lacking(wick_context *ctx, const wick_node *node) {
  const char *name = node->op->name;
  switch (wick_judge_builtin(node)) {
  case WICK_BUILTIN_LACKS_DTYPE:
    return wick_format(ctx, "TFLite Micro has no %s of %s", name,
                       wick_dtype_name(data_dtype(node)));
  case WICK_BUILTIN_LACKS_RANK:
    return wick_format(ctx, "TFLite Micro's %s takes at most %d axes, not %d", name,
                       builtin_for(node)->rank, wick_rank(node));
  case WICK_BUILTIN_LACKS_FORM:
    return wick_format(ctx, "TFLite Micro has no such form of %s, from %s to %s", name,
                       wick_dtype_name(data_dtype(node)), wick_dtype_name(node->type.dtype));
  default: return wick_format(ctx, "Wick writes no builtin of TFLite Micro for %s", name);
  }
}

static _Noreturn void refuse(wick_context *ctx, const wick_node *node) {
  wick_placement why = wick_falls_back(node) ? node->placement : (wick_placement){0};
  wick_fail_at(ctx, node->origin, WICK_UNSUPPORTED,
               "a .tflite cannot hold this layer: it runs on the CPU%s, and %s; write a .pte%s%s",
               why.cause ? wick_format(ctx, " (%s)", why.cause) : "", what_is_lacking(ctx, node),
               why.cure ? ", or " : "", why.cure ? why.cure : "");
}

wick_draft_tensor *wick_draft_builtin(wick_draft *d, const wick_node *node) {
  if (wick_judge_builtin(node) != WICK_BUILTIN_FITS)
    refuse(d->ctx, node);
  const builtin *row = builtin_for(node);
  return row->emit(d, node, row->opcode);
}
