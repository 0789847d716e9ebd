/* Control flow and resource variables. The NPU cannot jump, so a loop is unrolled while its
 * condition is known, and both branches of a quantized model are computed. */
#include "base/text.h"
#include "compiler/import/tflite/importer.h"
#include "compiler/ir/evaluate.h"

enum { MOST_UNROLLED_OPERATORS = 8192 };

/* ---- Resource variables ---- */

static wick_node *var_handle(wick_tfl_call *call) {
  enum { CONTAINER, SHARED_NAME };
  wick_tfl_importer *importer = call->scope->importer;
  const char *container = wick_fb_string(&importer->model->fb, call->op->options, CONTAINER);
  const char *name = wick_fb_string(&importer->model->fb, call->op->options, SHARED_NAME);
  if (importer->model->fb.damaged)
    wick_tflite_damaged(importer->ctx, importer->model);
  if (*container || !*name)
    name = wick_format(importer->ctx, "%.256s:%.256s", container, name);
  call->scope->values[wick_tfl_output(call, 0)->index] =
      (wick_tfl_value){.variable = wick_tfl_variable_named(importer, name)};
  return NULL;
}

static wick_tfl_variable *variable_for(wick_tfl_call *call, const wick_tflite_tensor *tensor) {
  wick_tfl_variable *variable = wick_tfl_value_of(call->scope, wick_tfl_input(call, 0)).variable;
  wick_expect(call->b, variable != NULL);
  variable->form = variable->form ? variable->form : tensor;
  return variable;
}

static wick_node *read_variable(wick_tfl_call *call) {
  const wick_tflite_tensor *result = wick_tfl_output(call, 0);
  wick_tfl_variable *variable = variable_for(call, result);
  wick_node *x = wick_tfl_read(call->scope->importer, call->scope->frame, variable);
  return wick_tfl_copy_bytes(call->b, x, variable->form, result);
}

static wick_node *assign_variable(wick_tfl_call *call) {
  const wick_tflite_tensor *source = wick_tfl_input(call, 1);
  wick_tfl_variable *variable = variable_for(call, source);
  wick_node *x = wick_tfl_copy_bytes(call->b, wick_tfl_operand(call, 1), source, variable->form);
  wick_tfl_write(call->scope->importer, call->scope->frame, variable, x);
  return NULL;
}

/* ---- Subgraphs ---- */

static const wick_tflite_subgraph *subgraph_at(const wick_tfl_call *call, unsigned field,
                                               size_t inputs, size_t outputs) {
  const wick_tflite_model *model = call->scope->importer->model;
  int32_t index = wick_tfl_int_option(call, field, 0);
  wick_expect(call->b, index > 0 && (size_t)index < model->subgraphs.count);
  const wick_tflite_subgraph *subgraph = &model->subgraphs.items[index];
  wick_expect(call->b, subgraph->inputs.count == inputs && subgraph->outputs.count == outputs);
  return subgraph;
}

static wick_tfl_frame new_frame(const wick_tfl_call *call, wick_tfl_role role) {
  wick_tfl_frame frame = {role, wick_builder_at_end(wick_graph_new(call->b->ctx))};
  frame.b.origin = call->b->origin;
  return frame;
}

static wick_node *call_once(wick_tfl_call *call) {
  wick_tfl_importer *importer = call->scope->importer;
  const wick_tflite_subgraph *subgraph = subgraph_at(call, 0, 0, 0);
  bool *has_run = &importer->has_run[subgraph - importer->model->subgraphs.items];
  if (*has_run)
    return NULL;
  *has_run = true;
  wick_tfl_frame frame = new_frame(call, WICK_TFL_INITIALISER);
  wick_tfl_inline(importer, &frame, subgraph, NULL);
  WICK_EACH(value, frame.written)
    *value = *value ? wick_output(&frame.b, "initial", *value) : NULL;
  wick_rewrite(frame.b.graph, wick_fold_rule);
  WICK_EACH(variable, importer->variables) {
    const wick_node *output = wick_tfl_slot(frame.written, *variable);
    if (!output)
      continue;
    if (importer->depth > 1 || (*variable)->is_state || !WICK_IS(output->in[0], constant) ||
        wick_tfl_slot(call->scope->frame->written, *variable))
      wick_refuse(call->b, wick_format(call->b->ctx, "initialising '%s' so", (*variable)->name),
                  "give it a constant, at the start of the main subgraph");
    (*variable)->initial = output->in[0]->attrs.tensor;
  }
  return NULL;
}

