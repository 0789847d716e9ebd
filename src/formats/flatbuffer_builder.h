/* Builds a FlatBuffer from the back: children first, then the table that refers to them.
 *
 *   wick_flat_builder b = {ctx};
 *   wick_flat_ref name = wick_flat_string(&b, "x");
 *   wick_flat_ref root = WICK_FLAT_TABLE(&b, WICK_FLAT_REF(0, name), WICK_FLAT_32(1, 7));
 *   wick_bytes file = wick_flat_finish(&b, root, "TOSA");
 *
 * Build at most one child within a table's own arguments: C leaves their order open, and the bytes
 * would depend on the compiler. Passing 2 GiB, the format's limit, fails as unsupported. */
#ifndef WICK_FORMATS_FLATBUFFER_BUILDER_H
#define WICK_FORMATS_FLATBUFFER_BUILDER_H

#include "base/list.h"

#define WICK_FLAT_MAX_SIZE INT32_MAX
#define WICK_FLAT_MAX_SLOTS 32

/* An object's distance from the end of the buffer. 0 is no object. */
typedef uint32_t wick_flat_ref;

typedef struct wick_flat_builder {
  wick_context *ctx;
  uint8_t *buffer; /* its last `size` bytes are in use */
  size_t size, capacity, alignment;
  WICK_LIST(wick_flat_ref) vtables;
} wick_flat_builder;

typedef struct wick_flat_field {
  int slot; /* its position in the schema; a union takes two, the tag and then the table */
  int size; /* in bytes, or 0 for a reference */
  uint64_t bits;
} wick_flat_field;

/* Integers, enums and bools, by width. They are always written, even when equal to the default. */
#define WICK_FLAT_8(slot, value) ((wick_flat_field){slot, 1, (uint64_t)(value)})
#define WICK_FLAT_32(slot, value) ((wick_flat_field){slot, 4, (uint64_t)(value)})
#define WICK_FLAT_64(slot, value) ((wick_flat_field){slot, 8, (uint64_t)(value)})
/* A reference of 0 leaves the field out. */
#define WICK_FLAT_REF(slot, ref) ((wick_flat_field){slot, 0, ref})

/* `fields` may be NULL if `count` is 0. */
wick_flat_ref wick_flat_table(wick_flat_builder *b, const wick_flat_field *fields, size_t count);
#define WICK_FLAT_TABLE(b, ...)                                                                    \
  wick_flat_table(b, (wick_flat_field[]){__VA_ARGS__},                                             \
                  sizeof((wick_flat_field[]){__VA_ARGS__}) / sizeof(wick_flat_field))

wick_flat_ref wick_flat_string(wick_flat_builder *b, const char *text);
/* A vector of scalars. */
wick_flat_ref wick_flat_vector(wick_flat_builder *b, const void *items, size_t count,
                               size_t item_size);
/* A vector of bytes whose first is aligned within the file, as for `force_align`. */
wick_flat_ref wick_flat_bytes(wick_flat_builder *b, const void *data, size_t size,
                              size_t alignment);
/* A vector of tables or strings. */
wick_flat_ref wick_flat_refs(wick_flat_builder *b, const wick_flat_ref *refs, size_t count);

/* Makes room for `size` more bytes at once, which spares a large file its copies while growing. */
void wick_flat_reserve(wick_flat_builder *b, size_t size);
/* The header starts at byte 8 of the file, straight after the identifier, as in a .pte. */
wick_bytes wick_flat_finish_with_header(wick_flat_builder *b, wick_flat_ref root,
                                        const char *identifier, const void *header, size_t size);
/* `identifier` has four characters. The result belongs to the builder's context. */
wick_bytes wick_flat_finish(wick_flat_builder *b, wick_flat_ref root, const char *identifier);

#endif
