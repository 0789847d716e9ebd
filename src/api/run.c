/* What `wick run` does: many calls, from data files to arrays and an .npz. */
#include <string.h>

#include "api/data.h"
#include "api/program.h"
#include "api/session.h"
#include "base/os/system.h"
#include "base/text.h"
#include "formats/data/folder.h"
#include "formats/data/npy.h"
#include "formats/file.h"
#include "simulator/program/clipping.h"
#include "simulator/program/feed.h"

typedef struct run_call {
  wick_program *program;
  wick_sized options;
  wick_run_result *result;
  size_t result_size;
} run_call;

static wick_tensor new_stack(wick_context *ctx, const char *name, wick_type type, size_t calls) {
  if (type.shape.rank == WICK_MAX_RANK)
    wick_fail(ctx, WICK_UNSUPPORTED,
              "'%s' has %d axes and cannot gain one; give one call at a time", name, WICK_MAX_RANK);
  wick_shape shape = {type.shape.rank + 1, {(int64_t)calls}};
  memcpy(shape.dims + 1, type.shape.dims, type.shape.rank * sizeof *shape.dims);
  return wick_tensor_new(ctx, type.dtype, shape);
}

/* The outputs of all calls of one method, whatever their sizes. */
typedef struct collection {
  size_t calls, stored;
  WICK_LIST(wick_type) types; /* of one call */
  wick_named_tensors arrays;
} collection;

static void begin_results(wick_context *ctx, collection *results, const char *prefix,
                          wick_port_forms ports, const wick_tensor *outputs, bool is_stacked) {
  for (size_t i = 0; i < ports.count; i++) {
    const char *name = wick_format(ctx, "%s%s", prefix, ports.items[i].name);
    wick_type type = outputs[i].type;
    wick_tensor all = is_stacked ? new_stack(ctx, name, type, results->calls)
                                 : wick_tensor_new(ctx, type.dtype, type.shape);
    WICK_PUSH(ctx, &results->types, type);
    WICK_PUSH(ctx, &results->arrays, (wick_named_tensor){name, all});
  }
}

