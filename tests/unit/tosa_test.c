/* What the conformance tests cannot see: messages, damaged files, fusion and memory. */
#include <jansson.h>
#include <math.h>
#include <string.h>

#include "formats/flatbuffer_builder.h"
#include "formats/tosa/file.h"
#include "formats/tosa/verify.h"
#include "runtime/flatbuffer.h"
#include "simulator/tosa/step.h"
#include "support.h"

#define ATTRIBUTES(...) (&(wick_tosa_attributes){__VA_ARGS__})

typedef wick_tosa_tensor tensor;

/* x * multiplier / 2^shift */
static tensor *rescale(wick_tosa_graph *g, tensor *x, wick_tosa_dtype dtype, int32_t multiplier,
                       int shift) {
  tensor *inputs[5] = {x};
  inputs[1] = wick_tosa_scalar(g, WICK_TOSA_INT32, multiplier);
  inputs[2] = wick_tosa_scalar(g, WICK_TOSA_INT8, shift);
  inputs[3] = wick_tosa_scalar(g, x->dtype, 0);
  inputs[4] = wick_tosa_scalar(g, dtype, 0);
  return wick_tosa_add(g, WICK_TOSA_RESCALE, ATTRIBUTES(.scale32 = true), dtype, x->shape, inputs,
                       5);
}

/* 3x + bias, on one channel. */
static tensor *convolve(wick_tosa_graph *g, tensor *x, int32_t bias) {
  static const int8_t weight = 3;
  tensor *inputs[5] = {x};
  inputs[1] = wick_tosa_constant(g, WICK_TOSA_INT4, WICK_SHAPE(1, 1, 1, 1), &weight);
  inputs[2] = wick_tosa_scalar(g, WICK_TOSA_INT32, bias);
  inputs[3] = wick_tosa_scalar(g, WICK_TOSA_INT8, 0);
  inputs[4] = wick_tosa_scalar(g, WICK_TOSA_INT4, 0);
  return wick_tosa_add(g, WICK_TOSA_CONV2D, ATTRIBUTES(.stride = {1, 1}, .dilation = {1, 1}),
                       WICK_TOSA_INT32, x->shape, inputs, 5);
}

/* x + relu((3x + 1) / 2), flattened. */
static wick_tosa_graph *residual_block(wick_context *ctx) {
  wick_tosa_graph *g = wick_tosa_graph_new(ctx);
  tensor *x = wick_tosa_input(g, "x", WICK_TOSA_INT8, WICK_SHAPE(1, 1, 4, 1));
  g->stem = "branch";
  tensor *y = rescale(g, convolve(g, x, 1), WICK_TOSA_INT8, 1 << 30, 31);
  y = WICK_TOSA_ADD_OP(g, WICK_TOSA_CLAMP, ATTRIBUTES(.max = 127), y->dtype, y->shape, y);
  g->stem = "join";
  x = rescale(g, x, WICK_TOSA_INT32, 1 << 30, 20);
  y = rescale(g, y, WICK_TOSA_INT32, 1 << 30, 20);
  y = WICK_TOSA_ADD_OP(g, WICK_TOSA_ADD, NULL, y->dtype, y->shape, x, y);
  y = rescale(g, y, WICK_TOSA_INT8, 1 << 30, 40);
  wick_tosa_output(g, WICK_TOSA_ADD_OP(g, WICK_TOSA_RESHAPE, NULL, y->dtype, WICK_SHAPE(4), y,
                                       wick_tosa_shape(g, (int64_t[]){4}, 1)));
  return g;
}

static wick_tosa_executor *check_block(wick_context *ctx, const wick_tosa_graph *g) {
  wick_tosa_executor *e = wick_tosa_prepare(ctx, g, NULL);
  int8_t data[] = {-5, 0, 7, 100}, expected[] = {-5, 1, 18, 127};
  wick_tosa_run(e, (const void *[]){data}, (void *[]){data});
  assert_memory_equal(data, expected, sizeof expected);
  return e;
}

static size_t kernel_calls(const wick_tosa_executor *e) {
  size_t calls = 0;
  for (size_t i = 0; i < e->graph->operators.count; i++)
    calls += e->steps[i].run != NULL;
  return calls;
}

static void chains_are_fused(wick_context *ctx) {
  assert_int_equal(kernel_calls(check_block(ctx, residual_block(ctx))), 2);
}

