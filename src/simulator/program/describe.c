#include "simulator/program/describe.h"

#include "base/text.h"
#include "formats/tflite/needs.h"
#include "formats/tflite/program.h"
#include "formats/tosa/file.h"
#include "simulator/ethosu/emulator.h"
#include "simulator/program/cortex_m.h"
#include "simulator/program/npu.h"

static bool read_vela(const wick_used_delegate *delegate, wick_vela_blob *blob) {
  return wick_same(delegate->backend, WICK_VELA_BACKEND) &&
         wick_vela_read_blob(delegate->blob.data, (uint32_t)delegate->blob.size, blob);
}

static const char *listing(wick_context *ctx, const wick_used_delegate *delegate) {
  wick_text text = {ctx};
  wick_vela_blob blob;
  if (read_vela(delegate, &blob))
    wick_disassemble_ethosu(&text, (wick_bytes){blob.payload, blob.payload_size});
  else if (wick_is_tosa(delegate->blob))
    return wick_tosa_describe(ctx, wick_tosa_read(ctx, delegate->blob));
  else if (wick_same(delegate->backend, WICK_CM_BACKEND))
    return wick_cm_listing(ctx, delegate->blob);
  return wick_text_string(&text);
}

static void print_field(wick_text *text, const char *label, const char *value) {
  if (value)
    wick_print(text, "  %-15s%s\n", label, wick_printable(text->ctx, value));
}

static void print_reals(wick_text *text, const char *label, const double *items, int count) {
  for (int i = 0; i < count; i++)
    wick_print(text, "%s%g", i ? "," : label, items[i]);
}

static void print_ports(wick_text *text, const char *heading, wick_port_forms ports) {
  wick_context *ctx = text->ctx;
  if (ports.count)
    wick_print(text, "\n%s\n", heading);
  WICK_EACH(port, ports) {
    wick_print(text, "  %-14s %s", wick_printable(ctx, port->name),
               wick_type_text(ctx, port->type));
    if (port->scale != 0)
      wick_print(text, ", scale %.9g, zero point %d", port->scale, (int)port->zero_point);
    print_reals(text, ", before mean ", port->mean, port->channel_count);
    print_reals(text, " and std ", port->std, port->channel_count);
    if (!wick_port_is_as_exported(port))
      wick_print(text, "; exported as %s", wick_type_text(ctx, wick_port_exported_type(port)));
    wick_print(text, "\n");
  }
}

static size_t file_size(const wick_contents *contents) {
  return contents->tflite ? contents->tflite->fb.size : contents->bytes.size;
}

static void print_origin(wick_text *text, const wick_contents *contents) {
  const wick_pte_metadata *metadata = &contents->metadata;
  bool is_velas = contents->tflite && !wick_tflite_is_wicks(contents->tflite);
  wick_print(text, "%s, %zu bytes%s\n", contents->tflite ? "TFLite model" : "ExecuTorch program",
             file_size(contents),
             is_velas             ? ", all on the NPU"
             : contents->is_wicks ? ", compiled by Wick"
                                  : "");
  print_field(text, "target", metadata->spec.target);
  print_field(text, "NPU", metadata->npu);
  print_field(text, "TOSA", metadata->tosa_spec);
  print_field(text, "Vela config", metadata->spec.vela_config);
  print_field(text, "system config", metadata->spec.system_config);
  print_field(text, "memory mode", metadata->spec.memory_mode);
  for (size_t i = 0; i < metadata->spec.vela_flags.count; i++)
    print_field(text, "Vela flag", metadata->spec.vela_flags.items[i]);
  print_field(text, "method",
              contents->tflite || contents->own_methods.count > 1 ? NULL : contents->method);
  WICK_EACH(name, contents->methods)
    if (!contents->is_wicks && !wick_same(*name, contents->method))
      print_field(text, "other method", *name);
}

static void print_memory(wick_text *text, const wick_contents *contents) {
  const wick_pte_metadata *metadata = &contents->metadata;
  wick_print(text, "\nMemory, in bytes\n");
  if (contents->tflite) {
    wick_print(text, "  %-15s%zu, with scratch\n", "tensor arena",
               (size_t)wick_tflite_needs_of(text->ctx, contents->tflite).arena_bytes);
  } else {
    wick_print(text, "  %-15s%zu", "arena", (size_t)metadata->arena_size);
    if (contents->allows_io_in_scratch)
      wick_print(text, " (%zu with inputs and outputs in scratch)",
                 contents->arena_with_io_in_scratch);
    wick_print(text, "\n");
  }
  if (metadata->shared_state_size)
    wick_print(text, "  %-15s%zu\n", "shared state", (size_t)metadata->shared_state_size);
  if (metadata->npu || contents->has_cortex_m)
    wick_print(text, "  %-15s%zu\n", "scratch", (size_t)metadata->scratch_size);
  if (!metadata->npu)
    return;
  if (contents->is_wicks)
    wick_print(text, "  %-15s%zu\n", "fast scratch", (size_t)metadata->fast_scratch_size);
  else
    print_field(text, "fast scratch", "not stated in the file");
}

/* A .tflite's are its own, and not those of the program that stands for it. */
static wick_used_operators operators_of(wick_context *ctx, const wick_contents *contents) {
  static const wick_rt_kernel any_kernel;
  if (!contents->tflite)
    return contents->operators;
  wick_used_operators operators = {0};
  wick_tflite_needs needs = wick_tflite_needs_of(ctx, contents->tflite);
  WICK_EACH(op, needs.operators)
    WICK_PUSH(ctx, &operators, (wick_used_operator){op->name, "", &any_kernel, op->calls});
  return operators;
}

