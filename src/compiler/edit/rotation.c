/* A transformer adds each block's result to a stream, and reads that only through norms. A few of
 * its channels reach thousands of times as far as the rest, and take all the levels. No gain can
 * even them out, as a norm would see it. But a norm commutes with an orthogonal Q that keeps means:
 *
 *   norm(x Q) = norm(x) Q
 *
 * So the layers that write the stream multiply by Q, and those that read it by Q', both through
 * their weights. A Hadamard matrix spreads each large channel over all, as in QuaRot. */
#include "compiler/edit/rotation.h"

#include "compiler/ir/matrices.h"
#include "compiler/ir/ops/ops.h"
#include "compiler/legalize/share_embeddings.h"
#include "compiler/policy/policy.h"
#include "compiler/quantize/overrides.h"

static bool has_rows(const wick_node *node) {
  return node->type.dtype == WICK_F32 && !wick_has(node, WICK_TUPLE) && wick_rank(node) > 0 &&
         wick_size(node) > 0;
}

static bool may_turn(const wick_node *node) {
  return has_rows(node) && !wick_falls_back(node) && !wick_is_quantized(node);
}

bool wick_is_row_norm(const wick_node *node) {
  return wick_has(node, WICK_NORMALIZES) && may_turn(node) &&
         node->attrs.axes == WICK_AXIS(wick_rank(node) - 1);
}

/* ---- Streams ---- */

static bool is_as_wide(const wick_node *x, const wick_node *node) {
  return has_rows(x) && wick_dim(x, -1) == wick_dim(node, -1);
}

/* Whether turning the rows of this operand, and of the others that it carries, turns the node's. */
static bool carries(const wick_node *node, int index) {
  if (!may_turn(node) || !is_as_wide(node->in[index], node))
    return false;
  int last = wick_rank(node) - 1;
  if (WICK_IS(node, add) || WICK_IS(node, sub))
    return is_as_wide(node->in[1 - index], node);
  if (WICK_IS(node, mul))
    return wick_dim(node->in[1 - index], -1) == 1;
  if (WICK_IS(node, permute))
    return node->attrs.order.dims[last] == last;
  if (WICK_IS(node, slice) || WICK_IS(node, concat) || WICK_IS(node, take))
    return node->attrs.axis != last;
  return WICK_IS(node, reshape) || WICK_IS(node, broadcast);
}

/* Of one stream. */
typedef struct rotator {
  wick_graph *graph;
  wick_context *ctx;
  const bool *is_tied; /* by id, for the nodes that were there at first */
  size_t first_new;
  wick_nodes members;
  bool *is_member;
  wick_tensor rotation, inverse; /* without data while it only counts */
  int matrices;                  /* the layers that it adds */
} rotator;

static bool is_free(const rotator *r, const wick_node *node) {
  return node->id < r->first_new && !r->is_tied[node->id];
}

static bool takes_rotation(const rotator *r, const wick_node *node) {
  return WICK_IS(node, linear) && may_turn(node) && is_free(r, node) &&
         WICK_IS(node->in[1], constant) && WICK_IS(node->in[2], constant);
}

static bool is_carrier(const rotator *r, const wick_node *node) {
  for (int i = 0; i < node->in_count && is_free(r, node); i++)
    if (carries(node, i))
      return true;
  return false;
}

/* Whether `user` reads `x` only as a part of the stream. */
static bool stays_within(const rotator *r, const wick_node *user, const wick_node *x) {
  bool stays = wick_is_row_norm(user) || (is_carrier(r, user) && r->is_member[user->id]);
  for (int i = 0; i < user->in_count && !wick_is_row_norm(user); i++)
    stays &= user->in[i] != x || carries(user, i);
  return stays;
}

static wick_nodes users_of(const rotator *r, const wick_node *x) {
  wick_nodes users = {0};
  WICK_EACH(user, x->users) {
    bool is_known = false;
    WICK_EACH(known, users)
      is_known |= *known == *user;
    if (!is_known)
      WICK_PUSH(r->ctx, &users, *user);
  }
  return users;
}

static void redirect(const rotator *r, wick_node *user, const wick_node *x, wick_node *to) {
  for (int i = 0; i < user->in_count; i++)
    if (user->in[i] == x)
      wick_set_operand(r->graph, user, i, to);
}

/* ---- Changing weights ---- */

static void set_constant(const rotator *r, wick_node *node, int index, void *data) {
  wick_builder b = wick_builder_before(r->graph, node);
  wick_set_operand(r->graph, node, index,
                   wick_constant(&b, (wick_tensor){node->in[index]->type, data}));
}

static void *turned_rows(const rotator *r, wick_tensor rows) {
  int64_t width = r->rotation.type.shape.dims[0];
  rows.type.shape = WICK_SHAPE(wick_elements(rows.type.shape) / width, width);
  return wick_multiply_matrices(r->graph->ctx, rows, r->rotation).data;
}

