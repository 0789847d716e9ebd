/* Emitted programs against the graph evaluator, which gives every value memory of its own. */
#include "support.h"

#include <string.h>

#include "base/text.h"
#include "compiler/emit/steps.h"
#include "compiler/ir/evaluate.h"
#include "compiler/ir/ops/ops.h"
#include "compiler/ir/text.h"
#include "compiler/passes/pass.h"
#include "compiler/targets.h"
#include "simulator/program/engine.h"

enum { LENGTH = 6, CALLS = 4, PROGRAMS = 400 };
static const wick_type row = {WICK_I32, {1, {LENGTH}}}, one_index = {WICK_I32, {1, {1}}};

typedef struct generator {
  wick_builder b;
  uint64_t *seed;
  wick_nodes rows;
  int depth;
} generator;

static uint32_t below(const generator *g, size_t limit) {
  return next_random(g->seed) % limit;
}

static wick_tensor random_row(wick_context *ctx, uint64_t *seed) {
  wick_tensor tensor = wick_tensor_new(ctx, row.dtype, row.shape);
  for (int i = 0; i < LENGTH; i++)
    wick_tensor_set_int(&tensor, i, next_random(seed) % 1000);
  return tensor;
}

/* Favours recent values, so that chains form and values die. */
static wick_node *pick(const generator *g) {
  size_t reach = below(g, 2) ? WICK_MIN(g->rows.count, 2) : g->rows.count;
  return g->rows.items[g->rows.count - 1 - below(g, reach)];
}

/* From -length up to length - 1. */
static wick_node *random_index(generator *g, int length) {
  wick_node *first = wick_slice(&g->b, pick(g), 0, 0, 1);
  wick_node *within = wick_with_scalar(&g->b, &wick_op_remainder, first, 2 * length);
  return below(g, 3) ? wick_with_scalar(&g->b, &wick_op_sub, within, length)
                     : wick_filled(&g->b, one_index, (int)below(g, 2 * length) - length);
}

static wick_node *random_put(generator *g) {
  wick_shape shape = below(g, 2) ? WICK_SHAPE(2, LENGTH / 2) : row.shape;
  int axis = (int)below(g, shape.rank);
  wick_node *index = random_index(g, (int)shape.dims[axis]);
  wick_node *part = wick_slice(&g->b, wick_reshape(&g->b, pick(g), shape), axis, 1, 1);
  wick_node *whole = wick_reshape(&g->b, pick(g), shape);
  return wick_reshape(&g->b, wick_put(&g->b, whole, index, part, axis, false), row.shape);
}

static void grow(generator *g, uint32_t count);

/* Takes a counter if `counts`, and three rows. It gives the counter plus one, and two rows. */
static wick_graph *random_body(const generator *outer, bool counts) {
  generator g = {wick_builder_at_end(wick_graph_new(outer->b.ctx)), outer->seed,
                 .depth = outer->depth + 1};
  wick_node *counter = counts ? wick_input(&g.b, "i", one_index) : NULL;
  for (int i = 0; i < 3; i++)
    WICK_PUSH(g.b.ctx, &g.rows, wick_input(&g.b, "x", row));
  grow(&g, below(&g, 5));
  if (counts)
    wick_output(&g.b, "i", wick_with_scalar(&g.b, &wick_op_add, counter, 1));
  for (int i = 0; i < 2; i++)
    wick_output(&g.b, "y", pick(&g));
  return g.b.graph;
}

static wick_graph *counts_to(wick_context *ctx, int limit) {
  wick_builder b = wick_builder_at_end(wick_graph_new(ctx));
  wick_node *counter = wick_input(&b, "i", one_index);
  for (int i = 0; i < 3; i++)
    wick_input(&b, "x", row);
  wick_output(&b, "more", wick_with_scalar(&b, &wick_op_lt, counter, limit));
  return b.graph;
}

static wick_node *random_control(generator *g, bool loops) {
  wick_node *operands[4] = {random_index(g, 2)};
  if (!loops)
    operands[0] = wick_with_scalar(&g->b, &wick_op_lt, operands[0], 0);
  for (int i = 1; i < 4; i++)
    operands[i] = pick(g);
  wick_attrs attrs = {.body = random_body(g, loops)};
  attrs.other = loops ? counts_to(g->b.ctx, 1) : random_body(g, false);
  wick_node *tuple = wick_build(&g->b, loops ? &wick_op_while : &wick_op_cond, operands, 4, &attrs);
  wick_node *first = wick_result(&g->b, tuple, loops, row);
  WICK_PUSH(g->b.ctx, &g->rows, first);
  return wick_result(&g->b, tuple, loops + 1, row);
}

