/* Element types, and the data of stored tensors. */
#include <stdlib.h>

#include "base/text.h"
#include "formats/file.h"
#include "formats/memory_files.h"
#include "formats/onnx/model.h"

static const wick_onnx_element elements[] = {
    [0] = {"of an unknown type"},
    [1] = {"float32", 32, WICK_F32},
    [2] = {"uint8", 8, WICK_U8},
    [3] = {"int8", 8, WICK_I8},
    [4] = {"uint16", 16, WICK_I32, 0, UINT16_MAX},
    [5] = {"int16", 16, WICK_I16},
    [6] = {"int32", 32, WICK_I32},
    [7] = {"int64", 64, WICK_I64},
    [8] = {"string"},
    [9] = {"bool", 8, WICK_BOOL},
    [10] = {"float16", 16, WICK_F16},
    [11] = {"float64", 64, WICK_F64},
    [12] = {"uint32"},
    [13] = {"uint64"},
    [14] = {"complex64"},
    [15] = {"complex128"},
    [16] = {"bfloat16", 16, WICK_BF16},
    [17] = {"float8"},
    [18] = {"float8"},
    [19] = {"float8"},
    [20] = {"float8"},
    [21] = {"uint4", 4, WICK_U8, 0, 15},
    [22] = {"int4", 4, WICK_I8, -8, 7},
    [23] = {"float4"},
    [24] = {"float8"},
    [25] = {"uint2", 2, WICK_U8, 0, 3},
    [26] = {"int2", 2, WICK_I8, -2, 1},
    [27] = {"float6"},
    [28] = {"float6"},
};

const wick_onnx_element *wick_onnx_element_numbered(int64_t number) {
  return &elements[(uint64_t)number < WICK_COUNT(elements) ? number : 0];
}

typedef struct loader {
  wick_context *ctx;
  const wick_onnx_tensor *tensor;
  const wick_origin *reader;
} loader;

/* `why` completes "the tensor ...". */
static _Noreturn void fail(const loader *l, wick_status status, const char *why) {
  const char *message = wick_format(l->ctx, "the tensor '%s' %s", l->tensor->name, why);
  wick_fail_at(l->ctx, l->reader, status, "%s", wick_printable(l->ctx, message));
}

static void require_intact(const loader *l, bool holds) {
  if (!holds)
    fail(l, WICK_BAD_INPUT, "has data that does not fit its shape; export the model again");
}

static wick_type stored_type(const loader *l, const wick_onnx_element *element) {
  wick_context *ctx = l->ctx;
  const wick_onnx_tensor *tensor = l->tensor;
  if (!element->bits)
    fail(l, WICK_UNSUPPORTED,
         wick_format(ctx, "is %s, which is not supported; use float32, int8 or int64",
                     element->name));
  wick_type type = {element->dtype, {(int)WICK_MIN(tensor->dims.count, WICK_MAX_RANK)}};
  for (int axis = 0; axis < type.shape.rank; axis++)
    type.shape.dims[axis] = tensor->dims.items[axis];
  if (tensor->dims.count > WICK_MAX_RANK || !wick_shape_is_valid(type.shape) ||
      wick_type_bytes(type) > WICK_MAX_TENSOR_BYTES)
    fail(l, WICK_UNSUPPORTED,
         wick_format(ctx, "has a negative size, or is past the limit of %d axes and 2 GiB",
                     WICK_MAX_RANK));
  return type;
}

/* External data */

static uint64_t external_number(const loader *l, const char *key, uint64_t otherwise) {
  const char *text = wick_onnx_lookup(l->tensor->external, key);
  if (!text)
    return otherwise;
  char *end;
  long long number = strtoll(text, &end, 10);
  require_intact(l, end != text && !*end && number >= 0);
  return (uint64_t)number;
}

/* A model must not be able to copy any file on the disk into the program. In a download cache,
 * the model and its data are both links into one other folder. */
static bool is_beside(wick_context *ctx, const char *model_path, const char *real_data_path) {
  const char *folder =
      wick_os_real_path(ctx, wick_format(ctx, "%s.", wick_folder_of(ctx, model_path)));
  const char *real_model_path = wick_os_real_path(ctx, model_path);
  return (folder && wick_starts_with(real_data_path, wick_format(ctx, "%s/", folder))) ||
         (real_model_path &&
          wick_starts_with(real_data_path, wick_folder_of(ctx, real_model_path)));
}

