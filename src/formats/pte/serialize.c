/* Lays a described program out as a file: the FlatBuffer, the segments, and Wick's trailer. */
#include <assert.h>
#include <string.h>

#include "base/text.h"
#include "formats/flatbuffer_builder.h"
#include "formats/pte/writer.h"
#include "runtime/file.h"
#include "runtime/vela_blob.h"

/* As ExecuTorch aligns them. */
enum { TENSOR_ALIGNMENT = 16, SEGMENT_ALIGNMENT = 128 };

typedef struct piece {
  wick_bytes bytes;
  uint64_t offset; /* in its segment */
} piece;

/* Also a pool of tensors, whose indices count its pieces from 1. */
typedef struct segment {
  WICK_LIST(piece) pieces;
  uint64_t offset, size;
  wick_map indices; /* of a pool's pieces, by hash and size */
} segment;

typedef WICK_LIST(wick_flat_ref) refs;

typedef struct serializer {
  wick_context *ctx;
  wick_flat_builder *b;
  segment constants, initial_data;
  WICK_LIST(segment) segments;
  uint64_t segments_size;
} serializer;

static uint64_t round_up(uint64_t size, uint64_t alignment) {
  return (size + alignment - 1) / alignment * alignment;
}

static uint32_t add_piece(wick_context *ctx, segment *to, wick_bytes bytes) {
  uint64_t offset = round_up(to->size, TENSOR_ALIGNMENT);
  WICK_PUSH(ctx, &to->pieces, (piece){bytes, offset});
  to->size = offset + bytes.size;
  return (uint32_t)to->pieces.count;
}

/* Until now, its offset is how far past the alignment it is to start. */
static size_t add_segment(serializer *s, segment contents) {
  contents.offset += round_up(s->segments_size, SEGMENT_ALIGNMENT);
  s->segments_size = contents.offset + contents.size;
  WICK_PUSH(s->ctx, &s->segments, contents);
  return s->segments.count - 1;
}

static size_t add_blob(serializer *s, wick_bytes bytes) {
  segment contents = {0};
  add_piece(s->ctx, &contents, bytes);
  return add_segment(s, contents);
}

static uint32_t add_to_pool(serializer *s, segment *pool, wick_bytes bytes) {
  const char *key = wick_format(
      s->ctx, "%llx %zu", (unsigned long long)wick_hash(bytes.data, bytes.size, 0), bytes.size);
  uint32_t *index = wick_map_get(&pool->indices, key);
  if (index && memcmp(pool->pieces.items[*index - 1].bytes.data, bytes.data, bytes.size) == 0)
    return *index;
  index = WICK_NEW(s->ctx, uint32_t, 1);
  *index = add_piece(s->ctx, pool, bytes);
  wick_map_put(&pool->indices, key, index);
  return *index;
}

static wick_flat_ref list_of(serializer *s, refs list) {
  return wick_flat_refs(s->b, list.items, list.count);
}

static wick_flat_ref union_of(serializer *s, int tag, wick_flat_ref body) {
  return WICK_FLAT_TABLE(s->b, WICK_FLAT_8(PTE_UNION_TAG, tag),
                         WICK_FLAT_REF(PTE_UNION_BODY, body));
}

