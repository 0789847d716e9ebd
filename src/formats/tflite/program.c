/* The model's ports, its state and its calls of the NPU. builtins.c has the other operators. */
#include "formats/tflite/program.h"

#include "base/text.h"
#include "formats/tflite/converter.h"
#include "formats/tflite/ethosu.h"

/* ---- State ---- */

typedef struct variable {
  wick_type type;
  wick_pte_id value;
} variable;

static void name_variable(converter *c) {
  c->handles[output(c)->index] = wick_fb_string(&c->fb, c->op->options, WICK_TFLITE_VARIABLE_FIELD);
}

static const char *variable_name(const converter *c) {
  const char *name = c->handles[input(c, 0)->index];
  require(c, name);
  return name;
}

static wick_pte_id variable_for(const converter *c, const wick_tflite_tensor *tensor) {
  const variable *found = wick_map_get(&c->variables, variable_name(c));
  require(c, found && wick_type_equal(found->type, type_of(c, tensor)));
  return found->value;
}

static void read_variable(converter *c) {
  copy(c, target_of(c, output(c)), variable_for(c, output(c)));
}

static void assign_variable(converter *c) {
  copy(c, variable_for(c, input(c, 1)), value_of(c, input(c, 1)));
}

/* The subgraph gives each variable a constant. */
static void initialize(converter *c) {
  uint32_t index = wick_fb_u32(&c->fb, c->op->options, WICK_TFLITE_SUBGRAPH_FIELD);
  require(c, index < c->model->subgraphs.count && !c->variables.count);
  const wick_tflite_subgraph *graph = &c->model->subgraphs.items[index];
  const char **outer = c->handles;
  c->handles = WICK_NEW(c->ctx, const char *, graph->tensors.count);
  WICK_EACH(op, graph->operators) {
    c->op = op;
    if (op->opcode == WICK_TFLITE_OP_VAR_HANDLE) {
      name_variable(c);
      continue;
    }
    require(c, op->opcode == WICK_TFLITE_OP_ASSIGN_VARIABLE);
    wick_tensor initial = constant_of(c, input(c, 1));
    variable made = {initial.type, beyond_plan(c, initial)};
    wick_map_put(&c->variables, variable_name(c), wick_duplicate(c->ctx, &made, sizeof made));
  }
  require(c, c->variables.count);
  c->handles = outer;
}

/* ---- The NPU ---- */

/* Scratch starts the arena, so a port's place in one is its place in the other. */
static void call_npu(converter *c) {
  require(c,
          wick_tflite_is_npu_call(c->op) && offset_of(c, input(c, WICK_TFLITE_NPU_SCRATCH)) == 0);
  wick_pte_delegate delegate = wick_tflite_npu_delegate(c->ctx, c->model, c->op);
  for (size_t i = WICK_TFLITE_NPU_FIRST_INPUT; i < c->op->inputs.count; i++)
    pass(c, target_of(c, input(c, i)));
  WICK_EACH(tensor, c->op->outputs)
    pass(c, target_of(c, *tensor));
  wick_pte_call_delegate(&c->pte, delegate, c->args.items, c->args.count);
  c->args.count = 0;
}

/* ---- The model ---- */

static void convert(converter *c, const wick_tflite_operator *op) {
  c->op = op;
  switch (op->opcode) {
  case WICK_TFLITE_OP_CUSTOM: call_npu(c); break;
  case WICK_TFLITE_OP_CALL_ONCE: initialize(c); break;
  case WICK_TFLITE_OP_VAR_HANDLE: name_variable(c); break;
  case WICK_TFLITE_OP_READ_VARIABLE: read_variable(c); break;
  case WICK_TFLITE_OP_ASSIGN_VARIABLE: assign_variable(c); break;
  default:
    if (!wick_tflite_convert_builtin(c))
      wick_fail(c->ctx, WICK_UNSUPPORTED,
                "%s has %s, which this version of Wick does not write; compile the model again",
                c->model->file_name, wick_printable(c->ctx, op->name));
  }
}

static void require_ports(const converter *c, wick_port_forms ports, wick_tflite_tensors tensors) {
  require(c, ports.count == tensors.count);
  for (size_t i = 0; i < ports.count; i++)
    require(c, wick_type_equal(ports.items[i].type, type_of(c, tensors.items[i])));
}

bool wick_tflite_is_wicks(const wick_tflite_model *model) {
  return wick_tflite_find_metadata(model, WICK_METADATA_KEY).size > 0;
}

wick_bytes wick_tflite_program(wick_context *ctx, const wick_tflite_model *model) {
  const wick_tflite_subgraph *graph = model->subgraphs.items;
  converter c = {ctx,   model, model->fb,
                 {ctx}, {ctx}, WICK_NEW(ctx, const char *, graph->tensors.count)};
  wick_pte_metadata *metadata = &c.pte.metadata;
  *metadata = wick_metadata_decode(ctx, model->file_name,
                                   wick_tflite_find_metadata(model, WICK_METADATA_KEY));
  metadata->layers = wick_tflite_find_metadata(model, WICK_LAYERS_KEY);
  metadata->arena_size = wick_tflite_needs_of(ctx, model).tensor_bytes;
  require_ports(&c, metadata->inputs, graph->inputs);
  require_ports(&c, metadata->outputs, graph->outputs);

  WICK_EACH(tensor, graph->inputs)
    WICK_PUSH(ctx, &c.pte.inputs, target_of(&c, *tensor));
  WICK_EACH(op, graph->operators)
    convert(&c, op);
  WICK_EACH(tensor, graph->outputs)
    WICK_PUSH(ctx, &c.pte.outputs, target_of(&c, *tensor));
  require(&c, true);
  return wick_pte_write(&c.pte);
}
