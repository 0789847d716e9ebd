/* The report as JSON. docs/reference/files.md lists its fields. */
#include <math.h>

#include "base/text.h"
#include "compiler/ir/ops/ops.h"
#include "tools/report/report.h"
#include "wick/version.h"

/* Adding a field keeps the version. Changing or dropping one does not. */
enum { REPORT_VERSION = 1 };
/* JSON has no infinity. */
static const double MOST_DECIBELS = 200;

static void set_text(wick_context *ctx, json_t *object, const char *key, const char *text) {
  wick_json_set(ctx, object, key, wick_json_string(ctx, text ? text : ""));
}

static json_t *decibels(double sqnr) {
  return json_real(round(1e4 * fmin(fmax(sqnr, -MOST_DECIBELS), MOST_DECIBELS)) / 1e4);
}

void wick_describe_origin(wick_context *ctx, json_t *object, const char *op,
                          const wick_origin *origin) {
  set_text(ctx, object, "op", op);
  set_text(ctx, object, "module", origin ? origin->module : NULL);
  set_text(ctx, object, "source", wick_origin_line(ctx, origin));
}

/* What Wick adds around the model's operators goes by its own name. */
static const char *step_name(const wick_node *node) {
  if (WICK_IS(node, delegate))
    return node->attrs.name;
  bool is_added = WICK_IS(node, quantize) || WICK_IS(node, dequantize) || !wick_computes(node);
  return is_added ? node->op->name : wick_source_op(node);
}

/* `node` may be NULL. */
static json_t *add_entry(wick_context *ctx, json_t *list, const wick_node *node) {
  json_t *entry = wick_json_add_object(ctx, list, NULL);
  wick_describe_origin(ctx, entry, node ? step_name(node) : NULL, node ? node->origin : NULL);
  return entry;
}

static void add_npu(wick_context *ctx, json_t *report, const wick_findings *found) {
  const wick_cost *total = &found->npu;
  json_t *npu = wick_json_add_object(ctx, report, "npu");
  wick_json_set_integer(ctx, npu, "partitions", found->c->assembly.partitions.count);
  wick_json_set_integer(ctx, npu, "cycles", total->cycles);
  wick_json_set_integer(ctx, npu, "vela_cycles", total->vela_cycles);
  wick_json_set_integer(ctx, npu, "clock_hz", total->clock_hz);
  double seconds = total->clock_hz ? (double)total->cycles / (double)total->clock_hz : 0;
  wick_json_set(ctx, npu, "milliseconds", json_real(1e3 * seconds));
  wick_json_set_integer(ctx, npu, "macs", total->macs);
  wick_json_set_integer(ctx, npu, "sram_bytes", total->sram_bytes);
  wick_json_set_integer(ctx, npu, "dram_bytes", total->dram_bytes);
  wick_json_set_integer(ctx, npu, "flash_bytes", total->flash_bytes);
  wick_json_set_integer(ctx, npu, "verified_samples", found->c->verdict.samples);
  wick_json_set_integer(ctx, npu, "verified_random_inputs", found->c->verdict.random_inputs);

  const wick_executable *binary = wick_main_binary(&found->c->assembly);
  if (binary && binary->curve.count) {
    json_t *curve = wick_json_add_array(ctx, npu, "sram_curve");
    WICK_EACH(point, binary->curve) {
      json_t *entry = wick_json_add_object(ctx, curve, NULL);
      wick_json_set_integer(ctx, entry, "sram_bytes", point->sram_bytes);
      wick_json_set_integer(ctx, entry, "cycles", point->cycles);
    }
  }

  json_t *repairs = wick_json_add_array(ctx, npu, "repairs");
  WICK_EACH(repair, found->c->repairs) {
    json_t *entry = add_entry(ctx, repairs, repair->node);
    wick_json_set_integer(ctx, entry, "count", repair->count);
    set_text(ctx, entry, "failure", repair->failure);
    set_text(ctx, entry, "remedy", repair->remedy);
  }
}

static void add_time(wick_context *ctx, json_t *report, const wick_findings *found) {
  wick_describe_totals(ctx, report, &found->profile);
  json_t *steps = wick_json_add_array(ctx, json_object_get(report, "cpu"), "steps");
  WICK_EACH(step, found->cpu_steps) {
    json_t *entry = add_entry(ctx, steps, step->node);
    set_text(ctx, entry, "kernel", step->kernel);
    wick_json_set_integer(ctx, entry, "cycles", step->cycles);
  }
}

