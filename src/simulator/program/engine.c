#include "simulator/program/engine.h"

#include <assert.h>
#include <string.h>

#include "base/text.h"
#include "formats/tosa/file.h"
#include "simulator/kernels/floating.h"
#include "simulator/program/npu.h"
#include "simulator/tosa/executor.h"

/* Far more than a model for a microcontroller needs, and soon reached by a loop without end. */
#ifdef WICK_FUZZING
enum { LOOP_LIMIT = 16 };
#else
enum { LOOP_LIMIT = 1 << 20 };
#endif
/* Beyond this, a file's checksum is tested before memory is set aside on its word. */
enum { TRUSTED_BYTES = 64 << 20 };

/* What the check of an instruction has prepared. */
typedef struct step {
  const wick_rt_kernel *kernel;
  const wick_fast_call *fast_call;
  wick_tosa_executor *tosa;
  size_t tosa_input_count;
  void **tosa_buffers;
} step;

struct wick_engine {
  wick_rt_method method; /* first, so that kernels and backends can find the engine */
  wick_rt_config config;
  wick_context *ctx;
  const wick_contents *contents;
  wick_engine_options options;
  wick_rt_backend ethosu, tosa, cortex_m;
  const wick_rt_backend *backends[4];
  step *steps;
  wick_rt_buffer kernel_scratch;
  wick_tensor *outputs;
};

static step *current_step(wick_engine *engine) {
  return &engine->steps[engine->method.instruction];
}

static void prepare_fast_call(wick_engine *engine, const wick_rt_list *args) {
  uint32_t constants = 0;
  for (uint32_t i = 0; i < args->count && i < 32; i++) {
    wick_rt_value value;
    args->get(args, i, &value);
    if (value.kind == WICK_RT_TENSOR && value.as.tensor.read_only)
      constants |= 1U << i;
  }
  step *s = current_step(engine);
  s->fast_call = wick_prepare_fast_call(engine->ctx, wick_best_simd(), s->kernel, args, constants);
  if (s->fast_call)
    engine->kernel_scratch.size = WICK_MAX(
        engine->kernel_scratch.size, wick_fast_call_scratch(s->fast_call, engine->options.pool));
}

static bool call_kernel(const wick_rt_call *call) {
  wick_engine *engine = (wick_engine *)call->args.owner;
  step *s = current_step(engine);
  if (!call->check_only && s->fast_call) {
    wick_run_fast_call(s->fast_call, &call->args, engine->kernel_scratch.data,
                       engine->options.pool);
    return true;
  }
  if (call->check_only) {
    wick_pte_opcode opcode;
    wick_rt_method *method = &engine->method;
    wick_fb_table instruction = wick_rt_instruction_at(method, method->instruction, &opcode);
    uint32_t index = wick_fb_u32(&method->file.fb, instruction, PTE_FIRST);
    s->kernel = engine->contents->operators.items[index].kernel;
  }
  if (!s->kernel->call(call))
    return false;
  /* With slots, what is a constant now may be another value in a run. */
  if (call->check_only && !engine->options.portable && !engine->method.slots)
    prepare_fast_call(engine, &call->args);
  return true;
}

static const wick_rt_kernel *const *list_kernels(wick_context *ctx, const wick_contents *contents) {
  size_t count = contents->operators.count;
  wick_rt_kernel *kernels = WICK_NEW(ctx, wick_rt_kernel, count);
  const wick_rt_kernel **list = WICK_NEW(ctx, const wick_rt_kernel *, count + 1);
  for (size_t i = 0; i < count; i++) {
    const wick_used_operator *op = &contents->operators.items[i];
    kernels[i] = (wick_rt_kernel){op->name, op->overload, call_kernel};
    list[i] = &kernels[i];
  }
  return list;
}

static bool holds(const wick_rt_value *value, const wick_tosa_tensor *expected, bool is_output) {
  wick_type type = {wick_tosa_storage(expected->dtype), expected->shape};
  const wick_rt_tensor *tensor = &value->as.tensor;
  /* TOSA has no unsigned type: a RESCALE says how to read the bytes. */
  return value->kind == WICK_RT_TENSOR && !(is_output && tensor->read_only) &&
         (tensor->dtype == type.dtype || (tensor->dtype == WICK_U8 && type.dtype == WICK_I8)) &&
         wick_rt_tensor_bytes(tensor) == wick_type_bytes(type);
}

