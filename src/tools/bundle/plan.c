/* What goes into a bundle: its name, methods, kernels, sizes and self-test. */
#include <ctype.h>
#include <string.h>

#include "formats/file.h"
#include "formats/file_kind.h"
#include "runtime/vela_blob.h"
#include "simulator/program/feed.h"
#include "tools/bundle/bundle.h"

enum { MAX_NAME_LENGTH = 64 };

/* NAME.h would hide a header of the C library, or NAME.c would be main.c. */
static bool is_taken(wick_context *ctx, const char *name) {
  static const char taken[] =
      " assert complex ctype errno features fenv float inttypes limits locale "
      "main math memory newlib setjmp signal stdarg stdbool stddef stdint "
      "stdio stdlib string strings threads time unistd wchar wick ";
  return strstr(taken, wick_format(ctx, " %s ", name)) != NULL;
}

static bool is_name_character(char c) {
  return (unsigned char)c < 128 && (isalnum((unsigned char)c) || c == '_');
}

static bool is_usable(wick_context *ctx, const char *name) {
  for (const char *c = name; *c; c++)
    if (!is_name_character(*c))
      return false;
  return isalpha((unsigned char)*name) && !is_taken(ctx, wick_c_name(ctx, name, tolower));
}

static const char *choose_name(wick_context *ctx, const char *path, const char *wanted) {
  if (wanted && (!is_usable(ctx, wanted) || strlen(wanted) > MAX_NAME_LENGTH))
    wick_fail(ctx, WICK_BAD_OPTION,
              "'%s' cannot name C files and symbols; use up to %d letters, digits and underscores, "
              "starting with a letter, and not the name of a C header",
              wanted, MAX_NAME_LENGTH);
  if (wanted)
    return wanted;
  const char *file = wick_base_name(path), *dot = strrchr(file, '.');
  size_t length = WICK_MIN(dot ? (size_t)(dot - file) : strlen(file), MAX_NAME_LENGTH);
  const char *name = wick_c_name(ctx, wick_substring(ctx, file, length), tolower);
  return is_usable(ctx, name) ? name : wick_format(ctx, "model_%s", name);
}

static wick_all_contents read_program(wick_context *ctx, const char *path, const char *method) {
  wick_require_file(ctx, path, WICK_FILE_PTE);
  const wick_contents *one = wick_read_contents(ctx, path, wick_read_file(ctx, path), method);
  wick_all_contents all = wick_read_all_contents(ctx, one), wanted = {0};
  WICK_EACH(contents, all) {
    if (method && *contents != one && !wick_same(method, wick_family_of(*contents)))
      continue;
    wick_require_kernels(ctx, *contents);
    wick_require_intact(ctx, *contents);
    if ((*contents)->has_other_ports)
      wick_fail(
          ctx, WICK_UNSUPPORTED,
          "%s has an input or output that is not a tensor; export the model with tensors only",
          path);
    WICK_PUSH(ctx, &wanted, *contents);
  }
  return wanted;
}

static void add_operator(wick_context *ctx, wick_used_operators *all,
                         const wick_used_operator *op) {
  WICK_EACH(known, *all)
    if (known->kernel == op->kernel)
      return;
  WICK_PUSH(ctx, all, *op);
}

static const wick_contents *contents_of_all(wick_context *ctx, wick_all_contents methods) {
  wick_contents *all = wick_duplicate(ctx, methods.items[0], sizeof *all);
  all->operators = (wick_used_operators){0};
  all->delegates.items = NULL;
  all->delegates.count = all->delegates.capacity = 0;
  WICK_EACH(each, methods) {
    const wick_contents *own = *each;
    WICK_EACH(op, own->operators)
      if (op->calls)
        add_operator(ctx, &all->operators, op);
    WICK_EACH(delegate, own->delegates)
      WICK_PUSH(ctx, &all->delegates, *delegate);
    all->has_cortex_m |= own->has_cortex_m;
    all->arena_with_io_in_scratch =
        WICK_MAX(all->arena_with_io_in_scratch, own->arena_with_io_in_scratch);
    all->metadata.npu = own->metadata.npu ? own->metadata.npu : all->metadata.npu;
    all->metadata.scratch_size = WICK_MAX(all->metadata.scratch_size, own->metadata.scratch_size);
  }
  return all;
}

