/* How many samples of each method the later passes get. */
#include "base/text.h"
#include "compiler/import/frontend.h"
#include "compiler/import/signature.h"
#include "compiler/policy/policy.h"
#include "compiler/quantize/samples.h"
#include "compiler/targets.h"
#include "formats/data/npy.h"
#include "support.h"
#include "temporary.h"

enum { SMALL = 1, LARGE, CALLS = 40, WIDE = 4096 };

/* An input, its negation and an output. */
static const double LARGE_WORK = 3.0 * WIDE * WICK_WORK_PER_ELEMENT;

static const char keeps_state[] = "%old = state name=\"s\" tensor=f32<1x1>(0)\n"
                                  "%first = slice %x axis=1 length=1\n"
                                  "%new = add %old, %first\n"
                                  "write_back %old, %new\n";

/* "NAME=FILE" */
static const char *put_for(wick_context *ctx, const char *name, const char *extension,
                           wick_bytes bytes) {
  const char *file = wick_format(ctx, "%s.%s", name, extension);
  return wick_format(ctx, "%s=%s", name, put_file(ctx, temporary_folder(ctx), file, bytes));
}

static wick_samples pick(wick_context *ctx, const char *more_steps, double work) {
  const char *names[] = {"small", "large"}, *models[2], *data[2];
  for (int i = 0; i < 2; i++) {
    int width = i ? WIDE : 2;
    const char *text =
        wick_format(ctx, "graph {\n%%x = input : f32<1x%d>\n%%y = neg %%x\n%soutput %%y\n}\n",
                    width, more_steps);
    models[i] = put_for(ctx, names[i], "wir", text_bytes(text));
    wick_tensor values = wick_tensor_new(ctx, WICK_F32, WICK_SHAPE(CALLS, width));
    wick_fill_randomly(&values, 1);
    data[i] = put_for(ctx, names[i], "npy", wick_npy_bytes(ctx, values));
  }
  wick_method joint =
      wick_import(ctx, wick_name_model_files(ctx, (wick_strings){models, 2}), (wick_strings){0});
  joint.graph->target = wick_target_named(ctx, "tosa-int");
  wick_shape_signature(ctx, &joint, &(wick_signature_settings){0});
  const wick_sample_source *source =
      wick_open_samples(ctx, &joint, &(wick_data_settings){{data, 2}});
  return wick_pick_samples(ctx, source, WICK_ALL_SAMPLES, work);
}

static int calls_of(wick_samples samples, int method) {
  int count = 0;
  WICK_EACH(sample, samples)
    count += sample->method == method;
  return count;
}

static void a_small_method_keeps_its_calls_beside_a_large_one(wick_context *ctx) {
  wick_samples samples = pick(ctx, "", 10.5 * LARGE_WORK);
  assert_int_equal(calls_of(samples, SMALL), CALLS);
  assert_int_equal(calls_of(samples, LARGE), 5);
}

static void methods_with_state_keep_in_step(wick_context *ctx) {
  wick_samples samples = pick(ctx, keeps_state, 10.25 * LARGE_WORK);
  assert_int_equal(calls_of(samples, SMALL), 10);
  assert_int_equal(calls_of(samples, LARGE), 10);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      TEST(a_small_method_keeps_its_calls_beside_a_large_one),
      TEST(methods_with_state_keep_in_step),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
