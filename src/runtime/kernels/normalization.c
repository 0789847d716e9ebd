/* Softmax and the norms, in float32. */
#include <math.h>

#include "support/arguments.h"
#include "support/walk.h"

static bool are_alike(const wick_k_view *self, const wick_k_view *out) {
  return self->dtype == WICK_F32 && out->dtype == WICK_F32 && wick_k_same_sizes(self, out);
}

static bool softmax(const wick_rt_call *call, bool logarithm) {
  wick_k_view self, out;
  int64_t axis;
  if (!wick_k_parse(call, "Ti-O", &self, &axis, &out) || !are_alike(&self, &out) ||
      !wick_k_wrap_axis(&axis, self.rank))
    return false;
  wick_k_walk walk;
  wick_k_walk_lanes(&walk, (int)axis, WICK_K_VIEWS(&out, &self));
  int32_t y_step = walk.step[0], x_step = walk.step[1];
  while (!call->check_only && wick_k_next(&walk)) {
    float *y = wick_k_floats(&out) + walk.at[0];
    const float *x = wick_k_floats(&self) + walk.at[1];
    float peak = x[0];
    for (int32_t i = 1; i < walk.length; i++)
      peak = x[i * x_step] > peak ? x[i * x_step] : peak;
    double total = 0;
    for (int32_t i = 0; i < walk.length; i++) {
      float shifted = x[i * x_step] - peak, power = expf(shifted);
      y[i * y_step] = logarithm ? shifted : power;
      total += power;
    }
    float norm = logarithm ? logf((float)total) : (float)total;
    for (int32_t i = 0; i < walk.length; i++)
      y[i * y_step] = logarithm ? y[i * y_step] - norm : y[i * y_step] / norm;
  }
  return true;
}

WICK_K_DEFINE(aten, _softmax, out) {
  return softmax(call, false);
}

WICK_K_DEFINE(aten, _log_softmax, out) {
  return softmax(call, true);
}

/* out = (self - mean) * inverse_deviation * gain + bias, one group of elements at a time. */
enum { OUT, SELF, GAIN, BIAS, OPERAND_COUNT };
typedef struct norm {
  wick_k_view operands[OPERAND_COUNT];
  wick_k_view means, inverse_deviations;        /* results, one element for each group */
  wick_k_view running_means, running_variances; /* if present, used instead of each group's own */
  double epsilon;
} norm;

static bool holds_floats(const wick_k_view *view, int32_t count) {
  return view->dtype == WICK_F32 && wick_k_count(view) == count;
}

/* Spreads a gain or a bias, which has `trailing` axes fewer on the right, over all of `self`. */
static bool spread(wick_k_view *parameter, const float *otherwise, const wick_k_view *self,
                   int trailing) {
  if (!parameter->present)
    *parameter = (wick_k_view){.data = (void *)otherwise, .dtype = WICK_F32};
  while (parameter->present && trailing-- > 0)
    if (!wick_k_insert_axis(parameter, parameter->rank, 1))
      return false;
  return parameter->dtype == WICK_F32 && wick_k_broadcast(parameter, self);
}

static bool align_operands(norm *n, int trailing) {
  static const float one = 1, zero = 0;
  const wick_k_view *self = &n->operands[SELF];
  return are_alike(self, &n->operands[OUT]) && spread(&n->operands[GAIN], &one, self, trailing) &&
         spread(&n->operands[BIAS], &zero, self, trailing);
}

/* The mean of (x - centre) or of its square. */
static double moment(wick_k_walk *walk, const wick_k_view *group, double centre, bool squared) {
  double total = 0;
  while (wick_k_next(walk)) {
    const float *x = wick_k_floats(group) + walk->at[SELF];
    for (int32_t i = 0; i < walk->length; i++) {
      double distance = x[i * walk->step[SELF]] - centre;
      total += squared ? distance * distance : distance;
    }
  }
  return total / wick_k_count(group);
}

static void rescale(wick_k_walk *walk, const wick_k_view group[], float mean, float factor) {
  const int32_t *step = walk->step;
  while (wick_k_next(walk)) {
    float *y = wick_k_floats(&group[OUT]) + walk->at[OUT];
    const float *x = wick_k_floats(&group[SELF]) + walk->at[SELF];
    const float *gain = wick_k_floats(&group[GAIN]) + walk->at[GAIN];
    const float *bias = wick_k_floats(&group[BIAS]) + walk->at[BIAS];
    for (int32_t i = 0; i < walk->length; i++)
      y[i * step[OUT]] =
          (x[i * step[SELF]] - mean) * factor * gain[i * step[GAIN]] + bias[i * step[BIAS]];
  }
}