static void check_request(const wick_bundle_plan *plan) {
  wick_context *ctx = plan->ctx;
  const wick_contents *contents = plan->contents;
  const wick_bundle_options *options = plan->options;
  const char *path = contents->file_name;
  if (!options->self_test && (options->input || options->calls || options->expect_from))
    wick_fail(ctx, WICK_BAD_OPTION, "--input, --calls and --expect-from go with --self-test");
  WICK_EACH(delegate, contents->delegates)
    if (!wick_same(delegate->backend, WICK_VELA_BACKEND) &&
        !wick_same(delegate->backend, WICK_CM_BACKEND))
      wick_fail(ctx, WICK_UNSUPPORTED,
                "%s has a %s delegate, which no board runs; compile for an Ethos-U target, without "
                "--delegate tosa, or for cpu",
                path, delegate->backend);
  for (size_t i = 0; options->io_in_scratch && i < plan->methods.count; i++)
    wick_require_io_in_scratch(ctx, plan->methods.items[i]);
  if (options->prechecked && wick_has_method_table(plan))
    wick_fail(
        ctx, WICK_NOT_MET,
        "--prechecked is for one method that shares no state, and %s has %zu methods; leave it "
        "out, or compile one method alone",
        path, contents->own_methods.count);
  if (options->cmsis_pack && options->qemu)
    wick_fail(ctx, WICK_BAD_OPTION, "a CMSIS pack is for a board; leave out --qemu");
  if (options->io_in_scratch && options->scratch_in_arena)
    wick_fail(ctx, WICK_BAD_OPTION, "choose one of --io-in-scratch and --scratch-in-arena");
  if (options->scratch_in_arena && !contents->metadata.places_scratch)
    wick_tell(ctx, WICK_WARNING,
              "%s has no place in its arena that would save scratch, so the two stay apart", path);
}

static bool same_ports(wick_port_forms a, wick_port_forms b) {
  for (size_t i = 0; i < a.count && i < b.count; i++)
    if (!wick_type_equal(a.items[i].type, b.items[i].type) ||
        a.items[i].scale != b.items[i].scale || a.items[i].zero_point != b.items[i].zero_point)
      return false;
  return a.count == b.count;
}

static const wick_contents *choose_reference(const wick_bundle_plan *plan,
                                             const wick_contents *own) {
  const char *path = plan->options->expect_from;
  if (!path)
    return own;
  const char *method = own->own_methods.count > 1 ? own->method : plan->options->method;
  const wick_contents *reference = read_program(plan->ctx, path, method).items[0];
  if (!same_ports(reference->metadata.inputs, own->metadata.inputs) ||
      !same_ports(reference->metadata.outputs, own->metadata.outputs))
    wick_fail(plan->ctx, WICK_BAD_INPUT,
              "%s and %s differ in their inputs or outputs; compile both with the same options",
              path, plan->contents->file_name);
  return reference;
}

/* The data goes to the method that it fits, and the others get pseudo-random numbers. */
static void record_tests(wick_bundle_plan *plan) {
  const wick_bundle_options *options = plan->options;
  wick_context *ctx = plan->ctx;
  size_t fed = 0;
  if (options->input && plan->methods.count > 1) {
    wick_methods *methods =
        wick_open_methods(ctx, plan->methods.items[0], &(wick_engine_options){0});
    methods->contents = plan->methods;
    wick_script script = wick_open_program_script(
        ctx, plan->methods, (wick_strings){&options->input, 1}, NULL, options->images, false);
    fed = wick_pick_size(ctx, methods, script.calls.items[0].callee,
                         wick_read_call(ctx, &script, 0).tensors, true)
              .method;
  }
  const char *data =
      options->input ? wick_split_method(ctx, options->input, &(const char *){NULL}) : NULL;
  plan->tests = WICK_NEW(ctx, wick_bundle_test, plan->methods.count);
  for (size_t i = 0; i < plan->methods.count; i++)
    plan->tests[i] = wick_record_test(ctx, choose_reference(plan, plan->methods.items[i]),
                                      i == fed ? data : NULL, options);
}

