#include "simulator/program/contents.h"

#include "base/text.h"
#include "formats/tflite/ethosu.h"
#include "formats/tflite/program.h"
#include "runtime/cortex_m/program.h"
#include "runtime/vela_blob.h"
#include "simulator/program/npu.h"

const char *wick_operator_text(wick_context *ctx, const char *name, const char *overload) {
  return wick_format(ctx, "%s%s%s", name, *overload ? "." : "", overload);
}

static const char *cure(wick_rt_status status) {
  switch (status) {
  case WICK_RT_NOT_A_PROGRAM: return "make one with 'wick compile'";
  case WICK_RT_DAMAGED:
  case WICK_RT_BAD_CHECKSUM: return "compile or copy it again";
  case WICK_RT_NO_BACKEND:
    return "Wick runs " WICK_VELA_BACKEND ", " WICK_CM_BACKEND " and " WICK_TOSA_BACKEND;
  case WICK_RT_WRONG_NPU: return "all of a program's delegates must be for the same one";
  case WICK_RT_KERNEL_FAILED: return "look for an index that is out of range in the input";
  case WICK_RT_LOOP_LIMIT: return "check its condition for this input";
  default: return "export the model with static shapes, and compile it with 'wick compile'";
  }
}

_Noreturn void wick_fail_in_runtime(wick_context *ctx, const wick_contents *contents,
                                    const wick_rt_method *method, wick_rt_status status) {
  wick_text text = {ctx};
  wick_print(&text, "%s: %s", contents->file_name, wick_rt_status_text(status));
  bool names_more = status != WICK_RT_NOT_A_PROGRAM && status != WICK_RT_DAMAGED;
  if (names_more && *method->detail)
    wick_print(&text, ": %s", wick_operator_text(ctx, method->detail, method->overload));
  if (status == WICK_RT_BAD_ARGUMENTS || status >= WICK_RT_KERNEL_FAILED)
    wick_print(&text, ", at instruction %u", (unsigned)method->instruction);
  bool is_unsupported = status >= WICK_RT_UNSUPPORTED && status <= WICK_RT_BAD_ARGUMENTS;
  wick_fail(ctx, is_unsupported ? WICK_UNSUPPORTED : WICK_BAD_INPUT, "%s; %s",
            wick_text_string(&text), cure(status));
}

void wick_require_kernels(wick_context *ctx, const wick_contents *contents) {
  wick_text names = {ctx};
  WICK_EACH(op, contents->operators)
    if (op->calls && !op->kernel)
      wick_print(&names, "%s'%s'", names.size ? ", " : "",
                 wick_operator_text(ctx, op->name, op->overload));
  if (names.size)
    wick_fail(ctx, WICK_UNSUPPORTED,
              "%s: Wick has no kernel for %s; compile the model with 'wick compile', which uses "
              "only kernels that it has",
              contents->file_name, wick_text_string(&names));
}

void wick_require_intact(wick_context *ctx, const wick_contents *contents) {
  if (!contents->is_intact)
    wick_fail_in_runtime(ctx, contents, &(wick_rt_method){.detail = ""}, WICK_RT_BAD_CHECKSUM);
}

void wick_require_io_in_scratch(wick_context *ctx, const wick_contents *contents) {
  if (!contents->allows_io_in_scratch)
    wick_fail(ctx, WICK_NOT_MET,
              "--io-in-scratch needs a program that is one NPU call, with no output that is also "
              "state, and %s is not; compile it with --io int8 --no-fallback",
              contents->file_name);
}

wick_scratch_use wick_choose_scratch_use(wick_all_contents all, wick_scratch_use asked) {
  bool has_cortex_m = false, has_npu = false, needs_no_arena = true;
  WICK_EACH(each, all) {
    has_cortex_m |= (*each)->has_cortex_m;
    has_npu |= (*each)->metadata.npu != NULL;
    needs_no_arena &= (*each)->allows_io_in_scratch && !(*each)->arena_with_io_in_scratch;
  }
  if (asked.holds_io || asked.is_in_arena || !has_cortex_m || has_npu)
    return asked;
  return (wick_scratch_use){needs_no_arena,
                            !needs_no_arena && all.items[0]->metadata.places_scratch};
}

typedef struct reader {
  wick_context *ctx;
  wick_contents *contents;
  wick_rt_config config;
  wick_rt_method method;
} reader;

static void require(reader *r, wick_rt_status status) {
  if (status != WICK_RT_OK)
    wick_fail_in_runtime(r->ctx, r->contents, &r->method, status);
}

