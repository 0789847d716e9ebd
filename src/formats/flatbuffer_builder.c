#include "formats/flatbuffer_builder.h"

#include <assert.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "scalars are copied as they are");

static uint8_t *address_of(const wick_flat_builder *b, size_t ref) {
  return b->buffer + b->capacity - ref;
}

void wick_flat_reserve(wick_flat_builder *b, size_t size) {
  if (size > WICK_FLAT_MAX_SIZE - b->size)
    wick_fail(b->ctx, WICK_UNSUPPORTED,
              "the file would pass 2 GiB, the most that a FlatBuffer holds; use a smaller model");
  if (b->buffer && size <= b->capacity - b->size)
    return;
  /* A multiple of 64 keeps offsets that are aligned in the file aligned in memory. */
  size_t capacity = (WICK_MAX(b->size + size, 2 * b->capacity) + 64) & ~(size_t)63;
  uint8_t *buffer = wick_alloc(b->ctx, capacity, 1);
  if (b->size)
    memcpy(buffer + capacity - b->size, address_of(b, b->size), b->size);
  b->buffer = buffer;
  b->capacity = capacity;
}

/* Prepends `size` bytes, which are zeros if `data` is NULL. */
static wick_flat_ref prepend(wick_flat_builder *b, const void *data, size_t size) {
  wick_flat_reserve(b, size);
  b->size += size;
  if (data)
    memcpy(address_of(b, b->size), data, size);
  return (wick_flat_ref)b->size;
}

/* Pads so that the next `size` bytes start at a multiple of `alignment`. */
static void align(wick_flat_builder *b, size_t alignment, size_t size) {
  assert(alignment && !(alignment & (alignment - 1)));
  b->alignment = WICK_MAX(b->alignment, alignment);
  prepend(b, NULL, (0 - (b->size + size)) & (alignment - 1));
}

static wick_flat_ref prepend_scalar(wick_flat_builder *b, uint64_t bits, size_t size) {
  align(b, size, size);
  return prepend(b, &bits, size);
}

static wick_flat_ref prepend_ref(wick_flat_builder *b, wick_flat_ref ref) {
  assert(ref && ref <= b->size);
  align(b, 4, 4);
  return prepend_scalar(b, b->size + 4 - ref, 4);
}

/* Tables of one layout share a vtable. Its first entry is its size in bytes. */
static wick_flat_ref share_vtable(wick_flat_builder *b, const uint16_t *vtable) {
  WICK_EACH(known, b->vtables) {
    const uint8_t *bytes = address_of(b, *known);
    if (!memcmp(bytes, vtable, 2) && !memcmp(bytes, vtable, vtable[0]))
      return *known;
  }
  wick_flat_ref ref = prepend(b, vtable, vtable[0]);
  WICK_PUSH(b->ctx, &b->vtables, ref);
  return ref;
}

wick_flat_ref wick_flat_table(wick_flat_builder *b, const wick_flat_field *fields, size_t count) {
  wick_flat_ref places[WICK_FLAT_MAX_SLOTS] = {0};
  int slots = 0;
  align(b, 4, 0);
  size_t end = b->size;
  for (int size = 8; size; size /= 2) /* the widest first, so that none needs padding */
    for (size_t i = 0; i < count; i++) {
      wick_flat_field field = fields[i];
      if ((field.size ? field.size : 4) != size || (!field.size && !field.bits))
        continue;
      assert(field.slot >= 0 && field.slot < WICK_FLAT_MAX_SLOTS && !places[field.slot]);
      places[field.slot] = field.size ? prepend_scalar(b, field.bits, (size_t)size)
                                      : prepend_ref(b, (wick_flat_ref)field.bits);
      slots = WICK_MAX(slots, field.slot + 1);
    }
  wick_flat_ref table = prepend_scalar(b, 0, 4);

  uint16_t vtable[2 + WICK_FLAT_MAX_SLOTS] = {(uint16_t)(4 + 2 * slots), (uint16_t)(table - end)};
  for (int slot = 0; slot < slots; slot++)
    vtable[2 + slot] = places[slot] ? (uint16_t)(table - places[slot]) : 0;
  int32_t distance = (int32_t)share_vtable(b, vtable) - (int32_t)table;
  memcpy(address_of(b, table), &distance, sizeof distance);
  return table;
}

static wick_flat_ref prepend_vector(wick_flat_builder *b, const void *data, size_t count,
                                    size_t size, size_t alignment) {
  align(b, WICK_MAX(alignment, 4), size);
  prepend(b, data, size);
  return prepend_scalar(b, count, 4);
}

wick_flat_ref wick_flat_string(wick_flat_builder *b, const char *text) {
  size_t length = strlen(text);
  return prepend_vector(b, text, length, length + 1, 1);
}

wick_flat_ref wick_flat_vector(wick_flat_builder *b, const void *items, size_t count,
                               size_t item_size) {
  return prepend_vector(b, items, count, count * item_size, item_size);
}

wick_flat_ref wick_flat_bytes(wick_flat_builder *b, const void *data, size_t size,
                              size_t alignment) {
  return prepend_vector(b, data, size, size, alignment);
}

wick_flat_ref wick_flat_refs(wick_flat_builder *b, const wick_flat_ref *refs, size_t count) {
  for (size_t i = count; i--;)
    prepend_ref(b, refs[i]);
  return prepend_scalar(b, count, 4);
}

wick_bytes wick_flat_finish_with_header(wick_flat_builder *b, wick_flat_ref root,
                                        const char *identifier, const void *header, size_t size) {
  assert(strlen(identifier) == 4);
  align(b, WICK_MAX(b->alignment, 4), 8 + size);
  prepend(b, header, size);
  prepend(b, identifier, 4);
  prepend_ref(b, root);
  return (wick_bytes){address_of(b, b->size), b->size};
}

wick_bytes wick_flat_finish(wick_flat_builder *b, wick_flat_ref root, const char *identifier) {
  return wick_flat_finish_with_header(b, root, identifier, NULL, 0);
}
