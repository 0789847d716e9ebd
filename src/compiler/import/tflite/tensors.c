/* Tensors: their types, their scales, and the numbers of constants. */
#include <math.h>

#include "base/text.h"
#include "compiler/import/tflite/importer.h"

enum { MOST_GIBIBYTES = 1 };

/* Converters give a dead channel a scale of 0, or nearly. */
static const float LEAST_SCALE = 1e-30F;

static _Noreturn void reject(wick_builder *b, const wick_tflite_tensor *tensor, wick_status status,
                             const char *fault) {
  wick_fail_at(b->ctx, b->origin, status, "tensor '%s' %s", wick_printable(b->ctx, tensor->name),
               fault);
}

static void require(wick_builder *b, const wick_tflite_tensor *tensor, bool holds,
                    const char *fault) {
  if (!holds)
    reject(b, tensor, WICK_BAD_INPUT,
           wick_format(b->ctx, "%s, so the file is damaged; convert the model again", fault));
}

static wick_dtype stored_dtype(wick_builder *b, const wick_tflite_tensor *tensor) {
  wick_dtype dtype = WICK_I8;
  bool is_constant = tensor->data.size > 0;
  bool is_read = wick_tflite_dtype(tensor->type, &dtype) || tensor->type == WICK_TFLITE_INT4;
  bool is_narrow = tensor->type == WICK_TFLITE_INT4 || dtype == WICK_F16 || dtype == WICK_BF16;
  if (!is_read || (is_narrow && !is_constant))
    reject(b, tensor, WICK_UNSUPPORTED,
           wick_format(b->ctx,
                       "is of type %s, which Wick does not compute in; convert the model to "
                       "float32, int8 or int16",
                       wick_tflite_type_name(tensor->type)));
  return dtype;
}

/* Of several, the first may be a dead channel's. */
static bool has_scales(const wick_tflite_tensor *tensor) {
  const wick_tflite_quantization *q = &tensor->quantization;
  return q->count > 1 || (q->count == 1 && q->scales[0] != 0);
}

bool wick_tfl_is_quantized(const wick_tflite_tensor *tensor) {
  return tensor && has_scales(tensor) &&
         (tensor->type == WICK_TFLITE_INT4 || tensor->type == WICK_TFLITE_INT8 ||
          tensor->type == WICK_TFLITE_UINT8 || tensor->type == WICK_TFLITE_INT16);
}

wick_type wick_tfl_type(wick_builder *b, const wick_tflite_tensor *tensor) {
  wick_dtype dtype = stored_dtype(b, tensor);
  bool is_float = wick_tfl_is_quantized(tensor) || dtype == WICK_F16 || dtype == WICK_BF16;
  return (wick_type){is_float ? WICK_F32 : dtype, tensor->shape};
}

static void check_scale(wick_builder *b, const wick_tflite_tensor *tensor, size_t channel) {
  wick_dtype dtype = stored_dtype(b, tensor);
  float scale = tensor->quantization.scales[channel];
  int64_t zero_point = tensor->quantization.zero_points[channel];
  require(b, tensor, scale >= 0 && scale < WICK_HUGE, "has a negative or infinite scale");
  require(b, tensor, zero_point >= wick_dtype_min(dtype) && zero_point <= wick_dtype_max(dtype),
          "has a zero point outside its type");
}

float wick_tfl_scale_at(const wick_tflite_tensor *tensor, int64_t channel) {
  const wick_tflite_quantization *q = &tensor->quantization;
  return fmaxf(q->scales[q->count > 1 ? channel : 0], LEAST_SCALE);
}

wick_quant wick_tfl_stored_quant(wick_builder *b, const wick_tflite_tensor *tensor) {
  wick_dtype dtype = stored_dtype(b, tensor);
  bool has_many = tensor->quantization.count > 1;
  if (wick_dtype_is_float(dtype) || dtype == WICK_BOOL || !has_scales(tensor))
    return (wick_quant){0};
  if (has_many && !tensor->data.size)
    reject(b, tensor, WICK_UNSUPPORTED,
           "has a scale for each channel, which only constants may; give it one scale");
  if (has_many || dtype == WICK_I64)
    return (wick_quant){0};
  check_scale(b, tensor, 0);
  return (wick_quant){dtype, wick_tfl_scale_at(tensor, 0),
                      (int32_t)tensor->quantization.zero_points[0]};
}

wick_quant wick_tfl_quant(wick_builder *b, const wick_tflite_tensor *tensor) {
  if (!wick_tfl_is_quantized(tensor))
    return (wick_quant){0};
  wick_quant quant = wick_tfl_stored_quant(b, tensor);
  if (quant.scale != 0 && quant.dtype == WICK_U8)
    return (wick_quant){WICK_I8, quant.scale, quant.zero_point + INT8_MIN};
  return quant;
}

bool wick_tfl_is_native(wick_quant quant) {
  return quant.scale != 0 && (quant.dtype == WICK_I8 || quant.zero_point == 0);
}

/* ---- Constants ---- */

/* What is no larger than the file's own weights would be as floats is not counted. */
void wick_tfl_spend_bytes(wick_tfl_importer *importer, wick_builder *b, wick_type type) {
  importer->constant_bytes += wick_type_bytes(type);
  uint64_t in_proportion = 16 * (uint64_t)importer->model->fb.size;
  if (importer->constant_bytes > ((uint64_t)MOST_GIBIBYTES << 30) + in_proportion)
    wick_fail_at(b->ctx, b->origin, WICK_UNSUPPORTED,
                 "with this %s, the model's constants and variables are past the limit of %d GiB; "
                 "convert it with smaller shapes",
                 wick_type_text(b->ctx, type), MOST_GIBIBYTES);
}