static wick_flat_ref write_tensor(serializer *s, const wick_pte_value *value) {
  wick_type type = value->tensor.type;
  int32_t sizes[WICK_MAX_RANK];
  uint8_t order[WICK_MAX_RANK];
  for (int axis = 0; axis < type.shape.rank; axis++) {
    sizes[axis] = (int32_t)type.shape.dims[axis];
    order[axis] = (uint8_t)axis;
  }
  wick_bytes data = {value->tensor.data, wick_type_bytes(type)};
  uint32_t index = !data.data || data.size == 0
                       ? 0
                       : add_to_pool(s, value->planned ? &s->initial_data : &s->constants, data);
  wick_flat_ref place = 0, extra = 0;
  if (value->planned && data.size != 0)
    place = WICK_FLAT_TABLE(
        s->b,
        WICK_FLAT_32(PTE_PLACE_BUFFER, value->is_shared ? PTE_SHARED_BUFFER : PTE_ARENA_BUFFER),
        WICK_FLAT_32(PTE_PLACE_OFFSET, value->offset));
  if (value->name)
    extra =
        WICK_FLAT_TABLE(s->b, WICK_FLAT_REF(PTE_EXTRA_NAME, wick_flat_string(s->b, value->name)));
  wick_flat_ref sizes_ref = wick_flat_vector(s->b, sizes, type.shape.rank, sizeof *sizes);
  wick_flat_ref order_ref = wick_flat_vector(s->b, order, type.shape.rank, sizeof *order);
  return WICK_FLAT_TABLE(
      s->b, WICK_FLAT_8(PTE_TENSOR_DTYPE, type.dtype), WICK_FLAT_REF(PTE_TENSOR_SIZES, sizes_ref),
      WICK_FLAT_REF(PTE_TENSOR_DIM_ORDER, order_ref), WICK_FLAT_32(PTE_TENSOR_DATA_INDEX, index),
      WICK_FLAT_REF(PTE_TENSOR_PLACE, place), WICK_FLAT_REF(PTE_TENSOR_EXTRA, extra));
}

static wick_flat_ref write_value_body(serializer *s, const wick_pte_value *value) {
  size_t item_size = 0;
  switch (value->kind) {
  case WICK_PTE_NONE: return wick_flat_table(s->b, NULL, 0);
  case WICK_PTE_BOOL: return WICK_FLAT_TABLE(s->b, WICK_FLAT_8(PTE_FIRST, value->bits));
  case WICK_PTE_INT:
  case WICK_PTE_DOUBLE: return WICK_FLAT_TABLE(s->b, WICK_FLAT_64(PTE_FIRST, value->bits));
  case WICK_PTE_TENSOR: return write_tensor(s, value);
  case WICK_PTE_STRING:
    return WICK_FLAT_TABLE(s->b, WICK_FLAT_REF(PTE_FIRST, wick_flat_string(s->b, value->items)));
  case WICK_PTE_BOOLS: item_size = 1; break;
  case WICK_PTE_TENSORS:
  case WICK_PTE_OPTIONAL_TENSORS: item_size = 4; break;
  case WICK_PTE_INTS:
  case WICK_PTE_DOUBLES: item_size = 8; break;
  }
  wick_flat_ref items = wick_flat_vector(s->b, value->items, value->count, item_size);
  return WICK_FLAT_TABLE(s->b, WICK_FLAT_REF(PTE_FIRST, items));
}

static wick_flat_ref write_instruction(serializer *s, const wick_pte_instruction *instruction) {
  assert(instruction->second >= 0);
  wick_flat_field second = WICK_FLAT_32(PTE_SECOND, instruction->second);
  if (instruction->args)
    second =
        WICK_FLAT_REF(PTE_SECOND, wick_flat_vector(s->b, instruction->args, instruction->arg_count,
                                                   sizeof(wick_pte_id)));
  return union_of(s, instruction->opcode,
                  WICK_FLAT_TABLE(s->b, WICK_FLAT_32(PTE_FIRST, instruction->first), second));
}

static wick_flat_ref write_strings(serializer *s, const char *first, const char *second) {
  wick_flat_ref first_ref = wick_flat_string(s->b, first);
  wick_flat_ref second_ref = wick_flat_string(s->b, second);
  return WICK_FLAT_TABLE(s->b, WICK_FLAT_REF(PTE_FIRST, first_ref),
                         WICK_FLAT_REF(PTE_SECOND, second_ref));
}

