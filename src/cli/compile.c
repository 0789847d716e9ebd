#include "wick/compile.h"

#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"
#include "cli/cli.h"
#include "formats/data/folder.h"
#include "formats/data/script.h"
#include "formats/file.h"

typedef struct arguments {
  wick_compile_options options;
  const char *output, *delegate;
  wick_strings models, calibration, reports;
  bool timings;
} arguments;

#define AT(field) offsetof(arguments, field)
#define SETS(field) AT(options.field)

static const cli_option options[] = {
    {NULL, "MODEL", CLI_LIST, AT(models),
     "A .pt2 from torch.export.save, a .tflite or an .onnx. Several become methods, named after "
     "their files or as in METHOD=MODEL.",
     .required = true},
    {"--target", "TARGET", CLI_TEXT, SETS(spec.target),
     "An NPU such as ethos-u55-128, a processor such as cortex-m4, or tosa-int, tosa-fp or cpu. "
     "'wick targets' lists them."},
    {"--board", "BOARD", CLI_TEXT, SETS(board),
     "In place of --target: a board such as alif-e7-hp, for its NPU, memories and SRAM budget."},
    {"--cpu", "CPU", CLI_TEXT, SETS(cpu),
     "The processor beside the NPU, such as cortex-m55. Its steps may then use Wick's own kernels, "
     "so the program needs Wick's runtime."},
    {"--output", "OUT", CLI_TEXT, AT(output),
     "The program to write: a .pte, or a .tflite for TFLite Micro.", .required = true,
     .letter = 'o'},
    {"--format", "pte|tflite", CLI_TEXT, SETS(format),
     "Default: by the name of the output, or pte."},

    {.kind = CLI_HEADING, .help = "Quantization"},
    {"--calibration", "DATA", CLI_LIST, AT(calibration),
     "Typical inputs: an .npz keyed by input name, an .npy, WAV or CSV, or a folder of those or of "
     "images. For several methods, repeat it as METHOD=DATA, in the order of their calls."},
    {"--quant", "a8w8|a16w8|a8w4|a16w4", CLI_TEXT, SETS(quant),
     "Bits for activations and weights. Default: a8w8, with 16 bits where a model needs them."},
    {"--quant-override", "MODULE=SETTING", CLI_LIST, SETS(quant_overrides),
     "Another precision for one module, by path or type. May be repeated."},
    {"--min-sqnr", "DB", CLI_NUMBER, SETS(min_sqnr),
     "Choose precision layer by layer: the fewest cycles that keep this output quality."},
    {"--effort", "fast|normal|high", CLI_TEXT, SETS(effort),
     "How long to search for accuracy and speed. Default: normal."},

    {.kind = CLI_HEADING, .help = "Inputs and outputs (VALUE for all, or NAME=VALUE for one)"},
    {"--io", "TYPE", CLI_LIST, SETS(io), "float, int8, uint8 or int16. Default: as exported."},
    {"--io-scale", "SCALE[,ZERO_POINT]", CLI_LIST, SETS(io_scales),
     "What the integers stand for: SCALE * (q - ZERO_POINT). Default: from calibration."},
    {"--io-tie", "OUTPUT=INPUT", CLI_LIST, SETS(io_ties),
     "Give the two one scale and zero point, so that the output can be copied to the input."},
    {"--layout", "LAYOUT", CLI_LIST, SETS(layout), "nchw or nhwc. Default: as exported."},
    {"--input-mean", "MEAN", CLI_LIST, SETS(input_mean),
     "Make the program subtract this from its input: one number, or one per channel."},
    {"--input-std", "STD", CLI_LIST, SETS(input_std), "Make it then divide by this."},
    {"--input-shape", "NAME=SHAPE", CLI_LIST, SETS(input_shapes),
     "Fix an input that was exported with dynamic sizes, as in x=1x3x96x96. Several, as in "
     "x=1x8/1x16, become a method each."},

    {.kind = CLI_HEADING, .help = "Calibration images (pixels become (byte / 255 - mean) / std)"},
    CLI_IMAGE_OPTIONS(SETS(images)),

    {.kind = CLI_HEADING, .help = "Placement and memory"},
    {"--sram-budget", "SIZE", CLI_SIZE, SETS(sram_budget),
     "Fit all that lives in SRAM into SIZE, such as 512K, or fail and say what does not fit."},
    {"--io-in-scratch", NULL, CLI_FLAG, SETS(io_in_scratch),
     "Count time and memory for a bundle that has this option."},
    {"--scratch-in-arena", NULL, CLI_FLAG, SETS(scratch_in_arena), "Likewise."},
    {"--no-fallback", NULL, CLI_FLAG, SETS(no_fallback),
     "Fail, and say why, if an operator would run on the CPU."},
    {"--no-reinplace", NULL, CLI_FLAG, SETS(no_reinplace), "Never turn index_put into index_put_."},
    {"--delegate", "ethos-u|tosa", CLI_TEXT, AT(delegate),
     "With tosa, leave an NPU's partitions as TOSA, to run on a PC."},

    {.kind = CLI_HEADING, .help = "Code generation"},
    {"--codegen", "vela|wick", CLI_TEXT, SETS(codegen),
     "Who writes the command stream. Wick's own generator, for a U55 or U65, needs no Python and "
     "less SRAM, but has not run on silicon. Default: vela."},
    {"--conservative", NULL, CLI_FLAG, SETS(conservative),
     "With --codegen wick, set registers only in combinations that Vela does."},
    {"--sram-curve", NULL, CLI_FLAG, SETS(sram_curve),
     "With --codegen wick, show the cycles for each amount of SRAM."},

    {.kind = CLI_HEADING, .help = "Vela, and the memories"},
    {"--vela-config", "FILE.ini", CLI_TEXT, SETS(spec.vela_config),
     "A board's own configuration. Default: Arm's example systems."},
    {"--system-config", "NAME", CLI_TEXT, SETS(spec.system_config), "A system in that file."},
    {"--memory-mode", "NAME", CLI_TEXT, SETS(spec.memory_mode), "A memory mode in that file."},
    {"--vela-flag", "FLAG", CLI_LIST, SETS(spec.vela_flags),
     "Pass FLAG to Vela, as in --vela-flag=--optimise=Size. May be repeated."},
    {"--vela", "PROGRAM", CLI_TEXT, SETS(vela),
     "Which Vela to run. Default: WICK_VELA, or search."},
    {"--vela-timeout", "SECONDS", CLI_NUMBER, SETS(vela_timeout),
     "The limit on each run of Vela. Default: 120, and more for a large graph."},
    {"--no-cache", NULL, CLI_FLAG, SETS(no_cache), "Neither use nor store cached results."},

    {.kind = CLI_HEADING, .help = "Seeing what happened"},
    {"--report", "FILE", CLI_LIST, AT(reports), "Write a .json or .html report. May be repeated."},
    {"--keep", "DIR", CLI_TEXT, SETS(spec.keep_folder),
     "Leave each partition's .tosa, and Vela's files, in DIR."},
    {"--verify", NULL, CLI_FLAG, SETS(verify), "Check the NPU binary on many inputs, not a few."},
    {"--timings", NULL, CLI_FLAG, AT(timings), "Show how long each stage took."},
    {"--threads", "N", CLI_COUNT, SETS(threads), "Default: one for each processor."},
    {0},
};

