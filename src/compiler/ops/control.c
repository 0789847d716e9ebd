/* Operators that hold other graphs, or have several results. */
#include "compiler/ops/support.h"

static wick_type infer_tuple(wick_context *ctx, const wick_node *node) {
  (void)ctx, (void)node;
  return (wick_type){WICK_BOOL, WICK_SHAPE(0)};
}

static bool have_same_types(wick_node *const *a, wick_node *const *b, size_t count) {
  for (size_t i = 0; i < count; i++)
    if (!wick_type_equal(a[i]->type, b[i]->type))
      return false;
  return true;
}

static bool takes(const wick_graph *body, wick_node *const *arguments, int count) {
  return body && body->inputs.count == (size_t)count &&
         have_same_types(body->inputs.items, arguments, (size_t)count);
}

static bool is_predicate(const wick_node *x) {
  return x->type.dtype == WICK_BOOL && wick_size(x) == 1;
}

static wick_type infer_cond(wick_context *ctx, const wick_node *node) {
  const wick_graph *body = node->attrs.body, *other = node->attrs.other;
  REQUIRE(node->in_count > 0 && is_predicate(node->in[0]), "one bool to choose by");
  REQUIRE(takes(body, node->in + 1, node->in_count - 1) &&
              takes(other, node->in + 1, node->in_count - 1),
          "branches that take its operands");
  REQUIRE(body->outputs.count == other->outputs.count &&
              have_same_types(body->outputs.items, other->outputs.items, body->outputs.count),
          "branches whose results have the same types");
  return infer_tuple(ctx, node);
}

static wick_type infer_while(wick_context *ctx, const wick_node *node) {
  const wick_graph *body = node->attrs.body, *test = node->attrs.other;
  REQUIRE(takes(body, node->in, node->in_count) && takes(test, node->in, node->in_count),
          "a body and a condition that take its operands");
  REQUIRE(test->outputs.count == 1 && is_predicate(test->outputs.items[0]),
          "a condition that gives one bool");
  REQUIRE(body->outputs.count <= (size_t)node->in_count &&
              have_same_types(body->outputs.items, node->in, body->outputs.count),
          "a body that keeps its values' types");
  return infer_tuple(ctx, node);
}

static wick_type infer_result(wick_context *ctx, const wick_node *node) {
  const wick_graph *body = node->in[0]->attrs.body;
  int64_t index = node->attrs.index;
  wick_type type = infer_declared(ctx, node);
  REQUIRE(wick_has(node->in[0], WICK_TUPLE) && is_amount(index), "a tuple and an index");
  REQUIRE(!body || ((size_t)index < body->outputs.count &&
                    wick_type_equal(body->outputs.items[index]->type, type)),
          "the type of that result");
  return type;
}

/* The body is written for one element of rank 0. */
static wick_type infer_function(wick_context *ctx, const wick_node *node) {
  const wick_graph *body = node->attrs.body;
  wick_type element = {node->in[0]->type.dtype, WICK_SCALAR_SHAPE};
  REQUIRE(body && body->inputs.count == 1 && body->outputs.count == 1 &&
              wick_type_equal(body->inputs.items[0]->type, element) &&
              wick_type_equal(body->outputs.items[0]->type, element),
          "a body from one element to one element");
  WICK_EACH_NODE(step, body)
    REQUIRE(wick_rank(step) == 0 && (wick_has(step, WICK_ELEMENTWISE) || WICK_IS(step, constant) ||
                                     WICK_IS(step, input) || WICK_IS(step, output)),
            "an elementwise body");
  return node->in[0]->type;
}

static wick_node *expand_function(wick_builder *b, const wick_node *node) {
  const wick_graph *body = node->attrs.body;
  wick_node **values = WICK_NEW(b->ctx, wick_node *, body->id_limit);
  WICK_EACH_NODE(step, body) {
    wick_node *operands[3];
    for (int i = 0; i < step->in_count; i++)
      operands[i] = wick_raise_rank(b, values[step->in[i]->id], wick_rank(node));
    values[step->id] = WICK_IS(step, input)    ? node->in[0]
                       : WICK_IS(step, output) ? operands[0]
                                               : wick_rebuild(b, step, operands, NULL);
  }
  return wick_broadcast(b, values[body->outputs.items[0]->id], node->type.shape);
}

const wick_op wick_op_result = {"result", 1, "index", 0, infer_result};
const wick_op wick_op_delegate = {"delegate", WICK_VARIADIC, "name", WICK_TUPLE, infer_tuple};
const wick_op wick_op_cond = {"cond", WICK_VARIADIC, "body other", WICK_TUPLE, infer_cond};
const wick_op wick_op_while = {"while", WICK_VARIADIC, "body other", WICK_TUPLE, infer_while};
const wick_op wick_op_function = {
    "function", 1, "body", WICK_ELEMENTWISE, infer_function, .expand = expand_function};

wick_node *wick_result(wick_builder *b, wick_node *tuple, int index, wick_type type) {
  return wick_build(b, &wick_op_result, &tuple, 1,
                    &(wick_attrs){.dtype = type.dtype, .shape = type.shape, .index = index});
}
