#include "tools/bundle/bundle.h"

#include <string.h>

#include "base/text.h"
#include "compiler/targets.h"
#include "formats/data/folder.h"
#include "formats/file.h"

static const char *replace(wick_context *ctx, const char *text, const char *key,
                           const char *value) {
  wick_text result = {ctx};
  for (const char *at; (at = strstr(text, key)); text = at + strlen(key))
    wick_print(&result, "%.*s%s", (int)(at - text), text, value);
  wick_print(&result, "%s", text);
  return wick_text_string(&result);
}

static void gather_interpreter(const wick_bundle_plan *plan, wick_sources *sources) {
  static const char *const core[] = {"interpreter", "load", "quantization",
                                     "scratch_io",  "step", "value"};
  wick_context *ctx = plan->ctx;
  for (size_t i = 0; i < WICK_COUNT(core); i++)
    wick_gather_sources(ctx, sources, wick_format(ctx, "src/runtime/%s.c", core[i]));
  WICK_EACH(op, plan->contents->operators)
    if (op->calls)
      wick_gather_sources(ctx, sources, wick_kernel_file(op->kernel));
  if (plan->contents->metadata.state.count || !plan->contents->is_wicks)
    wick_gather_sources(ctx, sources, "src/runtime/state.c");
  if (plan->methods.count > 1)
    wick_gather_sources(ctx, sources, "src/runtime/pick.c");
  if (plan->contents->metadata.npu)
    wick_gather_sources(ctx, sources, "src/runtime/ethosu.c");
  if (plan->contents->has_cortex_m)
    wick_gather_sources(ctx, sources, "src/runtime/cortex_m/backend.c");
  for (wick_cm_kernel_id kernel = 0; kernel < WICK_CM_KERNEL_COUNT; kernel++)
    if (plan->calls[kernel])
      wick_gather_sources(ctx, sources, wick_cm_kernel_file(kernel));
}

/* With their paths in the bundle. */
static wick_sources gather_runtime(const wick_bundle_plan *plan) {
  static const char *const always[] = {"LICENSE", "NOTICE", "src/runtime/status.c",
                                       "src/runtime/timing.c"};
  wick_context *ctx = plan->ctx;
  bool has_npu = plan->contents->metadata.npu;
  wick_sources sources = {0};
  for (size_t i = 0; i < WICK_COUNT(always); i++)
    wick_gather_sources(ctx, &sources, always[i]);
  if (plan->options->prechecked)
    wick_gather_sources(ctx, &sources, "src/runtime/prechecked.c");
  else
    gather_interpreter(plan, &sources);
  if (plan->options->self_test)
    wick_gather_sources(ctx, &sources, "src/runtime/self_test.c");
  if (plan->options->qemu)
    wick_gather_sources(ctx, &sources, "firmware/qemu/");
  if (plan->options->qemu && has_npu) {
    wick_gather_sources(ctx, &sources, "firmware/emulated_");
    wick_gather_sources(ctx, &sources, "src/ethosu/");
  }
  const char *cpu = plan->contents->metadata.cpu;
  WICK_EACH(file, sources)
    if (cpu && wick_same(file->path, "firmware/qemu/toolchain.cmake"))
      file->text = replace(ctx, file->text, "\"-mcpu=cortex-m55\"",
                           wick_format(ctx, "\"%s\"", wick_cpu_named(ctx, cpu)->flags));
  WICK_EACH(file, sources)
    file->path = wick_starts_with(file->path, "firmware/")
                     ? file->path + strlen("firmware/")
                     : wick_format(ctx, "wick/%s", file->path);
  return sources;
}

static const char *fill_template(const wick_bundle_plan *plan, const char *path) {
  const char *text = replace(plan->ctx, wick_bundled_text(path), "@name@", plan->name);
  return replace(plan->ctx, text, "@NAME@", plan->upper_name);
}

static const char *build_file(const wick_bundle_plan *plan, wick_sources runtime) {
  wick_context *ctx = plan->ctx;
  const char *npu = plan->contents->metadata.npu;
  wick_text list = {ctx};
  wick_print(&list, "\n  %s.c", plan->name);
  WICK_EACH(file, runtime)
    if (wick_ends_with(file->path, ".c") && !wick_starts_with(file->path, "qemu/"))
      wick_print(&list, "\n  %s", file->path);
  const char *text = fill_template(plan, "firmware/CMakeLists.txt.in");
  text = replace(ctx, text, "@notice@", WICK_BUNDLE_NOTICE);
  text = replace(ctx, text, "@needs_driver@", npu && !plan->options->qemu ? "ON" : "OFF");
  text = replace(ctx, text, "@emulated_npu@", npu && plan->options->qemu ? npu : "");
  return replace(ctx, text, "@sources@", wick_text_string(&list));
}

