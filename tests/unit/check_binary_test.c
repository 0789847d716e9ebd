/* The compiler's checks and repairs of NPU binaries, against a Vela that is given new faults. */
#include "support.h"

#include <string.h>

#include "base/text.h"
#include "compiler/compile.h"
#include "compiler/ir/ops/ops.h"
#include "compiler/legalize/fallbacks.h"
#include "formats/tosa/file.h"
#include "temporary.h"

typedef bool trigger(const wick_tosa_graph *tosa, const wick_tosa_operator *op);
typedef enum symptom { WRONG_VALUES, FAULT, REFUSAL } symptom;

typedef struct faulty_generator {
  wick_generator base, *vela;
  trigger *goes_wrong; /* at an operator whose operand 1 is a constant */
  symptom symptom;
} faulty_generator;

static wick_tosa_operator *find_victim(const faulty_generator *self, const wick_tosa_graph *tosa) {
  WICK_EACH(op, tosa->operators)
    if (self->goes_wrong(tosa, *op))
      return *op;
  return NULL;
}

static wick_bytes file_with_wrong_constant(wick_context *ctx, const wick_tosa_graph *tosa,
                                           wick_tosa_tensor *constant) {
  wick_tensor right = wick_tosa_view(constant), wrong = right;
  wrong.data = wick_duplicate(ctx, right.data, wick_type_bytes(right.type));
  for (int64_t i = 0; i < wick_elements(right.type.shape); i++)
    wick_tensor_set_int(&wrong, i, wick_tensor_get_int(&right, i) * 7 / 8);
  constant->data = wrong.data;
  wick_bytes file = wick_tosa_write(ctx, tosa);
  constant->data = right.data;
  return file;
}

static wick_executable *miscompile(wick_context *ctx, wick_generator *base,
                                   const wick_codegen_input *inputs, size_t count, wick_goal goal) {
  const faulty_generator *self = (faulty_generator *)base;
  wick_executable *binaries = WICK_NEW(ctx, wick_executable, count);
  for (size_t i = 0; i < count; i++) {
    wick_codegen_input input = inputs[i];
    const wick_tosa_operator *victim = find_victim(self, input.tosa);
    if (victim && self->symptom == WRONG_VALUES)
      input.file = file_with_wrong_constant(ctx, input.tosa, victim->inputs.items[1]);
    binaries[i] = *self->vela->codegen->compile(ctx, self->vela, &input, 1, goal);
    if (victim && self->symptom == FAULT)
      binaries[i].constants.size = 0;
    if (victim && self->symptom == REFUSAL)
      binaries[i] = (wick_executable){"it refused"};
  }
  return binaries;
}

static wick_compile_result compile(wick_context *ctx, const char *text) {
  static const wick_compile_options options = {{"ethos-u55-128"}, .effort = "fast"};
  return wick_run_compiler(ctx, put_file(ctx, temporary_folder(ctx), "m.wir", text_bytes(text)),
                           &options);
}

static wick_verified repair(wick_context *ctx, wick_compile_result *c, trigger *goes_wrong,
                            symptom kind) {
  static const wick_codegen faulty = {.compile = miscompile};
  faulty_generator generator = {{&faulty}, c->backend.generator, goes_wrong, kind};
  wick_backend backend = {c->backend.target, c->backend.container, &generator.base};
  wick_verified v = wick_assemble_and_repair(ctx, &c->quantized.joint, &backend,
                                             c->settings->assembly, c->settings->verify, NULL);
  assert_true(v.verdict.random_inputs > 0);
  WICK_EACH(partition, v.assembly.partitions)
    assert_null(find_victim(&generator, partition->tosa));
  return v;
}

/* Quantized, and with no data. */
static const char layers[] =
    "graph {\n"
    "  %x = input : f32<1x4x4x8> as(i8, 0.02, 3)\n"
    "  %c = conv %x, f32<8x8x1x1>(random 1), f32<8>(random 2) nhwc as(i8, 0.04, 0)\n"
    "  %t = tanh %c as(i8, 0.008, 0)\n"
    "  %m = mul %t, %x as(i8, 0.02, 0)\n"
    "  %p = max_pool %m kernel=[2, 2] nhwc as(i8, 0.02, 0)\n"
    "  output %p\n"
    "}\n";

