/* The lines with which a compile ends. */
#include <math.h>

#include "base/text.h"
#include "compiler/assemble/budget.h"
#include "tools/report/report.h"

enum { MOST_PORTS_SHOWN = 8 };

static void start_line(wick_text *text, const char *label) {
  wick_print(text, "%-11s", label);
}

static const char *counted(wick_context *ctx, size_t count, const char *noun) {
  return wick_format(ctx, "%s %s%s", wick_grouped(ctx, (int64_t)count), noun,
                     count == 1 ? "" : "s");
}

static void print_target(wick_text *text, const wick_compile_result *c) {
  start_line(text, "Target");
  if (c->settings->board)
    wick_print(text, "%s: ", c->settings->board->name);
  wick_print(text, "%s", c->backend.target->name);
  if (c->backend.target->npu)
    wick_print(text, " (%s, %s)",
               wick_printable(text->ctx, c->settings->codegen.spec.system_config),
               wick_printable(text->ctx, c->settings->codegen.spec.memory_mode));
  if (c->backend.target->cpu && !wick_same(c->backend.target->cpu->name, c->backend.target->name))
    wick_print(text, " with a %s", c->backend.target->cpu->name);
  if (c->backend.target->cpu)
    wick_print(text, ", for Wick's runtime only");
  wick_print(text, "%s\n",
             wick_has_binaries(c->backend.target) && c->settings->assembly.ships_tosa
                 ? ", left as TOSA for a PC"
                 : "");
  if (wick_has_own_codegen(c->backend.target)) {
    start_line(text, "Codegen");
    wick_print(text, "Wick's own%s, whose command streams have not run on silicon\n",
               c->settings->codegen.is_conservative ? ", conservative" : "");
  }
}

static void print_operators(wick_text *text, const wick_findings *found) {
  wick_context *ctx = text->ctx;
  const wick_compile_result *c = found->c;
  bool is_cortex_m = wick_is_cortex_m(c->backend.target);
  const char *where = c->backend.target->npu ? "on the NPU"
                      : is_cortex_m          ? "as integer kernels"
                                             : "in TOSA";
  start_line(text, "Operators");
  if (c->assembly.partitions.count)
    wick_print(text, "%s %s in %s, ", wick_grouped(ctx, (int64_t)found->npu_operators), where,
               counted(ctx, c->assembly.partitions.count, "partition"));
  else if (c->backend.generator)
    wick_print(text, "none %s, ", where);
  wick_print(text, "%s %s", wick_grouped(ctx, (int64_t)found->cpu_operators),
             is_cortex_m ? "as other kernels" : "on the CPU");
  if (found->conversions)
    wick_print(text, ", besides %s", counted(ctx, found->conversions, "float conversion"));
  if (found->joins.count)
    wick_print(text, " and %s", counted(ctx, found->joins.count, "output join"));
  wick_print(text, "\n");
}

static void print_removal(wick_text *text, wick_removal removed) {
  if (!removed.channels)
    return;
  start_line(text, "Removed");
  wick_print(text, "%s", counted(text->ctx, (size_t)removed.channels, "dead channel"));
  if (removed.error > 0)
    wick_print(text, ", with an error of at most %.0e in any layer",
               pow(10, ceil(log10(removed.error))));
  wick_print(text, "\n");
}

static void print_time(wick_text *text, const wick_findings *found) {
  wick_context *ctx = text->ctx;
  start_line(text, "Time");
  wick_print(text, "about %s\n", wick_total_time_text(ctx, &found->profile));
  if (found->c->emitted.micro && found->profile.untimed_steps) {
    start_line(text, "");
    wick_print(text, "besides %s of TFLite Micro, which Wick cannot time\n",
               counted(ctx, found->profile.untimed_steps, "builtin"));
  }
  if (found->npu.vela_cycles) {
    start_line(text, "");
    wick_print(text, "Vela's estimate for the NPU is %s\n",
               wick_grouped(ctx, found->npu.vela_cycles));
  }
  wick_hints hints = wick_find_hints(ctx, &found->profile);
  WICK_EACH(hint, hints) {
    start_line(text, "Hint");
    wick_print(text, "%s\n", *hint);
  }
}

static void print_methods(wick_text *text, const wick_findings *found) {
  wick_context *ctx = text->ctx;
  WICK_EACH(cost, found->methods) {
    start_line(text, "Method");
    wick_print(text, "%s", cost->method->name);
    if (found->is_timed)
      wick_print(text, ": about %s", wick_total_time_text(ctx, &cost->profile));
    if (isfinite(cost->sqnr))
      wick_print(text, "%s SQNR %.1f dB", found->is_timed ? ";" : ":", cost->sqnr);
    wick_print(text, "\n");
    const char *family = cost->method->size_of;
    const wick_method_cost *next =
        cost + 1 < found->methods.items + found->methods.count ? cost + 1 : NULL;
    if (!family || (next && next->method->size_of == family))
      continue;
    start_line(text, "");
    wick_print(text, "these are the sizes of %s; %s\n", family,
               cost->method->takes_padding
                   ? "a size between them is padded to the next"
                   : "it takes no other, as padding could change its results");
  }
}

