/* The four convolutions and MATMUL, each cut into sweeps of the one 2-D convolution kernel. */
#include <inttypes.h>
#include <string.h>

#include "simulator/kernels/float_conv.h"
#include "simulator/tosa/step.h"
#include "simulator/tosa/walk.h"

typedef struct part {
  wick_filter filter;
  wick_image_sweep sweep;              /* without its data */
  int64_t input_offset, output_offset; /* in elements */
  const wick_packed_conv *packed;
  const wick_packed_float_conv *packed_float;
} part;

typedef struct plan {
  wick_context *ctx;
  WICK_LIST(part) parts;
  int64_t *wide_sums; /* if a sum might overflow, where they all go first to be checked */
  void *unfolded;     /* CONV3D's input */
} plan;

static int dim(const wick_tosa_tensor *tensor, int axis) {
  return (int)tensor->shape.dims[axis];
}

static void cut_conv2d(plan *p, const wick_tosa_operator *op, const void *weights) {
  const wick_tosa_attributes *a = &op->attributes;
  const wick_tosa_tensor *input = operand(op, 0), *kernel = operand(op, 1);
  bool depthwise = op->opcode == WICK_TOSA_DEPTHWISE_CONV2D;
  wick_kernel_window window = {dim(kernel, !depthwise),
                               dim(kernel, 1 + !depthwise),
                               a->stride[0],
                               a->stride[1],
                               a->dilation[0],
                               a->dilation[1]};
  wick_filter filter = depthwise
                           ? wick_depthwise_filter(weights, window, dim(kernel, 2), dim(kernel, 3))
                           : wick_ohwi_filter(weights, window, dim(kernel, 3), dim(kernel, 0));
  wick_image_sweep sweep = {image_of(input->shape, NULL), image_of(op->output->shape, NULL),
                            dim(input, 0), a->pad[0], a->pad[2]};
  WICK_PUSH(p->ctx, &p->parts, (part){filter, sweep});
}

/* Each output plane is an image of the batch, whose channels are those of all the planes
 * it reads. */
static void cut_conv3d(plan *p, const wick_tosa_operator *op, const wick_tensor *weights) {
  const wick_tosa_attributes *a = &op->attributes;
  const wick_tosa_tensor *input = operand(op, 0), *kernel = operand(op, 1);
  int channels = dim(kernel, 1) * dim(kernel, 4), images = dim(input, 0) * dim(op->output, 1);
  wick_kernel_window window = {dim(kernel, 2), dim(kernel, 3), a->stride[1],
                               a->stride[2],   a->dilation[1], a->dilation[2]};
  wick_tensor depth_inside = wick_tensor_permute(p->ctx, *weights, WICK_SHAPE(0, 2, 3, 1, 4));
  wick_image_sweep sweep = {wick_nhwc(NULL, dim(input, 2), dim(input, 3), channels),
                            image_of(op->output->shape, NULL), images, a->pad[2], a->pad[4]};
  WICK_PUSH(p->ctx, &p->parts,
            (part){wick_ohwi_filter(depth_inside.data, window, channels, dim(kernel, 0)), sweep});
  p->unfolded = wick_tensor_new(p->ctx, wick_tosa_storage(input->dtype),
                                WICK_SHAPE(images, dim(input, 2), dim(input, 3), channels))
                    .data;
}

/* Planes beyond the input hold its zero point. */
static void unfold_depth(const wick_tosa_executor *e, const wick_tosa_step *step, char *unfolded) {
  const wick_tosa_attributes *a = &step->op->attributes;
  const wick_tensor *input = input_of(e, step, 0);
  const int64_t *dims = input->type.shape.dims;
  int64_t taps = dim(operand(step->op, 1), 1), planes = dim(step->op->output, 1);
  int64_t pixels = dims[2] * dims[3], channels = dims[4];
  size_t size = wick_dtype_size(input->type.dtype);
  for (int64_t image = 0; image < dims[0] * planes; image++)
    for (int64_t tap = 0; tap < taps; tap++) {
      int64_t plane = image % planes * a->stride[0] + tap * a->dilation[0] - a->pad[0];
      bool inside = plane >= 0 && plane < dims[1];
      wick_walk walk = {.offsets = {(image * pixels * taps + tap) * channels}};
      if (inside)
        walk.offsets[1] = (image / planes * dims[1] + plane) * pixels * channels;
      wick_walk_axis(&walk, (wick_walk_span){pixels, {taps * channels, inside * channels}});
      wick_walk_axis(&walk, (wick_walk_span){channels, {1, inside}});
      wick_walk_copy(&walk, unfolded, inside ? input->data : operand(step->op, 3)->data, size);
    }
}

/* Along one axis of a transposed convolution, the outputs first, first + stride, ... all meet the
 * same taps, so they are an ordinary convolution with those taps in reverse. */