static const wick_rt_kernel *find_kernel(const char *name, const char *overload) {
  const wick_rt_kernel *const *const tables[] = {wick_rt_primitives, wick_rt_all_kernels};
  for (size_t i = 0; i < WICK_COUNT(tables); i++)
    for (const wick_rt_kernel *const *kernel = tables[i]; *kernel; kernel++)
      if (wick_same((*kernel)->name, name) && wick_same((*kernel)->overload, overload))
        return *kernel;
  return NULL;
}

static wick_bytes named_data(reader *r, const char *key) {
  wick_rt_file *file = &r->method.file;
  wick_fb_table entry = wick_rt_find(file, file->root, PTE_PROGRAM_NAMED_DATA, key);
  wick_rt_span span = {0};
  if (entry)
    span = wick_rt_segment(file, wick_fb_u32(&file->fb, entry, PTE_NAMED_SEGMENT));
  require(r, wick_rt_verdict(&r->method));
  return (wick_bytes){span.data, span.size};
}

static const char *default_method(const wick_contents *contents) {
  WICK_EACH(name, contents->methods)
    if (wick_same(*name, "forward"))
      return *name;
  return contents->own_methods.count    ? contents->own_methods.items[0]
         : contents->methods.count == 1 ? contents->methods.items[0]
                                        : "forward";
}

/* Those that are worth naming to a user. */
static const char *method_names(wick_context *ctx, const wick_contents *contents) {
  bool is_wicks = contents->own_methods.count;
  wick_text names = {ctx};
  for (size_t i = 0;
       i < (is_wicks ? contents->own_methods.count : contents->methods.count) && names.size < 1000;
       i++)
    wick_print(&names, "%s%s", i ? ", " : "",
               (is_wicks ? contents->own_methods.items : contents->methods.items)[i]);
  return wick_text_string(&names);
}

static wick_fb_table choose_method(reader *r, const char *wanted) {
  enum { MOST_OWN_METHODS = 64 };
  wick_contents *contents = r->contents;
  wick_rt_file *file = &r->method.file;
  wick_fb_vector methods = wick_fb_list(&file->fb, file->root, PTE_PROGRAM_METHODS, 4);
  for (uint32_t i = 0; i < methods.count; i++) {
    wick_fb_table plan = wick_fb_table_at(&file->fb, methods, i);
    const char *name = wick_fb_string(&file->fb, plan, PTE_METHOD_NAME);
    WICK_PUSH(r->ctx, &contents->methods, name);
    if (i < MOST_OWN_METHODS && named_data(r, wick_metadata_key(r->ctx, name)).data)
      WICK_PUSH(r->ctx, &contents->own_methods, name);
  }
  require(r, methods.count ? wick_rt_verdict(&r->method) : WICK_RT_DAMAGED);
  contents->method = wanted ? wanted : default_method(contents);
  wick_fb_table plan = wick_rt_find(file, file->root, PTE_PROGRAM_METHODS, contents->method);
  /* The name of a method with several sizes stands for the largest. */
  for (size_t i = contents->own_methods.count; !plan && i-- > 0;) {
    const char *name = contents->own_methods.items[i];
    const char *family = wick_metadata_decode(r->ctx, contents->file_name,
                                              named_data(r, wick_metadata_key(r->ctx, name)))
                             .size_of;
    if (family && wick_same(family, contents->method))
      plan = wick_rt_find(file, file->root, PTE_PROGRAM_METHODS, contents->method = name);
  }
  if (plan)
    return plan;
  wick_require_intact(r->ctx, contents);
  wick_fail(r->ctx, WICK_BAD_INPUT, "%s has no method '%s'; choose one with --method: %s",
            contents->file_name, contents->method, method_names(r->ctx, contents));
}

/* The runtime then measures the arena without it. The buffer is never touched. */
static void set_shared_state_apart(reader *r, wick_fb_table plan) {
  wick_fb *fb = &r->method.file.fb;
  wick_fb_vector sizes = wick_fb_list(fb, plan, PTE_METHOD_BUFFER_SIZES, 8);
  if (r->contents->own_methods.count > 1 && sizes.count > PTE_SHARED_BUFFER)
    r->config.shared_state = (wick_rt_buffer){(void *)((uintptr_t)WICK_RT_MAX_BYTES + 1),
                                              wick_fb_u64_at(fb, sizes, PTE_SHARED_BUFFER)};
}

/* Lists the operators and delegates, and gives the configuration a stand-in for each, so that the
 * runtime measures the method even if Wick cannot run it. */
