/* Finds a file's steps and the system that it was compiled for, and times each step. */
#include "tools/profile/profile.h"

#include <string.h>

#include "base/text.h"
#include "compiler/targets.h"
#include "formats/file.h"
#include "formats/file_kind.h"
#include "formats/tflite/ethosu.h"
#include "formats/tflite/program.h"
#include "simulator/program/contents.h"

typedef struct profiler {
  wick_context *ctx;
  const char *file_name;
  const wick_profile_options *options;
  wick_profile_result result;
} profiler;

/* What a file says of the system. Any may be NULL. */
typedef struct stated_system {
  const char *system_config, *memory_mode, *figures;
} stated_system;

static const char *either(const char *first, const char *second) {
  return first ? first : second;
}

static void choose_system(profiler *p, stated_system stated) {
  wick_context *ctx = p->ctx;
  const wick_profile_options *options = p->options;
  wick_profile_result *r = &p->result;
  const wick_target *target = wick_target_named(ctx, r->model->name);
  r->system_config = either(options->system_config, stated.system_config);
  r->assumes_system = !r->system_config;
  r->system_config = either(r->system_config, target->system_config);
  r->memory_mode = either(options->memory_mode, either(stated.memory_mode, target->memory_mode));
  bool is_overridden = options->vela_config || options->system_config || options->memory_mode;
  if (stated.figures && !is_overridden) {
    if (!wick_parse_system(stated.figures, &r->system))
      wick_fail(ctx, WICK_BAD_INPUT,
                "%s is damaged in its description of the board; compile or copy it again",
                p->file_name);
  } else if (is_overridden) {
    r->system = wick_find_board(ctx, &(wick_compile_spec){target->name, options->vela_config,
                                                          r->system_config, r->memory_mode})
                    .system;
  } else if (!wick_arm_system(r->system_config, r->memory_mode, &r->system)) {
    wick_fail(ctx, WICK_BAD_INPUT,
              "%s was compiled for %s with %s, and does not describe them; name the board's .ini "
              "with --vela-config",
              p->file_name, wick_printable(ctx, r->system_config),
              wick_printable(ctx, r->memory_mode));
  }
}

static void time_npu_call(profiler *p, wick_profiled_step *step, wick_bytes commands,
                          wick_bytes constants, stated_system stated) {
  wick_profile_result *r = &p->result;
  wick_npu_stream stream;
  if (!r->model && !wick_npu_open_stream(commands.data, commands.size, &stream)) {
    r->model = stream.model;
    choose_system(p, stated);
  }
  wick_npu_binary *binary = WICK_NEW(p->ctx, wick_npu_binary, 1);
  *binary = (wick_npu_binary){commands.data, commands.size, constants.data, constants.size};
  const char *problem = wick_time_npu(p->ctx, binary, &r->system, &step->npu);
  if (problem)
    wick_fail(p->ctx, WICK_UNSUPPORTED, "%s: the NPU call of step %u cannot be timed: %s",
              p->file_name, (unsigned)step->index, problem);
  step->name = "NPU call";
  step->layers = wick_group_layers(p->ctx, &step->npu);
}

static void add_step(profiler *p, wick_profiled_step step) {
  wick_profile_result *r = &p->result;
  step.cpu_cycles = step.work.kernel ? wick_cpu_cycles(&step.work) : 0;
  WICK_EACH(command, step.commands)
    step.cpu_cycles += command->cycles;
  r->cpu_cycles += step.cpu_cycles;
  r->npu_cycles += step.npu.cycles;
  r->mac_cycles += step.npu.mac_cycles;
  for (int memory = 0; memory < WICK_MEMORIES; memory++)
    for (int direction = 0; direction < WICK_DIRECTIONS; direction++)
      r->beats[memory][direction] += step.npu.beats[memory][direction];
  r->untimed_steps += !step.work.kernel && !step.npu.model;
  WICK_PUSH(p->ctx, &r->steps, step);
}

/* ---- .pte ---- */

static const char *spec_of(profiler *p, wick_rt_file *file, wick_fb_table delegate,
                           const char *key) {
  wick_fb_table spec = wick_rt_find(file, delegate, PTE_DELEGATE_SPECS, key);
  wick_rt_span value = wick_rt_bytes_field(file, spec, PTE_SPEC_VALUE);
  return value.size ? wick_substring(p->ctx, (const char *)value.data, value.size) : NULL;
}

