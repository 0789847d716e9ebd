#include "compiler/search/measure.h"

#include <math.h>
#include <string.h>

#include "base/text.h"
#include "compiler/ir/joint.h"
#include "compiler/ir/ops/ops.h"
#include "compiler/target/cost.h"

typedef struct expectation {
  wick_samples samples;
  size_t outputs;
  const wick_tensor *expected;
} expectation;

static void expect_sample(void *user, const wick_worker *worker, size_t index) {
  const expectation *e = user;
  const wick_tensor *outputs =
      wick_evaluate_sample(worker->evaluator, &e->samples.items[index], NULL, NULL);
  for (size_t i = 0; i < e->outputs; i++)
    if (outputs[i].data)
      memcpy(e->expected[index * e->outputs + i].data, outputs[i].data,
             wick_type_bytes(outputs[i].type));
}

wick_test_set wick_make_test_set(wick_context *ctx, const wick_graph *imported,
                                 const wick_graph *graph, wick_pool *pool, wick_samples samples) {
  wick_context *scratch = wick_context_child(ctx);
  wick_workers *workers = wick_workers_new(scratch, graph, pool);
  size_t outputs = imported->outputs.count;
  wick_tensor *expected = WICK_NEW(ctx, wick_tensor, samples.count * outputs);
  for (size_t i = 0; i < samples.count * outputs; i++) {
    const wick_node *output = imported->outputs.items[i % outputs];
    if (output->attrs.method == samples.items[i / outputs].method)
      expected[i] = wick_tensor_new(ctx, output->type.dtype, output->type.shape);
  }
  wick_run_sample_jobs(workers, samples.count, expect_sample,
                       &(expectation){samples, outputs, expected});
  wick_parts *parts = WICK_NEW(ctx, wick_parts, outputs);
  for (size_t i = 0; i < outputs; i++) {
    WICK_LIST(wick_tensor) values = {0};
    for (size_t s = 0; s < samples.count; s++)
      if (expected[s * outputs + i].data)
        WICK_PUSH(scratch, &values, expected[s * outputs + i]);
    parts[i] = wick_find_parts(ctx, imported->outputs.items[i], values.items, values.count, 1);
  }
  wick_context_destroy(scratch);
  return (wick_test_set){samples, false, outputs, expected, parts};
}

wick_judge **wick_start_judging(wick_context *ctx, const wick_test_set *set) {
  wick_judge **judges = WICK_NEW(ctx, wick_judge *, set->outputs);
  for (size_t i = 0; i < set->outputs; i++)
    judges[i] = wick_judge_new(ctx, &set->parts[i]);
  return judges;
}

static bool is_judged(const wick_test_set *set, size_t sample) {
  return !set->warms_up || set->samples.items[sample].is_held_out;
}

void wick_judge_outputs(wick_judge **judges, const wick_test_set *set, size_t sample,
                        const wick_tensor *actual) {
  for (size_t i = 0; i < set->outputs && is_judged(set, sample); i++)
    if (actual[i].data)
      wick_judge_sample(judges[i], &set->expected[sample * set->outputs + i], &actual[i]);
}

wick_trial *wick_start_trial(wick_context *ctx, const wick_tester *tester,
                             const wick_graph *quantized, wick_nodes taps) {
  wick_node **copies;
  wick_graph *graph = wick_clone(ctx, quantized, &copies);
  wick_builder b = wick_builder_at_end(graph);
  WICK_EACH(tap, taps)
    wick_output(&b, "tap", copies[(*tap)->id]);

  wick_backend to_tosa = {tester->backend->target, &wick_container_pte};
  wick_assembly assembly = wick_assemble(ctx, &(wick_method){"forward", graph}, &to_tosa,
                                         (wick_assembly_settings){.is_trial = true});
  wick_compile_spec spec = {to_tosa.target->name};
  wick_bytes program =
      to_tosa.container->write(ctx, &assembly.host, &spec, (wick_bytes){0}).program;
  return wick_load_trial(ctx, graph, program, &(wick_engine_options){tester->pool});
}

