#include "compiler/assemble/budget.h"

#include <inttypes.h>

#include "base/text.h"
#include "compiler/ir/op.h"
#include "simulator/program/contents.h"

enum { NAMED_AT_PEAK = 5 };

uint64_t wick_sharable_bytes(const wick_assembly *assembly, const wick_emitted *emitted) {
  const wick_pte_metadata *m = &emitted->metadata;
  bool saves_sram = m->places_scratch && wick_main_binary(assembly)->scratch_in_sram;
  return saves_sram ? m->arena_size + m->scratch_size - wick_arena_with_scratch(m) : 0;
}

void wick_measure_program(wick_context *ctx, wick_assembly *assembly, const wick_backend *backend,
                          const wick_assembly_settings *settings) {
  const wick_npu_system *system =
      assembly->partitions.count ? wick_main_binary(assembly)->system : NULL;
  bool is_in_sram = system && system->places[WICK_NPU_CONSTANTS] == WICK_SRAM;
  wick_scratch_use use = {settings->io_in_scratch, settings->scratch_in_arena};
  if (!is_in_sram && !use.holds_io && !use.is_in_arena && !backend->target->has_plain_scratch &&
      !backend->container->has_scratch_in_arena)
    return;
  wick_context *scratch = wick_context_child(ctx);
  wick_emitted emitted = backend->container->write(scratch, &assembly->host,
                                                   &backend->generator->spec, settings->recipe);
  wick_bytes program = emitted.program;
  assembly->tensor_arena_bytes = emitted.micro ? emitted.micro->arena_bytes : 0;
  assembly->program_sram_bytes = is_in_sram ? program.size : 0;
  if (use.holds_io || backend->target->has_plain_scratch) {
    program.data = wick_duplicate(scratch, program.data, program.size);
    wick_all_contents all =
        wick_read_all_contents(scratch, wick_read_contents(scratch, "the program", program, NULL));
    use = wick_choose_scratch_use(all, use);
    assembly->needs_no_arena = use.holds_io;
    for (size_t i = 0; use.holds_io && i < all.count; i++) {
      wick_require_io_in_scratch(scratch, all.items[i]);
      assembly->needs_no_arena &= !all.items[i]->arena_with_io_in_scratch;
    }
  }
  assembly->has_io_in_scratch = use.holds_io;
  if (use.is_in_arena)
    assembly->shared_bytes = wick_sharable_bytes(assembly, &emitted);
  wick_context_destroy(scratch);
}

bool wick_tensor_arena_in_sram(const wick_assembly *assembly) {
  return assembly->tensor_arena_bytes &&
         (!assembly->partitions.count || wick_main_binary(assembly)->scratch_in_sram);
}

uint64_t wick_sram_bytes(const wick_assembly *assembly, const wick_memory_plan *arena) {
  if (assembly->tensor_arena_bytes)
    return assembly->program_sram_bytes + (wick_tensor_arena_in_sram(assembly)
                                               ? assembly->tensor_arena_bytes
                                               : (uint64_t)wick_total_cost(assembly).sram_bytes);
  return (assembly->needs_no_arena ? 0 : arena->arena_bytes) + arena->shared_bytes +
         assembly->program_sram_bytes + (uint64_t)wick_total_cost(assembly).sram_bytes -
         assembly->shared_bytes;
}

void wick_check_board_size(wick_context *ctx, const wick_assembly *assembly) {
  const wick_executable *first = wick_main_binary(assembly);
  int64_t needed = wick_total_cost(assembly).sram_bytes;
  if (first && first->sram_limit && needed > first->sram_limit)
    wick_tell(ctx, WICK_WARNING,
              "%s: arena_cache_size is %" PRId64 ", but the NPU needs %" PRId64 " bytes of SRAM; "
              "--sram-budget looks for a smaller schedule, and names the largest tensors",
              first->sram_limit_place, first->sram_limit, needed);
}

static void describe_binary_peak(wick_text *text, const wick_executable *binary) {
  const wick_cost *cost = &binary->cost;
  wick_context *ctx = text->ctx;
  int64_t peak = 0;
  WICK_EACH(operation, cost->operations)
    peak = WICK_MAX(peak, operation->sram_bytes);
  wick_print(text, "\n  The %s %" PRId64 " bytes at the least, for:",
             binary->format == WICK_EXECUTABLE_CORTEX_M ? "kernels need" : "NPU needs",
             cost->sram_bytes);
  const wick_node *named = NULL;
  int count = 0;
  WICK_EACH(operation, cost->operations) {
    const wick_node *node = operation->tag;
    if (operation->sram_bytes < peak || !node || node == named || count++ >= NAMED_AT_PEAK)
      continue;
    named = node;
    wick_print(text, "\n    %s: %s from %s to %s", wick_origin_text(ctx, node->origin),
               node->op->name, wick_shape_text(ctx, node->in[0]->type.shape),
               wick_shape_text(ctx, node->type.shape));
  }
}

/* Returns whether a float is among the largest. */
static bool describe_arena_peak(wick_text *text, const wick_memory_plan *arena) {
  wick_context *ctx = text->ctx;
  bool has_float = false;
  wick_print(text, "\n  The arena needs %" PRIu64 " bytes, for:", arena->arena_bytes);
  for (size_t i = 0; i < WICK_MIN(arena->at_peak.count, NAMED_AT_PEAK); i++) {
    const wick_node *node = arena->at_peak.items[i]->node;
    has_float |= wick_is_float(node);
    wick_print(text, "\n    %s: %s, %" PRIu64 " bytes",
               node->attrs.name ? wick_format(ctx, "%s '%s'", node->op->name, node->attrs.name)
                                : wick_origin_text(ctx, node->origin),
               wick_type_text(ctx, node->type), arena->at_peak.items[i]->size);
  }
  return has_float;
}

void wick_require_within_budget(wick_context *ctx, const wick_assembly *assembly,
                                const wick_memory_plan *arena, uint64_t budget) {
  uint64_t needed = wick_sram_bytes(assembly, arena);
  if (needed <= budget)
    return;
  wick_text text = {ctx};
  int64_t npu = wick_total_cost(assembly).sram_bytes;
  for (size_t i = 0; npu > 0 && !text.size; i++)
    if (assembly->binaries[i].cost.sram_bytes == npu)
      describe_binary_peak(&text, &assembly->binaries[i]);
  if (wick_tensor_arena_in_sram(assembly))
    wick_print(&text, "\n  TFLite Micro's arena, which holds that too, needs %" PRIu64 " bytes.",
               assembly->tensor_arena_bytes);
  bool has_float =
      arena->steps.count && !assembly->needs_no_arena && describe_arena_peak(&text, arena);
  if (arena->shared_bytes)
    wick_print(&text, "\n  The methods' state needs %" PRIu64 " bytes.", arena->shared_bytes);
  if (assembly->program_sram_bytes)
    wick_print(&text,
               "\n  The program, with its weights, needs %" PRIu64 " bytes, as this memory mode "
               "puts it in SRAM.\n    --memory-mode Shared_Sram or Dedicated_Sram_384KB leaves it "
               "in external memory.",
               assembly->program_sram_bytes);
  wick_fail(ctx, WICK_NOT_MET,
            "the model needs %" PRIu64 " bytes of SRAM, but --sram-budget is %" PRIu64 "; %s%smake "
            "these tensors smaller:%s",
            needed, budget, assembly->program_sram_bytes ? "move the weights out of SRAM, or " : "",
            has_float && npu > 0 ? "use --io int8, or " : "", wick_text_string(&text));
}