static wick_flat_ref write_spec(serializer *s, const char *key, const void *value, size_t size) {
  wick_flat_ref key_ref = wick_flat_string(s->b, key);
  wick_flat_ref value_ref = wick_flat_vector(s->b, value, size, 1);
  return WICK_FLAT_TABLE(s->b, WICK_FLAT_REF(PTE_SPEC_KEY, key_ref),
                         WICK_FLAT_REF(PTE_SPEC_VALUE, value_ref));
}

/* Where the bytes are in the file already, as part of a blob. 0 if they are not. */
static uint64_t offset_within_blob(const serializer *s, wick_bytes bytes) {
  WICK_EACH(outer, s->segments)
    WICK_EACH(part, outer->pieces) {
      uintptr_t distance = (uintptr_t)bytes.data - (uintptr_t)part->bytes.data;
      if (distance > 0 && distance < part->bytes.size)
        return outer->offset + part->offset + distance;
    }
  return 0;
}

/* Arm's cache hooks want the weights on a line of the cache. */
static size_t add_delegate(serializer *s, const wick_pte_delegate *delegate) {
  segment contents = {.offset = offset_within_blob(s, delegate->blob)};
  if (contents.offset) {
    contents.size = delegate->blob.size;
    WICK_PUSH(s->ctx, &s->segments, contents);
    return s->segments.count - 1;
  }
  wick_vela_blob blob;
  if (wick_vela_read_blob(delegate->blob.data, (uint32_t)delegate->blob.size, &blob))
    contents.offset = (uint64_t)(blob.weights - delegate->blob.data) % WICK_RT_ALIGNMENT;
  add_piece(s->ctx, &contents, delegate->blob);
  return add_segment(s, contents);
}

static wick_flat_ref write_delegate(serializer *s, const wick_pte_delegate *delegate) {
  refs specs = {0};
  WICK_EACH(spec, delegate->specs)
    WICK_PUSH(s->ctx, &specs, write_spec(s, spec->key, spec->value.data, spec->value.size));
  if (wick_same(delegate->backend, WICK_VELA_BACKEND))
    WICK_PUSH(s->ctx, &specs,
              write_spec(s, WICK_VELA_FAST_SCRATCH_KEY, &delegate->fast_scratch_size,
                         sizeof delegate->fast_scratch_size));
  wick_flat_ref specs_ref = list_of(s, specs);
  wick_flat_ref backend = wick_flat_string(s->b, delegate->backend);
  size_t index = add_delegate(s, delegate);
  wick_flat_ref blob = WICK_FLAT_TABLE(s->b, WICK_FLAT_8(PTE_BLOB_IN_SEGMENT, 1),
                                       WICK_FLAT_32(PTE_BLOB_INDEX, index));
  return WICK_FLAT_TABLE(s->b, WICK_FLAT_REF(PTE_DELEGATE_BACKEND, backend),
                         WICK_FLAT_REF(PTE_DELEGATE_BLOB, blob),
                         WICK_FLAT_REF(PTE_DELEGATE_SPECS, specs_ref));
}

/* A flat tuple, as ExecuTorch spells a pytree: "T2#1#1($,$)". */
static const char *tuple_text(wick_context *ctx, size_t count) {
  wick_text text = {ctx};
  wick_print(&text, "T%zu", count);
  for (size_t i = 0; i < count; i++)
    wick_print(&text, "#1");
  wick_print(&text, "(");
  for (size_t i = 0; i < count; i++)
    wick_print(&text, i ? ",$" : "$");
  wick_print(&text, ")");
  return wick_text_string(&text);
}

