/* The special functions that distributions and windows use, from their series. */
#include <float.h>
#include <math.h>

#include "compiler/import/torch/aten/common.h"
#include "compiler/ir/activations.h"

/* terms[0] + terms[1] x + ... */
static wick_node *polynomial(wick_builder *b, wick_node *x, const double *terms, int count) {
  wick_node *total = wick_scalar_like(b, x, terms[count - 1]);
  for (int i = count - 2; i >= 0; i--)
    total = wick_plus(b, wick_mul(b, x, total), terms[i]);
  return total;
}

#define POLYNOMIAL(b, x, terms) polynomial(b, x, terms, (int)WICK_COUNT(terms))

/* ---- The normal distribution ---- */

/* The single-precision polynomials of M. Giles, "Approximating the erfinv function" (2011). */
static wick_node *inverse_erf(wick_aten_call *call) {
  static const double centre[] = {1.50140941,     0.246640727,    -0.00417768164,
                                  -0.00125372503, 0.00021858087,  -4.39150654e-06,
                                  -3.5233877e-06, 3.43273939e-07, 2.81022636e-08};
  static const double tail[] = {2.83297682,    1.00167406,     0.00943887047,
                                -0.0076224613, 0.00573950773,  -0.00367342844,
                                0.00134934322, 0.000100950558, -0.000200214257};
  wick_builder *b = call->b;
  wick_node *x = wick_aten_promoted_self(call), *below = wick_one_minus(b, x);
  wick_node *w = wick_unary(b, &wick_op_neg,
                            wick_unary(b, &wick_op_log, wick_mul(b, below, wick_plus(b, x, 1))));
  wick_node *near = POLYNOMIAL(b, wick_plus(b, w, -2.5), centre);
  wick_node *far = POLYNOMIAL(b, wick_plus(b, wick_unary(b, &wick_op_sqrt, w), -3), tail);
  far = wick_by_limit(b, w, FLT_MAX, w, far); /* infinite at -1 and 1 */
  return wick_mul(b, x, wick_by_limit(b, w, 5, far, near));
}

static wick_node *erf_complement(wick_builder *b, wick_node *x) {
  return wick_one_minus(b, wick_unary(b, &wick_op_erf, x));
}

/* exp(x x) erfc(x). Where 1 - erf(x) has few digits left, Laplace's continued fraction has many. */
static wick_node *scaled_complement(wick_builder *b, wick_node *x) {
  enum { DEPTH = 20 };
  const double knee = 1.5;
  wick_node *near = wick_clamp(b, x, -INFINITY, knee), *far = wick_clamp(b, x, knee, INFINITY);
  wick_node *growth = wick_unary(b, &wick_op_exp, wick_mul(b, near, near)), *fraction = far;
  near = wick_mul(b, growth, erf_complement(b, near));
  for (int k = DEPTH; k > 0; k--)
    fraction = wick_add(b, far, wick_div(b, wick_scalar_like(b, x, k / 2.0), fraction));
  far = wick_div(b, wick_scalar_like(b, x, M_2_SQRTPI / 2), fraction);
  return wick_by_limit(b, x, knee, far, near);
}

static wick_node *complementary_erf(wick_aten_call *call) {
  return erf_complement(call->b, wick_aten_promoted_self(call));
}

static wick_node *scaled_complementary_erf(wick_aten_call *call) {
  return scaled_complement(call->b, wick_aten_promoted_self(call));
}

static wick_node *normal_distribution(wick_aten_call *call) {
  wick_builder *b = call->b;
  wick_node *x = wick_scale(b, wick_aten_promoted_self(call), M_SQRT1_2);
  return wick_scale(b, wick_plus(b, wick_unary(b, &wick_op_erf, x), 1), 0.5);
}

/* The logarithm of the share that lies over `distance` above the mean, and in `ratio` that share
 * over the density there. */
static wick_node *log_tail(wick_builder *b, wick_node *distance, wick_node **ratio) {
  wick_node *t = wick_scale(b, distance, M_SQRT1_2), *scaled = scaled_complement(b, t);
  *ratio = wick_scale(b, scaled, sqrt(M_PI_2));
  scaled = wick_unary(b, &wick_op_log, wick_scale(b, scaled, 0.5));
  return wick_sub(b, scaled, wick_mul(b, t, t));
}