/* From driver 25.05 the cache hooks want the weights on a cache line. Wick puts them there, but an
 * older or another compiler's program may have to start half a line later. */
static void place_program(wick_bundle_plan *plan) {
  const wick_contents *contents = plan->contents;
  size_t misplaced = 0;
  wick_vela_blob blob;
  WICK_EACH(delegate, contents->delegates)
    if (wick_vela_read_blob(delegate->blob.data, (uint32_t)delegate->blob.size, &blob))
      misplaced += (blob.weights - contents->bytes.data) % WICK_RT_ALIGNMENT != 0;
  if (misplaced && misplaced == contents->delegates.count)
    plan->padding = WICK_RT_ALIGNMENT / 2;
  else if (misplaced)
    wick_tell(plan->ctx, WICK_WARNING,
              "some weights in %s are not aligned to 32 bytes, and Arm's example cache hooks skip "
              "all that follows such a region; use hooks that do not, or compile the model again",
              contents->file_name);
  uint8_t *image = WICK_NEW(plan->ctx, uint8_t, plan->padding + contents->bytes.size);
  memcpy(image + plan->padding, contents->bytes.data, contents->bytes.size);
  plan->image = (wick_bytes){image, plan->padding + contents->bytes.size};
}

static void find_integer_kernels(wick_bundle_plan *plan) {
  WICK_EACH(delegate, plan->contents->delegates) {
    if (!wick_same(delegate->backend, WICK_CM_BACKEND))
      continue;
    const wick_cm_header *program = (const wick_cm_header *)delegate->blob.data;
    const wick_cm_command *command = wick_cm_first(program);
    for (uint32_t i = 0; i < program->command_count; i++, command = wick_cm_next(command))
      plan->calls[command->kernel] = true;
  }
}

wick_bundle_plan wick_plan_bundle(wick_context *ctx, const char *path,
                                  const wick_bundle_options *options) {
  wick_bundle_plan plan = {ctx, options, .name = choose_name(ctx, path, options->name)};
  plan.upper_name = wick_c_name(ctx, plan.name, toupper);
  plan.methods = read_program(ctx, path, options->method);
  const wick_contents *contents = plan.contents = contents_of_all(ctx, plan.methods);
  check_request(&plan);
  wick_scratch_use use = wick_choose_scratch_use(
      plan.methods, (wick_scratch_use){options->io_in_scratch, options->scratch_in_arena});
  plan.io_in_scratch = use.holds_io;
  plan.arena_size =
      use.holds_io ? contents->arena_with_io_in_scratch : contents->metadata.arena_size;
  plan.holds_scratch = use.is_in_arena && contents->metadata.places_scratch;
  if (plan.holds_scratch)
    plan.arena_size = wick_arena_with_scratch(&contents->metadata);
  plan.scratch_size = wick_in_cache_lines(contents->metadata.scratch_size);
  /* What would fail to load on the board fails here. */
  WICK_EACH(method, plan.methods) {
    wick_context *trial = wick_context_child(ctx);
    wick_engine *engine =
        wick_engine_load(trial, *method, &(wick_engine_options){.portable = true});
    plan.fast_scratch_size = WICK_MAX(plan.fast_scratch_size,
                                      wick_in_cache_lines(wick_engine_fast_scratch_size(engine)));
    wick_context_destroy(trial);
  }
  place_program(&plan);
  find_integer_kernels(&plan);
  if (options->self_test)
    record_tests(&plan);
  return plan;
}
