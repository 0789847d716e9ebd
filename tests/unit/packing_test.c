/* A packed convolution or transpose gives the very integers of the plain one. */
#include "compiler/lower/packing.h"

#include "compiler/lower/partition.h"
#include "compiler/quantize/weights.h"
#include "compiler/targets.h"
#include "simulator/tosa/executor.h"
#include "support.h"

static int64_t between(uint64_t *seed, int64_t low, int64_t high) {
  return low + next_random(seed) % (high - low + 1);
}

static wick_node *quantized_input(wick_builder *b, uint64_t *seed, wick_shape shape) {
  b->graph->target = wick_target_named(b->ctx, "tosa-int");
  b->placement = WICK_ACCEPTED;
  wick_node *x = wick_input(b, "x", (wick_type){WICK_F32, shape});
  x->quant = between(seed, 0, 2) ? (wick_quant){WICK_I8, 0.01F, (int32_t)between(seed, -100, 100)}
                                 : (wick_quant){WICK_I16, 0.0001F};
  return x;
}

static wick_node *random_constant(wick_builder *b, uint64_t *seed, wick_shape shape) {
  wick_tensor tensor = wick_tensor_new(b->ctx, WICK_F32, shape);
  wick_fill_randomly(&tensor, next_random(seed));
  return wick_constant(b, tensor);
}

static const void *run(wick_context *ctx, const wick_graph *graph, const void *input) {
  const wick_tosa_graph *tosa = wick_partition_graph(ctx, graph, 0, 0).partitions.items[0].tosa;
  void *output = wick_alloc(ctx, (size_t)wick_size(graph->outputs.items[0]), sizeof(int16_t));
  wick_tosa_run(wick_tosa_prepare(ctx, tosa, NULL), &input, &output);
  return output;
}

/* Returns how many packings there were to try. */
static int compare_packings(wick_graph *graph, wick_node *node, uint64_t *seed) {
  size_t size = (size_t)wick_size(graph->inputs.items[0]) * sizeof(int16_t);
  uint8_t *input = wick_alloc(graph->ctx, size, 1);
  for (size_t i = 0; i < size; i++)
    input[i] = (uint8_t)next_random(seed);
  const void *plain = run(graph->ctx, graph, input);
  int tried = 0;
  for (node->packing = 2; node->packing <= 16 && wick_few_channels(node); node->packing++)
    if (wick_can_pack(node, node->packing)) {
      assert_memory_equal(run(graph->ctx, graph, input), plain,
                          (size_t)wick_size(node) * sizeof(int16_t));
      tried++;
    }
  return tried;
}

static void convolutions(wick_context *ctx) {
  uint64_t seed = 1;
  int tried = 0;
  for (int trial = 0; trial < 150; trial++) {
    wick_builder b = wick_builder_at_end(wick_graph_new(ctx));
    int64_t channels = between(&seed, 1, 4), outputs = between(&seed, 1, 5);
    wick_attrs attrs = {.nhwc = true};
    wick_window *w = &attrs.window;
    for (int i = 0; i < 2; i++) {
      w->kernel[i] = between(&seed, 1, 4);
      w->stride[i] = between(&seed, 1, 3);
      w->dilation[i] = between(&seed, 1, 2);
      w->before[i] = between(&seed, 0, (w->kernel[i] - 1) * w->dilation[i]);
      w->after[i] = (w->kernel[i] - 1) * w->dilation[i] - w->before[i] + between(&seed, 0, 3) / 3;
    }
    int64_t width = 2 * between(&seed, 2, 12);
    wick_node *x = quantized_input(&b, &seed, WICK_SHAPE(1, 5, width, channels));
    wick_node *weight =
        random_constant(&b, &seed, WICK_SHAPE(outputs, channels, w->kernel[0], w->kernel[1]));
    wick_node *bias = random_constant(&b, &seed, WICK_SHAPE(outputs));
    wick_node *conv = wick_convolve(&b, &wick_op_conv, x, weight, bias, &attrs);
    wick_node *clamp = wick_clamp(&b, conv, -1, 2);
    conv->quant = clamp->quant = (wick_quant){x->quant.dtype, 4 * x->quant.scale};
    conv->weights =
        wick_quantize_weights(ctx, conv, (wick_weight_format){.bits = 8}, (wick_moments){0});
    wick_output(&b, "y", clamp);
    tried += compare_packings(b.graph, conv, &seed);
  }
  assert_in_range(tried, 200, 2000);
}

static void transposes(wick_context *ctx) {
  uint64_t seed = 2;
  int tried = 0;
  for (int trial = 0; trial < 40; trial++) {
    wick_builder b = wick_builder_at_end(wick_graph_new(ctx));
    wick_shape shape = WICK_SHAPE(1, between(&seed, 2, 4), 4, 8);
    shape.dims[2] *= between(&seed, 1, 3);
    wick_node *x =
        quantized_input(&b, &seed, trial % 2 ? shape : wick_permuted(shape, WICK_TO_NHWC));
    wick_node *permute = wick_permute(&b, x, trial % 2 ? WICK_TO_NHWC : WICK_TO_NCHW);
    permute->quant = x->quant;
    wick_output(&b, "y", permute);
    tried += compare_packings(b.graph, permute, &seed);
  }
  assert_in_range(tried, 160, 2000);
}

int main(void) {
  const struct CMUnitTest tests[] = {TEST(convolutions), TEST(transposes)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
