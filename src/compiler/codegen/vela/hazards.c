/* Vela saves copies by letting an operator read part of a tensor, in place of a SLICE, or write
 * part of one, in place of a CONCAT or PAD. Its later rewrites of many operators lose that part. So
 * only operators that are known to keep it, on the emulator, may be direct neighbours of those
 * three. */
#include "compiler/codegen/vela/hazards.h"

/* Rescales */

static bool is_signed_rescale(const node *op) {
  return is(op, WICK_TOSA_RESCALE) && !op->attributes.input_unsigned &&
         !op->attributes.output_unsigned;
}

/* One that the NPU does by itself, in one operation. */
static bool is_narrow_rescale(const node *op) {
  return is_signed_rescale(op) && is_narrow(operand(op, 0)) && is_narrow(op->output);
}

/* What makes a RESCALE's operand; any other operator stands for itself. */
static const node *behind_rescale(const node *op) {
  return is(op, WICK_TOSA_RESCALE) ? source_of(operand(op, 0)) : op;
}

static bool is_small_integer(double scale) {
  return scale == floor(scale) && scale <= INT16_MAX;
}

static bool widens_for(const use *uses, const node *rescale, const node *op) {
  return is_signed_rescale(rescale) && is_narrow(operand(rescale, 0)) &&
         rescale->output->dtype == WICK_TOSA_INT32 && only_reader(uses, rescale->output) == op;
}

/* Whether RESCALE, RESCALE -> op -> RESCALE is sure to become one NPU operation. */
static bool absorbs_rescales(const use *uses, const node *op) {
  bool sums = is(op, WICK_TOSA_ADD) || is(op, WICK_TOSA_SUB);
  bool selects = is(op, WICK_TOSA_MAXIMUM) || is(op, WICK_TOSA_MINIMUM);
  if (!sums && !selects && !(is(op, WICK_TOSA_MUL) && number(op, 2) == 0))
    return false;
  const node *a = operand(op, 0)->producer, *b = operand(op, 1)->producer;
  const node *result = only_reader(uses, op->output);
  if (!widens_for(uses, a, op) || !widens_for(uses, b, op) ||
      operand(a, 0)->dtype != operand(b, 0)->dtype || !is_signed_rescale(result) ||
      !is_narrow(result->output) || isnan(scale_of(result)))
    return false;
  double x = scale_of(a), y = scale_of(b);
  if (!sums)
    return x == 1 && y == 1 &&
           (!selects || (scale_of(result) == 1 && !result->attributes.double_round));
  double fixed = operand(a, 0)->dtype == WICK_TOSA_INT8 ? 1 << 19 : 1 << 14;
  return (x == y && is_small_integer(x)) || (x == fixed && y < x) || (y == fixed && x < y);
}

static bool joins_its_reader(const use *uses, const node *rescale) {
  return rescale->output->dtype == WICK_TOSA_INT32 &&
         absorbs_rescales(uses, only_reader(uses, rescale->output));
}

/* Parts of tensors */

/* One that needs no rewriting to fit the NPU. */
static bool is_native_window(const node *op) {
  const wick_tosa_attributes *a = &op->attributes;
  const wick_shape *input = &operand(op, 0)->shape;
  return input->dims[0] == 1 && a->stride[0] <= 3 && a->stride[1] <= 3 && a->dilation[0] <= 2 &&
         a->dilation[1] <= 2 &&
         (is(op, WICK_TOSA_CONV2D) || op->output->shape.dims[3] == input->dims[3]);
}

static bool can_read_part(const use *uses, const node *op) {
  switch (op->opcode) {
  case WICK_TOSA_CONV2D:
  case WICK_TOSA_DEPTHWISE_CONV2D:
  case WICK_TOSA_AVG_POOL2D:
  case WICK_TOSA_MAX_POOL2D: return is_native_window(op);
  case WICK_TOSA_RESCALE: /* with a scale of 1, it may vanish into any reader */
    return (is_narrow_rescale(op) && scale_of(op) != 1) || joins_its_reader(uses, op);
  case WICK_TOSA_ADD:
  case WICK_TOSA_SUB:
  case WICK_TOSA_MUL:
  case WICK_TOSA_CLAMP:
  case WICK_TOSA_TABLE:
  case WICK_TOSA_CONCAT:
  case WICK_TOSA_PAD:
  case WICK_TOSA_SLICE:
  case WICK_TOSA_TRANSPOSE: return true;
  default: return false;
  }
}

