#include "compiler/quantize/samples.h"

#include <inttypes.h>
#include <math.h>

#include "base/text.h"
#include "compiler/interface.h"
#include "compiler/ops/ops.h"

enum { HELD_OUT_ONE_IN = 3, FEWEST_PICKED = 4, MOST_PICKED = 256, WORK_PER_ELEMENT = 32 };
static const double MOST_PICKED_BYTES = 0x1p25;

bool wick_has_state(const wick_graph *graph) {
  WICK_EACH_NODE(node, graph)
    if (WICK_IS(node, state))
      return true;
  return false;
}

double wick_work_per_sample(const wick_graph *graph) {
  double work = 1;
  WICK_EACH_NODE(node, graph) {
    if (WICK_IS(node, constant))
      continue;
    int64_t depth = WICK_IS(node, conv)     ? wick_elements_between(node->in[1]->type.shape, 1, 4)
                    : WICK_IS(node, matmul) ? wick_dim(node->in[0], -1)
                                            : 0;
    work += (double)wick_size(node) * (double)(depth + WORK_PER_ELEMENT);
  }
  return work;
}

size_t wick_count_samples(const wick_compilation *c, wick_share share) {
  size_t all = wick_dataset_count(c->data), held = all / HELD_OUT_ONE_IN;
  return share == WICK_ALL_SAMPLES ? all : share == WICK_HELD_OUT_SAMPLES ? held : all - held;
}

/* Data is often sorted by class, so the held-out samples lie among the others, unless each call
 * depends on the one before. */
static size_t position_of(const wick_compilation *c, wick_share share, size_t index) {
  if (share == WICK_ALL_SAMPLES)
    return index;
  bool is_held = share == WICK_HELD_OUT_SAMPLES;
  if (wick_has_state(c->graph))
    return index + (is_held ? wick_count_samples(c, WICK_FITTED_SAMPLES) : 0);
  return is_held ? (index + 1) * HELD_OUT_ONE_IN - 1 : index + index / (HELD_OUT_ONE_IN - 1);
}

static bool is_narrowed(const wick_node *node) {
  WICK_EACH(user, node->users)
    if ((WICK_IS(*user, cast) && (*user)->type.dtype == WICK_I32) ||
        (wick_has(*user, WICK_VIEW) && is_narrowed(*user)))
      return true;
  return false;
}

static void check_int64(wick_context *ctx, const wick_node *input, const wick_tensor *tensor,
                        const char *sample) {
  if (tensor->type.dtype != WICK_I64 || !is_narrowed(input))
    return;
  for (int64_t i = 0; i < wick_size(input); i++) {
    int64_t value = wick_tensor_get_int(tensor, i);
    if (value < INT32_MIN || value > INT32_MAX)
      wick_fail(ctx, WICK_BAD_INPUT,
                "input '%s' holds %" PRId64 " in %s, but this target computes it in int32; "
                "bring the values into that range, or use --target cpu",
                input->attrs.name, value, sample);
  }
}

void wick_read_sample(wick_context *ctx, const wick_compilation *c, wick_share share, size_t index,
                      wick_samples *samples) {
  wick_sample sample = wick_dataset_read(c->data, position_of(c, share, index));
  const wick_tensor *inputs = wick_graph_inputs(ctx, c, sample.tensors);
  wick_tensor *copies = WICK_NEW(ctx, wick_tensor, c->graph->inputs.count);
  for (size_t i = 0; i < c->graph->inputs.count; i++) {
    check_int64(ctx, c->graph->inputs.items[i], &inputs[i], sample.name);
    copies[i] = (wick_tensor){inputs[i].type,
                              wick_duplicate(ctx, inputs[i].data, wick_type_bytes(inputs[i].type))};
  }
  const char *name = wick_format(ctx, "%s", sample.name);
  WICK_PUSH(ctx, samples, (wick_sample){name, copies, sample.starts_sequence || index == 0});
}

