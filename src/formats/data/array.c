#include "formats/data/array.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "formats/file.h"
#include "formats/file_kind.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the readers assume little-endian hosts");

enum { MAX_HEADER_BYTES = 1 << 16, WINDOW_BYTES = 16 << 20, MAX_ARRAYS = 1024 };

static _Noreturn void damaged(const wick_stored_array *array, const char *how) {
  wick_fail(array->ctx, WICK_BAD_INPUT, "%s is damaged: %s; save or copy it again", array->name,
            how);
}

static void read_bytes(wick_stored_array *array, uint64_t offset, void *buffer, size_t size) {
  if (offset > array->size || size > array->size - offset)
    damaged(array, "it is truncated");
  if (size == 0)
    return;
  if (array->stream)
    wick_zip_stream_read(array->stream, offset, buffer, size);
  else if (!array->file)
    memcpy(buffer, array->memory + offset, size);
  else if (wick_read_at(array->file, offset, buffer, size) != size)
    damaged(array, "it cannot be read to its end");
}

/* The header is a Python dictionary: {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3)} */
static const char *header_field(const wick_stored_array *array, const char *header,
                                const char *key) {
  const char *found = strstr(header, key);
  const char *colon = found ? strchr(found, ':') : NULL;
  if (!colon)
    damaged(array, "its header is incomplete");
  return colon + 1 + strspn(colon + 1, " ");
}

static void add_axis(wick_stored_array *array, int64_t size) {
  if (array->shape.rank == WICK_COUNT(array->shape.dims))
    wick_fail(array->ctx, WICK_UNSUPPORTED, "%s is past the limit of %d axes in a sample",
              array->name, WICK_MAX_RANK);
  array->shape.dims[array->shape.rank++] = size;
}

static void parse_shape(wick_stored_array *array, const char *text) {
  if (*text != '(')
    damaged(array, "its shape is not a tuple");
  for (text += 1 + strspn(text + 1, " "); *text != ')'; text += strspn(text, "L, ")) {
    char *end;
    long long size = strtoll(text, &end, 10);
    if (end == text || size < 0)
      damaged(array, "its shape is not a tuple of sizes");
    add_axis(array, size);
    text = end;
  }
}

static void parse_descriptor(wick_stored_array *array, const char *text) {
  static const struct {
    const char *code;
    wick_dtype dtype;
  } codes[] = {{"b1", WICK_BOOL}, {"u1", WICK_U8},  {"i1", WICK_I8},  {"i2", WICK_I16},
               {"i4", WICK_I32},  {"i8", WICK_I64}, {"u2", WICK_I64}, {"u4", WICK_I64},
               {"u8", WICK_I64},  {"f2", WICK_F16}, {"f4", WICK_F32}, {"f8", WICK_F64}};
  if (*text != '\'' && *text != '"') {
    array->descriptor = "records";
    return;
  }
  array->descriptor = wick_substring(array->ctx, text + 1, strcspn(text + 1, "'\""));
  const char *code = array->descriptor + strspn(array->descriptor, "<>|=");
  array->big_endian = array->descriptor[0] == '>';
  for (size_t i = 0; i < WICK_COUNT(codes); i++)
    if (wick_same(code, codes[i].code)) {
      array->is_numeric = true;
      array->is_unsigned = code[0] == 'u';
      array->dtype = codes[i].dtype;
      array->element_size = (size_t)(code[1] - '0');
    }
  if (code[0] == 'S' && !array->fortran_order) {
    array->is_numeric = true;
    array->dtype = WICK_U8;
    array->element_size = 1;
    add_axis(array, WICK_MAX(strtoll(code + 1, NULL, 10), 0));
  }
}