/* (x W' + b) Q = x (Q' W)' + b Q */
static void turn_results(const rotator *r, wick_node *layer) {
  const wick_tensor *weight = &layer->in[1]->attrs.tensor;
  set_constant(r, layer, 1, wick_multiply_matrices(r->graph->ctx, r->inverse, *weight).data);
  set_constant(r, layer, 2, turned_rows(r, layer->in[2]->attrs.tensor));
}

/* What a reader expects is x Q' * gains + shifts, of the x that it now gets. */
typedef struct affine {
  float *gains, *shifts;
} affine;

static void turn_operand(const rotator *r, wick_node *layer, affine terms) {
  wick_context *scratch = wick_context_child(r->ctx);
  wick_tensor weight = layer->in[1]->attrs.tensor, bias = layer->in[2]->attrs.tensor;
  float *w = weight.data = wick_duplicate(scratch, weight.data, wick_type_bytes(weight.type));
  float *b = wick_duplicate(r->graph->ctx, bias.data, wick_type_bytes(bias.type));
  for (int64_t o = 0, width = weight.type.shape.dims[1]; o < weight.type.shape.dims[0]; o++) {
    double sum = b[o];
    for (int64_t c = 0; c < width; c++) {
      sum += (double)*w * terms.shifts[c];
      *w++ *= terms.gains[c];
    }
    b[o] = (float)sum;
  }
  set_constant(r, layer, 1, turned_rows(r, weight));
  set_constant(r, layer, 2, b);
  wick_context_destroy(scratch);
}

/* A layer that copies `x`, to take the rotation where the model has none that can. */
static wick_node *add_layer(const rotator *r, wick_node *x) {
  wick_builder b = wick_builder_after(r->graph, x);
  wick_origin origin = x->origin ? *x->origin : (wick_origin){0};
  origin.op = wick_rotation_op;
  origin.node = origin.module_type = origin.code = NULL;
  b.origin = wick_duplicate(b.ctx, &origin, sizeof origin);
  b.placement = (wick_placement){0};
  wick_tensor identity = wick_tensor_new(r->ctx, WICK_F32, r->rotation.type.shape);
  for (int64_t c = 0; c < wick_dim(x, -1); c++)
    wick_tensor_set(&identity, c * wick_dim(x, -1) + c, 1);
  return wick_linear(&b, x, wick_constant(&b, identity), NULL);
}

/* ---- Readers and writers ---- */

static affine new_affine(const rotator *r, int64_t width) {
  affine terms = {WICK_NEW(r->ctx, float, (size_t)width), WICK_NEW(r->ctx, float, (size_t)width)};
  for (int64_t c = 0; c < width; c++)
    terms.gains[c] = 1;
  return terms;
}

static bool is_affine_step(const wick_node *node, const wick_node *x) {
  return (WICK_IS(node, mul) || WICK_IS(node, add)) && may_turn(node) && node->in[0] == x &&
         WICK_IS(node->in[1], constant) && wick_size(node->in[1]) == wick_dim(node->in[1], -1) &&
         wick_size(node) == wick_size(x);
}

static affine after_step(const rotator *r, affine before, const wick_node *step) {
  affine after = new_affine(r, wick_dim(step, -1));
  for (int64_t c = 0; c < wick_dim(step, -1); c++) {
    float term = (float)wick_tensor_get(&step->in[1]->attrs.tensor, c % wick_size(step->in[1]));
    after.gains[c] = before.gains[c] * (WICK_IS(step, mul) ? term : 1);
    after.shifts[c] = WICK_IS(step, mul) ? before.shifts[c] * term : before.shifts[c] + term;
  }
  return after;
}

static bool only_moves_rows(const wick_node *node) {
  return wick_has(node, WICK_MOVES) && !WICK_IS(node, concat) && carries(node, 0);
}

/* Gives these users of `x`, which is now turned, what they had before. */
static void serve_readers(rotator *r, wick_node *x, wick_nodes readers, affine terms) {
  wick_nodes others = {0};
  WICK_EACH(each, readers) {
    wick_node *reader = *each;
    bool may_pass = is_free(r, reader) && !r->is_member[reader->id];
    if (takes_rotation(r, reader)) {
      if (r->rotation.data)
        turn_operand(r, reader, terms);
    } else if (may_pass && is_affine_step(reader, x)) {
      serve_readers(r, reader, users_of(r, reader), after_step(r, terms, reader));
      if (r->rotation.data)
        wick_replace(r->graph, reader, x);
    } else if (may_pass && only_moves_rows(reader)) {
      serve_readers(r, reader, users_of(r, reader), terms);
    } else {
      WICK_PUSH(r->ctx, &others, reader);
    }
  }
  r->matrices += others.count > 0;
  if (!others.count || !r->rotation.data)
    return;
  wick_node *layer = add_layer(r, x);
  turn_operand(r, layer, terms);
  WICK_EACH(reader, others)
    redirect(r, *reader, x, layer);
}

