/* Wick's way of running Vela against the `vela` command itself. */
#include "support.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#ifdef _WIN32
#include <windows.h>
#else
#include <sys/wait.h>
#endif

#include "base/os/process.h"
#include "base/text.h"
#include "compiler/codegen/vela/jobs.h"
#include "compiler/codegen/vela/worker.h"
#include "compiler/settings.h"
#include "formats/data/npy.h"
#include "formats/file.h"
#include "formats/tosa/file.h"
#include "temporary.h"

static const char board[] =
    "[System_Config.Board]\ncore_clock=400e6\naxi0_port=Sram\n"
    "axi1_port=OffChipFlash\nSram_clock_scale=1\nOffChipFlash_clock_scale=0.125\n"
    "[Memory_Mode.Mine]\nconst_mem_area=Axi1\narena_mem_area=Axi0\n"
    "cache_mem_area=Axi0";

static wick_tosa_tensor *add_layer(wick_tosa_graph *g, wick_tosa_tensor *x, int64_t channels,
                                   uint64_t *seed) {
  wick_shape kernel = WICK_SHAPE(channels, 3, 3, x->shape.dims[3]), shape = x->shape;
  shape.dims[3] = channels;
  int8_t *values = WICK_NEW(g->ctx, int8_t, wick_elements(kernel));
  for (int64_t i = 0; i < wick_elements(kernel); i++)
    values[i] = (int8_t)((int)(next_random(seed) % 201) - 100);
  wick_tosa_tensor *weights = wick_tosa_constant(g, WICK_TOSA_INT8, kernel, values);
  wick_tosa_tensor *bias = wick_tosa_constant(g, WICK_TOSA_INT32, WICK_SHAPE(channels),
                                              WICK_NEW(g->ctx, int32_t, channels));
  wick_tosa_tensor *zero = wick_tosa_scalar(g, WICK_TOSA_INT8, 0);
  wick_tosa_tensor *wide_zero = wick_tosa_scalar(g, WICK_TOSA_INT32, 0);
  wick_tosa_tensor *multiplier = wick_tosa_scalar(g, WICK_TOSA_INT32, 1 << 30);
  wick_tosa_tensor *shift = wick_tosa_scalar(g, WICK_TOSA_INT8, 40);
  wick_tosa_attributes conv = {.stride = {1, 1}, .dilation = {1, 1}, .pad = {1, 1, 1, 1}};
  x = WICK_TOSA_ADD_OP(g, WICK_TOSA_CONV2D, &conv, WICK_TOSA_INT32, shape, x, weights, bias, zero,
                       zero);
  return WICK_TOSA_ADD_OP(g, WICK_TOSA_RESCALE, &(wick_tosa_attributes){.scale32 = true},
                          WICK_TOSA_INT8, shape, x, multiplier, shift, wide_zero, zero);
}

/* Wide in the middle, so that there is memory to trade for speed. */
static wick_tosa_graph *network(wick_context *ctx, uint64_t seed) {
  wick_tosa_graph *g = wick_tosa_graph_new(ctx);
  wick_tosa_tensor *x = wick_tosa_input(g, "x", WICK_TOSA_INT8, WICK_SHAPE(1, 48, 48, 8));
  wick_tosa_output(g, add_layer(g, add_layer(g, add_layer(g, x, 48, &seed), 48, &seed), 8, &seed));
  return g;
}

static wick_vela_job job_for(wick_context *ctx, uint64_t seed) {
  wick_tosa_graph *graph = network(ctx, seed);
  WICK_EACH(op, graph->operators)
    (*op)->tag = *op;
  return (wick_vela_job){{"partition", graph, wick_tosa_write(ctx, graph)}};
}

static wick_vela_job job_beyond_u55(wick_context *ctx) {
  wick_tosa_graph *g = wick_tosa_graph_new(ctx);
  wick_tosa_tensor *x = wick_tosa_input(g, "x", WICK_TOSA_INT32, WICK_SHAPE(4));
  wick_tosa_output(g, WICK_TOSA_ADD_OP(g, WICK_TOSA_GREATER, NULL, WICK_TOSA_BOOL, x->shape, x, x));
  return (wick_vela_job){{NULL, g, wick_tosa_write(ctx, g)}};
}

static wick_executable *run_with(wick_context *ctx, const wick_compile_options *options,
                                 const wick_vela_job *jobs, size_t count) {
  const wick_settings *settings = wick_parse_settings(ctx, options);
  return wick_vela_run(ctx, wick_vela_start(ctx, &settings->codegen), jobs, count);
}

