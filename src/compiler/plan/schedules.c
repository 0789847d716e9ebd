#include "compiler/plan/schedules.h"

#include <inttypes.h>
#include <math.h>

#include "base/text.h"
#include "compiler/ops/ops.h"

/* The second is for a schedule that saves a further quarter of the memory. */
static const double TOLERATED_SLOWDOWN = 1.01, STRETCHED_SLOWDOWN = 1.015;
/* A saving below either of these is not worth another run of Vela. */
static const double WORTHWHILE_RATIO = 1.2;
enum {
  WORTHWHILE_BYTES = 32 << 10,
  LARGE_TENSOR = 8 << 10,
  MANY_LIVE_TENSORS = 24,
  BUDGET_ROUNDS = 3,
  NAMED_AT_PEAK = 5
};

typedef struct schedule {
  wick_vela_job job;
  const wick_vela_result *result;
  size_t partition;
} schedule;

typedef struct search {
  const wick_compilation *c;
  wick_context *ctx;
  wick_plan *plan;
  WICK_LIST(schedule) schedules;
  size_t compiled;
} search;

uint64_t wick_sram_bytes(const wick_plan *plan, const wick_memory_plan *arena) {
  int64_t npu = 0;
  WICK_EACH(partition, plan->partitions)
    npu = WICK_MAX(npu, partition->vela ? partition->vela->sram_bytes : 0);
  return arena->arena_bytes + (uint64_t)npu;
}

/* Vela's own allocator searches for minutes once many tensors are live together. */
static bool is_crowded(wick_context *ctx, const wick_tosa_graph *tosa) {
  bool *is_live = WICK_NEW(ctx, bool, tosa->tensors.count);
  size_t live = tosa->outputs.count, most = 0;
  WICK_EACH(output, tosa->outputs)
    is_live[(*output)->index] = true;
  for (size_t i = tosa->operators.count; i-- > 0;) {
    const wick_tosa_operator *op = tosa->operators.items[i];
    live -= is_live[op->output->index];
    WICK_EACH(input, op->inputs)
      if (!(*input)->data && !is_live[(*input)->index]) {
        is_live[(*input)->index] = true;
        live++;
      }
    most = WICK_MAX(most, live);
  }
  return most > MANY_LIVE_TENSORS;
}

static void propose(search *s, size_t partition, wick_vela_job job) {
  job.allocate_greedily = is_crowded(s->ctx, s->plan->partitions.items[partition].tosa);
  job.tosa = s->plan->partitions.items[partition].file;
  WICK_PUSH(s->ctx, &s->schedules, (schedule){job, NULL, partition});
}

/* Vela takes a size as a wish, and may give up on a small one. */
static void propose_size(search *s, size_t partition, double bytes) {
  propose(s, partition, (wick_vela_job){.arena_cache_size = (uint64_t)bytes, .may_fail = true});
}

/* All at once, so that they run in parallel. */
static void compile_proposals(search *s) {
  size_t count = s->schedules.count - s->compiled;
  wick_vela_job *jobs = WICK_NEW(s->ctx, wick_vela_job, count);
  for (size_t i = 0; i < count; i++)
    jobs[i] = s->schedules.items[s->compiled + i].job;
  const wick_vela_result *results = count ? wick_vela_run(s->ctx, s->c->vela, jobs, count) : NULL;
  for (size_t i = 0; i < count; i++) {
    s->schedules.items[s->compiled++].result = &results[i];
    wick_tell(s->ctx, WICK_DETAIL, "a schedule of %" PRId64 " bytes takes %" PRId64 " cycles",
              results[i].sram_bytes, results[i].cycles);
  }
}

/* Among a partition's schedules within both limits, the smallest or else the fastest. May
 * be NULL. */
static const schedule *best(const search *s, size_t partition, double most_bytes,
                            double most_cycles, bool smallest) {
  const schedule *found = NULL;
  WICK_EACH(each, s->schedules) {
    const wick_vela_result *r = each->result;
    if (each->partition != partition || !r || r->failure || (double)r->sram_bytes > most_bytes ||
        (double)r->cycles > most_cycles)
      continue;
    int64_t bytes = found ? r->sram_bytes - found->result->sram_bytes : -1;
    int64_t cycles = found ? r->cycles - found->result->cycles : -1;
    if (smallest ? bytes < 0 || (!bytes && cycles < 0) : cycles < 0 || (!cycles && bytes < 0))
      found = each;
  }
  return found;
}