wick_samples wick_pick_samples(wick_context *ctx, const wick_compilation *c, wick_share share,
                               double work) {
  double bytes = 1;
  WICK_EACH_NODE(node, c->graph)
    if (WICK_IS(node, input) || WICK_IS(node, output))
      bytes += (double)wick_type_bytes(node->type);
  double affordable = fmin(work / wick_work_per_sample(c->graph), MOST_PICKED_BYTES / bytes);
  size_t all = wick_count_samples(c, share);
  size_t count = WICK_MIN(all, (size_t)fmin(fmax(affordable, FEWEST_PICKED), MOST_PICKED));
  bool in_order = wick_has_state(c->graph);
  wick_samples samples = {0};
  for (size_t i = 0; i < count; i++)
    wick_read_sample(ctx, c, share, in_order ? i : i * all / count, &samples);
  return samples;
}

typedef struct member {
  wick_worker worker;
  wick_crew *crew;
  size_t index;
  wick_status status; /* once it is not WICK_OK, `index` is the job that failed */
} member;

struct wick_crew {
  wick_context *ctx;
  wick_pool *pool;
  bool has_state;
  member *members;
  const wick_evaluator *original;
  wick_job *job;
  void *user;
};

static void destroy_tree(void *ctx) {
  wick_context_destroy(ctx);
}

wick_crew *wick_crew_new(wick_context *ctx, const wick_graph *graph, wick_pool *pool) {
  wick_crew *crew = WICK_NEW(ctx, wick_crew, 1);
  *crew = (wick_crew){ctx, pool, wick_has_state(graph),
                      WICK_NEW(ctx, member, (size_t)wick_pool_threads(pool))};
  for (int i = 0; i < wick_pool_threads(pool); i++) {
    wick_context *tree = wick_context_create(NULL, NULL);
    if (!tree)
      wick_fail(ctx, WICK_NO_MEMORY, "out of memory");
    wick_defer(ctx, destroy_tree, tree);
    crew->members[i] = (member){{tree, NULL, i}, crew};
  }
  crew->original = wick_evaluator_new(ctx, graph);
  return crew;
}

int wick_crew_size(const wick_crew *crew) {
  return wick_pool_threads(crew->pool);
}

static void do_job(void *argument) {
  member *m = argument;
  if (!m->worker.evaluator)
    m->worker.evaluator = wick_evaluator_fork(m->worker.ctx, m->crew->original);
  m->crew->job(m->crew->user, &m->worker, m->index);
}

static void try_job(void *argument, size_t index, int thread) {
  member *m = &((wick_crew *)argument)->members[thread];
  if (m->status != WICK_OK)
    return;
  m->index = index;
  m->status = wick_try(m->worker.ctx, do_job, m);
}

static void run_jobs(wick_crew *crew, bool in_order, size_t count, wick_job *job, void *user) {
  crew->job = job;
  crew->user = user;
  for (size_t i = 0; i < count && in_order; i++)
    try_job(crew, i, 0);
  if (!in_order)
    wick_parallel_for(crew->pool, count, try_job, crew);
  const member *first = NULL;
  for (const member *m = crew->members; m < crew->members + wick_crew_size(crew); m++)
    if (m->status != WICK_OK && (!first || m->index < first->index))
      first = m;
  if (first)
    wick_fail(crew->ctx, first->status, "%s", wick_failure(first->worker.ctx));
}

void wick_share_out(wick_crew *crew, size_t count, wick_job *job, void *user) {
  run_jobs(crew, false, count, job, user);
}

void wick_share_out_samples(wick_crew *crew, size_t count, wick_job *job, void *user) {
  run_jobs(crew, crew->has_state, count, job, user);
}

const wick_tensor *wick_evaluate_sample(wick_evaluator *evaluator, const wick_sample *sample,
                                        wick_observer *observer, void *user) {
  if (sample->starts_sequence)
    wick_evaluator_reset(evaluator);
  return wick_evaluate(evaluator, sample->tensors, observer, user);
}
