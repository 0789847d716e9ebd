/* The small files that go with a program. The input is a board's .ini, the log of a timed run, or,
 * after a zero, the bits to flip in the recipe from which `wick compare` rebuilds layers. */
#include <string.h>

#include "base/text.h"
#include "compile.h"
#include "compiler/codegen/vela/config.h"
#include "compiler/compile.h"
#include "fuzz.h"
#include "simulator/program/contents.h"
#include "tools/compare/compare.h"
#include "tools/profile/profile.h"

static const char graph[] = "graph {\n"
                            "  %x = input name=\"x\" : f32<1x2x3x3>\n"
                            "  %a = conv %x, f32<3x2x1x1>(random 1), f32<3>(random 2)\n"
                            "  %b = clamp %a high=inf\n"
                            "  %c = conv %b, f32<2x3x2x2>(random 3), f32<2>(random 4)\n"
                            "  %d = add %c, f32<1x2x1x1>(random 5)\n"
                            "  %e = mul %d, %c\n"
                            "  output %e name=\"y\"\n"
                            "}\n";

static struct {
  wick_context *ctx;
  const char *model, *data;
  const wick_contents *contents;
} compiled;

static void compile_once(void *unused) {
  (void)unused;
  wick_context *ctx = compiled.ctx;
  compiled.model = fuzz_file(ctx, (wick_bytes){(const uint8_t *)graph, strlen(graph)});
  compiled.data = fuzz_calibration(ctx, compiled.model);
  wick_compile_options options = {
      {"ethos-u55-128"}, compiled.data, .threads = 1, .codegen = "wick"};
  wick_bytes program = wick_run_compiler(ctx, compiled.model, &options).emitted.program;
  compiled.contents = wick_read_contents(ctx, "program", program, NULL);
}

static void profile(wick_context *ctx, const wick_profile_options *options) {
  wick_profile_result result =
      wick_profile_file(ctx, fuzz_file(ctx, compiled.contents->bytes), options);
  wick_profile_text(ctx, &result);
  wick_profile_json(ctx, &result);
}

static void time_on_board(wick_context *ctx, wick_bytes input) {
  wick_profile_options options = {
      .vela_config = fuzz_file(ctx, input), .system_config = "Board", .memory_mode = "Shared"};
  wick_vela_config_text(
      ctx, wick_read_vela_config(ctx, &(wick_compile_spec){.vela_config = options.vela_config}));
  profile(ctx, &options);
}

static void read_log(wick_context *ctx, wick_bytes input) {
  wick_text log = {ctx};
  wick_print(&log, "wick-run %u\n", wick_rt_fingerprint(&compiled.contents->surveyed->file));
  wick_append(&log, input.data, input.size);
  profile(ctx, &(wick_profile_options){
                   .measured = fuzz_file(ctx, (wick_bytes){(const uint8_t *)log.data, log.size})});
}

static void rebuild_layers(wick_context *ctx, wick_bytes input) {
  wick_bytes program = compiled.contents->bytes, recipe = compiled.contents->metadata.layers;
  uint8_t *copy = wick_duplicate(ctx, program.data, program.size);
  for (size_t i = 0; i < WICK_MIN(input.size - 1, recipe.size); i++)
    copy[recipe.data - program.data + (ptrdiff_t)i] ^= input.data[i + 1];
  const char *path = fuzz_file(ctx, fuzz_mend_checksum(ctx, (wick_bytes){copy, program.size}));
  wick_compare_options options = {compiled.data, .threads = 1};
  wick_comparison comparison = wick_compare_files(ctx, compiled.model, path, &options);
  wick_comparison_text(ctx, &comparison);
  wick_comparison_json(ctx, &comparison);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (!compiled.ctx) {
    compiled.ctx = wick_context_create(NULL, NULL);
    if (wick_try(compiled.ctx, compile_once, NULL) != WICK_OK)
      fuzz_report(wick_failure(compiled.ctx));
  }
  bool is_recipe = size > 0 && data[0] == 0, is_log = size > 0 && data[0] == 'w';
  fuzz_try(is_recipe ? rebuild_layers : is_log ? read_log : time_on_board, data, size);
  return 0;
}
