#include "base/text.h"
#include "compiler/compilation.h"
#include "formats/file.h"
#include "formats/tosa/file.h"

static void compile_partitions(const wick_compilation *c, wick_context *ctx, wick_plan *plan,
                               bool is_final) {
  size_t count = plan->partitions.count;
  wick_vela_job *jobs = WICK_NEW(ctx, wick_vela_job, count);
  for (size_t i = 0; i < count; i++) {
    const wick_partition *partition = &plan->partitions.items[i];
    jobs[i] = (wick_vela_job){partition->file, is_final ? partition->delegate->attrs.name : NULL};
  }
  wick_vela_result *results = wick_vela_run(ctx, c->vela, jobs, count);
  for (size_t i = 0; i < count; i++) {
    if (is_final && !c->options->delegate_tosa)
      wick_vet_binary(ctx, jobs[i].name, &results[i]);
    plan->partitions.items[i].vela = &results[i];
  }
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
    if (is_final && c->target.spec.keep_folder && !c->vela)
      keep_file(ctx, c->target.spec.keep_folder, partition);
  }
  if (c->vela && plan.partitions.count > 0)
    compile_partitions(c, ctx, &plan, is_final);
  WICK_EACH(partition, plan.partitions)
    partition->delegate->attrs.payload =
        partition->vela && !c->options->delegate_tosa
            ? wick_ethosu_delegate(ctx, &c->target, partition->vela)
            : wick_tosa_delegate(ctx, &c->target, partition->file);

  wick_run_pass(plan.host, &wick_pass_expand_for_cpu);
  if (!c->options->no_reinplace)
    wick_run_pass(plan.host, &wick_pass_reinplace);
  wick_verify(plan.host, "partitioning");
  return plan;
}
