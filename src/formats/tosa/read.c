#include <string.h>

#include "base/text.h"
#include "formats/flatbuffer_builder.h"
#include "formats/tosa/file.h"
#include "formats/tosa/schema.h"
#include "runtime/flatbuffer.h"

enum { MAX_OPERANDS = 256 /* at any level of TOSA */ };

/* An operator in the file. They may come in any order, and are added after those that feed them. */
typedef struct source {
  wick_fb_table table;
  wick_fb_vector inputs, outputs;
  uint32_t inputs_seen;
  enum { WAITING, OPEN, ADDED } state;
} source;

/* What the file says of one name. */
typedef struct declaration {
  const char *name;
  wick_fb_table table;
  bool is_shape;
  source *producer;
  wick_tosa_tensor *tensor; /* once it is in the graph */
} declaration;

typedef struct reader {
  wick_context *ctx;
  wick_fb fb;
  wick_map declarations;
  wick_tosa_graph *graph;
} reader;

/* Whatever else seems wrong after a read outside the file is only a symptom. */
static void require_intact(const reader *r) {
  if (r->fb.damaged)
    wick_fail(r->ctx, WICK_BAD_INPUT, "the TOSA file is cut short or damaged; write it again");
}

WICK_PRINTF(3, 4)
static _Noreturn void refuse(const reader *r, wick_status status, const char *format, ...) {
  require_intact(r);
  va_list arguments;
  va_start(arguments, format);
  const char *reason = wick_vformat(r->ctx, format, arguments);
  va_end(arguments);
  wick_fail(r->ctx, status, "the TOSA file %s: %s",
            status == WICK_BAD_INPUT ? "is invalid" : "is beyond Wick", reason);
}

static declaration *look_up(reader *r, wick_fb_vector names, uint32_t index) {
  const char *name = wick_fb_string_at(&r->fb, names, index);
  declaration *found = wick_map_get(&r->declarations, name);
  if (!found)
    refuse(r, WICK_BAD_INPUT, "'%s' is not declared", name);
  return found;
}

static void read_declarations(reader *r, wick_fb_table block, bool shapes) {
  wick_fb_vector list = wick_fb_list(&r->fb, block, shapes ? BLOCK_SHAPES : BLOCK_TENSORS, 4);
  for (uint32_t i = 0; i < list.count; i++) {
    declaration *d = WICK_NEW(r->ctx, declaration, 1);
    d->table = wick_fb_table_at(&r->fb, list, i);
    d->name = wick_fb_string(&r->fb, d->table, shapes ? SHAPE_NAME : TENSOR_NAME);
    d->is_shape = shapes;
    if (wick_map_get(&r->declarations, d->name))
      refuse(r, WICK_BAD_INPUT, "'%s' is declared twice", d->name);
    wick_map_put(&r->declarations, d->name, d);
  }
}

static wick_tosa_tensor *add_tensor(reader *r, declaration *d) {
  if (d->tensor)
    refuse(r, WICK_BAD_INPUT, "'%s' is given a value twice", d->name);
  wick_tosa_dtype dtype = WICK_TOSA_SHAPE;
  wick_shape shape = {0};
  if (d->is_shape) {
    shape = WICK_SHAPE(wick_fb_u32(&r->fb, d->table, SHAPE_RANK));
  } else {
    dtype = wick_fb_u32(&r->fb, d->table, TENSOR_TYPE);
    if (!wick_tosa_dtype_name(dtype) || dtype == WICK_TOSA_SHAPE)
      refuse(r, WICK_UNSUPPORTED, "'%s' has type %u; use bool, int4 to int48, or fp32", d->name,
             dtype);
    if (wick_fb_u8(&r->fb, d->table, TENSOR_VARIABLE))
      refuse(r, WICK_UNSUPPORTED, "'%s' is a variable; pass state in and out instead", d->name);
    wick_fb_vector dims = wick_fb_list(&r->fb, d->table, TENSOR_SHAPE, 4);
    if (dims.count > WICK_MAX_RANK || wick_fb_u8(&r->fb, d->table, TENSOR_UNRANKED))
      refuse(r, WICK_UNSUPPORTED, "'%s' needs a known rank of at most %d", d->name, WICK_MAX_RANK);
    for (uint32_t i = 0; i < dims.count; i++)
      shape.dims[shape.rank++] = (int32_t)wick_fb_u32_at(&r->fb, dims, i);
  }
  if (!wick_shape_is_valid(shape))
    refuse(r, WICK_UNSUPPORTED, "'%s' needs a fixed shape of fewer than 2^31 elements", d->name);
  return d->tensor = wick_tosa_declare(r->graph, d->name, dtype, shape);
}