static bool joins_its_source(const use *uses, const node *rescale) {
  const node *producer = operand(rescale, 0)->producer;
  if (!is_signed_rescale(rescale) || only_reader(uses, operand(rescale, 0)) != rescale)
    return false;
  if (is(producer, WICK_TOSA_TABLE))
    return rescale->output->dtype == WICK_TOSA_INT16 && scale_of(rescale) == 0x1p-7 &&
           !rescale->attributes.double_round;
  return is_convolution(producer) || absorbs_rescales(uses, producer);
}

/* Such a RESCALE becomes one for each of its readers, which mixes up their shapes and slices. */
static bool stands_alone(const use *uses, const node *op) {
  return is(op, WICK_TOSA_RESCALE) && !joins_its_source(uses, op);
}

static bool rescale_can_write_part(const use *uses, const node *op) {
  const node *producer = operand(op, 0)->producer;
  if (is_narrow_rescale(op))
    return scale_of(op) != 1;
  return joins_its_source(uses, op) && (!is_convolution(producer) || is_native_window(producer));
}

static bool can_write_part(const use *uses, const node *op) {
  switch (op->opcode) {
  case WICK_TOSA_AVG_POOL2D:
  case WICK_TOSA_MAX_POOL2D: return is_native_window(op);
  case WICK_TOSA_RESCALE: return rescale_can_write_part(uses, op);
  case WICK_TOSA_CLAMP:
  case WICK_TOSA_TABLE: /* they join the operator before them */
    return !is(source_of(operand(op, 0)), WICK_TOSA_TRANSPOSE);
  case WICK_TOSA_ADD:
  case WICK_TOSA_SUB:
  case WICK_TOSA_MUL:
  /* Vela always copies from these. */
  case WICK_TOSA_CONST:
  case WICK_TOSA_CONCAT:
  case WICK_TOSA_PAD:
  case WICK_TOSA_SLICE:
  case WICK_TOSA_TILE:
  case WICK_TOSA_REVERSE:
  case WICK_TOSA_TRANSPOSE: return true;
  default: return false;
  }
}

static bool assembles_parts(const node *op) {
  return is(op, WICK_TOSA_CONCAT) || is(op, WICK_TOSA_PAD) || is(op, WICK_TOSA_TILE);
}

/* Hazards: each says whether `op` needs a copy of the operand that `source` makes. */

static bool loses_slice(const use *uses, const node *source, const node *op, const tensor *t) {
  if (!is(source, WICK_TOSA_SLICE))
    return false;
  if (t != source->output) /* reshaped */
    return !assembles_parts(op);
  return stands_alone(uses, source_of(operand(source, 0))) || !can_read_part(uses, op);
}

static bool loses_place(const use *uses, const node *source, const node *op, const tensor *t) {
  return assembles_parts(op) && uses[t->index].count == 1 && !can_write_part(uses, source);
}

/* A RESCALE of an assembled tensor becomes one for each part. */
static bool splits_rescale(const use *uses, const node *source, const node *op) {
  return assembles_parts(source) && is(op, WICK_TOSA_RESCALE) && !joins_its_reader(uses, op);
}

/* A PAD with zeros becomes the convolution's own padding, which stands for its zero point, and of
 * which the NPU's registers hold only so much. */
static bool changes_padding(const node *source, const node *op) {
  if (!is(source, WICK_TOSA_PAD) || number(source, PAD_VALUE) != 0 || !is_convolution(op))
    return false;
  const tensor *amounts = operand(source, PAD_AMOUNTS);
  for (int i = 0; i < amounts->shape.dims[0]; i++)
    if (((const int64_t *)amounts->data)[i] > MAX_PADDING)
      return true;
  return number(op, CONV_ZERO_POINT) != 0;
}

/* A RESCALE joins the operator before it if either has a scale of 1. That operator then no longer
 * saturates, or else clamps after the scaling. */
