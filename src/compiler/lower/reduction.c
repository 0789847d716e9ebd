/* Reductions. Each run of adjacent axes is reduced as one. */
#include <math.h>

#include "base/text.h"
#include "compiler/lower/arithmetic.h"

enum { LONGEST_AXIS = 65536, SHORTEST_PART = 32, U55_LONGEST_ARGMAX = 127 };
static const double LARGEST_SUM = 0x1p30;

/* Takes the last run off `axes`. Gives `shape` as [before, run, after], and makes the run 1s. */
static wick_shape take_run(wick_shape *shape, wick_axes *axes) {
  int end = shape->rank;
  while (!(*axes & WICK_AXIS(end - 1)))
    end--;
  int first = end;
  while (first > 0 && (*axes & WICK_AXIS(first - 1) || shape->dims[first - 1] == 1))
    first--;
  wick_shape view =
      WICK_SHAPE(wick_elements_between(*shape, 0, first), wick_elements_between(*shape, first, end),
                 wick_elements_between(*shape, end, shape->rank));
  for (int axis = first; axis < end; axis++) {
    *axes &= ~WICK_AXIS(axis);
    shape->dims[axis] = 1;
  }
  return view;
}

/* Along the middle of `view`. The NPU reduces the last axis fastest. */
static wick_tosa_tensor *reduce_run(wick_lowerer *l, wick_tosa_opcode opcode, wick_tosa_tensor *x,
                                    wick_shape view) {
  int axis = view.dims[2] == 1 ? 2 : 1;
  bool has_run = x->shape.rank > 0 && x->shape.dims[x->shape.rank - 1] == view.dims[1];
  if (axis == 2 && has_run)
    axis = x->shape.rank - 1;
  else
    x = wick_lower_reshape(l, x, axis == 2 ? WICK_SHAPE(1, view.dims[0], view.dims[1]) : view);
  wick_shape shape = x->shape;
  shape.dims[axis] = 1;
  return WICK_TOSA_ADD_OP(l->tosa, opcode, &(wick_tosa_attributes){.axis = axis}, x->dtype, shape,
                          x);
}

/* Regroups `view` so that its run is at most `longest`, padding with `neutral` if it must. */
static wick_tosa_tensor *split_run(wick_lowerer *l, wick_tosa_tensor *x, wick_shape *view,
                                   int64_t longest, double neutral) {
  int64_t length = view->dims[1], part = WICK_MIN(longest, length);
  while (length % part)
    part--;
  if (part < length && part < longest / 8) {
    int64_t parts = (length + longest - 1) / longest;
    part = (length + parts - 1) / parts;
    int64_t padding[] = {0, 0, 0, parts * part - length, 0, 0};
    x = wick_lower_reshape(l, x, *view);
    length = view->dims[1] = parts * part;
    wick_tosa_tensor *amounts = wick_tosa_shape(l->tosa, padding, WICK_COUNT(padding));
    x = WICK_TOSA_ADD_OP(l->tosa, WICK_TOSA_PAD, NULL, x->dtype, *view, x, amounts,
                         wick_tosa_scalar(l->tosa, x->dtype, neutral));
  }
  *view = WICK_SHAPE(view->dims[0] * (length / part), part, view->dims[2]);
  return x;
}

static double neutral_of(wick_tosa_opcode opcode, const wick_tosa_tensor *x) {
  wick_dtype dtype = wick_tosa_storage(x->dtype);
  return opcode == WICK_TOSA_REDUCE_MAX   ? (double)wick_dtype_min(dtype)
         : opcode == WICK_TOSA_REDUCE_MIN ? (double)wick_dtype_max(dtype)
                                          : 0;
}

wick_tosa_tensor *wick_reduce_axes(wick_lowerer *l, wick_tosa_opcode opcode, wick_tosa_tensor *x,
                                   wick_axes axes) {
  int64_t longest = l->target->kind == WICK_TARGET_ETHOS_U ? LONGEST_AXIS : WICK_MAX_ELEMENTS;
  wick_shape shape = x->shape;
  while (axes)
    for (wick_shape run = take_run(&shape, &axes); run.dims[1] > 1;) {
      wick_shape part = run;
      if (run.dims[1] > longest)
        x = split_run(l, x, &part, longest, neutral_of(opcode, x));
      x = reduce_run(l, opcode, x, part);
      run.dims[1] = part.dims[0] / run.dims[0];
    }
  return wick_lower_reshape(l, x, shape);
}

wick_bounded wick_bounded_int32(wick_lowerer *l, wick_lowered x) {
  return (wick_bounded){wick_as_int32(l, x), wick_most_steps(x.quant)};
}