static void add_fallbacks(wick_context *ctx, json_t *report, const char *key,
                          wick_fallbacks fallbacks) {
  json_t *list = wick_json_add_array(ctx, report, key);
  WICK_EACH(fallback, fallbacks) {
    json_t *entry = wick_json_add_object(ctx, list, NULL);
    wick_describe_origin(ctx, entry, fallback->op, fallback->origin);
    set_text(ctx, entry, "code", fallback->origin ? fallback->origin->code : NULL);
    const wick_placement *why = &fallback->why;
    set_text(ctx, entry, "kind", wick_reason_name(why->reason));
    set_text(ctx, entry, "reason",
             why->cure ? wick_format(ctx, "%s; %s", why->cause, why->cure) : why->cause);
    set_text(ctx, entry, "cause", why->cause);
    set_text(ctx, entry, "cure", why->cure);
  }
}

static void add_layers(wick_context *ctx, json_t *report, const wick_findings *found) {
  json_t *list = wick_json_add_array(ctx, report, "layers");
  WICK_EACH(layer, found->layers) {
    json_t *entry = add_entry(ctx, list, layer->slowest->node);
    wick_json_set_integer(ctx, entry, "cycles", layer->cycles);
    set_text(ctx, entry, "bound",
             found->graph->target->npu
                 ? wick_bottleneck_name(wick_bottleneck_of(layer->busy, layer->cycles))
                 : "CPU");
    wick_json_set_integer(ctx, entry, "macs", layer->macs);
    wick_json_set_integer(ctx, entry, "npu_operations", layer->operations);
    wick_json_set_integer(ctx, entry, "sram_bytes", layer->sram_bytes);
  }
}

static void add_memory(wick_context *ctx, json_t *report, const wick_findings *found) {
  const wick_compile_result *c = found->c;
  const wick_memory_plan *plan = &c->emitted.memory;
  json_t *memory = wick_json_add_object(ctx, report, "memory");
  wick_json_set_integer(ctx, memory, "sram_bytes", found->sram_bytes);
  uint64_t budget = c->settings->assembly.sram_budget;
  wick_json_set(ctx, memory, "sram_budget",
                budget ? json_integer((json_int_t)budget) : json_null());
  wick_json_set_integer(ctx, memory, "scratch_bytes", found->scratch_bytes);
  wick_json_set(ctx, memory, "scratch_in_sram", json_boolean(found->scratch_in_sram));
  wick_json_set_integer(ctx, memory, "fast_scratch_bytes", found->fast_scratch_bytes);
  wick_json_set_integer(ctx, memory, "arena_bytes", found->arena_bytes);
  wick_json_set_integer(ctx, memory, "arena_lower_bound", plan->lower_bound);
  wick_json_set_integer(ctx, memory, "state_bytes", plan->state_bytes);
  wick_json_set_integer(ctx, memory, "program_sram_bytes", c->assembly.program_sram_bytes);
  wick_json_set_integer(ctx, memory, "overlap_bytes", c->assembly.shared_bytes);
  wick_json_set(ctx, memory, "io_in_scratch", json_boolean(c->settings->assembly.io_in_scratch));
  wick_json_set_integer(ctx, memory, "program_bytes", c->emitted.program.size);

  json_t *at_peak = wick_json_add_array(ctx, memory, "arena_at_peak");
  WICK_EACH(buffer, plan->at_peak) {
    const wick_node *node = (*buffer)->node;
    json_t *entry = add_entry(ctx, at_peak, node);
    set_text(ctx, entry, "name", node->attrs.name);
    set_text(ctx, entry, "type", wick_type_text(ctx, node->type));
    wick_json_set_integer(ctx, entry, "bytes", (*buffer)->size);
  }
  json_t *timeline = wick_json_add_array(ctx, memory, "timeline");
  WICK_EACH(event, found->timeline) {
    json_t *entry = add_entry(ctx, timeline, event->node);
    set_text(ctx, entry, "runs_on", event->runs_on);
    wick_json_set_integer(ctx, entry, "arena_bytes", event->arena_bytes);
    wick_json_set_integer(ctx, entry, "npu_bytes", event->npu_bytes);
  }
}

static void add_accuracy(wick_context *ctx, json_t *report, const wick_compile_result *c) {
  const wick_accuracy *measured = &c->quantized.accuracy;
  if (measured->samples == 0) {
    wick_json_set(ctx, report, "accuracy", json_null());
    return;
  }
  json_t *accuracy = wick_json_add_object(ctx, report, "accuracy");
  wick_json_set(ctx, accuracy, "sqnr", decibels(measured->sqnr));
  wick_json_set_integer(ctx, accuracy, "samples", measured->samples);
  wick_json_set_integer(ctx, accuracy, "harder_samples", measured->harder_samples);
  wick_json_set(ctx, accuracy, "held_out", json_boolean(measured->held_out));
  double widening = c->quantized.widening;
  wick_json_set(ctx, accuracy, "widening", widening > 0 ? json_real(widening) : json_null());
  json_t *outputs = wick_json_add_array(ctx, accuracy, "output_sqnr");
  for (size_t i = 0; i < c->emitted.metadata.outputs.count; i++)
    wick_json_push(ctx, outputs, decibels(measured->outputs[i].sqnr));
  wick_json_set(ctx, accuracy, "worst_output", wick_json_string(ctx, measured->worst->output));
  wick_json_set(ctx, accuracy, "worst_part", wick_json_string(ctx, measured->worst->part));
  json_t *layers = wick_json_add_array(ctx, accuracy, "layers");
  WICK_EACH(layer, measured->layers) {
    json_t *entry = wick_json_add_object(ctx, layers, NULL);
    const wick_origin *origin = layer->origin;
    wick_describe_origin(ctx, entry, origin && origin->op ? origin->op : layer->node->op->name,
                         origin);
    wick_json_set(ctx, entry, "sqnr", decibels(layer->sqnr));
    wick_json_set(ctx, entry, "channel_sqnr", decibels(layer->channel_sqnr));
    wick_json_set(ctx, entry, "clipped", json_real(fmax(layer->clipped, 0)));
  }
}

