/* Elementwise kernels that compare, choose, or work on bits. */
#include "support/elementwise.h"

#define COMPARISON(name, expression)                                                               \
  WICK_K_TEST(name, expression);                                                                   \
  WICK_K_ELEMENTWISE(name, Tensor_out, "TT", name);                                                \
  WICK_K_ELEMENTWISE(name, Scalar_out, "TS", name)

COMPARISON(eq, x == y);
COMPARISON(ne, x != y);
COMPARISON(lt, x < y);
COMPARISON(le, x <= y);
COMPARISON(gt, x > y);
COMPARISON(ge, x >= y);

#define TEST(name, signature, expression)                                                          \
  WICK_K_TEST(name, expression);                                                                   \
  WICK_K_ELEMENTWISE(name, out, signature, name)

TEST(logical_and, "TT", x != 0 && y != 0);
TEST(logical_or, "TT", x != 0 || y != 0);
TEST(logical_xor, "TT", (x != 0) != (y != 0));
TEST(logical_not, "T", x == 0);
TEST(isnan, "T", isnan((float)x) != 0);
TEST(isinf, "T", isinf((double)x) != 0);

#define BITWISE(name, scalar_overload, expression)                                                 \
  WICK_K_ON_INTEGERS(name, expression);                                                            \
  WICK_K_ELEMENTWISE(name, Tensor_out, "TT", name);                                                \
  WICK_K_ELEMENTWISE(name, scalar_overload, "TS", name)

BITWISE(bitwise_and, Scalar_out, (x) & (y));
BITWISE(bitwise_or, Scalar_out, x | y);
BITWISE(bitwise_xor, Scalar_out, x ^ y);
BITWISE(bitwise_left_shift, Tensor_Scalar_out, (uint64_t)y < 64 ? (uint64_t)x << y : 0);
BITWISE(bitwise_right_shift, Tensor_Scalar_out, x >> ((uint64_t)y < 64 ? y : 63));

WICK_K_ON_INTEGERS(invert, ~x);
WICK_K_ON_INTEGERS(invert_bool, !x);

WICK_K_DEFINE(aten, bitwise_not, out) {
  wick_k_view self, out;
  return wick_k_parse(call, "TO", &self, &out) &&
         wick_k_apply(call, self.dtype == WICK_BOOL ? &invert_bool_function : &invert_function,
                      &out, &self, 1);
}

WICK_K_ON_NUMBERS(where, x != 0 ? y : z, x ? y : z);
WICK_K_ELEMENTWISE(where, self_out, "TTT", where);

WICK_K_ON_NUMBERS(masked_fill, y != 0 ? z : x, y ? z : x);
WICK_K_ELEMENTWISE(masked_fill, Scalar_out, "TTS", masked_fill);

#define LOWER(a, b) ((b) < (a) ? (b) : (a))
#define HIGHER(a, b) ((b) > (a) ? (b) : (a))

/* A NaN on either side gives NaN: LOWER and HIGHER pass on one in their first argument. */
WICK_K_ON_NUMBERS(minimum, isnan(y) ? y : LOWER(x, y), LOWER(x, y));
WICK_K_ELEMENTWISE(minimum, out, "TT", minimum);

WICK_K_ON_NUMBERS(maximum, isnan(y) ? y : HIGHER(x, y), HIGHER(x, y));
WICK_K_ELEMENTWISE(maximum, out, "TT", maximum);

WICK_K_ON_NUMBERS(relu, HIGHER(x, 0), HIGHER(x, 0));
WICK_K_ELEMENTWISE(relu, out, "T", relu);

WICK_K_ON_NUMBERS(clamp, isunordered(y, z) ? y + z : LOWER(HIGHER(x, y), z),
                  LOWER(HIGHER(x, y), z));
WICK_K_ELEMENTWISE(hardtanh, out, "TSS", clamp);

/* `inputs` are the tensor and its two bounds, one of which may be absent. */
static bool clamp(const wick_rt_call *call, const wick_k_view *out, wick_k_view inputs[3]) {
  if (inputs[1].present && inputs[2].present)
    return wick_k_apply(call, &clamp_function, out, inputs, 3);
  if (inputs[1].present)
    return wick_k_apply(call, &maximum_function, out, inputs, 2);
  inputs[1] = inputs[2];
  return inputs[1].present && wick_k_apply(call, &minimum_function, out, inputs, 2);
}

WICK_K_DEFINE(aten, clamp, out) {
  wick_k_view inputs[3], out;
  wick_rt_value low = {WICK_RT_NONE}, high = {WICK_RT_NONE};
  if (!wick_k_parse(call, "TS?S?O", &inputs[0], &low, &high, &out))
    return false;
  inputs[1] = wick_k_view_scalar(&low);
  inputs[2] = wick_k_view_scalar(&high);
  return clamp(call, &out, inputs);
}

WICK_K_DEFINE(aten, clamp, Tensor_out) {
  wick_k_view inputs[3] = {{0}}, out;
  return wick_k_parse(call, "TT?T?O", &inputs[0], &inputs[1], &inputs[2], &out) &&
         clamp(call, &out, inputs);
}
