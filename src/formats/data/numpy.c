/* Matching the arrays of an .npz or .npy to a model's inputs. */
#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"
#include "formats/data/array.h"
#include "formats/data/format.h"

/* An array that supplies an input. */
typedef struct feed {
  wick_stored_array *array;
  const wick_data_input *input;
  wick_type type; /* of an item, in the form of the input that the array is in */
  bool stacked;   /* each row is an item */
} feed;

typedef struct archive {
  const wick_data_spec *spec;
  feed *feeds; /* for each input */
} archive;

static const char *numpy_name(wick_context *ctx, wick_dtype dtype) {
  const char *name = wick_dtype_name(dtype);
  const char *family = name[0] == 'f' ? "float" : name[0] == 'i' ? "int" : "uint";
  return name[0] == 'b' ? name : wick_format(ctx, "%s%s", family, name + 1);
}

static bool is_identifier(const char *name) {
  size_t length = 0;
  while (isalnum((unsigned char)name[length]) || name[length] == '_')
    length++;
  return !name[length] && !isdigit((unsigned char)*name);
}

static const char *input_names(wick_context *ctx, const wick_data_spec *spec, const char *format) {
  wick_text text = {ctx};
  for (size_t i = 0; i < spec->input_count; i++) {
    wick_print(&text, "%s", i ? ", " : "");
    wick_print(&text, format, spec->inputs[i].name);
  }
  return wick_text_string(&text);
}

static wick_stored_array *find_array(wick_context *ctx, const char *path, wick_stored_arrays arrays,
                                     const wick_data_spec *spec, const char *name) {
  WICK_EACH(array, arrays)
    if (wick_same(array->whole_key, name))
      return array;
  WICK_EACH(array, arrays)
    if (wick_same(array->key, name))
      return array;
  wick_text keys = {ctx};
  WICK_EACH(array, arrays) {
    /* Exporting puts the names of forward()'s arguments in lower case. */
    bool but_for_case = array->key && strcasecmp(array->key, name) == 0;
    /* A name such as "serving_default_x:0" cannot be a keyword of numpy.savez(). */
    bool unnamed = !array->key ||
                   (arrays.count == 1 && (wick_same(array->key, "arr_0") || !is_identifier(name)));
    if (but_for_case || (unnamed && spec->input_count == 1))
      return array;
    if (array->key && keys.size < 200)
      wick_print(&keys, "%s'%s'", keys.size ? ", " : "", array->key);
  }
  const char *cure =
      wick_format(ctx, "save the data with numpy.savez('data.npz', %s)",
                  input_names(ctx, spec, is_identifier(name) ? "%s=..." : "**{'%s': ...}"));
  if (arrays.count == 1 && !arrays.items[0].key)
    wick_fail(ctx, WICK_BAD_INPUT, "'%s' is one array, but the model has the inputs %s; %s", path,
              input_names(ctx, spec, "'%s'"), cure);
  wick_fail(ctx, WICK_BAD_INPUT, "'%s' has no key '%s' for the input of that name, but has %s; %s",
            path, name, keys.size ? keys.data : "no arrays", cure);
}

static bool same_dims(const int64_t *dims, int rank, const int64_t *others, int other_rank) {
  return rank == other_rank && memcmp(dims, others, (size_t)rank * sizeof *dims) == 0;
}

/* Whether an array is one tensor of `shape` or a stack of them. A batch axis of one is optional. */
static bool fits_shape(const wick_array_shape *array, wick_shape shape, bool *stacked) {
  int optional_axes = shape.rank > 0 && shape.dims[0] == 1;
  for (int omitted = 0; omitted <= optional_axes; omitted++)
    for (int extra = 0; extra <= WICK_MIN(1, array->rank); extra++)
      if (same_dims(array->dims + extra, array->rank - extra, shape.dims + omitted,
                    shape.rank - omitted)) {
        *stacked = extra;
        return true;
      }
  return false;
}

/* Floats feed floats, and integers feed integers. Pixels or quantized values given for floats, and
 * floats given for indices, are mistakes that a cast would hide. */
static bool fits_dtype(const wick_stored_array *array, wick_dtype dtype) {
  return wick_dtype_is_float(array->dtype) == wick_dtype_is_float(dtype);
}

/* int8 and uint8 differ by their zero point, so neither stands for the other. */
static bool fits_native_dtype(const wick_stored_array *array, wick_dtype dtype) {
  return array->dtype == dtype || (fits_dtype(array, dtype) && array->element_size > 1);
}

