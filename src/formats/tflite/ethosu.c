#include "formats/tflite/ethosu.h"

#include <math.h>
#include <string.h>

#include "base/text.h"
#include "formats/pte/vela_writer.h"
#include "formats/tflite/needs.h"
#include "formats/tflite/writer.h"

enum { NO_VALUE = -1, MAX_NAMES = 12 };

typedef struct converter {
  wick_context *ctx;
  const wick_tflite_model *model;
  const wick_tflite_subgraph *graph;
  const wick_tflite_operator *call;
  wick_pte pte;
  wick_pte_id *values; /* for each tensor */
} converter;

bool wick_tflite_is_npu_call(const wick_tflite_operator *op) {
  return op->opcode == WICK_TFLITE_OP_CUSTOM && wick_same(op->name, WICK_TFLITE_NPU_OPERATOR);
}

static const wick_tflite_operator *only_call(wick_context *ctx, const wick_tflite_model *model) {
  const wick_tflite_subgraph *entry = model->subgraphs.items;
  wick_map seen = {ctx};
  wick_text others = {ctx};
  size_t calls = 0, kinds = 0;
  WICK_EACH(graph, model->subgraphs)
    WICK_EACH(op, graph->operators) {
      calls += wick_tflite_is_npu_call(op);
      if (wick_tflite_is_npu_call(op) || kinds > MAX_NAMES || wick_map_get(&seen, op->name))
        continue;
      wick_map_put(&seen, op->name, op);
      wick_print(&others, "%s%s", kinds ? ", " : "", kinds < MAX_NAMES ? op->name : "...");
      kinds++;
    }
  if (!calls)
    wick_fail(
        ctx, WICK_UNSUPPORTED,
        "%s is a TensorFlow Lite model with nothing on an NPU; give it to `wick compile`, and "
        "use the program that it writes",
        model->file_name);
  if (kinds)
    wick_fail(ctx, WICK_UNSUPPORTED,
              "%s leaves %s on the CPU, and Wick takes a .tflite only if it is all on the NPU; "
              "`vela --show-cpu-operations` says why",
              model->file_name, wick_text_string(&others));
  if (entry->operators.count != 1)
    wick_fail(ctx, WICK_UNSUPPORTED,
              "%s has %zu ethos-u operators, and Wick takes a .tflite only if it is one",
              model->file_name, entry->operators.count);
  return entry->operators.items;
}

static wick_type type_of(const converter *c, const wick_tflite_tensor *tensor) {
  wick_type type = {.shape = tensor->shape};
  if (!wick_tflite_dtype(tensor->type, &type.dtype))
    wick_fail(c->ctx, WICK_UNSUPPORTED,
              "%s: '%s' has TFLite's type %d, which Wick does not have; use int8 or int16",
              c->model->file_name, tensor->name, (int)tensor->type);
  return type;
}

static uint32_t size_of(const converter *c, const wick_tflite_tensor *tensor) {
  size_t size = wick_type_bytes(type_of(c, tensor));
  if (size > INT32_MAX)
    wick_tflite_damaged(c->ctx, c->model);
  return (uint32_t)size;
}

static int64_t address_of(const converter *c, const wick_tflite_tensor *tensor) {
  int64_t address = wick_tflite_planned_offset(c->model, tensor);
  if (address < 0)
    wick_fail(c->ctx, WICK_UNSUPPORTED,
              "%s does not say where '%s' lies in the NPU's scratch; give the model to `vela` "
              "again, without --separate-io-regions",
              c->model->file_name, tensor->name);
  return address;
}

/* The ports of the call's tensors from `first` on. */
static const wick_vela_port *ports_of(const converter *c, wick_tflite_tensors tensors, size_t first,
                                      uint32_t scratch_size) {
  wick_vela_port *ports = WICK_NEW(c->ctx, wick_vela_port, tensors.count - first);
  for (size_t i = first; i < tensors.count; i++) {
    const wick_tflite_tensor *tensor = tensors.items[i];
    int64_t offset =
        address_of(c, tensor) - address_of(c, c->call->inputs.items[WICK_TFLITE_NPU_SCRATCH]);
    uint32_t size = size_of(c, tensor),
             element = (uint32_t)wick_dtype_size(type_of(c, tensor).dtype);
    if (offset < 0 || offset + size > scratch_size)
      wick_fail(c->ctx, WICK_BAD_INPUT, "%s puts '%s' outside the NPU's scratch; run `vela` again",
                c->model->file_name, tensor->name);
    ports[i - first] = (wick_vela_port){
        {1, 1, 1, 1, 1, size / element}, element, (uint32_t)offset, WICK_REGION_SCRATCH};
  }
  return ports;
}

static bool lacks_any(wick_tflite_tensors tensors) {
  WICK_EACH(tensor, tensors)
    if (!*tensor)
      return true;
  return false;
}

