/* Elementwise kernels. Each is an expression in x, y, z and w, its inputs in order. It is computed
 * in float, double or int64_t, whichever PyTorch's type promotion calls for, on inputs that are
 * broadcast and converted in short runs. The result may lie where an input of its shape does. */
#ifndef WICK_KERNELS_ELEMENTWISE_H
#define WICK_KERNELS_ELEMENTWISE_H

#include <math.h>

#include "arguments.h"
#include "element.h"

/* Define as 0 to keep libm's double functions out of a firmware. Float64 then fails its check. */
#ifndef WICK_RT_FLOAT64
#define WICK_RT_FLOAT64 1
#endif

#define WICK_K_MAX_INPUTS 4

typedef void wick_k_loop(void *result, const void *const inputs[], int32_t length);

typedef struct wick_k_function {
  wick_k_loop *f32, *f64; /* NULL if only integers are allowed */
  wick_k_loop *i64;       /* NULL if integers are promoted to float */
  bool is_test;           /* floats may give a result that is not a float */
  bool divides;           /* an integer y must not be 0 */
} wick_k_function;

/* libm's function for the type of the first argument: WICK_K_MATH(exp, x) is expf(x) on floats. */
#define WICK_K_MATH(name, ...)                                                                     \
  _Generic(WICK_K_FIRST(__VA_ARGS__, 0), float : name##f, default : name)(__VA_ARGS__)
#define WICK_K_FIRST(first, ...) (first)

/* Defines a loop. The expression may call its type `number`. */
#define WICK_K_LOOP(name, type, expression)                                                        \
  static void name(void *result, const void *const inputs[], int32_t length) {                     \
    typedef type number;                                                                           \
    const number *xs = inputs[0], *ys = inputs[1], *zs = inputs[2], *ws = inputs[3];               \
    for (int32_t i = 0; i < length; i++) {                                                         \
      number x = xs[i], y = ys[i], z = zs[i], w = ws[i];                                           \
      (void)y, (void)z, (void)w;                                                                   \
      ((number *)result)[i] = (number)(expression);                                                \
    }                                                                                              \
  }

#if WICK_RT_FLOAT64
#define WICK_K_REAL_LOOPS(name, expression)                                                        \
  WICK_K_LOOP(name##_f32, float, expression) WICK_K_LOOP(name##_f64, double, expression)
#define WICK_K_REALS(name) .f32 = name##_f32, .f64 = name##_f64
#else
#define WICK_K_REAL_LOOPS(name, expression) WICK_K_LOOP(name##_f32, float, expression)
#define WICK_K_REALS(name) .f32 = name##_f32
#endif

/* Each of these defines the wick_k_function `name`_function. */
#define WICK_K_ON_REALS(name, expression)                                                          \
  WICK_K_REAL_LOOPS(name, expression)                                                              \
  static const wick_k_function name##_function = {WICK_K_REALS(name)}
#define WICK_K_ON_INTEGERS(name, expression)                                                       \
  WICK_K_LOOP(name##_i64, int64_t, expression)                                                     \
  static const wick_k_function name##_function = {.i64 = name##_i64}
#define WICK_K_ON_NUMBERS(name, on_reals, on_integers)                                             \
  WICK_K_FUNCTION(name, on_reals, on_integers, false, false)
#define WICK_K_DIVISION(name, on_reals, on_integers)                                               \
  WICK_K_FUNCTION(name, on_reals, on_integers, false, true)
#define WICK_K_TEST(name, expression) WICK_K_FUNCTION(name, expression, expression, true, false)
#define WICK_K_FUNCTION(name, on_reals, on_integers, test, division)                               \
  WICK_K_REAL_LOOPS(name, on_reals)                                                                \
  WICK_K_LOOP(name##_i64, int64_t, on_integers)                                                    \
  static const wick_k_function name##_function = {WICK_K_REALS(name), .i64 = name##_i64,           \
                                                  .is_test = (test), .divides = (division)}

/* Checks and applies `function`. Broadcasts the views in `inputs`. */
bool wick_k_apply(const wick_rt_call *call, const wick_k_function *function, const wick_k_view *out,
                  wick_k_view *inputs, int input_count);

/* The same for a call whose arguments are its inputs and then `out`. `signature` has a letter for
 * each input: T for a tensor, S for a Scalar, or - to skip an argument. */
bool wick_k_elementwise(const wick_rt_call *call, const wick_k_function *function,
                        const char *signature);

/* Defines the kernel aten::`name`.`overload` from `function`_function. */
#define WICK_K_ELEMENTWISE(name, overload, signature, function)                                    \
  WICK_K_DEFINE(aten, name, overload) {                                                            \
    return wick_k_elementwise(call, &function##_function, signature);                              \
  }                                                                                                \
  _Static_assert(sizeof(signature) <= WICK_K_MAX_INPUTS + 1, "too many inputs")

#endif
