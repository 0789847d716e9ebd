/* `--prechecked`: a program's instructions as C data, so that the board has nothing to decode. */
#include <string.h>

#include "base/text.h"
#include "runtime/ethosu.h"
#include "tools/bundle/bundle.h"

typedef struct planner {
  const wick_bundle_plan *plan;
  wick_context *ctx;
  wick_rt_method *method; /* has no buffers, so a tensor's address is its offset */
  wick_text *text;
} planner;

static _Noreturn void refuse(const planner *p, const char *what) {
  wick_fail(p->ctx, WICK_NOT_MET,
            "--prechecked needs a program that is all on the NPU but for plain conversions, and %s "
            "has %s; compile it with --io int8 --no-fallback",
            p->plan->contents->file_name, what);
}

static wick_rt_value argument(const wick_rt_list *args, uint32_t index) {
  wick_rt_value value;
  args->get(args, index, &value);
  return value;
}

static unsigned offset_of(const planner *p, const wick_rt_list *args, uint32_t index) {
  wick_pte_kind kind;
  wick_fb_table tensor = wick_rt_value_table(p->method, wick_rt_id_at(args, index), &kind);
  if (!wick_fb_child(&p->method->file.fb, tensor, PTE_TENSOR_PLACE))
    refuse(p, "a constant or an empty tensor where a variable would be");
  return (unsigned)(uintptr_t)argument(args, index).as.tensor.data;
}

static size_t bytes_of(const wick_rt_list *args, uint32_t index) {
  wick_rt_value value = argument(args, index);
  return wick_rt_tensor_bytes(&value.as.tensor);
}

/* ---- Steps. Each returns its initializer. ---- */

static const char *kernel_step(const planner *p, wick_fb_table instruction) {
  const wick_rt_kernel *kernel = wick_rt_find_kernel(p->method, instruction);
  wick_rt_list args = wick_rt_value_list(p->method, instruction, PTE_SECOND);
  const char *name = wick_operator_text(p->ctx, kernel->name, kernel->overload);
  if (wick_same(name, "aten::copy_") &&
      argument(&args, 0).as.tensor.dtype == argument(&args, 1).as.tensor.dtype &&
      bytes_of(&args, 0) == bytes_of(&args, 1) && p->plan->contents->is_wicks)
    return wick_format(p->ctx, "wick_rt_plan_copy, NULL, %u, %u, {.count = %zu}",
                       offset_of(p, &args, 0), offset_of(p, &args, 1), bytes_of(&args, 0));
  bool quantizes = wick_same(name, "quantized_decomposed::quantize_per_tensor.out");
  if (!quantizes && !wick_same(name, "quantized_decomposed::dequantize_per_tensor.out"))
    refuse(p, wick_printable(p->ctx, name));
  uint32_t result = args.count - 1;
  float scale = (float)argument(&args, 1).as.real;
  if (!(scale > 0 && scale < 1e38F))
    refuse(p, "a scale that is out of range");
  return wick_format(
      p->ctx, "wick_rt_plan_%s, NULL, %u, %u, {%af, %d, %lld, %lld, %zu, %d}",
      quantizes ? "quantize" : "dequantize", offset_of(p, &args, result), offset_of(p, &args, 0),
      (double)scale, (int)argument(&args, 2).as.integer, (long long)argument(&args, 3).as.integer,
      (long long)argument(&args, 4).as.integer,
      bytes_of(&args, quantizes ? 0 : result) / sizeof(float), (int)argument(&args, 5).as.integer);
}

static void print_data(const planner *p, const char *name, uint32_t step, const void *data,
                       size_t size) {
  wick_print_placed_words(p->text, p->plan, wick_format(p->ctx, "%s_%u", name, (unsigned)step),
                          (wick_bytes){data, size});
}

static const char *npu_step(const planner *p, wick_fb_table instruction, uint32_t step) {
  wick_rt_delegate call;
  wick_vela_blob blob;
  wick_rt_find_delegate(p->method, instruction, &call);
  if (!wick_vela_read_blob(call.blob.data, call.blob.size, &blob))
    refuse(p, "integer kernels");
  print_data(p, "payload", step, blob.payload, blob.payload_size);
  print_data(p, "weights", step, blob.weights, blob.weights_size);
  wick_print(p->text, "static const wick_rt_plan_transfer ports_%u[] = {\n", (unsigned)step);
  for (uint32_t i = 0; i < call.args.count; i++) {
    const wick_vela_port *port =
        i < blob.input_count ? &blob.inputs[i] : &blob.outputs[i - blob.input_count];
    wick_rt_npu_port at = wick_rt_npu_port_of(port, bytes_of(&call.args, i));
    wick_print(p->text, "    {{%u, %u, %u, %u}, %s},\n", (unsigned)at.offset, (unsigned)at.rows,
               (unsigned)at.row_bytes, (unsigned)at.pitch,
               wick_rt_is_in_scratch(p->method, wick_rt_id_at(&call.args, i))
                   ? "WICK_RT_IN_SCRATCH"
                   : wick_format(p->ctx, "%u", offset_of(p, &call.args, i)));
  }
  wick_print(p->text,
             "};\nstatic const wick_rt_plan_call call_%u = {\n    {payload_%u, weights_%u, %u, %u, "
             "%u, %zu, %d, %u}, ports_%u, %u, %u};\n",
             (unsigned)step, (unsigned)step, (unsigned)step, (unsigned)blob.payload_size,
             (unsigned)blob.weights_size, (unsigned)blob.scratch_size, p->plan->fast_scratch_size,
             (int)wick_vela_product(&blob.stream), (unsigned)wick_vela_log2_macs(&blob.stream),
             (unsigned)step, (unsigned)blob.input_count, (unsigned)call.args.count);
  return wick_format(p->ctx, "wick_rt_plan_npu, &call_%u, 0, 0, {.count = 0}", (unsigned)step);
}