static bool fits_permuted(const wick_stored_array *array, wick_shape shape, wick_shape order) {
  wick_shape permuted = {shape.rank};
  for (int axis = 0; axis < order.rank; axis++)
    permuted.dims[axis] = shape.dims[order.dims[axis]];
  bool stacked;
  return shape.rank == order.rank && fits_shape(&array->shape, permuted, &stacked);
}

static const char *shape_cure(const wick_stored_array *array, wick_shape shape) {
  if (fits_permuted(array, shape, WICK_SHAPE(0, 2, 3, 1)))
    return "the data is NHWC and the model is NCHW: convert it with numpy.moveaxis(array, -1, -3)";
  if (fits_permuted(array, shape, WICK_SHAPE(0, 3, 1, 2)))
    return "the data is NCHW and the model is NHWC: convert it with numpy.moveaxis(array, -3, -1)";
  if (fits_permuted(array, shape, WICK_SHAPE(0, 2, 1)))
    return "the last two axes are swapped: convert it with numpy.swapaxes(array, -1, -2)";
  return "give that shape, or several calls stacked on one more leading axis";
}

static const char *form_text(wick_context *ctx, wick_type type) {
  return wick_format(ctx, "%s of shape %s", numpy_name(ctx, type.dtype),
                     wick_array_shape_text(ctx, type.shape.dims, type.shape.rank));
}

static _Noreturn void refuse(wick_context *ctx, const wick_stored_array *array,
                             const wick_data_input *input, const wick_data_spec *spec) {
  const wick_type *native = input->native;
  bool stacked;
  const char *cure = shape_cure(array, input->type.shape);
  if (!fits_dtype(array, input->type.dtype) &&
      (fits_shape(&array->shape, input->type.shape, &stacked) ||
       fits_shape(&array->shape, wick_with_batch(spec, input->type, 1).shape, &stacked)))
    cure =
        wick_format(ctx, "the type is wrong: %sconvert it with array.astype(numpy.%s)",
                    wick_dtype_is_float(input->type.dtype) ? "scale it as in training, and " : "",
                    numpy_name(ctx, input->type.dtype));
  else if (native && fits_shape(&array->shape, native->shape, &stacked) &&
           !fits_dtype(array, input->type.dtype))
    cure = wick_format(ctx, "the type is wrong: quantize it to %s", numpy_name(ctx, native->dtype));
  wick_fail(ctx, WICK_BAD_INPUT, "%s is %s of shape %s, but input '%s' takes %s%s%s; %s",
            array->name, numpy_name(ctx, array->dtype),
            wick_array_shape_text(ctx, array->shape.dims, array->shape.rank), input->name,
            form_text(ctx, input->type), native ? " or " : "",
            native ? form_text(ctx, *native) : "", cure);
}

/* The axes of an item are the array's last ones. */
static void take_open_sizes(feed *f) {
  const wick_array_shape *array = &f->array->shape;
  wick_shape *shape = &f->type.shape;
  for (int axis = WICK_MAX(shape->rank - array->rank, 0); axis < shape->rank; axis++) {
    int64_t size = array->dims[array->rank - shape->rank + axis];
    if (f->input->open_axes >> axis & 1 && size > 0)
      shape->dims[axis] = size;
  }
}

/* Whether the array holds items of `batch` samples, in either form of its input. */
static bool match(feed *f, const wick_data_spec *spec, int64_t batch) {
  const wick_type *native = f->input->native;
  f->type = wick_with_batch(spec, f->input->type, batch);
  take_open_sizes(f);
  if (fits_dtype(f->array, f->type.dtype) &&
      fits_shape(&f->array->shape, f->type.shape, &f->stacked))
    return true;
  if (!native)
    return false;
  f->type = wick_with_batch(spec, *native, batch);
  return fits_native_dtype(f->array, f->type.dtype) &&
         fits_shape(&f->array->shape, f->type.shape, &f->stacked);
}

/* The first array that does not hold items of `batch` samples, or NULL. */
static const feed *first_misfit(const archive *a, int64_t batch) {
  for (feed *f = a->feeds; f < a->feeds + a->spec->input_count; f++)
    if (!match(f, a->spec, batch))
      return f;
  return NULL;
}

