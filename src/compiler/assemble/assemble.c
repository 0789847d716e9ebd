#include "compiler/assemble/assemble.h"

#include "compiler/assemble/budget.h"
#include "compiler/assemble/twin.h"
#include "compiler/ir/joint.h"
#include "compiler/passes/pass.h"
#include "compiler/target/cost.h"
#include "formats/tosa/file.h"
#include "formats/tosa/verify.h"

wick_backend wick_open_backend(wick_context *ctx, const wick_target *target,
                               const wick_container *container,
                               const wick_codegen_settings *settings) {
  return (wick_backend){target, container,
                        target->codegen ? target->codegen->open(ctx, settings) : NULL,
                        target->beside ? target->beside->codegen->open(ctx, settings) : NULL};
}

static bool needs_copy(const wick_tosa_operator *op, const wick_tosa_tensor *operand) {
  const wick_node *node = op->tag;
  bool is_own = operand->producer && operand->producer->tag == node;
  return node->placement.copies >= (is_own ? WICK_COPY_EACH_STEP : WICK_COPY_OPERANDS);
}

wick_codegen_input wick_prepare_partition(wick_context *ctx, const wick_partition *partition) {
  const wick_target *target = partition->target;
  if (target->codegen->isolate)
    target->codegen->isolate(partition->tosa, needs_copy);
  if (target->codegen->prepare)
    target->codegen->prepare(partition->tosa, target);
  wick_tosa_verify(ctx, partition->tosa);
  return (wick_codegen_input){partition->delegate->attrs.name, partition->tosa,
                              wick_tosa_write(ctx, partition->tosa)};
}

const wick_executable *wick_main_binary(const wick_assembly *assembly) {
  for (size_t i = 0; i < assembly->partitions.count; i++)
    if (assembly->partitions.items[i].target->npu)
      return &assembly->binaries[i];
  return assembly->partitions.count ? assembly->binaries : NULL;
}

wick_cost wick_total_cost(const wick_assembly *assembly) {
  wick_cost total = {0};
  for (size_t i = 0; i < assembly->partitions.count; i++) {
    const wick_cost *cost = &assembly->binaries[i].cost;
    if (assembly->binaries[i].format == WICK_EXECUTABLE_CORTEX_M) {
      int64_t *memory =
          wick_main_binary(assembly)->scratch_in_sram ? &total.sram_bytes : &total.dram_bytes;
      *memory = WICK_MAX(*memory, cost->sram_bytes);
      continue;
    }
    total.cycles += cost->cycles;
    total.vela_cycles += cost->vela_cycles;
    total.macs += cost->macs;
    total.clock_hz = cost->clock_hz;
    total.sram_bytes = WICK_MAX(total.sram_bytes, cost->sram_bytes);
    total.dram_bytes = WICK_MAX(total.dram_bytes, cost->dram_bytes);
    total.flash_bytes += cost->flash_bytes;
  }
  return total;
}

static wick_graph *split_off_partitions(wick_context *ctx, const wick_graph *graph, int method,
                                        const wick_container *container, bool no_reinplace,
                                        wick_assembly *assembly) {
  wick_partitioning split =
      graph->target->codegen ? wick_partition_graph(ctx, graph, method, assembly->partitions.count)
                             : (wick_partitioning){wick_extract_method(ctx, graph, method)};
  WICK_EACH(partition, split.partitions)
    WICK_PUSH(ctx, &assembly->partitions, *partition);
  wick_run_pipeline(split.host, container->host_passes);
  if (container->in_place_pass && !no_reinplace)
    wick_run_pipeline(split.host, (const wick_pass *[]){container->in_place_pass, NULL});
  return split.host;
}

static wick_executable left_as_tosa(const wick_generator *generator,
                                    const wick_codegen_input *input) {
  return (wick_executable){.format = WICK_EXECUTABLE_TOSA,
                           .code = input->file,
                           .flags = generator ? generator->flags : NULL};
}

/* A search must be able to price a partition that only a repair will get past the generator. */
static wick_cost guessed_cost(wick_context *ctx, const wick_tosa_graph *tosa) {
  wick_cost cost = {0};
  const wick_node *previous = NULL;
  WICK_EACH(op, tosa->operators) {
    const wick_node *node = (*op)->tag;
    if (node == previous)
      continue;
    previous = node;
    int64_t cycles = (int64_t)wick_typical_cycles(node, 0);
    WICK_PUSH(ctx, &cost.operations, (wick_operation_cost){node, cycles});
    cost.cycles += cycles;
  }
  return cost;
}

