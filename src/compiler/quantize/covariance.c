/* A large model's rows are too many to keep, so their products are summed a block at a time. Layers
 * that read one value share a sum, and so do layers that have the same weights.
 *
 * A language model gives a few tokens, such as the first, activations that are thousands of times
 * the usual. They would be all that a covariance shows, so each row is cut to a few times the
 * median row of its block. */
#include "compiler/quantize/covariance.h"

#include <math.h>
#include <string.h>

#include "base/disjoint_sets.h"
#include "compiler/ir/matrices.h"
#include "compiler/ir/ops/ops.h"
#include "compiler/policy/policy.h"
#include "compiler/quantize/twins.h"
#include "compiler/target/windows.h"

enum { BLOCK_ROWS = 256 };

typedef struct accumulator {
  size_t width, wanted;
  size_t summed, pending; /* rows */
  float *block, *sums, *products;
  float crest;
  wick_moments result;
} accumulator;

typedef struct collector {
  wick_context *ctx;
  accumulator **of_value; /* by id */
  WICK_LIST(accumulator *) all;
} collector;

bool wick_mixes_one_pixel(const wick_node *node) {
  return wick_needs_weights(node) && wick_is_pointwise_conv(node) &&
         !WICK_IS(node->in[0], constant) && wick_dim(node->in[1], 1) > 1 &&
         wick_dim(node->in[1], 1) <= WICK_WIDEST_COVARIANCE;
}

static const wick_node *rows_read_by(const wick_node *conv) {
  const wick_node *x = conv->in[0];
  while (WICK_IS(x, reshape) && wick_rank(x->in[0]) > 0 &&
         wick_dim(x->in[0], -1) == wick_dim(x, -1))
    x = x->in[0];
  return x;
}

/* A row that is not finite counts as zeros. */
static void limit_rows(accumulator *a) {
  float sizes[BLOCK_ROWS], sorted[BLOCK_ROWS];
  for (size_t r = 0; r < a->pending; r++) {
    double squares = 0;
    for (const float *x = a->block + r * a->width; x < a->block + (r + 1) * a->width; x++)
      squares += (double)*x * *x;
    if (!(squares < WICK_HUGE))
      memset(a->block + r * a->width, 0, a->width * sizeof(float));
    sizes[r] = sorted[r] = squares < WICK_HUGE ? (float)sqrt(squares / (double)a->width) : 0;
  }
  wick_sort_floats(sorted, a->pending);
  float median = sorted[a->pending / 2];
  if (median == 0)
    return;
  wick_type type = {WICK_F32, WICK_SHAPE((int64_t)(a->pending * a->width))};
  wick_range range = wick_range_of(&(wick_tensor){type, a->block});
  a->crest = fmaxf(a->crest, wick_magnitude(range) / median);
  for (size_t r = 0; r < a->pending; r++)
    for (size_t c = 0; c < a->width && sizes[r] > WICK_LARGEST_ROW * median; c++)
      a->block[r * a->width + c] *= WICK_LARGEST_ROW * median / sizes[r];
}

static void sum_block(wick_context *ctx, accumulator *a) {
  limit_rows(a);
  wick_context *scratch = wick_context_child(ctx);
  wick_tensor rows = {{WICK_F32, WICK_SHAPE((int64_t)a->pending, (int64_t)a->width)}, a->block};
  wick_tensor products = wick_multiply_matrices(scratch, wick_transposed(scratch, rows), rows);
  wick_add_multiple(a->products, products.data, 1, a->width * a->width);
  for (size_t r = 0; r < a->pending; r++)
    wick_add_multiple(a->sums, a->block + r * a->width, 1, a->width);
  a->summed += a->pending;
  a->pending = 0;
  wick_context_destroy(scratch);
}

static bool is_full(const accumulator *a) {
  return a->summed >= a->wanted;
}

static void watch_rows(void *user, const wick_node *node, const void *data) {
  const collector *c = user;
  accumulator *a = c->of_value[node->id];
  if (!a)
    return;
  size_t rows = (size_t)wick_size(node) / a->width, taken = WICK_MIN(rows, WICK_ROWS_PER_SAMPLE);
  for (size_t i = 0; i < taken && !is_full(a); i++) {
    memcpy(a->block + a->pending++ * a->width, (const float *)data + i * rows / taken * a->width,
           a->width * sizeof(float));
    if (a->pending == BLOCK_ROWS)
      sum_block(c->ctx, a);
  }
}