typedef struct phase {
  int outputs, taps, last_tap, pad;
} phase;

static phase phase_from(const wick_tosa_operator *op, ptrdiff_t axis, int first) {
  int stride = op->attributes.stride[axis], kernel = dim(operand(op, 1), (int)axis + 1);
  int outputs = (dim(op->output, (int)axis + 1) - first - 1) / stride + 1;
  int place = first - op->attributes.pad[2 * axis]; /* = input index * stride + tap */
  int first_tap = (place % stride + stride) % stride;
  if (first_tap >= kernel) /* none: let one tap meet only padding */
    return (phase){outputs, 1, 0, outputs};
  int taps = (kernel - first_tap - 1) / stride + 1, last_tap = first_tap + (taps - 1) * stride;
  return (phase){outputs, taps, last_tap, (last_tap - place) / stride};
}

static void cut_transposed(plan *p, const wick_tosa_operator *op, const wick_tensor *weights) {
  const int32_t *stride = op->attributes.stride;
  const wick_tosa_tensor *input = operand(op, 0), *kernel = operand(op, 1);
  wick_kernel_window window = {dim(kernel, 1), dim(kernel, 2), 1, 1, 1, 1};
  const part whole = {
      wick_ohwi_filter(NULL, window, dim(kernel, 3), dim(kernel, 0)),
      {image_of(input->shape, NULL), image_of(op->output->shape, NULL), dim(input, 0)}};
  for (int top = 0; top < WICK_MIN(stride[0], whole.sweep.output.height); top++)
    for (int left = 0; left < WICK_MIN(stride[1], whole.sweep.output.width); left++) {
      phase y = phase_from(op, 0, top), x = phase_from(op, 1, left);
      part piece = whole;
      piece.filter.weights = element_at(weights, y.last_tap * whole.filter.strides.y +
                                                     x.last_tap * whole.filter.strides.x);
      piece.filter.window = (wick_kernel_window){y.taps, x.taps, 1, 1, 1, 1};
      piece.filter.strides.y *= -stride[0];
      piece.filter.strides.x *= -stride[1];
      piece.sweep.pad_top = y.pad;
      piece.sweep.pad_left = x.pad;
      piece.sweep.output.height = y.outputs;
      piece.sweep.output.width = x.outputs;
      piece.sweep.output.row *= stride[0];
      piece.sweep.output.pixel *= stride[1];
      piece.output_offset = wick_pixel_offset(&whole.sweep.output, 0, top, left);
      WICK_PUSH(p->ctx, &p->parts, piece);
    }
}

static void cut_matmul(plan *p, const wick_tosa_operator *op, const wick_tensor *right) {
  int rows = dim(op->output, 1), depth = dim(operand(op, 0), 2), columns = dim(op->output, 2);
  for (int64_t n = 0; n < dim(op->output, 0); n++)
    WICK_PUSH(p->ctx, &p->parts,
              (part){wick_matrix_filter(element_at(right, n * depth * columns), depth, columns),
                     wick_matrix_sweep(NULL, NULL, rows, depth, columns), n * rows * depth,
                     n * rows * columns});
}

/* One for each output channel, or NULL for MATMUL. */
static const void *bias_as(wick_context *ctx, const wick_tosa_executor *e,
                           const wick_tosa_step *step, wick_dtype dtype) {
  if (step->op->opcode == WICK_TOSA_MATMUL)
    return NULL;
  wick_tensor bias = wick_tensor_cast(ctx, *input_of(e, step, 2), dtype);
  wick_type type = {dtype, WICK_SHAPE(dim(step->output, step->output->shape.rank - 1))};
  return wick_tensor_gather(ctx, type, bias.data, WICK_SHAPE(bias.type.shape.dims[0] > 1)).data;
}

static int64_t largest_sum(const wick_tosa_operator *op) {
  return (INT64_C(1) << (wick_tosa_bits(op->output->dtype) - 1)) - 1;
}

/* Packs the weights to give `output_type`, through `tail` unless that is NULL. Returns whether
 * every input then has a defined result. */
static bool pack_ints(plan *p, const wick_tosa_executor *e, const wick_tosa_step *step,
                      wick_dtype output_type, const wick_tosa_tail *tail) {
  const wick_tosa_operator *op = step->op;
  wick_int_conv conv = {.input_type = wick_tosa_storage(operand(op, 0)->dtype),
                        .weight_type = wick_tosa_storage(operand(op, 1)->dtype),
                        .output_type = output_type,
                        .input_zero_point = (int32_t)operand_int(op, op->inputs.count - 2, 0),
                        .weight_zero_point = (int32_t)operand_int(op, op->inputs.count - 1, 0),
                        .bias = bias_as(p->ctx, e, step, WICK_I64)};
  if (tail)
    conv.rescale = tail->kernel.rescale;
  bool defined = true;
  WICK_EACH(piece, p->parts) {
    conv.filter = piece->filter;
    piece->packed = wick_pack_conv(p->ctx, e->simd, &conv);
    for (int c = 0; defined && c < conv.filter.outputs; c++) {
      int64_t bound = wick_conv_bound(piece->packed, c);
      defined = bound <= largest_sum(op) && (!tail || (wick_tosa_tail_accepts(tail, c, bound) &&
                                                       wick_tosa_tail_accepts(tail, c, -bound)));
    }
  }
  return defined;
}

