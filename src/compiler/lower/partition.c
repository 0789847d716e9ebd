/* The host, the NPU and any integer kernels beside it take turns, and every node runs in the first
 * turn that has its operands. That gives the fewest partitions, and no cycle among them. */
#include "compiler/lower/partition.h"

#include <stdlib.h>

#include "base/text.h"
#include "compiler/ir/joint.h"
#include "compiler/ir/quant.h"
#include "compiler/lower/lower.h"

/* A value in the host graph. Either form is made from the other when it is first wanted. */
typedef struct hosted {
  wick_node *real, *integer; /* a value that is not quantized is `real`, whatever its dtype */
  wick_quant quant;          /* of `integer` */
} hosted;

enum { HOST, DELEGATE, BESIDE, UNITS };

typedef struct partitioner {
  const wick_graph *graph;
  wick_builder b;
  const bool *is_integer;
  size_t *turns; /* by id; the remainder by UNITS says whose */
  hosted *values;
  const wick_callers *callers;
  int method;
  size_t first_number;
  size_t latest_npu_turn, earliest_npu_turn; /* so far, and from here on */
  wick_partitioning result;
  const wick_target *target; /* of the partition at hand */
} partitioner;

static bool is_called(const partitioner *p, const wick_node *node) {
  return wick_is_called(p->callers[node->id], p->method);
}

static wick_quant held_quant(const wick_node *node) {
  return node->integer_io ? wick_exposed_quant(node) : node->quant;
}

static wick_node *real_value(partitioner *p, const wick_node *x) {
  hosted *value = &p->values[x->id];
  if (!value->real)
    value->real = WICK_IS(x, constant) ? wick_rebuild(&p->b, x, NULL, NULL)
                                       : wick_dequantize(&p->b, value->integer, value->quant);
  return value->real;
}

static wick_node *integer_value(partitioner *p, const wick_node *x, wick_quant quant) {
  hosted *value = &p->values[x->id];
  if (WICK_IS(x, constant))
    return wick_constant(&p->b, wick_quantize_tensor(p->b.ctx, &x->attrs.tensor, quant));
  if (!wick_quant_equal(quant, value->quant))
    return wick_quantize(&p->b, real_value(p, x), quant);
  if (!value->integer)
    value->integer = wick_quantize(&p->b, value->real, quant);
  return value->integer;
}

static void define(partitioner *p, const wick_node *node, wick_node *value) {
  bool is_integer = p->is_integer[node->id];
  p->values[node->id] =
      (hosted){is_integer ? NULL : value, is_integer ? value : NULL, held_quant(node)};
}

static void run_on_cpu(partitioner *p, const wick_node *node) {
  bool is_integer = p->is_integer[node->id];
  wick_quant quant = held_quant(WICK_IS(node, write_back) ? node->in[0] : node);
  p->b.origin = node->origin;
  wick_node **operands = WICK_NEW(p->b.ctx, wick_node *, (size_t)node->in_count);
  for (int i = 0; i < node->in_count; i++)
    operands[i] = p->values[node->id].integer                ? p->values[node->id].integer
                  : is_integer && wick_is_float(node->in[i]) ? integer_value(p, node->in[i], quant)
                                                             : real_value(p, node->in[i]);
  wick_attrs attrs = node->attrs;
  if (is_integer) {
    attrs.dtype = quant.dtype;
    attrs.value = wick_quantize_value(attrs.value, quant);
    if (WICK_IS(node, state))
      attrs.tensor = wick_quantize_tensor(p->b.ctx, &attrs.tensor, quant);
  }
  wick_node *copy = wick_rebuild(&p->b, node, operands, &attrs);
  copy->quant = is_integer || !wick_is_float(node) ? quant : (wick_quant){0};
  define(p, node, copy);
}

/* A partition while it is being built. */
typedef struct draft {
  wick_lowerer l;
  wick_nodes arguments; /* the node behind each of the TOSA graph's inputs */
  wick_nodes exports;   /* the nodes that later turns read */
} draft;

/* Between the caller's integers and the graph's. Between u8 and i8 that flips one bit. A table does
 * it in one pass, sixteen channels at a time. */