static wick_flat_ref write_method(serializer *s, const char *name, const wick_pte *pte) {
  refs values = {0}, instructions = {0}, operators = {0}, delegates = {0};
  WICK_EACH(value, pte->values)
    WICK_PUSH(s->ctx, &values, union_of(s, value->kind, write_value_body(s, value)));
  WICK_EACH(instruction, pte->instructions)
    WICK_PUSH(s->ctx, &instructions, write_instruction(s, instruction));
  WICK_EACH(op, pte->operators)
    WICK_PUSH(s->ctx, &operators, write_strings(s, op->name, op->overload));
  WICK_EACH(delegate, pte->delegates)
    WICK_PUSH(s->ctx, &delegates, write_delegate(s, delegate));

  wick_flat_field fields[PTE_METHOD_BUFFER_SIZES + 1], *field = fields;
  wick_flat_ref inputs = wick_flat_vector(s->b, pte->inputs.items, pte->inputs.count, 4);
  wick_flat_ref outputs = wick_flat_vector(s->b, pte->outputs.items, pte->outputs.count, 4);
  wick_flat_ref chain = WICK_FLAT_TABLE(
      s->b, WICK_FLAT_REF(PTE_CHAIN_INPUTS, inputs), WICK_FLAT_REF(PTE_CHAIN_OUTPUTS, outputs),
      WICK_FLAT_REF(PTE_CHAIN_INSTRUCTIONS, list_of(s, instructions)));
  const char *arguments = wick_format(s->ctx, "T2#%zu#0(%s,D0())", pte->inputs.count,
                                      tuple_text(s->ctx, pte->inputs.count));
  const char *results = pte->outputs.count == 1 ? "$" : tuple_text(s->ctx, pte->outputs.count);
  uint64_t sizes[] = {0, pte->metadata.arena_size, pte->metadata.shared_state_size};
  size_t buffers = sizes[2] ? 3 : sizes[1] ? 2 : 1;
  *field++ = WICK_FLAT_REF(PTE_METHOD_NAME, wick_flat_string(s->b, name));
  *field++ = WICK_FLAT_REF(PTE_METHOD_CONTAINERS, write_strings(s, arguments, results));
  *field++ = WICK_FLAT_REF(PTE_METHOD_VALUES, list_of(s, values));
  *field++ = WICK_FLAT_REF(PTE_METHOD_INPUTS, inputs);
  *field++ = WICK_FLAT_REF(PTE_METHOD_OUTPUTS, outputs);
  *field++ = WICK_FLAT_REF(PTE_METHOD_CHAINS, wick_flat_refs(s->b, &chain, 1));
  *field++ = WICK_FLAT_REF(PTE_METHOD_OPERATORS, list_of(s, operators));
  *field++ = WICK_FLAT_REF(PTE_METHOD_DELEGATES, list_of(s, delegates));
  *field++ =
      WICK_FLAT_REF(PTE_METHOD_BUFFER_SIZES, wick_flat_vector(s->b, sizes, buffers, sizeof *sizes));
  return wick_flat_table(s->b, fields, WICK_COUNT(fields));
}

static void write_getters(serializer *s, refs *methods, const char *kind, wick_port_forms ports) {
  for (size_t i = 0; i < ports.count; i++) {
    if (ports.items[i].is_narrowed) {
      wick_pte bits = {s->ctx};
      WICK_PUSH(s->ctx, &bits.outputs, wick_pte_int(&bits, 32));
      WICK_PUSH(s->ctx, methods,
                write_method(s, wick_format(s->ctx, "%s%zu_bits", kind, i), &bits));
    }
    if (ports.items[i].scale == 0)
      continue;
    wick_pte scale = {s->ctx}, zero_point = {s->ctx};
    WICK_PUSH(s->ctx, &scale.outputs, wick_pte_double(&scale, ports.items[i].scale));
    WICK_PUSH(s->ctx, &zero_point.outputs, wick_pte_int(&zero_point, ports.items[i].zero_point));
    WICK_PUSH(s->ctx, methods,
              write_method(s, wick_format(s->ctx, "%s%zu_scale", kind, i), &scale));
    WICK_PUSH(s->ctx, methods,
              write_method(s, wick_format(s->ctx, "%s%zu_zp", kind, i), &zero_point));
  }
}

