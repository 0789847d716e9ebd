#include "wick/program.h"

#include <string.h>

#include "api/session.h"
#include "base/os/system.h"
#include "base/port.h"
#include "base/text.h"
#include "formats/data/folder.h"
#include "formats/data/npy.h"
#include "formats/file.h"
#include "formats/file_kind.h"
#include "simulator/program/clipping.h"
#include "simulator/program/engine.h"
#include "simulator/program/feed.h"

struct wick_program {
  wick_context *ctx;
  wick_context *latest_call; /* owns what that call returned */
  const char *path;          /* NULL if it was loaded from bytes */
  const wick_contents *contents;
  wick_engine *engine;
  wick_program_info info;
};

static wick_array array_of(wick_type type, const void *data) {
  wick_array array = {type.dtype, type.shape.rank, .data = data};
  memcpy(array.shape, type.shape.dims, sizeof array.shape);
  return array;
}

static const wick_port *describe_ports(wick_context *ctx, wick_port_forms ports) {
  wick_port *result = WICK_NEW(ctx, wick_port, ports.count);
  for (size_t i = 0; i < ports.count; i++) {
    const wick_port_form *port = &ports.items[i];
    result[i] = (wick_port){port->name, array_of(wick_port_exported_type(port), NULL),
                            array_of(port->type, NULL), port->scale, port->zero_point};
  }
  return result;
}

typedef struct load_call {
  const char *path; /* NULL for `bytes` */
  wick_bytes bytes;
  const wick_load_options *options;
  wick_program **program;
} load_call;

static void load(wick_context *ctx, wick_context *scratch, void *argument) {
  const load_call *call = argument;
  wick_load_options options = call->options ? *call->options : (wick_load_options){0};
  wick_bytes bytes = call->bytes;
  if (call->path) {
    if (wick_file_kind_of(scratch, call->path) != WICK_FILE_TFLITE)
      wick_require_file(scratch, call->path, WICK_FILE_PTE);
    bytes = wick_read_file(ctx, call->path);
  } else {
    bytes.data = wick_duplicate(ctx, bytes.data, bytes.size);
  }
  const char *name = wick_format(ctx, "%s", call->path ? call->path : "the buffer");
  const char *method = options.method ? wick_format(ctx, "%s", options.method) : NULL;

  wick_program *program = WICK_NEW(ctx, wick_program, 1);
  program->ctx = ctx;
  program->path = call->path ? name : NULL;
  program->contents = wick_read_contents(ctx, name, bytes, method);
  wick_engine_options engine_options = {wick_pool_create(ctx, options.threads)};
  program->engine = wick_engine_load(ctx, program->contents, &engine_options);
  const wick_pte_metadata *metadata = &program->contents->metadata;
  program->info = (wick_program_info){
      .inputs = describe_ports(ctx, metadata->inputs),
      .outputs = describe_ports(ctx, metadata->outputs),
      .input_count = metadata->inputs.count,
      .output_count = metadata->outputs.count,
      .target = metadata->spec.target,
      .arena_size = metadata->arena_size,
      .scratch_size = metadata->scratch_size,
      .fast_scratch_size = wick_engine_fast_scratch_size(program->engine),
  };
  *call->program = program;
}

wick_status wick_load(wick_session *session, const char *path, const wick_load_options *options,
                      wick_program **program) {
  *program = NULL;
  return wick_session_call(session, load, &(load_call){path, {0}, options, program});
}

wick_status wick_load_bytes(wick_session *session, const void *data, size_t size,
                            const wick_load_options *options, wick_program **program) {
  *program = NULL;
  return wick_session_call(session, load, &(load_call){NULL, {data, size}, options, program});
}

void wick_unload(wick_program *program) {
  if (program)
    wick_context_destroy(program->ctx);
}

const wick_program_info *wick_info(const wick_program *program) {
  return &program->info;
}

/* Runs one call of the interface. What the one before returned goes only afterwards, as it may be
 * among this one's inputs. */
static wick_status call_program(wick_program *program, void (*body)(void *), void *argument) {
  wick_context *previous = program->latest_call;
  program->latest_call = NULL;
  wick_status status = wick_try(program->ctx, body, argument);
  wick_context_destroy(previous);
  return status;
}

static wick_context *begin_call(wick_program *program) {
  return program->latest_call = wick_context_child(program->ctx);
}

