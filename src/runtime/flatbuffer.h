/* A FlatBuffer reader that checks every access. Freestanding, for little-endian processors.
 *
 * No read fails. One that would leave the buffer sets `damaged` and acts as if the field were
 * absent, so callers read what they need and test the flag once. A field is named by its number:
 * its place in the schema's table, from 0, where a union takes two (its tag, then its table). */
#ifndef WICK_RUNTIME_FLATBUFFER_H
#define WICK_RUNTIME_FLATBUFFER_H

/* The public header has the three types, as a loaded method holds them:
 *   wick_fb         the buffer. Start one as `wick_fb fb = {data, size};`.
 *   wick_fb_table   a table's place in it. 0 is an absent table, all of whose fields are absent.
 *   wick_fb_vector  `count` items, all inside the buffer. An absent vector is empty. */
#include "wick/runtime.h"

/* `identifier` is the schema's four letters. A buffer without them is damaged. */
wick_fb_table wick_fb_root(wick_fb *fb, const char *identifier);

/* Where the `size` bytes of a scalar or struct field are, or NULL if it is absent. */
const uint8_t *wick_fb_field(wick_fb *fb, wick_fb_table table, unsigned field, uint32_t size);
/* A scalar of `size` bytes, zero-extended: cast it to its own type. */
uint64_t wick_fb_scalar(wick_fb *fb, wick_fb_table table, unsigned field, uint32_t size,
                        uint64_t if_absent);
/* The common cases, with a default of 0. */
uint8_t wick_fb_u8(wick_fb *fb, wick_fb_table table, unsigned field);
uint32_t wick_fb_u32(wick_fb *fb, wick_fb_table table, unsigned field);
uint64_t wick_fb_u64(wick_fb *fb, wick_fb_table table, unsigned field);

wick_fb_table wick_fb_child(wick_fb *fb, wick_fb_table table, unsigned field);
/* Terminated inside the buffer; "" if absent. */
const char *wick_fb_string(wick_fb *fb, wick_fb_table table, unsigned field);
/* `item_size` is 4 for tables and strings. Items start a multiple of 4 bytes into the buffer. */
wick_fb_vector wick_fb_list(wick_fb *fb, wick_fb_table table, unsigned field, uint32_t item_size);

/* Items of a vector. An index past its end is damage. */
wick_fb_table wick_fb_table_at(wick_fb *fb, wick_fb_vector vector, uint32_t index);
const char *wick_fb_string_at(wick_fb *fb, wick_fb_vector vector, uint32_t index);
uint32_t wick_fb_u32_at(wick_fb *fb, wick_fb_vector vector, uint32_t index);
uint64_t wick_fb_u64_at(wick_fb *fb, wick_fb_vector vector, uint32_t index);

static inline const uint8_t *wick_fb_items(const wick_fb *fb, wick_fb_vector vector) {
  return fb->data + vector.first;
}

#endif