static bool skips_saturation(const use *uses, const node *source, const node *op) {
  if (!is(op, WICK_TOSA_RESCALE) || !is_narrow(operand(op, 0)) ||
      number(op, INPUT_ZERO_POINT) != 0 || joins_its_reader(uses, op))
    return false;
  bool changes_values = number(op, OUTPUT_ZERO_POINT) != 0 || op->attributes.output_unsigned;
  switch (source->opcode) {
  case WICK_TOSA_RESCALE: return scale_of(op) == 1 ? changes_values : scale_of(source) == 1;
  case WICK_TOSA_NEGATE:
  case WICK_TOSA_CAST: return changes_values || scale_of(op) != 1;
  case WICK_TOSA_REDUCE_MIN: /* and it becomes a maximum, which cannot give int32 */
    return changes_values || scale_of(op) != 1 || !is_narrow(op->output);
  case WICK_TOSA_RESIZE: return scale_of(op) == 1;
  default: return false;
  }
}

/* On a U85, a widening RESCALE joins these too. Vela then clamps to the narrow range, which is
 * wrong after any scale but 1; and may lose the clamp of a lone RESCALE, which is wrong after that
 * one. */
static bool misplaces_clamp(const use *uses, const node *source, const node *op) {
  static const wick_tosa_opcode joined[] = {WICK_TOSA_MAX_POOL2D,  WICK_TOSA_SELECT,
                                            WICK_TOSA_BITWISE_AND, WICK_TOSA_BITWISE_OR,
                                            WICK_TOSA_BITWISE_XOR, WICK_TOSA_BITWISE_NOT};
  if (!is(op, WICK_TOSA_RESCALE) || !is_narrow(operand(op, 0)) ||
      op->output->dtype <= operand(op, 0)->dtype || number(op, INPUT_ZERO_POINT) != 0 ||
      joins_its_reader(uses, op))
    return false;
  if (scale_of(op) == 1)
    return is_narrow_rescale(source) && uses[source->output->index].count == 1;
  for (size_t i = 0; i < WICK_COUNT(joined); i++)
    if (is(source, joined[i]))
      return true;
  return false;
}

static bool repeats_rescale(const use *uses, const node *source, const node *op) {
  return only_relabels(op) && uses[op->output->index].count > 1 && stands_alone(uses, source);
}

/* Widening joins the RESCALE before it, which then is too wide to join its own source. That takes
 * a tensor with no other reader. */
static bool undoes_fusion(const use *uses, const node *source, const node *op) {
  return is_signed_rescale(source) && is(op, WICK_TOSA_RESCALE) && scale_of(op) == 1 &&
         number(op, INPUT_ZERO_POINT) == 0 && is_narrow(source->output) && !is_narrow(op->output) &&
         uses[source->output->index].count == 1 && !joins_its_reader(uses, op) &&
         joins_its_source(uses, source) && !is_convolution(operand(source, 0)->producer);
}

/* A RESCALE by 1 joins a lone one before it even across a RESHAPE. If either end is int32, Vela
 * then mixes up the two shapes, given a slice before or two readers after. */
static bool merges_across_reshape(const use *uses, const node *source, const node *op) {
  return is(op, WICK_TOSA_RESCALE) && scale_of(op) == 1 && number(op, INPUT_ZERO_POINT) == 0 &&
         stands_alone(uses, source) && !joins_its_reader(uses, op) &&
         !wick_shape_equal(source->output->shape, op->output->shape) && is_narrow(source->output) &&
         (!is_narrow(operand(source, 0)) || !is_narrow(op->output));
}

/* Small integer scales of the operands of a sum are encoded as if they were equal, or 2^19. */
static bool misscales_sum(const node *source, const node *op) {
  if (!is(op, WICK_TOSA_ADD) && !is(op, WICK_TOSA_SUB))
    return false;
  const node *other = source_of(operand(op, 1));
  if (!is(source, WICK_TOSA_RESCALE) || !is(other, WICK_TOSA_RESCALE) ||
      !is_narrow(operand(source, 0)))
    return false;
  double x = scale_of(source), y = scale_of(other);
  bool has_fixed_scale = operand(source, 0)->dtype == WICK_TOSA_INT16 && fmax(x, y) == 1 << 14;
  return x != y && is_small_integer(x) && is_small_integer(y) && !has_fixed_scale;
}

/* Vela expands these in the shape that a neighbouring RESHAPE gives their tensors. */
static bool takes_stored_shape(const node *op) {
  return is(op, WICK_TOSA_REDUCE_MIN) || is(op, WICK_TOSA_SELECT) ||
         (is(op, WICK_TOSA_RESCALE) && !is_signed_rescale(op));
}

