/* Softmax, magnitudes and the norms in fixed point. Their inner scales follow from bounds that hold
 * for every input, so calibration has no part in them and nothing inside clips. */
#include <math.h>

#include "compiler/lower/arithmetic.h"
#include "compiler/lower/given.h"

/* This far below a row's peak, an exponential is less than half a step of 16 bits. */
static const float NEGLIGIBLE = 11.25F;

static wick_lowered with_scale_times(wick_lowered x, double factor) {
  x.quant.scale = (float)(x.quant.scale * factor);
  return x;
}

/* The relative precision that a factor of the result needs. */
static int precision_for(const wick_node *node) {
  return node->quant.dtype == WICK_I16 ? 15 : 9;
}

/* Softmax */

/* Puts the hidden scores at the bottom of 16 bits, a negligible distance below all others. */
static wick_lowered hide(wick_lowerer *l, wick_lowered x, const wick_node *mask) {
  float reach = (float)wick_most_steps(x.quant) * x.quant.scale;
  wick_lowered drop = with_scale_times(wick_truth_operand(l, mask), 2 * reach + NEGLIGIBLE);
  if (x.quant.dtype == WICK_I16)
    drop = wick_converted(l, drop, (wick_quant){WICK_I16, drop.quant.scale / INT16_MAX});
  return wick_converted(l, wick_scaled_sum(l, WICK_TOSA_SUB, x, drop),
                        (wick_quant){WICK_I16, (reach + NEGLIGIBLE) / INT16_MAX});
}

typedef struct exponentials {
  wick_lowered scores, peak;
  wick_lowered powers; /* exp(scores - peak), so the largest is 1 */
  wick_bounded total;
  double least_total;
} exponentials;

static exponentials exponentiate(wick_lowerer *l, const wick_node *node) {
  wick_axes axes = WICK_AXIS(node->attrs.axis);
  exponentials e = {wick_operand(l, node->in[0], WICK_I16)};
  if (WICK_IS(node, masked_softmax))
    e.scores = hide(l, e.scores, node->in[1]);
  wick_quant quant = e.scores.quant;
  e.peak = (wick_lowered){wick_reduce_axes(l, WICK_TOSA_REDUCE_MAX, e.scores.tensor, axes), quant};

  /* A rescale may not multiply by more than 2^13 here. */
  wick_quant gap = {WICK_I16, fmaxf(NEGLIGIBLE * 0x1p-15F, quant.scale * 0x1p-13F)};
  wick_quant fraction = {WICK_I16, 1.0F / INT16_MAX};
  wick_lowered gaps = wick_converted(l, wick_scaled_sum(l, WICK_TOSA_SUB, e.scores, e.peak), gap);
  e.powers = wick_tabulated(l, gaps, exp, fraction);
  e.total = wick_sum_axes(l, (wick_bounded){wick_as_int32(l, e.powers), INT16_MAX}, axes);
  e.least_total = floor(INT16_MAX * (double)fraction.scale / e.total.value.quant.scale);
  return e;
}

static double reciprocal(double x) {
  return 1 / x;
}

static wick_lowered lower_softmax(wick_lowerer *l, const wick_node *node) {
  if (wick_follows_given(node, node->op) && wick_dim(node, node->attrs.axis) <= INT16_MAX)
    return wick_given_softmax(l, node);
  exponentials e = exponentiate(l, node);
  /* 1 / total is the row's largest result, so it need not reach far past what the result holds. */
  double most = fmin(1, 16 * wick_most_steps(node->quant) * node->quant.scale);
  wick_quant to = {WICK_I16, (float)(most / INT16_MAX)};
  int bits = precision_for(node);
  /* Half a table is enough where the model has settled on 8 bits. */
  wick_lowered share =
      node->given && node->quant.dtype == WICK_I8
          ? wick_tabulated_above(l, e.powers, e.total, e.least_total, bits, reciprocal, to)
          : wick_tabulated_wide(l, e.total, e.least_total, bits, reciprocal, to);
  return wick_scaled_product(l, e.powers, share);
}

/* The logarithm of the total is subtracted, so small probabilities lose nothing. */
static wick_lowered lower_log_softmax(wick_lowerer *l, const wick_node *node) {
  exponentials e = exponentiate(l, node);
  double most = log(2 * (double)wick_dim(node, node->attrs.axis));
  wick_lowered offset = wick_tabulated_wide(l, e.total, e.least_total, precision_for(node), log,
                                            (wick_quant){WICK_I16, (float)(most / INT16_MAX)});
  double lowest = wick_most_steps(node->quant) * node->quant.scale;
  wick_lowered gaps = wick_converted(l, wick_scaled_sum(l, WICK_TOSA_SUB, e.scores, e.peak),
                                     (wick_quant){WICK_I16, (float)(lowest / INT16_MAX)});
  return wick_scaled_sum(l, WICK_TOSA_SUB, gaps, offset);
}

