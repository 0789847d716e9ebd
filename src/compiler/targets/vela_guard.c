/* Vela saves copies by letting an operator read part of a tensor, in place of a SLICE, or write
 * part of one, in place of a CONCAT or PAD. Its later rewrites of many operators lose that part. So
 * only operators that are known to keep it, on the emulator, may be direct neighbours of those
 * three. */
#include "compiler/targets/vela_guard.h"

#include <math.h>

typedef wick_tosa_tensor tensor;
typedef wick_tosa_operator node;

enum { MULTIPLIER = 1, SHIFT, INPUT_ZERO_POINT, OUTPUT_ZERO_POINT }; /* RESCALE's operands */
enum { CONV_ZERO_POINT = 3, PAD_VALUE = 2 };

/* How each tensor of the original graph is used. An output of the graph counts as a use. */
typedef struct use {
  int count;
  const node *reader; /* the last */
} use;

static tensor *operand(const node *op, int index) {
  return op->inputs.items[index];
}

static bool is(const node *op, wick_tosa_opcode opcode) {
  return op && op->opcode == opcode;
}

static bool is_narrow(const tensor *t) {
  return t->dtype == WICK_TOSA_INT8 || t->dtype == WICK_TOSA_INT16;
}

/* NaN unless the operand is one constant. */
static double number(const node *op, int index) {
  wick_tensor view = wick_tosa_view(operand(op, index));
  return view.data && wick_elements(view.type.shape) == 1 ? wick_tensor_get(&view, 0) : NAN;
}

/* Vela drops these before it does anything else. */
static bool only_relabels(const node *op) {
  if (!is(op, WICK_TOSA_TRANSPOSE))
    return is(op, WICK_TOSA_RESHAPE) || is(op, WICK_TOSA_IDENTITY);
  for (int axis = 0, previous = -1; axis < op->output->shape.rank; axis++) {
    if (op->output->shape.dims[axis] == 1)
      continue;
    if (op->attributes.perms[axis] < previous)
      return false;
    previous = op->attributes.perms[axis];
  }
  return true;
}

static const node *source_of(const tensor *t) {
  while (only_relabels(t->producer))
    t = operand(t->producer, 0);
  return t->producer;
}

static const node *only_reader(const use *uses, const tensor *t) {
  return uses[t->index].count == 1 ? uses[t->index].reader : NULL;
}

/* Rescales */

/* NaN if it varies by channel. */
static double scale_of(const node *rescale) {
  double shift = number(rescale, SHIFT);
  return isnan(shift) ? NAN : ldexp(number(rescale, MULTIPLIER), -(int)shift);
}

static bool is_signed_rescale(const node *op) {
  return is(op, WICK_TOSA_RESCALE) && !op->attributes.input_unsigned &&
         !op->attributes.output_unsigned;
}