static bool misreads_shape(const use *uses, const node *op, const tensor *t) {
  if (takes_stored_shape(t->producer))
    return only_relabels(op) || uses[t->index].count > 1;
  while (uses[t->index].count == 1 && only_relabels(t->producer))
    t = operand(t->producer, 0);
  return takes_stored_shape(op) && uses[t->index].count > 1;
}

/* A TRANSPOSE in several steps keeps its intermediate results in the memory of its input. */
static bool writes_to_constants(const node *op) {
  return is(op, WICK_TOSA_TRANSPOSE) && !only_relabels(op);
}

/* A TABLE joins a TRANSPOSE, which on the smallest NPUs leaves it no memory. A depth multiplier
 * ends in a TRANSPOSE too. */
static bool misplaces_table(const node *source, const node *op) {
  if (!is(op, WICK_TOSA_TABLE) || op->output->dtype != WICK_TOSA_INT8)
    return false;
  const node *conv = behind_rescale(source);
  return is(source, WICK_TOSA_TRANSPOSE) ||
         (is(conv, WICK_TOSA_DEPTHWISE_CONV2D) && operand(conv, WEIGHTS)->shape.dims[3] > 1);
}

/* On the smallest NPUs a TRANSPOSE overwrites the table, and Vela does not load the same one again.
 * After any other operation it does. */
static bool forgets_table(const use *uses, const node *source, const node *op) {
  const node *table = behind_rescale(source);
  return is(op, WICK_TOSA_TRANSPOSE) && is(table, WICK_TOSA_TABLE) &&
         uses[operand(table, ENTRIES)->index].is_repeated;
}

/* A dilation above 2 becomes steps through memory, which a rolling buffer cannot take. Vela uses
 * one only if a single operation results. */
static bool steps_through_rolling_buffer(const node *op) {
  if (!is(op, WICK_TOSA_CONV2D) && !is(op, WICK_TOSA_DEPTHWISE_CONV2D))
    return false;
  const wick_tosa_attributes *a = &op->attributes;
  for (int axis = 0; axis < 2; axis++)
    if (a->dilation[axis] > 2 && a->stride[axis] % a->dilation[axis] &&
        op->output->shape.dims[1 + axis] > 1)
      return false;
  return a->dilation[0] > 2 || a->dilation[1] > 2;
}

/* Vela reshapes both to the same form, which in bricks outgrows the tensor between them. */
static bool overruns_tensor(const node *source, const node *op) {
  const node *sum = behind_rescale(source);
  return is(sum, WICK_TOSA_REDUCE_SUM) && sum->attributes.axis != sum->output->shape.rank - 1 &&
         (is(op, WICK_TOSA_REDUCE_MAX) || is(op, WICK_TOSA_REDUCE_MIN) || is(op, WICK_TOSA_ARGMAX));
}

/* After a RESCALE of int48 by 1, a second one joins the convolution too. A U85 has only 15 bits for
 * the multiplier of such wide sums, and Vela gives it the low ones. */
static bool truncates_multiplier(const node *source, const node *op) {
  return is(op, WICK_TOSA_RESCALE) && op->attributes.scale32 && is(source, WICK_TOSA_RESCALE) &&
         operand(source, 0)->dtype == WICK_TOSA_INT48 && scale_of(source) == 1 &&
         !is_small_integer(ldexp(frexp(scale_of(op), &(int){0}), 15));
}

static int64_t channels_of(wick_shape shape) {
  return shape.rank ? shape.dims[shape.rank - 1] : 1;
}

/* On a U85, a producer with other channels than the ARGMAX's writes past the tensor's end. */
static bool overruns_argmax(const node *source, const node *op, const tensor *t) {
  return is(op, WICK_TOSA_ARGMAX) && channels_of(source->output->shape) != channels_of(t->shape);
}

static bool is_binary(const node *op) {
  static const wick_tosa_opcode binary[] = {WICK_TOSA_ADD,
                                            WICK_TOSA_SUB,
                                            WICK_TOSA_MUL,
                                            WICK_TOSA_MAXIMUM,
                                            WICK_TOSA_MINIMUM,
                                            WICK_TOSA_LOGICAL_LEFT_SHIFT,
                                            WICK_TOSA_ARITHMETIC_RIGHT_SHIFT};
  for (size_t i = 0; i < WICK_COUNT(binary); i++)
    if (is(op, binary[i]))
      return true;
  return false;
}

