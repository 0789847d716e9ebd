/* The .tflite container, laid out as Vela's: `ethos-u` operators among TFLite Micro's builtins, and
 * an offline plan for the arena. State is resource variables, which a second subgraph sets once. */
#include <string.h>

#include "compiler/emit/container.h"
#include "compiler/emit/ports.h"
#include "compiler/emit/tflite/draft.h"
#include "compiler/ir/ops/ops.h"

static const wick_quant unquantized;

/* ---- NPU calls ---- */

/* Every call names the same two, as large as any call needs. */
typedef struct npu_memory {
  wick_draft_tensor *scratch, *fast_scratch;
} npu_memory;

static wick_draft_tensor *byte_list(wick_draft *d, const char *name, wick_bytes data) {
  wick_type type = {WICK_U8, WICK_SHAPE((int64_t)data.size)};
  wick_draft_tensor *tensor = wick_draft_tensor_new(d, name, type, unquantized);
  tensor->file.data = data.data ? data : (wick_bytes){0};
  return tensor;
}

/* Fast scratch is at 0 too, as the driver puts its own memory in that region's place. */
static npu_memory describe_npu_memory(wick_draft *d, const wick_pte_metadata *metadata) {
  npu_memory memory = {byte_list(d, "scratch", (wick_bytes){NULL, metadata->scratch_size})};
  memory.fast_scratch =
      metadata->fast_scratch_size
          ? byte_list(d, "scratch_fast", (wick_bytes){NULL, metadata->fast_scratch_size})
          : memory.scratch;
  memory.scratch->file.offset = memory.fast_scratch->file.offset = 0;
  return memory;
}

static wick_draft_tensor *npu_port(wick_draft *d, const wick_node *node,
                                   const wick_executable_port *port) {
  wick_draft_tensor *tensor = wick_draft_result(d, node, wick_draft_type(node), unquantized);
  tensor->memory->offset = (uint64_t)port->offset;
  tensor->memory->is_fixed = true;
  return tensor;
}

static void add_npu_call(wick_draft *d, const wick_node *node, npu_memory memory) {
  const wick_executable *binary = node->attrs.payload;
  size_t input_count = WICK_TFLITE_NPU_FIRST_INPUT + binary->inputs.count;
  wick_draft_operator call = {
      WICK_TFLITE_OP_CUSTOM,
      node,
      {WICK_NEW(d->ctx, wick_draft_tensor *, input_count), input_count},
      {WICK_NEW(d->ctx, wick_draft_tensor *, binary->outputs.count), binary->outputs.count},
      .scratch = wick_draft_buffer(d, node, (uint64_t)binary->scratch_bytes)};
  call.scratch->is_fixed = true;
  wick_draft_tensor **inputs = call.inputs.items;
  inputs[WICK_TFLITE_NPU_COMMANDS] = byte_list(d, "ethos_u_command_stream", binary->code);
  inputs[WICK_TFLITE_NPU_CONSTANTS] = byte_list(d, "read_only", binary->constants);
  inputs[WICK_TFLITE_NPU_SCRATCH] = memory.scratch;
  inputs[WICK_TFLITE_NPU_FAST_SCRATCH] = memory.fast_scratch;

  for (int i = 0; i < node->in_count; i++) {
    wick_draft_tensor **port = &inputs[WICK_TFLITE_NPU_FIRST_INPUT + i];
    wick_draft_tensor *x = wick_draft_bytes_of(d, node->in[i]);
    *port = npu_port(d, node->in[i], &binary->inputs.items[i]);
    wick_draft_add(d, node->in[i], WICK_TFLITE_OP_RESHAPE, &x, 1, *port)->npu_operand = port;
  }
  WICK_PUSH(d->ctx, &d->operators, call);
  WICK_EACH(result, node->users) {
    int64_t index = (*result)->attrs.index;
    wick_draft_tensor **port = &call.outputs.items[index];
    *port = npu_port(d, *result, &binary->outputs.items[index]);
    wick_draft_tensor *y = wick_draft_result(d, *result, wick_draft_type(*result), unquantized);
    y->is_open = true;
    d->values[(*result)->id] = y;
    wick_draft_add(d, *result, WICK_TFLITE_OP_RESHAPE, port, 1, y)->npu_operand = port;
  }
}

