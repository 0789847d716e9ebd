/* Finds Fourier transforms that are spelled as convolutions or matrices, and takes magnitudes and
 * powers into the transform, whose kernel then never stores the complex spectrum. */
#include <math.h>

#include "compiler/ir/evaluate.h"
#include "compiler/ir/fourier.h"
#include "compiler/legalize/passes.h"
#include "runtime/kernels/support/fft.h"

/* ---- Filters that are windowed waves ---- */

/* Where the rows for each frequency's two parts are among the filters. */
typedef struct arrangement {
  int64_t frequency_step, part_step;
} arrangement;

/* The sign of the imaginary parts, or 0 unless the filters are the first, which is the window,
 * times each wave. They may differ from that by as much as floats do. */
static int sign_of_waves(const float *filters, int64_t length, arrangement rows) {
  const double tolerance = 1e-6;
  double peak = 0, errors[2] = {0};
  for (int64_t i = 0; i < length; i++)
    peak = fmax(peak, fabsf(filters[i]));
  for (int64_t k = 0; k <= length / 2 && fmin(errors[0], errors[1]) <= tolerance * peak; k++)
    for (int64_t i = 0; i < length; i++) {
      double angle = -2 * M_PI * (double)(k * i % length) / (double)length;
      const float *re = filters + k * rows.frequency_step * length + i;
      double im = re[rows.part_step * length], error = fabs(*re - filters[i] * cos(angle));
      for (int negated = 0; negated < 2; negated++) {
        double both = error + fabs(im - (negated ? -1 : 1) * filters[i] * sin(angle));
        errors[negated] = both <= errors[negated] ? errors[negated] : isnan(both) ? INFINITY : both;
      }
    }
  return peak == 0 ? 0 : errors[0] <= tolerance * peak ? 1 : errors[1] <= tolerance * peak ? -1 : 0;
}

/* The layer's result as [batch, channels, frames], if its filters are waves. */
static wick_node *transform_for(wick_builder *b, const wick_node *layer, int64_t samples,
                                int64_t hop) {
  const wick_node *weight = layer->in[1];
  int64_t channels = wick_dim(weight, 0), length = channels - 2, frequencies = channels / 2;
  if (!WICK_IS(weight, constant) || weight->type.dtype != WICK_F32 || wick_is_quantized(weight) ||
      !wick_k_fft_takes(length) || wick_size(weight) != channels * length ||
      !wick_is_all(layer->in[2], 0))
    return NULL;
  float *filters = weight->attrs.tensor.data;
  int sign = sign_of_waves(filters, length, (arrangement){2, 1});
  bool interleaves = sign != 0;
  if (!interleaves && !(sign = sign_of_waves(filters, length, (arrangement){1, frequencies})))
    return NULL;

  wick_node *window = wick_constant(b, (wick_tensor){{WICK_F32, WICK_SHAPE(length)}, filters});
  wick_node *x = layer->in[0];
  x = wick_reshape(b, x, WICK_SHAPE(wick_size(x) / samples, samples));
  x = wick_stft(b, x, (wick_frames){window, length, length, hop}, frequencies, WICK_UNSCALED);
  if (sign < 0)
    x = wick_mul(b, x, wick_unsqueeze(b, wick_ramp(b, WICK_F32, 2, 1, -2), 1));
  return wick_regroup(b, interleaves ? x : wick_transpose(b, x, 1, 2), 1, 3, WICK_SHAPE(channels));
}

static wick_node *raise_layer(wick_builder *b, const wick_node *node) {
  const wick_node *x = node->in[0];
  const wick_window *w = &node->attrs.window;
  bool slides_over_signal = WICK_IS(node, conv) && !node->attrs.nhwc && wick_dim(x, 1) == 1 &&
                            wick_dim(x, 2) == 1 && w->kernel[0] == 1 && w->dilation[1] == 1 &&
                            !wick_has_padding(w);
  if (wick_size(x) == 0 || !(slides_over_signal || WICK_IS(node, linear)))
    return NULL;
  wick_node *z = transform_for(b, node, wick_dim(x, -1), w->stride[1]);
  return z ? wick_reshape(b, z, node->type.shape) : NULL;
}

/* ---- Values that are a transform's result, rearranged ---- */

typedef struct rearranged {
  wick_node *transform; /* NULL if it is no such value */
  wick_node *positions; /* a constant of the value's shape: where each element was */
} rearranged;

static rearranged trace(wick_builder *b, wick_node *x) {
  if (WICK_IS(x, rfft) || WICK_IS(x, stft))
    return (rearranged){x, wick_fold(b, wick_position_map(b, x->type.shape))};
  if (!WICK_IS(x, reshape) && !WICK_IS(x, permute) && !WICK_IS(x, slice))
    return (rearranged){0};
  rearranged r = trace(b, x->in[0]);
  if (r.transform)
    r.positions = wick_fold(b, wick_build(b, x->op, &r.positions, 1, &x->attrs));
  return r;
}

static int64_t position_at(rearranged r, int64_t index) {
  return wick_tensor_get_int(&r.positions->attrs.tensor, index);
}

static int64_t stride_of(wick_shape shape, int axis) {
  return wick_elements_between(shape, axis + 1, shape.rank);
}

