#include <string.h>

#include "base/text.h"
#include "compiler/ir/text.h"
#include "compiler/ops/ops.h"
#include "compiler/passes/pass.h"

const wick_pass *const wick_all_passes[] = {
#define WICK_PASS(name) &wick_pass_##name,
#include "compiler/passes/passes.def"
#undef WICK_PASS
    NULL};

static const wick_pass *pass_named(wick_context *ctx, const char *name) {
  wick_text known = {ctx};
  for (const wick_pass *const *pass = wick_all_passes; *pass; pass++) {
    if (wick_same((*pass)->name, name))
      return *pass;
    wick_print(&known, "%s%s", known.size ? ", " : "", (*pass)->name);
  }
  wick_fail(ctx, WICK_BAD_OPTION, "there is no pass '%s'; the passes are %s", name,
            wick_text_string(&known));
}

const wick_pass *const *wick_parse_pipeline(wick_context *ctx, const char *names) {
  WICK_LIST(const wick_pass *) passes = {0};
  while (names && *(names += strspn(names, ", "))) {
    size_t length = strcspn(names, ", ");
    WICK_PUSH(ctx, &passes, pass_named(ctx, wick_substring(ctx, names, length)));
    names += length;
  }
  WICK_PUSH(ctx, &passes, NULL);
  return passes.items;
}

void wick_check_pipeline(wick_context *ctx, const wick_pass *const *pipeline) {
  for (; *pipeline; pipeline++)
    for (size_t i = 0; i < WICK_COUNT((*pipeline)->requires_after); i++) {
      const wick_pass *required = (*pipeline)->requires_after[i], *const *later = pipeline + 1;
      while (*later && *later != required)
        later++;
      if (required && !*later)
        wick_fail(ctx, WICK_BAD_OPTION, "pass '%s' requires '%s' after it", (*pipeline)->name,
                  required->name);
    }
}

void wick_run_pass(wick_graph *graph, const wick_pass *pass) {
  WICK_EACH_NODE(node, graph)
    if (pass->enters_bodies && (WICK_IS(node, cond) || WICK_IS(node, while))) {
      wick_run_pass(node->attrs.body, pass);
      wick_run_pass(node->attrs.other, pass);
    }
  if (pass->rule)
    wick_rewrite(graph, pass->rule);
  else
    pass->run(graph);
  wick_sweep(graph);
}

void wick_run_pipeline(wick_graph *graph, const wick_pass *const *pipeline) {
  wick_check_pipeline(graph->ctx, pipeline);
  for (; *pipeline; pipeline++) {
    wick_run_pass(graph, *pipeline);
    wick_verify(graph, (*pipeline)->name);
  }
}