/* The outputs may be the engine's own. */
static const wick_tensor *forward_tensors(wick_context *ctx, wick_program *program,
                                          const wick_tensor *inputs, bool raw) {
  const wick_pte_metadata *metadata = &program->contents->metadata;
  inputs = wick_convert_inputs(ctx, metadata->inputs, inputs, &raw);
  const wick_tensor *results = wick_engine_run(program->engine, inputs);
  wick_tensor *outputs = WICK_NEW(ctx, wick_tensor, metadata->outputs.count);
  for (size_t i = 0; i < metadata->outputs.count; i++)
    outputs[i] =
        raw ? results[i] : wick_port_to_exported(ctx, &metadata->outputs.items[i], results[i]);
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
  wick_tensor tensor = {{array->dtype, {array->rank}}, (void *)array->data};
  memcpy(tensor.type.shape.dims, array->shape, sizeof array->shape);
  if (array->rank < 0 || !wick_dtype_size(array->dtype) ||
      !wick_shape_is_valid(tensor.type.shape) ||
      (!array->data && wick_elements(tensor.type.shape) != 0))
    wick_fail(ctx, WICK_BAD_INPUT, "input '%s' has no valid type, shape or data", name);
  return tensor;
}

static void forward(void *argument) {
  const forward_call *call = argument;
  const wick_program_info *info = &call->program->info;
  wick_context *ctx = begin_call(call->program);
  if (call->input_count != info->input_count)
    wick_fail(ctx, WICK_BAD_INPUT, "the program takes %zu input%s, not %zu", info->input_count,
              info->input_count == 1 ? "" : "s", call->input_count);
  wick_tensor *inputs = WICK_NEW(ctx, wick_tensor, info->input_count);
  for (size_t i = 0; i < info->input_count; i++)
    inputs[i] = tensor_of(ctx, &call->inputs[i], info->inputs[i].name);
  const wick_tensor *results = forward_tensors(ctx, call->program, inputs, call->raw);
  /* Copies, so that the caller can pass them straight back as inputs. */
  wick_array *outputs = WICK_NEW(ctx, wick_array, info->output_count);
  for (size_t i = 0; i < info->output_count; i++)
    outputs[i] = array_of(results[i].type,
                          wick_duplicate(ctx, results[i].data, wick_type_bytes(results[i].type)));
  *call->outputs = outputs;
}

wick_status wick_forward(wick_program *program, const wick_array *inputs, size_t input_count,
                         const wick_array **outputs) {
  return call_program(program, forward, &(forward_call){program, inputs, input_count, outputs});
}

wick_status wick_forward_raw(wick_program *program, const wick_array *inputs, size_t input_count,
                             const wick_array **outputs) {
  return call_program(program, forward,
                      &(forward_call){program, inputs, input_count, outputs, true});
}

static void reset(void *program) {
  wick_engine_reset(((wick_program *)program)->engine);
}

wick_status wick_reset(wick_program *program) {
  return wick_try(program->ctx, reset, program);
}

typedef struct run_call {
  wick_program *program;
  const wick_run_options *options;
  wick_run_result *result;
} run_call;

static wick_tensor new_stack(wick_context *ctx, const char *name, wick_type type, size_t calls) {
  if (type.shape.rank == WICK_MAX_RANK)
    wick_fail(ctx, WICK_UNSUPPORTED,
              "'%s' has %d axes and cannot gain one; give one call at a time", name, WICK_MAX_RANK);
  wick_shape shape = {type.shape.rank + 1, {(int64_t)calls}};
  memcpy(shape.dims + 1, type.shape.dims, type.shape.rank * sizeof *shape.dims);
  return wick_tensor_new(ctx, type.dtype, shape);
}

/* The outputs of all calls. */
typedef struct collection {
  size_t calls;
  bool is_stacked;
  WICK_LIST(wick_type) types; /* of one call */
  wick_named_tensors arrays;
} collection;

static void begin_results(wick_context *ctx, collection *results, wick_port_forms ports,
                          const wick_tensor *outputs) {
  for (size_t i = 0; i < ports.count; i++) {
    const char *name = ports.items[i].name;
    wick_type type = outputs[i].type;
    wick_tensor all = results->is_stacked ? new_stack(ctx, name, type, results->calls)
                                          : wick_tensor_new(ctx, type.dtype, type.shape);
    WICK_PUSH(ctx, &results->types, type);
    WICK_PUSH(ctx, &results->arrays, (wick_named_tensor){name, all});
  }
}

