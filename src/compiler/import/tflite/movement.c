/* Operators that make shapes, or rearrange elements in a fixed pattern. */
#include "compiler/import/tflite/importer.h"
#include "compiler/ir/rearrange.h"

static wick_shape valid(wick_builder *b, wick_shape shape) {
  wick_expect(b, wick_shape_is_valid(shape));
  return shape;
}

/* ---- Shapes ---- */

static wick_node *list_of(wick_tfl_call *call, wick_shape shape) {
  wick_dtype dtype = wick_tfl_output(call, 0)->type == WICK_TFLITE_INT64 ? WICK_I64 : WICK_I32;
  wick_tensor list = wick_zeroed(call->b, dtype, WICK_SHAPE(shape.rank));
  for (int axis = 0; axis < shape.rank; axis++)
    wick_tensor_set_int(&list, axis, shape.dims[axis]);
  return wick_constant(call->b, list);
}

static wick_node *shape_of(wick_tfl_call *call) {
  return list_of(call, wick_tfl_operand(call, 0)->type.shape);
}

static wick_node *broadcast_args(wick_tfl_call *call) {
  wick_shape first = wick_tfl_known_shape(call, 0);
  return list_of(call, wick_joint_shape(first, wick_tfl_known_shape(call, 1)));
}

/* A list in the options, of at most as many numbers as a tensor has axes. */
static wick_shape listed_option(const wick_tfl_call *call, unsigned field) {
  wick_fb *fb = &call->scope->importer->model->fb;
  wick_fb_vector list = wick_fb_list(fb, call->op->options, field, sizeof(int32_t));
  wick_expect(call->b, list.count <= WICK_MAX_RANK && !fb->damaged);
  wick_shape shape = {0};
  for (uint32_t i = 0; i < list.count; i++)
    shape.dims[shape.rank++] = (int32_t)wick_fb_u32_at(fb, list, i);
  return shape;
}

/* One size may be -1, for what the others leave. */
static wick_shape complete(wick_builder *b, wick_shape shape, int64_t count) {
  for (int axis = 0; axis < shape.rank; axis++)
    if (shape.dims[axis] == -1) {
      shape.dims[axis] = 1;
      int64_t rest = wick_elements(valid(b, shape));
      shape.dims[axis] = rest ? count / rest : 0;
    }
  return valid(b, shape);
}

/* The result's shape in the file decides, as in TFLite Micro, unless the sizes have changed. */
static wick_node *reshape(wick_tfl_call *call) {
  enum { NEW_SHAPE };
  wick_node *x = wick_tfl_operand(call, 0);
  wick_shape shape = wick_tfl_output(call, 0)->shape;
  if (call->scope->importer->is_resized || wick_elements(shape) != wick_size(x))
    shape =
        wick_tfl_optional(call, 1) ? wick_tfl_known_shape(call, 1) : listed_option(call, NEW_SHAPE);
  return wick_reshape(call->b, x, complete(call->b, shape, wick_size(x)));
}

static wick_node *squeeze(wick_tfl_call *call) {
  enum { AXES };
  wick_node *x = wick_tfl_operand(call, 0);
  wick_shape listed = listed_option(call, AXES);
  wick_axes axes = 0;
  for (int i = 0; i < listed.rank; i++)
    axes |= WICK_AXIS(wick_tfl_axis(call, listed.dims[i], wick_rank(x)));
  for (int axis = 0; axis < wick_rank(x) && !listed.rank; axis++)
    axes |= wick_dim(x, axis) == 1 ? WICK_AXIS(axis) : 0;
  return wick_squeeze(call->b, x, axes);
}

static wick_node *expand_dims(wick_tfl_call *call) {
  wick_node *x = wick_tfl_operand(call, 0);
  return wick_unsqueeze(call->b, x,
                        wick_tfl_axis(call, wick_tfl_known_int(call, 1), wick_rank(x) + 1));
}

/* ---- Repeating ---- */

static wick_node *spread(wick_builder *b, wick_node *x, wick_shape shape) {
  wick_expect(b, wick_rank(x) <= shape.rank);
  return wick_broadcast(b, x, valid(b, shape));
}

static wick_node *broadcast_to(wick_tfl_call *call) {
  wick_node *x = wick_tfl_operand(call, 0);
  return spread(call->b, x, wick_tfl_known_shape(call, 1));
}

static wick_node *fill(wick_tfl_call *call) {
  wick_node *x = wick_reshape(call->b, wick_tfl_operand(call, 1), WICK_SCALAR_SHAPE);
  return spread(call->b, x, wick_tfl_known_shape(call, 0));
}