static void start_sram_line(wick_text *text, const wick_findings *found) {
  wick_context *ctx = text->ctx;
  const wick_compile_result *c = found->c;
  start_line(text, "SRAM");
  wick_print(text, "%s bytes", wick_grouped(ctx, found->sram_bytes));
  if (c->settings->assembly.sram_budget)
    wick_print(text, " of a budget of %s",
               wick_grouped(ctx, (int64_t)c->settings->assembly.sram_budget));
  wick_print(text, ": ");
  if (c->assembly.program_sram_bytes)
    wick_print(text, "program %s + ", wick_grouped(ctx, (int64_t)c->assembly.program_sram_bytes));
}

static void print_micro_needs(wick_text *text, const wick_findings *found) {
  wick_context *ctx = text->ctx;
  const wick_emitted *emitted = &found->c->emitted;
  const wick_tflite_needs *needs = emitted->micro;
  const char *arena = wick_grouped(ctx, (int64_t)needs->arena_bytes);
  bool is_in_sram = wick_tensor_arena_in_sram(&found->c->assembly);
  start_sram_line(text, found);
  if (is_in_sram)
    wick_print(text, "tensor arena %s\n", arena);
  else
    wick_print(text, "fast scratch %s\n", wick_grouped(ctx, found->fast_scratch_bytes));
  start_line(text, "Arena");
  wick_print(text, "%s bytes%s: tensors and NPU scratch %s + ", arena,
             is_in_sram ? "" : " of other RAM", wick_grouped(ctx, (int64_t)needs->tensor_bytes));
  if (needs->state_bytes)
    wick_print(text, "state %s + ", wick_grouped(ctx, (int64_t)needs->state_bytes));
  wick_print(text, "%s allowed for TFLite Micro\n",
             wick_grouped(ctx, (int64_t)needs->record_bytes));
  start_line(text, "Flash");
  wick_print(text, "%s bytes, the whole .tflite\n",
             wick_grouped(ctx, (int64_t)emitted->program.size));
  start_line(text, "Register");
  wick_print(text, "%s", wick_tflite_operators_text(ctx, needs));
  if (needs->variables)
    wick_print(text, "; and %s", counted(ctx, needs->variables, "resource variable"));
  wick_print(text, "\n");
}

static void print_memory(wick_text *text, const wick_findings *found) {
  wick_context *ctx = text->ctx;
  const wick_compile_result *c = found->c;
  const wick_memory_plan *memory = &c->emitted.memory;
  const char *arena = wick_grouped(ctx, found->arena_bytes);
  if (wick_has_binaries(c->backend.target) || c->settings->assembly.sram_budget) {
    start_sram_line(text, found);
    if (found->scratch_in_sram)
      wick_print(text, "%sscratch %s + ", c->backend.target->npu ? "NPU " : "",
                 wick_grouped(ctx, found->scratch_bytes));
    if (found->fast_scratch_bytes)
      wick_print(text, "fast scratch %s + ", wick_grouped(ctx, found->fast_scratch_bytes));
    wick_print(text, "arena %s", arena);
    if (memory->shared_bytes)
      wick_print(text, " + state %s", wick_grouped(ctx, (int64_t)memory->shared_bytes));
    if (c->assembly.shared_bytes)
      wick_print(text, " - overlap %s", wick_grouped(ctx, (int64_t)c->assembly.shared_bytes));
    wick_print(text, "\n");
    int64_t saving = (int64_t)wick_sharable_bytes(&c->assembly, &c->emitted);
    if (!c->assembly.shared_bytes && !c->assembly.has_io_in_scratch &&
        saving > found->sram_bytes / 10) {
      start_line(text, "");
      wick_print(text, "--scratch-in-arena would make that %s\n",
                 wick_grouped(ctx, found->sram_bytes - saving));
    }
  }
  if (found->scratch_bytes && !found->scratch_in_sram) {
    start_line(text, "Other RAM");
    wick_print(text, "%s bytes of NPU scratch\n", wick_grouped(ctx, found->scratch_bytes));
  }
  start_line(text, "Arena");
  if (c->assembly.needs_no_arena)
    wick_print(text, "none, in a bundle%s", c->backend.target->npu ? " with --io-in-scratch" : "");
  else
    wick_print(text, "%s bytes (lower bound %s)", arena,
               wick_grouped(ctx, (int64_t)memory->lower_bound));
  if (memory->state_bytes)
    wick_print(text, ", %s %s",
               memory->shared_bytes ? "and beside it the methods' state," : "of which state is",
               wick_grouped(ctx, (int64_t)memory->state_bytes));
  wick_print(text, "\n");

  bool is_for_board = wick_has_binaries(c->backend.target) ? !c->settings->assembly.ships_tosa
                                                           : !c->backend.generator;
  start_line(text, is_for_board ? "Flash" : "Program");
  wick_print(text, "%s bytes%s\n", wick_grouped(ctx, (int64_t)c->emitted.program.size),
             is_for_board ? ", the whole .pte" : "");
}

