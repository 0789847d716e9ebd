/* The bundle's own header and C file. */
#include <assert.h>
#include <ctype.h>
#include <string.h>

#include "base/map.h"
#include "base/text.h"
#include "tools/bundle/bundle.h"

typedef struct kernel_source {
  const char *name, *overload, *symbol, *file;
} kernel_source;

static const kernel_source kernel_sources[] = {
#define WICK_KERNEL(file, space, name, overload)                                                   \
  {#space "::" #name, #overload, "wick_rt_" #space "_" #name "_" #overload,                        \
   "src/runtime/kernels/" #file ".c"},
#include "runtime/kernels/kernels.def"
#define WICK_PRIMITIVE(function, name, overload)                                                   \
  {name, overload, "wick_rt_primitive_" #function, "src/runtime/primitives.c"},
#include "runtime/primitives.def"
};

static const kernel_source *source_of(const wick_rt_kernel *kernel) {
  const kernel_source *source = kernel_sources;
  while (!wick_same(source->name, kernel->name) || !wick_same(source->overload, kernel->overload)) {
    source++;
    assert(source < kernel_sources + WICK_COUNT(kernel_sources));
  }
  return source;
}

const char *wick_kernel_file(const wick_rt_kernel *kernel) {
  return source_of(kernel)->file;
}

static const struct {
  const char *name, *file;
} integer_kernels[] = {
#define WICK_CM_KERNEL(name, file) {#name, "src/runtime/cortex_m/" #file ".c"},
#include "runtime/cortex_m/kernels.def"
};

const char *wick_cm_kernel_file(wick_cm_kernel_id kernel) {
  return integer_kernels[kernel].file;
}

const char *wick_c_name(wick_context *ctx, const char *text, int (*to_case)(int)) {
  char *name = (char *)wick_identifier(ctx, text);
  for (char *c = name; *c; c++)
    *c = (char)to_case(*c);
  return name;
}

const char *wick_c_string(wick_context *ctx, const char *name) {
  wick_text text = {ctx};
  for (const unsigned char *c = (const unsigned char *)name; *c; c++)
    if (*c < 128 && (isalnum(*c) || strchr(" _.-:", *c)))
      wick_append(&text, c, 1);
    else
      wick_print(&text, "\\%03o", *c);
  return wick_format(ctx, "\"%s\"", wick_text_string(&text));
}

static const char *c_type(wick_dtype dtype) {
  switch (dtype) {
  case WICK_I8: return "int8_t";
  case WICK_I16: return "int16_t";
  case WICK_I32: return "int32_t";
  case WICK_I64: return "int64_t";
  case WICK_F32: return "float";
  case WICK_F64: return "double";
  case WICK_BOOL: return "bool";
  default: return wick_dtype_size(dtype) == 1 ? "uint8_t" : "uint16_t";
  }
}

static void print_port(wick_text *text, const char *prefix, const wick_port_form *port,
                       bool is_state) {
  wick_context *ctx = text->ctx;
  wick_shape shape = port->type.shape;
  wick_print(text, "\n/* %s", wick_type_text(ctx, port->type));
  if (!wick_port_is_as_exported(port))
    wick_print(text, ", exported as %s", wick_type_text(ctx, wick_port_exported_type(port)));
  for (int axis = 0; is_state && axis < port->order.rank; axis++)
    wick_print(text, "%s%d", axis ? ", " : " and held with its axes in the order ",
               (int)port->order.dims[axis]);
  if (port->channel_count)
    wick_print(text, "; the model subtracts the mean and divides by the std");
  wick_print(text, " */\n#define %s_NAME %s\n", prefix, wick_c_string(ctx, port->name));
  wick_print(text, "#define %s_TYPE %s\n", prefix, c_type(port->type.dtype));
  wick_print(text, "#define %s_RANK %d\n#define %s_SHAPE {", prefix, shape.rank, prefix);
  for (int axis = 0; axis < shape.rank; axis++)
    wick_print(text, "%s%lld", axis ? ", " : "", (long long)shape.dims[axis]);
  wick_print(text, "%s}\n", shape.rank ? "" : "0");
  wick_print(text, "#define %s_ELEMENTS %lld\n", prefix, (long long)wick_elements(shape));
  wick_print(text, "#define %s_BYTES %zu\n", prefix, wick_type_bytes(port->type));
  if (port->scale != 0) {
    wick_print(text, "#define %s_SCALE %.8ef\n", prefix, (double)(float)port->scale);
    wick_print(text, "#define %s_ZERO_POINT (%d)\n", prefix, (int)port->zero_point);
  }
}

static void print_ports(wick_text *text, const char *prefix, wick_port_forms ports) {
  wick_print(text, "\n#define %s_COUNT %zu\n", prefix, ports.count);
  for (size_t i = 0; i < ports.count; i++)
    print_port(text, wick_format(text->ctx, "%s_%zu", prefix, i), &ports.items[i],
               wick_ends_with(prefix, "_STATE"));
}

static void print_sizes(wick_text *text, const wick_bundle_plan *plan) {
  const char *upper = plan->upper_name;
  wick_print(
      text, "\n/* In bytes. Align each buffer to WICK_RT_ALIGNMENT, a line of the data cache. The\n"
            " * NPU's are whole lines, as they must share none with other data. */\n");
  wick_print(text, "#define %s_PROGRAM_SIZE %zu\n", upper, plan->contents->bytes.size);
  wick_print(text, "#define %s_ARENA_SIZE %zu\n", upper, plan->arena_size);
  wick_print(text, "#define %s_SCRATCH_SIZE %zu\n", upper, plan->scratch_size);
  wick_print(text, "#define %s_FAST_SCRATCH_SIZE %zu\n", upper, plan->fast_scratch_size);
  if (wick_has_method_table(plan))
    wick_print(text, "#define %s_STATE_SIZE %zu\n", upper,
               (size_t)plan->contents->metadata.shared_state_size);
  if (plan->holds_scratch)
    wick_print(text,
               "/* Scratch lies in the arena, which must then be within any NPU's reach. */"
               "\n#define %s_SCRATCH_OFFSET %zu\n",
               upper, (size_t)plan->contents->metadata.scratch_offset);
}

static void print_methods(wick_text *text, const wick_bundle_plan *plan) {
  wick_context *ctx = plan->ctx;
  bool has_table = wick_has_method_table(plan);
  wick_map taken = {ctx};
  if (has_table)
    wick_print(text, "\n#define %s_METHOD_COUNT %zu\n", plan->upper_name, plan->methods.count);
  for (size_t i = 0; i < plan->methods.count; i++) {
    const wick_contents *method = plan->methods.items[i];
    const char *own = wick_c_name(ctx, method->method, toupper), *prefix = plan->upper_name;
    if (wick_map_get(&taken, own))
      wick_fail(ctx, WICK_BAD_INPUT, "two methods differ only in case, as '%s' does; rename one",
                own);
    wick_map_put(&taken, own, &taken);
    if (has_table) {
      prefix = wick_format(ctx, "%s_%s", prefix, own);
      wick_print(text, "\n#define %s_METHOD %zu\n", prefix, i);
    }
    print_ports(text, wick_format(ctx, "%s_INPUT", prefix), method->metadata.inputs);
    print_ports(text, wick_format(ctx, "%s_OUTPUT", prefix), method->metadata.outputs);
  }
  if (plan->contents->metadata.state.count)
    print_ports(text, wick_format(ctx, "%s_STATE", plan->upper_name),
                plan->contents->metadata.state);
}

const char *wick_bundle_header(const wick_bundle_plan *plan) {
  const wick_pte_metadata *metadata = &plan->contents->metadata;
  const char *name = plan->name, *upper = plan->upper_name;
  wick_context *ctx = plan->ctx;
  wick_text text = {ctx};
  wick_print(&text,
             "/* " WICK_BUNDLE_NOTICE " */\n#ifndef WICK_MODEL_%s_H\n#define WICK_MODEL_%s_H\n",
             upper, upper);
  wick_print(&text, "\n#include \"wick/runtime.h\"\n");
  if (metadata->npu)
    wick_print(&text, "\n#define %s_NPU %s\n", upper, wick_c_string(ctx, metadata->npu));
  if (metadata->npu && metadata->spec.memory_mode)
    wick_print(&text, "#define %s_MEMORY_MODE %s\n", upper,
               wick_c_string(ctx, metadata->spec.memory_mode));
  print_sizes(&text, plan);
  print_methods(&text, plan);
  wick_print(&text, "\n#define %s_HAS_SELF_TEST %d\n", upper, plan->options->self_test);
  wick_print(&text, "#define %s_LOAD wick_rt_load%s\n", upper,
             plan->options->prechecked ? "_prechecked" : "");
  if (metadata->state.count)
    wick_print(&text, "#define %s_STATE wick_rt_state%s\n", upper,
               plan->options->prechecked ? "_prechecked" : "");
  wick_print(&text, "\n#ifdef __cplusplus\nextern \"C\" {\n#endif\n\n");
  wick_print(
      &text,
      "/* The program, its kernels and its backend. Add the buffers, and keep the result for\n"
      " * as long as the method is loaded. */\nwick_rt_config %s_config(%s);\n",
      name, wick_has_method_table(plan) ? "int method" : "void");
  if (plan->options->self_test)
    wick_print(&text,
               "\n/* For wick_rt_self_test(). */\nextern const wick_rt_test %s_self_test%s;\n",
               name, wick_has_method_table(plan) ? "s[]" : "");
  wick_print(&text, "\n#ifdef __cplusplus\n}\n#endif\n\n#endif\n");
  return wick_text_string(&text);
}

/* As words, which a compiler reads four times as fast as bytes. */
static void print_words(wick_text *text, wick_bytes bytes) {
  enum { PER_LINE = 8 };
  wick_print(text, "[] = {");
  for (size_t at = 0; at == 0 || at < bytes.size; at += 4) {
    uint32_t word = 0;
    if (at < bytes.size)
      memcpy(&word, bytes.data + at, WICK_MIN(4, bytes.size - at));
    wick_print(text, "%s0x%08x,", at / 4 % PER_LINE ? "" : "\n", (unsigned)word);
  }
  wick_print(text, "\n};\n");
}

static void print_integer_kernels(wick_text *text, const wick_bundle_plan *plan) {
  wick_print(text, "#include \"wick/src/runtime/cortex_m/backend.h\"\n\n"
                   "static const wick_cm_kernels integer_kernels = {{\n");
  bool has_any = false;
  for (wick_cm_kernel_id kernel = 0; kernel < WICK_CM_KERNEL_COUNT; kernel++) {
    const char *name = integer_kernels[kernel].name;
    if (plan->calls[kernel])
      wick_print(text, "    [WICK_CM_%s] = &wick_cm_%s_kernel,\n", name, name);
    has_any |= plan->calls[kernel];
  }
  wick_print(
      text,
      "%s}};\nstatic const wick_rt_backend cortex_m = WICK_CM_BACKEND_WITH(&integer_kernels);\n",
      has_any ? "" : "NULL");
}

static void print_kernels(wick_text *text, const wick_bundle_plan *plan) {
  const wick_contents *contents = plan->contents;
  if (contents->has_cortex_m)
    print_integer_kernels(text, plan);
  wick_text list = {text->ctx};
  WICK_EACH(op, contents->operators)
    if (op->calls) {
      wick_print(text, "extern const wick_rt_kernel %s;\n", source_of(op->kernel)->symbol);
      wick_print(&list, "    &%s,\n", source_of(op->kernel)->symbol);
    }
  wick_print(text, "static const wick_rt_kernel *const kernels[] = {\n%s    NULL};\n",
             wick_text_string(&list));
  wick_print(text, "static const wick_rt_backend *const backends[] = {%s%sNULL};\n",
             contents->metadata.npu ? "&wick_rt_ethosu, " : "",
             contents->has_cortex_m ? "&cortex_m, " : "");
}

void wick_print_placed_words(wick_text *text, const wick_bundle_plan *plan, const char *name,
                             wick_bytes bytes) {
  wick_print(text,
             "\n/* The NPU reads this where it lies. Define the section's name to place it. */\n"
             "#ifdef %s_SECTION\n__attribute__((section(%s_SECTION)))\n#endif\n"
             "static _Alignas(32) const uint32_t %s",
             plan->upper_name, plan->upper_name, name);
  print_words(text, bytes);
}

/* Returns the fields of the configuration that name it. */
static const char *print_program(wick_text *text, const wick_bundle_plan *plan) {
  wick_context *ctx = plan->ctx;
  if (plan->options->prechecked) {
    wick_print_prechecked(text, plan);
    return "      .program = &plan,\n";
  }
  print_kernels(text, plan);
  wick_print_placed_words(text, plan, wick_format(ctx, "%s_program", plan->name), plan->image);
  const char *method = wick_c_string(ctx, plan->contents->method), *state = "";
  if (wick_has_method_table(plan)) {
    wick_print(text, "\nstatic const char *const methods[] = {\n");
    WICK_EACH(each, plan->methods)
      wick_print(text, "    %s,\n", wick_c_string(ctx, (*each)->method));
    wick_print(text, "};\n");
    method = "methods[method]";
    state = wick_format(ctx, "      .shared_state = {NULL, %s_STATE_SIZE},\n", plan->upper_name);
  }
  return wick_format(
      ctx,
      "      .program = %s_program%s,\n      .program_size = %s_PROGRAM_SIZE,\n"
      "      .method = %s,\n      .kernels = kernels,\n      .backends = backends,\n%s",
      plan->name, plan->padding ? wick_format(ctx, " + %zu", plan->padding / 4) : "",
      plan->upper_name, method, state);
}

static void print_tests(wick_text *text, const wick_bundle_plan *plan) {
  bool has_table = wick_has_method_table(plan);
  wick_text list = {plan->ctx};
  for (size_t i = 0; i < plan->methods.count; i++) {
    const wick_bundle_test *test = &plan->tests[i];
    const char *data =
        wick_format(plan->ctx, has_table ? "%s_test_data_%zu" : "%s_test_data", plan->name, i);
    wick_print(text, "\nstatic const uint32_t %s", data);
    print_words(text, test->data);
    wick_print(&list, "%s{%s, %zu, %.0ef}", i ? ", " : "", data, test->calls, test->tolerance);
  }
  wick_print(text,
             has_table ? "const wick_rt_test %s_self_tests[] = {%s};\n"
                       : "const wick_rt_test %s_self_test = %s;\n",
             plan->name, wick_text_string(&list));
}

const char *wick_bundle_code(const wick_bundle_plan *plan) {
  const char *name = plan->name;
  wick_text text = {plan->ctx};
  wick_print(&text, "/* " WICK_BUNDLE_NOTICE " */\n#include \"%s.h\"\n\n", name);
  const char *fields = print_program(&text, plan);
  wick_print(
      &text,
      "\nwick_rt_config %s_config(%s) {\n  return (wick_rt_config){\n%s"
      "      .fast_scratch = {NULL, %s_FAST_SCRATCH_SIZE},\n      .io_in_scratch = %s,\n  };\n}\n",
      name, wick_has_method_table(plan) ? "int method" : "void", fields, plan->upper_name,
      plan->io_in_scratch ? "true" : "false");
  if (plan->tests)
    print_tests(&text, plan);
  return wick_text_string(&text);
}
