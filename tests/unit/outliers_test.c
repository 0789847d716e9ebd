/* The edits for a transformer's outliers change no output, whatever else the model does. */
#include <math.h>

#include "base/text.h"
#include "compiler/edit/neurons.h"
#include "compiler/edit/rotation.h"
#include "compiler/ir/equivalence.h"
#include "compiler/ir/evaluate.h"
#include "compiler/ir/matrices.h"
#include "compiler/ir/ops/ops.h"
#include "compiler/ir/text.h"
#include "compiler/quantize/overrides.h"
#include "compiler/targets.h"
#include "support.h"

static void rotations_are_orthogonal_and_even(wick_context *ctx) {
  static const int64_t sizes_and_orders[][2] = {{8, 8},     {36, 12},   {72, 72},  {100, 20},
                                                {384, 384}, {576, 576}, {896, 896}};
  for (size_t i = 0; i < 2 * WICK_COUNT(sizes_and_orders); i++) {
    int64_t size = sizes_and_orders[i / 2][0], order = sizes_and_orders[i / 2][1];
    bool keeps_means = i % 2;
    assert_int_equal(wick_hadamard_order(size), order);
    wick_tensor q = wick_hadamard_rotation(ctx, size, keeps_means);
    wick_tensor product = wick_multiply_matrices(ctx, wick_transposed(ctx, q), q);
    for (int64_t column = 0; column < size; column++) {
      double sum = 0;
      for (int64_t row = 0, at = column; row < size; row++, at += size) {
        assert_true(fabs(wick_tensor_get(&product, at) - (row == column)) < 1e-4);
        assert_true(fabs(wick_tensor_get(&q, at)) * sqrt((double)order) <
                    (keeps_means ? 3 : 1.001));
        sum += wick_tensor_get(&q, at);
      }
      assert_true(!keeps_means || fabs(sum - 1) < 1e-4);
    }
  }
}

/* ---- Random streams ---- */

enum { WIDTH = 24, ROWS = 4, VOCABULARY = 400, SEEDS = 300 };

typedef struct writer {
  wick_builder b;
  uint64_t seed;
  bool is_plain; /* every block has only layers at its two ends */
} writer;

static int pick(writer *w, int count) {
  return (int)(next_random(&w->seed) % (uint32_t)count);
}

static wick_node *weights(writer *w, wick_shape shape) {
  wick_tensor tensor = wick_tensor_new(w->b.ctx, WICK_F32, shape);
  wick_fill_randomly(&tensor, next_random(&w->seed));
  return wick_constant(&w->b, tensor);
}

static wick_node *layer(writer *w, wick_node *x, int64_t outputs) {
  wick_node *weight = weights(w, WICK_SHAPE(outputs, wick_dim(x, -1)));
  return wick_linear(&w->b, x, weight, weights(w, WICK_SHAPE(outputs)));
}

static wick_node *norm(writer *w, wick_node *x) {
  wick_attrs attrs = {.axes = WICK_AXIS(wick_rank(x) - 1), .epsilon = 0.01};
  x = wick_build(&w->b, pick(w, 2) ? &wick_op_normalize : &wick_op_rms_normalize, &x, 1, &attrs);
  if (pick(w, 4))
    x = wick_mul(&w->b, x, weights(w, WICK_SHAPE(pick(w, 4) ? WIDTH : 1)));
  if (pick(w, 2))
    x = wick_reshape(&w->b, x, WICK_SHAPE(wick_size(x) / WIDTH, WIDTH));
  return pick(w, 2) ? wick_add(&w->b, x, weights(w, WICK_SHAPE(WIDTH))) : x;
}

static wick_node *block(writer *w, wick_node *x) {
  wick_builder *b = &w->b;
  wick_node *n = norm(w, x);
  switch (pick(w, w->is_plain ? 5 : 12)) {
  case 0: return wick_add(b, x, layer(w, n, WIDTH));
  case 1: x = wick_mul(b, x, weights(w, WICK_SHAPE(ROWS, 1))); break;
  case 2: x = wick_sub(b, x, weights(w, WICK_SHAPE(ROWS, WIDTH))); break;
  case 3: x = wick_add(b, x, wick_slice(b, x, 1, 2, 1)); break;
  case 5: x = wick_add(b, x, n); break;
  case 6: x = wick_add(b, x, wick_mul(b, x, weights(w, WICK_SHAPE(WIDTH)))); break;
  case 7: x = wick_add(b, x, wick_unary(b, &wick_op_tanh, n)); break;
  case 8: x = wick_add(b, x, layer(w, x, WIDTH)); break;
  case 9: wick_output(b, wick_format(b->ctx, "hidden_%zu", x->id), x); break;
  case 10: x = wick_with_scalar(b, &wick_op_add, x, 0.5); break;
  case 11: x = wick_add(b, x, wick_flip(b, x, 2)); break;
  default: break;
  }
  return wick_add(b, x, layer(w, wick_unary(b, &wick_op_tanh, layer(w, n, 5)), WIDTH));
}