static void find_accumulators(wick_context *ctx, collector *c, const wick_graph *graph,
                              const wick_choice *choices) {
  wick_sets sets = wick_sets_new(c->ctx, graph->id_limit);
  const wick_node **twins = wick_find_twins(c->ctx, graph);
  WICK_EACH_NODE(node, graph)
    if (wick_mixes_one_pixel(node)) {
      wick_join_sets(sets, node->in[1]->id, rows_read_by(node)->id);
      if (twins[node->id])
        wick_join_sets(sets, node->in[1]->id, twins[node->id]->in[1]->id);
    }
  accumulator **of_set = WICK_NEW(c->ctx, accumulator *, graph->id_limit);
  WICK_EACH_NODE(node, graph) {
    if (!wick_mixes_one_pixel(node))
      continue;
    accumulator **a = &of_set[wick_set_of(sets, node->in[1]->id)];
    if (!*a) {
      size_t width = (size_t)wick_dim(node->in[1], 1);
      *a = WICK_NEW(c->ctx, accumulator, 1);
      **a = (accumulator){width, .block = WICK_NEW(c->ctx, float, width *BLOCK_ROWS)};
      (*a)->sums = WICK_NEW(ctx, float, width);
      (*a)->products = WICK_NEW(ctx, float, width *width);
      WICK_PUSH(c->ctx, &c->all, *a);
    }
    (*a)->wanted = WICK_MAX((*a)->wanted, WICK_TOKENS_FOR_WEIGHTS(choices[node->id].format.bits));
    c->of_value[rows_read_by(node)->id] = *a;
  }
}

static bool wants_more(const collector *c) {
  WICK_EACH(a, c->all)
    if (!is_full(*a))
      return true;
  return false;
}

/* Data is often sorted, so unless state forbids it, the samples come in a scattered order. */
static void run_samples(collector *c, const wick_graph *graph, const wick_sample_source *source) {
  wick_evaluator *evaluator = wick_evaluator_new(c->ctx, graph);
  size_t count = wick_count_samples(source, WICK_FITTED_SAMPLES);
  size_t step = wick_has_state(graph) ? 1 : count * 5 / 8 + 1;
  while (wick_gcd((int64_t)step, (int64_t)count) > 1)
    step++;
  for (size_t i = 0; i < count && wants_more(c); i++) {
    wick_tell(c->ctx, WICK_PROGRESS, "fitting weights to sample %zu", i + 1);
    wick_context *scratch = wick_context_child(c->ctx);
    wick_samples one = {0};
    wick_read_sample(scratch, source, WICK_FITTED_SAMPLES, i * step % count, &one);
    wick_evaluate_sample(evaluator, one.items, watch_rows, c);
    wick_context_destroy(scratch);
  }
  wick_tell(c->ctx, WICK_PROGRESS, "%s", "");
}

static wick_moments finish(wick_context *ctx, accumulator *a) {
  if (a->pending)
    sum_block(ctx, a);
  if (a->summed < WICK_FEWEST_ROWS_FOR_MEAN)
    return (wick_moments){.crest = a->crest};
  for (size_t c = 0; c < a->width; c++)
    a->sums[c] /= (float)a->summed;
  for (size_t c = 0; c < a->width; c++)
    wick_add_multiple(a->products + c * a->width, a->sums, -a->sums[c] * (float)a->summed,
                      a->width);
  const uint32_t *order = wick_factorize_by_variance(ctx, a->products, a->width, a->summed);
  return (wick_moments){a->sums, a->products, order, a->crest};
}

void wick_accumulate_moments(wick_context *ctx, const wick_graph *graph,
                             const wick_sample_source *source, const wick_choice *choices,
                             wick_moments *moments) {
  collector c = {wick_context_child(ctx)};
  c.of_value = WICK_NEW(c.ctx, accumulator *, graph->id_limit);
  find_accumulators(ctx, &c, graph, choices);
  run_samples(&c, graph, source);
  WICK_EACH(a, c.all)
    (*a)->result = finish(ctx, *a);
  WICK_EACH_NODE(node, graph)
    if (wick_mixes_one_pixel(node))
      moments[node->id] = c.of_value[rows_read_by(node)->id]->result;
  wick_context_destroy(c.ctx);
}
