/* Convolutions in one to three dimensions. */
#include "base/text.h"
#include "compiler/import/torch/aten/common.h"
#include "compiler/ir/placement.h"
#include "compiler/ir/sliding.h"

static void read_slides(wick_aten_call *call, const wick_node *weight, bool transposed,
                        wick_slide *slides) {
  int rank = wick_rank(weight) - 2;
  const char *mode = wick_aten_text(call, "padding");
  wick_shape stride = wick_aten_sizes(call, "stride", rank, 1);
  wick_shape dilation = wick_aten_sizes(call, "dilation", rank, 1);
  wick_shape padding = mode ? (wick_shape){0} : wick_aten_sizes(call, "padding", rank, 0);
  wick_shape extra = wick_aten_sizes(call, "output_padding", rank, 0);
  for (int i = 0; i < rank; i++) {
    wick_slide *s = &slides[i];
    *s = (wick_slide){wick_dim(weight, 2 + i), stride.dims[i], dilation.dims[i], padding.dims[i],
                      padding.dims[i]};
    wick_aten_expect(call, s->stride > 0 && s->dilation > 0);
    if (wick_same(mode, "same")) {
      s->before = (wick_reach(*s) - 1) / 2;
      s->after = wick_reach(*s) - 1 - s->before;
    }
    if (transposed)
      s->after -= extra.dims[i];
  }
}

static wick_node *convolution(wick_aten_call *call) {
  wick_builder *b = call->b;
  wick_node *weight = wick_aten_tensor(call, "weight");
  wick_node *bias = wick_aten_optional_tensor(call, "bias");
  wick_aten_expect(call, wick_rank(weight) >= 3 && wick_rank(weight) <= 5);
  wick_aten_ignore(call, "benchmark deterministic cudnn_enabled allow_tf32");
  const wick_op *op =
      wick_aten_bool(call, "transposed", false) ? &wick_op_conv_transpose : call->op->data;
  wick_slide slides[3];
  read_slides(call, weight, op != &wick_op_conv, slides);
  int64_t groups = wick_aten_count(call, "groups", 1);
  wick_node *x = wick_raise_rank(b, wick_aten_self(call), wick_rank(weight));
  return wick_aten_shaped(call, wick_convolve_slides(b, op, x, weight, bias, groups, slides));
}

/* [taps, pixels, 2]: where each tap lies without its offset, across and then down. */
static wick_node *resting_taps(wick_aten_call *call, wick_shape kernel, wick_shape result) {
  static const char *const names[][3] = {{"stride_w", "pad_w", "dilation_w"},
                                         {"stride_h", "pad_h", "dilation_h"}};
  wick_builder *b = call->b;
  wick_shape shape = WICK_SHAPE(kernel.dims[2], kernel.dims[3], result.dims[2], result.dims[3], 1);
  wick_node *parts[2];
  for (int i = 0; i < 2; i++) {
    int64_t padding = wick_aten_sizes(call, names[i][1], 1, 0).dims[0];
    wick_node *taps =
        wick_ramp(b, WICK_F32, shape.dims[1 - i], -padding, wick_aten_count(call, names[i][2], 1));
    wick_node *stops =
        wick_ramp(b, WICK_F32, shape.dims[3 - i], 0, wick_aten_count(call, names[i][0], 1));
    taps = wick_lay_along(b, taps, 1 - i, shape.rank);
    stops = wick_lay_along(b, stops, 3 - i, shape.rank);
    parts[i] = wick_broadcast(b, wick_add(b, taps, stops), shape);
  }
  return wick_reshape(b, wick_concat(b, parts, 2, 4),
                      WICK_SHAPE(shape.dims[0] * shape.dims[1], shape.dims[2] * shape.dims[3], 2));
}

/* Samples the image for each tap, and then sums the taps as channels. */
static wick_node *deformable_convolution(wick_aten_call *call) {
  wick_builder *b = call->b;
  wick_node *x = wick_aten_self(call), *weight = wick_aten_tensor(call, "weight");
  wick_shape result = wick_aten_result_shape(call);
  wick_aten_expect(call, wick_rank(x) == 4 && wick_rank(weight) == 4 && result.rank == 4);
  int64_t groups = wick_aten_count(call, "offset_groups", 1), images = wick_dim(x, 0) * groups;
  int64_t channels = wick_dim(x, 1), taps = wick_dim(weight, 2) * wick_dim(weight, 3);
  int64_t pixels = result.dims[2] * result.dims[3];

  wick_node *grid = wick_aten_tensor(call, "offset");
  grid = wick_reshape(b, grid, WICK_SHAPE(images, taps, 2, pixels));
  grid = wick_transpose(b, wick_flip(b, grid, 2), 2, 3);
  wick_placement placement = b->placement;
  b->placement =
      wick_fall_back(WICK_KEPT_IN_FLOAT, "a tap's place needs the precision of float", NULL);
  grid = wick_add(b, grid, wick_plus(b, resting_taps(call, weight->type.shape, result), 0.5));
  wick_node *sizes = wick_ramp(b, WICK_F32, 2, wick_dim(x, 3), wick_dim(x, 2) - wick_dim(x, 3));
  grid = wick_plus(b, wick_div(b, grid, wick_scale(b, sizes, 0.5)), -1);
  b->placement = placement;
  x = wick_regroup(b, x, 0, 2, WICK_SHAPE(images, channels / groups));
  x = wick_build(b, &wick_op_grid_sample, WICK_OPERANDS(x, grid), &(wick_attrs){0});
  wick_node *mask = wick_aten_tensor(call, "mask");
  if (wick_aten_bool(call, "use_mask", false))
    x = wick_mul(b, x, wick_reshape(b, mask, WICK_SHAPE(images, 1, taps, pixels)));

  x = wick_reshape(b, x, wick_spliced(b, result, 1, 2, WICK_SHAPE(channels * taps)));
  weight = wick_regroup(b, weight, 1, 4, WICK_SHAPE(wick_dim(weight, 1) * taps, 1, 1));
  return wick_convolve_slides(b, &wick_op_conv, x, weight, wick_aten_tensor(call, "bias"),
                              wick_aten_count(call, "groups", 1),
                              (const wick_slide[]){WICK_STILL, WICK_STILL});
}

const wick_aten_op wick_aten_convolution_ops[] = {
    {"conv1d conv2d conv3d convolution _convolution", convolution, &wick_op_conv},
    {"conv_transpose1d conv_transpose2d conv_transpose3d", convolution, &wick_op_conv_transpose},
    {"torchvision::deform_conv2d", deformable_convolution},
    {0},
};
