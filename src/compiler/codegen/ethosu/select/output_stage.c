/* Every operation ends by scaling, adding a zero point, clamping and perhaps looking up a table.
 * This finds the operators that those steps can stand for. */
#include "compiler/codegen/ethosu/select/selector.h"

enum { NARROW_ENTRIES = 256, FRACTION_BITS = 7 };

/* ---- Scales ---- */

wick_npu_scale wick_eu_scale_of(const wick_tosa_operator *rescale, int64_t channel) {
  if (!rescale)
    return WICK_EU_UNIT;
  channel = rescale->attributes.per_channel ? channel : 0;
  int64_t multiplier = operand_int(rescale, 1, channel);
  int shift = (int)wick_saturate(operand_int(rescale, 2, channel), 0, 63);
  return (wick_npu_scale){(uint32_t)WICK_MAX(multiplier, 0), shift,
                          rescale->attributes.double_round ? WICK_ROUND_DOUBLE : WICK_ROUND_SINGLE};
}

/* The first of two roundings falls at a fixed bit, so a scale that has one stays as it is. */
wick_npu_scale wick_eu_reduced(wick_npu_scale scale) {
  if (scale.rounding == WICK_ROUND_DOUBLE && scale.shift > 31)
    return scale;
  for (; scale.shift && scale.multiplier % 2 == 0; scale.shift--)
    scale.multiplier /= 2;
  scale.rounding = WICK_ROUND_SINGLE;
  return scale;
}

bool wick_eu_is_unit(wick_npu_scale scale) {
  scale = wick_eu_reduced(scale);
  return scale.multiplier == 1 && scale.shift == 0;
}

/* ---- Readers ---- */

/* The one operator that needs the tensor, past any reshapes. May be NULL. */
static const wick_tosa_operator *next_operator(const wick_eu_selector *s,
                                               const wick_tosa_tensor *tensor) {
  for (;;) {
    const wick_eu_value *value = &s->values[tensor->index];
    if (value->readers.count != 1 || value->is_output)
      return NULL;
    const wick_tosa_operator *reader = value->readers.items[0];
    if (reader->opcode != WICK_TOSA_RESHAPE)
      return reader;
    tensor = reader->output;
  }
}

static int64_t channels_of(const wick_tosa_tensor *tensor) {
  return tensor->shape.rank ? tensor->shape.dims[tensor->shape.rank - 1] : 1;
}

const wick_tosa_operator *wick_eu_next_rescale(const wick_eu_selector *s,
                                               const wick_tosa_tensor *tensor,
                                               bool may_be_per_channel) {
  const wick_tosa_operator *op = next_operator(s, tensor);
  if (!op || op->opcode != WICK_TOSA_RESCALE ||
      (op->attributes.output_unsigned && op->output->dtype != WICK_TOSA_INT8))
    return NULL;
  bool suits = !op->attributes.per_channel || channels_of(op->output) == 1 ||
               (may_be_per_channel && channels_of(op->output) == channels_of(tensor));
  return suits ? op : NULL;
}

/* ---- Tables ---- */

const wick_eu_parcel *wick_eu_wide_table(wick_eu_selector *s, const int32_t *bases,
                                         const int32_t *slopes) {
  int16_t(*pieces)[2] = wick_alloc(s->ctx, WICK_EU_PIECES, sizeof *pieces);
  for (int i = 0; i < WICK_EU_PIECES; i++) {
    pieces[i][0] = (int16_t)wick_saturate(bases ? bases[i] : 0, INT16_MIN, INT16_MAX);
    pieces[i][1] = (int16_t)wick_saturate(slopes ? slopes[i] : 0, INT16_MIN, INT16_MAX);
  }
  return wick_eu_constant(s->net, pieces, WICK_EU_PIECES * sizeof *pieces)->parcel;
}

static void read_pieces(const wick_tosa_operator *table, int32_t *bases, int32_t *slopes) {
  const int16_t *entries = operand(table, 1)->data;
  for (int i = 0; i < WICK_EU_PIECES; i++) {
    bases[i] = entries[i];
    slopes[i] = entries[i + 1] - entries[i];
  }
}

/* The NPU's int16 table is TOSA's together with a RESCALE that drops the fraction. May be NULL. */
static const wick_tosa_operator *narrowing_of(const wick_eu_selector *s,
                                              const wick_tosa_operator *table) {
  const wick_tosa_operator *rescale = wick_eu_next_rescale(s, table->output, false);
  wick_npu_scale scale = wick_eu_reduced(wick_eu_scale_of(rescale, 0));
  bool suits = rescale && rescale->output->dtype == WICK_TOSA_INT16 && scale.multiplier == 1 &&
               scale.shift == FRACTION_BITS;
  return suits ? rescale : NULL;
}

/* ---- The tail ---- */

typedef struct tail {
  wick_eu_selector *s;
  wick_eu_layer *layer;
  const wick_tosa_tensor *result;
  int8_t *entries; /* of an int8 table, into which any later clamps and tables are folded */
} tail;

static void absorb(tail *t, const wick_tosa_operator *op) {
  t->s->values[op->output->index].is_absorbed = true;
  t->result = op->output;
}

