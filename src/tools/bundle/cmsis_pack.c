/* A bundle as a CMSIS pack, with one component: the model and its part of the runtime. */
#include <string.h>

#include "base/text.h"
#include "formats/file.h"
#include "formats/zip.h"
#include "tools/bundle/bundle.h"
#include "wick/version.h"

#define VENDOR "Wick"

static void print_condition(wick_text *text) {
  wick_print(text, "  <conditions>\n    <condition id=\"Driver\">\n");
  wick_print(text, "      <require Cclass=\"Machine Learning\" Cgroup=\"NPU Support\""
                   " Csub=\"Ethos-U Driver\"/>\n");
  wick_print(text, "    </condition>\n  </conditions>\n");
}

static void print_files(wick_text *text, const wick_bundle_plan *plan, wick_sources files) {
  wick_print(text, "      <files>\n");
  wick_print(text, "        <file category=\"header\" name=\"%s.h\"/>\n", plan->name);
  wick_print(text, "        <file category=\"include\" name=\"wick/include/\"/>\n");
  WICK_EACH(file, files) {
    if (wick_same(file->path, "main.c"))
      wick_print(text, "        <file category=\"sourceC\" name=\"main.c\" attr=\"template\""
                       " select=\"Load and run the model\"/>\n");
    else if (wick_ends_with(file->path, ".c"))
      wick_print(text, "        <file category=\"sourceC\" name=\"%s\"/>\n", file->path);
  }
  wick_print(text, "      </files>\n");
}

/* Every name in it is a C identifier or one of Wick's own, so none needs escaping. */
static const char *description(const wick_bundle_plan *plan, wick_sources files) {
  const char *npu = plan->contents->metadata.npu;
  const char *summary = wick_format(plan->ctx, "The model %s%s%s, with Wick's runtime", plan->name,
                                    npu ? " for an " : "", npu ? npu : "");
  wick_text text = {plan->ctx};
  wick_print(&text,
             "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<!-- " WICK_BUNDLE_NOTICE " -->\n");
  wick_print(&text, "<package schemaVersion=\"1.7.7\">\n  <vendor>" VENDOR "</vendor>\n");
  wick_print(&text, "  <name>%s</name>\n  <description>%s</description>\n", plan->name, summary);
  wick_print(&text, "  <url/>\n  <license>wick/LICENSE</license>\n");
  wick_print(&text, "  <releases>\n    <release version=\"" WICK_VERSION "\">%s</release>\n",
             summary);
  wick_print(&text, "  </releases>\n");
  if (npu)
    print_condition(&text);
  wick_print(&text,
             "  <components>\n    <component Cclass=\"Machine Learning\" Cgroup=\"Wick\""
             " Csub=\"Model\" Cversion=\"" WICK_VERSION "\"%s>\n",
             npu ? " condition=\"Driver\"" : "");
  wick_print(&text, "      <description>%s</description>\n", summary);
  print_files(&text, plan, files);
  wick_print(&text, "    </component>\n  </components>\n</package>\n");
  return wick_text_string(&text);
}

const char *wick_write_cmsis_pack(const wick_bundle_plan *plan, wick_sources sources,
                                  wick_source example) {
  wick_context *ctx = plan->ctx;
  wick_sources files = {0};
  WICK_EACH(file, sources)
    if (!wick_same(file->path, "CMakeLists.txt") && !wick_same(file->path, example.path))
      WICK_PUSH(ctx, &files, *file);
  WICK_PUSH(ctx, &files, example);
  wick_source pdsc = {wick_format(ctx, VENDOR ".%s.pdsc", plan->name), description(plan, files)};
  WICK_PUSH(ctx, &files, pdsc);

  wick_zip_entry *entries = WICK_NEW(ctx, wick_zip_entry, files.count);
  for (size_t i = 0; i < files.count; i++) {
    const char *text = files.items[i].text;
    entries[i] = (wick_zip_entry){files.items[i].path, {(const uint8_t *)text, strlen(text)}};
  }
  const char *folder = plan->options->folder;
  const wick_new_file written[] = {
      {wick_format(ctx, "%s/" VENDOR ".%s." WICK_VERSION ".pack", folder, plan->name),
       wick_zip_pack(ctx, entries, files.count)},
      {wick_format(ctx, "%s/%s", folder, pdsc.path), entries[files.count - 1].bytes}};
  wick_write_files(ctx, written, WICK_COUNT(written));
  return wick_format(ctx, "  CMSIS pack    %s\n", written[0].path);
}