static void list_callees(reader *r, wick_fb_table plan) {
  wick_fb *fb = &r->method.file.fb;
  wick_fb_vector operators = wick_fb_list(fb, plan, PTE_METHOD_OPERATORS, 4);
  wick_rt_kernel *stand_ins = WICK_NEW(r->ctx, wick_rt_kernel, operators.count);
  const wick_rt_kernel **kernels = WICK_NEW(r->ctx, const wick_rt_kernel *, operators.count + 1);
  for (uint32_t i = 0; i < operators.count; i++) {
    wick_fb_table op = wick_fb_table_at(fb, operators, i);
    const char *name = wick_fb_string(fb, op, PTE_OPERATOR_NAME);
    const char *overload = wick_fb_string(fb, op, PTE_OPERATOR_OVERLOAD);
    WICK_PUSH(r->ctx, &r->contents->operators,
              (wick_used_operator){name, overload, find_kernel(name, overload)});
    stand_ins[i] = (wick_rt_kernel){name, overload};
    kernels[i] = &stand_ins[i];
  }

  wick_fb_vector delegates = wick_fb_list(fb, plan, PTE_METHOD_DELEGATES, 4);
  wick_rt_backend *others = WICK_NEW(r->ctx, wick_rt_backend, delegates.count);
  const wick_rt_backend **backends = WICK_NEW(r->ctx, const wick_rt_backend *, delegates.count + 1);
  for (uint32_t i = 0; i < delegates.count; i++) {
    wick_fb_table delegate = wick_fb_table_at(fb, delegates, i);
    wick_rt_span blob = wick_rt_delegate_blob(&r->method.file, delegate);
    const char *id = wick_fb_string(fb, delegate, PTE_DELEGATE_BACKEND);
    WICK_PUSH(r->ctx, &r->contents->delegates, (wick_used_delegate){id, {blob.data, blob.size}});
    others[i] = wick_same(id, WICK_VELA_BACKEND) ? wick_rt_ethosu
                : wick_same(id, WICK_CM_BACKEND) ? wick_rt_cortex_m
                                                 : (wick_rt_backend){id};
    r->contents->has_cortex_m |= wick_same(id, WICK_CM_BACKEND);
    backends[i] = &others[i];
  }
  require(r, wick_rt_verdict(&r->method));
  r->config.kernels = kernels;
  r->config.backends = backends;
}

static void count_calls(reader *r) {
  r->contents->instruction_count = r->method.instructions.count;
  for (uint32_t i = 0; i < r->method.instructions.count; i++) {
    wick_pte_opcode opcode;
    wick_fb_table instruction = wick_rt_instruction_at(&r->method, i, &opcode);
    if (opcode == WICK_PTE_KERNEL)
      r->contents->operators.items[wick_fb_u32(&r->method.file.fb, instruction, PTE_FIRST)].calls++;
  }
}

/* A tensor in another dim order is described as it lies in memory. */
static wick_port_form port_of(const wick_rt_value *value) {
  if (value->kind != WICK_RT_TENSOR) {
    wick_dtype dtype = value->kind == WICK_RT_DOUBLE ? WICK_F64
                       : value->kind == WICK_RT_INT  ? WICK_I64
                                                     : WICK_BOOL;
    return (wick_port_form){.type = {dtype}, .exported_dtype = dtype};
  }
  const wick_rt_tensor *tensor = &value->as.tensor;
  wick_port_form port = {.type = {tensor->dtype, {tensor->rank}}, .exported_dtype = tensor->dtype};
  for (int axis = 0; axis < tensor->rank; axis++) {
    port.type.shape.dims[axis] = tensor->sizes[tensor->dim_order[axis]];
    port.order.dims[axis] = tensor->dim_order[axis];
    if (tensor->dim_order[axis] != axis)
      port.order.rank = tensor->rank;
  }
  return port;
}

