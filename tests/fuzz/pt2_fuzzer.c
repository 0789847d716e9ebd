/* The input is one JSON object that stands for a .pt2, with a field for each member of the archive.
 * An object is a JSON member, a string is itself, and [SIZE, BYTE...] repeats those bytes. Most
 * mutations change one value and leave valid JSON, so that they reach the importer and the passes.
 * An input that starts as an archive does is taken as one. */
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "compile.h"
#include "formats/json.h"
#include "formats/pt2/pt2.h"
#include "formats/zip.h"
#include "fuzz.h"

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t capacity);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed);

static wick_bytes member_bytes(wick_context *ctx, const json_t *value) {
  if (!json_is_array(value)) {
    const char *text = json_is_string(value) ? json_string_value(value)
                                             : wick_json_text(ctx, value, JSON_ENCODE_ANY);
    return (wick_bytes){(const uint8_t *)text, strlen(text)};
  }
  size_t size = (size_t)json_integer_value(json_array_get(value, 0)) % (1 << 16);
  size_t period = WICK_MAX(json_array_size(value), 2) - 1;
  uint8_t *bytes = wick_alloc(ctx, size, 1);
  for (size_t i = 0; i < size; i++)
    bytes[i] = (uint8_t)json_integer_value(json_array_get(value, 1 + i % period));
  return (wick_bytes){bytes, size};
}

static wick_bytes pack(wick_context *ctx, wick_bytes input) {
  json_t *members = wick_json_parse(ctx, input, NULL);
  WICK_LIST(wick_zip_entry) entries = {0};
  const char *name;
  json_t *value;
  json_object_foreach(members, name, value) {
    wick_zip_entry entry = {wick_format(ctx, "model/%s", name), member_bytes(ctx, value)};
    WICK_PUSH(ctx, &entries, entry);
  }
  return wick_zip_pack(ctx, entries.items, entries.count);
}

static void describe_or_compile(wick_context *ctx, wick_bytes input) {
  const char *path = fuzz_file(ctx, input.data[0] == 'P' ? input : pack(ctx, input));
  if (input.size % 8 == 0)
    wick_describe_pt2(ctx, path, NULL, input.size % 16);
  fuzz_compile(ctx, path, input.size);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  fuzz_try(describe_or_compile, data, size);
  return 0;
}

/* Where a value is: under `key` in an object, or at `index` in an array. */
typedef struct place {
  json_t *parent, *value;
  const char *key;
  size_t index;
  const char *role; /* the nearest key: values in the same role can stand for one another */
} place;

enum { MOST_PLACES = 1 << 14 };

typedef struct mutator {
  unsigned seed;
  size_t count;
  place places[MOST_PLACES];
} mutator;

static size_t below(mutator *m, size_t limit) {
  return (size_t)rand_r(&m->seed) % limit;
}

static void collect(mutator *m, place at) {
  if (at.parent && m->count < MOST_PLACES)
    m->places[m->count++] = at;
  const char *key;
  size_t index;
  json_t *value;
  json_object_foreach(at.value, key, value) {
    collect(m, (place){at.value, value, key, 0, key});
  }
  json_array_foreach(at.value, index, value) {
    collect(m, (place){at.value, value, NULL, index, at.role});
  }
}

static json_t *other_integer(mutator *m, json_int_t old) {
  static const json_int_t edges[] = {0,         -1,        255,       65536,     INT32_MAX,
                                     INT32_MIN, INT64_MAX, INT64_MIN, 1LL << 32, 1LL << 62};
  switch (below(m, 3)) {
  case 0: return json_integer(edges[below(m, WICK_COUNT(edges))]);
  case 1: return json_integer((json_int_t)below(m, 20) - 6);
  default: return json_integer((json_int_t)((uint64_t)old + below(m, 5) - 2));
  }
}

static json_t *other_real(mutator *m) {
  static const double edges[] = {0, -1, 0.5, 3, 1e-30, 1e-320, 1e10, 1e30, 1e300, -1e300};
  static const char *const names[] = {"NaN", "Infinity", "-Infinity"};
  return below(m, 4) ? json_real(edges[below(m, WICK_COUNT(edges))])
                     : json_string(names[below(m, WICK_COUNT(names))]);
}

static json_t *other_string(const char *old) {
  char text[256];
  size_t length = strnlen(old, sizeof text);
  memcpy(text, old, length);
  return json_stringn(text, LLVMFuzzerMutate((uint8_t *)text, length, sizeof text));
}

/* A copy of another value of the document, in the same role if one is soon found. */
static json_t *borrowed(mutator *m, const place *at) {
  const place *other = at;
  for (int tries = 0; tries < 200 && (other == at || !wick_same(other->role, at->role)); tries++)
    other = &m->places[below(m, m->count)];
  return json_deep_copy(other->value);
}

/* NULL to remove the value. */
static json_t *replacement(mutator *m, const place *at) {
  if (below(m, 16) == 0)
    return NULL;
  if (below(m, 8) == 0)
    return borrowed(m, at);
  switch (json_typeof(at->value)) {
  case JSON_INTEGER: return other_integer(m, json_integer_value(at->value));
  case JSON_REAL: return other_real(m);
  case JSON_TRUE:
  case JSON_FALSE: return json_boolean(json_is_false(at->value));
  case JSON_STRING:
    return below(m, 2) ? other_string(json_string_value(at->value)) : borrowed(m, at);
  default: return borrowed(m, at);
  }
}

static void mutate(mutator *m, const place *at) {
  json_t *value = replacement(m, at);
  if (at->key && value)
    json_object_set_new(at->parent, at->key, value);
  else if (at->key)
    json_object_del(at->parent, at->key);
  else if (!value)
    json_array_remove(at->parent, at->index);
  else if (below(m, 8) == 0)
    json_array_insert_new(at->parent, at->index, value);
  else
    json_array_set_new(at->parent, at->index, value);
}

/* The arguments of operators lead furthest, so they are picked most often. */
static const place *pick(mutator *m) {
  const place *at = &m->places[below(m, m->count)];
  for (size_t tries = below(m, 3) * 20; tries > 0; tries--) {
    if (wick_same(at->role, "arg") ||
        (wick_starts_with(at->role, "as_") && !json_is_object(at->value)))
      break;
    at = &m->places[below(m, m->count)];
  }
  return at;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed) {
  static mutator m;
  m.seed = seed;
  m.count = 0;
  json_t *root = json_loadb((const char *)data, size, 0, NULL);
  if (root)
    collect(&m, (place){.value = root, .role = ""});
  if (m.count > 0) {
    mutate(&m, pick(&m));
    char *text = json_dumps(root, JSON_COMPACT);
    if (strlen(text) < capacity) {
      size = strlen(text);
      memcpy(data, text, size + 1);
    }
    free(text);
  } else {
    size = LLVMFuzzerMutate(data, size, capacity);
  }
  json_decref(root);
  return size;
}