static void store_results(wick_context *ctx, collection *results, const wick_tensor *outputs,
                          const char *sample_name) {
  for (size_t i = 0; i < results->types.count; i++) {
    if (!wick_type_equal(outputs[i].type, results->types.items[i]))
      wick_fail(ctx, WICK_BAD_INPUT, "%s is not in the form of the data before it; give all %s",
                sample_name,
                outputs[i].type.dtype == results->types.items[i].dtype ? "in one size and layout"
                                                                       : "as exported, or all raw");
    size_t bytes = wick_type_bytes(outputs[i].type);
    memcpy((uint8_t *)results->arrays.items[i].tensor.data + results->stored * bytes,
           outputs[i].data, bytes);
  }
  results->stored++;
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

typedef struct runner {
  wick_context *ctx;
  wick_program *program;
  const wick_run_options *options;
  wick_script script;
  /* By method. */
  collection *results;
  wick_clipping **clipping;
  size_t methods_called;
} runner;

static wick_sized_call read_call(wick_context *ctx, const runner *r, size_t index,
                                 wick_sample *sample) {
  *sample = wick_read_call(ctx, &r->script, index);
  return wick_pick_size(ctx, r->program->methods, r->script.calls.items[index].callee,
                        sample->tensors, r->options->raw);
}

static double time_calls(const runner *r) {
  wick_methods *methods = r->program->methods;
  bool raw = r->options->raw;
  wick_sized_call call = read_call(r->ctx, r, 0, &(wick_sample){0});
  const wick_tensor *inputs = wick_convert_inputs(
      r->ctx, methods->contents.items[call.method]->metadata.inputs, call.inputs, &raw);
  double best = 0;
  for (int i = 0; i < r->options->repeat; i++) {
    wick_reset_methods(methods);
    double start = wick_seconds();
    wick_engine_run(wick_method_engine(methods, call.method), inputs);
    double seconds = wick_seconds() - start;
    best = i == 0 ? seconds : WICK_MIN(best, seconds);
  }
  return best;
}

static wick_script open_script(wick_context *ctx, const wick_program *program,
                               const wick_run_options *options) {
  wick_strings data = wick_strings_after(ctx, options->input, options->more_inputs);
  if (options->output) {
    wick_protect_input(ctx, program->path, options->output);
    WICK_EACH(piece, data)
      wick_protect_input(ctx, wick_split_method(ctx, *piece, &(const char *){NULL}),
                         options->output);
    wick_check_writable(ctx, options->output);
  }
  if (data.count)
    return wick_open_program_script(ctx, program->methods->contents, data, program->chosen,
                                    options->images, options->raw);
  if (wick_info(program)->input_count)
    wick_fail(ctx, WICK_BAD_OPTION, "the program has inputs; give them with --input DATA");
  wick_script script = {0};
  WICK_PUSH(ctx, &script.calls, (wick_scripted_call){program->selected});
  return script;
}

static void run_call_at(const runner *r, size_t index) {
  wick_context *step = wick_context_child(r->ctx);
  wick_methods *methods = r->program->methods;
  const wick_scripted_call *scripted = &r->script.calls.items[index];
  wick_sample sample;
  wick_sized_call call = read_call(step, r, index, &sample);
  const wick_contents *contents = methods->contents.items[call.method];
  if (!r->clipping[call.method]) {
    if (!r->options->raw)
      warn_if_ambiguous(r->ctx, contents->metadata.inputs);
    r->clipping[call.method] =
        wick_clipping_new(r->ctx, contents, wick_method_engine(methods, call.method));
  }
  if (sample.starts_sequence)
    wick_reset_methods(methods);
  const wick_tensor *outputs = wick_call_method(step, r->program, call, r->options->raw);
  wick_count_clipping(r->clipping[call.method], call.inputs, r->options->raw);
  collection *results = &r->results[scripted->callee];
  if (results->stored == 0)
    begin_results(r->ctx, results,
                  r->methods_called > 1 ? wick_format(r->ctx, "%s.", wick_family_of(contents)) : "",
                  contents->metadata.outputs, outputs,
                  results->calls > 1 || wick_call_is_stacked(scripted));
  store_results(r->ctx, results, outputs, sample.name);
  wick_context_destroy(step);
}

static void run(void *argument) {
  const run_call *call = argument;
  wick_program *program = call->program;
  wick_context *ctx = wick_begin_call(program);
  const wick_run_options *options = WICK_OPTIONS(ctx, wick_run_options, call->options);
  size_t methods = program->methods->contents.count;
  runner r = {ctx,
              program,
              options,
              open_script(ctx, program, options),
              WICK_NEW(ctx, collection, methods),
              WICK_NEW(ctx, wick_clipping *, methods)};
  WICK_EACH(scripted, r.script.calls)
    r.methods_called += r.results[scripted->callee].calls++ == 0;

  size_t calls = r.script.calls.count;
  for (size_t index = 0; index < calls; index++) {
    run_call_at(&r, index);
    if (calls > 1 && index % 16 == 0)
      wick_tell(ctx, WICK_PROGRESS, "running call %zu of %zu", index + 1, calls);
  }
  wick_tell(ctx, WICK_PROGRESS, "%s", "");
  wick_named_tensors arrays = {0};
  for (size_t i = 0; i < methods; i++) {
    if (r.clipping[i])
      wick_warn_of_clipping(r.clipping[i]);
    WICK_EACH(array, r.results[i].arrays)
      WICK_PUSH(ctx, &arrays, *array);
  }
  wick_text summary = {ctx};
  if (options->output) {
    wick_write_file(ctx, options->output, wick_npz_bytes(ctx, arrays.items, arrays.count));
    wick_print(&summary, "%s: ", options->output);
  }
  wick_print(&summary, "%zu call%s", calls, calls == 1 ? "" : "s");
  if (methods > 1 && r.methods_called == 1)
    wick_print(
        &summary, " of %s",
        wick_printable(
            ctx, wick_family_of(program->methods->contents.items[r.script.calls.items[0].callee])));
  WICK_LIST(wick_named_array) outputs = {0};
  WICK_EACH(array, arrays) {
    wick_print(&summary, ", %s %s", array->name, wick_type_text(ctx, array->tensor.type));
    WICK_PUSH(
        ctx, &outputs,
        (wick_named_array){array->name, wick_array_of(array->tensor.type, array->tensor.data)});
  }
  wick_run_result result = {wick_text_string(&summary), options->repeat ? time_calls(&r) : 0,
                            outputs.items, outputs.count};
  wick_deliver(call->result, call->result_size, &result, sizeof result);
}

wick_status wick_run_sized(wick_program *program, const wick_run_options *options,
                           size_t options_size, wick_run_result *result, size_t result_size) {
  return wick_call_program(program, run,
                           &(run_call){program, {options, options_size}, result, result_size});
}