typedef enum source { FROM_INPUT, FROM_TABLE, FROM_TIED_TABLE, SOURCES } source;

static void write_model(writer *w, source from) {
  wick_builder *b = &w->b;
  wick_node *table = weights(w, WICK_SHAPE(VOCABULARY, WIDTH)), *x;
  if (from == FROM_INPUT)
    x = wick_input(b, "x", (wick_type){WICK_F32, WICK_SHAPE(ROWS, WIDTH)});
  else
    x = wick_take(b, table, wick_input(b, "ids", (wick_type){WICK_I32, WICK_SHAPE(ROWS)}), 0);
  x = wick_raise_rank(b, x, 3);
  for (int i = 0; i < 4; i++)
    x = block(w, x);
  x = norm(w, x);
  wick_output(b, "y", from == FROM_TIED_TABLE ? wick_linear(b, x, table, NULL) : layer(w, x, 7));
}

static int count_added_layers(const wick_graph *graph) {
  int count = 0;
  WICK_EACH_NODE(node, graph)
    count += WICK_IS(node, linear) && node->origin && node->origin->op == wick_rotation_op;
  return count;
}

static void streams_keep_their_function(wick_context *parent) {
  static const int layers_at_ends[SOURCES] = {[FROM_INPUT] = 1, [FROM_TIED_TABLE] = 2};
  int with_inner_layers = 0;
  for (int seed = 0; seed < SEEDS; seed++) {
    wick_context *ctx = wick_context_child(parent);
    writer w = {wick_builder_at_end(wick_graph_new(ctx)), (uint64_t)seed, seed % 4 == 0};
    wick_graph *graph = w.b.graph;
    graph->target = wick_target_named(ctx, "ethos-u85-256");
    write_model(&w, (source)(seed % SOURCES));
    wick_rewrite(graph, wick_fold_rule);
    wick_sweep(graph);
    const wick_graph *before = wick_clone(ctx, graph, NULL);
    wick_rotate_streams(graph);
    wick_verify(graph, "the rotation");
    wick_check_equivalent(ctx, before, graph, 1);
    if (w.is_plain)
      assert_int_equal(count_added_layers(graph), layers_at_ends[seed % SOURCES]);
    with_inner_layers += count_added_layers(graph) > layers_at_ends[seed % SOURCES];
    wick_context_destroy(ctx);
  }
  assert_true(with_inner_layers > SEEDS / 10);
}

/* A gated layer: tanh(x U') * gains * (x G'), perhaps with another reader of its neurons. */
static void split_neurons_keep_their_function(wick_context *ctx) {
  for (int is_shared = 0; is_shared < 2; is_shared++) {
    writer w = {wick_builder_at_end(wick_graph_new(ctx))};
    wick_builder *b = &w.b;
    wick_node *x = wick_input(b, "x", (wick_type){WICK_F32, WICK_SHAPE(2, ROWS, WIDTH)});
    wick_node *up = wick_unary(b, &wick_op_tanh, layer(&w, x, 10));
    up = wick_mul(b, up, weights(&w, WICK_SHAPE(1, ROWS, 10)));
    wick_node *hidden = wick_mul(b, up, layer(&w, x, 10));
    hidden = wick_add(b, hidden, wick_slice(b, x, 2, 0, 1));
    wick_node *down = layer(&w, wick_reshape(b, hidden, WICK_SHAPE(2 * ROWS, 10)), 3);
    wick_output(b, "y", down);
    if (is_shared)
      wick_output(b, "up", up);
    const wick_graph *before = wick_clone(ctx, b->graph, NULL);
    assert_int_equal(wick_reads_neurons(ctx, b->graph, down), !is_shared);
    wick_split_neurons(b->graph, down, &(wick_edit){.count = 2, .channels = (uint32_t[]){7, 0}});
    assert_int_equal(down->erased, !is_shared);
    wick_sweep(b->graph);
    wick_check_equivalent(ctx, before, b->graph, 1);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      TEST(rotations_are_orthogonal_and_even),
      TEST(streams_keep_their_function),
      TEST(split_neurons_keep_their_function),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