static void a_tensor_inside_a_chain_can_be_an_output(wick_context *ctx) {
  wick_tosa_graph *g = residual_block(ctx);
  wick_tosa_output(g, wick_tosa_find(g, "branch/conv2d"));
  int8_t data[] = {-5, 0, 7, 100};
  int32_t sums[4], expected[] = {-14, 1, 22, 301};
  wick_tosa_run(wick_tosa_prepare(ctx, g, NULL), (const void *[]){data}, (void *[]){data, sums});
  assert_memory_equal(sums, expected, sizeof expected);
}

static void a_long_chain_takes_two_buffers(wick_context *ctx) {
  wick_tosa_graph *g = wick_tosa_graph_new(ctx);
  tensor *x = wick_tosa_input(g, "x", WICK_TOSA_INT8, WICK_SHAPE(8));
  for (int i = 0; i < 20; i++)
    x = WICK_TOSA_ADD_OP(g, WICK_TOSA_BITWISE_NOT, NULL, x->dtype, x->shape, x);
  wick_tosa_output(g, x);
  const wick_tensor *values = wick_tosa_prepare(ctx, g, NULL)->values;
  assert_ptr_not_equal(values[0].data, values[1].data);
  for (size_t i = 2; i < g->tensors.count; i++)
    assert_ptr_equal(values[i].data, values[i % 2].data);
}

static void names_are_unique_and_pruning_renumbers(wick_context *ctx) {
  wick_tosa_graph *g = wick_tosa_graph_new(ctx);
  tensor *unused = wick_tosa_input(g, "const", WICK_TOSA_INT8, WICK_SHAPE(1));
  tensor *dead = wick_tosa_scalar(g, WICK_TOSA_INT8, 1);
  g->tag = &g;
  tensor *live = wick_tosa_scalar(g, WICK_TOSA_INT8, 2);
  assert_string_equal(dead->name, "const_1");
  wick_tosa_output(g, live);
  wick_tosa_prune(g);
  assert_int_equal(g->operators.count, 1);
  assert_int_equal(live->producer->index, 0);
  assert_ptr_equal(live->producer->tag, &g);
  assert_null(wick_tosa_find(g, "const_1"));
  assert_ptr_equal(wick_tosa_find(g, "const"), unused);
  assert_ptr_equal(g->tensors.items[live->index], live);
}

static void the_builder_aligns_and_leaves_out_null_fields(wick_context *ctx) {
  wick_flat_builder b = {ctx};
  wick_flat_ref bytes = wick_flat_bytes(&b, "abc", 3, 32);
  wick_flat_ref root = WICK_FLAT_TABLE(&b, WICK_FLAT_8(0, 7), WICK_FLAT_REF(1, 0),
                                       WICK_FLAT_64(2, -2), WICK_FLAT_REF(4, bytes));
  wick_bytes file = wick_flat_finish_with_header(&b, root, "TEST", "header", 6);
  assert_memory_equal(file.data + 4, "TESTheader", 10);
  wick_fb fb = {file.data, (uint32_t)file.size};
  wick_fb_table table = wick_fb_root(&fb, "TEST");
  assert_int_equal(wick_fb_u8(&fb, table, 0), 7);
  assert_null(wick_fb_field(&fb, table, 1, 4));
  assert_int_equal(wick_fb_u64(&fb, table, 2), (uint64_t)-2);
  assert_int_equal((wick_fb_field(&fb, table, 2, 8) - file.data) % 8, 0);
  assert_int_equal(wick_fb_list(&fb, table, 4, 1).first % 32, 0);
  assert_false(fb.damaged);
}

static void a_file_reads_back_to_the_same_bytes(wick_context *ctx) {
  wick_bytes first = wick_tosa_write(ctx, residual_block(ctx));
  wick_bytes second = wick_tosa_write(ctx, wick_tosa_read(ctx, first));
  assert_int_equal(first.size, second.size);
  assert_memory_equal(first.data, second.data, first.size);
}

static void operators_may_come_in_any_order(wick_context *ctx) {
  wick_tosa_graph *g = residual_block(ctx);
  wick_tosa_operator **ops = g->operators.items;
  for (size_t i = 0, k = g->operators.count - 1; i < k; i++, k--) {
    wick_tosa_operator *swapped = ops[i];
    ops[i] = ops[k];
    ops[k] = swapped;
  }
  check_block(ctx, wick_tosa_read(ctx, wick_tosa_write(ctx, g)));
}