static void print_curve(wick_text *text, const wick_compile_result *c) {
  const wick_executable *binary = wick_main_binary(&c->assembly);
  if (!binary || !binary->curve.count)
    return;
  start_line(text, "Curve");
  wick_print(text, "%13s %13s\n", "NPU's SRAM", "NPU's cycles");
  WICK_EACH(point, binary->curve) {
    start_line(text, "");
    wick_print(text, "%13s %13s\n", wick_grouped(text->ctx, point->sram_bytes),
               wick_grouped(text->ctx, point->cycles));
  }
}

static void print_scales(wick_text *text, const char *label, wick_port_forms ports) {
  size_t count = 0;
  WICK_EACH(port, ports)
    if (port->scale != 0 && count++ < MOST_PORTS_SHOWN) {
      start_line(text, label);
      wick_print(text, "%s: %s, scale %.9g, zero point %d\n", wick_printable(text->ctx, port->name),
                 wick_type_text(text->ctx, port->type), port->scale, (int)port->zero_point);
    }
  if (count > MOST_PORTS_SHOWN) {
    start_line(text, "");
    wick_print(text, "and %zu more, which 'wick inspect' lists\n", count - MOST_PORTS_SHOWN);
  }
}

static void print_accuracy(wick_text *text, const wick_compile_result *c) {
  const wick_accuracy *accuracy = &c->quantized.accuracy;
  start_line(text, "Accuracy");
  if (accuracy->sqnr == INFINITY)
    wick_print(text, "no error");
  else
    wick_print(text, "SQNR %.1f dB", accuracy->sqnr);
  wick_print(text, " against float, on %s",
             counted(text->ctx, accuracy->samples,
                     accuracy->held_out ? "held-out sample" : "calibration sample"));
  if (accuracy->harder_samples)
    wick_print(text, " and %zu harder ones", accuracy->harder_samples);
  if (accuracy->sqnr < INFINITY && (accuracy->worst->part || c->emitted.metadata.outputs.count > 1))
    wick_print(text, ", in the worst %s: %s", accuracy->worst->part ? "part" : "output",
               wick_part_text(text->ctx, accuracy->worst));
  wick_print(text, "\n");
}

static void print_widening(wick_text *text, double widening) {
  start_line(text, "Widened");
  wick_print(text, "16-bit values keep this model usable, in %.2f times the cycles of 8 bits\n",
             widening);
}

static void print_verdict(wick_text *text, const wick_compile_result *c) {
  wick_context *ctx = text->ctx;
  size_t samples = c->verdict.samples, random = c->verdict.random_inputs;
  start_line(text, "Verified");
  wick_print(text, "%s TOSA for %s%s%s",
             c->backend.target->npu ? "on the emulator, the NPU binary equals its"
                                    : "in their portable form, the kernels equal their",
             samples ? counted(ctx, samples, "sample") : "", samples && random ? " and " : "",
             random ? counted(ctx, random, "random input") : "");
  if (c->repairs.count)
    wick_print(text, ", after %s", counted(ctx, c->repairs.count, "repair"));
  wick_print(text, "\n");
}

const char *wick_summary_text(wick_context *ctx, const wick_findings *found) {
  const wick_compile_result *c = found->c;
  wick_text text = {ctx};
  print_target(&text, c);
  print_operators(&text, found);
  print_removal(&text, found->graph->removed);
  if (found->methods.count)
    print_methods(&text, found);
  else if (found->is_timed)
    print_time(&text, found);
  if (c->emitted.micro)
    print_micro_needs(&text, found);
  else
    print_memory(&text, found);
  print_curve(&text, c);
  print_scales(&text, "Input", c->emitted.metadata.inputs);
  print_scales(&text, "Output", c->emitted.metadata.outputs);
  if (c->quantized.accuracy.samples)
    print_accuracy(&text, c);
  if (c->quantized.widening > 0)
    print_widening(&text, c->quantized.widening);
  if (c->verdict.samples || c->verdict.random_inputs)
    print_verdict(&text, c);
  wick_print(&text, "%s", wick_fallbacks_text(ctx, found->fallbacks));
  wick_print(&text, "%s", wick_fallbacks_text(ctx, found->port_conversions));
  wick_print(&text, "%s", wick_fallbacks_text(ctx, found->joins));
  return wick_text_string(&text);
}

const char *wick_timings_text(wick_context *ctx, const wick_compile_result *c) {
  wick_text text = {ctx};
  WICK_EACH(timing, c->timings->laps)
    wick_print(&text, "%-12s%8.1f ms\n", timing->stage, 1e3 * timing->seconds);
  return wick_text_string(&text);
}
