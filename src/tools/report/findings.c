/* Takes the binaries' costs and the memory plan back to the layers of the PyTorch model. */
#include <math.h>

#include "base/map.h"
#include "base/text.h"
#include "compiler/assemble/budget.h"
#include "compiler/ir/joint.h"
#include "compiler/ir/ops/ops.h"
#include "tools/report/report.h"

/* Calls of PyTorch's operators, each of which may have become many nodes. One that falls back in
 * part is not counted again here. */
static size_t count_operators(wick_context *ctx, const wick_graph *graph,
                              wick_fallbacks fallbacks) {
  wick_map seen = {ctx};
  WICK_EACH(fallback, fallbacks)
    if (fallback->why.reason != WICK_CASTS_INT64)
      wick_map_put(&seen, wick_operator_key(ctx, fallback->nodes.items[0]), fallback);
  size_t on_cpu = seen.count;
  WICK_EACH_NODE(node, graph)
    if (wick_does_work(node) && !wick_falls_back(node))
      wick_map_put(&seen, wick_operator_key(ctx, node), node);
  return seen.count - on_cpu;
}

static size_t count_conversions(const wick_graph *host) {
  size_t count = 0;
  WICK_EACH_NODE(node, host)
    count += (WICK_IS(node, quantize) || WICK_IS(node, dequantize)) && !wick_falls_back(node);
  return count;
}

static void add_partition(wick_context *ctx, wick_findings *found, const wick_partition *partition,
                          int64_t arena_bytes) {
  const wick_assembly *assembly = &found->c->assembly;
  const wick_cost *cost = &assembly->binaries[partition - assembly->partitions.items].cost;
  const char *unit = wick_is_cortex_m(partition->target) ? "cpu" : "npu";
  if (!cost->operations.count)
    WICK_PUSH(ctx, &found->timeline, (wick_timeline_entry){partition->delegate, unit, arena_bytes});
  /* An operation that is chained to the one before has no figures of its own. */
  WICK_EACH(operation, cost->operations)
    if (operation->cycles)
      WICK_PUSH(ctx, &found->timeline,
                (wick_timeline_entry){.node = operation->tag,
                                      .runs_on = unit,
                                      .arena_bytes = arena_bytes,
                                      .npu_bytes = operation->sram_bytes,
                                      .cycles = operation->cycles,
                                      .macs = operation->macs,
                                      .busy = operation->busy});
}

/* A delegate takes two steps of the plan: one while it runs, and one to hand over its outputs. */
static void trace_timeline(wick_context *ctx, wick_findings *found) {
  wick_map waiting = {ctx};
  WICK_EACH(partition, found->c->assembly.partitions)
    wick_map_put(&waiting, partition->delegate->attrs.name, partition);
  const wick_node *previous = NULL;
  WICK_EACH(step, found->c->emitted.memory.steps) {
    const wick_node *node = step->node;
    int64_t live = found->arena_bytes ? (int64_t)step->live_bytes : 0;
    if (node && node != previous && WICK_IS(node, delegate))
      add_partition(ctx, found, wick_map_get(&waiting, node->attrs.name), live);
    else
      WICK_PUSH(ctx, &found->timeline, (wick_timeline_entry){node, node ? "cpu" : "caller", live});
    previous = node;
  }
}

static const char *layer_key(wick_context *ctx, const wick_origin *origin) {
  return origin ? wick_format(ctx, "%d %s %s", origin->line, origin->module ? origin->module : "",
                              origin->file   ? origin->file
                              : origin->node ? origin->node
                                             : "")
                : "";
}

static void total_layers(wick_context *ctx, wick_findings *found) {
  wick_map known = {ctx};
  /* Room for all, so that none moves. */
  found->layers.capacity = found->timeline.count;
  found->layers.items = WICK_NEW(ctx, wick_layer_cost, found->layers.capacity);
  WICK_EACH(event, found->timeline) {
    if (event->cycles == 0)
      continue;
    const char *key = layer_key(ctx, event->node ? event->node->origin : NULL);
    wick_layer_cost *layer = wick_map_get(&known, key);
    if (!layer) {
      layer = &found->layers.items[found->layers.count++];
      wick_map_put(&known, key, layer);
    }
    if (!layer->slowest || event->cycles > layer->slowest->cycles)
      layer->slowest = event;
    layer->cycles += event->cycles;
    layer->macs += event->macs;
    layer->operations++;
    for (int unit = 0; unit < WICK_BOUND_LATENCY; unit++)
      layer->busy[unit] += event->busy[unit];
    layer->sram_bytes = WICK_MAX(layer->sram_bytes, event->npu_bytes);
  }
}

