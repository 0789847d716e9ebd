/* The node to blame is the first whose addition makes a binary wrong. Bisection finds it: a
 * partition boundary goes before some node, and only the partitions ahead of that are judged. The
 * remedies are then tried in the same way, so that a second fault further on does not count against
 * them. */
#include "compiler/search/repair.h"

#include "base/text.h"
#include "base/warnings.h"
#include "compiler/ir/op.h"

typedef struct remedy {
  const char *name, *action;
  wick_placement placement;
  bool keeps_packing;
} remedy;

/* From the cheapest to the last resort. */
static const remedy remedies[] = {
    {"copy_operands",
     "its operands are now copied first",
     {WICK_DELEGATED, .copies = WICK_COPY_OPERANDS},
     .keeps_packing = true},
    {"copy_steps",
     "each of its steps is now an NPU operation of its own",
     {WICK_DELEGATED, .copies = WICK_COPY_EACH_STEP}},
    {"new_partition", "it now starts a new partition", {WICK_DELEGATED, .starts_partition = true}},
    {"cpu",
     "it now runs on the CPU",
     {WICK_FALLS_BACK, WICK_MISCOMPILED, "no way to compile it gave a binary that passes the check",
      "compute it from other operators, or try another --quant or version of Vela"}},
};

typedef struct repairer {
  wick_context *ctx;
  const wick_method *joint;
  const wick_backend *backend;
  wick_assembly_settings assembly;
  wick_verify_settings verify;
  wick_nodes nodes;  /* those that are delegated, in order */
  size_t *positions; /* by id: in `nodes` */
  size_t *tried;     /* by id: how many remedies */
  wick_verified result;
} repairer;

static void list_delegated_nodes(repairer *r, const wick_graph *graph) {
  r->nodes.count = 0;
  WICK_EACH_NODE(node, graph)
    if (wick_is_delegated(node)) {
      r->positions[node->id] = r->nodes.count;
      WICK_PUSH(r->ctx, &r->nodes, node);
    }
}

/* What is wrong with the first `count` nodes, in partitions of their own; or NULL. */
static const char *failure_among(const repairer *r, size_t count) {
  wick_context *scratch = wick_context_child(r->ctx);
  wick_placement none = {0},
                 *next = count < r->nodes.count ? &r->nodes.items[count]->placement : &none;
  wick_placement original = *next;
  next->starts_partition = true;
  wick_assembly_settings settings = r->assembly;
  settings.is_probe = true;
  wick_assembly assembly = wick_assemble(scratch, r->joint, r->backend, settings);
  *next = original;

  wick_verdict verdict = wick_verify_binaries(scratch, &assembly, r->backend, &r->verify);
  const char *failure = NULL;
  if (verdict.failure) {
    const wick_node *member = verdict.partition->tosa->operators.items[0]->tag;
    if (r->positions[member->id] < count)
      failure = wick_format(r->ctx, "%s", verdict.failure);
  }
  wick_tell(scratch, WICK_DETAIL, "of %zu nodes, the first %zu: %s", r->nodes.count, count,
            failure ? failure : "right");
  wick_context_destroy(scratch);
  return failure;
}

/* Returns its position. Replaces `failure` with what is wrong once that node is added. */
static size_t find_culprit(const repairer *r, const char **failure) {
  size_t right = 0, wrong = r->nodes.count;
  while (wrong - right > 1) {
    wick_tell(r->ctx, WICK_PROGRESS, "an NPU binary is wrong; looking among %zu operators",
              wrong - right);
    size_t middle = right + (wrong - right) / 2;
    const char *found = failure_among(r, middle);
    if (found) {
      *failure = found;
      wrong = middle;
    } else {
      right = middle;
    }
  }
  return right;
}

/* A node that stays delegated stays on its processor. */
static void apply(repairer *r, wick_node *node, const remedy *chosen) {
  if (chosen->placement.where == WICK_DELEGATED) {
    node->placement.copies = chosen->placement.copies;
    node->placement.starts_partition = chosen->placement.starts_partition;
  } else {
    node->placement = chosen->placement;
  }
  node->packing = chosen->keeps_packing ? node->packing : 0;
  r->tried[node->id] = (size_t)(chosen - remedies) + 1;
}

/* The last resort needs no trial. */
static const remedy *apply_cheapest_remedy(repairer *r, size_t position) {
  wick_node *node = r->nodes.items[position];
  for (const remedy *next = &remedies[r->tried[node->id]];; next++) {
    apply(r, node, next);
    if (wick_falls_back(node) || !failure_among(r, position + 1))
      return next;
  }
}