/* ---- The graphs ---- */

static void add_node(wick_draft *d, const wick_node *node, npu_memory memory) {
  if (WICK_IS(node, delegate))
    add_npu_call(d, node, memory);
  else if (WICK_IS(node, cond) || WICK_IS(node, while))
    wick_fail_at(d->ctx, node->origin, WICK_UNSUPPORTED,
                 "a .tflite cannot hold this layer: Wick writes no branch or loop for TFLite "
                 "Micro; write a .pte");
  else if (!wick_computes(node) || WICK_IS(node, reshape) || WICK_IS(node, result))
    return;
  else if (wick_size(node) == 0)
    d->values[node->id] = wick_draft_result(d, node, wick_draft_type(node), unquantized);
  else
    d->values[node->id] = wick_draft_builtin(d, node);
}

static wick_draft_tensor *as_port(wick_draft_tensor *tensor, const wick_node *node) {
  tensor->file.name = node->attrs.own_name ? node->attrs.own_name : node->attrs.name;
  tensor->is_port = true;
  return tensor;
}

static void assign(wick_draft *d, const wick_node *state, wick_draft_tensor *value) {
  wick_draft_tensor *handle = wick_draft_handle(d, state);
  wick_draft_add(d, state, WICK_TFLITE_OP_ASSIGN_VARIABLE, WICK_DRAFT_INPUTS(handle, value), NULL);
}

/* One state's new value may be another's old one, so all are found before any is assigned. */
static void write_state_back(wick_draft *d, const wick_graph *graph) {
  WICK_EACH_NODE(node, graph) {
    if (!WICK_IS(node, write_back))
      continue;
    if (!WICK_IS(node->in[0], state))
      wick_fail_at(d->ctx, node->in[1]->origin, WICK_UNSUPPORTED,
                   "a .tflite cannot hold this layer: it changes the input '%s' in place; return "
                   "the new value, or write a .pte",
                   node->in[0]->attrs.name);
    d->values[node->id] = wick_draft_operand(d, node->in[1], wick_draft_quant(node->in[0]));
  }
  WICK_EACH_NODE(node, graph)
    if (WICK_IS(node, write_back))
      assign(d, node->in[0], d->values[node->id]);
}

static wick_draft draft_initialization(wick_context *ctx, const wick_graph *graph) {
  wick_draft d = {ctx};
  WICK_EACH_NODE(node, graph)
    if (WICK_IS(node, state))
      assign(&d, node, wick_draft_constant(&d, node, node->attrs.tensor, wick_draft_quant(node)));
  return d;
}

static wick_draft draft_main(wick_context *ctx, const wick_graph *graph,
                             const wick_pte_metadata *metadata) {
  wick_draft d = {ctx, WICK_NEW(ctx, wick_draft_tensor *, graph->id_limit)};
  npu_memory memory = describe_npu_memory(&d, metadata);
  WICK_EACH(input, graph->inputs) {
    const wick_node *node = *input;
    d.values[node->id] = wick_draft_result(&d, node, wick_draft_type(node), wick_draft_quant(node));
    WICK_PUSH(ctx, &d.inputs, as_port(d.values[node->id], node));
  }
  WICK_EACH_NODE(node, graph)
    if (WICK_IS(node, state)) {
      wick_draft_add(&d, node, WICK_TFLITE_OP_CALL_ONCE, NULL, 0, NULL)->options.subgraph = 1;
      break;
    }
  WICK_EACH_NODE(node, graph)
    add_node(&d, node, memory);
  WICK_EACH(output, graph->outputs)
    WICK_PUSH(ctx, &d.outputs, as_port(wick_draft_output(&d, *output), *output));
  write_state_back(&d, graph);
  return d;
}

/* ---- The file ---- */

static wick_tflite_new_tensors placed(wick_context *ctx, wick_draft_tensors tensors) {
  wick_tflite_new_tensors list = {0};
  WICK_EACH(tensor, tensors) {
    if ((*tensor)->memory)
      (*tensor)->file.offset = (int32_t)(*tensor)->memory->offset;
    WICK_PUSH(ctx, &list, &(*tensor)->file);
  }
  return list;
}