wick_accuracy wick_measure_trial(wick_context *ctx, wick_trial *trial, const wick_test_set *set) {
  wick_judge **judges = wick_start_judging(ctx, set);
  size_t judged = 0;
  for (size_t s = 0; s < set->samples.count; s++) {
    judged += is_judged(set, s);
    wick_context *step = wick_context_child(ctx);
    wick_judge_outputs(judges, set, s, wick_run_trial(step, trial, &set->samples.items[s]));
    wick_context_destroy(step);
  }
  wick_figure *figures = WICK_NEW(ctx, wick_figure, set->outputs);
  wick_accuracy accuracy = {judged, .outputs = figures, .sqnr = INFINITY, .assured_sqnr = INFINITY};
  for (size_t i = 0; i < set->outputs; i++) {
    figures[i] = wick_read_figure(ctx, judges[i]);
    accuracy.sqnr = fmin(accuracy.sqnr, figures[i].sqnr);
    accuracy.assured_sqnr = fmin(accuracy.assured_sqnr, figures[i].assured_sqnr);
  }
  accuracy.worst = wick_worst_figure(figures, set->outputs);
  return accuracy;
}

wick_accuracy wick_measure_accuracy(wick_context *ctx, const wick_tester *tester,
                                    const wick_graph *quantized, const wick_test_set *set) {
  wick_context *scratch = wick_context_child(ctx);
  wick_accuracy accuracy =
      wick_measure_trial(ctx, wick_start_trial(scratch, tester, quantized, (wick_nodes){0}), set);
  wick_context_destroy(scratch);
  return accuracy;
}

void wick_fail_trial(wick_context *ctx, wick_status status) {
  wick_fail(ctx, status, "%s%s", status == WICK_BAD_INPUT ? "on the calibration data, " : "",
            wick_format(ctx, "%s", wick_failure(ctx)));
}

bool wick_try_option(wick_context *ctx, void (*body)(void *argument), void *argument) {
  wick_status status = wick_try(ctx, body, argument);
  if (status != WICK_OK && status != WICK_BAD_INPUT && status != WICK_UNSUPPORTED &&
      status != WICK_NOT_MET)
    wick_fail_trial(ctx, status);
  return status == WICK_OK;
}

/* Generates code for a trial. */
static wick_price price_code(wick_context *ctx, const wick_backend *backend,
                             const wick_graph *quantized) {
  wick_price price = {.by_node = WICK_NEW(ctx, double, quantized->id_limit)};
  wick_context *scratch = wick_context_child(ctx);
  wick_assembly assembly =
      wick_assemble(scratch, &(wick_method){"forward", (wick_graph *)quantized}, backend,
                    (wick_assembly_settings){.is_trial = true});
  for (size_t i = 0; i < assembly.partitions.count; i++)
    WICK_EACH(operation, assembly.binaries[i].cost.operations)
      if (operation->tag)
        price.by_node[((const wick_node *)operation->tag)->id] += (double)operation->cycles;
  wick_cost total = wick_total_cost(&assembly);
  price.cycles = (double)total.cycles;
  price.vela_cycles = (double)total.vela_cycles;
  price.sram_bytes = total.sram_bytes;
  WICK_EACH(method, assembly.host.methods) {
    wick_step_costs steps = wick_time_host(scratch, method->graph, false);
    WICK_EACH(step, steps)
      price.cpu_cycles += (double)step->cycles;
  }
  /* Without an NPU, the kernels take its part in a search. */
  for (size_t i = 0; !backend->target->npu && i < assembly.partitions.count; i++) {
    price.cycles += (double)assembly.binaries[i].cost.cycles;
    price.cpu_cycles -= (double)assembly.binaries[i].cost.cycles;
  }
  wick_context_destroy(scratch);
  return price;
}

static wick_price guess_price(wick_context *ctx, const wick_graph *graph,
                              const wick_choice *choices) {
  wick_price price = {.by_node = WICK_NEW(ctx, double, graph->id_limit)};
  WICK_EACH_NODE(node, graph)
    if (wick_is_delegated(node)) {
      double bytes = node->weights ? wick_weight_bytes(node, choices[node->id].format.step) : 0;
      price.cycles += price.by_node[node->id] = wick_typical_cycles(node, bytes);
    }
  return price;
}

wick_price wick_price_choices(wick_context *ctx, const wick_backend *backend, const wick_fit *fit,
                              const wick_choice *choices) {
  wick_context *scratch = wick_context_child(ctx);
  wick_graph *graph = wick_apply_choices(scratch, fit, choices);
  wick_price price = wick_has_binaries(graph->target) ? price_code(ctx, backend, graph)
                                                      : guess_price(ctx, graph, choices);
  wick_context_destroy(scratch);
  return price;
}

/* A wide value slows those that write it, and those that read it about twofold. */
double wick_guess_widening(wick_price base, wick_nodes values) {
  double cycles = 1;
  WICK_EACH(value, values) {
    cycles += base.by_node[(*value)->id] / 4 + (double)wick_size(*value) / 16;
    WICK_EACH(user, (*value)->users)
      cycles += base.by_node[(*user)->id];
  }
  return cycles;
}
