#include <stddef.h>
#include <stdio.h>
#include <unistd.h>

#include "cli/cli.h"
#include "compiler/compilation.h"
#include "compiler/ir/equivalence.h"
#include "compiler/ops/ops.h"

typedef struct arguments {
  const char *file, *passes;
  wick_compile_spec spec;
  wick_strings input_shapes;
  bool check_numerics, brief, origins, list;
} arguments;

#define AT(field) offsetof(arguments, field)

static const cli_option options[] = {
    {NULL, "FILE", CLI_TEXT, AT(file), "A .pt2, or graphs as text."},
    {"--passes", "A,B", CLI_TEXT, AT(passes),
     "The passes to run. Default: none, or with --target that target's own."},
    {"--target", "TARGET", CLI_TEXT, AT(spec.target),
     "For the passes that depend on it. Default: ethos-u55-128."},
    {"--input-shape", "NAME=SHAPE", CLI_LIST, AT(input_shapes), "As for 'wick compile'."},
    {"--check-numerics", NULL, CLI_FLAG, AT(check_numerics),
     "Fail if the passes change the results for random inputs."},
    {"--brief", NULL, CLI_FLAG, AT(brief), "Leave out large constants. Default on a terminal."},
    {"--origins", NULL, CLI_FLAG, AT(origins), "Give each node's layer and source line."},
    {"--list", NULL, CLI_FLAG, AT(list), "List the passes."},
    {0},
};

static void list_passes(void) {
  for (const wick_pass *const *pass = wick_all_passes; *pass; pass++)
    printf("%-22s%s\n", (*pass)->name, (*pass)->summary);
}

static void run(cli_state *cli, const void *parsed) {
  const arguments *given = parsed;
  wick_context *ctx = cli->ctx;
  if (given->list) {
    list_passes();
    return;
  }
  if (!given->file)
    wick_fail(ctx, WICK_BAD_OPTION, "'wick opt' needs a FILE, or --list");
  wick_compile_spec spec = {given->spec.target ? given->spec.target : "ethos-u55-128"};
  wick_target target = wick_target_parse(ctx, &spec);
  const wick_pass *const *pipeline = given->spec.target && !given->passes
                                         ? wick_pipeline_for(&target)
                                         : wick_parse_pipeline(ctx, given->passes);
  wick_check_pipeline(ctx, pipeline);

  wick_graphs graphs = wick_load_graphs(ctx, given->file, given->input_shapes);
  wick_print_options style = {given->brief || isatty(STDOUT_FILENO), given->origins};
  WICK_EACH(item, graphs) {
    wick_graph *graph = *item;
    graph->target = &target;
    if (wick_is_imperative(graph))
      wick_run_pass(graph, &wick_pass_functionalize);
    const wick_graph *before = given->check_numerics ? wick_clone(ctx, graph, NULL) : NULL;
    wick_run_pipeline(graph, pipeline);
    if (before)
      wick_check_equivalent(ctx, before, graph);
    fputs(wick_graph_text(ctx, graph, style), stdout);
  }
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
