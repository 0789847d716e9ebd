#include "api/program.h"

#include <string.h>

#include "api/data.h"
#include "api/session.h"
#include "base/port.h"
#include "base/text.h"
#include "formats/file.h"
#include "formats/file_kind.h"

static const wick_port *describe_ports(wick_context *ctx, wick_port_forms ports) {
  wick_port *result = WICK_NEW(ctx, wick_port, ports.count);
  for (size_t i = 0; i < ports.count; i++) {
    const wick_port_form *port = &ports.items[i];
    result[i] = (wick_port){port->name, wick_array_of(wick_port_exported_type(port), NULL),
                            wick_array_of(port->type, NULL), port->scale, port->zero_point};
  }
  return result;
}

static wick_program_info *describe_methods(wick_context *ctx, wick_all_contents all) {
  wick_program_info *infos = WICK_NEW(ctx, wick_program_info, all.count);
  const char **names = WICK_NEW(ctx, const char *, all.count);
  for (size_t i = 0; i < all.count; i++) {
    const wick_pte_metadata *metadata = &all.items[i]->metadata;
    names[i] = all.items[i]->method;
    infos[i] = (wick_program_info){
        .inputs = describe_ports(ctx, metadata->inputs),
        .outputs = describe_ports(ctx, metadata->outputs),
        .input_count = metadata->inputs.count,
        .output_count = metadata->outputs.count,
        .target = metadata->spec.target,
        .arena_size = metadata->arena_size,
        .scratch_size = metadata->scratch_size,
        .method = names[i],
        .size_of = metadata->size_of,
        .methods = {names, all.count},
        .state = describe_ports(ctx, metadata->state),
        .state_count = metadata->state.count,
        .shared_state_size = metadata->shared_state_size,
    };
  }
  return infos;
}

static void select_method(wick_program *program, const char *name) {
  size_t index = wick_find_method(program->methods, name);
  wick_engine *engine = wick_method_engine(program->methods, index);
  program->infos[index].fast_scratch_size = wick_engine_fast_scratch_size(engine);
  program->selected = index;
}

typedef struct load_call {
  const char *path; /* NULL for `bytes` */
  wick_bytes bytes;
  wick_sized options;
  wick_program **program;
} load_call;

static void load(wick_context *ctx, wick_context *scratch, void *argument) {
  const load_call *call = argument;
  wick_load_options options = *WICK_OPTIONS(scratch, wick_load_options, call->options);
  wick_bytes bytes = call->bytes;
  if (call->path) {
    wick_require_program(scratch, call->path);
    bytes = wick_read_file(ctx, call->path);
  } else {
    bytes.data = wick_duplicate(ctx, bytes.data, bytes.size);
  }
  const char *name = wick_format(ctx, "%s", call->path ? call->path : "the buffer");
  const char *method = options.method ? wick_format(ctx, "%s", options.method) : NULL;

  wick_program *program = WICK_NEW(ctx, wick_program, 1);
  program->ctx = ctx;
  program->path = call->path ? name : NULL;
  const wick_contents *contents = wick_read_contents(ctx, name, bytes, method);
  program->methods = wick_open_methods(
      ctx, contents, &(wick_engine_options){wick_pool_create(ctx, options.threads)});
  program->infos = describe_methods(ctx, program->methods->contents);
  program->chosen = method;
  select_method(program, method ? method : wick_family_of(contents));
  *call->program = program;
}

wick_status wick_load_sized(wick_session *session, const char *path,
                            const wick_load_options *options, size_t options_size,
                            wick_program **program) {
  *program = NULL;
  return wick_session_call(session, load,
                           &(load_call){path, {0}, {options, options_size}, program});
}

wick_status wick_load_bytes_sized(wick_session *session, const void *data, size_t size,
                                  const wick_load_options *options, size_t options_size,
                                  wick_program **program) {
  *program = NULL;
  return wick_session_call(session, load,
                           &(load_call){NULL, {data, size}, {options, options_size}, program});
}

void wick_unload(wick_program *program) {
  if (program)
    wick_context_destroy(program->ctx);
}

const wick_program_info *wick_info(const wick_program *program) {
  return &program->infos[program->selected];
}

/* What the call before returned goes only afterwards, as it may be among this one's inputs. */
wick_status wick_call_program(wick_program *program, void (*body)(void *), void *argument) {
  wick_context *previous = program->latest_call;
  program->latest_call = NULL;
  wick_status status = wick_try(program->ctx, body, argument);
  wick_context_destroy(previous);
  return status;
}

wick_context *wick_begin_call(wick_program *program) {
  return program->latest_call = wick_context_child(program->ctx);
}

typedef struct named_call {
  wick_program *program;
  const char *name;
  wick_array *value;
} named_call;

static void select_by_name(void *argument) {
  const named_call *call = argument;
  wick_program *program = call->program;
  if (!call->name)
    wick_fail(program->ctx, WICK_BAD_OPTION, "wick_select_method() needs a name");
  select_method(program, call->name);
  const wick_program_info *info = wick_info(program);
  program->chosen = wick_same(call->name, info->method) ? info->method : info->size_of;
}

wick_status wick_select_method(wick_program *program, const char *name) {
  return wick_try(program->ctx, select_by_name, &(named_call){program, name});
}