static bool is_page(const char *path) {
  return wick_has_extension(path, ".html") || wick_has_extension(path, ".htm");
}

static bool same_file(const char *a, const char *b) {
  return wick_same(a, b) || (a && b && wick_is_same_place(a, b));
}

static void check_destination(wick_context *ctx, const arguments *given, const char *path) {
  const char *method;
  const wick_strings inputs[] = {
      given->models, given->calibration, {&given->options.spec.vela_config, 1}};
  for (size_t i = 0; i < WICK_COUNT(inputs); i++)
    WICK_EACH(input, inputs[i])
      if (*input && same_file(path, wick_split_method(ctx, *input, &method)))
        wick_fail(ctx, WICK_BAD_OPTION, "'%s' is also an input; write to another file", path);
  WICK_EACH(data, given->calibration)
    wick_protect_input(ctx, wick_split_method(ctx, *data, &method), path);
  wick_check_writable(ctx, path);
}

static const char *format_of(wick_context *ctx, const char *given, const char *path) {
  const char *implied = wick_has_extension(path, ".tflite") ? "tflite"
                        : wick_has_extension(path, ".pte")  ? "pte"
                                                            : NULL;
  if (given && implied && strcasecmp(given, implied) != 0)
    wick_fail(ctx, WICK_BAD_OPTION, "--format is %s, but '%s' is named as a .%s; change one", given,
              path, implied);
  return given ? given : implied;
}