static wick_executable *run(wick_context *ctx, wick_compile_spec spec, wick_vela_job job) {
  return run_with(ctx, &(wick_compile_options){spec, .no_cache = true}, &job, 1);
}

static bool same_bytes(wick_bytes a, wick_bytes b) {
  return a.size == b.size && memcmp(a.data, b.data, a.size) == 0;
}

static bool same_result(const wick_executable *a, const wick_executable *b) {
  return a->cost.cycles == b->cost.cycles && a->scratch_bytes == b->scratch_bytes &&
         same_bytes(a->code, b->code) && same_bytes(a->constants, b->constants);
}

/* Returns the folder with its files. */
static const char *run_the_command(wick_context *ctx, wick_compile_spec spec, wick_bytes tosa) {
  const char *folder = temporary_folder(ctx), *python = wick_find_vela(ctx, NULL).python;
  const char *input = put_file(ctx, folder, "g.tosa", tosa);
  const char *words[] = {python,
                         "-m",
                         "ethosu.vela",
                         "--output-format=raw",
                         "--config",
                         "Arm/vela.ini",
                         "--output-dir",
                         folder,
                         "--memory-mode",
                         spec.memory_mode,
                         "--system-config",
                         spec.system_config,
                         "--accelerator-config",
                         spec.target,
                         input,
                         NULL};
  wick_process *process;
  assert_int_equal(wick_process_start(ctx, words, &process), 0);
  for (char output[256]; wick_process_read(process, output, sizeof output);) {
  }
  return folder;
}

static double column_of(const char *csv, const char *name) {
  const char *value = strchr(csv, '\n') + 1;
  for (const char *c = csv; c < strstr(csv, name); c++)
    value = *c == ',' ? strchr(value, ',') + 1 : value;
  return strtod(value, NULL);
}

static void check_against_the_command(wick_context *ctx, const char *name) {
  wick_compile_spec spec = wick_parse_settings(ctx, &(wick_compile_options){{name}})->codegen.spec;
  wick_vela_job job = job_for(ctx, 1);
  const wick_executable *ours = run(ctx, spec, job);
  const char *folder = run_the_command(ctx, spec, job.input.file);

  wick_named_tensors raw = wick_read_npz(ctx, wick_format(ctx, "%s/g_vela.npz", folder));
  const wick_tensor *commands = wick_find_tensor(&raw, "cmd_data");
  const wick_tensor *weights = wick_find_tensor(&raw, "weight_data");
  assert_int_equal(ours->code.size, wick_type_bytes(commands->type));
  assert_memory_equal(ours->code.data, commands->data, ours->code.size);
  assert_int_equal(ours->constants.size, wick_type_bytes(weights->type));
  assert_memory_equal(ours->constants.data, weights->data, ours->constants.size);
#define FIRST(key) wick_tensor_get_int(wick_find_tensor(&raw, key), 0)
  assert_int_equal(ours->scratch_bytes, FIRST("scratch_size"));
  assert_int_equal(ours->fast_scratch_bytes, FIRST("scratch_fast_size"));
  assert_int_equal(ours->inputs.items[0].offset, FIRST("input_offset"));
  assert_int_equal(ours->outputs.items[0].offset, FIRST("output_offset"));

  const char *summary = wick_format(ctx, "%s/g_summary_%s.csv", folder, spec.system_config);
  const char *csv = (const char *)wick_read_file(ctx, summary).data;
  assert_int_equal(ours->cost.vela_cycles, column_of(csv, "cycles_total"));
  assert_int_equal(ours->cost.sram_bytes, column_of(csv, "sram_memory_used") * 1024);
  assert_int_equal(ours->cost.dram_bytes, column_of(csv, "dram_memory_used") * 1024);
  assert_int_equal(ours->cost.flash_bytes, (column_of(csv, "on_chip_flash_memory_used") +
                                            column_of(csv, "off_chip_flash_memory_used")) *
                                               1024);
}

static void results_are_those_of_the_vela_command(wick_context *ctx) {
  const char *targets[] = {"ethos-u55-32", "ethos-u65-512", "ethos-u85-256"};
  for (size_t i = 0; i < WICK_COUNT(targets); i++)
    check_against_the_command(ctx, targets[i]);
}

static void cycles_are_traced_to_tosa_operators(wick_context *ctx) {
  const wick_executable *result = run(ctx, (wick_compile_spec){"ethos-u55-128"}, job_for(ctx, 1));
  int64_t cycles = 0;
  assert_int_equal(result->cost.operations.count, 3);
  WICK_EACH(layer, result->cost.operations) {
    assert_int_equal(((const wick_tosa_operator *)layer->tag)->opcode, WICK_TOSA_CONV2D);
    cycles += layer->cycles;
  }
  assert_int_equal(cycles, result->cost.cycles);
}