/* The samples in an item: the model's own batch, one, or the size of the arrays' second axis. */
static int64_t find_batch(wick_context *ctx, const archive *a) {
  int64_t own = wick_model_batch(a->spec);
  const feed *misfit = first_misfit(a, own);
  if (!misfit)
    return own;
  if (wick_has_batch_axis(a->spec)) {
    const wick_array_shape *shape = &misfit->array->shape;
    if (!first_misfit(a, 1))
      return 1;
    if (shape->rank > misfit->type.shape.rank && shape->dims[1] > 0 &&
        !first_misfit(a, shape->dims[1]))
      return shape->dims[1];
  }
  refuse(ctx, misfit->array, misfit->input, a->spec);
}

static size_t count_items(const feed *f) {
  return f->stacked ? (size_t)f->array->shape.dims[0] : 1;
}

static wick_data_file open_arrays(wick_context *ctx, const char *path, const wick_data_spec *spec) {
  wick_stored_arrays arrays = wick_open_arrays(ctx, path);
  archive *a = WICK_NEW(ctx, archive, 1);
  *a = (archive){spec, WICK_NEW(ctx, feed, spec->input_count)};
  for (size_t i = 0; i < spec->input_count; i++) {
    const wick_data_input *input = &spec->inputs[i];
    wick_stored_array *array = find_array(ctx, path, arrays, spec, input->name);
    if (!array->is_numeric || strchr(array->descriptor, 'S'))
      wick_fail(ctx, WICK_BAD_INPUT,
                "%s is of type '%s', not real numbers%s; save one array of type %s", array->name,
                array->descriptor,
                strchr(array->descriptor, 'O') ? ", and Wick never unpickles" : "",
                numpy_name(ctx, input->type.dtype));
    a->feeds[i] = (feed){array, input};
  }

  wick_data_file file = {a, 1, find_batch(ctx, a)};
  for (const feed *f = a->feeds; f < a->feeds + spec->input_count; f++) {
    file.count = count_items(a->feeds);
    file.is_series |= f->stacked;
    if (count_items(f) != file.count)
      wick_fail(ctx, WICK_BAD_INPUT,
                "'%s' has %zu samples of '%s' but %zu of '%s'; give every input the same number",
                path, file.count, spec->inputs[0].name, count_items(f), f->input->name);
  }
  return file;
}

static void check_range(wick_context *ctx, const feed *f, const wick_tensor *tensor,
                        const char *sample) {
  wick_dtype dtype = f->type.dtype;
  for (int64_t i = 0, count = wick_elements(tensor->type.shape); i < count; i++) {
    int64_t value = wick_tensor_get_int(tensor, i);
    if (value < wick_dtype_min(dtype) || value > wick_dtype_max(dtype))
      wick_fail(ctx, WICK_BAD_INPUT,
                "%s: input '%s' has the value %" PRId64 ", which does not fit its type, %s", sample,
                f->input->name, value, numpy_name(ctx, dtype));
  }
}

static int64_t find_nan(const wick_tensor *tensor) {
  const float *floats = tensor->type.dtype == WICK_F32 ? tensor->data : NULL;
  for (int64_t i = 0, count = wick_elements(tensor->type.shape); i < count; i++)
    if (floats ? isnan(floats[i]) : isnan(wick_tensor_get(tensor, i)))
      return i;
  return -1;
}

static wick_tensor read_feed(wick_context *ctx, const feed *f, size_t item, bool allow_nan,
                             const char *sample) {
  wick_tensor tensor = f->stacked ? wick_array_read_row(ctx, f->array, (int64_t)item)
                                  : wick_array_read_all(ctx, f->array);
  tensor.type.shape = f->type.shape;
  bool is_float = wick_dtype_is_float(tensor.type.dtype);
  if (!is_float && tensor.type.dtype != f->type.dtype)
    check_range(ctx, f, &tensor, sample);
  int64_t nan = is_float && !allow_nan ? find_nan(&tensor) : -1;
  if (nan >= 0)
    wick_fail(ctx, WICK_BAD_INPUT,
              "%s: input '%s' has a NaN at element %" PRId64 "; mend or remove that sample", sample,
              f->input->name, nan);
  return wick_tensor_cast(ctx, tensor, f->type.dtype);
}

static void read_arrays(wick_context *ctx, const wick_data_file *file, size_t item,
                        const char *name, wick_tensor *tensors) {
  const archive *a = file->self;
  for (size_t i = 0; i < a->spec->input_count; i++)
    tensors[i] = read_feed(ctx, &a->feeds[i], item, a->spec->allow_nan, name);
}

const wick_data_format wick_array_data = {open_arrays, read_arrays};
