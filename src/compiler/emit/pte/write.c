/* The .pte container: planned steps become ExecuTorch's values and instructions. */
#include "base/map.h"
#include "base/text.h"
#include "compiler/emit/container.h"
#include "compiler/emit/ports.h"
#include "compiler/emit/pte/delegate.h"
#include "compiler/emit/pte/shared_weights.h"
#include "compiler/emit/steps.h"
#include "compiler/passes/pass.h"

typedef WICK_LIST(wick_pte_id) ids;

typedef struct emitter {
  wick_context *ctx;
  wick_pte pte;
  wick_map tensors; /* to ids, so that equal views of one memory are one value */
  wick_values inputs, outputs;
  const wick_target *target;
} emitter;

static wick_pte_id *slot_of(emitter *e, wick_value value) {
  const void *memory = value.storage ? (const void *)wick_storage_root(value) : value.tensor.data;
  const char *key = wick_format(e->ctx, "%p %s", memory, wick_type_text(e->ctx, value.tensor.type));
  wick_pte_id *slot = wick_map_get(&e->tensors, key);
  if (!slot) {
    slot = WICK_NEW(e->ctx, wick_pte_id, 1);
    *slot = WICK_PTE_ABSENT;
    wick_map_put(&e->tensors, key, slot);
  }
  return slot;
}

static wick_pte_id id_of(emitter *e, wick_value value) {
  const wick_storage *storage = wick_storage_root(value);
  wick_pte_id *slot = slot_of(e, value);
  if (*slot == WICK_PTE_ABSENT) {
    *slot = storage ? wick_pte_planned(&e->pte, value.tensor.type, storage->buffer.offset)
                    : wick_pte_constant(&e->pte, value.tensor);
    e->pte.values.items[*slot].is_shared = storage && storage->is_shared;
  }
  return *slot;
}

/* Takes tensors from `*reads`. */
static wick_pte_id emit_tensor_list(emitter *e, const wick_arg *arg, const wick_value **reads) {
  wick_pte_id *items = WICK_NEW(e->ctx, wick_pte_id, arg->count);
  for (size_t i = 0; i < arg->count; i++)
    items[i] = arg->values[i] ? id_of(e, *(*reads)++) : WICK_PTE_ABSENT;
  return arg->kind == WICK_ARG_VALUES ? wick_pte_tensors(&e->pte, items, arg->count)
                                      : wick_pte_optional_tensors(&e->pte, items, arg->count);
}

static void emit_kernel(emitter *e, const wick_step *step) {
  wick_pte *pte = &e->pte;
  const wick_value *reads = step->reads.items, *scratch = step->writes.items + 1;
  ids args = {0}, results = {0};
  WICK_EACH(arg, step->call.args) {
    wick_pte_id id = WICK_PTE_ABSENT;
    switch (arg->kind) {
    case WICK_ARG_NONE: id = wick_pte_none(pte); break;
    case WICK_ARG_BOOL: id = wick_pte_bool(pte, arg->integer); break;
    case WICK_ARG_INT: id = wick_pte_int(pte, arg->integer); break;
    case WICK_ARG_REAL: id = wick_pte_double(pte, arg->real); break;
    case WICK_ARG_TEXT: id = wick_pte_string(pte, arg->text); break;
    case WICK_ARG_INTS: id = wick_pte_ints(pte, arg->integers, arg->count); break;
    case WICK_ARG_REALS: id = wick_pte_doubles(pte, arg->reals, arg->count); break;
    case WICK_ARG_VALUE: id = id_of(e, *reads++); break;
    case WICK_ARG_VALUES:
    case WICK_ARG_OPTIONAL_VALUES: id = emit_tensor_list(e, arg, &reads); break;
    case WICK_ARG_RESULT: id = id_of(e, step->writes.items[0]); break;
    case WICK_ARG_SCRATCH: id = id_of(e, *scratch++); break;
    }
    WICK_PUSH(e->ctx, &args, id);
    if (arg->kind == WICK_ARG_RESULT || arg->kind == WICK_ARG_SCRATCH)
      WICK_PUSH(e->ctx, &results, id);
  }
  wick_pte_id returned = results.count > 1 ? wick_pte_tensors(pte, results.items, results.count)
                                           : id_of(e, step->writes.items[0]);
  WICK_PUSH(e->ctx, &args, returned);
  wick_pte_call_kernel(pte, step->call.name, step->call.overload, args.items, args.count);
}

