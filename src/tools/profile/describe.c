/* A profile as a table, and as JSON. docs/reference/files.md lists the fields. */
#include <string.h>

#include "base/text.h"
#include "tools/profile/profile.h"

static int64_t total_cycles(const wick_profile_result *p) {
  return p->npu_cycles + p->cpu_cycles;
}

static double milliseconds(const wick_profile_result *p) {
  return 1e3 * (double)total_cycles(p) / p->system.clock_hz;
}

const char *wick_total_time_text(wick_context *ctx, const wick_profile_result *p) {
  const char *total = wick_grouped(ctx, total_cycles(p));
  if (!p->model)
    return wick_format(ctx, "%s cycles of a Cortex-M%s", total,
                       p->cpu && wick_starts_with(p->cpu, "cortex-m")
                           ? wick_printable(ctx, p->cpu + strlen("cortex-m"))
                           : "55");
  return wick_format(ctx, "%s cycles, %.3f ms at %g MHz: NPU %s + CPU %s", total, milliseconds(p),
                     p->system.clock_hz / 1e6, wick_grouped(ctx, p->npu_cycles),
                     wick_grouped(ctx, p->cpu_cycles));
}

static const char *bound_text(const wick_profiled_layer *layer) {
  return wick_bottleneck_name(wick_bottleneck_of(layer->busy, layer->cycles));
}

/* ---- Text ---- */

static void print_row(wick_text *text, const wick_profile_result *p, const char *step,
                      const char *unit, int64_t cycles, const char *bound, const char *what) {
  wick_print(text, "%4s  %-3s %13s %5.1f%%  %-15s  %s\n", step, unit,
             wick_grouped(text->ctx, cycles),
             100 * (double)cycles / (double)WICK_MAX(total_cycles(p), 1), bound, what);
}

static void print_step(wick_text *text, const wick_profile_result *p,
                       const wick_profiled_step *step) {
  wick_context *ctx = text->ctx;
  const char *index = wick_format(ctx, "%u", (unsigned)step->index);
  const char *name = wick_printable(ctx, step->name);
  if (step->work.kernel)
    print_row(text, p, index, "CPU", wick_cpu_cycles(&step->work), "",
              wick_format(ctx, "%s%s%s%s", name, step->type ? " to " : "",
                          step->type ? step->type : "",
                          wick_is_measured(&step->work) ? "" : " (a rough guess)"));
  else if (!step->npu.model)
    wick_print(text, "%4s  CPU %13s %25s%s\n", index, "not timed", "", name);
  WICK_EACH(command, step->commands)
    print_row(text, p, index, "CPU", command->cycles, "", command->text);
  WICK_EACH(layer, step->layers)
    print_row(text, p, index, "NPU", layer->cycles, bound_text(layer),
              wick_format(ctx, "%s to %dx%dx%d", wick_layer_kind(ctx, layer->op),
                          layer->shape.height, layer->shape.width, layer->shape.depth));
}

static void print_pair(wick_text *text, uint32_t step, const char *what, int64_t estimated,
                       uint32_t measured) {
  wick_context *ctx = text->ctx;
  if (measured)
    wick_print(text, "%4u  %-20s %13s %13s %6.2f\n", (unsigned)step, what,
               wick_grouped(ctx, estimated), wick_grouped(ctx, measured),
               (double)estimated / measured);
}

static void print_measurements(wick_text *text, const wick_profile_result *p) {
  wick_print(text, "\nStep  %-20s %13s %13s %6s\n", "Counter", "Estimated", "Measured", "Ratio");
  WICK_EACH(step, p->steps) {
    const wick_rt_counters *m = step->measured;
    const wick_npu_timing *npu = &step->npu;
    if (!m)
      continue;
    print_pair(text, step->index, "cycles", step->cpu_cycles + npu->cycles, m->cycles);
    print_pair(text, step->index, "NPU cycles", npu->cycles, m->npu_cycles);
    print_pair(text, step->index, "SRAM read beats", npu->beats[WICK_SRAM][WICK_READ],
               m->sram_read);
    print_pair(text, step->index, "SRAM write beats", npu->beats[WICK_SRAM][WICK_WRITE],
               m->sram_write);
    print_pair(text, step->index, "external read beats", npu->beats[WICK_EXTERNAL][WICK_READ],
               m->external_read);
  }
}