static void read_header(wick_stored_array *array) {
  uint8_t start[12] = {0};
  read_bytes(array, 0, start, 10);
  if (memcmp(start, "\x93NUMPY", 6) != 0 || start[6] < 1 || start[6] > 3)
    damaged(array, "it does not start as an .npy file does");
  size_t start_size = start[6] == 1 ? 10 : 12;
  read_bytes(array, 10, start + 10, start_size - 10);
  uint32_t length;
  memcpy(&length, start + 8, sizeof length);
  if (length > MAX_HEADER_BYTES)
    damaged(array, "its header is too long");
  char *header = wick_alloc(array->ctx, length + 1, 1);
  read_bytes(array, start_size, header, length);
  array->data_offset = start_size + length;
  array->fortran_order = wick_starts_with(header_field(array, header, "fortran_order"), "True");
  parse_shape(array, header_field(array, header, "shape"));
  parse_descriptor(array, header_field(array, header, "descr"));

  uint64_t bytes = array->element_size;
  for (int axis = 0; axis < array->shape.rank; axis++)
    if (__builtin_mul_overflow(bytes, (uint64_t)array->shape.dims[axis], &bytes))
      damaged(array, "its shape is impossibly large");
  if (bytes > array->size - array->data_offset)
    damaged(array, "it is truncated");
}

wick_stored_array wick_array_in_memory(wick_context *ctx, const char *name, wick_bytes bytes) {
  wick_stored_array array = {ctx, .name = name, .memory = bytes.data, .size = bytes.size};
  read_header(&array);
  return array;
}

static wick_stored_arrays open_members(wick_context *ctx, const char *path) {
  const wick_zip *zip = wick_zip_try_open(ctx, path);
  if (!zip)
    wick_refuse_file(ctx, path, WICK_FILE_NPZ);
  wick_stored_arrays arrays = {0};
  WICK_EACH(member, zip->members) {
    if (!wick_has_extension(member->name, ".npy"))
      continue;
    if (arrays.count == MAX_ARRAYS)
      wick_fail(ctx, WICK_UNSUPPORTED,
                "'%s' is past the limit of %d arrays; stack each input's samples into one array",
                path, MAX_ARRAYS);
    const char *base = wick_base_name(member->name);
    wick_stored_array array = {ctx, wick_substring(ctx, base, strlen(base) - strlen(".npy"))};
    array.whole_key = wick_substring(ctx, member->name, strlen(member->name) - strlen(".npy"));
    array.name = wick_format(ctx, "'%s' in '%s'", array.key, path);
    array.stream = wick_zip_stream_open(ctx, member);
    array.size = member->size;
    read_header(&array);
    WICK_PUSH(ctx, &arrays, array);
  }
  return arrays;
}

wick_stored_arrays wick_open_arrays(wick_context *ctx, const char *path) {
  wick_file_kind kind = wick_file_kind_of(ctx, path);
  if (kind == WICK_FILE_NPZ)
    return open_members(ctx, path);
  if (kind != WICK_FILE_NPY)
    wick_refuse_file(ctx, path, wick_has_extension(path, ".npy") ? WICK_FILE_NPY : WICK_FILE_NPZ);
  wick_stored_array array = {ctx, .name = wick_format(ctx, "'%s'", path)};
  array.file = wick_open_file(ctx, path);
  array.size = wick_file_size(ctx, path);
  read_header(&array);
  wick_stored_arrays arrays = {0};
  WICK_PUSH(ctx, &arrays, array);
  return arrays;
}

const char *wick_array_shape_text(wick_context *ctx, const int64_t *dims, int rank) {
  wick_text text = {ctx};
  for (int axis = 0; axis < rank; axis++)
    wick_print(&text, "%s%" PRId64, axis ? ", " : "", dims[axis]);
  return wick_format(ctx, "(%s%s)", wick_text_string(&text), rank == 1 ? "," : "");
}

/* The shape of the axes from `first` on. */
static wick_shape inner_shape(const wick_stored_array *array, int first) {
  if (!array->is_numeric)
    wick_fail(array->ctx, WICK_BAD_INPUT, "%s holds %s, not numbers; save a numeric array",
              array->name, array->descriptor);
  wick_shape shape = {array->shape.rank - first};
  if (shape.rank <= WICK_MAX_RANK)
    memcpy(shape.dims, array->shape.dims + first, (size_t)shape.rank * sizeof *shape.dims);
  if (!wick_shape_is_valid(shape))
    wick_fail(array->ctx, WICK_UNSUPPORTED, "%s is past the limit of %d axes and %d elements",
              array->name, WICK_MAX_RANK, WICK_MAX_ELEMENTS);
  return shape;
}