/* Norms */

/* The elements that are normalized together. */
typedef struct groups {
  wick_lowered x; /* the operand, with adjacent axes of a group made one */
  wick_axes axes;
  double size;
} groups;

static groups find_groups(wick_lowerer *l, const wick_node *node) {
  groups g = {wick_operand(l, node->in[0], WICK_I16), 0, 1};
  wick_shape merged = {0};
  for (int axis = 0; axis < wick_rank(node); axis++) {
    int64_t length = wick_dim(node->in[0], axis);
    bool is_reduced = node->attrs.axes & WICK_AXIS(axis);
    if (is_reduced && g.axes & WICK_AXIS(merged.rank) >> 1 &&
        merged.dims[merged.rank - 1] * length <= UINT16_MAX)
      merged.dims[merged.rank - 1] *= length;
    else
      merged.dims[merged.rank++] = length;
    g.axes |= is_reduced ? WICK_AXIS(merged.rank - 1) : 0;
    g.size *= is_reduced ? (double)length : 1;
  }
  g.x.tensor = wick_lower_reshape(l, g.x.tensor, merged);
  return g;
}

static wick_lowered shaped_like(wick_lowerer *l, wick_lowered x, const wick_node *node) {
  return (wick_lowered){wick_lower_reshape(l, wick_requantize(l, x, node->quant), node->type.shape),
                        node->quant};
}

/* mean(x^2) + epsilon, as an integer of at least 1. No square needs its `spare` low bits. */
static wick_bounded mean_square(wick_lowerer *l, const wick_node *node, groups g, int spare) {
  double count = g.size, steps = wick_most_steps(g.x.quant);
  wick_bounded squares = {wick_scaled_product(l, g.x, g.x), steps * steps};
  int places = WICK_MIN(spare, (int)ceil(log2(count)));
  squares.value = wick_converted(l, squares.value,
                                 (wick_quant){WICK_I32, ldexpf(squares.value.quant.scale, places)});
  squares.bound = ldexp(squares.bound, -places);
  /* A standard deviation is at most half the range. */
  squares.total_bound = WICK_IS(node, normalize) ? squares.bound * count / 4 : 0;
  wick_bounded total = wick_sum_axes(l, squares, g.axes);
  total.value = with_scale_times(total.value, 1 / count);

  double epsilon = fmax(node->attrs.epsilon / total.value.quant.scale, 1);
  double coarser = fmax(exp2(ceil(log2(epsilon * 0x1p-29))), 1);
  wick_quant to = with_scale_times(total.value, coarser).quant;
  if (!isnormal(total.value.quant.scale) || !isnormal(to.scale))
    wick_fail_at(l->ctx, node->origin, WICK_UNSUPPORTED,
                 "values with a scale of %g have squares that no scale holds; multiply them by a "
                 "constant before they are normalised",
                 (double)node->in[0]->quant.scale);
  total.value = wick_converted(l, total.value, to);
  total.value.tensor =
      wick_apply_number(l, WICK_TOSA_ADD, total.value.tensor, nearbyint(epsilon / coarser));
  total.bound = ceil((total.bound + epsilon) / coarser);
  return total;
}

/* The fraction that widening gives each 8-bit integer is worth this many bits of its square. */
enum { SPARE_IN_WIDENED = 12 };

/* Two 16-bit values can differ by twice their range, so the distances then lose a bit. A little
 * more than 2 rounds the odd ones towards zero, and so keeps their mean at 0. */
static wick_lowered less_mean(wick_lowerer *l, groups g) {
  wick_lowered wide = wick_as_int16(l, g.x);
  wick_lowered total = wick_sum_axes(l, wick_bounded_int32(l, wide), g.axes).value;
  wick_lowered mean = wick_converted(l, with_scale_times(total, 1 / g.size), wide.quant);
  return wick_converted(
      l, wick_scaled_sum(l, WICK_TOSA_SUB, wide, mean),
      with_scale_times(wide, g.x.quant.dtype == WICK_I16 ? 2 + 0x1p-16 : 1).quant);
}

