/* Numbers that a model computes. Those that follow from shapes have formulas, and need no nodes.
 * Those that item() takes from data become tensors of rank 0. */
#include "base/text.h"
#include "compiler/import/torch/importer.h"
#include "compiler/ir/compose.h"

static const struct {
  const char *target;
  const wick_op *op;
} arithmetic[] = {
    {"_operator.add", &wick_op_add},       {"_operator.sub", &wick_op_sub},
    {"_operator.mul", &wick_op_mul},       {"_operator.truediv", &wick_op_div},
    {"_operator.mod", &wick_op_remainder}, {"_operator.floordiv", &wick_op_floor_div},
    {"_operator.pow", &wick_op_pow},       {"_operator.neg", &wick_op_neg},
    {"_operator.eq", &wick_op_eq},         {"_operator.ne", &wick_op_ne},
    {"_operator.lt", &wick_op_lt},         {"_operator.le", &wick_op_le},
    {"_operator.gt", &wick_op_gt},         {"_operator.ge", &wick_op_ge},
    {"_operator.and_", &wick_op_and},      {"_operator.or_", &wick_op_or},
    {"torch.sym_max", &wick_op_maximum},   {"torch.sym_min", &wick_op_minimum},
    {"torch.sym_not", &wick_op_not},       {"torch._sym_sqrt", &wick_op_sqrt},
};

/* These only change the type. */
static const char *const conversions[] = {"aten.item.default", "aten._local_scalar_dense.default",
                                          "torch.sym_float", "torch.sym_int", "math.trunc"};

wick_node *wick_number_constant(wick_builder *b, wick_pt2_arg number, wick_dtype dtype) {
  wick_tensor scalar = wick_zeroed(b, dtype, WICK_SCALAR_SHAPE);
  if (number.kind == WICK_PT2_FLOAT)
    wick_tensor_set(&scalar, 0, number.real);
  else
    wick_tensor_set_int(&scalar, 0, number.integer);
  return wick_constant(b, scalar);
}

static wick_node *compute(wick_scope *scope, const wick_op *op, wick_pt2_args args,
                          wick_dtype result) {
  wick_builder *b = scope->b;
  wick_node *x = wick_scope_value(scope, &args.items[0]);
  if (op->operands == 1)
    return wick_unary(b, op, wick_cast(b, x, result));
  wick_node *y = wick_scope_value(scope, &args.items[1]);
  wick_dtype dtype = x->type.dtype == y->type.dtype ? x->type.dtype : WICK_I64;
  if (result == WICK_F32 || wick_is_float(x) || wick_is_float(y))
    dtype = WICK_F32;
  x = wick_cast(b, x, dtype);
  y = wick_cast(b, y, dtype);
  return op == &wick_op_remainder ? wick_floored_remainder(b, x, y) : wick_binary(b, op, x, y);
}

static wick_node *number_from_data(wick_scope *scope, const wick_pt2_node *node, wick_dtype dtype) {
  for (size_t i = 0; i < WICK_COUNT(conversions); i++)
    if (wick_same(node->origin.op, conversions[i]) && node->inputs.count == 1)
      return wick_reshape(scope->b, wick_scope_value(scope, node->inputs.items), WICK_SCALAR_SHAPE);
  for (size_t i = 0; i < WICK_COUNT(arithmetic); i++)
    if (wick_same(node->origin.op, arithmetic[i].target) &&
        node->inputs.count == (size_t)arithmetic[i].op->operands)
      return compute(scope, arithmetic[i].op, node->inputs, dtype);
  WICK_REFUSE(scope, "%s is not supported on a number from item(); compute it with tensors",
              node->origin.op);
}

void wick_import_number(wick_scope *scope, const wick_pt2_node *node) {
  const wick_pt2_arg *name = &node->outputs.items[0];
  if (wick_scope_resolve(scope, name).kind != WICK_PT2_SYMBOL)
    return;
  wick_dtype dtype = wick_scope_type(scope, name).dtype;
  wick_scope_bind_fresh(scope, name,
                        wick_cast(scope->b, number_from_data(scope, node, dtype), dtype));
}

/* A select or a slice at such a position, as in `ring[head] = x`, names its rows by index. */

typedef struct rows {
  wick_node *x, *indices;
  int axis;
} rows;

/* `part` is the shape of the rows, which lacks their axis after a select. */
static rows find_rows(wick_aten_call *call, wick_shape part) {
  wick_builder *b = call->b;
  wick_node *x = wick_aten_tensor(call, "self");
  int64_t axis = wick_aten_int(call, "dim", 0), step = wick_aten_int(call, "step", 1);
  axis += axis < 0 ? wick_rank(x) : 0;
  if (axis < 0 || axis >= wick_rank(x) || step < 1 || step > WICK_MAX_ELEMENTS)
    wick_import_damaged(call->args->scope, "an axis or a step is out of range");
  wick_aten_ignore(call, "end length");

  int64_t count = part.rank == wick_rank(x) ? part.dims[axis] : 1;
  wick_node *start =
      wick_reshape(b, wick_aten_operand(call, "index|start", WICK_I64), WICK_SHAPE(1));
  /* A start below zero counts from the end, and one past the end stays an error. */
  wick_node *from_end = wick_with_scalar(b, &wick_op_add, start, (double)wick_dim(x, (int)axis));
  start = wick_where(b, wick_with_scalar(b, &wick_op_lt, start, 0), from_end, start);
  if (count != 1)
    start = wick_add(b, start, wick_ramp(b, WICK_I64, count, 0, step));
  return (rows){x, start, (int)axis};
}

static wick_node *take_rows(wick_aten_call *call) {
  rows r = find_rows(call, call->types[0].shape);
  return wick_reshape(call->b, wick_take(call->b, r.x, r.indices, r.axis), call->types[0].shape);
}

static wick_node *put_rows(wick_aten_call *call) {
  wick_node *part = wick_aten_operand(call, "src", call->types[0].dtype);
  rows r = find_rows(call, part->type.shape);
  wick_shape shape = r.x->type.shape;
  shape.dims[r.axis] = wick_size(r.indices);
  return wick_put(call->b, r.x, r.indices, wick_reshape(call->b, part, shape), r.axis, false);
}

const wick_aten_op *wick_positioned_by_data(wick_aten_call *call, const char *name) {
  static const wick_aten_op ops[] = {{"select", take_rows},
                                     {"narrow", take_rows},
                                     {"slice", take_rows},
                                     {"select_scatter", put_rows},
                                     {"slice_scatter", put_rows}};
  for (size_t i = 0; i < WICK_COUNT(ops); i++)
    if (wick_same(name, ops[i].names) && wick_aten_is_tensor(call, "index|start"))
      return &ops[i];
  return NULL;
}