/* Those of the partitions that are for `target`. */
static void compile_own(wick_context *ctx, const wick_assembly *assembly, const wick_target *target,
                        wick_generator *generator, const wick_codegen_input *inputs, wick_goal goal,
                        wick_executable *binaries) {
  WICK_LIST(wick_codegen_input) own = {0};
  WICK_LIST(size_t) places = {0};
  for (size_t i = 0; generator && i < assembly->partitions.count; i++)
    if (assembly->partitions.items[i].target->codegen == target->codegen) {
      WICK_PUSH(ctx, &own, inputs[i]);
      WICK_PUSH(ctx, &places, i);
    }
  const wick_executable *made =
      own.count ? generator->codegen->compile(ctx, generator, own.items, own.count, goal) : NULL;
  for (size_t i = 0; i < own.count; i++)
    binaries[places.items[i]] = made[i];
}

/* Gives each partition its binary, or its TOSA if that failed. Returns whether none did. */
static bool generate(wick_context *ctx, wick_assembly *assembly, const wick_backend *backend,
                     const wick_codegen_input *inputs, wick_executable *tosa, wick_goal goal) {
  size_t count = assembly->partitions.count;
  wick_executable *binaries = wick_duplicate(ctx, tosa, count * sizeof *tosa);
  compile_own(ctx, assembly, backend->target, backend->generator, inputs, goal, binaries);
  compile_own(ctx, assembly, backend->target->beside, backend->beside, inputs, goal, binaries);
  assembly->binaries = binaries;
  bool is_whole = true;
  for (size_t i = 0; i < count; i++) {
    if (!goal.is_trial)
      wick_vet_binary(ctx, &binaries[i]);
    else if (binaries[i].failure)
      binaries[i].cost = guessed_cost(ctx, inputs[i].tosa);
    assembly->partitions.items[i].delegate->attrs.payload =
        binaries[i].failure ? &tosa[i] : &binaries[i];
    is_whole &= !binaries[i].failure;
  }
  return is_whole;
}

wick_assembly wick_assemble(wick_context *ctx, const wick_method *joint,
                            const wick_backend *backend, wick_assembly_settings settings) {
  wick_assembly assembly = {joint->graph};
  WICK_EACH_METHOD(number, joint->graph) {
    wick_method method = wick_method_within(ctx, joint, number);
    method.graph = split_off_partitions(ctx, joint->graph, number, backend->container,
                                        settings.no_reinplace, &assembly);
    WICK_PUSH(ctx, &assembly.host.methods, method);
  }

  size_t count = assembly.partitions.count;
  wick_codegen_input *inputs = WICK_NEW(ctx, wick_codegen_input, count);
  wick_executable *tosa = WICK_NEW(ctx, wick_executable, count);
  for (size_t i = 0; i < count; i++) {
    inputs[i] = wick_prepare_partition(ctx, &assembly.partitions.items[i]);
    if (settings.is_probe)
      inputs[i].name = NULL;
    tosa[i] = left_as_tosa(backend->generator, &inputs[i]);
  }

  wick_goal goal = {settings.is_trial, .may_fail = true, .effort = settings.effort,
                    .has_budget = settings.sram_budget};
  wick_memory_plan arena = goal.has_budget && backend->container->plan
                               ? backend->container->plan(ctx, &assembly.host)
                               : (wick_memory_plan){0};
  /* The rest of SRAM is known only once there is a program, so a schedule may need a second try. */
  uint64_t reserved =
      settings.io_in_scratch || settings.scratch_in_arena || backend->target->has_plain_scratch
          ? arena.shared_bytes
          : arena.arena_bytes + arena.shared_bytes;
  for (;;) {
    goal.sram_bytes = (int64_t)WICK_MIN(settings.sram_budget, INT64_MAX) - (int64_t)reserved;
    if (generate(ctx, &assembly, backend, inputs, tosa, goal) && !settings.is_trial &&
        !settings.is_probe)
      wick_measure_program(ctx, &assembly, backend, &settings);
    uint64_t all = wick_sram_bytes(&assembly, &arena);
    uint64_t rest = all - WICK_MIN(all, (uint64_t)wick_total_cost(&assembly).sram_bytes);
    if (!goal.has_budget || all <= settings.sram_budget || rest <= reserved)
      break;
    reserved = rest;
  }
  if (goal.has_budget && !settings.is_probe)
    wick_require_within_budget(ctx, &assembly, &arena, settings.sram_budget);
  for (size_t i = 0; settings.ships_tosa && i < count; i++)
    assembly.partitions.items[i].delegate->attrs.payload = &tosa[i];
  return assembly;
}