static const schedule *fastest(const search *s, size_t partition, double most_bytes) {
  return best(s, partition, most_bytes, INFINITY, false);
}

static const wick_vela_result *smallest(const search *s, size_t partition) {
  return best(s, partition, INFINITY, INFINITY, true)->result;
}

static double bytes_within(const search *s, size_t partition, double slowdown) {
  double cycles = slowdown * (double)fastest(s, partition, INFINITY)->result->cycles;
  return (double)best(s, partition, INFINITY, cycles, true)->result->sram_bytes;
}

static double thrifty_bytes(const search *s, size_t partition) {
  double bytes = bytes_within(s, partition, TOLERATED_SLOWDOWN);
  double stretched = bytes_within(s, partition, STRETCHED_SLOWDOWN);
  return stretched <= 0.75 * bytes ? stretched : bytes;
}

/* Partitions share their scratch, so only the largest one's matters. */
static double shared_thrifty_bytes(const search *s) {
  double bytes = 0;
  for (size_t i = 0; i < s->plan->partitions.count; i++)
    bytes = fmax(bytes, thrifty_bytes(s, i));
  return bytes;
}

/* Cycles rise slowly, and not steadily, as memory shrinks. So this samples the range, the low end
 * first, rather than bisect it. */
static double search_thriftily(search *s) {
  static const double positions[][2] = {
      {0.125, 0.25}, {0.1875, 0.5}, {0.0625, 0.375}, {0.3125, 0.75}};
  size_t rounds = wick_same(s->c->options->effort, "high") ? WICK_COUNT(positions) : 2;
  double least = 0, most = shared_thrifty_bytes(s);
  for (size_t i = 0; i < s->plan->partitions.count; i++)
    least = fmax(least, (double)smallest(s, i)->sram_bytes);
  for (size_t round = 0; round < rounds && least > 0; round++) {
    for (size_t i = 0; i < s->plan->partitions.count; i++)
      for (int probe = 0; probe < 2; probe++) {
        double bytes = least * pow(most / least, positions[round][probe]);
        double now = thrifty_bytes(s, i);
        if (now > WORTHWHILE_RATIO * bytes && now > bytes + WORTHWHILE_BYTES)
          propose_size(s, i, bytes);
      }
    compile_proposals(s);
  }
  return shared_thrifty_bytes(s);
}

static void search_within(search *s, double room) {
  for (int round = 0; round < BUDGET_ROUNDS && room > 0; round++) {
    for (size_t i = 0; i < s->plan->partitions.count; i++) {
      const schedule *fitting = fastest(s, i, room);
      bool is_settled = fitting == fastest(s, i, INFINITY) ||
                        (round > 0 && fitting && !fitting->job.optimise_size);
      for (int probe = 0; probe < 2 && !is_settled; probe++)
        propose_size(s, i, room * (1 - 0.1 * (2 * round + probe)));
    }
    compile_proposals(s);
  }
}

/* Vela saves memory by streaming tensors a few rows at a time. */
static bool has_large_tensor(const wick_tosa_graph *tosa) {
  WICK_EACH(tensor, tosa->tensors)
    if (!(*tensor)->data && wick_elements((*tensor)->shape) >= LARGE_TENSOR)
      return true;
  return false;
}

static void describe_npu_peak(wick_text *text, const search *s, size_t partition) {
  const wick_vela_result *result = smallest(s, partition);
  const wick_tosa_graph *tosa = s->plan->partitions.items[partition].tosa;
  int64_t peak = 0;
  WICK_EACH(layer, result->layers)
    peak = WICK_MAX(peak, layer->sram_bytes);
  wick_print(text, "\n  The NPU needs %" PRId64 " bytes at the least, for:", result->sram_bytes);
  const wick_node *named = NULL;
  int count = 0;
  WICK_EACH(layer, result->layers) {
    bool is_known =
        layer->tosa_operator >= 0 && (size_t)layer->tosa_operator < tosa->operators.count;
    const wick_node *node = is_known ? tosa->operators.items[layer->tosa_operator]->tag : NULL;
    if (layer->sram_bytes < peak || !node || node == named || count++ >= NAMED_AT_PEAK)
      continue;
    named = node;
    wick_print(text, "\n    %s: %s from %s to %s", wick_origin_text(s->ctx, node->origin),
               node->op->name, wick_shape_text(s->ctx, node->in[0]->type.shape),
               wick_shape_text(s->ctx, node->type.shape));
  }
}

