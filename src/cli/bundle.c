#include <stdio.h>

#include "cli/cli.h"
#include "wick/bundle.h"

typedef struct arguments {
  const char *program;
  wick_bundle_options options;
} arguments;

static void run(cli_state *cli, const void *given) {
  const arguments *a = given;
  const char *summary;
  cli_check(cli, wick_bundle(cli->session, a->program, &a->options, &summary));
  fputs(summary, stdout);
}

#define SETS(field) offsetof(arguments, options.field)

static const cli_option options[] = {
    {NULL, "FILE.pte", CLI_TEXT, offsetof(arguments, program),
     "A program for an Ethos-U or a Cortex-M, or for cpu.", true},
    {"--output", "DIR", CLI_TEXT, SETS(folder), "The folder to write.", true, 'o'},
    {"--name", "NAME", CLI_TEXT, SETS(name), "For files and symbols. Default: the file's name."},
    {"--method", "NAME", CLI_TEXT, SETS(method),
     "Default: all that Wick compiled, or else forward."},
    {"--io-in-scratch", NULL, CLI_FLAG, SETS(io_in_scratch),
     "Keep inputs and outputs in the NPU's scratch, with no copy and no room in the arena."},
    {"--scratch-in-arena", NULL, CLI_FLAG, SETS(scratch_in_arena),
     "Lay the NPU's scratch over tensors that are dead while it works."},
    {"--prechecked", NULL, CLI_FLAG, SETS(prechecked),
     "For a program that is all on the NPU: check it now, so that the board needs no loader."},
    {"--cmsis-pack", NULL, CLI_FLAG, SETS(cmsis_pack),
     "Add a CMSIS pack of the same files, for Keil MDK or the CMSIS-Toolbox."},
    {"--qemu", NULL, CLI_FLAG, SETS(qemu),
     "Add start-up code for QEMU's Cortex-M55, and the emulator in place of the NPU's driver."},

    {.kind = CLI_HEADING, .help = "Self-test"},
    {"--self-test", NULL, CLI_FLAG, SETS(self_test),
     "Embed inputs and this PC's outputs, so that the board prints PASS or FAIL."},
    {"--input", "DATA", CLI_TEXT, SETS(input), "As for 'run'. Default: pseudo-random numbers."},
    {"--calls", "N", CLI_COUNT, SETS(calls), "Default: 1, or 4 if the program may have state."},
    {"--expect-from", "FILE.pte", CLI_TEXT, SETS(expect_from),
     "Take the outputs from this program, such as the same model with --delegate tosa."},
    CLI_IMAGE_OPTIONS(SETS(images)),
    {0},
};

const cli_command cli_bundle_command = {
    .name = "bundle",
    .summary = "Write a program and the runtime as C files for a firmware.",
    .description =
        "The folder gets the model, a header with its exact memory needs, the runtime with "
        "the kernels that the model uses, a CMakeLists.txt and a short main.c.",
    .examples = "wick bundle kws.pte -o firmware/kws\n"
                "wick bundle kws.pte --self-test --input sample.npz --qemu -o kws\n",
    .options = options,
    .arguments_size = sizeof(arguments),
    .run = run,
};
