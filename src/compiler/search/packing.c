/* Whether packing pays depends on the NPU and its memory, so each choice is compiled, in a graph of
 * only the node and its neighbours. */
#include "compiler/search/packing.h"

#include <math.h>

#include "compiler/lower/packing.h"
#include "compiler/search/measure.h"
#include "compiler/target/cost.h"

typedef struct trial {
  wick_node *node;
  int packing; /* a node's trials begin with 0 */
} trial;

static wick_node *copy_onto(wick_builder *b, const wick_node *node, wick_node *x) {
  wick_node *operands[3] = {x};
  for (int i = 1; i < node->in_count; i++)
    operands[i] = wick_rebuild(b, node->in[i], NULL, NULL);
  return wick_rebuild(b, node, operands, NULL);
}

/* The neighbours decide in which memory, and in which format, the operand and the result lie. */
static wick_codegen_input excerpt(wick_context *ctx, const wick_graph *graph, trial t) {
  wick_builder b = wick_builder_at_end(wick_graph_new(ctx));
  b.graph->target = graph->target;
  const wick_node *before = t.node->in[0];
  bool has_transpose = WICK_IS(before, permute) && wick_is_delegated(before);
  const wick_node *source = has_transpose ? before->in[0] : before;
  wick_node *x = wick_input(&b, "x", source->type);
  x->quant = source->quant;
  x = copy_onto(&b, t.node, has_transpose ? copy_onto(&b, before, x) : x);
  x->packing = t.packing;
  for (const wick_node *next = wick_only_user(t.node); next && wick_is_delegated(next);) {
    bool is_activation = WICK_IS(next, clamp) || WICK_IS(next, function);
    if (is_activation || wick_has(next, WICK_IMAGE))
      x = copy_onto(&b, next, x);
    next = is_activation ? wick_only_user(next) : NULL;
  }
  wick_output(&b, "y", x);
  return wick_prepare_partition(ctx, wick_partition_graph(ctx, b.graph, 0, 0).partitions.items);
}

/* A convolution's runs should just fill the NPU's eight lanes, as longer ones multiply by more
 * zeros. A transpose is bound by its writes, so it can afford sixteen. */
static size_t list_trials(wick_node *node, trial *trials) {
  int64_t channels = wick_few_channels(node);
  int64_t first = WICK_IS(node, permute) ? 16 : 12 / channels,
          last = WICK_IS(node, permute) ? 4 : 2;
  size_t count = 1;
  trials[0] = (trial){node, 0};
  for (int64_t pixels = first; pixels >= last && count < WICK_MOST_PACKINGS; pixels--)
    if (wick_can_pack(node, pixels) && (count == 1 || 2 * pixels <= trials[count - 1].packing))
      trials[count++] = (trial){node, (int)pixels};
  return count > 1 ? count : 0;
}

/* Under a budget, SRAM is free until it runs out, and wick_fit_packing() sees to that. */
static double needed_gain(const wick_node *node, double total, bool has_sram_budget) {
  bool costs_sram =
      !has_sram_budget && !WICK_IS(node, permute) && wick_size(node) > WICK_SMALL_PACKED_RESULT;
  return (costs_sram ? WICK_GAIN_FOR_LARGE_PACKING : WICK_LEAST_GAIN) * total;
}

/* Where weights lie in SRAM, the share by which spreading them grows it. A packing must save more
 * than that share of the time. */
static double added_sram(const wick_graph *graph, const wick_executable *packed,
                         const wick_executable *plain) {
  if (!packed->system || packed->system->places[WICK_NPU_CONSTANTS] != WICK_SRAM)
    return 0;
  int64_t bytes = WICK_MAX(plain->cost.sram_bytes, 1);
  WICK_EACH_NODE(node, graph)
    bytes += node->weights ? wick_size(node->in[1]) : 0;
  return (double)(packed->cost.flash_bytes - plain->cost.flash_bytes) / (double)bytes;
}

void wick_choose_packing(wick_context *ctx, const wick_backend *backend, wick_graph *quantized,
                         bool has_sram_budget) {
  wick_context *scratch = wick_context_child(ctx);
  trial trials[WICK_MOST_PACKED_NODES * WICK_MOST_PACKINGS];
  wick_codegen_input inputs[WICK_COUNT(trials)];
  size_t count = 0;
  WICK_EACH_NODE(node, quantized)
    if (wick_few_channels(node) && count + WICK_MOST_PACKINGS <= WICK_COUNT(trials))
      count += list_trials(node, trials + count);
  for (size_t i = 0; i < count; i++)
    inputs[i] = excerpt(scratch, quantized, trials[i]);
  wick_generator *generator = backend->generator;
  const wick_executable *results = generator->codegen->compile(
      scratch, generator, inputs, count, (wick_goal){.is_trial = true, .may_fail = true});

  double total = wick_least_cycles(quantized), to_beat = 0;
  const wick_executable *plain = results;
  for (size_t i = 0; i < count; i++) {
    trial t = trials[i];
    double cycles = (double)results[i].cost.cycles;
    wick_tell(scratch, WICK_DETAIL, "%s: %s in runs of %d pixels, %.0f cycles",
              wick_origin_text(scratch, t.node->origin), t.node->op->name, WICK_MAX(t.packing, 1),
              cycles);
    if (!t.packing) {
      plain = &results[i];
      to_beat = cycles - needed_gain(t.node, total, has_sram_budget);
    } else if (!results[i].failure && cycles < to_beat &&
               (has_sram_budget || (double)plain->cost.cycles - cycles >
                                       added_sram(quantized, &results[i], plain) * total)) {
      to_beat = cycles;
      t.node->packing = t.packing;
    }
  }
  wick_context_destroy(scratch);
}

/* ---- Under a budget ---- */

typedef struct fitting {
  wick_context *ctx;
  const wick_method *joint;
  const wick_backend *backend;
  wick_assembly_settings settings;
  double cycles;
} fitting;

static void assemble_whole(void *argument) {
  fitting *f = argument;
  wick_assembly assembly = wick_assemble(f->ctx, f->joint, f->backend, f->settings);
  for (size_t i = 0; i < assembly.partitions.count; i++)
    if (assembly.binaries[i].failure)
      return;
  f->cycles = (double)wick_total_cost(&assembly).cycles;
}

/* Infinite if the budget is not met. */
static double cycles_within_budget(fitting f) {
  f.ctx = wick_context_child(f.ctx);
  f.cycles = INFINITY;
  wick_try_option(f.ctx, assemble_whole, &f);
  wick_context_destroy(f.ctx);
  return f.cycles;
}

void wick_fit_packing(wick_context *ctx, const wick_method *quantized, const wick_backend *backend,
                      wick_assembly_settings settings) {
  WICK_LIST(trial) packed = {0};
  WICK_EACH_NODE(node, quantized->graph)
    if (node->packing && WICK_IS(node, conv))
      WICK_PUSH(ctx, &packed, (trial){node, node->packing});
  if (!settings.sram_budget || !packed.count)
    return;
  fitting f = {ctx, quantized, backend, settings};
  double cycles = cycles_within_budget(f);
  WICK_EACH(each, packed)
    each->node->packing = 0;
  if (isfinite(cycles) && cycles < cycles_within_budget(f))
    WICK_EACH(each, packed)
      each->node->packing = each->packing;
}
