/* From a quantized graph to compiled partitions and the host graph that calls them. */
#include "base/text.h"
#include "compiler/plan/schedules.h"
#include "formats/file.h"
#include "formats/tosa/file.h"

static const wick_delegate *payload_of(const wick_compilation *c, wick_context *ctx,
                                       wick_partition *partition, bool is_final) {
  wick_vela_result *vetted = wick_duplicate(ctx, partition->vela, sizeof *vetted);
  if (is_final)
    wick_vet_binary(ctx, partition->delegate->attrs.name, vetted);
  partition->vela = vetted;
  /* The delegate records the flags that give its very bytes. */
  wick_target target = c->target;
  target.spec.vela_flags = wick_vela_flags(ctx, &target.spec, &partition->job);
  return wick_ethosu_delegate(ctx, &target, vetted);
}

static void keep_file(wick_context *ctx, const char *folder, const wick_partition *partition) {
  wick_make_folder(ctx, folder);
  wick_write_file(ctx, wick_format(ctx, "%s/%s.tosa", folder, partition->delegate->attrs.name),
                  partition->file);
}

wick_plan wick_make_plan(const wick_compilation *c, wick_context *ctx, const wick_graph *graph,
                         bool is_final) {
  wick_plan plan = c->target.kind == WICK_TARGET_CPU ? (wick_plan){wick_clone(ctx, graph, NULL)}
                                                     : wick_partition_graph(ctx, graph);
  WICK_EACH(partition, plan.partitions) {
    partition->file = wick_tosa_write(ctx, partition->tosa);
    /* Until Vela has chosen, so that the arena can be planned. */
    partition->delegate->attrs.payload = wick_tosa_delegate(ctx, &c->target, partition->file);
    if (is_final && c->target.spec.keep_folder && !c->vela)
      keep_file(ctx, c->target.spec.keep_folder, partition);
  }
  wick_run_pass(plan.host, &wick_pass_expand_for_cpu);
  if (!c->options->no_reinplace)
    wick_run_pass(plan.host, &wick_pass_reinplace);
  wick_verify(plan.host, "partitioning");

  if (is_final)
    wick_schedule_for_memory(c, ctx, &plan);
  else
    wick_schedule_plainly(c, ctx, &plan);
  WICK_EACH(partition, plan.partitions)
    if (partition->vela && !c->options->delegate_tosa)
      partition->delegate->attrs.payload = payload_of(c, ctx, partition, is_final);
  return plan;
}