static wick_tensor unpack(wick_builder *b, const wick_tflite_tensor *tensor) {
  wick_type type = {stored_dtype(b, tensor), tensor->shape};
  int64_t count = wick_elements(type.shape);
  const uint8_t *bytes = tensor->data.data;
  if (tensor->type == WICK_TFLITE_INT4) {
    wick_tensor values = wick_zeroed(b, WICK_I8, type.shape);
    for (int64_t i = 0; i < count; i++)
      wick_tensor_set_int(&values, i, (((bytes[i / 2] >> i % 2 * 4) & 15) ^ 8) - 8);
    return values;
  }
  uint8_t *data = wick_duplicate(b->ctx, bytes, wick_type_bytes(type));
  for (int64_t i = 0; type.dtype == WICK_BOOL && i < count; i++)
    data[i] = data[i] != 0;
  return (wick_tensor){type, data};
}

/* Each is one float product, so that dividing by the scale gives the integer back. */
static wick_tensor dequantize(wick_builder *b, const wick_tflite_tensor *tensor,
                              wick_tensor stored) {
  const wick_tflite_quantization *q = &tensor->quantization;
  wick_shape shape = tensor->shape;
  int axis = shape.rank == 1 ? 0 : q->axis;
  require(b, tensor,
          q->count == 1 ||
              (axis >= 0 && axis < shape.rank && shape.dims[axis] == (int64_t)q->count),
          "has another number of scales than of channels");
  for (size_t channel = 0; channel < q->count; channel++)
    check_scale(b, tensor, channel);
  int64_t run = q->count == 1 ? 1 : wick_elements_between(shape, axis + 1, shape.rank);
  wick_tensor real = wick_zeroed(b, WICK_F32, shape);
  for (int64_t i = 0, count = wick_elements(shape); i < count; i++) {
    int64_t channel = i / run % (int64_t)q->count;
    float steps = (float)(wick_tensor_get_int(&stored, i) - q->zero_points[channel]);
    ((float *)real.data)[i] = steps * wick_tfl_scale_at(tensor, channel);
  }
  return real;
}

static wick_tensor numbers_of(wick_tfl_scope *scope, const wick_tflite_tensor *tensor) {
  wick_builder *b = &scope->frame->b;
  wick_type stored = {stored_dtype(b, tensor), tensor->shape}, held = wick_tfl_type(b, tensor);
  size_t size = wick_type_bytes(stored);
  if (tensor->is_sparse)
    reject(b, tensor, WICK_UNSUPPORTED, "is sparse; convert the model without sparsity");
  require(b, tensor,
          tensor->data.size >= (tensor->type == WICK_TFLITE_INT4 ? (size + 1) / 2 : size),
          "has too few bytes for its shape");
  wick_tfl_spend_bytes(scope->importer, b, held);
  if (size == 0)
    return wick_zeroed(b, held.dtype, held.shape);
  if (wick_tfl_is_quantized(tensor))
    return dequantize(b, tensor, unpack(b, tensor));
  return wick_tensor_cast(b->ctx, unpack(b, tensor), held.dtype);
}

wick_node *wick_tfl_constant(wick_tfl_scope *scope, const wick_tflite_tensor *tensor) {
  wick_tfl_importer *importer = scope->importer;
  wick_builder *b = &scope->frame->b;
  wick_tensor **all = &importer->constants[scope->subgraph - importer->model->subgraphs.items];
  if (!*all)
    *all = WICK_NEW(importer->scratch, wick_tensor, scope->subgraph->tensors.count);
  wick_tensor *numbers = &(*all)[tensor->index];
  if (!numbers->data)
    *numbers = numbers_of(scope, tensor);
  wick_node *constant = wick_constant(b, *numbers);
  wick_quant quant = wick_tfl_quant(b, tensor);
  return wick_tfl_is_native(quant) ? wick_give_scale(constant, quant) : constant;
}

/* ---- Conversions ---- */

static bool is_made_from(const wick_node *x, wick_quant quant) {
  return WICK_IS(x, dequantize) && wick_quant_equal(wick_quant_of(x), quant);
}

wick_node *wick_tfl_round(wick_builder *b, wick_node *x, wick_quant quant) {
  bool is_given = x->in_count == 0 && !WICK_IS(x, input) && wick_quant_equal(x->quant, quant);
  return quant.scale == 0 || is_given || is_made_from(x, quant) ? x : wick_round_to(b, x, quant);
}

wick_node *wick_tfl_encode(wick_builder *b, wick_node *x, const wick_tflite_tensor *tensor) {
  if (wick_tfl_quant(b, tensor).scale == 0)
    return x;
  wick_quant stored = wick_tfl_stored_quant(b, tensor);
  return !wick_tfl_is_native(wick_tfl_quant(b, tensor)) && is_made_from(x, stored)
             ? x->in[0]
             : wick_quantize(b, x, stored);
}

wick_node *wick_tfl_decode(wick_builder *b, wick_node *x, const wick_tflite_tensor *tensor) {
  wick_quant quant = wick_tfl_quant(b, tensor);
  if (quant.scale == 0)
    return x;
  return wick_tfl_round(b, wick_real_of(b, x, wick_tfl_stored_quant(b, tensor)), quant);
}

wick_node *wick_tfl_copy_bytes(wick_builder *b, wick_node *x, const wick_tflite_tensor *from,
                               const wick_tflite_tensor *to) {
  if (from->type != to->type || wick_quant_equal(wick_tfl_quant(b, from), wick_tfl_quant(b, to)) ||
      from->quantization.count > 1)
    return x;
  return wick_tfl_decode(b, wick_tfl_encode(b, x, from), to);
}
