/* A RESCALE or CAST that is part of no other layer. */
#include "compiler/codegen/ethosu/select/selector.h"

static bool is_per_channel(const wick_tosa_operator *op) {
  return op->attributes.per_channel && wick_elements(operand(op, 1)->shape) > 1;
}

static wick_dtype input_type_of(const wick_tosa_operator *rescale) {
  return rescale->attributes.input_unsigned ? WICK_U8 : wick_eu_type_of(operand(rescale, 0));
}

static bool has_wide_unsigned(const wick_tosa_operator *rescale) {
  return (rescale->attributes.input_unsigned && operand(rescale, 0)->dtype != WICK_TOSA_INT8) ||
         (rescale->attributes.output_unsigned && rescale->output->dtype != WICK_TOSA_INT8);
}

wick_eu_widening wick_eu_widening_of(const wick_tosa_tensor *tensor) {
  const wick_tosa_operator *op = tensor->producer;
  while (op && op->opcode == WICK_TOSA_RESHAPE)
    op = operand(op, 0)->producer;
  if (!op || tensor->dtype != WICK_TOSA_INT32 ||
      (op->opcode != WICK_TOSA_RESCALE && op->opcode != WICK_TOSA_CAST))
    return (wick_eu_widening){0};
  const wick_tosa_tensor *source = operand(op, 0);
  if (source->dtype != WICK_TOSA_INT8 && source->dtype != WICK_TOSA_INT16)
    return (wick_eu_widening){0};
  if (op->opcode == WICK_TOSA_CAST)
    return (wick_eu_widening){source, wick_eu_type_of(source), 0, WICK_EU_UNIT};
  if (is_per_channel(op) || has_wide_unsigned(op))
    return (wick_eu_widening){0};
  return (wick_eu_widening){source, input_type_of(op),
                            rescale_zero_point(op, 3, op->attributes.input_unsigned),
                            wick_eu_reduced(wick_eu_scale_of(op, 0))};
}

wick_eu_array wick_eu_source_of(wick_eu_selector *s, wick_eu_widening widening, wick_shape shape) {
  wick_eu_array x = wick_eu_reshaped(s, wick_eu_operand(s, widening.source), shape);
  x.type = widening.type;
  x.zero_point = widening.zero_point;
  return x;
}

/* With 32 bits on either side, the output stage only shifts, so the multiplier is an operand. */
static void multiply(wick_eu_selector *s, wick_eu_layer layer, wick_npu_scale scale,
                     wick_eu_array x, wick_eu_array result) {
  wick_eu_array factor = wick_eu_number(s->net, x.type, x.shape.rank, scale.multiplier);
  layer.function = WICK_NPU_MUL;
  layer.scale = (wick_npu_scale){1, scale.shift, scale.rounding};
  wick_eu_sweep(s->net, layer, &x, &factor, &result);
}

void wick_eu_widen(wick_eu_selector *s, wick_eu_array x, wick_eu_array result) {
  multiply(s, wick_eu_layer_for(s, WICK_NPU_MUL), WICK_EU_UNIT, x, result);
}

/* A layer for each run of channels that have one shift. */
static void multiply_channels(wick_eu_selector *s, wick_eu_layer layer,
                              const wick_tosa_operator *op, wick_eu_array x, wick_eu_array result) {
  int last = x.shape.rank - 1;
  int64_t channels = x.shape.dims[last];
  int32_t *multipliers = WICK_NEW(s->ctx, int32_t, (size_t)channels);
  for (int64_t c = 0; c < channels; c++)
    multipliers[c] = (int32_t)wick_eu_scale_of(op, c).multiplier;
  wick_shape row = x.shape;
  for (int axis = 0; axis < last; axis++)
    row.dims[axis] = 1;
  wick_eu_array factors =
      wick_eu_constant_array(s->net, (wick_tensor){{WICK_I32, row}, multipliers});
  layer.function = WICK_NPU_MUL;
  for (int64_t first = 0, end = 0; first < channels; first = end) {
    layer.scale = wick_eu_scale_of(op, first);
    layer.scale.multiplier = 1;
    while (end < channels && wick_eu_scale_of(op, end).shift == layer.scale.shift)
      end++;
    wick_eu_array parts[] = {wick_eu_part(x, last, first, end - first),
                             wick_eu_part(factors, last, first, end - first),
                             wick_eu_part(result, last, first, end - first)};
    wick_eu_sweep(s->net, layer, &parts[0], &parts[1], &parts[2]);
  }
}