/* Values, with the tensors whose bytes they stand for. */
typedef struct values {
  wick_tfl_value *items;
  const wick_tflite_tensor *const *tensors;
  size_t count;
} values;

static values new_values(const wick_tfl_call *call, const wick_tflite_tensor *const *tensors,
                         size_t count) {
  return (values){WICK_NEW(call->scope->importer->scratch, wick_tfl_value, count), tensors, count};
}

static values operands_from(wick_tfl_call *call, size_t first) {
  wick_expect(call->b, call->op->inputs.count > 0);
  values all = new_values(call, call->op->inputs.items + first, call->op->inputs.count - first);
  for (size_t i = 0; i < all.count; i++)
    all.items[i] = wick_tfl_value_of(call->scope, wick_tfl_input(call, first + i));
  return all;
}

static values copy_to(const wick_tfl_call *call, wick_builder *b, values from,
                      wick_tflite_tensors to) {
  values copies = new_values(call, to.items, to.count);
  for (size_t i = 0; i < copies.count; i++) {
    wick_node *x = from.items[i].node;
    wick_expect(b, to.items[i] && from.tensors[i]->type == to.items[i]->type);
    copies.items[i] = from.items[i];
    if (x)
      copies.items[i].node = wick_tfl_copy_bytes(b, x, from.tensors[i], to.items[i]);
    if (copies.items[i].node != x)
      copies.items[i].stored = NULL;
  }
  return copies;
}

static values apply(const wick_tfl_call *call, wick_tfl_frame *frame,
                    const wick_tflite_subgraph *subgraph, values arguments) {
  arguments = copy_to(call, &frame->b, arguments, subgraph->inputs);
  return (values){wick_tfl_inline(call->scope->importer, frame, subgraph, arguments.items),
                  subgraph->outputs.items, subgraph->outputs.count};
}

static wick_node *define_all(wick_tfl_call *call, values results) {
  results = copy_to(call, call->b, results, call->op->outputs);
  for (size_t i = 0; i < results.count; i++)
    if (results.items[i].node)
      wick_tfl_define(call, i, results.items[i].node);
    else
      call->scope->values[wick_tfl_output(call, i)->index] = results.items[i];
  return NULL;
}

static wick_node *predicate_of(wick_builder *b, wick_tfl_value value) {
  wick_expect(b, value.node && value.node->type.dtype == WICK_BOOL && wick_size(value.node) == 1);
  return value.node;
}

/* ---- Bodies of `cond` and `while` nodes ---- */

typedef struct body {
  wick_tfl_frame frame;
  values results;
} body;

static bool is_passed(wick_tfl_value operand, bool is_carried) {
  return operand.node && (is_carried || !WICK_IS(operand.node, constant));
}

/* Constants that do not change move into the body, where its operators can see them. */
static body build_body(const wick_tfl_call *call, const wick_tflite_subgraph *subgraph,
                       values operands, bool is_carried) {
  body built = {new_frame(call, WICK_TFL_BODY)};
  wick_builder *b = &built.frame.b;
  values inputs = new_values(call, operands.tensors, operands.count);
  for (size_t i = 0; i < operands.count; i++) {
    wick_tfl_value operand = inputs.items[i] = operands.items[i];
    if (is_passed(operand, is_carried))
      inputs.items[i] = (wick_tfl_value){
          wick_input(b, wick_format(b->ctx, "operand_%zu", i), operand.node->type)};
    else if (operand.node)
      inputs.items[i].node = wick_rebuild(b, operand.node, NULL, NULL);
  }
  built.results = apply(call, &built.frame, subgraph, inputs);
  return built;
}

static void add_output(wick_builder *b, wick_node *x) {
  wick_output(b, wick_format(b->ctx, "result_%zu", b->graph->outputs.count), x);
}