/* It is the stored integers that are 0. */
static wick_node *zeros_like(wick_tfl_call *call) {
  wick_node *x = wick_tfl_operand(call, 0);
  wick_quant stored = {0};
  if (wick_is_float(x))
    stored = wick_tfl_stored_quant(call->b, wick_tfl_output(call, 0));
  wick_node *zero = wick_scalar_like(call->b, x, (float)-stored.zero_point * stored.scale);
  wick_tfl_spend_bytes(call->scope->importer, call->b, x->type);
  return wick_broadcast(call->b, zero, x->type.shape);
}

static wick_node *tile(wick_tfl_call *call) {
  wick_node *x = wick_tfl_operand(call, 0);
  wick_shape times = wick_tfl_known_shape(call, 1);
  wick_expect(call->b, times.rank == wick_rank(x));
  for (int axis = 0; axis < times.rank; axis++) {
    wick_expect(call->b, times.dims[axis] > 0);
    x = wick_repeat_to(call->b, x, axis, wick_dim(x, axis) * times.dims[axis], false);
  }
  return x;
}

/* ---- Joining and splitting ---- */

static wick_node **all_operands(wick_tfl_call *call) {
  size_t count = call->op->inputs.count;
  wick_expect(call->b, count > 0);
  wick_node **parts = WICK_NEW(call->scope->importer->scratch, wick_node *, count);
  for (size_t i = 0; i < count; i++) {
    parts[i] = wick_tfl_operand(call, i);
    wick_expect(call->b, wick_rank(parts[i]) == wick_rank(parts[0]));
  }
  return parts;
}

static wick_node *concatenation(wick_tfl_call *call) {
  enum { AXIS, ACTIVATION };
  wick_node **parts = all_operands(call);
  int axis = wick_tfl_axis(call, wick_tfl_int_option(call, AXIS, 0), wick_rank(parts[0]));
  return wick_tfl_activate(call, wick_concat(call->b, parts, (int)call->op->inputs.count, axis),
                           ACTIVATION);
}

enum { PACKED_AXIS = 1 };

static wick_node *pack(wick_tfl_call *call) {
  wick_node **parts = all_operands(call);
  int count = (int)call->op->inputs.count;
  int axis =
      wick_tfl_axis(call, wick_tfl_int_option(call, PACKED_AXIS, 0), wick_rank(parts[0]) + 1);
  for (int i = 0; i < count; i++)
    parts[i] = wick_unsqueeze(call->b, parts[i], axis);
  return wick_concat(call->b, parts, count, axis);
}

static wick_node *part_of(wick_tfl_call *call, size_t operand, size_t result, int axis,
                          int64_t start, int64_t length) {
  const wick_tflite_tensor *whole = wick_tfl_input(call, operand);
  wick_node *part = wick_slice(call->b, wick_tfl_operand(call, operand), axis, start, length);
  return wick_tfl_copy_bytes(call->b, part, whole, wick_tfl_output(call, result));
}

static wick_node *unpack(wick_tfl_call *call) {
  const wick_node *x = wick_tfl_operand(call, 0);
  int axis = wick_tfl_axis(call, wick_tfl_int_option(call, PACKED_AXIS, 0), wick_rank(x));
  wick_expect(call->b, wick_dim(x, axis) == (int64_t)call->op->outputs.count);
  for (size_t i = 0; i < call->op->outputs.count; i++)
    wick_tfl_define(
        call, i, wick_squeeze(call->b, part_of(call, 0, i, axis, (int64_t)i, 1), WICK_AXIS(axis)));
  return NULL;
}

static wick_node *split(wick_tfl_call *call) {
  const wick_node *x = wick_tfl_operand(call, 1);
  int axis = wick_tfl_axis(call, wick_tfl_known_int(call, 0), wick_rank(x));
  int64_t count = (int64_t)call->op->outputs.count;
  wick_expect(call->b, count > 0 && wick_dim(x, axis) % count == 0);
  for (int64_t i = 0, length = wick_dim(x, axis) / count; i < count; i++)
    wick_tfl_define(call, (size_t)i, part_of(call, 1, (size_t)i, axis, i * length, length));
  return NULL;
}

/* One length may be -1, for what the others leave. */
static wick_node *split_v(wick_tfl_call *call) {
  const wick_node *x = wick_tfl_operand(call, 0);
  wick_tfl_ints lengths = wick_tfl_known_ints(call, 1);
  int axis = wick_tfl_axis(call, wick_tfl_known_int(call, 2), wick_rank(x));
  wick_expect(call->b, lengths.count == call->op->outputs.count);
  int64_t rest = wick_dim(x, axis), start = 0;
  WICK_EACH(length, lengths)
    rest -= WICK_MAX(*length, 0);
  for (size_t i = 0; i < lengths.count; i++) {
    int64_t length = lengths.items[i] == -1 ? rest : lengths.items[i];
    wick_tfl_define(call, i, part_of(call, 0, i, axis, start, length));
    start += length;
  }
  return NULL;
}

