/* Elementwise arithmetic on two or more inputs. */
#include "support/elementwise.h"

static int64_t negate(int64_t x) {
  return wick_k_multiply(x, -1);
}

/* INT64_MIN / -1 would trap. */
static int64_t quotient(int64_t x, int64_t y) {
  return y == -1 ? negate(x) : x / y;
}

static int64_t residue(int64_t x, int64_t y) {
  return y == -1 ? 0 : x % y;
}

/* Whether division that truncates, leaving `rest`, rounded up. */
#define ROUNDED_UP(rest, divisor) ((rest) != 0 && ((rest) < 0) != ((divisor) < 0))

/* Python's x // y and x % y. floor(x / y) differs where the quotient rounds to a whole number. */
#define DEFINE_FLOORED(type, suffix)                                                               \
  static inline type floored_rest_##type(type x, type y) {                                         \
    type rest = fmod##suffix(x, y);                                                                \
    return ROUNDED_UP(rest, y) ? rest + y : rest;                                                  \
  }                                                                                                \
  static inline type floored_quotient_##type(type x, type y) {                                     \
    if (y == 0)                                                                                    \
      return x / y;                                                                                \
    type rest = fmod##suffix(x, y);                                                                \
    type whole = round##suffix((x - rest) / y - ROUNDED_UP(rest, y));                              \
    return whole == 0 ? copysign##suffix(0, x / y) : whole;                                        \
  }
DEFINE_FLOORED(float, f)
DEFINE_FLOORED(double, )
#define FLOORED(part, x, y)                                                                        \
  _Generic(x, float : floored_##part##_float, default : floored_##part##_double)(x, y)

static int64_t power(int64_t base, int64_t exponent) {
  if (exponent < 0 && base != 1 && base != -1)
    return 0;
  int64_t result = 1;
  for (uint64_t bits = (uint64_t)exponent; bits; bits >>= 1) {
    if (bits & 1)
      result = wick_k_multiply(result, base);
    base = wick_k_multiply(base, base);
  }
  return result;
}

WICK_K_ON_NUMBERS(add, x + (y * z), wick_k_add(x, wick_k_multiply(y, z)));
WICK_K_ELEMENTWISE(add, out, "TTS", add);
WICK_K_ELEMENTWISE(add, Scalar_out, "TSS", add);

WICK_K_ON_NUMBERS(sub, x - (y * z), wick_k_add(x, wick_k_multiply(y, negate(z))));
WICK_K_ELEMENTWISE(sub, out, "TTS", sub);
WICK_K_ELEMENTWISE(sub, Scalar_out, "TSS", sub);

WICK_K_ON_NUMBERS(rsub, y - (x * z), wick_k_add(y, wick_k_multiply(x, negate(z))));
WICK_K_ELEMENTWISE(rsub, Scalar_out, "TSS", rsub);

WICK_K_ON_NUMBERS(mul, (x) * (y), wick_k_multiply(x, y));
WICK_K_ELEMENTWISE(mul, out, "TT", mul);
WICK_K_ELEMENTWISE(mul, Scalar_out, "TS", mul);

WICK_K_ON_REALS(div, x / y);
WICK_K_ELEMENTWISE(div, out, "TT", div);
WICK_K_ELEMENTWISE(div, Scalar_out, "TS", div);

WICK_K_DIVISION(trunc_divide, WICK_K_MATH(trunc, x / y), quotient(x, y));
WICK_K_DIVISION(floor_divide, FLOORED(quotient, x, y),
                quotient(x, y) - ROUNDED_UP(residue(x, y), y));
WICK_K_ELEMENTWISE(floor_divide, out, "TT", floor_divide);

static bool divide_with_mode(const wick_rt_call *call, const char *signature) {
  const char *mode = NULL;
  if (!wick_k_parse(call, "--s?-", &mode))
    return false;
  const wick_k_function *function = !mode                             ? &div_function
                                    : wick_k_same_text(mode, "trunc") ? &trunc_divide_function
                                    : wick_k_same_text(mode, "floor") ? &floor_divide_function
                                                                      : NULL;
  return function && wick_k_elementwise(call, function, signature);
}

WICK_K_DEFINE(aten, div, out_mode) {
  return divide_with_mode(call, "TT-");
}

WICK_K_DEFINE(aten, div, Scalar_mode_out) {
  return divide_with_mode(call, "TS-");
}

WICK_K_DIVISION(fmod, WICK_K_MATH(fmod, x, y), residue(x, y));
WICK_K_ELEMENTWISE(fmod, Tensor_out, "TT", fmod);
WICK_K_ELEMENTWISE(fmod, Scalar_out, "TS", fmod);

WICK_K_DIVISION(remainder, FLOORED(rest, x, y),
                residue(x, y) + (ROUNDED_UP(residue(x, y), y) ? y : 0));
WICK_K_ELEMENTWISE(remainder, Tensor_out, "TT", remainder);
WICK_K_ELEMENTWISE(remainder, Scalar_out, "TS", remainder);

WICK_K_ON_NUMBERS(pow, y == 2 ? x * x : WICK_K_MATH(pow, x, y), power(x, y));
WICK_K_ELEMENTWISE(pow, Tensor_Tensor_out, "TT", pow);
WICK_K_ELEMENTWISE(pow, Tensor_Scalar_out, "TS", pow);
WICK_K_ELEMENTWISE(pow, Scalar_out, "ST", pow);

WICK_K_ON_REALS(atan2, WICK_K_MATH(atan2, x, y));
WICK_K_ELEMENTWISE(atan2, out, "TT", atan2);
