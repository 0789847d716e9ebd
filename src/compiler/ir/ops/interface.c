/* Where values enter and leave a graph, and mutation before it is functionalized. */
#include <string.h>

#include "compiler/ir/ops/support.h"
#include "compiler/policy/policy.h"

static wick_type infer_port(wick_context *ctx, const wick_node *node) {
  wick_type type = node->in_count ? node->in[0]->type : infer_declared(ctx, node);
  REQUIRE(!node->attrs.nhwc || type.shape.rank == 4, "four axes to have its channels last");
  return type;
}

static wick_type infer_tensor(wick_context *ctx, const wick_node *node) {
  REQUIRE(node->attrs.tensor.data != NULL, "a tensor");
  return node->attrs.tensor.type;
}

static wick_type infer_store(wick_context *ctx, const wick_node *node) {
  REQUIRE(wick_type_equal(node->in[0]->type, node->in[1]->type), "operands of one type");
  return node->in[0]->type;
}

static wick_type infer_write_back(wick_context *ctx, const wick_node *node) {
  REQUIRE(WICK_IS(node->in[0], state) || WICK_IS(node->in[0], input), "a state or an input");
  return infer_store(ctx, node);
}

static bool call_copy(wick_call *call, const wick_node *node) {
  return wick_call_kernel(call, "aten::clone.out", "vnr", node->in[0]);
}

static wick_bound bound_constant(wick_context *ctx, const wick_node *node,
                                 const wick_bound *bounds) {
  (void)ctx, (void)bounds;
  return wick_bound_of_tensor(&node->attrs.tensor);
}

/* Integers cannot hold a mask, so it saturates. The CPU gives it its true value. */
static wick_range need_of_output(const wick_demand *demand, const wick_node *node, int index) {
  const wick_node *x = node->in[0];
  bool saturates = node->integer_io || wick_is_delegated(x);
  while (wick_has(x, WICK_VIEW))
    x = x->in[0];
  bool is_mask = WICK_IS(x, where) || demand->extremes[x->id].all.low <= WICK_SURE_MASK;
  return saturates && is_mask ? wick_need_unmasked(demand, node, index) : WICK_ALL_VALUES;
}

const wick_op wick_op_input = {"input", 0, "name nhwc narrowed", WICK_PINNED, infer_port};
const wick_op wick_op_output = {"output",        1,
                                "name nhwc tie", WICK_PINNED,
                                infer_port,      .rules = {wick_within_operands, need_of_output}};
const wick_op wick_op_constant = {
    "constant", 0, "name tensor", 0, infer_tensor, .rules = {bound_constant}};
const wick_op wick_op_state = {"state", 0, "name tensor", 0, infer_tensor};
const wick_op wick_op_write_back = {
    "write_back", 2, "", WICK_PINNED, infer_write_back, .rules = {wick_within_operands}};
const wick_op wick_op_copy = {"copy", 1, "", 0, infer_like_operand, call_copy};
const wick_op wick_op_store = {"store", 2, "", WICK_PINNED, infer_store};

wick_node *wick_input(wick_builder *b, const char *name, wick_type type) {
  return wick_build(b, &wick_op_input, NULL, 0, &(wick_attrs){name, type.dtype, type.shape});
}

wick_node *wick_output(wick_builder *b, const char *name, wick_node *x) {
  return wick_build(b, &wick_op_output, &x, 1, &(wick_attrs){name});
}

wick_node *wick_constant(wick_builder *b, wick_tensor tensor) {
  return wick_build(b, &wick_op_constant, NULL, 0, &(wick_attrs){.tensor = tensor});
}

wick_node *wick_filled(wick_builder *b, wick_type type, double value) {
  wick_tensor tensor = wick_zeroed(b, type.dtype, type.shape);
  for (int64_t i = 0, count = wick_elements(type.shape); i < count; i++)
    wick_tensor_set(&tensor, i, value);
  return wick_constant(b, tensor);
}

wick_node *wick_scalar_like(wick_builder *b, const wick_node *x, double value) {
  wick_type type = x->type;
  for (int axis = 0; axis < type.shape.rank; axis++)
    type.shape.dims[axis] = 1;
  return wick_filled(b, type, value);
}

bool wick_is_uniform(const wick_node *x, double *value) {
  if (!WICK_IS(x, constant) || wick_size(x) == 0)
    return false;
  const char *data = x->attrs.tensor.data;
  size_t element = wick_dtype_size(x->type.dtype);
  if (memcmp(data, data + element, wick_type_bytes(x->type) - element) != 0)
    return false;
  *value = wick_tensor_get(&x->attrs.tensor, 0);
  return true;
}

bool wick_is_all(const wick_node *x, double value) {
  double actual;
  return wick_is_uniform(x, &actual) && actual == value;
}

bool wick_is_finite_constant(const wick_node *x) {
  if (!WICK_IS(x, constant))
    return false;
  for (int64_t i = 0, count = wick_size(x); i < count; i++)
    if (!isfinite(wick_tensor_get(&x->attrs.tensor, i)))
      return false;
  return true;
}

bool wick_same_constant(const wick_node *a, const wick_node *b) {
  return WICK_IS(a, constant) && WICK_IS(b, constant) && wick_type_equal(a->type, b->type) &&
         memcmp(a->attrs.tensor.data, b->attrs.tensor.data, wick_type_bytes(a->type)) == 0;
}

wick_node *wick_state(wick_builder *b, const char *name, wick_tensor initial) {
  return wick_build(b, &wick_op_state, NULL, 0, &(wick_attrs){name, .tensor = initial});
}

wick_node *wick_write_back(wick_builder *b, wick_node *target, wick_node *x) {
  return wick_build(b, &wick_op_write_back, WICK_OPERANDS(target, x), NULL);
}

wick_node *wick_copy(wick_builder *b, wick_node *x) {
  return wick_build(b, &wick_op_copy, &x, 1, NULL);
}

wick_node *wick_store(wick_builder *b, wick_node *target, wick_node *x) {
  return wick_build(b, &wick_op_store, WICK_OPERANDS(target, x), NULL);
}

bool wick_is_imperative(const wick_graph *graph) {
  WICK_EACH_NODE(node, graph)
    if (WICK_IS(node, copy) || WICK_IS(node, store))
      return true;
  return false;
}