/* The target and the ports read as they do in the program's own metadata. */
static void add_interface(wick_context *ctx, json_t *report, const wick_compile_result *c) {
  static const char *const keys[] = {"target", "system_config", "memory_mode", "tosa_spec",
                                     "inputs", "outputs",       "state"};
  json_t *stored = wick_json_own(ctx, json_object());
  wick_metadata_to_json(ctx, &c->emitted.metadata, stored);
  for (size_t i = 0; i < WICK_COUNT(keys); i++) {
    json_t *value = json_object_get(stored, keys[i]);
    wick_json_set(ctx, report, keys[i], value ? json_incref(value) : json_null());
  }
}

static void add_methods(wick_context *ctx, json_t *report, const wick_findings *found) {
  json_t *list = found->methods.count ? wick_json_add_array(ctx, report, "methods") : NULL;
  WICK_EACH(cost, found->methods) {
    json_t *entry = wick_json_add_object(ctx, list, NULL);
    set_text(ctx, entry, "name", cost->method->name);
    wick_json_set(ctx, entry, "size_of", wick_json_string(ctx, cost->method->size_of));
    wick_json_set_integer(ctx, wick_json_add_object(ctx, entry, "npu"), "cycles",
                          cost->profile.npu_cycles);
    wick_describe_totals(ctx, entry, &cost->profile);
    wick_json_set(ctx, entry, "sqnr",
                  found->c->quantized.accuracy.samples ? decibels(cost->sqnr) : json_null());
  }
}

static void add_removal(wick_context *ctx, json_t *report, wick_removal removed) {
  json_t *entry = wick_json_add_object(ctx, report, "removed");
  wick_json_set_integer(ctx, entry, "channels", removed.channels);
  wick_json_set(ctx, entry, "error_bound", json_real(removed.error));
}

json_t *wick_report_document(wick_context *ctx, const wick_findings *found) {
  const wick_compile_result *c = found->c;
  wick_generator *generator = c->backend.generator;
  json_t *report = wick_json_own(ctx, json_object());
  wick_json_set_integer(ctx, report, "version", REPORT_VERSION);
  set_text(ctx, report, "wick_version", WICK_VERSION);
  bool has_run_vela = found->npu.clock_hz && generator->codegen->version;
  wick_json_set(
      ctx, report, "vela_version",
      wick_json_string(ctx, has_run_vela ? generator->codegen->version(generator) : NULL));
  wick_json_set(ctx, report, "codegen",
                wick_json_string(ctx, c->backend.target->npu ? generator->codegen->name : NULL));
  add_interface(ctx, report, c);
  wick_json_set(ctx, report, "board",
                wick_json_string(ctx, c->settings->board ? c->settings->board->name : NULL));
  json_t *operators = wick_json_add_object(ctx, report, "operators");
  wick_json_set_integer(ctx, operators, "npu", found->npu_operators);
  wick_json_set_integer(ctx, operators, "cpu", found->cpu_operators);
  wick_json_set_integer(ctx, operators, "conversions", found->conversions);
  add_removal(ctx, report, found->graph->removed);
  add_npu(ctx, report, found);
  add_time(ctx, report, found);
  add_methods(ctx, report, found);
  add_fallbacks(ctx, report, "cpu_ops", found->fallbacks);
  add_fallbacks(ctx, report, "output_joins", found->joins);
  add_fallbacks(ctx, report, "port_conversions", found->port_conversions);
  add_layers(ctx, report, found);
  add_memory(ctx, report, found);
  if (c->emitted.micro)
    wick_tflite_needs_to_json(ctx, c->emitted.micro, report);
  add_accuracy(ctx, report, c);
  return report;
}

const char *wick_report_text(wick_context *ctx, const json_t *document, bool indented) {
  /* Nine digits give back a float exactly. */
  size_t flags = JSON_ENSURE_ASCII | JSON_REAL_PRECISION(9);
  if (!indented)
    return wick_json_text(ctx, document, flags | JSON_COMPACT);
  return wick_format(ctx, "%s\n", wick_json_text(ctx, document, flags | JSON_INDENT(2)));
}