/* One that the NPU does by itself, in one operation. */
static bool is_narrow_rescale(const node *op) {
  return is_signed_rescale(op) && is_narrow(operand(op, 0)) && is_narrow(op->output);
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

static bool rescale_can_write_part(const use *uses, const node *op) {
  const node *producer = operand(op, 0)->producer;
  if (!is_signed_rescale(op) || is_narrow_rescale(op))
    return is_narrow_rescale(op) && scale_of(op) != 1;
  if (only_reader(uses, operand(op, 0)) != op)
    return false;
  if (is(producer, WICK_TOSA_CONV2D) || is(producer, WICK_TOSA_DEPTHWISE_CONV2D))
    return is_native_window(producer);
  if (is(producer, WICK_TOSA_TABLE))
    return op->output->dtype == WICK_TOSA_INT16 && scale_of(op) == 0x1p-7 &&
           !op->attributes.double_round;
  return absorbs_rescales(uses, producer);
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

static bool loses_slice(const use *uses, const node *source, const node *op) {
  return is(source, WICK_TOSA_SLICE) && !can_read_part(uses, op);
}

static bool loses_place(const use *uses, const node *source, const node *op, const tensor *t) {
  return assembles_parts(op) && uses[t->index].count == 1 && !can_write_part(uses, source);
}

/* A RESCALE of an assembled tensor becomes one for each part. */
static bool splits_rescale(const use *uses, const node *source, const node *op) {
  return assembles_parts(source) && is(op, WICK_TOSA_RESCALE) && !joins_its_reader(uses, op);
}

/* A PAD with zeros becomes the convolution's own padding, which stands for its zero point. */
static bool changes_padding(const node *source, const node *op) {
  return is(source, WICK_TOSA_PAD) && number(source, PAD_VALUE) == 0 &&
         (is(op, WICK_TOSA_CONV2D) || is(op, WICK_TOSA_DEPTHWISE_CONV2D) ||
          is(op, WICK_TOSA_CONV3D)) &&
         number(op, CONV_ZERO_POINT) != 0;
}

/* Two scalings in a row become one if either is by 1, and the first no longer saturates. */
static bool skips_saturation(const use *uses, const node *source, const node *op) {
  if (!is(op, WICK_TOSA_RESCALE) || !is_narrow(operand(op, 0)) ||
      number(op, INPUT_ZERO_POINT) != 0 || joins_its_reader(uses, op) ||
      (!is(source, WICK_TOSA_RESCALE) && !is(source, WICK_TOSA_NEGATE) &&
       !is(source, WICK_TOSA_CAST)))
    return false;
  if (scale_of(op) == 1)
    return number(op, OUTPUT_ZERO_POINT) != 0 || op->attributes.output_unsigned;
  return !is(source, WICK_TOSA_RESCALE) || scale_of(source) == 1 || isnan(scale_of(source));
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
  return is(op, WICK_TOSA_REDUCE_MIN) || (is(op, WICK_TOSA_RESCALE) && !is_signed_rescale(op));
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
  const node *conv = is(source, WICK_TOSA_RESCALE) ? source_of(operand(source, 0)) : NULL;
  return is(source, WICK_TOSA_TRANSPOSE) ||
         (is(conv, WICK_TOSA_DEPTHWISE_CONV2D) && operand(conv, 1)->shape.dims[3] > 1);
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

/* Copies */

typedef enum remedy { NONE, COPY, CLAMP } remedy;

static remedy remedy_for(const use *uses, const node *op, int index) {
  const tensor *t = operand(op, index);
  const node *source = source_of(t);
  if (t->data ? writes_to_constants(op) : misreads_shape(uses, op, t))
    return COPY;
  if (!source || t->data || only_relabels(op))
    return NONE;
  /* A CLAMP that changes nothing can write the part itself, and often joins `source` for free. */
  if (loses_place(uses, source, op, t))
    return is_narrow(t) && !source->attributes.output_unsigned ? CLAMP : COPY;
  if (misplaces_table(source, op))
    return CLAMP;
  bool reshaped_slice =
      is(source, WICK_TOSA_SLICE) && t->producer != source && !assembles_parts(op);
  return reshaped_slice || loses_slice(uses, source, op) || splits_rescale(uses, source, op) ||
                 changes_padding(source, op) || steps_through_rolling_buffer(op) ||
                 skips_saturation(uses, source, op) || (index == 0 && misscales_sum(source, op))
             ? COPY
             : NONE;
}

static tensor *reshape(wick_tosa_graph *graph, tensor *t, wick_shape shape) {
  if (wick_shape_equal(t->shape, shape))
    return t;
  return WICK_TOSA_ADD_OP(graph, WICK_TOSA_RESHAPE, NULL, t->dtype, shape, t,
                          wick_tosa_shape(graph, shape.dims, shape.rank));
}

/* Vela keeps a CONCAT of one tensor. One just after a SLICE does the slicing, and costs no more. */
static tensor *copy(wick_tosa_graph *graph, tensor *t) {
  tensor *from = is(source_of(t), WICK_TOSA_SLICE) ? source_of(t)->output : t;
  from = reshape(graph, from, from->shape.rank ? from->shape : WICK_SHAPE(1));
  tensor *copied = WICK_TOSA_ADD_OP(graph, WICK_TOSA_CONCAT, NULL, t->dtype, from->shape, from);
  return reshape(graph, copied, t->shape);
}

static tensor *clamp(wick_tosa_graph *graph, tensor *t) {
  wick_dtype storage = wick_tosa_storage(t->dtype);
  wick_tosa_attributes range = {.min = (double)wick_dtype_min(storage),
                                .max = (double)wick_dtype_max(storage)};
  return WICK_TOSA_ADD_OP(graph, WICK_TOSA_CLAMP, &range, t->dtype, t->shape, t);
}

static const use *find_uses(const wick_tosa_graph *graph) {
  use *uses = WICK_NEW(graph->ctx, use, graph->tensors.count);
  WICK_EACH(op, graph->operators)
    WICK_EACH(input, (*op)->inputs)
      uses[(*input)->index] = (use){uses[(*input)->index].count + 1, *op};
  WICK_EACH(output, graph->outputs)
    uses[(*output)->index] = (use){uses[(*output)->index].count + 1};
  return uses;
}

void wick_guard_for_vela(wick_tosa_graph *graph) {
  wick_tosa_prune(graph);
  const use *uses = find_uses(graph);
  WICK_LIST(remedy) remedies = {0};
  WICK_EACH(op, graph->operators)
    for (size_t i = 0; i < (*op)->inputs.count; i++)
      WICK_PUSH(graph->ctx, &remedies, remedy_for(uses, *op, (int)i));

  const wick_tosa_graph original = *graph;
  const remedy *next = remedies.items;
  graph->operators.items = NULL;
  graph->operators.count = graph->operators.capacity = 0;
  graph->stem = "guard";
  WICK_EACH(op, original.operators) {
    graph->tag = (*op)->tag;
    WICK_EACH(input, (*op)->inputs) {
      remedy needed = *next++;
      *input = needed == COPY    ? copy(graph, *input)
               : needed == CLAMP ? clamp(graph, *input)
                                 : *input;
    }
    (*op)->index = graph->operators.count;
    WICK_PUSH(graph->ctx, &graph->operators, *op);
  }
  graph->tag = original.tag;
  graph->stem = original.stem;
  wick_tosa_prune(graph);
}