static double bound_of_sum(wick_bounded x, int64_t terms) {
  return fmin(x.bound * (double)terms, x.total_bound > 0 ? x.total_bound : INFINITY);
}

static wick_bounded make_room(wick_lowerer *l, wick_bounded x, int64_t terms) {
  int places = (int)ceil(log2(bound_of_sum(x, terms) / LARGEST_SUM));
  if (places <= 0)
    return x;
  wick_quant coarser = {WICK_I32, ldexpf(x.value.quant.scale, places)};
  return (wick_bounded){wick_converted(l, x.value, coarser), ceil(ldexp(x.bound, -places)),
                        ldexp(x.total_bound, -places)};
}

/* Vela merges the rescale that widens `x` into the sum only if no reshape comes between. */
static wick_tosa_tensor *reshape_source(wick_lowerer *l, wick_tosa_tensor *x, wick_shape view) {
  const wick_tosa_operator *op = x->producer;
  if (!op || op->opcode != WICK_TOSA_RESCALE || op->inputs.items[0]->dtype == WICK_TOSA_INT32 ||
      (view.dims[2] == 1 && x->shape.dims[x->shape.rank - 1] == view.dims[1]))
    return x;
  wick_tosa_tensor **in = op->inputs.items;
  if (view.dims[2] == 1)
    view = WICK_SHAPE(1, view.dims[0], view.dims[1]);
  return WICK_TOSA_ADD_OP(l->tosa, op->opcode, &op->attributes, x->dtype, view,
                          wick_lower_reshape(l, in[0], view), in[1], in[2], in[3], in[4]);
}

wick_bounded wick_sum_axes(wick_lowerer *l, wick_bounded x, wick_axes axes) {
  wick_shape shape = x.value.tensor->shape;
  while (axes)
    for (wick_shape run = take_run(&shape, &axes); run.dims[1] > 1;) {
      int64_t longest = (int64_t)fmin(fmax(LARGEST_SUM / x.bound, SHORTEST_PART), LONGEST_AXIS);
      wick_shape part = run;
      x.value.tensor = split_run(l, x.value.tensor, &part, longest, 0);
      x = make_room(l, x, part.dims[1]);
      x.value.tensor =
          reduce_run(l, WICK_TOSA_REDUCE_SUM, reshape_source(l, x.value.tensor, part), part);
      x.bound = bound_of_sum(x, part.dims[1]);
      run.dims[1] = part.dims[0] / run.dims[0];
    }
  x.value.tensor = wick_lower_reshape(l, x.value.tensor, shape);
  return x;
}

static const char *limit_reduce(wick_context *ctx, const wick_target *target,
                                const wick_node *node) {
  (void)target;
  if (wick_is_float(node) || node->type.dtype == WICK_I32)
    return NULL;
  return wick_format(ctx, "TOSA has no %s of %s; convert to int32 or float", node->op->name,
                     wick_dtype_name(node->type.dtype));
}

static wick_lowered lower_reduce(wick_lowerer *l, const wick_node *node) {
  wick_lowered x = wick_operand(l, node->in[0], node->quant.dtype);
  wick_tosa_opcode opcode = wick_lowering_of(node->op)->opcode;
  if (opcode == WICK_TOSA_REDUCE_ANY && x.tensor->dtype != WICK_TOSA_BOOL)
    opcode = WICK_TOSA_REDUCE_MAX;
  x.tensor = wick_reduce_axes(l, opcode, x.tensor, node->attrs.axes);
  return x;
}

static wick_lowered lower_sum(wick_lowerer *l, const wick_node *node) {
  double share = WICK_IS(node, mean) ? (double)wick_size(node) / (double)wick_size(node->in[0]) : 1;
  if (!wick_is_quantized(node)) {
    wick_tosa_tensor *sum = lower_reduce(l, node).tensor;
    return (wick_lowered){share == 1 ? sum : wick_apply_number(l, WICK_TOSA_MUL, sum, share)};
  }
  wick_lowered x = wick_operand(l, node->in[0], node->quant.dtype);
  x = wick_sum_axes(l, wick_bounded_int32(l, x), node->attrs.axes).value;
  x.quant.scale = (float)(x.quant.scale * share);
  return x;
}

/* Positions */