static wick_node *log_normal_distribution(wick_aten_call *call) {
  wick_builder *b = call->b;
  wick_node *x = wick_aten_promoted_self(call), *ratio;
  wick_node *tail = log_tail(b, wick_unary(b, &wick_op_abs, x), &ratio);
  wick_node *rest =
      wick_unary(b, &wick_op_log1p, wick_unary(b, &wick_op_neg, wick_unary(b, &wick_op_exp, tail)));
  return wick_by_limit(b, x, 0, rest, tail);
}

/* Abramowitz and Stegun's 26.2.23, which is within 0.0005, and then a step of Newton's. */
static wick_node *normal_quantile(wick_aten_call *call) {
  static const double above[] = {2.515517, 0.802853, 0.010328};
  static const double below[] = {1, 1.432788, 0.189269, 0.001308};
  wick_builder *b = call->b;
  wick_node *p = wick_aten_promoted_self(call), *ratio;
  wick_node *wanted =
      wick_unary(b, &wick_op_log, wick_binary(b, &wick_op_minimum, p, wick_one_minus(b, p)));
  wick_node *t = wick_unary(b, &wick_op_sqrt, wick_scale(b, wanted, -2)),
            *z = POLYNOMIAL(b, t, above);
  z = wick_sub(b, t, wick_div(b, z, POLYNOMIAL(b, t, below)));
  wick_node *miss = wick_sub(b, log_tail(b, z, &ratio), wanted);
  z = wick_by_limit(b, t, FLT_MAX, t, wick_add(b, z, wick_mul(b, miss, ratio)));
  return wick_mul(b, z, wick_unary(b, &wick_op_sign, wick_plus(b, p, -0.5)));
}

/* ---- The gamma function ---- */

/* Stirling's series holds this far on, and a recurrence leads back from there. */
enum { SHIFT = 7, MAX_DERIVATIVE = 8 };
static const double bernoulli[] = {1.0 / 6, -1.0 / 30, 1.0 / 42, -1.0 / 30, 5.0 / 66}; /* even */

static wick_node *log_of(wick_builder *b, wick_node *x, int derivative) {
  if (derivative == 0)
    return wick_unary(b, &wick_op_log, x);
  return wick_scale(b, wick_power(b, x, -derivative),
                    (derivative % 2 ? 1 : -1) * tgamma(derivative));
}

/* The `n`th derivative of log(gamma(x)), for x from 0 on. */
static wick_node *stirling(wick_builder *b, wick_node *x, int n) {
  double terms[WICK_COUNT(bernoulli)];
  for (int k = 1; k <= (int)WICK_COUNT(terms); k++)
    terms[k - 1] = (n % 2 ? -1 : 1) * bernoulli[k - 1] * tgamma(2 * k + n - 1) / tgamma(2 * k + 1);
  wick_node *z = wick_plus(b, x, SHIFT), *y = POLYNOMIAL(b, wick_power(b, z, -2), terms);
  y = wick_mul(b, y, wick_power(b, z, -1 - n));
  y = wick_sub(b, y, wick_scale(b, log_of(b, z, n), 0.5));
  y = n > 0 ? wick_add(b, y, log_of(b, z, n - 1)) : wick_plus(b, y, log(2 * M_PI) / 2);
  if (n == 0)
    y = wick_add(b, y, wick_mul(b, z, wick_plus(b, log_of(b, z, 0), -1)));
  for (int i = SHIFT - 1; i >= 0; i--)
    y = wick_sub(b, y, log_of(b, wick_plus(b, x, i), n));
  return y;
}

/* The `n`th derivative of log(pi / |sin(pi x)|). From the first on, it is a polynomial in the
 * cotangent, whose own derivative is -1 - cot cot. */
static wick_node *reflection(wick_builder *b, wick_node *x, int n) {
  wick_node *angle = wick_scale(b, wick_sub(b, x, wick_unary(b, &wick_op_round, x)), M_PI);
  if (n == 0) {
    wick_node *sine = wick_unary(b, &wick_op_abs, wick_unary(b, &wick_op_sin, angle));
    return wick_unary(b, &wick_op_neg, wick_unary(b, &wick_op_log, wick_scale(b, sine, M_1_PI)));
  }
  double terms[MAX_DERIVATIVE + 2] = {0, -M_PI};
  for (int done = 1; done < n; done++) {
    double lower = 0;
    for (int i = 0; i <= done + 1; i++) {
      double own = terms[i];
      terms[i] = -M_PI * ((i - 1) * lower + (i + 1) * terms[i + 1]);
      lower = own;
    }
  }
  return polynomial(b, wick_unary(b, &wick_op_reciprocal, wick_unary(b, &wick_op_tan, angle)),
                    terms, n + 1);
}