static bool reads(const wick_tosa_operator *op, wick_tosa_opcode opcode) {
  const wick_tosa_operator *source = op->inputs.items[0]->producer;
  return source && source->opcode == opcode;
}

static bool any_table(const wick_tosa_graph *tosa, const wick_tosa_operator *op) {
  (void)tosa;
  return op->opcode == WICK_TOSA_TABLE;
}

static bool table_after_rescale(const wick_tosa_graph *tosa, const wick_tosa_operator *op) {
  return any_table(tosa, op) && reads(op, WICK_TOSA_RESCALE);
}

static bool rescale_after_product(const wick_tosa_graph *tosa, const wick_tosa_operator *op) {
  (void)tosa;
  return op->opcode == WICK_TOSA_RESCALE && reads(op, WICK_TOSA_MUL);
}

static bool table_beside_convolution(const wick_tosa_graph *tosa, const wick_tosa_operator *op) {
  WICK_EACH(other, tosa->operators)
    if ((*other)->opcode == WICK_TOSA_CONV2D)
      return any_table(tosa, op);
  return false;
}

static bool either_fault(const wick_tosa_graph *tosa, const wick_tosa_operator *op) {
  return table_after_rescale(tosa, op) || rescale_after_product(tosa, op);
}

static void assert_repair(const wick_repair *found, const wick_op *op, const char *remedy,
                          const char *failure) {
  assert_ptr_equal(found->node->op, op);
  assert_string_equal(found->remedy, remedy);
  assert_non_null(strstr(found->failure, failure));
}

static void each_fault_gets_the_cheapest_remedy(wick_context *ctx) {
  static const char differs[] = "on a random input, the NPU binary differed from its TOSA";
  static const struct {
    trigger *goes_wrong;
    symptom symptom;
    const wick_op *op;
    const char *remedy, *failure;
    size_t partitions, fallbacks;
  } cases[] = {
      {table_after_rescale, WRONG_VALUES, &wick_op_function, "copy_operands", differs, 1, 0},
      {table_after_rescale, FAULT, &wick_op_function, "copy_operands", "was faulty (NPU", 1, 0},
      {table_after_rescale, REFUSAL, &wick_op_function, "copy_operands", "it refused", 1, 0},
      {rescale_after_product, WRONG_VALUES, &wick_op_mul, "copy_steps", differs, 1, 0},
      {table_beside_convolution, WRONG_VALUES, &wick_op_function, "new_partition", differs, 2, 0},
      {any_table, WRONG_VALUES, &wick_op_function, "cpu", differs, 2, 1},
  };
  for (size_t i = 0; i < WICK_COUNT(cases); i++) {
    wick_compile_result c = compile(ctx, layers);
    assert_int_equal(c.repairs.count, 0);
    wick_verified v = repair(ctx, &c, cases[i].goes_wrong, cases[i].symptom);
    assert_int_equal(v.repairs.count, 1);
    assert_repair(v.repairs.items, cases[i].op, cases[i].remedy, cases[i].failure);
    assert_int_equal(v.assembly.partitions.count, cases[i].partitions);
    const wick_graph *graph = c.quantized.joint.graph;
    assert_int_equal(wick_find_fallbacks(ctx, graph).count, cases[i].fallbacks);
  }
}

static void two_faults_are_repaired_apart(wick_context *ctx) {
  wick_compile_result c = compile(ctx, layers);
  wick_verified v = repair(ctx, &c, either_fault, WRONG_VALUES);
  assert_int_equal(v.repairs.count, 2);
  assert_repair(&v.repairs.items[0], &wick_op_function, "copy_operands", "differed");
  assert_repair(&v.repairs.items[1], &wick_op_mul, "copy_steps", "differed");
}