static const char *in_folder(const wick_bundle_plan *plan, const char *path) {
  return wick_format(plan->ctx, "%s/%s", plan->options->folder, path);
}

/* NULL if there is no such file. */
static const char *existing_text(const wick_bundle_plan *plan, const char *name) {
  const char *path = in_folder(plan, name);
  return wick_exists(plan->ctx, path) ? (const char *)wick_read_file(plan->ctx, path).data : NULL;
}

static void write_sources(const wick_bundle_plan *plan, wick_sources sources) {
  wick_new_file *files = WICK_NEW(plan->ctx, wick_new_file, sources.count);
  for (size_t i = 0; i < sources.count; i++) {
    const char *path = in_folder(plan, sources.items[i].path), *text = sources.items[i].text;
    wick_protect_input(plan->ctx, plan->contents->file_name, path);
    wick_protect_input(plan->ctx, plan->options->expect_from, path);
    wick_protect_input(plan->ctx, plan->options->input, path);
    wick_make_folder(plan->ctx, wick_substring(plan->ctx, path, wick_base_name(path) - path - 1));
    files[i] = (wick_new_file){path, {(const uint8_t *)text, strlen(text)}};
  }
  wick_write_files(plan->ctx, files, sources.count);
}

static const char *summarize(const wick_bundle_plan *plan) {
  const wick_pte_metadata *metadata = &plan->contents->metadata;
  wick_text text = {plan->ctx};
  wick_print(&text, "Wrote %s.h, %s.c and the runtime to %s\n", plan->name, plan->name,
             plan->options->folder);
  wick_print(&text, "  program       %zu bytes\n", plan->contents->bytes.size);
  wick_print(&text, "  arena         %zu bytes\n", plan->arena_size);
  if (metadata->npu || plan->scratch_size)
    wick_print(&text, "  scratch       %zu bytes%s\n", plan->scratch_size,
               plan->holds_scratch ? ", within the arena" : "");
  if (metadata->npu)
    wick_print(&text, "  fast scratch  %zu bytes\n", plan->fast_scratch_size);
  if (metadata->shared_state_size)
    wick_print(&text, "  state         %zu bytes\n", (size_t)metadata->shared_state_size);
  size_t bytes = 0, calls = 0;
  for (size_t i = 0; plan->tests && i < plan->methods.count; i++) {
    bytes += plan->tests[i].data.size;
    calls += plan->tests[i].calls;
  }
  if (plan->tests)
    wick_print(&text, "  self-test     %zu bytes, %zu call%s\n", bytes, calls,
               calls == 1 ? "" : "s");
  return wick_text_string(&text);
}

const char *wick_write_bundle(wick_context *ctx, const char *path,
                              const wick_bundle_options *options) {
  if (!options->folder || !*options->folder)
    wick_fail(ctx, WICK_BAD_OPTION, "a bundle needs a folder; give one with -o");
  wick_bundle_plan plan = wick_plan_bundle(ctx, path, options);
  wick_sources sources = gather_runtime(&plan);
  wick_source generated[3] = {{"CMakeLists.txt", build_file(&plan, sources)}};
  generated[1] = (wick_source){wick_format(ctx, "%s.h", plan.name), wick_bundle_header(&plan)};
  generated[2] = (wick_source){wick_format(ctx, "%s.c", plan.name), wick_bundle_code(&plan)};
  for (size_t i = 0; i < WICK_COUNT(generated); i++) {
    const char *old = existing_text(&plan, generated[i].path);
    if (old && !strstr(old, WICK_BUNDLE_NOTICE))
      wick_fail(ctx, WICK_IO_ERROR, "%s is not from a bundle; give the bundle a folder of its own",
                in_folder(&plan, generated[i].path));
    WICK_PUSH(ctx, &sources, generated[i]);
  }

  wick_source example = {"main.c", fill_template(&plan, wick_has_method_table(&plan)
                                                            ? "firmware/main_of_methods.c.in"
                                                            : "firmware/main.c.in")};
  const char *old = existing_text(&plan, example.path);
  if (!old)
    WICK_PUSH(ctx, &sources, example);
  else if (!wick_same(old, example.text))
    wick_tell(ctx, WICK_WARNING, "%s has been changed, so it is kept; delete it for a new one",
              in_folder(&plan, example.path));
  write_sources(&plan, sources);
  const char *pack = options->cmsis_pack ? wick_write_cmsis_pack(&plan, sources, example) : "";
  return wick_format(ctx, "%s%s", summarize(&plan), pack);
}
