#include "compiler/quantize/vocabulary.h"

#include <math.h>

#include "compiler/ir/ops/ops.h"
#include "compiler/policy/policy.h"

bool wick_is_embedding(const wick_node *node) {
  return WICK_IS(node, take) && node->type.dtype == WICK_F32 && node->attrs.axis == 0 &&
         WICK_IS(node->in[0], constant) && !WICK_IS(node->in[1], constant);
}

/* One column that is far larger would take each row's levels. */
static bool has_even_columns(wick_context *ctx, const wick_node *table) {
  int64_t size = wick_size(table), width = size / wick_dim(table, 0);
  const float *x = table->attrs.tensor.data;
  double *sums = WICK_NEW(ctx, double, (size_t)width), largest = 0, total = 0;
  for (int64_t row = 0; row < size; row += width)
    for (int64_t c = 0; c < width; c++)
      sums[c] += fabsf(x[row + c]);
  for (int64_t c = 0; c < width; c++) {
    largest = fmax(largest, sums[c]);
    total += sums[c];
  }
  return largest < WICK_OUTLIER_CHANNEL * total / (double)width;
}

bool wick_suits_narrow_rows(wick_context *ctx, const wick_node *node) {
  return wick_is_embedding(node) && wick_size(node->in[0]) >= WICK_LARGE_TABLE &&
         wick_size(node->in[0]) / wick_dim(node->in[0], 0) >= WICK_SHORTEST_SCALED_ROW &&
         has_even_columns(ctx, node->in[0]);
}

static bool has_table_of(wick_nodes embeddings, int64_t rows) {
  WICK_EACH(take, embeddings)
    if (wick_dim((*take)->in[0], 0) == rows)
      return rows >= WICK_SMALLEST_VOCABULARY;
  return false;
}

const bool *wick_find_token_scores(wick_context *ctx, const wick_graph *graph) {
  wick_nodes embeddings = {0};
  bool *is_hidden = WICK_NEW(ctx, bool, graph->id_limit); /* a later layer sums over it */
  WICK_EACH_NODE_BACKWARDS(node, graph) {
    if (wick_is_embedding(node))
      WICK_PUSH(ctx, &embeddings, node);
    bool sums = node->op->terms && node->op->terms(node) > 1;
    for (int i = 0; i < node->in_count; i++)
      is_hidden[node->in[i]->id] |=
          wick_is_float(node) && (sums || is_hidden[node->id] || WICK_IS(node, write_back));
  }
  bool *is_score = WICK_NEW(ctx, bool, graph->id_limit), has_any = false;
  WICK_EACH_NODE(node, graph) {
    if (node->type.dtype != WICK_F32 || is_hidden[node->id])
      continue;
    is_score[node->id] = WICK_IS(node, conv) && has_table_of(embeddings, wick_dim(node, -1));
    for (int i = 0; i < node->in_count; i++)
      is_score[node->id] |= is_score[node->in[i]->id];
    has_any |= is_score[node->id];
  }
  return has_any ? is_score : NULL;
}