/* More of them than could be repaired one by one. */
static void a_fault_in_every_step_is_one_repair(wick_context *ctx) {
  enum { STEPS = WICK_MOST_REPAIRS + 6 };
  wick_text text = {ctx};
  wick_print(&text, "graph {\n  %%v0 = input : f32<1x16> as(i8, 0.01, 0)\n");
  wick_print(&text, "  %%gain = input : f32<1x16> as(i8, 0.01, 0)\n");
  for (int i = 1; i <= STEPS; i++)
    wick_print(&text, "  %%v%d = mul %%v%d, %%gain as(i8, 0.01, 0)\n", i, i - 1);
  wick_print(&text, "  output %%v%d\n}\n", STEPS);
  wick_compile_result c = compile(ctx, wick_text_string(&text));
  wick_verified v = repair(ctx, &c, rescale_after_product, REFUSAL);
  size_t repaired = 0;
  WICK_EACH(each, v.repairs)
    repaired += each->count;
  assert_int_equal(repaired, STEPS);
  assert_in_range(v.repairs.count, 1, 2);
}

/* Over their full range, the sum is undefined, and the product wraps where the NPU saturates. */
static void integers_that_overflow_are_no_fault(wick_context *ctx) {
  static const char *const operators[] = {"add", "mul"};
  for (size_t i = 0; i < WICK_COUNT(operators); i++) {
    wick_compile_result c = compile(ctx, wick_format(ctx,
                                                     "graph {\n"
                                                     "  %%a = input : i32<4x16>\n"
                                                     "  %%b = input : i32<4x16>\n"
                                                     "  %%c = %s %%a, %%b\n"
                                                     "  output %%c\n"
                                                     "}\n",
                                                     operators[i]));
    assert_int_equal(c.assembly.partitions.count, 1);
    assert_int_equal(c.repairs.count, 0);
    assert_true(c.verdict.random_inputs >= WICK_RANDOM_INPUTS(WICK_EFFORT_FAST));
  }
}

static const wick_compile_options for_digits = {
    .spec = {"ethos-u55-128"}, .calibration = "examples/digits/calibration.npz", .verify = true};

static void verifying_runs_many_samples(wick_context *ctx) {
  wick_compile_result c = wick_run_compiler(ctx, "examples/digits/model.pt2", &for_digits);
  assert_int_equal(c.verdict.samples, 128);
  assert_true(c.verdict.random_inputs >= WICK_VERIFIED_RANDOM_INPUTS);

  WICK_EACH(op, c.assembly.partitions.items[0].tosa->operators)
    if ((*op)->opcode == WICK_TOSA_CONV2D)
      *(int32_t *)(*op)->inputs.items[2]->data += 500;
  wick_verdict verdict = wick_verify_binaries(ctx, &c.assembly, &c.backend, &c.settings->verify);
  assert_non_null(strstr(verdict.failure, "the NPU binary differed from its TOSA"));
}

/* Bisection relies on this. */
static void a_partition_may_start_at_any_node(wick_context *ctx) {
  wick_compile_result c = wick_run_compiler(ctx, "examples/digits/model.pt2", &for_digits);
  WICK_EACH_NODE(node, c.quantized.joint.graph)
    node->placement.starts_partition = true;
  wick_assembly cut = wick_assemble(ctx, &c.quantized.joint, &c.backend, c.settings->assembly);
  assert_true(cut.partitions.count > 3);
  wick_verify_settings verify = c.settings->verify;
  verify.data = wick_open_samples(ctx, &c.quantized.joint, &c.settings->data);
  wick_verdict verdict = wick_verify_binaries(ctx, &cut, &c.backend, &verify);
  assert_null(verdict.failure);
  assert_int_equal(verdict.samples, 128);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      TEST(each_fault_gets_the_cheapest_remedy), TEST(two_faults_are_repaired_apart),
      TEST(a_fault_in_every_step_is_one_repair), TEST(integers_that_overflow_are_no_fault),
      TEST(verifying_runs_many_samples),         TEST(a_partition_may_start_at_any_node),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