/* A program that holds TOSA is given the time of the binaries that it stands for. */
static wick_profile_result time_method(wick_context *ctx, wick_findings *found, int number) {
  const wick_compile_result *c = found->c;
  const wick_target *target = c->backend.target;
  const wick_method *method = &c->assembly.host.methods.items[wick_method_index(number)];
  wick_profile_result profile = {0};
  bool io_in_scratch = c->assembly.has_io_in_scratch;
  bool has_known_system = !found->npu.clock_hz || wick_main_binary(&c->assembly)->system;
  if (has_known_system && !c->settings->assembly.ships_tosa)
    profile = wick_profile_program(ctx, c->model_path, c->emitted.program,
                                   &(wick_profile_options){c->emitted.micro ? NULL : method->name,
                                                           .io_in_scratch = io_in_scratch});
  profile.model = found->npu.clock_hz ? target->npu : NULL;
  profile.system.clock_hz = (double)found->npu.clock_hz;
  profile.cpu = target->cpu ? target->cpu->name : NULL;
  profile.npu_cycles = profile.cpu_cycles = 0;
  for (size_t i = 0; i < c->assembly.partitions.count; i++)
    if (c->assembly.partitions.items[i].method == number &&
        c->assembly.binaries[i].format != WICK_EXECUTABLE_CORTEX_M)
      profile.npu_cycles += c->assembly.binaries[i].cost.cycles;
  if (c->emitted.micro) /* whose kernels are not timed */
    return profile;
  wick_step_costs steps = wick_time_host(ctx, method->graph, io_in_scratch);
  WICK_EACH(step, steps) {
    profile.cpu_cycles += step->cycles;
    WICK_PUSH(ctx, &found->cpu_steps, *step);
  }
  return profile;
}

static void add_time(wick_profile_result *total, const wick_profile_result *more) {
  total->npu_cycles += more->npu_cycles;
  total->cpu_cycles += more->cpu_cycles;
  total->mac_cycles += more->mac_cycles;
  for (int memory = 0; memory < WICK_MEMORIES; memory++)
    for (int direction = 0; direction < WICK_DIRECTIONS; direction++)
      total->beats[memory][direction] += more->beats[memory][direction];
}

static double sqnr_of(const wick_findings *found, int method) {
  const wick_accuracy *accuracy = &found->c->quantized.accuracy;
  double sqnr = INFINITY;
  for (size_t i = 0; accuracy->samples && i < found->graph->outputs.count; i++)
    if (found->graph->outputs.items[i]->attrs.method == method)
      sqnr = fmin(sqnr, accuracy->outputs[i].sqnr);
  return sqnr;
}

static void total_methods(wick_context *ctx, wick_findings *found) {
  const wick_compile_result *c = found->c;
  const wick_target *target = c->backend.target;
  found->is_timed = target->npu || !target->codegen ||
                    (wick_has_binaries(target) && !c->settings->assembly.ships_tosa);
  WICK_EACH_METHOD(number, found->graph) {
    wick_method_cost cost = {&c->assembly.host.methods.items[wick_method_index(number)],
                             .sqnr = sqnr_of(found, number)};
    if (found->is_timed)
      cost.profile = time_method(ctx, found, number);
    if (number > 1)
      add_time(&found->profile, &cost.profile);
    else
      found->profile = cost.profile;
    if (number)
      WICK_PUSH(ctx, &found->methods, cost);
  }
}

wick_findings wick_gather_findings(wick_context *ctx, const wick_compile_result *c) {
  const wick_graph *graph = c->quantized.joint.graph;
  wick_findings found = {c,
                         graph,
                         wick_find_fallbacks(ctx, graph),
                         wick_find_output_joins(ctx, graph),
                         wick_find_port_conversions(ctx, graph),
                         .npu = wick_total_cost(&c->assembly)};
  size_t placed = count_operators(ctx, graph, found.fallbacks);
  if (graph->target->codegen) {
    found.npu_operators = placed;
    found.cpu_operators = found.fallbacks.count;
    WICK_EACH(method, c->assembly.host.methods)
      found.conversions += count_conversions(method->graph);
  } else {
    found.cpu_operators = placed;
  }
  for (size_t i = 0; i < c->assembly.partitions.count; i++) {
    const wick_executable *binary = &c->assembly.binaries[i];
    found.scratch_bytes = WICK_MAX(found.scratch_bytes, binary->scratch_bytes);
    found.fast_scratch_bytes = WICK_MAX(found.fast_scratch_bytes, binary->fast_scratch_bytes);
    found.scratch_in_sram = wick_main_binary(&c->assembly)->scratch_in_sram;
  }
  found.arena_bytes = c->assembly.needs_no_arena ? 0 : (int64_t)c->emitted.memory.arena_bytes;
  found.sram_bytes = (int64_t)wick_sram_bytes(&c->assembly, &c->emitted.memory);
  total_methods(ctx, &found);
  trace_timeline(ctx, &found);
  total_layers(ctx, &found);
  return found;
}
