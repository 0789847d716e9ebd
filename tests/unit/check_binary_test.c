/* The compiler's checks of Vela's binaries. */
#include "compiler/compilation.h"
#include "support.h"

static const wick_compile_options options = {
    .spec = {"ethos-u55-128"}, .calibration = "examples/digits/calibration.npz", .verify = true};

static wick_compilation *compile(wick_context *ctx) {
  wick_compilation *c = WICK_NEW(ctx, wick_compilation, 1);
  *c = (wick_compilation){ctx, "examples/digits/model.pt2", &options};
  wick_run_compiler(c);
  assert_int_equal(c->verified_samples, 128);
  return c;
}

static void verifying_finds_a_difference(wick_context *ctx) {
  wick_compilation *c = compile(ctx);
  WICK_EACH(op, c->plan.partitions.items[0].tosa->operators)
    if ((*op)->opcode == WICK_TOSA_CONV2D)
      *(int32_t *)(*op)->inputs.items[2]->data += 500;
  wick_verify_binaries(c);
}

static void a_faulty_binary_is_refused(wick_context *ctx) {
  wick_vela_result result = *compile(ctx)->plan.partitions.items[0].vela;
  result.weights.size /= 2;
  wick_vet_binary(ctx, "partition_0", &result);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      TEST_FAILS(verifying_finds_a_difference,
                 "the NPU binary of partition_0 differs from its TOSA"),
      TEST_FAILS(a_faulty_binary_is_refused,
                 "binary for partition_0 is faulty (NPU command at offset"),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