static wick_node *random_value(generator *g) {
  wick_builder *b = &g->b;
  wick_node *x = pick(g), *y = pick(g);
  switch (below(g, g->depth < 2 ? 11 : 9)) {
  case 0: return wick_binary(b, &wick_op_xor, x, y);
  case 1: return wick_with_scalar(b, &wick_op_add, x, 7);
  case 2: return wick_binary(b, &wick_op_xor, x, wick_slice(b, y, 0, 2, 1));
  case 3: return wick_flip(b, x, 0);
  case 4: return wick_slice(b, wick_concat(b, WICK_OPERANDS(x, y), 0), 0, 2, LENGTH);
  case 5: return below(g, 2) ? wick_copy(b, x) : wick_constant(b, random_row(b->ctx, g->seed));
  case 6: return wick_cast(b, wick_cast(b, x, WICK_I64), WICK_I32);
  case 7:
  case 8: return random_put(g);
  default: return random_control(g, below(g, 2));
  }
}

static void grow(generator *g, uint32_t count) {
  while (count--) {
    wick_node *value = random_value(g);
    WICK_PUSH(g->b.ctx, &g->rows, value);
  }
}

static wick_graph *cpu_graph(wick_context *ctx) {
  wick_graph *graph = wick_graph_new(ctx);
  graph->target = wick_target_named(ctx, "cpu");
  return graph;
}

static wick_graph *random_program(wick_context *ctx, uint64_t *seed) {
  generator g = {wick_builder_at_end(cpu_graph(ctx)), seed};
  WICK_PUSH(ctx, &g.rows, wick_input(&g.b, "x", row));
  WICK_PUSH(ctx, &g.rows, wick_input(&g.b, "y", row));
  uint32_t states = below(&g, 4);
  for (uint32_t i = 0; i < states; i++)
    WICK_PUSH(ctx, &g.rows, wick_state(&g.b, wick_format(ctx, "s%u", i), random_row(ctx, seed)));
  grow(&g, below(&g, 10));
  for (uint32_t i = 1 + below(&g, 2); i < 2 + states; i++)
    wick_write_back(&g.b, g.rows.items[i], pick(&g));
  for (uint32_t i = 0, count = 1 + below(&g, 3); i < count; i++)
    wick_output(&g.b, wick_format(ctx, "output_%u", i), pick(&g));
  wick_sweep(g.b.graph);
  return g.b.graph;
}

static wick_memory_plan plan_of(wick_context *ctx, wick_graph *graph) {
  wick_module host = wick_module_of(ctx, graph, (wick_signature){0});
  return wick_plan_memory(ctx, &host);
}

static const wick_contents *emit(wick_context *ctx, wick_graph *graph) {
  wick_module host = wick_module_of(ctx, graph, (wick_signature){0});
  wick_emitted emitted =
      wick_container_pte.write(ctx, &host, &(wick_compile_spec){"cpu"}, (wick_bytes){0});
  return wick_read_contents(ctx, "test.pte", emitted.program, NULL);
}

static void check_random_program(wick_context *ctx, uint64_t number, bool reinplace) {
  uint64_t seed = number, same_seed = number;
  wick_evaluator *evaluator = wick_evaluator_new(ctx, random_program(ctx, &seed));
  wick_graph *graph = random_program(ctx, &same_seed);
  if (reinplace)
    wick_run_pass(graph, &wick_pass_reinplace);
  wick_engine *engine = wick_engine_load(ctx, emit(ctx, graph), NULL);

  for (int call = 0; call < CALLS; call++) {
    wick_tensor inputs[2];
    for (size_t i = 0; i < WICK_COUNT(inputs); i++)
      inputs[i] = random_row(ctx, &seed);
    const wick_tensor *actual = wick_engine_run(engine, inputs);
    const wick_tensor *expected = wick_evaluate(evaluator, inputs, NULL, NULL);
    for (size_t i = 0; i < graph->outputs.count; i++)
      if (memcmp(actual[i].data, expected[i].data, wick_type_bytes(row)) != 0)
        fail_msg("program %d, call %d, output %zu:\n%s", (int)number, call, i,
                 wick_graph_text(ctx, graph, (wick_print_options){0}));
  }
}

static void random_programs_compute_what_their_graphs_do(wick_context *ctx) {
  for (int i = 0; i < 2 * PROGRAMS; i++) {
    wick_context *scratch = wick_context_child(ctx);
    check_random_program(scratch, i / 2, i % 2);
    wick_context_destroy(scratch);
  }
}