static void check_tosa(wick_rt_method *method, const wick_rt_delegate *call) {
  wick_engine *engine = (wick_engine *)method;
  const wick_tosa_graph *graph =
      wick_tosa_read(engine->ctx, (wick_bytes){call->blob.data, call->blob.size});
  size_t input_count = graph->inputs.count;
  bool fits = call->args.count == input_count + graph->outputs.count;
  for (uint32_t i = 0; fits && i < call->args.count; i++) {
    wick_rt_value value;
    call->args.get(&call->args, i, &value);
    fits = i < input_count ? holds(&value, graph->inputs.items[i], false)
                           : holds(&value, graph->outputs.items[i - input_count], true);
  }
  if (!fits) {
    wick_rt_fail(method, WICK_RT_BAD_ARGUMENTS, WICK_TOSA_BACKEND);
    return;
  }
  step *s = current_step(engine);
  s->tosa = wick_tosa_prepare(engine->ctx, graph, &(wick_tosa_options){engine->options.pool});
  s->tosa_input_count = input_count;
  s->tosa_buffers = WICK_NEW(engine->ctx, void *, call->args.count);
}

static bool run_tosa(wick_rt_method *method, const wick_rt_delegate *call, bool block) {
  (void)block;
  step *s = current_step((wick_engine *)method);
  for (uint32_t i = 0; i < call->args.count; i++) {
    wick_rt_value value;
    call->args.get(&call->args, i, &value);
    if (i >= s->tosa_input_count && value.as.tensor.read_only)
      return wick_rt_fail(method, WICK_RT_BACKEND_FAILED, WICK_TOSA_BACKEND);
    s->tosa_buffers[i] = value.as.tensor.data;
  }
  wick_tosa_run(s->tosa, (const void *const *)s->tosa_buffers,
                s->tosa_buffers + s->tosa_input_count);
  return false;
}

static const wick_rt_backend tosa_backend = {WICK_TOSA_BACKEND, NULL, check_tosa, run_tosa};

static wick_rt_buffer new_buffer(wick_context *ctx, size_t size) {
  return (wick_rt_buffer){wick_alloc(ctx, size, 1), size};
}

static void check_ethosu(wick_rt_method *method, const wick_rt_delegate *call) {
  wick_engine *engine = (wick_engine *)method;
  wick_vela_blob blob;
  if (!wick_vela_read_blob(call->blob.data, call->blob.size, &blob))
    return;
  wick_rt_buffer *fast = &engine->config.fast_scratch;
  size_t used = wick_driver_prepare(engine->config.npu, &blob,
                                    engine->contents->is_wicks ? fast->size : SIZE_MAX);
  if (used > fast->size)
    *fast = new_buffer(engine->ctx, used);
  wick_rt_ethosu.check(method, call);
}

static void check_nothing(wick_rt_method *method, const wick_rt_delegate *call) {
  (void)method, (void)call;
}

static bool run_stand_in(wick_rt_method *method, const wick_rt_delegate *call, bool block) {
  (void)block;
  const wick_engine_options *options = &((wick_engine *)method)->options;
  options->stand_in(options->user, call);
  return false;
}

static void require(wick_engine *engine, wick_rt_status status) {
  if (status != WICK_RT_OK)
    wick_fail_in_runtime(engine->ctx, engine->contents, &engine->method, status);
}