static void a_cycle_is_refused(wick_context *ctx) {
  wick_tosa_graph *g = residual_block(ctx);
  wick_tosa_find(g, "branch/conv2d")->producer->inputs.items[0] = g->outputs.items[0];
  wick_tosa_read(ctx, wick_tosa_write(ctx, g));
}

static void a_file_over_2_gib_is_refused(wick_context *ctx) {
  wick_tosa_graph *g = wick_tosa_graph_new(ctx);
  wick_tosa_output(g, wick_tosa_constant(g, WICK_TOSA_INT32, WICK_SHAPE(1 << 29), "never read"));
  wick_tosa_write(ctx, g);
}

static void descriptions_show_operators_and_constants(wick_context *ctx) {
  wick_tosa_graph *g = residual_block(ctx);
  assert_non_null(strstr(wick_tosa_describe(ctx, g),
                         "4  \"branch/conv2d\": int32<1x1x4x1> = CONV2D \"x\", [3], [1], [0], [0], "
                         "pad=[0,0,0,0], stride=[1,1], dilation=[1,1], acc_type=int32\n"));
  wick_tosa_rename(g, g->inputs.items[0], "\"\x1b\xff");
  assert_null(strchr(wick_tosa_describe(ctx, g), '\x1b'));

  json_t *root = json_loads(wick_tosa_describe_json(ctx, g), 0, NULL);
  const char *input, *first;
  assert_int_equal(
      json_unpack(root, "{s[{ss}]s[{ss}]}", "inputs", "name", &input, "operators", "op", &first),
      0);
  assert_string_equal(input, "\"\x1b?");
  assert_string_equal(first, "CONV2D");
  json_decref(root);
}

typedef struct trial {
  wick_context *ctx;
  wick_bytes file;
} trial;

static void load_and_run(void *argument) {
  const trial *t = argument;
  wick_tosa_graph *g = wick_tosa_read(t->ctx, t->file);
  wick_tosa_executor *e = wick_tosa_prepare(t->ctx, g, NULL);
  int64_t data[16] = {0};
  if (g->inputs.count == 1 && g->outputs.count == 1)
    wick_tosa_run(e, (const void *[]){data}, (void *[]){data});
}

static wick_status try_file(wick_bytes file, size_t failing_allocation) {
  trial t = {wick_context_create(NULL, NULL), file};
  if (failing_allocation)
    wick_fail_allocation(t.ctx, failing_allocation);
  wick_status status = wick_try(t.ctx, load_and_run, &t);
  wick_context_destroy(t.ctx);
  return status;
}

static void no_damage_crashes(wick_context *ctx) {
  wick_bytes file = wick_tosa_write(ctx, residual_block(ctx));
  uint8_t *copy = wick_duplicate(ctx, file.data, file.size);
  uint64_t seed = 1;
  /* The last bytes are padding and the block's name, which nothing reads. */
  for (size_t size = 0; size < file.size - 16; size++) {
    assert_int_equal(try_file((wick_bytes){file.data, size}, 0), WICK_BAD_INPUT);
    copy[size] ^= (uint8_t)(1 << next_random(&seed) % 8);
    assert_in_range(try_file((wick_bytes){copy, file.size}, 0), WICK_OK, WICK_UNSUPPORTED);
    copy[size] = file.data[size];
  }
}

static void any_allocation_may_fail(wick_context *ctx) {
  wick_bytes file = wick_tosa_write(ctx, residual_block(ctx));
  size_t countdown = 1;
  while (try_file(file, countdown) == WICK_NO_MEMORY)
    countdown++;
  assert_true(countdown > 100);
  assert_int_equal(try_file(file, countdown), WICK_OK);
}

static void a_rule_names_its_operator(wick_context *ctx) {
  wick_tosa_graph *g = residual_block(ctx);
  wick_tosa_find(g, "branch/conv2d")->producer->attributes.stride[1] = 2;
  wick_tosa_verify(ctx, g);
}

static void verify_add(wick_context *ctx, wick_tosa_dtype dtype, wick_shape shape) {
  wick_tosa_graph *g = wick_tosa_graph_new(ctx);
  tensor *x = wick_tosa_input(g, "x", dtype, shape);
  WICK_TOSA_ADD_OP(g, WICK_TOSA_ADD, NULL, dtype, shape, x, x);
  wick_tosa_verify(ctx, g);
}