static const char *flag_value(profiler *p, const char *flags, const char *flag) {
  const char *found = flags ? strstr(flags, flag) : NULL;
  if (!found)
    return NULL;
  found += strlen(flag);
  return wick_substring(p->ctx, found, strcspn(found, " "));
}

static void time_delegate(profiler *p, wick_rt_method *method, wick_fb_table instruction,
                          wick_profiled_step *step) {
  wick_rt_delegate call;
  wick_vela_blob blob;
  wick_rt_find_delegate(method, instruction, &call);
  step->name = call.backend->id;
  bool is_npu = wick_same(step->name, WICK_VELA_BACKEND);
  if (is_npu && wick_vela_read_blob(call.blob.data, call.blob.size, &blob)) {
    const char *flags = spec_of(p, &method->file, call.table, "compile_flags");
    time_npu_call(p, step, (wick_bytes){blob.payload, blob.payload_size},
                  (wick_bytes){blob.weights, blob.weights_size},
                  (stated_system){flag_value(p, flags, "--system-config="),
                                  flag_value(p, flags, "--memory-mode="),
                                  spec_of(p, &method->file, call.table, WICK_SYSTEM_KEY)});
  } else if (wick_same(step->name, WICK_CM_BACKEND)) {
    step->name = "integer kernels";
    step->commands = wick_cm_summarize(p->ctx, (const wick_cm_header *)call.blob.data);
  } else {
    return;
  }
  size_t bytes = 0;
  for (uint32_t i = 0; i < call.args.count; i++) {
    wick_rt_value port;
    call.args.get(&call.args, i, &port);
    if (!wick_rt_is_in_scratch(method, wick_rt_id_at(&call.args, i)))
      bytes += wick_rt_tensor_bytes(&port.as.tensor);
  }
  step->work = wick_delegate_work(is_npu, call.args.count, bytes);
}

static const char *result_type(wick_context *ctx, const wick_rt_list *args) {
  wick_rt_value value = {WICK_RT_NONE};
  if (args->count)
    args->get(args, args->count - 1, &value);
  if (value.kind == WICK_RT_LIST && value.as.list.count) {
    wick_rt_list results = value.as.list;
    results.get(&results, 0, &value);
  }
  if (value.kind != WICK_RT_TENSOR)
    return NULL;
  const wick_rt_tensor *tensor = &value.as.tensor;
  wick_type type = {tensor->dtype, {tensor->rank}};
  for (int axis = 0; axis < tensor->rank; axis++)
    type.shape.dims[axis] = tensor->sizes[axis];
  return wick_type_text(ctx, type);
}

static void time_kernel(profiler *p, const wick_contents *contents, wick_fb_table instruction,
                        wick_profiled_step *step) {
  wick_rt_method *method = contents->surveyed;
  const wick_used_operator *op =
      &contents->operators.items[wick_fb_u32(&method->file.fb, instruction, PTE_FIRST)];
  wick_rt_list args = wick_rt_value_list(method, instruction, PTE_SECOND);
  step->name = wick_operator_text(p->ctx, op->name, op->overload);
  step->type = result_type(p->ctx, &args);
  if (op->kernel)
    step->work = wick_kernel_work(op->name, op->overload, &args);
}

static bool has_float(wick_port_forms ports) {
  WICK_EACH(port, ports)
    if (port->type.dtype == WICK_F32)
      return true;
  return false;
}