static _Noreturn void refuse_budget(const search *s, const wick_memory_plan *arena) {
  wick_text text = {s->ctx};
  size_t largest = 0;
  int64_t npu = 0;
  for (size_t i = 0; s->c->vela && i < s->plan->partitions.count; i++)
    if (smallest(s, i)->sram_bytes > npu) {
      npu = smallest(s, i)->sram_bytes;
      largest = i;
    }
  if (npu > 0)
    describe_npu_peak(&text, s, largest);
  wick_print(&text, "\n  The arena needs %" PRIu64 " bytes, for:", arena->arena_bytes);
  bool has_float_port = false;
  for (size_t i = 0; i < WICK_MIN(arena->at_peak.count, NAMED_AT_PEAK); i++) {
    const wick_node *node = arena->at_peak.items[i]->node;
    has_float_port |= npu > 0 && wick_is_float(node);
    wick_print(&text, "\n    %s: %s, %" PRIu64 " bytes",
               node->attrs.name ? wick_format(s->ctx, "%s '%s'", node->op->name, node->attrs.name)
                                : wick_origin_text(s->ctx, node->origin),
               wick_type_text(s->ctx, node->type), arena->at_peak.items[i]->size);
  }
  wick_fail(s->ctx, WICK_NOT_MET,
            "the model needs %" PRIu64 " bytes of SRAM, but --sram-budget is %" PRIu64 "; %smake "
            "these tensors smaller:%s",
            arena->arena_bytes + (uint64_t)npu, s->c->options->sram_budget,
            has_float_port ? "use --io int8, or " : "", wick_text_string(&text));
}

/* Vela writes a schedule's files only while it compiles it. */
static void keep_files(search *s) {
  for (size_t i = 0; i < s->plan->partitions.count; i++) {
    const wick_partition *partition = &s->plan->partitions.items[i];
    wick_vela_job job = partition->job;
    job.name = partition->delegate->attrs.name;
    propose(s, i, job);
  }
  compile_proposals(s);
}

void wick_schedule_plainly(const wick_compilation *c, wick_context *ctx, wick_plan *plan) {
  search s = {c, ctx, plan};
  for (size_t i = 0; c->vela && i < plan->partitions.count; i++)
    propose(&s, i, (wick_vela_job){0});
  compile_proposals(&s);
  WICK_EACH(each, s.schedules)
    plan->partitions.items[each->partition].vela = each->result;
}

void wick_schedule_for_memory(const wick_compilation *c, wick_context *ctx, wick_plan *plan) {
  search s = {c, ctx, plan};
  size_t count = c->vela ? plan->partitions.count : 0;
  uint64_t budget = c->options->sram_budget;
  bool is_hurried = wick_same(c->options->effort, "fast");
  for (size_t i = 0; i < count; i++) {
    /* Named, so that a graph that Vela refuses is left for the user to see. */
    propose(&s, i, (wick_vela_job){.name = plan->partitions.items[i].delegate->attrs.name});
    if (budget || (!is_hurried && has_large_tensor(plan->partitions.items[i].tosa)))
      propose(&s, i, (wick_vela_job){.optimise_size = true, .may_fail = true});
  }
  compile_proposals(&s);

  wick_memory_plan arena = budget ? wick_plan_memory(ctx, plan->host) : (wick_memory_plan){0};
  double room = (double)budget - (double)arena.arena_bytes;
  if (budget && count)
    search_within(&s, room);
  else if (count)
    room = search_thriftily(&s);
  if (room < 0)
    refuse_budget(&s, &arena);
  bool is_default = true;
  for (size_t i = 0; i < count; i++) {
    const schedule *chosen = fastest(&s, i, room);
    if (!chosen)
      refuse_budget(&s, &arena);
    is_default &= chosen->job.name != NULL;
    plan->partitions.items[i].job = chosen->job;
    plan->partitions.items[i].vela = chosen->result;
  }
  if (c->target.spec.keep_folder && !is_default)
    keep_files(&s);
}