static wick_node *log_gamma(wick_builder *b, wick_node *x, int n) {
  wick_node *is_negative = wick_with_scalar(b, &wick_op_lt, x, 0);
  wick_node *y = stirling(b, wick_where(b, is_negative, wick_one_minus(b, x), x), n);
  wick_node *mirrored = wick_binary(b, n % 2 ? &wick_op_add : &wick_op_sub, reflection(b, x, n), y);
  return wick_where(b, is_negative, mirrored, y);
}

static const int itself = 0, derivative = 1;

static wick_node *polygamma(wick_aten_call *call) {
  int64_t order = wick_aten_int(call, "n", 0);
  wick_aten_expect(call, order >= 0);
  if (order >= MAX_DERIVATIVE)
    wick_aten_refuse(call, "polygamma() of an order above 7", "compute it outside the model");
  return log_gamma(call->b, wick_aten_promoted_self(call),
                   (int)order + *(const int *)call->op->data);
}

static wick_node *multivariate_log_gamma(wick_aten_call *call) {
  wick_builder *b = call->b;
  wick_node *x = wick_aten_promoted_self(call);
  int64_t p = wick_aten_count(call, "p", 1);
  int last = wick_rank(x);
  wick_node *offsets = wick_scale(b, wick_ramp(b, WICK_F32, p, 0, 1), 0.5);
  x = log_gamma(b, wick_sub(b, wick_unsqueeze(b, x, last), offsets), 0);
  x = wick_aten_shaped(call, wick_reduce(b, &wick_op_sum, x, WICK_AXIS(last)));
  return wick_plus(b, x, (double)p * (double)(p - 1) / 4 * log(M_PI));
}

/* ---- Modified Bessel functions of the first kind ---- */

typedef struct bessel_form {
  int order;      /* 0 or 1 */
  bool is_scaled; /* by exp(-|x|) */
} bessel_form;

#define BESSEL(order, is_scaled) (&(const bessel_form){order, is_scaled})

/* The power series up to the knee, and Hankel's expansion from there on. */
static wick_node *bessel(wick_aten_call *call) {
  const bessel_form *form = call->op->data;
  const double knee = 10;
  double power[18] = {1}, hankel[7] = {1 / sqrt(2 * M_PI)};
  for (int k = 1; k < (int)WICK_COUNT(power); k++)
    power[k] = power[k - 1] * knee * knee / (4 * k * (k + form->order));
  for (int k = 1; k < (int)WICK_COUNT(hankel); k++)
    hankel[k] = hankel[k - 1] * ((2 * k - 1) * (2 * k - 1) - 4 * form->order) / (8 * k);

  wick_builder *b = call->b;
  wick_node *x = wick_aten_promoted_self(call), *size = wick_unary(b, &wick_op_abs, x);
  wick_node *small = wick_clamp(b, size, 0, knee), *large = wick_clamp(b, size, knee, INFINITY);
  wick_node *near = POLYNOMIAL(b, wick_power(b, wick_scale(b, small, 1 / knee), 2), power);
  near = form->order ? wick_mul(b, near, wick_scale(b, small, 0.5)) : near;
  wick_node *far = POLYNOMIAL(b, wick_unary(b, &wick_op_reciprocal, large), hankel);
  far = wick_mul(b, far, wick_unary(b, &wick_op_rsqrt, large));
  if (form->is_scaled)
    near = wick_div(b, near, wick_unary(b, &wick_op_exp, small));
  else
    far = wick_mul(b, far, wick_unary(b, &wick_op_exp, large));
  wick_node *y = wick_by_limit(b, size, knee, far, near);
  return form->order ? wick_mul(b, y, wick_unary(b, &wick_op_sign, x)) : y;
}

const wick_aten_op wick_aten_special_ops[] = {
    {"erfc special_erfc", complementary_erf},
    {"special_erfcx", scaled_complementary_erf},
    {"erfinv special_erfinv", inverse_erf},
    {"special_ndtr", normal_distribution},
    {"special_log_ndtr", log_normal_distribution},
    {"special_ndtri", normal_quantile},
    {"lgamma special_gammaln", polygamma, &itself},
    {"digamma special_digamma special_psi polygamma special_polygamma", polygamma, &derivative},
    {"mvlgamma special_multigammaln", multivariate_log_gamma},
    {"i0 special_i0 special_modified_bessel_i0", bessel, BESSEL(0, false)},
    {"special_i0e", bessel, BESSEL(0, true)},
    {"special_i1 special_modified_bessel_i1", bessel, BESSEL(1, false)},
    {"special_i1e", bessel, BESSEL(1, true)},
    {0},
};