wick_pte_delegate wick_tflite_npu_delegate(wick_context *ctx, const wick_tflite_model *model,
                                           const wick_tflite_operator *call) {
  const converter *c = &(converter){ctx, model, .call = call};
  wick_tflite_tensors inputs = call->inputs, outputs = call->outputs;
  if (inputs.count < WICK_TFLITE_NPU_FIRST_INPUT || lacks_any(inputs) || lacks_any(outputs))
    wick_tflite_damaged(ctx, model);
  wick_bytes commands = inputs.items[WICK_TFLITE_NPU_COMMANDS]->data,
             constants = inputs.items[WICK_TFLITE_NPU_CONSTANTS]->data;
  if (commands.size < 4)
    wick_tflite_damaged(c->ctx, c->model);
  if (memcmp(commands.data, "COP2", 4) == 0)
    wick_fail(c->ctx, WICK_UNSUPPORTED,
              "%s has a COP2 command stream; give the model to `vela` again, without --cop-format",
              c->model->file_name);
  uint32_t scratch_size = size_of(c, inputs.items[WICK_TFLITE_NPU_SCRATCH]);
  wick_vela_blob blob = {.payload = commands.data,
                         .payload_size = (uint32_t)commands.size,
                         .weights = constants.data,
                         .weights_size = (uint32_t)constants.size,
                         .scratch_size = scratch_size,
                         .inputs = ports_of(c, inputs, WICK_TFLITE_NPU_FIRST_INPUT, scratch_size),
                         .outputs = ports_of(c, outputs, 0, scratch_size),
                         .input_count = (uint32_t)(inputs.count - WICK_TFLITE_NPU_FIRST_INPUT),
                         .output_count = (uint32_t)outputs.count};
  bool has_own =
      inputs.items[WICK_TFLITE_NPU_FAST_SCRATCH] != inputs.items[WICK_TFLITE_NPU_SCRATCH];
  return (wick_pte_delegate){
      WICK_VELA_BACKEND, wick_vela_write_blob(c->ctx, &blob),
      .fast_scratch_size = has_own ? size_of(c, inputs.items[WICK_TFLITE_NPU_FAST_SCRATCH]) : 0};
}

static wick_pte_id define(converter *c, const wick_tflite_tensor *tensor) {
  uint64_t offset = (c->pte.metadata.arena_size + WICK_VELA_ALIGNMENT - 1) & -WICK_VELA_ALIGNMENT;
  if (c->values[tensor->index] != NO_VALUE)
    wick_tflite_damaged(c->ctx, c->model);
  c->pte.metadata.arena_size = offset + size_of(c, tensor);
  return c->values[tensor->index] = wick_pte_planned(&c->pte, type_of(c, tensor), offset);
}

static wick_pte_id value_of(const converter *c, const wick_tflite_tensor *tensor) {
  if (c->values[tensor->index] == NO_VALUE)
    wick_fail(c->ctx, WICK_UNSUPPORTED,
              "%s has '%s' as state or a constant outside the NPU, which Wick does not take from a "
              ".tflite",
              c->model->file_name, tensor->name);
  return c->values[tensor->index];
}

static wick_port_form port_of(const converter *c, const wick_tflite_tensor *tensor,
                              const char *name) {
  wick_type type = type_of(c, tensor);
  wick_port_form port = {name, type, type.dtype};
  const wick_tflite_quantization *q = &tensor->quantization;
  if (q->count == 1 && type.dtype <= WICK_I32 && q->scales[0] > 0 && isfinite(q->scales[0]) &&
      q->zero_points[0] >= wick_dtype_min(type.dtype) &&
      q->zero_points[0] <= wick_dtype_max(type.dtype)) {
    port.exported_dtype = WICK_F32;
    port.scale = q->scales[0];
    port.zero_point = (int32_t)q->zero_points[0];
  }
  return port;
}

/* Inputs keep their names, if those tell them apart. */
static void add_inputs(converter *c) {
  wick_map names = {c->ctx};
  bool named = true;
  WICK_EACH(input, c->graph->inputs) {
    named = named && *(*input)->name && !wick_map_get(&names, (*input)->name);
    wick_map_put(&names, (*input)->name, input);
  }
  WICK_EACH(input, c->graph->inputs) {
    const char *name =
        named ? (*input)->name : wick_format(c->ctx, "input_%zu", c->pte.inputs.count);
    WICK_PUSH(c->ctx, &c->pte.metadata.inputs, port_of(c, *input, name));
    WICK_PUSH(c->ctx, &c->pte.inputs, define(c, *input));
  }
}

wick_bytes wick_tflite_as_pte(wick_context *ctx, const wick_tflite_model *model) {
  const wick_tflite_subgraph *graph = model->subgraphs.items;
  const wick_tflite_operator *call = only_call(ctx, model);
  wick_pte_delegate delegate = wick_tflite_npu_delegate(ctx, model, call);
  converter c = {ctx, model, graph, call, {ctx}, WICK_NEW(ctx, wick_pte_id, graph->tensors.count)};
  for (size_t i = 0; i < graph->tensors.count; i++)
    c.values[i] = NO_VALUE;

  add_inputs(&c);
  WICK_LIST(wick_pte_id) arguments = {0};
  for (size_t i = WICK_TFLITE_NPU_FIRST_INPUT; i < call->inputs.count; i++)
    WICK_PUSH(ctx, &arguments, value_of(&c, call->inputs.items[i]));
  WICK_EACH(output, call->outputs)
    WICK_PUSH(ctx, &arguments, define(&c, *output));
  wick_pte_call_delegate(&c.pte, delegate, arguments.items, arguments.count);
  WICK_EACH(output, graph->outputs) {
    const char *name = wick_format(ctx, "output_%zu", c.pte.outputs.count);
    WICK_PUSH(ctx, &c.pte.metadata.outputs, port_of(&c, *output, name));
    WICK_PUSH(ctx, &c.pte.outputs, value_of(&c, *output));
  }
  return wick_pte_write(&c.pte);
}

bool wick_tflite_is_compiled(const wick_tflite_model *model) {
  WICK_EACH(subgraph, model->subgraphs)
    WICK_EACH(op, subgraph->operators)
      if (wick_tflite_is_npu_call(op))
        return true;
  return false;
}
