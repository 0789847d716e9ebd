/* TOSA computes on int32, between rescales. The NPU reads 8 or 16 bits and scales on the way in and
 * out, so most such groups of operators are one layer. The rest are computed as they stand. */
#include <math.h>

#include "compiler/codegen/ethosu/select/selector.h"

enum { MOST_SHORT_MULTIPLIER = INT16_MAX, MOST_WEIGHT = 255 };

static wick_npu_function function_of(const wick_eu_selector *s, const wick_tosa_operator *op) {
  switch (op->opcode) {
  case WICK_TOSA_ADD: return WICK_NPU_ADD;
  case WICK_TOSA_SUB: return WICK_NPU_SUB;
  case WICK_TOSA_MUL: return WICK_NPU_MUL;
  case WICK_TOSA_MAXIMUM: return WICK_NPU_MAX;
  case WICK_TOSA_MINIMUM: return WICK_NPU_MIN;
  case WICK_TOSA_ABS: return WICK_NPU_ABS;
  case WICK_TOSA_CLZ: return WICK_NPU_CLZ;
  default: break;
  }
  if (op->output->dtype != WICK_TOSA_INT32)
    wick_eu_refuse(s, "this NPU shifts only int32");
  if (op->opcode == WICK_TOSA_LOGICAL_LEFT_SHIFT)
    return WICK_NPU_SHL;
  if (!op->attributes.round)
    wick_eu_refuse(s, "this NPU's right shift rounds");
  return WICK_NPU_SHR;
}

static bool is_sum(const wick_eu_layer *layer) {
  return layer->function == WICK_NPU_ADD || layer->function == WICK_NPU_SUB;
}

/* ---- Narrow operands ---- */

/* An int32 constant as one of `type`. Without a source if its values do not fit. */
static wick_eu_widening narrow_constant(const wick_tosa_tensor *tensor, wick_dtype type) {
  const int32_t *values = tensor->data;
  for (int64_t i = 0, count = wick_elements(tensor->shape); i < count; i++)
    if (values[i] < wick_npu_least(type) || values[i] > wick_npu_greatest(type))
      return (wick_eu_widening){0};
  return (wick_eu_widening){tensor, type, 0, WICK_EU_UNIT};
}

/* Returns whether every operand comes from integers of one narrow width. */
static bool find_terms(const wick_tosa_operator *op, int count, wick_eu_widening *terms) {
  for (int i = 0; i < count; i++) {
    const wick_tosa_tensor *x = operand(op, (size_t)i);
    terms[i] = x->dtype == WICK_TOSA_INT32
                   ? wick_eu_widening_of(x)
                   : (wick_eu_widening){x, wick_eu_type_of(x), 0, WICK_EU_UNIT};
  }
  for (int i = 0; count == 2 && i < count; i++)
    if (!terms[i].source && operand(op, (size_t)i)->data && terms[1 - i].source)
      terms[i] = narrow_constant(operand(op, (size_t)i), terms[1 - i].type);
  return terms[0].source && terms[count - 1].source &&
         wick_dtype_size(terms[0].type) == wick_dtype_size(terms[count - 1].type);
}

static wick_eu_array term_of(wick_eu_selector *s, const wick_tosa_tensor *x,
                             wick_eu_widening term) {
  if (term.source != x || x->dtype != WICK_TOSA_INT32)
    return wick_eu_source_of(s, term, x->shape);
  return wick_eu_constant_array(s->net, wick_tensor_cast(s->ctx, wick_tosa_view(x), term.type));
}

static bool is_whole(wick_npu_scale scale, uint32_t most) {
  return scale.shift == 0 && scale.multiplier <= most;
}

/* A sum scales its operands by two short multipliers, or else one by a fixed power of two and the
 * other by anything up to that. Returns false if neither gives these scales. */
static bool scale_operands(const wick_eu_selector *s, wick_eu_layer *layer,
                           const wick_eu_widening *terms) {
  wick_npu_scale scales[2] = {terms[0].scale, terms[1].scale};
  int left = terms[0].type == WICK_I16 ? 15 : 20;
  uint32_t fixed = 1U << (left - 1);
  if (!is_whole(scales[0], MOST_SHORT_MULTIPLIER) || !is_whole(scales[1], MOST_SHORT_MULTIPLIER) ||
      (s->net->is_conservative && scales[0].multiplier != scales[1].multiplier)) {
    int other = is_whole(scales[0], fixed) && scales[0].multiplier == fixed;
    wick_npu_scale *scale = &scales[other];
    if (scales[1 - other].shift || scales[1 - other].multiplier != fixed ||
        scale->rounding != WICK_ROUND_SINGLE || !scale->multiplier ||
        ldexp(scale->multiplier, -scale->shift) > fixed)
      return false;
    for (; scale->multiplier < 1U << 30 && scale->shift < 63; scale->shift++)
      scale->multiplier *= 2;
    scale->early = left;
  }
  layer->a_scale = scales[0];
  layer->b_scale = scales[1];
  return true;
}

/* Returns whether the layer can start from the narrow terms, and end with `rescale`. */
static bool takes_terms(const wick_eu_selector *s, wick_eu_layer *layer,
                        const wick_eu_widening *terms, int count,
                        const wick_tosa_operator *rescale) {
  if (layer->function >= WICK_NPU_CLZ)
    return false;
  if (wick_eu_is_unit(terms[0].scale) && wick_eu_is_unit(terms[count - 1].scale))
    return true;
  return is_sum(layer) && rescale && rescale->output->dtype != WICK_TOSA_INT32 &&
         scale_operands(s, layer, terms);
}

/* ---- The result ---- */