static void print_head(wick_text *text, const wick_profile_result *p) {
  wick_context *ctx = text->ctx;
  if (p->model)
    wick_print(text, "Target     %s (%s, %s)%s\n", p->model->name,
               wick_printable(ctx, p->system_config), wick_printable(ctx, p->memory_mode),
               p->assumes_system ? ", assumed; --system-config names another" : "");
  wick_print(text, "Time       about %s\n", wick_total_time_text(ctx, p));
  if (p->untimed_steps)
    wick_print(text, "           besides %zu step%s of the CPU that Wick cannot time\n",
               p->untimed_steps, p->untimed_steps == 1 ? "" : "s");
  if (p->has_jumps)
    wick_print(text, "           with each branch and each loop's body counted once\n");
  if (p->model)
    wick_print(text, "NPU beats  SRAM: %s read, %s written; external: %s read, %s written\n",
               wick_grouped(ctx, p->beats[WICK_SRAM][WICK_READ]),
               wick_grouped(ctx, p->beats[WICK_SRAM][WICK_WRITE]),
               wick_grouped(ctx, p->beats[WICK_EXTERNAL][WICK_READ]),
               wick_grouped(ctx, p->beats[WICK_EXTERNAL][WICK_WRITE]));
  wick_hints hints = wick_find_hints(ctx, p);
  WICK_EACH(hint, hints)
    wick_print(text, "Hint       %s\n", *hint);
}

const char *wick_profile_text(wick_context *ctx, const wick_profile_result *profile) {
  wick_text text = {ctx};
  print_head(&text, profile);
  wick_print(&text, "\nStep  %-3s %13s %6s  %-15s  %s\n", "On", "Cycles", "Share", "Bound by",
             "Work");
  WICK_EACH(step, profile->steps)
    print_step(&text, profile, step);
  if (profile->is_measured)
    print_measurements(&text, profile);
  return wick_text_string(&text);
}

/* ---- JSON ---- */

static void set_text(wick_context *ctx, json_t *object, const char *key, const char *text) {
  wick_json_set(ctx, object, key, wick_json_string(ctx, text));
}

static void add_work(wick_context *ctx, json_t *entry, const double *counts, int count) {
  json_t *list = wick_json_add_array(ctx, entry, "work");
  for (int i = 0; i < count; i++)
    wick_json_push(ctx, list, json_real(counts[i]));
}

static void add_step(wick_context *ctx, json_t *list, const wick_profiled_step *step) {
  json_t *entry = wick_json_add_object(ctx, list, NULL);
  wick_json_set_integer(ctx, entry, "step", step->index);
  set_text(ctx, entry, "name", step->name);
  set_text(ctx, entry, "type", step->type);
  bool is_timed = step->work.kernel;
  wick_json_set(ctx, entry, "cycles", is_timed ? json_integer(step->cpu_cycles) : json_null());
  if (step->measured) {
    json_t *measured = wick_json_add_object(ctx, entry, "measured");
    wick_json_set_integer(ctx, measured, "cycles", step->measured->cycles);
    wick_json_set_integer(ctx, measured, "npu_cycles", step->measured->npu_cycles);
    wick_json_set_integer(ctx, measured, "sram_read", step->measured->sram_read);
    wick_json_set_integer(ctx, measured, "sram_write", step->measured->sram_write);
    wick_json_set_integer(ctx, measured, "external_read", step->measured->external_read);
  }
  if (!is_timed)
    return;
  wick_json_set(ctx, entry, "is_guess", json_boolean(!wick_is_measured(&step->work)));
  wick_json_set_integer(ctx, entry, "path", step->work.path);
  add_work(ctx, entry, step->work.counts, WICK_WORK_COUNTS);
  json_t *commands = step->commands.count ? wick_json_add_array(ctx, entry, "commands") : NULL;
  WICK_EACH(command, step->commands) {
    json_t *item = wick_json_add_object(ctx, commands, NULL);
    set_text(ctx, item, "kernel", command->kernel);
    set_text(ctx, item, "text", command->text);
    wick_json_set_integer(ctx, item, "cycles", command->cycles);
    add_work(ctx, item, command->work.counts, WICK_CM_WORK_COUNTS);
  }
}