static void fold_into_entries(tail *t, const wick_tosa_operator *op) {
  if (!t->entries) {
    t->entries = WICK_NEW(t->s->ctx, int8_t, NARROW_ENTRIES);
    for (int i = 0; i < NARROW_ENTRIES; i++)
      t->entries[i] = (int8_t)(i + INT8_MIN);
  }
  for (int8_t *entry = t->entries; entry < t->entries + NARROW_ENTRIES; entry++)
    *entry =
        (int8_t)(op->opcode == WICK_TOSA_TABLE ? operand_int(op, 1, *entry - INT8_MIN)
                                               : wick_saturate(*entry, (int64_t)op->attributes.min,
                                                               (int64_t)op->attributes.max));
}

static bool take_activation(tail *t, const wick_tosa_operator *op) {
  wick_eu_layer *layer = t->layer;
  bool is_table = op && op->opcode == WICK_TOSA_TABLE;
  if (!op || (!is_table && op->opcode != WICK_TOSA_CLAMP) || layer->table)
    return false;
  if (is_table && op->output->dtype == WICK_TOSA_INT32) {
    const wick_tosa_operator *narrowing = narrowing_of(t->s, op);
    if (!narrowing)
      return false;
    int32_t bases[WICK_EU_PIECES], slopes[WICK_EU_PIECES];
    read_pieces(op, bases, slopes);
    layer->table = wick_eu_wide_table(t->s, bases, slopes);
    absorb(t, op);
    op = narrowing;
  } else if (is_table || t->entries) {
    fold_into_entries(t, op);
  } else {
    int64_t min = (int64_t)op->attributes.min, max = (int64_t)op->attributes.max;
    layer->min = (int32_t)wick_saturate(layer->min, min, max);
    layer->max = (int32_t)wick_saturate(layer->max, min, max);
  }
  absorb(t, op);
  return true;
}

static wick_eu_array finish(tail *t, wick_shape shape, bool is_unsigned) {
  while (!is_unsigned && take_activation(t, next_operator(t->s, t->result)))
    continue;
  if (t->entries)
    t->layer->table = wick_eu_constant(t->s->net, t->entries, NARROW_ENTRIES)->parcel;
  wick_eu_array result = wick_eu_define(t->s, t->result, shape);
  result.type = is_unsigned ? WICK_U8 : result.type;
  return result;
}

wick_eu_array wick_eu_absorb_tail(wick_eu_selector *s, wick_eu_layer *layer,
                                  const wick_tosa_tensor *tensor,
                                  const wick_tosa_operator *rescale) {
  tail t = {s, layer, tensor};
  bool is_unsigned = rescale && rescale->attributes.output_unsigned;
  if (rescale)
    absorb(&t, rescale);
  wick_eu_array result = finish(&t, tensor->shape, is_unsigned);
  result.zero_point = rescale ? rescale_zero_point(rescale, 4, is_unsigned) : 0;
  return result;
}

/* ---- On their own ---- */

static wick_eu_array look_up(wick_eu_selector *s, wick_eu_array x, const int32_t *bases,
                             const int32_t *slopes) {
  wick_eu_layer layer = wick_eu_layer_for(s, WICK_NPU_SUM_POOL);
  layer.table = wick_eu_wide_table(s, bases, slopes);
  wick_eu_array y = wick_eu_new_array(s->net, x.type, x.shape);
  wick_eu_sweep(s->net, layer, &x, NULL, &y);
  return y;
}

static wick_eu_array product_of(wick_eu_selector *s, wick_eu_array a, wick_eu_array b) {
  wick_eu_array y = wick_eu_new_array(s->net, WICK_I32, a.shape);
  wick_eu_sweep(s->net, wick_eu_layer_for(s, WICK_NPU_MUL), &a, &b, &y);
  return y;
}

/* With its fraction, a table is base * 128 + slope * (x % 128), from three of the NPU's. */
static void interpolate(wick_eu_selector *s, const wick_tosa_operator *op, wick_eu_array x) {
  int32_t bases[WICK_EU_PIECES], slopes[WICK_EU_PIECES], steps[WICK_EU_PIECES];
  read_pieces(op, bases, slopes);
  for (int i = 0; i < WICK_EU_PIECES; i++)
    steps[i] = 1 << FRACTION_BITS;
  wick_eu_array step = wick_eu_number(s->net, WICK_I16, x.shape.rank, steps[0]);
  wick_eu_array start = product_of(s, look_up(s, x, bases, NULL), step);
  wick_eu_array slope = look_up(s, x, slopes, NULL);
  wick_eu_array rise = product_of(s, slope, look_up(s, x, NULL, steps));
  wick_eu_array result = wick_eu_define(s, op->output, x.shape);
  wick_eu_sweep(s->net, wick_eu_layer_for(s, WICK_NPU_ADD), &start, &rise, &result);
}

void wick_eu_select_activation(wick_eu_selector *s, const wick_tosa_operator *op) {
  wick_eu_array x = wick_eu_operand(s, operand(op, 0));
  wick_eu_layer layer = wick_eu_layer_for(s, WICK_NPU_SUM_POOL);
  tail t = {s, &layer};
  if (!take_activation(&t, op)) {
    interpolate(s, op, x);
    return;
  }
  wick_eu_array result = finish(&t, x.shape, false);
  wick_eu_sweep(s->net, layer, &x, NULL, &result);
}
