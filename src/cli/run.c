#include <stdio.h>

#include "cli/cli.h"
#include "wick/program.h"

typedef struct arguments {
  const char *program;
  wick_strings inputs;
  wick_load_options load;
  wick_run_options run;
} arguments;

static void run(cli_state *cli, const void *given) {
  const arguments *a = given;
  wick_program *program;
  wick_run_result result;
  wick_run_options request = a->run;
  request.input = cli_take_first(a->inputs, &request.more_inputs);
  cli_check(cli, wick_load(cli->session, a->program, &a->load, &program));
  cli_check(cli, wick_run(program, &request, &result));
  fprintf(stderr, "%s\n", result.summary);
  if (a->run.repeat)
    printf("inference: %.3f ms\n", 1000 * result.best_seconds);
}

#define SETS(name) offsetof(arguments, name)

static const cli_option options[] = {
    {NULL, "FILE", CLI_TEXT, SETS(program),
     "A .pte or .tflite of Wick's, a .pte of ExecuTorch's, or a .tflite that Vela has put all on "
     "the NPU.",
     true},
    {"--input", "DATA", CLI_LIST, SETS(inputs),
     "An .npz keyed by input name, an .npy, an image, a .wav, a .csv, or a folder of those. To "
     "call several methods in turn, repeat it as METHOD=DATA."},
    {"--output", "OUT.npz", CLI_TEXT, SETS(run.output), "Receives output_0, output_1, ...", true,
     'o'},
    {"--raw", NULL, CLI_FLAG, SETS(run.raw),
     "Convert nothing: inputs and outputs are the bytes that a board would see."},
    {"--method", "NAME", CLI_TEXT, SETS(load.method),
     "Default: the one that the data fits, or forward."},
    {"--threads", "N", CLI_COUNT, SETS(load.threads), "Results do not depend on it."},
    {"--repeat", "N", CLI_COUNT, SETS(run.repeat), "Print this PC's best time of N calls."},

    {.kind = CLI_HEADING, .help = "Images (pixels become (byte / 255 - mean) / std)"},
    CLI_IMAGE_OPTIONS(SETS(run.images)),
    {0},
};

const cli_command cli_run_command = {
    .name = "run",
    .summary = "Run a program on this PC, the NPU's binary included.",
    .description =
        "Arrays with one extra leading axis are consecutive calls: state is carried from each to "
        "the next, and the outputs gain that axis too. Data in the form that PyTorch takes is "
        "converted on the way in and out of a program with integer or NHWC inputs and outputs.",
    .examples = "wick run model.pte --input sample.npz -o output.npz\n"
                "wick run model.pte --input photos/ -o scores.npz\n",
    .options = options,
    .arguments_size = sizeof(arguments),
    .run = run,
};