static wick_tosa_tensor *convert_port(wick_lowerer *l, wick_lowered x, wick_quant to) {
  enum { ROW = 16 };
  wick_shape shape = x.tensor->shape;
  int64_t rows = wick_elements(shape) / ROW, width = rows % ROW ? 1 : ROW;
  if (to.scale == 0 || to.scale != x.quant.scale ||
      abs(to.zero_point - x.quant.zero_point) != 128 ||
      (to.dtype == WICK_U8) == (x.quant.dtype == WICK_U8) || wick_elements(shape) % ROW != 0 ||
      rows / width > WICK_NPU_AXIS)
    return wick_requantize(l, x, to);
  wick_tensor flipped = wick_tensor_new(l->ctx, WICK_I8, WICK_SHAPE(256));
  for (int i = 0; i < 256; i++)
    wick_tensor_set_int(&flipped, i, i);
  wick_tosa_tensor *y = wick_lower_reshape(l, x.tensor, WICK_SHAPE(1, rows / width, width, ROW));
  y = WICK_TOSA_ADD_OP(l->tosa, WICK_TOSA_TABLE, NULL, y->dtype, y->shape, y,
                       wick_lower_constant(l, flipped));
  return wick_lower_reshape(l, y, shape);
}

static void lower_members(const partitioner *p, draft *d, wick_nodes members) {
  wick_lowerer *l = &d->l;
  WICK_EACH(member, members) {
    wick_node *node = *member;
    for (int i = 0; i < node->in_count; i++) {
      wick_node *x = node->in[i];
      if (l->tensors[x->id] || WICK_IS(x, constant))
        continue;
      const char *name = wick_format(l->ctx, "input_%zu", d->arguments.count);
      wick_lowered given = {wick_tosa_input(l->tosa, name, wick_held_dtype(l, x), x->type.shape),
                            held_quant(x)};
      l->tosa->tag = node;
      l->tensors[x->id] = convert_port(l, given, x->quant);
      WICK_PUSH(l->ctx, &d->arguments, x);
    }
    wick_lower_node(l, node);
    bool is_exported = false;
    WICK_EACH(user, node->users)
      if (WICK_IS(*user, output) && (*user)->integer_io && is_called(p, *user)) {
        l->tensors[(*user)->id] =
            convert_port(l, (wick_lowered){l->tensors[node->id], node->quant}, held_quant(*user));
        WICK_PUSH(l->ctx, &d->exports, *user);
      } else {
        is_exported |= is_called(p, *user) && p->turns[(*user)->id] != p->turns[node->id];
      }
    if (is_exported)
      WICK_PUSH(l->ctx, &d->exports, node);
  }
}

/* By index. */
static const bool *find_read_tensors(const wick_tosa_graph *tosa) {
  bool *is_read = WICK_NEW(tosa->ctx, bool, tosa->tensors.count);
  WICK_EACH(op, tosa->operators)
    WICK_EACH(operand, (*op)->inputs)
      is_read[(*operand)->index] = true;
  return is_read;
}

/* What a delegate takes or gives for the value. A U55 has no bool. */
static wick_dtype passed_dtype(const partitioner *p, const wick_node *x) {
  if (x->type.dtype == WICK_BOOL && !p->target->limits->has_bools)
    return WICK_I8;
  return wick_is_quantized(x) ? held_quant(x).dtype : x->type.dtype;
}

static wick_node *argument(partitioner *p, const wick_node *x) {
  p->b.origin = x->origin;
  return wick_is_quantized(x) ? integer_value(p, x, held_quant(x))
                              : wick_cast(&p->b, real_value(p, x), passed_dtype(p, x));
}

/* The delegate is not given an input that nothing reads. */
static wick_node *call_partition(partitioner *p, const draft *d) {
  wick_tosa_graph *tosa = d->l.tosa;
  wick_tosa_prune(tosa);
  const bool *is_read = find_read_tensors(tosa);
  wick_nodes arguments = {0}, operands = {0};
  wick_tosa_tensors inputs = {0};
  for (size_t i = 0; i < tosa->inputs.count; i++)
    if (is_read[tosa->inputs.items[i]->index]) {
      WICK_PUSH(p->b.ctx, &arguments, d->arguments.items[i]);
      WICK_PUSH(p->b.ctx, &inputs, tosa->inputs.items[i]);
      WICK_PUSH(p->b.ctx, &operands, argument(p, d->arguments.items[i]));
    }
  tosa->inputs = inputs;
  wick_tosa_prune(tosa);

  p->b.origin = NULL;
  wick_attrs attrs = {
      wick_format(p->b.ctx, "partition_%zu", p->first_number + p->result.partitions.count)};
  wick_node *delegate =
      wick_build(&p->b, &wick_op_delegate, operands.items, (int)operands.count, &attrs);
  WICK_PUSH(p->b.ctx, &p->result.partitions,
            (wick_partition){tosa, d->l.tensors, delegate, arguments, p->target, p->method});
  return delegate;
}

/* Each output must be a tensor of its own. An export that is an input, or another export,
 * under a new shape or scale is left to the host. */