static void turn_member(rotator *r, wick_node *x) {
  wick_nodes within = {0}, outside = {0};
  wick_nodes users = users_of(r, x);
  WICK_EACH(user, users) {
    wick_nodes *list = stays_within(r, *user, x) ? &within : &outside;
    WICK_PUSH(r->ctx, list, *user);
  }
  bool is_layer = takes_rotation(r, x), turns_itself = is_layer || is_carrier(r, x);
  if (turns_itself)
    serve_readers(r, x, outside, new_affine(r, wick_dim(x, -1)));
  r->matrices += !turns_itself;
  if (!r->rotation.data)
    return;
  for (int i = 0; i < x->in_count && turns_itself && !is_layer; i++)
    if (WICK_IS(x->in[i], constant) && carries(x, i))
      set_constant(r, x, i, turned_rows(r, x->in[i]->attrs.tensor));
  wick_node *writer = turns_itself ? x : add_layer(r, x);
  if (WICK_IS(writer, linear))
    turn_results(r, writer);
  for (size_t i = 0; i < within.count && writer != x; i++)
    redirect(r, within.items[i], x, writer);
}

static void turn_stream(rotator *r, wick_nodes norms) {
  WICK_EACH(member, r->members)
    turn_member(r, *member);
  WICK_EACH(norm, norms)
    serve_readers(r, *norm, users_of(r, *norm), new_affine(r, wick_dim(*norm, -1)));
}

/* The values that `seed` is added to, made of or moved into. They must all be turned alike. */
static void find_members(rotator *r, wick_node *seed) {
  wick_nodes found = {0};
  WICK_PUSH(r->ctx, &found, seed);
  while (found.count) {
    wick_node *x = found.items[--found.count];
    if (WICK_IS(x, constant) || r->is_member[x->id])
      continue;
    r->is_member[x->id] = true;
    WICK_PUSH(r->ctx, &r->members, x);
    for (int i = 0; i < x->in_count && is_carrier(r, x); i++)
      if (carries(x, i))
        WICK_PUSH(r->ctx, &found, x->in[i]);
    WICK_EACH(user, x->users)
      for (int i = 0; i < (*user)->in_count && is_carrier(r, *user); i++)
        if ((*user)->in[i] == x && carries(*user, i))
          WICK_PUSH(r->ctx, &found, *user);
  }
}

/* A model that normalizes each sum itself, as BERT does, has a norm's gain between one sum and the
 * next. It shows as many streams of one norm, each of which would need layers of its own. */
static void try_stream(rotator *r, wick_node *first_norm, bool *is_seen) {
  find_members(r, first_norm->in[0]);
  wick_nodes norms = {0};
  bool has_means = false, holds_norm = false;
  WICK_EACH(member, r->members) {
    holds_norm |= wick_is_row_norm(*member);
    WICK_EACH(user, (*member)->users)
      if (wick_is_row_norm(*user)) {
        is_seen[(*user)->id] = true;
        has_means |= WICK_IS(*user, normalize);
        WICK_PUSH(r->ctx, &norms, *user);
      }
  }
  int64_t width = wick_dim(first_norm, -1);
  if (norms.count < 2 || holds_norm || width > WICK_WIDEST_ROTATION ||
      wick_hadamard_order(width) < WICK_NARROWEST_ROTATION)
    return;
  turn_stream(r, norms);
  if ((size_t)r->matrices > WICK_MOST_ROTATING_LAYERS(norms.count))
    return;
  r->rotation = wick_hadamard_rotation(r->ctx, width, has_means);
  r->inverse = wick_transposed(r->ctx, r->rotation);
  turn_stream(r, norms);
}

/* Turning a tied table on one side would untie it. */
static const bool *find_tied(wick_context *ctx, const wick_graph *graph) {
  bool *is_tied = WICK_NEW(ctx, bool, graph->id_limit);
  WICK_EACH_NODE(take, graph)
    if (WICK_IS(take, take) && WICK_IS(take->in[0], constant))
      WICK_EACH_NODE(layer, graph)
        if (WICK_IS(layer, linear) && wick_find_tie(ctx, graph, take, layer))
          is_tied[take->id] = is_tied[layer->id] = true;
  return is_tied;
}

void wick_rotate_streams(wick_graph *graph) {
  wick_context *scratch = wick_context_child(graph->ctx);
  size_t count = graph->id_limit;
  const bool *is_tied = find_tied(scratch, graph);
  bool *is_seen = WICK_NEW(scratch, bool, count);
  WICK_EACH_NODE(node, graph)
    if (wick_is_row_norm(node) && !is_seen[node->id]) {
      wick_context *step = wick_context_child(scratch);
      rotator r = {graph, step, is_tied, count, .is_member = WICK_NEW(step, bool, graph->id_limit)};
      try_stream(&r, node, is_seen);
      wick_context_destroy(step);
    }
  wick_context_destroy(scratch);
  wick_sweep(graph);
}
