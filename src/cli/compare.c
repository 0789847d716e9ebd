#include "wick/compare.h"

#include <stdio.h>

#include "cli/cli.h"

typedef struct arguments {
  wick_strings files, inputs;
  wick_compare_options options;
  bool json;
} arguments;

static void run(cli_state *cli, const void *parsed) {
  const arguments *given = parsed;
  wick_compared result;
  wick_compare_options request = given->options;
  wick_strings models = {given->files.items, given->files.count - 1};
  if (models.count == 0)
    wick_fail(cli->ctx, WICK_BAD_OPTION, "FILE is missing; see 'wick compare --help'");
  const char *model = cli_take_first(models, &request.more_models);
  request.input = cli_take_first(given->inputs, &request.more_inputs);
  cli_check(cli, wick_compare(cli->session, model, models.items[models.count], &request, &result));
  fputs(given->json ? result.report : result.summary, stdout);
  if (result.shortfall) {
    fflush(stdout);
    wick_fail(cli->ctx, WICK_NOT_MET, "%s", result.shortfall);
  }
}

#define AT(field) offsetof(arguments, field)
#define SETS(field) AT(options.field)

static const cli_option options[] = {
    {NULL, "MODEL... FILE", CLI_LIST, AT(files),
     "The model that was compiled, or those of its methods, and then the .pte or .tflite.",
     .required = true},
    {"--input", "DATA", CLI_LIST, AT(inputs), "As for 'run'.", .required = true},
    {"--method", "NAME", CLI_TEXT, SETS(method),
     "Default: the one that the data fits, or forward."},
    {"--labels", "FILE", CLI_TEXT, SETS(labels),
     "An .npy or .csv with each sample's class, for the accuracy of the first output."},
    {"--min-sqnr", "DB", CLI_NUMBER, SETS(min_sqnr), "Exit with 1 if any output is below this."},
    {"--all-layers", NULL, CLI_FLAG, SETS(all_layers), "Do not shorten a long table of layers."},
    {"--json", NULL, CLI_FLAG, AT(json), "Print JSON instead of tables."},
    {"--threads", "N", CLI_COUNT, SETS(threads), "Results do not depend on it."},

    {.kind = CLI_HEADING, .help = "Images (pixels become (byte / 255 - mean) / std)"},
    CLI_IMAGE_OPTIONS(SETS(images)),
    {0},
};

const cli_command cli_compare_command = {
    .name = "compare",
    .summary = "Measure a program against the float model, output by output and layer by layer.",
    .description =
        "SQNR is the ratio of the float result's power to that of the error. For a layer, "
        "'channel' is the SQNR of its median channel, and 'clipped' the share of its values that "
        "its integers cannot reach. Use data that calibration did not see.",
    .examples = "wick compare model.pt2 model.pte --input test.npz --labels labels.npy\n"
                "wick compare model.pt2 model.pte --input photos/ --min-sqnr 20 --json\n",
    .options = options,
    .arguments_size = sizeof(arguments),
    .run = run,
};