const wick_tensor *wick_call_method(wick_context *ctx, wick_program *program, wick_sized_call call,
                                    bool raw) {
  const wick_pte_metadata *metadata = &program->methods->contents.items[call.method]->metadata;
  const wick_tensor *results =
      wick_engine_run(wick_method_engine(program->methods, call.method),
                      wick_convert_inputs(ctx, metadata->inputs, call.inputs, &raw));
  wick_tensor *outputs = WICK_NEW(ctx, wick_tensor, metadata->outputs.count);
  for (size_t i = 0; i < metadata->outputs.count; i++) {
    const wick_port_form *port = &metadata->outputs.items[i];
    outputs[i] = raw ? results[i] : wick_port_to_exported(ctx, port, results[i]);
    if (call.output_shapes)
      outputs[i] = wick_tensor_resized(ctx, outputs[i], call.output_shapes[i]);
  }
  return outputs;
}

typedef struct forward_call {
  wick_program *program;
  const wick_array *inputs;
  size_t input_count;
  const wick_array **outputs;
  bool raw;
} forward_call;

static wick_tensor tensor_of(wick_context *ctx, const wick_array *array, const char *name) {
  return wick_tensor_of(ctx, array, wick_format(ctx, "input '%s'", name));
}

static void forward(void *argument) {
  const forward_call *call = argument;
  const wick_program_info *info = wick_info(call->program);
  wick_context *ctx = wick_begin_call(call->program);
  if (call->input_count != info->input_count)
    wick_fail(ctx, WICK_BAD_INPUT, "the program takes %zu input%s, not %zu", info->input_count,
              info->input_count == 1 ? "" : "s", call->input_count);
  wick_tensor *inputs = WICK_NEW(ctx, wick_tensor, info->input_count);
  for (size_t i = 0; i < info->input_count; i++)
    inputs[i] = tensor_of(ctx, &call->inputs[i], info->inputs[i].name);
  const wick_tensor *results = wick_call_method(
      ctx, call->program,
      wick_pick_size(ctx, call->program->methods, call->program->selected, inputs, call->raw),
      call->raw);
  /* Copies, so that the caller can pass them straight back as inputs. */
  wick_array *outputs = WICK_NEW(ctx, wick_array, info->output_count);
  for (size_t i = 0; i < info->output_count; i++)
    outputs[i] = wick_array_of(
        results[i].type, wick_duplicate(ctx, results[i].data, wick_type_bytes(results[i].type)));
  *call->outputs = outputs;
}

wick_status wick_forward(wick_program *program, const wick_array *inputs, size_t input_count,
                         const wick_array **outputs) {
  return wick_call_program(program, forward,
                           &(forward_call){program, inputs, input_count, outputs});
}

wick_status wick_forward_raw(wick_program *program, const wick_array *inputs, size_t input_count,
                             const wick_array **outputs) {
  return wick_call_program(program, forward,
                           &(forward_call){program, inputs, input_count, outputs, true});
}

static void reset(void *program) {
  wick_reset_methods(((wick_program *)program)->methods);
}

wick_status wick_reset(wick_program *program) {
  return wick_try(program->ctx, reset, program);
}

/* ---- State by name ---- */

/* Returns its memory. */
static void *find_state(wick_context *ctx, const named_call *call, const wick_port_form **port) {
  wick_methods *methods = call->program->methods;
  wick_rt_method *method = wick_engine_method(wick_method_engine(methods, call->program->selected));
  wick_text names = {ctx};
  wick_rt_tensor tensor;
  if (!call->name || !call->value)
    wick_fail(ctx, WICK_BAD_OPTION, "reading or writing state needs a name and a value");
  WICK_EACH(state, methods->contents.items[call->program->selected]->metadata.state) {
    wick_print(&names, "%s'%s'", names.size ? ", " : "", wick_printable(ctx, state->name));
    if (!wick_same(state->name, call->name))
      continue;
    if (wick_rt_state(method, call->name, &tensor) != WICK_RT_OK ||
        wick_rt_tensor_bytes(&tensor) != wick_type_bytes(state->type))
      wick_fail(ctx, WICK_UNSUPPORTED,
                "this program does not say where its state is; compile it again, to a .pte");
    *port = state;
    return tensor.data;
  }
  wick_fail(ctx, WICK_BAD_INPUT, "the program has no state '%s'; it has %s", call->name,
            names.size ? names.data : "none that is known by name");
}

static void get_state(void *argument) {
  const named_call *call = argument;
  wick_context *ctx = wick_begin_call(call->program);
  const wick_port_form *port;
  const void *data = find_state(ctx, call, &port);
  wick_tensor held = {port->type, wick_duplicate(ctx, data, wick_type_bytes(port->type))};
  wick_tensor value = wick_port_to_exported(ctx, port, held);
  *call->value = wick_array_of(value.type, value.data);
}

static void set_state(void *argument) {
  const named_call *call = argument;
  wick_context *ctx = wick_begin_call(call->program);
  const wick_port_form *port;
  void *data = find_state(ctx, call, &port);
  wick_tensor value = tensor_of(ctx, call->value, call->name);
  wick_port_forms one = {(wick_port_form *)port, 1};
  memmove(data, wick_convert_inputs(ctx, one, &value, &(bool){false})->data,
          wick_type_bytes(port->type));
}

wick_status wick_get_state(wick_program *program, const char *name, wick_array *value) {
  return wick_call_program(program, get_state, &(named_call){program, name, value});
}

wick_status wick_set_state(wick_program *program, const char *name, const wick_array *value) {
  return wick_call_program(program, set_state, &(named_call){program, name, (wick_array *)value});
}