static wick_tflite_new_subgraph subgraph_of(wick_draft *d, const char *name) {
  wick_context *ctx = d->ctx;
  wick_tflite_new_subgraph graph = {name, placed(ctx, d->inputs), placed(ctx, d->outputs)};
  WICK_EACH(op, d->operators) {
    if (op->opcode == WICK_TFLITE_OP_RESHAPE) {
      const wick_shape *shape = &op->outputs.items[0]->file.shape;
      WICK_PUSH(ctx, &op->inputs, wick_draft_integers(d, shape->dims, shape->rank));
    }
    WICK_PUSH(ctx, &graph.operators,
              (wick_tflite_new_operator){op->opcode, placed(ctx, op->inputs),
                                         placed(ctx, op->outputs), op->options});
  }
  return graph;
}

static void narrow_ports(wick_port_forms ports) {
  WICK_EACH(port, ports)
    if (port->type.dtype == WICK_I64) {
      port->type.dtype = WICK_I32;
      port->is_narrowed = false;
    }
}

/* Also returns the figures of a system that its name does not tell, or NULL. */
static const char *describe_program(wick_context *ctx, const wick_graph *graph,
                                    wick_pte_metadata *m) {
  const char *system = NULL;
  WICK_EACH_NODE(node, graph) {
    if (WICK_IS(node, state))
      WICK_PUSH(ctx, &m->state, wick_describe_port(node, NULL));
    if (!WICK_IS(node, delegate))
      continue;
    const wick_executable *binary = node->attrs.payload;
    m->npu = graph->target->npu->name;
    m->scratch_size = WICK_MAX(m->scratch_size, (uint64_t)binary->scratch_bytes);
    m->fast_scratch_size = WICK_MAX(m->fast_scratch_size, (uint64_t)binary->fast_scratch_bytes);
    if (binary->system && binary->records_system)
      system = wick_system_text(ctx, binary->system);
  }
  narrow_ports(m->inputs);
  narrow_ports(m->outputs);
  narrow_ports(m->state);
  return system;
}

static wick_emitted write_model(wick_context *ctx, const wick_module *host,
                                const wick_compile_spec *spec, wick_bytes recipe) {
  const wick_method *method = host->methods.items;
  const wick_graph *graph = method->graph;
  wick_emitted emitted = {.metadata = wick_describe_method(ctx, method, spec, recipe)};
  const char *system = describe_program(ctx, graph, &emitted.metadata);

  wick_draft entry = draft_main(ctx, graph, &emitted.metadata);
  wick_draft initialization = draft_initialization(ctx, graph);
  emitted.memory = wick_plan_draft(&entry);
  emitted.metadata.arena_size = emitted.memory.arena_bytes;
  if (emitted.memory.arena_bytes > INT32_MAX)
    wick_fail(ctx, WICK_UNSUPPORTED, "TFLite Micro's arena would be over 2 GiB; split the model");

  wick_tflite_new_model model = {0};
  WICK_PUSH(ctx, &model.subgraphs, subgraph_of(&entry, "main"));
  if (initialization.operators.count)
    WICK_PUSH(ctx, &model.subgraphs, subgraph_of(&initialization, "initialize"));
  const wick_tflite_metadata entries[] = {
      {WICK_METADATA_KEY, wick_metadata_encode(ctx, &emitted.metadata)},
      {WICK_LAYERS_KEY, recipe},
      {WICK_SYSTEM_KEY, {(const uint8_t *)system, system ? strlen(system) : 0}}};
  for (size_t i = 0; i < WICK_COUNT(entries); i++)
    WICK_PUSH(ctx, &model.metadata, entries[i]);
  emitted.program = wick_tflite_write(ctx, &model);

  wick_tflite_needs needs =
      wick_tflite_needs_of(ctx, wick_tflite_read(ctx, "the program", emitted.program));
  emitted.micro = wick_duplicate(ctx, &needs, sizeof needs);
  emitted.memory.state_bytes = needs.state_bytes;
  return emitted;
}

const wick_container wick_container_tflite = {
    .name = "tflite",
    .host_passes = (const wick_pass *const[]){&wick_pass_expand_for_micro, NULL},
    .write = write_model,
    .has_one_method = true,
    .has_only_npu_binaries = true,
    .has_scratch_in_arena = true,
};