wick_engine *wick_engine_load(wick_context *ctx, const wick_contents *contents,
                              const wick_engine_options *options) {
  const wick_pte_metadata *metadata = &contents->metadata;
  wick_require_kernels(ctx, contents);
  wick_engine *engine = WICK_NEW(ctx, wick_engine, 1);
  *engine = (wick_engine){.ctx = ctx, .contents = contents};
  if (metadata->arena_size + metadata->scratch_size + metadata->fast_scratch_size +
          metadata->shared_state_size >
      TRUSTED_BYTES)
    wick_require_intact(ctx, contents);

  engine->options = options ? *options : (wick_engine_options){0};
  if (metadata->shared_state_size && !engine->options.shared_state.data)
    engine->options.shared_state = new_buffer(ctx, metadata->shared_state_size);
  engine->ethosu = wick_rt_ethosu;
  engine->ethosu.check = check_ethosu;
  engine->tosa = tosa_backend;
  engine->cortex_m = wick_rt_cortex_m;
  if (engine->options.stand_in) {
    engine->ethosu.check = engine->tosa.check = check_nothing;
    engine->ethosu.run = engine->tosa.run = engine->cortex_m.run = run_stand_in;
  }
  engine->backends[0] = &engine->ethosu;
  engine->backends[1] = &engine->tosa;
  engine->backends[2] = &engine->cortex_m;
  engine->steps = WICK_NEW(ctx, step, contents->instruction_count);
  engine->config = (wick_rt_config){
      .program = contents->bytes.data,
      .program_size = contents->bytes.size,
      .method = contents->method,
      .kernels = list_kernels(ctx, contents),
      .backends = engine->backends,
      .arena = new_buffer(ctx, metadata->arena_size),
      .scratch = new_buffer(ctx, metadata->scratch_size),
      .fast_scratch = new_buffer(ctx, metadata->fast_scratch_size),
      .shared_state = engine->options.shared_state,
      .npu = wick_emulated_driver(ctx, engine->options.pool),
      .skip_checksum = contents->is_intact,
      .loop_limit = LOOP_LIMIT,
  };
  require(engine, wick_rt_load(&engine->method, &engine->config));
  engine->kernel_scratch = new_buffer(ctx, engine->kernel_scratch.size);
  engine->outputs = WICK_NEW(ctx, wick_tensor, metadata->outputs.count);
  for (size_t i = 0; i < metadata->outputs.count; i++)
    engine->outputs[i].type = metadata->outputs.items[i].type;
  return engine;
}

static void collect_outputs(wick_engine *engine) {
  wick_rt_list list = wick_rt_value_list(&engine->method, engine->method.plan, PTE_METHOD_OUTPUTS);
  wick_tensor *output = engine->outputs;
  for (uint32_t i = 0; i < list.count; i++) {
    wick_rt_value value;
    list.get(&list, i, &value);
    if (value.kind == WICK_RT_TENSOR) {
      output++->data = value.as.tensor.data;
    } else if (wick_rt_is_scalar(&value)) {
      /* Only a run tells what kind of number ExecuTorch's placeholder stands for. */
      if (value.kind == WICK_RT_DOUBLE && output->type.dtype != WICK_F64)
        wick_fail(engine->ctx, WICK_UNSUPPORTED,
                  "%s returns a float that it declares as an integer; return a tensor instead",
                  engine->contents->file_name);
      if (!output->data)
        *output = wick_tensor_new(engine->ctx, output->type.dtype, WICK_SCALAR_SHAPE);
      if (value.kind == WICK_RT_DOUBLE)
        wick_tensor_set(output++, 0, value.as.real);
      else
        wick_tensor_set_int(output++, 0, value.as.integer);
    }
  }
}

const wick_tensor *wick_engine_run(wick_engine *engine, const wick_tensor *inputs) {
  const wick_port_form *port = engine->contents->metadata.inputs.items;
  for (uint32_t i = 0; i < wick_rt_input_count(&engine->method); i++) {
    wick_rt_tensor tensor;
    if (wick_rt_input(&engine->method, i, &tensor) != WICK_RT_OK)
      continue; /* not a tensor: its value was fixed at export */
    assert(wick_type_equal(inputs->type, port->type));
    if (wick_rt_tensor_bytes(&tensor))
      memmove(tensor.data, inputs->data, wick_rt_tensor_bytes(&tensor));
    inputs++, port++;
  }
  require(engine, wick_rt_run(&engine->method));
  collect_outputs(engine);
  return engine->outputs;
}

void wick_engine_reset(wick_engine *engine) {
  require(engine, wick_rt_reset(&engine->method));
}

wick_rt_method *wick_engine_method(wick_engine *engine) {
  return &engine->method;
}

size_t wick_engine_fast_scratch_size(const wick_engine *engine) {
  return engine->config.fast_scratch.size;
}