static void swap_bytes(uint8_t *data, size_t count, size_t size) {
  for (uint8_t *element = data; element < data + count * size; element += size)
    for (size_t i = 0; i < size / 2; i++) {
      uint8_t byte = element[i];
      element[i] = element[size - 1 - i];
      element[size - 1 - i] = byte;
    }
}

/* Makes a tensor of elements as the file holds them. */
static wick_tensor decode(wick_context *ctx, const wick_stored_array *array, wick_shape shape,
                          uint8_t *stored) {
  size_t count = (size_t)wick_elements(shape), size = array->element_size;
  if (array->big_endian)
    swap_bytes(stored, count, size);
  wick_tensor tensor = {{array->dtype, shape}, stored};
  if (size < wick_dtype_size(array->dtype)) { /* unsigned, and widened */
    tensor = wick_tensor_new(ctx, array->dtype, shape);
    for (size_t i = 0; i < count; i++)
      memcpy((int64_t *)tensor.data + i, stored + i * size, size);
  }
  if (array->is_unsigned && size == sizeof(int64_t))
    for (size_t i = 0; i < count; i++)
      if (((const int64_t *)tensor.data)[i] < 0)
        wick_fail(ctx, WICK_BAD_INPUT, "%s has a value that does not fit int64", array->name);
  if (!array->fortran_order)
    return tensor;
  wick_shape strides = {shape.rank};
  for (int axis = 0; axis < shape.rank; axis++)
    strides.dims[axis] = wick_elements_between(shape, 0, axis);
  return wick_tensor_gather(ctx, tensor.type, tensor.data, strides);
}

wick_tensor wick_array_read_all(wick_context *ctx, wick_stored_array *array) {
  wick_shape shape = inner_shape(array, 0);
  size_t bytes = (size_t)wick_elements(shape) * array->element_size;
  uint8_t *stored = wick_alloc(ctx, bytes, 1);
  read_bytes(array, array->data_offset, stored, bytes);
  return decode(ctx, array, shape, stored);
}

/* In Fortran order a row's elements are spread over the whole file. So one pass over it collects a
 * window of neighbouring rows, as many as fit a fixed budget. */
static void read_spread_row(wick_stored_array *array, int64_t row, int64_t elements,
                            uint8_t *stored) {
  int64_t rows = array->shape.dims[0], size = (int64_t)array->element_size;
  int64_t capacity = WICK_MIN(rows, 1 + WINDOW_BYTES / (1 + elements * size));
  if (!array->window)
    array->window = wick_alloc(array->ctx, (size_t)capacity, (size_t)(elements * size));
  if (row < array->window_first || row >= array->window_first + array->window_rows) {
    int64_t first = row - row % capacity, count = WICK_MIN(capacity, rows - first);
    array->window_rows = 0;
    for (int64_t i = 0; i < elements; i++)
      read_bytes(array, array->data_offset + (uint64_t)((i * rows + first) * size),
                 array->window + i * count * size, (size_t)(count * size));
    array->window_first = first;
    array->window_rows = count;
  }
  for (int64_t i = 0; i < elements; i++)
    memcpy(stored + i * size,
           array->window + (i * array->window_rows + row - array->window_first) * size,
           (size_t)size);
}

wick_tensor wick_array_read_row(wick_context *ctx, wick_stored_array *array, int64_t row) {
  wick_shape shape = inner_shape(array, 1);
  size_t bytes = (size_t)wick_elements(shape) * array->element_size;
  uint8_t *stored = wick_alloc(ctx, bytes, 1);
  if (array->fortran_order)
    read_spread_row(array, row, wick_elements(shape), stored);
  else
    read_bytes(array, array->data_offset + (uint64_t)row * bytes, stored, bytes);
  return decode(ctx, array, shape, stored);
}