static void jobs_keep_their_order_settings_and_failures(wick_context *ctx) {
  wick_vela_job jobs[] = {job_for(ctx, 1), job_beyond_u55(ctx), job_for(ctx, 2),
                          job_for(ctx, 1), job_for(ctx, 1),     job_for(ctx, 1)};
  jobs[1].may_fail = true;
  jobs[3].optimise_size = true;
  jobs[4].arena_cache_size = 150000;
  wick_compile_options options = {{"ethos-u55-128"}, .no_cache = true, .threads = 3};
  const wick_executable *results = run_with(ctx, &options, jobs, WICK_COUNT(jobs));
  assert_non_null(strstr(results[1].failure, "Greater"));
  assert_true(same_result(&results[0], &results[5]));
  assert_false(same_result(&results[0], &results[2]));
  assert_true(results[3].cost.sram_bytes < results[0].cost.sram_bytes);
  assert_true(results[4].cost.sram_bytes <= 150000 && results[0].cost.sram_bytes > 150000);

  options.spec.vela_flags = (wick_strings){(const char *[]){"--optimise Performance"}, 1};
  assert_true(same_result(run_with(ctx, &options, &jobs[3], 1), &results[0]));
}

static void kept_files_go_to_any_folder(wick_context *ctx) {
  const char *folder = wick_format(ctx, "%s/a b/caf\xc3\xa9 $x", temporary_folder(ctx));
  wick_compile_spec spec = {"ethos-u55-128"}, keeping = {spec.target, .keep_folder = folder};
  wick_vela_job job = job_for(ctx, 1);
  assert_true(same_result(run(ctx, spec, job), run(ctx, keeping, job)));
  assert_true(wick_exists(ctx, wick_format(ctx, "%s/partition.tosa", folder)));
  assert_true(wick_exists(ctx, wick_format(ctx, "%s/partition_vela.npz", folder)));
}

static wick_executable *run_on_board(wick_context *ctx, const char *mark, const char *newline,
                                     size_t width) {
  wick_text file = {ctx};
  wick_print(&file, "%s", mark);
  for (const char *c = board; *c; c++)
    for (const char *out = *c == '\n' ? newline : (char[]){*c, 0}; *out; out++)
      wick_append(&file, (char[]){*out, 0}, width);
  wick_bytes bytes = {(const uint8_t *)file.data, file.size};
  const char *path = put_file(ctx, temporary_folder(ctx), "my board.INI", bytes);
  return run(ctx, (wick_compile_spec){"ethos-u55-128", path, "Board", "Mine"}, job_for(ctx, 1));
}

static void a_board_file_reads_the_same_however_it_was_saved(wick_context *ctx) {
  const wick_executable *clean = run_on_board(ctx, "", "\n", 1);
  assert_int_equal(clean->cost.clock_hz, 400000000);
  assert_true(same_result(clean, run_on_board(ctx, "\xef\xbb\xbf", "\r\n", 1)));
  assert_true(same_result(clean, run_on_board(ctx, "; \xa9 Latin-1\n", "\n", 1)));
  assert_true(same_result(clean, run_on_board(ctx, "\xff\xfe", "\r\n", 2)));
  assert_true(same_result(clean, run_on_board(ctx, "", " ; why\n  ", 1)));
  const char *long_comment = wick_format(ctx, "# %0500d\n", 0);
  assert_true(same_result(clean, run_on_board(ctx, long_comment, "\r", 1)));
}

static void count_hits(void *user, wick_severity severity, const char *text) {
  *(int *)user += severity == WICK_DETAIL && strstr(text, "was cached");
}

static void use_cache(const char *folder) {
#ifdef _WIN32
  wchar_t wide[MAX_PATH];
  MultiByteToWideChar(CP_UTF8, 0, folder, -1, wide, MAX_PATH);
  SetEnvironmentVariableW(L"WICK_CACHE", wide);
#else
  setenv("WICK_CACHE", folder, 1);
#endif
}