/* Arm's serializer may pad data to a multiple of 8 bytes. */
static bool holds(wick_fb_vector data, size_t size) {
  return data.count == size || data.count == (size + 7) / 8 * 8;
}

/* ExecuTorch stores a weight's one zero point again for each channel. */
static bool repeats_one_byte(const reader *r, wick_fb_vector data, size_t size) {
  const uint8_t *bytes = wick_fb_items(&r->fb, data);
  return size == 1 && data.count > 1 && memcmp(bytes, bytes + 1, data.count - 1) == 0;
}

static const void *read_constant(reader *r, const declaration *d) {
  const wick_tosa_tensor *tensor = d->tensor;
  wick_fb_vector data = wick_fb_list(&r->fb, d->table, d->is_shape ? SHAPE_DATA : TENSOR_DATA, 1);
  size_t size = wick_tosa_packed_size(tensor);
  if (!holds(data, size) && !repeats_one_byte(r, data, size))
    refuse(r, WICK_BAD_INPUT, "constant '%s' has %u bytes, but %s takes %zu", d->name, data.count,
           wick_tosa_type_text(r->ctx, tensor), size);
  const uint8_t *bytes = wick_fb_items(&r->fb, data);
  wick_dtype storage = wick_tosa_storage(tensor->dtype);
  if ((size_t)wick_tosa_bits(tensor->dtype) == 8 * wick_dtype_size(storage))
    return (uintptr_t)bytes % wick_dtype_size(storage) ? wick_duplicate(r->ctx, bytes, size)
                                                       : bytes;

  wick_tensor wide = wick_tensor_new(r->ctx, storage, tensor->shape);
  for (int64_t i = 0, count = wick_elements(tensor->shape); i < count; i++) {
    int64_t value = 0, sign = INT64_C(1) << (wick_tosa_bits(tensor->dtype) - 1);
    if (tensor->dtype == WICK_TOSA_INT48)
      memcpy(&value, bytes + 6 * i, 6);
    else if (tensor->dtype == WICK_TOSA_INT4)
      value = bytes[i / 2] >> i % 2 * 4 & 15;
    wick_tensor_set_int(&wide, i, storage == WICK_BOOL ? bytes[i] != 0 : (value ^ sign) - sign);
  }
  return wide.data;
}