static void print_steps(const planner *p) {
  wick_text list = {p->ctx};
  for (uint32_t i = 0; i < p->method->instructions.count; i++) {
    wick_pte_opcode opcode;
    wick_fb_table instruction = wick_rt_instruction_at(p->method, i, &opcode);
    if (opcode != WICK_PTE_KERNEL && opcode != WICK_PTE_DELEGATE)
      refuse(p, "branches or loops");
    wick_print(&list, "    {%s},\n",
               opcode == WICK_PTE_KERNEL ? kernel_step(p, instruction)
                                         : npu_step(p, instruction, i));
  }
  wick_print(p->text, "\nstatic const wick_rt_plan_step steps[] = {\n%s};\n",
             wick_text_string(&list));
}

/* ---- Ports and state ---- */

/* Without its data. */
static const char *tensor_text(wick_context *ctx, wick_rt_tensor tensor) {
  wick_text sizes = {ctx}, order = {ctx};
  for (int axis = 0; axis < tensor.rank; axis++) {
    wick_print(&sizes, "%d, ", (int)tensor.sizes[axis]);
    wick_print(&order, "%d, ", tensor.dim_order[axis]);
  }
  return wick_format(ctx, "{NULL, (const int32_t[]){%s0}, (const uint8_t[]){%s0}, %d, %d, false}",
                     wick_text_string(&sizes), wick_text_string(&order), tensor.rank, tensor.dtype);
}

static void print_ports(const planner *p, bool outputs) {
  const wick_pte_metadata *metadata = &p->plan->contents->metadata;
  wick_rt_list list = wick_rt_value_list(p->method, p->method->plan,
                                         outputs ? PTE_METHOD_OUTPUTS : PTE_METHOD_INPUTS);
  wick_print(p->text, "static const wick_rt_plan_port %s[] = {\n", outputs ? "outputs" : "inputs");
  for (uint32_t i = 0; i < list.count; i++) {
    wick_rt_tensor tensor = argument(&list, i).as.tensor;
    const wick_port_form *form = &(outputs ? metadata->outputs : metadata->inputs).items[i];
    wick_print(p->text, "    {%s, %u, {%a, %d}},\n", tensor_text(p->ctx, tensor),
               p->plan->io_in_scratch ? (unsigned)(uintptr_t)wick_rt_place_in_scratch(
                                            p->method, wick_rt_id_at(&list, i))
                                      : offset_of(p, &list, i),
               form->scale, (int)form->zero_point);
  }
  wick_print(p->text, "%s};\n", list.count ? "" : "    {.offset = 0}");
}

static void print_state(const planner *p) {
  wick_text list = {p->ctx};
  for (uint32_t id = 0; id < p->method->values.count; id++) {
    wick_rt_value value;
    wick_pte_kind kind;
    wick_rt_stored_value(p->method, id, &value);
    if (value.kind != WICK_RT_TENSOR)
      continue;
    size_t size = wick_rt_tensor_bytes(&value.as.tensor);
    wick_fb *fb = &p->method->file.fb;
    wick_fb_table table = wick_rt_value_table(p->method, id, &kind);
    const uint8_t *initial = wick_rt_initial_data(p->method, table, size);
    if (!initial)
      continue;
    print_data(p, "initial", id, initial, size);
    wick_print(&list, "    {initial_%u, %u, %zu, %s, %s},\n", (unsigned)id,
               (unsigned)(uintptr_t)value.as.tensor.data, size,
               wick_c_string(p->ctx, wick_fb_string(fb, wick_fb_child(fb, table, PTE_TENSOR_EXTRA),
                                                    PTE_EXTRA_NAME)),
               tensor_text(p->ctx, value.as.tensor));
  }
  wick_print(p->text, "static const wick_rt_plan_state state[] = {\n%s    {.size = 0}};\n",
             wick_text_string(&list));
}

void wick_print_prechecked(wick_text *text, const wick_bundle_plan *plan) {
  const wick_contents *contents = plan->contents;
  wick_rt_method method = *contents->surveyed;
  wick_rt_config config = *method.config;
  config.io_in_scratch = plan->io_in_scratch;
  method.config = &config;
  planner p = {plan, plan->ctx, &method, text};
  if (!contents->metadata.npu)
    refuse(&p, "no NPU call");
  wick_print(text, "#include \"wick/plan.h\"\n");
  print_steps(&p);
  print_ports(&p, false);
  print_ports(&p, true);
  print_state(&p);
  wick_print(text,
             "static const wick_rt_plan plan = {\n    steps, %u, {inputs, outputs}, {%zu, %zu}, "
             "state, {%zu, %zu, %zu}, %uU, %s};\n",
             (unsigned)method.instructions.count, contents->metadata.inputs.count,
             contents->metadata.outputs.count, plan->arena_size,
             (size_t)contents->metadata.scratch_size, plan->fast_scratch_size,
             (unsigned)wick_rt_fingerprint(&method.file), plan->io_in_scratch ? "true" : "false");
}