static void narrow_addition_is_invalid(wick_context *ctx) {
  verify_add(ctx, WICK_TOSA_INT8, WICK_SHAPE(2));
}

static void rank_7_is_invalid(wick_context *ctx) {
  verify_add(ctx, WICK_TOSA_INT32, WICK_SHAPE(1, 1, 1, 1, 1, 1, 2));
}

static void an_empty_tensor_is_invalid(wick_context *ctx) {
  verify_add(ctx, WICK_TOSA_INT32, WICK_SHAPE(2, 0));
}

static void int4_has_no_minus_8(wick_context *ctx) {
  wick_tosa_graph *g = wick_tosa_graph_new(ctx);
  wick_tosa_scalar(g, WICK_TOSA_INT4, -8);
  wick_tosa_verify(ctx, g);
}

/* The first element of `result`, in a graph without inputs. */
static double evaluate(wick_tosa_graph *g, tensor *result) {
  wick_tosa_output(g, result);
  wick_tensor value = wick_tensor_new(g->ctx, wick_tosa_storage(result->dtype), result->shape);
  wick_tosa_run(wick_tosa_prepare(g->ctx, g, NULL), NULL, &value.data);
  return wick_tensor_get(&value, 0);
}

static double binary(wick_context *ctx, wick_tosa_opcode opcode, wick_tosa_dtype dtype, double a,
                     double b) {
  wick_tosa_graph *g = wick_tosa_graph_new(ctx);
  tensor *x = wick_tosa_scalar(g, dtype, a), *y = wick_tosa_scalar(g, dtype, b);
  return evaluate(g, WICK_TOSA_ADD_OP(g, opcode, NULL, dtype, x->shape, x, y));
}

static void add_overflows(wick_context *ctx) {
  binary(ctx, WICK_TOSA_ADD, WICK_TOSA_INT32, INT32_MAX, 1);
}

static void intdiv_by_zero(wick_context *ctx) {
  binary(ctx, WICK_TOSA_INTDIV, WICK_TOSA_INT32, 1, 0);
}

static void intdiv_overflows(wick_context *ctx) {
  binary(ctx, WICK_TOSA_INTDIV, WICK_TOSA_INT32, INT32_MIN, -1);
}

static void a_shift_is_too_long(wick_context *ctx) {
  binary(ctx, WICK_TOSA_LOGICAL_LEFT_SHIFT, WICK_TOSA_INT8, 1, 8);
}

static void pow_of_a_negative_base(wick_context *ctx) {
  binary(ctx, WICK_TOSA_POW, WICK_TOSA_FP32, -2, 2);
}

static void nan_is_cast(wick_context *ctx) {
  wick_tosa_graph *g = wick_tosa_graph_new(ctx);
  tensor *x = wick_tosa_scalar(g, WICK_TOSA_FP32, NAN);
  evaluate(g, WICK_TOSA_ADD_OP(g, WICK_TOSA_CAST, NULL, WICK_TOSA_INT8, x->shape, x));
}

static void a_reduction_overflows(wick_context *ctx) {
  wick_tosa_graph *g = wick_tosa_graph_new(ctx);
  tensor *x = wick_tosa_constant(g, WICK_TOSA_INT32, WICK_SHAPE(2), (int32_t[]){INT32_MIN, -1});
  evaluate(g, WICK_TOSA_ADD_OP(g, WICK_TOSA_REDUCE_SUM, NULL, x->dtype, WICK_SHAPE(1), x));
}

static void scatter(wick_context *ctx, int32_t first, int32_t second) {
  wick_tosa_graph *g = wick_tosa_graph_new(ctx);
  tensor *x = wick_tosa_constant(g, WICK_TOSA_INT8, WICK_SHAPE(1, 2, 1), "ab");
  tensor *at = wick_tosa_constant(g, WICK_TOSA_INT32, WICK_SHAPE(1, 2), (int32_t[]){first, second});
  evaluate(g, WICK_TOSA_ADD_OP(g, WICK_TOSA_SCATTER, NULL, x->dtype, x->shape, x, at, x));
}