static void emit_copy(emitter *e, const wick_step *step) {
  if (!wick_copy_moves_data(step))
    return;
  wick_pte_id target = id_of(e, step->writes.items[0]), source = id_of(e, step->reads.items[0]);
  wick_pte_id args[] = {target, source, wick_pte_bool(&e->pte, false), target};
  wick_pte_call_kernel(&e->pte, "aten::copy_", "", args, WICK_COUNT(args));
}

/* A binary sees only bytes. Giving it a port itself rather than a reshape of one lets the runtime
 * keep that port in scratch. */
static wick_pte_id scratch_argument(emitter *e, wick_value value, wick_values ports) {
  WICK_EACH(port, ports)
    if (value.storage && wick_storage_root(*port) == wick_storage_root(value))
      return id_of(e, *port);
  return id_of(e, value);
}

static void emit_delegate(emitter *e, const wick_executable *binary, wick_values inputs,
                          wick_values outputs) {
  bool has_scratch = binary->format != WICK_EXECUTABLE_TOSA;
  ids args = {0};
  WICK_EACH(value, inputs)
    WICK_PUSH(e->ctx, &args,
              has_scratch ? scratch_argument(e, *value, e->inputs) : id_of(e, *value));
  WICK_EACH(value, outputs)
    WICK_PUSH(e->ctx, &args,
              has_scratch ? scratch_argument(e, *value, e->outputs) : id_of(e, *value));
  wick_pte_call_delegate(&e->pte, wick_pte_delegate_of(e->ctx, e->target, binary), args.items,
                         args.count);

  wick_pte_metadata *metadata = &e->pte.metadata;
  metadata->npu = binary->format == WICK_EXECUTABLE_ETHOSU ? e->target->npu->name : metadata->npu;
  metadata->scratch_size = WICK_MAX(metadata->scratch_size, (uint64_t)binary->scratch_bytes);
  metadata->fast_scratch_size =
      WICK_MAX(metadata->fast_scratch_size, (uint64_t)binary->fast_scratch_bytes);
}

static void emit_step(emitter *e, const wick_step *step) {
  switch (step->kind) {
  case WICK_STEP_CALLER:
    WICK_EACH(value, step->writes)
      WICK_PUSH(e->ctx, &e->pte.inputs, id_of(e, *value));
    WICK_EACH(value, step->reads)
      WICK_PUSH(e->ctx, &e->pte.outputs, id_of(e, *value));
    break;
  case WICK_STEP_KERNEL: emit_kernel(e, step); break;
  case WICK_STEP_COPY: emit_copy(e, step); break;
  case WICK_STEP_DELEGATE:
    emit_delegate(e, step->node->attrs.payload, step->reads, step[1].writes);
    break;
  case WICK_STEP_DELEGATE_END: break;
  case WICK_STEP_JUMP:
    wick_pte_jump_if_false(&e->pte, step->reads.count ? id_of(e, step->reads.items[0])
                                                      : wick_pte_bool(&e->pte, false));
    break;
  }
}

static void emit_steps(emitter *e, const wick_step_list *list) {
  const wick_step *steps = list->steps.items;
  size_t *instruction_of = WICK_NEW(e->ctx, size_t, list->steps.count);
  for (size_t i = 0; i < list->steps.count; i++) {
    instruction_of[i] = e->pte.instructions.count;
    emit_step(e, &steps[i]);
  }
  for (size_t i = 0; i < list->steps.count; i++)
    if (steps[i].kind == WICK_STEP_JUMP)
      wick_pte_set_destination(&e->pte, instruction_of[i], instruction_of[steps[i].destination]);
}

static wick_pte_id declare_state(emitter *e, const wick_buffer *buffer, bool is_shared) {
  wick_pte_id id = wick_pte_state(&e->pte, buffer->node->attrs.tensor, buffer->offset);
  e->pte.values.items[id].name = buffer->node->attrs.name;
  e->pte.values.items[id].is_shared = is_shared;
  WICK_PUSH(e->ctx, &e->pte.metadata.state, wick_describe_port(buffer->node, NULL));
  return id;
}