/* Returns whether the file holds a value that the attribute can take. */
static bool read_attribute(reader *r, wick_fb_table table, unsigned slot, wick_tosa_operator *op) {
  const wick_tosa_field *field = wick_tosa_field_at(op->opcode, (int)slot);
  void *value = (char *)&op->attributes + field->offset;
  switch (field->kind) {
  case FIELD_FLAG: *(bool *)value = wick_fb_u8(&r->fb, table, slot); return true;
  case FIELD_INT: *(int32_t *)value = (int32_t)wick_fb_u32(&r->fb, table, slot); return true;
  case FIELD_DTYPE:
    *(wick_tosa_dtype *)value = wick_fb_u32(&r->fb, table, slot);
    return wick_tosa_dtype_name(*(wick_tosa_dtype *)value);
  case FIELD_CHOICE: {
    /* INEXACT_ROUND, the only value between, allows the result of SINGLE_ROUND. */
    uint32_t choice = wick_fb_u32(&r->fb, table, slot);
    *(bool *)value = choice == field->if_true;
    return choice <= field->if_true && (choice || value == &op->attributes.ignore_nan);
  }
  case FIELD_INTS: {
    wick_fb_vector items = wick_fb_list(&r->fb, table, slot, 4);
    if (items.count != wick_tosa_field_length(op, field))
      return false;
    memcpy(value, wick_fb_items(&r->fb, items), items.count * sizeof(int32_t));
    return true;
  }
  case FIELD_BOUND: break;
  }
  wick_fb_vector bytes = wick_fb_list(&r->fb, table, slot, 1);
  wick_tensor bound =
      wick_tensor_new(r->ctx, wick_tosa_storage(op->output->dtype), WICK_SCALAR_SHAPE);
  if (bound.type.dtype == WICK_BOOL || bytes.count < wick_type_bytes(bound.type))
    return false;
  memcpy(bound.data, wick_fb_items(&r->fb, bytes), wick_type_bytes(bound.type));
  *(double *)value = wick_tensor_get(&bound, 0);
  return true;
}

static void add_operator(reader *r, const source *from) {
  wick_tosa_operator *op = WICK_NEW(r->ctx, wick_tosa_operator, 1);
  op->opcode = wick_fb_u32(&r->fb, from->table, OPERATOR_CODE);
  op->index = r->graph->operators.count;
  const wick_tosa_signature *signature = wick_tosa_signature_of(op->opcode);
  if (!signature)
    refuse(r, WICK_UNSUPPORTED,
           "it has operator code %u; control flow, variables and custom operators are not read",
           op->opcode);
  if (from->outputs.count != (uint32_t)signature->outputs)
    refuse(r, WICK_BAD_INPUT, "a %s has %u outputs", signature->name, from->outputs.count);

  for (uint32_t i = 0; i < from->inputs.count; i++)
    WICK_PUSH(r->ctx, &op->inputs, look_up(r, from->inputs, i)->tensor);
  declaration *output = look_up(r, from->outputs, 0);
  op->output = add_tensor(r, output);
  op->output->producer = op;
  if (signature->outputs == 2) {
    op->imaginary = add_tensor(r, look_up(r, from->outputs, 1));
    op->imaginary->producer = op;
  }
  if (op->opcode == WICK_TOSA_CONST || op->opcode == WICK_TOSA_CONST_SHAPE)
    op->output->data = read_constant(r, output);

  wick_fb_table attributes = wick_fb_child(&r->fb, from->table, OPERATOR_ATTRIBUTE);
  bool tagged = wick_fb_u8(&r->fb, from->table, OPERATOR_ATTRIBUTE_TAG) == op->opcode;
  for (int slot = 0; wick_tosa_field_at(op->opcode, slot); slot++)
    if (!tagged || !read_attribute(r, attributes, (unsigned)slot, op))
      refuse(r, WICK_BAD_INPUT, "%s '%s' has no valid attribute '%s'", signature->name,
             output->name, wick_tosa_field_at(op->opcode, slot)->name);
  WICK_PUSH(r->ctx, &r->graph->operators, op);
}

static declaration *require_source(reader *r, wick_fb_vector names, uint32_t index) {
  declaration *d = look_up(r, names, index);
  if (!d->tensor && !d->producer)
    refuse(r, WICK_BAD_INPUT, "'%s' is never given a value", d->name);
  return d;
}

/* Depth first, on a stack of our own: chains can be long. */
static void add_with_producers(reader *r, source *root, source **stack) {
  size_t depth = 0;
  if (root->state == WAITING)
    stack[depth++] = root;
  while (depth) {
    source *top = stack[depth - 1];
    top->state = OPEN;
    if (top->inputs_seen == top->inputs.count) {
      add_operator(r, top);
      top->state = ADDED;
      depth--;
      continue;
    }
    const declaration *input = require_source(r, top->inputs, top->inputs_seen++);
    if (input->tensor)
      continue;
    if (input->producer->state != WAITING)
      refuse(r, WICK_BAD_INPUT, "'%s' depends on itself", input->name);
    stack[depth++] = input->producer;
  }
}

