#include "formats/tflite/needs.h"

#include <string.h>

#include "base/map.h"
#include "base/text.h"
#include "formats/tflite/writer.h"

/* In bytes, for the interpreter's records and for its work while it plans. These suffice with
 * 64-bit pointers, so a Cortex-M has room to spare. */
enum { RECORDS_BASE = 1536, RECORDS_PER_TENSOR = 96, RECORDS_PER_OPERATOR = 160 };

int64_t wick_tflite_planned_offset(const wick_tflite_model *model,
                                   const wick_tflite_tensor *tensor) {
  wick_bytes plan = wick_tflite_find_metadata(model, WICK_TFLITE_PLAN_KEY);
  size_t word = WICK_TFLITE_PLAN_HEADER + tensor->index;
  int32_t offset = WICK_TFLITE_UNPLANNED;
  if (word < plan.size / sizeof offset)
    memcpy(&offset, plan.data + word * sizeof offset, sizeof offset);
  return offset;
}

static uint64_t padded_size(const wick_tflite_tensor *tensor) {
  wick_type type = {.shape = tensor->shape};
  uint64_t bytes = wick_tflite_dtype(tensor->type, &type.dtype) ? wick_type_bytes(type) : 0;
  return bytes + -bytes % WICK_TFLITE_ALIGNMENT;
}

static void count_use(wick_context *ctx, wick_tflite_needs *needs, wick_map *places,
                      const char *name) {
  const size_t *place = wick_map_get(places, name);
  if (!place) {
    place = wick_duplicate(ctx, &needs->operators.count, sizeof *place);
    wick_map_put(places, name, (void *)place);
    WICK_PUSH(ctx, &needs->operators, (wick_tflite_use){name});
  }
  needs->operators.items[*place].calls++;
}

wick_tflite_needs wick_tflite_needs_of(wick_context *ctx, const wick_tflite_model *model) {
  wick_tflite_needs needs = {.record_bytes = RECORDS_BASE};
  const wick_tflite_subgraph *entry = model->subgraphs.items;
  wick_map places = {ctx};
  WICK_EACH(graph, model->subgraphs) {
    needs.record_bytes +=
        RECORDS_PER_TENSOR * graph->tensors.count + RECORDS_PER_OPERATOR * graph->operators.count;
    WICK_EACH(op, graph->operators) {
      count_use(ctx, &needs, &places, op->name);
      bool sets_initial_value = graph != entry && op->opcode == WICK_TFLITE_OP_ASSIGN_VARIABLE;
      if (sets_initial_value && op->inputs.count == 2 && op->inputs.items[1]) {
        needs.variables++;
        needs.state_bytes += padded_size(op->inputs.items[1]);
      }
    }
  }
  WICK_EACH(tensor, entry->tensors) {
    int64_t offset = wick_tflite_planned_offset(model, tensor);
    if (offset >= 0)
      needs.tensor_bytes = WICK_MAX(needs.tensor_bytes, (uint64_t)offset + padded_size(tensor));
  }
  needs.arena_bytes = needs.tensor_bytes + needs.state_bytes + needs.record_bytes;
  return needs;
}

const char *wick_tflite_operators_text(wick_context *ctx, const wick_tflite_needs *needs) {
  wick_text text = {ctx};
  WICK_EACH(op, needs->operators)
    wick_print(&text, "%s%s", text.size ? ", " : "", wick_printable(ctx, op->name));
  return text.size ? wick_text_string(&text) : "nothing";
}

void wick_tflite_needs_to_json(wick_context *ctx, const wick_tflite_needs *needs, json_t *object) {
  json_t *micro = wick_json_add_object(ctx, object, "tflite_micro");
  json_t *operators = wick_json_add_array(ctx, micro, "operators");
  WICK_EACH(op, needs->operators)
    wick_json_push(ctx, operators, wick_json_string(ctx, op->name));
  wick_json_set_integer(ctx, micro, "variables", needs->variables);
  wick_json_set_integer(ctx, micro, "arena_bytes", needs->arena_bytes);
  wick_json_set_integer(ctx, micro, "tensor_bytes", needs->tensor_bytes);
}