static wick_flat_ref write_pool(serializer *s, segment pool) {
  uint64_t *offsets = WICK_NEW(s->ctx, uint64_t, pool.pieces.count + 1);
  for (size_t i = 0; i < pool.pieces.count; i++)
    offsets[i + 1] = pool.pieces.items[i].offset;
  wick_flat_ref list = wick_flat_vector(s->b, offsets, pool.pieces.count + 1, sizeof *offsets);
  size_t index = add_segment(s, pool);
  return WICK_FLAT_TABLE(s->b, WICK_FLAT_32(PTE_POOL_SEGMENT, index),
                         WICK_FLAT_REF(PTE_POOL_OFFSETS, list));
}

static wick_flat_ref write_named(serializer *s, const char *key, wick_bytes bytes) {
  size_t index = add_blob(s, bytes);
  return WICK_FLAT_TABLE(s->b, WICK_FLAT_REF(PTE_NAMED_KEY, wick_flat_string(s->b, key)),
                         WICK_FLAT_32(PTE_NAMED_SEGMENT, index));
}

static const char *name_of(const wick_pte *pte) {
  return pte->name ? pte->name : "forward";
}

static wick_flat_ref write_program(serializer *s, const wick_pte *all, size_t count) {
  refs methods = {0}, pools = {0}, named = {0}, segments = {0};
  for (const wick_pte *pte = all; pte < all + count; pte++)
    WICK_PUSH(s->ctx, &methods, write_method(s, name_of(pte), pte));
  for (const wick_pte *pte = all; pte < all + count; pte++) {
    const char *prefix =
        wick_same(name_of(pte), "forward") ? "" : wick_format(s->ctx, "%s_", pte->name);
    write_getters(s, &methods, wick_format(s->ctx, "%sinput", prefix), pte->metadata.inputs);
    write_getters(s, &methods, wick_format(s->ctx, "%soutput", prefix), pte->metadata.outputs);
  }

  wick_flat_ref constants = write_pool(s, s->constants);
  if (s->initial_data.pieces.count)
    WICK_PUSH(s->ctx, &pools, write_pool(s, s->initial_data));
  for (const wick_pte *pte = all; pte < all + count; pte++) {
    wick_bytes json = wick_metadata_encode(s->ctx, &pte->metadata);
    WICK_PUSH(s->ctx, &named, write_named(s, wick_metadata_key(s->ctx, name_of(pte)), json));
  }
  if (all->metadata.layers.size)
    WICK_PUSH(s->ctx, &named, write_named(s, WICK_LAYERS_KEY, all->metadata.layers));
  WICK_EACH(item, s->segments)
    WICK_PUSH(s->ctx, &segments,
              WICK_FLAT_TABLE(s->b, WICK_FLAT_64(PTE_SEGMENT_OFFSET, item->offset),
                              WICK_FLAT_64(PTE_SEGMENT_SIZE, item->size)));

  wick_flat_ref none = wick_flat_refs(s->b, NULL, 0);
  wick_flat_ref methods_ref = list_of(s, methods), pools_ref = list_of(s, pools);
  wick_flat_ref named_ref = list_of(s, named), segments_ref = list_of(s, segments);
  return WICK_FLAT_TABLE(s->b, WICK_FLAT_REF(PTE_PROGRAM_METHODS, methods_ref),
                         WICK_FLAT_REF(PTE_PROGRAM_INLINE_CONSTANTS, none),
                         WICK_FLAT_REF(PTE_PROGRAM_INLINE_BLOBS, none),
                         WICK_FLAT_REF(PTE_PROGRAM_SEGMENTS, segments_ref),
                         WICK_FLAT_REF(PTE_PROGRAM_CONSTANTS, constants),
                         WICK_FLAT_REF(PTE_PROGRAM_INITIAL_DATA, pools_ref),
                         WICK_FLAT_REF(PTE_PROGRAM_NAMED_DATA, named_ref));
}

