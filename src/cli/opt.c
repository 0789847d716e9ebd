#include "wick/opt.h"

#include <stddef.h>
#include <stdio.h>

#include "base/os/system.h"
#include "cli/cli.h"

typedef struct arguments {
  const char *file;
  wick_opt_options options;
  bool list;
} arguments;

#define AT(field) offsetof(arguments, field)
#define SETS(field) AT(options.field)

static const cli_option options[] = {
    {NULL, "FILE", CLI_TEXT, AT(file), "A model, or graphs as text."},
    {"--passes", "A,B", CLI_TEXT, SETS(passes),
     "The passes to run. Default: none, or with --target that target's own."},
    {"--target", "TARGET", CLI_TEXT, SETS(target),
     "For the passes that depend on it. Default: ethos-u55-128."},
    {"--input-shape", "NAME=SHAPE", CLI_LIST, SETS(input_shapes), "As for 'wick compile'."},
    {"--check-numerics", NULL, CLI_FLAG, SETS(check_numerics),
     "Fail if the passes change the results for random inputs."},
    {"--brief", NULL, CLI_FLAG, SETS(brief), "Leave out large constants. Default on a terminal."},
    {"--origins", NULL, CLI_FLAG, SETS(origins), "Give each node's layer and source line."},
    {"--list", NULL, CLI_FLAG, AT(list), "List the passes."},
    {0},
};

static void list_passes(void) {
  wick_pass_info pass;
  for (size_t i = 0; wick_get_pass(i, &pass); i++)
    printf("%-22s%s\n", pass.name, pass.summary);
}

static void run(cli_state *cli, const void *parsed) {
  const arguments *given = parsed;
  if (given->list) {
    list_passes();
    return;
  }
  if (!given->file)
    wick_fail(cli->ctx, WICK_BAD_OPTION, "'wick opt' needs a FILE, or --list");
  wick_opt_options request = given->options;
  request.brief |= wick_is_terminal(stdout);
  const char *text;
  cli_check(cli, wick_opt(cli->session, given->file, &request, &text));
  fputs(text, stdout);
}

const cli_command cli_opt_command = {
    .name = "opt",
    .summary = "Run passes on a graph, and print it as text.",
    .description = "A graph that writes to its tensors, as a freshly imported one does, is "
                   "functionalized first.",
    .examples = "wick opt model.pt2 --passes=fold-bn,fold-constants --brief\n"
                "wick opt model.pt2 --target ethos-u55-128 --check-numerics\n",
    .options = options,
    .arguments_size = sizeof(arguments),
    .run = run,
};
