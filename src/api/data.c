#include "api/data.h"

#include <stdlib.h>
#include <string.h>

#include "api/session.h"
#include "base/text.h"
#include "formats/data/npy.h"
#include "formats/memory_files.h"

wick_array wick_array_of(wick_type type, const void *data) {
  wick_array array = {type.dtype, type.shape.rank, .data = data};
  memcpy(array.shape, type.shape.dims, sizeof array.shape);
  return array;
}

wick_tensor wick_tensor_of(wick_context *ctx, const wick_array *array, const char *what) {
  wick_tensor tensor = {{array->dtype, {array->rank}}, (void *)array->data};
  memcpy(tensor.type.shape.dims, array->shape, sizeof array->shape);
  if (array->rank < 0 || !wick_dtype_size(array->dtype) ||
      !wick_shape_is_valid(tensor.type.shape) ||
      (!array->data && wick_elements(tensor.type.shape) != 0))
    wick_fail(ctx, WICK_BAD_INPUT, "%s has no valid type, shape or data", what);
  return tensor;
}

/* ---- Files in memory ---- */

typedef struct addition {
  const char *path;
  const void *data; /* bytes, or named arrays */
  size_t count;
} addition;

static void check_addition(wick_context *ctx, const addition *added) {
  if (!added->path || (!added->data && added->count))
    wick_fail(ctx, WICK_BAD_OPTION, "a file in memory needs a path and its contents");
}

static void add_file(wick_context *results, wick_context *scratch, void *argument) {
  (void)results;
  const addition *added = argument;
  check_addition(scratch, added);
  wick_put_memory_file(scratch, added->path, (wick_bytes){added->data, added->count});
}

wick_status wick_add_file(wick_session *session, const char *path, const void *data, size_t size) {
  return wick_session_call(session, add_file, &(addition){path, data, size});
}

static void add_arrays(wick_context *results, wick_context *scratch, void *argument) {
  (void)results;
  const addition *added = argument;
  check_addition(scratch, added);
  const wick_named_array *arrays = added->data;
  wick_named_tensors tensors = {0};
  for (size_t i = 0; i < added->count; i++) {
    const char *name = arrays[i].name;
    if (!name || wick_find_tensor(&tensors, name))
      wick_fail(scratch, WICK_BAD_OPTION, "array %zu of '%s' needs a name of its own", i,
                added->path);
    wick_tensor tensor =
        wick_tensor_of(scratch, &arrays[i].array, wick_format(scratch, "array '%s'", name));
    WICK_PUSH(scratch, &tensors, (wick_named_tensor){name, tensor});
  }
  wick_put_memory_file(scratch, added->path, wick_npz_bytes(scratch, tensors.items, tensors.count));
}

wick_status wick_add_arrays(wick_session *session, const char *path, const wick_named_array *arrays,
                            size_t count) {
  return wick_session_call(session, add_arrays, &(addition){path, arrays, count});
}

/* ---- Reports ---- */

static wick_datum convert(wick_context *ctx, json_t *value) {
  if (json_is_string(value))
    return (wick_datum){WICK_DATUM_TEXT, .text = wick_format(ctx, "%s", json_string_value(value))};
  if (json_is_real(value))
    return (wick_datum){WICK_DATUM_REAL, .real = json_real_value(value)};
  if (json_is_integer(value) || json_is_boolean(value)) {
    int64_t integer = json_is_true(value) ? 1 : json_integer_value(value);
    return (wick_datum){json_is_boolean(value) ? WICK_DATUM_BOOL : WICK_DATUM_INTEGER,
                        .integer = integer, .real = (double)integer};
  }
  if (json_is_null(value))
    return (wick_datum){WICK_DATUM_NULL};

  size_t count = json_array_size(value) + json_object_size(value);
  wick_datum *items = WICK_NEW(ctx, wick_datum, count), *next = items;
  for (size_t i = 0; i < json_array_size(value); i++)
    *next++ = convert(ctx, json_array_get(value, i));
  for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at), next++) {
    *next = convert(ctx, json_object_iter_value(at));
    next->name = wick_format(ctx, "%s", json_object_iter_key(at));
  }
  return (wick_datum){json_is_array(value) ? WICK_DATUM_LIST : WICK_DATUM_RECORD, .items = items,
                      .count = count};
}

const wick_datum *wick_datum_of(wick_context *ctx, json_t *value) {
  wick_datum datum = convert(ctx, value);
  return wick_duplicate(ctx, &datum, sizeof datum);
}

const wick_datum *wick_datum_of_text(wick_context *ctx, const char *json) {
  wick_context *scratch = wick_context_child(ctx);
  json_t *value = wick_json_parse(scratch, (wick_bytes){(const uint8_t *)json, strlen(json)}, NULL);
  if (!value)
    wick_fail(ctx, WICK_INTERNAL, "a report is not JSON");
  const wick_datum *datum = wick_datum_of(ctx, value);
  wick_context_destroy(scratch);
  return datum;
}

static const wick_datum *item_at(const wick_datum *datum, const char *key, size_t length) {
  if (datum->kind == WICK_DATUM_LIST) {
    unsigned long long index = strtoull(key, NULL, 10);
    bool is_index = length && strspn(key, "0123456789") == length;
    return is_index && index < datum->count ? &datum->items[index] : NULL;
  }
  for (size_t i = 0; i < datum->count; i++)
    if (strncmp(datum->items[i].name, key, length) == 0 && !datum->items[i].name[length])
      return &datum->items[i];
  return NULL;
}

const wick_datum *wick_datum_at(const wick_datum *datum, const char *path) {
  while (datum && *path) {
    size_t length = strcspn(path, ".");
    datum = item_at(datum, path, length);
    path += length + (path[length] == '.');
  }
  return datum;
}