static void *read_external(const loader *l, const char *model_path, size_t size) {
  wick_context *scratch = wick_context_child(l->ctx);
  const char *location = wick_onnx_lookup(l->tensor->external, "location");
  require_intact(l, location && location[0] && external_number(l, "length", size) == size);
  const char *path = wick_format(scratch, "%s%s", wick_folder_of(scratch, model_path), location);
  bool is_absolute = wick_os_is_absolute(location), in_memory = wick_is_in_memory(model_path);
  const char *real_path = in_memory ? path : is_absolute ? NULL : wick_os_real_path(scratch, path);
  if (is_absolute || (real_path && !in_memory && !is_beside(scratch, model_path, real_path)))
    fail(l, WICK_BAD_INPUT,
         wick_format(scratch,
                     "is in '%s', outside the model's folder; save the model again with its data "
                     "beside it",
                     location));
  uint64_t offset = external_number(l, "offset", 0), file_size;
  if (!real_path || !wick_regular_file_size(scratch, real_path, &file_size))
    fail(l, WICK_IO_ERROR,
         wick_format(scratch, "is in '%s', but there is no such file; copy it along with the model",
                     path));
  bool is_whole = offset <= file_size && size <= file_size - offset;
  void *data = wick_alloc(l->ctx, is_whole ? size : 0, 1);
  if (!is_whole || wick_read_at(wick_open_file(scratch, real_path), offset, data, size) != size)
    fail(l, WICK_BAD_INPUT,
         wick_format(scratch, "lies past the end of '%s'; copy that file again", path));
  wick_context_destroy(scratch);
  return data;
}

/* Data in the file */

/* Each entry of this list holds an element's bits, or a byte's worth of smaller elements. */
static void *narrow_entries(const loader *l, size_t entry_size, size_t size) {
  require_intact(l, l->tensor->int32s.count * entry_size == size);
  uint8_t *data = wick_alloc(l->ctx, size, 1);
  for (size_t i = 0; i < size; i++)
    data[i] = (uint8_t)((uint32_t)l->tensor->int32s.items[i / entry_size] >> 8 * (i % entry_size));
  return data;
}

/* The elements as `raw` would hold them. */
static void *packed_data(const loader *l, const wick_onnx_element *element, size_t size) {
  const wick_onnx_tensor *t = l->tensor;
  if (t->raw.len) {
    require_intact(l, t->raw.len == size);
    return t->raw.data;
  }
  switch (size ? element->dtype : WICK_U8) {
  case WICK_F32: require_intact(l, t->floats.count * sizeof(float) == size); return t->floats.items;
  case WICK_F64:
    require_intact(l, t->doubles.count * sizeof(double) == size);
    return t->doubles.items;
  case WICK_I64:
    require_intact(l, t->int64s.count * sizeof(int64_t) == size);
    return t->int64s.items;
  default: return narrow_entries(l, (size_t)(element->bits + 7) / 8, size);
  }
}

static wick_tensor widened(wick_context *ctx, const wick_onnx_element *element, wick_type type,
                           const uint8_t *packed) {
  wick_tensor tensor = wick_tensor_new(ctx, type.dtype, type.shape);
  for (int64_t i = 0, count = wick_elements(type.shape); i < count; i++) {
    const uint8_t *at = packed + i * element->bits / 8;
    int64_t level = element->bits == 16
                        ? at[0] | at[1] << 8
                        : at[0] >> (i * element->bits % 8) & ((1 << element->bits) - 1);
    wick_tensor_set_int(&tensor, i, level > element->high ? level + 2 * element->low : level);
  }
  return tensor;
}

wick_tensor wick_onnx_load(wick_context *ctx, const wick_onnx_model *model,
                           wick_onnx_tensor *tensor, const wick_origin *reader) {
  if (tensor->loaded.data)
    return tensor->loaded;
  loader l = {ctx, tensor, reader};
  const wick_onnx_element *element = wick_onnx_element_numbered(tensor->element);
  wick_type type = stored_type(&l, element);
  size_t size = (size_t)((wick_elements(type.shape) * element->bits + 7) / 8);
  uint8_t *data =
      tensor->is_external ? read_external(&l, model->path, size) : packed_data(&l, element, size);
  for (size_t i = 0; type.dtype == WICK_BOOL && i < size; i++)
    data[i] = data[i] != 0;
  tensor->loaded = element->high ? widened(ctx, element, type, data) : (wick_tensor){type, data};
  return tensor->loaded;
}