static size_t count_instructions(const wick_contents *contents) {
  size_t count = contents->tflite ? 0 : contents->instruction_count;
  if (contents->tflite)
    WICK_EACH(graph, contents->tflite->subgraphs)
      count += graph->operators.count;
  return count;
}

static void print_calls(wick_text *text, const wick_contents *contents, bool commands) {
  wick_context *ctx = text->ctx;
  wick_used_operators operators = operators_of(ctx, contents);
  wick_print(text, "\n%s: %zu\n", contents->tflite ? "Operators" : "Instructions",
             count_instructions(contents));
  WICK_EACH(op, operators)
    if (op->calls)
      wick_print(text, "  %5zu  %s%s\n", op->calls,
                 wick_printable(ctx, wick_operator_text(ctx, op->name, op->overload)),
                 op->kernel ? "" : "  (Wick has no such kernel)");
  for (size_t i = 0; i < contents->delegates.count; i++) {
    const wick_used_delegate *delegate = &contents->delegates.items[i];
    wick_print(text, "\nDelegate %zu: %s, %zu bytes\n", i, wick_printable(ctx, delegate->backend),
               delegate->blob.size);
    wick_vela_blob blob;
    if (read_vela(delegate, &blob))
      wick_print(text, "  commands %u bytes, weights %u, scratch %u\n",
                 4 * (unsigned)blob.stream.word_count, (unsigned)blob.weights_size,
                 (unsigned)blob.scratch_size);
    if (commands)
      wick_print(text, "%s", listing(ctx, delegate));
  }
  if (contents->delegates.count && !commands)
    wick_print(text, "\nAdd --commands to disassemble the delegates.\n");
}

const char *wick_describe_pte(wick_context *ctx, wick_all_contents methods, bool commands) {
  wick_text text = {ctx};
  const wick_contents *first = methods.items[0];
  bool has_several = first->own_methods.count > 1;
  print_origin(&text, first);
  print_ports(&text, "State, of all methods",
              has_several ? first->metadata.state : (wick_port_forms){0});
  WICK_EACH(each, methods) {
    const wick_contents *contents = *each;
    if (has_several)
      wick_print(&text, "\n== Method %s ==\n", wick_printable(ctx, contents->method));
    print_ports(&text, "Inputs", contents->metadata.inputs);
    print_ports(&text, "Outputs", contents->metadata.outputs);
    print_ports(&text, "State", has_several ? (wick_port_forms){0} : contents->metadata.state);
    print_memory(&text, contents);
    print_calls(&text, contents, commands);
  }
  return wick_text_string(&text);
}

static void add_delegate(wick_context *ctx, json_t *array, const wick_used_delegate *delegate,
                         bool commands) {
  json_t *object = wick_json_add_object(ctx, array, NULL);
  wick_json_set(ctx, object, "backend", wick_json_string(ctx, delegate->backend));
  wick_json_set_integer(ctx, object, "bytes", delegate->blob.size);
  wick_vela_blob blob;
  if (read_vela(delegate, &blob)) {
    wick_json_set_integer(ctx, object, "command_bytes", 4 * (size_t)blob.stream.word_count);
    wick_json_set_integer(ctx, object, "weight_bytes", blob.weights_size);
    wick_json_set_integer(ctx, object, "scratch_bytes", blob.scratch_size);
  }
  if (commands)
    wick_json_set(ctx, object, "listing", wick_json_string(ctx, listing(ctx, delegate)));
}

const char *wick_describe_pte_json(wick_context *ctx, const wick_contents *contents,
                                   bool commands) {
  json_t *root = wick_json_own(ctx, json_object());
  wick_json_set(ctx, root, "format", json_string(contents->tflite ? "tflite" : "pte"));
  wick_json_set_integer(ctx, root, "bytes", file_size(contents));
  wick_json_set(ctx, root, "method", wick_json_string(ctx, contents->method));
  json_t *methods = wick_json_add_array(ctx, root, "methods");
  WICK_EACH(name, contents->methods)
    wick_json_push(ctx, methods, wick_json_string(ctx, *name));
  json_t *own = wick_json_add_array(ctx, root, "compiled_methods");
  WICK_EACH(name, contents->own_methods)
    wick_json_push(ctx, own, wick_json_string(ctx, *name));
  wick_metadata_to_json(ctx, &contents->metadata, root);
  if (contents->metadata.npu && !contents->is_wicks)
    wick_json_set(ctx, root, "fast_scratch_bytes", json_null());
  if (contents->tflite) {
    wick_tflite_needs needs = wick_tflite_needs_of(ctx, contents->tflite);
    wick_json_set(ctx, root, "arena_bytes", json_null());
    wick_tflite_needs_to_json(ctx, &needs, root);
  }
  wick_json_set_integer(ctx, root, "instructions", count_instructions(contents));

  json_t *operators = wick_json_add_array(ctx, root, "operators");
  wick_used_operators used = operators_of(ctx, contents);
  WICK_EACH(op, used) {
    json_t *object = wick_json_add_object(ctx, operators, NULL);
    wick_json_set(ctx, object, "name",
                  wick_json_string(ctx, wick_operator_text(ctx, op->name, op->overload)));
    wick_json_set_integer(ctx, object, "calls", op->calls);
    wick_json_set(ctx, object, "supported", json_boolean(op->kernel));
  }
  json_t *delegates = wick_json_add_array(ctx, root, "delegates");
  WICK_EACH(delegate, contents->delegates)
    add_delegate(ctx, delegates, delegate, commands);
  return wick_format(ctx, "%s\n", wick_json_text(ctx, root, JSON_INDENT(2)));
}