static void complete_ports(wick_pte *pte, wick_port_forms *ports, const char *kind,
                           const wick_pte_id *ids, size_t count) {
  for (size_t i = ports->count; i < count; i++) {
    wick_type type = pte->values.items[ids[i]].tensor.type;
    WICK_PUSH(pte->ctx, ports,
              (wick_port_form){wick_format(pte->ctx, "%s_%zu", kind, i), type, type.dtype});
  }
  assert(ports->count == count);
  for (size_t i = 0; i < count; i++)
    assert(wick_type_equal(ports->items[i].type, pte->values.items[ids[i]].tensor.type));
}

static void require_within_limit(wick_context *ctx, uint64_t size, const char *what) {
  if (size > WICK_RT_MAX_BYTES)
    wick_fail(ctx, WICK_UNSUPPORTED,
              "%s would take %llu bytes, and the limit is 2 GiB; use a "
              "smaller model or smaller inputs",
              what, (unsigned long long)size);
}

static void complete_metadata(wick_pte *pte) {
  wick_pte_metadata *metadata = &pte->metadata;
  complete_ports(pte, &metadata->inputs, "input", pte->inputs.items, pte->inputs.count);
  complete_ports(pte, &metadata->outputs, "output", pte->outputs.items, pte->outputs.count);
  WICK_EACH(value, pte->values)
    if (value->planned && !value->is_shared)
      metadata->arena_size =
          WICK_MAX(metadata->arena_size, value->offset + wick_type_bytes(value->tensor.type));
  metadata->arena_size = round_up(metadata->arena_size, WICK_RT_LEAST_ALIGNMENT);
  require_within_limit(pte->ctx, metadata->arena_size, "the program's tensors");
  require_within_limit(pte->ctx, metadata->shared_state_size, "the program's state");
}

wick_bytes wick_pte_write_all(wick_pte *methods, size_t count) {
  for (size_t i = 0; i < count; i++)
    complete_metadata(&methods[i]);
  wick_context *scratch = wick_context_child(methods->ctx);
  wick_flat_builder builder = {scratch};
  serializer s = {scratch, &builder, {.indices = {scratch}}, {.indices = {scratch}}};
  wick_flat_ref root = write_program(&s, methods, count);
  wick_pte_header header = {.size = sizeof header};
  wick_bytes flat =
      wick_flat_finish_with_header(&builder, root, WICK_PTE_IDENTIFIER, &header, sizeof header);

  memcpy(header.magic, WICK_PTE_HEADER_MAGIC, sizeof header.magic);
  header.flatbuffer_size = flat.size;
  header.segments_start = round_up(flat.size, SEGMENT_ALIGNMENT);
  header.segments_size = round_up(s.segments_size, 4) + sizeof(wick_pte_trailer);
  uint64_t size = header.segments_start + header.segments_size;
  require_within_limit(scratch, size, "the program");

  uint8_t *file = wick_alloc(methods->ctx, size, 1);
  memcpy(file, flat.data, flat.size);
  memcpy(file + WICK_PTE_HEADER_PLACE, &header, sizeof header);
  WICK_EACH(item, s.segments)
    WICK_EACH(part, item->pieces)
      if (part->bytes.size)
        memcpy(file + header.segments_start + item->offset + part->offset, part->bytes.data,
               part->bytes.size);
  wick_pte_trailer *trailer = (wick_pte_trailer *)(file + size) - 1;
  memcpy(trailer->magic, WICK_PTE_TRAILER_MAGIC, sizeof trailer->magic);
  trailer->checksum = wick_rt_checksum(file, (size - sizeof *trailer) / 4);
  wick_context_destroy(scratch);
  return (wick_bytes){file, size};
}

wick_bytes wick_pte_write(wick_pte *pte) {
  return wick_pte_write_all(pte, 1);
}
