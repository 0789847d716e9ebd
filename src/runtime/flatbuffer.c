#include "flatbuffer.h"

#include <string.h>

#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "Wick reads programs in place, so it needs a little-endian processor"
#endif

static bool require(wick_fb *fb, bool condition) {
  if (!condition)
    fb->damaged = true;
  return condition;
}

static bool inside(wick_fb *fb, uint32_t place, uint32_t size) {
  return require(fb, place <= fb->size && size <= fb->size - place);
}

static uint32_t read16(wick_fb *fb, uint32_t place) {
  uint16_t value = 0;
  if (inside(fb, place, sizeof value))
    memcpy(&value, fb->data + place, sizeof value);
  return value;
}

static uint32_t read32(wick_fb *fb, uint32_t place) {
  uint32_t value = 0;
  if (inside(fb, place, sizeof value))
    memcpy(&value, fb->data + place, sizeof value);
  return value;
}

/* Offsets only point forwards, so following them always ends. */
static uint32_t follow(wick_fb *fb, uint32_t place) {
  uint32_t offset = read32(fb, place);
  bool valid = offset != 0 && inside(fb, place, offset) && (place + offset) % 4 == 0;
  return require(fb, valid) ? place + offset : 0;
}

static wick_fb_vector vector_at(wick_fb *fb, uint32_t place, uint32_t item_size) {
  if (place == 0 || !inside(fb, place, 4))
    return (wick_fb_vector){0};
  wick_fb_vector vector = {place + 4, read32(fb, place)};
  return require(fb, vector.count <= (fb->size - vector.first) / item_size) ? vector
                                                                            : (wick_fb_vector){0};
}

static const char *string_at(wick_fb *fb, uint32_t place) {
  wick_fb_vector text = vector_at(fb, place, 1);
  uint32_t end = text.first + text.count;
  if (text.first == 0 || !require(fb, end < fb->size && fb->data[end] == '\0'))
    return "";
  return (const char *)fb->data + text.first;
}

wick_fb_table wick_fb_root(wick_fb *fb, const char *identifier) {
  return require(fb, fb->size >= 8 && memcmp(fb->data + 4, identifier, 4) == 0) ? follow(fb, 0) : 0;
}

const uint8_t *wick_fb_field(wick_fb *fb, wick_fb_table table, unsigned field, uint32_t size) {
  if (table == 0)
    return NULL;
  uint32_t vtable = table - read32(fb, table); /* a signed distance: the wrap is meant */
  uint32_t vtable_size = read16(fb, vtable);
  uint32_t slot = 4 + 2 * field;
  if (!require(fb, vtable_size >= 4) || !inside(fb, vtable, vtable_size) || slot + 2 > vtable_size)
    return NULL;
  uint32_t offset = read16(fb, vtable + slot);
  return offset != 0 && inside(fb, table, offset + size) ? fb->data + table + offset : NULL;
}

uint64_t wick_fb_scalar(wick_fb *fb, wick_fb_table table, unsigned field, uint32_t size,
                        uint64_t if_absent) {
  const uint8_t *bytes = wick_fb_field(fb, table, field, size);
  if (!bytes)
    return if_absent;
  uint64_t value = 0;
  while (size-- > 0)
    value = value << 8 | bytes[size];
  return value;
}

uint8_t wick_fb_u8(wick_fb *fb, wick_fb_table table, unsigned field) {
  return (uint8_t)wick_fb_scalar(fb, table, field, 1, 0);
}

uint32_t wick_fb_u32(wick_fb *fb, wick_fb_table table, unsigned field) {
  return (uint32_t)wick_fb_scalar(fb, table, field, 4, 0);
}

uint64_t wick_fb_u64(wick_fb *fb, wick_fb_table table, unsigned field) {
  return wick_fb_scalar(fb, table, field, 8, 0);
}

wick_fb_table wick_fb_child(wick_fb *fb, wick_fb_table table, unsigned field) {
  const uint8_t *offset = wick_fb_field(fb, table, field, 4);
  return offset ? follow(fb, (uint32_t)(offset - fb->data)) : 0;
}

const char *wick_fb_string(wick_fb *fb, wick_fb_table table, unsigned field) {
  return string_at(fb, wick_fb_child(fb, table, field));
}

wick_fb_vector wick_fb_list(wick_fb *fb, wick_fb_table table, unsigned field, uint32_t item_size) {
  return vector_at(fb, wick_fb_child(fb, table, field), item_size);
}

wick_fb_table wick_fb_table_at(wick_fb *fb, wick_fb_vector vector, uint32_t index) {
  return require(fb, index < vector.count) ? follow(fb, vector.first + 4 * index) : 0;
}

const char *wick_fb_string_at(wick_fb *fb, wick_fb_vector vector, uint32_t index) {
  return string_at(fb, wick_fb_table_at(fb, vector, index));
}

uint32_t wick_fb_u32_at(wick_fb *fb, wick_fb_vector vector, uint32_t index) {
  return require(fb, index < vector.count) ? read32(fb, vector.first + 4 * index) : 0;
}

uint64_t wick_fb_u64_at(wick_fb *fb, wick_fb_vector vector, uint32_t index) {
  if (!require(fb, index < vector.count))
    return 0;
  uint32_t place = vector.first + 8 * index;
  return read32(fb, place) | (uint64_t)read32(fb, place + 4) << 32;
}
