#include "compiler/report/report.h"

#include <inttypes.h>

#include "base/text.h"
#include "compiler/ops/ops.h"
#include "formats/file.h"
#include "formats/json.h"

wick_npu_totals wick_total_npu(const wick_plan *plan) {
  wick_npu_totals total = {0};
  WICK_EACH(partition, plan->partitions) {
    const wick_vela_result *vela = partition->vela;
    if (vela)
      total = (wick_npu_totals){total.cycles + vela->cycles,
                                total.macs + vela->macs,
                                vela->clock_hz,
                                WICK_MAX(total.sram_bytes, vela->sram_bytes),
                                WICK_MAX(total.dram_bytes, vela->dram_bytes),
                                total.flash_bytes + vela->flash_bytes};
  }
  return total;
}

wick_nodes wick_find_fallbacks(wick_context *ctx, const wick_graph *graph) {
  wick_nodes found = {0};
  WICK_EACH_NODE(node, graph) {
    const wick_node *last = found.count ? found.items[found.count - 1] : NULL;
    if (wick_computes(node) && node->fallback && !WICK_IS(node, reshape) &&
        !WICK_IS(node, result) &&
        !(last && last->origin == node->origin && wick_same(last->fallback, node->fallback)))
      WICK_PUSH(ctx, &found, node);
  }
  return found;
}

const char *wick_fallbacks_text(wick_context *ctx, const wick_graph *graph) {
  wick_text text = {ctx};
  wick_nodes fallbacks = wick_find_fallbacks(ctx, graph);
  WICK_EACH(node, fallbacks)
    wick_print(&text, "  %s: %s: %s\n", wick_origin_text(ctx, (*node)->origin), (*node)->op->name,
               (*node)->fallback);
  return wick_text_string(&text);
}

const char *wick_summary_text(wick_context *ctx, const wick_compilation *c) {
  wick_text text = {ctx};
  size_t on_npu = 0, on_cpu = 0;
  WICK_EACH_NODE(node, c->graph)
    if (wick_computes(node) && !WICK_IS(node, reshape) && !WICK_IS(node, result))
      ++*(node->fallback || c->target.kind == WICK_TARGET_CPU ? &on_cpu : &on_npu);
  wick_print(&text, "%zu operators on the NPU in %zu partitions, %zu on the CPU\n%s", on_npu,
             c->plan.partitions.count, on_cpu, wick_fallbacks_text(ctx, c->graph));
  wick_npu_totals npu = wick_total_npu(&c->plan);
  if (c->vela)
    wick_print(&text,
               "Vela estimates %" PRId64 " cycles; SRAM %" PRId64 ", flash %" PRId64 " bytes\n",
               npu.cycles, npu.sram_bytes, npu.flash_bytes);
  if (c->verified_samples)
    wick_print(&text, "On the emulator, the NPU binary equals its TOSA for %zu sample%s\n",
               c->verified_samples, c->verified_samples == 1 ? "" : "s");
  return wick_text_string(&text);
}

const char *wick_timings_text(wick_context *ctx, const wick_compilation *c) {
  wick_text text = {ctx};
  WICK_EACH(timing, c->timings)
    wick_print(&text, "%-12s%8.1f ms\n", timing->stage, 1e3 * timing->seconds);
  return wick_text_string(&text);
}

const char *wick_report_json(wick_context *ctx, const wick_compilation *c) {
  json_t *report = wick_json_own(ctx, json_object());
  json_t *npu = wick_json_add_object(ctx, report, "npu");
  wick_npu_totals total = wick_total_npu(&c->plan);
  wick_json_set(ctx, npu, "partitions", json_integer((json_int_t)c->plan.partitions.count));
  wick_json_set(ctx, npu, "cycles", json_integer(total.cycles));
  wick_json_set(ctx, npu, "sram_bytes", json_integer(total.sram_bytes));
  wick_json_set(ctx, npu, "flash_bytes", json_integer(total.flash_bytes));
  json_t *cpu_ops = wick_json_add_array(ctx, report, "cpu_ops");
  wick_nodes fallbacks = wick_find_fallbacks(ctx, c->graph);
  WICK_EACH(node, fallbacks) {
    wick_origin origin = (*node)->origin ? *(*node)->origin : (wick_origin){0};
    const char *source = origin.file ? wick_format(ctx, "%s:%d", origin.file, origin.line) : NULL;
    json_t *entry = wick_json_add_object(ctx, cpu_ops, NULL);
    wick_json_set(ctx, entry, "op", wick_json_string(ctx, (*node)->op->name));
    wick_json_set(ctx, entry, "module", wick_json_string(ctx, origin.module));
    wick_json_set(ctx, entry, "source", wick_json_string(ctx, source));
    wick_json_set(ctx, entry, "reason", wick_json_string(ctx, (*node)->fallback));
  }
  return wick_json_text(ctx, report, JSON_INDENT(2));
}