static wick_lowered lower_normalize(wick_lowerer *l, const wick_node *node) {
  groups g = find_groups(l, node);
  int spare = 0;
  if (WICK_IS(node, normalize)) {
    spare = g.x.quant.dtype == WICK_I16 ? 0 : SPARE_IN_WIDENED;
    g.x = less_mean(l, g);
  }
  wick_lowered square = mean_square(l, node, g, spare).value;
  return shaped_like(l, wick_divide_by_root(l, g.x, square, node->quant), node);
}

static wick_lowered lower_rms(wick_lowerer *l, const wick_node *node) {
  wick_bounded square = mean_square(l, node, find_groups(l, node), 0);
  /* The entry after the largest result must not saturate. */
  wick_quant to = {WICK_I16,
                   (float)(1.125 * wick_most_steps(node->quant) * node->quant.scale / INT16_MAX)};
  return shaped_like(l, wick_tabulated_wide(l, square, 1, precision_for(node), sqrt, to), node);
}

/* Magnitudes */

/* ABS, MAXIMUM or MINIMUM, of operands that have one scale. `y` may be NULL. */
static wick_lowered select_in(wick_lowerer *l, wick_tosa_opcode opcode, wick_lowered x,
                              const wick_lowered *y, wick_quant to) {
  x = wick_as_int32(l, x);
  x.tensor = wick_apply(l, opcode, x.tensor, y ? wick_as_int32(l, *y).tensor : NULL);
  return wick_converted(l, x, to);
}

static double beside_one(double x) {
  return hypot(x, 1);
}

static double gained_beside_one(double x) {
  return hypot(x, 1) - fabs(x);
}

/* hypot(length, least). One table over all lengths would miss the bend at a small `least`, so there
 * a table of only the short ones gives what to add. */
static wick_lowered lengthen(wick_lowerer *l, wick_lowered length, double least) {
  enum { SHORT = 32 }; /* times `least`: what is added to a longer one errs by under 0.05% */
  wick_lowered x = with_scale_times(length, 1 / least);
  wick_quant fine = {WICK_I16, (float)SHORT / INT16_MAX};
  if (x.quant.scale <= 2 * fine.scale)
    return with_scale_times(wick_tabulated(l, x, beside_one, x.quant), least);
  x = wick_tabulated(l, wick_converted(l, x, fine), gained_beside_one,
                     (wick_quant){WICK_I16, 1.0F / INT16_MAX});
  return wick_scaled_sum(l, WICK_TOSA_ADD, length, with_scale_times(x, least));
}

/* Squares would need twice the bits. The length of a vector is the most that it reaches in any
 * direction, and three directions in each octant find that to 0.43%, however short it is. */
static wick_lowered lower_hypot(wick_lowerer *l, const wick_node *node) {
  enum { DIRECTIONS = 3 };
  const double half_gap = M_PI / 8 / DIRECTIONS, centring = 2 / (1 + cos(half_gap));
  wick_quant wide = node->quant;
  if (wide.dtype != WICK_I16)
    wide = (wick_quant){WICK_I16, wide.scale / 128};
  wick_lowered legs[2], length = {0};
  for (int i = 0; i < 2; i++)
    legs[i] = select_in(l, WICK_TOSA_ABS, wick_as_int16(l, wick_operand(l, node->in[i], WICK_I16)),
                        NULL, wide);
  wick_lowered longer = select_in(l, WICK_TOSA_MAXIMUM, legs[0], &legs[1], wide);
  wick_lowered shorter = select_in(l, WICK_TOSA_MINIMUM, legs[0], &legs[1], wide);
  for (int i = 0; i < DIRECTIONS; i++) {
    double angle = (2 * i + 1) * half_gap;
    wick_lowered reach =
        wick_scaled_sum(l, WICK_TOSA_ADD, with_scale_times(longer, centring * cos(angle)),
                        with_scale_times(shorter, centring * sin(angle)));
    reach = wick_converted(l, reach, wide);
    length = i ? select_in(l, WICK_TOSA_MAXIMUM, length, &reach, wide) : reach;
  }
  double least = sqrt(node->attrs.epsilon);
  return least < node->quant.scale / 2 ? length : lengthen(l, length, least);
}

const wick_lowering wick_lower_normalization[] = {
    {&wick_op_softmax, lower_softmax},
    {&wick_op_masked_softmax, lower_softmax},
    {&wick_op_log_softmax, lower_log_softmax},
    {&wick_op_normalize, lower_normalize},
    {&wick_op_rms_normalize, lower_normalize},
    {&wick_op_rms, lower_rms},
    {&wick_op_hypot, lower_hypot},
    {0},
};
