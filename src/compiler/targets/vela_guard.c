/* Vela saves copies by letting an operator read part of a tensor, in place of a SLICE, or write
 * part of one, in place of a CONCAT or PAD. Its later rewrites of many operators lose that part. So
 * only operators that are known to keep it, on the emulator, may be direct neighbours of those
 * three. */
#include "compiler/targets/vela_guard.h"

#include <inttypes.h>
#include <math.h>

#include "base/text.h"

typedef wick_tosa_tensor tensor;
typedef wick_tosa_operator node;

enum { MULTIPLIER = 1, SHIFT, INPUT_ZERO_POINT, OUTPUT_ZERO_POINT }; /* RESCALE's operands */
enum { WEIGHTS = 1, BIAS, CONV_ZERO_POINT };                         /* a convolution's */
enum { PAD_VALUE = 2 };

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

static bool is_convolution(const node *op) {
  return is(op, WICK_TOSA_CONV2D) || is(op, WICK_TOSA_DEPTHWISE_CONV2D) || is(op, WICK_TOSA_CONV3D);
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

/* A PAD with zeros becomes the convolution's own padding, which stands for its zero point. */
static bool changes_padding(const node *source, const node *op) {
  return is(source, WICK_TOSA_PAD) && number(source, PAD_VALUE) == 0 && is_convolution(op) &&
         number(op, CONV_ZERO_POINT) != 0;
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
  case WICK_TOSA_CAST:
  case WICK_TOSA_REDUCE_MIN: return changes_values || scale_of(op) != 1;
  case WICK_TOSA_RESIZE: return scale_of(op) == 1;
  default: return false;
  }
}

static bool repeats_rescale(const use *uses, const node *source, const node *op) {
  return only_relabels(op) && uses[op->output->index].count > 1 && stands_alone(uses, source);
}

/* Widening joins the RESCALE before it, which then is too wide to join its own source. */
static bool undoes_fusion(const use *uses, const node *source, const node *op) {
  return is_signed_rescale(source) && is(op, WICK_TOSA_RESCALE) && scale_of(op) == 1 &&
         number(op, INPUT_ZERO_POINT) == 0 && is_narrow(source->output) && !is_narrow(op->output) &&
         !joins_its_reader(uses, op) && joins_its_source(uses, source) &&
         !is_convolution(operand(source, 0)->producer);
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
         (is(conv, WICK_TOSA_DEPTHWISE_CONV2D) && operand(conv, WEIGHTS)->shape.dims[3] > 1);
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
  const node *sum = is(source, WICK_TOSA_RESCALE) ? source_of(operand(source, 0)) : source;
  return is(sum, WICK_TOSA_REDUCE_SUM) && sum->attributes.axis != sum->output->shape.rank - 1 &&
         is(op, WICK_TOSA_REDUCE_MAX);
}

/* Copies */

typedef enum remedy { NONE, COPY, CLAMP } remedy;