/* As the same step of a layer is, in each block of a network or each turn of a loop. */
static bool are_alike(const wick_node *a, const wick_node *b) {
  bool alike = a->op == b->op && a->in_count == b->in_count && wick_type_equal(a->type, b->type) &&
               a->quant.dtype == b->quant.dtype;
  for (int i = 0; alike && i < a->in_count; i++)
    alike = a->in[i]->op == b->in[i]->op && wick_type_equal(a->in[i]->type, b->in[i]->type);
  return alike;
}

/* A fault that comes a second time will come again, so the later nodes of its kind get the remedy
 * without a search. Returns how many did. */
static size_t apply_to_later_nodes(repairer *r, size_t position, const remedy *chosen) {
  size_t count = 0;
  for (size_t i = position + 1; i < r->nodes.count; i++) {
    wick_node *node = r->nodes.items[i];
    if (!r->tried[node->id] && are_alike(node, r->nodes.items[position])) {
      apply(r, node, chosen);
      count++;
    }
  }
  return count;
}

static void repair_one_node(repairer *r, const char *failure) {
  size_t position = find_culprit(r, &failure);
  const wick_node *node = r->nodes.items[position];
  const remedy *chosen = apply_cheapest_remedy(r, position);
  wick_repair repair = {node, 1, failure, chosen->name, chosen->action};
  WICK_EACH(earlier, r->result.repairs) {
    if (earlier->node == node && earlier->count == 1) {
      *earlier = repair;
      return;
    }
    if (earlier->remedy == chosen->name && are_alike(earlier->node, node)) {
      earlier->count += 1 + apply_to_later_nodes(r, position, chosen);
      return;
    }
  }
  WICK_PUSH(r->ctx, &r->result.repairs, repair);
}

/* Returns what is wrong, or else NULL and keeps the result. */
static const char *attempt(repairer *r, wick_stopwatch *clock) {
  wick_context *own = wick_context_child(r->ctx);
  wick_tell(own, WICK_PROGRESS, "generating code");
  r->result.assembly = wick_assemble(own, r->joint, r->backend, r->assembly);
  wick_end_lap(clock, "generate");
  wick_tell(own, WICK_PROGRESS, "verifying the code");
  r->result.verdict = wick_verify_binaries(own, &r->result.assembly, r->backend, &r->verify);
  wick_end_lap(clock, "verify");
  if (!r->result.verdict.failure)
    return NULL;
  const char *failure = wick_format(r->ctx, "%s", r->result.verdict.failure);
  wick_context_destroy(own);
  return failure;
}

static void repair_all(repairer *r, const char *failure) {
  const wick_graph *graph = r->joint->graph;
  r->positions = WICK_NEW(r->ctx, size_t, graph->id_limit);
  r->tried = WICK_NEW(r->ctx, size_t, graph->id_limit);
  r->verify.random_inputs *= WICK_SUSPICION_FACTOR;
  for (int round = 0; failure; round++) {
    if (round == WICK_MOST_REPAIRS)
      wick_fail(
          r->ctx, WICK_VELA_FAILED,
          "after %d repairs, %s; this is a bug in Vela or in Wick: please report it, with the "
          "files that --keep DIR leaves",
          round, failure);
    list_delegated_nodes(r, graph);
    repair_one_node(r, failure);
    failure = attempt(r, NULL);
  }
}

static void warn(const repairer *r) {
  wick_context *ctx = r->ctx;
  WICK_EACH(repair, r->result.repairs)
    wick_warn(ctx, (wick_concern){WICK_SPOILS_NOTHING, repair->node->origin},
              "with this %s%s, %s; to repair that, %s", repair->node->op->name,
              repair->count > 1 ? wick_format(ctx, " (and %zu like it)", repair->count - 1) : "",
              repair->failure, repair->action);
  const char *gap = r->result.verdict.gap;
  if (gap && r->verify.is_requested)
    wick_fail(ctx, WICK_UNSUPPORTED, "--verify cannot check the NPU binary: %s", gap);
  if (gap && !r->assembly.ships_tosa)
    wick_tell(ctx, WICK_WARNING, "the NPU binary was not checked against its TOSA: %s", gap);
  if (r->verify.is_requested && r->result.assembly.partitions.count == 0)
    wick_warn(ctx, (wick_concern){WICK_SPOILS_NOTHING},
              "nothing runs on the NPU, so --verify has nothing to check");
}

wick_verified wick_assemble_and_repair(wick_context *ctx, const wick_method *joint,
                                       const wick_backend *backend, wick_assembly_settings assembly,
                                       wick_verify_settings verify, wick_stopwatch *clock) {
  repairer r = {ctx, joint, backend, assembly, verify};
  const char *failure = attempt(&r, clock);
  if (failure) {
    repair_all(&r, failure);
    wick_end_lap(clock, "repair");
  }
  warn(&r);
  /* TOSA is repaired as its binaries would be, but then none of those ships. */
  if (assembly.ships_tosa)
    r.result.verdict = (wick_verdict){0};
  return r.result;
}