void wick_describe_totals(wick_context *ctx, json_t *root, const wick_profile_result *p) {
  wick_json_set_integer(ctx, root, "cycles", total_cycles(p));
  wick_json_set(ctx, root, "milliseconds", p->model ? json_real(milliseconds(p)) : json_null());
  json_t *beats = wick_json_add_object(ctx, json_object_get(root, "npu"), "beats");
  wick_json_set_integer(ctx, beats, "sram_read", p->beats[WICK_SRAM][WICK_READ]);
  wick_json_set_integer(ctx, beats, "sram_write", p->beats[WICK_SRAM][WICK_WRITE]);
  wick_json_set_integer(ctx, beats, "external_read", p->beats[WICK_EXTERNAL][WICK_READ]);
  wick_json_set_integer(ctx, beats, "external_write", p->beats[WICK_EXTERNAL][WICK_WRITE]);
  json_t *cpu = wick_json_add_object(ctx, root, "cpu");
  wick_json_set_integer(ctx, cpu, "cycles", p->cpu_cycles);
  json_t *list = wick_json_add_array(ctx, root, "hints");
  wick_hints hints = wick_find_hints(ctx, p);
  WICK_EACH(hint, hints)
    wick_json_push(ctx, list, wick_json_string(ctx, *hint));
}

static void add_layer(wick_context *ctx, json_t *list, uint32_t step,
                      const wick_profiled_layer *layer) {
  json_t *entry = wick_json_add_object(ctx, list, NULL);
  wick_npu_shape s = layer->shape;
  wick_json_set_integer(ctx, entry, "step", step);
  set_text(ctx, entry, "kind", wick_layer_kind(ctx, layer->op));
  wick_json_set_shape(ctx, entry, "shape", (wick_shape){3, {s.height, s.width, s.depth}});
  wick_json_set_integer(ctx, entry, "cycles", layer->cycles);
  set_text(ctx, entry, "bound", bound_text(layer));
  wick_json_set_integer(ctx, entry, "macs", layer->macs);
  wick_json_set_integer(ctx, entry, "operations", layer->operations);
  wick_json_set_integer(ctx, entry, "offset", layer->op->offset);
}

const char *wick_profile_json(wick_context *ctx, const wick_profile_result *p) {
  json_t *root = wick_json_own(ctx, json_object());
  set_text(ctx, root, "system_config", p->system_config);
  set_text(ctx, root, "memory_mode", p->memory_mode);
  json_t *npu = wick_json_add_object(ctx, root, "npu");
  set_text(ctx, npu, "name", p->model ? p->model->name : NULL);
  wick_json_set_integer(ctx, npu, "clock_hz", (int64_t)p->system.clock_hz);
  wick_json_set_integer(ctx, npu, "cycles", p->npu_cycles);
  wick_json_set_integer(ctx, npu, "mac_active_cycles", p->mac_cycles);
  wick_describe_totals(ctx, root, p);
  json_t *steps = wick_json_add_array(ctx, json_object_get(root, "cpu"), "steps");
  WICK_EACH(step, p->steps)
    if (step->work.kernel || !step->npu.model)
      add_step(ctx, steps, step);
  json_t *layers = wick_json_add_array(ctx, npu, "layers");
  WICK_EACH(step, p->steps)
    WICK_EACH(layer, step->layers)
      add_layer(ctx, layers, step->index, layer);
  size_t flags = JSON_ENSURE_ASCII | JSON_REAL_PRECISION(9) | JSON_INDENT(2);
  return wick_format(ctx, "%s\n", wick_json_text(ctx, root, flags));
}