static remedy remedy_for(const use *uses, const node *op, int index) {
  const tensor *t = operand(op, index);
  const node *source = source_of(t);
  if (t->data)
    return writes_to_constants(op) ? COPY : NONE;
  if (misreads_shape(uses, op, t) || repeats_rescale(uses, source, op))
    return COPY;
  if (!source || only_relabels(op))
    return NONE;
  /* A CLAMP that changes nothing can write the part itself, and often joins `source` for free. */
  if (loses_place(uses, source, op, t))
    return is_narrow(t) && !source->attributes.output_unsigned ? CLAMP : COPY;
  if (misplaces_table(source, op) || undoes_fusion(uses, source, op))
    return CLAMP;
  bool merges_wrongly = loses_slice(uses, source, op, t) || splits_rescale(uses, source, op) ||
                        changes_padding(source, op) || skips_saturation(uses, source, op) ||
                        overruns_tensor(source, op) || steps_through_rolling_buffer(op) ||
                        (index == 0 && misscales_sum(source, op));
  return merges_wrongly ? COPY : NONE;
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

/* Empties the list of operators, for keep() to fill again with new ones in between. */
static wick_tosa_graph take_operators(wick_tosa_graph *graph) {
  wick_tosa_graph original = *graph;
  graph->operators.items = NULL;
  graph->operators.count = graph->operators.capacity = 0;
  return original;
}

static void keep(wick_tosa_graph *graph, node *op) {
  op->index = graph->operators.count;
  WICK_PUSH(graph->ctx, &graph->operators, op);
}

static void insert_copies(wick_tosa_graph *graph) {
  const use *uses = find_uses(graph);
  WICK_LIST(remedy) remedies = {0};
  WICK_EACH(op, graph->operators)
    for (size_t i = 0; i < (*op)->inputs.count; i++)
      WICK_PUSH(graph->ctx, &remedies, remedy_for(uses, *op, (int)i));

  const remedy *next = remedies.items;
  const wick_tosa_graph original = take_operators(graph);
  WICK_EACH(op, original.operators) {
    graph->tag = (*op)->tag;
    WICK_EACH(input, (*op)->inputs) {
      remedy needed = *next++;
      if (needed)
        *input = needed == COPY ? copy(graph, *input) : clamp(graph, *input);
    }
    keep(graph, *op);
  }
}

/* Biases
 *
 * Vela encodes equal weights with equal scales once, together with the first bias that it meets. */

static bool has_constant_filter(const node *op) {
  return (is_convolution(op) || is(op, WICK_TOSA_TRANSPOSE_CONV2D)) && operand(op, WEIGHTS)->data &&
         operand(op, BIAS)->data;
}

static uint64_t hash_of(const tensor *t) {
  return wick_hash(t->data, wick_type_bytes(wick_tosa_view(t).type), 0);
}

/* The RESCALE that becomes part of a convolution, or NULL. */
static node *own_rescale(const use *uses, const node *conv) {
  const node *op = only_reader(uses, conv->output);
  bool joins = is(op, WICK_TOSA_RESCALE) && operand(op, MULTIPLIER)->data &&
               operand(op, SHIFT)->data &&
               (conv->output->dtype == WICK_TOSA_INT48 || scale_of(op) != 1);
  return joins ? (node *)op : NULL;
}

static const char *encoding_key(wick_context *ctx, uint64_t weights, const node *rescale) {
  wick_tensor multipliers =
      rescale ? wick_tosa_view(operand(rescale, MULTIPLIER)) : (wick_tensor){0};
  for (int64_t i = 0; rescale && i < wick_elements(multipliers.type.shape); i++) {
    int shift = ((const int8_t *)operand(rescale, SHIFT)->data)[i];
    weights = wick_hash(&(double){ldexp(wick_tensor_get(&multipliers, i), -shift)}, sizeof(double),
                        weights);
  }
  return wick_format(ctx, "%" PRIx64, weights);
}

static tensor *constant_of(wick_tosa_graph *graph, wick_tosa_dtype dtype, wick_tensor values) {
  return wick_tosa_constant(graph, dtype, values.type.shape, values.data);
}

/* Takes 1 from the largest multiplier. Returns false if all are 0, and so no bias matters. */
static bool nudge_scale(wick_tosa_graph *graph, node *rescale) {
  wick_tensor values = wick_tosa_view(operand(rescale, MULTIPLIER));
  values.data = wick_duplicate(graph->ctx, values.data, wick_type_bytes(values.type));
  int64_t largest = 0;
  for (int64_t i = 1; i < wick_elements(values.type.shape); i++)
    if (wick_tensor_get_int(&values, i) > wick_tensor_get_int(&values, largest))
      largest = i;
  if (wick_tensor_get_int(&values, largest) == 0)
    return false;
  wick_tensor_set_int(&values, largest, wick_tensor_get_int(&values, largest) - 1);
  rescale->inputs.items[MULTIPLIER] =
      constant_of(graph, operand(rescale, MULTIPLIER)->dtype, values);
  return true;
}

/* Turns `conv` into the sum of a convolution with another's bias, and the difference of the two. */
static void add_bias_apart(wick_tosa_graph *graph, node *conv, tensor *other_bias) {
  wick_tensor own = wick_tosa_view(operand(conv, BIAS)), other = wick_tosa_view(other_bias);
  wick_shape shape = conv->output->shape;
  for (int axis = 0; axis < shape.rank - 1; axis++)
    shape.dims[axis] = 1;
  wick_tensor difference = wick_tensor_new(graph->ctx, WICK_I32, shape);
  for (int64_t i = 0; i < wick_elements(shape); i++)
    wick_tensor_set_int(&difference, i,
                        wick_tensor_get_int(&own, i % wick_elements(own.type.shape)) -
                            wick_tensor_get_int(&other, i % wick_elements(other.type.shape)));
  conv->inputs.items[BIAS] = other_bias;
  conv->inputs.items[0] =
      wick_tosa_add(graph, conv->opcode, &conv->attributes, WICK_TOSA_INT32, conv->output->shape,
                    conv->inputs.items, conv->inputs.count);
  conv->inputs.items[1] = constant_of(graph, WICK_TOSA_INT32, difference);
  conv->inputs.count = 2;
  conv->opcode = WICK_TOSA_ADD;
}

static void separate_bias(wick_tosa_graph *graph, wick_map *biases, node *conv, node *rescale) {
  uint64_t weights = hash_of(operand(conv, WEIGHTS));
  for (;;) {
    const char *key = encoding_key(graph->ctx, weights, rescale);
    tensor *first = wick_map_get(biases, key);
    if (!first)
      wick_map_put(biases, key, operand(conv, BIAS));
    if (!first || hash_of(first) == hash_of(operand(conv, BIAS)))
      return;
    if (!rescale && conv->output->dtype == WICK_TOSA_INT32 && first->dtype == WICK_TOSA_INT32)
      add_bias_apart(graph, conv, first);
    if (!rescale || !nudge_scale(graph, rescale))
      return;
  }
}

static void separate_biases(wick_tosa_graph *graph) {
  const use *uses = find_uses(graph);
  wick_map biases = {graph->ctx};
  const wick_tosa_graph original = take_operators(graph);
  WICK_EACH(op, original.operators) {
    graph->tag = (*op)->tag;
    if (has_constant_filter(*op))
      separate_bias(graph, &biases, *op, own_rescale(uses, *op));
    keep(graph, *op);
  }
}

void wick_guard_for_vela(wick_tosa_graph *graph) {
  const void *tag = graph->tag;
  const char *stem = graph->stem;
  graph->stem = "guard";
  wick_tosa_prune(graph);
  separate_biases(graph);
  insert_copies(graph);
  wick_tosa_prune(graph);
  graph->tag = tag;
  graph->stem = stem;
}