static size_t calls_of(const wick_contents *contents, const char *name) {
  WICK_EACH(used, contents->operators)
    if (wick_same(used->name, name))
      return used->calls;
  return 0;
}

static void new_state_is_computed_where_it_is_kept(wick_context *ctx) {
  wick_builder b = wick_builder_at_end(cpu_graph(ctx));
  wick_node *x = wick_input(&b, "x", row);
  wick_node *total = wick_state(&b, "total", random_row(ctx, &(uint64_t){1}));
  wick_node *history = wick_state(&b, "history", random_row(ctx, &(uint64_t){2}));
  wick_node *window = wick_concat(&b, WICK_OPERANDS(history, x), 0);
  wick_write_back(&b, history, wick_slice(&b, window, 0, 1, LENGTH));
  wick_write_back(&b, total, wick_add(&b, total, x));
  wick_output(&b, "output_0", window);
  assert_int_equal(calls_of(emit(ctx, b.graph), "aten::copy_"), 0);

  wick_memory_plan plan = plan_of(ctx, b.graph);
  assert_int_equal(plan.state_bytes, 2 * wick_type_bytes(row));
  assert_int_equal(plan.arena_bytes, 5 * wick_type_bytes(row));
  assert_ptr_equal(plan.at_peak.items[0]->node, window);
}

static void views_and_elementwise_steps_take_no_memory(wick_context *ctx) {
  wick_builder b = wick_builder_at_end(cpu_graph(ctx));
  wick_node *x = wick_unary(&b, &wick_op_abs, wick_input(&b, "x", row));
  wick_output(&b, "output_0", wick_unary(&b, &wick_op_neg, wick_reshape(&b, x, WICK_SHAPE(2, 3))));
  assert_int_equal(plan_of(ctx, b.graph).arena_bytes, wick_type_bytes(row));
  assert_int_equal(emit(ctx, b.graph)->instruction_count, 2);
}

static void an_early_put_in_place_is_caught(wick_context *ctx) {
  wick_builder b = wick_builder_at_end(cpu_graph(ctx));
  wick_node *old = wick_flip(&b, wick_input(&b, "x", row), 0),
            *zero = wick_filled(&b, one_index, 0);
  wick_node *put = wick_put(&b, old, zero, zero, 0, false);
  put->attrs.in_place = true;
  wick_output(&b, "output_0", wick_add(&b, old, put));
  emit(ctx, b.graph);
}

/* Like a network's: most values are read at once, and some much later. */
static uint64_t random_buffers(wick_context *ctx, uint64_t *seed, wick_buffer *buffers,
                               size_t count) {
  uint64_t *live = WICK_NEW(ctx, uint64_t, count + 20), bound = 0;
  for (size_t i = 0; i < count; i++) {
    size_t life = next_random(seed) % 4 ? 1 : 2 + next_random(seed) % 12;
    uint64_t size = (uint64_t)(1 + next_random(seed) % 16) << next_random(seed) % 6;
    buffers[i] = (wick_buffer){.size = size, .first = i, .last = i + life};
    for (size_t step = i; step <= i + life; step++) {
      live[step] += size;
      bound = WICK_MAX(bound, live[step]);
    }
  }
  return bound;
}

static void placed_buffers_never_overlap_and_end_near_the_bound(wick_context *ctx) {
  for (uint64_t trial = 0; trial < 200; trial++) {
    uint64_t seed = trial;
    size_t count = trial ? 2 + next_random(&seed) % 120 : 5000;
    wick_buffer *buffers = WICK_NEW(ctx, wick_buffer, count);
    uint64_t bound = random_buffers(ctx, &seed, buffers, count);
    uint64_t arena = wick_allocate_buffers(ctx, buffers, count, bound);
    assert_in_range(arena, bound, bound + bound / 20);
    for (const wick_buffer *a = buffers; a < buffers + count; a++) {
      assert_true(a->offset + a->size <= arena);
      for (const wick_buffer *b = a + 1; b < buffers + count && b->first <= a->last; b++)
        assert_true(a->offset + a->size <= b->offset || b->offset + b->size <= a->offset);
    }
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      TEST(random_programs_compute_what_their_graphs_do),
      TEST(new_state_is_computed_where_it_is_kept),
      TEST(views_and_elementwise_steps_take_no_memory),
      TEST_FAILS(an_early_put_in_place_is_caught, "read after a put has overwritten it"),
      TEST(placed_buffers_never_overlap_and_end_near_the_bound),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