static void an_index_is_out_of_range(wick_context *ctx) {
  scatter(ctx, 0, 2);
}

static void an_index_repeats(wick_context *ctx) {
  scatter(ctx, 1, 1);
}

/* Some int8 would overflow these, so they cannot be fused and each run is checked. */
static double risky_layer(wick_context *ctx, int8_t value, int32_t bias, int shift) {
  wick_tosa_graph *g = wick_tosa_graph_new(ctx);
  tensor *x = wick_tosa_constant(g, WICK_TOSA_INT8, WICK_SHAPE(1, 1, 1, 1), &value);
  return evaluate(g, rescale(g, convolve(g, x, bias), WICK_TOSA_INT32, 1 << 8, shift));
}

static void risky_layers_run_on_safe_inputs(wick_context *ctx) {
  assert_true(risky_layer(ctx, 1, INT32_MAX - 3, 32) == 128);
  assert_true(risky_layer(ctx, 42, 1, 8) == 127);
}

static void a_convolution_overflows(wick_context *ctx) {
  risky_layer(ctx, 2, INT32_MAX - 3, 32);
}

static void a_rescale_overflows(wick_context *ctx) {
  risky_layer(ctx, 42, 2, 8);
}

static void a_quantized_addition_overflows(wick_context *ctx) {
  wick_tosa_graph *g = wick_tosa_graph_new(ctx);
  tensor *x = wick_tosa_scalar(g, WICK_TOSA_INT8, -128);
  tensor *a = rescale(g, x, WICK_TOSA_INT32, INT32_MAX, 8);
  tensor *b = rescale(g, x, WICK_TOSA_INT32, INT32_MAX, 8);
  tensor *sum = WICK_TOSA_ADD_OP(g, WICK_TOSA_ADD, NULL, a->dtype, a->shape, a, b);
  evaluate(g, rescale(g, sum, WICK_TOSA_INT8, 1 << 30, 31));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      TEST(chains_are_fused),
      TEST(a_tensor_inside_a_chain_can_be_an_output),
      TEST(a_long_chain_takes_two_buffers),
      TEST(names_are_unique_and_pruning_renumbers),
      TEST(the_builder_aligns_and_leaves_out_null_fields),
      TEST(a_file_reads_back_to_the_same_bytes),
      TEST(operators_may_come_in_any_order),
      TEST_FAILS(a_cycle_is_refused, "depends on itself"),
      TEST_FAILS(a_file_over_2_gib_is_refused, "holds at most 2 GiB"),
      TEST(descriptions_show_operators_and_constants),
      TEST(no_damage_crashes),
      TEST(any_allocation_may_fail),
      TEST_FAILS(a_rule_names_its_operator,
                 "operator 4, CONV2D 'branch/conv2d', is invalid: its stride of 2 leaves 1 of"),
      TEST_FAILS(narrow_addition_is_invalid, "no form of it from (int8, int8) to int8"),
      TEST_FAILS(rank_7_is_invalid, "'x' has rank 7, and level 8K allows 6"),
      TEST_FAILS(an_empty_tensor_is_invalid, "'x' is empty"),
      TEST_FAILS(int4_has_no_minus_8, "-8, outside -7 to 7"),
      TEST_FAILS(add_overflows,
                 "ADD 'add', has no defined result for this input: a result, 2147483648"),
      TEST_FAILS(intdiv_by_zero, "a divisor is 0"),
      TEST_FAILS(intdiv_overflows, "a result, 2147483648"),
      TEST_FAILS(a_shift_is_too_long, "a shift, 8, is outside 0 to 7"),
      TEST_FAILS(pow_of_a_negative_base, "-2 to the power of 2"),
      TEST_FAILS(nan_is_cast, "no integer stands for NaN"),
      TEST_FAILS(a_reduction_overflows, "a sum, -2147483649, does not fit int32"),
      TEST_FAILS(an_index_is_out_of_range, "index 2 is outside 0 to 1"),
      TEST_FAILS(an_index_repeats, "index 1 comes twice"),
      TEST(risky_layers_run_on_safe_inputs),
      TEST_FAILS(a_convolution_overflows, "a sum, 2147483650, does not fit int32"),
      TEST_FAILS(a_rescale_overflows, "128 is too large to scale by 256 / 2^8"),
      TEST_FAILS(a_quantized_addition_overflows, "-2147483646 is too large to scale"),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
