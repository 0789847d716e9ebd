/* Reads weights. A file holds whole storages, of which each weight is a strided view. */
#include "base/text.h"
#include "formats/file.h"
#include "formats/pt2/reader.h"

/* Read once, however many weights share it. */
typedef struct storage {
  const wick_zip_member *member;
  const uint8_t *bytes;
} storage;

typedef struct weight_reader {
  const wick_pt2_reader *r;
  wick_map storages; /* by name */
  uint64_t stored_bytes, dense_bytes;
} weight_reader;

static wick_dtype widened(wick_dtype dtype) {
  return dtype == WICK_F16 || dtype == WICK_BF16 ? WICK_F32 : dtype;
}

static bool lies_within(const wick_pt2_meta *layout, uint64_t storage_elements) {
  uint64_t last = (uint64_t)layout->offset.value, span;
  for (int axis = 0; axis < layout->rank; axis++)
    if (layout->strides[axis].value < 0 ||
        __builtin_mul_overflow((uint64_t)layout->sizes[axis].value - 1,
                               (uint64_t)layout->strides[axis].value, &span) ||
        __builtin_add_overflow(last, span, &last))
      return false;
  return last < storage_elements;
}

static void find_storage(weight_reader *w, const wick_pt2_input *input) {
  const wick_pt2_reader *r = w->r;
  const wick_zip_member *member = wick_pt2_member(r, input->storage);
  if (member->size == 0)
    wick_fail(r->ctx, WICK_BAD_INPUT,
              "'%s' has no values for '%s', as when a model is exported on the meta device; load "
              "its weights, then export it again",
              r->path, input->name);
  if (!lies_within(input->layout, member->size / wick_dtype_size(input->layout->dtype)))
    wick_pt2_damaged(r, "the data of '%s' is too short for its shape", input->name);
  if (wick_map_get(&w->storages, input->storage))
    return;
  wick_map_put(&w->storages, input->storage,
               wick_duplicate(r->scratch, &(storage){member}, sizeof(storage)));
  w->stored_bytes += member->size;
}

/* Checks all that can be checked without reading the weight. */
static void locate(weight_reader *w, const char *folder, const json_t *entry,
                   wick_pt2_input *input) {
  const wick_pt2_reader *r = w->r;
  if (json_is_true(json_object_get(entry, "use_pickle")))
    wick_fail(r->ctx, WICK_UNSUPPORTED,
              "'%s' in '%s' is a pickled object, such as a tensor subclass, and Wick never "
              "unpickles; export the model with plain tensors",
              input->name, r->path);
  const json_t *file = wick_pt2_field(r, entry, "path_name", JSON_STRING);
  input->storage = wick_format(r->ctx, "data/%s/%s", folder, json_string_value(file));
  input->layout = wick_pt2_read_meta(r, wick_pt2_field(r, entry, "tensor_meta", JSON_OBJECT));
  if (input->layout->unsupported)
    return;

  wick_type type = wick_pt2_example_type(input->layout);
  if (!wick_shape_is_valid(type.shape))
    wick_fail(r->ctx, WICK_UNSUPPORTED, "'%s' in '%s' is past the limit of %d elements in a tensor",
              input->name, r->path, WICK_MAX_ELEMENTS);
  if (wick_elements(type.shape) > 0)
    find_storage(w, input);
  w->dense_bytes += wick_type_bytes((wick_type){widened(type.dtype), type.shape});
  if (WICK_MAX(w->dense_bytes, w->stored_bytes) > WICK_MAX_FILE_BYTES)
    wick_fail(r->ctx, WICK_UNSUPPORTED,
              "'%s' is past the limit of %d GiB of weights; export a smaller model", r->path,
              (int)(WICK_MAX_FILE_BYTES >> 30));
}

static bool is_dense(wick_shape shape, wick_shape strides) {
  wick_shape dense = wick_dense_strides(shape);
  for (int axis = 0; axis < shape.rank; axis++)
    if (shape.dims[axis] != 1 && strides.dims[axis] != dense.dims[axis])
      return false;
  return true;
}

static wick_tensor read_tensor(const weight_reader *w, const wick_pt2_input *input) {
  wick_context *ctx = w->r->ctx;
  const wick_pt2_meta *layout = input->layout;
  wick_type type = wick_pt2_example_type(layout);
  if (wick_elements(type.shape) == 0)
    return wick_tensor_new(ctx, widened(type.dtype), type.shape);
  storage *whole = wick_map_get(&w->storages, input->storage);
  if (!whole->bytes)
    whole->bytes = wick_zip_read(ctx, whole->member).data;

  const uint8_t *first = whole->bytes + layout->offset.value * (int64_t)wick_dtype_size(type.dtype);
  wick_shape strides = {layout->rank};
  for (int axis = 0; axis < layout->rank; axis++)
    strides.dims[axis] = type.shape.dims[axis] > 1 ? layout->strides[axis].value : 0;
  wick_tensor tensor = first == whole->bytes && is_dense(type.shape, strides)
                           ? (wick_tensor){type, (void *)first}
                           : wick_tensor_gather(ctx, type, first, strides);
  return wick_tensor_cast(ctx, tensor, widened(type.dtype));
}

void wick_pt2_read_weights(const wick_pt2_reader *r, wick_pt2_input *inputs, size_t count) {
  /* Buffers that are not persistent count as constants. */
  static const char *const folders[] = {"weights", "constants"};
  const json_t *configs[WICK_COUNT(folders)];
  for (size_t i = 0; i < WICK_COUNT(folders); i++) {
    const char *name =
        wick_format(r->scratch, "data/%s/%s_%s_config.json", folders[i], r->model_name, folders[i]);
    configs[i] = wick_pt2_field(r, wick_pt2_document(r, name), "config", JSON_OBJECT);
  }
  weight_reader w = {r, {r->scratch}};
  for (wick_pt2_input *input = inputs; input < inputs + count; input++) {
    if (input->role == WICK_PT2_USER || input->role == WICK_PT2_IGNORED)
      continue;
    size_t folder = json_object_get(configs[0], input->name) ? 0 : 1;
    locate(&w, folders[folder], wick_pt2_field(r, configs[folder], input->name, JSON_OBJECT),
           input);
  }
  for (wick_pt2_input *input = inputs; input < inputs + count; input++)
    if (input->layout && !input->layout->unsupported)
      input->weight = read_tensor(&w, input);
}