/* ---- Padding ---- */

typedef struct margins {
  wick_shape before, after;
} margins;

/* The operand has a pair for each of `count` axes from `first`. */
static margins read_margins(wick_tfl_call *call, size_t index, int rank, int first, int count) {
  wick_tfl_ints pairs = wick_tfl_known_ints(call, index);
  wick_expect(call->b, pairs.count == 2 * (size_t)count && first + count <= rank);
  margins m = {{rank}, {rank}};
  for (size_t i = 0; i < pairs.count; i++) {
    wick_expect(call->b, pairs.items[i] >= 0);
    (i % 2 ? &m.after : &m.before)->dims[(size_t)first + i / 2] = pairs.items[i];
  }
  return m;
}

static wick_node *pad(wick_tfl_call *call) {
  wick_builder *b = call->b;
  wick_node *x = wick_tfl_operand(call, 0);
  margins m = read_margins(call, 1, wick_rank(x), 0, wick_rank(x));
  double value = 0;
  wick_node *filler = wick_tfl_optional(call, 2) ? wick_tfl_operand(call, 2) : NULL;
  if (!filler || wick_is_uniform(filler, &value))
    return wick_pad(b, x, m.before, m.after, value);
  wick_node *inside = wick_filled(b, (wick_type){WICK_BOOL, WICK_SCALAR_SHAPE}, 1);
  inside = wick_pad(b, wick_broadcast(b, inside, x->type.shape), m.before, m.after, 0);
  wick_tfl_spend_bytes(call->scope->importer, b, inside->type);
  x = wick_pad(b, x, m.before, m.after, 0);
  return wick_where(b, inside, x, wick_reshape(b, filler, WICK_SCALAR_SHAPE));
}

static wick_node *mirror_pad(wick_tfl_call *call) {
  enum { MODE };
  wick_node *x = wick_tfl_operand(call, 0);
  margins m = read_margins(call, 1, wick_rank(x), 0, wick_rank(x));
  wick_border border = wick_tfl_byte_option(call, MODE) ? WICK_SYMMETRIC : WICK_REFLECT;
  for (int axis = 0; axis < m.before.rank; axis++)
    x = wick_extend(call->b, x, axis, m.before.dims[axis], m.after.dims[axis], border);
  return x;
}

/* ---- Reordering ---- */

static wick_node *transpose(wick_tfl_call *call) {
  wick_node *x = wick_tfl_operand(call, 0);
  wick_shape order = wick_tfl_known_shape(call, 1);
  wick_expect(call->b, order.rank == wick_rank(x));
  for (int i = 0; i < order.rank; i++)
    order.dims[i] = wick_tfl_axis(call, order.dims[i], order.rank);
  return wick_permute(call->b, x, order);
}

static wick_node *reverse(wick_tfl_call *call) {
  wick_node *x = wick_tfl_operand(call, 0);
  wick_shape axes = wick_tfl_known_shape(call, 1);
  for (int i = 0; i < axes.rank; i++)
    x = wick_flip(call->b, x, wick_tfl_axis(call, axes.dims[i], wick_rank(x)));
  return x;
}

/* With channels last, both directions only swap a block's rows with the image's columns. */
static wick_node *swap_blocks(wick_tfl_call *call) {
  enum { BLOCK };
  wick_builder *b = call->b;
  wick_node *x = wick_tfl_operand(call, 0);
  int64_t block = wick_tfl_int_option(call, BLOCK, 0);
  wick_expect(b, wick_rank(x) == 4 && block > 0 && block <= INT16_MAX);
  const int64_t *d = x->type.shape.dims;
  if (call->op->opcode == WICK_TFLITE_OP_DEPTH_TO_SPACE) {
    wick_node *y = wick_reshape(b, x, WICK_SHAPE(d[0] * d[1], d[2], block, d[3] / block));
    return wick_reshape(
        b, wick_transpose(b, y, 1, 2),
        valid(b, WICK_SHAPE(d[0], d[1] * block, d[2] * block, d[3] / block / block)));
  }
  wick_node *y = wick_reshape(
      b, x, valid(b, WICK_SHAPE(d[0] * (d[1] / block), block, d[2] / block, block * d[3])));
  return wick_reshape(b, wick_transpose(b, y, 1, 2),
                      WICK_SHAPE(d[0], d[1] / block, d[2] / block, d[3] * block * block));
}