static bool broadcasts_both(const node *op) {
  return is_binary(op) && !wick_shape_equal(operand(op, 0)->shape, op->output->shape) &&
         !wick_shape_equal(operand(op, 1)->shape, op->output->shape);
}

static int64_t elements_in_bricks(wick_shape shape) {
  enum { BRICK = 16 };
  int64_t channels = channels_of(shape);
  return wick_elements(shape) / channels * ((channels + BRICK - 1) / BRICK * BRICK);
}

/* A result goes over an operand of its own size, even if only a slice of that is read, and is
 * broadcast, and so is needed again. */
static bool overwrites_slice(const use *uses, const node *source, const node *op) {
  const node *reader = is(op, WICK_TOSA_RESCALE) ? only_reader(uses, op->output) : op;
  if (!is(source, WICK_TOSA_SLICE) || !is_binary(reader))
    return false;
  wick_shape whole = operand(source, 0)->shape, result = reader->output->shape;
  return wick_elements(source->output->shape) < wick_elements(result) &&
         (wick_elements(whole) == wick_elements(result) ||
          elements_in_bricks(whole) == elements_in_bricks(result));
}

/* Where both operands are broadcast, Vela first spreads the first one, and reads it whole and in
 * the shape of any RESHAPE beside it. The copy goes before a widening that joins the operator. */
static bool spreads_wrong_shape(const use *uses, const node *op, int index) {
  const node *reader = only_reader(uses, op->output);
  if (is(op, WICK_TOSA_RESCALE))
    return index == 0 && broadcasts_both(reader) && operand(reader, 0) == op->output;
  if (index != 0 || !broadcasts_both(op))
    return false;
  const tensor *t = operand(op, 0);
  return !is(t->producer, WICK_TOSA_RESCALE) || only_reader(uses, t) != op;
}

remedy wick_remedy_for_vela(const use *uses, const node *op, int index) {
  const tensor *t = operand(op, index);
  const node *source = source_of(t);
  if (t->data)
    return writes_to_constants(op) ? COPY : NONE;
  if (misreads_shape(uses, op, t) || repeats_rescale(uses, source, op) ||
      spreads_wrong_shape(uses, op, index))
    return COPY;
  if (!source || only_relabels(op))
    return NONE;
  /* A CLAMP that changes nothing can write the part itself, and often joins `source` for free. */
  if (loses_place(uses, source, op, t))
    return is_narrow(t) && !source->attributes.output_unsigned ? CLAMP : COPY;
  if (misplaces_table(source, op) || undoes_fusion(uses, source, op) ||
      misplaces_clamp(uses, source, op) || merges_across_reshape(uses, source, op))
    return CLAMP;
  bool merges_wrongly = loses_slice(uses, source, op, t) || splits_rescale(uses, source, op) ||
                        changes_padding(source, op) || skips_saturation(uses, source, op) ||
                        overruns_tensor(source, op) || overruns_argmax(source, op, t) ||
                        overwrites_slice(uses, source, op) || truncates_multiplier(source, op) ||
                        forgets_table(uses, source, op) || steps_through_rolling_buffer(op) ||
                        (index == 0 && misscales_sum(source, op));
  return merges_wrongly ? COPY : NONE;
}

/* Chains
 *
 * Vela loads every table of a chain before it starts, although one of int16 fills all their room.
 */

enum { MOST_LINKS = 3 }; /* after the first operation */

static bool is_wide_table(const node *op) {
  return operand(op, 0)->dtype == WICK_TOSA_INT16;
}

static bool reaches_table(const use *uses, const tensor *t, const node *last, int links) {
  const node *op = t->producer;
  if (!op || uses[t->index].count > 1)
    return false;
  if (is(op, WICK_TOSA_TABLE))
    return links > 0 && (is_wide_table(op) || is_wide_table(last));
  if (only_relabels(op) || is(op, WICK_TOSA_RESCALE) || is(op, WICK_TOSA_CLAMP))
    return reaches_table(uses, operand(op, 0), last, links);
  if (links < MOST_LINKS && (is_binary(op) || is(op, WICK_TOSA_SELECT)))
    WICK_EACH(input, op->inputs)
      if (reaches_table(uses, *input, last, links + 1))
        return true;
  return false;
}

bool wick_chains_tables(const use *uses, const node *op) {
  return is(op, WICK_TOSA_TABLE) && reaches_table(uses, operand(op, 0), op, 0);
}