static void read_operators(reader *r, wick_fb_table block) {
  wick_fb_vector list = wick_fb_list(&r->fb, block, BLOCK_OPERATORS, 4);
  source *sources = WICK_NEW(r->ctx, source, list.count);
  for (uint32_t i = 0; i < list.count; i++) {
    source *s = &sources[i];
    s->table = wick_fb_table_at(&r->fb, list, i);
    s->inputs = wick_fb_list(&r->fb, s->table, OPERATOR_INPUTS, 4);
    s->outputs = wick_fb_list(&r->fb, s->table, OPERATOR_OUTPUTS, 4);
    if (WICK_MAX(s->inputs.count, s->outputs.count) > MAX_OPERANDS)
      refuse(r, WICK_BAD_INPUT, "operator %u has more than %d operands", i, MAX_OPERANDS);
    for (uint32_t k = 0; k < s->outputs.count; k++)
      look_up(r, s->outputs, k)->producer = s;
  }
  source **stack = WICK_NEW(r->ctx, source *, list.count);
  for (uint32_t i = 0; i < list.count; i++)
    add_with_producers(r, &sources[i], stack);
}

static wick_fb_table read_only_block(reader *r) {
  wick_fb_table root = wick_fb_root(&r->fb, TOSA_IDENTIFIER);
  wick_fb_table version = wick_fb_child(&r->fb, root, GRAPH_VERSION);
  uint32_t major = wick_fb_u32(&r->fb, version, VERSION_MAJOR);
  uint32_t minor = wick_fb_u32(&r->fb, version, VERSION_MINOR);
  /* Later minor versions only add to 1.0, and what they add is refused where it appears. */
  if (major != 1)
    refuse(r, WICK_UNSUPPORTED, "its version is %u.%u; write it as TOSA 1.0", major, minor);

  wick_fb_vector regions = wick_fb_list(&r->fb, root, GRAPH_REGIONS, 4);
  wick_fb_vector blocks =
      wick_fb_list(&r->fb, wick_fb_table_at(&r->fb, regions, 0), REGION_BLOCKS, 4);
  if (regions.count > 1 || blocks.count > 1)
    refuse(r, WICK_UNSUPPORTED, "it has several blocks; control flow is not read");
  return wick_fb_table_at(&r->fb, blocks, 0);
}

bool wick_is_tosa(wick_bytes file) {
  return file.size >= 8 && !memcmp(file.data + 4, TOSA_IDENTIFIER, 4);
}

wick_tosa_graph *wick_tosa_read(wick_context *ctx, wick_bytes file) {
  if (!wick_is_tosa(file))
    wick_fail(ctx, WICK_BAD_INPUT, "not a TOSA file; `wick compile --keep DIR` leaves those");
  if (file.size > WICK_FLAT_MAX_SIZE)
    wick_fail(ctx, WICK_UNSUPPORTED, "the TOSA file is over 2 GiB; use a smaller model");
  reader r = {ctx, {file.data, (uint32_t)file.size}, {ctx}, wick_tosa_graph_new(ctx)};
  wick_fb_table block = read_only_block(&r);
  read_declarations(&r, block, false);
  read_declarations(&r, block, true);

  wick_fb_vector inputs = wick_fb_list(&r.fb, block, BLOCK_INPUTS, 4);
  for (uint32_t i = 0; i < inputs.count; i++)
    WICK_PUSH(ctx, &r.graph->inputs, add_tensor(&r, look_up(&r, inputs, i)));
  read_operators(&r, block);
  wick_fb_vector outputs = wick_fb_list(&r.fb, block, BLOCK_OUTPUTS, 4);
  for (uint32_t i = 0; i < outputs.count; i++)
    wick_tosa_output(r.graph, require_source(&r, outputs, i)->tensor);
  require_intact(&r);
  return r.graph;
}