static const char *limit_position(wick_context *ctx, const wick_target *target,
                                  const wick_node *node) {
  const wick_node *x = node->in[0];
  if (!wick_is_float(x))
    return wick_format(ctx, "TOSA has no %s of %s; convert to float", node->op->name,
                       wick_dtype_name(x->type.dtype));
  bool is_counted =
      wick_has_u55_limits(target) || (WICK_IS(node, argmin) && wick_is_quantized_target(target));
  if (is_counted && wick_dim(x, node->attrs.axis) > INT16_MAX)
    return "this NPU finds a position among at most 32767 elements; search a shorter axis";
  return NULL;
}

/* Each element that equals the extreme offers its distance from the end, and the largest wins. */
static wick_tosa_tensor *find_extreme(wick_lowerer *l, const wick_node *node, wick_lowered x) {
  int axis = node->attrs.axis;
  int64_t length = x.tensor->shape.dims[axis];
  wick_lowered extreme = x;
  extreme.tensor =
      wick_reduce_axes(l, WICK_IS(node, argmax) ? WICK_TOSA_REDUCE_MAX : WICK_TOSA_REDUCE_MIN,
                       x.tensor, WICK_AXIS(axis));
  wick_lowered gap = wick_scaled_sum(l, WICK_TOSA_SUB, x, extreme);
  wick_lowered hits =
      wick_test_sign(l, wick_requantize(l, gap, (wick_quant){WICK_I8, x.quant.scale}), WICK_LEVEL);

  wick_shape along = x.tensor->shape;
  for (int i = 0; i < along.rank; i++)
    along.dims[i] = i == axis ? length : 1;
  wick_dtype dtype = length <= INT8_MAX ? WICK_I8 : WICK_I16;
  wick_tensor distances = wick_tensor_new(l->ctx, dtype, along);
  for (int64_t i = 0; i < length; i++)
    wick_tensor_set_int(&distances, i, length - i);
  wick_lowered offers = {wick_lower_constant(l, distances), WICK_WHOLE(dtype)};
  offers = wick_converted(l, wick_scaled_product(l, hits, offers), offers.quant);
  offers.tensor = wick_reduce_axes(l, WICK_TOSA_REDUCE_MAX, offers.tensor, WICK_AXIS(axis));
  wick_tosa_tensor *distance = wick_as_int32(l, offers).tensor;
  return wick_apply(l, WICK_TOSA_SUB, wick_number_like(l, distance, (double)length), distance);
}

static wick_lowered lower_position(wick_lowerer *l, const wick_node *node) {
  wick_lowered x = wick_operand(l, node->in[0], WICK_I16);
  wick_shape shape = x.tensor->shape;
  wick_shape view = take_run(&shape, &(wick_axes){WICK_AXIS(node->attrs.axis)});
  bool is_native = !wick_has_u55_limits(l->target) ||
                   (x.quant.dtype == WICK_I8 && view.dims[2] == 1 && view.dims[1] > 1 &&
                    view.dims[1] <= U55_LONGEST_ARGMAX && view.dims[0] <= LONGEST_AXIS);
  if (x.quant.scale != 0 && (WICK_IS(node, argmin) || !is_native))
    return (wick_lowered){find_extreme(l, node, x)};
  if (WICK_IS(node, argmin))
    x.tensor = wick_apply(l, WICK_TOSA_NEGATE, x.tensor, NULL);
  if (view.dims[2] == 1)
    view.rank = 2;
  x.tensor = wick_lower_reshape(l, x.tensor, view);
  view = view.rank == 2 ? WICK_SHAPE(view.dims[0]) : WICK_SHAPE(view.dims[0], view.dims[2]);
  x.tensor = WICK_TOSA_ADD_OP(l->tosa, WICK_TOSA_ARGMAX, &(wick_tosa_attributes){.axis = 1},
                              WICK_TOSA_INT32, view, x.tensor);
  return (wick_lowered){wick_lower_reshape(l, x.tensor, shape)};
}

const wick_lowering wick_lower_reduction[] = {
    {&wick_op_sum, lower_sum, limit_reduce, WICK_TOSA_REDUCE_SUM},
    {&wick_op_mean, lower_sum, limit_reduce, WICK_TOSA_REDUCE_SUM},
    {&wick_op_prod, lower_reduce, limit_reduce, WICK_TOSA_REDUCE_PRODUCT},
    {&wick_op_amax, lower_reduce, limit_reduce, WICK_TOSA_REDUCE_MAX},
    {&wick_op_amin, lower_reduce, limit_reduce, WICK_TOSA_REDUCE_MIN},
    {&wick_op_any, lower_reduce, NULL, WICK_TOSA_REDUCE_ANY},
    {&wick_op_argmax, lower_position, limit_position},
    {&wick_op_argmin, lower_position, limit_position},
    {0},
};
