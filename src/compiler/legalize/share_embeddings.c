/* Makes one constant of an embedding E and of an output layer's weights E * g, where g is what
 * earlier passes have folded into each column. With c the size of each column, and T = E / c:
 *
 *   take(E, i) = take(T, i) * c        conv(x, E * g) = conv(x * g * c, T)
 *
 * Columns of T are alike in size, so 8 bits and a scale for each row hold them all. */
#include "compiler/legalize/share_embeddings.h"

#include <math.h>

#include "compiler/ir/ops/ops.h"
#include "compiler/legalize/passes.h"
#include "compiler/policy/policy.h"
#include "compiler/target/windows.h"

/* Of a few products in float. */
static const double ROUNDING = 0x1p-21;

static bool may_rewrite(const wick_node *node) {
  return node->type.dtype == WICK_F32 && !wick_falls_back(node) && !node->given &&
         !wick_is_quantized(node);
}

static bool looks_up_rows(const wick_node *node) {
  return WICK_IS(node, take) && may_rewrite(node) && node->attrs.axis == 0 &&
         wick_rank(node) == 2 && WICK_IS(node->in[0], constant) && !node->in[0]->given &&
         node->in[1]->type.dtype == WICK_I32 && wick_size(node->in[0]) >= WICK_LARGE_TABLE &&
         wick_dim(node, 1) >= WICK_SHORTEST_SCALED_ROW;
}

static bool has_weights_like(const wick_node *layer, const wick_node *table) {
  return (WICK_IS(layer, linear) || wick_is_pointwise_conv(layer)) && may_rewrite(layer) &&
         WICK_IS(layer->in[1], constant) && WICK_IS(layer->in[2], constant) &&
         wick_dim(layer->in[1], 0) == wick_dim(table, 0) &&
         wick_size(layer->in[1]) == wick_size(table);
}

/* Of each column of `a` with the same one of `b`. */
static const double *dot_columns(wick_context *ctx, const wick_node *a, const wick_node *b) {
  int64_t width = wick_dim(a, 1), size = wick_size(a);
  const float *x = a->attrs.tensor.data, *y = b->attrs.tensor.data;
  double *sums = WICK_NEW(ctx, double, (size_t)width);
  for (int64_t row = 0; row < size; row += width)
    for (int64_t c = 0; c < width; c++)
      sums[c] += (double)x[row + c] * y[row + c];
  return sums;
}

const float *wick_find_tie(wick_context *ctx, const wick_graph *graph, const wick_node *take,
                           const wick_node *layer) {
  if (!wick_suits_transformers(graph->target) || wick_predates(graph, 3) || !looks_up_rows(take) ||
      !has_weights_like(layer, take->in[0]))
    return NULL;
  const wick_node *table = take->in[0], *weight = layer->in[1];
  const double *squares = dot_columns(ctx, table, table), *dots = dot_columns(ctx, table, weight);
  int64_t width = wick_dim(table, 1), size = wick_size(table);
  float *gains = WICK_NEW(ctx, float, (size_t)width);
  for (int64_t c = 0; c < width; c++)
    gains[c] = squares[c] > 0 ? (float)(dots[c] / squares[c]) : 0;
  const float *e = table->attrs.tensor.data, *w = weight->attrs.tensor.data;
  for (int64_t row = 0; row < size; row += width)
    for (int64_t c = 0; c < width; c++)
      if (!(fabsf(w[row + c] - gains[c] * e[row + c]) <= ROUNDING * fabsf(w[row + c])))
        return NULL;
  return gains;
}

/* T and c. */
typedef struct even_table {
  wick_node *rows;
  wick_tensor sizes;
} even_table;

static even_table even_out(wick_graph *graph, const wick_node *table) {
  int64_t count = wick_dim(table, 0), width = wick_dim(table, 1);
  const double *squares = dot_columns(graph->ctx, table, table);
  wick_tensor sizes = wick_tensor_new(graph->ctx, WICK_F32, WICK_SHAPE(width));
  wick_tensor rows = wick_tensor_new(graph->ctx, WICK_F32, WICK_SHAPE(count, width, 1, 1));
  float *size = sizes.data, *t = rows.data;
  const float *e = table->attrs.tensor.data;
  for (int64_t c = 0; c < width; c++)
    size[c] = (float)sqrt(squares[c] / (double)count);
  for (int64_t row = 0; row < count * width; row += width)
    for (int64_t c = 0; c < width; c++)
      t[row + c] = size[c] > 0 ? e[row + c] / size[c] : 0;
  wick_builder b = {graph->ctx, graph, wick_live_from(graph->first), table->origin};
  return (even_table){wick_constant(&b, rows), sizes};
}

static void score_by(wick_graph *graph, wick_node *conv, even_table table, const float *gains) {
  wick_builder b = wick_builder_before(graph, conv);
  wick_tensor factors = wick_tensor_new(b.ctx, WICK_F32, table.sizes.type.shape);
  for (int64_t c = 0; c < wick_dim(table.rows, 1); c++)
    ((float *)factors.data)[c] = gains[c] * ((const float *)table.sizes.data)[c];
  factors.type.shape = WICK_SHAPE(1, 1, 1, wick_dim(table.rows, 1));
  b.bits = 16; /* the columns' sizes are in this value now */
  wick_set_operand(graph, conv, 0, wick_mul(&b, conv->in[0], wick_constant(&b, factors)));
  wick_set_operand(graph, conv, 1, table.rows);
}

static void look_up_in(wick_graph *graph, wick_node *take, even_table table) {
  wick_builder b = wick_builder_before(graph, take);
  b.bits = 16; /* rows have scales of their own */
  wick_node *rows = wick_reshape(&b, wick_take(&b, table.rows, take->in[1], 0), take->type.shape);
  b.bits = take->bits;
  table.sizes.type.shape = WICK_SHAPE(1, wick_dim(take, 1));
  wick_replace(graph, take, wick_mul(&b, rows, wick_constant(&b, table.sizes)));
}

/* Several methods may each have a copy of the table. */
static void share_table_of(wick_graph *graph, const wick_node *take) {
  const wick_node *table = take->in[0];
  even_table even = {0};
  WICK_EACH_NODE(node, graph) {
    const float *gains = WICK_IS(node, conv) ? wick_find_tie(graph->ctx, graph, take, node) : NULL;
    if (gains && !even.rows)
      even = even_out(graph, table);
    if (gains)
      score_by(graph, node, even, gains);
  }
  WICK_EACH_NODE(node, graph)
    if (even.rows && looks_up_rows(node) && wick_same_constant(node->in[0], table))
      look_up_in(graph, node, even);
}

static void share_embeddings(wick_graph *graph) {
  WICK_EACH_NODE(node, graph)
    if (looks_up_rows(node))
      share_table_of(graph, node);
}

const wick_pass wick_pass_share_embeddings = {
    .name = "share-embeddings",
    .summary = "gives an embedding and the output layer that is tied to it one table",
    .run = share_embeddings,
    .requires_before = {&wick_pass_rewrite_conv, &wick_pass_narrow_int64},
    .requires_after = {&wick_pass_affine_to_depthwise},
};