/* Returns whether the output stage can do what the RESCALE does. */
static bool scale_result(wick_eu_layer *layer, const wick_tosa_operator *rescale,
                         bool has_narrow_terms) {
  wick_npu_scale scale = wick_eu_scale_of(rescale, 0);
  if (layer->function == WICK_NPU_CLZ || layer->function == WICK_NPU_SHL)
    return false;
  if (wick_eu_is_unit(scale))
    return true;
  if (layer->scale.shift || (layer->function > WICK_NPU_SUB && layer->function != WICK_NPU_ABS))
    return false;
  if (!has_narrow_terms || rescale->output->dtype == WICK_TOSA_INT32) {
    scale = wick_eu_reduced(scale);
    if (scale.multiplier != 1 || layer->function == WICK_NPU_ABS)
      return false;
  }
  layer->scale = scale;
  return true;
}

/* A convolution's output stage is up to three times as fast as a sum's. So a sum whose multipliers
 * are small enough to be weights gets those too, for the scheduler to choose. */
static void offer_filter(wick_eu_selector *s, wick_eu_layer *layer) {
  const wick_eu_view *a = &layer->views[WICK_EU_IFM], *b = &layer->views[WICK_EU_IFM2];
  wick_npu_scale scale = layer->scale;
  uint32_t factors[2] = {layer->a_scale.multiplier, layer->b_scale.multiplier};
  for (; scale.rounding == WICK_ROUND_SINGLE && scale.shift && (factors[0] | factors[1]) % 2 == 0;
       scale.shift--) {
    factors[0] /= 2;
    factors[1] /= 2;
  }
  if (!wick_eu_is_variable(a) || !wick_eu_is_variable(b) || a->type != b->type ||
      a->type == WICK_I32 || layer->views[WICK_EU_OFM].type == WICK_I32 ||
      !wick_npu_same_shape(a->shape, b->shape) || layer->a_scale.early || layer->b_scale.early ||
      WICK_MAX(factors[0], factors[1]) > MOST_WEIGHT)
    return;
  int channels = a->shape.depth;
  int16_t second = (int16_t)(layer->function == WICK_NPU_SUB ? -(int)factors[1] : (int)factors[1]);
  int16_t *weights = WICK_NEW(s->ctx, int16_t, 2 * (size_t)channels);
  wick_eu_channel_scale *scales = WICK_NEW(s->ctx, wick_eu_channel_scale, (size_t)channels);
  for (int c = 0; c < channels; c++) {
    weights[c] = (int16_t)factors[0];
    weights[channels + c] = second;
    /* Both rows are read with the first one's zero point. */
    scales[c] = (wick_eu_channel_scale){(int64_t)second * (a->zero_point - b->zero_point),
                                        (int32_t)scale.multiplier, scale.shift};
  }
  wick_eu_set_filter(s->net, layer, (wick_eu_filter){weights, WICK_I16, 0, channels, 2, 1}, scales);
}

/* The NPU broadcasts only one operand. */
static void expand_one(wick_eu_selector *s, wick_eu_array *operands, wick_shape shape) {
  if (wick_shape_equal(operands[0].shape, shape) || wick_shape_equal(operands[1].shape, shape))
    return;
  int last = shape.rank - 1;
  wick_eu_array *x = &operands[operands[1].shape.dims[last] > operands[0].shape.dims[last]];
  wick_eu_array whole = wick_eu_new_array(s->net, x->type, shape);
  wick_eu_repeat(s, *x, whole);
  whole.zero_point = x->zero_point;
  *x = whole;
}

void wick_eu_select_elementwise(wick_eu_selector *s, const wick_tosa_operator *op) {
  wick_eu_layer layer = wick_eu_layer_for(s, function_of(s, op));
  int count = layer.function == WICK_NPU_ABS || layer.function == WICK_NPU_CLZ ? 1 : 2;
  if (layer.function == WICK_NPU_MUL)
    layer.scale.shift = (int)operand_int(op, 2, 0) & 63;
  const wick_tosa_operator *rescale = wick_eu_next_rescale(s, op->output, false);
  wick_eu_widening terms[2];
  bool is_narrow = find_terms(op, count, terms) && takes_terms(s, &layer, terms, count, rescale);

  wick_eu_array operands[2];
  for (int i = 0; i < count; i++) {
    const wick_tosa_tensor *x = operand(op, (size_t)i);
    operands[i] = is_narrow ? term_of(s, x, terms[i]) : wick_eu_operand(s, x);
  }
  if (count == 2)
    expand_one(s, operands, op->output->shape);
  if (rescale && !scale_result(&layer, rescale, is_narrow))
    rescale = NULL;
  wick_eu_array result = wick_eu_absorb_tail(s, &layer, op->output, rescale);
  size_t first = s->net->layers.count;
  wick_eu_sweep(s->net, layer, &operands[0], count == 2 ? &operands[1] : NULL, &result);
  for (size_t i = first; is_sum(&layer) && i < s->net->layers.count; i++)
    offer_filter(s, &s->net->layers.items[i]);
}

void wick_eu_select_negate(wick_eu_selector *s, const wick_tosa_operator *op) {
  wick_eu_array x = wick_eu_operand(s, operand(op, 0));
  wick_eu_array zero = wick_eu_number(s->net, x.type, x.shape.rank, 0);
  wick_eu_layer layer = wick_eu_layer_for(s, WICK_NPU_SUB);
  wick_eu_array result = wick_eu_absorb_tail(s, &layer, op->output, NULL);
  x.zero_point = (int32_t)operand_int(op, 1, 0);
  result.zero_point = (int32_t)operand_int(op, 2, 0);
  wick_eu_sweep(s->net, layer, &zero, &x, &result);
}