static wick_profile_result profile_pte(wick_context *ctx, const char *file_name, wick_bytes bytes,
                                       const wick_profile_options *options) {
  profiler p = {ctx, file_name, options};
  const wick_contents *contents = wick_read_contents(ctx, file_name, bytes, options->method);
  wick_require_intact(ctx, contents);
  if (!options->method && contents->own_methods.count > 1)
    wick_tell(ctx, WICK_WARNING,
              "%s has %zu methods, and this is '%s'; choose another with --method", file_name,
              contents->own_methods.count, contents->method);
  if (options->io_in_scratch)
    wick_require_io_in_scratch(ctx, contents);
  bool io_in_scratch = wick_choose_scratch_use(wick_read_all_contents(ctx, contents),
                                               (wick_scratch_use){options->io_in_scratch})
                           .holds_io;
  p.result.allows_io_in_scratch =
      contents->allows_io_in_scratch && !io_in_scratch && contents->metadata.npu;
  p.result.cpu = contents->metadata.cpu;
  p.result.has_float_ports =
      has_float(contents->metadata.inputs) || has_float(contents->metadata.outputs);
  wick_rt_method *method = contents->surveyed;
  wick_rt_config *config = wick_duplicate(ctx, method->config, sizeof *config);
  config->io_in_scratch = io_in_scratch;
  method->config = config;
  p.result.file = &method->file;
  for (uint32_t i = 0; i < method->instructions.count; i++) {
    wick_pte_opcode opcode;
    wick_fb_table instruction = wick_rt_instruction_at(method, i, &opcode);
    wick_profiled_step step = {i};
    p.result.has_jumps |= opcode == WICK_PTE_JUMP_IF_FALSE;
    if (opcode == WICK_PTE_KERNEL)
      time_kernel(&p, contents, instruction, &step);
    else if (opcode == WICK_PTE_DELEGATE)
      time_delegate(&p, method, instruction, &step);
    else
      continue;
    add_step(&p, step);
  }
  if (wick_rt_verdict(method) != WICK_RT_OK)
    wick_fail_in_runtime(ctx, contents, method, wick_rt_verdict(method));
  return p.result;
}

/* ---- .tflite ---- */

static wick_bytes aligned_input(wick_context *ctx, const wick_tflite_model *model,
                                const wick_tflite_operator *op, size_t index) {
  if (index >= op->inputs.count || !op->inputs.items[index])
    wick_tflite_damaged(ctx, model);
  wick_bytes data = op->inputs.items[index]->data;
  return (wick_bytes){wick_duplicate(ctx, data.data, data.size), data.size};
}

/* Vela's files do not say. */
static stated_system system_of(wick_context *ctx, const wick_tflite_model *model) {
  if (!wick_tflite_is_wicks(model))
    return (stated_system){0};
  wick_bytes json = wick_tflite_find_metadata(model, WICK_METADATA_KEY);
  wick_compile_spec spec = wick_metadata_decode(ctx, model->file_name, json).spec;
  wick_bytes figures = wick_tflite_find_metadata(model, WICK_SYSTEM_KEY);
  return (stated_system){
      spec.system_config, spec.memory_mode,
      figures.size ? wick_substring(ctx, (const char *)figures.data, figures.size) : NULL};
}

/* Only the NPU's calls are timed: the rest is the work of another runtime. */
static wick_profile_result profile_tflite(wick_context *ctx, const char *file_name,
                                          wick_bytes bytes, const wick_profile_options *options) {
  profiler p = {ctx, file_name, options};
  const wick_tflite_model *model = wick_tflite_read(ctx, file_name, bytes);
  stated_system stated = system_of(ctx, model);
  WICK_EACH(op, model->subgraphs.items[0].operators) {
    wick_profiled_step step = {(uint32_t)p.result.steps.count, op->name};
    if (wick_tflite_is_npu_call(op))
      time_npu_call(&p, &step, aligned_input(ctx, model, op, 0), aligned_input(ctx, model, op, 1),
                    stated);
    add_step(&p, step);
  }
  if (!p.result.model && !wick_tflite_is_wicks(model))
    wick_fail(ctx, WICK_BAD_INPUT,
              "%s has not been compiled for an Ethos-U; give it to `wick compile` first",
              file_name);
  return p.result;
}

/* ---- Either ---- */

wick_profile_result wick_profile_program(wick_context *ctx, const char *file_name, wick_bytes bytes,
                                         const wick_profile_options *options) {
  return (wick_is_tflite(bytes) ? profile_tflite : profile_pte)(ctx, file_name, bytes, options);
}

wick_profile_result wick_profile_file(wick_context *ctx, const char *path,
                                      const wick_profile_options *options) {
  wick_require_program(ctx, path);
  wick_profile_result profile = wick_profile_program(ctx, path, wick_read_file(ctx, path), options);
  WICK_EACH(step, profile.steps)
    if (wick_same(step->name, WICK_TOSA_BACKEND))
      wick_fail(ctx, WICK_UNSUPPORTED,
                "%s holds TOSA, which no board runs; compile for an Ethos-U target, without "
                "--delegate tosa, or for cpu",
                path);
  if (options->measured)
    wick_read_measurements(ctx, options->measured, &profile);
  return profile;
}