/* Only a convolution has a scale for each channel. */
static void convolve_with_ones(wick_eu_selector *s, wick_eu_layer layer,
                               const wick_tosa_operator *op, wick_eu_array x,
                               wick_eu_array result) {
  int channels = (int)x.shape.dims[x.shape.rank - 1];
  int8_t *ones = WICK_NEW(s->ctx, int8_t, (size_t)channels);
  wick_eu_channel_scale *scales = WICK_NEW(s->ctx, wick_eu_channel_scale, (size_t)channels);
  for (int c = 0; c < channels; c++) {
    layer.scale = wick_eu_scale_of(op, c);
    ones[c] = 1;
    scales[c] = (wick_eu_channel_scale){0, (int32_t)layer.scale.multiplier, layer.scale.shift};
  }
  layer.function = WICK_NPU_DEPTHWISE;
  wick_eu_set_filter(s->net, &layer, (wick_eu_filter){ones, WICK_I8, 0, channels, 1, 1}, scales);
  x = wick_eu_with_channels(s, x);
  wick_eu_sweep_pixels(s->net, layer, &x, &result);
}

void wick_eu_select_rescale(wick_eu_selector *s, const wick_tosa_operator *op) {
  if (has_wide_unsigned(op))
    wick_eu_refuse(s, "this NPU has no unsigned integers but of 8 bits");
  wick_eu_array x = wick_eu_operand(s, operand(op, 0));
  x.type = input_type_of(op);
  x.zero_point = rescale_zero_point(op, 3, op->attributes.input_unsigned);
  wick_eu_layer layer = wick_eu_layer_for(s, WICK_NPU_SUM_POOL);
  wick_eu_array result = wick_eu_absorb_tail(s, &layer, op->output, op);
  wick_npu_scale scale = wick_eu_reduced(wick_eu_scale_of(op, 0));

  if (is_per_channel(op) && x.type == WICK_I32) {
    multiply_channels(s, layer, op, x, result);
  } else if (is_per_channel(op)) {
    if (x.shape.dims[x.shape.rank - 1] > WICK_NPU_AXIS)
      wick_eu_refuse(s, "it has more than 65536 channels");
    convolve_with_ones(s, layer, op, x, result);
  } else if (x.type != WICK_I32 && result.type != WICK_I32) {
    layer.scale = wick_eu_scale_of(op, 0);
    wick_eu_sweep(s->net, layer, &x, NULL, &result);
  } else if (scale.multiplier <= (uint32_t)wick_npu_greatest(x.type)) {
    multiply(s, layer, scale, x, result);
  } else {
    wick_eu_array wide = wick_eu_new_array(s->net, WICK_I32, x.shape);
    wick_eu_widen(s, x, wide);
    multiply(s, layer, scale, wide, result);
  }
}

void wick_eu_select_cast(wick_eu_selector *s, const wick_tosa_operator *op) {
  wick_eu_array x = wick_eu_operand(s, operand(op, 0));
  wick_dtype type = wick_eu_type_of(op->output);
  if (wick_dtype_size(type) <= wick_dtype_size(x.type)) {
    wick_eu_alias(s, op->output, x); /* the low bytes come first */
    return;
  }
  wick_eu_layer layer = wick_eu_layer_for(s, WICK_NPU_SUM_POOL);
  wick_eu_array result = wick_eu_absorb_tail(s, &layer, op->output, NULL);
  if (type == WICK_I32)
    wick_eu_widen(s, x, result);
  else
    wick_eu_sweep(s->net, layer, &x, NULL, &result);
}
