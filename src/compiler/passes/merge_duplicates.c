/* Common subexpressions. Equal nodes are found through a hash table. */
#include <xxhash.h>

#include "compiler/ir/attrs.h"
#include "compiler/ir/ops/ops.h"
#include "compiler/passes/pass.h"

static bool same_value(const wick_node *a, const wick_node *b) {
  return a == b || wick_same_constant(a, b);
}

static bool same_computation(const wick_node *a, const wick_node *b) {
  if (a->op != b->op || a->in_count != b->in_count || a->attrs.start != b->attrs.start ||
      !wick_type_equal(a->type, b->type))
    return false;
  if ((a->given || b->given) && !wick_quant_equal(a->quant, b->quant))
    return false;
  const char *names = a->op->attrs;
  for (const wick_field *field; (field = wick_next_field(&names));)
    if (!wick_field_equal(field, &a->attrs, &b->attrs))
      return false;
  for (int i = 0; i < a->in_count; i++)
    if (!same_value(a->in[i], b->in[i]))
      return false;
  return true;
}

typedef struct entry {
  uint64_t hash;
  wick_node *node;
} entry;

typedef struct merger {
  const wick_graph *graph;
  uint64_t *identities; /* by id: equal wherever same_value() holds */
  entry *entries;       /* open addressing; at most half are in use */
  size_t capacity;
} merger;

static uint64_t mix(uint64_t hash, const void *data, size_t size) {
  return XXH3_64bits_withSeed(data, size, hash);
}

static uint64_t hash_computation(const merger *m, const wick_node *node) {
  const wick_shape *shape = &node->type.shape;
  uint64_t hash = mix((uintptr_t)node->op, shape->dims, (size_t)shape->rank * sizeof *shape->dims);
  const char *names = node->op->attrs;
  for (const wick_field *field; (field = wick_next_field(&names));)
    hash = wick_hash_field(field, &node->attrs, hash);
  for (int i = 0; i < node->in_count; i++)
    hash = mix(hash, &m->identities[node->in[i]->id], sizeof(uint64_t));
  return hash;
}

/* The earliest node that computes the same, which may be `node` itself. */
static wick_node *intern(const merger *m, wick_node *node) {
  uint64_t hash = hash_computation(m, node);
  for (size_t i = hash % m->capacity;; i = (i + 1) % m->capacity) {
    entry *found = &m->entries[i];
    if (!found->node)
      *found = (entry){hash, node};
    if (found->node == node || (found->hash == hash && same_computation(found->node, node) &&
                                wick_may_merge(m->graph, found->node, node)))
      return found->node;
  }
}

static bool is_candidate(const wick_node *node) {
  bool varies = false;
  for (int i = 0; i < node->in_count; i++)
    varies |= !WICK_IS(node->in[i], constant);
  return varies && !wick_has(node, WICK_PINNED | WICK_TUPLE) && !node->attrs.in_place;
}

static void merge_duplicates(wick_graph *graph) {
  wick_sweep(graph);
  wick_context *scratch = wick_context_child(graph->ctx);
  size_t count = graph->id_limit;
  merger m = {graph, WICK_NEW(scratch, uint64_t, count), WICK_NEW(scratch, entry, 2 * count),
              2 * count};
  WICK_EACH_NODE(node, graph) {
    m.identities[node->id] = WICK_IS(node, constant)
                                 ? mix(0, node->attrs.tensor.data, wick_type_bytes(node->type))
                                 : node->id;
    wick_node *twin = is_candidate(node) ? intern(&m, node) : node;
    if (twin != node) {
      twin->bits = WICK_MAX(twin->bits, node->bits);
      wick_replace(graph, node, twin);
    }
  }
  wick_context_destroy(scratch);
}

const wick_pass wick_pass_merge_duplicates = {
    .name = "merge-duplicates",
    .summary = "computes equal values once",
    .run = merge_duplicates,
    .enters_bodies = true,
};