static void add_outputs(body *built) {
  for (size_t i = 0; i < built->results.count; i++)
    if (built->results.items[i].node)
      add_output(&built->frame.b, built->results.items[i].node);
}

static bool touches(const body *built, const wick_tfl_variable *variable) {
  return wick_tfl_slot(built->frame.entered, variable) ||
         wick_tfl_slot(built->frame.written, variable);
}

/* Moves the variable's input to that place among the body's. */
static void place_entry(wick_tfl_importer *importer, body *built, wick_tfl_variable *variable,
                        size_t place) {
  wick_tfl_entry(importer, &built->frame, variable);
  wick_nodes inputs = built->frame.b.graph->inputs;
  for (size_t i = place; i < inputs.count; i++)
    if (inputs.items[i]->attrs.name == variable->name) {
      wick_node *input = inputs.items[i];
      inputs.items[i] = inputs.items[place];
      inputs.items[place] = input;
    }
}

/* The variables that either body touches follow the operands, and follow the results. */
static wick_node *build_jumps(wick_tfl_call *call, wick_node *selector, values operands,
                              body bodies[2]) {
  wick_tfl_importer *importer = call->scope->importer;
  wick_builder *b = call->b;
  bool is_loop = !selector;
  wick_nodes passed = {0};
  if (selector)
    WICK_PUSH(importer->scratch, &passed, selector);
  for (size_t i = 0; i < operands.count; i++)
    if (is_passed(operands.items[i], is_loop))
      WICK_PUSH(importer->scratch, &passed, operands.items[i].node);
  add_outputs(&bodies[0]);
  add_outputs(&bodies[1]);
  WICK_EACH(variable, importer->variables) {
    if (!touches(&bodies[0], *variable) && !touches(&bodies[1], *variable))
      continue;
    if (is_loop && wick_tfl_slot(bodies[1].frame.written, *variable))
      wick_refuse(b, "a loop condition that writes to a variable", "write to it in the body");
    for (int i = 0; i < 2; i++)
      place_entry(importer, &bodies[i], *variable, passed.count - !is_loop);
    for (int i = 0; i < 2 - is_loop; i++)
      add_output(&bodies[i].frame.b, wick_tfl_read(importer, &bodies[i].frame, *variable));
    WICK_PUSH(importer->scratch, &passed, wick_tfl_read(importer, call->scope->frame, *variable));
  }

  wick_attrs attrs = {.body = bodies[0].frame.b.graph, .other = bodies[1].frame.b.graph};
  wick_node *tuple = wick_build(b, is_loop ? &wick_op_while : &wick_op_cond, passed.items,
                                (int)passed.count, &attrs);
  wick_node **outputs = attrs.body->outputs.items;
  int next = 0;
  values results = bodies[0].results;
  for (size_t i = 0; i < results.count; i++)
    if (results.items[i].node) {
      results.items[i] = (wick_tfl_value){wick_result(b, tuple, next, outputs[next]->type)};
      next++;
    }
  WICK_EACH(variable, importer->variables)
    if (touches(&bodies[0], *variable)) {
      wick_node *x = wick_result(b, tuple, next, outputs[next]->type);
      wick_tfl_write(importer, call->scope->frame, *variable, x);
      next++;
    }
  return define_all(call, results);
}

/* ---- IF ---- */

static wick_node *choose(wick_builder *b, wick_node *predicate, wick_node *x, wick_node *y) {
  wick_expect(b, x && y && wick_type_equal(x->type, y->type));
  return x == y ? x : wick_where(b, wick_reshape(b, predicate, WICK_SCALAR_SHAPE), x, y);
}