static void only_an_intact_result_of_the_same_job_is_reused(wick_context *outer) {
  const char *cache = temporary_folder(outer);
  use_cache(cache);
  int hits = 0;
  wick_context *ctx = wick_context_create(count_hits, &hits);
  wick_compile_options options = {{"ethos-u55-128"}}, other = {{"ethos-u55-256"}};
  wick_vela_job job = job_for(ctx, 1), retrained = job_for(ctx, 2);
  const wick_executable *first = run_with(ctx, &options, &job, 1);

  const char *entry = wick_list_folder(ctx, wick_list_folder(ctx, cache).items[0]).items[0];
  wick_bytes bytes = wick_read_file(ctx, entry);
  ((uint8_t *)bytes.data)[bytes.size - 1000] ^= 1;
  wick_write_file(ctx, entry, bytes);
  assert_true(same_result(first, run_with(ctx, &options, &job, 1)));
  run_with(ctx, &options, &retrained, 1);
  run_with(ctx, &other, &job, 1);
  assert_int_equal(hits, 0);

  assert_true(same_result(first, run_with(ctx, &options, &job, 1)));
  assert_int_equal(hits, 1);
  use_cache(entry); /* not a folder */
  assert_true(same_result(first, run_with(ctx, &options, &job, 1)));
  wick_context_destroy(ctx);
#ifndef _WIN32
  assert_true(waitpid(-1, NULL, WNOHANG) < 0 && errno == ECHILD);
#endif
}

static void finds_python_in_each_installers_script(wick_context *ctx) {
  const char *const cases[][2] = {
      {"#!/env/bin/python3.11\nimport sys", "/env/bin/python3.11"},
      {"#!/usr/bin/python3 -s\n", "/usr/bin/python3"},
      {"#!/usr/bin/env python3\n", "python3"},
      {"#!/bin/sh\n'''exec' \"/my env/bin/python\" \"$0\" \"$@\"\n", "/my env/bin/python"},
      {"#!/bin/sh\n'''exec' '/my env/bin/python' \"$0\" \"$@\"\n", "/my env/bin/python"},
      {"MZ #!x #!\"C:/my env/python.exe\"\r\nPK\3\4 #!/y", "C:/my env/python.exe"},
  };
  for (size_t i = 0; i < WICK_COUNT(cases); i++) {
    const char *script = put_file(ctx, temporary_folder(ctx), "vela", text_bytes(cases[i][0]));
    chmod(script, S_IRWXU);
    assert_string_equal(wick_find_vela(ctx, script).python, cases[i][1]);
  }
}

static void an_unsupported_operator_is_named(wick_context *ctx) {
  run(ctx, (wick_compile_spec){"ethos-u55-128"}, job_beyond_u55(ctx));
}

static void a_mistyped_memory_mode_gets_a_suggestion(wick_context *ctx) {
  run(ctx, (wick_compile_spec){"ethos-u55-128", .memory_mode = "shared_sram"}, job_for(ctx, 1));
}

static void an_unknown_flag_is_named(wick_context *ctx) {
  wick_strings flags = {(const char *[]){"--fastest"}, 1};
  run(ctx, (wick_compile_spec){"ethos-u55-128", .vela_flags = flags}, job_for(ctx, 1));
}

static void an_empty_flag_is_refused(wick_context *ctx) {
  wick_strings flags = {(const char *[]){" "}, 1};
  wick_parse_settings(ctx, &(wick_compile_options){{"ethos-u55-128", .vela_flags = flags}});
}

static void an_abbreviation_cannot_change_the_target(wick_context *ctx) {
  wick_strings flags = {(const char *[]){"--timing --accel=ethos-u85-256"}, 1};
  wick_parse_settings(ctx, &(wick_compile_options){{"ethos-u55-128", .vela_flags = flags}});
}

static void tosa_over_two_gibibytes_is_refused(wick_context *ctx) {
  run(ctx, (wick_compile_spec){"ethos-u55-128"},
      (wick_vela_job){{.file = {NULL, (size_t)1 << 31}}});
}

int main(void) {
  const struct CMUnitTest tests[] = {
      TEST(results_are_those_of_the_vela_command),
      TEST(cycles_are_traced_to_tosa_operators),
      TEST(jobs_keep_their_order_settings_and_failures),
      TEST(kept_files_go_to_any_folder),
      TEST(a_board_file_reads_the_same_however_it_was_saved),
      TEST(only_an_intact_result_of_the_same_job_is_reused),
      TEST(finds_python_in_each_installers_script),
      TEST_FAILS(an_unsupported_operator_is_named, "(Greater)"),
      TEST_FAILS(a_mistyped_memory_mode_gets_a_suggestion, "did you mean 'Shared_Sram'?"),
      TEST_FAILS(an_unknown_flag_is_named, "unrecognized arguments: --fastest"),
      TEST_FAILS(an_empty_flag_is_refused, "a Vela flag is empty"),
      TEST_FAILS(an_abbreviation_cannot_change_the_target, "use --target"),
      TEST_FAILS(tosa_over_two_gibibytes_is_refused, "limit of 2 GiB"),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