static wick_shape read_blocks(wick_tfl_call *call, const wick_node *x) {
  wick_shape blocks = valid(call->b, wick_tfl_known_shape(call, 1));
  wick_expect(call->b, blocks.rank < wick_rank(x) && wick_elements(blocks) > 0);
  return blocks;
}

/* One axis at a time, from the last: its place within a block becomes the outermost axis. */
static wick_node *space_to_batch(wick_tfl_call *call) {
  wick_builder *b = call->b;
  wick_node *x = wick_tfl_operand(call, 0);
  wick_shape blocks = read_blocks(call, x);
  margins m = read_margins(call, 2, wick_rank(x), 1, blocks.rank);
  x = wick_pad(b, x, m.before, m.after, 0);
  for (int axis = blocks.rank; axis > 0; axis--) {
    int64_t block = blocks.dims[axis - 1], batch = wick_dim(x, 0);
    x = wick_regroup(b, x, axis, axis + 1, WICK_SHAPE(wick_dim(x, axis) / block, block));
    x = wick_regroup(b, wick_move_axis(b, x, axis + 1, 0), 0, 2, WICK_SHAPE(block * batch));
  }
  return x;
}

static wick_node *batch_to_space(wick_tfl_call *call) {
  wick_builder *b = call->b;
  wick_node *x = wick_tfl_operand(call, 0);
  wick_shape blocks = read_blocks(call, x);
  margins crops = read_margins(call, 2, wick_rank(x), 1, blocks.rank);
  for (int axis = 1; axis <= blocks.rank; axis++) {
    int64_t block = blocks.dims[axis - 1], length = wick_dim(x, axis);
    x = wick_regroup(b, x, 0, 1, WICK_SHAPE(block, wick_dim(x, 0) / block));
    x = wick_regroup(b, wick_move_axis(b, x, 0, axis + 1), axis, axis + 2,
                     WICK_SHAPE(length * block));
    x = wick_crop(b, x, axis, -crops.before.dims[axis], -crops.after.dims[axis]);
  }
  return x;
}

enum { KEEPS = WICK_TFL_KEEPS_INTEGERS };

const wick_tfl_builtin wick_tfl_movement[] = {
    {WICK_TFLITE_OP_SHAPE, shape_of},
    {WICK_TFLITE_OP_BROADCAST_ARGS, broadcast_args},
    {WICK_TFLITE_OP_RESHAPE, reshape, NULL, KEEPS},
    {WICK_TFLITE_OP_SQUEEZE, squeeze, NULL, KEEPS},
    {WICK_TFLITE_OP_EXPAND_DIMS, expand_dims, NULL, KEEPS},
    {WICK_TFLITE_OP_BROADCAST_TO, broadcast_to, NULL, KEEPS},
    {WICK_TFLITE_OP_FILL, fill, NULL, KEEPS},
    {WICK_TFLITE_OP_ZEROS_LIKE, zeros_like, NULL, KEEPS},
    {WICK_TFLITE_OP_TILE, tile, NULL, KEEPS},
    {WICK_TFLITE_OP_CONCATENATION, concatenation, NULL, WICK_TFL_CONVERTS},
    {WICK_TFLITE_OP_PACK, pack, NULL, KEEPS},
    {WICK_TFLITE_OP_UNPACK, unpack, NULL, WICK_TFL_CONVERTS},
    {WICK_TFLITE_OP_SPLIT, split, NULL, WICK_TFL_CONVERTS},
    {WICK_TFLITE_OP_SPLIT_V, split_v, NULL, WICK_TFL_CONVERTS},
    {WICK_TFLITE_OP_PAD, pad, NULL, KEEPS},
    {WICK_TFLITE_OP_PADV2, pad, NULL, KEEPS},
    {WICK_TFLITE_OP_MIRROR_PAD, mirror_pad, NULL, KEEPS},
    {WICK_TFLITE_OP_TRANSPOSE, transpose, NULL, KEEPS},
    {WICK_TFLITE_OP_REVERSE_V2, reverse, NULL, KEEPS},
    {WICK_TFLITE_OP_DEPTH_TO_SPACE, swap_blocks, NULL, KEEPS},
    {WICK_TFLITE_OP_SPACE_TO_DEPTH, swap_blocks, NULL, KEEPS},
    {WICK_TFLITE_OP_SPACE_TO_BATCH_ND, space_to_batch, NULL, KEEPS},
    {WICK_TFLITE_OP_BATCH_TO_SPACE_ND, batch_to_space, NULL, KEEPS},
    {0},
};
