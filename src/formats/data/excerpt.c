#include "formats/data/excerpt.h"

#include <string.h>

#include "base/text.h"

/* How one input is cut. */
typedef struct cut {
  size_t source; /* among the dataset's inputs */
  wick_type type;
  int axis;             /* of the stream; -1 if the shapes are the same */
  int64_t given, taken; /* along it, by one call and by one excerpt */
} cut;

static size_t position_in(const wick_data_spec *spec, const char *name) {
  size_t i = 0;
  while (i < spec->input_count && !wick_same(spec->inputs[i].name, name))
    i++;
  return i;
}

bool wick_can_excerpt(const wick_data_spec *from, const wick_data_spec *to) {
  for (const wick_data_input *input = to->inputs; input < to->inputs + to->input_count; input++) {
    size_t source = position_in(from, input->name);
    if (source == from->input_count)
      return false;
    wick_type type = from->inputs[source].type;
    int differences = 0;
    for (int axis = 0; axis < type.shape.rank; axis++)
      differences += type.shape.dims[axis] != input->type.shape.dims[axis];
    if (type.dtype != input->type.dtype || type.shape.rank != input->type.shape.rank ||
        differences > 1 || !input->native != !from->inputs[source].native ||
        wick_elements(type.shape) == 0)
      return false;
  }
  return true;
}

static cut cut_of(wick_call_range range, const wick_sample *first, const wick_data_input *input) {
  size_t source = position_in(range.spec, input->name);
  const wick_type *native = range.spec->inputs[source].native;
  wick_type given = first->tensors[source].type;
  bool is_native = native && wick_type_equal(given, *native);
  cut c = {source, is_native ? *input->native : input->type, -1, 1, 1};
  for (int axis = given.shape.rank; axis-- > 0;)
    if (given.shape.dims[axis] != c.type.shape.dims[axis])
      c = (cut){source, c.type, axis, given.shape.dims[axis], c.type.shape.dims[axis]};
  return c;
}

/* That of the first input that differs, which sets the pace for those that do not. */
static cut leading_cut(wick_call_range range, const wick_data_spec *to) {
  wick_sample first = wick_dataset_read(range.data, range.first);
  cut c = {.axis = -1, 1, 1};
  for (size_t i = 0; i < to->input_count && c.axis < 0; i++)
    c = cut_of(range, &first, &to->inputs[i]);
  return c;
}

static int64_t stride_of(cut c, const wick_data_spec *to) {
  return to->has_state ? c.taken : WICK_MAX(c.given, c.taken);
}

size_t wick_count_excerpts(wick_call_range range, const wick_data_spec *to) {
  cut lead = leading_cut(range, to);
  return WICK_MAX(range.count * (size_t)lead.given / (size_t)WICK_MAX(stride_of(lead, to), 1), 1);
}

/* Fills index `at` of the stream's axis from index `from` of a call. */
static void copy_slice(const wick_tensor *result, int64_t at, const wick_tensor *call, int64_t from,
                       int stream) {
  wick_shape shape = result->type.shape, given = call->type.shape;
  wick_shape strides = wick_dense_strides(shape), given_strides = wick_dense_strides(given);
  size_t size = wick_dtype_size(result->type.dtype);
  shape.dims[stream] = 1;
  for (int64_t i = 0, count = wick_elements(shape); i < count; i++) {
    int64_t to = at * strides.dims[stream], source = from * given_strides.dims[stream], rest = i;
    for (int axis = shape.rank; axis-- > 0; rest /= shape.dims[axis]) {
      to += rest % shape.dims[axis] * strides.dims[axis];
      source += rest % shape.dims[axis] % given.dims[axis] * given_strides.dims[axis];
    }
    memcpy((char *)result->data + (size_t)to * size, (char *)call->data + (size_t)source * size,
           size);
  }
}

static wick_tensor read_stream(wick_context *ctx, wick_call_range range, cut c, int64_t start) {
  wick_tensor result = wick_tensor_new(ctx, c.type.dtype, c.type.shape);
  wick_sample sample = {0};
  for (int64_t at = 0; at < c.taken; at++) {
    int64_t from = (start + at) % c.given;
    if (at == 0 || from == 0)
      sample = wick_dataset_read(range.data,
                                 range.first + (size_t)((start + at) / c.given) % range.count);
    if (c.axis < 0)
      memcpy(result.data, sample.tensors[c.source].data, wick_type_bytes(c.type));
    else
      copy_slice(&result, at, &sample.tensors[c.source], from, c.axis);
  }
  return result;
}

wick_sample wick_read_excerpt(wick_context *ctx, wick_call_range range, const wick_data_spec *to,
                              size_t index) {
  cut lead = leading_cut(range, to);
  size_t call = (size_t)((int64_t)index * stride_of(lead, to) / lead.given);
  wick_tensor *tensors = WICK_NEW(ctx, wick_tensor, to->input_count);
  for (size_t i = 0; i < to->input_count; i++) {
    wick_sample first = wick_dataset_read(range.data, range.first);
    cut c = cut_of(range, &first, &to->inputs[i]);
    tensors[i] =
        read_stream(ctx, range, c, c.axis < 0 ? (int64_t)call : (int64_t)index * stride_of(c, to));
  }
  const char *name = wick_dataset_read(range.data, range.first + call).name;
  return (wick_sample){wick_format(ctx, "%s", name), tensors};
}