/* Each method declares all the state that is shared, so that any of them can reset it. */
static void emit_state(emitter *e, const wick_memory_plan *plan, wick_values state) {
  WICK_EACH(buffer, plan->shared) {
    wick_pte_id id = declare_state(e, buffer, true);
    WICK_EACH(value, state)
      if (value->storage->buffer.offset == buffer->offset && value->storage->buffer.size &&
          buffer->size)
        *slot_of(e, *value) = id;
  }
  WICK_EACH(value, state)
    if (!value->storage->is_shared)
      *slot_of(e, *value) = declare_state(e, &value->storage->buffer, false);
}

static wick_pte emit_method(wick_context *ctx, const wick_method *method,
                            const wick_step_list *list, const wick_memory_plan *plan,
                            wick_pte_metadata metadata) {
  const wick_step *steps = list->steps.items;
  emitter e = {ctx,
               {ctx, .metadata = metadata, .name = method->name},
               {ctx},
               steps[0].writes,
               steps[list->steps.count - 1].reads,
               method->graph->target};
  e.pte.metadata.arena_size = plan->arena_bytes;
  e.pte.metadata.shared_state_size = plan->shared_bytes;
  emit_state(&e, plan, list->state);
  emit_steps(&e, list);
  return e.pte;
}

static void add_ports(wick_context *ctx, wick_port_forms *all, const char *method,
                      wick_port_forms own) {
  WICK_EACH(port, own) {
    WICK_PUSH(ctx, all, *port);
    all->items[all->count - 1].name = wick_format(ctx, "%s.%s", method, port->name);
  }
}

static wick_pte_metadata metadata_of_all(wick_context *ctx, const wick_pte *methods, size_t count) {
  wick_pte_metadata all = methods->metadata;
  if (count == 1)
    return all;
  all.inputs = all.outputs = (wick_port_forms){0};
  for (const wick_pte *method = methods; method < methods + count; method++) {
    const wick_pte_metadata *own = &method->metadata;
    add_ports(ctx, &all.inputs, method->name, own->inputs);
    add_ports(ctx, &all.outputs, method->name, own->outputs);
    all.npu = own->npu ? own->npu : all.npu;
    all.scratch_size = WICK_MAX(all.scratch_size, own->scratch_size);
    all.fast_scratch_size = WICK_MAX(all.fast_scratch_size, own->fast_scratch_size);
  }
  return all;
}

static wick_emitted write_program(wick_context *ctx, const wick_module *host,
                                  const wick_compile_spec *spec, wick_bytes recipe) {
  size_t count = host->methods.count;
  const wick_step_list *lists = wick_list_all_steps(ctx, host);
  wick_memory_plan plan = wick_plan_steps(ctx, lists, count);
  wick_pte *methods = WICK_NEW(ctx, wick_pte, count);
  for (size_t i = 0; i < count; i++) {
    const wick_method *method = &host->methods.items[i];
    methods[i] =
        emit_method(ctx, method, &lists[i], &plan, wick_describe_method(ctx, method, spec, recipe));
  }
  /* The methods share their scratch, so it has one place. */
  wick_pte_metadata all = metadata_of_all(ctx, methods, count);
  all.scratch_offset = wick_place_scratch(ctx, &plan, all.scratch_size);
  for (size_t i = 0; i < count; i++) {
    methods[i].metadata.scratch_offset = all.scratch_offset;
    methods[i].metadata.places_scratch =
        wick_arena_with_scratch(&all) < all.arena_size + all.scratch_size;
  }
  if (count > 1 || methods[0].delegates.count > 1)
    wick_share_weights(ctx, methods, count);
  wick_bytes program = wick_pte_write_all(methods, count);
  return (wick_emitted){program, plan, metadata_of_all(ctx, methods, count)};
}

const wick_container wick_container_pte = {
    .name = "pte",
    .host_passes = (const wick_pass *const[]){&wick_pass_expand_for_cpu, NULL},
    .in_place_pass = &wick_pass_reinplace,
    .plan = wick_plan_memory,
    .write = write_program,
};