static void store_results(wick_context *ctx, collection *results, size_t call,
                          const wick_tensor *outputs, const char *sample_name) {
  for (size_t i = 0; i < results->types.count; i++) {
    if (!wick_type_equal(outputs[i].type, results->types.items[i]))
      wick_fail(ctx, WICK_BAD_INPUT,
                "%s is not in the form of the data before it; give all as exported, or all raw",
                sample_name);
    size_t bytes = wick_type_bytes(outputs[i].type);
    memcpy((uint8_t *)results->arrays.items[i].tensor.data + call * bytes, outputs[i].data, bytes);
  }
}

static void warn_if_ambiguous(wick_context *ctx, wick_port_forms ports) {
  WICK_EACH(port, ports)
    if (!wick_port_is_as_exported(port) &&
        wick_type_equal(port->type, wick_port_exported_type(port)))
      wick_tell(
          ctx, WICK_WARNING,
          "input '%s' is taken as the PyTorch model has it, and converted; add --raw if it is "
          "already in the program's own form",
          port->name);
}

static double time_calls(wick_context *ctx, wick_program *program, wick_dataset *data,
                         const wick_run_options *options) {
  bool raw = options->raw;
  const wick_tensor *inputs =
      wick_convert_inputs(ctx, program->contents->metadata.inputs,
                          data ? wick_dataset_read(data, 0).tensors : NULL, &raw);
  double best = 0;
  for (int i = 0; i < options->repeat; i++) {
    wick_engine_reset(program->engine);
    double start = wick_seconds();
    wick_engine_run(program->engine, inputs);
    double seconds = wick_seconds() - start;
    best = i == 0 ? seconds : WICK_MIN(best, seconds);
  }
  return best;
}

static void run(void *argument) {
  const run_call *call = argument;
  wick_program *program = call->program;
  const wick_run_options *options = call->options;
  const wick_pte_metadata *metadata = &program->contents->metadata;
  wick_context *ctx = begin_call(program);
  wick_protect_input(ctx, program->path, options->output);
  wick_protect_input(ctx, options->input, options->output);
  wick_check_writable(ctx, options->output);
  wick_dataset *data = NULL;
  if (options->input)
    data = wick_open_program_data(ctx, program->contents, options->input, options->images,
                                  options->raw);
  else if (metadata->inputs.count)
    wick_fail(ctx, WICK_BAD_OPTION, "the program has inputs; give them with --input DATA");
  if (!options->raw)
    warn_if_ambiguous(ctx, metadata->inputs);

  size_t calls = data ? wick_dataset_count(data) : 1;
  collection results = {calls, data && wick_dataset_is_stacked(data)};
  wick_clipping *clipping = wick_clipping_new(ctx, program->contents, program->engine);
  for (size_t index = 0; index < calls; index++) {
    wick_context *step = wick_context_child(ctx);
    wick_sample sample = data ? wick_dataset_read(data, index) : (wick_sample){0};
    if (sample.starts_sequence)
      wick_engine_reset(program->engine);
    const wick_tensor *outputs = forward_tensors(step, program, sample.tensors, options->raw);
    wick_count_clipping(clipping, sample.tensors, options->raw);
    if (index == 0)
      begin_results(ctx, &results, metadata->outputs, outputs);
    store_results(ctx, &results, index, outputs, sample.name);
    wick_context_destroy(step);
    if (calls > 1 && index % 16 == 0)
      wick_tell(ctx, WICK_PROGRESS, "running call %zu of %zu", index + 1, calls);
  }
  wick_tell(ctx, WICK_PROGRESS, "%s", "");
  wick_warn_of_clipping(clipping);
  wick_write_file(ctx, options->output,
                  wick_npz_bytes(ctx, results.arrays.items, results.arrays.count));

  wick_text summary = {ctx};
  wick_print(&summary, "%s: %zu call%s", options->output, calls, calls == 1 ? "" : "s");
  WICK_EACH(array, results.arrays)
    wick_print(&summary, ", %s %s", array->name, wick_type_text(ctx, array->tensor.type));
  *call->result = (wick_run_result){wick_text_string(&summary)};
  if (options->repeat)
    call->result->best_seconds = time_calls(ctx, program, data, options);
}

wick_status wick_run(wick_program *program, const wick_run_options *options,
                     wick_run_result *result) {
  return call_program(program, run, &(run_call){program, options, result});
}
