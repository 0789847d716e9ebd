/* The error at a layer includes all that came before it, and says
 * nothing of how much of it reaches the outputs. So each source is tried alone, in a graph that is
 * otherwise float: the observer overwrites the values that it is shown. */
#include "compiler/search/blame.h"

#include <math.h>
#include <string.h>

#include "base/text.h"
#include "compiler/ir/ops/ops.h"

enum { MOST_BLAMED = 3 };

wick_noise_sources wick_list_noise_sources(wick_context *ctx, const wick_graph *quantized,
                                           wick_layers layers) {
  wick_noise_sources sources = {0};
  WICK_EACH(layer, layers.list)
    WICK_PUSH(ctx, &sources, (wick_noise_source){layer});
  WICK_EACH_NODE(node, quantized)
    if (node->weights && !WICK_IS(node->in[0], constant) && node->in[1]->users.items[0] == node)
      WICK_PUSH(
          ctx, &sources,
          (wick_noise_source){&layers.list.items[layers.numbers[node->id]], node, node->weights});
  return sources;
}

/* A convolution with rounded weights, on its own. */
typedef struct stand_in {
  wick_evaluator *evaluator;
  wick_tensor input;
} stand_in;

static stand_in new_stand_in(wick_context *ctx, const wick_node *conv,
                             const wick_weights *weights) {
  wick_tensor weight = wick_tensor_new(ctx, WICK_F32, conv->in[1]->type.shape);
  int64_t count = wick_elements_between(weight.type.shape, 1, 4);
  for (int64_t c = 0; c < wick_dim(conv->in[1], 0); c++)
    for (int64_t i = c * count; i < (c + 1) * count; i++)
      ((float *)weight.data)[i] = weights->scales[c] * (float)weights->values[i];
  wick_builder b = wick_builder_at_end(wick_graph_new(ctx));
  wick_node *operands[3] = {wick_input(&b, "x", conv->in[0]->type)};
  operands[1] = wick_constant(&b, weight);
  operands[2] = wick_constant(&b, (wick_tensor){conv->in[2]->type, (void *)weights->bias});
  wick_output(&b, "y", wick_rebuild(&b, conv, operands, NULL));
  return (stand_in){wick_evaluator_new(ctx, b.graph),
                    wick_tensor_new(ctx, WICK_F32, conv->in[0]->type.shape)};
}

typedef struct probe {
  const bool *is_rounded; /* by id */
  const wick_node *conv;
  stand_in stand_in;
} probe;

static void round_values(float *values, size_t count, wick_quant quant) {
  wick_range reach = wick_reach_of(quant);
  for (float *x = values, inverse = 1 / quant.scale; x < values + count; x++)
    *x = quant.scale * wick_round(wick_clamp_to(*x, reach) * inverse);
}

static void round_source(void *user, const wick_node *node, const void *data) {
  const probe *p = user;
  void *values = (void *)data;
  if (p->is_rounded[node->id])
    round_values(values, (size_t)wick_size(node), node->quant);
  else if (p->conv && node == p->conv->in[0])
    memcpy(p->stand_in.input.data, data, wick_type_bytes(node->type));
  else if (node == p->conv)
    memcpy(values, wick_evaluate(p->stand_in.evaluator, &p->stand_in.input, NULL, NULL)->data,
           wick_type_bytes(node->type));
}

static bool is_rounded(const wick_node *node) {
  /* A reshape's memory is its operand's. */
  return (wick_meets_delegate(node) || node->integer_io) && node->quant.scale != 0 &&
         !WICK_IS(node, reshape);
}

typedef struct probing {
  const wick_graph *graph;
  const wick_test_set *set;
  size_t samples;
  wick_noise_sources sources;
} probing;

static void try_source(void *user, const wick_worker *worker, size_t index) {
  const probing *q = user;
  wick_noise_source *source = &q->sources.items[index];
  wick_context *ctx = wick_context_child(worker->ctx);
  bool *rounded = WICK_NEW(ctx, bool, q->graph->id_limit);
  probe p = {rounded, source->conv};
  if (source->conv)
    p.stand_in = new_stand_in(ctx, source->conv, source->weights);
  else
    WICK_EACH(member, source->layer->members)
      rounded[(*member)->id] = is_rounded(*member);

  wick_judge **judges = wick_start_judging(ctx, q->set);
  for (size_t s = 0; s < q->samples; s++)
    wick_judge_outputs(
        judges, q->set, s,
        wick_evaluate_sample(worker->evaluator, &q->set->samples.items[s], round_source, &p));
  for (size_t i = 0; i < q->set->outputs; i++)
    source->noise += wick_read_figure(ctx, judges[i]).noise;
  wick_context_destroy(ctx);
}

void wick_find_noise(wick_context *ctx, wick_pool *pool, const wick_graph *quantized,
                     const wick_test_set *set, wick_noise_sources sources, double work) {
  wick_context *scratch = wick_context_child(ctx);
  double affordable = work / wick_work_per_sample(quantized) / (double)(sources.count + 1);
  wick_test_set from_start = *set;
  from_start.warms_up = false;
  double fewest = (double)wick_samples_to_call_all(set->samples);
  probing q = {quantized, &from_start,
               (size_t)fmin(fmax(affordable, fewest), (double)set->samples.count), sources};
  wick_run_jobs(wick_workers_new(scratch, quantized, pool), sources.count, try_source, &q);
  wick_context_destroy(scratch);
}

const char *wick_blame_text(wick_context *ctx, wick_pool *pool, const wick_graph *quantized,
                            const wick_test_set *set) {
  wick_noise_sources sources =
      wick_list_noise_sources(ctx, quantized, wick_find_layers(ctx, quantized));
  if ((double)sources.count * wick_work_per_sample(quantized) > WICK_MOST_WORK_FOR_BLAME)
    return "";
  wick_tell(ctx, WICK_PROGRESS, "looking for the layers that lose most");
  wick_find_noise(ctx, pool, quantized, set, sources, WICK_WORK_FOR_BLAME);
  wick_text text = {ctx};
  double greatest = 0;
  for (int line = 0; line < MOST_BLAMED; line++) {
    wick_noise_source *worst = NULL;
    WICK_EACH(source, sources)
      if (source->noise > greatest / 100 && (!worst || source->noise > worst->noise))
        worst = source;
    if (!worst)
      break;
    greatest = fmax(greatest, worst->noise);
    wick_print(&text, "\n  %s: rounding its %s alone leaves %.1f dB",
               wick_layer_text(ctx, worst->layer->last, worst->layer->origin),
               worst->conv ? "weights" : "values", -10 * log10(worst->noise));
    worst->noise = 0;
  }
  return wick_text_string(&text);
}