static wick_node *compute_both(wick_tfl_call *call, wick_node *predicate, values operands,
                               const wick_tflite_subgraph *const branches[2]) {
  wick_tfl_importer *importer = call->scope->importer;
  wick_tfl_frame *frame = call->scope->frame;
  wick_nodes before = frame->written, after[2];
  values results[2];
  for (int i = 0; i < 2; i++) {
    frame->written = (wick_nodes){0};
    WICK_EACH(value, before)
      WICK_PUSH(importer->scratch, &frame->written, *value);
    results[i] =
        copy_to(call, call->b, apply(call, frame, branches[i], operands), call->op->outputs);
    after[i] = frame->written;
  }
  wick_tfl_spend_work(importer, call->b, (int64_t)importer->variables.count);
  WICK_EACH(variable, importer->variables) {
    wick_node *held[2] = {wick_tfl_slot(after[0], *variable), wick_tfl_slot(after[1], *variable)};
    if (held[0] == held[1])
      continue;
    for (int i = 0; i < 2; i++)
      held[i] = held[i] ? held[i] : wick_tfl_entry(importer, frame, *variable);
    wick_tfl_write(importer, frame, *variable, choose(call->b, predicate, held[0], held[1]));
  }
  for (size_t i = 0; i < results[0].count; i++)
    wick_tfl_define(call, i,
                    choose(call->b, predicate, results[0].items[i].node, results[1].items[i].node));
  return NULL;
}

static wick_node *branch(wick_tfl_call *call) {
  enum { THEN, ELSE };
  wick_node *predicate = predicate_of(call->b, (wick_tfl_value){wick_tfl_operand(call, 0)});
  values operands = operands_from(call, 1);
  const wick_tflite_subgraph *branches[2];
  for (unsigned i = THEN; i <= ELSE; i++)
    branches[i] = subgraph_at(call, i, operands.count, call->op->outputs.count);
  double holds;
  if (wick_is_uniform(predicate, &holds))
    return define_all(
        call, apply(call, call->scope->frame, branches[holds != 0 ? THEN : ELSE], operands));
  if (call->scope->importer->is_quantized && call->scope->frame->role != WICK_TFL_BODY)
    return compute_both(call, predicate, operands, branches);
  body bodies[2];
  for (int i = THEN; i <= ELSE; i++) {
    bodies[i] = build_body(call, branches[i], operands, false);
    bodies[i].results = copy_to(call, &bodies[i].frame.b, bodies[i].results, call->op->outputs);
    for (size_t k = 0; k < bodies[i].results.count; k++)
      wick_expect(call->b, bodies[i].results.items[k].node != NULL);
  }
  return build_jumps(call, predicate, operands, bodies);
}

/* ---- WHILE ---- */

static wick_node *loop(wick_tfl_call *call) {
  enum { CONDITION, BODY };
  wick_tfl_importer *importer = call->scope->importer;
  values carried = operands_from(call, 0);
  wick_expect(call->b, call->op->outputs.count == carried.count);
  const wick_tflite_subgraph *test = subgraph_at(call, CONDITION, carried.count, 1);
  const wick_tflite_subgraph *step = subgraph_at(call, BODY, carried.count, carried.count);
  for (size_t start = importer->work; importer->work - start < MOST_UNROLLED_OPERATORS;) {
    body trial = build_body(call, test, carried, false);
    double goes_on;
    if (trial.frame.written.count ||
        !wick_is_uniform(predicate_of(call->b, trial.results.items[0]), &goes_on))
      break;
    if (goes_on == 0)
      return define_all(call, carried);
    carried = apply(call, call->scope->frame, step, carried);
  }
  carried = copy_to(call, call->b, carried, step->outputs);
  body bodies[2] = {build_body(call, step, carried, true)};
  bodies[1] = build_body(call, test, carried, true);
  for (size_t i = 0; i < carried.count; i++)
    wick_expect(call->b, bodies[0].results.items[i].variable == carried.items[i].variable);
  return build_jumps(call, NULL, carried, bodies);
}

enum { STATEFUL = WICK_TFL_HAS_STATE | WICK_TFL_CONVERTS };

const wick_tfl_builtin wick_tfl_control[] = {
    {WICK_TFLITE_OP_VAR_HANDLE, var_handle, NULL, STATEFUL},
    {WICK_TFLITE_OP_READ_VARIABLE, read_variable, NULL, STATEFUL},
    {WICK_TFLITE_OP_ASSIGN_VARIABLE, assign_variable, NULL, STATEFUL},
    {WICK_TFLITE_OP_CALL_ONCE, call_once, NULL, STATEFUL},
    {WICK_TFLITE_OP_IF, branch, NULL, STATEFUL},
    {WICK_TFLITE_OP_WHILE, loop, NULL, STATEFUL},
    {0},
};
