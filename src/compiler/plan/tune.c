/* Whether packing pays depends on the NPU and its memory, so Vela prices each choice, on a graph of
 * only the node and its neighbours. */
#include <math.h>

#include "compiler/compilation.h"
#include "compiler/lower/packing.h"
#include "formats/tosa/file.h"

enum { MOST_NODES = 6, MOST_CHOICES = 3 };
/* A packed result must be whole in memory, where Vela could have streamed it by rows. */
enum { SMALL_RESULT = 64 << 10 };
static const double GAIN_IF_SMALL = 0.005, GAIN_IF_LARGE = 0.08; /* of the whole model's cycles */

typedef struct trial {
  wick_node *node;
  int packing; /* a node's trials begin with 0 */
} trial;

static wick_node *copy_onto(wick_builder *b, const wick_node *node, wick_node *x) {
  wick_node *operands[3] = {x};
  for (int i = 1; i < node->in_count; i++)
    operands[i] = wick_rebuild(b, node->in[i], NULL, NULL);
  wick_node *copy = wick_rebuild(b, node, operands, NULL);
  copy->weights = node->weights;
  return copy;
}

/* The neighbours decide in which memory, and in which format, the operand and the result lie. */
static wick_bytes excerpt(wick_context *ctx, const wick_graph *graph, trial t) {
  wick_builder b = wick_builder_at_end(wick_graph_new(ctx));
  b.graph->target = graph->target;
  const wick_node *before = t.node->in[0];
  bool has_transpose = WICK_IS(before, permute) && wick_is_on_npu(before);
  const wick_node *source = has_transpose ? before->in[0] : before;
  wick_node *x = wick_input(&b, "x", source->type);
  x->quant = source->quant;
  x = copy_onto(&b, t.node, has_transpose ? copy_onto(&b, before, x) : x);
  x->packing = t.packing;
  for (const wick_node *next = wick_only_user(t.node); next && wick_is_on_npu(next);) {
    bool is_activation = WICK_IS(next, clamp) || WICK_IS(next, function);
    if (is_activation || wick_has(next, WICK_IMAGE))
      x = copy_onto(&b, next, x);
    next = is_activation ? wick_only_user(next) : NULL;
  }
  wick_output(&b, "y", x);
  return wick_tosa_write(ctx, wick_partition_graph(ctx, b.graph).partitions.items[0].tosa);
}

/* A convolution's runs should just fill the NPU's eight lanes, as longer ones multiply by more
 * zeros. A transpose is bound by its writes, so it can afford sixteen. */
static size_t list_trials(wick_node *node, trial *trials) {
  int64_t channels = wick_few_channels(node);
  int64_t first = WICK_IS(node, permute) ? 16 : 12 / channels,
          last = WICK_IS(node, permute) ? 4 : 2;
  size_t count = 1;
  trials[0] = (trial){node, 0};
  for (int64_t pixels = first; pixels >= last && count < MOST_CHOICES; pixels--)
    if (wick_can_pack(node, pixels) && (count == 1 || 2 * pixels <= trials[count - 1].packing))
      trials[count++] = (trial){node, (int)pixels};
  return count > 1 ? count : 0;
}

/* No more than the model takes: every multiplier busy, and two results a cycle for 128 of them. */
static double least_cycles(const wick_graph *graph) {
  double work = 0;
  WICK_EACH_NODE(node, graph)
    if (node->weights) {
      double taps = (double)wick_size(node->in[1]) / (double)wick_dim(node, 3);
      work += (double)wick_size(node) * WICK_MAX(taps, 64);
    }
  return work / graph->target->macs;
}

static double needed_gain(const wick_compilation *c, const wick_node *node, double total) {
  if (WICK_IS(node, permute) || wick_size(node) <= SMALL_RESULT)
    return GAIN_IF_SMALL * total;
  return c->options->sram_budget ? INFINITY : GAIN_IF_LARGE * total;
}

void wick_tune(const wick_compilation *c, wick_graph *graph) {
  wick_context *scratch = wick_context_child(c->ctx);
  trial trials[MOST_NODES * MOST_CHOICES];
  wick_vela_job jobs[WICK_COUNT(trials)];
  size_t count = 0;
  WICK_EACH_NODE(node, graph)
    if (wick_few_channels(node) && count + MOST_CHOICES <= WICK_COUNT(trials))
      count += list_trials(node, trials + count);
  for (size_t i = 0; i < count; i++)
    jobs[i] = (wick_vela_job){excerpt(scratch, graph, trials[i]), .may_fail = true};
  const wick_vela_result *results = count ? wick_vela_run(scratch, c->vela, jobs, count) : NULL;

  double total = least_cycles(graph), to_beat = 0;
  for (size_t i = 0; i < count; i++) {
    trial t = trials[i];
    double cycles = (double)results[i].cycles;
    wick_tell(scratch, WICK_DETAIL, "%s: %s in runs of %d pixels, %.0f cycles",
              wick_origin_text(scratch, t.node->origin), t.node->op->name, WICK_MAX(t.packing, 1),
              cycles);
    if (!t.packing) {
      to_beat = cycles - needed_gain(c, t.node, total);
    } else if (!results[i].failure && cycles < to_beat) {
      to_beat = cycles;
      t.node->packing = t.packing;
    }
  }
  wick_context_destroy(scratch);
}
