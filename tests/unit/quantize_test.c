#include <math.h>

#include "compiler/ir/ops/ops.h"
#include "compiler/quantize/choices.h"
#include "compiler/search/measure.h"
#include "support.h"

enum { INPUTS = 32, OUTPUTS = 16, ROWS = 512 };

/* For a Laplace distribution of scale b, clipping at a leaves 2 b^2 exp(-a / b), and rounding adds
 * (2 a / 255)^2 / 12. The sum is least at a = 9.9 b. */
static void clips_a_laplace_distribution_where_theory_says(wick_context *ctx) {
  uint64_t *histogram = WICK_NEW(ctx, uint64_t, WICK_BINS);
  for (int bin = 0; bin < WICK_BINS; bin++)
    histogram[bin] = (uint64_t)(1e12 * exp(-fabs(-20 + 40 * (bin + 0.5) / WICK_BINS)));
  wick_range range = wick_least_error_range((wick_range){-20, 20}, histogram, 1);
  assert_float_equal(range.low, -9.9, 0.35);
  assert_float_equal(range.high, 9.9, 0.35);
}

static wick_node *dense_layer(wick_context *ctx, wick_tensor weight) {
  wick_builder b = wick_builder_at_end(wick_graph_new(ctx));
  wick_node *x = wick_input(&b, "x", (wick_type){WICK_F32, WICK_SHAPE(1, 1, 1, INPUTS)});
  x->quant = (wick_quant){WICK_I8, 0.1F};
  return wick_convolve(&b, &wick_op_conv, x, wick_constant(&b, weight), NULL,
                       &(wick_attrs){.nhwc = true});
}

/* Around 2, with neighbours alike, as pixels are. */
static wick_patches smooth_rows(wick_context *ctx, uint64_t seed) {
  wick_tensor rows = wick_tensor_new(ctx, WICK_F32, WICK_SHAPE(ROWS, INPUTS));
  wick_fill_randomly(&rows, seed);
  float *x = rows.data;
  for (int i = 0; i < ROWS * INPUTS; i++)
    x[i] = i % INPUTS ? x[i - 1] + x[i] / 8 : 2 + x[i];
  return (wick_patches){x, ROWS, INPUTS};
}

static double noise_on_unseen_rows(wick_context *ctx, const wick_node *conv, wick_moments moments) {
  const wick_weights *weights = wick_quantize_weights(ctx, conv, (wick_weight_format){4}, moments);
  const float *real = conv->in[1]->attrs.tensor.data, *x = smooth_rows(ctx, 3).rows;
  assert_int_equal(weights->levels, 7);
  double noise = 0;
  for (int row = 0; row < ROWS; row++)
    for (int o = 0; o < OUTPUTS; o++) {
      double error = weights->bias[o];
      for (int i = 0; i < INPUTS; i++)
        error +=
            x[row * INPUTS + i] *
            (weights->scales[o] * (float)weights->values[o * INPUTS + i] - real[o * INPUTS + i]);
      noise += error * error;
    }
  return noise;
}

static void each_moment_lowers_the_error(wick_context *ctx) {
  wick_tensor weight = wick_tensor_new(ctx, WICK_F32, WICK_SHAPE(OUTPUTS, INPUTS, 1, 1));
  wick_fill_randomly(&weight, 1);
  const wick_node *conv = dense_layer(ctx, weight);
  double plain = noise_on_unseen_rows(ctx, conv, (wick_moments){0});
  double corrected =
      noise_on_unseen_rows(ctx, conv, wick_find_moments(ctx, conv, smooth_rows(ctx, 2), false));
  double compensated =
      noise_on_unseen_rows(ctx, conv, wick_find_moments(ctx, conv, smooth_rows(ctx, 2), true));
  assert_true(corrected < plain / 4);
  assert_true(compensated < corrected / 4);
}

static void keeps_weights_that_need_no_rounding(wick_context *ctx) {
  wick_tensor weight = wick_tensor_new(ctx, WICK_F32, WICK_SHAPE(1, INPUTS, 1, 1));
  wick_tensor_set(&weight, 0, 0.25);
  wick_tensor_set(&weight, 1, -0.75);
  const wick_weights *weights = wick_quantize_weights(ctx, dense_layer(ctx, weight),
                                                      (wick_weight_format){8}, (wick_moments){0});
  assert_true(weights->scales[0] == 0.25F);
  assert_int_equal(weights->values[0], 1);
  assert_int_equal(weights->values[1], -3);
}

static void miss_a_budget(void *ctx) {
  wick_fail(ctx, WICK_NOT_MET, "over the budget");
}

static void time_out(void *ctx) {
  wick_fail(ctx, WICK_VELA_FAILED, "timed out");
}

static void an_option_may_miss_its_goal(wick_context *ctx) {
  assert_false(wick_try_option(ctx, miss_a_budget, ctx));
}

static void a_mishap_decides_no_search(wick_context *ctx) {
  wick_try_option(ctx, time_out, ctx);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      TEST(clips_a_laplace_distribution_where_theory_says),
      TEST(each_moment_lowers_the_error),
      TEST(keeps_weights_that_need_no_rounding),
      TEST(an_option_may_miss_its_goal),
      TEST_FAILS(a_mishap_decides_no_search, "timed out"),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
