#include "wick/opt.h"

#include "api/session.h"
#include "base/text.h"
#include "compiler/import/frontend.h"
#include "compiler/ir/equivalence.h"
#include "compiler/ir/ops/ops.h"
#include "compiler/ir/text.h"
#include "compiler/target/boards.h"
#include "compiler/targets.h"

bool wick_get_target_sized(size_t index, wick_target_info *target, size_t target_size) {
  wick_target found;
  if (!wick_target_at(index, &found))
    return false;
  wick_target_info info = {found.name, found.description, found.system_config, found.memory_mode};
  wick_deliver(target, target_size, &info, sizeof info);
  return true;
}

bool wick_get_board_sized(size_t index, wick_board_info *board, size_t board_size) {
  const wick_board *found = wick_board_at(index);
  if (!found)
    return false;
  wick_board_info info = {found->name,   found->description, found->source,
                          found->target, found->memory_mode, found->sram_bytes};
  wick_deliver(board, board_size, &info, sizeof info);
  return true;
}

bool wick_get_pass_sized(size_t index, wick_pass_info *pass, size_t pass_size) {
  const wick_pass *const *found = wick_all_passes;
  for (; *found && index > 0; index--)
    found++;
  if (!*found)
    return false;
  wick_pass_info info = {(*found)->name, (*found)->summary};
  wick_deliver(pass, pass_size, &info, sizeof info);
  return true;
}

typedef struct request {
  const char *path;
  wick_sized options;
  const char **text;
} request;

static void run_passes(wick_context *results, wick_context *ctx, void *argument) {
  const request *r = argument;
  const wick_opt_options *o = WICK_OPTIONS(ctx, wick_opt_options, r->options);
  if (!r->path || !r->options.data || !r->text)
    wick_fail(ctx, WICK_BAD_OPTION, "wick_opt() needs a file, options and a result");
  const wick_target *target = wick_target_named(ctx, o->target ? o->target : "ethos-u55-128");
  bool is_whole = o->target && !o->passes;
  const wick_pass *const *pipeline =
      is_whole ? target->pipeline : wick_parse_pipeline(ctx, wick_all_passes, o->passes);
  wick_check_pipeline(ctx, pipeline, is_whole);

  wick_module module = wick_read_module(ctx, r->path, o->input_shapes);
  wick_text text = {results};
  WICK_EACH(method, module.methods) {
    wick_graph *graph = method->graph;
    graph->target = target;
    if (wick_is_imperative(graph))
      wick_run_pass(graph, &wick_pass_functionalize);
    const wick_graph *before = o->check_numerics ? wick_clone(ctx, graph, NULL) : NULL;
    wick_run_pipeline(graph, pipeline);
    if (before)
      wick_check_equivalent(ctx, before, graph, 1);
    wick_print(&text, "%s",
               wick_graph_text(ctx, graph, (wick_print_options){o->brief, o->origins}));
  }
  *r->text = wick_text_string(&text);
}

wick_status wick_opt_sized(wick_session *session, const char *path, const wick_opt_options *options,
                           size_t options_size, const char **text) {
  return wick_session_call(session, run_passes, &(request){path, {options, options_size}, text});
}