/* Elements belong to one group if they differ only along `axes`. */
static bool normalize(const wick_rt_call *call, const norm *n, wick_k_axes axes) {
  wick_k_view group[OPERAND_COUNT];
  for (int v = 0; v < OPERAND_COUNT; v++)
    group[v] = wick_k_without_axes(&n->operands[v], ~axes);
  wick_k_view starts = wick_k_without_axes(&n->operands[SELF], axes);
  int32_t count = wick_k_count(&starts);
  bool running = n->running_means.present;
  if (!holds_floats(running ? &n->running_means : &n->means, count) ||
      !holds_floats(running ? &n->running_variances : &n->inverse_deviations, count))
    return false;

  wick_k_walk walk;
  wick_k_walk_rows(&walk, WICK_K_VIEWS(&group[OUT], &group[SELF], &group[GAIN], &group[BIAS]));
  for (int32_t g = 0; !call->check_only && g < count; g++) {
    for (int v = 0; v < OPERAND_COUNT; v++) {
      starts = wick_k_without_axes(&n->operands[v], axes);
      group[v].offset = wick_k_locate(&starts, g);
    }
    double mean =
        running ? wick_k_floats(&n->running_means)[g] : moment(&walk, &group[SELF], 0, false);
    double variance =
        running ? wick_k_floats(&n->running_variances)[g] : moment(&walk, &group[SELF], mean, true);
    float factor = 1 / sqrtf((float)(variance + n->epsilon));
    rescale(&walk, group, (float)mean, factor);
    if (!running) {
      wick_k_floats(&n->means)[wick_k_locate(&n->means, g)] = (float)mean;
      wick_k_floats(&n->inverse_deviations)[wick_k_locate(&n->inverse_deviations, g)] = factor;
    }
  }
  return true;
}

WICK_K_DEFINE(aten, native_layer_norm, out) {
  norm n = {0};
  wick_k_view *v = n.operands;
  wick_k_ints shape;
  return wick_k_parse(call, "TIT?T?dOOO", &v[SELF], &shape, &v[GAIN], &v[BIAS], &n.epsilon, &v[OUT],
                      &n.means, &n.inverse_deviations) &&
         shape.count <= v[SELF].rank && align_operands(&n, 0) &&
         normalize(call, &n, ~0u << (v[SELF].rank - shape.count));
}

WICK_K_DEFINE(aten, native_group_norm, out) {
  norm n = {0};
  wick_k_view *v = n.operands;
  int64_t groups;
  if (!wick_k_parse(call, "TT?T?---idOOO", &v[SELF], &v[GAIN], &v[BIAS], &groups, &n.epsilon,
                    &v[OUT], &n.means, &n.inverse_deviations) ||
      v[SELF].rank < 2 || !align_operands(&n, v[SELF].rank - 2) || groups < 1 ||
      groups > v[SELF].sizes[1] || v[SELF].sizes[1] % groups)
    return false;
  /* Split the channel axis into groups and their channels. */
  for (int i = 0; i < OPERAND_COUNT; i++) {
    if (!wick_k_insert_axis(&v[i], 1, (int32_t)groups))
      return false;
    v[i].sizes[2] /= (int32_t)groups;
    v[i].strides[1] = v[i].sizes[2] * v[i].strides[2];
  }
  return normalize(call, &n, ~3u);
}

static bool normalize_channels(const wick_rt_call *call, norm *n) {
  int rank = n->operands[SELF].rank;
  return rank >= 2 && align_operands(n, rank - 2) && normalize(call, n, ~2u);
}

/* Its last two results are empty. */
WICK_K_DEFINE(aten, _native_batch_norm_legit_no_training, out) {
  norm n = {0};
  wick_k_view *v = n.operands;
  return wick_k_parse(call, "TT?T?TT-dO--", &v[SELF], &v[GAIN], &v[BIAS], &n.running_means,
                      &n.running_variances, &n.epsilon, &v[OUT]) &&
         normalize_channels(call, &n);
}

WICK_K_DEFINE(aten, _native_batch_norm_legit, no_stats_out) {
  norm n = {0};
  wick_k_view *v = n.operands;
  return wick_k_parse(call, "TT?T?--dOOO", &v[SELF], &v[GAIN], &v[BIAS], &n.epsilon, &v[OUT],
                      &n.means, &n.inverse_deviations) &&
         normalize_channels(call, &n);
}