static void run(cli_state *cli, const void *parsed) {
  const arguments *given = parsed;
  wick_compile_options request = given->options;
  const char *model = cli_take_first(given->models, &request.more_models);
  request.calibration = cli_take_first(given->calibration, &request.more_calibration);
  if (!request.spec.target && !request.board)
    wick_fail(cli->ctx, WICK_BAD_OPTION,
              "--target TARGET is missing; give that or --board, which 'wick targets' lists");
  request.format = format_of(cli->ctx, request.format, given->output);
  request.delegate_tosa = given->delegate && wick_same(given->delegate, "tosa");
  if (given->delegate && !request.delegate_tosa && request.spec.target &&
      strncasecmp(request.spec.target, "ethos-u", strlen("ethos-u")) != 0)
    wick_tell(cli->ctx, WICK_WARNING, "%s has no NPU, so --delegate ethos-u does nothing",
              request.spec.target);
  check_destination(cli->ctx, given, given->output);
  for (size_t i = 0; i < given->reports.count; i++) {
    const char *path = given->reports.items[i];
    if (!is_page(path) && !wick_has_extension(path, ".json"))
      wick_fail(cli->ctx, WICK_BAD_OPTION, "--report takes a .json or .html file, not '%s'", path);
    if (same_file(path, given->output))
      wick_fail(cli->ctx, WICK_BAD_OPTION, "--report and -o both name '%s'; change one", path);
    check_destination(cli->ctx, given, path);
    request.report_html |= is_page(path);
    request.layer_errors = true;
  }

  wick_compiled compiled = {0};
  cli_check(cli, wick_compile(cli->session, model, &request, &compiled));

  /* The program comes last, so that no failure leaves an earlier one replaced. */
  for (size_t i = 0; i < given->reports.count; i++) {
    const char *path = given->reports.items[i];
    const char *report = is_page(path) ? compiled.report_html : compiled.report;
    if (!report)
      wick_fail(cli->ctx, WICK_UNSUPPORTED, "there is no report of the kind of '%s'", path);
    wick_write_file(cli->ctx, path, (wick_bytes){(const uint8_t *)report, strlen(report)});
  }
  wick_write_file(cli->ctx, given->output, (wick_bytes){compiled.program, compiled.program_size});
  FILE *terminal = same_file(given->output, "/dev/stdout") ? stderr : stdout;
  fputs(compiled.summary, terminal);
  if (given->timings && compiled.timings)
    fputs(compiled.timings, terminal);
}

const cli_command cli_compile_command = {
    .name = "compile",
    .summary = "Compile a model to an ExecuTorch program, or a .tflite for TFLite Micro.",
    .examples = "wick compile model.pt2 --target ethos-u55-128 --calibration data.npz -o m.pte\n"
                "wick compile model.pt2 --target ethos-u85-256 --calibration images/ \\\n"
                "    --io int8 --layout nhwc --sram-budget 512K --report m.html -o m.pte\n"
                "wick compile model.pt2 --board openmv-ae3 --calibration data.npz \\\n"
                "    --io int8 -o m.tflite\n"
                "wick compile model.pt2 --target cpu -o m.pte\n",
    .options = options,
    .arguments_size = sizeof(arguments),
    .run = run,
};