static void pack(plan *p, const wick_tosa_executor *e, const wick_tosa_step *step) {
  const wick_tosa_tensor *sums = step->op->output;
  if (sums->dtype == WICK_TOSA_FP32) {
    const float *bias = bias_as(p->ctx, e, step, WICK_F32);
    WICK_EACH(piece, p->parts)
      piece->packed_float = wick_pack_float_conv(p->ctx, e->simd, &piece->filter, bias);
  } else if (!pack_ints(p, e, step, wick_tosa_storage(sums->dtype), NULL)) {
    pack_ints(p, e, step, WICK_I64, NULL);
    p->wide_sums = WICK_NEW(p->ctx, int64_t, (size_t)wick_elements(sums->shape));
  }
}

static plan *cut(wick_context *ctx, const wick_tosa_executor *e, const wick_tosa_step *step) {
  plan *p = WICK_NEW(ctx, plan, 1);
  p->ctx = ctx;
  const wick_tensor *weights = input_of(e, step, 1);
  switch (step->op->opcode) {
  case WICK_TOSA_CONV3D: cut_conv3d(p, step->op, weights); break;
  case WICK_TOSA_TRANSPOSE_CONV2D: cut_transposed(p, step->op, weights); break;
  case WICK_TOSA_MATMUL: cut_matmul(p, step->op, weights); break;
  default: cut_conv2d(p, step->op, weights->data); break;
  }
  return p;
}

static void narrow_sums(const wick_tosa_executor *e, const wick_tosa_step *step,
                        const int64_t *sums) {
  const wick_tensor *output = output_of(e, step);
  int64_t max = largest_sum(step->op);
  for (int64_t i = 0, count = wick_elements(output->type.shape); i < count; i++) {
    if (sums[i] > max || sums[i] < -max - 1)
      wick_tosa_undefined(e, step->op, "a sum, %" PRId64 ", does not fit %s", sums[i],
                          wick_tosa_dtype_name(step->output->dtype));
    wick_store_int(output->data, output->type.dtype, i, sums[i]);
  }
}

static void run_plan(const wick_tosa_executor *e, const wick_tosa_step *step, const plan *p) {
  wick_tensor input = *input_of(e, step, 0), output = *output_of(e, step);
  if (p->unfolded) {
    unfold_depth(e, step, p->unfolded);
    input.data = p->unfolded;
  }
  if (p->wide_sums)
    output = (wick_tensor){{WICK_I64, output.type.shape}, p->wide_sums};
  WICK_EACH(piece, p->parts) {
    wick_image_sweep sweep = piece->sweep;
    sweep.input.data = element_at(&input, piece->input_offset);
    sweep.output.data = element_at(&output, piece->output_offset);
    if (piece->packed)
      wick_run_conv(piece->packed, &sweep, e->pool);
    else
      wick_run_float_conv(piece->packed_float, &sweep, e->pool);
  }
  if (p->wide_sums)
    narrow_sums(e, step, p->wide_sums);
}

static void run_prepared(const wick_tosa_executor *e, const wick_tosa_step *step) {
  run_plan(e, step, step->plan);
}

static void run_with_fresh_weights(const wick_tosa_executor *e, const wick_tosa_step *step) {
  wick_context *scratch = wick_context_child(e->ctx);
  plan *p = cut(scratch, e, step);
  pack(p, e, step);
  run_plan(e, step, p);
  wick_context_destroy(scratch);
}

void wick_tosa_prepare_conv(wick_tosa_executor *e, wick_tosa_step *step) {
  if (!operand(step->op, 1)->data || !operand(step->op, 2)->data) {
    step->run = run_with_fresh_weights;
    return;
  }
  plan *p = cut(e->ctx, e, step);
  step->run = run_prepared;
  step->plan = p;

  const wick_tosa_operator *rescale = wick_tosa_sole_reader(e, step->output, WICK_TOSA_RESCALE);
  if (rescale) {
    wick_tosa_tail tail = wick_tosa_tail_from(e, rescale);
    if (pack_ints(p, e, step, tail.kernel.output_type, &tail)) {
      wick_tosa_absorb(e, step, &tail);
      return;
    }
  }
  pack(p, e, step);
}
