/* as_strided() addresses memory, of which the IR knows nothing. The operand's recorded layout tells
 * which of its elements each address holds. */
#include "compiler/import/torch/importer.h"
#include "compiler/ir/compose.h"

/* The address of each element, in order. */
static int64_t *addresses(wick_aten_call *call, wick_strided_type layout) {
  wick_scope *scope = call->args->scope;
  int64_t count = wick_elements(layout.type.shape);
  int64_t *result = WICK_NEW(scope->importer->scratch, int64_t, (size_t)count);
  bool valid = layout.offset >= 0 && layout.offset <= WICK_MAX_ELEMENTS;
  for (int axis = 0; axis < layout.strides.rank; axis++)
    valid &= layout.strides.dims[axis] >= 0 && layout.strides.dims[axis] <= WICK_MAX_ELEMENTS;
  if (!valid)
    WICK_REFUSE(scope, "as_strided() needs strides and an offset that are known at compile time");
  for (int64_t i = 0; i < count; i++) {
    result[i] = layout.offset;
    for (int64_t axis = layout.strides.rank, rest = i; axis-- > 0;) {
      result[i] += rest % layout.type.shape.dims[axis] * layout.strides.dims[axis];
      rest /= layout.type.shape.dims[axis];
    }
  }
  return result;
}

/* The flat indices into `x` of a view of that shape; NULL if they are simply all, in order. */
static wick_node *view_indices(wick_aten_call *call, const wick_node *x, wick_shape shape) {
  wick_scope *scope = call->args->scope;
  const wick_pt2_arg *self = wick_find_arg(call->args->node, "self");
  wick_ints strides = wick_aten_ints(call, "stride");
  if (self->kind != WICK_PT2_TENSOR || strides.count != (size_t)shape.rank)
    wick_import_damaged(scope, "as_strided() has the wrong arguments");
  wick_strided_type source = wick_scope_layout(scope, self->text);
  if (!wick_shape_equal(source.type.shape, x->type.shape))
    wick_import_damaged(scope, "a tensor is not of its recorded shape");
  wick_strided_type view = {
      {WICK_I32, shape}, {shape.rank}, wick_aten_int(call, "storage_offset", source.offset)};
  for (int axis = 0; axis < shape.rank; axis++)
    view.strides.dims[axis] = strides.items[axis];
  wick_aten_ignore(call, "size");

  const int64_t *held = addresses(call, source), *wanted = addresses(call, view);
  int64_t end = wick_size(x) ? held[wick_size(x) - 1] + 1 : 0;
  if (end > WICK_MAX_ELEMENTS)
    wick_import_damaged(scope, "a tensor's strides are too large");
  int32_t *number_at = WICK_NEW(scope->importer->scratch, int32_t, (size_t)end); /* from 1 */
  for (int64_t i = 0; i < wick_size(x); i++)
    number_at[held[i]] = (int32_t)i + 1;

  wick_tensor indices = wick_zeroed(call->b, WICK_I32, WICK_SHAPE(wick_elements(shape)));
  bool in_order = wick_elements(shape) == wick_size(x);
  for (int64_t i = 0; i < wick_elements(shape); i++) {
    if (wanted[i] >= end || !number_at[wanted[i]])
      WICK_REFUSE(scope, "as_strided() reaches memory outside its operand; apply it to the whole "
                         "tensor instead of a view");
    wick_tensor_set_int(&indices, i, number_at[wanted[i]] - 1);
    in_order &= number_at[wanted[i]] - 1 == i;
  }
  return in_order ? NULL : wick_constant(call->b, indices);
}

static wick_node *as_strided(wick_aten_call *call) {
  wick_node *x = wick_aten_tensor(call, "self");
  wick_node *indices = view_indices(call, x, call->types[0].shape);
  if (indices)
    x = wick_take(call->b, wick_flatten(call->b, x), indices, 0);
  return wick_reshape(call->b, x, call->types[0].shape);
}

static wick_node *as_strided_scatter(wick_aten_call *call) {
  wick_node *x = wick_aten_tensor(call, "self");
  wick_node *values = wick_aten_operand(call, "src", x->type.dtype);
  wick_node *indices = view_indices(call, x, values->type.shape);
  values = wick_flatten(call->b, values);
  if (indices)
    values = wick_put(call->b, wick_flatten(call->b, x), indices, values, 0, false);
  return wick_reshape(call->b, values, x->type.shape);
}

const wick_aten_op wick_strided_family[] = {
    {"as_strided", as_strided, .aliasing = WICK_ALIASES},
    {"as_strided_scatter", as_strided_scatter},
    {0},
};