static void run_as_partition(partitioner *p, wick_nodes members, const wick_target *target) {
  p->target = target;
  wick_context *ctx = p->b.ctx;
  draft d = {{ctx, target, wick_tosa_graph_new(ctx),
              WICK_NEW(ctx, wick_tosa_tensor *, p->graph->id_limit)}};
  lower_members(p, &d, members);
  wick_tosa_graph *tosa = d.l.tosa;
  /* The ports are the inputs, then the outputs. By index, each tensor has its place among them,
   * from 1, which serves for all that only reshape it. */
  size_t *port_of = WICK_NEW(ctx, size_t, tosa->tensors.count), ports = 0;
  WICK_EACH(input, tosa->inputs)
    port_of[(*input)->index] = ++ports;
  size_t inputs = ports, *places = WICK_NEW(ctx, size_t, d.exports.count);
  for (size_t i = 0; i < d.exports.count; i++) {
    wick_tosa_tensor *tensor = d.l.tensors[d.exports.items[i]->id];
    if (tensor->data)
      continue;
    size_t *port = &port_of[wick_behind_reshapes(tensor)->index];
    if (!*port) {
      *port = ++ports;
      wick_tosa_output(tosa, tensor);
    }
    places[i] = *port - 1;
  }
  wick_node *delegate = ports > inputs ? call_partition(p, &d) : NULL;
  wick_node **values = WICK_NEW(ctx, wick_node *, ports);
  WICK_EACH(node, d.exports) {
    wick_tosa_tensor *tensor = d.l.tensors[(*node)->id];
    size_t place = places[node - d.exports.items];
    wick_type type = {passed_dtype(p, *node), tensor->shape};
    p->b.origin = (*node)->origin;
    if (!tensor->data && !values[place])
      values[place] = place < inputs ? argument(p, d.arguments.items[place])
                                     : wick_result(&p->b, delegate, (int)(place - inputs), type);
    wick_node *value = tensor->data ? wick_constant(&p->b, wick_tosa_view(tensor)) : values[place];
    if ((*node)->type.dtype == WICK_BOOL)
      value = wick_cast(&p->b, value, WICK_BOOL);
    define(p, *node, wick_reshape(&p->b, value, (*node)->type.shape));
  }
}

static size_t first_turn(partitioner *p, const wick_node *node) {
  bool on_npu = wick_is_delegated(node);
  if (on_npu && node->placement.starts_partition)
    p->earliest_npu_turn = p->latest_npu_turn + 1;
  size_t turn = on_npu ? p->earliest_npu_turn : 0;
  for (int i = 0; i < node->in_count; i++)
    turn = WICK_MAX(turn, p->turns[node->in[i]->id]);
  size_t unit = !on_npu ? HOST : node->placement.is_beside_npu ? BESIDE : DELEGATE;
  turn += (unit + UNITS - turn % UNITS) % UNITS;
  if (on_npu)
    p->latest_npu_turn = WICK_MAX(p->latest_npu_turn, turn);
  return turn;
}

wick_partitioning wick_partition_graph(wick_context *ctx, const wick_graph *graph, int method,
                                       size_t first_number) {
  partitioner p = {graph,
                   wick_builder_at_end(wick_graph_new(ctx)),
                   wick_find_integer_values(ctx, graph),
                   WICK_NEW(ctx, size_t, graph->id_limit),
                   WICK_NEW(ctx, hosted, graph->id_limit),
                   wick_find_callers(ctx, graph),
                   method,
                   first_number};
  p.result.host = p.b.graph;
  p.result.host->target = graph->target;
  WICK_EACH(input, graph->inputs)
    if (is_called(&p, *input))
      run_on_cpu(&p, *input);

  WICK_LIST(wick_nodes) turns = {0};
  WICK_EACH_NODE(node, graph) {
    if (!is_called(&p, node))
      continue;
    size_t turn = p.turns[node->id] = first_turn(&p, node);
    while (turns.count <= turn)
      WICK_PUSH(ctx, &turns, (wick_nodes){0});
    if (wick_computes(node) || WICK_IS(node, state))
      WICK_PUSH(ctx, &turns.items[turn], node);
  }
  for (size_t turn = 0; turn < turns.count; turn++)
    if (turn % UNITS == HOST)
      WICK_EACH(node, turns.items[turn])
        run_on_cpu(&p, *node);
    else if (turns.items[turn].count)
      run_as_partition(&p, turns.items[turn],
                       turn % UNITS == BESIDE ? graph->target->beside : graph->target);

  WICK_EACH_NODE(node, graph)
    if (WICK_IS(node, write_back) && is_called(&p, node))
      run_on_cpu(&p, node);
  WICK_EACH(output, graph->outputs)
    if (is_called(&p, *output))
      run_on_cpu(&p, *output);
  return p.result;
}