static wick_port_forms implied_ports(reader *r, bool outputs) {
  wick_rt_list list = wick_rt_value_list(&r->method, r->method.plan,
                                         outputs ? PTE_METHOD_OUTPUTS : PTE_METHOD_INPUTS);
  wick_port_forms ports = {0};
  for (uint32_t i = 0; i < list.count; i++) {
    wick_rt_value value;
    list.get(&list, i, &value);
    r->contents->has_other_ports |= value.kind != WICK_RT_TENSOR;
    if (value.kind != WICK_RT_TENSOR && !(outputs && wick_rt_is_scalar(&value)))
      continue;
    wick_port_form port = port_of(&value);
    if (port.type.dtype != WICK_BOOL && port.type.dtype > WICK_F64 && port.type.dtype != WICK_BF16)
      wick_fail(r->ctx, WICK_UNSUPPORTED, "%s has a complex input or output; export it as real",
                r->contents->file_name);
    port.name = wick_format(r->ctx, "%s_%zu", outputs ? "output" : "input", ports.count);
    wick_rt_quantization quantization = outputs ? wick_rt_output_quantization(&r->method, i)
                                                : wick_rt_input_quantization(&r->method, i);
    if (quantization.scale > 0 && quantization.scale < 1e38 && port.type.dtype <= WICK_I32) {
      port.scale = quantization.scale;
      port.zero_point = quantization.zero_point;
      port.exported_dtype = WICK_F32;
    }
    WICK_PUSH(r->ctx, &ports, port);
  }
  return ports;
}

static bool same_types(wick_port_forms a, wick_port_forms b) {
  for (size_t i = 0; i < a.count && i < b.count; i++)
    if (!wick_type_equal(a.items[i].type, b.items[i].type))
      return false;
  return a.count == b.count;
}

static void read_metadata(reader *r) {
  wick_contents *contents = r->contents;
  wick_port_forms inputs = implied_ports(r, false), outputs = implied_ports(r, true);
  wick_bytes json = named_data(r, wick_metadata_key(r->ctx, contents->method));
  contents->is_wicks = json.data;
  if (contents->is_wicks) {
    contents->metadata = wick_metadata_decode(r->ctx, contents->file_name, json);
    contents->metadata.layers = named_data(r, WICK_LAYERS_KEY);
    if (!same_types(inputs, contents->metadata.inputs) ||
        !same_types(outputs, contents->metadata.outputs))
      require(r, WICK_RT_DAMAGED);
  } else {
    contents->metadata = (wick_pte_metadata){inputs, outputs};
  }
  contents->metadata.npu = NULL;
  wick_vela_blob blob;
  WICK_EACH(delegate, contents->delegates)
    if (wick_same(delegate->backend, WICK_VELA_BACKEND) &&
        wick_vela_read_blob(delegate->blob.data, (uint32_t)delegate->blob.size, &blob))
      contents->metadata.npu = wick_npu_name(r->ctx, &blob.stream);
}

const wick_contents *wick_read_contents(wick_context *ctx, const char *file_name, wick_bytes bytes,
                                        const char *method) {
  wick_contents *contents = WICK_NEW(ctx, wick_contents, 1);
  const wick_tflite_model *tflite =
      wick_is_tflite(bytes) ? wick_tflite_read(ctx, file_name, bytes) : NULL;
  if (tflite)
    bytes = (wick_tflite_is_wicks(tflite) ? wick_tflite_program : wick_tflite_as_pte)(ctx, tflite);
  *contents = (wick_contents){file_name, bytes, tflite};
  reader *r = WICK_NEW(ctx, reader, 1);
  *r = (reader){ctx, contents, {bytes.data, bytes.size}, {.detail = "", .overload = ""}};
  contents->surveyed = &r->method;
  require(r, wick_rt_open(&r->method.file, bytes.data, bytes.size));
  contents->is_intact = wick_rt_checksum_holds(&r->method.file);
  wick_fb_table plan = choose_method(r, method);
  list_callees(r, plan);
  set_shared_state_apart(r, plan);
  r->config.method = contents->method;

  wick_rt_sizes sizes;
  r->config.io_in_scratch = true;
  contents->allows_io_in_scratch = wick_rt_measure(&r->method, &r->config, &sizes) == WICK_RT_OK;
  contents->arena_with_io_in_scratch = sizes.arena;
  r->config.io_in_scratch = false;
  require(r, wick_rt_measure(&r->method, &r->config, &sizes));
  count_calls(r);
  read_metadata(r);
  contents->metadata.arena_size = sizes.arena;
  contents->metadata.scratch_size = sizes.scratch;
  contents->metadata.fast_scratch_size = sizes.fast_scratch;
  contents->metadata.shared_state_size = r->config.shared_state.size;
  return contents;
}

wick_all_contents wick_read_all_contents(wick_context *ctx, const wick_contents *one) {
  wick_all_contents all = {0};
  for (size_t i = 0; one->is_wicks && i < one->own_methods.count; i++) {
    const char *name = one->own_methods.items[i];
    WICK_PUSH(ctx, &all,
              wick_same(name, one->method)
                  ? one
                  : wick_read_contents(ctx, one->file_name, one->bytes, name));
  }
  if (!all.count)
    WICK_PUSH(ctx, &all, one);
  return all;
}
