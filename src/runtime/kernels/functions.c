/* Elementwise functions of one tensor. */
#include "support/elementwise.h"

#define ON_REALS(name, expression)                                                                 \
  WICK_K_ON_REALS(name, expression);                                                               \
  WICK_K_ELEMENTWISE(name, out, "T", name)
#define ON_NUMBERS(name, on_reals, on_integers)                                                    \
  WICK_K_ON_NUMBERS(name, on_reals, on_integers);                                                  \
  WICK_K_ELEMENTWISE(name, out, "T", name)
#define FROM_LIBM(name) ON_REALS(name, WICK_K_MATH(name, x))

FROM_LIBM(acos);
FROM_LIBM(acosh);
FROM_LIBM(asin);
FROM_LIBM(asinh);
FROM_LIBM(atan);
FROM_LIBM(atanh);
FROM_LIBM(cos);
FROM_LIBM(cosh);
FROM_LIBM(erf);
FROM_LIBM(exp);
FROM_LIBM(expm1);
FROM_LIBM(log);
FROM_LIBM(log10);
FROM_LIBM(log1p);
FROM_LIBM(log2);
FROM_LIBM(sin);
FROM_LIBM(sinh);
FROM_LIBM(sqrt);
FROM_LIBM(tan);
FROM_LIBM(tanh);

ON_REALS(reciprocal, 1 / x);
ON_REALS(rsqrt, 1 / WICK_K_MATH(sqrt, x));
ON_REALS(sigmoid, 1 / (1 + WICK_K_MATH(exp, -x)));

ON_NUMBERS(abs, WICK_K_MATH(fabs, x), x < 0 ? wick_k_multiply(x, -1) : x);
ON_NUMBERS(neg, -x, wick_k_multiply(x, -1));
ON_NUMBERS(sign, (x > 0) - (x < 0), (x > 0) - (x < 0));
ON_NUMBERS(ceil, WICK_K_MATH(ceil, x), x);
ON_NUMBERS(floor, WICK_K_MATH(floor, x), x);
ON_NUMBERS(round, WICK_K_MATH(rint, x), x);
ON_NUMBERS(trunc, WICK_K_MATH(trunc, x), x);

WICK_K_ON_REALS(leaky_relu, x > 0 ? x : x * y);
WICK_K_ELEMENTWISE(leaky_relu, out, "TS", leaky_relu);

/* y is alpha, z the scale and w the input's scale. */
WICK_K_ON_REALS(elu, x > 0 ? x * z : WICK_K_MATH(expm1, (x) * (w)) * (y * z));
WICK_K_ELEMENTWISE(elu, out, "TSSS", elu);

#define ROOT_OF_HALF ((number)0.70710678118654752440)
#define ROOT_OF_2_OVER_PI ((number)0.79788456080286535588)
WICK_K_ON_REALS(gelu, x / 2 * (1 + WICK_K_MATH(erf, (x)*ROOT_OF_HALF)));
WICK_K_ON_REALS(gelu_tanh, x / 2 *
                               (1 + WICK_K_MATH(tanh, (x + (number)0.044715 * x * x * x) *
                                                          ROOT_OF_2_OVER_PI)));

WICK_K_DEFINE(aten, gelu, out) {
  wick_k_view self, out;
  const char *approximation;
  if (!wick_k_parse(call, "TsO", &self, &approximation, &out))
    return false;
  bool exact = wick_k_same_text(approximation, "none");
  return (exact || wick_k_same_text(approximation, "tanh")) &&
         wick_k_apply(call, exact ? &gelu_function : &gelu_tanh_function, &out, &self, 1);
}

/* y is the margin that x keeps from 0 and 1, or negative for none. */
#define WITH_MARGIN (y < 0 ? x : x < y ? y : x > 1 - y ? 1 - y : x)
WICK_K_ON_REALS(logit, WICK_K_MATH(log, WITH_MARGIN / (1 - WITH_MARGIN)));

WICK_K_DEFINE(aten, logit, out) {
  wick_k_view inputs[2], out;
  wick_rt_value margin = {WICK_RT_DOUBLE, .as.real = -1};
  if (!wick_k_parse(call, "TS?O", &inputs[0], &margin, &out))
    return false;
  inputs[1] = wick_k_view_scalar(&margin);
  return wick_k_apply(call, &logit_function, &out, inputs, 2);
}