/* The elements of `x` at r's positions divided by `parts`, if slices and a permute give them. */
static wick_node *rearrange_like(wick_builder *b, wick_node *x, rearranged r, int64_t parts) {
  wick_shape from = x->type.shape, to = r.positions->type.shape, order = {0};
  int64_t first = position_at(r, 0) / parts, lengths[WICK_MAX_RANK] = {0};
  for (int axis = 0; axis < to.rank; axis++) {
    int64_t step = to.dims[axis] > 1 ? position_at(r, stride_of(to, axis)) / parts - first : 0;
    for (int own = 0; own < from.rank; own++)
      if (from.dims[own] > 1 && stride_of(from, own) == step && !lengths[own]) {
        lengths[own] = to.dims[axis];
        order.dims[order.rank++] = own;
      }
  }
  wick_node *box = wick_position_map(b, from);
  for (int own = 0; own < from.rank; own++) {
    int64_t start = first / stride_of(from, own) % from.dims[own];
    if (!lengths[own])
      order.dims[order.rank++] = own;
    if (start + lengths[own] > from.dims[own])
      return NULL;
    x = wick_slice(b, x, own, start, WICK_MAX(lengths[own], 1));
    box = wick_slice(b, box, own, start, WICK_MAX(lengths[own], 1));
  }
  rearranged guess = {x, wick_fold(b, wick_permute(b, box, order))};
  if (wick_size(x) != wick_size(r.positions))
    return NULL;
  for (int64_t i = 0; i < wick_size(x); i++)
    if (position_at(guess, i) != position_at(r, i) / parts)
      return NULL;
  return wick_reshape(b, wick_permute(b, x, order), to);
}

static wick_node *with_exponent(wick_builder *b, rearranged r, int64_t exponent) {
  wick_attrs attrs = r.transform->attrs;
  attrs.exponent = exponent;
  wick_node *spectrum = wick_rebuild(b, r.transform, r.transform->in, &attrs);
  return rearrange_like(b, spectrum, r, r.transform->attrs.exponent ? 1 : 2);
}

/* ---- Magnitudes ---- */

/* NULL unless the two are the parts of the same complex numbers. */
static wick_node *magnitude_of(wick_builder *b, rearranged one, rearranged other, int exponent) {
  if (!one.transform || one.transform != other.transform || one.transform->attrs.exponent ||
      !wick_type_equal(one.positions->type, other.positions->type))
    return NULL;
  for (int64_t i = 0; i < wick_size(one.positions); i++)
    if ((position_at(one, i) ^ 1) != position_at(other, i))
      return NULL;
  return with_exponent(b, one, exponent);
}

/* Traces x, if `node` is x * x. */
static rearranged trace_square(wick_builder *b, wick_node *node) {
  return WICK_IS(node, mul) && node->in[0] == node->in[1] ? trace(b, node->in[0]) : (rearranged){0};
}

static wick_node *raise_sum(wick_builder *b, const wick_node *node) {
  rearranged both = trace_square(b, node->in[0]), parts[2] = {both, both};
  int axis = 0;
  while (axis < wick_rank(node) && wick_dim(node, axis) == wick_dim(node->in[0], axis))
    axis++;
  if (!both.transform || wick_size(node->in[0]) != 2 * wick_size(node))
    return NULL;
  for (int part = 0; part < 2; part++)
    parts[part].positions = wick_fold(b, wick_slice(b, both.positions, axis, part, 1));
  return magnitude_of(b, parts[0], parts[1], 2);
}

static wick_node *change_exponent(wick_builder *b, rearranged r, int64_t from, int64_t to) {
  return r.transform && r.transform->attrs.exponent == from ? with_exponent(b, r, to) : NULL;
}

static wick_node *spectrum_for(wick_builder *b, wick_node *node) {
  if (WICK_IS(node, add) || WICK_IS(node, hypot)) {
    rearranged (*leg)(wick_builder *, wick_node *) = WICK_IS(node, add) ? trace_square : trace;
    rearranged first = node->attrs.epsilon == 0 ? leg(b, node->in[0]) : (rearranged){0};
    return first.transform ? magnitude_of(b, first, leg(b, node->in[1]), 1 + WICK_IS(node, add))
                           : NULL;
  }
  if (WICK_IS(node, sqrt) || (WICK_IS(node, pow) && wick_is_all(node->in[1], 0.5)))
    return change_exponent(b, trace(b, node->in[0]), 2, 1);
  return WICK_IS(node, mul)   ? change_exponent(b, trace_square(b, node), 1, 2)
         : WICK_IS(node, sum) ? raise_sum(b, node)
         : WICK_IS(node, conv) || WICK_IS(node, linear) ? raise_layer(b, node)
                                                        : NULL;
}

static wick_node *raise_spectrum(wick_builder *b, wick_node *node) {
  if (!b->graph->target->cpu || wick_size(node) == 0 || wick_is_quantized(node))
    return NULL;
  size_t first_built = b->graph->id_limit;
  wick_node *whole = spectrum_for(b, node);
  return whole && wick_type_equal(whole->type, node->type) &&
                 wick_may_absorb(b->graph, node, first_built)
             ? whole
             : NULL;
}

const wick_pass wick_pass_raise_spectra = {
    .name = "raise-spectra",
    .summary = "makes one operator of a Fourier transform and its magnitude, however spelled",
    .rule = raise_spectrum,
    .requires_before = {&wick_pass_simplify, &wick_pass_merge_duplicates},
    .requires_after = {&wick_pass_choose_kernels},
};
